//! Checks a table's files against their checksums, and their values against the sources.
//!
//! Each source is converted again, as its loads ran. Both that and the stored rows are reduced to a digest for each
//! source, partition and column, so memory does not grow with the rows.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Int64Type};
use bytes::Bytes;
use logmill_catalog::{
    Column, ColumnId, Columns, Context, DataFile, Error, ErrorKind, Ledger, LoadId, Partition, Result,
};
use logmill_catalog::{Snapshot, Source, SourceId, Warehouse, hash_line};

use crate::convert::Job;
use crate::filter::Sieve;
use crate::format::Format;
use crate::rewrite::Stored;
use crate::schema::Schema;
use crate::source::{self, Head, Input, Piece, STANDARD_INPUT};
use crate::write::{Encoded, Store};
use crate::{Codec, Filter, LoadOptions, Progress, arrays, parallel};

/// How a published load ran.
pub struct Replay {
    pub options: LoadOptions,
    pub columns: Columns,
    pub filter: Option<Box<dyn Filter>>,
}

#[derive(Debug)]
pub struct Finding {
    /// `file` or `source`.
    pub check: &'static str,
    pub verdict: Verdict,
}

#[derive(Debug)]
pub enum Verdict {
    Passed {
        rows: u64,
    },
    /// The source is gone, so there is nothing to compare with.
    Skipped(String),
    Failed(String),
}

/// One finding for each file and each source of the table, or of one partition.
pub fn verify(
    snapshot: &Snapshot,
    ledger: &Ledger,
    warehouse: &Warehouse,
    partition: Option<Partition>,
    replay: impl Fn(LoadId) -> Result<Replay>,
    progress: &Arc<Progress>,
) -> Result<Vec<Finding>> {
    let (stored, columns) = (Stored { snapshot, warehouse }, snapshot.table.columns.stored());
    let [actual, expected] = [(); 2].map(|()| Digests { columns: &columns, partition, sums: Mutex::default() });
    let files: Vec<_> =
        snapshot.files.iter().filter(|file| partition.is_none_or(|only| only == file.partition)).collect();
    let check_file = |file: &&DataFile| {
        progress.check()?;
        let checked = stored
            .read(file)
            .and_then(|(content, intact)| intact.and(actual.add(content, &stored.path(file), file.partition)));
        Ok(Finding {
            check: "file",
            verdict: checked
                .map_or_else(|error| Verdict::Failed(error.message), |()| Verdict::Passed { rows: file.rows }),
        })
    };
    let mut findings = parallel::map(&files, check_file)?;

    let spans: BTreeSet<_> = files.iter().filter_map(|file| file.int_bounds(ColumnId::SOURCE)).collect();
    let wanted = |source: &&Source| {
        partition.is_none() || spans.iter().any(|(first, last)| (first..=last).contains(&&source.id.0))
    };
    let sources: Vec<_> = ledger.sources.values().filter(wanted).collect();
    let loads: BTreeSet<_> = sources.iter().flat_map(|source| &source.ranges).map(|range| range.load).collect();
    let wide = |source: &Source| {
        source.ranges.first().map(|range| Ok((range.load, replay(range.load)?.options.wide_encoding())))
    };
    let firsts: BTreeMap<_, _> =
        sources.iter().filter_map(|source| Some((source.ranges.first()?.load, *source))).collect();
    let wide = firsts.into_values().filter_map(wide).collect::<Result<HashMap<_, _>>>()?;
    let finder = Finder { ledger, wide, folders: Mutex::default() };
    let found = parallel::map(&sources, |source| progress.check().and_then(|()| finder.find(source)))?;

    let mut pieces: BTreeMap<LoadId, Vec<Piece>> = loads.into_iter().map(|load| (load, Vec::new())).collect();
    for (source, (input, head)) in
        sources.iter().zip(&found).filter_map(|(source, found)| Some((source, found.as_ref().ok()?)))
    {
        for range in &source.ranges {
            let unknown =
                || Error::new(ErrorKind::Damaged, format!("the ledger names an unknown format, {}", range.format));
            let (format, start, end) =
                (Format::parse(&range.format).ok_or_else(unknown)?, range.start, Some(range.end));
            let piece = Piece {
                input,
                head,
                format,
                source: source.id,
                start,
                end,
                year_anchor_micros: range.year_anchor_micros,
            };
            pieces.entry(range.load).or_default().push(piece);
        }
    }
    for (&load, pieces) in pieces.iter().filter(|(_, pieces)| !pieces.is_empty()) {
        let Replay { options, columns, filter } = &replay(load)?;
        let (schema, sieve) =
            (&Schema::fixed(columns.clone(), options.time_format.clone(), options), filter.as_deref().map(Sieve::new));
        let job = Job {
            load,
            pieces,
            schema,
            options,
            sieve: sieve.as_ref(),
            store: &expected,
            codec: Codec::Snappy,
            rejects: None,
            progress,
        };
        job.run(&source::lots(pieces, *parallel::WORKERS).iter().collect::<Vec<_>>())?;
    }

    let (actual, expected) = (actual.sums.into_inner().internal()?, expected.sums.into_inner().internal()?);
    for (source, found) in sources.into_iter().zip(found) {
        let verdict = found.map_or_else(
            |verdict| verdict,
            |_| compare(source, &columns, actual.get(&source.id), expected.get(&source.id)),
        );
        findings.push(Finding { check: "source", verdict });
    }
    Ok(findings)
}

