//! JSON: an array with one object, on a line of its own, for each row.

use std::collections::HashSet;
use std::io::Write;
use std::ops::Range;

use logmill_engine::arrow::array::{Array, RecordBatch};
use logmill_engine::arrow::datatypes::{DataType, Schema};
use logmill_engine::text::{self, Column, Reader};

use super::Printer;
use crate::failure::{Failure, Result};

pub struct Json {
    /// Each as `"name":`.
    keys: Vec<String>,
    empty: bool,
}

impl Json {
    /// A name that repeats gets `_2`, `_3` and so on, since readers keep only one value for a key.
    pub fn begin(schema: &Schema, out: &mut dyn Write) -> Result<Self> {
        let mut used = HashSet::new();
        let mut keys = Vec::new();
        for field in schema.fields() {
            let (mut key, mut number) = (field.name().clone(), 1);
            while used.contains(&key) || (number > 1 && schema.column_with_name(&key).is_some()) {
                number += 1;
                key = format!("{}_{number}", field.name());
            }
            keys.push(format!("{}:", serde_json::Value::from(key.as_str())));
            used.insert(key);
        }
        out.write_all(b"[")?;
        Ok(Self { keys, empty: true })
    }
}

impl Printer for Json {
    fn rows(&mut self, batch: &RecordBatch, out: &mut dyn Write) -> Result<()> {
        let columns = batch.columns().iter().map(|array| Values::new(array.as_ref())).collect::<Result<Vec<_>>>()?;
        let (mut line, mut scratch) = (Vec::new(), Vec::new());
        for row in 0..batch.num_rows() {
            line.clear();
            line.extend_from_slice(if self.empty { b"\n{" } else { b",\n{" });
            self.empty = false;
            for (index, (key, values)) in self.keys.iter().zip(&columns).enumerate() {
                line.extend((index > 0).then_some(b','));
                line.extend_from_slice(key.as_bytes());
                values.write(row, &mut scratch, &mut line)?;
            }
            line.push(b'}');
            out.write_all(&line)?;
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Write) -> Result<()> {
        Ok(out.write_all(if self.empty { b"]\n" } else { b"\n]\n" })?)
    }
}

struct Values<'a> {
    column: Column<'a>,
    shape: Shape<'a>,
}

enum Shape<'a> {
    Boolean,
    Number,
    String,
    List(Box<Values<'a>>, Reader<'a, Range<usize>>),
}

impl<'a> Values<'a> {
    fn new(array: &'a dyn Array) -> Result<Self> {
        let data_type = match array.data_type() {
            DataType::Dictionary(_, values) => values,
            other => other,
        };
        let shape = match text::lists(array) {
            Some((elements, ranges)) => Shape::List(Box::new(Self::new(elements)?), ranges),
            None if *data_type == DataType::Boolean => Shape::Boolean,
            None if data_type.is_numeric() => Shape::Number,
            None => Shape::String,
        };
        Ok(Self { column: Column::new(array)?, shape })
    }

    fn write(&self, row: usize, text: &mut Vec<u8>, out: &mut Vec<u8>) -> Result<()> {
        if self.column.is_null(row) {
            out.extend_from_slice(b"null");
            return Ok(());
        }
        if let Shape::List(elements, ranges) = &self.shape {
            out.push(b'[');
            for (index, element) in ranges(row).enumerate() {
                out.extend((index > 0).then_some(b','));
                elements.write(element, text, out)?;
            }
            out.push(b']');
            return Ok(());
        }
        text.clear();
        self.column.write(row, text);
        match self.shape {
            Shape::Boolean => out.extend_from_slice(if text == b"t" { b"true" } else { b"false" }),
            // JSON has no NaN or Infinity. They become strings, as in PostgreSQL's `to_json`.
            Shape::Number if text.last().is_some_and(u8::is_ascii_digit) => out.extend_from_slice(text),
            _ => serde_json::to_writer(out, &String::from_utf8_lossy(text)).map_err(Failure::new)?,
        }
        Ok(())
    }
}
