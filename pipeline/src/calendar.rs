//! The instants at which intervals begin and end.

use std::ops::Range;

use chrono::{DateTime, Datelike, Months, NaiveDateTime, Offset, TimeZone};
use chrono_tz::{GapInfo, TZ_VARIANTS, Tz};
use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use logmill_catalog::Result;
use logmill_catalog::pipeline::{Cadence, Schedule, Span};
use logmill_catalog::runs::Run;

use crate::invalid;

/// Midnight before Monday, 1 January 2001, which begins a week, a month and a year.
const ORIGIN: i64 = 11_323 * Span::DAY;
/// After any time that can be named.
pub const NEVER: i64 = 4_000_000 * Span::DAY;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Zone(Tz);

/// A reading of a wall clock, in microseconds since it showed 1970.
type Wall = i64;

pub(crate) fn civil(wall: Wall) -> NaiveDateTime {
    DateTime::from_timestamp_micros(wall.clamp(-NEVER, NEVER)).unwrap_or_default().naive_utc()
}

fn wall(civil: NaiveDateTime) -> Wall {
    civil.and_utc().timestamp_micros()
}

fn add_months(time: Wall, months: i64) -> Wall {
    let count = Months::new(months.unsigned_abs() as u32);
    let moved = if months < 0 { civil(time).checked_sub_months(count) } else { civil(time).checked_add_months(count) };
    moved.map_or(NEVER * months.signum(), wall)
}

impl Zone {
    pub const UTC: Zone = Zone(Tz::UTC);

    pub fn named(name: &str) -> Result<Zone> {
        let found =
            name.parse().ok().or_else(|| TZ_VARIANTS.into_iter().find(|tz| tz.name().eq_ignore_ascii_case(name)));
        found
            .map(Zone)
            .ok_or_else(|| invalid(format!("there is no time zone '{name}': name one such as 'Europe/Berlin'")))
    }

    pub fn name(self) -> &'static str {
        self.0.name()
    }

    fn offset(self, instant: i64) -> i64 {
        i64::from(self.0.offset_from_utc_datetime(&civil(instant)).fix().local_minus_utc()) * Span::SECOND
    }

    pub(crate) fn wall(self, instant: i64) -> Wall {
        instant + self.offset(instant)
    }

    /// A repeated time is its first instant, and a skipped one is the next that the clocks show.
    pub(crate) fn instant(self, wall: Wall) -> i64 {
        let found = self.0.from_local_datetime(&civil(wall)).earliest();
        found.or_else(|| GapInfo::new(&civil(wall), &self.0)?.end).map_or(wall, |time| time.timestamp_micros())
    }

    pub(crate) fn before(self, instant: i64, span: Span) -> i64 {
        match (span.months, span.days) {
            (0, 0) => instant - span.micros,
            (months, days) => {
                self.instant(add_months(self.wall(instant), -i64::from(months)) - i64::from(days) * Span::DAY)
                    - span.micros
            }
        }
    }

    /// As PostgreSQL prints it.
    pub fn show(self, instant: i64) -> String {
        let text = self.0.from_utc_datetime(&civil(instant)).format("%Y-%m-%d %H:%M:%S%.f%:z").to_string();
        text.strip_suffix(":00").unwrap_or(&text).to_owned()
    }
}

#[derive(Debug, Clone)]
pub struct Calendar {
    zone: Zone,
    rule: Rule,
}

#[derive(Debug, Clone)]
enum Rule {
    /// Steps of one length from an instant, whatever the clocks do.
    Elapsed(i64, i64),
    /// Steps of the wall clock from one of its readings.
    Clock(Wall, i64),
    Months(Wall, i64),
    Cron(Box<Cron>),
}

impl Calendar {
    /// `None` for `ON ARRIVAL`. With no `STARTING`, intervals begin at round times.
    pub fn of_schedule(Schedule { cadence, zone, starting, .. }: &Schedule) -> Result<Option<Calendar>> {
        let zone = Zone::named(zone)?;
        let rule = match (cadence, *starting) {
            (Cadence::Arrival, _) => return Ok(None),
            (Cadence::Cron(text), _) => Rule::Cron(cron(text)?.into()),
            (Cadence::Every(span), Some(start)) if span.months == 0 && span.days == 0 => {
                Rule::Elapsed(start, span.micros)
            }
            (Cadence::Every(span), start) => Rule::on_the_clock(*span, start.map_or(ORIGIN, |start| zone.wall(start))),
        };
        Ok(Some(Calendar { zone, rule }))
    }

