//! Application text: a time and a level near the start of a line, and any lines up to the next such one.

use std::borrow::Cow;
use std::ops::Range;

use chrono::format::{Item, Parsed};
use logmill_catalog::Result;
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::framing::{Framer, Lines, MultiLine, lines, records, with_newlines};
use super::{Scanner, pattern};
use crate::batch::{Batch, FieldId, Kind};
use crate::source::Block;
use crate::summary::Summary;
use crate::time::{TimeFormat, civil};

const TS: FieldId = 0;
const LEVEL: FieldId = 1;
const MESSAGE: FieldId = 2;
/// How far into a line its time may start, and how many words after that its level may be.
const MAX_PREFIX_BYTES: usize = 120;
const MAX_PREFIX_WORDS: usize = 8;
const MAX_LEVEL_WORDS: usize = 8;

/// What tells the first line of a record from the others.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Starts {
    EveryLine,
    /// A time with at most this many words before it, not counting a level. A pair of brackets holds one word.
    Time {
        words: usize,
        time_format: Option<String>,
    },
    Level,
    /// The option `record_start`.
    Regex {
        regex: String,
        time_format: Option<String>,
    },
}

impl Starts {
    pub fn detect(head: &[u8], time_format: Option<&str>) -> Starts {
        let (finder, head) = (TimeFinder::new(MAX_PREFIX_WORDS, time_format), &*without_colours(head));
        let lines: Vec<_> =
            lines(head).map(|line| &head[line]).filter(|line| !line.trim_ascii().is_empty()).take(400).collect();
        let found: Vec<_> = lines.iter().map(|line| finder.find(line).map(|time| time.words)).collect();
        let count = |words: usize| found.iter().filter(|found| **found == Some(words)).count();
        let usual = (0..=MAX_PREFIX_WORDS).rev().max_by_key(|&words| count(words)).unwrap_or(0);
        // Stack traces can outnumber records by far, but most of their lines are indented.
        let unindented = lines.iter().filter(|line| !line[0].is_ascii_whitespace()).count();
        let timed = found.iter().flatten().count();
        let (words, opens_the_file) = match found.first().copied().flatten() {
            Some(0) if count(0) * 4 >= count(usual) => (0, true),
            first => (usual, first == Some(usual) && usual == 0),
        };
        let is_common = (timed > 1 || found[..found.len().min(1)] == [Some(words)])
            && timed * if words == 0 { 8 } else { 3 } >= unindented;
        if opens_the_file || is_common {
            // Several words before a time are a sentence, whose length varies.
            let words = if words > 2 { MAX_PREFIX_WORDS } else { words };
            Starts::Time { words, time_format: time_format.map(str::to_owned) }
        } else if lines.first().is_some_and(|line| leading_level(line).is_some()) {
            Starts::Level
        } else {
            Starts::EveryLine
        }
    }

    pub fn framer(&self) -> Result<Box<dyn Framer>> {
        let matcher = self.matcher()?;
        Ok(match self {
            Starts::EveryLine => Box::new(Lines),
            _ => Box::new(MultiLine {
                starts: move |line: &[u8]| matcher.opening(&without_colours(line)).is_some(),
                written_whole: false,
            }),
        })
    }

    pub fn matcher(&self) -> Result<Matcher> {
        Ok(match self {
            Starts::EveryLine => Matcher::EveryLine,
            Starts::Time { words, time_format } => Matcher::Time(TimeFinder::new(*words, time_format.as_deref())),
            Starts::Level => Matcher::Level,
            Starts::Regex { regex, time_format } => Matcher::Regex(
                pattern::compile("record_start", regex)?,
                TimeFinder::new(MAX_PREFIX_WORDS, time_format.as_deref()),
            ),
        })
    }
}

pub enum Matcher {
    EveryLine,
    Time(TimeFinder),
    Level,
    Regex(Regex, TimeFinder),
}

impl Matcher {
    /// `Some` if the line starts a record, with its time if it has one.
    #[inline]
    pub fn opening(&self, line: &[u8]) -> Option<Option<Time>> {
        match self {
            Matcher::EveryLine => Some(None),
            Matcher::Time(finder) => finder.find(line).map(Some),
            Matcher::Level => leading_level(line).map(|_| None),
            Matcher::Regex(regex, finder) => regex.is_match(line).then(|| finder.find(line)),
        }
    }
}

pub struct TimeFinder {
    words: usize,
    format: Option<std::sync::Arc<[Item<'static>]>>,
}

pub struct Time {
    span: Range<usize>,
    words: usize,
    /// A clock alone starts a record, but cannot place it in a day.
    has_date: bool,
}

impl TimeFinder {
    fn new(words: usize, format: Option<&str>) -> Self {
        TimeFinder {
            words,
            format: format
                .and_then(TimeFormat::parse)
                .and_then(|format| if let TimeFormat::Pattern(items) = format { Some(items) } else { None }),
        }
    }

