//! ORC. Columns are found by name, or by position where Hive has named them `_col0`, `_col1` and so on.

use std::num::TryFromIntError;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, Date32Array, Decimal128Array, Int64Array, StringViewArray,
    TimestampMillisecondArray, make_array,
};
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef, TimeUnit, TimestampMicrosecondType};
use logmill_catalog::{HiveType, Partition};
use logmill_storage::Blob;
use orc_rust::ArrowReaderBuilder;
use orc_rust::projection::ProjectionMask;
use orc_rust::statistics::{ColumnStatistics, TypeStatistics};

use super::orc_tail::{Mended, USUAL_SCALE};
use super::{BATCH_ROWS, Bounds, Fault, Found, Reading, position, projection};

/// The library reads times as microseconds only if they have no finer part, and as nanoseconds only from 1677 to 2262.
const SECONDS: DataType = DataType::Decimal128(38, 9);

pub fn schema(file: Blob) -> Result<SchemaRef, Fault> {
    Ok(ArrowReaderBuilder::try_new(Mended::new(file, USUAL_SCALE)?)?.schema())
}

pub fn read(reading: &Reading, file: Blob, bytes: Range<u64>, found: Found) -> Result<(), Fault> {
    let scales = reading.wanted().map(|(_, kind)| if let HiveType::Decimal(_, scale) = kind { *scale } else { 0 });
    let file = Mended::new(file, scales.fold(USUAL_SCALE, u8::max))?;
    let open = || ArrowReaderBuilder::try_new(file.clone());
    let whole = open()?;
    let (schema, metadata) = (whole.schema(), whole.file_metadata());
    let names = schema.fields().iter().map(|field| field.name());
    let root = |at: usize| position(names.clone(), at, &reading.columns[at].0);
    let number = |root: usize| metadata.root_data_type().children()[root].data_type().column_index();
    let own: Vec<_> = metadata.stripe_metadatas().iter().filter(|stripe| bytes.contains(&stripe.offset())).collect();
    let kept = reading.kept(own.iter().map(|stripe| stripe.number_of_rows()).collect(), |at| {
        let (root, rows) = (root(at)?, own.iter().map(|stripe| stripe.number_of_rows()));
        bounds(
            schema.field(root).data_type(),
            own.iter().map(|stripe| stripe.column_statistics().get(number(root))).zip(rows).collect(),
        )
    });

    let (roots, places) = projection(reading.wanted.iter().map(|&at| root(at)).collect());
    let stored: Vec<_> = roots.iter().map(|&root| &schema.fields()[root]).collect();
    let asked = stored.iter().map(|field| with_times(field, &SECONDS));
    let asked = Arc::new(Schema::new(asked.collect::<Vec<_>>()));
    let mask = ProjectionMask::roots(metadata.root_data_type(), roots.iter().map(|&root| number(root)));
    for (stripe, _) in own.iter().zip(kept).filter(|(_, kept)| *kept) {
        if roots.is_empty() {
            reading.count(stripe.number_of_rows(), found)?;
            continue;
        }
        let (start, builder) =
            (stripe.offset() as usize, open()?.with_projection(mask.clone()).with_schema(asked.clone()));
        for batch in builder.with_batch_size(BATCH_ROWS).with_file_byte_range(start..start + 1).build() {
            let batch = batch?;
            let array = |at: usize| {
                let array = make_array(restored(batch.column(at).to_data(), stored[at], file.is_from_cpp)?);
                check_times(&array, stripe.column_statistics().get(number(roots[at]))).map(|()| array)
            };
            found(
                batch.num_rows(),
                places.iter().map(|place| place.map(array).transpose()).collect::<Result<_, _>>()?,
            )?;
        }
    }
    Ok(())
}

/// With `time` in place of each timestamp, except in a union.
fn with_times(field: &FieldRef, time: &DataType) -> FieldRef {
    let kind = match field.data_type() {
        DataType::Timestamp(..) => time.clone(),
        DataType::List(item) => DataType::List(with_times(item, time)),
        DataType::Map(entry, sorted) => DataType::Map(with_times(entry, time), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| with_times(field, time)).collect()),
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(kind))
}

