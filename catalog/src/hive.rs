//! Hive's words for a column's type and for the way that files are stored.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{ColumnType, Error, ErrorKind, Options, Result};

/// It is kept, and printed, as Hive spells it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum HiveType {
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal(u8, u8),
    String,
    Varchar(u32),
    Char(u32),
    Binary,
    Date,
    Timestamp,
    Instant,
    Array(Box<HiveType>),
    Map(Box<[HiveType; 2]>),
    Struct(Vec<(String, HiveType)>),
    Union(Vec<HiveType>),
}

const PLAIN_TYPES: [(&str, HiveType); 12] = [
    ("boolean", HiveType::Boolean),
    ("tinyint", HiveType::TinyInt),
    ("smallint", HiveType::SmallInt),
    ("int", HiveType::Int),
    ("bigint", HiveType::BigInt),
    ("float", HiveType::Float),
    ("double", HiveType::Double),
    ("string", HiveType::String),
    ("binary", HiveType::Binary),
    ("date", HiveType::Date),
    ("timestamp", HiveType::Timestamp),
    ("timestamp with local time zone", HiveType::Instant),
];

impl HiveType {
    pub const MAX_DEPTH: usize = 32;

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(_) | Self::Struct(_) | Self::Union(_))
    }

    /// The type that a managed table keeps it in. A nested value is JSON there, and binary is hexadecimal.
    pub fn stored(&self) -> ColumnType {
        match *self {
            Self::Boolean => ColumnType::Boolean,
            Self::TinyInt | Self::SmallInt | Self::Int => ColumnType::Integer,
            Self::BigInt => ColumnType::BigInt,
            Self::Float | Self::Double => ColumnType::Double,
            Self::Decimal(precision, scale) => ColumnType::Numeric { precision, scale },
            Self::Date => ColumnType::Date,
            Self::Timestamp => ColumnType::Timestamp,
            Self::Instant => ColumnType::TimestampTz,
            _ => ColumnType::Text,
        }
    }

    /// Takes one type off the front of `text`.
    fn read(text: &mut &str, depth: usize) -> Option<HiveType> {
        fn word<'a>(text: &mut &'a str) -> &'a str {
            let (word, rest) = text.split_at(text.find(['<', '>', '(', ')', ',', ':']).unwrap_or(text.len()));
            *text = rest;
            word.trim()
        }
        fn listed<T>(
            text: &mut &str,
            [open, close]: [char; 2],
            item: impl Fn(&mut &str) -> Option<T>,
        ) -> Option<Vec<T>> {
            let (mut items, mut before) = (Vec::new(), open);
            while let Some(rest) = text.trim_start().strip_prefix(before) {
                (*text, before) = (rest, ',');
                items.push(item(text)?);
            }
            *text = text.trim_start().strip_prefix(close).filter(|_| !items.is_empty())?;
            Some(items)
        }
        let inner = |text: &mut &str| HiveType::read(text, depth + 1);
        let sizes = |text: &mut &str| listed(text, ['(', ')'], |text| word(text).parse::<u32>().ok());
        let name = (depth <= Self::MAX_DEPTH).then(|| word(text).to_ascii_lowercase())?;
        Some(match &*name {
            "array" => {
                Self::Array(Box::new(<[_; 1]>::try_from(listed(text, ['<', '>'], inner)?).ok()?.into_iter().next()?))
            }
            "map" => Self::Map(Box::new(listed(text, ['<', '>'], inner)?.try_into().ok()?)),
            "uniontype" => Self::Union(listed(text, ['<', '>'], inner)?),
            "struct" => Self::Struct(listed(text, ['<', '>'], |text| {
                let name = word(text).trim_matches('`').to_owned();
                *text = text.strip_prefix(':')?;
                Some((name, inner(text)?))
            })?),
            "decimal" if !text.starts_with('(') => Self::Decimal(10, 0),
            "decimal" => match sizes(text)?[..] {
                [precision @ 1..=38] => Self::Decimal(precision as u8, 0),
                [precision @ 1..=38, scale] if scale <= precision => Self::Decimal(precision as u8, scale as u8),
                _ => return None,
            },
            "varchar" => Self::Varchar(sizes(text)?[0]),
            "char" => Self::Char(sizes(text)?[0]),
            "timestamp_ntz" => Self::Timestamp,
            "integer" => Self::Int,
            name => PLAIN_TYPES.into_iter().find(|(known, _)| *known == name)?.1,
        })
    }
}

