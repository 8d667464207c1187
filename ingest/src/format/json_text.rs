//! JSON's grammar below the level of a record: strings, scalars, and values that are kept whole.
//!
//! It also takes what real programs write by mistake and can mean only one thing: raw control characters in a
//! string, half a surrogate pair (as U+FFFD), and `NaN` or `Infinity`.

use std::ops::Range;

use crate::batch::{Batch, Kind};
use crate::number;
use crate::simd::{Lanes, Portable};

/// Why a record does not parse.
pub struct Fault {
    expected: &'static str,
    at: usize,
}

impl Fault {
    #[inline(always)]
    pub fn expected(expected: &'static str, at: usize) -> Fault {
        Fault { expected, at }
    }

    pub fn describe(&self, data: &[u8], record_start: usize) -> String {
        match data[self.at] {
            b'\n' => format!("expected {}, but the line ends", self.expected),
            _ => format!("expected {} at column {}", self.expected, self.at - record_start + 1),
        }
    }
}

#[inline(always)]
pub fn skip_blanks(data: &[u8], mut at: usize) -> usize {
    while matches!(data[at], b' ' | b'\t' | b'\r') {
        at += 1;
    }
    at
}

/// Where the closing quote is of the string that opens at `quote`.
#[inline(always)]
fn string_end<L: Lanes>(lanes: L, data: &[u8], quote: usize) -> Result<usize, Fault> {
    let mut at = quote + 1;
    loop {
        at = lanes.find(data, at, *b"\"\\\n");
        at += match (data[at], data[at + 1]) {
            (b'"', _) => return Ok(at),
            (b'\n', _) => return Err(Fault::expected("a closing quote", at)),
            (_, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't') => 2,
            (_, b'u') if hex4(&data[at + 2..]).is_some() => 6,
            _ => return Err(Fault::expected("a valid escape", at + 1)),
        };
    }
}

/// Unescapes the string that opens at `quote`. Returns the span of its text, and where it ends.
#[inline(never)]
pub fn escaped(data: &[u8], quote: usize, batch: &mut Batch) -> Result<(Range<usize>, usize), Fault> {
    let end = string_end(Portable, data, quote)?;
    Ok((batch.make(|made| unescape(&data[quote + 1..end], made)), end + 1))
}

/// Reads a key and its colon. Returns the span between its quotes, and where its value starts.
#[inline(always)]
pub fn key<L: Lanes>(lanes: L, data: &[u8], quote: usize) -> Result<(Range<usize>, usize), Fault> {
    if data[quote] != b'"' {
        return Err(Fault::expected("a key in double quotes", quote));
    }
    let end = string_end(lanes, data, quote)?;
    let colon = skip_blanks(data, end + 1);
    if data[colon] != b':' {
        return Err(Fault::expected("a colon", colon));
    }
    Ok((quote + 1..end, skip_blanks(data, colon + 1)))
}

/// The end and kind of the number, boolean or null at `at`.
#[inline(always)]
pub fn scalar(data: &[u8], at: usize) -> Result<(usize, Option<Kind>), Fault> {
    Ok(match &data[at..] {
        [b'n', b'u', b'l', b'l', ..] => (at + 4, None),
        [b't', b'r', b'u', b'e', ..] => (at + 4, Some(Kind::Bool)),
        [b'f', b'a', b'l', b's', b'e', ..] => (at + 5, Some(Kind::Bool)),
        rest => {
            let word = || ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| rest.starts_with(word.as_bytes()));
            let found = number::scan(data, at).or_else(|| Some((at + word()?.len(), Kind::Number)));
            found.map(|(end, kind)| (end, Some(kind))).ok_or(Fault::expected("a value", at))?
        }
    })
}

/// Checks the value at `at`, to any depth, and returns where it ends.
#[inline(always)]
pub fn skip_value<L: Lanes>(lanes: L, data: &[u8], mut at: usize) -> Result<usize, Fault> {
    // The innermost closing bracket is kept apart, so that a flat array needs no allocation.
    let (mut closer, mut outer) = (0, Vec::new());
    loop {
        match data[at] {
            opener @ (b'[' | b'{') => {
                at = skip_blanks(data, at + 1);
                if data[at] != opener + 2 {
                    outer.extend((closer != 0).then_some(closer));
                    closer = opener + 2;
                    if opener == b'{' {
                        at = key(lanes, data, at)?.1;
                    }
                    continue;
                }
                at += 1;
            }
            b'"' => at = string_end(lanes, data, at)? + 1,
            _ => at = scalar(data, at)?.0,
        }
        while closer != 0 && data[skip_blanks(data, at)] == closer {
            at = skip_blanks(data, at) + 1;
            closer = outer.pop().unwrap_or(0);
        }
        if closer == 0 {
            return Ok(at);
        }
        at = skip_blanks(data, at);
        if data[at] != b',' {
            return Err(Fault::expected("a comma or a closing bracket", at));
        }
        at = skip_blanks(data, at + 1);
        if closer == b'}' {
            at = key(lanes, data, at)?.1;
        }
    }
}

/// `text` is the inside of a string whose escapes have been checked.
pub fn unescape(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(backslash) = memchr::memchr(b'\\', text) {
        out.extend_from_slice(&text[..backslash]);
        let escape = text[backslash + 1];
        text = &text[backslash + 2..];
        if escape != b'u' {
            out.push(match escape {
                b'b' => 8,
                b'f' => 12,
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                itself => itself,
            });
            continue;
        }
        let first = hex4(text).unwrap_or_default();
        let second = text[4..].strip_prefix(b"\\u").and_then(hex4).unwrap_or_default();
        let decoded =
            char::decode_utf16([first, second]).next().and_then(Result::ok).unwrap_or(char::REPLACEMENT_CHARACTER);
        out.extend_from_slice(decoded.encode_utf8(&mut [0; 4]).as_bytes());
        text = &text[6 * decoded.len_utf16() - 2..];
    }
    out.extend_from_slice(text);
}

fn hex4(text: &[u8]) -> Option<u16> {
    text.get(..4)?.iter().try_fold(0, |sum, &digit| Some(sum << 4 | char::from(digit).to_digit(16)? as u16))
}

/// Where the string that opens at `quote` closes on its line, if a backslash may escape any character.
pub fn closing_quote(data: &[u8], quote: usize) -> Option<usize> {
    let mut at = quote + 1;
    loop {
        at += memchr::memchr3(b'"', b'\\', b'\n', &data[at..])?;
        match data[at] {
            b'\\' => at += 1 + usize::from(data[at + 1] != b'\n'),
            byte => return (byte == b'"').then_some(at),
        }
    }
}

/// Drops each `escape` that stands before one of `escaped`.
pub fn unescape_only(mut text: &[u8], escape: u8, escaped: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(escape, text) {
        let is_escape = text.get(at + 1).is_some_and(|next| escaped.contains(next));
        out.extend_from_slice(&text[..at]);
        out.push(text[at + usize::from(is_escape)]);
        text = &text[at + 1 + usize::from(is_escape)..];
    }
    out.extend_from_slice(text);
}
