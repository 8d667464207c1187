//! Web access logs in the common and combined formats, with any fields that follow.
//!
//! `[vhost] remote_addr ident remote_user [ts] "method path protocol" status bytes ["referer" "user_agent"] [more]`

use std::ops::Range;

use super::json_text::Fault;
use super::{Scanner, first_record, line_end};
use crate::batch::{Batch, FieldId, Kind};
use crate::simd::{self, Kernel, Lanes};
use crate::source::Block;
use crate::summary::Summary;

/// Each of these has its position as its field id.
const COLUMNS: [(&str, Summary); 10] = [
    ("remote_addr", Summary::TEXT),
    ("remote_user", Summary::TEXT),
    ("ts", Summary::TIME),
    ("method", Summary::TEXT),
    ("path", Summary::TEXT),
    ("protocol", Summary::TEXT),
    ("status", Summary::NUMBER),
    ("bytes", Summary::NUMBER),
    ("referer", Summary::TEXT),
    ("user_agent", Summary::TEXT),
];
const REMOTE_ADDR: FieldId = 0;
const REMOTE_USER: FieldId = 1;
const TS: FieldId = 2;
const METHOD: FieldId = 3;
const PATH: FieldId = 4;
const PROTOCOL: FieldId = 5;
const STATUS: FieldId = 6;
const BYTES: FieldId = 7;
const REFERER: FieldId = 8;
const USER_AGENT: FieldId = 9;

pub struct AccessScanner {
    /// The fields of the unnamed values after the last standard one: `extra_1` and so on.
    extras: Vec<FieldId>,
}

impl AccessScanner {
    pub fn new(batch: &mut Batch) -> AccessScanner {
        for (name, summary) in COLUMNS {
            batch.promise(name, summary);
        }
        AccessScanner { extras: Vec::new() }
    }
}

impl Scanner for AccessScanner {
    fn scan(&mut self, block: &Block, batch: &mut Batch) {
        simd::dispatch(Lines(self, block, batch));
    }
}

struct Lines<'a>(&'a mut AccessScanner, &'a Block, &'a mut Batch);

impl Kernel for Lines<'_> {
    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) {
        let Lines(scanner, block, batch) = self;
        let data = block.padded();
        let mut at = 0;
        while let Some(start) = first_record(block, at) {
            let row = batch.row(start);
            at = 1 + match (Line { lanes, data, batch, row }).read(start, &mut scanner.extras) {
                Ok(end) => end,
                Err(fault) => {
                    let end = line_end(data, start);
                    batch.reject(row as usize, start..end, fault.describe(data, start));
                    end
                }
            };
        }
    }
}

struct Line<'a, L> {
    lanes: L,
    data: &'a [u8],
    batch: &'a mut Batch,
    row: u32,
}

