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
    /// Where each line starts here and in the source, if the content was converted from another encoding.
    line_starts: Vec<(u32, u32)>,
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
        self.line_starts.clear();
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
        let std::borrow::Cow::Owned(text) = encoding.decode_without_bom_handling(self.content()).0 else { return };
        let starts = |text| memchr::memchr_iter(b'\n', text).map(|newline| newline as u32 + 1);
        let line_starts = [(0, 0)].into_iter().chain(starts(text.as_bytes()).zip(starts(self.content()))).collect();
        self.room(text.len()).copy_from_slice(text.as_bytes());
        self.seal(text.len());
        self.line_starts = line_starts;
    }

    /// The offset in the source of the record that starts at `at`.
    #[inline]
    pub fn source_offset(&self, at: u32) -> u64 {
        if self.line_starts.is_empty() {
            return self.offset + u64::from(at);
        }
        self.offset + u64::from(self.line_starts[self.line_starts.partition_point(|line| line.0 <= at) - 1].1)
    }
}
