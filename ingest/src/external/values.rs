//! From text to typed values. As in Hive, what is not a value of its column's type is NULL.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BinaryArray, BinaryViewArray, BooleanArray, Date32Array, Float64Array, Int64Array,
};
use arrow::array::{ListArray, MapArray, StructArray, TimestampMicrosecondArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{cast, filter, is_not_null};
use arrow::datatypes::Field;
use base64::Engine;
use logmill_catalog::{Context, HiveType, Partition};
use serde_json::Value;

use super::Fault;
use super::conform::{arrow_type, conform};
use crate::time::{TimeFormat, TimeReader, Zone};

pub type Text<'a> = Option<Cow<'a, [u8]>>;

/// A key's value in each partition.
pub fn partition_values(texts: Vec<Option<String>>, kind: &HiveType) -> logmill_catalog::Result<ArrayRef> {
    let texts: Vec<_> = texts.into_iter().map(|text| Some(text?.into_bytes().into())).collect();
    scalars(&texts, kind).and_then(|array| conform(&array, kind)).internal()
}

pub fn scalars(texts: &[Text], kind: &HiveType) -> Result<ArrayRef, Fault> {
    let bytes = texts.iter().map(Option::as_deref);
    let trimmed = bytes.clone().map(|text| Some(text?.trim_ascii()));
    let words = trimmed.clone().map(|text| str::from_utf8(text?).ok());
    let mut times = TimeReader::new(TimeFormat::Auto, Zone::UTC, 0);
    let micros = trimmed.clone().map(|text| times.read(text?));
    let natural: ArrayRef = match kind {
        HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) => {
            return Ok(Arc::new(bytes.collect::<BinaryViewArray>()));
        }
        HiveType::Binary => {
            let decoded = |text: &[u8]| base64::prelude::BASE64_STANDARD.decode(text).unwrap_or_else(|_| text.to_vec());
            Arc::new(bytes.map(|text| text.map(decoded)).collect::<BinaryArray>())
        }
        HiveType::Boolean => {
            Arc::new(words.map(|word| word?.to_ascii_lowercase().parse::<bool>().ok()).collect::<BooleanArray>())
        }
        HiveType::TinyInt | HiveType::SmallInt | HiveType::Int | HiveType::BigInt => {
            let fits = |number: &i64| *kind != HiveType::TinyInt || i8::try_from(*number).is_ok();
            Arc::new(words.map(|word| integer(word?).filter(fits)).collect::<Int64Array>())
        }
        HiveType::Double => Arc::new(words.map(|word| word?.parse::<f64>().ok()).collect::<Float64Array>()),
        HiveType::Date => Arc::new(
            micros.map(|micros| Some(micros?.div_euclid(Partition::MICROS_PER_DAY) as i32)).collect::<Date32Array>(),
        ),
        HiveType::Timestamp | HiveType::Instant => return Ok(Arc::new(micros.collect::<TimestampMicrosecondArray>())),
        _ => Arc::new(words.map(|word| word.filter(|word| !word.is_empty())).collect::<arrow::array::StringArray>()),
    };
    Ok(cast(&natural, &arrow_type(kind))?)
}

/// Hive cuts a fraction off.
fn integer(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| {
        text.split_once('.').filter(|(_, rest)| rest.bytes().all(|byte| byte.is_ascii_digit()))?.0.parse().ok()
    })
}

/// A value of another shape than `kind` is NULL. A scalar can be given as its text.
pub fn nested(values: &[&Value], kind: &HiveType) -> Result<ArrayRef, Fault> {
    let nulls =
        |is_shaped: fn(&Value) -> bool| Some(values.iter().map(|value| is_shaped(value)).collect::<NullBuffer>());
    let field = |name: &str, array: &ArrayRef| Arc::new(Field::new(name, array.data_type().clone(), true));
    Ok(match kind {
        HiveType::Array(item) => {
            let lists = values.iter().map(|value| value.as_array().map_or(&[][..], Vec::as_slice));
            let items = nested(&lists.clone().flatten().collect::<Vec<_>>(), item)?;
            let offsets = OffsetBuffer::from_lengths(lists.map(<[_]>::len));
            Arc::new(ListArray::try_new(field("item", &items), offsets, items, nulls(Value::is_array))?)
        }
        HiveType::Map(pair) => {
            let entries = values
                .iter()
                .enumerate()
                .flat_map(|(row, value)| value.as_object().into_iter().flatten().map(move |entry| (row, entry)));
            let keys = scalars(
                &entries.clone().map(|(_, (key, _))| Some(key.as_bytes().into())).collect::<Vec<_>>(),
                &pair[0],
            )?;
            // An entry goes with a key that is not of its type.
            let (mut lengths, mut members) = (vec![0; values.len()], Vec::new());
            for (_, (row, (_, member))) in entries.enumerate().filter(|(at, _)| keys.is_valid(*at)) {
                lengths[row] += 1;
                members.push(member);
            }
            let (keys, members) = (filter(&keys, &is_not_null(&keys)?)?, nested(&members, &pair[1])?);
            let key = Arc::new(Field::new("key", keys.data_type().clone(), false));
            let entries = StructArray::from(vec![(key, keys), (field("value", &members), members)]);
            let offsets = OffsetBuffer::from_lengths(lengths);
            let entry = Arc::new(Field::new("entries", entries.data_type().clone(), false));
            Arc::new(MapArray::try_new(entry, offsets, entries, nulls(Value::is_object), false)?)
        }
        HiveType::Struct(fields) => {
            let member = |(name, kind): &(String, HiveType)| {
                let own = values
                    .iter()
                    .map(|value| value.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)));
                let array =
                    nested(&own.map(|own| own.map_or(&Value::Null, |(_, value)| value)).collect::<Vec<_>>(), kind)?;
                Ok((field(name, &array), array))
            };
            let (fields, arrays): (Vec<_>, _) = fields.iter().map(member).collect::<Result<_, Fault>>()?;
            Arc::new(StructArray::try_new(fields.into(), arrays, nulls(Value::is_object))?)
        }
        _ => {
            let texts = values.iter().map(|value| match value {
                Value::Null => None,
                Value::String(text) => Some(text.as_bytes().into()),
                other => Some(other.to_string().into_bytes().into()),
            });
            scalars(&texts.collect::<Vec<_>>(), kind)?
        }
    })
}
