//! Checks a table's files against their checksums, and their values against the sources.
//!
//! Each source is converted again, as its loads ran. Both that and the stored rows are reduced to a digest for each
//! source, partition and column, so memory does not grow with the rows.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use logmill_catalog::{ColumnId, Columns, Context, DataFile, ErrorKind, Ledger, LoadId, Result, Selection};
use logmill_catalog::{Snapshot, Source, Warehouse};

use crate::convert::{Job, Keys};
use crate::digest::{Digests, compare};
use crate::evolve::Step;
use crate::format::Format;
use crate::rewrite::Stored;
use crate::schema::Schema;
use crate::source::{self, Finder, Input, Piece, STANDARD_INPUT};
use crate::write::{Encoded, Store};
use crate::{Codec, LoadOptions, Progress, Reach, Rules, parallel};

/// How a published load ran.
pub struct Replay {
    pub options: LoadOptions,
    pub rules: Rules,
    /// The table's columns as the load left them, and after each later change.
    pub columns: Vec<Columns>,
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

/// One finding for each file and each source of the table, or of some partitions.
pub fn verify(
    snapshot: &Snapshot,
    ledger: &Ledger,
    warehouse: &Warehouse,
    selection: &Selection,
    reach: &Reach,
    replay: impl Fn(LoadId) -> Result<Replay>,
    progress: &Arc<Progress>,
) -> Result<Vec<Finding>> {
    let (stored, columns) = (Stored { snapshot, warehouse }, snapshot.table.columns.stored());
    let mut actual = Digests { removed: &ledger.removed, left: None, sums: Mutex::default() };
    let files: Vec<_> = snapshot.files.iter().filter(|file| selection.has(&file.partition)).collect();
    let check_file = |file: &&DataFile| {
        progress.check()?;
        let checked = stored
            .read(file)
            .and_then(|(content, intact)| intact.and(actual.add(content, &stored.path(file), &file.partition, &[])));
        if let Some(outage) =
            checked.as_ref().err().filter(|error| error.kind == ErrorKind::Io && warehouse.is_remote())
        {
            return Err(outage.clone());
        }
        Ok(Finding {
            check: "file",
            verdict: checked
                .map_or_else(|error| Verdict::Failed(error.message), |()| Verdict::Passed { rows: file.rows }),
        })
    };
    let mut findings = parallel::map(&files, check_file)?;

    let mut actual = std::mem::take(actual.sums.get_mut().internal()?);
    actual.values_mut().flat_map(BTreeMap::values_mut).for_each(|digest| digest.offsets.sort_unstable());
    let expected = Digests { removed: &ledger.removed, left: Some(&actual), sums: Mutex::default() };

    let spans: BTreeSet<_> = files.iter().filter_map(|file| file.int_bounds(ColumnId::SOURCE)).collect();
    let wanted = |source: &&Source| {
        selection.is_all() || spans.iter().any(|(first, last)| (first..=last).contains(&&source.id.0))
    };
    let sources: Vec<_> = ledger.sources.values().filter(wanted).collect();
    let first_loads: BTreeSet<_> = sources.iter().filter_map(|source| Some(source.ranges.first()?.load)).collect();
    let wide = first_loads.into_iter().map(|load| Ok((load, replay(load)?.options.wide_encoding())));
    let wide = wide.collect::<Result<HashMap<_, _>>>()?;
    let finder = Finder::new(reach);
    let found = parallel::map(&sources, |source| {
        progress.check()?;
        let wide = source.ranges.first().and_then(|range| wide.get(&range.load).copied().flatten());
        let found = if source.path == STANDARD_INPUT { None } else { finder.find(source, wide)? };
        found.map_or_else(|| not_found(source, ledger, reach).map(Err), |found| Ok(Ok(found)))
    })?;

    let mut pieces = BTreeMap::<LoadId, Vec<Piece>>::new();
    for (source, (input, head)) in
        sources.iter().zip(&found).filter_map(|(source, found)| Some((source, found.as_ref().ok()?)))
    {
        for range in source.ranges.iter().filter(|range| !range.undone) {
            let (format, start, end) = (Format::from_stored(&range.format)?, range.start, Some(range.end));
            let piece = Piece {
                input,
                head,
                format,
                source: source.id,
                start,
                end,
                year_anchor_micros: range.year_anchor_micros,
                path: range.path.as_ref().unwrap_or(&input.name),
            };
            pieces.entry(range.load).or_default().push(piece);
        }
    }
    for (&load, pieces) in &pieces {
        let Replay { options, rules, columns } = &replay(load)?;
        let schema = &Schema::fixed(columns[0].clone(), options.time_format.clone(), options);
        let steps =
            columns.windows(2).map(|pair| Step::between(&pair[0], &pair[1])).filter(|step| !step.is_empty()).collect();
        let store = &Replayed { digests: &expected, selection, steps };
        let keys = &Keys::new(&columns[0], options)?;
        let job =
            Job { load, pieces, schema, keys, options, rules, store, codec: Codec::Snappy, rejects: None, progress };
        job.run(&source::lots(pieces, *parallel::WORKERS).iter().collect::<Vec<_>>())?;
    }

    let expected = expected.sums.into_inner().internal()?;
    for (source, found) in sources.into_iter().zip(found) {
        let verdict = found.map_or_else(
            |verdict| verdict,
            |_| compare(source, &columns, &ledger.removed, actual.get(&source.id), expected.get(&source.id)),
        );
        findings.push(Finding { check: "source", verdict });
    }
    Ok(findings)
}

/// Takes the files of a load that is run again, and brings their rows up to date with the table's columns.
struct Replayed<'a> {
    digests: &'a Digests<'a>,
    selection: &'a Selection,
    steps: Vec<Step>,
}

impl Store for Replayed<'_> {
    fn put(&self, file: Encoded) -> Result<Option<DataFile>> {
        if self.selection.has(&file.partition) {
            let (partition, mut content) = (file.partition.clone(), Vec::new());
            file.write(&mut content).internal()?;
            self.digests.add(content.into(), "converted from a source", &partition, &self.steps)?;
        }
        Ok(None)
    }
}

/// Why a source cannot be compared.
fn not_found(source: &Source, ledger: &Ledger, reach: &Reach) -> Result<Verdict> {
    let (path, at_path) = (&source.path, Input::at(&source.path, reach)?.filter(|input| input.len > 0));
    Ok(match ledger.sightings.get(path).filter(|seen| seen.source == source.id).and(at_path) {
        Some(_) => Verdict::Failed(format!(
            "{path} has changed since it was loaded: load it again with OVERWRITE, or without if it was rotated"
        )),
        None if path == STANDARD_INPUT => Verdict::Skipped("standard input cannot be read again".to_owned()),
        None => Verdict::Skipped(format!("what was loaded from {path} is gone")),
    })
}
