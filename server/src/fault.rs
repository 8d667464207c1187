//! Errors and notices as the client sees them.

use std::any::Any;
use std::io;

use logmill_engine::{Error, Notice, codec};
use pgwire::error::PgWireError;
use pgwire::messages::response::{ErrorResponse, NoticeResponse};

pub type Result<T> = std::result::Result<T, Fault>;

/// The SQLSTATEs that arise in the protocol. Those of statements come from the engine.
pub mod code {
    pub const CONNECTION_FAILURE: &str = "08006";
    pub const PROTOCOL_VIOLATION: &str = "08P01";
    pub const NOT_SUPPORTED: &str = "0A000";
    pub const INVALID_AUTHORIZATION: &str = "28000";
    pub const INVALID_PASSWORD: &str = "28P01";
    pub const UNDEFINED_DATABASE: &str = "3D000";
    pub const SYNTAX: &str = "42601";
    pub const LIMIT: &str = "54000";
    pub const INTERNAL: &str = "XX000";
}

#[derive(Debug)]
pub struct Fault {
    /// A fatal fault ends the connection, any other only the statement.
    pub fatal: bool,
    pub error: Error,
}

impl Fault {
    pub fn error(code: &'static str, message: impl Into<String>) -> Self {
        Error::sql(code, message).into()
    }

    pub fn fatal(code: &'static str, message: impl Into<String>) -> Self {
        Self { fatal: true, ..Self::error(code, message) }
    }

    pub fn panic(payload: &(dyn Any + Send)) -> Self {
        let reason = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Self::error(code::INTERNAL, format!("internal error: {}", reason.unwrap_or("the statement panicked")))
    }

    pub fn response(&self) -> ErrorResponse {
        let mut fields =
            fields(if self.fatal { "FATAL" } else { "ERROR" }, self.error.kind.sqlstate(), &self.error.message);
        // pgjdbc and asyncpg know this error by the name of PostgreSQL's routine.
        fields.extend((self.error.message == Error::STALE_PLAN).then(|| (b'R', "RevalidateCachedQuery".to_owned())));
        ErrorResponse::new(fields)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { fatal: error.ends_session(), error }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::fatal(code::CONNECTION_FAILURE, error.to_string())
    }
}

impl From<PgWireError> for Fault {
    fn from(error: PgWireError) -> Self {
        Self::fatal(code::PROTOCOL_VIOLATION, error.to_string())
    }
}

pub fn notice_response(notice: &Notice) -> NoticeResponse {
    NoticeResponse::new(fields(if notice.warning { "WARNING" } else { "NOTICE" }, notice.sqlstate, &notice.message))
}

fn fields(severity: &str, code: &str, message: &str) -> Vec<(u8, String)> {
    vec![(b'S', severity.into()), (b'V', severity.into()), (b'C', code.into()), (b'M', without_nuls(message))]
}

/// For text that may quote a log line and goes into a field that a NUL would end.
pub fn without_nuls(message: &str) -> String {
    let mut bytes = message.as_bytes().to_vec();
    codec::show_nuls(&mut bytes, 0);
    String::from_utf8_lossy(&bytes).into_owned()
}
