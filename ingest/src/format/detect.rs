//! Chooses a file's format from its first lines, and from what the load's options say.

use std::sync::Arc;

use logmill_catalog::{Error, ErrorKind, Result};

use super::framing::{lines, whole_lines};
use super::text::Starts;
use super::{Format, container, documents, layouts, pattern, syslog};

const NAMES: [&str; 17] = [
    "json", "otlp", "logfmt", "csv", "tsv", "parquet", "access", "w3c", "zeek", "alb", "nlb", "s3", "vpc", "syslog",
    "docker", "cri", "text",
];
const ALIASES: [(&str, &[&str]); 6] = [
    ("json", &["jsonl", "ndjson", "journald", "cloudtrail"]),
    ("access", &["combined", "common", "clf", "apache", "nginx"]),
    ("w3c", &["iis", "cloudfront"]),
    ("s3", &["s3_access"]),
    ("vpc", &["vpc_flow"]),
    ("csv", &["salesforce"]),
];
const DISAGREEING: &str =
    "the options disagree: records is for JSON, log_format for access logs, and pattern and record_start for text";
const MAX_LINES: usize = 400;

/// What a load's options say about formats.
#[derive(Debug, Clone, Default)]
pub struct Hints {
    name: Option<&'static str>,
    /// Set if the options leave nothing to detect.
    given: Option<Format>,
    time_format: Option<String>,
}

/// The start of a file.
pub struct Sample<'a> {
    /// As UTF-8.
    pub text: &'a [u8],
    /// The same lines in the file's own encoding.
    pub raw: &'a [u8],
    pub is_all: bool,
    /// The path as it was listed, and with its links resolved.
    pub paths: [&'a str; 2],
}

impl Hints {
    /// The options that choose a format. Naming one makes a table forget the others.
    pub const OPTIONS: [&'static str; 5] = ["format", "log_format", "pattern", "record_start", "records"];

    pub fn new<'a>(option: impl Fn(&str) -> Option<&'a str>) -> Result<Hints> {
        let invalid = |message: String| Error::new(ErrorKind::InvalidOption, message);
        let (template, name) = match option("format").filter(|name| !name.eq_ignore_ascii_case("auto")) {
            Some(template) if template.contains('$') => (Some(template), None),
            name => (option("log_format"), name),
        };
        let known = |name: &str| {
            let is = |other: &&str| other.eq_ignore_ascii_case(name);
            let found = NAMES
                .into_iter()
                .find(is)
                .or_else(|| ALIASES.iter().find(|(_, aliases)| aliases.iter().any(is)).map(|alias| alias.0));
            found.ok_or_else(|| {
                invalid(format!("format must be auto, {}, or an nginx log_format, not '{name}'", NAMES.join(", ")))
            })
        };
        let name = name.map(known).transpose()?;
        let time_format = option("time_format").filter(|format| format.contains('%')).map(str::to_owned);
        let starts = option("record_start")
            .map(|regex| Starts::Regex { regex: regex.to_owned(), time_format: time_format.clone() });
        starts.iter().try_for_each(|starts| starts.matcher().map(drop))?;
        let given = match (template, option("pattern"), starts, option("records"), name) {
            (None, None, None, None, _) => None,
            (Some(template), None, None, None, None | Some("access")) => {
                Some(Format::Pattern(pattern::Layout::from_log_format(template)?.into()))
            }
            (None, Some(regex), starts, None, None | Some("text")) => {
                Some(Format::Pattern(pattern::Layout::new(regex, starts.unwrap_or(Starts::EveryLine))?.into()))
            }
            (None, None, Some(starts), None, None | Some("text")) => Some(Format::Text(starts)),
            (None, None, None, Some(path), None | Some("json")) => Some(Format::Documents(
                path.trim_start_matches('$').split('.').filter(|key| !key.is_empty()).map(str::to_owned).collect(),
            )),
            _ => return Err(invalid(DISAGREEING.to_owned())),
        };
        Ok(Hints { name, given, time_format })
    }

