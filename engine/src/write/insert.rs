//! `INSERT`, and the rows of `CREATE TABLE AS` and `COPY … FROM`.
//!
//! Drivers insert one row at a time. So small inserts that follow each other in a transaction are kept in memory, and
//! become one load when something else comes.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, new_null_array};
use datafusion::arrow::compute::kernels::cmp::distinct;
use datafusion::arrow::compute::{and, cast, concat_batches, is_not_null};
use datafusion::arrow::datatypes::DataType;
use logmill_catalog::{
    Change, Column, Columns, Counts, LoadId, LoadOutcome, Partition, Privilege, Snapshot, Stage, TableName,
};
use logmill_ingest::{Codec, Writer, arrow_type};

use super::{Checks, Staged, Writing};
use crate::access::Need;
use crate::bind::{self, Binder, Bound, Parameters};
use crate::session::Caller;
use crate::statement::{Insert, Name};
use crate::{Error, ErrorKind, Notice, Outcome, Result, run};

const MAX_KEPT_BYTES: usize = 16 << 20;
/// Batches of one row take far more memory than their values.
const MAX_KEPT_BATCHES: usize = 256;

/// A load that has begun, and its rows.
pub struct Inserting {
    pub stage: Arc<Stage>,
    base: Arc<Snapshot>,
    batches: Vec<RecordBatch>,
}

/// A table, and the columns that a statement gives values for.
pub struct Target {
    pub base: Arc<Snapshot>,
    pub columns: Vec<crate::Column>,
}

impl Target {
    /// No `names` means all the columns.
    pub fn new(caller: &Caller, table: &Name, names: &[String]) -> Result<Target> {
        let table = caller.resolve(table, Need::Privilege(Privilege::Insert))?;
        let begun = caller.transaction().inserting.get(&table).map(|rows| rows.base.clone());
        Target::of(begun.map_or_else(|| caller.table(&table), Ok)?, names)
    }

    fn of(base: Arc<Snapshot>, names: &[String]) -> Result<Target> {
        let all = bind::table_columns(&base.table.columns);
        let named = |name: &String| {
            let missing = || {
                Error::new(
                    ErrorKind::UndefinedColumn,
                    format!("column \"{name}\" of relation \"{}\" does not exist", base.table.name),
                )
            };
            all.iter().find(|column| column.name == *name).cloned().ok_or_else(missing)
        };
        let columns =
            if names.is_empty() { all } else { bind::renamed(names.iter().map(named).collect::<Result<_>>()?, &[])? };
        Ok(Target { base, columns })
    }

    pub fn types(&self) -> Vec<crate::Type> {
        self.columns.iter().map(|column| column.kind.clone()).collect()
    }

    /// Adds the batches that `produce` gives, which hold the first of the columns. Returns their rows, and any warnings.
    pub fn append(
        &self,
        caller: &Caller,
        produce: impl FnOnce(&mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<()>,
    ) -> Result<(usize, Vec<Notice>)> {
        let (table, begun) = (&self.base.table, caller.transaction().inserting.remove(&self.base.table.name));
        // An assertion may read the other tables.
        if !table.settings.assertions.is_empty() {
            flush(caller)?;
        }
        let Inserting { stage, base, mut batches } = match begun {
            Some(begun) => begun,
            None => Inserting {
                stage: super::open_stage(caller, &table.name, "INSERT")?,
                base: self.base.clone(),
                batches: Vec::new(),
            },
        };
        super::on_stage(caller, stage, |writing| {
            let (stage, mut rows) = (writing.stage.clone(), 0);
            let mut files = Files::new(&stage, &base)?;
            produce(&mut |batch| {
                caller.progress.check()?;
                rows += batch.num_rows();
                batches.push(self.as_stored(&batch, stage.load())?);
                if batches.len() > MAX_KEPT_BATCHES {
                    batches = vec![concat_batches(batches[0].schema_ref(), &batches)?];
                }
                let is_many = files.rows > 0
                    || batches.iter().map(RecordBatch::get_array_memory_size).sum::<usize>() > MAX_KEPT_BYTES;
                if is_many { files.write(&mut batches) } else { Ok(()) }
            })?;
            // An assertion is to fail the statement that breaks it.
            if files.rows > 0 || !table.settings.assertions.is_empty() {
                return files
                    .write(&mut batches)
                    .and_then(|()| files.conclude(writing))
                    .map(|outcome| (rows, outcome.notices));
            }
            caller
                .transaction()
                .inserting
                .insert(table.name.clone(), Inserting { stage: stage.clone(), base: base.clone(), batches });
            Ok((rows, Vec::new()))
        })
    }

    fn as_stored(&self, batch: &RecordBatch, load: LoadId) -> Result<RecordBatch> {
        let (columns, rows) = (&self.base.table.columns, batch.num_rows());
        let given = |name: &str| {
            self.columns.iter().zip(batch.columns()).find(|(column, _)| column.name == name).map(|(_, array)| array)
        };
        let array = |column: &Column| {
            given(&column.name).cloned().unwrap_or_else(|| new_null_array(&arrow_type(column.kind), rows))
        };
        if let Some(day) = given(Partition::COLUMN).filter(|_| columns.named(Partition::COLUMN).is_none()) {
            let derived = columns.time_column().map_or_else(
                || Ok(new_null_array(&DataType::Date32, rows)),
                |time| cast(&array(time), &DataType::Date32),
            )?;
            if and(&distinct(day, &derived)?, &is_not_null(day)?)?.true_count() > 0 {
                let time = columns.time_column().map_or("the time column", |time| &time.name);
                return Err(Error::new(
                    ErrorKind::BadData,
                    format!("{} must be the UTC date of {time}: leave it out", Partition::COLUMN),
                ));
            }
        }
        let arrays = columns.list.iter().map(array).chain([Arc::new(Int64Array::from_value(load.0, rows)) as ArrayRef]);
        Ok(RecordBatch::try_from_iter_with_nullable(
            arrays.enumerate().map(|(at, array)| (at.to_string(), array, true)),
        )?)
    }

    fn append_result(&self, caller: &Caller, result: &Bound) -> Result<(usize, Vec<Notice>)> {
        self.append(caller, |take| run::each_batch(caller, &result.plan, result.reads_logs, take))
    }
}

struct Files<'a> {
    writer: Writer<'a>,
    base: &'a Snapshot,
    stored: Vec<Arc<Column>>,
    rows: u64,
}

