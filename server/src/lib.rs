//! The doors. They turn a protocol into calls on the engine, and decide nothing about SQL. `metastore` is Hive's.
//!
//! Over PostgreSQL's, a query passes through these modules:
//!
//! 1. `listener` accepts a connection and gives it a task. `socket` frames its messages with pgwire's codec.
//! 2. `login` starts `tls`, checks the password by SCRAM and opens an engine session, or passes on a cancel request.
//! 3. `connection` answers messages until the client leaves. It runs a simple query itself; `extended` keeps the
//!    portals, and `copy` carries the data of `COPY`.
//! 4. `rows` pulls a batch from the engine only when the client has taken the last one.
//! 5. Whatever goes wrong on the way becomes a `fault`, which carries its SQLSTATE.
//!
//! The message loop is ours rather than pgwire's handler traits, so that rows go from Arrow straight into the socket's
//! buffer and the transaction status is always the engine's.

mod connection;
mod copy;
mod extended;
mod fault;
mod listener;
mod login;
mod metastore;
mod rows;
mod socket;
mod tls;

pub use listener::Server;
pub use metastore::{Imported, MetastoreServer, import};
pub use tls::Encryption;
