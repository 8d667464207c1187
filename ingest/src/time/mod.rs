//! Reading times: every value becomes microseconds since 1970, UTC.

pub mod civil;
pub mod detect;

use std::sync::Arc;

use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, Offset, TimeDelta, TimeZone, Timelike};
use chrono_tz::Tz;
use logmill_catalog::Partition;

use crate::number::{self, Exact};
use civil::Civil;

const MICROS: i64 = 1_000_000;

/// The `time_zone` option: where times without an offset were written.
#[derive(Debug, Clone, Copy)]
pub enum Zone {
    /// Seconds east of UTC.
    Fixed(i32),
    Named(Tz),
}

impl Zone {
    pub const UTC: Zone = Zone::Fixed(0);

    pub fn parse(name: &str) -> Option<Zone> {
        let named = chrono_tz::TZ_VARIANTS.iter().find(|zone| zone.name().eq_ignore_ascii_case(name));
        named
            .map(|zone| Zone::Named(*zone))
            .or_else(|| Some(Zone::Fixed(name.parse::<chrono::FixedOffset>().ok()?.local_minus_utc())))
    }

    /// A local time that occurs twice, or not at all, takes the offset from before the clocks changed.
    fn offset(self, local: NaiveDateTime) -> i32 {
        match self {
            Zone::Fixed(offset) => offset,
            Zone::Named(zone) => {
                let before = || zone.offset_from_utc_datetime(&(local - TimeDelta::days(1)));
                zone.offset_from_local_datetime(&local).earliest().unwrap_or_else(before).fix().local_minus_utc()
            }
        }
    }
}

/// The `time_format` option.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum TimeFormat {
    #[default]
    Auto,
    /// Like `Auto`, and 01/02/2024 is the first of February.
    DayFirst,
    MonthFirst,
    /// Like `Auto`, and 03/04/26 is in 2003 even if that is long ago.
    YearFirst,
    /// A number, and the power of ten that turns it into microseconds.
    Epoch(i32),
    Pattern(Arc<[Item<'static>]>),
}

impl TimeFormat {
    pub fn order_name(&self) -> Option<&'static str> {
        match self {
            TimeFormat::DayFirst => Some("dmy"),
            TimeFormat::MonthFirst => Some("mdy"),
            TimeFormat::YearFirst => Some("ymd"),
            _ => None,
        }
    }

    pub fn parse(text: &str) -> Option<TimeFormat> {
        Some(match text.to_ascii_lowercase().as_str() {
            "auto" => TimeFormat::Auto,
            "dmy" => TimeFormat::DayFirst,
            "mdy" => TimeFormat::MonthFirst,
            "ymd" => TimeFormat::YearFirst,
            "epoch_s" => TimeFormat::Epoch(6),
            "epoch_ms" => TimeFormat::Epoch(3),
            "epoch_us" => TimeFormat::Epoch(0),
            "epoch_ns" => TimeFormat::Epoch(-3),
            _ if !text.contains('%') => return None,
            // Elsewhere `%f` after a point is a fraction. To chrono it is a count of nanoseconds.
            _ => TimeFormat::Pattern(
                StrftimeItems::new(&text.replace(".%f", "%.f").replace(",%f", ",%3f")).parse_to_owned().ok()?.into(),
            ),
        })
    }
}

/// Reads the values of one field. It remembers the last one, since the next is usually in the same minute.
#[derive(Clone)]
pub struct TimeReader {
    format: TimeFormat,
    zone: Zone,
    /// A time with no year is put in the last year that does not take it more than a day past this.
    anchor_micros: i64,
    last: Minute,
}

/// The text around a time's seconds, and what it came to.
#[derive(Clone, Default)]
struct Minute {
    before: Vec<u8>,
    after: Vec<u8>,
    micros: i64,
    has_year: bool,
}

struct Instant {
    micros: i64,
    /// It had a year, a clock and nothing finer than microseconds.
    certain: bool,
}

impl TimeReader {
    pub fn new(format: TimeFormat, zone: Zone, anchor_micros: i64) -> TimeReader {
        TimeReader { format, zone, anchor_micros, last: Minute::default() }
    }

