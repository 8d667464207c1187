//! Which PostgreSQL type stands for which Arrow type.

use logmill_engine::arrow::datatypes::{DataType, IntervalUnit, TimeUnit};
use pgwire::api::Type;

use crate::fault::{Fault, Result, code};

/// Binary dates and timestamps count from 2000, Arrow's from 1970.
pub const EPOCH_DAYS: i32 = 10_957;
pub const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;

/// The types that values are sent as, each with its array type and its size in bytes, or -1 if that varies.
static TYPES: [(Type, Type, i16); 14] = [
    (Type::BOOL, Type::BOOL_ARRAY, 1),
    (Type::INT2, Type::INT2_ARRAY, 2),
    (Type::INT4, Type::INT4_ARRAY, 4),
    (Type::INT8, Type::INT8_ARRAY, 8),
    (Type::FLOAT4, Type::FLOAT4_ARRAY, 4),
    (Type::FLOAT8, Type::FLOAT8_ARRAY, 8),
    (Type::NUMERIC, Type::NUMERIC_ARRAY, -1),
    (Type::TEXT, Type::TEXT_ARRAY, -1),
    (Type::BYTEA, Type::BYTEA_ARRAY, -1),
    (Type::DATE, Type::DATE_ARRAY, 4),
    (Type::TIME, Type::TIME_ARRAY, 8),
    (Type::TIMESTAMP, Type::TIMESTAMP_ARRAY, 8),
    (Type::TIMESTAMPTZ, Type::TIMESTAMPTZ_ARRAY, 8),
    (Type::INTERVAL, Type::INTERVAL_ARRAY, 16),
];

/// A type that PostgreSQL lacks is text. So is a list of lists, whose rows need not be of one length.
pub fn of(data_type: &DataType) -> Type {
    use DataType::*;
    match data_type {
        Boolean => Type::BOOL,
        Int8 | Int16 | UInt8 => Type::INT2,
        Int32 | UInt16 => Type::INT4,
        // DataFusion counts and ranks in UInt64, where PostgreSQL uses bigint.
        Int64 | UInt32 | UInt64 => Type::INT8,
        Float16 | Float32 => Type::FLOAT4,
        Float64 => Type::FLOAT8,
        Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => Type::NUMERIC,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Type::BYTEA,
        Date32 | Date64 => Type::DATE,
        Time32(_) | Time64(_) => Type::TIME,
        Timestamp(_, None) => Type::TIMESTAMP,
        Timestamp(_, Some(_)) => Type::TIMESTAMPTZ,
        Interval(_) | Duration(_) => Type::INTERVAL,
        Dictionary(_, values) => of(values),
        List(element) | LargeList(element) | FixedSizeList(element, _) if !element.data_type().is_nested() => {
            let element = of(element.data_type());
            TYPES.iter().find(|(scalar, ..)| *scalar == element).map_or(Type::TEXT, |(_, array, _)| array.clone())
        }
        _ => Type::TEXT,
    }
}

pub fn size(of: &Type) -> i16 {
    TYPES.iter().find(|(scalar, ..)| scalar == of).map_or(-1, |&(.., size)| size)
}

/// The Arrow type for a parameter that the client declared. `None` leaves it for the engine to infer.
pub fn declared(oid: u32) -> Option<DataType> {
    Some(match Type::from_oid(oid)? {
        Type::BOOL => DataType::Boolean,
        Type::INT2 => DataType::Int16,
        Type::INT4 => DataType::Int32,
        Type::INT8 | Type::OID => DataType::Int64,
        Type::FLOAT4 => DataType::Float32,
        Type::FLOAT8 => DataType::Float64,
        // PostgreSQL's numeric has no fixed scale. This one serves until `exact_numeric` has a value to look at.
        Type::NUMERIC => DataType::Decimal128(38, 18),
        Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::NAME | Type::JSON | Type::JSONB | Type::UUID => {
            DataType::Utf8
        }
        Type::BYTEA => DataType::Binary,
        Type::DATE => DataType::Date32,
        Type::TIME => DataType::Time64(TimeUnit::Microsecond),
        Type::TIMESTAMP => DataType::Timestamp(TimeUnit::Microsecond, None),
        Type::TIMESTAMPTZ => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        Type::INTERVAL => DataType::Interval(IntervalUnit::MonthDayNano),
        array => DataType::new_list(declared(element(&array)?.oid())?, true),
    })
}

/// The type that holds a numeric parameter's digits as they are. `None` unless it is a plain decimal that fits one.
pub fn exact_numeric(text: &str) -> Option<DataType> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let plain = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    let precision = u8::try_from(whole.len() + fraction.len()).ok().filter(|_| plain)?;
    match precision {
        1..=38 => Some(DataType::Decimal128(precision, fraction.len() as i8)),
        39..=76 => Some(DataType::Decimal256(precision, fraction.len() as i8)),
        _ => None,
    }
}

/// `None` unless this is an array type.
pub fn element(array: &Type) -> Option<Type> {
    if *array == Type::VARCHAR_ARRAY {
        return Some(Type::VARCHAR);
    }
    TYPES.iter().find(|(_, candidate, _)| candidate == array).map(|(scalar, ..)| scalar.clone())
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text = 0,
    Binary = 1,
}

impl Format {
    /// A client sends no code for all text, one code for all values, or one for each.
    pub fn for_each_of(count: usize, codes: &[i16]) -> Result<Vec<Self>> {
        let format = |&code: &i16| match code {
            0 => Ok(Self::Text),
            1 => Ok(Self::Binary),
            _ => Err(Fault::error(code::PROTOCOL_VIOLATION, format!("unsupported format code: {code}"))),
        };
        match codes {
            [] => Ok(vec![Self::Text; count]),
            [code] => Ok(vec![format(code)?; count]),
            _ if codes.len() == count => codes.iter().map(format).collect(),
            _ => {
                let message = format!("bind message has {} formats for {count} values", codes.len());
                Err(Fault::error(code::PROTOCOL_VIOLATION, message))
            }
        }
    }
}
