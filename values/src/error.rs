//! Why a value cannot be read or computed.

use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    pub sqlstate: &'static str,
    pub message: String,
}

impl Error {
    #[cold]
    pub fn new(sqlstate: &'static str, message: impl Into<String>) -> Error {
        Error { sqlstate, message: message.into() }
    }

    /// For what PostgreSQL answers and logmill does not.
    #[cold]
    pub fn unsupported(what: impl Display) -> Error {
        Error::new("0A000", format!("{what} is not supported"))
    }

    #[cold]
    pub fn syntax(type_name: &str, text: &str) -> Error {
        Error::new("22P02", format!("invalid input syntax for type {type_name}: \"{text}\""))
    }

    /// As in `bigint out of range`.
    #[cold]
    pub fn out_of_range(type_name: &str) -> Error {
        Error::new("22003", format!("{type_name} out of range"))
    }

    #[cold]
    pub fn division_by_zero() -> Error {
        Error::new("22012", "division by zero")
    }

    #[cold]
    pub fn invalid_argument(message: impl Into<String>) -> Error {
        Error::new("22023", message)
    }
}
