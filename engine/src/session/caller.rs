//! Who runs a statement, and what it sees.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use logmill_catalog::pipeline::Pipeline;
use logmill_catalog::{CommitId, Oid, Reader, Snapshot, Table, TableName};
use logmill_values::time::{TimestampTz, Zone};

use super::settings::Settings;
use super::transaction::Transaction;
use super::{Handle, now};
use crate::access::Rights;
use crate::{Engine, Error, ErrorKind, Progress, Result, locked};

const CANCEL_POLL: Duration = Duration::from_millis(20);

/// The part of a session that its statements reach, on whatever thread they run.
pub struct Backend {
    pub handle: Arc<Handle>,
    pub transaction: Mutex<Transaction>,
    /// What `RESET` goes back to.
    pub defaults: Arc<Settings>,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Statements,
    /// A pipeline, and the start of its run.
    Run(Oid, i64),
    /// `TEST PIPELINE`, which takes no lock and publishes nothing.
    Trial,
}

impl Backend {
    pub(super) fn new(handle: Arc<Handle>, defaults: Settings, purpose: Purpose) -> Arc<Backend> {
        let defaults = Arc::new(defaults);
        Arc::new(Backend { handle, transaction: Mutex::new(Transaction::new(defaults.clone())), defaults, purpose })
    }
}

/// It is made for one statement, and goes along with all the statement's work.
#[derive(Clone)]
pub struct Caller {
    pub engine: Engine,
    pub backend: Arc<Backend>,
    pub rights: Arc<Rights>,
    pub settings: Arc<Settings>,
    pub progress: Arc<Progress>,
    pub transaction_start: TimestampTz,
    pub statement_start: TimestampTz,
    pub may_read_standard_input: bool,
    /// Tables are read as of this commit.
    at: CommitId,
    seen: Arc<Mutex<HashMap<TableName, Arc<Snapshot>>>>,
    view: Viewpoint,
}

#[derive(Clone, Copy, PartialEq)]
enum Viewpoint {
    /// It has a snapshot of its own.
    Statement,
    /// It took the transaction's snapshot.
    First,
    Later,
}

impl Caller {
    /// Grants and definitions are always the latest. Rows are those of the transaction's snapshot, which the first
    /// statement that `reads` takes.
    pub(super) fn new(engine: &Engine, backend: &Arc<Backend>, progress: Arc<Progress>, reads: bool) -> Result<Caller> {
        let (last, stored) =
            engine.catalog().read(|reader| -> Result<_> { Ok((reader.last_commit()?, reader.directory()?)) })?;
        let (mut transaction, started) = (locked(&backend.transaction), now());
        let view = match (transaction.has_one_snapshot() && reads, &transaction.snapshot) {
            (false, _) => Viewpoint::Statement,
            (true, None) => Viewpoint::First,
            (true, Some(_)) => Viewpoint::Later,
        };
        let (at, seen) = match view {
            Viewpoint::Statement => (last, Arc::default()),
            _ => transaction.snapshot.get_or_insert_with(|| (last, Arc::default())).clone(),
        };
        let mut rights = Rights::of(transaction.draft.directory(stored), backend.handle.role);
        if rights.directory.find(rights.role).is_none() {
            return Err(Error::sql(Error::TERMINATED, "terminating connection because its role was dropped"));
        }
        // A role that the session may no longer take leaves it with no rights of its own until it is reset.
        let name = transaction.settings.value("role");
        if name != "none" {
            let role = rights.role_named(name).ok().filter(|role| rights.acts_as(*role));
            rights = Rights::of(rights.directory, role.unwrap_or(Oid::PUBLIC));
        }
        Ok(Caller {
            engine: engine.clone(),
            backend: backend.clone(),
            rights: Arc::new(rights),
            settings: transaction.settings.clone(),
            progress,
            transaction_start: *transaction.start.get_or_insert(started),
            statement_start: started,
            may_read_standard_input: false,
            at,
            seen,
            view,
        })
    }

