//! The error of every crate. Its kind says what the caller should do; its message names the cause.

use std::fmt::Display;
use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    Syntax,
    Unsupported,
    UndefinedTable,
    UndefinedColumn,
    UndefinedObject,
    /// A statement that parses but makes no sense, such as a sum of text.
    InvalidStatement,
    Duplicate,
    InvalidOption,
    BadData,
    Assertion,
    Limit,
    /// Something changed under the statement. Running it again may succeed.
    Conflict,
    Cancelled,
    FailedTransaction,
    /// Stored data is not what was written.
    Damaged,
    Io,
    Internal,
    Denied,
    /// Any other condition, by PostgreSQL's code for it.
    Sql(&'static str),
}

impl ErrorKind {
    pub fn sqlstate(self) -> &'static str {
        match self {
            Self::Syntax => "42601",
            Self::Unsupported => "0A000",
            Self::UndefinedTable => "42P01",
            Self::UndefinedColumn => "42703",
            Self::UndefinedObject => "42704",
            Self::InvalidStatement => "42000",
            Self::Duplicate => "42P07",
            Self::InvalidOption => "22023",
            Self::BadData => "22000",
            Self::Assertion => "23514",
            Self::Limit => "54000",
            Self::Conflict => "40001",
            Self::Cancelled => "57014",
            Self::FailedTransaction => "25P02",
            Self::Damaged => "XX001",
            Self::Io => "58030",
            Self::Internal => "XX000",
            Self::Denied => "42501",
            Self::Sql(code) => code,
        }
    }
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error { kind, message: message.into() }
    }

    /// For a data file that cannot be read, which is damaged unless its store has failed.
    pub fn unreadable(file: &str, cause: &(dyn std::error::Error + 'static)) -> Error {
        let kind = if logmill_storage::is_outage(cause) { ErrorKind::Io } else { ErrorKind::Damaged };
        Error::new(kind, format!("data file {file} cannot be read: {cause}"))
    }

    pub fn cancelled() -> Error {
        Error::new(ErrorKind::Cancelled, "canceling statement due to user request")
    }
}

/// Turns a library's error into ours.
pub trait Context<T> {
    /// For a failed operation on a file: "cannot `verb` `path`: cause".
    fn cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T>;
    /// For a failure that only a fault in logmill can cause.
    fn internal(self) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| Error::new(ErrorKind::Io, format!("cannot {verb} {}: {cause}", path.as_ref().display())))
    }

    fn internal(self) -> Result<T> {
        self.map_err(|cause| Error::new(ErrorKind::Internal, format!("internal error: {cause}")))
    }
}
