//! PostgreSQL's types, and the Arrow type that holds each.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, IntervalUnit, TimeUnit};
use logmill_catalog::{Column, ColumnType, HiveType};
use logmill_ingest::UTC;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Type {
    /// A quoted literal, a NULL or a parameter, until its use gives it a type.
    Unknown,
    Bool,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    /// With a precision and scale it is a Decimal128. Without, each value has its own scale, and is the bits of a
    /// [`logmill_values::numeric::Numeric`].
    Numeric(Option<(u8, u8)>),
    Text,
    Varchar,
    Bpchar,
    Name,
    Char,
    Bytea,
    Date,
    Time,
    Timestamp,
    TimestampTz,
    Interval,
    Json,
    Jsonb,
    Uuid,
    Oid,
    Xid,
    RegClass,
    RegType,
    RegProc,
    RegNamespace,
    RegRole,
    Int2Vector,
    OidVector,
    Void,
    /// Of one dimension, and counted from 1.
    Array(Arc<Type>),
    Record(Arc<[(String, Type)]>),
}

/// A type's row in `pg_type`.
pub(crate) struct Entry {
    pub kind: Type,
    pub oid: u32,
    pub array_oid: u32,
    pub name: &'static str,
    /// The name in SQL, where that is another.
    spelled: &'static str,
    pub bytes: i16,
    pub category: char,
}

