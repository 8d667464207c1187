//! Numerics from and to text, other numbers and the wire.

use std::fmt;
use std::io::{Cursor, Write};

use super::{MAX_DIGITS, Numeric, TENS, i256, too_long};
use crate::scalar::trim_spaces;
use crate::{Error, Result};

const NEGATIVE: u16 = 0x4000;

/// A decimal number of any length as it was written, such as `-1.50e3`.
pub(crate) struct Literal<'a> {
    pub negative: bool,
    whole: &'a str,
    fraction: &'a str,
    /// The digits count in units of ten to the minus this.
    pub scale: i64,
}

impl<'a> Literal<'a> {
    pub fn parse(text: &'a str) -> Option<Literal<'a>> {
        let digits = |text: &'a str| text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let (whole, rest) = digits(text.strip_prefix(['-', '+']).unwrap_or(text));
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), digits);
        let exponent: i64 = match rest {
            "" => 0,
            _ => trim_spaces(rest.strip_prefix(['e', 'E'])?).parse().ok()?,
        };
        let scale = (fraction.len() as i64).saturating_sub(exponent).max(i32::MIN.into());
        (whole.len() + fraction.len() > 0).then_some(Literal {
            negative: text.starts_with('-'),
            whole,
            fraction,
            scale,
        })
    }

    /// In ASCII, from the first that is not zero.
    pub fn digits(&self) -> impl Iterator<Item = u8> {
        self.whole.bytes().chain(self.fraction.bytes()).skip_while(|&digit| digit == b'0')
    }

    /// As a numeric prints. The caller bounds the scale.
    pub fn write(&self, out: &mut Vec<u8>) {
        write_plain(self.negative, self.scale as isize, out, |out| out.extend(self.digits()));
    }
}

/// `digits` appends the mantissa without leading zeros, and so nothing for zero.
fn write_plain(negative: bool, scale: isize, out: &mut Vec<u8>, digits: impl FnOnce(&mut Vec<u8>)) {
    let sign = out.len();
    out.extend(negative.then_some(b'-'));
    let (start, places) = (out.len(), scale.max(0) as usize);
    digits(out);
    out.resize(if out.len() == start { sign } else { out.len() + (-scale).max(0) as usize }, b'0');
    let start = start.min(out.len());
    if out.len() - start <= places {
        out.splice(start..start, std::iter::repeat_n(b'0', start + places + 1 - out.len()));
    }
    if places > 0 {
        out.insert(out.len() - places, b'.');
    }
}

impl Numeric {
    pub fn parse(text: &str) -> Result<Numeric> {
        let trimmed = trim_spaces(text);
        let Some(literal) = Literal::parse(trimmed) else {
            let special = trimmed.parse::<f64>().is_ok();
            return Err(if special { not_finite() } else { Error::syntax("numeric", text) });
        };
        let (length, zeros) = (literal.digits().count(), (-literal.scale).max(0) as usize);
        if length + zeros > MAX_DIGITS || literal.scale > 255 {
            return Err(too_long());
        }
        let mut digits = literal.digits().map(|digit| i64::from(digit - b'0'));
        let head = i256::from(digits.by_ref().take(18).fold(0, |head, digit| head * 10 + digit));
        let mantissa = digits.fold(head, |head, digit| head * TENS[1] + i256::from(digit)).wrapping_mul(TENS[zeros]);
        Ok(Numeric::pack(if literal.negative { -mantissa } else { mantissa }, literal.scale.max(0) as u8))
    }

    pub fn write(self, out: &mut Vec<u8>) {
        write_plain(self.is_negative(), self.scale().into(), out, |out| match self.small() {
            Some(0) => {}
            Some(small) => out.extend_from_slice(itoa::Buffer::new().format(small.unsigned_abs()).as_bytes()),
            None => out.extend_from_slice(self.big().magnitude().to_string().as_bytes()),
        });
    }

    /// Rounds halves away from zero. `None` if out of range.
    pub fn to_i64(self) -> Option<i64> {
        let whole = if self.scale() == 0 { self } else { self.round(0).ok()? };
        whole.small()?.try_into().ok()
    }

    /// The nearest double.
    pub fn to_f64(self) -> f64 {
        match self.small() {
            // Both sides are exact, so the division rounds once.
            Some(small) if small.unsigned_abs() < 1 << 53 && self.scale() <= 18 => {
                small as i64 as f64 / TENS[usize::from(self.scale())].as_i128() as i64 as f64
            }
            Some(small) => with_text(format_args!("{small}e-{}", self.scale()), str::parse).unwrap_or(f64::NAN),
            None => self.to_string().parse().unwrap_or(f64::NAN),
        }
    }