    #[inline]
    fn find(&self, line: &[u8]) -> Option<Time> {
        let (mut at, mut words) = match line {
            // glog runs its level into the date.
            [b'I' | b'W' | b'E' | b'F', b'0'..=b'9', ..] => (1, 0),
            [b' ' | b'\t', ..] if leading_level(line).is_none() => return None,
            _ => (0, 0),
        };
        loop {
            at += line[at..]
                .iter()
                .position(u8::is_ascii_alphanumeric)
                .filter(|skipped| at + skipped < MAX_PREFIX_BYTES)?;
            if let Some((len, has_date)) = self.length(&line[at..], words == 0) {
                return Some(Time { span: at..at + len, words, has_date });
            }
            let len = line[at..].iter().position(|byte| b" \t[](|=\"".contains(byte))?;
            let word = &line[at..at + len];
            let opened =
                line[..at].iter().rposition(|byte| b"[]".contains(byte)).filter(|&bracket| line[bracket] == b'[');
            let is_more = opened.is_some_and(|bracket| line[bracket..at].iter().any(u8::is_ascii_alphanumeric));
            words += usize::from(!is_more)
                * usize::from(
                    words > 0
                        || !(is_level(word.strip_suffix(b":").unwrap_or(word))
                            || matches!(word, [b'A'..=b'Z'] | [b'A'..=b'Z', b','])),
                );
            at += len;
            if words > self.words {
                return None;
            }
        }
    }

