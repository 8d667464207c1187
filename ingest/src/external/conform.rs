//! From a file's own types to those that its table declares. A value that does not fit is an error.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StringViewArray, StructArray, new_null_array};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{
    DataType, Field, FieldRef, Fields, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
};
use arrow::util::display::FormatOptions;
use logmill_catalog::HiveType;

use super::{Fault, json, position};

/// PostgreSQL has no maps or unions, and no arrays of arrays that differ in length.
pub fn is_json(kind: &HiveType) -> bool {
    matches!(kind, HiveType::Map(_) | HiveType::Union(_))
        || matches!(kind, HiveType::Array(item) if matches!(**item, HiveType::Array(_)))
}

/// As the engine holds values of the type.
pub fn arrow_type(kind: &HiveType) -> DataType {
    match kind {
        _ if is_json(kind) => DataType::Utf8View,
        HiveType::TinyInt | HiveType::SmallInt => DataType::Int16,
        HiveType::Float => DataType::Float32,
        HiveType::Binary => DataType::Binary,
        HiveType::Array(item) => DataType::new_list(arrow_type(item), true),
        HiveType::Struct(fields) => DataType::Struct(numbered(fields)),
        _ => crate::arrow_type(kind.stored()),
    }
}

fn numbered(fields: &[(String, HiveType)]) -> Fields {
    fields.iter().enumerate().map(|(at, (_, kind))| Field::new(format!("c{at}"), arrow_type(kind), true)).collect()
}

/// The type that takes a file's values unchanged. Bare bytes are mostly text, as Pig and Impala write it.
pub fn hive_type(stored: &DataType) -> Result<HiveType, Fault> {
    use DataType::*;
    let inner = |field: &FieldRef| hive_type(field.data_type());
    Ok(match stored {
        Boolean => HiveType::Boolean,
        Int8 => HiveType::TinyInt,
        Int16 | UInt8 => HiveType::SmallInt,
        Int32 | UInt16 => HiveType::Int,
        Int64 | UInt32 => HiveType::BigInt,
        UInt64 => HiveType::Decimal(20, 0),
        Float16 | Float32 => HiveType::Float,
        Float64 => HiveType::Double,
        Decimal128(precision, scale @ 0..) => HiveType::Decimal(*precision, *scale as u8),
        Null | Utf8 | Utf8View | Binary | BinaryView | Time32(_) | Time64(_) => HiveType::String,
        FixedSizeBinary(_) => HiveType::Binary,
        Date32 => HiveType::Date,
        Timestamp(_, None) => HiveType::Timestamp,
        Timestamp(..) => HiveType::Instant,
        List(item) => HiveType::Array(Box::new(inner(item)?)),
        Map(entry, _) if let Struct(pair) = entry.data_type() => {
            HiveType::Map(Box::new([inner(&pair[0])?, inner(&pair[1])?]))
        }
        Struct(fields) => HiveType::Struct(
            fields
                .iter()
                .map(|field| Ok((field.name().to_lowercase(), inner(field)?)))
                .collect::<Result<_, Fault>>()?,
        ),
        Union(fields, _) => HiveType::Union(fields.iter().map(|(_, field)| inner(field)).collect::<Result<_, _>>()?),
        other => return Err(format!("Hive has no type for {other}").into()),
    })
}

fn is_text(stored: &DataType) -> bool {
    stored.is_string() || matches!(stored, DataType::Binary | DataType::BinaryView)
}

/// Whether the least and greatest stored value are still that afterwards. Floats' bounds leave NaN out.
pub fn keeps_order(stored: &DataType, kind: &HiveType) -> bool {
    match kind {
        HiveType::String | HiveType::Varchar(_) => is_text(stored),
        HiveType::Date | HiveType::Timestamp | HiveType::Instant => stored.is_temporal(),
        _ => [stored, &arrow_type(kind)].iter().all(|each| each.is_numeric() && !each.is_floating()),
    }
}

/// Mending bytes that are not UTF-8 would change their order, so such a bound is not known.
pub fn bound(array: ArrayRef, kind: &HiveType) -> Option<ArrayRef> {
    let array = if is_text(array.data_type()) {
        cast(&cast(&array, &DataType::Binary).ok()?, &DataType::Utf8).ok()?
    } else {
        array
    };
    conform(&array, kind).ok()
}

