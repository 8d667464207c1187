//! What the metastore knows of a data file: enough to plan a query without opening it.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::{ColumnId, Error, ErrorKind, LoadId};

#[derive(Debug, Clone, PartialEq)]
pub struct DataFile {
    /// Unique in the warehouse. It starts with the id of the load that wrote the file.
    pub name: String,
    pub partition: Partition,
    pub rows: u64,
    pub bytes: u64,
    pub checksum: String,
    /// The loads that its rows came from.
    pub loads: Vec<LoadId>,
    /// An entry for each column that the file holds. The table's other columns are NULL throughout.
    pub statistics: BTreeMap<ColumnId, ColumnStatistics>,
}

impl DataFile {
    /// The least and greatest value of an integer column.
    pub fn int_bounds(&self, column: ColumnId) -> Option<(i64, i64)> {
        match self.statistics.get(&column)?.bounds {
            Some((Bound::Int(min), Bound::Int(max))) => Some((min, max)),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnStatistics {
    pub nulls: u64,
    /// The exact least and greatest value, where they are known and short.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bounds: Option<(Bound, Bound)>,
}

/// A value as Parquet stores it: times, dates and short numerics are integers.
#[derive(Debug, Clone, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Bound {
    Int(i64),
    Double(f64),
    Text(String),
}

/// A UTC day, counted from 1970-01-01. Rows with no time lie in the default partition, `None`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Partition(pub Option<i32>);

impl Partition {
    pub const COLUMN: &str = "dt";
    pub const MICROS_PER_DAY: i64 = 86_400_000_000;
    /// The years 1 to 9999, which every reader of a folder name understands.
    pub const DAYS: std::ops::RangeInclusive<i32> = -719_162..=2_932_896;
    const DEFAULT: &str = "__HIVE_DEFAULT_PARTITION__";

    #[inline]
    pub fn of_micros(micros: i64) -> Partition {
        Partition(Some(micros.div_euclid(Self::MICROS_PER_DAY) as i32))
    }
}

/// The folder name, such as `dt=2026-03-01`.
impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.and_then(NaiveDate::from_epoch_days) {
            Some(date) => write!(f, "{}={date}", Self::COLUMN),
            None => write!(f, "{}={}", Self::COLUMN, Self::DEFAULT),
        }
    }
}

impl FromStr for Partition {
    type Err = Error;

    fn from_str(folder: &str) -> Result<Self, Error> {
        let parsed = match folder.split_once('=') {
            Some((Self::COLUMN, Self::DEFAULT)) => Some(None),
            Some((Self::COLUMN, date)) => date.parse::<NaiveDate>().ok().map(|date| Some(date.to_epoch_days())),
            _ => None,
        };
        let message = || format!("{folder} is not a partition: write it as dt = '2026-03-01'");
        parsed.map(Partition).ok_or_else(|| Error::new(ErrorKind::InvalidOption, message()))
    }
}
