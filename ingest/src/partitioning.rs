//! Which partition each row belongs to.

use std::hash::Hash;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, StringViewArray, UInt32Array};
use arrow::compute::{cast, nullif, take};
use logmill_catalog::{Bound, Column, ColumnType, Columns, Context, Error, ErrorKind, Origin, Partition, Result};

use crate::{arrow_type, words};

const MICROS_PER_HOUR: i64 = 3_600_000_000;

/// Rows, divided by one key after another.
pub(crate) struct Grouping {
    /// Each row's group.
    pub groups: Vec<u32>,
    /// Each group's values so far.
    values: Vec<Vec<Option<String>>>,
}

impl Grouping {
    pub fn new(rows: usize) -> Grouping {
        Grouping { groups: vec![0; rows], values: vec![Vec::new()] }
    }

    /// Adds a key that has one value in all rows.
    pub fn fix(&mut self, value: Option<String>) {
        self.values.iter_mut().for_each(|values| values.push(value.clone()));
    }

    /// Adds a key, given something for each row that its value follows from.
    pub fn divide<K: Copy + Eq + Hash>(
        &mut self,
        rows: impl Iterator<Item = Option<K>>,
        mut value: impl FnMut(K) -> Result<Option<String>>,
    ) -> Result<()> {
        let (mut numbers, mut values, mut last) = (foldhash::HashMap::default(), Vec::new(), None);
        for (group, key) in self.groups.iter_mut().zip(rows) {
            let found = match last {
                Some((before, found)) if before == (*group, key) => found,
                _ => *numbers.entry((*group, key)).or_insert(values.len() as u32),
            };
            if found as usize == values.len() {
                let own = key.map_or(Ok(None), &mut value)?;
                values.push(self.values[*group as usize].iter().cloned().chain([own]).collect());
            }
            (last, *group) = (Some(((*group, key), found)), found);
        }
        self.values = values;
        Ok(())
    }

    /// Adds a key that is the day or the hour of each row's time.
    pub fn divide_by_time(
        &mut self,
        micros: impl Iterator<Item = Option<i64>>,
        origin: &Origin,
        kind: ColumnType,
    ) -> Result<()> {
        match origin {
            Origin::Hour => self
                .divide(micros.map(|micros| Some(micros?.div_euclid(MICROS_PER_HOUR).rem_euclid(24))), |hour| {
                    Ok(Some(if kind == ColumnType::Text { format!("{hour:02}") } else { hour.to_string() }))
                }),
            _ => self.divide(micros.map(|micros| Some(micros?.div_euclid(Partition::MICROS_PER_DAY))), |day| {
                let date = Partition::date(day as i32).ok_or_else(|| outside_the_years("a time"))?;
                Ok(Some(if kind.is_number() { date.replace('-', "").trim_start_matches('0').to_owned() } else { date }))
            }),
        }
    }

    /// One for each group.
    pub fn partitions(&self, keys: &[&str]) -> Vec<Partition> {
        let named = |values: &Vec<Option<String>>| {
            Partition::new(keys.iter().copied().zip(values.iter().map(Option::as_deref)))
        };
        self.values.iter().map(named).collect()
    }

    /// The arrays of `batch` are `columns` of the `table`. One that is left out is NULL.
    pub fn of_batch(table: &Columns, columns: &[Arc<Column>], batch: &RecordBatch) -> Result<Grouping> {
        let array =
            |wanted: &Column| columns.iter().position(|column| column.id == wanted.id).map(|at| batch.column(at));
        let mut grouping = Grouping::new(batch.num_rows());
        if table.keys.is_none() {
            match table.time_column().and_then(|time| Some((time, array(time)?))) {
                Some((time, array)) => {
                    grouping.divide_by_time(times(time, array)?.into_iter(), &Origin::Day, ColumnType::Date)?
                }
                None => grouping.fix(None),
            }
        }
        for (_, column) in table.key_columns() {
            match array(column) {
                None => grouping.fix(None),
                Some(array) if column.kind == ColumnType::Text => {
                    grouping.divide(array.as_string_view().iter(), |text| {
                        let start = &text[..text.floor_char_boundary(40)];
                        let message = format!("'{start}…' is too long for partition column {}", column.name);
                        Partition::has_room(&column.name, text)
                            .then(|| Some(text.to_owned()))
                            .ok_or_else(|| Error::new(ErrorKind::BadData, message))
                    })?
                }
                Some(array) => grouping.divide(words(array)?.iter(), |word| {
                    column
                        .kind
                        .partition_text(&Bound::Int(word))
                        .map(Some)
                        .ok_or_else(|| outside_the_years(&column.name))
                })?,
            }
        }
        Ok(grouping)
    }
}

fn outside_the_years(what: &str) -> Error {
    Error::new(ErrorKind::BadData, format!("{what} must lie in the years 1 to 9999"))
}

/// In microseconds.
fn times(column: &Column, array: &ArrayRef) -> Result<Vec<Option<i64>>> {
    let unit = if column.kind == ColumnType::Date { Partition::MICROS_PER_DAY } else { 1 };
    let checked = |time: i64| time.checked_mul(unit).filter(|micros| crate::time::in_range(*micros));
    let times = words(array)?;
    times
        .iter()
        .map(|time| time.map(|time| checked(time).ok_or_else(|| outside_the_years(&column.name))).transpose())
        .collect()
}

/// Whether a text has no folder of its own. Whoever reads the folders sees NULL, so that is what is stored.
pub(crate) fn is_default(text: &[u8]) -> bool {
    text.is_empty() || text == Partition::DEFAULT.as_bytes()
}

/// A partition's value in every row.
pub fn repeated(kind: ColumnType, value: Option<&str>, rows: usize) -> Result<ArrayRef> {
    let one = cast(&StringViewArray::from(vec![value]), &arrow_type(kind)).internal()?;
    take(&one, &UInt32Array::from_value(0, rows), None).internal()
}

/// What is stored in a key's column: the `given` values, or else those that follow from the time.
pub fn key_values(
    origin: &Origin,
    kind: ColumnType,
    given: Option<&ArrayRef>,
    time: Option<(&Column, &ArrayRef)>,
    rows: usize,
) -> Result<ArrayRef> {
    match (given, time.filter(|_| matches!(origin, Origin::Day | Origin::Hour))) {
        (Some(given), _) if let Some(texts) = given.as_string_view_opt() => {
            nullif(given, &BooleanArray::from_unary(texts, |text| is_default(text.as_bytes()))).internal()
        }
        (Some(given), _) => Ok(given.clone()),
        (None, None) => repeated(kind, None, rows),
        (None, Some((column, array))) => {
            let mut grouping = Grouping::new(array.len());
            grouping.divide_by_time(times(column, array)?.into_iter(), origin, kind)?;
            let values: StringViewArray = grouping.values.iter().map(|values| values[0].as_deref()).collect();
            take(&cast(&values, &arrow_type(kind)).internal()?, &UInt32Array::from(grouping.groups), None).internal()
        }
    }
}
