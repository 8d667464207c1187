//! Runs statements in one session and prints what they give. Outside `BEGIN`, each commits by itself.

use std::io::{self, BufRead, Write};
use std::path::PathBuf;

use logmill_engine::{
    ADMIN, Client, CopyIn, Engine, Error, ErrorKind, Limits, Notice, Outcome, Reply, Session, Statement, Status,
};

use crate::failure::{Failure, Result};
use crate::output::{self, Format};
use crate::progress::Bar;
use crate::terminal;

pub struct Home {
    pub path: PathBuf,
    pub limits: Limits,
}

impl Home {
    pub fn open(&self) -> Result<Engine> {
        Ok(Engine::open(&self.path, self.limits.clone())?)
    }
}

pub fn warn(message: &str) {
    let _ = writeln!(io::stderr(), "warning: {}", terminal::escaped(message));
}

pub struct Runner {
    engine: Engine,
    pub session: Session,
    format: Format,
    may_read_standard_input: bool,
}

impl Runner {
    /// Whoever can open the home can change all of it, so the command line asks for no password.
    pub fn new(engine: &Engine, format: Format) -> Result<Self> {
        Ok(Self {
            engine: engine.clone(),
            session: engine.session(ADMIN, Client::default())?,
            format,
            may_read_standard_input: false,
        })
    }

    pub fn allow_standard_input(&mut self) {
        self.may_read_standard_input = true;
        self.session.allow_standard_input();
    }

    /// Runs the statements of `sql` up to the first error.
    pub async fn run(&mut self, sql: &str) -> Result<()> {
        for statement in &logmill_engine::parse(sql)? {
            let reply = self.execute(statement).await?;
            self.print(reply).await?;
        }
        Ok(())
    }

    /// Prints the statement's notices, once any change is committed, and leaves its reply to the caller.
    pub async fn execute(&mut self, statement: &Statement) -> Result<Reply> {
        let reply = self.reply(statement).await;
        // No server may be running that would tell the table's channels of a failure.
        if reply.is_err() {
            let undelivered = tokio::task::block_in_place(|| self.engine.deliver_own_alerts());
            undelivered.unwrap_or_else(|error| vec![error.message]).iter().for_each(|why| warn(why));
        }
        reply
    }

    async fn reply(&mut self, statement: &Statement) -> Result<Reply> {
        let bar = Bar::follow(self.session.handle().clone());
        let mut outcome = self.session.execute(statement).await?;
        if let Reply::CopyIn(copy) = outcome.result {
            outcome = self.copy_in(copy).await?;
        }
        if matches!(outcome.result, Reply::Done { .. }) {
            self.session.finish().await?;
        }
        drop(bar);
        for Notice { warning, message, .. } in &outcome.notices {
            if *warning {
                warn(message);
            } else {
                self.remark(message)?;
            }
        }
        Ok(outcome.result)
    }

    pub async fn print(&mut self, reply: Reply) -> Result<()> {
        match reply {
            Reply::Rows(rows) => output::print(&self.session, rows, self.format).await?,
            Reply::CopyOut(rows, format) => output::copy(&self.session, rows, format).await?,
            Reply::Done { tag } => self.remark(&tag)?,
            Reply::CopyIn(_) => {}
        }
        Ok(self.session.finish().await?)
    }

    /// Fails if the statements have left changes that nobody will commit.
    pub fn end(self) -> Result<()> {
        match self.session.status() != Status::Idle && self.session.has_changes() {
            true => Err(Failure::new("the statements ended before COMMIT, so their transaction was rolled back")),
            false => Ok(()),
        }
    }

    async fn copy_in(&self, mut copy: CopyIn) -> Result<Outcome> {
        let taken = "standard input holds the statements, so COPY cannot read it: give them as an argument or with -f";
        let mut failure = (!self.may_read_standard_input).then(|| Error::new(ErrorKind::Unsupported, taken));
        while failure.is_none() {
            let mut input = io::stdin().lock();
            let piece = input.fill_buf().map(<[u8]>::to_vec).inspect(|piece| input.consume(piece.len()));
            drop(input);
            match piece {
                Ok(piece) if piece.is_empty() || !self.session.copy_data(&mut copy, piece.clone().into()).await => {
                    break;
                }
                piece => failure = piece.err().map(Error::from),
            }
        }
        Ok(self.session.copy_done(copy, failure).await?)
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
