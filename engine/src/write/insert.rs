//! `INSERT` and `INSERT OVERWRITE`, and the rows of `CREATE TABLE AS` and `COPY … FROM`.
//!
//! Drivers insert one row at a time. So small inserts that follow each other in a transaction are kept in memory, and
//! become one load when something else comes.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, new_null_array};
use datafusion::arrow::compute::kernels::cmp::distinct;
use datafusion::arrow::compute::{and, cast, concat_batches, is_not_null};
use datafusion::arrow::datatypes::DataType;
use logmill_catalog::{Change, Column, Columns, KeyTest, LoadId, Origin, Partition, Placement, Privilege, Selection};
use logmill_catalog::{Snapshot, Stage, TableName};
use logmill_ingest::{Codec, Writer, arrow_type, key_values, repeated};

use super::{Checks, Staged, Writing, remove};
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
    /// The keys that the statement gives one value.
    pub fixed: Selection,
}

impl Target {
    /// No `names` means all the columns.
    pub fn new(caller: &Caller, table: &Name, names: &[String], fixed: &[KeyTest]) -> Result<Target> {
        let table = caller.resolve(table, Need::Privilege(Privilege::Insert))?;
        let begun = caller.transaction().inserting.get(&table).map(|rows| rows.base.clone());
        Target::of(begun.map_or_else(|| caller.table(&table), Ok)?, names, fixed)
    }

    pub(super) fn of(base: Arc<Snapshot>, names: &[String], fixed: &[KeyTest]) -> Result<Target> {
        let (selection, mut all) = (Selection::new(&base.table.columns, fixed)?, bind::table_columns(&base.table));
        if selection.values(base.table.columns.key_types().len()).iter().flatten().count() < fixed.len() {
            return Err(Error::new(
                ErrorKind::InvalidStatement,
                "PARTITION gives each partition column at most one value, after =",
            ));
        }
        all.retain(|column| fixed.iter().all(|test| test.key != column.name));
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
        Ok(Target { base, columns, fixed: selection })
    }