impl<'a> Files<'a> {
    fn new(stage: &'a Stage, base: &'a Snapshot) -> Result<Files<'a>> {
        let (Columns { list, .. }, [load, ..]) = (&base.table.columns, Column::hidden());
        let stored = list.iter().cloned().chain([load]).map(Arc::new).collect();
        Ok(Files { writer: Writer::new(stage, Codec::of(&base.table)?), base, stored, rows: 0 })
    }

    fn write(&mut self, batches: &mut Vec<RecordBatch>) -> Result<()> {
        self.rows += batches.iter().map(|batch| batch.num_rows() as u64).sum::<u64>();
        batches
            .drain(..)
            .try_for_each(|batch| Ok(self.writer.append_batch(&self.stored, self.base.table.columns.time, &batch)?))
    }

    fn conclude(mut self, writing: &mut Writing) -> Result<Outcome> {
        let (added, counts) =
            (self.writer.finish()?, Counts { records_read: self.rows, rows_loaded: self.rows, ..Counts::default() });
        let staged = Staged {
            new_files: added.len(),
            change: Change { added, ..self.base.table.clone().into() },
            record: LoadOutcome { counts, ..LoadOutcome::default() },
            accounts: counts,
            checks: Checks::All,
            publish: true,
            outcome: Outcome::done(""),
        };
        writing.conclude(Some(self.base), staged)
    }
}

/// Writes the rows that the transaction has kept in memory.
pub fn flush(caller: &Caller) -> Result<()> {
    while let Some((_, Inserting { stage, base, mut batches })) = { caller.transaction().inserting.pop_first() } {
        super::on_stage(caller, stage, |writing| {
            let stage = writing.stage.clone();
            let mut files = Files::new(&stage, &base)?;
            files.write(&mut batches).and_then(|()| files.conclude(writing))
        })?;
    }
    Ok(())
}

pub fn bind(caller: &Caller, insert: &Insert, binder: &mut Binder) -> Result<(Target, Bound)> {
    let target = Target::new(caller, &insert.table, &insert.columns)?;
    let result = binder.inserted(&insert.query, &target.types())?;
    if result.columns.len() < insert.columns.len() {
        return Err(Error::syntax("INSERT has more target columns than expressions"));
    }
    Ok((target, result))
}

pub fn run(caller: &Caller, insert: &Insert, parameters: Parameters) -> Result<Outcome> {
    let (target, result) = bind(caller, insert, &mut Binder::new(caller, parameters))?;
    target
        .append_result(caller, &result)
        .map(|(rows, warnings)| Outcome::done(format!("INSERT 0 {rows}")).with(warnings))
}

/// Adds a result to the table that was just made for it. Returns its rows.
pub fn fill(caller: &Caller, table: &TableName, result: Bound) -> Result<usize> {
    let names: Vec<_> = result.columns.iter().map(|column| column.name.clone()).collect();
    let target = Target::of(caller.table(table)?, &names)?;
    let result = Binder::new(caller, Parameters::none()).converted(result, &target.types())?;
    target.append_result(caller, &result).map(|(rows, _)| rows)
}
