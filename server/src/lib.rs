//! The PostgreSQL door: it turns the wire protocol into calls on the engine, and decides nothing about SQL.
//!
//! A query passes through these modules:
//!
//! 1. `listener` accepts a connection and gives it a task. `socket` frames its messages with pgwire's codec.
//! 2. `login` checks the password by SCRAM. A connection that only brings a cancel request goes to `cancel`.
//! 3. `connection` opens one engine session and answers messages until the client leaves. It runs a simple query
//!    itself; `extended` keeps the prepared statements and portals, whose values `parameter` turns into text.
//! 4. `rows` pulls a batch from the engine only when the client has taken the last one. `types` names each column's
//!    PostgreSQL type, and `value` writes its values as text or binary, with `numeric` for that type's digits.
//! 5. Whatever goes wrong on the way becomes a `fault`, which carries its SQLSTATE.
//!
//! The message loop is ours rather than pgwire's handler traits, so that rows go from Arrow straight into the socket's
//! buffer and the transaction status is always the engine's.

mod cancel;
mod connection;
mod extended;
mod fault;
mod listener;
mod login;
mod numeric;
mod parameter;
mod rows;
mod socket;
mod types;
mod value;

pub use listener::Server;

/// The one database that a server has.
pub const DATABASE: &str = "logmill";
