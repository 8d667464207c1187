//! `to_timestamp` and `to_date`. They are lenient: the text may end early or late, and separators need not match.

use super::{Field, Key, Node, Pattern, choices, is_separator, next_char};
use crate::time::calendar::{Civil, MONTHS, WEEKDAYS};
use crate::time::token::{Fault, Parsed, eat, is_space, require, small_integer, take};
use crate::time::zone::displacement;
use crate::time::{Date, HOUR, MINUTE, SECOND, Timestamp, TimestampTz, Zone};
use crate::{Error, Result};

impl Pattern {
    /// `to_timestamp(text, pattern)`.
    pub fn parse_timestamp(&self, text: &str, zone: &Zone) -> Result<TimestampTz> {
        let parts = self.parts(text).and_then(|parts| Ok((parts.resolve()?, parts.digits)));
        let ((days, micros, offset), digits) = parts.map_err(|fault| fault.error("timestamp with time zone", text))?;
        let at = offset.map(Zone::unnamed).as_ref().unwrap_or(zone).instant(Timestamp::of(days, micros))?;
        Ok(digits.map_or(at, |digits| at.round(digits)))
    }

    /// `to_date(text, pattern)`.
    pub fn parse_date(&self, text: &str) -> Result<Date> {
        Date::checked(self.parts(text).and_then(|parts| parts.resolve()).map_err(|fault| fault.error("date", text))?.0)
    }

    fn parts(&self, whole: &str) -> Parsed<Parts> {
        let skip_spaces = |text: &mut &str| take(text, |&byte| is_space(byte.into())).len() as isize;
        // `spare` counts the characters skipped beyond those that the pattern has asked for.
        let (mut text, mut parts, mut exact, mut spare) = (whole, Parts::default(), false, 0);
        for (position, &node) in self.nodes.iter().enumerate() {
            if text.is_empty() {
                break;
            }
            exact |= matches!(node, Node::Field(Field { key: Key::Exact, .. }));
            if !exact && (position == 0 || matches!(node, Node::Field(_))) {
                spare += skip_spaces(&mut text);
            }
            match node {
                Node::Separator(_) if !exact && !text.starts_with(is_separator) => spare -= 1,
                Node::Literal(_) if !exact && spare > 0 => spare -= 1,
                Node::Separator(_) | Node::Literal(_) => drop(next_char(&mut text)),
                Node::Field(field) => {
                    let after_minus = spare > 0 && whole[..whole.len() - text.len()].ends_with('-');
                    let before_digit = match self.nodes.get(position + 1) {
                        Some(Node::Field(next)) => next.key > Key::OffsetHours,
                        next => matches!(next, Some(Node::Literal('0'..='9'))),
                    };
                    parts.read(field, &mut text, before_digit, after_minus)?;
                    if !exact {
                        spare = skip_spaces(&mut text);
                    }
                }
            }
        }
        Ok(parts)
    }
}

/// As in PostgreSQL, a part that is 0 counts as not given.
#[derive(Default)]
struct Parts {
    values: [Option<i64>; Key::Fraction as usize + 1],
    twelve_hours: bool,
    /// The sign of the offset, if there is one.
    sign: Option<i32>,
    digits: Option<u32>,
}

impl Parts {
    fn read(&mut self, field: Field, text: &mut &str, before_digit: bool, after_minus: bool) -> Parsed<()> {
        self.twelve_hours |= matches!(field.key, Key::Hour12 | Key::Meridiem);
        let number = |text: &mut &str| number(field, text, before_digit);
        let (key, value) = match field.key {
            Key::Exact => return Ok(()),
            Key::Quarter => return number(text).map(drop),
            Key::Meridiem | Key::Era => (field.key, name(&choices(field), field, text)?),
            Key::MonthName => (Key::Month, name(&MONTHS, field, text)? + 1),
            Key::DayName => (Key::Weekday, name(&WEEKDAYS, field, text)? + 1),
            Key::Year => match number(text)? {
                // A short year is the nearest to 2020.
                (year, ..4) if field.width < 4 => match year {
                    ..70 | 100..520 => (Key::Year, year + 2_000),
                    70..100 => (Key::Year, year + 1_900),
                    _ => (Key::Year, year + 1_000),
                },
                (year, _) => (Key::Year, year),
            },
            Key::Hour12 => (Key::Hour24, number(text)?.0),
            Key::Subsecond | Key::Fraction => {
                let (count, length) = number(text)?;
                let (key, digits) = if field.key == Key::Subsecond && field.width == 3 {
                    (Key::Subsecond, 3)
                } else {
                    (Key::Fraction, 6)
                };
                self.digits = (field.key == Key::Fraction).then_some(field.width.into()).or(self.digits);
                (key, count * 10_i64.pow(digits - length.min(digits as usize) as u32))
            }
            Key::OffsetHours => {
                let negative = eat(text, '-') || !eat(text, '+') && !eat(text, ' ') && after_minus;
                self.sign = Some(if negative { -1 } else { 1 });
                (field.key, number(text)?.0)
            }
            Key::OffsetMinutes => {
                self.sign.get_or_insert(1);
                (field.key, number(text)?.0)
            }
            Key::Month | Key::Day | Key::DayOfYear | Key::Weekday | Key::Hour24 | Key::Minute | Key::Second => {
                (field.key, number(text)?.0)
            }
            _ => {
                let fields = "TZ, OF, CC, J, RM, SSSS, Y,YYY, a week or an ISO year";
                return Err(Error::unsupported(format_args!("parsing with {fields} in the pattern")).into());
            }
        };
        match self.values[key as usize].replace(value) {
            Some(_) => Err(Error::unsupported("parsing with a pattern that gives a part twice").into()),
            None => Ok(()),
        }
    }

