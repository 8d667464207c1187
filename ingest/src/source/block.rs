//! A run of whole records in memory.

use encoding_rs::Encoding;

use crate::simd::WINDOW;

/// Newlines after the content, so that a scanner can always read a window and always finds a line's end.
const PADDING: usize = 3 * WINDOW;

#[derive(Default)]
pub struct Block {
    /// The content, the padding, and text made while scanning. It is never shortened, to save zeroing it again.
    bytes: Vec<u8>,
    len: usize,
    used: usize,
    /// Where each line came from, if the content is no longer the source's own bytes.
    origins: Vec<Origin>,
    /// What the format's framer had to say of the bytes before it.
    pub context: Vec<u8>,
    /// Its piece's position in the load.
    pub piece: usize,
    /// Where it starts in its source.
    pub offset: u64,
    /// The lines of its piece before it.
    pub lines_before: u64,
    /// The source ends here, in a record that may yet grow.
    pub open: bool,
    /// It holds just the start of a record that is too long to read.
    pub overlong: bool,
}

#[derive(Clone, Copy)]
struct Origin {
    at: u32,
    /// Both count from the block's start in the source.
    offset: u32,
    line: u32,
}

impl Block {
    pub const MAX_RECORD_BYTES: usize = 16 << 20;
    pub const OVERLONG: &str = "the record is longer than 16 MiB, and only its start is kept";

    pub fn of(content: &[u8]) -> Block {
        let mut block = Block::default();
        block.room(content.len()).copy_from_slice(content);
        block.seal(content.len());
        block
    }

    #[inline(always)]
    pub fn content(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    #[inline(always)]
    pub fn padded(&self) -> &[u8] {
        &self.bytes[..self.len + PADDING]
    }

    /// What the spans of cells refer to.
    pub fn all(&self) -> &[u8] {
        &self.bytes
    }

    /// The first `len` bytes, to be filled. What they held is kept.
    pub(super) fn room(&mut self, len: usize) -> &mut [u8] {
        if self.bytes.len() < len + PADDING {
            self.bytes.resize(len + PADDING, 0);
        }
        &mut self.bytes[..len]
    }

    pub(super) fn seal(&mut self, len: usize) {
        self.room(len + PADDING)[len..].fill(b'\n');
        (self.len, self.used) = (len, len + PADDING);
        self.origins.clear();
    }

    /// Returns where `text` now lies in [`Block::all`].
    pub fn append(&mut self, text: &[u8]) -> usize {
        let start = self.used;
        self.used += text.len();
        self.room(self.used)[start..].copy_from_slice(text);
        start
    }

    /// Converts the content to UTF-8. This comes after hashing, so the ledger does not depend on the encoding.
    pub fn decode(&mut self, encoding: &'static Encoding) {
        if let std::borrow::Cow::Owned(text) = encoding.decode_without_bom_handling(self.content()).0 {
            self.replace_lines(text.as_bytes());
        }
    }

    /// Like [`Block::replace`], for a text that has a line for each line of the content.
    pub fn replace_lines(&mut self, text: &[u8]) {
        let starts = |text| [0].into_iter().chain(memchr::memchr_iter(b'\n', text).map(|newline| newline + 1));
        self.replace(text, starts(text).zip(starts(self.content())).collect());
    }

    /// Puts `text` in place of the content. `lines` has where each of its lines starts, and where in the content that
    /// line came from.
    pub fn replace(&mut self, text: &[u8], lines: Vec<(usize, usize)>) {
        let origins = {
            let mut line_of = self.line_counter();
            let origin = |(at, from)| Origin {
                at: at as u32,
                offset: (self.source_offset(from as u32) - self.offset) as u32,
                line: line_of(from),
            };
            lines.into_iter().map(origin).collect()
        };
        self.room(text.len()).copy_from_slice(text);
        self.seal(text.len());
        self.origins = origins;
    }

    /// Gives the number of the source's lines between the block's start and each of a rising series of positions.
    pub fn line_counter(&self) -> impl FnMut(usize) -> u32 {
        let (mut lines, mut counted) = (0, 0);
        move |at| {
            self.origin(at as u32).map(|origin| origin.line).unwrap_or_else(|| {
                lines +=
                    memchr::memchr_iter(b'\n', &self.content()[std::mem::replace(&mut counted, at)..at]).count() as u32;
                lines
            })
        }
    }

    /// The offset in the source of the record that starts at `at`.
    #[inline]
    pub fn source_offset(&self, at: u32) -> u64 {
        self.offset + u64::from(self.origin(at).map_or(at, |origin| origin.offset + (at - origin.at)))
    }

    #[inline]
    fn origin(&self, at: u32) -> Option<Origin> {
        self.origins[..self.origins.partition_point(|origin| origin.at <= at)].last().copied()
    }
}
