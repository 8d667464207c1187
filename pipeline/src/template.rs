//! A source's location, with placeholders for the time and for columns.

use std::collections::BTreeMap;

use chrono::{Datelike, NaiveDate, Timelike};
use logmill_catalog::pipeline::Span;
use logmill_catalog::{Context, Result};
use regex::Regex;

use crate::calendar::civil;
use crate::{Files, invalid};

const MAX_BYTES: usize = 2000;
/// From the coarsest, each with its length.
const FIELDS: [(&str, Span); 5] = [
    ("yyyy", Span { months: 12, days: 0, micros: 0 }),
    ("MM", Span { months: 1, days: 0, micros: 0 }),
    ("dd", Span { months: 0, days: 1, micros: 0 }),
    ("HH", Span::of_micros(Span::HOUR)),
    ("mm", Span::of_micros(Span::MINUTE)),
];

#[derive(Debug, Clone, PartialEq)]
enum Part {
    Text(String),
    /// A place in `FIELDS`.
    Time(usize),
    Column(String),
    /// What it matches, as a regular expression.
    Any(&'static str),
}

/// Its segments are those between slashes.
#[derive(Debug, Clone)]
pub struct Template(Vec<Vec<Part>>);

/// The values of `FIELDS`, as far as they are known.
type Time = [Option<u32>; 5];

impl Template {
    /// A field that is finer than `every` needs matches any digits, so that no folder of an instance is left out.
    pub fn parse(text: &str, every: Option<Span>) -> Result<Template> {
        if text.len() > MAX_BYTES {
            return Err(invalid("a source's location can have at most 2,000 bytes"));
        }
        let is_within =
            |field: usize| field > 0 && every.is_some_and(|every| every.length() >= FIELDS[field - 1].1.length());
        let placeholder = |name: &str| match FIELDS.iter().position(|(known, _)| *known == name) {
            Some(field) if is_within(field) => Ok(Part::Any("[0-9]{2}")),
            Some(field) => Ok(Part::Time(field)),
            None if is_column(name) => Ok(Part::Column(name.to_owned())),
            None => Err(invalid(format!(
                "{{{name}}} is neither {{yyyy}}, {{MM}}, {{dd}}, {{HH}} or {{mm}}, nor a column's name in lower case"
            ))),
        };
        let segment = |mut rest: &str| {
            let mut parts = Vec::new();
            while let Some(at) = rest.find(['{', '}', '*', '?']) {
                parts.push(Part::Text(rest[..at].to_owned()));
                let (part, after) = match (&rest[at..=at], &rest[at + 1..]) {
                    ("*", after) => (Part::Any("[^/]*"), after),
                    ("?", after) => (Part::Any("[^/]"), after),
                    ("{", after) if let Some((name, after)) = after.split_once('}') => (placeholder(name)?, after),
                    _ => return Err(invalid(format!("the braces of '{text}' do not match"))),
                };
                parts.push(part);
                rest = after;
            }
            parts.push(Part::Text(rest.to_owned()));
            Ok(parts)
        };
        if text.contains("{mm}") && text.contains("{yyyy}") && !text.contains("{HH}") {
            return Err(invalid("{mm} is the minute, which needs {HH}: the month is {MM}"));
        }
        Ok(Template(text.trim_end_matches('/').split('/').map(segment).collect::<Result<_>>()?))
    }

    fn has(&self, field: usize) -> bool {
        self.0.iter().flatten().any(|part| *part == Part::Time(field))
    }

    /// The length of its finest field. `None` if it has no time.
    pub fn grain(&self) -> Option<Span> {
        (0..FIELDS.len()).rfind(|field| self.has(*field)).map(|field| FIELDS[field].1)
    }

    /// A field that a path would need to tell its time.
    pub(crate) fn lacks(&self) -> Option<&'static str> {
        let finest = (0..FIELDS.len()).rfind(|field| self.has(*field))?;
        (0..finest).find(|field| !self.has(*field)).map(|field| FIELDS[field].0)
    }

    /// The folder that all its instances lie in.
    pub fn root(&self) -> String {
        self.shown(self.0.iter().take_while(|parts| parts.len() == 1).count(), &[None; 5])
    }

    /// For the option `path_fields`. `None` if it names no column.
    pub fn path_fields(&self) -> Option<String> {
        let mut named = Vec::new();
        let mut part = |part: &Part| match part {
            Part::Column(name) if !named.contains(name) => {
                named.push(name.clone());
                format!("(?<{name}>[^/]+?)")
            }
            other => pattern(other, &[None; 5]),
        };
        let segments: Vec<String> = self.0.iter().map(|parts| parts.iter().map(&mut part).collect()).collect();
        (!named.is_empty()).then(|| format!("^{}(?:/|$)", segments.join("/")))
    }

    /// An instance's location, with its wildcards as they were written.
    pub(crate) fn location(&self, wall: Option<i64>) -> String {
        self.shown(self.0.len(), &time(wall))
    }

