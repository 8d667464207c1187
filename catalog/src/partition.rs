//! Partitions: how a table is divided, what each part is called, and how a statement picks some.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::sync::Arc;

use chrono::{NaiveDate, NaiveDateTime};
use serde::{Deserialize, Serialize};

use crate::{Bound, ColumnId, ColumnType, Columns, Error, ErrorKind, FileFormat, Result};

/// One of the columns that a table is partitioned by.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PartitionKey {
    pub column: ColumnId,
    pub origin: Origin,
}

/// Where a load finds a key's value.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Field,
    /// The UTC date and hour of the time column.
    Day,
    Hour,
    /// The first group of a regular expression in the source's path.
    Path(String),
}

/// What is known of a partition apart from its files. For a managed table, only that it exists.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Placement {
    pub location: Option<String>,
    /// If it is not its table's.
    pub format: Option<FileFormat>,
}

pub type Placements = BTreeMap<Partition, Placement>;

/// A path of folders as Hive writes it, such as `dt=2026-03-01/dc=east`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Partition {
    day: Option<i32>,
    name: Arc<str>,
}

impl Partition {
    /// The key of a table that declares none: the UTC date of its time. No file holds it.
    pub const COLUMN: &str = "dt";
    pub const MICROS_PER_DAY: i64 = 86_400_000_000;
    /// The years 1 to 9999, which every reader of a folder name understands.
    pub const DAYS: std::ops::RangeInclusive<i32> = -719_162..=2_932_896;
    /// Stands for NULL, and for empty text.
    pub const DEFAULT: &str = "__HIVE_DEFAULT_PARTITION__";
    /// What file systems allow a folder's name.
    const MAX_FOLDER_BYTES: usize = 255;

