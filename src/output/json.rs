//! JSON: an array with one object, on a line of its own, for each row.

use std::collections::HashSet;
use std::io::Write;

use logmill_engine::arrow::array::{ArrayRef, AsArray, ListArray, RecordBatch};
use logmill_engine::{Column, Rows, Type, codec};

use super::Printer;
use crate::failure::{Failure, Result};

pub struct Json {
    /// Each as `"name":`.
    keys: Vec<String>,
    empty: bool,
}

impl Json {
    /// A name that repeats gets `_2`, `_3` and so on, since readers keep only one value for a key.
    pub fn new(columns: &[Column]) -> Self {
        let mut used = HashSet::new();
        let mut keys = Vec::new();
        for field in columns {
            let (mut key, mut number) = (field.name.clone(), 1);
            while used.contains(&key) || (number > 1 && columns.iter().any(|column| column.name == key)) {
                number += 1;
                key = format!("{}_{number}", field.name);
            }
            keys.push(format!("{}:", serde_json::Value::from(key.as_str())));
            used.insert(key);
        }
        Self { keys, empty: true }
    }
}

impl Printer for Json {
    fn rows(&mut self, batch: &RecordBatch, rows: &Rows, out: &mut dyn Write) -> Result<()> {
        let columns = batch
            .columns()
            .iter()
            .zip(&rows.columns)
            .map(|(array, column)| Values::new(array, &column.kind, rows))
            .collect::<Result<Vec<_>>>()?;
        let (mut line, mut scratch) = (Vec::new(), Vec::new());
        for row in 0..batch.num_rows() {
            line.clear();
            line.extend_from_slice(if self.empty { b"[\n{" } else { b",\n{" });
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
        Ok(out.write_all(if self.empty { b"[]\n" } else { b"\n]\n" })?)
    }
}

struct Values<'a> {
    column: codec::Printer<'a>,
    shape: Shape<'a>,
}

enum Shape<'a> {
    Boolean,
    Number,
    String,
    List(Box<Values<'a>>, &'a ListArray),
}

impl<'a> Values<'a> {
    fn new(array: &'a ArrayRef, kind: &'a Type, rows: &'a Rows) -> Result<Self> {
        let shape = match kind {
            Type::Array(element) => {
                Shape::List(Box::new(Self::new(array.as_list::<i32>().values(), element, rows)?), array.as_list())
            }
            Type::Bool => Shape::Boolean,
            _ if kind.is_number() || *kind == Type::Oid => Shape::Number,
            _ => Shape::String,
        };
        Ok(Self { column: codec::Printer::new(array, kind, &rows.zone)?, shape })
    }

    fn write(&self, row: usize, text: &mut Vec<u8>, out: &mut Vec<u8>) -> Result<()> {
        if self.column.is_null(row) {
            out.extend_from_slice(b"null");
            return Ok(());
        }
        if let Shape::List(elements, lists) = &self.shape {
            out.push(b'[');
            for (index, element) in
                (lists.value_offsets()[row] as usize..lists.value_offsets()[row + 1] as usize).enumerate()
            {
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