    #[inline]
    fn length(&self, text: &[u8], is_first_word: bool) -> Option<(usize, bool)> {
        if let Some(items) = &self.format {
            let text = text[..text.len().min(MAX_PREFIX_BYTES)].utf8_chunks().next()?.valid();
            return chrono::format::parse_and_remainder(&mut Parsed::new(), text, items.iter())
                .ok()
                .map(|rest| (text.len() - rest.len(), true));
        }
        let digits = |from: usize| text[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let found = match (digits(0), text) {
            // Seconds or milliseconds since 1970, from 2001 to 2033. Later in a line, such a number is an id.
            (10, [b'1', _, _, _, _, _, _, _, _, _, b'.', b'0'..=b'9', ..]) if is_first_word => (11 + digits(11), true),
            (len @ (10 | 13), [b'1', ..]) if is_first_word => (len, true),
            (2, [_, _, b':', _, _, b':', b'0'..=b'5', b'0'..=b'9', ..]) => (8, false),
            _ => civil::parse(text).filter(|time| time.clock.is_some()).map(|time| (time.len, true))?,
        };
        (!text.get(found.0).is_some_and(u8::is_ascii_alphanumeric)).then_some(found)
    }
}

/// Whether a line starts with a date, with a clock or without.
pub fn starts_with_date(line: &[u8]) -> bool {
    TimeFinder { words: 0, format: None }.find(line).is_some() || civil::parse(line).is_some()
}

/// In any case of letters.
pub fn is_level(word: &[u8]) -> bool {
    let mut upper = [0; 12];
    upper.iter_mut().zip(word).for_each(|(upper, byte)| *upper = byte.to_ascii_uppercase());
    matches!(
        &upper[..word.len().min(upper.len())],
        b"ERRO"
            | b"DEBU"
            | b"FATA"
            | b"PANI"
            | b"TRAC"
            | b"INFO"
            | b"DEBUG"
            | b"WARN"
            | b"WARNING"
            | b"ERROR"
            | b"TRACE"
            | b"FATAL"
            | b"NOTICE"
            | b"CRITICAL"
            | b"CRIT"
            | b"ALERT"
            | b"EMERG"
            | b"EMERGENCY"
            | b"SEVERE"
            | b"PANIC"
            | b"VERBOSE"
            | b"FINE"
            | b"FINER"
            | b"FINEST"
            | b"CONFIG"
            | b"ERR"
            | b"INF"
            | b"WRN"
            | b"DBG"
            | b"FTL"
            | b"TRC"
            | b"VRB"
            | b"NOTE"
            | b"INFORMATION"
            | b"SUCCESS"
            | b"LOG"
            | b"STATEMENT"
            | b"DETAIL"
            | b"HINT"
            | b"CONTEXT"
    )
}

fn letter_level(letter: u8) -> Option<&'static str> {
    ["VERBOSE", "DEBUG", "INFO", "WARNING", "ERROR", "FATAL"].into_iter().find(|level| level.as_bytes()[0] == letter)
}

/// A level in capitals that is the first word of the line.
fn leading_level(line: &[u8]) -> Option<Range<usize>> {
    // .NET's console logger.
    if matches!(line.get(..6), Some(b"info: " | b"warn: " | b"fail: " | b"crit: " | b"dbug: " | b"trce: ")) {
        return Some(0..4);
    }
    let start = line.iter().take(4).position(|byte| !b" [".contains(byte))?;
    let end = start + line[start..].iter().take_while(|byte| byte.is_ascii_uppercase()).count();
    (is_level(&line[start..end])
        && !line.get(end).is_some_and(|byte| byte.is_ascii_alphanumeric() || b"._=".contains(byte)))
    .then_some(start..end)
}

/// The level among the first words of `line[from..]`. One in small letters must stand apart from the message.
#[inline]
fn find_level(line: &[u8], from: usize) -> Option<Range<usize>> {
    let (mut at, mut only_numbers) = (from, true);
    for _ in 0..MAX_LEVEL_WORDS * 2 {
        let start = at + line[at..].iter().position(u8::is_ascii_alphanumeric)?;
        at = start + line[start..].iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
        let (word, before, after) = (
            &line[start..at],
            start.checked_sub(1).map_or(b' ', |before| line[before]),
            line.get(at).copied().unwrap_or(b' '),
        );
        let stands_apart = || {
            (b"[<(:|\t=".contains(&before) && b"]>)|\t".contains(&after))
                || line[..start].ends_with(b"level=")
                || (only_numbers && line[at..].starts_with(b"  "))
                || (only_numbers
                    && !line[at..].starts_with(b" - ")
                    && (after == b':'
                        || (b" \t".contains(&after)
                            && !matches!(
                                word,
                                b"Error"
                                    | b"Warning"
                                    | b"log"
                                    | b"Log"
                                    | b"Note"
                                    | b"Success"
                                    | b"Config"
                                    | b"config"
                                    | b"Context"
                            ))))
        };
        let found = match word {
            // Android and glog have a letter, after nothing but process and thread ids.
            [letter] => {
                only_numbers
                    && b" /,".contains(&after)
                    && b" [".contains(&before)
                    && letter_level(*letter).is_some()
                    && (start > from + 1 || after != b' ' || from == 0)
            }
            _ => {
                is_level(word)
                    && (!b"./-".contains(&after) || (after == b'/' && before == b' '))
                    && before != b'/'
                    && (word.iter().all(u8::is_ascii_uppercase) || stands_apart())
            }
        };
        if found {
            return Some(start..at);
        }
        only_numbers &= word[0].is_ascii_digit();
        // What follows a colon or a dash on its own is the message.
        if !only_numbers && line[at..].starts_with(b": ") && !word[0].is_ascii_digit() {
            return None;
        }
    }
    None
}

/// Adds the level found near the start of a line that starts with its time.
pub fn push_level_of(line: &[u8], batch: &mut Batch, field: FieldId, row: u32) {
    let time = TimeFinder { words: 0, format: None }.find(line);
    if let Some(level) = time.and_then(|time| level_near(line, &time.span)) {
        push_level(&line[level], None, batch, field, row);
    }
}

#[inline]
fn level_near(line: &[u8], time: &Range<usize>) -> Option<Range<usize>> {
    match time.start {
        0 => find_level(line, time.end),
        1 if line[0].is_ascii_alphabetic() => Some(0..1),
        start => find_level(&line[..start], 0)
            .filter(|level| level.len() > 1 || find_level(line, time.end).is_none())
            .or_else(|| find_level(line, time.end)),
    }
}

/// Levels are stored in capitals, and letters as the words they stand for. `span` is where the word lies in the block.
#[inline]
fn push_level(word: &[u8], span: Option<Range<usize>>, batch: &mut Batch, field: FieldId, row: u32) {
    match (word, span) {
        ([letter], _) => batch.push_made(field, row, letter_level(*letter).unwrap_or_default().as_bytes()),
        (_, Some(span)) if word.iter().all(u8::is_ascii_uppercase) => batch.push(field, row, span, Kind::Text),
        _ => batch.push_made(field, row, &word.to_ascii_uppercase()),
    }
}

pub struct TextScanner(Matcher);

impl TextScanner {
    pub fn new(starts: &Starts, batch: &mut Batch) -> Result<Self> {
        for name in ["ts", "level", "message"] {
            batch.field(name);
        }
        batch.fields[MESSAGE].promised = Some(Summary::TEXT);
        if matches!(starts, Starts::Time { .. } | Starts::Level) {
            batch.fields[LEVEL].promised = Some(Summary::TEXT);
        }
        starts.matcher().map(TextScanner)
    }
}

/// Without the escape sequences that colour a terminal's text.
fn without_colours(text: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(0x1b, text).is_none() {
        return text.into();
    }
    let (mut plain, mut parts) = (Vec::new(), text.split(|&byte| byte == 0x1b));
    plain.extend_from_slice(parts.next().unwrap_or_default());
    for part in parts {
        let codes = part.iter().skip(1).take_while(|byte| byte.is_ascii_digit() || **byte == b';').count();
        let is_colour = part.first() == Some(&b'[') && part.get(codes + 1) == Some(&b'm');
        plain.extend((!is_colour).then_some(0x1b));
        plain.extend_from_slice(&part[if is_colour { codes + 2 } else { 0 }..]);
    }
    plain.into()
}

impl Scanner for TextScanner {
    fn prepare(&mut self, block: &mut Block) {
        if let Cow::Owned(plain) = without_colours(block.content()) {
            block.replace_lines(&plain);
        }
    }

