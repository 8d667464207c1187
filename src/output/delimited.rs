//! Rows as `COPY` writes them. Its CSV tells NULL from the empty string.

use std::io::Write;

use logmill_engine::arrow::array::RecordBatch;
use logmill_engine::codec::{CopyFormat, Form, RowWriter};
use logmill_engine::{Column, Rows};

use super::Printer;
use crate::failure::Result;

pub struct Delimited {
    format: CopyFormat,
    unwritten: Vec<u8>,
}

impl Delimited {
    pub fn new(columns: &[Column], mut format: CopyFormat) -> Self {
        format.keeps_nuls = true;
        Self { unwritten: format.opening(columns), format }
    }
}

impl Printer for Delimited {
    fn rows(&mut self, batch: &RecordBatch, rows: &Rows, out: &mut dyn Write) -> Result<()> {
        let writer = RowWriter::new(batch, &rows.columns, &rows.zone, Form::Copy(&self.format))?;
        for row in 0..batch.num_rows() {
            writer.write(row, &mut self.unwritten)?;
            out.write_all(&self.unwritten)?;
            self.unwritten.clear();
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Write) -> Result<()> {
        Ok(out.write_all(&[&self.unwritten, self.format.closing()].concat())?)
    }
}