const fn entry(kind: Type, oids: [u32; 2], [name, spelled]: [&'static str; 2], bytes: i16, category: char) -> Entry {
    Entry { kind, oid: oids[0], array_oid: oids[1], name, spelled, bytes, category }
}

pub(crate) static ENTRIES: [Entry; 32] = [
    entry(Type::Bool, [16, 1000], ["bool", "boolean"], 1, 'B'),
    entry(Type::Bytea, [17, 1001], ["bytea", ""], -1, 'U'),
    entry(Type::Char, [18, 1002], ["char", "\"char\""], 1, 'Z'),
    entry(Type::Name, [19, 1003], ["name", ""], 64, 'S'),
    entry(Type::Int8, [20, 1016], ["int8", "bigint"], 8, 'N'),
    entry(Type::Int2, [21, 1005], ["int2", "smallint"], 2, 'N'),
    entry(Type::Int2Vector, [22, 1006], ["int2vector", ""], -1, 'A'),
    entry(Type::Int4, [23, 1007], ["int4", "integer"], 4, 'N'),
    entry(Type::RegProc, [24, 1008], ["regproc", ""], 4, 'N'),
    entry(Type::Text, [25, 1009], ["text", ""], -1, 'S'),
    entry(Type::Oid, [26, 1028], ["oid", ""], 4, 'N'),
    entry(Type::Xid, [28, 1011], ["xid", ""], 4, 'N'),
    entry(Type::OidVector, [30, 1013], ["oidvector", ""], -1, 'A'),
    entry(Type::Json, [114, 199], ["json", ""], -1, 'U'),
    entry(Type::Float4, [700, 1021], ["float4", "real"], 4, 'N'),
    entry(Type::Float8, [701, 1022], ["float8", "double precision"], 8, 'N'),
    entry(Type::Unknown, [705, 0], ["unknown", ""], -2, 'X'),
    entry(Type::Bpchar, [1042, 1014], ["bpchar", "character"], -1, 'S'),
    entry(Type::Varchar, [1043, 1015], ["varchar", "character varying"], -1, 'S'),
    entry(Type::Date, [1082, 1182], ["date", ""], 4, 'D'),
    entry(Type::Time, [1083, 1183], ["time", "time without time zone"], 8, 'D'),
    entry(Type::Timestamp, [1114, 1115], ["timestamp", "timestamp without time zone"], 8, 'D'),
    entry(Type::TimestampTz, [1184, 1185], ["timestamptz", "timestamp with time zone"], 8, 'D'),
    entry(Type::Interval, [1186, 1187], ["interval", ""], 16, 'T'),
    entry(Type::Numeric(None), [1700, 1231], ["numeric", ""], -1, 'N'),
    entry(Type::RegClass, [2205, 2210], ["regclass", ""], 4, 'N'),
    entry(Type::RegType, [2206, 2211], ["regtype", ""], 4, 'N'),
    entry(Type::Void, [2278, 0], ["void", ""], 4, 'P'),
    entry(Type::Uuid, [2950, 2951], ["uuid", ""], 16, 'U'),
    entry(Type::Jsonb, [3802, 3807], ["jsonb", ""], -1, 'U'),
    entry(Type::RegNamespace, [4089, 4090], ["regnamespace", ""], 4, 'N'),
    entry(Type::RegRole, [4096, 4097], ["regrole", ""], 4, 'N'),
];
static RECORD: Entry = entry(Type::Unknown, [2249, 2287], ["record", ""], -1, 'P');

impl Type {
    pub const NUMERIC: Type = Type::Numeric(None);
    pub const MAX_PRECISION: u8 = ColumnType::MAX_PRECISION;

    pub fn from_oid(oid: u32) -> Option<Type> {
        let entry = ENTRIES.iter().find(|entry| oid != 0 && [entry.oid, entry.array_oid].contains(&oid))?;
        Some(if entry.oid == oid { entry.kind.clone() } else { entry.kind.clone().array() })
    }

    /// By its name in `pg_type` or in SQL.
    pub(crate) fn named(name: &str) -> Option<Type> {
        let found = ENTRIES.iter().find(|entry| entry.name == name || entry.spelled == name);
        found.map(|entry| entry.kind.clone()).or_else(|| Some(Type::named(name.strip_prefix('_')?)?.array()))
    }

    pub fn oid(&self) -> u32 {
        if let Type::Array(element) = self { element.entry().array_oid } else { self.entry().oid }
    }

    /// The size of a value, or -1 if that varies.
    pub fn bytes(&self) -> i16 {
        if matches!(self, Type::Array(_)) { -1 } else { self.entry().bytes }
    }

    pub(crate) fn modifier(&self) -> i32 {
        match *self {
            Type::Numeric(Some((precision, scale))) => (i32::from(precision) << 16 | i32::from(scale)) + 4,
            _ => -1,
        }
    }

    pub(crate) fn category(&self) -> char {
        if matches!(self, Type::Array(_)) { 'A' } else { self.entry().category }
    }

    /// Its name in `pg_type`, or that of its elements.
    pub(crate) fn short_name(&self) -> &'static str {
        self.entry().name
    }

    fn entry(&self) -> &'static Entry {
        match self {
            Type::Array(element) => element.entry(),
            _ => ENTRIES.iter().find(|entry| entry.kind.is(self)).unwrap_or(&RECORD),
        }
    }

    /// Whether PostgreSQL has one name for both.
    pub fn is(&self, other: &Type) -> bool {
        match (self, other) {
            (Type::Array(a), Type::Array(b)) => a.is(b),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    pub fn array(self) -> Type {
        Type::Array(Arc::new(self))
    }

    pub fn element(&self) -> Option<&Type> {
        match self {
            Type::Array(element) => Some(element),
            Type::Int2Vector => Some(&Type::Int2),
            Type::OidVector => Some(&Type::Oid),
            _ => None,
        }
    }

    pub fn is_number(&self) -> bool {
        self.is_integer() || matches!(self, Type::Float4 | Type::Float8 | Type::Numeric(_))
    }

    pub(crate) fn is_integer(&self) -> bool {
        matches!(self, Type::Int2 | Type::Int4 | Type::Int8)
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self, Type::Text | Type::Varchar | Type::Bpchar | Type::Name | Type::Char)
    }

    /// An OID that is read and printed as its object's name.
    pub(crate) fn is_reference(&self) -> bool {
        matches!(self, Type::RegClass | Type::RegType | Type::RegProc | Type::RegNamespace | Type::RegRole)
    }

    pub(crate) fn arrow(&self) -> DataType {
        match self {
            Type::Bool => DataType::Boolean,
            Type::Int2 => DataType::Int16,
            Type::Int4 => DataType::Int32,
            Type::Int8 => DataType::Int64,
            Type::Float4 => DataType::Float32,
            Type::Float8 => DataType::Float64,
            Type::Numeric(Some((precision, scale))) => DataType::Decimal128(*precision, *scale as i8),
            Type::Numeric(None) => DataType::Decimal256(76, 0),
            Type::Bytea => DataType::Binary,
            Type::Date => DataType::Date32,
            Type::Time => DataType::Time64(TimeUnit::Microsecond),
            Type::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
            Type::TimestampTz => DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
            Type::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
            Type::Record(fields) => DataType::Struct(
                fields.iter().enumerate().map(|(at, (_, kind))| kind.field(&format!("c{at}"))).collect(),
            ),
            _ if matches!(self, Type::Oid | Type::Xid) || self.is_reference() => DataType::UInt32,
            _ => self.element().map_or(DataType::Utf8View, |element| DataType::new_list(element.arrow(), true)),
        }
    }

    pub(crate) fn field(&self, name: &str) -> Field {
        Field::new(name, self.arrow(), true)
    }

    /// The type that takes the values of one of DataFusion's own functions.
    pub(crate) fn of_arrow(arrow: &DataType) -> Option<Type> {
        use DataType::*;
        Some(match arrow {
            Boolean => Type::Bool,
            Int8 | Int16 | UInt8 => Type::Int2,
            Int32 | UInt16 => Type::Int4,
            Int64 | UInt32 | UInt64 => Type::Int8,
            Float16 | Float32 => Type::Float4,
            Float64 => Type::Float8,
            Decimal128(precision, scale @ 0..) => Type::Numeric(Some((*precision, *scale as u8))),
            Utf8 | LargeUtf8 | Utf8View | Null => Type::Text,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Type::Bytea,
            Date32 | Date64 => Type::Date,
            Time32(_) | Time64(_) => Type::Time,
            Timestamp(_, None) => Type::Timestamp,
            Timestamp(_, Some(_)) => Type::TimestampTz,
            Interval(_) | Duration(_) => Type::Interval,
            Dictionary(_, values) => Type::of_arrow(values)?,
            List(element) | LargeList(element) if !element.data_type().is_nested() => {
                Type::of_arrow(element.data_type())?.array()
            }
            _ => return None,
        })
    }
}

