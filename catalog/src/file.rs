//! What the metastore knows of a data file: enough to plan a query without opening it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{ColumnId, LoadId, Partition};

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
    /// The rows that have no value in a column.
    pub fn nulls(&self, column: Option<ColumnId>) -> u64 {
        column.and_then(|column| self.statistics.get(&column)).map_or(self.rows, |statistics| statistics.nulls)
    }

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
