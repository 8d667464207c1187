//! What a load does to records before they have columns: its `WHERE`, the `ON LOAD` masks, and `drop_fields`.
//!
//! Fields have no types yet, so an expression sees each value as what it is in its own record. Its result for a
//! record then never depends on the records around it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{
    ArrayRef, AsArray, BooleanArray, Date32Array, Float64Array, Int64Array, NullArray, StringViewArray,
    TimestampMicrosecondArray,
};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use logmill_catalog::{Column, ColumnType, Context, Error, ErrorKind, Partition, Result};

use crate::batch::{Batch, Cell, FieldId, Kind};
use crate::schema::{Schema, column_name};
use crate::source::Block;
use crate::time::{TimeFormat, TimeReader, Zone, detect};
use crate::{UTC, number};

/// SQL over a record's fields.
pub trait Expression: Sync {
    /// The columns that it reads.
    fn columns(&self) -> &[String];

    /// `values` has an array for each column. Their types can differ from call to call.
    fn evaluate(&self, values: Vec<ArrayRef>, rows: usize) -> Result<ArrayRef>;
}

#[derive(Default)]
pub struct Rules {
    filter: Option<Box<dyn Expression>>,
    /// Whether each of the filter's columns was ever found in a record.
    found: Vec<AtomicBool>,
    masks: Vec<(Column, Box<dyn Expression>)>,
    dropped: Vec<glob::Pattern>,
}

impl Rules {
    /// `drop_fields` is a list of names with commas between them, in which `*` stands for anything.
    pub fn new(
        filter: Option<Box<dyn Expression>>,
        masks: Vec<(Column, Box<dyn Expression>)>,
        drop_fields: Option<&String>,
    ) -> Result<Rules> {
        let invalid = |cause| {
            Error::new(ErrorKind::InvalidOption, format!("drop_fields must be names with commas between them: {cause}"))
        };
        let patterns =
            drop_fields.iter().flat_map(|list| list.split(',')).map(str::trim).filter(|name| !name.is_empty());
        let dropped =
            patterns.map(|name| glob::Pattern::new(&name.to_lowercase()).map_err(invalid)).collect::<Result<_>>()?;
        let found = filter.iter().flat_map(|filter| filter.columns()).map(|_| AtomicBool::new(false)).collect();
        Ok(Rules { filter, found, masks, dropped })
    }

    /// Also drops the fields of the columns that `drop_fields` names, which may have been renamed.
    pub fn with_columns(mut self, columns: &[Column]) -> Rules {
        let named = columns.iter().filter(|column| self.drops(&column.name)).filter_map(|column| column.field.as_ref());
        let paths: Vec<_> =
            named.flat_map(|path| glob::Pattern::new(&glob::Pattern::escape(&path.to_lowercase()))).collect();
        self.dropped.extend(paths);
        self
    }

    pub(crate) fn never_found(&self) -> impl Iterator<Item = &String> {
        let columns = self.filter.iter().flat_map(|filter| filter.columns());
        columns.zip(&self.found).filter(|(_, found)| !found.load(Ordering::Relaxed)).map(|(name, _)| name)
    }

    pub(crate) fn apply(
        &self,
        batch: &mut Batch,
        block: &mut Block,
        schema: &Schema,
        zone: Zone,
        anchor_micros: i64,
    ) -> Result<()> {
        if let Some(filter) = self.filter.as_ref().filter(|_| batch.rows() > 0) {
            let records = Records::new(batch, block.all(), schema, zone, anchor_micros)?;
            let operands = filter.columns().iter().map(|name| records.named(name)).collect::<Result<Vec<_>>>()?;
            for (operand, found) in operands.iter().zip(&self.found) {
                found.fetch_or(operand.is_found, Ordering::Relaxed);
            }
            let mut groups = vec![Batch::DROPPED; batch.rows()];
            evaluate(&**filter, &operands, batch.rows(), |rows, results| {
                let results = cast(&results, &DataType::Boolean).internal()?;
                rows.iter()
                    .zip(results.as_boolean())
                    .filter(|(_, kept)| *kept == Some(true))
                    .for_each(|(&row, _)| groups[row] = 0);
                Ok(())
            })?;
            if groups.contains(&Batch::DROPPED) {
                batch.regroup(&groups, 1);
            }
        }
        if !self.masks.is_empty() && batch.rows() > 0 {
            self.mask(batch, block, schema, zone, anchor_micros)?;
        }
        for field in batch.fields.iter_mut().filter(|field| !self.dropped.is_empty() && self.drops(&field.path)) {
            (field.cells, field.shadowed, field.promised) = (Vec::new(), Vec::new(), None);
        }
        Ok(())
    }

