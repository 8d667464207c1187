//! The text of booleans, integers, floats, `bytea` and `uuid`.

pub mod array;

use std::fmt::LowerExp;
use std::io::Write;
use std::num::IntErrorKind::{NegOverflow, PosOverflow};
use std::str::FromStr;

use crate::numeric::Literal;
use crate::{Error, Result};

pub(crate) fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t'..='\r')
}

pub(crate) fn trim_spaces(text: &str) -> &str {
    text.trim_matches(is_space)
}

pub fn parse_bool(text: &str) -> Result<bool> {
    let word = trim_spaces(text);
    let begins = |full: &&str| full.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    match (["true", "yes", "on", "1"].iter().any(begins), ["false", "no", "off", "0"].iter().any(begins)) {
        (yes, no) if yes != no => Ok(yes),
        _ => Err(Error::syntax("boolean", text)),
    }
}

/// For `i16`, `i32` and `i64`.
pub fn parse_integer<T: TryFrom<i64>>(text: &str) -> Result<T> {
    let name = match size_of::<T>() {
        2 => "smallint",
        4 => "integer",
        _ => "bigint",
    };
    let too_large = || Error::new("22003", format!("value \"{text}\" is out of range for type {name}"));
    match trim_spaces(text).parse::<i64>() {
        Ok(value) => T::try_from(value).map_err(|_| too_large()),
        Err(error) if matches!(error.kind(), PosOverflow | NegOverflow) => Err(too_large()),
        Err(_) => Err(Error::syntax(name, text)),
    }
}

pub fn parse_f64(text: &str) -> Result<f64> {
    parse_float(text, "double precision")
}

pub fn parse_f32(text: &str) -> Result<f32> {
    parse_float(text, "real")
}

fn parse_float<T: FromStr + Into<f64> + Copy>(text: &str, name: &str) -> Result<T> {
    let trimmed = trim_spaces(text);
    let Ok(value) = trimmed.parse::<T>() else {
        let unsigned = trimmed.trim_start_matches(['+', '-']).to_ascii_lowercase();
        let from_c = unsigned.starts_with("0x") || unsigned.starts_with("nan(");
        return Err(if from_c {
            Error::unsupported(format_args!("\"{text}\" as {name}"))
        } else {
            Error::syntax(name, text)
        });
    };
    let mut mantissa = trimmed.bytes().take_while(|byte| !byte.is_ascii_alphabetic());
    if (value.into() == 0.0 || value.into().is_infinite()) && mantissa.any(|byte| matches!(byte, b'1'..=b'9')) {
        return Err(Error::new("22003", format!("\"{text}\" is out of range for type {name}")));
    }
    Ok(value)
}

pub fn write_f64(value: f64, out: &mut Vec<u8>) {
    write_float(value, value == 0.0 || (1e-4..1e15).contains(&value.abs()), f64::MANTISSA_DIGITS, out);
}

pub fn write_f32(value: f32, out: &mut Vec<u8>) {
    write_float(value, value == 0.0 || (1e-4..1e6).contains(&value.abs()), f32::MANTISSA_DIGITS, out);
}

/// The shortest digits that read back as `value`: as they are if `plain`, or else with an exponent as in `1.5e-07`.
fn write_float(value: impl ryu::Float + LowerExp + Into<f64>, plain: bool, bits: u32, out: &mut Vec<u8>) {
    let mut buffer = ryu::Buffer::new();
    let text = buffer.format(value);
    if plain {
        return out.extend_from_slice(text.strip_suffix(".0").unwrap_or(text).as_bytes());
    }
    let Some((mut digits, mut power)) = decimal(text) else {
        return out.extend_from_slice(text.replace("inf", "Infinity").as_bytes());
    };
    // PostgreSQL takes more digits rather than a number halfway between two floats.
    let mut places = digits.ilog10() as usize;
    while let Some(fives) = u32::try_from(power).ok().and_then(|power| 5u64.checked_pow(power))
        && (digits >> digits.trailing_zeros()).checked_mul(fives).is_some_and(|odd| odd.ilog2() == bits)
    {
        places += 1;
        (digits, power) = decimal(&format!("{value:.places$e}")).unwrap_or((digits, -1));
    }
    let mut buffer = itoa::Buffer::new();
    let (first, rest) = buffer.format(digits).split_at(1);
    let (sign, point) = (if value.into() < 0.0 { "-" } else { "" }, if rest.is_empty() { "" } else { "." });
    drop(write!(out, "{sign}{first}{point}{rest}e{:+03}", power + rest.len() as i64));
}

/// The digits of a float that is not zero, without trailing zeros, and the power of the last.
fn decimal(text: &str) -> Option<(u64, i64)> {
    let literal = Literal::parse(text)?;
    let mut digits = literal.digits().fold(0, |digits, digit| digits * 10 + u64::from(digit - b'0'));
    let mut power = -literal.scale;
    while digits % 10 == 0 {
        (digits, power) = (digits / 10, power + 1);
    }
    Some((digits, power))
}

pub fn write_bytea(bytes: &[u8], out: &mut Vec<u8>) {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    out.extend_from_slice(b"\\x");
    out.extend(bytes.iter().flat_map(|&byte| [HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]]));
}

/// Reads the hex format and the escape format.
pub fn parse_bytea(text: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(hex) = text.strip_prefix("\\x") {
        let mut chars = hex.chars();
        while let Some(high) = chars.find(|c| !matches!(c, ' ' | '\n' | '\t' | '\r')) {
            let pair = high.to_digit(16).zip(chars.next().and_then(|low| low.to_digit(16)));
            let (high, low) = pair.ok_or_else(|| Error::invalid_argument("invalid hexadecimal data"))?;
            bytes.push((high << 4 | low) as u8);
        }
        return Ok(bytes);
    }
    let mut rest = text.as_bytes();
    loop {
        let (byte, length) = match *rest {
            [] => return Ok(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => ((a & 7) << 6 | (b & 7) << 3 | c & 7, 4),
            [b'\\', ..] => return Err(Error::new("22P02", "invalid input syntax for type bytea")),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

/// Returns the canonical text.
pub fn parse_uuid(text: &str) -> Result<String> {
    let mut rest = text.strip_prefix('{').and_then(|text| text.strip_suffix('}')).unwrap_or(text);
    let mut uuid = String::with_capacity(36);
    for group in 0..8 {
        let digits = rest.get(..4).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        uuid.extend((2..6).contains(&group).then_some('-'));
        uuid.push_str(digits.ok_or_else(|| Error::syntax("uuid", text))?);
        rest = rest[4..].strip_prefix('-').filter(|_| group < 7).unwrap_or(&rest[4..]);
    }
    uuid.make_ascii_lowercase();
    if rest.is_empty() { Ok(uuid) } else { Err(Error::syntax("uuid", text)) }
}
