//! Cursors, which the wire protocol calls portals. One is a query that is left running, so it only goes forward.

use std::sync::Arc;
use std::time::Instant;

use futures::StreamExt;
use tokio::sync::Mutex;

use super::{Caller, Prepared, Session, Status};
use crate::bind::Parameters;
use crate::{Column, Error, ErrorKind, Notice, Outcome, Reply, Result, Rows, run, statement};

const MAX_CURSORS: usize = 1000;

pub struct Cursor {
    /// `None` for a statement that gives no rows.
    pub columns: Option<Vec<Column>>,
    /// For each column, whether the client wants it in binary.
    pub binary: Arc<[bool]>,
    pub(super) made: Instant,
    state: State,
    /// `WITH HOLD`
    held: bool,
    /// Its transaction has committed.
    kept: bool,
}

enum State {
    Bound(Arc<Prepared>, Vec<Option<String>>),
    Reading(Arc<Mutex<Rows>>),
    Finished,
}

pub enum Opened {
    /// It holds no statement.
    Empty,
    /// The rows that are left, and what to tell the client before them.
    Rows(Arc<Mutex<Rows>>, Vec<Notice>),
    Other(Box<Outcome>),
}

impl Session {
    /// Makes a cursor of a prepared statement, with its parameters as text. The nameless one is replaced by the next.
    pub fn bind(
        &mut self,
        name: &str,
        source: Arc<Prepared>,
        values: Vec<Option<String>>,
        binary: Vec<bool>,
    ) -> Result<()> {
        let columns = source.columns.clone();
        self.add(
            name,
            Cursor {
                columns,
                binary: binary.into(),
                state: State::Bound(source, values),
                made: Instant::now(),
                held: false,
                kept: false,
            },
        )
    }

    pub fn cursor(&self, name: &str) -> Result<&Cursor> {
        self.cursors.get(name).ok_or_else(|| missing(name))
    }

    /// Runs the cursor's statement, unless that has been done. What is left of its rows gets a new `statement_timeout`.
    pub async fn open(&mut self, name: &str) -> Result<Opened> {
        let cursor = self.cursors.get_mut(name).ok_or_else(|| missing(name))?;
        let (source, values) = match &mut cursor.state {
            State::Bound(source, values) => (source.clone(), std::mem::take(values)),
            State::Reading(rows) => {
                let rows = rows.clone();
                return self.resume().map(|()| Opened::Rows(rows, Vec::new()));
            }
            State::Finished => return Err(Error::sql("55000", format!("portal \"{name}\" cannot be run again"))),
        };
        let Some(statement) = &source.statement else { return Ok(Opened::Empty) };
        cursor.state = State::Finished;
        let (rows, notices) = match self.execute_with(statement, &source.parameters, values).await? {
            Outcome { result: Reply::Rows(rows), notices } => (rows, notices),
            other => return Ok(Opened::Other(Box::new(other))),
        };
        // A load can add or widen a column after the statement was prepared.
        if !source
            .columns
            .iter()
            .flatten()
            .map(|column| column.kind.oid())
            .eq(rows.columns.iter().map(|column| column.kind.oid()))
        {
            return Err(Error::new(ErrorKind::Unsupported, Error::STALE_PLAN));
        }
        let rows = Arc::new(Mutex::new(rows));
        self.cursors.get_mut(name).into_iter().for_each(|cursor| cursor.state = State::Reading(rows.clone()));
        Ok(Opened::Rows(rows, notices))
    }

    pub fn close(&mut self, name: &str) {
        self.cursors.remove(name);
    }

    pub(super) fn end_cursors(&mut self, committed: bool) {
        self.cursors.retain(|_, cursor| {
            cursor.kept |= cursor.held && committed;
            cursor.kept
        });
    }

    fn add(&mut self, name: &str, cursor: Cursor) -> Result<()> {
        if !name.is_empty() && self.cursors.contains_key(name) {
            return Err(Error::sql("42P03", format!("cursor \"{name}\" already exists")));
        } else if self.cursors.len() >= MAX_CURSORS {
            return Err(Error::new(ErrorKind::Limit, "a session holds at most 1,000 cursors and portals: close some"));
        }
        self.cursors.insert(name.to_owned(), cursor);
        Ok(())
    }

    pub(super) async fn cursor_statement(
        &mut self,
        caller: &Caller,
        statement: &statement::Cursor,
        parameters: Parameters,
    ) -> Result<Outcome> {
        match statement {
            statement::Cursor::Declare { held: false, .. } if self.status() == Status::Idle => {
                Err(Error::sql("25P01", "DECLARE CURSOR can only be used in transaction blocks"))
            }
            statement::Cursor::Declare { name, held, query } => {
                let rows = run::query(caller, query, parameters)?;
                let (columns, binary) = (Some(rows.columns.clone()), vec![false; rows.columns.len()].into());
                let cursor = Cursor {
                    columns,
                    binary,
                    state: State::Reading(Arc::new(Mutex::new(rows))),
                    made: Instant::now(),
                    held: *held,
                    kept: false,
                };
                self.add(name, cursor).map(|()| Outcome::done("DECLARE CURSOR"))
            }
            statement::Cursor::Fetch { name, count, discard } => {
                let no_rows = || Error::sql("55000", format!("portal \"{name}\" gives no rows"));
                let columns = self.cursor(name)?.columns.clone().ok_or_else(no_rows)?;
                let Opened::Rows(all, _) = Box::pin(self.open(name)).await? else { return Err(no_rows()) };
                let batches = futures::stream::try_unfold((all, *count), async |(all, left)| {
                    let batch = if left == 0 { None } else { all.lock().await.next(left).await? };
                    Ok(batch.map(|batch| (batch.clone(), (all, left - batch.num_rows()))))
                });
                let mut rows = Rows { verb: "FETCH", ..Rows::new(columns, caller.zone().clone(), batches.boxed()) };
                if !discard {
                    return Ok(Reply::Rows(rows).into());
                }
                let mut moved = 0;
                while let Some(batch) = self.next_batch(&mut rows, usize::MAX).await? {
                    moved += batch.num_rows();
                }
                Ok(Outcome::done(format!("MOVE {moved}")))
            }
            statement::Cursor::Close(Some(name)) => {
                self.cursors.remove(name).map(|_| Outcome::done("CLOSE CURSOR")).ok_or_else(|| missing(name))
            }
            statement::Cursor::Close(None) => {
                self.cursors.clear();
                Ok(Outcome::done("CLOSE CURSOR ALL"))
            }
        }
    }
}

fn missing(name: &str) -> Error {
    Error::sql("34000", format!("cursor \"{name}\" does not exist"))
}