    /// A pattern can match a field's path or its column's name, or those of an object around it.
    fn drops(&self, path: &str) -> bool {
        with_parents(path)
            .flat_map(|path| [path.to_lowercase(), column_name(path)])
            .any(|name| self.dropped.iter().any(|pattern| pattern.matches(&name)))
    }

    /// Every mask sees the values as they were in the record.
    fn mask(
        &self,
        batch: &mut Batch,
        block: &mut Block,
        schema: &Schema,
        zone: Zone,
        anchor_micros: i64,
    ) -> Result<()> {
        let own: Vec<_> =
            self.masks.iter().map(|(column, _)| column.field.as_ref().map(|path| batch.field(path))).collect();
        let (records, mut masked) = (Records::new(batch, block.all(), schema, zone, anchor_micros)?, Vec::new());
        for ((column, mask), own) in self.masks.iter().zip(own) {
            // `Email` and `email.work` would get columns of their own, so they are masked like `email`.
            let name = column_name(column.field.as_ref().unwrap_or(&column.name));
            let is_alike = |id: &FieldId| with_parents(&batch.fields[*id].path).any(|path| column_name(path) == name);
            for id in (0..batch.fields.len()).filter(|id| Some(*id) == own || is_alike(id)) {
                let operand = |name: &String| {
                    if *name == column.name {
                        records.operand(Some(id), false, column.kind == ColumnType::Text)
                    } else {
                        records.named(name)
                    }
                };
                let mut values = Vec::new();
                evaluate(
                    &**mask,
                    &mask.columns().iter().map(operand).collect::<Result<Vec<_>>>()?,
                    batch.rows(),
                    |rows, results| {
                        let is_typed = results.data_type().is_numeric() || *results.data_type() == DataType::Boolean;
                        let texts = cast(&results, &DataType::Utf8View).internal()?;
                        values.extend(
                            rows.iter()
                                .zip(texts.as_string_view())
                                .filter_map(|(&row, text)| Some((row as u32, text?.to_owned(), is_typed))),
                        );
                        Ok(())
                    },
                )?;
                let had_value = |row: u32| batch.fields[id].cells.binary_search_by_key(&row, |cell| cell.row).is_ok();
                values.retain(|(row, ..)| Some(id) == own || had_value(*row));
                values.sort_by_key(|(row, ..)| *row);
                masked.push((id, values));
            }
        }
        for (id, values) in masked {
            let cell = |(row, text, is_typed): (u32, String, bool)| {
                let kind = if is_typed { Kind::of_bare(text.as_bytes()) } else { Kind::Text };
                Cell { row, start: block.append(text.as_bytes()) as u32, len: text.len() as u32, kind }
            };
            // The earlier value of a repeated key must not reach `_extra` unmasked.
            (batch.fields[id].cells, batch.fields[id].shadowed) = (values.into_iter().map(cell).collect(), Vec::new());
        }
        Ok(())
    }
}

fn with_parents(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('.').map(|(dot, _)| &path[..dot]).chain([path])
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Class {
    Null,
    Bool,
    Int,
    Double,
    Text,
    Time,
    Day,
}

/// One column of an expression, with a value for each row of the batch.
struct Operand<'a> {
    is_found: bool,
    classes: Vec<Class>,
    words: Vec<i64>,
    texts: Vec<&'a [u8]>,
}

/// A batch, as expressions see it.
struct Records<'a> {
    batch: &'a Batch,
    data: &'a [u8],
    schema: &'a Schema<'a>,
    time_field: Option<FieldId>,
    time_format: TimeFormat,
    zone: Zone,
    anchor_micros: i64,
}

impl<'a> Records<'a> {
    fn new(batch: &'a Batch, data: &'a [u8], schema: &'a Schema<'a>, zone: Zone, anchor_micros: i64) -> Result<Self> {
        let (time_field, time_format) = schema.field_for_filter(None, batch, data)?;
        Ok(Records { batch, data, schema, time_field, time_format, zone, anchor_micros })
    }

