//! A scan as it runs. Its threads take files, or shares of large ones, from one queue.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::BatchCoalescer;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::Time;
use logmill_blocks::{Block, Rows};
use logmill_catalog::DataFile;

use super::exec::{Output, Scan};
use super::filter::{Filter, passing};
use super::formula::BATCH_ROWS;
use super::input::Input;
use super::top::{Best, Candidates};
use crate::Result;

/// Most blocks have at least this many rows.
const SHARE_ROWS: u64 = 131_072;
/// A thread gives way to others after this long.
const TURN: Duration = Duration::from_millis(2);
/// A thread hands on its candidates for the top rows early when it has this many blocks or rows of them.
const MAX_HELD_BLOCKS: usize = 64;
const MAX_HELD_ROWS: usize = 500_000;

/// Many rows with this many columns are taken to be on their way out, as opposed to into a join or an aggregate.
const EXPORTED_COLUMNS: usize = 8;
/// What is in fewer than one in this many blocks is rare.
const RARE: usize = 8;
/// Less is decoded before another thread has started.
const READ_AHEAD_BYTES: usize = 256 << 10;

pub fn shares(file: &DataFile) -> usize {
    file.rows.div_ceil(SHARE_ROWS) as usize
}

/// What the threads of one run share.
pub struct Queue {
    /// A file's place in the scan, and the number of one of its shares.
    shares: Vec<(usize, usize)>,
    next: AtomicUsize,
    best: Best,
}

impl Queue {
    pub fn new(scan: &Scan) -> Queue {
        let mut files: Vec<_> = (0..scan.files.len()).collect();
        if let Some(top) = &scan.top {
            files.sort_by_cached_key(|&at| top.best_in_file(&scan.files[at]));
        }
        let shares = files.into_iter().flat_map(|at| (0..shares(&scan.files[at])).map(move |share| (at, share)));
        Queue { shares: shares.collect(), next: AtomicUsize::new(0), best: Best::default() }
    }
}

pub struct Worker {
    scan: Scan,
    queue: Arc<Queue>,
    /// With what the joins above knew when it was first needed.
    filter: OnceLock<Arc<Filter>>,
    unread: VecDeque<Arc<Block>>,
    held: Vec<Candidates>,
    /// Rows that have passed, and are yet to be handed on.
    chosen: VecDeque<(Arc<Block>, Rows)>,
    rows_wanted: usize,
    /// The blocks that it has taken to hold something rare.
    finds: usize,
    batches: BatchCoalescer,
    turn_began: Instant,
}

impl Worker {
    pub fn new(scan: Scan, queue: Arc<Queue>) -> Worker {
        let batches =
            BatchCoalescer::new(scan.schema(), BATCH_ROWS).with_biggest_coalesce_batch_size(Some(BATCH_ROWS / 2));
        let (rows_wanted, (unread, held, chosen)) = (scan.limit.unwrap_or(usize::MAX), Default::default());
        Worker {
            scan,
            queue,
            filter: OnceLock::new(),
            unread,
            held,
            chosen,
            rows_wanted,
            finds: 0,
            batches,
            turn_began: Instant::now(),
        }
    }

    pub async fn next(&mut self, busy: &Time) -> Result<Option<RecordBatch>> {
        while !self.batches.has_completed_batch() {
            if self.turn_began.elapsed() > TURN {
                tokio::task::yield_now().await;
                self.turn_began = Instant::now();
            }
            let _timer = busy.timer();
            if !self.step()? {
                self.batches.finish_buffered_batch()?;
                break;
            }
        }
        Ok(self.batches.next_completed_batch())
    }

    /// False when there is nothing left to do.
    fn step(&mut self) -> Result<bool> {
        if let Some((block, rows)) = self.chosen.pop_front() {
            let now = rows.len().min(BATCH_ROWS);
            self.batches.push_batch(self.batch(&block, &rows.then(&Rows::all(now)))?)?;
            if now < rows.len() {
                self.chosen.push_front((block, rows.then(&Rows::Run(now..rows.len()))));
            }
        } else if self.rows_wanted == 0 {
            return Ok(false);
        } else if let Some(block) = self.unread.pop_front() {
            self.read(block)?;
        } else if let Some(&(file, share)) = self.queue.shares.get(self.queue.next.fetch_add(1, Relaxed)) {
            self.open(file, share)?;
        } else {
            self.hand_on_held(0, 0);
            self.chosen.back().iter().for_each(|(block, _)| self.read_ahead(block));
            return Ok(!self.chosen.is_empty());
        }
        Ok(true)
    }

    fn open(&mut self, file: usize, share: usize) -> Result<()> {
        let (file, source) = (&self.scan.files[file], &self.scan.source);
        if self.scan.top.as_ref().is_some_and(|top| top.best_in_file(file) > top.bar(&self.queue.best)) {
            source.counts.top_skips.add(1);
            return Ok(());
        }
        let mut blocks = source.reader.blocks(file)?;
        self.scan.top.iter().for_each(|top| blocks.sort_by_key(|block| top.best_in_block(block)));
        let [start, end] = [share, share + 1].map(|share| share * blocks.len() / shares(file));
        self.unread.extend(blocks.drain(start..end).map(Arc::new));
        Ok(())
    }

