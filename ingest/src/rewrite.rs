//! Reads stored files, and replaces those that lose rows or hold a column that has changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, BooleanArray, Int64Array};
use arrow::util::display::ArrayFormatter;
use bytes::Bytes;
use logmill_catalog::{Column, ColumnId, Context, Cut, DataFile, Error, ErrorKind, Hasher, LoadId, Result, Snapshot};
use logmill_catalog::{Partition, SourceId, Stage, Table, Warehouse};
use logmill_storage::Blob;

use crate::arrays::{self, FileRows};
use crate::batch::Kind;
use crate::evolve::Step;
use crate::summary::Summary;
use crate::{Codec, Progress, Writer, number, parallel, repeated};

/// A table's live files.
#[derive(Clone, Copy)]
pub struct Stored<'a> {
    pub snapshot: &'a Snapshot,
    pub warehouse: &'a Warehouse,
}

/// The rows to take out, by where they came from.
#[derive(Default)]
pub struct Removal<'a> {
    pub cuts: &'a [Cut],
    /// In order.
    pub loads: &'a [LoadId],
}

#[derive(Default)]
pub struct Rewritten {
    pub added: Vec<DataFile>,
    pub retired: Vec<String>,
    pub rows_removed: u64,
}

impl Stored<'_> {
    pub(crate) fn path(&self, file: &DataFile) -> String {
        Warehouse::path(&self.snapshot.table.name, file)
    }

    fn open(&self, file: &DataFile) -> Result<Blob> {
        self.warehouse.open_file(&self.snapshot.table.name, file)
    }

    /// A file's bytes, and an error if they are not those that were written.
    pub(crate) fn read(&self, file: &DataFile) -> Result<(Bytes, Result<()>)> {
        let (path, blob, mut hasher) = (self.path(file), self.open(file)?, Hasher::default());
        let content = blob.read(0..blob.len()).map_err(|cause| Error::unreadable(&path, &cause))?;
        hasher.update(&content);
        let damaged = || {
            Error::new(ErrorKind::Damaged, format!("data file {path} is damaged or was changed: its checksum differs"))
        };
        Ok((content, (hasher.finish() == file.checksum).then_some(()).ok_or_else(damaged)))
    }

    /// For a file that is about to be rewritten: damage must not come out of that with a good checksum.
    pub fn read_intact(&self, file: &DataFile) -> Result<Bytes> {
        self.read(file).and_then(|(content, intact)| intact.map(|()| content))
    }

    pub(crate) fn visit(
        &self,
        file: &DataFile,
        wanted: impl Fn(ColumnId) -> bool,
        visit: impl FnMut(FileRows) -> Result<()>,
    ) -> Result<()> {
        let (path, mut visit) = (self.path(file), visit);
        arrays::read(self.open(file)?, &path, wanted)?.try_for_each(|rows| visit(rows?))
    }

    /// What the stored values of a number column are like.
    pub(crate) fn summarize(&self, column: &Column) -> Result<Summary> {
        let mut summary = Summary::default();
        for file in self.snapshot.files.iter().filter(|file| file.statistics.contains_key(&column.id)) {
            self.visit(
                file,
                |id| id == column.id,
                |rows| {
                    for values in rows.arrays.values() {
                        let (formatter, mut text) =
                            (ArrayFormatter::try_new(values, &Default::default()).internal()?, String::new());
                        for row in (0..values.len()).filter(|&row| values.is_valid(row)) {
                            text.clear();
                            formatter.value(row).write(&mut text).internal()?;
                            summary.observe_number(
                                text.as_bytes(),
                                number::scan(text.as_bytes(), 0).map_or(Kind::Number, |(_, kind)| kind),
                            );
                        }
                    }
                    Ok(())
                },
            )?;
        }
        Ok(summary)
    }

    /// How many of a file's rows came from each source and load, and the greatest offset among them.
    pub fn origins(&self, file: &DataFile) -> Result<BTreeMap<(SourceId, LoadId), (u64, u64)>> {
        let mut origins = BTreeMap::<_, (u64, u64)>::new();
        self.visit(
            file,
            |id| id <= ColumnId::OFFSET,
            |rows| {
                let [sources, loads, offsets] =
                    [ColumnId::SOURCE, ColumnId::LOAD, ColumnId::OFFSET].map(|id| rows.ints(id));
                for row in (0..rows.len).filter(|&row| sources.is_valid(row)) {
                    let (count, last) =
                        origins.entry((SourceId(sources.value(row)), LoadId(loads.value(row)))).or_default();
                    (*count, *last) = (*count + 1, (*last).max(offsets.value(row) as u64));
                }
                Ok(())
            },
        )?;
        Ok(origins)
    }

    /// Stages a file's rows for a table with columns of the same names and types, as rows that have no source.
    /// They get the values of `partition` if there is one.
    pub fn transfer(
        &self,
        file: &DataFile,
        to: &Table,
        partition: Option<&Partition>,
        stage: &Stage,
    ) -> Result<Vec<DataFile>> {
        let (from, mut writer) = (&self.snapshot.table.columns, Writer::new(stage, Codec::of(to)?));
        // Within a table, undoing their load still finds them.
        let stays = to.name == self.snapshot.table.name;
        let same = |id| {
            if id == ColumnId::EXTRA || (id == ColumnId::LOAD && stays) {
                Some(id)
            } else {
                Some(to.columns.named(&from.get(id)?.name)?.id)
            }
        };
        for rows in arrays::read(self.read_intact(file)?.into(), &self.path(file), |_| true)? {
            let FileRows { len, arrays } = rows?;
            let mut arrays: BTreeMap<_, _> =
                arrays.into_iter().filter_map(|(id, array)| Some((same(id)?, array))).collect();
            arrays.entry(ColumnId::LOAD).or_insert_with(|| Arc::new(Int64Array::from_value(stage.load().0, len)));
            for ((_, column), value) in to.columns.key_columns().zip(partition.iter().flat_map(|own| own.values())) {
                arrays.insert(column.id, repeated(column.kind, value.as_deref(), len)?);
            }
            FileRows { len, arrays }.write(&mut writer, &to.columns)?;
        }
        writer.finish()
    }

    /// Stages the files that take the place of those that do not suit `table`, or have rows to remove.
    pub fn rewrite(&self, table: &Table, removal: &Removal, stage: &Stage, progress: &Progress) -> Result<Rewritten> {
        let cuts: BTreeMap<i64, i64> =
            removal.cuts.iter().map(|cut| cut.start()).map(|(source, offset)| (source.0, offset as i64)).collect();
        let step = Step::between(&self.snapshot.table.columns, &table.columns);
        let is_undone = |load: &LoadId| removal.loads.binary_search(load).is_ok();
        let kept = |rows: &FileRows| -> BooleanArray {
            let [sources, loads, offsets] =
                [ColumnId::SOURCE, ColumnId::LOAD, ColumnId::OFFSET].map(|id| rows.ints(id));
            let is_cut = |row| {
                sources.is_valid(row) && cuts.get(&sources.value(row)).is_some_and(|&from| offsets.value(row) >= from)
            };
            (0..rows.len).map(|row| Some(!is_cut(row) && !is_undone(&LoadId(loads.value(row))))).collect()
        };
        let replace = |file: &DataFile| -> Result<Option<(Vec<DataFile>, u64)>> {
            progress.check()?;
            let mut some_may_go = file.loads.iter().any(is_undone);
            let mut all_go = some_may_go && file.loads.iter().all(is_undone);
            if let (Some((first, last)), Some((least, most))) =
                (file.int_bounds(ColumnId::SOURCE), file.int_bounds(ColumnId::OFFSET))
            {
                let is_cut = |source| cuts.get(&source).is_some_and(|&from| from <= least);
                all_go |= file.statistics[&ColumnId::SOURCE].nulls == 0 && (first..=last).all(is_cut);
                some_may_go |= cuts.range(first..=last).any(|(_, &from)| from <= most);
            }
            // A file that goes whole is not read, so a missing or damaged one can be replaced.
            let mut removed = if all_go { file.rows } else { 0 };
            if some_may_go && !all_go {
                self.visit(
                    file,
                    |id| id <= ColumnId::OFFSET,
                    |rows| {
                        removed += kept(&rows).false_count() as u64;
                        Ok(())
                    },
                )?;
            }
            if removed == file.rows || (removed == 0 && !step.touches(file)) {
                return Ok((removed > 0).then_some((Vec::new(), removed)));
            }
            let mut writer = Writer::new(stage, Codec::of(table)?);
            for rows in arrays::read(self.read_intact(file)?.into(), &self.path(file), |_| true)? {
                let rows = rows?;
                let mut rows = rows.filter(&kept(&rows))?;
                step.apply(&mut rows)?;
                rows.write(&mut writer, &table.columns)?;
            }
            Ok(Some((writer.finish()?, removed)))
        };

        let mut rewritten = Rewritten::default();
        let has_work = !cuts.is_empty() || !removal.loads.is_empty() || !step.is_empty();
        let files: Vec<_> = self.snapshot.files.iter().take_while(|_| has_work).collect();
        for (file, replaced) in files.iter().zip(parallel::map(&files, |file| replace(file))?) {
            let Some((replacements, removed)) = replaced else { continue };
            rewritten.rows_removed += removed;
            rewritten.retired.push(file.name.clone());
            rewritten.added.extend(replacements);
        }
        Ok(rewritten)
    }
}