    /// For work that no session asks for. `shown_as` is its role in `system.changes`.
    pub fn of_role(engine: &Engine, role: Oid, shown_as: &str) -> Result<Caller> {
        let (handle, defaults) = (Handle::new(role, shown_as, Default::default())?, Settings::default());
        Caller::new(engine, &Backend::new(handle, defaults, Purpose::Statements), Arc::default(), true)
    }

    /// For a pipeline's body: its owner, in its time zone, with a transaction of its own.
    pub fn of_pipeline(
        engine: &Engine,
        owner: &Rights,
        pipeline: &Pipeline,
        purpose: Purpose,
        progress: Arc<Progress>,
    ) -> Result<Caller> {
        let (handle, mut defaults) = (Handle::new(owner.role, owner.name(), Default::default())?, Settings::default());
        defaults.set("TimeZone", &pipeline.schedule.zone)?;
        defaults.search_path.clone_from(&pipeline.search_path);
        Caller::new(engine, &Backend::new(handle, defaults, purpose), progress, true)
    }

    /// For the statement that follows in its transaction.
    pub fn next(&self) -> Result<Caller> {
        Caller::new(&self.engine, &self.backend, self.progress.clone(), true)
    }

    /// For SQL that is stored with a table: it runs with its owner's rights and means the same in every session.
    pub fn as_owner_of(&self, table: &TableName) -> Result<Caller> {
        let key = logmill_catalog::Key::Relation(table.clone());
        let owner = self.rights.directory.get(&key).map_or(self.rights.role, |object| object.owner);
        let mut caller = self.with_default_settings();
        Arc::make_mut(&mut caller.settings).search_path =
            vec![table.schema.clone(), TableName::DEFAULT_SCHEMA.to_owned()];
        Ok(Caller { rights: Arc::new(Rights::of(self.rights.directory.clone(), owner)), ..caller })
    }

    pub fn with_default_settings(&self) -> Caller {
        Caller { settings: Arc::default(), ..self.clone() }
    }

    /// The same caller, seeing what has been published, or changed by its transaction, since the statement began.
    pub fn refreshed(&self) -> Result<Caller> {
        let fresh = Caller::new(&self.engine, &self.backend, self.progress.clone(), false)?;
        let rights = Rights::of(fresh.rights.directory.clone(), self.rights.role);
        Ok(Caller { rights: Arc::new(rights), at: fresh.at, seen: fresh.seen, view: fresh.view, ..self.clone() })
    }

    pub fn zone(&self) -> &Zone {
        &self.settings.zone
    }

