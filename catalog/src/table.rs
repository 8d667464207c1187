//! What a table is: its name, columns and settings.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{FileFormat, HiveType, Partition, PartitionKey};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TableId(pub i64);

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TableName {
    pub schema: String,
    pub name: String,
}

impl TableName {
    pub const DEFAULT_SCHEMA: &str = "public";

    pub fn public(name: &str) -> TableName {
        TableName { schema: Self::DEFAULT_SCHEMA.to_owned(), name: name.to_owned() }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.schema != Self::DEFAULT_SCHEMA {
            write!(f, "{}.", self.schema)?;
        }
        f.write_str(&self.name)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Table {
    pub name: TableName,
    pub columns: Columns,
    pub settings: Settings,
}

impl Table {
    pub fn new(name: TableName) -> Table {
        Table { name, columns: Columns::default(), settings: Settings::default() }
    }

    /// Its files are someone else's, and are found by listing.
    pub fn is_external(&self) -> bool {
        self.settings.location.is_some()
    }
}

/// Options or properties by name, as the user gave them.
pub type Options = BTreeMap<String, String>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub properties: Options,
    /// What the next load uses where it names no option of its own.
    pub load_options: Options,
    /// The `WHERE` of the last load, kept to warn when it changes.
    pub last_filter: Option<String>,
    pub assertions: Vec<Assertion>,
    /// The folder of an external table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// How an external table's files are stored, or those that `LOAD DATA` brings to a managed one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<FileFormat>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Assertion {
    pub name: String,
    /// A boolean SQL expression.
    pub check: String,
    pub warn_only: bool,
}

/// Also the column's Parquet field id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ColumnId(pub u32);

impl ColumnId {
    pub const LOAD: ColumnId = ColumnId(1);
    pub const SOURCE: ColumnId = ColumnId(2);
    pub const OFFSET: ColumnId = ColumnId(3);
    pub const EXTRA: ColumnId = ColumnId(4);
    /// Lower ids are kept for columns that every table has.
    const FIRST_USER: ColumnId = ColumnId(16);
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub id: ColumnId,
    pub name: String,
    #[serde(rename = "type")]
    pub kind: ColumnType,
    /// The path of the field that fills it. A declared column has none until a load finds its field.
    pub field: Option<String>,
    /// An SQL expression whose value is loaded in place of the field's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_load: Option<String>,
    /// The type as it was declared, for an external table's columns and a managed table's nested ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declared: Option<HiveType>,
}

impl Column {
    pub const MAX_NAME_BYTES: usize = 63;

    pub fn new(id: ColumnId, name: &str, kind: ColumnType) -> Column {
        Column { id, name: name.to_owned(), kind, field: None, on_load: None, declared: None }
    }

    pub fn hive_type(&self) -> HiveType {
        self.declared.clone().unwrap_or(self.kind.into())
    }

    /// The columns that every row has and `*` leaves out.
    pub fn hidden() -> [Column; 4] {
        [
            (ColumnId::LOAD, "_load", ColumnType::BigInt),
            (ColumnId::SOURCE, "_source", ColumnType::BigInt),
            (ColumnId::OFFSET, "_offset", ColumnType::BigInt),
            (ColumnId::EXTRA, "_extra", ColumnType::Text),
        ]
        .map(|(id, name, kind)| Column::new(id, name, kind))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ColumnType {
    Boolean,
    Integer,
    BigInt,
    Double,
    Numeric { precision: u8, scale: u8 },
    Date,
    Timestamp,
    TimestampTz,
    Text,
}

impl ColumnType {
    pub const MAX_PRECISION: u8 = 38;
    /// Of a `numeric` column that states none.
    pub const DEFAULT_SCALE: u8 = 9;

    pub fn is_time(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::TimestampTz)
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::BigInt | Self::Double | Self::Numeric { .. })
    }
}

/// PostgreSQL's name for the type.
impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Boolean => "boolean",
            Self::Integer => "integer",
            Self::BigInt => "bigint",
            Self::Double => "double precision",
            Self::Numeric { precision, scale } => return write!(f, "numeric({precision},{scale})"),
            Self::Date => "date",
            Self::Timestamp => "timestamp without time zone",
            Self::TimestampTz => "timestamp with time zone",
            Self::Text => "text",
        })
    }
}

/// A table's own columns, in order.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Columns {
    pub list: Vec<Column>,
    pub time: Option<ColumnId>,
    /// The columns that it is partitioned by. With `None`, that is `dt`: the UTC date of `time`, and not in `list`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keys: Option<Vec<PartitionKey>>,
    next_id: ColumnId,
}

impl Default for Columns {
    fn default() -> Self {
        Columns { list: Vec::new(), time: None, keys: None, next_id: ColumnId::FIRST_USER }
    }
}

impl Columns {
    pub const MAX: usize = 1000;

    /// Adds a column at the end and returns its position.
    pub fn add(&mut self, name: String, kind: ColumnType, field: Option<String>) -> usize {
        self.list.push(Column { field, ..Column::new(self.next_id, &name, kind) });
        self.next_id.0 += 1;
        self.list.len() - 1
    }

    pub fn get(&self, id: ColumnId) -> Option<&Column> {
        self.list.iter().find(|column| column.id == id)
    }

    pub fn named(&self, name: &str) -> Option<&Column> {
        self.list.iter().find(|column| column.name == name)
    }

    pub fn time_column(&self) -> Option<&Column> {
        self.get(self.time?)
    }

    pub fn key(&self, column: ColumnId) -> Option<&PartitionKey> {
        self.keys.iter().flatten().find(|key| key.column == column)
    }

    /// The declared keys, with their columns.
    pub fn key_columns(&self) -> impl Iterator<Item = (&PartitionKey, &Column)> {
        self.keys.iter().flatten().filter_map(|key| Some((key, self.get(key.column)?)))
    }

    /// What its partitions are named by.
    pub fn key_types(&self) -> Vec<(&str, ColumnType)> {
        let declared = self.key_columns().map(|(_, column)| (column.name.as_str(), column.kind));
        declared.chain(self.keys.is_none().then_some((Partition::COLUMN, ColumnType::Date))).collect()
    }

    /// Whether it has a `dt` that is not in `list`.
    pub fn derives_day(&self) -> bool {
        self.keys.is_none() && self.named(Partition::COLUMN).is_none()
    }

    pub fn without_keys(&self) -> impl Iterator<Item = &Column> {
        self.list.iter().filter(|column| self.key(column.id).is_none())
    }

    /// As in Hive, the keys come last.
    pub fn shown(&self) -> impl Iterator<Item = &Column> {
        self.without_keys().chain(self.key_columns().map(|(_, column)| column))
    }

    /// Every column that a data file may hold, in the order that it holds them.
    pub fn stored(&self) -> Vec<Column> {
        self.list.iter().cloned().chain(Column::hidden()).collect()
    }
}
