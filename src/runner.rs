//! Runs statements in one session and prints what they give.

use std::io::{self, Write};

use logmill_engine::{Engine, Notice, Reply, Session, Statement};

use crate::failure::Result;
use crate::output::{self, Format};
use crate::progress::Bar;
use crate::terminal;

/// Whoever can open the home can change all of it, so the command line asks for no password.
pub const ROLE: &str = "admin";

pub struct Runner {
    pub session: Session,
    format: Format,
}

impl Runner {
    pub fn new(engine: &Engine, format: Format) -> Self {
        Self { session: engine.session(ROLE), format }
    }

    /// Runs the statements of `sql` up to the first error.
    pub async fn run(&self, sql: &str) -> Result<()> {
        for statement in &logmill_engine::parse(sql)? {
            self.print(self.execute(statement).await?).await?;
        }
        Ok(())
    }

    /// Prints the statement's notices, and leaves its reply to the caller.
    pub async fn execute(&self, statement: &Statement) -> Result<Reply> {
        let bar = Bar::follow(self.session.progress());
        let outcome = self.session.execute(statement, &[]).await?;
        drop(bar);
        for Notice { warning, message } in &outcome.notices {
            if *warning {
                let _ = writeln!(io::stderr(), "warning: {}", terminal::escaped(message));
            } else {
                self.remark(message)?;
            }
        }
        Ok(outcome.result)
    }

    pub async fn print(&self, reply: Reply) -> Result<()> {
        match reply {
            Reply::Rows(rows) => output::print(rows, self.format).await,
            Reply::Done { tag } => self.remark(&tag),
        }
    }

    /// Programs read CSV and JSON, so in those formats standard output holds results and nothing else.
    fn remark(&self, text: &str) -> Result<()> {
        let text = terminal::escaped(text);
        match self.format {
            Format::Table => writeln!(io::stdout(), "{text}")?,
            Format::Csv | Format::Json => _ = writeln!(io::stderr(), "{text}"),
        }
        Ok(())
    }
}
