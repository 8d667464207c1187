//! An index as a file: the sections end to end, an entry for each, the entries' length, and a hash of the entries.
//!
//! That hash also covers the format's name and the data file's checksum, so an index of another version or of another
//! file is not believed. An entry is seven little-endian 64-bit numbers: the block, the kind of section with the
//! summary's number above its low byte, the column, the rows, the start, the end, and the section's hash.

use std::ops::Range;

use bytes::Bytes;
use foldhash::HashMap;
use logmill_catalog::{ColumnId, Context, DataFile, Result, hash_line};
use logmill_storage::Blob;

use super::{Figure, Section};
use crate::cache::Kept;

const FORMAT: &[u8] = b"logmill index 1";
const ENTRY_WORDS: usize = 7;

pub struct Contents(HashMap<(u64, [u64; 2]), Place>);

pub struct Place {
    pub rows: usize,
    bytes: Range<u64>,
    pub hash: u64,
}

impl Section {
    fn code(self) -> [u64; 2] {
        let (kind, ColumnId(column)) = match self {
            Section::Bloom(column) => (0, column),
            Section::Shapes(column) => (1, column),
            Section::Figure(number, figure) => {
                let (kind, column) = match figure {
                    Figure::Rows => (2, ColumnId(0)),
                    Figure::Value(column) => (3, column),
                    Figure::Minute(column) => (4, column),
                    Figure::Count(column) => (5, column),
                    Figure::Sum(column) => (6, column),
                    Figure::Min(column) => (7, column),
                    Figure::Max(column) => (8, column),
                };
                (u64::from(number) << 8 | kind, column)
            }
        };
        [kind, column.into()]
    }
}

fn seal(entries: &[u8], of: &DataFile) -> u64 {
    hash_line(&[FORMAT, of.checksum.as_bytes(), entries].concat())
}

fn words(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect()
}

fn check(is_right: bool) -> Result<()> {
    is_right.then_some(()).ok_or("a hash differs").internal()
}

impl Contents {
    pub fn read(file: &Blob, of: &DataFile) -> Result<Contents> {
        let end = file.len().checked_sub(16).ok_or("it is cut short").internal()?;
        let tail = words(&file.read(end..end + 16).internal()?);
        let entries = file.read(end.wrapping_sub(tail[0])..end).internal()?;
        check(seal(&entries, of) == tail[1])?;
        let entry = |&[block, kind, column, rows, start, end, hash]: &[u64; ENTRY_WORDS]| {
            ((block, [kind, column]), Place { rows: rows as usize, bytes: start..end, hash })
        };
        Ok(Contents(words(&entries).as_chunks().0.iter().map(entry).collect()))
    }

    pub(super) fn place(&self, block: usize, section: Section) -> Option<&Place> {
        self.0.get(&(block as u64, section.code()))
    }

    pub fn places(&self) -> impl Iterator<Item = &Place> {
        self.0.values()
    }
}

impl Kept for Contents {
    fn memory_bytes(&self) -> usize {
        self.0.capacity() * ENTRY_WORDS * 8
    }
}

impl Place {
    pub fn read(&self, file: &Blob) -> Result<Bytes> {
        let bytes = file.read(self.bytes.clone()).internal()?;
        check(hash_line(&bytes) == self.hash).map(|()| bytes)
    }
}

/// A section that is ready to be written.
pub struct Encoded {
    pub(super) section: Section,
    pub rows: usize,
    pub bytes: Bytes,
}

impl Encoded {
    pub fn stored_bytes(&self) -> usize {
        self.bytes.len() + ENTRY_WORDS * 8
    }
}

/// Takes the sections of each block.
pub fn write(blocks: &[Vec<Encoded>], of: &DataFile) -> Vec<u8> {
    let (mut out, mut entries) = (Vec::new(), Vec::new());
    for (block, sections) in (0..).zip(blocks) {
        for Encoded { section, rows, bytes } in sections {
            let ([kind, column], start) = (section.code(), out.len() as u64);
            out.extend_from_slice(bytes);
            let entry: [_; ENTRY_WORDS] =
                [block, kind, column, *rows as u64, start, out.len() as u64, hash_line(bytes)];
            entries.extend(entry.map(u64::to_le_bytes).as_flattened());
        }
    }
    out.extend(&entries);
    out.extend([entries.len() as u64, seal(&entries, of)].map(u64::to_le_bytes).as_flattened());
    out
}
