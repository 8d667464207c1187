//! The text of arrays of one dimension.

use super::{is_space, trim_spaces};
use crate::{Error, Result};

pub fn parse(text: &str) -> Result<Vec<Option<String>>> {
    let malformed = || Error::new("22P02", format!("malformed array literal: \"{text}\""));
    if trim_spaces(text).starts_with('[') {
        return Err(Error::unsupported("an array with explicit bounds"));
    }
    let body = trim_spaces(text).strip_prefix('{').ok_or_else(malformed)?;
    match trim_spaces(body) {
        "}" => return Ok(Vec::new()),
        body if body.starts_with('{') => return Err(Error::unsupported("an array of more than one dimension")),
        _ => {}
    }
    let (mut chars, mut elements) = (body.chars(), Vec::new());
    loop {
        // `kept` is the length without the trailing spaces that are neither quoted nor escaped.
        let (mut element, mut kept, mut literal) = (String::new(), 0, false);
        let mut c = chars.find(|&c| !is_space(c)).ok_or_else(malformed)?;
        let quoted = c == '"';
        if quoted {
            c = chars.next().ok_or_else(malformed)?;
        }
        while c != '"' && (quoted || !matches!(c, ',' | '{' | '}')) {
            literal |= c == '\\';
            element.push(if c == '\\' { chars.next().ok_or_else(malformed)? } else { c });
            if quoted || !is_space(c) {
                kept = element.len();
            }
            c = chars.next().ok_or_else(malformed)?;
        }
        element.truncate(kept);
        if quoted {
            c = chars.find(|&c| !is_space(c)).ok_or_else(malformed)?;
        } else if element.is_empty() {
            return Err(malformed());
        }
        elements.push((quoted || literal || !element.eq_ignore_ascii_case("null")).then_some(element));
        match c {
            ',' => {}
            '}' if chars.as_str().is_empty() => return Ok(elements),
            _ => return Err(malformed()),
        }
    }
}

/// Appends an element, in quotes if it could be taken for anything else.
pub fn write_element(text: &[u8], out: &mut Vec<u8>) {
    let special = |byte: &u8| matches!(byte, b'{' | b'}' | b',' | b'"' | b'\\' | b' ' | b'\t'..=b'\r');
    if !text.is_empty() && !text.eq_ignore_ascii_case(b"null") && !text.iter().any(special) {
        return out.extend_from_slice(text);
    }
    out.push(b'"');
    for &byte in text {
        if matches!(byte, b'"' | b'\\') {
            out.push(b'\\');
        }
        out.push(byte);
    }
    out.push(b'"');
}