    /// How many of its columns are left without the last ones, which follow from the time.
    pub fn fewest(&self) -> usize {
        let columns = &self.base.table.columns;
        let is_derived = |column: &&crate::Column| match columns.named(&column.name) {
            None => true,
            Some(own) => {
                columns.time.is_some_and(|time| time != own.id)
                    && columns.key(own.id).is_some_and(|key| matches!(key.origin, Origin::Day | Origin::Hour))
            }
        };
        self.columns.len() - self.columns.iter().rev().take_while(is_derived).count()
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
        let keys = columns.key_types();
        let fixed = keys
            .iter()
            .zip(self.fixed.values(keys.len()))
            .filter_map(|(&(key, kind), value)| Some((key, kind, value?)));
        let fixed = fixed
            .map(|(key, kind, value)| Ok((key, repeated(kind, value.as_deref(), rows)?)))
            .collect::<Result<Vec<_>>>()?;
        let given = |name: &str| {
            let own = self.columns.iter().map(|column| &*column.name).zip(batch.columns());
            own.chain(fixed.iter().map(|(key, array)| (*key, array)))
                .find(|(own, _)| *own == name)
                .map(|(_, array)| array)
        };
        let array = |column: &Column| {
            given(&column.name).cloned().unwrap_or_else(|| new_null_array(&arrow_type(column.kind), rows))
        };
        if let Some(day) = given(Partition::COLUMN).filter(|_| columns.derives_day()) {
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
        let time = columns.time_column().and_then(|time| Some((time, given(&time.name)?)));
        let stored = |column: &Column| match columns.key(column.id) {
            Some(key) => key_values(&key.origin, column.kind, given(&column.name), time, rows),
            None => Ok(array(column)),
        };
        let arrays = columns.list.iter().map(stored).collect::<Result<Vec<_>, _>>()?;
        let arrays = arrays.into_iter().chain([Arc::new(Int64Array::from_value(load.0, rows)) as ArrayRef]);
        Ok(RecordBatch::try_from_iter_with_nullable(
            arrays.enumerate().map(|(at, array)| (at.to_string(), array, true)),
        )?)
    }

    /// Stages all of a result. With `overwrite` it takes the place of the partitions that it has rows for if the keys
    /// that are not fixed are `dynamic`, or else of all that have the fixed values.
    pub(super) fn staged(
        &self,
        caller: &Caller,
        stage: &Stage,
        result: &Bound,
        overwrite: bool,
        dynamic: bool,
    ) -> Result<Staged> {
        let (base, mut files) = (&*self.base, Files::new(stage, &self.base)?);
        run::each_batch(caller, &result.plan, result.reads_logs, |batch| {
            caller.progress.check()?;
            files.write(&mut vec![self.as_stored(&batch, stage.load())?])
        })?;
        let mut staged = files.staged()?;
        let (change, whole) = (&mut staged.change, self.fixed.partition(&base.table.columns).ok());
        if overwrite {
            let written: HashSet<_> = change.added.iter().map(|file| &file.partition).collect();
            let is_replaced =
                |own| if dynamic && whole.is_none() { written.contains(own) } else { self.fixed.has(own) };
            let replaced = base.files.iter().filter(|file| is_replaced(&file.partition)).collect();
            let removal = remove::without(caller, base, replaced, Checks::None, "")?.change;
            (change.retired, change.ledger) = (removal.retired, removal.ledger);
        }
        change
            .placements
            .extend(whole.filter(|_| change.added.is_empty()).map(|partition| (partition, Some(Placement::default()))));
        Ok(staged)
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
            .try_for_each(|batch| Ok(self.writer.append_batch(&self.stored, &self.base.table.columns, &batch)?))
    }

    fn staged(mut self) -> Result<Staged> {
        Ok(Staged::adding(Change { added: self.writer.finish()?, ..self.base.table.clone().into() }, self.rows, ""))
    }

    fn conclude(self, writing: &mut Writing) -> Result<Outcome> {
        writing.conclude(Some(self.base), self.staged()?)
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
    let (fixed, open) = insert.partition.clone().unwrap_or_default();
    let mut names = insert.columns.clone();
    names.extend(open.iter().filter(|key| !insert.columns.is_empty() && !insert.columns.contains(key)).cloned());
    let target = Target::new(caller, &insert.table, &names, &fixed)?;
    let columns = &target.base.table.columns;
    Selection::new(columns, &open.iter().map(|key| KeyTest::equal(key, None)).collect::<Vec<_>>())?;
    // Hive reads text as whatever type the column has.
    let is_hives = insert.overwrite || insert.partition.is_some();
    let is_key = |name: &str| columns.key_columns().any(|(_, key)| key.name == name);
    let result = binder.inserted(&insert.query, &target.types(), |at| is_hives || is_key(&target.columns[at].name))?;
    // Values go by position, so one that is left out would move the keys.
    let fewest = if names.is_empty() && (is_hives || columns.keys.is_some()) { target.fewest() } else { names.len() };
    if result.columns.len() < fewest {
        let missing = &target.columns[result.columns.len()].name;
        return Err(Error::syntax(format!(
            "INSERT has more target columns than expressions: there is none for {missing}"
        )));
    }
    Ok((target, result))
}

pub fn run(caller: &Caller, insert: &Insert, parameters: Parameters) -> Result<Outcome> {
    if !insert.overwrite && insert.partition.is_none() {
        let (target, result) = bind(caller, insert, &mut Binder::new(caller, parameters))?;
        let appended = target.append_result(caller, &result);
        return appended.map(|(rows, warnings)| Outcome::done(format!("INSERT 0 {rows}")).with(warnings));
    }
    let table = caller.resolve(&insert.table, Need::Privilege(Privilege::Insert))?;
    if insert.overwrite {
        caller.check(&table, Need::Privilege(Privilege::Delete))?;
    }
    super::change(caller, &table, "INSERT", |stage, base| {
        // It may read its own table, and must not replace rows that it has not seen.
        let caller = &if caller.transaction().has_one_snapshot() { caller.clone() } else { caller.refreshed()? };
        let (target, result) = bind(caller, insert, &mut Binder::new(caller, parameters))?;
        if target.base.table.columns != base.table.columns {
            return Err(logmill_catalog::changed(&table).into());
        }
        let target = Target { base: base.clone(), ..target };
        if insert.if_not_exists && base.partitions().contains(&target.fixed.partition(&base.table.columns)?) {
            return Ok(Staged {
                publish: false,
                checks: Checks::None,
                ..Staged::adding(base.table.clone().into(), 0, "INSERT 0 0")
            });
        }
        let dynamic = insert.partition.is_some() || base.table.columns.keys.is_some();
        let staged = target.staged(caller, stage, &result, insert.overwrite, dynamic)?;
        Ok(Staged { outcome: Outcome::done(format!("INSERT 0 {}", staged.accounts.rows_loaded)), ..staged })
    })
}

/// Adds a result to the table that was just made for it. Returns its rows.
pub fn fill(caller: &Caller, table: &TableName, result: Bound) -> Result<usize> {
    let names: Vec<_> = result.columns.iter().map(|column| column.name.clone()).collect();
    let target = Target::of(caller.table(table)?, &names, &[])?;
    let result = Binder::new(caller, Parameters::none()).converted(result, &target.types())?;
    target.append_result(caller, &result).map(|(rows, _)| rows)
}
