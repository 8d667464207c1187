//! The spellings of a date and time that programs use, read from the start of a text.

use std::ops::Range;

/// A date and time as written, before a zone or a missing year is supplied.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Civil {
    pub year: Option<i32>,
    pub month: u32,
    pub day: u32,
    /// The date was written like 01/02/2024, so `month` and `day` may be each other's.
    pub either_order: bool,
    /// The date was written like 03/04/26, and is taken to start with the year unless there is reason not to.
    pub short: bool,
    /// Seconds since midnight. `None` for a date alone.
    pub clock: Option<u32>,
    pub nanos: u32,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
    /// A zone given by its place, such as Europe/Berlin.
    pub place: Option<chrono_tz::Tz>,
    /// The zone is an abbreviation with several meanings.
    pub vague_zone: bool,
    /// Where the seconds and their fraction lie in the text.
    pub seconds: Option<Range<usize>>,
    /// How much of the text was read.
    pub len: usize,
}

impl Civil {
    /// The other reading of a date like 03/04/26.
    pub fn with_year_last(self) -> Civil {
        let first = self.year.unwrap_or_default() as u32 % 100;
        Civil { year: Some(century(self.day)), month: first, day: self.month, either_order: true, short: false, ..self }
    }
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// Abbreviations that mean one offset. Others, such as CST, IST and BST, need `time_zone`.
fn zone_minutes(name: &[u8]) -> Option<i32> {
    Some(match name {
        b"Z" | b"z" | b"UTC" | b"GMT" | b"WET" => 0,
        b"WEST" | b"CET" => 60,
        b"CEST" | b"EET" => 120,
        b"EEST" | b"MSK" => 180,
        b"SGT" | b"HKT" => 480,
        b"JST" | b"KST" => 540,
        b"AEST" => 600,
        b"AEDT" => 660,
        b"NZST" => 720,
        b"NZDT" => 780,
        b"EDT" => -240,
        b"EST" | b"CDT" => -300,
        b"MDT" => -360,
        b"MST" | b"PDT" => -420,
        b"PST" => -480,
        _ => return None,
    })
}

#[inline]
pub fn parse(text: &[u8]) -> Option<Civil> {
    let mut reader = Reader { text, at: 0, civil: Civil::default() };
    let has_clock = reader.usual().is_some() || {
        reader.attempt(|r| r.name(&WEEKDAYS).and_then(|_| r.gap()));
        reader.date()?;
        reader.attempt(Reader::clock).is_some()
    };
    let Civil { month, day, either_order, short, .. } = reader.civil;
    if month == 0
        || (day == 0 && !short)
        || month > 31
        || (!short && (day > 31 || (month > 12 && (day > 12 || !either_order))))
    {
        return None;
    }
    if has_clock {
        reader.attempt(Reader::zone);
        if reader.civil.year.is_none() {
            reader.civil.year = reader.attempt(Reader::trailing_year);
        }
    }
    let Reader { at, civil, .. } = reader;
    (civil.clock.is_some() || civil.year.is_some()).then_some(Civil { len: at, ..civil })
}

struct Reader<'a> {
    text: &'a [u8],
    at: usize,
    civil: Civil,
}