impl From<ColumnType> for HiveType {
    fn from(kind: ColumnType) -> HiveType {
        match kind {
            ColumnType::Boolean => Self::Boolean,
            ColumnType::Integer => Self::Int,
            ColumnType::BigInt => Self::BigInt,
            ColumnType::Double => Self::Double,
            ColumnType::Numeric { precision, scale } => Self::Decimal(precision, scale),
            ColumnType::Date => Self::Date,
            ColumnType::Timestamp => Self::Timestamp,
            ColumnType::TimestampTz => Self::Instant,
            ColumnType::Text => Self::String,
        }
    }
}

impl FromStr for HiveType {
    type Err = Error;

    fn from_str(written: &str) -> Result<HiveType> {
        let mut rest = written;
        let read = HiveType::read(&mut rest, 0).filter(|_| rest.trim().is_empty());
        read.ok_or_else(|| Error::new(ErrorKind::Unsupported, format!("the type {written} is not supported")))
    }
}

impl TryFrom<String> for HiveType {
    type Error = Error;

    fn try_from(written: String) -> Result<HiveType> {
        written.parse()
    }
}

impl From<HiveType> for String {
    fn from(kind: HiveType) -> String {
        kind.to_string()
    }
}

/// `{:#}` quotes the names of fields, for a statement.
impl fmt::Display for HiveType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quote = if f.alternate() { "`" } else { "" };
        let inner = |kind: &HiveType| if quote.is_empty() { kind.to_string() } else { format!("{kind:#}") };
        let (name, parts): (_, Vec<_>) = match self {
            Self::Decimal(precision, scale) => return write!(f, "decimal({precision},{scale})"),
            Self::Varchar(length) => return write!(f, "varchar({length})"),
            Self::Char(length) => return write!(f, "char({length})"),
            Self::Array(item) => ("array", vec![inner(item)]),
            Self::Map(pair) => ("map", pair.iter().map(inner).collect()),
            Self::Union(kinds) => ("uniontype", kinds.iter().map(inner).collect()),
            Self::Struct(fields) => {
                ("struct", fields.iter().map(|(name, kind)| format!("{quote}{name}{quote}:{}", inner(kind))).collect())
            }
            plain => {
                return f.write_str(PLAIN_TYPES.iter().find(|(_, kind)| kind == plain).map_or("", |(name, _)| name));
            }
        };
        write!(f, "{name}<{}>", parts.join(","))
    }
}

/// Hive's classes, kept as they were given so that Hive's clients get them back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileFormat {
    pub serde: String,
    pub input: String,
    pub output: String,
    pub properties: Options,
}

/// Which of logmill's readers takes the place of a serde.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Encoding {
    Parquet,
    Orc,
    Delimited,
    Csv,
    Json,
    Regex,
}

impl FileFormat {
    /// What `STORED AS` means by a name.
    pub fn named(name: &str) -> Result<FileFormat> {
        let classes = |package: &str, names: [&str; 3]| {
            names.map(|name| format!("org.apache.hadoop.hive.ql.io.{package}.{name}"))
        };
        let text = |serde: &str| {
            [
                serde,
                "org.apache.hadoop.mapred.TextInputFormat",
                "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
            ]
            .map(str::to_owned)
        };
        let [serde, input, output] = match &*name.to_ascii_lowercase() {
            "parquet" | "parquetfile" => {
                classes("parquet", ["serde.ParquetHiveSerDe", "MapredParquetInputFormat", "MapredParquetOutputFormat"])
            }
            "orc" | "orcfile" => classes("orc", ["OrcSerde", "OrcInputFormat", "OrcOutputFormat"]),
            "textfile" => text("org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"),
            "jsonfile" | "json" => text("org.apache.hive.hcatalog.data.JsonSerDe"),
            _ => return Err(unread(name)),
        };
        Ok(FileFormat { serde, input, output, properties: Options::new() })
    }

    pub fn encoding(&self) -> Result<Encoding> {
        let class = |name: &str| name.rsplit('.').next().unwrap_or(name).to_ascii_lowercase();
        let (serde, input) = (class(&self.serde), class(&self.input));
        match &*serde {
            _ if input.ends_with("parquetinputformat") && !input.starts_with("hoodie") => Ok(Encoding::Parquet),
            _ if input == "orcinputformat" => Ok(Encoding::Orc),
            _ if input != "textinputformat" => Err(unread(&self.input)),
            "lazysimpleserde" | "multidelimitserde" | "metadatatypedcolumnsetserde" => Ok(Encoding::Delimited),
            "opencsvserde" | "csvserde" => Ok(Encoding::Csv),
            "jsonserde" => Ok(Encoding::Json),
            "regexserde" => Ok(Encoding::Regex),
            _ => Err(unread(&self.serde)),
        }
    }
}

fn unread(what: &str) -> Error {
    let message = format!(
        "{what} is not supported: logmill reads Parquet, ORC, and text that is delimited, CSV, JSON or matched by a regex"
    );
    Error::new(ErrorKind::Unsupported, message)
}
