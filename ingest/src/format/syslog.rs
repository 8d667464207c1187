//! Syslog, as RFC 3164 and RFC 5424 have it and as daemons write it to files. An indented line continues a message.

use std::ops::Range;

use super::framing::{records, with_newlines};
use super::{Scanner, text};
use crate::batch::{Batch, FieldId, Kind};
use crate::source::Block;
use crate::summary::Summary;
use crate::time::civil;

/// Each of these has its position as its field id. The first five always become columns.
const FIELDS: [&str; 9] = ["ts", "host", "app", "pid", "message", "facility", "level", "msgid", "structured_data"];
const PID: FieldId = 3;
const MESSAGE: FieldId = 4;
const FACILITY: FieldId = 5;
const LEVEL: FieldId = 6;
const FACILITIES: [&str; 24] = [
    "kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv", "ftp", "ntp",
    "audit", "alert", "clock", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7",
];
const LEVELS: [&str; 8] = ["EMERG", "ALERT", "CRIT", "ERROR", "WARNING", "NOTICE", "INFO", "DEBUG"];

pub fn starts_record(line: &[u8]) -> bool {
    !matches!(line.first(), None | Some(b' ' | b'\t'))
}

/// Spans within a line, by field. An empty one is NULL.
#[derive(Default)]
struct Parts {
    spans: [Range<usize>; FIELDS.len()],
    priority: Option<usize>,
}

/// As the first word of a sentence is, and hardly any host.
fn is_capitalized(word: &[u8]) -> bool {
    word[0].is_ascii_uppercase() && word[1..].iter().all(u8::is_ascii_lowercase)
}

/// Whether a line can only be syslog. Application text also starts with a time, but has no host and tag after it.
pub fn is_certain(line: &[u8]) -> bool {
    parse(line).is_some_and(|Parts { spans: [time, host, app, pid, ..], priority }| {
        let is_host = |host: &[u8]| {
            host.iter().all(|byte| byte.is_ascii_alphanumeric() || b".-_:".contains(byte))
                && !text::is_level(host)
                && (!pid.is_empty() || line[0].is_ascii_alphabetic() || !is_capitalized(host))
        };
        let is_usual_time = line[0].is_ascii_alphabetic() || line.get(time.start + 10) == Some(&b'T');
        priority.is_some()
            || (is_usual_time
                && !app.is_empty()
                && !text::is_level(&line[app])
                && !host.is_empty()
                && is_host(&line[host]))
    })
}

