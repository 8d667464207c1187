//! Transactions. Every statement runs in one, and what it changes waits in the transaction's draft until it commits.
//!
//! `INSERT`, and `DELETE` inside `BEGIN`, build on the snapshot and hold no lock, so they keep nobody waiting. At the
//! commit they are moved on top of what others have published, and the assertions run again. Every other write takes
//! its table's lock first, builds on the latest state, and keeps the lock to the end.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use logmill_catalog::{CommitId, Draft, Snapshot, TableLock, TableName};
use logmill_values::time::TimestampTz;

use super::settings::Settings;
use super::{Caller, Purpose};
use crate::write::{self, Inserting};
use crate::{Engine, Error, Result};

/// Locks taken in the order of their names cannot deadlock. One out of that order is waited for only this long.
const DEADLOCK_TIME: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// Outside `BEGIN`. Statements that were sent together still commit together.
    Idle,
    Open,
    Failed,
}

/// A commit, and the tables that have been read as of it.
type Seen = (CommitId, Arc<Mutex<HashMap<TableName, Arc<Snapshot>>>>);

pub struct Transaction {
    pub status: Status,
    pub start: Option<TimestampTz>,
    pub snapshot: Option<Seen>,
    /// Tables that a write has taken at a later state than the snapshot's, so that they can no longer be read as of it.
    pub ahead: BTreeSet<TableName>,
    pub draft: Draft,
    /// Inserted rows that are not yet in a file.
    pub inserting: BTreeMap<TableName, Inserting>,
    pub settings: Arc<Settings>,
    /// The settings without those that are `LOCAL`.
    lasting: Arc<Settings>,
    locks: BTreeMap<TableName, TableLock>,
    /// The first has no name, and is where the transaction began.
    savepoints: Vec<Savepoint>,
}

#[derive(Clone)]
struct Savepoint {
    name: Option<String>,
    made: Instant,
    locked: Vec<TableName>,
    ahead: BTreeSet<TableName>,
    draft: Draft,
    settings: Arc<Settings>,
    lasting: Arc<Settings>,
}

impl Transaction {
    const MAX_SAVEPOINTS: usize = 10_000;

    pub fn new(mut settings: Arc<Settings>) -> Transaction {
        for name in ["transaction_isolation", "transaction_read_only"] {
            let default = settings.value(&format!("default_{name}")).to_owned();
            if settings.value(name) != default {
                Arc::make_mut(&mut settings).report(name, &default);
            }
        }
        let mut transaction = Transaction {
            status: Status::Idle,
            start: None,
            snapshot: None,
            ahead: BTreeSet::new(),
            draft: Draft::default(),
            inserting: BTreeMap::new(),
            lasting: settings.clone(),
            settings,
            locks: BTreeMap::new(),
            savepoints: Vec::new(),
        };
        transaction.mark(None);
        transaction
    }

    /// Starts from another transaction's changes, which no rollback of its own undoes.
    pub fn borrow(&mut self, draft: Draft) {
        (self.savepoints[0].draft, self.draft) = (draft.clone(), draft);
    }

    pub fn has_one_snapshot(&self) -> bool {
        self.status != Status::Idle && !self.settings.value("transaction_isolation").starts_with("read")
    }

    pub fn has_changes(&self) -> bool {
        !self.draft.is_empty() || !self.inserting.is_empty()
    }

    pub fn set(&mut self, name: &str, value: &str, local: bool) -> Result<()> {
        Arc::make_mut(&mut self.settings).set(name, value)?;
        if local { Ok(()) } else { Arc::make_mut(&mut self.lasting).set(name, value) }
    }

    pub fn reset_all(&mut self, defaults: &Settings) {
        for settings in [&mut self.settings, &mut self.lasting] {
            let mut reset = defaults.clone();
            for kept in ["role", "transaction_isolation", "transaction_read_only"] {
                reset.report(kept, settings.value(kept));
            }
            *settings = Arc::new(reset);
        }
    }

    pub fn save(&mut self, name: &str) -> Result<()> {
        if self.savepoints.len() > Self::MAX_SAVEPOINTS {
            return Err(Error::new(crate::ErrorKind::Limit, "a transaction holds at most 10,000 savepoints"));
        }
        self.mark(Some(name.to_owned()));
        Ok(())
    }

    fn mark(&mut self, name: Option<String>) {
        self.savepoints.push(Savepoint {
            name,
            made: Instant::now(),
            locked: self.locks.keys().cloned().collect(),
            ahead: self.ahead.clone(),
            draft: self.draft.clone(),
            settings: self.settings.clone(),
            lasting: self.lasting.clone(),
        });
    }

    /// Forgets the savepoint, and those after it.
    pub fn release(&mut self, name: &str) -> Result<()> {
        self.position(name).map(|at| self.savepoints.truncate(at))
    }

    /// Returns when the savepoint was made.
    pub fn roll_back_to(&mut self, name: &str, engine: &Engine) -> Result<Instant> {
        let at = self.position(name)?;
        self.go_back(at, engine, "the transaction was rolled back to a savepoint");
        self.status = Status::Open;
        Ok(self.savepoints[at].made)
    }

    /// Undoes all that no savepoint can bring back, so that a failed transaction keeps nobody waiting.
    pub fn fail(&mut self, engine: &Engine, why: &str) {
        match self.status {
            Status::Idle => self.roll_back(engine, why),
            _ => {
                self.go_back(self.savepoints.len() - 1, engine, why);
                self.status = Status::Failed;
            }
        }
    }

