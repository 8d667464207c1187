//! `DECLARE`, `FETCH`, `MOVE` and `CLOSE`. A cursor is a query that is left running, so it only goes forward.

use std::sync::Arc;

use futures::StreamExt;
use tokio::sync::Mutex;

use super::{Caller, Session, Status};
use crate::bind::Parameters;
use crate::{Column, Error, ErrorKind, Outcome, Reply, Result, Rows, run, statement};

const MAX_CURSORS: usize = 1000;

pub struct Cursor {
    columns: Vec<Column>,
    rows: Arc<Mutex<Rows>>,
    /// `WITH HOLD`
    held: bool,
    /// Its transaction has committed.
    kept: bool,
}

impl Session {
    /// A driver may ask for a cursor's columns as it does for a portal's.
    pub fn cursor_columns(&self, name: &str) -> Option<Vec<Column>> {
        self.cursors.get(name).map(|cursor| cursor.columns.clone())
    }

    pub(super) fn end_cursors(&mut self, committed: bool) {
        self.cursors.retain(|_, cursor| {
            cursor.kept |= cursor.held && committed;
            cursor.kept
        });
    }

    pub(super) async fn cursor(
        &mut self,
        caller: &Caller,
        statement: &statement::Cursor,
        parameters: Parameters,
    ) -> Result<Outcome> {
        let missing = |name| Error::sql("34000", format!("cursor \"{name}\" does not exist"));
        match statement {
            statement::Cursor::Declare { name, .. } if self.cursors.contains_key(name) => {
                Err(Error::sql("42P03", format!("cursor \"{name}\" already exists")))
            }
            statement::Cursor::Declare { held: false, .. } if self.status() == Status::Idle => {
                Err(Error::sql("25P01", "DECLARE CURSOR can only be used in transaction blocks"))
            }
            statement::Cursor::Declare { .. } if self.cursors.len() >= MAX_CURSORS => {
                Err(Error::new(ErrorKind::Limit, "a session holds at most 1,000 cursors: close some"))
            }
            statement::Cursor::Declare { name, held, query } => {
                let rows = run::query(caller, query, parameters)?;
                let columns = rows.columns.clone();
                self.cursors.insert(
                    name.clone(),
                    Cursor { columns, rows: Arc::new(Mutex::new(rows)), held: *held, kept: false },
                );
                Ok(Outcome::done("DECLARE CURSOR"))
            }
            statement::Cursor::Fetch { name, count, discard } => {
                let cursor = self.cursors.get(name).ok_or_else(|| missing(name))?;
                let batches = futures::stream::try_unfold((cursor.rows.clone(), *count), async |(rows, left)| {
                    let batch = if left == 0 { None } else { rows.lock().await.next(left).await? };
                    Ok(batch.map(|batch| (batch.clone(), (rows, left - batch.num_rows()))))
                });
                let mut rows = Rows::new(cursor.columns.clone(), caller.zone().clone(), batches.boxed());
                rows.verb = "FETCH";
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
