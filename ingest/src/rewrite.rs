//! Reads stored files, and replaces those that lose rows or hold a column whose type has changed.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::Int64Type;
use arrow::util::display::ArrayFormatter;
use bytes::Bytes;
use logmill_catalog::{
    Column, ColumnId, Context, Cut, DataFile, Error, ErrorKind, Hasher, Result, Snapshot, Stage, Table, Warehouse,
};

use crate::batch::Kind;
use crate::summary::Summary;
use crate::{Codec, Progress, Writer, arrays, number, parallel};

/// A table's live files.
#[derive(Clone, Copy)]
pub struct Stored<'a> {
    pub snapshot: &'a Snapshot,
    pub warehouse: &'a Warehouse,
}

#[derive(Default)]
pub struct Rewritten {
    pub added: Vec<DataFile>,
    pub retired: Vec<String>,
    pub rows_removed: u64,
}

impl Stored<'_> {
    pub fn path(&self, file: &DataFile) -> String {
        Warehouse::path(&self.snapshot.table.name, file)
    }

    /// A file's bytes, and an error if they are not those that were written.
    pub fn read(&self, file: &DataFile) -> Result<(Bytes, Result<()>)> {
        let (path, mut content, mut hasher) = (self.path(file), Vec::new(), Hasher::default());
        self.warehouse.open_file(&path)?.read_to_end(&mut content).cannot("read", Path::new(&path))?;
        hasher.update(&content);
        let damaged = || {
            Error::new(ErrorKind::Damaged, format!("data file {path} is damaged or was changed: its checksum differs"))
        };
        Ok((content.into(), (hasher.finish() == file.checksum).then_some(()).ok_or_else(damaged)))
    }

    /// What the stored values of a number column are like.
    pub fn summarize(&self, column: &Column) -> Result<Summary> {
        let mut summary = Summary::default();
        for file in self.snapshot.files.iter().filter(|file| file.statistics.contains_key(&column.id)) {
            let path = self.path(file);
            for batch in arrays::read(self.warehouse.open_file(&path)?, &path, std::slice::from_ref(column))? {
                let values = batch?.column(0).clone();
                let (formatter, mut text) =
                    (ArrayFormatter::try_new(&values, &Default::default()).internal()?, String::new());
                for row in (0..values.len()).filter(|&row| values.is_valid(row)) {
                    text.clear();
                    formatter.value(row).write(&mut text).internal()?;
                    summary.observe_number(
                        text.as_bytes(),
                        number::scan(text.as_bytes(), 0).map_or(Kind::Number, |(_, kind)| kind),
                    );
                }
            }
        }
        Ok(summary)
    }

    /// Stages the files that take the place of those that do not suit `table` or have rows that are cut.
    pub fn rewrite(&self, table: &Table, cuts: &[Cut], stage: &Stage, progress: &Progress) -> Result<Rewritten> {
        let cuts: BTreeMap<i64, i64> =
            cuts.iter().map(|cut| cut.start()).map(|(source, offset)| (source.0, offset as i64)).collect();
        let before = &self.snapshot.table.columns;
        let changed: Vec<_> = before
            .list
            .iter()
            .filter(|old| table.columns.get(old.id).is_none_or(|new| (new.kind, &new.name) != (old.kind, &old.name)))
            .collect();
        let columns = table.columns.stored();
        let shared: Vec<_> = columns.iter().cloned().map(Arc::new).collect();
        let kept = |batch: &RecordBatch| -> BooleanArray {
            let [sources, offsets] = ["_source", "_offset"].map(|name| batch[name].as_primitive::<Int64Type>());
            sources
                .iter()
                .zip(offsets)
                .map(|(source, offset)| {
                    Some(source.and_then(|source| cuts.get(&source)).is_none_or(|&from| offset < Some(from)))
                })
                .collect()
        };
        let replace = |file: &DataFile| -> Result<Option<Vec<DataFile>>> {
            progress.check()?;
            let path = self.path(file);
            let cut_rows = match (file.int_bounds(ColumnId::SOURCE), file.int_bounds(ColumnId::OFFSET)) {
                (Some((first, last)), Some((least, _)))
                    if file.statistics[&ColumnId::SOURCE].nulls == 0
                        && (first..=last).all(|source| cuts.get(&source).is_some_and(|&from| from <= least)) =>
                {
                    return Ok(Some(Vec::new()));
                }
                (Some((first, last)), Some((_, most))) if cuts.range(first..=last).any(|(_, &from)| from <= most) => {
                    let batches = arrays::read(
                        self.warehouse.open_file(&path)?,
                        &path,
                        &columns[table.columns.list.len()..][1..3],
                    )?;
                    batches.map(|batch| Ok(kept(&batch?).false_count())).sum::<Result<usize>>()?
                }
                _ => 0,
            };
            if cut_rows == 0 && !changed.iter().any(|column| file.statistics.contains_key(&column.id)) {
                return Ok(None);
            }
            // A damaged file must not come out of this with a good checksum.
            let (content, intact) = self.read(file)?;
            intact?;
            let mut writer = Writer::new(stage, Codec::of(table)?);
            for batch in arrays::read(content, &path, &columns)? {
                let batch = batch?;
                writer.append_batch(
                    &shared,
                    table.columns.time,
                    &arrow::compute::filter_record_batch(&batch, &kept(&batch)).internal()?,
                )?;
            }
            writer.finish().map(Some)
        };

        let mut rewritten = Rewritten::default();
        let files = if cuts.is_empty() && changed.is_empty() { &[] } else { &self.snapshot.files[..] };
        for (file, replacements) in files.iter().zip(parallel::map(files, replace)?) {
            let Some(replacements) = replacements else { continue };
            rewritten.rows_removed += file.rows - replacements.iter().map(|file| file.rows).sum::<u64>();
            rewritten.retired.push(file.name.clone());
            rewritten.added.extend(replacements);
        }
        Ok(rewritten)
    }
}
