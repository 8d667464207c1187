//! `ORDER BY … LIMIT n` inside the scan. The most promising blocks are read first, those that cannot beat the n-th best
//! row so far are passed over, and the other columns are read only for the rows that are left at the end.
//!
//! For the first n rows of each group, as in `DISTINCT ON` or a filter on `row_number()`, each block hands on its own.
//!
//! Only the first key counts here. All rows that tie on it are handed on, for DataFusion to sort.

use std::collections::BinaryHeap;
use std::sync::{Arc, Mutex};

use datafusion::arrow::array::{Array, AsArray, BooleanArray, Int64Array};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use logmill_blocks::{Block, Rows};
use logmill_catalog::{ColumnId, DataFile};

use super::formula::{Formula, column_of, groups};
use super::input::{Input, Source};
use crate::functions::numeric::in_float_order;
use crate::{Result, locked};

const MAX_ROWS: usize = 100_000;

/// Each row has a *rank*, and the lowest ranks win.
pub struct Top {
    pub key: Formula,
    /// The key, if it is a column as it is stored.
    column: Option<ColumnId>,
    options: SortOptions,
    pub count: usize,
    /// What makes the groups, if there are any.
    pub groups: Vec<Formula>,
}

/// The best ranks that any thread has seen.
#[derive(Default)]
pub struct Best(Mutex<BinaryHeap<i64>>);

/// Rows of a block that may win.
pub struct Candidates {
    pub block: Arc<Block>,
    pub rows: Rows,
    ranks: ScalarBuffer<i64>,
}

impl Top {
    pub fn new(key: Formula, options: SortOptions, count: usize, groups: Vec<Formula>, source: &Source) -> Option<Top> {
        use DataType::*;
        let is_ranked =
            matches!(key.expr.data_type(&source.schema).ok()?, Int32 | Int64 | Float64 | Date32 | Timestamp(..));
        let column = column_of(&key.expr).and_then(|at| source.columns.get(at)).map(|column| column.id);
        (is_ranked && (1..=MAX_ROWS).contains(&count)).then_some(Top { key, column, options, count, groups })
    }

    fn rank(&self, value: Option<i64>) -> i64 {
        let SortOptions { descending, nulls_first } = self.options;
        value.map_or(if nulls_first { i64::MIN } else { i64::MAX }, |value| if descending { !value } else { value })
    }

    fn best_of(&self, bounds: Option<(i64, i64)>, nulls: u64, rows: u64) -> i64 {
        let of_values = bounds.map_or(i64::MIN, |(min, max)| self.rank(Some(min)).min(self.rank(Some(max))));
        let ranks = [(nulls < rows).then_some(of_values), (nulls > 0).then(|| self.rank(None))];
        ranks.into_iter().flatten().min().unwrap_or(i64::MAX)
    }

    /// No row of the file has a lower rank.
    pub fn best_in_file(&self, file: &DataFile) -> i64 {
        let nulls = |column| file.statistics.get(&column).map_or(file.rows, |statistics| statistics.nulls);
        self.column.map_or(i64::MIN, |column| self.best_of(file.int_bounds(column), nulls(column), file.rows))
    }

    pub fn best_in_block(&self, block: &Block) -> i64 {
        self.column.map_or(i64::MIN, |column| {
            self.best_of(block.bounds(column), block.nulls(column) as u64, block.rows() as u64)
        })
    }

    /// A row of a higher rank has lost.
    pub fn bar(&self, best: &Best) -> i64 {
        let best = locked(&best.0);
        best.peek().copied().filter(|_| best.len() == self.count).unwrap_or(i64::MAX)
    }

