//! Divides a load's bytes into lots of about equal size: a large file is split, and small ones are grouped.

use std::ops::Range;

use logmill_catalog::{Result, SourceId};

use super::{Block, Head, Input};
use crate::format::Format;

/// Smaller lots would make small files. Larger ones cost more when a type changes and they are done again.
const LOT_BYTES: Range<u64> = 4 << 20..256 << 20;
/// A guess at how much larger content is than its compressed file.
const COMPRESSION_RATIO: u64 = 8;

/// A stretch of one source that starts and ends between records.
#[derive(Clone)]
pub struct Piece<'a> {
    pub input: &'a Input,
    pub head: &'a Head,
    pub format: Format,
    pub source: SourceId,
    pub start: u64,
    /// `None` reads to the end of the content, where the last record may be incomplete.
    pub end: Option<u64>,
    pub year_anchor_micros: i64,
    /// What a partition is taken from: the source's name at its load.
    pub path: &'a str,
}

impl Piece<'_> {
    /// The bytes of the file that reading it takes.
    pub fn file_bytes(&self) -> u64 {
        if self.head.is_plain { self.end.unwrap_or(self.input.len) - self.start } else { self.input.len }
    }

    fn weight(&self) -> u64 {
        self.file_bytes() * if self.head.is_plain { 1 } else { COMPRESSION_RATIO }
    }
}

/// Pieces in a row, whose rows go to the same files.
pub struct Lot {
    pub pieces: Range<usize>,
    /// An estimate of their content's bytes.
    pub weight: u64,
}

/// Every worker gets the same number of lots.
fn lot_bytes(pieces: &[Piece], workers: usize) -> u64 {
    let total: u64 = pieces.iter().map(Piece::weight).sum();
    let lots = total.div_ceil(LOT_BYTES.end).max(1).next_multiple_of(workers as u64);
    total.div_ceil(lots).max(LOT_BYTES.start)
}

/// Cuts plain files wherever a lot is full, if that leaves no sliver.
pub fn split(pieces: Vec<Piece>, workers: usize) -> Result<Vec<Piece>> {
    let size = lot_bytes(&pieces, workers);
    let (mut split, mut total) = (Vec::new(), 0);
    for mut piece in pieces {
        loop {
            let room = size - total % size;
            let room = if room < size / 16 { room + size } else { room };
            let Some(cut) = (piece.head.is_plain && piece.end.is_none() && piece.weight() > room + size / 16)
                .then(|| boundary(&piece, piece.start + room))
            else {
                break;
            };
            let Some(cut) = cut? else { break };
            total += cut - piece.start;
            split.push(Piece { end: Some(cut), ..piece.clone() });
            piece.start = cut;
        }
        total += piece.weight();
        split.push(piece);
    }
    Ok(split)
}

/// The start of a record soon after `near`.
fn boundary(piece: &Piece, near: u64) -> Result<Option<u64>> {
    let mut content = piece.input.open()?;
    for len in [16 << 10, Block::MAX_RECORD_BYTES / 8] {
        let mut window = vec![0; len];
        content.seek(near)?;
        let read = content.fill(&mut window)?;
        if let Some(start) = piece.format.framer()?.next_record(&window[..read]).filter(|&start| start < read) {
            return Ok(Some(near + start as u64));
        }
    }
    Ok(None)
}

pub fn lots(pieces: &[Piece], workers: usize) -> Vec<Lot> {
    let size = lot_bytes(pieces, workers);
    let (mut lots, mut total, mut last) = (Vec::<Lot>::new(), 0, 0);
    for (index, piece) in pieces.iter().enumerate() {
        // A piece belongs to the lot that its middle falls in.
        let (number, weight) = ((total + piece.weight() / 2) / size, piece.weight());
        match lots.last_mut().filter(|_| number == last) {
            Some(lot) => (lot.pieces.end, lot.weight) = (index + 1, lot.weight + weight),
            None => lots.push(Lot { pieces: index..index + 1, weight }),
        }
        (total, last) = (total + weight, number);
    }
    lots
}
