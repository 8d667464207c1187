//! Log formats: where their records end (`framing`), and the scanner that turns a block of them into a [`Batch`].
//!
//! A few scanners serve many formats. `delimited` reads whatever has columns in a row, as `layouts` describes it, and
//! `pattern` whatever a regular expression can. `detect` chooses from a file's first lines.

mod access;
mod container;
mod delimited;
mod detect;
mod documents;
mod framing;
mod json;
mod json_text;
mod layouts;
mod logfmt;
mod otlp;
mod pattern;
mod syslog;
mod text;

use std::fmt;
use std::sync::Arc;

use logmill_catalog::{Context, Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use crate::batch::Batch;
use crate::source::Block;
pub use detect::{Hints, Sample};
pub use framing::Framer;
use framing::{Lines, MultiLine};
pub use json::JsonScanner;

/// A log with ever new keys would otherwise fill the memory with what scanners remember.
pub const MAX_REMEMBERED_FIELDS: usize = 8192;

/// All that it takes to read a source. The ledger keeps it, so that the source is read the same way again.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    /// JSON that is not one record to a line, with the path to the array of records if they are wrapped.
    Documents(Vec<String>),
    Otlp,
    Logfmt,
    Access,
    Delimited(Arc<delimited::Layout>),
    Syslog,
    Container(Arc<container::Layout>),
    Text(text::Starts),
    Pattern(Arc<pattern::Layout>),
}

pub trait Scanner {
    /// Adds a row or a reject for every record of the block. It gets the same `batch` every time.
    fn scan(&mut self, block: &Block, batch: &mut Batch);

    /// A chance to turn the block into other text first.
    fn prepare(&mut self, _block: &mut Block) {}

    /// How many things it remembers. Past a limit, it is replaced with a new one.
    fn size(&self) -> usize {
        0
    }
}

impl Format {
    pub fn stored(&self) -> Result<String> {
        serde_json::to_string(self).internal()
    }

    pub fn from_stored(stored: &str) -> Result<Format> {
        serde_json::from_str(stored)
            .map_err(|_| Error::new(ErrorKind::Damaged, format!("the ledger names an unknown format, {stored}")))
    }

    /// Whether it is what is left when nothing else fits, so that more of the file may yet show a better one.
    pub fn is_unknown(&self) -> bool {
        *self == Format::Text(text::Starts::EveryLine)
    }

    pub fn framer(&self) -> Result<Box<dyn Framer>> {
        Ok(match self {
            Format::Json | Format::Logfmt | Format::Access => Box::new(Lines),
            Format::Documents(path) => Box::new(documents::Walker::new(path)),
            Format::Otlp => Box::new(documents::Walker::new(&[])),
            Format::Delimited(layout) => layout.framer(),
            Format::Syslog => Box::new(MultiLine { starts: syslog::starts_record, written_whole: true }),
            Format::Container(layout) => Box::new(container::Framing(layout.clone())),
            Format::Text(starts) => starts.framer()?,
            Format::Pattern(layout) => layout.starts.framer()?,
        })
    }

    pub fn scanner(&self) -> Result<(Box<dyn Scanner>, Batch)> {
        let mut batch = Batch::default();
        let scanner: Box<dyn Scanner> = match self {
            Format::Json => Box::<json::JsonScanner>::default(),
            Format::Documents(path) => Box::new(documents::DocumentScanner::new(path, None)),
            Format::Otlp => Box::new(documents::DocumentScanner::new(&[], Some(otlp::flatten))),
            Format::Logfmt => Box::<logfmt::LogfmtScanner>::default(),
            Format::Access => Box::new(access::AccessScanner::new(&mut batch)),
            Format::Delimited(layout) => Box::new(delimited::DelimitedScanner::new(layout.clone(), &mut batch)),
            Format::Syslog => Box::new(syslog::SyslogScanner::new(&mut batch)),
            Format::Container(layout) => Box::new(container::ContainerScanner::new(layout.clone(), &mut batch)),
            Format::Text(starts) => Box::new(text::TextScanner::new(starts, &mut batch)?),
            Format::Pattern(layout) => Box::new(pattern::PatternScanner::new(layout, &mut batch)?),
        };
        batch.own_fields = batch.fields.len();
        Ok((scanner, batch))
    }

    /// The rows and the rejects that it makes of a file's first lines.
    fn trial(&self, head: &[u8]) -> (usize, usize) {
        let Ok((mut scanner, mut batch)) = self.scanner() else { return (0, 0) };
        scan(&mut *scanner, &mut Block::of(head), &mut batch);
        (batch.rows(), batch.rejected.len())
    }
}

/// Its name in the `format` option and in reports.
impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Format::Json | Format::Documents(_) => "json",
            Format::Otlp => "otlp",
            Format::Logfmt => "logfmt",
            Format::Access => "access",
            Format::Delimited(layout) => &layout.name,
            Format::Syslog => "syslog",
            Format::Container(layout) if layout.docker => "docker",
            Format::Container(_) => "cri",
            Format::Text(_) => "text",
            Format::Pattern(layout) if layout.is_access => "log_format",
            Format::Pattern(_) => "pattern",
        })
    }
}

/// Replaces the batch's rows with those of `block`.
pub fn scan(scanner: &mut dyn Scanner, block: &mut Block, batch: &mut Batch) {
    if block.overlong {
        batch.begin(block);
        batch.reject(0, 0..block.content().len(), Block::OVERLONG.to_owned());
    } else {
        scanner.prepare(block);
        batch.begin(block);
        scanner.scan(block, batch);
    }
    batch.finish(block);
}

/// Where the next record starts from `at` on. Blank lines, byte-order marks and the NULs that copytruncate leaves are
/// not records.
#[inline(always)]
fn first_record(block: &Block, mut at: usize) -> Option<usize> {
    let content = block.content();
    loop {
        match content.get(at..)? {
            [] => return None,
            [b' ' | b'\t' | b'\r' | b'\n' | 0, ..] => at += 1,
            [0xEF, 0xBB, 0xBF, ..] => at += 3,
            _ => return Some(at),
        }
    }
}

/// `data` is padded, so there is always a newline to find.
#[inline]
fn line_end(data: &[u8], at: usize) -> usize {
    at + memchr::memchr(b'\n', &data[at..]).unwrap_or(0)
}

#[cfg(test)]
mod tests;
