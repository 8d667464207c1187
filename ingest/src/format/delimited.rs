//! Columns in a row with a separator between them: CSV and its kin, W3C, Zeek, and AWS's logs.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::framing::{Framer, Lines, lines, trimmed, whole_lines};
use super::json_text::{self, Fault};
use super::{Scanner, layouts, line_end};
use crate::batch::{Batch, FieldId, Kind};
use crate::simd::{self, Kernel, Lanes, Portable};
use crate::source::Block;
use crate::summary::Summary;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    pub name: String,
    pub separator: u8,
    pub dialect: Dialect,
    pub columns: Vec<(String, Holds)>,
    /// What lies before this offset is a title and a header.
    pub data_start: u64,
    /// `1,5` is a number.
    pub decimal_comma: bool,
    /// Blanks around a value are not part of it.
    pub padded: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    /// RFC 4180. An empty value is NULL, and every row has all the columns.
    Csv,
    /// Values may be in quotes or brackets, and `-` is NULL. A row may have fewer columns, or more.
    Log,
    /// Like `Log`, with the columns given by the `#Fields` line in force, and every row having just those.
    Directives,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Holds {
    Text,
    /// Whatever its values look like.
    Any,
    /// Zeek's `T` and `F`.
    Flag,
    /// The two halves of `ts`.
    Date,
    Clock,
    /// A number that is also `ts`.
    Start,
}

/// A row of a log format may lack its last columns, but not these first ones.
const MIN_LOG_COLUMNS: usize = 10;

impl Layout {
    pub fn framer(&self) -> Box<dyn Framer> {
        match self.dialect {
            Dialect::Csv => Box::new(QuotedLines(self.separator)),
            Dialect::Log => Box::new(Lines),
            Dialect::Directives => Box::new(Directives(Vec::new())),
        }
    }

    /// Splits the row at `at` into `values`, and returns where its newline is.
    #[inline(always)]
    fn split<L: Lanes>(&self, lanes: L, data: &[u8], mut at: usize, values: &mut Vec<Value>) -> Result<usize, Fault> {
        values.clear();
        let is_plain_csv = !self.padded && self.dialect == Dialect::Csv;
        loop {
            // Plain values are taken from one search of a window, which holds several.
            while is_plain_csv && at < data.len() {
                let (base, window) = (at, simd::window(data, at));
                let others = lanes.any(window, *b"\"\r\n");
                let mut ends = lanes.any(window, [self.separator]) & others.wrapping_sub(1) & !others;
                if ends == 0 {
                    break;
                }
                while ends != 0 {
                    let end = base + ends.trailing_zeros() as usize;
                    values.push(Value { span: at..end, escapes: false });
                    (at, ends) = (end + 1, ends & (ends - 1));
                }
            }
            while self.padded && data[at] == b' ' {
                at += 1;
            }
            let enclosed = match (data[at], self.dialect) {
                (b'"', Dialect::Csv) => match csv_quote(data, at, self.separator) {
                    Quote::Closes(end, escapes) => Some((end, escapes)),
                    _ => return Err(Fault::expected("a closing quote before the next separator", at)),
                },
                (b'"', _) if self.separator == b' ' => {
                    json_text::closing_quote(data, at).map(|end| (end, data[at..end].contains(&b'\\')))
                }
                (b'[', Dialect::Log) => {
                    Some((lanes.find(data, at, *b"]\n"), false)).filter(|(end, _)| data[*end] == b']')
                }
                _ => None,
            };
            let is_last = |end: usize| self.dialect == Dialect::Csv || data[end + 1].is_ascii_whitespace();
            let end = match enclosed.filter(|(end, _)| is_last(*end)) {
                Some((end, escapes)) => {
                    values.push(Value { span: at + 1..end, escapes });
                    lanes.find(data, end, [self.separator, b'\n'])
                }
                None => {
                    let end = lanes.find(data, at, [self.separator, b'\n']);
                    let mut span = at..end;
                    while span.end > at && (data[span.end - 1] == b'\r' || (self.padded && data[span.end - 1] == b' '))
                    {
                        span.end -= 1;
                    }
                    values.push(Value { span, escapes: false });
                    end
                }
            };
            if data[end] == b'\n' {
                return Ok(end);
            }
            at = end + 1;
        }
    }

    /// The rows of a file's first lines, each with where it ends.
    pub fn rows(&self, head: &[u8]) -> Vec<(Vec<String>, usize)> {
        let (block, mut values, mut rows, mut at) = (Block::of(head), Vec::new(), Vec::new(), 0);
        let data = block.padded();
        while at < head.len() {
            let start = trimmed(data, at..line_end(data, at)).start;
            at = 1 + self.split(Portable, data, start, &mut values).unwrap_or_else(|_| line_end(data, start));
            rows.push((
                values
                    .iter()
                    .map(|value| String::from_utf8_lossy(&data[value.span.clone()]).trim().to_owned())
                    .collect(),
                at,
            ));
        }
        rows
    }
}