    /// The folder above an instance's wildcards, if they come after its time.
    pub(crate) fn home(&self, wall: Option<i64>) -> Option<String> {
        let (time, is_timed) = (time(wall), |part: &Part| matches!(part, Part::Time(_)));
        let fixed = self.0.iter().position(|parts| is_open(parts, &time))?;
        (!self.0[fixed..].iter().flatten().any(is_timed)).then(|| self.shown(fixed, &time))
    }

    fn shown(&self, segments: usize, time: &Time) -> String {
        let segment = |parts: &Vec<Part>| parts.iter().map(|part| shown(part, time)).collect::<String>();
        self.0[..segments].iter().map(segment).collect::<Vec<_>>().join("/")
    }

    /// The paths that an instance may have. Only those with wildcards are known to exist.
    pub(crate) fn paths(&self, wall: Option<i64>, files: &dyn Files) -> Result<Vec<String>> {
        Ok(self.walk(self.0.len(), time(wall), files)?.into_keys().collect())
    }

    /// The readings of the wall clock that some folder or file is named for.
    pub(crate) fn times(&self, files: &dyn Files) -> Result<Vec<i64>> {
        let timed = self.0.iter().rposition(|parts| parts.iter().any(|part| matches!(part, Part::Time(_))));
        let wall = |[year, month, day, hour, minute]: Time| {
            let date = NaiveDate::from_ymd_opt(year? as i32, month.unwrap_or(1), day.unwrap_or(1))?;
            Some(date.and_hms_opt(hour.unwrap_or(0), minute.unwrap_or(0), 0)?.and_utc().timestamp_micros())
        };
        Ok(self.walk(timed.map_or(0, |last| last + 1), [None; 5], files)?.into_values().filter_map(wall).collect())
    }

    fn walk(&self, segments: usize, time: Time, files: &dyn Files) -> Result<BTreeMap<String, Time>> {
        let fixed = self.0[..segments].iter().take_while(|parts| !is_open(parts, &time)).count();
        let mut found = BTreeMap::from([(self.shown(fixed, &time), time)]);
        for parts in &self.0[fixed..segments] {
            let (folders, known) = (std::mem::take(&mut found), time);
            if !is_open(parts, &known) {
                let name: String = parts.iter().map(|part| shown(part, &known)).collect();
                found.extend(folders.into_iter().map(|(folder, time)| (format!("{folder}/{name}"), time)));
                continue;
            }
            let whole: String = parts.iter().map(|part| pattern(part, &known)).collect();
            let regex = Regex::new(&format!("^{whole}$")).internal()?;
            let unknown = |part: &Part| {
                if let Part::Time(field) = *part { known[field].is_none().then_some(field) } else { None }
            };
            let starts_open = parts[0] == Part::Text(String::new());
            for (folder, time) in folders {
                for name in
                    files.children(&folder)?.iter().filter(|name| !(starts_open && name.starts_with(['.', '_'])))
                {
                    let Some(groups) = regex.captures(name) else { continue };
                    let mut time = time;
                    for (field, digits) in parts.iter().filter_map(unknown).zip(groups.iter().skip(1).flatten()) {
                        time[field] = digits.as_str().parse().ok();
                    }
                    found.insert(format!("{folder}/{name}"), time);
                }
            }
        }
        Ok(found)
    }
}

/// Other spellings of the time's fields are slips, which would match every folder.
fn is_column(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && !name.bytes().all(|byte| b"ymdh".contains(&byte))
        && !["year", "month", "day", "hour", "minute"].contains(&name)
}

fn time(wall: Option<i64>) -> Time {
    wall.map(civil).map_or([None; 5], |at| [at.year() as u32, at.month(), at.day(), at.hour(), at.minute()].map(Some))
}

fn is_open(parts: &[Part], time: &Time) -> bool {
    parts.iter().any(|part| match part {
        Part::Text(_) => false,
        Part::Time(field) => time[*field].is_none(),
        Part::Column(_) | Part::Any(_) => true,
    })
}

fn shown(part: &Part, time: &Time) -> String {
    match part {
        Part::Text(text) => text.clone(),
        Part::Time(field) => format!("{:01$}", time[*field].unwrap_or(0), FIELDS[*field].0.len()),
        Part::Column(name) => format!("{{{name}}}"),
        Part::Any(_) => "*".to_owned(),
    }
}

/// Each field of the time that is not known is a group.
fn pattern(part: &Part, time: &Time) -> String {
    match part {
        Part::Time(field) if time[*field].is_none() => format!("([0-9]{{{}}})", FIELDS[*field].0.len()),
        Part::Text(_) | Part::Time(_) => regex::escape(&shown(part, time)),
        Part::Column(_) => "[^/]+?".to_owned(),
        Part::Any(pattern) => (*pattern).to_owned(),
    }
}
