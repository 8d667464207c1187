//! When the rows of data files are, for the pipelines that read their table.

use std::collections::BTreeMap;
use std::ops::Range;

use logmill_catalog::pipeline::Span;
use logmill_catalog::{ColumnType, Columns, DataFile, Result};

use crate::{Stored, arrays, parallel};

/// For each minute that has rows: how many, and the time that they cover.
type Minutes = BTreeMap<i64, (i64, Range<i64>)>;

/// The time column's unit.
fn unit(columns: &Columns) -> i64 {
    if columns.time_column().is_some_and(|time| time.kind == ColumnType::Date) { Span::DAY } else { 1 }
}

/// From a file's earliest row to just after its latest. `None` if no row has a time.
fn extent(columns: &Columns, file: &DataFile) -> Option<Range<i64>> {
    let (earliest, latest) = file.int_bounds(columns.time?)?;
    Some(earliest.saturating_mul(unit(columns))..(latest + 1).saturating_mul(unit(columns)))
}

/// The same for several files together.
pub fn extent_of<'a>(columns: &Columns, files: impl Iterator<Item = &'a DataFile>) -> Option<Range<i64>> {
    files.filter_map(|file| extent(columns, file)).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

fn add(minutes: &mut Minutes, rows: i64, time: Range<i64>) {
    let (count, known) = minutes.entry(time.start.div_euclid(Span::MINUTE)).or_insert((0, time.clone()));
    (*count, *known) = (*count + rows, known.start.min(time.start)..known.end.max(time.end));
}

impl Stored<'_> {
    fn visit_times(&self, file: &DataFile, mut visit: impl FnMut(&mut dyn Iterator<Item = i64>)) -> Result<()> {
        let columns = &self.snapshot.table.columns;
        self.visit(
            file,
            |id| Some(id) == columns.time,
            |rows| {
                let unit = unit(columns);
                for times in rows.arrays.values() {
                    visit(&mut arrays::words(times)?.iter().flatten().map(|time| time.saturating_mul(unit)));
                }
                Ok(())
            },
        )
    }

    fn minutes(&self, file: &DataFile) -> Result<Minutes> {
        let (columns, mut minutes) = (&self.snapshot.table.columns, Minutes::new());
        let (Some(whole), unit) = (extent(columns, file), unit(columns)) else { return Ok(minutes) };
        if whole.start.div_euclid(Span::MINUTE) == (whole.end - unit).div_euclid(Span::MINUTE) {
            add(&mut minutes, (file.rows - file.nulls(columns.time)) as i64, whole);
            return Ok(minutes);
        }
        self.visit_times(file, |times| {
            // Logs come nearly in order, so a minute's rows are gathered before the map is asked.
            let mut times = times.peekable();
            while let Some(first) = times.next() {
                let (minute, mut rows, mut time) = (first - first.rem_euclid(Span::MINUTE), 1, first..first + unit);
                while let Some(next) = times.next_if(|next| (minute..minute + Span::MINUTE).contains(next)) {
                    (rows, time) = (rows + 1, time.start.min(next)..time.end.max(next + unit));
                }
                add(&mut minutes, rows, time);
            }
        })?;
        Ok(minutes)
    }

    /// The times of the `new` rows, and of those that are `retired` and not `kept`, to the minute and in order.
    pub fn touched(&self, new: &[DataFile], retired: &[&DataFile], kept: &[DataFile]) -> Result<Vec<Range<i64>>> {
        let (mut touched, mut balance) = (Minutes::new(), Minutes::new());
        let files: Vec<_> = new.iter().chain(kept).chain(retired.iter().copied()).collect();
        // A file that is missing or damaged can still be replaced.
        let minutes = parallel::map(&files, |file| {
            let whole = || {
                extent(&self.snapshot.table.columns, file)
                    .map(|time| (time.start.div_euclid(Span::MINUTE), (i64::from(i32::MAX), time)))
            };
            Ok(self.minutes(file).unwrap_or_else(|_| whole().into_iter().collect()))
        })?;
        for (at, minutes) in minutes.into_iter().enumerate() {
            let (all, sign) = if at < new.len() {
                (&mut touched, 1)
            } else {
                (&mut balance, if at < new.len() + kept.len() { -1 } else { 1 })
            };
            minutes.into_values().for_each(|(rows, time)| add(all, sign * rows, time));
        }
        balance.into_values().filter(|(rows, _)| *rows != 0).for_each(|(rows, time)| add(&mut touched, rows, time));
        let mut spans = Vec::<Range<i64>>::new();
        for (_, time) in touched.into_values() {
            match spans.last_mut() {
                Some(last) if time.start - last.end < Span::MINUTE => last.end = last.end.max(time.end),
                _ => spans.push(time),
            }
        }
        Ok(spans)
    }

    /// In a table with no time column, any row counts.
    pub fn has_rows(&self, time: Range<i64>) -> Result<bool> {
        let (columns, mut across) = (&self.snapshot.table.columns, Vec::new());
        for file in self.snapshot.files.iter() {
            match extent(columns, file) {
                None if columns.time.is_none() => return Ok(true),
                Some(own) if time.contains(&own.start) || time.contains(&(own.end - 1)) => return Ok(true),
                Some(own) if own.start < time.start && own.end > time.end => across.push(file),
                _ => {}
            }
        }
        let (mut found, unit) = (false, unit(columns));
        while let Some(file) = across.pop().filter(|_| !found) {
            self.visit_times(file, |mut times| {
                found |= Iterator::any(&mut times, |own| own < time.end && own + unit > time.start)
            })?;
        }
        Ok(found)
    }
}
