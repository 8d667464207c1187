//! Reads a lot as blocks of whole records, and hashes exactly the bytes that it hands out.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use logmill_catalog::{Hasher, Result};

use super::{Block, Content, Piece};
use crate::Progress;
use crate::format::Framer;

/// Small enough to stay in the cache, large enough that the work for each block and field does not count.
const BLOCK_BYTES: usize = 512 << 10;
const PIECES_AHEAD: usize = 16;
const BYTES_AHEAD: u64 = 8 << 20;
const OVERLONG_KEPT_BYTES: usize = 4096;

/// Bytes that were read, as the ledger will have them.
#[derive(Debug, Clone, PartialEq)]
pub struct Extent {
    pub bytes: Range<u64>,
    pub hash: String,
    pub lines: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PieceRead {
    pub closed: Extent,
    /// The last record, if it may yet grow.
    pub open: Option<Extent>,
}

pub struct LotReader<'a> {
    pieces: &'a [Piece<'a>],
    waiting: Range<usize>,
    /// The first is being read. The others are objects, whose first bytes are on their way.
    opened: VecDeque<PieceReader<'a>>,
    progress: Option<Arc<Progress>>,
    pub finished: Vec<PieceRead>,
    /// The bytes of content handed out so far.
    pub delivered: u64,
}

impl<'a> LotReader<'a> {
    pub fn new(pieces: &'a [Piece<'a>], lot: Range<usize>, progress: Option<Arc<Progress>>) -> Self {
        LotReader { pieces, waiting: lot, opened: VecDeque::new(), progress, finished: Vec::new(), delivered: 0 }
    }

    /// Fills `block`, or returns false at the end of the lot.
    pub fn next(&mut self, block: &mut Block) -> Result<bool> {
        loop {
            while self.waiting.start < self.waiting.end && (self.opened.is_empty() || self.may_open_early()) {
                let index = self.waiting.start;
                self.opened.push_back(PieceReader::new(self.pieces[index].clone(), index, self.progress.clone())?);
                self.waiting.start += 1;
            }
            let Some(reader) = self.opened.front_mut() else { return Ok(false) };
            if reader.next(block)? {
                self.delivered += block.content().len() as u64;
                return Ok(true);
            }
            self.finished.push(reader.finish()?);
            self.opened.pop_front();
        }
    }

    fn may_open_early(&self) -> bool {
        self.pieces[self.waiting.start].input.is_remote()
            && self.opened.len() < PIECES_AHEAD
            && self.opened.iter().skip(1).map(|reader| reader.piece.file_bytes()).sum::<u64>() < BYTES_AHEAD
    }
}

struct PieceReader<'a> {
    piece: Piece<'a>,
    index: usize,
    content: Content<'a>,
    framer: Box<dyn Framer>,
    /// Read, but not yet a whole record. It starts at `offset`.
    carry: Vec<u8>,
    offset: u64,
    ended: bool,
    hasher: Hasher,
    lines: u64,
    open: Option<Extent>,
}

impl<'a> PieceReader<'a> {
    fn new(piece: Piece<'a>, index: usize, progress: Option<Arc<Progress>>) -> Result<Self> {
        let mut framer = piece.format.framer()?;
        if piece.start > 0 && framer.context().is_some() {
            let (mut before, mut block) = (
                PieceReader::new(Piece { start: 0, end: Some(piece.start), ..piece.clone() }, index, None)?,
                Block::default(),
            );
            while before.next(&mut block)? {}
            framer = before.framer;
        }
        let mut content = piece.input.open()?;
        progress.into_iter().for_each(|progress| content.report_to(progress));
        if !content.seek(piece.start)? {
            return Err(piece.input.changed());
        }
        content.expect(piece.end.unwrap_or(u64::MAX));
        let (carry, hasher) = Default::default();
        Ok(PieceReader {
            offset: piece.start,
            piece,
            index,
            content,
            framer,
            carry,
            ended: false,
            hasher,
            lines: 0,
            open: None,
        })
    }

