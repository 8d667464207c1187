//! A summary is a block's rows grouped by some of its columns, with exact figures for each group.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use foldhash::HashMap;
use logmill_catalog::{Column, ColumnId, ColumnType, Context, Result};

use crate::{Block, Fold, Groups, MINUTE, Rows, Vector};

/// A summary has at most one row for this many of its block.
const ROWS_PER_GROUP: usize = 24;
/// Columns with up to this many values are also summarized by the minute, and join the summaries of others.
const FEW_VALUES: usize = 32;
const MAX_KEYS: usize = 24;
const MAX_MEASURES: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Figure {
    /// A column that the rows are grouped by.
    Value(ColumnId),
    /// The same for the minute that a time lies in.
    Minute(ColumnId),
    Rows,
    /// Of the values that are not NULL.
    Count(ColumnId),
    Sum(ColumnId),
    Min(ColumnId),
    Max(ColumnId),
}

impl Figure {
    pub(super) fn kind(self, of_column: ColumnType) -> ColumnType {
        if matches!(self, Figure::Rows | Figure::Count(_)) { ColumnType::BigInt } else { of_column }
    }
}

pub struct Summary {
    pub rows: usize,
    pub(super) vectors: HashMap<Figure, Vector>,
}

impl Summary {
    /// For one that was asked for.
    pub fn figure(&self, figure: Figure) -> Result<Vector> {
        self.vectors.get(&figure).cloned().ok_or("the summary lacks a figure").internal()
    }
}

pub(super) type Figures = Vec<(Figure, ColumnType, ArrayRef)>;

struct Key {
    figure: Figure,
    kind: ColumnType,
    vector: Vector,
}

/// A block's rows, grouped by some keys.
pub(super) struct Grouped {
    keys: Vec<(Figure, ColumnType)>,
    /// How many values the first key has.
    leading_values: usize,
    groups: Groups,
    counts: Vec<i64>,
    /// The groups that have rows.
    used: Rows,
}

impl Grouped {
    fn new(keys: Vec<(Figure, ColumnType)>, leading_values: usize, groups: Groups) -> Grouped {
        let counts = groups.count(None);
        Grouped { keys, leading_values, used: Rows::passing(&counts, |count| count > 0), groups, counts }
    }

    fn split(&self, key: &Key) -> Grouped {
        let leading_values = if self.keys.is_empty() { key.vector.values.len() } else { self.leading_values };
        Grouped::new(
            [&self.keys[..], &[(key.figure, key.kind)]].concat(),
            leading_values,
            self.groups.split(&key.vector),
        )
    }

    fn has(&self, figure: Figure) -> bool {
        self.keys.iter().any(|key| key.0 == figure)
    }

    fn of_used(&self, array: ArrayRef) -> Result<ArrayRef> {
        Vector::from(array).select(&self.used)?.flat()
    }

    /// The keys and the counts of rows.
    pub fn counts(&self) -> Result<Figures> {
        let keys = self
            .keys
            .iter()
            .zip(self.groups.values(&self.used)?)
            .map(|(&(figure, kind), values)| (figure, kind, values));
        let rows = self.of_used(Arc::new(Int64Array::from(self.counts.clone())))?;
        Ok(keys.chain([(Figure::Rows, ColumnType::BigInt, rows)]).collect())
    }

