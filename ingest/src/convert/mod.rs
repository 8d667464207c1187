//! Converts pieces of sources to Parquet files, on every core.
//!
//! A worker takes a whole lot from bytes to files, so nothing is handed between threads. When no lot is left, it
//! joins one that has far to go: that is how one compressed file, which cannot be split, still uses every core.

mod extra;
mod keys;
mod rejects;
mod rows;
mod worker;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use logmill_catalog::{ColumnId, ColumnType, Columns, Context, DataFile, LoadId, Result};

use crate::schema::Schema;
use crate::source::{Block, Lot, LotReader, Piece, PieceRead};
use crate::write::{Codec, Store};
use crate::{LoadOptions, Progress, Rules, parallel};
pub use keys::{Keys, path_pattern};
pub use rejects::Rejects;
use worker::Worker;

/// Joining a lot makes more files, which is worth it only for this much.
const JOIN_BYTES: u64 = 24 << 20;
/// More would only wait for the lot's reader.
const MAX_WORKERS_ON_A_LOT: usize = 4;
/// What is looked at before the workers start, so that most types are right the first time.
const PROBE_BYTES: u64 = 1 << 20;

pub struct Job<'a> {
    pub load: LoadId,
    pub pieces: &'a [Piece<'a>],
    pub schema: &'a Schema<'a>,
    pub keys: &'a Keys,
    pub options: &'a LoadOptions,
    pub rules: &'a Rules,
    pub store: &'a dyn Store,
    pub codec: Codec,
    pub rejects: Option<&'a Rejects>,
    pub progress: &'a Arc<Progress>,
}

/// What became of a piece's records.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    pub records: u64,
    pub rows: u64,
    pub rejected: u64,
    pub filtered: u64,
    /// The part of `rows` and `rejected` that came from a last record that may yet grow.
    pub open_rows: u64,
    pub open_rejected: u64,
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Tally) {
        self.records += other.records;
        self.rows += other.rows;
        self.rejected += other.rejected;
        self.filtered += other.filtered;
        self.open_rows += other.open_rows;
        self.open_rejected += other.open_rejected;
    }
}

/// One worker's share of one lot.
#[derive(Default)]
pub struct Share {
    pub files: Vec<DataFile>,
    /// By piece.
    pub tallies: BTreeMap<usize, Tally>,
    /// How many values went to `_extra`, and some of their fields.
    pub misfits: u64,
    pub misfit_fields: Vec<String>,
    /// The types and the time column that the files were written with.
    types: BTreeMap<ColumnId, ColumnType>,
    time: Option<Option<ColumnId>>,
    /// One of those changed part-way, so the files were given up. The tallies still hold.
    spoiled: bool,
}

pub struct Converted {
    pub reads: Vec<PieceRead>,
    pub shares: Vec<Share>,
}

impl Converted {
    /// Whether its files are those that `columns` call for.
    pub fn suits(&self, columns: &Columns) -> bool {
        let kinds: BTreeMap<_, _> = columns.list.iter().map(|column| (column.id, column.kind)).collect();
        let same_types = |share: &Share| share.types.iter().all(|(id, kind)| kinds.get(id) == Some(kind));
        self.shares
            .iter()
            .all(|share| !share.spoiled && share.time.is_none_or(|time| time == columns.time) && same_types(share))
    }
}

struct SharedLot<'a> {
    reader: Mutex<LotReader<'a>>,
    weight: u64,
    /// An estimate, and 0 only once the lot is read.
    bytes_left: AtomicU64,
    workers: AtomicUsize,
    shares: Mutex<Vec<Share>>,
}

impl SharedLot<'_> {
    fn next(&self, block: &mut Block) -> Result<bool> {
        let mut reader = self.reader.lock().internal()?;
        let more = reader.next(block);
        // A compressed lot that has outrun its estimate may go on for long.
        let left = if matches!(more, Ok(true)) { self.weight.abs_diff(reader.delivered) } else { 0 };
        self.bytes_left.store(left, Relaxed);
        more
    }
}

impl Job<'_> {
    /// Shows the schema the first records, in order, and writes nothing.
    pub fn probe(&self) -> Result<()> {
        let (mut reader, mut worker) = (LotReader::new(self.pieces, 0..self.pieces.len(), None), Worker::new(self));
        let (mut block, mut share) = (Block::default(), Share { spoiled: true, ..Share::default() });
        while reader.delivered < PROBE_BYTES && reader.next(&mut block)? {
            worker.take(&mut block, &mut share, None)?;
        }
        Ok(())
    }

    /// One result for each lot.
    pub fn run(&self, lots: &[&Lot]) -> Result<Vec<Converted>> {
        self.progress.expect(lots.iter().flat_map(|lot| &self.pieces[lot.pieces.clone()]).map(Piece::file_bytes).sum());
        let share = |lot: &&Lot| SharedLot {
            reader: Mutex::new(LotReader::new(self.pieces, lot.pieces.clone(), Some(self.progress.clone()))),
            weight: lot.weight,
            bytes_left: lot.weight.into(),
            workers: 0.into(),
            shares: Mutex::default(),
        };
        let (lots, next): (Vec<_>, _) = (lots.iter().map(share).collect(), AtomicUsize::new(0));
        let joinable = |lot: &&SharedLot| {
            lot.bytes_left.load(Relaxed) >= JOIN_BYTES && lot.workers.load(Relaxed) < MAX_WORKERS_ON_A_LOT
        };
        let useful_workers = lots.len() + (MAX_WORKERS_ON_A_LOT - 1) * lots.iter().filter(joinable).count();
        parallel::run(parallel::WORKERS.min(useful_workers), |failed| {
            let (mut worker, mut block) = (Worker::new(self), Block::default());
            let neediest = || lots.iter().filter(joinable).max_by_key(|lot| lot.bytes_left.load(Relaxed));
            while let Some(lot) = lots.get(next.fetch_add(1, Relaxed)).or_else(neediest) {
                lot.workers.fetch_add(1, Relaxed);
                let mut share = Share::default();
                while lot.next(&mut block)? {
                    if failed.load(Relaxed) {
                        return Ok(());
                    }
                    self.progress.check()?;
                    worker.take(&mut block, &mut share, self.rejects)?;
                }
                share.files = worker.finish()?;
                lot.shares.lock().internal()?.push(share);
            }
            Ok(())
        })?;
        let result = |lot: SharedLot| {
            Ok(Converted {
                reads: lot.reader.into_inner().internal()?.finished,
                shares: lot.shares.into_inner().internal()?,
            })
        };
        lots.into_iter().map(result).collect()
    }
}
