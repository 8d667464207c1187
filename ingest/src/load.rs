//! One load, from a listing of files to a change that is ready to publish.

use std::collections::BTreeSet;
use std::sync::Arc;

use logmill_catalog::{Change, ColumnId, Columns, Counts, DataFile, Error, ErrorKind, Ledger, Range, Result};
use logmill_catalog::{Origin, Snapshot, SourceId, Stage, Table, Warehouse};

use crate::convert::{Converted, Job, Keys, Rejects, Tally};
use crate::plan::{self, Heads, Plan};
use crate::rewrite::{Removal, Rewritten, Stored};
use crate::schema::Schema;
use crate::source::{self, Extent, Listing, Lot, Paths, Piece, PieceRead, Stream};
use crate::time::TimeFormat;
use crate::{Codec, LoadOptions, Progress, Rules, parallel};

pub struct Load<'a> {
    /// The table as it is, or as it will start out.
    pub table: Table,
    pub base: Option<&'a Snapshot>,
    pub ledger: &'a Ledger,
    pub options: &'a LoadOptions,
    pub rules: &'a Rules,
    pub overwrite: bool,
    pub stage: &'a Stage,
    pub warehouse: &'a Warehouse,
    pub progress: &'a Arc<Progress>,
}

pub struct Loaded {
    /// Its first `staged` added files hold the new rows. The others replace stored files.
    pub change: Change,
    pub staged: usize,
    /// `rows_loaded` is what the scanners counted, for the accounting assertion to check.
    pub counts: Counts,
    pub report: Report,
}

/// What there is to tell the user, besides the counts.
#[derive(Debug, Default)]
pub struct Report {
    pub files_read: usize,
    pub formats: BTreeSet<String>,
    /// Files that were loaded before and have nothing new.
    pub files_skipped: usize,
    pub files_empty: usize,
    pub files_hidden: usize,
    /// Files in a folder that are not logs of any kind.
    pub binary: Vec<String>,
    /// Each file that holds another's content, with that other's name.
    pub copies: Vec<(String, String)>,
    pub rewritten: Vec<String>,
    pub sources_removed: usize,
    pub rows_removed: u64,
    /// The file, line and reason.
    pub first_reject: Option<String>,
    pub misfit_fields: BTreeSet<String>,
    /// Set if the order of day and month was worked out from the data.
    pub time_format: Option<&'static str>,
}

/// The outcome of converting every piece.
#[derive(Default)]
struct Output {
    files: Vec<DataFile>,
    /// One of each for every piece.
    reads: Vec<PieceRead>,
    tallies: Vec<Tally>,
    misfits: u64,
}

