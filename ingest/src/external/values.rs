//! From text to typed values. As in Hive, what is not a value of its column's type is NULL.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BinaryArray, BinaryViewArray, BooleanArray, Date32Array, Float64Array, Int64Array,
};
use arrow::array::{ListArray, MapArray, StringArray, StructArray, TimestampMicrosecondArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{cast, filter, is_not_null};
use arrow::datatypes::Field;
use base64::Engine;
use chrono::NaiveDate;
use logmill_catalog::{Context, HiveType, Partition};
use serde_json::Value;
use serde_json::value::RawValue;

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
        HiveType::Date => {
            // The date as it is written, whatever the zone of a time after it.
            let mut day = |text: &str| {
                let written =
                    NaiveDate::parse_and_remainder(text, "%Y-%m-%d").ok().filter(|_| text.find('-') == Some(4));
                written
                    .map(|(date, _)| date.to_epoch_days())
                    .or_else(|| Some(times.read_dated(text.as_bytes())?.div_euclid(Partition::MICROS_PER_DAY) as i32))
            };
            Arc::new(words.map(|word| day(word?)).collect::<Date32Array>())
        }
        HiveType::Timestamp | HiveType::Instant => {
            return Ok(Arc::new(trimmed.map(|text| times.read_dated(text?)).collect::<TimestampMicrosecondArray>()));
        }
        HiveType::Decimal(..) => {
            Arc::new(words.map(|word| without_exponent(word.filter(|word| !word.is_empty())?)).collect::<StringArray>())
        }
        _ => Arc::new(words.map(|word| word.filter(|word| !word.is_empty())).collect::<StringArray>()),
    };
    Ok(cast(&natural, &arrow_type(kind))?)
}

/// Java writes decimals such as `0E-8`.
fn without_exponent(text: &str) -> Option<Cow<'_, str>> {
    let Some((digits, exponent)) = text.split_once(['e', 'E']) else { return Some(text.into()) };
    let ((whole, fraction), exponent) = (digits.split_once('.').unwrap_or((digits, "")), exponent.parse::<i8>().ok()?);
    let (sign, whole) = whole.split_at(usize::from(whole.starts_with(['-', '+'])));
    let zeros = "0".repeat(exponent.unsigned_abs().into());
    let padded = format!("{zeros}{whole}{fraction}{zeros}");
    let (whole, fraction) =
        padded.split_at_checked((zeros.len() + whole.len()).checked_add_signed(exponent.into())?)?;
    digits
        .ends_with(|c: char| c.is_ascii_digit() || c == '.')
        .then(|| format!("{sign}0{}.{fraction}", whole.trim_start_matches('0')).into())
}

/// JSON as a tree. Down to `exact_levels` its numbers stay text, since a double would round a decimal.
pub fn json_tree(text: &[u8], exact_levels: usize) -> Value {
    let (has_decimals, exact) = (exact_levels > 0, |raw: &RawValue| json_tree(raw.get().as_bytes(), exact_levels - 1));
    match text.first() {
        Some(b'[') if has_decimals => {
            serde_json::from_slice::<Vec<&RawValue>>(text).map(|items| items.into_iter().map(exact).collect())
        }
        Some(b'{') if has_decimals => {
            let members = serde_json::from_slice::<BTreeMap<String, &RawValue>>(text);
            members.map(|members| members.into_iter().map(|(key, raw)| (key, exact(raw))).collect())
        }
        Some(b'-' | b'0'..=b'9') if has_decimals => Ok(String::from_utf8_lossy(text).into()),
        _ => serde_json::from_slice(text),
    }
    .unwrap_or_default()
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
