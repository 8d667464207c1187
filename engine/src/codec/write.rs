//! Rows for a client or a file.

use datafusion::arrow::array::RecordBatch;
use logmill_values::time::Zone;

use super::binary::Encoder;
use super::text::{Printer, show_nuls};
use super::{BINARY_SIGNATURE, CopyFormat, Layout};
use crate::{Column, Result};

#[derive(Clone, Copy)]
pub enum Form<'a> {
    /// The body of a DataRow message, with whether each column is binary.
    Wire(&'a [bool]),
    Copy(&'a CopyFormat),
}

/// Writes the rows of one batch.
pub struct RowWriter<'a>(Fields<'a>);

enum Fields<'a> {
    Counted(Vec<Encoder<'a>>),
    Separated(Vec<Printer<'a>>, &'a CopyFormat),
}

impl<'a> RowWriter<'a> {
    pub fn new(batch: &'a RecordBatch, columns: &'a [Column], zone: &'a Zone, form: Form<'a>) -> Result<Self> {
        let arrays = batch.columns().iter().zip(columns);
        Ok(RowWriter(match form {
            Form::Copy(format) if format.layout != Layout::Binary => Fields::Separated(
                arrays.map(|(array, column)| Printer::new(array, &column.kind, zone)).collect::<Result<_>>()?,
                format,
            ),
            _ => {
                let is_binary = |at: usize| if let Form::Wire(binary) = form { binary[at] } else { true };
                Fields::Counted(
                    arrays
                        .enumerate()
                        .map(|(at, (array, column))| Encoder::new(array, &column.kind, zone, is_binary(at)))
                        .collect::<Result<_>>()?,
                )
            }
        }))
    }

    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        match &self.0 {
            Fields::Counted(encoders) => {
                out.extend_from_slice(&(encoders.len() as i16).to_be_bytes());
                return encoders.iter().try_for_each(|encoder| encoder.write(row, out));
            }
            Fields::Separated(printers, format) => format.line(printers.len(), format.quotes_all, out, |at, out| {
                (!printers[at].is_null(row)).then(|| printers[at].write(row, out)).is_some()
            }),
        }
        Ok(())
    }
}

impl CopyFormat {
    /// What comes before the rows.
    pub fn opening(&self, columns: &[Column]) -> Vec<u8> {
        let mut out = Vec::new();
        if self.layout == Layout::Binary {
            // No flags, and no extension.
            out.extend(BINARY_SIGNATURE.iter().chain(&[0; 8]));
        } else if self.header {
            self.line(columns.len(), false, &mut out, |at, out| {
                out.extend(columns[at].name.bytes());
                true
            });
        }
        out
    }

    pub fn closing(&self) -> &'static [u8] {
        if self.layout == Layout::Binary { &[0xff, 0xff] } else { &[] }
    }

    /// `write` appends a field, or says that it is NULL.
    #[inline]
    fn line(&self, fields: usize, quotes_all: bool, out: &mut Vec<u8>, write: impl Fn(usize, &mut Vec<u8>) -> bool) {
        let marks = if self.layout == Layout::Csv { [self.delimiter, self.quote] } else { [self.delimiter, b'\\'] };
        for at in 0..fields {
            if at > 0 {
                out.push(self.delimiter);
            }
            let start = out.len();
            if !write(at, out) {
                out.extend_from_slice(self.null.as_bytes());
                continue;
            }
            let field = &out[start..];
            // Without a branch for each byte, so that the compiler tests many at once.
            let is_plain = !field
                .iter()
                .fold(false, |found, &byte| found | (byte <= b'\r') | (byte == marks[0]) | (byte == marks[1]));
            let is_taken = self.layout == Layout::Csv
                && (quotes_all || field == self.null.as_bytes() || (fields == 1 && field == b"\\."));
            if !is_plain || is_taken {
                self.protect(out, start, is_taken);
            }
        }
        out.push(b'\n');
    }

    fn protect(&self, out: &mut Vec<u8>, start: usize, must_quote: bool) {
        if !self.keeps_nuls {
            show_nuls(out, start);
        }
        let field = out.split_off(start);
        if self.layout == Layout::Text {
            return field.into_iter().for_each(|byte| {
                match b"\x08\t\n\x0b\x0c\r".iter().position(|control| *control == byte) {
                    Some(at) => out.extend([b'\\', b"btnvfr"[at]]),
                    None => {
                        out.extend([b'\\', self.delimiter].contains(&byte).then_some(b'\\').into_iter().chain([byte]))
                    }
                }
            });
        }
        let quote = (must_quote || field.iter().any(|byte| [self.delimiter, self.quote, b'\n', b'\r'].contains(byte)))
            .then_some(self.quote);
        let escaped = |byte| {
            (quote.is_some() && [self.quote, self.escape].contains(&byte))
                .then_some(self.escape)
                .into_iter()
                .chain([byte])
        };
        out.extend(quote.into_iter().chain(field.into_iter().flat_map(escaped)).chain(quote));
    }
}
