//! The rows of `COPY … FROM`, as text.

use std::io::{BufRead, Read};

use super::binary::text_of;
use super::{BINARY_SIGNATURE, CopyFormat, Layout};
use crate::{Error, ErrorKind, Result, Type};

const MAX_ROW_BYTES: usize = 64 << 20;

pub struct RowReader<'a, R> {
    input: R,
    format: &'a CopyFormat,
    types: &'a [Type],
    line: Vec<u8>,
    field: Vec<u8>,
    /// The lines, or binary rows, read so far.
    pub count: u64,
}

impl<'a, R: BufRead> RowReader<'a, R> {
    pub fn new(input: R, format: &'a CopyFormat, types: &'a [Type]) -> Result<Self> {
        let mut reader = RowReader { input, format, types, line: Vec::new(), field: Vec::new(), count: 0 };
        if format.layout == Layout::Binary {
            if reader.exactly(BINARY_SIGNATURE.len() + 4)? != [BINARY_SIGNATURE, &[0; 4]].concat() {
                return Err(malformed("COPY file signature not recognized"));
            }
            reader.length()?.map(|extension| reader.exactly(extension).map(drop)).transpose()?;
        } else if format.header {
            reader.next(|_, _| ())?;
        }
        Ok(reader)
    }

    /// Gives `take` the place and the value of each field of the next row, and says how many it has. `None` at the end.
    pub fn next(&mut self, mut take: impl FnMut(usize, Option<&str>)) -> Result<Option<usize>> {
        if self.format.layout == Layout::Binary {
            return self.binary_row(take);
        }
        self.line.clear();
        if !self.more()? || self.line.trim_ascii_end() == b"\\." {
            return Ok(None);
        }
        let (mut at, mut fields) = (0, 0);
        loop {
            self.field.clear();
            let start = at;
            at = if self.format.layout == Layout::Csv { self.csv_field(at)? } else { self.text_field(at)? };
            let text = (self.line[start..at] != *self.format.null.as_bytes()).then(|| str::from_utf8(&self.field));
            take(fields, text.transpose().map_err(|_| Error::not_utf8())?);
            fields += 1;
            match self.line[at..] {
                [] | [b'\n'] | [b'\r', b'\n'] => return Ok(Some(fields)),
                [b'\r', ..] => return Err(malformed("literal carriage return found in data")),
                _ => at += 1,
            }
        }
    }

    /// Adds a line to the row.
    fn more(&mut self) -> Result<bool> {
        let room = (MAX_ROW_BYTES + 1 - self.line.len()) as u64;
        let read = (&mut self.input).take(room).read_until(b'\n', &mut self.line)?;
        self.count += u64::from(read > 0);
        if self.line.len() > MAX_ROW_BYTES { Err(too_long()) } else { Ok(read > 0) }
    }

    /// The next byte of a field that is not over.
    fn within(&mut self, at: &mut usize, what: &str) -> Result<u8> {
        if *at == self.line.len() && !self.more()? {
            return Err(malformed(&format!("unterminated {what}")));
        }
        *at += 1;
        Ok(self.line[*at - 1])
    }

    /// Copies bytes up to a `mark` or the field's end, and says which it was.
    fn plain(&mut self, at: &mut usize, mark: u8) -> bool {
        let rest = &self.line[*at..];
        let length = rest
            .iter()
            .position(|byte| [self.format.delimiter, mark, b'\n', b'\r'].contains(byte))
            .unwrap_or(rest.len());
        self.field.extend_from_slice(&rest[..length]);
        let is_mark = rest.get(length) == Some(&mark);
        *at += length + usize::from(is_mark);
        is_mark
    }

    fn text_field(&mut self, mut at: usize) -> Result<usize> {
        while self.plain(&mut at, b'\\') {
            let (radix, skip, most) = if self.line.get(at) == Some(&b'x') { (16, 1, 2) } else { (8, 0, 3) };
            let digits = self.line[at + skip..].iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
            let (count, code) = digits.fold((0, 0), |(count, code), digit| (count + 1, code * radix + digit));
            if count > 0 {
                at += skip + count;
                self.field.push(code as u8);
                continue;
            }
            let byte = self.within(&mut at, "escape")?;
            self.field
                .push(b"btnvfr".iter().position(|letter| *letter == byte).map_or(byte, |at| b"\x08\t\n\x0b\x0c\r"[at]));
            if byte == b'\n' {
                self.more()?;
            }
        }
        Ok(at)
    }

    fn csv_field(&mut self, mut at: usize) -> Result<usize> {
        let (quote, escape) = (self.format.quote, self.format.escape);
        while self.plain(&mut at, quote) {
            loop {
                match self.within(&mut at, "CSV quoted field")? {
                    byte if byte == escape && self.line.get(at).is_some_and(|next| [quote, escape].contains(next)) => {
                        at += 1
                    }
                    byte if byte == quote => break,
                    _ => {}
                }
                self.field.push(self.line[at - 1]);
            }
        }
        Ok(at)
    }

    fn binary_row(&mut self, mut take: impl FnMut(usize, Option<&str>)) -> Result<Option<usize>> {
        if self.input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        self.count += 1;
        let count = self.exactly(2)?;
        let Ok(fields) = usize::try_from(i16::from_be_bytes([count[0], count[1]])) else { return Ok(None) };
        for (at, kind) in self.types.iter().enumerate().take(fields) {
            let text = self.length()?.map(|length| text_of(self.exactly(length)?, kind, true)).transpose()?;
            take(at, text.as_deref());
        }
        Ok(Some(fields))
    }

    /// `None` for NULL.
    fn length(&mut self) -> Result<Option<usize>> {
        let bytes = self.exactly(4)?;
        Ok(i32::from_be_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]).try_into().ok())
    }

    fn exactly(&mut self, length: usize) -> Result<&[u8]> {
        self.field.clear();
        let wanted = (length <= MAX_ROW_BYTES).then_some(length as u64).ok_or_else(too_long)?;
        let is_whole = (&mut self.input).take(wanted).read_to_end(&mut self.field)? == length;
        if is_whole { Ok(&self.field) } else { Err(malformed("unexpected end of COPY data")) }
    }

    /// Waits for the end of the data, which a client may yet call off.
    pub fn finish(&mut self) -> Result<()> {
        Ok(std::io::copy(&mut self.input, &mut std::io::sink()).map(drop)?)
    }
}

fn malformed(why: &str) -> Error {
    Error::sql("22P04", why)
}

fn too_long() -> Error {
    Error::new(ErrorKind::Limit, "a row of COPY is over 64 MiB")
}
