//! Reads dates, times and timestamps. What a token means depends on which parts the earlier ones gave.

use super::calendar::{Civil, MONTHS, WEEKDAYS, first_of};
use super::token::{self, Fault, Kind, Parsed, Token, eat, require, small_integer, take};
use super::{Context, DAY, Date, HOUR, SECOND, Time, Timestamp, TimestampTz, Zone, iso, zone};
use crate::{Error, Result};

impl Date {
    #[inline]
    pub fn parse(text: &str, context: &Context) -> Result<Date> {
        match read(text, context, "date")?.0 {
            Value::Wall(days, _) => Date::checked(days),
            Value::Constant(micros) => Ok(Timestamp(micros).date()),
        }
    }
}

impl Time {
    #[inline]
    pub fn parse(text: &str, context: &Context) -> Result<Time> {
        match iso::time(text.as_bytes()) {
            Some((time, [])) => Ok(time),
            _ => Parts::read(text, context, true).and_then(Parts::time).map_err(|fault| fault.error("time", text)),
        }
    }
}

impl Timestamp {
    /// A zone in the text is checked and then ignored.
    #[inline]
    pub fn parse(text: &str, context: &Context) -> Result<Timestamp> {
        match read(text, context, "timestamp")?.0 {
            Value::Wall(days, micros) => Timestamp::checked(Timestamp::of(days, micros).0),
            Value::Constant(micros) => Ok(Timestamp(micros)),
        }
    }
}

impl TimestampTz {
    #[inline]
    pub fn parse(text: &str, context: &Context) -> Result<TimestampTz> {
        match read(text, context, "timestamp with time zone")? {
            (Value::Wall(days, micros), zone) => {
                zone.as_ref().unwrap_or(&context.zone).instant(Timestamp::of(days, micros))
            }
            (Value::Constant(micros), _) => Ok(TimestampTz(micros)),
        }
    }
}

enum Value {
    /// Days and microseconds.
    Wall(i64, i64),
    /// The epoch or an infinity, which no zone moves.
    Constant(i64),
}

#[inline]
fn read(text: &str, context: &Context, type_name: &str) -> Result<(Value, Option<Zone>)> {
    match iso::timestamp(text) {
        Some((days, micros, offset)) => Ok((Value::Wall(days, micros), offset.map(Zone::unnamed))),
        None => Parts::read(text, context, false).and_then(Parts::value).map_err(|fault| fault.error(type_name, text)),
    }
}

#[derive(Clone, Copy)]
enum Word {
    Month(i64),
    Weekday,
    /// The hours that AM or PM adds.
    Meridiem(i64),
    Bc(bool),
    Now,
    DaysAhead(i64),
    Constant(i64),
    Midnight,
    T,
    Noise,
    Unsupported,
}

fn keyword(word: &str) -> Option<Word> {
    let names = |name: &&str| name.eq_ignore_ascii_case(word) || name[..3].eq_ignore_ascii_case(word);
    Some(match word {
        "am" => Word::Meridiem(0),
        "pm" => Word::Meridiem(12),
        "ad" | "bc" => Word::Bc(word == "bc"),
        "now" => Word::Now,
        "yesterday" => Word::DaysAhead(-1),
        "today" => Word::DaysAhead(0),
        "tomorrow" => Word::DaysAhead(1),
        "epoch" => Word::Constant(0),
        "infinity" | "+infinity" => Word::Constant(i64::MAX),
        "-infinity" => Word::Constant(i64::MIN),
        "allballs" => Word::Midnight,
        "t" => Word::T,
        "at" | "on" => Word::Noise,
        "y" | "m" | "d" | "h" | "mm" | "s" | "j" | "jd" | "julian" | "dst" => Word::Unsupported,
        "sept" => Word::Month(9),
        "tues" | "weds" | "thur" | "thurs" => Word::Weekday,
        _ if WEEKDAYS.iter().any(names) => Word::Weekday,
        _ => Word::Month(MONTHS.iter().position(names)? as i64 + 1),
    })
}