impl Type {
    /// A managed table keeps nested values as JSON.
    pub(crate) fn of_column(column: &Column, is_external: bool) -> Type {
        match &column.declared {
            Some(declared) if is_external => declared.into(),
            Some(declared) if declared.is_nested() => Type::Json,
            _ => column.kind.into(),
        }
    }
}

impl From<&HiveType> for Type {
    fn from(kind: &HiveType) -> Type {
        match kind {
            _ if logmill_ingest::external::is_json(kind) => Type::Json,
            HiveType::TinyInt | HiveType::SmallInt => Type::Int2,
            HiveType::Float => Type::Float4,
            HiveType::Binary => Type::Bytea,
            HiveType::Array(item) => Type::from(&**item).array(),
            HiveType::Struct(fields) => {
                Type::Record(fields.iter().map(|(name, kind)| (name.to_lowercase(), kind.into())).collect())
            }
            _ => kind.stored().into(),
        }
    }
}

impl From<ColumnType> for Type {
    fn from(kind: ColumnType) -> Type {
        match kind {
            ColumnType::Boolean => Type::Bool,
            ColumnType::Integer => Type::Int4,
            ColumnType::BigInt => Type::Int8,
            ColumnType::Double => Type::Float8,
            ColumnType::Numeric { precision, scale } => Type::Numeric(Some((precision, scale))),
            ColumnType::Date => Type::Date,
            ColumnType::Timestamp => Type::Timestamp,
            ColumnType::TimestampTz => Type::TimestampTz,
            ColumnType::Text => Type::Text,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Entry { name, spelled, .. } = self.entry();
        f.write_str(if spelled.is_empty() { name } else { spelled })?;
        f.write_str(if matches!(self, Type::Array(_)) { "[]" } else { "" })
    }
}
