//! The units of `extract` and `date_trunc`.

use super::calendar::{Civil, first_of, iso_week, monday, ordinal, weekday};
use super::{DAY, Date, HOUR, Interval, MINUTE, SECOND, Time, Timestamp, TimestampTz, Zone};
use crate::{Error, Result};

/// The lengths of time come first, from the shortest to the longest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unit {
    Microsecond,
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
    Decade,
    Century,
    Millennium,
    Timezone,
    TimezoneHour,
    TimezoneMinute,
    Epoch,
    Dow,
    IsoDow,
    Doy,
    IsoYear,
}

impl Unit {
    pub fn parse(text: &str) -> Result<Unit> {
        let word = text.to_ascii_lowercase();
        Ok(match word.as_str() {
            "epoch" => Unit::Epoch,
            "dow" => Unit::Dow,
            "isodow" => Unit::IsoDow,
            "doy" => Unit::Doy,
            "isoyear" => Unit::IsoYear,
            "mm" => Unit::Minute,
            "j" | "jd" | "julian" => return Err(Error::unsupported("the unit \"julian\"")),
            _ => Unit::of_word(&word)
                .ok_or_else(|| Error::invalid_argument(format!("unit \"{word}\" not recognized")))?,
        })
    }

    /// The lower-case words that an interval's text may hold. PostgreSQL looks at ten letters only.
    pub(super) fn of_word(word: &str) -> Option<Unit> {
        Some(match word.get(..10).unwrap_or(word) {
            "us" | "usec" | "usecs" | "usecond" | "useconds" | "microsecon" => Unit::Microsecond,
            "ms" | "msec" | "msecs" | "msecond" | "mseconds" | "millisecon" => Unit::Millisecond,
            "s" | "sec" | "secs" | "second" | "seconds" => Unit::Second,
            "m" | "min" | "mins" | "minute" | "minutes" => Unit::Minute,
            "h" | "hr" | "hrs" | "hour" | "hours" => Unit::Hour,
            "d" | "day" | "days" => Unit::Day,
            "w" | "week" | "weeks" => Unit::Week,
            "mon" | "mons" | "month" | "months" => Unit::Month,
            "qtr" | "quarter" => Unit::Quarter,
            "y" | "yr" | "yrs" | "year" | "years" => Unit::Year,
            "dec" | "decs" | "decade" | "decades" => Unit::Decade,
            "c" | "cent" | "century" | "centuries" => Unit::Century,
            "mil" | "mils" | "millennia" | "millennium" => Unit::Millennium,
            "timezone" => Unit::Timezone,
            "timezone_h" => Unit::TimezoneHour,
            "timezone_m" => Unit::TimezoneMinute,
            _ => return None,
        })
    }

    /// `extract` gives its value times ten to this power. PostgreSQL shows as many decimals, except of a date.
    #[inline]
    pub fn scale(self) -> i8 {
        match self {
            Unit::Epoch | Unit::Second => 6,
            Unit::Millisecond => 3,
            _ => 0,
        }
    }

    /// The decimals that PostgreSQL shows for this part of a date: none, even for the epoch.
    pub fn scale_of_date(self) -> i8 {
        if self == Unit::Epoch { 0 } else { self.scale() }
    }

    /// The length of a unit up to a week, in microseconds.
    #[inline]
    pub fn micros(self) -> Option<i64> {
        [1, 1_000, SECOND, MINUTE, HOUR, DAY, 7 * DAY].get(self as usize).copied()
    }

    /// The length of a unit from a month up, in months.
    #[inline]
    pub(super) fn months(self) -> Option<i64> {
        [1, 3, 12, 120, 1_200, 12_000].get((self as usize).wrapping_sub(Unit::Month as usize)).copied()
    }

    #[cold]
    fn refuse(self, type_name: &str) -> Error {
        let name = format!("{self:?}").to_lowercase().replace("zoneh", "zone_h").replace("zonem", "zone_m");
        Error::new("0A000", format!("unit \"{name}\" not supported for type {type_name}"))
    }

    #[cold]
    fn refuse_trunc(self, type_name: &str) -> Error {
        let Error { sqlstate, message } = self.refuse(type_name);
        match self >= Unit::Epoch {
            true => Error::invalid_argument(message.replace("supported", "recognized")),
            false => Error { sqlstate, message },
        }
    }

    /// How far a time is past a whole unit, up to an hour. Each arm divides by a constant, for speed.
    #[inline]
    fn excess(self, micros: i64) -> Option<i64> {
        Some(match self {
            Unit::Microsecond => 0,
            Unit::Millisecond => micros.rem_euclid(1_000),
            Unit::Second => micros.rem_euclid(SECOND),
            Unit::Minute => micros.rem_euclid(MINUTE),
            Unit::Hour => micros.rem_euclid(HOUR),
            _ => return None,
        })
    }

    #[inline]
    fn of_clock(self, micros: i64) -> Option<i64> {
        match self {
            Unit::Microsecond | Unit::Millisecond | Unit::Second => Some(micros % MINUTE),
            Unit::Minute => Some(micros / MINUTE % 60),
            Unit::Hour => Some(micros / HOUR),
            _ => None,
        }
    }

    #[inline]
    fn of_day(self, days: i64) -> Option<i64> {
        let date = || Civil::of(days);
        Some(match self {
            Unit::Day => date().day,
            Unit::Week => iso_week(days).1,
            Unit::Month => date().month,
            Unit::Quarter => (date().month + 2) / 3,
            Unit::Year => ordinal(date().year, 1),
            Unit::Decade => date().year.div_euclid(10),
            Unit::Century => ordinal(date().year, 100),
            Unit::Millennium => ordinal(date().year, 1_000),
            Unit::Dow => weekday(days),
            Unit::IsoDow => weekday(days - 1) + 1,
            Unit::Doy => date().day_of_year(),
            Unit::IsoYear => ordinal(iso_week(days).0, 1),
            _ => return None,
        })
    }

