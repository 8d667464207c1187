//! Takes one block through scanning, filtering, typing and writing.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use logmill_catalog::{DataFile, Error, ErrorKind, Result};

use super::rows::RowWriter;
use super::{Job, Rejects, Share, Tally};
use crate::batch::Batch;
use crate::format::{self, Format, MAX_REMEMBERED_FIELDS, Scanner};
use crate::schema::Binding;
use crate::source::Block;

const MAX_SCANNERS: usize = 16;

pub struct Worker<'a> {
    job: &'a Job<'a>,
    scans: HashMap<Format, Scan>,
    rows: RowWriter<'a>,
}

struct Scan {
    scanner: Box<dyn Scanner>,
    batch: Batch,
    /// One for each of the batch's fields.
    bindings: Vec<Option<Binding>>,
}

impl<'a> Worker<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        Worker { job, scans: HashMap::default(), rows: RowWriter::new(job) }
    }

    pub fn take(&mut self, block: &mut Block, share: &mut Share, rejects: Option<&Rejects>) -> Result<()> {
        let (job, piece) = (self.job, &self.job.pieces[block.piece]);
        let crowded = self.scans.len() > MAX_SCANNERS;
        self.scans
            .retain(|_, scan| !crowded && scan.scanner.size().max(scan.batch.fields.len()) <= MAX_REMEMBERED_FIELDS);
        let Scan { scanner, batch, bindings } = match self.scans.entry(piece.format.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(piece.format.scanner().map(|(scanner, batch)| Scan {
                scanner,
                batch,
                bindings: Vec::new(),
            })?),
        };

        if let Some(encoding) = job.options.block_encoding() {
            block.decode(encoding);
        }
        format::scan(&mut **scanner, block, batch);
        let (parsed, rejected) = (batch.rows() as u64, batch.rejected.len() as u64);
        if let Some(rejects) = rejects.filter(|_| rejected > 0) {
            rejects.add(piece.source, block, &batch.rejected)?;
        }
        if let Some(regex) = &job.options.path_fields {
            let unmatched = || Error::new(ErrorKind::BadData, format!("{} does not match path_fields", piece.path));
            let groups = regex.captures(piece.path).ok_or_else(unmatched)?;
            for (name, value) in regex.capture_names().flatten().filter_map(|name| Some((name, groups.name(name)?))) {
                batch.fill(name, value.as_str().as_bytes(), block);
            }
        }
        job.rules.apply(batch, block, job.schema, job.options.zone, piece.year_anchor_micros)?;
        let (rows, open) = (batch.rows() as u64, u64::from(block.open));
        *share.tallies.entry(block.piece).or_default() += Tally {
            records: parsed + rejected,
            rows,
            rejected,
            filtered: parsed - rows,
            open_rows: open * rows,
            open_rejected: open * rejected,
        };
        if rows == 0 {
            return Ok(());
        }

        let time = job.schema.bind(batch, block, bindings)?;
        let time_id = time.as_ref().map(|time| time.column.id);
        let with_values = batch.fields.iter().zip(bindings.iter()).filter(|(field, _)| !field.cells.is_empty());
        let mut columns = with_values.filter_map(|(_, binding)| binding.as_ref()?.column.as_ref());
        share.spoiled |= columns.any(|column| *share.types.entry(column.id).or_insert(column.kind) != column.kind)
            || *share.time.get_or_insert(time_id) != time_id
            || time.as_ref().is_some_and(|time| time.ambiguous);
        if share.spoiled {
            self.rows.writer.abandon();
            return Ok(());
        }
        self.rows.write(batch, block, bindings, time, share)
    }

    /// Closes the files of the lot.
    pub fn finish(&mut self) -> Result<Vec<DataFile>> {
        self.rows.writer.finish()
    }
}
