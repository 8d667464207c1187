//! Divides a line as Hive's serdes do. Their rules are not those of a load: nothing is detected, and no row is rejected.

use std::borrow::Cow;

use logmill_catalog::HiveType;
use serde_json::Value;

use super::values::Text;

/// `LazySimpleSerDe`.
pub struct Delimited {
    /// Between columns, and then one for each level of nesting.
    pub separators: Vec<Vec<u8>>,
    pub escape: Option<u8>,
    pub null: Vec<u8>,
    /// `\n` and `\r` stand for line breaks.
    pub escapes_breaks: bool,
}

impl Delimited {
    /// At most `count` parts. The last holds the rest.
    pub fn split<'a>(&self, text: &'a [u8], level: usize, mut count: usize) -> impl Iterator<Item = &'a [u8]> {
        let (separator, mut rest) = (&self.separators[level.min(self.separators.len() - 1)], Some(text));
        std::iter::from_fn(move || {
            let text = rest.take()?;
            count -= 1;
            let is_escaped = |at: usize| {
                self.escape
                    .is_some_and(|escape| text[..at].iter().rev().take_while(|byte| **byte == escape).count() % 2 == 1)
            };
            let is_end = |at: &usize| (separator.len() == 1 || text[*at..].starts_with(separator)) && !is_escaped(*at);
            let end = memchr::memchr_iter(separator[0], text).take_while(|_| count > 0).find(is_end);
            rest = end.map(|end| &text[end + separator.len()..]);
            Some(&text[..end.unwrap_or(text.len())])
        })
    }

    pub fn scalar<'a>(&self, text: &'a [u8]) -> Text<'a> {
        let Some(escape) = self.escape.filter(|escape| text != self.null && text.contains(escape)) else {
            return (text != self.null).then_some(text.into());
        };
        let (mut plain, mut bytes) = (Vec::new(), text.iter().copied());
        while let Some(byte) = bytes.next() {
            plain.push(match (byte == escape).then(|| bytes.next()).flatten() {
                Some(b'n') if self.escapes_breaks => b'\n',
                Some(b'r') if self.escapes_breaks => b'\r',
                escaped => escaped.unwrap_or(byte),
            });
        }
        Some(plain.into())
    }

    pub fn value(&self, text: &[u8], kind: &HiveType, level: usize) -> Value {
        let string = |text| self.scalar(text).map(|text| String::from_utf8_lossy(&text).into_owned());
        let parts = self.split(text, level, usize::MAX);
        match kind {
            _ if text == self.null => Value::Null,
            HiveType::Array(item) => {
                parts.filter(|_| !text.is_empty()).map(|part| self.value(part, item, level + 1)).collect()
            }
            HiveType::Struct(fields) => {
                fields.iter().zip(parts).map(|((name, kind), part)| (name, self.value(part, kind, level + 1))).collect()
            }
            HiveType::Map(pair) => {
                let mut entries = serde_json::Map::new();
                for mut halves in parts.filter(|_| !text.is_empty()).map(|entry| self.split(entry, level + 1, 2)) {
                    let (Some(key), value) = (halves.next().and_then(string), halves.next()) else { continue };
                    entries
                        .entry(key)
                        .or_insert_with(|| value.map_or(Value::Null, |value| self.value(value, &pair[1], level + 2)));
                }
                entries.into()
            }
            _ => string(text).into(),
        }
    }
}

/// `OpenCSVSerde`. A record ends with its line, even inside quotes.
pub struct Csv {
    pub separator: u8,
    pub quote: u8,
    pub escape: u8,
}

impl Csv {
    pub fn split<'a>(&self, line: &'a [u8]) -> impl Iterator<Item = Cow<'a, [u8]>> {
        let mut rest = Some(line).filter(|line| !line.is_empty());
        std::iter::from_fn(move || {
            let text = rest.take()?;
            let end = memchr::memchr2(self.separator, self.quote, text);
            if end.is_none_or(|end| text[end] == self.separator) {
                rest = end.map(|end| &text[end + 1..]);
                return Some(text[..end.unwrap_or(text.len())].into());
            }
            let (mut value, mut is_quoted, mut at) = (Vec::new(), false, 0);
            while let Some(&byte) = text.get(at) {
                at += 1;
                let next = text.get(at).copied();
                let is_pair = (byte == self.escape
                    && [Some(self.quote), Some(self.escape)].contains(&next)
                    && byte != self.quote)
                    || (byte == self.quote && next == Some(self.quote) && is_quoted);
                if is_pair {
                    value.extend(next);
                    at += 1;
                } else if byte == self.quote && (is_quoted || value.trim_ascii().is_empty()) {
                    value.truncate(if is_quoted { value.len() } else { 0 });
                    is_quoted = !is_quoted;
                } else if byte == self.separator && !is_quoted {
                    rest = Some(&text[at..]);
                    break;
                } else {
                    value.push(byte);
                }
            }
            Some(value.into())
        })
    }
}