    fn scan(&mut self, block: &Block, batch: &mut Batch) {
        let data = block.content();
        records(
            data,
            |line| self.0.opening(line),
            |record, first_end, opening| {
                let (row, line, base) = (batch.row(record.start), &data[record.start..first_end], record.start);
                let time = opening.flatten();
                let level = match (&time, &self.0) {
                    (Some(time), _) => level_near(line, &time.span),
                    (None, Matcher::EveryLine) => None,
                    (None, _) => leading_level(line),
                };
                // java.util.logging has the level at the start of the second line.
                let second_line = || {
                    lines(&data[first_end..record.end]).nth(1).map(|line| first_end + line.start..first_end + line.end)
                };
                let on_second_line = || {
                    second_line()
                        .and_then(|line| Some(line.start).zip(leading_level(&data[line])))
                        .map(|(start, level)| start + level.start..start + level.end)
                };
                if let Some(span) = level
                    .clone()
                    .map(|level| base + level.start..base + level.end)
                    .or_else(|| time.as_ref().and_then(|_| on_second_line()))
                {
                    push_level(&data[span.clone()], Some(span), batch, LEVEL, row);
                }

                let (kept_before, start) = match time.filter(|time| time.has_date) {
                    Some(Time { span, .. }) => {
                        batch.push(TS, row, base + span.start..base + span.end, Kind::Text);
                        let is_only_level = |at: usize| {
                            !line[at].is_ascii_alphanumeric() || level.as_ref().is_some_and(|level| level.contains(&at))
                        };
                        (
                            if (0..span.start).all(is_only_level) { 0 } else { span.start },
                            after_header(line, span.end, level),
                        )
                    }
                    None => (
                        0,
                        level.filter(|level| level.start <= 1).map_or(0, |level| after_header(line, level.end, None)),
                    ),
                };
                let rest = base
                    + start
                    + data[base + start..record.end]
                        .iter()
                        .take_while(|byte| {
                            start > 0 && byte.is_ascii_whitespace() && (kept_before == 0 || b" \t".contains(byte))
                        })
                        .count()..record.end;
                let message = match kept_before {
                    0 if first_end == record.end => rest,
                    0 => with_newlines(data, rest, batch),
                    _ => {
                        let before = line[..kept_before].strip_suffix(b"[").unwrap_or(&line[..kept_before]);
                        batch.make(|made| {
                            made.extend(before.iter().chain(data[rest].iter().filter(|byte| **byte != b'\r')))
                        })
                    }
                };
                batch.push(MESSAGE, row, message, Kind::Text);
            },
        );
    }
}

/// Where the message starts: after the time at `end`, after a level that directly follows it, and after the
/// punctuation that closes them.
#[inline]
fn after_header(line: &[u8], mut end: usize, level: Option<Range<usize>>) -> usize {
    if let Some(level) =
        level.filter(|level| level.start >= end && !line[end..level.start].iter().any(u8::is_ascii_alphanumeric))
    {
        end = level.end;
    }
    let rest = &line[end..];
    let closed = rest.iter().take_while(|byte| **byte == b' ').count();
    let closed = if matches!(rest.get(closed), Some(b']' | b')' | b'>')) { closed + 1 } else { 0 };
    let blanks = closed + rest[closed..].iter().take_while(|byte| b" \t".contains(byte)).count();
    end + match rest[blanks..] {
        [b':' | b'|' | b'-' | b',', b' ' | b'\t', ..] => blanks + 2,
        [b':' | b'|' | b',' | b'/', ..] if blanks == closed => blanks + 1,
        _ => blanks,
    }
}
