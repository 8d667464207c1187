//! `to_char`. Each method appends the text and returns true, or returns false for NULL.

use super::{Case, Field, Key, Node, Pattern, choices};
use crate::time::calendar::{Civil, MONTHS, WEEKDAYS, iso_week, ordinal, weekday};
use crate::time::print::write_padded;
use crate::time::{FIRST_DAY, HOUR, Interval, MINUTE, SECOND, Timestamp, TimestampTz, Zone};
use crate::{Error, Result};

const ROMAN: [&str; 12] = ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"];

struct Value<'a> {
    /// Of an interval, these are its counts.
    date: Civil,
    micros: i64,
    /// `None` for an interval.
    days: Option<i64>,
    zone: Option<(&'a Zone, TimestampTz)>,
}

impl Pattern {
    pub fn format_timestamp(&self, wall: Timestamp, out: &mut Vec<u8>) -> Result<bool> {
        self.format_wall(wall, None, out)
    }

    pub fn format_timestamptz(&self, at: TimestampTz, zone: &Zone, out: &mut Vec<u8>) -> Result<bool> {
        self.format_wall(zone.wall(at).0, Some((zone, at)), out)
    }

    pub fn format_interval(&self, Interval { months, days, micros }: Interval, out: &mut Vec<u8>) -> Result<bool> {
        let date = Civil { year: (months / 12).into(), month: (months % 12).into(), day: days.into() };
        self.format(&Value { date, micros, days: None, zone: None }, out)
    }

    fn format_wall(&self, wall: Timestamp, zone: Option<(&Zone, TimestampTz)>, out: &mut Vec<u8>) -> Result<bool> {
        let (days, micros) = wall.split();
        Ok(wall.is_finite() && self.format(&Value { date: Civil::of(days), micros, days: Some(days), zone }, out)?)
    }

    fn format(&self, value: &Value, out: &mut Vec<u8>) -> Result<bool> {
        for node in &self.nodes {
            match *node {
                Node::Separator(byte) => out.push(byte),
                Node::Literal(c) => out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
                Node::Field(field) => value.write(field, out)?,
            }
        }
        Ok(!self.empty)
    }
}

