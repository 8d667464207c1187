//! The engine's error, and what DataFusion's errors mean to a user.

use std::fmt::{self, Display};

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::parser::ParserError;

use logmill_catalog::Key;

use crate::ErrorKind;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

impl Error {
    /// Drivers prepare a statement again when they get this message.
    pub const STALE_PLAN: &str = "cached plan must not change result type";
    pub(crate) const TERMINATED: &str = "57P01";

    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error { kind, message: message.into() }
    }

    pub(crate) fn unsupported(what: impl Display) -> Error {
        Error::new(ErrorKind::Unsupported, format!("{what} is not supported"))
    }

    /// By PostgreSQL's code for the condition.
    pub fn sql(sqlstate: &'static str, message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Sql(sqlstate), message)
    }

    pub(crate) fn internal(cause: impl Display) -> Error {
        Error::new(ErrorKind::Internal, format!("internal error: {cause}"))
    }

    pub(crate) fn syntax(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Syntax, message)
    }

    pub(crate) fn no_table(name: impl Display) -> Error {
        Error::new(ErrorKind::UndefinedTable, format!("relation \"{name}\" does not exist"))
    }

    pub(crate) fn missing(key: &Key) -> Error {
        let kind = match key {
            Key::Relation(_) => ErrorKind::UndefinedTable,
            Key::Schema(_) => ErrorKind::Sql("3F000"),
            _ => ErrorKind::UndefinedObject,
        };
        Error::new(kind, format!("{key} does not exist"))
    }

    pub fn not_utf8() -> Error {
        Error::sql("22021", "invalid byte sequence for encoding \"UTF8\"")
    }

    pub fn ends_session(&self) -> bool {
        self.kind == ErrorKind::Sql(Error::TERMINATED)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<logmill_catalog::Error> for Error {
    fn from(error: logmill_catalog::Error) -> Self {
        Error::new(error.kind, error.message)
    }
}

impl From<Error> for logmill_catalog::Error {
    fn from(error: Error) -> Self {
        logmill_catalog::Error::new(error.kind, error.message)
    }
}

impl From<logmill_values::Error> for Error {
    fn from(error: logmill_values::Error) -> Self {
        Error::new(
            if error.sqlstate == "0A000" { ErrorKind::Unsupported } else { ErrorKind::Sql(error.sqlstate) },
            error.message,
        )
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Error::internal(error)
    }
}

/// It comes out of DataFusion as it went in.
impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        DataFusionError::External(Box::new(logmill_catalog::Error::from(error)))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Error::new(ErrorKind::Io, error.to_string())
    }
}

impl From<ParserError> for Error {
    fn from(error: ParserError) -> Self {
        match error {
            ParserError::TokenizerError(why) | ParserError::ParserError(why) => {
                Error::new(ErrorKind::Syntax, format!("syntax error: {why}"))
            }
            ParserError::RecursionLimitExceeded => Error::new(ErrorKind::Limit, "the statement is nested too deeply"),
        }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        DataFusionError::from(error).into()
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
        if let Some(ours) = causes.find_map(|cause| cause.downcast_ref::<logmill_catalog::Error>()) {
            return ours.clone().into();
        }
        let root = error.find_root();
        let kind = match root {
            DataFusionError::ArrowError(cause, _) if matches!(**cause, ArrowError::DivideByZero) => {
                return logmill_values::Error::division_by_zero().into();
            }
            DataFusionError::ArrowError(..) | DataFusionError::Execution(_) => ErrorKind::BadData,
            DataFusionError::NotImplemented(what) => {
                return Error::new(ErrorKind::Unsupported, format!("not supported: {what}"));
            }
            DataFusionError::Plan(_) => ErrorKind::InvalidStatement,
            DataFusionError::ResourcesExhausted(_) => {
                let message = "the query needs more memory than is left of the server's --memory-limit, in a step that \
                               cannot spill to disk: narrow it, or run it when fewer others run";
                return Error::sql("53200", message);
            }
            DataFusionError::IoError(_) | DataFusionError::ObjectStore(_) => ErrorKind::Io,
            _ => ErrorKind::Internal,
        };
        Error::new(kind, root.message())
    }
}
