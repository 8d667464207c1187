//! Reading the metastore.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::db::Transaction;
use crate::{Catalog, Columns, CommitId, Context, DataFile, Directory, Draft, Error, ErrorKind, Ledger, LoadId};
use crate::{
    Files, Options, Partition, Placement, Placements, Result, Table, TableId, TableName, Value, ledger, publish,
};

/// A table and its live files as of one commit.
#[derive(Debug)]
pub struct Snapshot {
    pub id: TableId,
    pub commit: CommitId,
    pub table: Table,
    pub files: Files,
    /// The partitions that exist with or without `files`. Like the settings, they are always the latest.
    pub placements: Arc<Placements>,
}

impl Snapshot {
    pub fn partitions(&self) -> BTreeSet<&Partition> {
        self.files.partitions().map(|(partition, _)| partition).chain(self.placements.keys()).collect()
    }
}

struct Head {
    id: TableId,
    commit: CommitId,
    settings: crate::Settings,
    vacuumed: CommitId,
}

/// One state of the whole metastore.
pub struct Reader<'a> {
    catalog: &'a Catalog,
    pub(crate) tx: &'a Transaction<'a>,
    /// What it reads may never be published, so none of it is cached.
    is_rehearsal: bool,
    /// No later than the one that it reads.
    known: RefCell<Option<Arc<Directory>>>,
}

/// A transaction that changes runs and the outbox. Other writers wait while it lasts.
pub struct Update<'a>(Reader<'a>);

impl<'a> std::ops::Deref for Update<'a> {
    type Target = Reader<'a>;

    fn deref(&self) -> &Reader<'a> {
        &self.0
    }
}

impl Catalog {
    pub fn read<T, E: From<Error>>(&self, body: impl FnOnce(&Reader) -> Result<T, E>) -> Result<T, E> {
        let known = self.directory.lock().internal()?.clone().into();
        self.db.read(|tx| body(&Reader { catalog: self, tx, is_rehearsal: false, known }))
    }

    /// Reads the metastore as it would be after publishing the draft. Other writers wait meanwhile.
    pub fn rehearse<T, E: From<Error>>(
        &self,
        draft: &Draft,
        body: impl FnOnce(&Reader) -> Result<T, E>,
    ) -> Result<T, E> {
        if draft.is_empty() {
            return self.read(body);
        }
        self.db.rehearse(|tx| {
            let update = self.updating(tx)?;
            publish::apply(&update, draft)?;
            body(&update)
        })
    }

    /// Durable once this returns `Ok`.
    pub fn update<T>(&self, body: impl FnOnce(&Update) -> Result<T>) -> Result<T> {
        self.db.write(|tx| body(&self.updating(tx)?))
    }

    /// For what can be done again. A loss of power may undo it, unless a durable change has followed.
    pub fn update_lightly<T>(&self, body: impl FnOnce(&Update) -> Result<T>) -> Result<T> {
        self.db.write_lightly(|tx| body(&self.updating(tx)?))
    }

    pub(crate) fn updating<'a>(&'a self, tx: &'a Transaction<'a>) -> Result<Update<'a>> {
        let known = self.directory.lock().internal()?.clone().into();
        Ok(Update(Reader { catalog: self, tx, is_rehearsal: true, known }))
    }
}