#[derive(Default, Clone)]
struct Digest {
    rows: u64,
    /// By the column's position.
    columns: BTreeMap<usize, u64>,
}

type ByPartition = BTreeMap<Partition, Digest>;

struct Digests<'a> {
    columns: &'a [Column],
    partition: Option<Partition>,
    sums: Mutex<HashMap<SourceId, ByPartition>>,
}

impl Store for Digests<'_> {
    fn put(&self, file: Encoded) -> Result<Option<DataFile>> {
        if self.partition.is_none_or(|only| only == file.partition) {
            let (partition, mut content) = (file.partition, Vec::new());
            file.write(&mut content).internal()?;
            self.add(content.into(), "converted from a source", partition)?;
        }
        Ok(None)
    }
}

impl Digests<'_> {
    /// A value's hash takes in its row's offset, so that values cannot trade places unseen.
    fn add(&self, content: Bytes, name: &str, partition: Partition) -> Result<()> {
        for batch in arrays::read(content, name, self.columns)? {
            let batch = batch?;
            let [sources, offsets] = ["_source", "_offset"].map(|name| batch[name].as_primitive::<Int64Type>());
            let mut rows = 0..0;
            for run in sources.iter().collect::<Vec<_>>().chunk_by(PartialEq::eq) {
                rows = rows.end..rows.end + run.len();
                let Some(source) = run[0] else { continue };
                let sum = |array: &dyn Array| -> Result<u64> {
                    let hashes =
                        hashes(&array.slice(rows.start, rows.len()))?.into_iter().zip(&offsets.values()[rows.clone()]);
                    let placed = |(hash, offset): (Option<u64>, &i64)| {
                        hash.map_or(0, |hash| hash_line(&(u128::from(hash) << 64 | *offset as u128).to_le_bytes()))
                    };
                    Ok(hashes.map(placed).fold(0, u64::wrapping_add))
                };
                let present = batch.columns().iter().enumerate().filter(|(_, array)| array.null_count() < array.len());
                let sums = present.map(|(at, array)| Ok((at, sum(array)?))).collect::<Result<Vec<_>>>()?;
                let mut all = self.sums.lock().internal()?;
                let digest = all.entry(SourceId(source)).or_default().entry(partition).or_default();
                digest.rows += run.len() as u64;
                for (at, sum) in sums {
                    digest.columns.entry(at).and_modify(|total| *total = total.wrapping_add(sum)).or_insert(sum);
                }
            }
        }
        Ok(())
    }
}