    pub fn is_auto(&self) -> bool {
        self.name.is_none() && self.given.is_none()
    }

    /// The message of an error does not name the file. With `strict`, a format that reads none of the lines is one.
    pub fn choose(&self, sample: &Sample, strict: bool) -> Result<Format> {
        let text = if sample.is_all || !sample.text.contains(&b'\n') {
            sample.text
        } else {
            &sample.text[..whole_lines(sample.text)]
        };
        let sample = &Sample { text, ..*sample };
        let bad = |message: String| Err(Error::new(ErrorKind::BadData, message));
        let chosen = match (&self.given, self.name) {
            (Some(given), _) => return Ok(given.clone()),
            (None, None) if is_binary(text) => {
                return bad("it is not text, nor in a format that logmill knows".to_owned());
            }
            (None, None) => return Ok(self.detect(sample)),
            (None, Some(name)) => self.named(name, sample),
        };
        match chosen.trial(text) {
            (0, 1..) if strict && text.contains(&b'\n') && !matches!(chosen, Format::Documents(_) | Format::Otlp) => {
                bad(format!(
                    "format is '{chosen}', but its first lines are not {chosen}: they look like {}",
                    self.detect(sample)
                ))
            }
            _ => Ok(chosen),
        }
    }

    fn named(&self, name: &str, sample: &Sample) -> Format {
        let text = sample.text;
        let delimited = |layout: Option<_>| layout.map(|layout| Format::Delimited(Arc::new(layout)));
        let found = match name {
            "json" | "parquet" => json(sample).or(Some(Format::Json)),
            "otlp" => Some(Format::Otlp),
            "logfmt" => Some(Format::Logfmt),
            "access" => Some(Format::Access),
            "syslog" => Some(Format::Syslog),
            "docker" | "cri" => container::Layout::detect(name == "docker", text, sample.paths, true)
                .map(|layout| Format::Container(layout.into())),
            "csv" | "tsv" => csv(sample, Some(name)),
            "w3c" | "zeek" => delimited(Some(layouts::directives(name, text.contains(&b'\t')))),
            "text" => None,
            _ => delimited(
                first_lines(text)
                    .next()
                    .and_then(layouts::aws)
                    .filter(|layout| layout.name == name)
                    .or_else(|| layouts::fixed(name)),
            ),
        };
        found.unwrap_or_else(|| self.text(text))
    }

    fn detect(&self, sample: &Sample) -> Format {
        let text = sample.text;
        let lines: Vec<_> = first_lines(text).collect();
        let Some(first) = lines.first() else { return Format::Json };
        let most = |is: &dyn Fn(&[u8]) -> bool| lines.iter().filter(|line| is(line)).count() * 2 >= lines.len();
        let container = |docker| {
            container::Layout::detect(docker, text, sample.paths, false).map(|layout| Format::Container(layout.into()))
        };
        let delimited = |layout| Format::Delimited(Arc::new(layout));
        let reads_most =
            |format: Format| matches!(format.trial(text), (rows @ 1.., rejects) if rows >= rejects).then_some(format);
        let directives = || {
            let name = if first.starts_with(b"#separator") { "zeek" } else { "w3c" };
            let opens = ["#separator", "#Software:", "#Version:", "#Fields:"]
                .iter()
                .any(|opening| first.starts_with(opening.as_bytes()));
            opens.then(|| {
                delimited(layouts::directives(
                    name,
                    lines.iter().any(|line| !line.starts_with(b"#") && line.contains(&b'\t')),
                ))
            })
        };
        (first.starts_with(b"{\"log\":").then(|| container(true)).flatten())
            .or_else(|| json(sample))
            .or_else(|| most(&|line| line.trim_ascii_start().starts_with(b"{\"")).then_some(Format::Json))
            .or_else(directives)
            .or_else(|| layouts::aws(first).map(delimited))
            .or_else(|| reads_most(Format::Access))
            .or_else(|| container(false))
            .or_else(|| {
                most(&|line| !syslog::starts_record(line) || syslog::is_certain(line))
                    .then_some(Format::Syslog)
                    .filter(|_| lines.iter().any(|line| syslog::is_certain(line)))
            })
            .or_else(|| most(&is_logfmt).then(|| reads_most(Format::Logfmt)).flatten())
            .or_else(|| csv(sample, None))
            .unwrap_or_else(|| self.text(text))
    }

