//! Merges a partition's small files into one whose rows are in time order.

use std::collections::BTreeSet;

use arrow::array::{Array, UInt32Array, new_null_array};
use arrow::compute::{concat, take};
use logmill_catalog::{ColumnId, Context, DataFile, Result, Stage};

use crate::arrays::{self, FileRows};
use crate::{Codec, Progress, Rewritten, Stored, Writer, parallel};

/// What one merge may hold, since it is sorted in memory. A file with half of either is full.
const MAX_BYTES: u64 = 24 << 20;
const MAX_VALUES: u64 = 12_000_000;
/// Upkeep waits for this many files, and leaves out any that is larger than the others together. A row is then
/// rewritten only a few times, however many small loads follow it.
const AUTOMATIC_FILES: usize = 8;
const BATCH_ROWS: usize = 16_384;

impl<'a> Stored<'a> {
    /// The sets of files that are worth merging.
    pub fn merges(&self, automatic: bool) -> Vec<Vec<&'a DataFile>> {
        let mut merges = Vec::new();
        for (_, partition) in self.snapshot.files.partitions() {
            let mut small: Vec<_> = partition
                .iter()
                .map(|file| &**file)
                .filter(|file| {
                    file.bytes < MAX_BYTES / 2 && file.rows * (file.statistics.len() as u64) < MAX_VALUES / 2
                })
                .collect();
            small.sort_by_key(|file| file.rows);
            let mut rows: u64 = small.iter().map(|file| file.rows).sum();
            while let Some(largest) = small.pop_if(|largest| automatic && largest.rows * 2 > rows) {
                rows -= largest.rows;
            }
            if automatic && small.len() < AUTOMATIC_FILES {
                continue;
            }
            small.sort_by_key(|file| {
                (self.snapshot.table.columns.time.and_then(|time| file.int_bounds(time)), file.loads.first().copied())
            });
            let (mut merge, mut bytes, mut rows, mut columns) = (Vec::new(), 0, 0, BTreeSet::<ColumnId>::new());
            for file in small {
                columns.extend(file.statistics.keys());
                (bytes, rows) = (bytes + file.bytes, rows + file.rows);
                if bytes > MAX_BYTES || rows * columns.len() as u64 > MAX_VALUES {
                    merges.push(std::mem::take(&mut merge));
                    (bytes, rows, columns) = (file.bytes, file.rows, file.statistics.keys().copied().collect());
                }
                merge.push(file);
            }
            merges.push(merge);
        }
        merges.retain(|files| files.len() > 1);
        merges
    }

    pub fn merge(&self, merges: &[Vec<&DataFile>], stage: &Stage, progress: &Progress) -> Result<Rewritten> {
        let added = parallel::map(merges, |files| progress.check().and_then(|()| self.merge_files(files, stage)))?;
        let retired = merges.iter().flatten().map(|file| file.name.clone()).collect();
        Ok(Rewritten { added: added.concat(), retired, rows_removed: 0 })
    }

    fn merge_files(&self, files: &[&DataFile], stage: &Stage) -> Result<Vec<DataFile>> {
        let (table, mut parts) = (&self.snapshot.table, Vec::new());
        for file in files {
            parts.extend(
                arrays::read(self.read_intact(file)?.into(), &self.path(file), |_| true)?
                    .collect::<Result<Vec<_>>>()?,
            );
        }
        let mut all = FileRows { len: parts.iter().map(|part| part.len).sum(), arrays: Default::default() };
        while let Some((id, kind)) = parts
            .iter()
            .find_map(|part| part.arrays.first_key_value())
            .map(|(id, array)| (*id, array.data_type().clone()))
        {
            let pieces: Vec<_> = parts
                .iter_mut()
                .map(|part| part.arrays.remove(&id).unwrap_or_else(|| new_null_array(&kind, part.len)))
                .collect();
            all.arrays
                .insert(id, concat(&pieces.iter().map(|piece| piece as &dyn Array).collect::<Vec<_>>()).internal()?);
        }
        let mut order: Vec<u32> = (0..all.len as u32).collect();
        if let Some(times) = table.columns.time.and_then(|time| all.arrays.get(&time)) {
            let times = arrays::words(times)?;
            order.sort_by_key(|&row| times.value(row as usize));
        }
        let mut writer = Writer::new(stage, Codec::of(table)?);
        for rows in order.chunks(BATCH_ROWS).map(|rows| UInt32Array::from(rows.to_vec())) {
            let arrays = all.arrays.iter().map(|(id, array)| Ok((*id, take(array, &rows, None).internal()?)));
            FileRows { len: rows.len(), arrays: arrays.collect::<Result<_>>()? }.write(&mut writer, &table.columns)?;
        }
        writer.finish()
    }
}
