//! Runs the metastore's SQL on SQLite: connections, transactions and migrations.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Context, Error, ErrorKind, Faults, Oid, Result};

/// The format version is the number of migrations applied.
const MIGRATIONS: &[&str] = &[
    include_str!("../sql/migrations/001-first.sql"),
    include_str!("../sql/migrations/002-directory.sql"),
    include_str!("../sql/migrations/003-file-changes.sql"),
    include_str!("../sql/migrations/004-partitions.sql"),
    include_str!("../sql/migrations/005-pipelines.sql"),
];
const BUSY_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_IDLE_CONNECTIONS: usize = 32;

/// SQLite numbers `$n` parameters by first use, and `?n` by `n`.
static QUERIES: LazyLock<HashMap<&str, String>> = LazyLock::new(|| {
    let named = include_str!("../sql/queries.sql").split("-- name: ").skip(1).filter_map(|q| q.split_once('\n'));
    named.map(|(name, sql)| (name.trim(), sql.trim().replace('$', "?"))).collect()
});

/// The types that SQLite and PostgreSQL share.
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Int(i64),
    Text(String),
    Bytes(Vec<u8>),
}

impl From<i64> for Value {
    fn from(value: i64) -> Self {
        Value::Int(value)
    }
}

impl From<u64> for Value {
    fn from(value: u64) -> Self {
        Value::Int(value as i64)
    }
}

impl From<usize> for Value {
    fn from(value: usize) -> Self {
        Value::Int(value.try_into().unwrap_or(i64::MAX))
    }
}

impl From<Oid> for Value {
    fn from(value: Oid) -> Self {
        Value::Int(value.0.into())
    }
}

impl From<&str> for Value {
    fn from(value: &str) -> Self {
        Value::Text(value.to_owned())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::Null, Into::into)
    }
}

impl Value {
    pub(crate) fn json(value: &impl Serialize) -> Result<Value> {
        serde_json::to_string(value).map(Value::Text).internal()
    }
}

impl rusqlite::ToSql for Value {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        match self {
            Value::Null => ValueRef::Null.to_sql(to),
            Value::Int(value) => value.to_sql(to),
            Value::Text(value) => value.to_sql(to),
            Value::Bytes(value) => value.to_sql(to),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        Error::new(ErrorKind::Io, format!("the metastore failed: {cause}"))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Read,
    Write,
    WriteLightly,
    Rehearse,
}

pub(crate) struct Database {
    path: PathBuf,
    /// SQLite's own writers wait by sleeping and trying again, so those of one process queue here.
    turn: Mutex<()>,
    idle: Mutex<Vec<Connection>>,
    faults: Faults,
}

impl Database {
    pub fn open(home: &Path, faults: Faults) -> Result<Database> {
        let db = Database { path: home.join("metastore.db"), turn: Mutex::default(), idle: Mutex::default(), faults };
        // SQLite does not wait for others while it turns a new file to WAL, so opening takes a lock of its own.
        let lock_path = home.join("metastore.lock");
        let lock = File::create(&lock_path).cannot("create", &lock_path)?;
        lock.lock().cannot("lock", &lock_path)?;
        let version = db.read(|tx| tx.format_version())?;
        if version > MIGRATIONS.len() {
            let (home, known) = (home.display(), MIGRATIONS.len());
            let message =
                format!("{home} has format version {version}, and this logmill reads up to {known}: upgrade it");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        for migration in &MIGRATIONS[version..] {
            db.write(|tx| {
                tx.0.execute_batch(migration)?;
                tx.advance("format_version", 1)
            })?;
        }
        Ok(db)
    }

    /// `body` sees one state of the metastore throughout.
    pub fn read<T, E: From<Error>>(&self, body: impl FnOnce(&Transaction) -> Result<T, E>) -> Result<T, E> {
        self.transact(Purpose::Read, body)
    }

    /// Durable once this returns `Ok`. Writers take turns.
    pub fn write<T>(&self, body: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        self.transact(Purpose::Write, body)
    }

    /// It outlasts the process, and a loss of power only once a [`Database::write`] has followed it.
    pub fn write_lightly<T>(&self, body: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        self.transact(Purpose::WriteLightly, body)
    }

    /// What `body` writes is undone when it returns.
    pub fn rehearse<T, E: From<Error>>(&self, body: impl FnOnce(&Transaction) -> Result<T, E>) -> Result<T, E> {
        self.transact(Purpose::Rehearse, body)
    }

    fn transact<T, E: From<Error>>(
        &self,
        purpose: Purpose,
        body: impl FnOnce(&Transaction) -> Result<T, E>,
    ) -> Result<T, E> {
        let idle = self.idle.lock().internal()?.pop();
        let mut connection = idle.map_or_else(|| self.connect().cannot("open", &self.path), Ok)?;
        let (keep, writes) = (purpose != Purpose::Rehearse, purpose != Purpose::Read);
        let behavior = if writes { TransactionBehavior::Immediate } else { TransactionBehavior::Deferred };
        if writes {
            let level = if purpose == Purpose::Write { "FULL" } else { "NORMAL" };
            connection.pragma_update(None, "synchronous", level).map_err(Error::from)?;
        }
        let result = {
            let _turn = writes.then(|| self.turn.lock().unwrap_or_else(PoisonError::into_inner));
            let tx = connection.transaction_with_behavior(behavior).map_err(Error::from)?;
            body(&Transaction(&tx, &self.faults)).and_then(|value| {
                self.faults.step()?;
                Ok(if keep { tx.commit() } else { tx.rollback() }.map(|()| value).map_err(Error::from)?)
            })
        };
        let mut idle = self.idle.lock().internal()?;
        if idle.len() < MAX_IDLE_CONNECTIONS {
            idle.push(connection);
        }
        result
    }

    fn connect(&self) -> rusqlite::Result<Connection> {
        let connection = Connection::open(&self.path)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(QUERIES.len());
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON")?;
        Ok(connection)
    }
}

/// Runs the queries of `sql/queries.sql` by name.
pub(crate) struct Transaction<'a>(&'a Connection, &'a Faults);

impl Transaction<'_> {
    /// Returns the number of rows changed.
    pub fn execute(&self, name: &str, parameters: &[Value]) -> Result<usize> {
        self.1.step()?;
        Ok(self.0.prepare_cached(&QUERIES[name])?.execute(rusqlite::params_from_iter(parameters))?)
    }