    /// For a value known to be a time: any spelling, or a number since 1970.
    #[inline]
    pub fn read(&mut self, text: &[u8]) -> Option<i64> {
        self.same_minute(text).map(|instant| instant.micros).or_else(|| self.read_anew(text))
    }

    fn read_anew(&mut self, text: &[u8]) -> Option<i64> {
        let text = text.trim_ascii();
        let micros = match &self.format {
            TimeFormat::Epoch(power) => epoch(text, Some(*power)),
            TimeFormat::Pattern(items) => self.by_pattern(text, items),
            // 20240311 and 20240311160000 are dates. No other run of digits is.
            _ if matches!(text.iter().take_while(|byte| byte.is_ascii_digit()).count(), 9..=13 | 15..) => {
                epoch(text, None)
            }
            _ => self.spelled(text).map(|instant| instant.micros).or_else(|| epoch(text, None)),
        };
        micros.filter(|&micros| in_range(micros))
    }

    /// For a value that could be anything: only a full date and time, and only if nothing of it is lost.
    #[inline]
    pub fn read_certain(&mut self, text: &[u8]) -> Option<i64> {
        // A year of four digits is what tells a date from a version or an id.
        let dated =
            || matches!(text, [b'0'..=b'9', _, _, _, b'-' | b'/', b'0'..=b'9', ..] | [_, _, b'/', b'A'..=b'Z', ..]);
        let instant = dated().then(|| self.same_minute(text).or_else(|| self.spelled(text)))??;
        instant.certain.then_some(instant.micros)
    }

    /// For a column of times other than the table's own, which takes a value only if nothing of it is lost.
    #[inline]
    pub fn read_lossless(&mut self, text: &[u8]) -> Option<i64> {
        self.read_certain(text).or_else(|| match civil::parse(text) {
            Some(civil) if civil.year.is_none() || civil.nanos % 1000 != 0 => None,
            Some(_) => self.read(text),
            None => self.read(text).filter(|micros| detect::LIKELY_MICROS.contains(micros) && text.len() <= 16),
        })
    }

    /// For a column that is declared to hold times: any that tells its year, cut to microseconds.
    pub fn read_dated(&mut self, text: &[u8]) -> Option<i64> {
        self.read_certain(text).or_else(|| match civil::parse(text) {
            Some(civil) => civil.year.and_then(|_| self.read(text)),
            None => self.read(text).filter(|micros| detect::LIKELY_MICROS.contains(micros)),
        })
    }

    #[inline(always)]
    fn same_minute(&self, text: &[u8]) -> Option<Instant> {
        let Minute { before, after, micros, has_year } = &self.last;
        let (start, rest) = text.split_at_checked(before.len()).filter(|_| !before.is_empty())?;
        let (seconds, end) = rest.split_at_checked(rest.len().checked_sub(after.len())?)?;
        if !same(start, before) || end.iter().zip(after).any(|(a, b)| a != b) {
            return None;
        }
        let [tens @ b'0'..=b'5', ones @ b'0'..=b'9', fraction @ ..] = seconds else { return None };
        let nanos = match fraction {
            [] => 0,
            [b'.', digits @ ..] | [b',', digits @ ..]
                if matches!((fraction[0], digits.len()), (b'.', 1..=9) | (_, 3 | 6)) =>
            {
                const SCALE: [i64; 10] = [0, 100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1];
                digits.iter().all(u8::is_ascii_digit).then(|| number::int(digits) * SCALE[digits.len()])?
            }
            _ => return None,
        };
        let micros = micros + i64::from((tens & 15) * 10 + (ones & 15)) * MICROS + nanos / 1000;
        Some(Instant { micros, certain: *has_year && nanos % 1000 == 0 })
    }

