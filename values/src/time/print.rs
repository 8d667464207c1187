//! Values as text. Each function appends to its buffer.

use super::calendar::{Civil, ordinal};
use super::{Date, Interval, SECOND, Time, Timestamp, TimestampTz, Zone};

impl Date {
    pub fn write(self, out: &mut Vec<u8>) {
        let end = if self.is_finite() { write_date(self.0.into(), out) } else { infinity(self.0.into()) };
        out.extend_from_slice(end);
    }

    /// As `to_json` has it, without the quotes.
    pub fn write_json(self, out: &mut Vec<u8>) {
        self.write(out);
    }
}

impl Time {
    pub fn write(self, out: &mut Vec<u8>) {
        write_clock(self.0.unsigned_abs(), out);
    }

    /// As `to_json` has it, without the quotes.
    pub fn write_json(self, out: &mut Vec<u8>) {
        self.write(out);
    }
}

impl Timestamp {
    pub fn write(self, out: &mut Vec<u8>) {
        write_timestamp(self, None, false, out);
    }

    /// As `to_json` has it, without the quotes.
    pub fn write_json(self, out: &mut Vec<u8>) {
        write_timestamp(self, None, true, out);
    }
}

impl TimestampTz {
    pub fn write(self, zone: &Zone, out: &mut Vec<u8>) {
        let (wall, offset) = zone.wall(self);
        write_timestamp(wall, Some(offset), false, out);
    }

    /// As `to_json` has it, without the quotes.
    pub fn write_json(self, zone: &Zone, out: &mut Vec<u8>) {
        let (wall, offset) = zone.wall(self);
        write_timestamp(wall, Some(offset), true, out);
    }
}

impl Interval {
    /// As in `1 year 2 mons -3 days +04:05:06`: a positive part has a sign only after a negative one.
    pub fn write(self, out: &mut Vec<u8>) {
        let start = out.len();
        let mut after_negative = false;
        let mut begin_part = |value: i64, out: &mut Vec<u8>| {
            if out.len() > start {
                out.push(b' ');
            }
            if value < 0 || after_negative {
                out.push(if value < 0 { b'-' } else { b'+' });
            }
            after_negative = value < 0;
        };
        for (value, unit) in [(self.months / 12, " year"), (self.months % 12, " mon"), (self.days, " day")] {
            if value != 0 {
                begin_part(value.into(), out);
                write_padded(value.unsigned_abs().into(), 0, out);
                out.extend_from_slice(unit.as_bytes());
                out.extend_from_slice(if value == 1 { b"" } else { b"s" });
            }
        }
        if self.micros != 0 || out.len() == start {
            begin_part(self.micros, out);
            write_clock(self.micros.unsigned_abs(), out);
        }
    }

    /// As `to_json` has it, without the quotes.
    pub fn write_json(self, out: &mut Vec<u8>) {
        self.write(out);
    }
}

fn infinity(sign: i64) -> &'static [u8] {
    if sign < 0 { b"-infinity" } else { b"infinity" }
}

#[inline]
fn pair(value: u64) -> [u8; 2] {
    [b'0' + value as u8 / 10, b'0' + value as u8 % 10]
}

#[inline]
pub fn write_padded(value: u64, width: usize, out: &mut Vec<u8>) {
    match (width, value) {
        (2, ..100) => out.extend_from_slice(&pair(value)),
        (4, ..10_000) => out.extend_from_slice([pair(value / 100), pair(value % 100)].as_flattened()),
        _ => {
            let mut buffer = itoa::Buffer::new();
            let digits = buffer.format(value).as_bytes();
            out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
            out.extend_from_slice(digits);
        }
    }
}

#[inline]
fn write_two_digits(separator: u8, value: u64, out: &mut Vec<u8>) {
    let [tens, ones] = pair(value);
    out.extend_from_slice(&[separator, tens, ones]);
}

/// Returns the era, which belongs after any time of day.
#[inline]
fn write_date(days: i64, out: &mut Vec<u8>) -> &'static [u8] {
    let Civil { year, month, day } = Civil::of(days);
    write_padded(ordinal(year, 1).unsigned_abs(), 4, out);
    write_two_digits(b'-', month as u64, out);
    write_two_digits(b'-', day as u64, out);
    if year > 0 { b"" } else { b" BC" }
}

#[inline]
fn write_clock(micros: u64, out: &mut Vec<u8>) {
    let (seconds, micros) = (micros / SECOND as u64, micros % SECOND as u64);
    write_padded(seconds / 3_600, 2, out);
    write_two_digits(b':', seconds / 60 % 60, out);
    write_two_digits(b':', seconds % 60, out);
    if micros > 0 {
        write_two_digits(b'.', micros / 10_000, out);
        write_padded(micros % 10_000, 4, out);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

/// As in `+05`, `+05:30` or `-04:56:02`.
#[inline]
pub fn write_offset(offset: i32, always_minutes: bool, out: &mut Vec<u8>) {
    let seconds = u64::from(offset.unsigned_abs());
    out.push(if offset < 0 { b'-' } else { b'+' });
    write_padded(seconds / 3_600, 2, out);
    if always_minutes || offset % 3_600 != 0 {
        write_two_digits(b':', seconds / 60 % 60, out);
    }
    if offset % 60 != 0 {
        write_two_digits(b':', seconds % 60, out);
    }
}

#[inline]
fn write_timestamp(wall: Timestamp, offset: Option<i32>, json: bool, out: &mut Vec<u8>) {
    if !wall.is_finite() {
        return out.extend_from_slice(infinity(wall.0));
    }
    let (days, micros) = wall.split();
    let era = write_date(days, out);
    out.push(if json { b'T' } else { b' ' });
    write_clock(micros as u64, out);
    if let Some(offset) = offset {
        write_offset(offset, json, out);
    }
    if !era.is_empty() {
        out.extend_from_slice(era);
    }
}
