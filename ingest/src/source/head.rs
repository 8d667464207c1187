//! The start of a file, which tells its format and finds the sources that it may be.

use logmill_catalog::{Result, hash_line};

use super::Input;

#[derive(Debug, Clone)]
pub struct Head {
    /// A hash of each of the first whole lines. With no whole line, a hash of what there is.
    pub lines: Vec<u64>,
    /// The content has nothing but those lines.
    pub is_all: bool,
    pub is_plain: bool,
    pub is_parquet: bool,
    pub fingerprint: u64,
}

impl Head {
    pub const LINES: usize = 32;
    const MAX_BYTES: usize = 64 << 10;
    const STEP_BYTES: usize = 16 << 10;

    /// Also returns the text that was read, and whether that is all there is.
    pub fn read(input: &Input) -> Result<(Head, Vec<u8>, bool)> {
        let mut content = input.open()?;
        let (mut text, mut ended) = (Vec::new(), false);
        while !ended && text.len() < Self::MAX_BYTES && memchr::memchr_iter(b'\n', &text).count() < Self::LINES {
            let filled = text.len();
            text.resize(filled + Self::STEP_BYTES, 0);
            let read = content.fill(&mut text[filled..])?;
            text.truncate(filled + read);
            ended = read < Self::STEP_BYTES;
            // copytruncate can leave any number of NULs before the first line.
            text.drain(..text.iter().take_while(|&&byte| byte == 0).count());
        }
        let (mut lines, mut start) = (Vec::new(), 0);
        for end in memchr::memchr_iter(b'\n', &text[..text.len().min(Self::MAX_BYTES)]).take(Self::LINES) {
            lines.push(hash_line(&text[start..end]));
            start = end + 1;
        }
        if lines.is_empty() && !text.is_empty() {
            start = text.len().min(Self::MAX_BYTES);
            lines.push(hash_line(&text[..start]));
        }
        let head = Head {
            lines,
            is_all: ended && start == text.len(),
            is_plain: content.is_plain(),
            is_parquet: content.is_parquet(),
            fingerprint: content.fingerprint,
        };
        Ok((head, text, ended))
    }

    /// So many of the same lines that chance, or a header, cannot explain it.
    pub fn resembles(&self, other: &[u64]) -> bool {
        self.lines.iter().filter(|line| other.contains(line)).count() >= Self::LINES / 2
    }
}
