//! The patterns of `LIKE` and `SIMILAR TO`.

use crate::{Error, Result};

/// `None` for an empty text, which turns escaping off.
fn escape_character(escape: &str) -> Result<Option<char>> {
    let mut chars = escape.chars();
    let first = chars.next();
    if chars.next().is_none() { Ok(first) } else { Err(Error::new("22025", "invalid escape string")) }
}

/// Rewrites a `LIKE` pattern to escape with a backslash.
pub fn like_escape(pattern: &str, escape: &str) -> Result<String> {
    let (escape, mut escaped, mut out) = (escape_character(escape)?, false, String::new());
    for c in pattern.chars() {
        let escapes = !escaped && Some(c) == escape;
        out.extend((escapes || (c == '\\' && !escaped)).then_some('\\'));
        out.extend((!escapes).then_some(c));
        escaped = escapes;
    }
    Ok(out)
}

/// `similar_to_escape`. Without an `ESCAPE` clause, `escape` is a backslash.
pub fn similar_to_regex(pattern: &str, escape: &str) -> Result<String> {
    let (escape, mut chars, mut out) = (escape_character(escape)?, pattern.chars(), "^(?:".to_owned());
    // `place` is 1 after an opening bracket, 2 after its caret, and more once a `]` would close it.
    let (mut separators, mut depth, mut place) = ([r"){1,1}?(", "){1,1}(?:"].into_iter(), 0, 0);
    let too_many = || Error::new("2200C", "SQL regular expression may not contain more than two separators");
    while let Some(c) = chars.next() {
        match c {
            _ if Some(c) == escape => match chars.next() {
                Some('"') if depth == 0 => out.push_str(separators.next().ok_or_else(too_many)?),
                Some(c) => {
                    out.extend(['\\', c]);
                    place = 3;
                }
                None => {}
            },
            _ if depth > 0 => {
                out.extend(std::iter::repeat_n(c, 1 + usize::from(c == '\\')));
                (depth, place) = match c {
                    ']' if place > 2 => (depth - 1, place),
                    '^' => (depth, place + 1),
                    _ => (depth + usize::from(c == '['), 3),
                };
            }
            '[' => {
                out.push(c);
                (depth, place) = (1, 1);
            }
            '%' => out.push_str(".*"),
            '_' => out.push('.'),
            '(' => out.push_str("(?:"),
            '\\' | '.' | '^' | '$' => out.extend(['\\', c]),
            _ => out.push(c),
        }
    }
    Ok(out + ")$")
}
