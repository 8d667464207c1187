//! Who runs a statement, and what it sees.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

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
}

impl Backend {
    pub(super) fn new(handle: Arc<Handle>, defaults: Settings) -> Arc<Backend> {
        let defaults = Arc::new(defaults);
        Arc::new(Backend { handle, transaction: Mutex::new(Transaction::new(defaults.clone())), defaults })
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
}

impl Caller {
    /// Grants and definitions are always the latest. Rows are those of the transaction's snapshot, which the first
    /// statement that `reads` takes.
    pub(super) fn new(engine: &Engine, backend: &Arc<Backend>, progress: Arc<Progress>, reads: bool) -> Result<Caller> {
        let (last, stored) =
            engine.catalog().read(|reader| -> Result<_> { Ok((reader.last_commit()?, reader.directory()?)) })?;
        let (mut transaction, started) = (locked(&backend.transaction), now());
        let (at, seen) = match transaction.has_one_snapshot() && reads {
            true => transaction.snapshot.get_or_insert_with(|| (last, Arc::default())).clone(),
            false => (last, Arc::default()),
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
        })
    }

    /// For work that the server does by itself, with all rights. `shown_as` is its role in `system.changes`.
    pub fn of_server(engine: &Engine, shown_as: &str) -> Result<Caller> {
        let (handle, defaults) = (Handle::new(Oid::ADMIN, shown_as, Default::default())?, Settings::default());
        Caller::new(engine, &Backend::new(handle, defaults), Arc::default(), true)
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
        Ok(Caller { rights: Arc::new(rights), at: fresh.at, seen: fresh.seen, ..self.clone() })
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
        let seen = locked(&self.seen).get(name).filter(|seen| seen.id == oid.table()).cloned();
        let found = seen.map_or_else(
            || self.engine.catalog().read(|reader| reader.table_at(name, self.at)),
            |seen| Ok(Some(seen)),
        )?;
        // Another table of the same name would have other grants.
        let found = found.filter(|found| found.id == oid.table()).ok_or_else(|| Error::no_table(name))?;
        locked(&self.seen).insert(name.clone(), found.clone());
        Ok(found)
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
            tokio::runtime::Handle::current().block_on(async {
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
            _ => {}
        }
        transaction.set(name, value, local || lower.starts_with("transaction_"))
    }
}
