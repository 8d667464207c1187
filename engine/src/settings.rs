//! `SET` and `SHOW`, for the settings that clients touch when they connect. None of them reaches DataFusion.

use std::collections::HashMap;

use crate::{Error, ErrorKind, Result, SERVER_VERSION};

/// Each setting's name, its value, and what else it may be set to without a change of meaning (`*` is anything).
const SETTINGS: [(&str, &str, &[&str]); 14] = [
    ("application_name", "", &["*"]),
    ("client_encoding", "UTF8", &["utf-8", "unicode"]),
    ("client_min_messages", "notice", &["warning", "error"]),
    ("DateStyle", "ISO, MDY", &["iso"]),
    ("extra_float_digits", "1", &["2", "3"]),
    ("integer_datetimes", "on", &[]),
    ("IntervalStyle", "postgres", &[]),
    ("search_path", "public", &["$user, public"]),
    ("server_encoding", "UTF8", &[]),
    ("server_version", SERVER_VERSION, &[]),
    ("standard_conforming_strings", "on", &[]),
    ("statement_timeout", "0", &[]),
    ("TimeZone", "UTC", &["etc/utc", "gmt", "+00:00"]),
    ("transaction_isolation", "read committed", &[]),
];

#[derive(Default)]
pub struct Settings(HashMap<&'static str, String>);

impl Settings {
    /// The setting's proper name, and its value.
    pub fn get(&self, name: &str) -> Result<(&'static str, String)> {
        let (name, default, _) = find(name)?;
        Ok((name, self.0.get(name).map_or(default, String::as_str).to_owned()))
    }

    pub fn set(&mut self, name: &str, value: Option<String>) -> Result<()> {
        let (name, default, others) = find(name)?;
        let value = value.unwrap_or_else(|| default.to_owned());
        if !others.iter().chain([&default]).any(|allowed| *allowed == "*" || allowed.eq_ignore_ascii_case(&value)) {
            return Err(Error::unsupported(format!("setting {name} to anything but '{default}'")));
        }
        self.0.insert(name, value);
        Ok(())
    }
}

fn find(name: &str) -> Result<(&'static str, &'static str, &'static [&'static str])> {
    let found = SETTINGS.into_iter().find(|setting| setting.0.eq_ignore_ascii_case(name));
    found.ok_or_else(|| {
        Error::new(ErrorKind::UndefinedObject, format!("unrecognized configuration parameter \"{name}\""))
    })
}