    fn spelled(&mut self, text: &[u8]) -> Option<Instant> {
        let mut civil = civil::parse(text).filter(|civil| civil.len == text.len())?;
        if civil.short && matches!(self.format, TimeFormat::DayFirst | TimeFormat::MonthFirst) {
            civil = civil.with_year_last();
        }
        match self.format {
            TimeFormat::DayFirst if civil.either_order => std::mem::swap(&mut civil.month, &mut civil.day),
            TimeFormat::MonthFirst => {}
            _ if civil.either_order => return None,
            _ => {}
        }
        let micros = self.resolve(&civil).filter(|&micros| in_range(micros))?;
        if let Some(seconds) = civil.seconds.clone().filter(|seconds| text[seconds.start] != b'6') {
            self.last.before.clear();
            self.last.before.extend_from_slice(&text[..seconds.start]);
            self.last.after.clear();
            self.last.after.extend_from_slice(&text[seconds.end..]);
            self.last.micros = micros - i64::from(civil.clock? % 60) * MICROS - i64::from(civil.nanos / 1000);
            self.last.has_year = civil.year.is_some();
        }
        Some(Instant { micros, certain: civil.year.is_some() && civil.clock.is_some() && civil.nanos % 1000 == 0 })
    }

    fn by_pattern(&self, text: &[u8], items: &[Item]) -> Option<i64> {
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, str::from_utf8(text).ok()?, items.iter()).ok()?;
        let nanos = parsed.nanosecond().unwrap_or(0);
        if let Some(seconds) = parsed.timestamp() {
            return seconds.checked_mul(MICROS)?.checked_add(i64::from(nanos / 1000));
        }
        let (year, month, day) = match parsed.to_naive_date() {
            Ok(date) => (Some(date.year()), date.month(), date.day()),
            Err(_) if parsed.year().or(parsed.year_mod_100()).is_none() => (None, parsed.month()?, parsed.day()?),
            Err(_) => return None,
        };
        let clock =
            parsed.hour_mod_12().map_or(Some(0), |_| Some(parsed.to_naive_time().ok()?.num_seconds_from_midnight()))?;
        self.resolve(&Civil {
            year,
            month,
            day,
            clock: Some(clock),
            nanos,
            offset: parsed.offset(),
            ..Civil::default()
        })
    }

    fn resolve(&self, civil: &Civil) -> Option<i64> {
        let in_year = |year| {
            let midnight =
                NaiveDate::from_ymd_opt(year, civil.month, civil.day).filter(|_| year <= 9999)?.and_hms_opt(0, 0, 0)?;
            let local = midnight + TimeDelta::seconds(civil.clock.unwrap_or(0).into());
            let offset = civil.offset.unwrap_or_else(|| civil.place.map_or(self.zone, Zone::Named).offset(local));
            Some((local.and_utc().timestamp() - i64::from(offset)) * MICROS)
        };
        let micros = match civil.year {
            Some(year) => in_year(year).filter(|_| year > 0)?,
            None => {
                let latest = self.anchor_micros + Partition::MICROS_PER_DAY;
                let year = DateTime::from_timestamp_micros(latest)?.year();
                // Whole minutes are compared, so that the remembered minute gives the same year.
                (year - 8..=year + 1)
                    .rev()
                    .filter_map(in_year)
                    .find(|micros| micros / (60 * MICROS) <= latest / (60 * MICROS))?
            }
        };
        Some(micros + i64::from(civil.nanos / 1000))
    }
}

/// For texts of one length. The start of a time has 16 to 32 bytes, which two overlapping comparisons cover.
#[inline(always)]
fn same(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        16..=32 => a.first_chunk::<16>() == b.first_chunk() && a.last_chunk::<16>() == b.last_chunk(),
        _ => a == b,
    }
}

/// A number since 1970. Unless `power` gives its unit, its size does: seconds reach to the year 5138.
fn epoch(text: &[u8], power: Option<i32>) -> Option<i64> {
    let (end, kind) = number::scan(text, 0)?;
    let unit = |digits| {
        power.unwrap_or(match digits {
            0..=11 => 6,
            12..=14 => 3,
            15..=17 => 0,
            _ => -3,
        })
    };
    if end != text.len() {
        return None;
    }
    if kind == crate::batch::Kind::Int && text[0] != b'-' && unit(end as u32) >= 0 {
        return number::int(text).checked_mul(10_i64.pow(unit(end as u32) as u32));
    }
    let exact = Exact::parse(text)?;
    exact.floor(unit(exact.whole_digits()))?.try_into().ok()
}

pub fn in_range(micros: i64) -> bool {
    Partition::DAYS.contains(&(micros.div_euclid(Partition::MICROS_PER_DAY) as i32))
}

#[cfg(test)]
mod tests;
