//! Numbers as logs spell them, read without changing their value.

use std::ops::Range;

use crate::batch::Kind;

/// Up to this many digits, every decimal survives a trip through a double.
pub const DOUBLE_DIGITS: usize = 15;
/// Up to this many digits, every integer fits an `i64`.
const INT_DIGITS: usize = 18;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const POWERS_OF_TEN: [f64; 16] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// Finds the end and the kind of the JSON number that starts at `start`.
#[inline(always)]
pub fn scan(data: &[u8], start: usize) -> Option<(usize, Kind)> {
    let digits_from = |at| digits_end(data, at);
    let first = start + usize::from(data.get(start) == Some(&b'-'));
    let mut end = digits_from(first);
    if end == first || (data[first] == b'0' && end > first + 1) {
        return None;
    }
    let mut kind = if end - first <= INT_DIGITS { Kind::Int } else { Kind::Number };
    if data.get(end) == Some(&b'.') {
        let point = end;
        end = digits_from(point + 1);
        if end == point + 1 {
            return None;
        }
        kind = if end - first - 1 <= DOUBLE_DIGITS { Kind::Decimal } else { Kind::Number };
    }
    if matches!(data.get(end), Some(b'e' | b'E')) {
        let exponent = end + 1 + usize::from(matches!(data.get(end + 1), Some(b'+' | b'-')));
        end = digits_from(exponent);
        return (end > exponent).then_some((end, Kind::Number));
    }
    Some((end, kind))
}

