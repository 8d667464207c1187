//! Log formats: which one a file has, and the scanner that turns its blocks into a [`Batch`].

mod access;
mod json;
mod json_text;

use std::fmt;

use crate::batch::Batch;
use crate::source::Block;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Format {
    Json,
    Access,
}

pub trait Scanner {
    /// Adds a row or a reject for every record of the block. It gets the same `batch` every time.
    fn scan(&mut self, block: &Block, batch: &mut Batch);

    /// How many things it remembers. Past a limit, it is replaced with a new one.
    fn size(&self) -> usize {
        0
    }
}

impl Format {
    pub const NAMES: &str = "auto, json or access";

    pub fn parse(name: &str) -> Option<Format> {
        match name.to_ascii_lowercase().as_str() {
            "json" | "jsonl" | "ndjson" => Some(Format::Json),
            "access" | "combined" | "common" | "clf" | "apache" | "nginx" => Some(Format::Access),
            _ => None,
        }
    }

    /// The format that reads the most of a file's first lines, if any reads one.
    pub fn detect(head: &[u8]) -> Option<Format> {
        let json = head.split(|&byte| byte == b'\n').filter(|line| line.trim_ascii_start().starts_with(b"{")).count();
        if json * 2 > memchr::memchr_iter(b'\n', head).count() {
            return Some(Format::Json);
        }
        match (json, Format::Access.rows_in(head)) {
            (0, 0) => None,
            (json, access) if json >= access => Some(Format::Json),
            _ => Some(Format::Access),
        }
    }

    /// How many rows it makes of a file's first lines.
    pub fn rows_in(&self, head: &[u8]) -> usize {
        let (mut scanner, mut batch) = self.scanner();
        scan(&mut *scanner, &mut Block::of(head), &mut batch);
        batch.rows()
    }

    /// How much of `bytes`, which start with a record, is records that nothing after them can change.
    pub fn whole_records(&self, bytes: &[u8]) -> usize {
        memchr::memrchr(b'\n', bytes).map_or(0, |newline| newline + 1)
    }

    /// Where a record starts in `bytes`, which start anywhere in a file.
    pub fn next_record(&self, bytes: &[u8]) -> Option<usize> {
        memchr::memchr(b'\n', bytes).map(|newline| newline + 1)
    }

    pub fn scanner(&self) -> (Box<dyn Scanner>, Batch) {
        let mut batch = Batch::default();
        let scanner: Box<dyn Scanner> = match self {
            Format::Json => Box::<json::JsonScanner>::default(),
            Format::Access => Box::new(access::AccessScanner::new(&mut batch)),
        };
        (scanner, batch)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Format::Json => "json",
            Format::Access => "access",
        })
    }
}

/// Replaces the batch's rows with those of `block`.
pub fn scan(scanner: &mut dyn Scanner, block: &mut Block, batch: &mut Batch) {
    batch.begin(block);
    match block.overlong {
        true => batch.reject(0, 0..block.content().len(), Block::OVERLONG.to_owned()),
        false => scanner.scan(block, batch),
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
fn line_end(data: &[u8], at: usize) -> usize {
    at + memchr::memchr(b'\n', &data[at..]).unwrap_or(0)
}

#[cfg(test)]
mod tests;