/// Each part may be given once.
fn set<T>(part: &mut Option<T>, value: T) -> Parsed<()> {
    require(part.replace(value).is_none(), Fault::Syntax)
}

#[derive(Default)]
struct Parts {
    time_only: bool,
    year: Option<i64>,
    month: Option<i64>,
    day: Option<i64>,
    day_of_year: Option<i64>,
    /// Hours, minutes and microseconds.
    clock: Option<(i64, i64, i64)>,
    zone: Option<Zone>,
    meridiem: Option<i64>,
    bc: Option<bool>,
    weekday: Option<()>,
    constant: Option<i64>,
    short_year: bool,
    named_month: bool,
    after_t: bool,
}

impl Parts {
    fn read(text: &str, context: &Context, time_only: bool) -> Parsed<Parts> {
        let tokens = token::tokens(text, 153, |word| keyword(word).is_some())?;
        let mut parts = Parts { time_only, ..Parts::default() };
        let dated = matches!(tokens[..], [_, (Kind::Clock, _), ..] | [_, .., (Kind::Joined, _)]);
        for (position, (kind, text)) in tokens.iter().enumerate() {
            let after_t = std::mem::take(&mut parts.after_t);
            let wants_date = if time_only { position == 0 && dated } else { parts.month.and(parts.day).is_none() };
            match kind {
                Kind::Joined if wants_date && !after_t => parts.date(text)?,
                Kind::Joined if after_t || text.starts_with(|c: char| c.is_ascii_digit()) => {
                    let (clock, offset) = text.split_at(text.find('-').ok_or(Fault::Syntax)?);
                    parts.offset(offset)?;
                    parts.compact(clock)?;
                }
                Kind::Joined => set(&mut parts.zone, Zone::of_name(text)?.ok_or_else(|| zone::unknown(text))?)?,
                Kind::Clock => {
                    let (hour, minute, micros) = token::clock(text, false)?;
                    require(time_only || Time::of(hour, minute, micros).is_some(), Fault::Overflow)?;
                    set(&mut parts.clock, (hour, minute, micros))?;
                }
                Kind::Signed => parts.offset(text)?,
                Kind::Number if after_t || time_only => parts.compact(text)?,
                Kind::Number => match (text.find('.'), parts.year.or(parts.month).or(parts.day)) {
                    (Some(_), None) => parts.date(text)?,
                    (Some(3..), _) => parts.compact(text)?,
                    (_, date) if text.len() >= 6 && (date.is_none() || parts.clock.is_none()) => parts.compact(text)?,
                    _ => parts.number(text, parts.named_month)?,
                },
                Kind::Word => parts.word(text, tokens.get(position + 1), context)?,
            }
        }
        Ok(parts)
    }

    fn has_date(&self) -> bool {
        self.year.and(self.month).and(self.day).is_some()
    }

    fn set_date(&mut self, Civil { year, month, day }: Civil) -> Parsed<()> {
        set(&mut self.year, year).and(set(&mut self.month, month)).and(set(&mut self.day, day))
    }