/// Where the digits from `at` on end. Eight are tested at once, so that their number is not a branch to mispredict.
#[inline(always)]
pub fn digits_end(data: &[u8], mut at: usize) -> usize {
    while let Some(eight) = data.get(at..).and_then(<[u8]>::first_chunk::<8>) {
        let values = u64::from_le_bytes(*eight) ^ ZEROS;
        let others = (values.wrapping_add(0x7676_7676_7676_7676) | values) & 0x8080_8080_8080_8080;
        if others != 0 {
            return at + others.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    at + data.get(at..).unwrap_or_default().iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// The value of the [`Kind::Int`] at `span`. Up to eight digits take three multiplications and no loop.
#[inline(always)]
pub fn int_at(data: &[u8], span: Range<usize>) -> i64 {
    match data[span.start..].first_chunk::<8>() {
        Some(eight) if span.end - span.start <= 8 && eight[0] != b'-' => {
            let digits = (u64::from_le_bytes(*eight) ^ ZEROS) << (64 - 8 * (span.end - span.start));
            let pairs = (digits.wrapping_mul(10) + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
            let fours = (pairs.wrapping_mul(100) + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
            ((fours.wrapping_mul(10_000) + (fours >> 32)) & 0xffff_ffff) as i64
        }
        _ => int(&data[span]),
    }
}

/// The value of a [`Kind::Int`].
#[inline(always)]
pub fn int(text: &[u8]) -> i64 {
    let sum = |digits: &[u8]| digits.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit & 15));
    match text {
        [b'-', digits @ ..] => -sum(digits),
        digits => sum(digits),
    }
}

/// The value of a [`Kind::Decimal`]. Both operands of the division are exact, so it rounds as a parser would.
#[inline(always)]
pub fn decimal(text: &[u8]) -> f64 {
    let negative = text[0] == b'-';
    let (mut digits, mut scale) = (0_i64, 0);
    for (at, &byte) in text.iter().enumerate().skip(usize::from(negative)) {
        if byte == b'.' {
            scale = text.len() - at - 1;
        } else {
            digits = digits * 10 + i64::from(byte & 15);
        }
    }
    let value = digits as f64 / POWERS_OF_TEN[scale & 15];
    if negative { -value } else { value }
}

/// The double that prints as the same number, if there is one.
pub fn double(text: &[u8]) -> Option<f64> {
    let value: f64 = str::from_utf8(text).ok()?.parse().ok()?;
    if !text.last()?.is_ascii_digit() {
        return Some(value);
    }
    let mut buffer = ryu::Buffer::new();
    let printed = buffer.format(value).as_bytes();
    (printed == text || Exact::parse(printed)? == Exact::parse(text)?).then_some(value)
}

/// `digits` × 10^`exponent`, where `digits` does not end in a zero.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Exact {
    digits: i128,
    exponent: i32,
}

impl Exact {
    /// `None` past 38 significant digits, and for NaN and infinities.
    pub fn parse(text: &[u8]) -> Option<Exact> {
        let (mantissa, mut exponent) = match text.iter().position(|byte| matches!(byte, b'e' | b'E')) {
            Some(e) => (&text[..e], i32::from(str::from_utf8(&text[e + 1..]).ok()?.parse::<i16>().ok()?)),
            None => (text, 0),
        };
        let unsigned = mantissa.strip_prefix(b"-").unwrap_or(mantissa);
        let (mut digits, mut zeros, mut fraction) = (0_i128, 0, false);
        for &byte in unsigned {
            exponent -= i32::from(fraction);
            match byte {
                b'.' if !fraction => fraction = true,
                b'0' => zeros += u32::from(digits != 0),
                b'1'..=b'9' => {
                    digits = digits.checked_mul(10_i128.checked_pow(zeros + 1)?)?.checked_add(i128::from(byte & 15))?;
                    zeros = 0;
                }
                _ => return None,
            }
        }
        let exponent = if digits == 0 { 0 } else { exponent + zeros as i32 };
        Some(Exact { digits: if unsigned.len() < mantissa.len() { -digits } else { digits }, exponent })
    }

    pub fn whole_digits(self) -> u32 {
        self.digits.unsigned_abs().checked_ilog10().map_or(0, |log| (log as i32 + 1 + self.exponent).max(0) as u32)
    }

    pub fn scale(self) -> u32 {
        (-self.exponent).max(0) as u32
    }

    /// The value × 10^`scale`, if that is whole.
    pub fn scaled(self, scale: u8) -> Option<i128> {
        self.digits.checked_mul(10_i128.checked_pow(u32::try_from(self.exponent + i32::from(scale)).ok()?)?)
    }

    /// The value as `numeric(precision, scale)` stores it, if it fits.
    pub fn numeric(self, precision: u8, scale: u8) -> Option<i128> {
        self.scaled(scale).filter(|value| value.unsigned_abs() < 10_u128.pow(precision.into()))
    }

    /// The value × 10^`power`, rounded down.
    pub fn floor(self, power: i32) -> Option<i128> {
        let shift = self.exponent + power;
        let factor = 10_i128.checked_pow(shift.unsigned_abs())?;
        if shift >= 0 { self.digits.checked_mul(factor) } else { Some(self.digits.div_euclid(factor)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_decimals_equal_the_standard_parse() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..50_000 {
            let whole = rng.u32(1..15);
            let fraction: String = (0..rng.u32(1..=15 - whole)).map(|_| rng.digit(10)).collect();
            let text = format!("{}{}.{fraction}", ["", "-"][rng.usize(..2)], rng.u64(..10_u64.pow(whole)));
            assert_eq!(scan(text.as_bytes(), 0), Some((text.len(), Kind::Decimal)));
            assert_eq!(decimal(text.as_bytes()).to_bits(), text.parse::<f64>().unwrap().to_bits(), "{text}");
        }
    }

    #[test]
    fn integers_equal_the_standard_parse() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..50_000 {
            let value = rng.i64(..) / 10_i64.pow(rng.u32(1..19));
            let len = value.to_string().len();
            let data = [value.to_string().as_bytes(), &[b"/:,\xff\0"[rng.usize(..5)]], &b"12345678"[..rng.usize(..9)]]
                .concat();
            assert_eq!((scan(&data, 0), int_at(&data, 0..len)), (Some((len, Kind::Int)), value));
        }
    }

    #[test]
    fn a_double_is_taken_only_where_it_keeps_the_value() {
        for kept in ["0.30000000000000004", "1e300", "1.50000000000000000000", "2.5E-3", "-Infinity", "0e0"] {
            assert!(double(kept.as_bytes()).is_some(), "{kept}");
        }
        for changed in ["9007199254740993", "0.1234567890123456789", "1e999", "1e-999", "1e99999999999"] {
            assert_eq!(double(changed.as_bytes()), None, "{changed}");
        }
    }

    #[test]
    fn exact_values_keep_every_digit() {
        let exact = |text: &str| Exact::parse(text.as_bytes()).unwrap();
        assert_eq!(exact("-100.0250").numeric(7, 4), Some(-1_000_250));
        assert_eq!((exact("-100.0250").numeric(6, 4), exact("100.025").numeric(38, 2)), (None, None));
        assert_eq!((exact("0.001").whole_digits(), exact("0.001").scale(), exact("12e3").whole_digits()), (0, 3, 5));
    }
}