    fn read(&mut self, block: Arc<Block>) -> Result<()> {
        let (Scan { source, output, top, .. }, filter) =
            (&self.scan, self.filter.get_or_init(|| self.scan.filter_now()));
        if top.as_ref().is_some_and(|top| top.best_in_block(&block) > top.bar(&self.queue.best)) {
            source.counts.top_skips.add(1);
            return Ok(());
        }
        let (Some(tests), input) = (filter.open(source, &block), Input::new(source, &block)) else { return Ok(()) };
        let totals = if let Output::Totals(totals) = &**output { Some(totals) } else { None };
        if let Some(batch) = totals.and_then(|totals| totals.of_summary(input, &tests, &self.scan.schema())) {
            source.counts.blocks_summarized.add(1);
            return Ok(self.batches.push_batch(batch)?);
        }
        // Where the bloom filters rule out nearly all blocks, one that they let through has what is sought.
        if top.is_none() && source.counts.bloom_skips.get() > RARE * self.finds && block.has_index() {
            self.finds += 1;
            block.glance();
            self.read_ahead(&block);
        }
        source.counts.blocks_read.add(1);
        let rows = top.as_ref().map_or(Ok(Rows::all(block.rows())), |top| top.contenders(input, &self.queue.best))?;
        let rows = passing(&tests, input, rows)?;
        if !rows.is_empty() && top.is_none() {
            self.request(&block)?;
        }
        match top {
            _ if rows.is_empty() => {}
            // What fails for the whole block is tried again a batch at a time.
            _ if totals.is_some() => match self.batch(&block, &rows) {
                Ok(batch) => self.batches.push_batch(batch)?,
                Err(_) => self.chosen.push_back((block, rows)),
            },
            Some(top) if !top.groups.is_empty() => {
                let winners = top.of_groups(input, &rows).unwrap_or(rows);
                self.chosen.push_back((block, winners));
            }
            Some(top) => {
                self.held.push(top.candidates(source, block, &rows, &self.queue.best)?);
                self.hand_on_held(MAX_HELD_BLOCKS, MAX_HELD_ROWS);
            }
            None => {
                let taken = rows.len().min(self.rows_wanted);
                self.rows_wanted -= taken;
                // An export would fill the cache with what is not read again.
                if taken > BATCH_ROWS && self.scan.schema().fields().len() >= EXPORTED_COLUMNS {
                    block.bypass_cache();
                }
                self.chosen.push_back((block, rows.then(&Rows::all(taken))));
            }
        }
        Ok(())
    }

    /// If there are more than this many, even without those that have lost.
    fn hand_on_held(&mut self, blocks: usize, rows: usize) {
        let is_over =
            |held: &[Candidates]| held.len() > blocks || held.iter().map(|own| own.rows.len()).sum::<usize>() > rows;
        let Some(top) = self.scan.top.as_ref().filter(|_| is_over(&self.held)) else { return };
        let bar = top.bar(&self.queue.best);
        self.held.retain_mut(|candidates| candidates.narrow(bar));
        if is_over(&self.held) {
            self.chosen.extend(self.held.drain(..).map(|own| (own.block, own.rows)));
        }
    }

    /// Asks an object store for all the columns that the block's rows will need.
    fn request(&self, block: &Block) -> Result<()> {
        let formulas = self.scan.formulas().into_iter().skip(1).flat_map(|(_, formulas)| formulas);
        let columns = formulas.flat_map(|formula| &formula.columns).filter_map(|&at| self.scan.source.columns.get(at));
        Ok(block.request(columns.map(|column| column.id))?)
    }

    /// Has another thread decode the columns that the block's rows will need, the largest first.
    fn read_ahead(&self, block: &Arc<Block>) {
        let Output::Rows(values) = &*self.scan.output else { return };
        let columns = values.iter().flat_map(|value| &value.columns).filter_map(|&at| self.scan.source.columns.get(at));
        let mut columns: Vec<_> = columns.filter(|column| !block.is_cached(column.id)).cloned().collect();
        columns.sort_by_key(|column| Reverse(block.decoded_bytes(column.id)));
        if columns.first().is_some_and(|largest| block.decoded_bytes(largest.id) > READ_AHEAD_BYTES) {
            let block = block.clone();
            // This thread meets any error again.
            tokio::task::spawn_blocking(move || columns.iter().try_for_each(|column| block.column(column).map(drop)));
        }
    }

    fn batch(&self, block: &Block, rows: &Rows) -> Result<RecordBatch> {
        let input = Input::new(&self.scan.source, block);
        let values = match &*self.scan.output {
            Output::Rows(values) => values,
            Output::Totals(totals) => return totals.of_rows(input, rows.clone(), &self.scan.schema()),
        };
        let arrays = values.iter().map(|value| Ok(value.evaluate(input, rows)?.flat()?)).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        Ok(RecordBatch::try_new_with_options(self.scan.schema(), arrays, &options)?)
    }
}