    /// Folders are named by the wall clock, so the hour that it repeats is one instance.
    pub fn of_source(every: Span, zone: Zone) -> Calendar {
        Calendar { zone, rule: Rule::on_the_clock(every, ORIGIN) }
    }

    /// The first boundary after an instant.
    pub fn after(&self, instant: i64) -> i64 {
        if let Rule::Elapsed(..) = self.rule {
            return self.rule.after(instant);
        }
        let readings = std::iter::successors(Some(self.zone.wall(instant)), |wall| Some(self.rule.after(*wall)));
        let mut later = readings.skip(1).take_while(|wall| *wall < NEVER).map(|wall| self.zone.instant(wall));
        later.find(|boundary| *boundary > instant).unwrap_or(NEVER)
    }

    /// The last boundary at or before an instant.
    pub fn floor(&self, instant: i64) -> i64 {
        if let Rule::Elapsed(..) = self.rule {
            return self.rule.floor(instant);
        }
        // In a repeated hour, a boundary can have passed although the clocks are before it again.
        let first = self.zone.instant(self.rule.floor(self.zone.wall(instant)));
        self.boundaries(first).take_while(|boundary| *boundary <= instant).last().unwrap_or(first)
    }

    /// The first boundary at or after an instant.
    pub fn ceiling(&self, instant: i64) -> i64 {
        self.after(instant - 1)
    }

    fn boundaries(&self, first: i64) -> impl Iterator<Item = i64> {
        std::iter::successors(Some(first), |last| (*last < NEVER).then(|| self.after(*last)))
    }

    /// The intervals that start from `starts.start` on and that none of the `runs`, which are in order, has. After a
    /// change of schedule, one is cut short where it meets a run.
    pub fn gaps<'a>(&'a self, starts: Range<i64>, runs: &'a [Run]) -> impl Iterator<Item = Range<i64>> + 'a {
        let (mut start, mut runs) = (starts.start, runs.iter().peekable());
        std::iter::from_fn(move || {
            while let Some(run) = runs.next_if(|run| run.start <= start) {
                start = start.max(run.end);
            }
            let end = self.after(start).min(runs.peek().map_or(NEVER, |run| run.start));
            (start < starts.end && end < NEVER).then(|| std::mem::replace(&mut start, end)..end)
        })
    }
}

impl Rule {
    fn on_the_clock(span: Span, anchor: Wall) -> Rule {
        if span.months > 0 { Rule::Months(anchor, span.months.into()) } else { Rule::Clock(anchor, span.length()) }
    }

    /// The boundary that is `ahead` steps on from the last one at or before a time.
    fn step(&self, time: i64, ahead: i64) -> i64 {
        match *self {
            Rule::Elapsed(anchor, step) | Rule::Clock(anchor, step) => {
                anchor + ((time - anchor).div_euclid(step) + ahead) * step
            }
            Rule::Months(anchor, step) => {
                let month = |time| i64::from(civil(time).year()) * 12 + i64::from(civil(time).month());
                let steps = (month(time) - month(anchor)).div_euclid(step);
                let steps = steps - i64::from(add_months(anchor, steps * step) > time);
                add_months(anchor, (steps + ahead) * step)
            }
            Rule::Cron(ref cron) => {
                let minute = civil(time - time.rem_euclid(Span::MINUTE)).and_utc();
                match ahead {
                    0 => cron.find_previous_occurrence(&minute, true).map_or(-NEVER, |found| found.timestamp_micros()),
                    _ => cron.find_next_occurrence(&minute, false).map_or(NEVER, |found| found.timestamp_micros()),
                }
            }
        }
    }

    fn floor(&self, time: i64) -> i64 {
        self.step(time, 0)
    }

    fn after(&self, time: i64) -> i64 {
        self.step(time, 1)
    }
}

fn cron(text: &str) -> Result<Cron> {
    let refuse = |why: String| invalid(format!("the cron schedule '{text}' is not valid: {why}"));
    let fields = text.split_whitespace().count();
    if fields != 5 && !text.starts_with('@') {
        return Err(refuse(format!("it has {fields} fields, and needs five: minute, hour, day, month and weekday")));
    }
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true).build();
    parser.parse(text).map_err(|cause| refuse(cause.to_string()))
}
