//! Functions of text, as in a database with the locale C.UTF-8. Positions count characters from 1.

mod quote;

pub use quote::{KEYWORDS, format, parse_ident, quote_ident, quote_literal};

use crate::{Error, Result};

const MAX_BYTES: usize = 64 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    Leading,
    Trailing,
    Both,
}

pub(crate) fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_BYTES { Err(Error::new("54000", "the result would be longer than 64 MiB")) } else { Ok(()) }
}

pub(crate) fn lower_char(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

/// One character for one, so `ß` stays.
pub(crate) fn upper_char(c: char) -> char {
    let mut upper = c.to_uppercase();
    match c {
        'ᾀ'..='ᾧ' => char::from_u32(c as u32 | 8).unwrap_or(c),
        'ᾳ' | 'ῃ' | 'ῳ' => char::from_u32(c as u32 + 9).unwrap_or(c),
        _ if upper.len() == 1 => upper.next().unwrap_or(c),
        _ => c,
    }
}

pub fn lower(text: &str, out: &mut String) {
    change_case(text, str::make_ascii_lowercase, lower_char, out);
}

pub fn upper(text: &str, out: &mut String) {
    change_case(text, str::make_ascii_uppercase, upper_char, out);
}

fn change_case(text: &str, ascii: impl Fn(&mut str), any: impl Fn(char) -> char, out: &mut String) {
    if !text.is_ascii() {
        return out.extend(text.chars().map(any));
    }
    let start = out.len();
    out.push_str(text);
    ascii(&mut out[start..]);
}

pub fn initcap(text: &str, out: &mut String) {
    let mut in_word = false;
    for c in text.chars() {
        out.push(if in_word { lower_char(c) } else { upper_char(c) });
        in_word = if c.is_ascii() { c.is_ascii_alphanumeric() } else { crate::regex::is_word(c) };
    }
}

/// Splits after `count` characters, or at the nearer end.
fn split_after(text: &str, count: i64) -> (&str, &str) {
    let count = count.clamp(0, text.len() as i64) as usize;
    if text.as_bytes()[..count].is_ascii() {
        return text.split_at(count);
    }
    text.split_at(text.char_indices().nth(count).map_or(text.len(), |(at, _)| at))
}

/// Splits before the last `count` characters.
fn split_before(text: &str, count: u32) -> (&str, &str) {
    text.split_at(text.char_indices().rev().take(count as usize).last().map_or(text.len(), |(at, _)| at))
}

pub fn substr(text: &str, start: i32, count: Option<i32>) -> Result<&str> {
    let skipped = i64::from(start) - 1;
    let rest = split_after(text, skipped).1;
    match count {
        None => Ok(rest),
        Some(..0) => Err(Error::new("22011", "negative substring length not allowed")),
        Some(count) => Ok(split_after(rest, i64::from(count) + skipped.min(0)).0),
    }
}

pub fn left(text: &str, count: i32) -> &str {
    if count < 0 { split_before(text, count.unsigned_abs()).0 } else { split_after(text, count.into()).0 }
}

pub fn right(text: &str, count: i32) -> &str {
    if count < 0 { split_after(text, count.wrapping_neg().into()).1 } else { split_before(text, count as u32).1 }
}

pub fn split_part<'a>(text: &'a str, delimiter: &str, field: i32) -> Result<&'a str> {
    fn pick<'a>(mut fields: impl Iterator<Item = &'a str> + Clone, field: i32) -> Option<&'a str> {
        let index = if field > 0 { field - 1 } else { fields.clone().count() as i32 + field };
        fields.nth(index.try_into().ok()?)
    }
    let found = match *delimiter.as_bytes() {
        _ if field == 0 => return Err(Error::invalid_argument("field position must not be zero")),
        [] => pick([text].into_iter(), field),
        [byte] => pick(text.split(char::from(byte)), field),
        _ => pick(text.split(delimiter), field),
    };
    Ok(found.unwrap_or_default())
}

/// Zero if `part` does not occur.
pub fn strpos(text: &str, part: &str) -> i32 {
    memchr::memmem::find(text.as_bytes(), part.as_bytes()).map_or(0, |at| text[..at].chars().count() as i32 + 1)
}

pub fn trim<'a>(text: &'a str, chars: &str, side: Side) -> &'a str {
    let listed = |c| chars.chars().any(|other| other == c);
    match side {
        Side::Leading => text.trim_start_matches(listed),
        Side::Trailing => text.trim_end_matches(listed),
        Side::Both => text.trim_matches(listed),
    }
}

pub fn lpad(text: &str, length: i32, fill: &str, out: &mut String) -> Result<()> {
    let text = left(text, length.max(0));
    pad(text, length, fill, out)?;
    out.push_str(text);
    Ok(())
}

pub fn rpad(text: &str, length: i32, fill: &str, out: &mut String) -> Result<()> {
    let text = left(text, length.max(0));
    out.push_str(text);
    pad(text, length, fill, out)
}

/// Appends what `text` lacks of `length`.
fn pad(text: &str, length: i32, fill: &str, out: &mut String) -> Result<()> {
    let (missing, period) = (length.max(0) - text.chars().count() as i32, fill.chars().count().max(1) as i32);
    repeat(fill, missing / period, out)?;
    out.push_str(left(fill, missing % period));
    Ok(())
}

pub fn repeat(text: &str, count: i32, out: &mut String) -> Result<()> {
    let count = if text.is_empty() { 0 } else { count.max(0) as usize };
    check_size(text.len().saturating_mul(count))?;
    out.extend(std::iter::repeat_n(text, count));
    Ok(())
}

pub fn translate(text: &str, from: &str, to: &str, out: &mut String) {
    let replace = |c| from.chars().position(|other| other == c).map_or(Some(c), |index| to.chars().nth(index));
    out.extend(text.chars().filter_map(replace));
}

pub fn overlay(text: &str, placing: &str, start: i32, count: Option<i32>, out: &mut String) -> Result<()> {
    let before = substr(text, 1, Some(start.saturating_sub(1)))?;
    let end = start.checked_add(count.unwrap_or_else(|| placing.chars().count() as i32));
    let after = substr(text, end.ok_or_else(|| Error::out_of_range("integer"))?, None)?;
    check_size(before.len() + placing.len() + after.len())?;
    out.extend([before, placing, after]);
    Ok(())
}

/// Without a delimiter each character is an element. Elements equal to `null` are NULL.
pub fn string_to_array<'a>(text: &'a str, delimiter: Option<&str>, null: Option<&str>) -> Vec<Option<&'a str>> {
    let element = |element| (Some(element) != null).then_some(element);
    match delimiter {
        _ if text.is_empty() => Vec::new(),
        None => text.matches(|_| true).map(element).collect(),
        Some("") => vec![element(text)],
        Some(delimiter) => text.split(delimiter).map(element).collect(),
    }
}

pub fn chr(code: i32) -> Result<char> {
    let code = u32::try_from(code).map_err(|_| Error::invalid_argument("character number must be positive"))?;
    let found = char::from_u32(code).filter(|&c| c != '\0');
    found.ok_or_else(|| Error::new("54000", format!("requested character not valid for encoding: {code}")))
}
