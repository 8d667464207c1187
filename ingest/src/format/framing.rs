//! Where records end, which the reader must know to cut a file into blocks.

use std::ops::Range;

pub trait Framer: Send {
    /// How much of `bytes`, which start with a record, is records that nothing after them can change. The next call
    /// starts there. `ended` says that the file has no more for now.
    fn whole(&mut self, bytes: &[u8], ended: bool) -> usize;

    /// Where a record starts in `bytes`, which start anywhere in a file. `None` if that cannot be told.
    fn next_record(&self, _bytes: &[u8]) -> Option<usize> {
        None
    }

    /// What a scanner must know of the bytes so far to read the next ones. `None` if the format never needs any.
    fn context(&self) -> Option<Vec<u8>> {
        None
    }
}

pub fn whole_lines(bytes: &[u8]) -> usize {
    memchr::memrchr(b'\n', bytes).map_or(0, |newline| newline + 1)
}

/// Each line's span, without its line ending, and without any NULs or byte-order mark in front.
pub fn lines(content: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let unended = (!content.is_empty() && !content.ends_with(b"\n")).then_some(content.len());
    let mut next = 0;
    memchr::memchr_iter(b'\n', content)
        .chain(unended)
        .map(move |end| trimmed(content, std::mem::replace(&mut next, end + 1)..end))
}

#[inline(always)]
pub fn trimmed(content: &[u8], mut line: Range<usize>) -> Range<usize> {
    loop {
        match content[line.clone()] {
            [0, ..] => line.start += 1,
            [0xEF, 0xBB, 0xBF, ..] => line.start += 3,
            [.., b'\r'] => line.end -= 1,
            _ => return line,
        }
    }
}

/// A record is a line.
pub struct Lines;

impl Framer for Lines {
    fn whole(&mut self, bytes: &[u8], _: bool) -> usize {
        whole_lines(bytes)
    }

    fn next_record(&self, bytes: &[u8]) -> Option<usize> {
        memchr::memchr(b'\n', bytes).map(|newline| newline + 1)
    }
}

/// A record goes on until the next line that `starts` one.
pub struct MultiLine<F> {
    pub starts: F,
    /// A record is written in one go, so the last one is final once it has its newline.
    pub written_whole: bool,
}

impl<F: Fn(&[u8]) -> bool + Send> Framer for MultiLine<F> {
    fn whole(&mut self, bytes: &[u8], ended: bool) -> usize {
        if ended && self.written_whole && bytes.ends_with(b"\n") {
            return bytes.len();
        }
        let mut end = whole_lines(bytes);
        while end > 0 {
            let start = whole_lines(&bytes[..end - 1]);
            if (self.starts)(&bytes[trimmed(bytes, start..end - 1)]) {
                return start;
            }
            end = start;
        }
        0
    }

    fn next_record(&self, bytes: &[u8]) -> Option<usize> {
        let found = lines(&bytes[..whole_lines(bytes)]).skip(1).find(|line| (self.starts)(&bytes[line.clone()]));
        found.map(|line| whole_lines(&bytes[..line.start]))
    }
}

/// Calls `record` with each record's span, the end of its first line, and what `starts` found in that line. Lines
/// before the first start are a record without one. Blank lines count only inside a record.
#[inline]
pub fn records<T>(
    content: &[u8],
    starts: impl Fn(&[u8]) -> Option<T>,
    mut record: impl FnMut(Range<usize>, usize, Option<T>),
) {
    let mut current: Option<(Range<usize>, usize, Option<T>)> = None;
    for line in lines(content).filter(|line| !content[line.clone()].trim_ascii_start().is_empty()) {
        match (starts(&content[line.clone()]), &mut current) {
            (None, Some((span, ..))) => span.end = line.end,
            (found, _) => {
                if let Some((span, first_end, found)) = current.replace((line.clone(), line.end, found)) {
                    record(span, first_end, found);
                }
            }
        }
    }
    if let Some((span, first_end, found)) = current {
        record(span, first_end, found);
    }
}

/// A text of several lines, with the same line endings whatever the file's are.
pub fn with_newlines(data: &[u8], span: Range<usize>, batch: &mut crate::batch::Batch) -> Range<usize> {
    if memchr::memchr(b'\r', &data[span.clone()]).is_none() {
        return span;
    }
    batch.make(|made| made.extend(span.filter(|&at| !data[at..].starts_with(b"\r\n")).map(|at| data[at])))
}