/// Turns the [`SECONDS`] that were read for the `stored` field's times into microseconds.
fn restored(data: ArrayData, stored: &FieldRef, is_from_cpp: bool) -> Result<ArrayData, Fault> {
    let wanted = with_times(stored, &DataType::Timestamp(TimeUnit::Microsecond, None));
    let parts = match stored.data_type() {
        _ if wanted == *stored => return Ok(data),
        DataType::List(part) | DataType::Map(part, _) => std::slice::from_ref(part),
        DataType::Struct(parts) => parts,
        _ => {
            let micros = |nanos| micros(nanos, is_from_cpp);
            return Ok(Decimal128Array::from(data).try_unary::<_, TimestampMicrosecondType, _>(micros)?.into_data());
        }
    };
    let children = data
        .child_data()
        .iter()
        .zip(parts)
        .map(|(child, part)| restored(child.clone(), part, is_from_cpp))
        .collect::<Result<_, _>>()?;
    Ok(data.into_builder().data_type(wanted.data_type().clone()).child_data(children).build()?)
}

fn micros(nanos: i128, is_from_cpp: bool) -> Result<i64, TryFromIntError> {
    // Dividing 128 bits is slow.
    if let Ok(nanos) = i64::try_from(nanos) {
        return Ok(nanos.div_euclid(1000));
    }
    // Arrow's writer gives a time before 1970 a negative fraction. The library reads one of whole microseconds as 2^64 ns
    // later, which shows in its last digits, and takes a second off unless it is 1969's last.
    let unwrapped = nanos - (1 << 64);
    let is_wrapped = is_from_cpp && nanos > 0 && unwrapped < 0 && unwrapped % 1000 == 0;
    let lost = if unwrapped < -1_000_000_000 { 1_000_000_000 } else { 0 };
    (if is_wrapped { unwrapped + lost } else { nanos }).div_euclid(1000).try_into()
}

/// A negative fraction with nanoseconds, or before 1678, cannot be told from a later time but by the statistics.
fn check_times(array: &ArrayRef, statistics: Option<&ColumnStatistics>) -> Result<(), Fault> {
    let latest = array.as_primitive_opt::<TimestampMicrosecondType>().and_then(arrow::compute::max);
    match (latest, statistics.and_then(ColumnStatistics::type_statistics)) {
        (Some(micros), Some(TypeStatistics::Timestamp { min_utc: ..0, max_utc, .. }))
            if (micros - Partition::MICROS_PER_DAY) / 1000 > *max_utc =>
        {
            Err("it has a time before 1970 with a negative fraction of a second".into())
        }
        _ => Ok(()),
    }
}

/// From each stripe's statistics and rows.
fn bounds(kind: &DataType, stripes: Vec<(Option<&ColumnStatistics>, u64)>) -> Option<Bounds> {
    let figures = || stripes.iter().map(|(own, _)| own.filter(|own| own.number_of_values() > 0)?.type_statistics());
    let side = |side: usize| -> Option<ArrayRef> {
        Some(match kind {
            _ if kind.is_integer() => Arc::new(Int64Array::from_iter(figures().map(|own| match own? {
                TypeStatistics::Integer { min, max, .. } => Some([*min, *max][side]),
                _ => None,
            }))),
            DataType::Date32 => Arc::new(Date32Array::from_iter(figures().map(|own| match own? {
                TypeStatistics::Date { min, max } => Some([*min, *max][side]),
                _ => None,
            }))),
            // They are cut to milliseconds. Old writers left them out, which reads as 0.
            DataType::Timestamp(..) => {
                Arc::new(TimestampMillisecondArray::from_iter(figures().map(|own| match own? {
                    TypeStatistics::Timestamp { min_utc: min @ 1.., max_utc, .. } => {
                        Some([min - 1, max_utc.checked_add(1)?][side])
                    }
                    _ => None,
                })))
            }
            // Old writers ordered other characters in their own way, and a bound that is left out reads as empty.
            DataType::Utf8 => Arc::new(StringViewArray::from_iter(figures().map(|own| match own? {
                TypeStatistics::String { lower_bound, upper_bound, .. } => {
                    Some([lower_bound, upper_bound][side]).filter(|bound| bound.is_ascii() && !bound.is_empty())
                }
                _ => None,
            }))),
            _ => return None,
        })
    };
    let nulls = stripes
        .iter()
        .map(|(own, rows)| rows.checked_sub(own.filter(|own| own.number_of_values() > 0)?.number_of_values()));
    Some(Bounds { least: side(0)?, greatest: side(1)?, nulls: nulls.collect() })
}
