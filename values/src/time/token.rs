//! Cuts the text of a time or an interval into PostgreSQL's fields, and reads the numbers in them.

use super::{HOUR, MINUTE, SECOND};
use crate::Error;

const MOST_TOKENS: usize = 25;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Digits, with at most one point.
    Number,
    /// Parts joined by `-`, `/` or `.`: a date, or a zone's name.
    Joined,
    /// Digits with colons.
    Clock,
    /// A sign and digits: an offset, or a count of units.
    Signed,
    Word,
}

pub type Token = (Kind, String);

/// Why text is refused. The message is made last, since it names the type and the whole text.
pub enum Fault {
    Syntax,
    Overflow,
    Offset,
    Other(Error),
}

pub type Parsed<T> = Result<T, Fault>;

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        Fault::Other(error)
    }
}

impl Fault {
    #[cold]
    pub fn error(self, type_name: &str, text: &str) -> Error {
        let (sqlstate, message) = match self {
            Fault::Syntax => ("22007", format!("invalid input syntax for type {type_name}")),
            Fault::Overflow if type_name == "interval" => ("22015", "interval field value out of range".into()),
            Fault::Overflow => ("22008", "date/time field value out of range".into()),
            Fault::Offset => ("22009", "time zone displacement out of range".into()),
            Fault::Other(error) => return error,
        };
        Error::new(sqlstate, format!("{message}: \"{text}\""))
    }
}

pub fn require(condition: bool, fault: Fault) -> Parsed<()> {
    if condition { Ok(()) } else { Err(fault) }
}

/// C's `isspace`.
pub fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t'..='\r')
}

/// Takes the longest prefix whose bytes are wanted, which only ASCII may be.
pub fn take<'a>(text: &mut &'a str, wanted: impl Fn(&u8) -> bool) -> &'a str {
    let taken;
    (taken, *text) = text.split_at(text.bytes().take_while(wanted).count());
    taken
}

pub fn eat(text: &mut &str, prefix: char) -> bool {
    text.strip_prefix(prefix).map(|rest| *text = rest).is_some()
}

/// C's `strtol`: where no number begins, it takes nothing and gives 0.
pub fn integer(text: &mut &str) -> Parsed<i64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if take(&mut rest, u8::is_ascii_digit).is_empty() {
        return Ok(0);
    }
    let number = &text[..text.len() - rest.len()];
    *text = rest;
    number.parse().map_err(|_| Fault::Overflow)
}

/// An [`integer`] of 32 bits.
pub fn small_integer(text: &mut &str) -> Parsed<i64> {
    i32::try_from(integer(text)?).map(i64::from).map_err(|_| Fault::Overflow)
}

/// The end of a number: nothing, or a point and any digits.
pub fn fraction(text: &str) -> Parsed<f64> {
    match text {
        "" | "." => Ok(0.0),
        _ => text.parse().ok().filter(|_| text.starts_with('.')).ok_or(Fault::Syntax),
    }
}

pub fn fraction_micros(text: &str) -> Parsed<i64> {
    Ok((fraction(text)? * 1e6).round_ties_even() as i64)
}

/// `h:m:s.f`, `h:m` or `m:s.f`, as hours, minutes and microseconds. `short_is_seconds` makes `m:s` of `h:m`.
pub fn clock(mut text: &str, short_is_seconds: bool) -> Parsed<(i64, i64, i64)> {
    let first = integer(&mut text)?;
    require(eat(&mut text, ':'), Fault::Syntax)?;
    let second = small_integer(&mut text)?;
    let (hours, minutes, seconds) = match eat(&mut text, ':') {
        true => (first, second, small_integer(&mut text)?),
        false if text.is_empty() && !short_is_seconds => (first, second, 0),
        false => (0, first, second),
    };
    let micros = fraction_micros(text)?;
    require((0..60).contains(&minutes) && (0..=60).contains(&seconds), Fault::Overflow)?;
    Ok((hours, minutes, seconds * SECOND + micros))
}

pub fn clock_micros((hours, minutes, micros): (i64, i64, i64)) -> Parsed<i64> {
    hours.checked_mul(HOUR).and_then(|hours| hours.checked_add(minutes * MINUTE + micros)).ok_or(Fault::Overflow)
}

/// The tokens, in lower case. A digit may follow a keyword directly; after any other word it continues a zone's name.
/// `room` is the size of PostgreSQL's buffer for them.
pub fn tokens(mut text: &str, mut room: usize, is_keyword: impl Fn(&str) -> bool) -> Parsed<Vec<Token>> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start_matches(|c: char| is_space(c) || c.is_ascii_punctuation() && !"+-.".contains(c));
        if text.is_empty() {
            return Ok(tokens);
        }
        let sign = ['+', '-'].into_iter().find(|&sign| eat(&mut text, sign));
        let start = text.trim_start_matches(is_space);
        text = start;
        let kind = match (sign, text.bytes().next()) {
            (Some(_), Some(b'0'..=b'9')) => extend(&mut text, b":.-", Kind::Signed),
            (None, Some(b'0'..=b'9')) => after_digits(&mut text),
            (None, Some(b'.')) => {
                eat(&mut text, '.');
                extend(&mut text, b"", Kind::Number)
            }
            (_, Some(b'a'..=b'z' | b'A'..=b'Z')) => {
                let word = take(&mut text, u8::is_ascii_alphabetic);
                let numbered = text.starts_with(|c: char| c == '+' || c.is_ascii_digit());
                let joined = text.starts_with(['-', '/', '.']) || numbered && !is_keyword(&word.to_ascii_lowercase());
                if sign.is_none() && joined {
                    take(&mut text, |byte| byte.is_ascii_alphanumeric() || b"+-/_.:".contains(byte));
                    Kind::Joined
                } else {
                    Kind::Word
                }
            }
            _ => return Err(Fault::Syntax),
        };
        let body = &start[..start.len() - text.len()];
        room = room.checked_sub(body.len() + 1 + usize::from(sign.is_some())).ok_or(Fault::Syntax)?;
        require(tokens.len() < MOST_TOKENS, Fault::Syntax)?;
        tokens.push((kind, sign.into_iter().chain(body.chars().map(|c| c.to_ascii_lowercase())).collect()));
    }
}

fn extend(text: &mut &str, separators: &[u8], kind: Kind) -> Kind {
    take(text, |byte| byte.is_ascii_digit() || separators.contains(byte));
    kind
}

fn after_digits(text: &mut &str) -> Kind {
    take(text, u8::is_ascii_digit);
    if text.starts_with(':') {
        return extend(text, b":.", Kind::Clock);
    }
    let Some(separator) = b"-/.".iter().find(|&&separator| eat(text, separator.into())) else { return Kind::Number };
    if take(text, u8::is_ascii_digit).is_empty() {
        take(text, |byte| byte.is_ascii_alphanumeric() || byte == separator);
    } else if text.starts_with(char::from(*separator)) {
        extend(text, &[*separator], Kind::Joined);
    } else if *separator == b'.' {
        return Kind::Number;
    }
    Kind::Joined
}
