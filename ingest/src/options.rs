//! The options of `COPY INTO`.

use std::collections::BTreeMap;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use logmill_catalog::{Error, ErrorKind, Options, Partition, Result};
use regex::Regex;

use crate::format::Hints;
use crate::time::{TimeFormat, Zone};

#[derive(Debug, Clone)]
pub struct LoadOptions {
    pub(crate) formats: Hints,
    pub(crate) time_column: Option<String>,
    pub(crate) time_format: TimeFormat,
    pub(crate) zone: Zone,
    pub(crate) has_zone: bool,
    pub(crate) max_rejects: f64,
    /// The values that the statement gives to partition keys.
    pub(crate) partition: BTreeMap<String, Option<String>>,
    /// Its named groups are fields of every record of a file whose path it matches.
    pub(crate) path_fields: Option<Regex>,
    encoding: &'static Encoding,
}

impl LoadOptions {
    pub fn parse(given: &Options) -> Result<LoadOptions> {
        let mut options = LoadOptions {
            formats: Hints::new(|name| given.get(name).map(String::as_str))?,
            time_column: None,
            time_format: TimeFormat::Auto,
            zone: Zone::UTC,
            has_zone: given.contains_key("time_zone"),
            max_rejects: 0.01,
            partition: BTreeMap::new(),
            path_fields: None,
            encoding: UTF_8,
        };
        for (name, value) in given {
            let invalid = |expected: &str| {
                Error::new(ErrorKind::InvalidOption, format!("{name} must be {expected}, not '{value}'"))
            };
            let auto = value.eq_ignore_ascii_case("auto");
            match name.as_str() {
                "time_column" if auto => {}
                name if Hints::OPTIONS.contains(&name) => {}
                "time_column" => options.time_column = Some(value.clone()),
                "time_format" => {
                    let expected = "a strftime pattern such as '%d.%m.%Y %H:%M:%S', or auto, dmy, mdy, ymd, epoch_s, epoch_ms, epoch_us or epoch_ns";
                    options.time_format = TimeFormat::parse(value).ok_or_else(|| invalid(expected))?;
                }
                "time_zone" => {
                    options.zone =
                        Zone::parse(value).ok_or_else(|| invalid("a zone such as 'Europe/Berlin' or '+02:00'"))?
                }
                "max_rejects" => {
                    let share = value.parse().ok().filter(|share| (0.0..=1.0).contains(share));
                    options.max_rejects = share.ok_or_else(|| invalid("a share from 0 to 1"))?;
                }
                "path_fields" if value.is_empty() => {}
                "path_fields" => {
                    let regex = Regex::new(value).ok().filter(|regex| regex.capture_names().flatten().next().is_some());
                    options.path_fields = Some(regex.ok_or_else(|| invalid("a regular expression with named groups"))?);
                }
                "encoding" => {
                    let encoding = Encoding::for_label_no_replacement(value.as_bytes());
                    options.encoding = encoding.ok_or_else(|| invalid("an encoding such as 'windows-1252'"))?;
                }
                _ => {
                    let known = "format, log_format, pattern, record_start, records, encoding, path_fields, time_column, time_format, time_zone and max_rejects";
                    return Err(Error::new(
                        ErrorKind::InvalidOption,
                        format!("there is no option {name}: the options are {known}"),
                    ));
                }
            }
        }
        Ok(options)
    }

    /// `folders` is some of a partition's name, such as `dc=east`.
    pub fn with_partition(self, folders: Option<&String>) -> LoadOptions {
        let values = folders.iter().flat_map(|folders| folders.split('/')).filter_map(Partition::read_folder);
        LoadOptions { partition: values.collect(), ..self }
    }

    /// Lays a statement's options over those that its table remembers.
    pub fn remember(remembered: &mut Options, given: &Options) {
        if Hints::OPTIONS.iter().any(|name| given.contains_key(*name)) {
            remembered.retain(|name, _| !Hints::OPTIONS.contains(&name.as_str()));
        }
        remembered.extend(given.clone());
    }

    /// UTF-16 has to be converted before lines can be found.
    pub(crate) fn wide_encoding(&self) -> Option<&'static Encoding> {
        Some(self.encoding).filter(|encoding| [UTF_16LE, UTF_16BE].contains(encoding))
    }

    pub(crate) fn block_encoding(&self) -> Option<&'static Encoding> {
        Some(self.encoding).filter(|encoding| *encoding != UTF_8 && self.wide_encoding().is_none())
    }
}
