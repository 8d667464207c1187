//! The engine's error, and what DataFusion's errors mean to a user.

use std::fmt::{self, Display};

use datafusion::arrow::error::ArrowError;
use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::parser::ParserError;

use crate::ErrorKind;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error { kind, message: message.into() }
    }

    pub(crate) fn unsupported(what: impl Display) -> Error {
        Error::new(ErrorKind::Unsupported, format!("{what} is not supported"))
    }

    pub(crate) fn no_table(name: impl Display) -> Error {
        Error::new(ErrorKind::UndefinedTable, format!("table \"{name}\" does not exist"))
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
            DataFusionError::SQL(cause, _) => return ParserError::clone(cause).into(),
            DataFusionError::SchemaError(cause, _) => match &**cause {
                SchemaError::FieldNotFound { field, .. } => {
                    return Error::new(
                        ErrorKind::UndefinedColumn,
                        format!("column \"{}\" does not exist", field.flat_name()),
                    );
                }
                _ => ErrorKind::InvalidStatement,
            },
            DataFusionError::ArrowError(cause, _) if matches!(**cause, ArrowError::DivideByZero) => {
                return Error::new(ErrorKind::DivisionByZero, "division by zero");
            }
            DataFusionError::ArrowError(cause, _) if matches!(**cause, ArrowError::ParquetError(_)) => {
                return damaged(cause);
            }
            DataFusionError::ParquetError(cause) => return damaged(cause),
            DataFusionError::ArrowError(..) | DataFusionError::Execution(_) => ErrorKind::BadData,
            DataFusionError::NotImplemented(what) => {
                return Error::new(ErrorKind::Unsupported, format!("not supported: {what}"));
            }
            // What comes before this reads like a fault in DataFusion, and what follows lists its internal types.
            DataFusionError::Plan(why) if let Some(start) = why.find("No function matches") => {
                let call = why[start..].lines().next().unwrap_or_default().replace("Utf8View", "text");
                return Error::new(ErrorKind::InvalidStatement, call);
            }
            DataFusionError::Plan(_) => ErrorKind::InvalidStatement,
            DataFusionError::ResourcesExhausted(_) => ErrorKind::Limit,
            DataFusionError::IoError(_) | DataFusionError::ObjectStore(_) => ErrorKind::Io,
            _ => ErrorKind::Internal,
        };
        Error::new(kind, root.message())
    }
}

fn damaged(cause: impl Display) -> Error {
    Error::new(ErrorKind::Damaged, format!("a data file cannot be read ({cause}): VALIDATE TABLE names it"))
}