struct Value {
    span: Range<usize>,
    escapes: bool,
}

enum Quote {
    /// Where, and whether there are doubled quotes before it.
    Closes(usize, bool),
    /// Its next quote is not at the end of a value, so its own line was cut short.
    Broken,
    Unfinished,
}

#[inline(always)]
fn csv_quote(bytes: &[u8], quote: usize, separator: u8) -> Quote {
    let (mut at, mut escapes) = (quote + 1, false);
    while let Some(found) = memchr::memchr(b'"', &bytes[at..]) {
        at += found + 1;
        match bytes[at..].iter().find(|&&byte| byte != b' ') {
            _ if bytes.get(at) == Some(&b'"') => (at, escapes) = (at + 1, true),
            Some(&next) if next == separator || next == b'\n' || next == b'\r' => {
                return Quote::Closes(at - 1, escapes);
            }
            Some(_) => return Quote::Broken,
            None => break,
        }
    }
    Quote::Unfinished
}

/// Lines, except that a newline inside quotes ends none.
struct QuotedLines(u8);

impl Framer for QuotedLines {
    fn whole(&mut self, bytes: &[u8], _: bool) -> usize {
        let (mut at, mut whole) = (0, 0);
        loop {
            let quote = memchr::memchr(b'"', &bytes[at..]).map_or(bytes.len(), |found| at + found);
            whole = memchr::memrchr(b'\n', &bytes[at..quote]).map_or(whole, |newline| at + newline + 1);
            let opens = matches!(bytes[..quote].iter().rfind(|&&byte| byte != b' '), None | Some(b'\n' | 0xBF | 0))
                || bytes[..quote].trim_ascii_end().ends_with(&[self.0])
                || bytes[..quote].ends_with(&[self.0]);
            at = match (quote < bytes.len()).then(|| opens.then(|| csv_quote(bytes, quote, self.0))) {
                None | Some(Some(Quote::Unfinished)) => return whole,
                Some(Some(Quote::Closes(end, _))) => end + 1,
                Some(Some(Quote::Broken)) => {
                    memchr::memchr(b'\n', &bytes[quote..]).map_or(bytes.len(), |newline| quote + newline)
                }
                Some(None) => quote + 1,
            };
        }
    }
}

/// Lines, and the last of those that say what the columns are.
struct Directives(Vec<u8>);

impl Framer for Directives {
    fn whole(&mut self, bytes: &[u8], _: bool) -> usize {
        let bytes = &bytes[..whole_lines(bytes)];
        for hash in memchr::memchr_iter(b'#', bytes).filter(|&at| at == 0 || matches!(bytes[at - 1], b'\n' | 0xBF | 0))
        {
            let line = &bytes[hash..=line_end(bytes, hash)];
            if layouts::names_columns(line) {
                self.0.clear();
            }
            if self.0.len() < 1 << 16 {
                self.0.extend_from_slice(line);
            }
        }
        bytes.len()
    }

    fn context(&self) -> Option<Vec<u8>> {
        Some(self.0.clone())
    }
}

pub struct DelimitedScanner {
    layout: Layout,
    /// One for each column.
    fields: Vec<(FieldId, Holds)>,
    ts: FieldId,
    values: Vec<Value>,
}

impl DelimitedScanner {
    pub fn new(layout: Arc<Layout>, batch: &mut Batch) -> Self {
        let mut scanner =
            DelimitedScanner { layout: Arc::unwrap_or_clone(layout), fields: Vec::new(), ts: 0, values: Vec::new() };
        scanner.name_fields(batch);
        scanner
    }

    fn name_fields(&mut self, batch: &mut Batch) {
        let mut field = |(name, holds): &(String, Holds)| {
            if matches!(holds, Holds::Date | Holds::Start) || (name == "ts" && self.layout.dialect != Dialect::Csv) {
                self.ts = batch.promise("ts", Summary::TIME);
            }
            (batch.field(name), *holds)
        };
        self.fields = self.layout.columns.iter().map(&mut field).collect();
        batch.own_fields = batch.fields.len();
    }

    fn directive(&mut self, line: &[u8], batch: &mut Batch) {
        if layouts::apply_directive(&mut self.layout, &String::from_utf8_lossy(line)) {
            self.name_fields(batch);
        }
    }

    /// Why the values cannot be a row, if they cannot.
    #[inline(always)]
    fn miscounted(&mut self) -> Option<String> {
        let wanted = self.fields.len();
        while self.values.len() > wanted && self.values.last().is_some_and(|last| last.span.is_empty()) {
            self.values.pop();
        }
        let found = self.values.len();
        let fits = found == wanted || (self.layout.dialect == Dialect::Log && found >= wanted.min(MIN_LOG_COLUMNS));
        (!fits).then(|| format!("expected {wanted} values, but there are {found}"))
    }