    fn next(&mut self, block: &mut Block) -> Result<bool> {
        let mut filled = self.carry.len();
        block.room(filled).copy_from_slice(&self.carry);
        self.carry.clear();
        block.context = self.framer.context().unwrap_or_default();
        let whole = loop {
            if filled == 0 && self.ended {
                return Ok(false);
            }
            let room = block.room(BLOCK_BYTES.max(2 * filled).min(Block::MAX_RECORD_BYTES + 1));
            filled += self.fill(&mut room[filled..])?;
            // The hole that copytruncate leaves can be longer than any record.
            let hole = room[..filled].iter().take_while(|&&byte| byte == 0).count();
            if hole > 0 {
                self.close(&room[..hole]);
                room.copy_within(hole..filled, 0);
                filled -= hole;
            }
            match self.framer.whole(&room[..filled], self.ended) {
                _ if self.ended && self.piece.end.is_some() && filled <= Block::MAX_RECORD_BYTES => break filled,
                0 if !self.ended && filled <= Block::MAX_RECORD_BYTES => {}
                // A record of many lines that is too long goes on in another row.
                0 if filled > Block::MAX_RECORD_BYTES => {
                    break memchr::memrchr(b'\n', &room[..filled]).map_or(0, |newline| newline + 1);
                }
                whole => break whole,
            }
        };
        (block.piece, block.offset, block.lines_before) = (self.index, self.offset, self.lines);
        (block.open, block.overlong) = (whole == 0 && filled > 0, whole == 0 && filled > Block::MAX_RECORD_BYTES);
        if block.overlong {
            block.open = self.skip_line(block.room(filled))?;
            block.seal(OVERLONG_KEPT_BYTES);
        } else if block.open {
            block.seal(filled);
            let mut hasher = Hasher::default();
            hasher.update(block.content());
            self.leave_open(&hasher, filled as u64, memchr::memchr_iter(b'\n', block.content()).count() as u64);
        } else {
            self.carry.extend_from_slice(&block.room(filled)[whole..]);
            block.seal(whole);
            self.close(block.content());
        }
        Ok(true)
    }

    fn fill(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let left = self.piece.end.map_or(u64::MAX, |end| end - self.content.offset());
        let want = (buffer.len() as u64).min(left) as usize;
        let read = if self.ended { 0 } else { self.content.fill(&mut buffer[..want])? };
        self.ended |= read < buffer.len();
        Ok(read)
    }

    fn close(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
        self.offset += bytes.len() as u64;
        self.lines += memchr::memchr_iter(b'\n', bytes).count() as u64;
    }

    fn leave_open(&mut self, hasher: &Hasher, len: u64, lines: u64) {
        self.open = Some(Extent { bytes: self.offset..self.offset + len, hash: hasher.finish(), lines });
    }

    /// Passes over a record that begins with `start` and is too long, to the end of its line. Returns whether the
    /// content ended first, which leaves the record open.
    fn skip_line(&mut self, start: &[u8]) -> Result<bool> {
        let before = (self.hasher.clone(), self.offset, self.lines);
        let (mut alone, mut buffer) = (Hasher::default(), vec![0; BLOCK_BYTES]);
        self.close(start);
        alone.update(start);
        while !self.ended {
            let read = self.fill(&mut buffer)?;
            let end = memchr::memchr(b'\n', &buffer[..read]).map(|newline| newline + 1);
            self.close(&buffer[..end.unwrap_or(read)]);
            if let Some(end) = end {
                self.carry.extend_from_slice(&buffer[end..read]);
                return Ok(false);
            }
            alone.update(&buffer[..read]);
        }
        if self.piece.end.is_none() {
            let len = self.offset - before.1;
            (self.hasher, self.offset, self.lines) = before;
            self.leave_open(&alone, len, 0);
        }
        Ok(self.open.is_some())
    }

    fn finish(&mut self) -> Result<PieceRead> {
        self.content.check(self.piece.head.fingerprint)?;
        let closed = Extent { bytes: self.piece.start..self.offset, hash: self.hasher.finish(), lines: self.lines };
        Ok(PieceRead { closed, open: self.open.take() })
    }
}