    fn named(&self, name: &str) -> Result<Operand<'a>> {
        let is_day = name == Partition::COLUMN;
        self.operand(
            if is_day { self.time_field } else { self.schema.field_for_filter(Some(name), self.batch, self.data)?.0 },
            is_day,
            false,
        )
    }

    fn operand(&self, field: Option<FieldId>, is_day: bool, as_text: bool) -> Result<Operand<'a>> {
        let rows = self.batch.rows();
        let mut operand = Operand {
            is_found: field.is_some(),
            classes: vec![Class::Null; rows],
            words: vec![0; rows],
            texts: vec![&[]; rows],
        };
        let Some(id) = field else { return Ok(operand) };
        let format = (field == self.time_field)
            .then(|| detect::date_order(&self.batch.fields[id], self.data, &self.time_format))
            .transpose()?;
        let mut times = format.map(|format| TimeReader::new(format, self.zone, self.anchor_micros));
        for cell in &self.batch.fields[id].cells {
            let (row, text) = (cell.row as usize, cell.text(self.data));
            operand.texts[row] = text;
            (operand.classes[row], operand.words[row]) = match times.as_mut().map(|times| times.read(text)) {
                Some(Some(micros)) if is_day => (Class::Day, micros.div_euclid(Partition::MICROS_PER_DAY)),
                Some(Some(micros)) => (Class::Time, micros),
                Some(None) => (Class::Null, 0),
                None => classify(cell.kind, text).filter(|_| !as_text).unwrap_or((Class::Text, 0)),
            };
        }
        Ok(operand)
    }
}

/// Rows whose values have the same classes are evaluated together, and given to `take`. NULL goes with any class.
fn evaluate(
    expression: &dyn Expression,
    operands: &[Operand],
    rows: usize,
    mut take: impl FnMut(&[usize], ArrayRef) -> Result<()>,
) -> Result<()> {
    let mut waiting: Vec<usize> = (0..rows).collect();
    while !waiting.is_empty() {
        let (mut together, mut classes) = (waiting.clone(), Vec::new());
        for operand in operands {
            let class = together
                .iter()
                .map(|&row| operand.classes[row])
                .find(|&class| class != Class::Null)
                .unwrap_or(Class::Null);
            together.retain(|&row| [Class::Null, class].contains(&operand.classes[row]));
            classes.push(class);
        }
        let values = operands.iter().zip(classes).map(|(operand, class)| operand.array(class, &together)).collect();
        take(&together, expression.evaluate(values, together.len())?)?;
        let mut done = together.into_iter().peekable();
        waiting.retain(|row| done.next_if_eq(row).is_none());
    }
    Ok(())
}

fn classify(kind: Kind, text: &[u8]) -> Option<(Class, i64)> {
    let double = |value: f64| (Class::Double, value.to_bits() as i64);
    match kind {
        Kind::Bool => Some((Class::Bool, i64::from(text.len() == 4))),
        Kind::Int => Some((Class::Int, number::int(text))),
        Kind::Decimal => Some(double(number::decimal(text))),
        Kind::Number => {
            let text = str::from_utf8(text).ok()?;
            text.parse().map(|int| (Class::Int, int)).or_else(|_| text.parse().map(double)).ok()
        }
        Kind::Text | Kind::Json => None,
    }
}

impl Operand<'_> {
    fn array(&self, class: Class, rows: &[usize]) -> ArrayRef {
        let rows = rows.iter().map(|&row| (self.classes[row] != Class::Null).then_some(row));
        let words = rows.clone().map(|row| row.map(|row| self.words[row]));
        match class {
            Class::Null => Arc::new(NullArray::new(rows.len())),
            Class::Bool => Arc::new(words.map(|word| word.map(|word| word != 0)).collect::<BooleanArray>()),
            Class::Int => Arc::new(words.collect::<Int64Array>()),
            Class::Double => {
                Arc::new(words.map(|word| word.map(|bits| f64::from_bits(bits as u64))).collect::<Float64Array>())
            }
            Class::Time => Arc::new(words.collect::<TimestampMicrosecondArray>().with_timezone(UTC)),
            Class::Day => Arc::new(words.map(|word| word.map(|day| day as i32)).collect::<Date32Array>()),
            Class::Text => {
                Arc::new(rows.map(|row| simdutf8::basic::from_utf8(self.texts[row?]).ok()).collect::<StringViewArray>())
            }
        }
    }
}
