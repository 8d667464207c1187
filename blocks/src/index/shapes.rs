//! Log messages are a few templates filled in with numbers and ids. With those masked, a block has few distinct ones,
//! and a search for the words of a template needs to read only them.
//!
//! A word is a run of letters, digits and characters outside ASCII. One of hexadecimal digits that has a decimal digit
//! is masked whole. In any other, each run of decimal digits is. The mask is `0`.

use std::sync::Arc;

use arrow::array::{Array, AsArray, StringViewArray};
use logmill_catalog::{Context, Result};

use crate::Vector;

/// Less text than this is searched quickly as it is.
const MIN_TEXT_BYTES: usize = 32 << 10;
/// Shapes are kept if there are this many times fewer of them than of texts.
const MIN_GAIN: usize = 3;

fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}

pub(crate) fn mask(text: &str, out: &mut Vec<u8>) {
    let mut rest = text.as_bytes();
    while let Some(first) = rest.iter().position(u8::is_ascii_digit) {
        let start = rest[..first].iter().rposition(|byte| !is_word(byte)).map_or(0, |before| before + 1);
        let end = rest[first..].iter().position(|byte| !is_word(byte)).map_or(rest.len(), |len| first + len);
        out.extend_from_slice(&rest[..start]);
        if rest[start..end].iter().all(u8::is_ascii_hexdigit) {
            out.push(b'0');
        } else {
            for run in rest[start..end].chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
                out.extend_from_slice(if run[0].is_ascii_digit() { b"0" } else { run });
            }
        }
        rest = &rest[end..];
    }
    out.extend_from_slice(rest);
}

/// Whether a text holds the phrase just where its shape does. A word at either end may be part of a longer one.
pub fn is_legible(phrase: &str) -> bool {
    legible_part(phrase) == phrase
}

/// The longest part of a phrase that [`is_legible`].
pub fn legible_part(phrase: &str) -> &str {
    let is_hex = |character: char| character.is_ascii_hexdigit();
    let ends_word = |next: Option<&u8>| !next.is_some_and(is_word);
    let parts = phrase.split(|character: char| character.is_ascii_digit()).map(|part| {
        let part =
            Some(part.trim_start_matches(is_hex)).filter(|rest| ends_word(rest.as_bytes().first())).unwrap_or(part);
        Some(part.trim_end_matches(is_hex)).filter(|rest| ends_word(rest.as_bytes().last())).unwrap_or(part)
    });
    parts.max_by_key(|part| part.len()).unwrap_or("")
}

/// `None` where they would save little.
pub(super) fn of(column: &Vector) -> Result<Option<Vector>> {
    let texts = column.values.as_string_view_opt().filter(|texts| texts.total_buffer_bytes_used() >= MIN_TEXT_BYTES);
    let Some(texts) = texts else { return Ok(None) };
    let (mut masked, mut ends) = (Vec::new(), vec![0]);
    for text in texts {
        mask(text.unwrap_or(""), &mut masked);
        ends.push(masked.len());
    }
    let masked = simdutf8::basic::from_utf8(&masked).internal()?;
    let shapes: StringViewArray =
        (0..texts.len()).map(|at| texts.is_valid(at).then(|| &masked[ends[at]..ends[at + 1]])).collect();
    let shapes = column.with_values(Arc::new(shapes)).distinct()?;
    Ok((shapes.values.len() * MIN_GAIN <= texts.len()).then_some(shapes))
}