impl<L: Lanes> Line<'_, L> {
    /// Returns where the line's newline is.
    #[inline(always)]
    fn read(&mut self, start: usize, extras: &mut Vec<FieldId>) -> Result<usize, Fault> {
        let data = self.data;
        let blank = self.lanes.find(data, start, *b" \n");
        let bracket = if data[blank..].starts_with(b" - - [") && data[blank + 6].is_ascii_digit() {
            self.text(REMOTE_ADDR, start..blank);
            blank + 5
        } else {
            self.client(start)?
        };
        let closed = self.lanes.find(data, bracket, *b"]\n");
        if !data[closed..].starts_with(b"] \"") {
            return Err(Fault::expected("a time in brackets and a request in quotes", closed));
        }
        self.text(TS, bracket + 1..closed);
        let mut at = self.request(closed + 2)?;
        for (field, what) in [(STATUS, "a status"), (BYTES, "a count of bytes")] {
            let mut end = crate::number::digits_end(data, at + 1);
            match (data[at], end - at - 1) {
                (b' ', 0) if data[end] == b'-' => end += 1,
                (b' ', 1..=18) => self.batch.push(field, self.row, at + 1..end, Kind::Int),
                _ => return Err(Fault::expected(what, at)),
            }
            at = end;
        }
        for field in [REFERER, USER_AGENT] {
            if !data[at..].starts_with(b" \"") {
                break;
            }
            let (span, end) = self.quoted(at + 1)?;
            self.text(field, span);
            at = end;
        }
        if data[at] == b'\n' { Ok(at) } else { self.more(at, extras) }
    }

    /// `-` is NULL.
    #[inline(always)]
    fn text(&mut self, field: FieldId, span: Range<usize>) {
        if span.len() != 1 || self.data.get(span.start) != Some(&b'-') {
            self.batch.push(field, self.row, span, Kind::Text);
        }
    }

    fn named(&mut self, name: &str, span: Range<usize>) {
        let field = self.batch.field(name);
        self.text(field, span);
    }

    /// Reads what comes before the time when it is more than `addr - -`. Returns where the time's bracket is.
    fn client(&mut self, start: usize) -> Result<usize, Fault> {
        let (data, end) = (self.data, line_end(self.data, start));
        let fault = || Fault::expected("an address, an identity, a user and a time in brackets", start);
        let opens_time = |&at: &usize| data[at - 1] == b' ' && data[at + 1].is_ascii_digit();
        let bracket = memchr::memchr_iter(b'[', &data[start + 1..end])
            .map(|at| start + 1 + at)
            .find(opens_time)
            .ok_or_else(fault)?;
        // A list of forwarding addresses, `a, b`, counts as one word.
        let word = |from: usize| {
            (from..bracket - 1)
                .find(|&at| data[at] == b' ' && data[at - 1] != b',')
                .filter(|&end| end > from)
                .map(|end| from..end)
        };
        let mut address = word(start).ok_or_else(fault)?;
        let mut identity = word(address.end + 1).ok_or_else(fault)?;
        let is_address = |span: &Range<usize>| data[span.clone()].iter().any(|byte| b".:".contains(byte));
        if let Some(third) = word(identity.end + 1).filter(|_| is_address(&identity)) {
            self.named("vhost", address);
            (address, identity) = (identity, third);
        }
        self.text(REMOTE_ADDR, address);
        self.text(REMOTE_USER, identity.end + 1..bracket - 1);
        if data[identity.clone()] != *b"-" {
            self.named("ident", identity);
        }
        Ok(bracket)
    }

    /// Returns where the request ends. One that is not HTTP is kept whole, as `request`.
    #[inline(always)]
    fn request(&mut self, quote: usize) -> Result<usize, Fault> {
        let data = self.data;
        let (end, escapes) = self.closing_quote(quote)?;
        let mut blank = quote + 1;
        while data[blank].is_ascii_alphabetic() || data[blank] == b'-' {
            blank += 1;
        }
        if data[blank] != b' ' || blank == quote + 1 || blank + 1 == end {
            if end > quote + 1 {
                let span = self.unescaped(quote + 1..end, escapes);
                self.named("request", span);
            }
            return Ok(end + 1);
        }
        self.batch.push(METHOD, self.row, quote + 1..blank, Kind::Text);
        let target = &data[blank + 1..end];
        let last_blank = match target {
            [.., b' ', b'H', b'T', b'T', b'P', b'/', _, b'.', _] => Some(target.len() - 9),
            _ => memchr::memrchr(b' ', target).filter(|&at| target[at..].starts_with(b" HTTP/")),
        };
        let path_end = last_blank.map_or(end, |at| blank + 1 + at);
        let path = self.unescaped(blank + 1..path_end, escapes);
        self.text(PATH, path);
        if path_end < end {
            self.batch.push(PROTOCOL, self.row, path_end + 1..end, Kind::Text);
        }
        Ok(end + 1)
    }

    /// The text of the quoted value at `quote`, and where the value ends.
    #[inline(always)]
    fn quoted(&mut self, quote: usize) -> Result<(Range<usize>, usize), Fault> {
        let (end, escapes) = self.closing_quote(quote)?;
        Ok((self.unescaped(quote + 1..end, escapes), end + 1))
    }

    /// Servers escape inner quotes. A bare one means that a line was cut short and another written after it.
    #[inline(always)]
    fn closing_quote(&self, quote: usize) -> Result<(usize, bool), Fault> {
        let (mut at, mut escapes) = (quote + 1, false);
        loop {
            at = self.lanes.find(self.data, at, *b"\"\\\n");
            match (self.data[at], self.data[at + 1]) {
                (b'"', b' ' | b'\n' | b'\r' | b'\t') => return Ok((at, escapes)),
                (b'"', _) => return Err(Fault::expected("a blank after the quote", at + 1)),
                (b'\n', _) => return Err(Fault::expected("a closing quote", at)),
                (b'\\', b'"' | b'\\') => (at, escapes) = (at + 2, true),
                _ => at += 1,
            }
        }
    }

    /// Undoes `\"` and `\\`. Escapes such as `\x16` stand for bytes that are not text, and stay as written.
    #[inline(always)]
    fn unescaped(&mut self, span: Range<usize>, escapes: bool) -> Range<usize> {
        if !escapes {
            return span;
        }
        self.batch.make(|made| super::json_text::unescape_only(&self.data[span], b'\\', b"\"\\", made))
    }

    /// Reads appended values, bare or quoted, each with a `name=` or without.
    #[inline(always)]
    fn more(&mut self, mut at: usize, extras: &mut Vec<FieldId>) -> Result<usize, Fault> {
        let data = self.data;
        if !data[at].is_ascii_whitespace() {
            return Err(Fault::expected("a blank", at));
        }
        let mut unnamed = 0;
        loop {
            at = super::json_text::skip_blanks(data, at);
            if data[at] == b'\n' {
                return Ok(at);
            }
            let name_len =
                data[at..].iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte)).count();
            let field = if name_len > 0 && data[at + name_len] == b'=' {
                at += name_len + 1;
                self.batch.field(&String::from_utf8_lossy(&data[at - name_len - 1..at - 1]))
            } else {
                if unnamed == extras.len() {
                    extras.push(self.batch.field(&format!("extra_{}", unnamed + 1)));
                }
                unnamed += 1;
                extras[unnamed - 1]
            };
            let (span, end) = match data[at] {
                b'"' => self.quoted(at)?,
                _ => {
                    let end = self.lanes.find(data, at, *b" \t\r\n");
                    (at..end, end)
                }
            };
            match data.get(span.clone()) {
                Some(b"-" | b"") => {}
                text => self.batch.put(field, self.row, span, text.map_or(Kind::Text, Kind::of_bare)),
            }
            at = end;
        }
    }
}
