//! What takes a whole document apart and puts it together again.

use std::borrow::Cow;

use super::{as_text, check_depth, elements, entries, field, is_scalar, type_of, unquote, whole, write_string};
use crate::numeric::Literal;
use crate::text::check_size;
use crate::{Error, Result};

type Member<'a> = (Option<Cow<'a, str>>, &'a str);

/// Appends the text of the `jsonb` value.
pub fn normalize(text: &str, out: &mut Vec<u8>) -> Result<()> {
    Writer::new(out).value(whole(text)?, 0)
}

/// `jsonb_pretty`.
pub fn pretty(text: &str, out: &mut Vec<u8>) -> Result<()> {
    Writer { pretty: true, ..Writer::new(out) }.value(whole(text)?, 0)
}

/// `jsonb_strip_nulls`, or else `json_strip_nulls`, which keeps the order and drops the spaces.
pub fn strip_nulls(text: &str, jsonb: bool, out: &mut Vec<u8>) -> Result<()> {
    Writer { jsonb, strip: true, ..Writer::new(out) }.value(whole(text)?, 0)
}

/// `||`.
pub fn concat(left: &str, right: &str, out: &mut Vec<u8>) -> Result<()> {
    let object = type_of(left) == "object" && type_of(right) == "object";
    let side = |text| if object || type_of(text) == "array" { members(text) } else { Ok(vec![(None, whole(text)?)]) };
    Writer::new(out).container(object, [side(left)?, side(right)?].concat(), 0)
}

/// `-` with text: drops a key from an object, or equal strings from an array.
pub fn without_key(text: &str, key: &str, out: &mut Vec<u8>) -> Result<()> {
    if is_scalar(text) {
        return Err(Error::invalid_argument("cannot delete from scalar"));
    }
    let mut members = members(text)?;
    members.retain(|(name, value)| name.as_ref().map_or_else(|| !is_string(value, key), |name| name != key));
    Writer::new(out).container(type_of(text) == "object", members, 0)
}

/// `?`.
pub fn has_key(text: &str, key: &str) -> Result<bool> {
    Ok(match type_of(text) {
        "object" => field(text, key)?.is_some(),
        "array" => elements(text)?.iter().any(|element| is_string(element, key)),
        _ => is_string(whole(text)?, key),
    })
}

/// `@>`, of two normalized texts.
pub fn contains(text: &str, part: &str) -> Result<bool> {
    if type_of(text) == "array" && is_scalar(part) { in_any(&elements(text)?, part, 0) } else { holds(text, part, 0) }
}

fn holds(text: &str, part: &str, depth: usize) -> Result<bool> {
    check_depth(depth)?;
    match (type_of(text), type_of(part)) {
        ("object", "object") => all(entries(part)?, |(key, part)| {
            field(text, &key)?.map_or(Ok(false), |value| holds(value, part, depth + 1))
        }),
        ("array", "array") => {
            let values = elements(text)?;
            all(elements(part)?, |part| in_any(&values, part, depth + 1))
        }
        ("number", "number") => Ok(without_zeros(text) == without_zeros(part)),
        _ => Ok(text == part),
    }
}

fn in_any(values: &[&str], part: &str, depth: usize) -> Result<bool> {
    Ok(!all(values, |value| Ok(!holds(value, part, depth)?))?)
}

fn all<T>(items: impl IntoIterator<Item = T>, test: impl Fn(T) -> Result<bool>) -> Result<bool> {
    items.into_iter().map(test).find(|outcome| *outcome != Ok(true)).unwrap_or(Ok(true))
}

fn without_zeros(number: &str) -> &str {
    if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number }
}

fn is_string(raw: &str, text: &str) -> bool {
    type_of(raw) == "string" && as_text(raw) == Ok(Some(text.into()))
}

fn members(text: &str) -> Result<Vec<Member<'_>>> {
    Ok(match type_of(text) {
        "object" => entries(text)?.into_iter().map(|(key, value)| (Some(key), value)).collect(),
        _ => elements(text)?.into_iter().map(|value| (None, value)).collect(),
    })
}

/// Each level is read once more than the one around it, so a text that is too deep is better refused at the start.
fn nesting(text: &str) -> usize {
    let (mut bytes, mut in_string, mut depth, mut deepest) = (text.bytes(), false, 0_usize, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => (depth, deepest) = (depth + 1, deepest.max(depth + 1)),
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}

struct Writer<'a> {
    start: usize,
    out: &'a mut Vec<u8>,
    jsonb: bool,
    pretty: bool,
    strip: bool,
}

impl Writer<'_> {
    fn new(out: &mut Vec<u8>) -> Writer<'_> {
        Writer { start: out.len(), out, jsonb: true, pretty: false, strip: false }
    }

    fn value(&mut self, raw: &str, depth: usize) -> Result<()> {
        if depth == 0 && raw.len() > 2 * super::MAX_DEPTH {
            check_depth(nesting(raw).saturating_sub(1))?;
        }
        match type_of(raw) {
            kind @ ("object" | "array") => self.container(kind == "object", members(raw)?, depth)?,
            "string" if raw.contains('\\') => write_string(&unquote(raw)?, self.out),
            "number" if self.jsonb => Literal::parse(raw)
                .filter(|number| number.scale.abs() <= 1_000)
                .ok_or_else(|| Error::unsupported("a JSON number with an exponent beyond 1000"))?
                .write(self.out),
            _ => self.out.extend_from_slice(raw.as_bytes()),
        }
        check_size(self.out.len() - self.start)
    }

    fn container(&mut self, object: bool, mut members: Vec<Member>, depth: usize) -> Result<()> {
        check_depth(depth)?;
        if object && self.jsonb {
            // The sort is stable, so the last of equal keys comes first and stays.
            members.reverse();
            members
                .sort_by(|(a, _), (b, _)| a.as_deref().map(str::len).cmp(&b.as_deref().map(str::len)).then(a.cmp(b)));
            members.dedup_by(|a, b| a.0 == b.0);
        }
        members.retain(|&(_, value)| !(self.strip && object && value == "null"));
        self.out.push(if object { b'{' } else { b'[' });
        for (index, (key, value)) in members.into_iter().enumerate() {
            if index > 0 {
                self.out.push(b',');
                self.out.extend((self.jsonb && !self.pretty).then_some(b' '));
            }
            self.indent(depth + 1);
            if let Some(key) = key {
                write_string(&key, self.out);
                self.out.extend_from_slice(if self.jsonb { b": " } else { b":" });
            }
            self.value(value, depth + 1)?;
        }
        self.indent(depth);
        self.out.push(if object { b'}' } else { b']' });
        Ok(())
    }

    fn indent(&mut self, depth: usize) {
        if self.pretty {
            self.out.push(b'\n');
            self.out.resize(self.out.len() + 4 * depth, b' ');
        }
    }
}