fn hashes(array: &dyn Array) -> Result<Vec<Option<u64>>> {
    Ok(match array.data_type() {
        DataType::Utf8View => array.as_string_view().iter().map(|text| Some(hash_line(text?.as_bytes()))).collect(),
        DataType::Decimal128(..) => array
            .as_primitive::<arrow::datatypes::Decimal128Type>()
            .iter()
            .map(|value| Some(hash_line(&value?.to_le_bytes())))
            .collect(),
        _ => arrays::words(array)?.as_primitive::<Int64Type>().iter().map(|word| Some(word? as u64)).collect(),
    })
}

fn compare(
    source: &Source,
    columns: &[Column],
    actual: Option<&ByPartition>,
    expected: Option<&ByPartition>,
) -> Verdict {
    let (path, nothing) = (&source.path, Digest::default());
    let mut rows = 0;
    for partition in actual.into_iter().chain(expected).flat_map(BTreeMap::keys).collect::<BTreeSet<_>>() {
        let [actual, expected] =
            [actual, expected].map(|digests| digests.and_then(|digests| digests.get(partition)).unwrap_or(&nothing));
        if actual.rows != expected.rows {
            return Verdict::Failed(format!(
                "{path} has {} rows for {partition}, but the table has {}",
                expected.rows, actual.rows
            ));
        }
        let differs = |at: &usize| actual.columns.get(at).unwrap_or(&0) != expected.columns.get(at).unwrap_or(&0);
        let different: Vec<_> = (0..columns.len()).filter(differs).map(|at| columns[at].name.as_str()).collect();
        if !different.is_empty() {
            return Verdict::Failed(format!("values of {} in {partition} differ from {path}", different.join(", ")));
        }
        rows += actual.rows;
    }
    Verdict::Passed { rows }
}

/// Finds the file that holds a source now, which rotation may have renamed or compressed.
struct Finder<'a> {
    ledger: &'a Ledger,
    wide: HashMap<LoadId, Option<&'static encoding_rs::Encoding>>,
    /// The names of each folder's files, by their first line.
    folders: Mutex<HashMap<String, HashMap<u64, Vec<String>>>>,
}

impl Finder<'_> {
    fn find(&self, source: &Source) -> Result<Result<(Input, Head), Verdict>> {
        let open = |name: &str| {
            let mut input = Input::at(name)?;
            input.wide = self.wide.get(&source.ranges.first()?.load).copied().flatten();
            input.open().and_then(|mut content| content.holds(&source.ranges)).ok().filter(|&holds| holds)?;
            Head::read(&input).ok().map(|(head, _)| (input, head))
        };
        if source.path == STANDARD_INPUT {
            return Ok(Err(Verdict::Skipped("standard input cannot be read again".to_owned())));
        }
        if let Some(found) = open(&source.path) {
            return Ok(Ok(found));
        }
        let folder = source::folder_of(&source.path);
        let alike = self
            .folders
            .lock()
            .internal()?
            .entry(folder.to_owned())
            .or_insert_with(|| first_lines(folder))
            .get(&source.head[0])
            .cloned();
        if let Some(found) = alike.into_iter().flatten().find_map(|name| open(&name)) {
            return Ok(Ok(found));
        }
        let (path, at_path) = (&source.path, Input::at(&source.path).filter(|input| input.len > 0));
        Ok(Err(match self.ledger.sightings.get(path).filter(|seen| seen.source == source.id).and(at_path) {
            Some(_) => Verdict::Failed(format!(
                "{path} has changed since it was loaded: load it again with OVERWRITE, or without if it was rotated"
            )),
            None => Verdict::Skipped(format!("{path} is gone")),
        }))
    }
}

fn first_lines(folder: &str) -> HashMap<u64, Vec<String>> {
    let mut names = HashMap::<_, Vec<_>>::new();
    for input in source::files_in(folder) {
        if let Some(&first) = Head::read(&input).ok().as_ref().and_then(|(head, _)| head.lines.first()) {
            names.entry(first).or_default().push(input.name);
        }
    }
    names
}
