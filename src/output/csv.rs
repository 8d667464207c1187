//! CSV with PostgreSQL's quoting, which tells NULL from the empty string.

use std::io::Write;

use logmill_engine::arrow::array::RecordBatch;
use logmill_engine::arrow::datatypes::Schema;

use super::{Printer, columns};
use crate::failure::Result;

pub struct Csv;

impl Csv {
    pub fn begin(schema: &Schema, out: &mut dyn Write) -> Result<Self> {
        let mut line = Vec::new();
        for (index, field) in schema.fields().iter().enumerate() {
            line.extend((index > 0).then_some(b','));
            let start = line.len();
            line.extend_from_slice(field.name().as_bytes());
            quote(&mut line, start);
        }
        line.push(b'\n');
        out.write_all(&line)?;
        Ok(Self)
    }
}

impl Printer for Csv {
    fn rows(&mut self, batch: &RecordBatch, out: &mut dyn Write) -> Result<()> {
        let columns = columns(batch)?;
        let mut line = Vec::new();
        for row in 0..batch.num_rows() {
            line.clear();
            for (index, column) in columns.iter().enumerate() {
                line.extend((index > 0).then_some(b','));
                if !column.is_null(row) {
                    let start = line.len();
                    column.write(row, &mut line);
                    quote(&mut line, start);
                }
            }
            line.push(b'\n');
            out.write_all(&line)?;
        }
        Ok(())
    }

    fn finish(&mut self, _: &mut dyn Write) -> Result<()> {
        Ok(())
    }
}

/// Quotes `line[start..]` if it needs that. `\.` does, since it would end PostgreSQL's COPY.
fn quote(line: &mut Vec<u8>, start: usize) {
    let value = &line[start..];
    if !matches!(value, b"" | b"\\.") && !value.iter().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r')) {
        return;
    }
    let value = line.split_off(start);
    line.push(b'"');
    for byte in value {
        line.extend((byte == b'"').then_some(b'"'));
        line.push(byte);
    }
    line.push(b'"');
}
