//! Why a command stopped early.

use std::fmt::Display;
use std::io::{self, Write};

use crate::terminal;

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    /// The reader of our output has seen enough, as `head` does. That is no error.
    ClosedPipe,
    Error(String),
}

impl Failure {
    pub fn new(message: impl Display) -> Self {
        Self::Error(message.to_string())
    }

    pub fn report(&self) {
        if let Self::Error(message) = self {
            let _ = writeln!(io::stderr(), "error: {}", terminal::escaped(message));
        }
    }
}

impl From<logmill_engine::Error> for Failure {
    fn from(error: logmill_engine::Error) -> Self {
        Self::Error(error.message)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe { Self::ClosedPipe } else { Self::new(error) }
    }
}
