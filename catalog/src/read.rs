//! Reading the metastore.

use std::sync::Arc;

use crate::db::Transaction;
use crate::{Catalog, Columns, CommitId, Context, DataFile, Error, Ledger, LoadId, Options, Result};
use crate::{Table, TableId, TableName, Value, ledger};

/// A table and its live files as of one commit.
#[derive(Debug)]
pub struct Snapshot {
    pub id: TableId,
    pub commit: CommitId,
    pub table: Table,
    /// By partition, then in the order of loading.
    pub files: Vec<DataFile>,
}

/// One state of the whole metastore.
pub struct Reader<'a> {
    catalog: &'a Catalog,
    tx: &'a Transaction<'a>,
}

impl Catalog {
    pub fn read<T, E: From<Error>>(&self, body: impl FnOnce(&Reader) -> Result<T, E>) -> Result<T, E> {
        self.db.read(|tx| body(&Reader { catalog: self, tx }))
    }
}

impl Reader<'_> {
    pub fn table_names(&self) -> Result<Vec<TableName>> {
        let mut names =
            self.tx.query("table_names", &[], |row| Ok(TableName { schema: row.text(0)?, name: row.text(1)? }))?;
        names.sort();
        Ok(names)
    }

    pub fn table(&self, name: &TableName) -> Result<Option<Arc<Snapshot>>> {
        let key = [name.schema.as_str().into(), name.name.as_str().into()];
        let found =
            self.tx.query("table", &key, |row| Ok((TableId(row.int(0)?), CommitId(row.int(1)?), row.json(2)?)))?;
        let Some((id, commit, settings)) = found.into_iter().next() else {
            self.catalog.snapshots.lock().internal()?.remove(name);
            return Ok(None);
        };
        if let Some(cached) = self.catalog.snapshots.lock().internal()?.get(name).filter(|s| s.commit == commit) {
            return Ok(Some(cached.clone()));
        }
        let mut files = self.tx.query("live_files", &[id.0.into()], |row| {
            Ok(DataFile {
                name: row.text(0)?,
                partition: row.text(1)?.parse()?,
                rows: row.count(2)?,
                bytes: row.count(3)?,
                checksum: row.text(4)?,
                loads: row.json(5)?,
                statistics: row.json(6)?,
            })
        })?;
        files.sort_by_cached_key(|file| {
            let first = |column| file.int_bounds(column).map(|(min, _)| min);
            (
                file.partition,
                file.loads.first().copied(),
                first(crate::ColumnId::SOURCE),
                first(crate::ColumnId::OFFSET),
            )
        });
        let table = Table { name: name.clone(), columns: self.columns_at(id, commit)?, settings };
        let snapshot = Arc::new(Snapshot { id, commit, table, files });
        self.catalog.snapshots.lock().internal()?.insert(name.clone(), snapshot.clone());
        Ok(Some(snapshot))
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

    pub fn verifier(&self, role: &str) -> Result<Option<String>> {
        Ok(self.tx.query("verifier", &[role.into()], |row| row.optional_text(0))?.pop().flatten())
    }

    /// Gives `visit` each row of the query `system.NAME`.
    pub fn system_rows(&self, name: &str, mut visit: impl FnMut(Vec<Value>)) -> Result<()> {
        let root = [Value::Text(format!("{}/", self.catalog.warehouse.root().display()))];
        let parameters: &[Value] = if matches!(name, "files" | "partitions") { &root } else { &[] };
        self.tx.query(&format!("system.{name}"), parameters, |row| row.values().map(&mut visit)).map(drop)
    }

    fn columns_at(&self, table: TableId, commit: CommitId) -> Result<Columns> {
        self.tx.query_one("columns_at", &[table.0.into(), commit.0.into()], |row| row.json(0))
    }
}