impl Reader<'_> {
    pub fn last_commit(&self) -> Result<CommitId> {
        self.tx.counter("commit").map(CommitId)
    }

    pub fn commit_time(&self, commit: CommitId) -> Result<i64> {
        self.tx.query_one("commit_time", &[commit.0.into()], |row| row.int(0))
    }

    pub fn tables_changed(&self, after: CommitId) -> Result<Vec<TableName>> {
        self.tx.query("tables_changed", &[after.0.into()], |row| {
            Ok(TableName { schema: row.text(0)?, name: row.text(1)? })
        })
    }

    pub fn directory(&self) -> Result<Arc<Directory>> {
        let (version, mut known) = (self.tx.counter("directory")?, self.known.borrow_mut());
        if let Some(known) = known.as_ref().filter(|known| known.version == version) {
            return Ok(known.clone());
        }
        let directory = Arc::new(Directory::read(self.tx, version, known.as_deref())?);
        if !self.is_rehearsal {
            *self.catalog.directory.lock().internal()? = Some(directory.clone());
        }
        Ok(known.insert(directory).clone())
    }

    pub fn table(&self, name: &TableName) -> Result<Option<Arc<Snapshot>>> {
        self.table_at(name, CommitId(i64::MAX))
    }

    /// The table's columns and settings, without the work of listing its files.
    pub fn definition(&self, name: &TableName) -> Result<Option<Table>> {
        let Some(Head { id, commit, settings, .. }) = self.head(name)? else { return Ok(None) };
        Ok(Some(Table { name: name.clone(), columns: self.columns_at(id, commit)?, settings }))
    }

    pub fn is_external(&self, name: &TableName) -> Result<bool> {
        Ok(self.head(name)?.is_some_and(|head| head.settings.location.is_some()))
    }

    /// The rows and bytes of each table that has any.
    pub fn sizes(&self) -> Result<HashMap<TableId, (u64, u64)>> {
        let sizes = self.tx.query("table_sizes", &[], |row| Ok((TableId(row.int(0)?), (row.count(1)?, row.count(2)?))));
        Ok(sizes?.into_iter().collect())
    }

    /// Fails if `VACUUM` has deleted files of a snapshot since it was read.
    pub fn check_kept(&self, snapshot: &Snapshot) -> Result<()> {
        let head = self.head(&snapshot.table.name)?.filter(|head| head.id == snapshot.id);
        head.map_or(Ok(()), |head| kept(&snapshot.table.name, snapshot.commit, head.vacuumed))
    }

    /// The rows and columns that the table had at a commit. As in PostgreSQL, a table made since then is empty.
    pub fn table_at(&self, name: &TableName, at: CommitId) -> Result<Option<Arc<Snapshot>>> {
        let Some(Head { id, commit: last, settings, vacuumed }) = self.head(name)? else {
            self.catalog.snapshots.lock().internal()?.remove(name);
            return Ok(None);
        };
        let commit = last.min(at);
        let cached = self.catalog.snapshots.lock().internal()?.get(name).filter(|cached| cached.id == id).cloned();
        if let Some(cached) = cached.as_ref().filter(|cached| cached.commit == commit) {
            return Ok(Some(cached.clone()));
        }
        kept(name, commit, vacuumed)?;
        // The metastore has forgotten the files that were vacuumed. It may also be older than the cached snapshot.
        let files = match cached.filter(|cached| (vacuumed..=last).contains(&cached.commit)) {
            Some(cached) if cached.commit < commit => {
                let [gained, lost] = self.files_between(id, cached.commit, commit)?;
                cached.files.changed(&lost, gained)
            }
            Some(cached) => {
                let [gained, lost] = self.files_between(id, commit, cached.commit)?;
                cached.files.changed(&gained, lost)
            }
            None => self.files_between(id, CommitId(0), commit)?.into_iter().flatten().collect(),
        };
        let then = self.tx.query("columns_at", &[id.0.into(), commit.0.into()], |row| row.json(0))?.pop();
        let columns = then.map_or_else(|| self.columns_at(id, last), Ok)?;
        let (table, placements) = (Table { name: name.clone(), columns, settings }, Arc::new(self.placements(id)?));
        let snapshot = Arc::new(Snapshot { id, commit, table, files, placements });
        if commit == last && !self.is_rehearsal {
            self.catalog.snapshots.lock().internal()?.insert(name.clone(), snapshot.clone());
        }
        Ok(Some(snapshot))
    }

    fn placements(&self, table: TableId) -> Result<Placements> {
        let read = |row: crate::db::Row| {
            let format = row.optional_text(2)?.map(|_| row.json(2)).transpose()?;
            Ok((Partition::named(&row.text(0)?), Placement { location: row.optional_text(1)?, format }))
        };
        Ok(self.tx.query("partitions", &[table.0.into()], read)?.into_iter().collect())
    }

    /// The files that the table has only at the later commit, and those that it has only at the earlier.
    fn files_between(&self, table: TableId, earlier: CommitId, later: CommitId) -> Result<[Vec<DataFile>; 2]> {
        let mut files = [Vec::new(), Vec::new()];
        self.tx.query("files_between", &[table.0.into(), earlier.0.into(), later.0.into()], |row| {
            files[usize::from(row.int(7)? <= earlier.0)].push(DataFile {
                name: row.text(0)?,
                partition: Partition::named(&row.text(1)?),
                rows: row.count(2)?,
                bytes: row.count(3)?,
                checksum: row.text(4)?,
                loads: row.json(5)?,
                statistics: row.json(6)?,
            });
            Ok(())
        })?;
        Ok(files)
    }

    pub fn ledger(&self, table: TableId) -> Result<Ledger> {
        ledger::read(self.tx, table)
    }

    /// The options that a published load ran with, and the table's columns as it left them and after each later change.
    pub fn load(&self, table: &Snapshot, load: LoadId) -> Result<(Options, Vec<Columns>)> {
        let (commit, options) = self.tx.query_one("load", &[load.0.into()], |row| Ok((row.int(0)?, row.json(1)?)))?;
        let later =
            self.tx.query("columns_after", &[table.id.0.into(), commit.into(), table.commit.0.into()], |row| {
                row.json(0)
            })?;
        Ok((options, [self.columns_at(table.id, CommitId(commit))?].into_iter().chain(later).collect()))
    }

    /// A load's statement and state, and its table if that still exists.
    pub fn load_state(&self, load: LoadId) -> Result<Option<(String, String, Option<TableName>)>> {
        let read = |row: crate::db::Row| {
            let table =
                row.optional_text(2)?.zip(row.optional_text(3)?).map(|(schema, name)| TableName { schema, name });
            Ok((row.text(0)?, row.text(1)?, table))
        };
        Ok(self.tx.query("load_state", &[load.0.into()], read)?.pop())
    }

    /// Gives `visit` each row of the query `system.NAME`. Its last value is the id of the table that it is
    /// about, and for a load the one before is its role's OID.
    pub fn system_rows(&self, name: &str, mut visit: impl FnMut(Vec<Value>)) -> Result<()> {
        let root = [Value::Text(format!("{}/", self.catalog.warehouse.location()))];
        let parameters: &[Value] = if matches!(name, "files" | "partitions") { &root } else { &[] };
        self.tx.query(&format!("system.{name}"), parameters, |row| row.values().map(&mut visit)).map(drop)
    }

    /// The same for a query about pipelines, of what has happened since a time.
    pub fn history_rows(&self, name: &str, since: i64, mut visit: impl FnMut(Vec<Value>)) -> Result<()> {
        self.tx.query(&format!("system.{name}"), &[since.into()], |row| row.values().map(&mut visit)).map(drop)
    }

    fn head(&self, name: &TableName) -> Result<Option<Head>> {
        let key = [name.schema.as_str().into(), name.name.as_str().into()];
        let head = |row: crate::db::Row| {
            let (commit, vacuumed) = (CommitId(row.int(1)?), CommitId(row.int(3)?));
            Ok(Head { id: TableId(row.int(0)?), commit, settings: row.json(2)?, vacuumed })
        };
        Ok(self.tx.query("table", &key, head)?.pop())
    }

    fn columns_at(&self, table: TableId, commit: CommitId) -> Result<Columns> {
        self.tx.query_one("columns_at", &[table.0.into(), commit.0.into()], |row| row.json(0))
    }
}

fn kept(name: &TableName, commit: CommitId, vacuumed: CommitId) -> Result<()> {
    let message = || format!("the files that table {name} had when this transaction began are gone: run it again");
    if commit < vacuumed { Err(Error::new(ErrorKind::Conflict, message())) } else { Ok(()) }
}
