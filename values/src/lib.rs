//! PostgreSQL's values, one at a time: how they are read, printed and computed with.
//!
//! Each function gives PostgreSQL's answer, or its error, or refuses with [`Error::unsupported`]. Nothing here knows
//! Arrow or SQL: the engine maps these functions over columns.

mod error;
pub mod json;
pub mod numeric;
pub mod regex;
pub mod scalar;
pub mod text;
pub mod time;

pub use error::{Error, Result};