impl Load<'_> {
    /// `reserve_sources` returns the first of that many new ids.
    pub fn run(mut self, paths: &Paths, reserve_sources: impl FnOnce(usize) -> Result<SourceId>) -> Result<Loaded> {
        let mut listing = Listing::new(paths)?;
        let heads = Heads::read(&mut listing, (!self.overwrite).then_some(self.ledger), self.options, self.progress)?;
        let nothing = Ledger::default();
        let mut plan = Plan::new(
            &listing,
            &heads,
            if self.overwrite { &nothing } else { self.ledger },
            self.options,
            reserve_sources,
        )?;
        if self.overwrite {
            plan.ledger.cuts = plan::overwritten(&listing, &heads.heads, self.ledger)?;
            plan.report.sources_removed = plan.ledger.cuts.len();
        }
        let Plan { pieces, streams, mut ledger, mut report } = plan;
        let pieces = source::split(pieces, *parallel::WORKERS)?;
        let rejects = Rejects::new(self.stage.folder());
        let output = self.convert(&pieces, &rejects, &mut report)?;

        let (mut counts, mut lines_before) =
            (Counts { values_misfit: output.misfits, ..Counts::default() }, Vec::new());
        let mut numbers = 0..0;
        for ((stream, mut record), own) in streams.into_iter().zip(pieces.chunk_by(|a, b| a.source == b.source)) {
            numbers = numbers.end..numbers.end + own.len();
            let (mut lines, mut total) = (0, Tally::default());
            for number in numbers.clone() {
                if pieces[number].start <= stream.resume_offset() {
                    lines = stream
                        .kept()
                        .iter()
                        .filter(|range| range.end <= pieces[number].start)
                        .map(|range| range.lines)
                        .sum();
                }
                lines_before.push(lines);
                lines += output.reads[number].closed.lines;
                total += output.tallies[number];
                record.ranges.extend(self.ranges(&pieces[number], &output.reads[number], output.tallies[number])?);
            }
            let first_reject = numbers
                .clone()
                .find_map(|number| rejects.first(number).map(|(line, reason)| (lines_before[number] + line, reason)));
            if let Some((line, reason)) = first_reject {
                self.check_rejects(&stream, &own[0], total, &format!("line {line}: {reason}"))?;
                report.first_reject.get_or_insert_with(|| format!("{}, line {line}: {reason}", record.path));
            }
            counts.bytes_read += record
                .ranges
                .iter()
                .filter(|range| range.load == self.stage.load())
                .map(|range| range.end - range.start)
                .sum::<u64>();
            counts.records_read += total.records;
            counts.rows_loaded += total.rows;
            counts.rows_rejected += total.rejected;
            counts.rows_filtered += total.filtered;
            ledger.sources.push(record);
        }
        self.check_names(counts, &output.files)?;
        ledger.rejects = rejects.read(lines_before)?;

        let rewrite = |stored: Stored| {
            stored.rewrite(&self.table, &Removal { cuts: &ledger.cuts, loads: &[] }, self.stage, self.progress)
        };
        let Rewritten { added, retired, rows_removed } = self.stored().map(rewrite).transpose()?.unwrap_or_default();
        report.rows_removed = rows_removed;
        let (staged, added) = (output.files.len(), output.files.into_iter().chain(added).collect());
        Ok(Loaded { change: Change { added, retired, ledger, ..self.table.into() }, staged, counts, report })
    }

    fn stored(&self) -> Option<Stored<'_>> {
        self.base.map(|snapshot| Stored { snapshot, warehouse: self.warehouse })
    }

    /// Converts every lot while the schema grows, and then once more those that it has outgrown.
    fn convert(&mut self, pieces: &[Piece], rejects: &Rejects, report: &mut Report) -> Result<Output> {
        let lots = source::lots(pieces, *parallel::WORKERS);
        let stored = |column: &_| self.stored().map_or(Ok(Default::default()), |stored| stored.summarize(column));
        let has_rows = self.base.is_some_and(|base| !base.files.is_empty());
        let growing = Schema::new(self.table.columns.clone(), has_rows, self.options, &stored)?;
        let keys = &Keys::new(&growing.columns()?, self.options)?;
        let (load, options, store, codec, progress) =
            (self.stage.load(), self.options, self.stage, Codec::of(&self.table)?, self.progress);
        let job = Job {
            load,
            pieces,
            schema: &growing,
            keys,
            options,
            rules: self.rules,
            store,
            codec,
            rejects: Some(rejects),
            progress,
        };
        job.probe()?;
        let mut converted = job.run(&lots.iter().collect::<Vec<_>>())?;
        let (columns, time_format) = growing.finish()?;

        let outgrown: Vec<(&Lot, &mut Converted)> =
            lots.iter().zip(&mut converted).filter(|(_, lot)| !lot.suits(&columns)).collect();
        let fixed = Schema::fixed(columns.clone(), time_format.clone(), options);
        let job = Job {
            load,
            pieces,
            schema: &fixed,
            keys,
            options,
            rules: self.rules,
            store,
            codec,
            rejects: None,
            progress,
        };
        let again = job.run(&outgrown.iter().map(|(lot, _)| *lot).collect::<Vec<_>>())?;
        for ((lot, first), second) in outgrown.into_iter().zip(again) {
            if let Some(at) = first.reads.iter().zip(&second.reads).position(|(first, second)| first != second) {
                return Err(pieces[lot.pieces.start + at].input.changed());
            }
            *first = second;
        }

        let mut output = Output { tallies: vec![Tally::default(); pieces.len()], ..Output::default() };
        for Converted { reads, shares } in converted {
            output.reads.extend(reads);
            for share in shares {
                share.tallies.into_iter().for_each(|(piece, tally)| output.tallies[piece] += tally);
                output.files.extend(share.files);
                output.misfits += share.misfits;
                report.misfit_fields.extend(share.misfit_fields);
            }
        }
        report.time_format = time_format.order_name().filter(|_| time_format != options.time_format);
        self.table.columns = columns;
        Ok(output)
    }

    fn ranges(&self, piece: &Piece, read: &PieceRead, tally: Tally) -> Result<Vec<Range>> {
        let format = piece.format.stored()?;
        let reads_path = self.options.path_fields.is_some()
            || self.table.columns.key_columns().any(|(key, _)| matches!(key.origin, Origin::Path(_)));
        let range = |extent: &Extent, rows, open| Range {
            start: extent.bytes.start,
            end: extent.bytes.end,
            load: self.stage.load(),
            hash: extent.hash.clone(),
            format: format.clone(),
            lines: extent.lines,
            rows,
            open,
            undone: false,
            year_anchor_micros: piece.year_anchor_micros,
            path: reads_path.then(|| piece.path.to_owned()),
        };
        let closed = (!read.closed.bytes.is_empty()).then(|| range(&read.closed, tally.rows - tally.open_rows, false));
        Ok(closed.into_iter().chain(read.open.as_ref().map(|open| range(open, tally.open_rows, true))).collect())
    }

    /// A line that is still being written does not count. What the file gave in earlier loads does.
    fn check_rejects(&self, stream: &Stream, piece: &Piece, tally: Tally, first: &str) -> Result<()> {
        let rejected = tally.rejected - tally.open_rejected;
        let records = tally.records + stream.kept().iter().map(|range| range.rows).sum::<u64>();
        let (name, format, limit) = (&piece.input.name, &piece.format, self.options.max_rejects);
        if rejected <= 1 || rejected as f64 <= limit * records as f64 {
            return Ok(());
        }
        let message = format!(
            "{name}: {rejected} of {records} records cannot be read as {format}, which is more than max_rejects ({limit}) allows. \
             The first is {first}. Name the right format, or raise max_rejects to keep them in system.rejects"
        );
        Err(Error::new(ErrorKind::BadData, message))
    }

    /// Catches a mistyped name or format, which would otherwise put every row in the wrong place, or nowhere.
    fn check_names(&self, counts: Counts, files: &[DataFile]) -> Result<()> {
        let columns: &Columns = &self.table.columns;
        let unknown = self.rules.never_found().find(|name| columns.named(name).is_none());
        let timed = files.iter().any(|file| file.nulls(columns.time) < file.rows);
        let misfits = files.iter().any(|file| file.statistics.contains_key(&ColumnId::EXTRA));
        let (kind, message) = match (unknown, &self.options.time_column, columns.time_column()) {
            (Some(name), ..) if counts.rows_loaded == 0 && counts.rows_filtered > 0 => {
                (ErrorKind::UndefinedColumn, format!("WHERE keeps no record, and no record has a field named {name}"))
            }
            _ if counts.rows_loaded == 0 || timed => return Ok(()),
            (_, Some(name), None) => {
                (ErrorKind::InvalidOption, format!("time_column is {name}, but no record has such a field"))
            }
            (_, named, Some(time))
                if misfits
                    && self.base.is_none_or(|base| base.files.is_empty())
                    && (named.is_some() || self.options.time_format != TimeFormat::Auto) =>
            {
                (
                    ErrorKind::BadData,
                    format!("no value of {} can be read as a time: check time_column and time_format", time.name),
                )
            }
            (_, _, None) if self.options.time_format != TimeFormat::Auto => (
                ErrorKind::BadData,
                "no field has times that match time_format: check it, or name the field with time_column".to_owned(),
            ),
            _ => return Ok(()),
        };
        Err(Error::new(kind, message))
    }
}
