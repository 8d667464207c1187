//! The `WHERE` of a load.
//!
//! It runs before fields have types, so each value is compared as what it is in its own record. The result for a
//! record then never depends on the records around it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{
    ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, NullArray, StringViewArray,
    TimestampMicrosecondArray,
};
use logmill_catalog::{Partition, Result};

use crate::batch::{Batch, Cell, Kind};
use crate::schema::Schema;
use crate::time::{TimeFormat, TimeReader, Zone, detect};
use crate::{UTC, number};

pub trait Filter: Sync {
    /// The columns that it reads.
    fn columns(&self) -> &[String];

    /// `values` has an array for each column. Their types can differ from call to call.
    fn test(&self, values: Vec<ArrayRef>, rows: usize) -> Result<BooleanArray>;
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

/// One column of the filter, with a value for each row of the batch.
struct Operand<'a> {
    classes: Vec<Class>,
    words: Vec<i64>,
    texts: Vec<&'a [u8]>,
}

pub(crate) struct Sieve<'a> {
    pub filter: &'a dyn Filter,
    /// Whether each of its columns was ever found in a record.
    found: Vec<AtomicBool>,
}

impl<'a> Sieve<'a> {
    pub fn new(filter: &'a dyn Filter) -> Self {
        Sieve { filter, found: filter.columns().iter().map(|_| AtomicBool::new(false)).collect() }
    }

    pub fn never_found(&self) -> impl Iterator<Item = &String> {
        self.filter
            .columns()
            .iter()
            .zip(&self.found)
            .filter(|(_, found)| !found.load(Ordering::Relaxed))
            .map(|(name, _)| name)
    }

    /// Drops the rows that the filter does not keep.
    pub fn apply(&self, batch: &mut Batch, data: &[u8], schema: &Schema, zone: Zone, anchor_micros: i64) -> Result<()> {
        let rows = batch.rows();
        let (time_field, format) = schema.field_for_filter(None, batch, data)?;
        let mut operands = Vec::new();
        for (name, found) in self.filter.columns().iter().zip(&self.found) {
            let is_day = name == Partition::COLUMN;
            let field = if is_day { time_field } else { schema.field_for_filter(Some(name), batch, data)?.0 };
            found.fetch_or(field.is_some(), Ordering::Relaxed);
            let mut operand =
                Operand { classes: vec![Class::Null; rows], words: vec![0; rows], texts: vec![&[]; rows] };
            if let Some(id) = field {
                let format = if field == time_field {
                    detect::date_order(&batch.fields[id], data, &format)?
                } else {
                    TimeFormat::Auto
                };
                let mut times = TimeReader::new(format, zone, anchor_micros);
                for cell in &batch.fields[id].cells {
                    let (row, text) = (cell.row as usize, cell.text(data));
                    operand.texts[row] = text;
                    (operand.classes[row], operand.words[row]) = match (field == time_field).then(|| times.read(text)) {
                        Some(Some(micros)) if is_day => (Class::Day, micros.div_euclid(Partition::MICROS_PER_DAY)),
                        Some(Some(micros)) => (Class::Time, micros),
                        Some(None) => (Class::Null, 0),
                        None => classify(cell, text, &mut times),
                    };
                }
            }
            operands.push(operand);
        }

        // Rows whose values have the same classes are tested together. NULL goes with any class.
        let mut groups = vec![Batch::DROPPED; rows];
        let mut waiting: Vec<usize> = (0..rows).collect();
        while !waiting.is_empty() {
            let class =
                |operand: &Operand| waiting.iter().map(|&row| operand.classes[row]).find(|&class| class != Class::Null);
            let mut classes = Vec::new();
            let mut tested = waiting.clone();
            for operand in &operands {
                let usual = class(operand).unwrap_or(Class::Null);
                classes.push(Some(operand.classes[waiting[0]]).filter(|&class| class != Class::Null).unwrap_or(usual));
                tested.retain(|&row| [Class::Null, classes[classes.len() - 1]].contains(&operand.classes[row]));
            }
            let values = operands.iter().zip(classes).map(|(operand, class)| operand.array(class, &tested)).collect();
            for (&row, kept) in tested.iter().zip(&self.filter.test(values, tested.len())?) {
                groups[row] = if kept == Some(true) { 0 } else { Batch::DROPPED };
            }
            let mut tested = tested.into_iter().peekable();
            waiting.retain(|row| tested.next_if_eq(row).is_none());
        }
        if groups.contains(&Batch::DROPPED) {
            batch.regroup(&groups, 1);
        }
        Ok(())
    }
}

fn classify(cell: &Cell, text: &[u8], times: &mut TimeReader) -> (Class, i64) {
    let double = |value: f64| (Class::Double, value.to_bits() as i64);
    let typed = match cell.kind {
        Kind::Bool => Some((Class::Bool, i64::from(text.len() == 4))),
        Kind::Int => Some((Class::Int, number::int(text))),
        Kind::Decimal => Some(double(number::decimal(text))),
        Kind::Number => {
            let text = str::from_utf8(text).unwrap_or_default();
            text.parse().map(|int| (Class::Int, int)).or_else(|_| text.parse().map(double)).ok()
        }
        Kind::Text => times.read_certain(text).map(|micros| (Class::Time, micros)),
        Kind::Json => None,
    };
    typed.unwrap_or((Class::Text, 0))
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