    fn ranks(&self, input: Input, rows: &Rows) -> Result<ScalarBuffer<i64>> {
        let keys = self.key.evaluate(input, rows)?.compact()?;
        let (words, is_float) = (logmill_ingest::words(&keys.values)?, *keys.values.data_type() == DataType::Float64);
        // The two zeros tie.
        let ordered = |word: i64| {
            if is_float { in_float_order((f64::from_bits(word as u64) + 0.0).to_bits() as i64) } else { word }
        };
        let mut ranks: Vec<_> = words.values().iter().map(|&word| self.rank(Some(ordered(word)))).collect();
        words
            .nulls()
            .iter()
            .for_each(|nulls| (!nulls.inner()).set_indices().for_each(|at| ranks[at] = self.rank(None)));
        let ranks = keys.with_values(Arc::new(Int64Array::from(ranks))).flat()?;
        Ok(ranks.as_primitive::<Int64Type>().values().clone())
    }

    /// The rows that may beat the bar, where finding them costs less than testing them for anything else.
    pub fn contenders(&self, input: Input, best: &Best) -> Result<Rows> {
        let (bar, all) = (self.bar(best), Rows::all(input.rows()));
        if bar == i64::MAX || self.column.is_none_or(|column| input.block.bounds(column).is_none()) {
            return Ok(all);
        }
        let keys = self.key.evaluate(input, &all)?;
        let words = logmill_ingest::words(&keys.values)?;
        let mut may_win = BooleanBuffer::collect_bool(words.len(), |at| self.rank(Some(words.values()[at])) <= bar);
        if let Some(nulls) = words.nulls().map(NullBuffer::inner) {
            may_win = if self.rank(None) <= bar { &may_win | &!nulls } else { &may_win & nulls };
        }
        Ok(keys.with_values(Arc::new(BooleanArray::new(may_win, None))).passing())
    }

    /// The block's own winners in each group.
    pub fn of_groups(&self, input: Input, rows: &Rows) -> Result<Rows> {
        let (ranks, groups) = (self.ranks(input, rows)?, groups(&self.groups, input, rows)?);
        let mut heaps = vec![BinaryHeap::new(); groups.size()];
        let offer = |row| offer(&mut heaps[groups.of_row(row)], self.count, ranks[row]);
        // Fewer are replaced if the better end comes first.
        if ranks.first() < ranks.last() {
            (0..ranks.len()).for_each(offer)
        } else {
            (0..ranks.len()).rev().for_each(offer)
        }
        let wins = (0..ranks.len()).filter(|&row| Some(&ranks[row]) <= heaps[groups.of_row(row)].peek());
        let winners = rows.then(&Rows::listed(wins.map(|row| row as u32).collect()));
        input.source.counts.top_groups.add(1);
        Ok(winners)
    }

    pub fn candidates(&self, source: &Source, block: Arc<Block>, rows: &Rows, best: &Best) -> Result<Candidates> {
        let ranks = &self.ranks(Input::new(source, &block), rows)?;
        // Rows in order, as times usually are, have their winners at one end.
        let ends = [ranks.get(..self.count), ranks.len().checked_sub(self.count).map(|start| &ranks[start..])];
        let bar = ends.into_iter().flatten().filter_map(|end| end.iter().copied().max()).fold(self.bar(best), i64::min);
        let chosen = Rows::passing(ranks, |rank| rank <= bar);
        let ranks = chosen.of(ranks);
        let mut heap = locked(&best.0);
        ranks.iter().for_each(|&rank| offer(&mut heap, self.count, rank));
        block.release();
        Ok(Candidates { block, rows: rows.then(&chosen), ranks })
    }
}

/// Keeps the lowest `count` ranks.
#[inline]
fn offer(heap: &mut BinaryHeap<i64>, count: usize, rank: i64) {
    if heap.len() < count {
        heap.push(rank);
    } else if let Some(mut worst) = heap.peek_mut().filter(|worst| rank < **worst) {
        *worst = rank;
    }
}

impl Candidates {
    /// Drops the rows that have lost. False if none is left.
    pub fn narrow(&mut self, bar: i64) -> bool {
        let left = Rows::passing(&self.ranks, |rank| rank <= bar);
        (self.rows, self.ranks) = (self.rows.then(&left), left.of(&self.ranks));
        !left.is_empty()
    }
}