impl Reader<'_> {
    /// Runs `step`, and goes back to where it began if it fails.
    fn attempt<T>(&mut self, step: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let at = self.at;
        step(self).or_else(|| {
            self.at = at;
            None
        })
    }

    fn take(&mut self, any: &[u8]) -> Option<u8> {
        let byte = *self.text.get(self.at).filter(|byte| any.contains(byte))?;
        self.at += 1;
        Some(byte)
    }

    fn run(&self, of: impl Fn(&u8) -> bool) -> usize {
        self.text[self.at..].iter().take(16).take_while(|byte| of(byte)).count()
    }

    fn digits(&mut self, count: usize) -> Option<u32> {
        let digits = self.text.get(self.at..self.at + count).filter(|digits| digits.iter().all(u8::is_ascii_digit))?;
        self.at += count;
        Some(digits.iter().fold(0, |sum, digit| sum * 10 + u32::from(digit & 15)))
    }

    /// A whole run of `min` to `max` digits.
    fn number(&mut self, min: usize, max: usize) -> Option<u32> {
        let count = self.run(u8::is_ascii_digit);
        (min..=max).contains(&count).then(|| self.digits(count))?
    }

    /// The position of the next word among `names`, where it may be cut to three letters.
    fn name(&mut self, names: &[&str]) -> Option<u32> {
        let word = &self.text[self.at..self.at + self.run(u8::is_ascii_alphabetic)];
        let spelled =
            |name: &&str| word.eq_ignore_ascii_case(&name.as_bytes()[..if word.len() == 3 { 3 } else { name.len() }]);
        let position = (word.len() >= 3).then(|| names.iter().position(spelled))??;
        self.at += word.len();
        Some(position as u32)
    }

    /// Blanks, after a comma or not.
    fn gap(&mut self) -> Option<()> {
        self.take(b",");
        self.take(b" ")?;
        self.take(b" ");
        Some(())
    }

    fn year(&mut self) -> Option<i32> {
        self.number(4, 4).map(|year| year as i32).or_else(|| self.number(2, 2).map(century))
    }

    fn trailing_year(&mut self) -> Option<i32> {
        self.take(b" ")?;
        let year = self.number(4, 4).filter(|year| (1970..2100).contains(year))?;
        // In `Mar  1 10:00:00 2001:db8::1`, the digits are a host's.
        (!matches!(self.text.get(self.at), Some(next) if next.is_ascii_alphanumeric() || b".-".contains(next)
            || (*next == b':' && self.text.get(self.at + 1).is_some_and(|byte| *byte != b' '))))
        .then_some(year as i32)
    }

    /// `2025-03-01 10:00:05` and its fraction in one step, since most times are spelled so.
    #[inline(always)]
    fn usual(&mut self) -> Option<()> {
        let start = self.text.first_chunk::<20>()?;
        let [
            _,
            _,
            _,
            _,
            b'-',
            _,
            _,
            b'-',
            _,
            _,
            b' ' | b'T',
            _,
            _,
            b':',
            _,
            _,
            b':',
            _,
            _,
            b'.' | b',' | b'Z' | b'+' | b']',
        ] = start
        else {
            return None;
        };
        let pairs = [0, 2, 5, 8, 11, 14, 17]
            .map(|at| [start[at], start[at + 1]].map(|digit| u32::from(digit.wrapping_sub(b'0'))));
        let [century, year, month, day, hour, minute, second] = pairs.map(|[tens, ones]| tens * 10 + ones);
        if pairs.as_flattened().iter().fold(false, |other, digit| other | (*digit > 9))
            || hour > 23
            || minute > 59
            || second > 60
        {
            return None;
        }
        self.at = 19;
        let nanos = self.attempt(Self::fraction).unwrap_or(0);
        if matches!(self.text[self.at..], [b' ', b'A' | b'P', b'M', ..]) {
            self.at = 0;
            return None;
        }
        let (year, clock) = (Some((century * 100 + year) as i32), Some(hour * 3600 + minute * 60 + second));
        self.civil = Civil { year, month, day, clock, nanos, seconds: Some(17..self.at), ..Civil::default() };
        Some(())
    }

    fn date(&mut self) -> Option<()> {
        let (year, month, day) = match self.run(u8::is_ascii_digit) {
            0 => {
                let month = self.name(&MONTHS)? + 1;
                self.gap().or_else(|| self.take(b"-/").map(drop))?;
                let day = self.number(1, 2)?;
                let year = self.attempt(|r| r.gap().or_else(|| r.take(b"-/").map(drop)).and_then(|()| r.number(4, 4)));
                (year.map(|year| year as i32), month, day)
            }
            1 | 2 => self.short_first()?,
            4 if self.text.get(self.at + 4) == Some(&b' ')
                && self.text.get(self.at + 5).is_some_and(u8::is_ascii_digit) =>
            {
                (None, self.digits(2)?, self.digits(2)?)
            }
            4 => {
                let (year, separator) = (self.digits(4)?, self.take(b"-/. ")?);
                let month = self.number(1, 2).or_else(|| Some(self.name(&MONTHS)? + 1))?;
                self.take(&[separator])?;
                (Some(year as i32), month, self.number(1, 2)?)
            }
            6 if self.text.get(self.at + 6) == Some(&b' ') => {
                (Some(century(self.digits(2)?)), self.digits(2)?, self.digits(2)?)
            }
            8 | 14 => (
                Some(self.digits(4).filter(|year| (1970..2100).contains(year))? as i32),
                self.digits(2)?,
                self.digits(2)?,
            ),
            _ => return None,
        };
        (self.civil.year, self.civil.month, self.civil.day) = (year, month, day);
        Some(())
    }

    /// Dates that start with one or two digits.
    fn short_first(&mut self) -> Option<(Option<i32>, u32, u32)> {
        let (start, first, separator) = (self.at, self.number(1, 2)?, self.take(b"-/. ")?);
        if let Some(month) = self.name(&MONTHS) {
            let year = self.attempt(|r| {
                r.take(&[separator])?;
                // In `1 Mar 10:00:00`, the digits are the hour.
                r.year().filter(|_| separator != b' ' || r.text.get(r.at) != Some(&b':'))
            });
            return Some((year, month + 1, first));
        }
        let second = self.number(1, 2).filter(|_| separator != b' ')?;
        if self.take(&[separator]).is_none() {
            return (self.at - start == 5).then_some((None, first, second));
        }
        let padded = self.at - start == 6;
        match self.run(u8::is_ascii_digit) {
            2 if padded && separator != b'.' => {
                self.civil.short = true;
                Some((Some(century(first)), second, self.digits(2)?))
            }
            _ if separator == b'.' => Some((Some(self.year()?), second, first)),
            _ => {
                self.civil.either_order = true;
                Some((Some(self.year()?), first, second))
            }
        }
    }

    fn clock(&mut self) -> Option<()> {
        let _ = self.attempt(|r| r.take(b" ").and(r.take(b"-|")).and(r.take(b" "))).is_some()
            || self.attempt(Self::gap).is_some()
            || self.take(b"Tt_:-").is_some();
        let compact = self.run(u8::is_ascii_digit) == 6;
        let (mut hour, minute, separator) = if compact {
            (self.digits(2)?, self.digits(2)?, None)
        } else {
            let (hour, separator) = (self.number(1, 2)?, self.take(b":.-")?);
            (hour, self.number(1, 2)?, Some(separator))
        };
        let second = self.attempt(|r| {
            separator.map_or(Some(0), |separator| r.take(&[separator]))?;
            let start = r.at;
            Some((start, r.number(1, 2)?))
        });
        if second.is_none() && separator != Some(b':') {
            return None;
        }
        let nanos = second.and_then(|_| self.attempt(Self::fraction)).unwrap_or(0);
        let seconds = second.map(|(start, _)| start..self.at);
        if let Some(afternoon) = self.attempt(Self::half_of_day) {
            hour = hour % 12 + if afternoon || hour > 12 { 12 } else { 0 };
        }
        let second = second.map_or(0, |(_, second)| second);
        if hour > 23 || minute > 59 || second > 60 {
            return None;
        }
        (self.civil.clock, self.civil.nanos, self.civil.seconds) =
            (Some(hour * 3600 + minute * 60 + second), nanos, seconds);
        Some(())
    }

    fn fraction(&mut self) -> Option<u32> {
        let (point, count) = (self.take(b".,:")?, self.run(u8::is_ascii_digit));
        // After a colon come milliseconds, padded or not. After a comma, other lengths are the next field.
        match (point, count) {
            (_, 0) | (b':', 4..) | (b',', 1 | 2 | 4 | 5) => None,
            (b':', _) => Some(self.digits(count)? * 1_000_000),
            _ => {
                let kept = count.min(9);
                let nanos = self.digits(kept)? * 10_u32.pow(9 - kept as u32);
                self.at += count - kept;
                Some(nanos)
            }
        }
    }

    fn half_of_day(&mut self) -> Option<bool> {
        self.take(b" ");
        let half =
            (self.run(|byte| byte.is_ascii_alphanumeric() || *byte == b'_') == 2).then(|| self.take(b"AaPp"))??;
        self.take(b"Mm").map(|_| half | 32 == b'p')
    }

    #[inline]
    fn zone(&mut self) -> Option<()> {
        self.take(b" ");
        let named = self.attempt(Self::zone_name);
        let numeric = self.attempt(Self::zone_offset);
        if numeric.is_some() {
            // Go adds the name and a monotonic clock, and Java the place.
            self.attempt(|r| r.take(b" ").and_then(|_| r.zone_name()));
            self.attempt(|r| r.take(b"[").and_then(|_| r.place()).and_then(|_| r.take(b"]")));
            if self.text[self.at..].starts_with(b" m=+") {
                self.at += 4 + self.text[self.at + 4..]
                    .iter()
                    .take_while(|byte| byte.is_ascii_digit() || **byte == b'.')
                    .count();
            }
        }
        match numeric.map(Some).or(named) {
            Some(offset) => (self.civil.offset, self.civil.vague_zone) = (offset, offset.is_none()),
            None => self.civil.place = Some(self.place()?),
        }
        Some(())
    }

    /// `Some(None)` for an abbreviation with several meanings.
    #[inline]
    fn zone_name(&mut self) -> Option<Option<i32>> {
        let word = self.text[self.at..]
            .iter()
            .take(5)
            .take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_')
            .count();
        let word = &self.text[self.at..self.at + word];
        self.at += word.len();
        zone_minutes(word)
            .map(|minutes| Some(minutes * 60))
            .or(matches!(word, b"CST" | b"IST" | b"BST" | b"AST").then_some(None))
    }

    fn place(&mut self) -> Option<chrono_tz::Tz> {
        let len = self.text[self.at..]
            .iter()
            .take(40)
            .take_while(|byte| byte.is_ascii_alphabetic() || b"/_-".contains(byte))
            .count();
        let name = Some(&self.text[self.at..self.at + len]).filter(|name| name.len() > 7 && name.contains(&b'/'))?;
        self.at += len;
        str::from_utf8(name).ok()?.parse().ok()
    }

    fn zone_offset(&mut self) -> Option<i32> {
        let sign = if self.take(b"+-")? == b'+' { 1 } else { -1 };
        let (hours, minutes) = match self.run(u8::is_ascii_digit) {
            4 => (self.digits(2)?, self.digits(2)?),
            2 => (self.digits(2)?, self.attempt(|r| r.take(b":").and_then(|_| r.number(2, 2))).unwrap_or(0)),
            _ => return None,
        };
        (hours <= 18 && minutes < 60).then_some(sign * (hours * 3600 + minutes * 60) as i32)
    }
}

fn century(two_digits: u32) -> i32 {
    two_digits as i32 + if two_digits < 70 { 2000 } else { 1900 }
}