    #[inline(always)]
    fn emit(&self, data: &[u8], batch: &mut Batch, row: u32) {
        let (is_csv, mut halves) = (self.layout.dialect == Dialect::Csv, [0..0, 0..0]);
        for (at, Value { span, escapes }) in self.values.iter().enumerate() {
            let text = &data[span.clone()];
            if text.is_empty() || (!is_csv && text == b"-") {
                continue;
            }
            // The usual case. A CSV file's names are unique, so no value shadows another.
            if is_csv
                && !*escapes
                && !self.layout.decimal_comma
                && let (field, Holds::Any) = self.fields[at]
            {
                batch.push(field, row, span.clone(), Kind::of_bare(text));
                continue;
            }
            let (field, holds) = self
                .fields
                .get(at)
                .copied()
                .unwrap_or_else(|| (batch.field(&format!("extra_{}", at + 1 - self.fields.len())), Holds::Any));
            let (span, kind) = match holds {
                _ if *escapes => (batch.make(|made| unescape(text, is_csv, made)), Kind::Text),
                Holds::Any if self.layout.decimal_comma && layouts::comma_fraction(text).is_some() => {
                    let number: Vec<_> = text.iter().map(|&byte| if byte == b',' { b'.' } else { byte }).collect();
                    (batch.make(|made| made.extend_from_slice(&number)), Kind::of_bare(&number))
                }
                Holds::Any => (span.clone(), Kind::of_bare(text)),
                Holds::Text if text == b"(empty)" => (span.start..span.start, Kind::Text),
                Holds::Flag if text == b"T" || text == b"F" => {
                    (batch.make(|made| made.extend((text == b"T").to_string().bytes())), Kind::Bool)
                }
                Holds::Text | Holds::Flag => (span.clone(), Kind::Text),
                Holds::Date | Holds::Clock => {
                    halves[usize::from(holds == Holds::Clock)] = span.clone();
                    continue;
                }
                Holds::Start => {
                    batch.put(self.ts, row, span.clone(), Kind::Text);
                    (span.clone(), Kind::of_bare(text))
                }
            };
            batch.put(field, row, span, kind);
        }
        if halves.iter().any(|half| !half.is_empty()) {
            let joined = batch.make(|made| {
                made.extend([&data[halves[0].clone()], b" ", &data[halves[1].clone()]].into_iter().flatten())
            });
            batch.put(self.ts, row, joined, Kind::Text);
        }
    }

    /// Files that were joined end to end repeat their header.
    #[inline(always)]
    fn is_header(&self, data: &[u8]) -> bool {
        self.layout.data_start > 0
            && self
                .values
                .iter()
                .zip(&self.layout.columns)
                .all(|(value, (name, _))| data[value.span.clone()] == *name.as_bytes())
    }
}

fn unescape(text: &[u8], is_csv: bool, out: &mut Vec<u8>) {
    let (escape, escaped): (u8, &[u8]) = if is_csv { (b'"', b"\"") } else { (b'\\', b"\"\\") };
    json_text::unescape_only(text, escape, escaped, out);
}

impl Scanner for DelimitedScanner {
    fn scan(&mut self, block: &Block, batch: &mut Batch) {
        if self.layout.dialect == Dialect::Directives {
            self.fields.clear();
            lines(&block.context).for_each(|line| self.directive(&block.context[line], batch));
        }
        simd::dispatch(Rows(self, block, batch));
    }
}

struct Rows<'a>(&'a mut DelimitedScanner, &'a Block, &'a mut Batch);

impl Kernel for Rows<'_> {
    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) {
        let Rows(scanner, block, batch) = self;
        let (data, mut at) = (block.padded(), 0);
        while at < block.content().len() {
            let start = if matches!(data[at], 0 | 0xEF) { trimmed(data, at..line_end(data, at)).start } else { at };
            if data[start] == b'#' && scanner.layout.dialect == Dialect::Directives {
                at = line_end(data, start) + 1;
                scanner.directive(&data[start..at], batch);
                continue;
            }
            let split = scanner.layout.split(lanes, data, start, &mut scanner.values);
            let end = split.as_ref().map_or_else(|_| line_end(data, start), |end| *end);
            at = end + 1;
            let is_blank =
                |values: &[Value]| values.iter().all(|value| data[value.span.clone()].trim_ascii_start().is_empty());
            let problem = match split {
                _ if block.source_offset(start as u32) < scanner.layout.data_start => continue,
                Ok(_) if is_blank(&scanner.values) || scanner.is_header(data) => continue,
                Ok(_) => scanner.miscounted(),
                Err(fault) => Some(fault.describe(data, start)),
            };
            match problem {
                Some(reason) => batch.reject(batch.rows(), start..end, reason),
                None => {
                    let row = batch.row(start);
                    scanner.emit(data, batch, row);
                }
            }
        }
    }
}
