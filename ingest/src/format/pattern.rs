//! Records read by a regular expression with named groups: the user's own, or one made from an nginx `log_format`.

use logmill_catalog::{Error, ErrorKind, Result};
use regex::bytes::{CaptureLocations, Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::Scanner;
use super::framing::{records, with_newlines};
use super::text::{Matcher, Starts};
use crate::batch::{Batch, FieldId, Kind};
use crate::source::Block;

/// nginx's variables that have a column of the access format, which takes their place.
const ACCESS_NAMES: [(&str, &str); 8] = [
    ("time_local", "ts"),
    ("time_iso8601", "ts"),
    ("msec", "ts"),
    ("request_method", "method"),
    ("server_protocol", "protocol"),
    ("body_bytes_sent", "bytes"),
    ("http_referer", "referer"),
    ("http_user_agent", "user_agent"),
];

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    pub regex: String,
    pub starts: Starts,
    /// `-` is NULL.
    pub is_access: bool,
}

/// A dot matches a newline, so that a group can take in a record's further lines.
pub fn compile(option: &str, regex: &str) -> Result<Regex> {
    let compiled = RegexBuilder::new(regex).dot_matches_new_line(true).build();
    compiled
        .map_err(|cause| Error::new(ErrorKind::InvalidOption, format!("{option} is not a regular expression: {cause}")))
}

impl Layout {
    pub fn new(regex: &str, starts: Starts) -> Result<Layout> {
        match compile("pattern", regex)?.capture_names().flatten().next() {
            Some(_) => Ok(Layout { regex: regex.to_owned(), starts, is_access: false }),
            None => Err(Error::new(
                ErrorKind::InvalidOption,
                "pattern needs a named group, such as (?<level>\\w+), for each column",
            )),
        }
    }

    /// A variable takes everything up to the text that follows it. Whatever follows the last is `extra`.
    pub fn from_log_format(template: &str) -> Result<Layout> {
        let mut pieces = template.split('$');
        let (mut regex, mut used) =
            (format!("^{}", regex::escape(pieces.next().unwrap_or_default())), vec!["extra".to_owned()]);
        for piece in pieces {
            let braced = piece.strip_prefix('{').and_then(|piece| piece.split_once('}'));
            let (variable, literal) = braced.unwrap_or_else(|| {
                piece.split_at(piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len()))
            });
            let mut group = |name: &str, inside: &str| {
                let fallbacks = [variable.to_owned()].into_iter().chain((2..).map(|n| format!("{name}_{n}")));
                let name = [name.to_owned()]
                    .into_iter()
                    .chain(fallbacks)
                    .find(|name| !used.contains(name))
                    .unwrap_or_default();
                used.push(name.clone());
                format!("(?<{name}>{inside})")
            };
            let any = match (variable, literal.chars().next()) {
                (_, Some('"')) => r#"(?-u:[^"\\]|\\.)*"#,
                ("time_local", _) => r"\S+ [+-]\d+",
                // One value for each upstream server that was tried.
                (_, None | Some(' ')) => r"(?-u:[^ ]*(?:(?:,| :) [^ ]+)*)",
                _ => r"(?-u:.*?)",
            };
            regex += &match variable {
                "request" => {
                    let (method, path, protocol) = (
                        group("method", "[A-Z]+"),
                        group("path", r#"(?-u:[^"]+?)"#),
                        group("protocol", r"HTTP/[\d.]+"),
                    );
                    format!("(?:{method} {path} {protocol}|{})", group("request", any))
                }
                _ => group(ACCESS_NAMES.iter().find(|(from, _)| *from == variable).map_or(variable, |(_, to)| to), any),
            };
            regex += &regex::escape(literal);
        }
        regex += r"(?: +(?<extra>(?-u:.*)))?$";
        match Regex::new(&regex) {
            Ok(_) if used.len() > 1 => Ok(Layout { regex, starts: Starts::EveryLine, is_access: true }),
            _ => Err(Error::new(
                ErrorKind::InvalidOption,
                format!("log_format must be text with variables such as $status, not '{template}'"),
            )),
        }
    }
}

pub struct PatternScanner {
    regex: Regex,
    found: CaptureLocations,
    /// Each named group's number and field.
    groups: Vec<(usize, FieldId)>,
    starts: Matcher,
    is_access: bool,
}

impl PatternScanner {
    pub fn new(layout: &Layout, batch: &mut Batch) -> Result<Self> {
        let regex = compile("pattern", &layout.regex)?;
        let groups =
            regex.capture_names().enumerate().filter_map(|(number, name)| Some((number, batch.field(name?)))).collect();
        Ok(PatternScanner {
            found: regex.capture_locations(),
            regex,
            groups,
            starts: layout.starts.matcher()?,
            is_access: layout.is_access,
        })
    }
}

impl Scanner for PatternScanner {
    fn scan(&mut self, block: &Block, batch: &mut Batch) {
        let data = block.content();
        records(
            data,
            |line| self.starts.opening(line),
            |record, _, _| {
                // A dot does not match a byte that is not UTF-8.
                let mended = String::from_utf8_lossy(&data[record.clone()]);
                if self.regex.captures_read(&mut self.found, mended.as_bytes()).is_none() {
                    let hint = if self.is_access {
                        "log_format"
                    } else {
                        "pattern (record_start joins the lines of a record)"
                    };
                    return batch.reject(batch.rows(), record, format!("it does not match {hint}"));
                }
                let row = batch.row(record.start);
                for (field, (start, end)) in
                    self.groups.iter().filter_map(|&(number, field)| Some((field, self.found.get(number)?)))
                {
                    let text = &mended.as_bytes()[start..end];
                    if !(text.is_empty() || (self.is_access && text == b"-")) {
                        let span = match mended {
                            std::borrow::Cow::Borrowed(_) => {
                                with_newlines(data, record.start + start..record.start + end, batch)
                            }
                            std::borrow::Cow::Owned(_) => batch.make(|made| made.extend_from_slice(text)),
                        };
                        batch.push(field, row, span, Kind::of_bare(text));
                    }
                }
            },
        );
    }
}
