//! `SET` and `SHOW`. No setting reaches DataFusion, and a value that logmill would not honour is refused.

use std::collections::BTreeMap;
use std::time::Duration;

use logmill_values::time::Zone;
use logmill_values::{scalar, text};

use crate::{Error, ErrorKind, Result, SERVER_VERSION};

#[derive(Clone, Copy)]
pub enum Kind {
    /// Can be set only to its value, or to one of these other spellings of it.
    Fixed(&'static [&'static str]),
    Text,
    Bool,
    OneOf(&'static [&'static str]),
    Milliseconds,
    Zone,
    Path,
}

pub struct Definition {
    pub name: &'static str,
    pub default: &'static str,
    pub kind: Kind,
}

const fn setting(name: &'static str, default: &'static str, kind: Kind) -> Definition {
    Definition { name, default, kind }
}

const ISOLATION: Kind = Kind::OneOf(&["read uncommitted", "read committed", "repeatable read", "serializable"]);
const MESSAGE_LEVELS: &[&str] =
    &["debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "notice", "warning", "error"];
const ENGLISH: Kind = Kind::Fixed(&["posix", "c.utf-8", "c.utf8"]);
const CONSTANT: Kind = Kind::Fixed(&[]);
/// Users' own settings, whose names have a dot.
const MAX_CUSTOM: usize = 1000;
const MAX_VALUE_BYTES: usize = 64 << 10;

pub static DEFINITIONS: &[Definition] = &[
    setting("application_name", "", Kind::Text),
    setting("bytea_output", "hex", CONSTANT),
    setting("client_encoding", "UTF8", Kind::Fixed(&["utf-8", "unicode"])),
    setting("client_min_messages", "notice", Kind::OneOf(MESSAGE_LEVELS)),
    setting("DateStyle", "ISO, MDY", Kind::Fixed(&["iso", "iso,mdy", "mdy", "iso, us"])),
    setting("default_transaction_isolation", "repeatable read", ISOLATION),
    setting("default_transaction_read_only", "off", Kind::Bool),
    setting("extra_float_digits", "1", Kind::OneOf(&["1", "2", "3"])),
    setting("idle_in_transaction_session_timeout", "0", Kind::Milliseconds),
    setting("idle_session_timeout", "0", Kind::Milliseconds),
    setting("in_hot_standby", "off", CONSTANT),
    setting("integer_datetimes", "on", CONSTANT),
    setting("IntervalStyle", "postgres", CONSTANT),
    setting("is_superuser", "off", CONSTANT),
    setting("lc_collate", "C", CONSTANT),
    setting("lc_ctype", "C.UTF-8", CONSTANT),
    setting("lc_messages", "C", Kind::Text),
    setting("lc_monetary", "C", ENGLISH),
    setting("lc_numeric", "C", ENGLISH),
    setting("lc_time", "C", ENGLISH),
    setting("lock_timeout", "0", Kind::Milliseconds),
    setting("max_connections", "", CONSTANT),
    setting("max_identifier_length", "63", CONSTANT),
    setting("max_index_keys", "32", CONSTANT),
    setting("password_encryption", "scram-sha-256", CONSTANT),
    setting("role", "none", Kind::Text),
    setting("search_path", "\"$user\", public", Kind::Path),
    setting("server_encoding", "UTF8", CONSTANT),
    setting("server_version", SERVER_VERSION, CONSTANT),
    setting("server_version_num", "160000", CONSTANT),
    setting("session_authorization", "", CONSTANT),
    setting("standard_conforming_strings", "on", CONSTANT),
    setting("statement_timeout", "0", Kind::Milliseconds),
    setting("TimeZone", "UTC", Kind::Zone),
    setting("transaction_isolation", "repeatable read", ISOLATION),
    setting("transaction_read_only", "off", Kind::Bool),
    // Each turns off one of the scan's fast paths, and changes no answer.
    setting("enable_column_cache", "on", Kind::Bool),
    setting("enable_dictionaries", "on", Kind::Bool),
    setting("enable_indexes", "on", Kind::Bool),
    setting("enable_join_keys", "on", Kind::Bool),
    setting("enable_summaries", "on", Kind::Bool),
    setting("enable_top_rows", "on", Kind::Bool),
    // These tune PostgreSQL's own machinery, so they change nothing here.
    setting("enable_nestloop", "on", Kind::Bool),
    setting("enable_seqscan", "on", Kind::Bool),
    setting("jit", "off", Kind::Bool),
    setting("max_parallel_workers_per_gather", "2", Kind::Text),
    setting("default_table_access_method", "heap", Kind::Text),
    setting("default_tablespace", "", Kind::Text),
    setting("row_security", "on", Kind::Bool),
    setting("synchronize_seqscans", "on", Kind::Bool),
    setting("synchronous_commit", "on", Kind::Text),
    setting("work_mem", "4MB", Kind::Text),
];

#[derive(Clone)]
pub struct Settings {
    values: BTreeMap<String, String>,
    pub zone: Zone,
    pub search_path: Vec<String>,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings { values: BTreeMap::new(), zone: Zone::UTC, search_path: vec!["$user".into(), "public".into()] }
    }
}