    fn word(&mut self, text: &str, next: Option<&Token>, context: &Context) -> Parsed<()> {
        let Some(word) = keyword(text) else {
            let zone = Zone::of_abbreviation(text).transpose().or_else(|| Zone::of_name(text).transpose());
            return set(&mut self.zone, zone.ok_or(Fault::Syntax)??);
        };
        let (now, offset) = context.zone.wall(context.now);
        let (today, micros) = now.split();
        match word {
            Word::Month(_) | Word::Weekday | Word::DaysAhead(_) | Word::Constant(_) if self.time_only => {
                Err(Fault::Syntax)
            }
            Word::Month(month) => {
                // In `2 Jan`, the number was taken for the month.
                if !std::mem::replace(&mut self.named_month, true) && self.day.is_none() {
                    self.day = self.month.take_if(|day| (1..=31).contains(day));
                }
                set(&mut self.month, month)
            }
            Word::Weekday => set(&mut self.weekday, ()),
            Word::Meridiem(hours) => set(&mut self.meridiem, hours),
            Word::Bc(bc) => set(&mut self.bc, bc),
            Word::Now => {
                if !self.time_only {
                    self.set_date(Civil::of(today)).and(set(&mut self.zone, Zone::unnamed(offset)))?;
                }
                set(&mut self.clock, (micros / HOUR, micros / SECOND / 60 % 60, micros % (60 * SECOND)))
            }
            Word::DaysAhead(days) => self.set_date(Civil::of(today + days)),
            Word::Constant(micros) => set(&mut self.constant, micros),
            Word::Midnight => set(&mut self.clock, (0, 0, 0)).and(set(&mut self.zone, Zone::UTC)),
            Word::T => {
                self.after_t = true;
                let before_time = matches!(next, Some((Kind::Number | Kind::Clock | Kind::Joined, _)));
                require(before_time && (self.time_only || self.has_date()), Fault::Syntax)
            }
            Word::Noise => Ok(()),
            Word::Unsupported => Err(Error::unsupported(format_args!("the label \"{text}\" in a date or time")).into()),
        }
    }

    /// A whole date in one token. A month's name counts first, wherever it is.
    fn date(&mut self, mut text: &str) -> Parsed<()> {
        let (mut numbers, mut named_month) = (Vec::new(), false);
        while !text.is_empty() {
            take(&mut text, |byte| !byte.is_ascii_alphanumeric());
            match take(&mut text, u8::is_ascii_digit) {
                "" => {
                    let Some(Word::Month(month)) = keyword(take(&mut text, u8::is_ascii_alphabetic)) else {
                        return Err(Fault::Syntax);
                    };
                    set(&mut self.month, month)?;
                    named_month = true;
                }
                digits => numbers.push(digits),
            }
            text = text.get(1..).unwrap_or_default();
        }
        for number in numbers {
            require(!self.has_date(), Fault::Syntax)?;
            self.number(number, named_month)?;
        }
        let alone = self.clock.is_none() && self.weekday.is_none() && self.meridiem.is_none() && self.bc.is_none();
        require(self.has_date() && alone, Fault::Syntax)
    }

    /// The next part of the date: month, day and year, unless a long number begins year, month and day.
    fn number(&mut self, text: &str, named_month: bool) -> Parsed<()> {
        let (mut rest, long) = (text, text.len() > 2);
        let value = small_integer(&mut rest)?;
        if !rest.is_empty() {
            return Err(Error::unsupported("a fraction in a date").into());
        }
        match (self.year, self.month, self.day) {
            (Some(_), None, None) if text.len() == 3 && (1..=366).contains(&value) => {
                (self.day_of_year, self.month, self.day) = (Some(value), Some(1), Some(1));
            }
            (None, None, None) if long => self.year = Some(value),
            (None, Some(_), None) if long && named_month => self.year = Some(value),
            (_, None, None) | (None, None, Some(_)) => self.month = Some(value),
            (Some(day), Some(_), None) if long && named_month && self.short_year => {
                (self.year, self.day, self.short_year) = (Some(value), Some(day), false);
            }
            (_, Some(_), None) => self.day = Some(value),
            (None, Some(_), Some(_)) => (self.year, self.short_year) = (Some(value), !long),
            (Some(_), Some(_), Some(_)) => self.compact(text)?,
            (Some(_), None, Some(_)) => return Err(Fault::Syntax),
        }
        Ok(())
    }