    pub fn query<T>(&self, name: &str, parameters: &[Value], mut map: impl FnMut(Row) -> Result<T>) -> Result<Vec<T>> {
        self.1.step()?;
        let mut statement = self.0.prepare_cached(&QUERIES[name])?;
        let mut rows = statement.query(rusqlite::params_from_iter(parameters))?;
        let mut mapped = Vec::new();
        while let Some(row) = rows.next()? {
            mapped.push(map(Row(row))?);
        }
        Ok(mapped)
    }

    pub fn query_one<T>(&self, name: &str, parameters: &[Value], map: impl FnMut(Row) -> Result<T>) -> Result<T> {
        let row = self.query(name, parameters, map)?.pop();
        row.ok_or_else(|| Error::new(ErrorKind::Damaged, format!("the metastore has no row for {name} {parameters:?}")))
    }

    pub fn counter(&self, name: &str) -> Result<i64> {
        self.query_one("counter", &[name.into()], |row| row.int(0))
    }

    /// Takes `count` ids from a counter and returns the first.
    pub fn advance(&self, counter: &str, count: i64) -> Result<i64> {
        Ok(self.query_one("advance_counter", &[counter.into(), count.into()], |row| row.int(0))? - count + 1)
    }

    fn format_version(&self) -> Result<usize> {
        if !self.0.table_exists(None, "counters")? {
            return Ok(0);
        }
        Ok(self.counter("format_version")? as usize)
    }
}

pub(crate) struct Row<'a>(&'a rusqlite::Row<'a>);

impl Row<'_> {
    pub fn int(&self, column: usize) -> Result<i64> {
        Ok(self.0.get(column)?)
    }

    pub fn optional_int(&self, column: usize) -> Result<Option<i64>> {
        Ok(self.0.get(column)?)
    }

    pub fn oid(&self, column: usize) -> Result<Oid> {
        Ok(Oid(self.0.get(column)?))
    }

    pub fn count(&self, column: usize) -> Result<u64> {
        Ok(self.int(column)? as u64)
    }

    pub fn text(&self, column: usize) -> Result<String> {
        Ok(self.0.get(column)?)
    }

    pub fn optional_text(&self, column: usize) -> Result<Option<String>> {
        Ok(self.0.get(column)?)
    }

    pub fn bytes(&self, column: usize) -> Result<Vec<u8>> {
        Ok(self.0.get(column)?)
    }

    pub fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        serde_json::from_str(&self.text(column)?)
            .map_err(|cause| Error::new(ErrorKind::Damaged, format!("the metastore holds unreadable JSON: {cause}")))
    }

    pub fn value(&self, column: usize) -> Result<Value> {
        Ok(match self.0.get_ref(column)? {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(_) | ValueRef::Real(_) => Value::Int(self.int(column)?),
            ValueRef::Text(_) => Value::Text(self.text(column)?),
            ValueRef::Blob(bytes) => Value::Bytes(bytes.to_vec()),
        })
    }

    pub fn values(&self) -> Result<Vec<Value>> {
        (0..self.0.as_ref().column_count()).map(|column| self.value(column)).collect()
    }
}
