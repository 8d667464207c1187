//! ORC. Columns are found by name, or by position where Hive has named them `_col0`, `_col1` and so on.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Date32Array, Int64Array, StringViewArray};
use arrow::datatypes::{DataType, Decimal128Type, Schema, SchemaRef, TimestampMicrosecondType};
use logmill_storage::Blob;
use orc_rust::ArrowReaderBuilder;
use orc_rust::projection::ProjectionMask;
use orc_rust::statistics::{ColumnStatistics, TypeStatistics};

use super::{BATCH_ROWS, Bounds, Fault, Found, Reading, position, projection};
use crate::columnar::Chunks;

/// The library reads times as microseconds only if they have no finer part, and as nanoseconds only from 1677 to 2262.
const SECONDS: DataType = DataType::Decimal128(38, 9);

pub fn schema(file: Blob) -> Result<SchemaRef, Fault> {
    Ok(ArrowReaderBuilder::try_new(Chunks(file))?.schema())
}

pub fn read(reading: &Reading, file: Blob, bytes: Range<u64>, found: Found) -> Result<(), Fault> {
    let open = || ArrowReaderBuilder::try_new(Chunks(file.clone()));
    let whole = open()?;
    let (schema, metadata) = (whole.schema(), whole.file_metadata());
    let names = schema.fields().iter().map(|field| field.name());
    let is_numbered = names.clone().enumerate().all(|(at, name)| *name == format!("_col{at}"));
    let root = |at: usize| match is_numbered {
        true => Some(at).filter(|at| *at < schema.fields().len()),
        false => position(names.clone(), &reading.columns[at].0),
    };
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
    let stored: Vec<_> = roots.iter().map(|&root| schema.field(root)).collect();
    let asked = stored.iter().map(|&field| match field.data_type() {
        DataType::Timestamp(..) => field.clone().with_data_type(SECONDS),
        _ => field.clone(),
    });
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
            let array = |at: usize| match stored[at].data_type() {
                DataType::Timestamp(..) => {
                    let seconds = batch.column(at).as_primitive::<Decimal128Type>();
                    Arc::new(
                        seconds
                            .unary_opt::<_, TimestampMicrosecondType>(|nanos| nanos.div_euclid(1000).try_into().ok()),
                    )
                }
                _ => batch.column(at).clone(),
            };
            found(batch.num_rows(), places.iter().map(|place| place.map(array)).collect())?;
        }
    }
    Ok(())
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