impl Value<'_> {
    #[inline]
    fn write(&self, field: Field, out: &mut Vec<u8>) -> Result<()> {
        let Value { date: Civil { year, month, day }, micros, .. } = *self;
        let days =
            || self.days.ok_or_else(|| Error::new("22007", "invalid format specification for an interval value"));
        let calendar = || self.days.ok_or_else(|| Error::unsupported("an ISO week or Julian day of an interval"));
        let offset = || days().map(|_| self.zone.map_or(0, |(zone, at)| i64::from(zone.offset(at))));
        let day_of_year = || if self.days.is_some() { self.date.day_of_year() } else { (year * 12 + month) * 30 + day };
        let shown = |year| if self.days.is_some() { ordinal(year, 1).abs() } else { year };
        let last_digits = |year| if field.width == 4 { year } else { year % 10_i64.pow(field.width.into()) };
        let mut width = if field.fill { 0 } else { usize::from(field.width) };
        let number = match field.key {
            Key::Exact => return Ok(()),
            Key::Meridiem => return write_name(choices(field)[usize::from(micros / HOUR % 24 >= 12)], field, out),
            Key::Era => return days().and_then(|_| write_name(choices(field)[usize::from(year <= 0)], field, out)),
            Key::MonthName => return days().and_then(|_| write_name(MONTHS[month as usize - 1], field, out)),
            Key::DayName => return write_name(WEEKDAYS[weekday(days()?) as usize], field, out),
            Key::Roman => {
                let index = match month {
                    0 if year == 0 => return Ok(()),
                    0 => 11 * i64::from(year > 0),
                    1.. => month - 1,
                    _ => month + 12,
                };
                return write_name(ROMAN[index as usize], Field { translate: false, ..field }, out);
            }
            Key::ZoneName => {
                let start = days().map(|_| out.len())?;
                self.zone.inspect(|(zone, at)| zone.write_abbreviation(*at, out));
                if field.case == Case::Lower {
                    out[start..].make_ascii_lowercase();
                }
                return Ok(());
            }
            Key::Offset | Key::OffsetHours | Key::OffsetMinutes => {
                let (sign, size) =
                    offset().map(|offset| (if offset < 0 { b'-' } else { b'+' }, offset.unsigned_abs()))?;
                if field.key != Key::OffsetMinutes {
                    out.push(sign);
                    write_padded(size / 3_600, if field.key == Key::Offset { width } else { 2 }, out);
                }
                if field.key == Key::OffsetMinutes || field.key == Key::Offset && size % 3_600 != 0 {
                    out.extend((field.key == Key::Offset).then_some(b':'));
                    write_padded(size / 60 % 60, 2, out);
                }
                return Ok(());
            }
            Key::Century if self.days.is_some() => ordinal(year, 100),
            Key::Century => year / 100,
            Key::Year => last_digits(shown(year)),
            Key::YearWithComma => {
                write_number(shown(year) / 1_000, 0, out);
                out.push(b',');
                width = 3;
                shown(year) % 1_000
            }
            Key::Quarter if month == 0 => return Ok(()),
            Key::Quarter => (month - 1) / 3 + 1,
            Key::Month => month,
            Key::WeekOfYear => (day_of_year() - 1) / 7 + 1,
            Key::WeekOfMonth => (day - 1) / 7 + 1,
            Key::DayOfYear => day_of_year(),
            Key::Day => day,
            Key::Weekday => weekday(days()?) + 1,
            Key::IsoYear => last_digits(shown(iso_week(calendar()?).0)),
            Key::IsoWeek => iso_week(calendar()?).1,
            Key::IsoDayOfYear => (iso_week(calendar()?).1 - 1) * 7 + weekday(days()? - 1) + 1,
            Key::IsoWeekday => weekday(days()? - 1) + 1,
            Key::Julian => calendar()? - FIRST_DAY,
            Key::Hour12 => Some(micros / HOUR % 12).filter(|&hour| hour != 0).unwrap_or(12),
            Key::Hour24 => micros / HOUR,
            Key::Minute => micros / MINUTE % 60,
            Key::Second => micros / SECOND % 60,
            Key::SecondOfDay => micros / SECOND,
            Key::Subsecond | Key::Fraction => {
                width = field.width.into();
                micros % SECOND / 10_i64.pow(6 - u32::from(field.width))
            }
        };
        // These fields leave room for the sign of a negative part, even where it is not shown.
        let signed = match field.key {
            Key::Hour12 => micros / HOUR,
            Key::Year if width > 1 => shown(year),
            Key::Century | Key::Month | Key::Hour24 | Key::Minute | Key::Second => number,
            _ => 0,
        };
        write_number(number, width + usize::from(signed < 0 && width > 0), out);
        if let Some(case) = field.ordinal {
            let suffix = match (number.abs() / 10 % 10, number.abs() % 10) {
                (1, _) | (_, 0 | 4..) => "th",
                (_, last) => ["st", "nd", "rd"][last as usize - 1],
            };
            write_name(suffix, Field { case, width: 2, ..field }, out)?;
        }
        Ok(())
    }
}

/// The width includes a minus sign.
#[inline]
fn write_number(number: i64, width: usize, out: &mut Vec<u8>) {
    if number < 0 {
        out.push(b'-');
    }
    write_padded(number.unsigned_abs(), width.saturating_sub(usize::from(number < 0)), out);
}

fn write_name(name: &str, field: Field, out: &mut Vec<u8>) -> Result<()> {
    let (start, width) = (out.len(), usize::from(field.width));
    out.extend_from_slice(&name.as_bytes()[..name.len().min(width)]);
    match field.case {
        Case::Upper => out[start..].make_ascii_uppercase(),
        Case::Lower => out[start..].make_ascii_lowercase(),
        Case::Title => {}
    }
    if !field.fill && !field.translate {
        out.resize(start + width, b' ');
    }
    Ok(())
}
