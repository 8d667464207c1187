//! Converts a batch's cells to their columns' types, a column at a time, straight into the writer's buffers.

use std::ops::Range;
use std::sync::Arc;

use logmill_catalog::{Column, ColumnType, Partition, Result};

use super::extra::{self, Misfit};
use super::{Job, Share};
use crate::arrays::append_array;
use crate::batch::{Batch, Cell, FieldId, Kind};
use crate::number::{self, Exact};
use crate::repeated;
use crate::schema::{Binding, TimePlan};
use crate::source::Block;
use crate::time::{TimeFormat, TimeReader, Zone, detect};
use crate::write::{Buffer, Writer};

pub(super) const NO_TIME: i64 = i64::MIN;
const MAX_REPORTED_FIELDS: usize = 5;

pub struct RowWriter<'a> {
    job: &'a Job<'a>,
    pub writer: Writer<'a>,
    /// `_load`, `_source`, `_offset` and `_extra`.
    hidden: [Arc<Column>; 4],
    /// Each row's time.
    times: Vec<i64>,
}

impl<'a> RowWriter<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        RowWriter {
            job,
            writer: Writer::new(job.store, job.codec),
            hidden: Column::hidden().map(Arc::new),
            times: Vec::new(),
        }
    }

    pub fn write(
        &mut self,
        batch: &mut Batch,
        block: &Block,
        bindings: &mut [Option<Binding>],
        time: Option<TimePlan>,
        share: &mut Share,
    ) -> Result<()> {
        let (data, piece) = (block.all(), &self.job.pieces[block.piece]);
        self.times.clear();
        self.times.resize(batch.rows(), NO_TIME);
        if let Some(time) = &time {
            self.read_times(batch, data, bindings, time, piece.year_anchor_micros);
        }
        let runs = self.job.keys.group(batch, data, bindings, &mut self.times, piece.path)?;

        // What has no column to go to, in row order, and the cells of each column that are still to be written.
        let (mut homeless, mut columns) = (Vec::new(), Vec::new());
        for (id, (field, binding)) in batch.fields.iter().zip(bindings).enumerate() {
            homeless.extend(field.shadowed.iter().map(|&cell| Misfit { field: id, cell }));
            match binding {
                _ if field.cells.is_empty() => {}
                Some(Binding { column: Some(column), times, .. }) => {
                    columns.push((id, &*column, times, &field.cells[..]))
                }
                _ => homeless.extend(field.cells.iter().map(|&cell| Misfit { field: id, cell })),
            }
        }
        homeless.sort_by_key(|misfit| misfit.cell.row);
        let mut homeless = &homeless[..];

        let [load, source, offset, extra] = &self.hidden;
        for (partition, run) in runs {
            self.writer.append(&partition, run.len(), |rows| {
                let place = Place { run: run.clone(), numbers: rows.numbers.clone() };
                let mut misfits = split_run(&mut homeless, |misfit| misfit.cell.row, run.end).to_vec();
                for (field, column, times, cells) in &mut columns {
                    let cells = split_run(cells, |cell| cell.row, run.end);
                    if !cells.is_empty() {
                        Filling { field: *field, cells, data, place: &place, misfits: &mut misfits }.fill(
                            column.kind,
                            times,
                            rows.column(column),
                        );
                    }
                }
                if let Some(time) = &time {
                    place.times(rows.column(&time.column), &self.times[run.clone()], time.column.kind);
                }
                for (column, value) in self.job.keys.made(&partition).filter(|(_, value)| value.is_some()) {
                    let values = repeated(column.kind, value.as_deref(), run.len())?;
                    append_array(&values, place.numbers.clone(), rows.column(column))?;
                }
                rows.came_from(self.job.load);
                place.every_row(rows.column(load), std::iter::repeat_n(self.job.load.0, run.len()));
                place.every_row(rows.column(source), std::iter::repeat_n(piece.source.0, run.len()));
                place.every_row(
                    rows.column(offset),
                    batch.offsets[run.clone()].iter().map(|&at| block.source_offset(at) as i64),
                );
                if !misfits.is_empty() {
                    note_misfits(&misfits, batch, share);
                    let (with_extra, objects) = extra::objects(misfits, batch, data)?;
                    let buffer = rows.column(extra);
                    buffer.mark(with_extra.into_iter().map(|row| place.number(row)), place.numbers.end);
                    buffer.texts().extend(objects.iter().map(Vec::as_slice));
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Moves the time field's values to `self.times`. Those that are not times are set aside for `_extra`.
    fn read_times(
        &mut self,
        batch: &mut Batch,
        data: &[u8],
        bindings: &[Option<Binding>],
        time: &TimePlan,
        anchor_micros: i64,
    ) {
        let column = |id: FieldId| bindings[id].as_ref()?.column.as_ref();
        let mut missing = batch.rows();
        if let Some(id) =
            (0..batch.fields.len()).find(|&id| column(id).is_some_and(|column| column.id == time.column.id))
        {
            let zone = if time.column.kind == ColumnType::TimestampTz { self.job.options.zone } else { Zone::UTC };
            let (mut reader, field) =
                (TimeReader::new(time.format.clone(), zone, anchor_micros), &mut batch.fields[id]);
            for cell in field.cells.drain(..) {
                match reader.read(cell.text(data)) {
                    Some(micros) => (self.times[cell.row as usize], missing) = (micros, missing - 1),
                    None => field.shadowed.push(cell),
                }
            }
        }
        if missing == 0 {
            return;
        }
        let rank = |id: FieldId| detect::rank(&column(id)?.name).filter(|&rank| rank < detect::STAND_INS);
        let mut stand_ins: Vec<_> = (0..batch.fields.len()).filter_map(|id| Some((rank(id)?, id))).collect();
        stand_ins.sort_unstable();
        let mut reader = TimeReader::new(TimeFormat::Auto, self.job.options.zone, anchor_micros);
        for cell in stand_ins.into_iter().flat_map(|(_, id)| &batch.fields[id].cells) {
            if self.times[cell.row as usize] == NO_TIME {
                let read = reader.read(cell.text(data)).filter(|micros| detect::LIKELY_MICROS.contains(micros));
                self.times[cell.row as usize] = read.unwrap_or(NO_TIME);
            }
        }
    }
}

/// Takes the items before row `end` off the front of `items`.
fn split_run<'a, T>(items: &mut &'a [T], row: impl Fn(&T) -> u32, end: usize) -> &'a [T] {
    let (run, rest) = items.split_at(items.partition_point(|item| (row(item) as usize) < end));
    *items = rest;
    run
}

fn note_misfits(misfits: &[Misfit], batch: &Batch, share: &mut Share) {
    share.misfits += misfits.len() as u64;
    for path in misfits.iter().map(|misfit| &batch.fields[misfit.field].path) {
        if share.misfit_fields.len() < MAX_REPORTED_FIELDS && !share.misfit_fields.contains(path) {
            share.misfit_fields.push(path.clone());
        }
    }
}

/// Where a run of the batch's rows goes in its row group.
struct Place {
    run: Range<usize>,
    numbers: Range<usize>,
}

impl Place {
    #[inline]
    fn number(&self, row: u32) -> usize {
        self.numbers.start + row as usize - self.run.start
    }

    fn times(&self, buffer: &mut Buffer, micros: &[i64], kind: ColumnType) {
        if kind != ColumnType::Date && !micros.contains(&NO_TIME) {
            return self.every_row(buffer, micros.iter().copied());
        }
        let unit = if kind == ColumnType::Date { Partition::MICROS_PER_DAY } else { 1 };
        let timed = self.numbers.clone().zip(micros).filter(|(_, micros)| **micros != NO_TIME);
        buffer.mark(timed.clone().map(|(number, _)| number), self.numbers.end);
        buffer.words().extend(timed.map(|(_, micros)| micros.div_euclid(unit)));
    }

    fn every_row(&self, buffer: &mut Buffer, words: impl Iterator<Item = i64>) {
        buffer.mark_run(self.numbers.clone());
        buffer.words().extend(words);
    }
}

/// One field's cells on their way into one buffer.
struct Filling<'a> {
    field: FieldId,
    cells: &'a [Cell],
    data: &'a [u8],
    place: &'a Place,
    misfits: &'a mut Vec<Misfit>,
}

impl Filling<'_> {
    fn fill(mut self, kind: ColumnType, times: &mut TimeReader, buffer: &mut Buffer) {
        let (first_misfit, data) = (self.misfits.len(), self.data);
        match kind {
            ColumnType::Text => buffer.texts().extend_from(self.data, self.cells, Cell::span),
            ColumnType::BigInt => self.words(buffer, |cell| bigint(cell, data)),
            ColumnType::Double => self.words(buffer, |cell| double(cell, data).map(|value| value.to_bits() as i64)),
            ColumnType::TimestampTz => self.words(buffer, |cell| times.read_lossless(cell.text(data))),
            ColumnType::Boolean | ColumnType::Integer | ColumnType::Timestamp | ColumnType::Date => {
                self.words(buffer, word(kind, data))
            }
            ColumnType::Numeric { precision, scale } => {
                let numeric = |cell: &Cell| {
                    Exact::parse(cell.text(data)).filter(|_| cell.kind.is_number())?.numeric(precision, scale)
                };
                self.each(numeric, |value| buffer.push_numeric(value));
            }
        }
        let mut misfits = self.misfits[first_misfit..].iter().map(|misfit| misfit.cell.row).peekable();
        if misfits.len() == 0 && self.cells.len() == self.place.run.len() {
            return buffer.mark_run(self.place.numbers.clone());
        }
        let fitted = self.cells.iter().map(|cell| cell.row).filter(|row| misfits.next_if_eq(row).is_none());
        buffer.mark(fitted.map(|row| self.place.number(row)), self.place.numbers.end);
    }

    #[inline(always)]
    fn words(&mut self, buffer: &mut Buffer, convert: impl FnMut(&Cell) -> Option<i64>) {
        let words = buffer.words();
        words.reserve(self.cells.len());
        self.each(convert, |word| words.push(word));
    }

    #[inline(always)]
    fn each<T>(&mut self, mut convert: impl FnMut(&Cell) -> Option<T>, mut push: impl FnMut(T)) {
        for cell in self.cells {
            match convert(cell) {
                Some(value) => push(value),
                None => self.misfits.push(Misfit { field: self.field, cell: *cell }),
            }
        }
    }
}