    pub fn transaction(&self) -> MutexGuard<'_, Transaction> {
        locked(&self.backend.transaction)
    }

    /// The table in the statement's snapshot, with its transaction's changes.
    pub fn table(&self, name: &TableName) -> Result<Arc<Snapshot>> {
        if let Some(own) = self.transaction().draft.table(name) {
            return own.ok_or_else(|| Error::no_table(name));
        }
        let oid = self.rights.object(&logmill_catalog::Key::Relation(name.clone()))?.oid;
        let seen = locked(&self.seen).get(name).cloned();
        if seen.as_ref().is_some_and(|seen| seen.id != oid.table()) {
            return Err(logmill_catalog::changed(name).into());
        }
        let found = seen.map_or_else(
            || self.engine.catalog().read(|reader| reader.table_at(name, self.at)),
            |seen| Ok(Some(seen)),
        )?;
        // Another table of the same name would have other grants.
        let found = found.filter(|found| found.id == oid.table()).ok_or_else(|| Error::no_table(name))?;
        locked(&self.seen).insert(name.clone(), found.clone());
        Ok(found)
    }

    /// The same for a statement that reads its rows, which must be those of the snapshot and no others.
    pub fn rows_of(&self, name: &TableName) -> Result<Arc<Snapshot>> {
        let (table, catalog) = (self.table(name)?, self.engine.catalog());
        match self.view {
            Viewpoint::Later if self.transaction().ahead.contains(name) => Err(logmill_catalog::changed(name).into()),
            Viewpoint::Later => Ok(catalog.read(|reader| reader.check_kept(&table)).map(|()| table)?),
            Viewpoint::Statement if self.transaction().draft.table(name).is_some() => {
                let stored = catalog.read(|reader| reader.table_at(name, self.at))?;
                let Some(stored) = stored.filter(|stored| stored.id == table.id && stored.commit > table.commit) else {
                    return Ok(table);
                };
                let mut draft = self.transaction().draft.clone();
                draft.rebase(name, Some(&stored))?;
                Ok(draft.table(name).flatten().unwrap_or(table))
            }
            _ => Ok(table),
        }
    }

    /// For a write that builds on a table's latest state. A transaction that has read nothing yet starts from there.
    pub(super) fn go_on_from(&self, latest: &Snapshot) -> Result<()> {
        match self.view {
            Viewpoint::First if latest.commit > self.at => {
                let last = self.engine.catalog().read(|reader| reader.last_commit())?;
                self.transaction().snapshot = Some((last, Arc::default()));
            }
            Viewpoint::Later if latest.commit > self.at => self.transaction().ahead.extend([latest.table.name.clone()]),
            _ => {}
        }
        Ok(())
    }

    /// Every table's latest columns and settings.
    pub fn definitions(&self) -> Result<Vec<Table>> {
        let draft = self.transaction().draft.clone();
        self.engine.catalog().read(|reader| {
            let definition = |(name, _)| match draft.table(name) {
                Some(own) => Ok(own.map(|own| own.table.clone())),
                None => Ok(reader.definition(name)?),
            };
            self.rights.directory.tables().map(definition).filter_map(Result::transpose).collect()
        })
    }

    /// Reads the metastore as it is now, with the transaction's changes.
    pub fn read<T>(&self, body: impl FnOnce(&Reader) -> Result<T>) -> Result<T> {
        let draft = self.transaction().draft.clone();
        self.engine.catalog().rehearse(&draft, body)
    }

    /// The same where only the changes to one table matter, which is cheaper if there are none.
    pub fn read_about<T>(&self, table: &TableName, body: impl FnOnce(&Reader) -> Result<T>) -> Result<T> {
        let is_changed = self.transaction().draft.table(table).is_some();
        if is_changed { self.read(body) } else { self.engine.catalog().read(body) }
    }

    /// Runs a query from a thread that may block, unless the statement is cancelled first.
    pub fn wait<T>(&self, query: impl Future<Output = Result<T>>) -> Result<T> {
        let cancelled = async {
            while self.progress.check().is_ok() {
                tokio::time::sleep(CANCEL_POLL).await;
            }
        };
        tokio::task::block_in_place(|| {
            crate::run::workers()?.block_on(async {
                tokio::select! {
                    biased;
                    () = cancelled => Err(logmill_catalog::Error::cancelled().into()),
                    result = query => result,
                }
            })
        })
    }

    /// `SET`, or `RESET` if there is no value. A `local` one lasts until the transaction ends.
    pub fn set(&self, name: &str, value: Option<&str>, local: bool) -> Result<()> {
        let lower = name.to_lowercase();
        let default = || self.backend.defaults.get(name).map_or("", |(_, value)| value);
        let value = value.unwrap_or_else(default);
        let mut transaction = self.transaction();
        match &*lower {
            "role" if value != "none" => {
                let login = Rights::of(self.rights.directory.clone(), self.backend.handle.role);
                if !login.acts_as(login.role_named(value)?) {
                    return Err(Error::new(ErrorKind::Denied, format!("permission denied to set role \"{value}\"")));
                }
            }
            "transaction_isolation"
                if transaction.snapshot.is_some() && value != transaction.settings.value(&lower) =>
            {
                return Err(Error::sql("25001", "SET TRANSACTION ISOLATION LEVEL must be called before any query"));
            }
            "transaction_read_only" if transaction.snapshot.is_some() && transaction.settings.value(&lower) == "on" => {
                let mut wanted = Settings::default();
                wanted.set(name, value)?;
                if wanted.value(&lower) != "on" {
                    return Err(Error::sql("25001", "transaction read-write mode must be set before any query"));
                }
            }
            _ => {}
        }
        transaction.set(name, value, local || lower.starts_with("transaction_"))
    }
}
