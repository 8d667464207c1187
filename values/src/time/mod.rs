//! Dates, times, intervals and zones, under `DateStyle = 'ISO, MDY'` and `IntervalStyle = postgres`.
//!
//! Text is cut up by `token` and becomes a value in `read` or `read_interval`. A value becomes text in `print`, and
//! `pattern` goes both ways by a template. `arithmetic` and `unit` compute, `zone` moves between instants and wall
//! clocks, and `calendar` counts days.

mod arithmetic;
mod calendar;
mod iso;
mod pattern;
mod print;
mod read;
mod read_interval;
#[cfg(test)]
mod tests;
mod token;
mod unit;
mod zone;

use calendar::Civil;
pub use pattern::Pattern;
pub use unit::Unit;
pub use zone::{Zone, ZoneName, zone_names};

use crate::{Error, Result};

const SECOND: i64 = 1_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// Julian day 0, which is 24 November 4714 BC.
const FIRST_DAY: i64 = -2_440_588;
/// PostgreSQL counts from 2000, which shows in how it rounds.
const YEAR_2000: i64 = 10_957 * DAY;

/// Days since 1970.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date(pub i32);

/// Microseconds since midnight, up to and including 24:00:00.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

/// A wall clock's reading, in microseconds since 1970.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub i64);

/// An instant, in microseconds since 1970 began in UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TimestampTz(pub i64);

/// Three parts with signs of their own. `==` compares the parts, whereas SQL compares [`Interval::span`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

/// What text such as `today` or `2024-01-02` is relative to.
#[derive(Debug, Clone)]
pub struct Context {
    pub zone: Zone,
    pub now: TimestampTz,
}

macro_rules! range {
    ($type:ident($inner:ty), $range:expr, $name:literal) => {
        impl $type {
            pub const INFINITY: $type = $type(<$inner>::MAX);
            pub const NEG_INFINITY: $type = $type(<$inner>::MIN);

            #[inline]
            pub fn is_finite(self) -> bool {
                self != Self::INFINITY && self != Self::NEG_INFINITY
            }

            /// A finite value, if it is within the type's range.
            #[inline]
            pub fn checked(value: i64) -> Result<$type> {
                if $range.contains(&value) { Ok($type(value as $inner)) } else { Err(out_of_range($name)) }
            }
        }
    };
}

// Timestamps end with the year 294246, 30 years before PostgreSQL's, because they count from 1970.
range!(Date(i32), FIRST_DAY..2_145_042_906, "date");
range!(Timestamp(i64), FIRST_DAY * DAY..106_751_982 * DAY, "timestamp");
range!(TimestampTz(i64), FIRST_DAY * DAY..106_751_982 * DAY, "timestamp");

#[cold]
fn out_of_range(what: &str) -> Error {
    Error::new("22008", format!("{what} out of range"))
}

/// Rounds halves away from zero, to `digits` decimals of a second.
#[inline]
fn round(micros: i64, digits: u32) -> i64 {
    let step = 10_i64.pow(6 - digits.min(6));
    micros.saturating_add(micros.signum() * (step / 2)) / step * step
}

/// Rounds halves to even, as C's `rint` does. `None` unless the result fits.
#[inline]
fn whole(value: f64) -> Option<i64> {
    (i64::MIN as f64..i64::MAX as f64).contains(&value).then(|| value.round_ties_even() as i64)
}

impl Date {
    /// `make_date`. A negative year is BC.
    pub fn make(year: i32, month: i32, day: i32) -> Result<Date> {
        let civil = Civil { year: i64::from(year) + i64::from(year < 0), month: month.into(), day: day.into() };
        if year == 0 || !civil.is_valid() {
            return Err(Error::new("22008", format!("date field value out of range: {year}-{month:02}-{day:02}")));
        }
        Date::checked(civil.days())
    }

    /// The day's midnight. [`Zone::instant`] makes a `timestamptz` of it.
    #[inline]
    pub fn timestamp(self) -> Result<Timestamp> {
        self.at(Time(0))
    }

    /// `date + time`.
    #[inline]
    pub fn at(self, time: Time) -> Result<Timestamp> {
        match self {
            Date::INFINITY => Ok(Timestamp::INFINITY),
            Date::NEG_INFINITY => Ok(Timestamp::NEG_INFINITY),
            _ => Timestamp::checked(Timestamp::of(self.0.into(), time.0).0),
        }
    }
}

impl Time {
    /// `make_time`.
    pub fn make(hour: i32, minute: i32, second: f64) -> Result<Time> {
        let time = whole(second * 1e6)
            .filter(|&micros| micros <= MINUTE)
            .and_then(|micros| Time::of(hour.into(), minute.into(), micros));
        time.ok_or_else(|| {
            Error::new("22008", format!("time field value out of range: {hour}:{minute:02}:{second:02}"))
        })
    }

