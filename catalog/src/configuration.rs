//! `logmill.toml` in the home: where the warehouse is, and how to reach object stores and a mail server.

use std::path::Path;

use logmill_storage::{Settings, Stores};

use crate::{Context, Error, ErrorKind, Options, Result};

pub const WAREHOUSE_VARIABLE: &str = "LOGMILL_WAREHOUSE";

#[derive(Default)]
pub struct Configuration {
    pub warehouse: Option<String>,
    pub stores: Stores,
    pub smtp: Options,
}

impl Configuration {
    pub fn read(home: &Path) -> Result<Configuration> {
        let path = home.join("logmill.toml");
        let invalid = |why: String| Error::new(ErrorKind::InvalidOption, format!("{}: {why}", path.display()));
        let text = if path.exists() { std::fs::read_to_string(&path).cannot("read", &path)? } else { String::new() };
        // The library's own message would quote the line, which may hold a key.
        let table: toml::Table = text.parse().map_err(|cause: toml::de::Error| {
            let line =
                text.bytes().take(cause.span().map_or(0, |span| span.start)).filter(|byte| *byte == b'\n').count();
            invalid(format!("line {}: {}", line + 1, cause.message()))
        })?;
        let (mut warehouse, mut settings) = (None, Settings::new());
        for (name, value) in table {
            match value {
                toml::Value::String(location) if name == "warehouse" => warehouse = Some(location),
                toml::Value::Table(section) => {
                    let setting = |(key, value)| match value {
                        toml::Value::String(text) => Ok((key, text)),
                        toml::Value::Integer(number) => Ok((key, number.to_string())),
                        toml::Value::Boolean(flag) => Ok((key, flag.to_string())),
                        _ => Err(invalid(format!("{key} must be text, a whole number, true or false"))),
                    };
                    settings.insert(name, section.into_iter().map(setting).collect::<Result<_>>()?);
                }
                _ => return Err(invalid(format!("{name} is not a setting, or belongs in a section such as [s3]"))),
            }
        }
        Ok(Configuration {
            warehouse: std::env::var(WAREHOUSE_VARIABLE).ok().filter(|location| !location.is_empty()).or(warehouse),
            smtp: settings.remove("smtp").unwrap_or_default(),
            stores: Stores::new(settings).map_err(|cause| invalid(cause.to_string()))?,
        })
    }
}