    /// Days, microseconds and an offset.
    fn resolve(&self) -> Parsed<(i64, i64, Option<i32>)> {
        let part = |key: Key| self.values[key as usize].unwrap_or(0);
        let mut hour = part(Key::Hour24);
        if self.twelve_hours {
            require((1..=12).contains(&hour), Fault::Syntax)?;
            hour = hour % 12 + 12 * part(Key::Meridiem);
        }
        let year = if part(Key::Era) == 1 { -part(Key::Year) } else { part(Key::Year) };
        let or_first = |key| if part(key) == 0 { 1 } else { part(key) };
        let date = Civil { year: year + i64::from(year < 0), month: or_first(Key::Month), day: or_first(Key::Day) };
        // Without a year, a day past the end of its month runs over into the next.
        let runs_over = year == 0 && (1..=12).contains(&date.month) && (1..=31).contains(&date.day);
        require(date.is_valid() || runs_over, Fault::Overflow)?;
        let days = date.days() + or_first(Key::DayOfYear) - 1;
        if part(Key::DayOfYear) != 0 {
            if year == 0 || part(Key::Month) != 0 || part(Key::Day) != 0 {
                return Err(Error::unsupported("parsing DDD with a month or day, or without a year,").into());
            }
            require(Civil::of(days).year == date.year, Fault::Overflow)?;
        }
        let (minute, second) = (part(Key::Minute), part(Key::Second));
        let micros = part(Key::Subsecond) * 1_000 + part(Key::Fraction);
        let limits = [(hour, 24), (minute, 60), (second, 60), (micros, SECOND)];
        require(limits.iter().all(|&(value, end)| (0..end).contains(&value)), Fault::Overflow)?;
        let offset = displacement(part(Key::OffsetHours), part(Key::OffsetMinutes), 0).ok_or(Fault::Offset)?;
        Ok((days, hour * HOUR + minute * MINUTE + second * SECOND + micros, self.sign.map(|sign| sign * offset)))
    }
}

/// A number, and how many characters it took. Directly before another number it must fill its width.
fn number(field: Field, text: &mut &str, before_digit: bool) -> Parsed<(i64, usize)> {
    let (before, start) = (text.len(), text.trim_start_matches(is_space));
    let fixed = before_digit && !field.fill && field.ordinal.is_none();
    let digits = if fixed { start.get(..field.width.into()).ok_or(Fault::Syntax)? } else { start };
    let mut rest = digits;
    let value = small_integer(&mut rest)?;
    require(rest.len() < digits.len() && (rest.is_empty() || !fixed), Fault::Syntax)?;
    *text = &start[digits.len() - rest.len()..];
    let length = before - text.len();
    if field.ordinal.is_some() && !matches!(field.key, Key::OffsetHours | Key::OffsetMinutes) {
        next_char(text).and(next_char(text));
    }
    Ok((value, length))
}

/// Which of the names comes next, in any letter case.
fn name(names: &[&str], field: Field, text: &mut &str) -> Parsed<i64> {
    let found = names.iter().zip(0..).find_map(|(name, index)| {
        let (start, rest) = text.split_at_checked(name.len().min(field.width.into()))?;
        start.eq_ignore_ascii_case(&name[..start.len()]).then_some((index, rest))
    });
    let index;
    (index, *text) = found.ok_or(Fault::Syntax)?;
    Ok(index)
}
