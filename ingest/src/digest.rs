//! Reduces rows to a sum of hashes for each source, partition and column, so that two sets of them can be compared.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;

use arrow::array::{Array, AsArray, BooleanArray};
use arrow::datatypes::{DataType, Decimal128Type};
use bytes::Bytes;
use logmill_catalog::{Column, ColumnId, Context, Partition, Result, Source, SourceId, hash_line};

use crate::Verdict;
use crate::arrays::{self, FileRows};
use crate::evolve::Step;

#[derive(Default)]
pub struct Digest {
    rows: u64,
    columns: BTreeMap<ColumnId, u64>,
    /// Where rows were deleted: the offsets of those that are left, and how many were passed over for not being
    /// among them.
    pub offsets: Vec<i64>,
    passed_over: u64,
}

type ByPartition = BTreeMap<Partition, Digest>;
type Removed = HashMap<(SourceId, Partition), u64>;

pub struct Digests<'a> {
    pub removed: &'a Removed,
    /// For rows read from the sources: the digests of the stored rows, with their offsets sorted.
    pub left: Option<&'a HashMap<SourceId, ByPartition>>,
    pub sums: Mutex<HashMap<SourceId, ByPartition>>,
}

impl Digests<'_> {
    /// Adds a file's rows as `steps` leave them.
    pub fn add(&self, content: Bytes, name: &str, partition: &Partition, steps: &[Step]) -> Result<()> {
        for rows in arrays::read(content.into(), name, |_| true)? {
            let mut rows = self.without_deleted(rows?, partition)?;
            steps.iter().try_for_each(|step| step.apply(&mut rows))?;
            let (sources, offsets) = (rows.ints(ColumnId::SOURCE), rows.ints(ColumnId::OFFSET));
            let mut end = 0;
            for run in sources.iter().collect::<Vec<_>>().chunk_by(PartialEq::eq) {
                let (start, offsets) = (end, &offsets.values()[end..end + run.len()]);
                end += run.len();
                let Some(source) = run[0].map(SourceId) else { continue };
                let sums = rows
                    .arrays
                    .iter()
                    .map(|(id, array)| Ok((*id, sum(&array.slice(start, run.len()), offsets)?)))
                    .collect::<Result<Vec<_>>>()?;
                let mut all = self.sums.lock().internal()?;
                let digest = all.entry(source).or_default().entry(partition.clone()).or_default();
                digest.rows += run.len() as u64;
                for (id, sum) in sums {
                    digest.columns.entry(id).and_modify(|total| *total = total.wrapping_add(sum)).or_insert(sum);
                }
                if self.left.is_none() && self.removed.contains_key(&(source, partition.clone())) {
                    digest.offsets.extend(offsets);
                }
            }
        }
        Ok(())
    }

    fn without_deleted(&self, rows: FileRows, partition: &Partition) -> Result<FileRows> {
        let Some(left) = self.left.filter(|_| !self.removed.is_empty()) else { return Ok(rows) };
        let (sources, offsets, mut all) =
            (rows.ints(ColumnId::SOURCE), rows.ints(ColumnId::OFFSET), self.sums.lock().internal()?);
        let is_kept = |(&source, offset): (&i64, &i64)| {
            let source = SourceId(source);
            let stored = || left.get(&source)?.get(partition)?.offsets.binary_search(offset).ok();
            let is_kept = !self.removed.contains_key(&(source, partition.clone())) || stored().is_some();
            all.entry(source).or_default().entry(partition.clone()).or_default().passed_over += u64::from(!is_kept);
            Some(is_kept)
        };
        rows.filter(&sources.values().iter().zip(offsets.values()).map(is_kept).collect::<BooleanArray>())
    }
}

/// A value's hash takes in its row's offset, so that values cannot trade places unseen.
fn sum(array: &dyn Array, offsets: &[i64]) -> Result<u64> {
    let hashes: Vec<_> = match array.data_type() {
        DataType::Utf8View => array.as_string_view().iter().map(|text| Some(hash_line(text?.as_bytes()))).collect(),
        DataType::Decimal128(..) => {
            array.as_primitive::<Decimal128Type>().iter().map(|value| Some(hash_line(&value?.to_le_bytes()))).collect()
        }
        _ => arrays::words(array)?.iter().map(|word| Some(word? as u64)).collect(),
    };
    let placed = |(hash, offset): (Option<u64>, &i64)| {
        hash.map_or(0, |hash| hash_line(&(u128::from(hash) << 64 | *offset as u128).to_le_bytes()))
    };
    Ok(hashes.into_iter().zip(offsets).map(placed).fold(0, u64::wrapping_add))
}

pub fn compare(
    source: &Source,
    columns: &[Column],
    removed: &Removed,
    actual: Option<&ByPartition>,
    expected: Option<&ByPartition>,
) -> Verdict {
    let (path, nothing) = (&source.path, Digest::default());
    let mut rows = 0;
    for partition in actual.into_iter().chain(expected).flat_map(BTreeMap::keys).collect::<BTreeSet<_>>() {
        let [actual, expected] =
            [actual, expected].map(|digests| digests.and_then(|digests| digests.get(partition)).unwrap_or(&nothing));
        let due = (expected.rows + expected.passed_over)
            .saturating_sub(removed.get(&(source.id, partition.clone())).copied().unwrap_or(0));
        if actual.rows != due {
            return Verdict::Failed(format!(
                "{path} has {due} rows for {partition}, but the table has {}",
                actual.rows
            ));
        }
        let differs = |column: &&Column| {
            actual.columns.get(&column.id).unwrap_or(&0) != expected.columns.get(&column.id).unwrap_or(&0)
        };
        let different: Vec<_> = columns.iter().filter(differs).map(|column| column.name.as_str()).collect();
        if !different.is_empty() {
            return Verdict::Failed(format!("values of {} in {partition} differ from {path}", different.join(", ")));
        }
        rows += actual.rows;
    }
    Verdict::Passed { rows }
}