    /// `YYYYMMDD` or `YYMMDD` while the date is missing, and after it `HHMMSS` or `HHMM`.
    fn compact(&mut self, mut text: &str) -> Parsed<()> {
        let mut digits = take(&mut text, u8::is_ascii_digit);
        let (length, number) = (digits.len(), token::integer(&mut digits)?);
        let (first, second, third) = (number / 10_000, number / 100 % 100, number % 100);
        if length >= 6 && text.is_empty() && !self.time_only && !self.has_date() {
            self.short_year = length == 6;
            return self.set_date(Civil { year: first.min(i32::MAX.into()), month: second, day: third });
        }
        let micros = token::fraction_micros(text)?;
        match length {
            6 => set(&mut self.clock, (first, second, third * SECOND + micros)),
            4 => set(&mut self.clock, (second, third, micros)),
            _ => Err(Fault::Syntax),
        }
    }

    /// `+H`, `+HMM`, `+H:M` or `+H:M:S`.
    fn offset(&mut self, text: &str) -> Parsed<()> {
        let mut rest = &text[1..];
        let next = |rest: &mut &str| small_integer(rest).map_err(|_| Fault::Offset);
        let (mut hours, mut minutes, mut seconds) = (next(&mut rest)?, 0, 0);
        if eat(&mut rest, ':') {
            minutes = next(&mut rest)?;
            seconds = if eat(&mut rest, ':') { next(&mut rest)? } else { 0 };
        } else if rest.is_empty() && text.len() > 3 {
            (hours, minutes) = (hours / 100, hours % 100);
        }
        let size = zone::displacement(hours, minutes, seconds).ok_or(Fault::Offset)?;
        require(rest.is_empty(), Fault::Syntax)?;
        set(&mut self.zone, Zone::unnamed(if text.starts_with('-') { -size } else { size }))
    }

    /// Checks the parts that are there, and gives the day if they are all there.
    fn days(&self) -> Parsed<Option<i64>> {
        let year = match self.year {
            Some(year @ 1..) if self.bc == Some(true) => 1 - year,
            Some(year @ ..100) if self.short_year && self.bc != Some(true) => {
                year + if year < 70 { 2_000 } else { 1_900 }
            }
            Some(..1) => return Err(Fault::Overflow),
            year => year.unwrap_or_default(),
        };
        let month = if self.has_date() { self.month } else { self.month.filter(|month| !(1..=12).contains(month)) };
        let date = Civil { year, month: month.unwrap_or(1), day: self.day.unwrap_or(1) };
        require(date.is_valid(), Fault::Overflow)?;
        Ok(self.has_date().then(|| self.day_of_year.map_or(date.days(), |day| first_of(year, 1) + day - 1)))
    }

    fn clock(&self) -> Parsed<(i64, i64, i64)> {
        let (hour, minute, micros) = self.clock.unwrap_or_default();
        require(self.meridiem.is_none() || hour <= 12, Fault::Overflow)?;
        Ok((self.meridiem.map_or(hour, |hours| hour % 12 + hours), minute, micros))
    }

    fn value(self) -> Parsed<(Value, Option<Zone>)> {
        let (days, micros) = (self.days()?, token::clock_micros(self.clock()?)?);
        match self.constant {
            Some(constant) if days.is_none() && self.clock.is_none() => Ok((Value::Constant(constant), None)),
            None if micros <= DAY => Ok((Value::Wall(days.ok_or(Fault::Syntax)?, micros), self.zone)),
            None => Err(Fault::Overflow),
            Some(_) => Err(Fault::Syntax),
        }
    }

    fn time(self) -> Parsed<Time> {
        let (days, (hour, minute, micros)) = (self.days()?, self.clock()?);
        let time = Time::of(hour, minute, micros).ok_or(Fault::Overflow)?;
        let needs_date =
            self.zone.is_some_and(|zone| !zone.is_fixed() && Zone::of_abbreviation(zone.name()) == Ok(None));
        require(self.clock.is_some() && (days.is_some() || !needs_date), Fault::Syntax)?;
        Ok(time)
    }
}