    /// A leap second runs over into the next minute.
    #[inline]
    fn of(hour: i64, minute: i64, micros: i64) -> Option<Time> {
        let valid = (0..=24).contains(&hour) && (0..60).contains(&minute) && (0..=MINUTE + SECOND).contains(&micros);
        valid.then(|| Time(hour * HOUR + minute * MINUTE + micros)).filter(|time| time.0 <= DAY)
    }

    #[inline]
    pub fn interval(self) -> Interval {
        Interval { months: 0, days: 0, micros: self.0 }
    }

    /// The cast to `time(digits)`.
    #[inline]
    pub fn round(self, digits: u32) -> Time {
        Time(round(self.0, digits))
    }
}

impl Timestamp {
    /// `make_timestamp`. [`Zone::instant`] makes `make_timestamptz` of it.
    pub fn make(year: i32, month: i32, day: i32, hour: i32, minute: i32, second: f64) -> Result<Timestamp> {
        Date::make(year, month, day)?.at(Time::make(hour, minute, second)?)
    }

    /// What does not fit stays finite and out of range, so that a later check refuses it.
    #[inline]
    fn of(days: i64, micros: i64) -> Timestamp {
        Timestamp(days.saturating_mul(DAY).saturating_add(micros).clamp(i64::MIN + 1, i64::MAX - 1))
    }

    /// Days since 1970, and microseconds since midnight.
    #[inline]
    fn split(self) -> (i64, i64) {
        (self.0.div_euclid(DAY), self.0.rem_euclid(DAY))
    }

    #[inline]
    pub fn date(self) -> Date {
        match self {
            Timestamp::INFINITY => Date::INFINITY,
            Timestamp::NEG_INFINITY => Date::NEG_INFINITY,
            _ => Date(self.split().0 as i32),
        }
    }

    /// `None`, which is NULL, for the infinities.
    #[inline]
    pub fn time(self) -> Option<Time> {
        self.is_finite().then(|| Time(self.split().1))
    }

    /// The cast to `timestamp(digits)`.
    #[inline]
    pub fn round(self, digits: u32) -> Timestamp {
        if !self.is_finite() {
            return self;
        }
        Timestamp(round(self.0.saturating_sub(YEAR_2000), digits).saturating_add(YEAR_2000))
    }
}

impl TimestampTz {
    /// `to_timestamp(double precision)`.
    #[inline]
    pub fn from_epoch(seconds: f64) -> Result<TimestampTz> {
        match seconds {
            f64::INFINITY => Ok(TimestampTz::INFINITY),
            f64::NEG_INFINITY => Ok(TimestampTz::NEG_INFINITY),
            _ if seconds.is_nan() => Err(Error::new("22008", "timestamp cannot be NaN")),
            _ => {
                let micros = whole((seconds - (YEAR_2000 / SECOND) as f64) * 1e6);
                TimestampTz::checked(micros.unwrap_or(i64::MAX).saturating_add(YEAR_2000))
            }
        }
    }

    /// The cast to `timestamptz(digits)`.
    #[inline]
    pub fn round(self, digits: u32) -> TimestampTz {
        TimestampTz(Timestamp(self.0).round(digits).0)
    }
}

impl Interval {
    /// `make_interval`.
    pub fn make(years: i32, months: i32, weeks: i32, days: i32, hours: i32, mins: i32, secs: f64) -> Result<Interval> {
        let micros = whole(secs * 1e6).ok_or_else(|| out_of_range("interval"))?;
        Interval::checked(
            i64::from(years) * 12 + i64::from(months),
            i64::from(weeks) * 7 + i64::from(days),
            i128::from(i64::from(hours) * HOUR + i64::from(mins) * MINUTE) + i128::from(micros),
        )
    }

    #[inline]
    fn checked(months: i64, days: i64, micros: i128) -> Result<Interval> {
        match (months.try_into(), days.try_into(), micros.try_into()) {
            (Ok(months), Ok(days), Ok(micros)) => Ok(Interval { months, days, micros }),
            _ => Err(out_of_range("interval")),
        }
    }

    /// The microseconds by which intervals compare: a month is 30 days, and a day 24 hours.
    #[inline]
    pub fn span(self) -> i128 {
        i128::from(i64::from(self.months) * 30 + i64::from(self.days)) * i128::from(DAY) + i128::from(self.micros)
    }

    /// The cast to `time`.
    #[inline]
    pub fn time(self) -> Time {
        Time(self.micros.rem_euclid(DAY))
    }

    /// The cast to `interval(digits)`.
    #[inline]
    pub fn round(self, digits: u32) -> Interval {
        Interval { micros: round(self.micros, digits), ..self }
    }
}
