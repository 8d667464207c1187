//! JSON whose records are not its lines: arrays, pretty-printed objects, and arrays inside a wrapper.
//!
//! The records are found by their brackets and put one to a line. Then they are read as JSON lines.

use std::ops::Range;

use super::json::JsonScanner;
use super::{Framer, Scanner, json_text};
use crate::batch::Batch;
use crate::source::Block;

/// What can be open around a record.
const OUTER_ARRAY: u8 = b'[';
const RECORDS_ARRAY: u8 = b'r';
const WRAPPER: u8 = b'{';
/// A wrapper in which the path has been found.
const USED_WRAPPER: u8 = b'u';

pub struct Walker {
    path: Vec<String>,
    open: Vec<u8>,
}

enum Step {
    /// What stands where a record should. It may not be one.
    Record(Range<usize>),
    /// Brackets, keys and other parts of a wrapper, up to here.
    Passed(usize),
}

impl Walker {
    pub fn new(path: &[String]) -> Walker {
        Walker { path: path.to_vec(), open: Vec::new() }
    }

    /// `None` if the bytes end before the step does. Nothing has changed then.
    fn step(&mut self, bytes: &[u8], at: usize) -> Option<Step> {
        let is_filler = |byte: &u8| byte.is_ascii_whitespace() || b",\0\xEF\xBB\xBF".contains(byte);
        if is_filler(bytes.get(at)?) {
            return Some(Step::Passed(at + bytes[at..].iter().take_while(|byte| is_filler(byte)).count()));
        }
        match (self.open.last().copied(), bytes[at]) {
            (None, b'[') => self.open.push(OUTER_ARRAY),
            (None | Some(OUTER_ARRAY), b'{') if !self.path.is_empty() => self.open.push(WRAPPER),
            (Some(OUTER_ARRAY | RECORDS_ARRAY), b']') | (Some(USED_WRAPPER), b'}') => drop(self.open.pop()),
            // A wrapper without records is rejected, by way of its last brace.
            (Some(WRAPPER), b'}') => return self.open.pop().map(|_| Step::Record(at..at + 1)),
            (Some(WRAPPER | USED_WRAPPER), b'"') => return self.member(bytes, at),
            _ => return value_end(bytes, at).map(|end| Step::Record(at..end)),
        }
        Some(Step::Passed(at + 1))
    }

    fn member(&mut self, bytes: &[u8], at: usize) -> Option<Step> {
        let key_end = value_end(bytes, at)?;
        let value = key_end + bytes[key_end..].iter().position(|byte| !byte.is_ascii_whitespace() && *byte != b':')?;
        let depth = self.open.iter().filter(|open| **open != OUTER_ARRAY).count();
        let opener = if depth == self.path.len() { b'[' } else { b'{' };
        if bytes.get(at + 1..key_end - 1) != Some(self.path[depth - 1].as_bytes()) || bytes[value] != opener {
            return value_end(bytes, value).map(Step::Passed);
        }
        self.open.pop();
        self.open.extend([USED_WRAPPER, if opener == b'[' { RECORDS_ARRAY } else { WRAPPER }]);
        Some(Step::Passed(value + 1))
    }
}

/// Where the value at `start` ends, going by its brackets alone. One that is cut short ends with a line that leaves a
/// string open, or before a brace at the start of a line if it began so itself.
fn value_end(bytes: &[u8], start: usize) -> Option<usize> {
    if !b"{[\"".contains(&bytes[start]) {
        return Some(start + 1 + bytes[start + 1..].iter().position(|byte| b",]}\n".contains(byte))?);
    }
    let (mut at, mut depth, mut before) = (start, 0_usize, b' ');
    loop {
        match *bytes.get(at)? {
            b'{' if at > start && bytes[at - 1] == b'\n' && !b":[,".contains(&before) => return Some(at),
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b'"' => loop {
                at += 1 + memchr::memchr3(b'"', b'\\', b'\n', bytes.get(at + 1..)?)?;
                match bytes[at] {
                    b'\\' => at += 1,
                    b'\n' => return Some(at),
                    _ => break,
                }
            },
            _ => {}
        }
        before = if bytes[at].is_ascii_whitespace() { before } else { bytes[at] };
        at += 1;
        if depth == 0 {
            return Some(at);
        }
    }
}

impl Framer for Walker {
    fn whole(&mut self, bytes: &[u8], _: bool) -> usize {
        let mut at = 0;
        while let Some(Step::Record(Range { end, .. }) | Step::Passed(end)) = self.step(bytes, at) {
            at = end;
        }
        at
    }

    fn context(&self) -> Option<Vec<u8>> {
        Some(self.open.clone())
    }
}

/// Turns one document into JSON lines, if it is of the right shape.
pub type Expand = fn(&[u8]) -> Option<Vec<Vec<u8>>>;

pub struct DocumentScanner {
    walker: Walker,
    expand: Option<Expand>,
    lines: JsonScanner,
}

impl DocumentScanner {
    pub fn new(path: &[String], expand: Option<Expand>) -> Self {
        DocumentScanner { walker: Walker::new(path), expand, lines: JsonScanner::default() }
    }
}

impl Scanner for DocumentScanner {
    fn prepare(&mut self, block: &mut Block) {
        self.walker.open.clone_from(&block.context);
        let (content, mut at) = (block.content(), 0);
        let (mut text, mut origins) = (Vec::new(), Vec::new());
        while at < content.len() {
            let record = match self.walker.step(content, at).unwrap_or(Step::Record(at..content.len())) {
                Step::Record(record) => record,
                Step::Passed(end) => {
                    at = end;
                    continue;
                }
            };
            at = record.end;
            let expanded = self.expand.and_then(|expand| expand(&content[record.clone()]));
            // The records of one document get offsets of their own, inside it.
            for (number, line) in
                expanded.unwrap_or_else(|| vec![one_line(&content[record.clone()])]).iter().enumerate()
            {
                origins.push((text.len(), record.start + number));
                text.extend_from_slice(line);
                text.push(b'\n');
            }
        }
        block.replace(&text, origins);
    }

    fn scan(&mut self, block: &Block, batch: &mut Batch) {
        self.lines.scan(block, batch);
    }

    fn size(&self) -> usize {
        self.lines.size()
    }
}

/// Without line breaks and the indentation after them, neither of which can be inside a string.
fn one_line(record: &[u8]) -> Vec<u8> {
    record.split(|&byte| byte == b'\n').flat_map(<[u8]>::trim_ascii).copied().collect()
}

/// The first key of the object that `head` starts with, and the byte that starts its value.
pub fn first_member(head: &[u8]) -> Option<(String, u8)> {
    let padded = Block::of(&one_line(&head[..head.len().min(256)]));
    let data = padded.padded();
    let (key, value) = json_text::key(crate::simd::Portable, data, json_text::skip_blanks(data, 1))
        .ok()
        .filter(|_| data[0] == b'{')?;
    Some((String::from_utf8_lossy(&data[key]).into_owned(), data[value]))
}
