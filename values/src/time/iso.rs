//! The fast path for reading the text that nearly all programs send. What it declines goes to `read`.

use super::calendar::Civil;
use super::{SECOND, Time};

/// `YYYY-MM-DD[(T| )HH:MM:SS[.ffffff][Z|±HH[[:]MM]]]`, as days, microseconds and an offset.
#[inline]
pub fn timestamp(text: &str) -> Option<(i64, i64, Option<i32>)> {
    let &[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1, ref rest @ ..] = text.as_bytes() else { return None };
    let date = Civil { year: pair(y0, y1)? * 100 + pair(y2, y3)?, month: pair(m0, m1)?, day: pair(d0, d1)? };
    let (Time(micros), rest) = match rest {
        [] => (Time(0), rest),
        [b'T' | b' ', rest @ ..] => time(rest)?,
        _ => return None,
    };
    let offset = match *rest {
        [] => None,
        [b'Z'] => Some(0),
        [sign, h0, h1] => Some(offset(sign, pair(h0, h1)?, 0)?),
        [sign, h0, h1, b':', m0, m1] | [sign, h0, h1, m0, m1] => Some(offset(sign, pair(h0, h1)?, pair(m0, m1)?)?),
        _ => return None,
    };
    (date.year > 0 && date.is_valid()).then(|| (date.days(), micros, offset))
}

/// `HH:MM:SS[.ffffff]`, and what follows it.
#[inline]
pub fn time(text: &[u8]) -> Option<(Time, &[u8])> {
    let &[h0, h1, b':', m0, m1, b':', s0, s1, ref rest @ ..] = text else { return None };
    let (mut micros, mut rest) = (pair(s0, s1).filter(|&second| second < 60)? * SECOND, rest);
    if let [b'.', digits @ ..] = rest {
        rest = digits;
        for weight in [100_000, 10_000, 1_000, 100, 10, 1] {
            let [digit @ b'0'..=b'9', after @ ..] = rest else { break };
            (micros, rest) = (micros + i64::from(digit - b'0') * weight, after);
        }
        // Finer digits round. PostgreSQL does that in floating point, which decides only what looks like a half.
        if let [digit @ b'0'..=b'9', ..] = rest {
            let (finer, after) = rest.split_at(rest.iter().take(3).take_while(|byte| byte.is_ascii_digit()).count());
            if matches!(finer, b"5" | b"50" | b"500") {
                return None;
            }
            (micros, rest) = (micros + i64::from(*digit >= b'5'), after);
        }
    }
    Some((Time::of(pair(h0, h1)?, pair(m0, m1)?, micros)?, rest))
}

#[inline]
fn pair(tens: u8, ones: u8) -> Option<i64> {
    (tens.is_ascii_digit() && ones.is_ascii_digit()).then(|| i64::from((tens - b'0') * 10 + (ones - b'0')))
}

#[inline]
fn offset(sign: u8, hours: i64, minutes: i64) -> Option<i32> {
    let seconds = super::zone::displacement(hours, minutes, 0)?;
    matches!(sign, b'+' | b'-').then_some(if sign == b'-' { -seconds } else { seconds })
}
