//! The end of a write: sync, commit, move.

use crate::db::Transaction;
use crate::{Catalog, DataFile, Error, ErrorKind, LedgerChange, LoadId, Options, Result, Snapshot, Stage, Table};
use crate::{TableId, Value, Warehouse, ledger, now_micros};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CommitId(pub i64);

/// Everything that one load changes in one table.
pub struct Change {
    pub table: Table,
    pub added: Vec<DataFile>,
    /// The names of the files that leave the table.
    pub retired: Vec<String>,
    pub ledger: LedgerChange,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Counts {
    pub bytes_read: u64,
    pub records_read: u64,
    pub rows_loaded: u64,
    pub rows_rejected: u64,
    pub rows_filtered: u64,
    pub values_misfit: u64,
}

/// What `system.loads` and `system.assertion_results` keep of a load.
#[derive(Debug, Default)]
pub struct LoadOutcome {
    pub options: Options,
    pub counts: Counts,
    /// Each assertion's name, and whether it passed.
    pub assertions: Vec<(String, bool)>,
}

impl Catalog {
    /// Durable once this returns. Fails with [`ErrorKind::Conflict`] if the table is no longer as `base` has it.
    pub fn publish(&self, stage: &Stage, base: Option<&Snapshot>, change: Change, outcome: &LoadOutcome) -> Result<()> {
        self.commit(stage, base, change, outcome)?;
        self.settle_committed();
        Ok(())
    }

    /// Records why a load failed. Nothing that it staged is ever published.
    pub fn fail(&self, stage: &Stage, outcome: &LoadOutcome, error: &str) -> Result<()> {
        self.db.write(|tx| {
            tx.execute("fail_load", &[stage.load().0.into(), now_micros().into(), error.into()])?;
            record_assertions(tx, stage.load(), outcome)
        })
    }

    /// Forgets a load that has nothing to publish.
    pub fn discard(&self, stage: &Stage) -> Result<()> {
        self.db.write(|tx| tx.execute("delete_load", &[stage.load().0.into()])).map(drop)
    }

    /// Creates a table, or changes its columns or settings in a way that touches no file.
    pub fn define(&self, base: Option<&Snapshot>, table: &Table) -> Result<()> {
        self.db.write(|tx| put_table(tx, new_commit(tx)?, base, table)).map(drop)
    }

    /// Drops the tables with their ledgers and rejects, and retires their files.
    pub fn drop_tables(&self, tables: &[&Snapshot]) -> Result<()> {
        self.db.write(|tx| {
            let commit = new_commit(tx)?;
            for base in tables {
                let id = Value::Int(base.id.0);
                expect_one(tx.execute("delete_table", &[id.clone(), base.commit.0.into()])?, &base.table)?;
                tx.execute("retire_table_files", &[id.clone(), commit.0.into()])?;
                tx.execute("delete_table_columns", &[id])?;
                ledger::clear(tx, base.id)?;
            }
            Ok(())
        })?;
        self.settle_committed();
        Ok(())
    }

    pub(crate) fn commit(
        &self,
        stage: &Stage,
        base: Option<&Snapshot>,
        change: Change,
        outcome: &LoadOutcome,
    ) -> Result<()> {
        stage.sync()?;
        self.db.write(|tx| {
            let commit = new_commit(tx)?;
            let table = put_table(tx, commit, base, &change.table)?;
            finish_load(tx, stage.load(), table, commit, outcome)?;
            for name in &change.retired {
                expect_one(tx.execute("retire_file", &[name.as_str().into(), commit.0.into()])?, &change.table)?;
            }
            for file in &change.added {
                let row = [
                    file.name.as_str().into(),
                    table.0.into(),
                    Value::Text(file.partition.to_string()),
                    Value::Text(Warehouse::path(&change.table.name, file)),
                    file.rows.into(),
                    file.bytes.into(),
                    file.checksum.as_str().into(),
                    Value::json(&file.loads)?,
                    Value::json(&file.statistics)?,
                    commit.0.into(),
                ];
                tx.execute("insert_file", &row)?;
            }
            ledger::write(tx, table, stage.load(), change.ledger)
        })
    }

    /// The commit stands even if a move fails: readers follow the files, and the next writer moves them.
    fn settle_committed(&self) {
        if let Err(error) = self.db.write(|tx| self.settle(tx)) {
            tracing::warn!("the change is committed, but its files are not all in place yet: {error}");
        }
    }
}

fn new_commit(tx: &Transaction) -> Result<CommitId> {
    let commit = tx.advance("commit", 1)?;
    tx.execute("insert_commit", &[commit.into(), now_micros().into()])?;
    Ok(CommitId(commit))
}

/// Writes the table's row, which locks it, provided that it is still as `base` has it.
fn put_table(tx: &Transaction, commit: CommitId, base: Option<&Snapshot>, table: &Table) -> Result<TableId> {
    let settings = Value::json(&table.settings)?;
    let id = base.map_or_else(|| tx.advance("table", 1), |base| Ok(base.id.0))?;
    let changed = match base {
        Some(base) => tx.execute("update_table", &[id.into(), base.commit.0.into(), commit.0.into(), settings])?,
        None => {
            let (schema, name) = (table.name.schema.as_str(), table.name.name.as_str());
            tx.execute("insert_table", &[id.into(), schema.into(), name.into(), commit.0.into(), settings])?
        }
    };
    expect_one(changed, table)?;
    if base.is_none_or(|base| base.table.columns != table.columns) {
        tx.execute("insert_columns", &[id.into(), commit.0.into(), Value::json(&table.columns)?])?;
    }
    Ok(TableId(id))
}

fn finish_load(tx: &Transaction, load: LoadId, table: TableId, commit: CommitId, outcome: &LoadOutcome) -> Result<()> {
    let counts = outcome.counts;
    let row = [
        load.0.into(),
        now_micros().into(),
        table.0.into(),
        commit.0.into(),
        Value::json(&outcome.options)?,
        counts.bytes_read.into(),
        counts.records_read.into(),
        counts.rows_loaded.into(),
        counts.rows_rejected.into(),
        counts.rows_filtered.into(),
        counts.values_misfit.into(),
    ];
    if tx.execute("finish_load", &row)? != 1 {
        return Err(Error::new(ErrorKind::Conflict, format!("load {} lost its lease, and published nothing", load.0)));
    }
    record_assertions(tx, load, outcome)
}

fn record_assertions(tx: &Transaction, load: LoadId, outcome: &LoadOutcome) -> Result<()> {
    for (name, passed) in &outcome.assertions {
        tx.execute("insert_assertion_result", &[load.0.into(), name.as_str().into(), i64::from(*passed).into()])?;
    }
    Ok(())
}

fn expect_one(rows_changed: usize, table: &Table) -> Result<()> {
    match rows_changed {
        1 => Ok(()),
        _ => Err(Error::new(
            ErrorKind::Conflict,
            format!("table {} changed during the statement: run it again", table.name),
        )),
    }
}