pub fn mismatch(array: &dyn Array) -> Fault {
    let stored = hive_type(array.data_type()).map_or_else(|_| array.data_type().to_string(), |kind| kind.to_string());
    format!("the file has {stored}").into()
}

pub fn conform(array: &ArrayRef, kind: &HiveType) -> Result<ArrayRef, Fault> {
    let (from, to) = (array.data_type(), arrow_type(kind));
    let format_options =
        FormatOptions::new().with_timestamp_format(Some("%F %T%.f")).with_timestamp_tz_format(Some("%F %T%.f"));
    let strictly = |to: &DataType| {
        cast_with_options(array, to, &CastOptions { safe: false, format_options: format_options.clone() })
    };
    Ok(match (from, kind) {
        (DataType::Null, _) => new_null_array(&to, array.len()),
        _ if is_json(kind) => json::texts(array, kind)?,
        (DataType::List(_), HiveType::Array(item)) => {
            let (_, offsets, values, nulls) = array.as_list::<i32>().clone().into_parts();
            let values = conform(&values, item)?;
            Arc::new(ListArray::try_new(
                Field::new_list_field(values.data_type().clone(), true).into(),
                offsets,
                values,
                nulls,
            )?)
        }
        (DataType::Struct(_), HiveType::Struct(fields)) => {
            let members =
                fields.iter().enumerate().map(|(at, (name, kind))| conform(&member(array.as_struct(), at, name), kind));
            Arc::new(StructArray::try_new(
                numbered(fields),
                members.collect::<Result<_, _>>()?,
                array.nulls().cloned(),
            )?)
        }
        (_, HiveType::Char(_)) => {
            let padded = conform(array, &HiveType::String)?;
            Arc::new(
                padded
                    .as_string_view()
                    .iter()
                    .map(|text| Some(text?.trim_end_matches(' ')))
                    .collect::<StringViewArray>(),
            )
        }
        (_, HiveType::String | HiveType::Varchar(_)) if from.is_nested() => json::texts(array, &hive_type(from)?)?,
        _ if from.is_nested() || kind.is_nested() => return Err(mismatch(array)),
        (DataType::FixedSizeBinary(_), _) => conform(&cast(array, &DataType::Binary)?, kind)?,
        (DataType::Binary | DataType::BinaryView, HiveType::String | HiveType::Varchar(_)) => text(array)?,
        (DataType::Binary | DataType::BinaryView, _) if *kind != HiveType::Binary => conform(&text(array)?, kind)?,
        (DataType::Timestamp(unit, zone), HiveType::Timestamp | HiveType::Instant) => {
            let micros = match unit {
                TimeUnit::Nanosecond => {
                    array.as_primitive::<TimestampNanosecondType>().unary(|nanos| nanos.div_euclid(1000))
                }
                _ => strictly(&DataType::Timestamp(TimeUnit::Microsecond, zone.clone()))?
                    .as_primitive::<TimestampMicrosecondType>()
                    .clone(),
            };
            Arc::new(micros.with_data_type(to))
        }
        (_, HiveType::TinyInt) if from.is_integer() => cast(&strictly(&DataType::Int8)?, &to)?,
        // A count does not say its unit, and a fraction is not to be cut off.
        _ if is_text(from) || to.is_string() || *from == to => strictly(&to)?,
        _ if from.is_temporal() && to.is_temporal() => strictly(&to)?,
        _ if from.is_numeric() && to.is_numeric() && (from.is_integer() || !to.is_integer()) => strictly(&to)?,
        (DataType::Decimal128(_, 0), _) if to.is_integer() => strictly(&to)?,
        _ => return Err(mismatch(array)),
    })
}

/// NULL throughout if the file has no such field.
pub fn member(record: &StructArray, at: usize, name: &str) -> ArrayRef {
    let found = position(record.fields().iter().map(|field| field.name()), at, name);
    found.map_or_else(|| new_null_array(&DataType::Null, record.len()), |at| record.column(at).clone())
}

/// Bytes that are not UTF-8 become U+FFFD, as in a load.
fn text(bytes: &ArrayRef) -> Result<ArrayRef, Fault> {
    let bytes = cast(bytes, &DataType::BinaryView)?;
    let mended = |_| bytes.as_binary_view().iter().map(|bytes| bytes.map(String::from_utf8_lossy)).collect();
    Ok(Arc::new(bytes.as_binary_view().clone().to_string_view().unwrap_or_else(mended)))
}