    fn text(&self, text: &[u8]) -> Format {
        Format::Text(Starts::detect(text, self.time_format.as_deref()))
    }
}

fn first_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    lines(text).map(|line| &text[line]).filter(|line| !line.trim_ascii_start().is_empty()).take(MAX_LINES)
}

fn is_binary(text: &[u8]) -> bool {
    let is_control = |byte: &&u8| matches!(byte, 0..=6 | 14..=26 | 28..=31);
    let (odd, all) = first_lines(text)
        .fold((0, 0), |(odd, all), line| (odd + line.iter().filter(is_control).count(), all + line.len()));
    odd > 2 && odd * 25 > all
}

/// The kind of JSON that the file starts with.
fn json(sample: &Sample) -> Option<Format> {
    let first = first_lines(sample.text).next()?.trim_ascii();
    let start = &sample.text[memchr::memmem::find(sample.text, first)?..];
    match (first[0], start[1..].trim_ascii_start(), documents::first_member(start)) {
        (b'[', [b'{', ..], _) => {
            documents::first_member(start[1..].trim_ascii_start()).map(|_| Format::Documents(Vec::new()))
        }
        (b'[', [] | [b']'] | [b']', b'\r' | b'\n', ..], _) => Some(Format::Documents(Vec::new())),
        (b'{', _, Some((key, b'['))) if key == "resourceLogs" => Some(Format::Otlp),
        (b'{', _, Some((key, b'['))) if key.eq_ignore_ascii_case("records") && !has_more_members(first) => {
            Some(Format::Documents(vec![key]))
        }
        (b'{', [] | [b'"' | b'}', ..], _) => {
            let spans_lines = first == b"{"
                || (first.ends_with(b",") || first.ends_with(b"{") || first.ends_with(b"[")) && {
                    let (documents, lines) = (Format::Documents(Vec::new()).trial(start), Format::Json.trial(start));
                    documents.0 > lines.0
                };
            Some(if spans_lines { Format::Documents(Vec::new()) } else { Format::Json })
        }
        _ => None,
    }
}

/// A line that has other members beside its records is a record itself: unwrapping it would lose them.
fn has_more_members(line: &[u8]) -> bool {
    serde_json::from_slice::<serde_json::Map<_, _>>(line).is_ok_and(|members| members.len() > 1)
}

/// It starts with a pair, and has more pairs than loose words.
fn is_logfmt(line: &[u8]) -> bool {
    let outside_quotes = line
        .split(|&byte| byte == b'"')
        .step_by(2)
        .flat_map(|part| part.split(u8::is_ascii_whitespace))
        .filter(|word| !word.is_empty());
    let is_pair = |word: &[u8]| {
        word.iter().position(|&byte| byte == b'=').is_some_and(|at| {
            at > 0 && word[..at].iter().all(|byte| byte.is_ascii_alphanumeric() || b"_.-@#/".contains(byte))
        })
    };
    let pairs: Vec<_> = outside_quotes.map(is_pair).collect();
    pairs.first() == Some(&true) && pairs.iter().filter(|pair| **pair).count() * 2 > pairs.len()
}

fn csv(sample: &Sample, named: Option<&str>) -> Option<Format> {
    let mut layout = layouts::csv(sample.text, named)?;
    let header_lines =
        memchr::memchr_iter(b'\n', &sample.text[..sample.text.len().min(layout.data_start as usize)]).count();
    if layout.data_start as usize <= sample.text.len() {
        layout.data_start =
            memchr::memchr_iter(b'\n', sample.raw).take(header_lines).last().map_or(0, |newline| newline as u64 + 1);
    }
    Some(Format::Delimited(layout.into()))
}