#[inline(always)]
fn parse(line: &[u8]) -> Option<Parts> {
    let (mut parts, mut at) = (Parts::default(), 0);
    // Returns the next word, and steps over the blank after it.
    let word = |at: &mut usize| {
        let end = memchr::memchr(b' ', &line[*at..]).map_or(line.len(), |blank| *at + blank);
        std::mem::replace(at, (end + 1).min(line.len()))..end
    };
    if line[0] == b'<' {
        at = line.iter().take(5).position(|&byte| byte == b'>')? + 1;
        parts.priority = Some(
            str::from_utf8(&line[1..at - 1]).ok()?.parse().ok().filter(|&priority| priority < 8 * FACILITIES.len())?,
        );
    }
    if line[at..].starts_with(b"1 ") && parts.priority.is_some() {
        at += 2;
        for field in [0, 1, 2, PID, 7] {
            parts.spans[field] = Some(word(&mut at)).filter(|span| line[span.clone()] != *b"-").unwrap_or_default();
        }
        let end = structured_data_end(line, at)?;
        parts.spans[8] = if line[at] == b'-' { 0..0 } else { at..end };
        at = (end + 1).min(line.len());
        parts.spans[MESSAGE] = at + if line[at..].starts_with(b"\xEF\xBB\xBF") { 3 } else { 0 }..line.len();
        return Some(parts);
    }

    // The usual spelling is taken as it stands: a host named EST or 2024 must not be read into it.
    let len = match line[at..] {
        [b'A'..=b'Z', b'a'..=b'z', b'a'..=b'z', b' ', _, b'0'..=b'9', b' ', _, _, b':', _, _, b':', _, _, b' ', ..] => {
            15
        }
        _ => match civil::parse(&line[at..]).filter(|time| time.clock.is_some()) {
            Some(time) => time.len,
            // A device's own spelling after a priority, or a remark of journalctl's.
            None => {
                parts.spans[MESSAGE] = at..line.len();
                return (parts.priority.is_some() || line.starts_with(b"-- ")).then_some(parts);
            }
        },
    };
    parts.spans[0] = at..at + len;
    at = (at + len + 1).min(line.len());
    let mut after_host = at;
    let host = word(&mut after_host);
    if !line[host.clone()].ends_with(b":") {
        (parts.spans[1], at) = (host, after_host);
    }
    let rest = &line[at..];
    let stop = memchr::memchr3(b'[', b':', b' ', &rest[..rest.len().min(64)]).unwrap_or(0);
    let bracket =
        (rest.get(stop) == Some(&b'[')).then(|| rest[stop..].iter().take(32).position(|&byte| byte == b']')).flatten();
    let tag_end = bracket.map_or(stop, |close| stop + close + 1);
    if stop > 0 && (bracket.is_some() || rest.get(stop) == Some(&b':')) {
        parts.spans[2] = at..at + stop;
        parts.spans[PID] = bracket.map_or(0..0, |_| at + stop + 1..at + tag_end - 1);
        at += tag_end;
        at += usize::from(line.get(at) == Some(&b':'));
        at += usize::from(line.get(at) == Some(&b' '));
    }
    parts.spans[MESSAGE] = at..line.len();
    Some(parts)
}

/// `-`, or elements in brackets whose quoted values may hold anything.
fn structured_data_end(line: &[u8], mut at: usize) -> Option<usize> {
    if !matches!(line.get(at)?, b'[') {
        return (line[at] == b'-').then_some(at + 1);
    }
    let mut quoted = false;
    loop {
        match line.get(at)? {
            b'\\' => at += 1,
            b'"' => quoted = !quoted,
            b']' if !quoted && line.get(at + 1) != Some(&b'[') => return Some(at + 1),
            _ => {}
        }
        at += 1;
    }
}

pub struct SyslogScanner;

impl SyslogScanner {
    pub fn new(batch: &mut Batch) -> Self {
        let promised = [Summary::TIME, Summary::TEXT, Summary::TEXT, Summary::NUMBER, Summary::TEXT];
        for (at, name) in FIELDS.into_iter().enumerate() {
            batch.field(name);
            batch.fields[at].promised = promised.get(at).copied();
        }
        SyslogScanner
    }
}

impl Scanner for SyslogScanner {
    fn scan(&mut self, block: &Block, batch: &mut Batch) {
        let data = block.content();
        records(
            data,
            |line| starts_record(line).then_some(()),
            |record, first_end, _| {
                let Some(Parts { spans, priority }) = parse(&data[record.start..first_end]) else {
                    return batch.reject(
                        batch.rows(),
                        record,
                        "expected a syslog time, such as Mar  1 10:00:00".to_owned(),
                    );
                };
                let row = batch.row(record.start);
                for (field, span) in
                    spans.iter().enumerate().take(if priority.is_some() { FIELDS.len() } else { MESSAGE + 1 })
                {
                    let span = record.start + span.start..record.start + span.end;
                    match field {
                        MESSAGE if first_end < record.end => {
                            let span = with_newlines(data, span.start..record.end, batch);
                            batch.push(field, row, span, Kind::Text);
                        }
                        _ if span.is_empty() && field != MESSAGE => {}
                        PID => batch.push(field, row, span.clone(), Kind::of_bare(&data[span])),
                        _ => batch.push(field, row, span, Kind::Text),
                    }
                }
                for (field, name) in priority
                    .into_iter()
                    .flat_map(|priority| [(FACILITY, FACILITIES[priority / 8]), (LEVEL, LEVELS[priority % 8])])
                {
                    batch.push_made(field, row, name.as_bytes());
                }
            },
        );
    }
}