impl Settings {
    /// The setting's proper name, and its value.
    pub fn get(&self, name: &str) -> Result<(String, &str)> {
        let definition = find(name);
        let name = definition.map_or_else(|| name.to_lowercase(), |definition| definition.name.to_owned());
        let value = self.values.get(&name).map(String::as_str).or(definition.map(|definition| definition.default));
        value.map(|value| (name.clone(), value)).ok_or_else(|| unknown(&name))
    }

    /// For a name that is in [`DEFINITIONS`].
    pub fn value(&self, name: &str) -> &str {
        self.values.get(name).map_or_else(|| find(name).map_or("", |definition| definition.default), String::as_str)
    }

    /// `None` if the limit is off.
    pub fn time_limit(&self, name: &str) -> Option<Duration> {
        milliseconds(self.values.get(name)?).filter(|&ms| ms > 0).map(Duration::from_millis)
    }

    /// For the settings that describe the session, which a user cannot set.
    pub fn report(&mut self, name: &str, value: &str) {
        self.values.insert(name.to_owned(), value.to_owned());
    }

    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let invalid =
            || Error::new(ErrorKind::InvalidOption, format!("invalid value for parameter \"{name}\": \"{value}\""));
        if value.len() > MAX_VALUE_BYTES || name.len() > MAX_VALUE_BYTES || self.values.len() > MAX_CUSTOM {
            return Err(Error::new(ErrorKind::Limit, "a session holds at most 1,000 settings of 64 KiB each"));
        }
        let Some(&Definition { name, kind, .. }) = find(name) else {
            let is_custom = name.contains('.') && !name.to_lowercase().starts_with("datafusion.");
            return is_custom.then(|| self.report(&name.to_lowercase(), value)).ok_or_else(|| unknown(name));
        };
        let (lower, current) = (value.to_lowercase(), self.value(name));
        let value = match kind {
            Kind::Fixed(others) if current.to_lowercase() == lower || others.contains(&&*lower) => return Ok(()),
            Kind::Fixed(_) => return Err(Error::unsupported(format!("setting {name} to anything but '{current}'"))),
            Kind::Text => value.to_owned(),
            Kind::Bool => if scalar::parse_bool(value).map_err(|_| invalid())? { "on" } else { "off" }.to_owned(),
            Kind::OneOf(allowed) if allowed.contains(&&*lower) => lower,
            Kind::OneOf(_) if value.parse::<i8>().is_ok() => {
                return Err(Error::unsupported(format!("setting {name} to {value}")));
            }
            Kind::OneOf(_) => return Err(invalid()),
            Kind::Milliseconds => shown(milliseconds(value).ok_or_else(invalid)?),
            Kind::Zone => {
                self.zone = Zone::of_setting(value).map_err(|_| invalid())?;
                self.zone.name().to_string()
            }
            Kind::Path => {
                self.search_path = schemas(value).ok_or_else(invalid)?;
                value.to_owned()
            }
        };
        self.report(name, &value);
        Ok(())
    }
}

fn find(name: &str) -> Option<&'static Definition> {
    DEFINITIONS.iter().find(|definition| definition.name.eq_ignore_ascii_case(name))
}

fn unknown(name: &str) -> Error {
    Error::new(ErrorKind::UndefinedObject, format!("unrecognized configuration parameter \"{name}\""))
}

const UNITS: [(&str, u64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000), ("ms", 1)];

pub fn milliseconds(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let per_unit = if unit.is_empty() { 1 } else { UNITS.iter().find(|(name, _)| *name == unit.trim())?.1 };
    let ms = (number.trim().parse::<f64>().ok()? * per_unit as f64).round();
    (0.0..=i32::MAX.into()).contains(&ms).then_some(ms as u64)
}

fn shown(ms: u64) -> String {
    let unit = UNITS.iter().find(|(_, per_unit)| ms > 0 && ms.is_multiple_of(*per_unit));
    unit.map_or("0".to_owned(), |(name, per_unit)| format!("{}{name}", ms / per_unit))
}

fn schemas(list: &str) -> Option<Vec<String>> {
    let mut quoted = false;
    let items = list.split(|c| {
        quoted ^= c == '"';
        c == ',' && !quoted
    });
    let name =
        |item: &str| if item == "$user" { Some(item.to_owned()) } else { text::parse_ident(item, true).ok()?.pop() };
    items.map(str::trim).filter(|item| !["", "\"\""].contains(item)).map(name).collect()
}