    /// Keeps 15 significant digits.
    pub fn from_f64(value: f64) -> Result<Numeric> {
        // Few digits that read back as the value are also its first 15.
        for (scale, unit) in [(0, 1.0), (3, 1e3), (6, 1e6)] {
            let mantissa = (value * unit + 0.5f64.copysign(value)) as i64;
            if mantissa.unsigned_abs() < 10u64.pow(15) && mantissa as f64 / unit == value {
                return Ok(Numeric::new(mantissa.into(), scale).trim_scale());
            }
        }
        with_text(format_args!("{value:.14e}"), Numeric::parse).map(Numeric::trim_scale)
    }

    /// Keeps 6 significant digits.
    pub fn from_f32(value: f32) -> Result<Numeric> {
        with_text(format_args!("{value:.5e}"), Numeric::parse).map(Numeric::trim_scale)
    }

    /// The mantissa after a cast to `numeric(precision, scale)`.
    pub fn to_fixed(self, precision: u8, scale: u8) -> Result<i128> {
        let rounded = self.round(scale.into()).ok().filter(|rounded| rounded.length() <= precision.into());
        match rounded {
            None if precision <= 38 => Err(Error::new("22003", "numeric field overflow")),
            _ => rounded.and_then(Numeric::small).ok_or_else(|| Error::unsupported("a precision of more than 38")),
        }
    }

    /// Appends 16-bit words: the number of digits, the power of the first, the sign, the scale, and then the digits,
    /// in base 10,000.
    pub fn write_binary(self, out: &mut Vec<u8>) {
        let weight = self.leading_group().0;
        let start = out.len();
        self.abs().write(out);
        let end = out.len();
        let point = if self.scale() == 0 { end } else { end - usize::from(self.scale()) - 1 };
        let sign = if self.is_negative() { NEGATIVE } else { 0 };
        out.extend_from_slice([0, weight as u16, sign, self.scale().into()].map(u16::to_be_bytes).as_flattened());
        for group in ((-self.places()).div_euclid(4)..=weight).rev() {
            let decimal = |power: i32| match point.checked_add_signed((-power - i32::from(power >= 0)) as isize) {
                Some(index) if (start..end).contains(&index) => u16::from(out[index] - b'0'),
                _ => 0,
            };
            let digit = (4 * group..4 * group + 4).rev().fold(0, |digit, power| digit * 10 + decimal(power));
            out.extend_from_slice(&digit.to_be_bytes());
        }
        while out.len() > end + 8 && out.ends_with(&[0, 0]) {
            out.truncate(out.len() - 2);
        }
        out[end + 1] = ((out.len() - end - 8) / 2) as u8;
        out.drain(start..end);
    }

    pub fn from_binary(bytes: &[u8]) -> Result<Numeric> {
        let invalid = || Error::new("22P03", "invalid external \"numeric\" value");
        let (words, []) = bytes.as_chunks::<2>() else { return Err(invalid()) };
        let words: Vec<u16> = words.iter().copied().map(u16::from_be_bytes).collect();
        let &[count, weight, sign, scale, ref digits @ ..] = &words[..] else { return Err(invalid()) };
        if digits.len() != usize::from(count) || digits.iter().any(|&digit| digit > 9_999) {
            return Err(invalid());
        }
        let sign = match sign {
            0 => "",
            NEGATIVE => "-",
            0xC000 | 0xD000 | 0xF000 => return Err(not_finite()),
            _ => return Err(invalid()),
        };
        let digits: String = digits.iter().map(|digit| format!("{digit:04}")).collect();
        let exponent = 4 * (i32::from(weight as i16) + 1 - i32::from(count));
        Numeric::parse(&format!("{sign}0{digits}e{exponent}"))?.trunc(scale.into())
    }
}

/// Formats up to 64 bytes on the stack.
fn with_text<T>(text: fmt::Arguments, read: impl FnOnce(&str) -> T) -> T {
    let mut buffer = Cursor::new([0; 64]);
    let length = buffer.write_fmt(text).map_or(0, |()| buffer.position() as usize);
    read(str::from_utf8(&buffer.get_ref()[..length]).unwrap_or_default())
}

fn not_finite() -> Error {
    Error::unsupported("NaN or infinity as a numeric")
}

/// `pg_size_pretty`.
pub fn size_pretty(mut size: Numeric) -> Result<String> {
    if size.abs() < 10_240.into() {
        return Ok(format!("{size} bytes"));
    }
    // The size is counted in half units, to round at the end.
    size = size.div_trunc(512.into())?;
    let mut units = ["kB", "MB", "GB", "TB", "PB"].as_slice();
    while units.len() > 1 && size.abs() >= 20_479.into() {
        (size, units) = (size.div_trunc(1024.into())?, &units[1..]);
    }
    Ok(format!("{} {}", size.add(size.sign())?.div_trunc(2.into())?, units[0]))
}

impl From<i64> for Numeric {
    #[inline]
    fn from(value: i64) -> Numeric {
        Numeric::new(value.into(), 0)
    }
}

impl fmt::Display for Numeric {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut text = Vec::new();
        self.write(&mut text);
        formatter.write_str(&String::from_utf8_lossy(&text))
    }
}

impl fmt::Debug for Numeric {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