    pub fn new<'a>(values: impl IntoIterator<Item = (&'a str, Option<&'a str>)>) -> Partition {
        let folders: Vec<_> = values.into_iter().map(|(key, value)| Self::folder(key, value)).collect();
        Partition::named(&folders.join("/"))
    }

    pub fn named(name: &str) -> Partition {
        let date = name.split('/').find_map(|folder| folder.strip_prefix("dt=")?.parse::<NaiveDate>().ok());
        Partition { day: date.map(|date| date.to_epoch_days()), name: name.into() }
    }

    pub fn of_day(day: Option<i32>) -> Partition {
        Partition::new([(Self::COLUMN, day.and_then(Self::date).as_deref())])
    }

    /// A day since 1970-01-01 as a partition spells it.
    pub fn date(day: i32) -> Option<String> {
        NaiveDate::from_epoch_days(day).filter(|_| Self::DAYS.contains(&day)).map(|date| date.to_string())
    }

    fn folder(key: &str, value: Option<&str>) -> String {
        format!("{}={}", escape(key), escape(value.filter(|value| !value.is_empty()).unwrap_or(Self::DEFAULT)))
    }

    /// Whether a folder can be named for the value.
    pub fn has_room(key: &str, value: &str) -> bool {
        key.len() + value.len() < Self::MAX_FOLDER_BYTES / 3
            || Self::folder(key, Some(value)).len() <= Self::MAX_FOLDER_BYTES
    }

    /// Its `dt` in days since 1970-01-01, if it has one that is a date.
    #[inline]
    pub fn day(&self) -> Option<i32> {
        self.day
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// One for each key.
    pub fn values(&self) -> impl Iterator<Item = Option<String>> {
        self.name.split('/').map(|folder| Self::read_folder(folder)?.1)
    }

    pub fn value(&self, key: usize) -> Option<String> {
        Self::read_folder(self.name.split('/').nth(key)?)?.1
    }

    /// The key and value that a folder is named for.
    pub fn read_folder(folder: &str) -> Option<(String, Option<String>)> {
        let (key, value) = folder.split_once('=')?;
        Some((unescape(key), Some(unescape(value)).filter(|value| !value.is_empty() && value != Self::DEFAULT)))
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// As Hive does.
pub(crate) fn escape(name: &str) -> String {
    let mut escaped = String::new();
    for c in name.chars() {
        if c.is_ascii_control() || "\"#%'*/:=?\\{[]^".contains(c) {
            let _ = write!(escaped, "%{:02X}", c as u32);
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Hive escapes only ASCII. Other writers escape each byte of UTF-8 too.
fn unescape(escaped: &str) -> String {
    let mut parts = escaped.split('%');
    let mut name = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        let digits = part.get(..2).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(code) => name.extend([code].into_iter().chain(part[2..].bytes())),
            None => name.extend(b"%".iter().copied().chain(part.bytes())),
        }
    }
    String::from_utf8(name).unwrap_or_else(|_| escaped.to_owned())
}

impl ColumnType {
    /// What a partition's value stands for. `None` if it is not of this type.
    pub fn partition_value(self, text: &str) -> Option<Bound> {
        Some(match self {
            ColumnType::Text => Bound::Text(text.to_owned()),
            ColumnType::Boolean => Bound::Int(text.to_ascii_lowercase().parse::<bool>().ok()?.into()),
            ColumnType::Integer => Bound::Int(text.parse::<i32>().ok()?.into()),
            ColumnType::BigInt => Bound::Int(text.parse().ok()?),
            ColumnType::Double | ColumnType::Numeric { .. } => Bound::Double(text.parse().ok()?),
            ColumnType::Date => {
                let day = text.parse::<NaiveDate>().ok()?.to_epoch_days();
                Bound::Int(Partition::DAYS.contains(&day).then_some(day)?.into())
            }
            ColumnType::Timestamp | ColumnType::TimestampTz => Bound::Int(
                NaiveDateTime::parse_from_str(text, "%Y-%m-%d %H:%M:%S%.f").ok()?.and_utc().timestamp_micros(),
            ),
        })
    }

    /// The one spelling of a value, for the types that a managed table can be partitioned by.
    pub fn partition_text(self, value: &Bound) -> Option<String> {
        match (self, value) {
            (_, Bound::Text(text)) => Some(text.clone()),
            (ColumnType::Boolean, Bound::Int(flag)) => Some((*flag != 0).to_string()),
            (ColumnType::Date, Bound::Int(day)) => Partition::date((*day).try_into().ok()?),
            (ColumnType::Integer | ColumnType::BigInt, Bound::Int(number)) => Some(number.to_string()),
            _ => None,
        }
    }
}

/// A test of one key in a `PARTITION (…)` clause.
#[derive(Debug, Clone, PartialEq)]
pub struct KeyTest {
    pub key: String,
    /// How the partition's value may compare with `value`.
    pub allowed: &'static [Ordering],
    pub value: Option<String>,
}

impl KeyTest {
    pub fn equal(key: &str, value: Option<&str>) -> KeyTest {
        let value = value.filter(|value| !["", Partition::DEFAULT].contains(value));
        KeyTest { key: key.to_owned(), allowed: &[Ordering::Equal], value: value.map(str::to_owned) }
    }
}

/// The partitions that pass some tests, where `07` equals `7` if the key is a number. By default, all.
#[derive(Debug, Clone, Default)]
pub struct Selection(Vec<(usize, ColumnType, KeyTest, Option<Bound>)>);

impl Selection {
    pub fn new(columns: &Columns, tests: &[KeyTest]) -> Result<Selection> {
        let keys = columns.key_types();
        let resolve = |test: &KeyTest| {
            let Some(at) = keys.iter().position(|(name, _)| *name == test.key) else {
                let names: Vec<_> = keys.iter().map(|(name, _)| *name).collect();
                let known = if keys.is_empty() { "none".to_owned() } else { names.join(", ") };
                let message = format!("\"{}\" is not a partition column: the table has {known}", test.key);
                return Err(Error::new(ErrorKind::UndefinedColumn, message));
            };
            let value = test.value.as_deref().map(|text| checked(&test.key, keys[at].1, text)).transpose()?;
            Ok((at, keys[at].1, test.clone(), value))
        };
        tests.iter().map(resolve).collect::<Result<_>>().map(Selection)
    }

    pub fn is_all(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, partition: &Partition) -> bool {
        self.0.iter().all(|(at, kind, test, wanted)| {
            let own = partition.value(*at).and_then(|text| kind.partition_value(&text));
            match (&own, wanted) {
                (Some(own), Some(wanted)) => own.partial_cmp(wanted).is_some_and(|order| test.allowed.contains(&order)),
                // NULL is equal to itself, and otherwise only unequal.
                (None, None) => test.allowed == [Ordering::Equal],
                _ => test.allowed == [Ordering::Less, Ordering::Greater],
            }
        })
    }

    /// The values that it gives each key, in the spelling of a managed table. `None` for a key that it leaves open.
    pub fn values(&self, keys: usize) -> Vec<Option<Option<String>>> {
        let mut values = vec![None; keys];
        for (at, kind, test, value) in self.0.iter().filter(|(_, _, test, _)| test.allowed == [Ordering::Equal]) {
            values[*at] = Some(value.as_ref().and_then(|value| kind.partition_text(value)).or(test.value.clone()));
        }
        values
    }

    /// The one partition that it names.
    pub fn partition(&self, columns: &Columns) -> Result<Partition> {
        let (keys, invalid) = (columns.key_types(), |message| Error::new(ErrorKind::InvalidStatement, message));
        let values = self.values(keys.len());
        match keys.iter().zip(&values).find(|(_, value)| value.is_none()) {
            Some(((key, _), _)) => Err(invalid(format!("the partition needs a value for {key}"))),
            None if self.0.len() != keys.len() || keys.is_empty() => {
                Err(invalid("a partition has one value for each key".into()))
            }
            None => Ok(Partition::new(
                keys.iter().zip(&values).map(|((key, _), value)| (*key, value.as_ref().and_then(Option::as_deref))),
            )),
        }
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, (_, _, test, _)) in self.0.iter().enumerate() {
            let signs = test.allowed.iter().map(|order| ["<", "=", ">"][(*order as i8 + 1) as usize]);
            let value = test.value.as_deref().unwrap_or(Partition::DEFAULT);
            write!(f, "{}{}{}{value}", if number > 0 { "/" } else { "" }, test.key, signs.collect::<String>())?;
        }
        Ok(())
    }
}

fn checked(key: &str, kind: ColumnType, text: &str) -> Result<Bound> {
    let why = match kind.partition_value(text) {
        Some(value) if Partition::has_room(key, text) => return Ok(value),
        Some(_) => "it is too long for a folder's name".to_owned(),
        None => format!("its type is {kind}"),
    };
    Err(Error::new(ErrorKind::InvalidOption, format!("'{text}' is not a value for partition column {key}: {why}")))
}