    pub fn roll_back(&mut self, engine: &Engine, why: &str) {
        self.go_back(0, engine, why);
        self.end(engine);
    }

    pub(super) fn end(&mut self, engine: &Engine) {
        let had_loads = self.draft.stages().next().is_some();
        *self = Transaction::new(self.lasting.clone());
        if had_loads {
            engine.catalog().tidy();
        }
    }

    fn position(&self, name: &str) -> Result<usize> {
        let found = self.savepoints.iter().rposition(|savepoint| savepoint.name.as_deref() == Some(name));
        found.ok_or_else(|| Error::sql("3B001", format!("savepoint \"{name}\" does not exist")))
    }

    fn go_back(&mut self, to: usize, engine: &Engine, why: &str) {
        self.savepoints.truncate(to + 1);
        let Savepoint { locked, ahead, draft, settings, lasting, .. } = self.savepoints[to].clone();
        let mut undone: Vec<_> = self.draft.stages().skip(draft.stages().count()).cloned().collect();
        undone.extend(std::mem::take(&mut self.inserting).into_values().map(|rows| (rows.stage, Default::default())));
        (self.ahead, self.draft, self.settings, self.lasting) = (ahead, draft, settings, lasting);
        self.locks.retain(|name, _| locked.contains(name));
        undone.into_iter().for_each(|(stage, record)| write::abandon(engine, stage, &record, why, None));
    }
}

impl Caller {
    /// Waits for the table's other writers, and gives its latest state with the transaction's changes.
    pub fn take_turn(&self, name: &TableName) -> Result<Option<Arc<Snapshot>>> {
        if self.backend.purpose == Purpose::Trial {
            let own = self.transaction().draft.table(name);
            return Ok(own.map_or_else(|| self.engine.catalog().read(|reader| reader.table(name)), Ok)?);
        }
        self.lock(name)?;
        let latest = self.engine.catalog().read(|reader| reader.table(name))?;
        latest.iter().try_for_each(|latest| self.go_on_from(latest))?;
        let moved = self.transaction().draft.rebase(name, latest.as_deref())?;
        let now = self.transaction().draft.table(name).unwrap_or(latest);
        // The rights were checked for the table that had this name when the statement began.
        let known = self.rights.directory.get(&logmill_catalog::Key::Relation(name.clone())).map(|object| object.oid);
        if known.is_some_and(|known| now.as_ref().is_none_or(|now| now.id != known.table())) {
            return Err(Error::no_table(name));
        }
        if let Some((added, now)) = moved.zip(now.as_ref()) {
            write::check_again(self, now, added)?;
        }
        Ok(now)
    }

    fn lock(&self, name: &TableName) -> Result<()> {
        let in_order = match self.transaction().locks.range(name.clone()..).next() {
            Some((held, _)) if held == name => return Ok(()),
            later => later.is_none(),
        };
        let (since, limit) = (Instant::now(), self.settings.time_limit("lock_timeout"));
        let may_wait = || {
            let fail =
                |code, why| Err(Error::sql(code, format!("{why}: another transaction is writing to {name}")).into());
            match since.elapsed() {
                waited if limit.is_some_and(|limit| waited > limit) => {
                    fail("55P03", "canceling statement due to lock timeout")
                }
                waited if !in_order && waited > DEADLOCK_TIME => {
                    fail("40P01", "giving up a wait that may be a deadlock")
                }
                _ => self.progress.check(),
            }
        };
        let waiting = self.backend.handle.waiting_for("Lock");
        let lock = self.engine.catalog().lock_table(name, may_wait)?;
        drop(waiting);
        self.transaction().locks.insert(name.clone(), lock);
        Ok(())
    }

    /// Publishes the transaction, or else rolls it back. Either way it has ended.
    pub fn commit(&self) -> Result<()> {
        let published = if self.transaction().has_changes() { self.publish() } else { Ok(()) };
        match &published {
            Ok(()) => self.transaction().end(&self.engine),
            Err(error) => {
                let stages: Vec<_> = self.transaction().draft.stages().cloned().collect();
                let blame = self.blame(error);
                stages.into_iter().for_each(|(stage, record)| {
                    write::abandon(&self.engine, stage, &record, &error.message, blame.as_deref())
                });
                self.transaction().roll_back(&self.engine, &error.message);
            }
        }
        published
    }

    /// The statement to name in the alert about a failure. A run has alerts of its own, and a cancel is no failure.
    pub fn blame(&self, error: &Error) -> Option<Arc<str>> {
        let is_told = self.backend.purpose == Purpose::Statements && error.kind != crate::ErrorKind::Cancelled;
        is_told.then(|| crate::locked(&self.backend.handle.activity).query.clone())
    }

    fn publish(&self) -> Result<()> {
        write::flush(self)?;
        let touched: Vec<_> = self.transaction().draft.touched().cloned().collect();
        touched.iter().try_for_each(|name| self.lock(name))?;
        let fresh = self.refreshed()?;
        touched.iter().try_for_each(|name| fresh.take_turn(name).map(drop))?;
        self.progress.check()?;
        let draft = self.transaction().draft.clone();
        Ok(self.engine.catalog().publish(&draft)?)
    }
}