/// Reads cells as a boolean, an integer, a date or a time without a zone.
pub(super) fn word(kind: ColumnType, data: &[u8]) -> impl FnMut(&Cell) -> Option<i64> {
    let mut times = TimeReader::new(TimeFormat::Auto, Zone::UTC, 0);
    let unit = if kind == ColumnType::Date { Partition::MICROS_PER_DAY } else { 1 };
    move |cell| match kind {
        ColumnType::Boolean => (cell.kind == Kind::Bool).then_some(i64::from(cell.len == 4)),
        ColumnType::Integer => bigint(cell, data).filter(|&value| i32::try_from(value).is_ok()),
        ColumnType::BigInt => bigint(cell, data),
        _ => times.read_lossless(cell.text(data)).filter(|micros| micros % unit == 0).map(|micros| micros / unit),
    }
}

#[inline(always)]
fn bigint(cell: &Cell, data: &[u8]) -> Option<i64> {
    match cell.kind {
        Kind::Int => Some(number::int_at(data, cell.span())),
        Kind::Decimal | Kind::Number => Exact::parse(cell.text(data))?.scaled(0)?.try_into().ok(),
        _ => None,
    }
}

#[inline(always)]
fn double(cell: &Cell, data: &[u8]) -> Option<f64> {
    match cell.kind {
        Kind::Int if cell.len as usize <= number::DOUBLE_DIGITS => Some(number::int_at(data, cell.span()) as f64),
        Kind::Decimal => Some(number::decimal(cell.text(data))),
        Kind::Int | Kind::Number => number::double(cell.text(data)),
        _ => None,
    }
}