    /// The figures of numbers and times, in sets that are of use only whole. There is room for them where a text leads,
    /// or a number with few values, or the minute stands alone.
    pub fn measures(&self, block: &Block, columns: &[Column]) -> Result<Vec<Figures>> {
        let is_measure = |column: &&Column| {
            use ColumnType::*;
            matches!(column.kind, Integer | BigInt | Double | Timestamp | TimestampTz)
                && !self.has(Figure::Value(column.id))
        };
        let is_wanted = match self.keys[0] {
            (Figure::Value(_), kind) => kind == ColumnType::Text || self.leading_values <= FEW_VALUES,
            _ => self.keys.len() == 1,
        };
        let mut sets = Vec::new();
        for column in columns.iter().filter(is_measure).take(if is_wanted { MAX_MEASURES } else { 0 }) {
            let (id, vector, groups) = (column.id, block.column(column)?, &self.groups);
            let counts = groups.count_values(&vector, None)?.unwrap_or_else(|| self.counts.clone());
            let figure =
                |figure, fold| Ok((figure, column.kind, self.of_used(groups.fold(fold, &vector, None, &counts)?)?));
            let fits =
                |(min, max): (i64, i64)| [min, max].iter().all(|end| end.checked_mul(block.rows() as i64).is_some());
            let count =
                (Figure::Count(id), ColumnType::BigInt, self.of_used(Arc::new(Int64Array::from(counts.clone())))?);
            if column.kind == ColumnType::Double
                || (column.kind == ColumnType::BigInt && block.bounds(id).is_some_and(fits))
            {
                sets.push(vec![count, figure(Figure::Sum(id), Fold::Sum)?]);
            }
            if column.kind != ColumnType::Double {
                sets.push(
                    [figure(Figure::Min(id), Fold::Min), figure(Figure::Max(id), Fold::Max)]
                        .into_iter()
                        .collect::<Result<_>>()?,
                );
            }
        }
        Ok(sets)
    }
}

/// Every column with few enough values leads a summary, unless an earlier one has it. As many others join it as fit,
/// those first that most rows have and that have the fewest values, since they are what queries filter by.
pub(super) fn choose(block: &Block, columns: &[Column], time: Option<&Column>) -> Result<Vec<Grouped>> {
    let (most, mut keys) = (block.rows() / ROWS_PER_GROUP, Vec::new());
    for column in columns.iter().filter(|column| !column.kind.is_time() && column.kind != ColumnType::Double) {
        let vector = block.column(column)?;
        if vector.is_distinct && vector.values.len() <= most {
            let rank = (block.nulls(column.id) > block.rows() / 10, vector.values.len());
            keys.push((rank, Key { figure: Figure::Value(column.id), kind: column.kind, vector }));
        }
    }
    keys.sort_by_key(|(rank, _)| *rank);
    let keys: Vec<_> = keys.into_iter().take(MAX_KEYS).map(|(_, key)| key).collect();
    let whole = Grouped::new(Vec::new(), 0, Groups::new(block.rows()));
    let mut chosen = Vec::new();
    let mut cover = |start: &Grouped, most_values: usize| {
        let (first, mut leaders) =
            (chosen.len(), keys.iter().filter(|key| key.vector.values.len() <= most_values).collect::<Vec<_>>());
        leaders.sort_by_key(|key| std::cmp::Reverse(key.vector.values.len()));
        for leader in leaders {
            if chosen[first..].iter().any(|known: &Grouped| known.has(leader.figure)) {
                continue;
            }
            let mut grouped = start.split(leader);
            for key in keys.iter().filter(|key| key.figure != leader.figure && key.vector.values.len() <= FEW_VALUES) {
                // Even a key that follows from the others is not tried when half the room is taken: trying takes a
                // pass.
                let finer = (grouped.used.len() <= most / 2).then(|| grouped.split(key));
                grouped = finer.filter(|finer| finer.used.len() <= most).unwrap_or(grouped);
            }
            chosen.extend((grouped.used.len() <= most).then_some(grouped));
        }
    };
    cover(&whole, most);
    let fits =
        |time: &&Column| block.span(time.id, MINUTE).is_some_and(|(first, last)| (last - first) / MINUTE < most as i64);
    if let Some(time) = time.filter(|time| time.kind != ColumnType::Date).filter(fits) {
        let minutes =
            whole.split(&Key { figure: Figure::Minute(time.id), kind: time.kind, vector: block.steps(time, MINUTE)? });
        cover(&minutes, FEW_VALUES);
        chosen.insert(0, minutes);
    }
    Ok(chosen)
}
