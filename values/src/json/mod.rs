//! `json` and `jsonb`, both held as text: the first as it was written, the second as [`normalize`] gives it.
//!
//! Whatever is returned as a slice is JSON text again. Text that is not JSON is an error.

mod jsonb;

use std::borrow::Cow;
use std::fmt;

pub use jsonb::{concat, contains, has_key, normalize, pretty, strip_nulls, without_key};
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::scalar::is_space;
use crate::{Error, Result};

const MAX_DEPTH: usize = 100;

pub fn validate(text: &str) -> Result<()> {
    whole(text).map(drop)
}

/// `object`, `array`, `string`, `number`, `boolean` or `null`, for valid text.
pub fn type_of(text: &str) -> &'static str {
    match text.trim_ascii_start().as_bytes().first() {
        Some(b'{') => "object",
        Some(b'[') => "array",
        Some(b'"') => "string",
        Some(b't' | b'f') => "boolean",
        Some(b'n') => "null",
        _ => "number",
    }
}

/// `->` with a key. The last of equal keys counts.
pub fn field<'a>(text: &'a str, key: &str) -> Result<Option<&'a str>> {
    under_key(text, key, |value| Ok(Some(value)))
}

fn under_key<'a>(
    text: &'a str,
    key: &str,
    find: impl Fn(&'a str) -> Result<Option<&'a str>>,
) -> Result<Option<&'a str>> {
    let mut found = None;
    walk(text, |name, value| {
        if name.map(unquote).transpose()?.is_some_and(|name| name == key) {
            found = find(value)?.or(found);
        }
        Ok(())
    })?;
    Ok(found)
}

/// `->` with an index, for `json`. A negative one counts from the end.
pub fn element(text: &str, index: i32) -> Result<Option<&str>> {
    if type_of(text) != "array" {
        return validate(text).map(|()| None);
    }
    let mut ahead = i64::from(index) + if index < 0 { array_length(text)?.into() } else { 0 };
    let mut found = None;
    walk(text, |_, value| {
        (found, ahead) = (found.or((ahead == 0).then_some(value)), ahead - 1);
        Ok(())
    })?;
    Ok(found)
}

/// `->` with an index, for `jsonb`, which takes a scalar for an array of one.
pub fn jsonb_element(text: &str, index: i32) -> Result<Option<&str>> {
    if is_scalar(text) && matches!(index, 0 | -1) { whole(text).map(Some) } else { element(text, index) }
}

/// `#>`. Of equal keys, the last under which the rest of the path exists counts.
pub fn path(text: &str, steps: impl IntoIterator<Item: AsRef<str>, IntoIter: Clone>) -> Result<Option<&str>> {
    descend(text, steps.into_iter(), 0)
}

fn descend(text: &str, mut steps: impl Iterator<Item: AsRef<str>> + Clone, depth: usize) -> Result<Option<&str>> {
    let Some(step) = steps.next() else { return if depth == 0 { whole(text).map(Some) } else { Ok(Some(text)) } };
    check_depth(depth)?;
    let rest = |value| descend(value, steps.clone(), depth + 1);
    match step.as_ref().trim_start_matches(is_space).parse() {
        Ok(index) if type_of(text) == "array" => element(text, index)?.map_or(Ok(None), rest),
        _ => under_key(text, step.as_ref(), rest),
    }
}

/// What `->>` gives for what `->` found.
pub fn as_text(raw: &str) -> Result<Option<Cow<'_, str>>> {
    match type_of(raw) {
        "null" => Ok(None),
        "string" => unquote(raw.trim_ascii()).map(Some),
        _ => Ok(Some(raw.into())),
    }
}

pub fn array_length(text: &str) -> Result<i32> {
    let mut length = 0;
    walk(expect(text, "array")?, |_, _| {
        length += 1;
        Ok(())
    })?;
    Ok(length)
}

/// An object's keys and values as written, with any duplicates.
pub fn entries(text: &str) -> Result<Vec<(Cow<'_, str>, &str)>> {
    let mut entries = Vec::new();
    walk(expect(text, "object")?, |key, value| {
        entries.extend(key.map(unquote).transpose()?.map(|key| (key, value)));
        Ok(())
    })?;
    Ok(entries)
}

pub fn elements(text: &str) -> Result<Vec<&str>> {
    let mut elements = Vec::new();
    walk(expect(text, "array")?, |_, value| {
        elements.push(value);
        Ok(())
    })?;
    Ok(elements)
}

/// Appends `text` as a JSON string.
pub fn write_string(text: &str, out: &mut Vec<u8>) {
    // Writing a string to memory cannot fail.
    drop(serde_json::to_writer(out, text));
}

fn check_depth(depth: usize) -> Result<()> {
    if depth <= MAX_DEPTH { Ok(()) } else { Err(Error::unsupported(format_args!("JSON over {MAX_DEPTH} levels deep"))) }
}

fn is_scalar(text: &str) -> bool {
    !matches!(type_of(text), "object" | "array")
}

fn expect<'a>(text: &'a str, kind: &str) -> Result<&'a str> {
    match type_of(text) {
        found if found == kind => Ok(text),
        found => validate(text).and(Err(Error::invalid_argument(format!("expected a JSON {kind}, found {found}")))),
    }
}

/// The value without the spaces around it.
fn whole(text: &str) -> Result<&str> {
    serde_json::from_str(text).map(RawValue::get).map_err(invalid)
}

fn unquote(raw: &str) -> Result<Cow<'_, str>> {
    if let Some(plain) = raw.get(1..raw.len() - 1).filter(|inner| !inner.as_bytes().contains(&b'\\')) {
        return Ok(plain.into());
    }
    match serde_json::from_str::<String>(raw).map_err(invalid)? {
        text if text.contains('\0') => Err(Error::new("22P05", "\\u0000 cannot be converted to text")),
        text => Ok(text.into()),
    }
}

fn invalid(error: serde_json::Error) -> Error {
    Error::new("22P02", format!("invalid input syntax for type json: {error}"))
}

/// Visits an object's values with their quoted keys, or an array's without. It does not recurse.
fn walk<'a>(text: &'a str, visit: impl FnMut(Option<&'a str>, &'a str) -> Result<()>) -> Result<()> {
    if is_scalar(text) {
        return validate(text);
    }
    let mut reader = serde_json::Deserializer::from_str(text);
    let outcome = reader.deserialize_any(Walk(visit)).map_err(invalid)?;
    reader.end().map_err(invalid).and(outcome)
}

struct Walk<F>(F);

impl<'a, F: FnMut(Option<&'a str>, &'a str) -> Result<()>> Visitor<'a> for Walk<F> {
    type Value = Result<()>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut object: A) -> Result<Result<()>, A::Error> {
        let mut outcome = Ok(());
        while let Some((key, value)) = object.next_entry::<&RawValue, &RawValue>()? {
            outcome = outcome.and_then(|()| self.0(Some(key.get()), value.get()));
        }
        Ok(outcome)
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut array: A) -> Result<Result<()>, A::Error> {
        let mut outcome = Ok(());
        while let Some(value) = array.next_element::<&RawValue>()? {
            outcome = outcome.and_then(|()| self.0(None, value.get()));
        }
        Ok(outcome)
    }
}