    /// The parts that go round are NULL. The others are infinite, which the result cannot hold.
    #[cold]
    fn of_infinity(self) -> Result<Option<i128>> {
        match self {
            Unit::Year | Unit::Decade | Unit::Century | Unit::Millennium | Unit::IsoYear | Unit::Epoch => {
                Err(Error::unsupported("extracting an infinite number"))
            }
            _ => Ok(None),
        }
    }
}

#[inline]
fn found(value: Option<i64>, unit: Unit, type_name: &str) -> Result<Option<i128>> {
    value.map(|value| Some(value.into())).ok_or_else(|| unit.refuse(type_name))
}

impl Date {
    /// The part times ten to the power of [`Unit::scale`], as for every type. `None` is NULL.
    #[inline]
    pub fn extract(self, unit: Unit) -> Result<Option<i128>> {
        let value = match unit {
            Unit::Epoch => Some(i128::from(self.0) * i128::from(DAY)),
            _ => found(unit.of_day(self.0.into()), unit, "date")?,
        };
        if self.is_finite() { Ok(value) } else { unit.of_infinity() }
    }
}

impl Time {
    #[inline]
    pub fn extract(self, unit: Unit) -> Result<Option<i128>> {
        found(if unit == Unit::Epoch { Some(self.0) } else { unit.of_clock(self.0) }, unit, "time without time zone")
    }
}

impl Timestamp {
    #[inline]
    pub fn extract(self, unit: Unit) -> Result<Option<i128>> {
        if !self.is_finite() {
            return unit.of_infinity();
        }
        let (days, micros) = self.split();
        let value =
            if unit == Unit::Epoch { Some(self.0) } else { unit.of_clock(micros).or_else(|| unit.of_day(days)) };
        found(value, unit, "timestamp without time zone")
    }

    #[inline]
    pub fn trunc(self, unit: Unit) -> Result<Timestamp> {
        trunc(TimestampTz(self.0), unit, &Zone::UTC, "timestamp without time zone").map(|start| Timestamp(start.0))
    }
}

impl TimestampTz {
    #[inline]
    pub fn extract(self, unit: Unit, zone: &Zone) -> Result<Option<i128>> {
        match unit {
            _ if !self.is_finite() => unit.of_infinity(),
            Unit::Epoch => Ok(Some(self.0.into())),
            Unit::Timezone => Ok(Some(zone.offset(self).into())),
            Unit::TimezoneHour => Ok(Some((zone.offset(self) / 3_600).into())),
            Unit::TimezoneMinute => Ok(Some((zone.offset(self) / 60 % 60).into())),
            _ => zone.wall(self).0.extract(unit),
        }
    }

    /// Up to an hour the result keeps the offset of `self`, so an hour that the clocks repeat stays two hours.
    #[inline]
    pub fn trunc(self, unit: Unit, zone: &Zone) -> Result<TimestampTz> {
        trunc(self, unit, zone, "timestamp with time zone")
    }
}

#[inline]
fn trunc(at: TimestampTz, unit: Unit, zone: &Zone, type_name: &str) -> Result<TimestampTz> {
    if !at.is_finite() {
        return Ok(at);
    }
    let wall = zone.wall(at).0;
    if let Some(excess) = unit.excess(wall.0) {
        return TimestampTz::checked(at.0.saturating_sub(excess));
    }
    let days = wall.split().0;
    let date = || Civil::of(days);
    let start = match unit {
        Unit::Day => days,
        Unit::Week => monday(days),
        Unit::Month => days - date().day + 1,
        Unit::Quarter => first_of(date().year, (date().month - 1) / 3 * 3 + 1),
        Unit::Year => first_of(date().year, 1),
        Unit::Decade => first_of(date().year.div_euclid(10) * 10, 1),
        Unit::Century => first_of((date().year - 1).div_euclid(100) * 100 + 1, 1),
        Unit::Millennium => first_of((date().year - 1).div_euclid(1_000) * 1_000 + 1, 1),
        _ => return Err(unit.refuse_trunc(type_name)),
    };
    zone.instant(Timestamp::of(start, 0))
}

impl Interval {
    #[inline]
    pub fn extract(self, unit: Unit) -> Result<Option<i128>> {
        let months = i64::from(self.months);
        let value = match unit {
            // A year is 365.25 days here, not the 360 of a span.
            Unit::Epoch => return Ok(Some(self.span() + i128::from(months / 12) * i128::from(5 * DAY + 6 * HOUR))),
            Unit::Day => Some(self.days.into()),
            Unit::Month => Some(months % 12),
            Unit::Quarter => Some(months % 12 / 3 + 1),
            _ => unit.of_clock(self.micros).or_else(|| Some(months / unit.months()?)),
        };
        found(value, unit, "interval")
    }

    #[inline]
    pub fn trunc(self, unit: Unit) -> Result<Interval> {
        match (unit.micros(), unit.months()) {
            (Some(DAY), _) => Ok(Interval { micros: 0, ..self }),
            (Some(step @ ..DAY), _) => Ok(Interval { micros: self.micros / step * step, ..self }),
            (_, Some(step)) => Ok(Interval { months: self.months / step as i32 * step as i32, days: 0, micros: 0 }),
            _ => Err(unit.refuse_trunc("interval")),
        }
    }
}
