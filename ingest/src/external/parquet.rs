//! Parquet. Columns are found by name.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef, TimeUnit};
use logmill_storage::Blob;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::push_decoder::ParquetPushDecoderBuilder;
use parquet::basic::{SortOrder, Type};
use parquet::file::metadata::RowGroupMetaData;

use super::{BATCH_ROWS, Bounds, Fault, Found, Reading, position, projection};
use crate::columnar;

pub fn schema(file: &Blob) -> Result<SchemaRef, Fault> {
    Ok(metadata(file)?.schema().clone())
}

fn metadata(file: &Blob) -> Result<ArrowReaderMetadata, Fault> {
    let (footer, options) = (columnar::footer(file)?, ArrowReaderOptions::new().with_skip_arrow_metadata(true));
    let stored = ArrowReaderMetadata::try_new(footer.clone(), options.clone())?;
    let mut leaves = stored.parquet_schema().columns().iter().map(|leaf| leaf.physical_type());
    let fields: Vec<_> = stored.schema().fields().iter().map(|field| hinted(field, &mut leaves)).collect();
    Ok(ArrowReaderMetadata::try_new(footer, options.with_schema(Arc::new(Schema::new(fields))))?)
}

/// Text is read without a copy. INT96 would overflow as nanoseconds outside the years 1677 to 2262.
fn hinted(field: &FieldRef, leaves: &mut dyn Iterator<Item = Type>) -> FieldRef {
    let kind = match field.data_type() {
        DataType::List(item) => DataType::List(hinted(item, leaves)),
        DataType::Map(entry, sorted) => DataType::Map(hinted(entry, leaves), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| hinted(field, leaves)).collect()),
        leaf => match (leaf, leaves.next()) {
            (_, Some(Type::INT96)) => DataType::Timestamp(TimeUnit::Microsecond, None),
            (DataType::Utf8, _) => DataType::Utf8View,
            (DataType::Binary, _) => DataType::BinaryView,
            _ => leaf.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(kind))
}

pub fn read(reading: &Reading, file: Blob, bytes: Range<u64>, found: Found) -> Result<(), Fault> {
    let metadata = metadata(&file)?;
    let (schema, all) = (metadata.schema(), metadata.metadata().row_groups());
    let root = |at: usize| position(schema.fields().iter().map(|field| field.name()), at, &reading.columns[at].0);
    let start = |group: &RowGroupMetaData| group.columns().first().map_or(0, |chunk| chunk.data_page_offset() as u64);
    let own: Vec<_> = (0..all.len()).filter(|&at| bytes.contains(&start(&all[at]).min(file.len() - 1))).collect();
    let groups = || own.iter().map(|&at| &all[at]);
    let kept = reading.kept(groups().map(|group| group.num_rows() as u64).collect(), |at| {
        let converter = StatisticsConverter::try_new(schema.field(root(at)?).name(), schema, metadata.parquet_schema());
        let converter = converter.ok()?.with_missing_null_counts_as_zero(false);
        let leaf = converter.parquet_column_index()?;
        // Old writers compared bytes, and unsigned numbers, as signed ones.
        let is_sound = |group: &RowGroupMetaData| {
            let chunk = group.column(leaf);
            let is_signed = chunk.column_descr().sort_order() == SortOrder::SIGNED
                && matches!(chunk.column_type(), Type::INT32 | Type::INT64);
            chunk.column_type() != Type::INT96
                && (is_signed || chunk.statistics().is_none_or(|own| !own.is_min_max_deprecated()))
        };
        groups().all(is_sound).then_some(Bounds {
            least: converter.row_group_mins(groups()).ok()?,
            greatest: converter.row_group_maxes(groups()).ok()?,
            nulls: converter.row_group_null_counts(groups()).ok()?,
        })
    });
    let own: Vec<_> = own.iter().zip(kept).filter(|(_, kept)| *kept).map(|(at, _)| *at).collect();
    let (roots, places) = projection(reading.wanted.iter().map(|&at| root(at)).collect());
    if roots.is_empty() {
        return own.iter().try_for_each(|&at| reading.count(all[at].num_rows().try_into()?, found));
    }
    let mask = ProjectionMask::roots(metadata.parquet_schema(), roots);
    let builder = ParquetPushDecoderBuilder::new_with_metadata(metadata.clone()).with_projection(mask);
    for batch in columnar::batches(file, builder.with_row_groups(own).with_batch_size(BATCH_ROWS))? {
        let batch = batch?;
        found(batch.num_rows(), places.iter().map(|place| place.map(|at| batch.column(at).clone())).collect())?;
    }
    Ok(())
}
