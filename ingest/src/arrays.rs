//! Arrow's side of the table: its types, reading data files into batches, and giving batches to the writer.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, UInt32Array};
use arrow::compute::{cast, take_record_batch};
use arrow::datatypes::{DataType, Decimal128Type, Field, Float64Type, Int64Type, TimeUnit};
use arrow::error::ArrowError;
use bytes::Bytes;
use logmill_catalog::{Column, ColumnId, ColumnType, Columns, Context, Error, LoadId, Result};
use logmill_storage::Blob;
use parquet::arrow::push_decoder::ParquetPushDecoderBuilder;
use parquet::arrow::{PARQUET_FIELD_ID_META_KEY, ProjectionMask};

use crate::columnar;
use crate::partitioning::Grouping;
use crate::write::{Buffer, Writer};

const BATCH_ROWS: usize = 8192;
pub const UTC: &str = "UTC";

pub fn arrow_type(kind: ColumnType) -> DataType {
    match kind {
        ColumnType::Boolean => DataType::Boolean,
        ColumnType::Integer => DataType::Int32,
        ColumnType::BigInt => DataType::Int64,
        ColumnType::Double => DataType::Float64,
        ColumnType::Numeric { precision, scale } => DataType::Decimal128(precision, scale as i8),
        ColumnType::Date => DataType::Date32,
        ColumnType::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
        ColumnType::TimestampTz => DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
        ColumnType::Text => DataType::Utf8View,
    }
}

/// With the id that Parquet stores.
pub(crate) fn arrow_field(column: &Column) -> Field {
    let id = [(PARQUET_FIELD_ID_META_KEY.to_owned(), column.id.0.to_string())];
    Field::new(&column.name, arrow_type(column.kind), true).with_metadata(id.into())
}

/// Rows of a data file. A column that has no array is NULL in all of them.
pub(crate) struct FileRows {
    pub len: usize,
    pub arrays: BTreeMap<ColumnId, ArrayRef>,
}

impl FileRows {
    /// The values of `_load`, `_source` or `_offset`.
    pub fn ints(&self, column: ColumnId) -> Int64Array {
        self.arrays
            .get(&column)
            .and_then(|array| array.as_primitive_opt().cloned())
            .unwrap_or_else(|| Int64Array::new_null(self.len))
    }

    pub fn filter(&self, keep: &BooleanArray) -> Result<FileRows> {
        let arrays = self.arrays.iter().map(|(id, array)| Ok((*id, arrow::compute::filter(array, keep).internal()?)));
        Ok(FileRows { len: keep.true_count(), arrays: arrays.collect::<Result<_>>()? })
    }

    pub fn write(&self, writer: &mut Writer, columns: &Columns) -> Result<()> {
        let hidden = Column::hidden();
        let present = columns
            .list
            .iter()
            .chain(&hidden)
            .filter_map(|column| Some((Arc::new(column.clone()), self.arrays.get(&column.id)?)));
        let (present, arrays): (Vec<_>, Vec<_>) = present.unzip();
        let batch =
            RecordBatch::try_from_iter(present.iter().map(|column| &column.name).zip(arrays.into_iter().cloned()))
                .internal()?;
        writer.append_batch(&present, columns, &batch)
    }
}

/// Reads the `wanted` columns of a data file, by their ids.
pub(crate) fn read(
    file: Blob,
    name: &str,
    wanted: impl Fn(ColumnId) -> bool,
) -> Result<impl Iterator<Item = Result<FileRows>>> {
    let damaged = move |cause: &(dyn std::error::Error + 'static)| Error::unreadable(name, cause);
    let builder = columnar::footer(&file)
        .and_then(ParquetPushDecoderBuilder::try_new_decoder)
        .map_err(|cause| damaged(&cause))?;
    let stored = builder.parquet_schema().root_schema().get_fields().iter().map(|field| field.get_basic_info());
    let ids: Vec<_> =
        stored.map(|info| info.has_id().then(|| ColumnId(info.id() as u32)).filter(|&id| wanted(id))).collect();
    let mask = ProjectionMask::roots(builder.parquet_schema(), (0..ids.len()).filter(|&at| ids[at].is_some()));
    let reader = columnar::batches(file, builder.with_projection(mask).with_batch_size(BATCH_ROWS))
        .map_err(|cause| damaged(&cause))?;
    let convert = move |batch: RecordBatch| -> Result<_, ArrowError> {
        let viewed = |array: &ArrayRef| {
            if *array.data_type() == DataType::Utf8 { cast(array, &DataType::Utf8View) } else { Ok(array.clone()) }
        };
        let arrays = ids.iter().flatten().zip(batch.columns()).map(|(id, array)| Ok((*id, viewed(array)?)));
        Ok(FileRows { len: batch.num_rows(), arrays: arrays.collect::<Result<_, ArrowError>>()? })
    };
    Ok(reader.map(move |batch| convert(batch.map_err(|cause| damaged(&cause))?).map_err(|cause| damaged(&cause))))
}

/// The values of a column that is stored in 64 bits. A double is its bits.
pub fn words(array: &dyn Array) -> Result<Int64Array> {
    match array.as_primitive_opt::<Float64Type>() {
        Some(doubles) => Ok(Int64Array::new(doubles.values().inner().clone().into(), doubles.nulls().cloned())),
        None => Ok(cast(array, &DataType::Int64).internal()?.as_primitive().clone()),
    }
}

/// The pages of a column chunk that holds the array, compressed with zstd.
pub fn encode_column(kind: ColumnType, array: &ArrayRef) -> Result<Bytes> {
    let column = Column::new(ColumnId(i32::MAX as u32), "", kind);
    Buffer::encode_alone(column, array.len(), |buffer| append_array(array, 0..array.len(), buffer))
}

impl Writer<'_> {
    /// Adds a batch whose arrays are `columns` of the `table`, in their [`arrow_type`]s, each row to its partition.
    pub fn append_batch(&mut self, columns: &[Arc<Column>], table: &Columns, batch: &RecordBatch) -> Result<()> {
        let grouping = Grouping::of_batch(table, columns, batch)?;
        let partitions = grouping.partitions(&table.key_types().iter().map(|(name, _)| *name).collect::<Vec<_>>());
        let mut members = vec![Vec::new(); partitions.len()];
        grouping.groups.iter().zip(0_u32..).for_each(|(&group, row)| members[group as usize].push(row));
        for (partition, rows) in partitions.iter().zip(members).filter(|(_, rows)| !rows.is_empty()) {
            let part = if rows.len() == batch.num_rows() {
                batch.clone()
            } else {
                take_record_batch(batch, &UInt32Array::from(rows)).internal()?
            };
            self.append(partition, part.num_rows(), |rows| {
                for (column, array) in
                    columns.iter().zip(part.columns()).filter(|(_, array)| array.null_count() < array.len())
                {
                    if column.id == ColumnId::LOAD {
                        array
                            .as_primitive::<Int64Type>()
                            .values()
                            .chunk_by(PartialEq::eq)
                            .for_each(|run| rows.came_from(LoadId(run[0])));
                    }
                    let numbers = rows.numbers.clone();
                    append_array(array, numbers, rows.column(column))?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

pub(crate) fn append_array(array: &ArrayRef, rows: std::ops::Range<usize>, buffer: &mut Buffer) -> Result<()> {
    match array.nulls() {
        Some(nulls) => buffer.mark(nulls.valid_indices().map(|row| rows.start + row), rows.end),
        None => buffer.mark_run(rows),
    }
    match array.data_type() {
        DataType::Utf8View => buffer.texts().extend(array.as_string_view().iter().flatten().map(str::as_bytes)),
        DataType::Decimal128(..) => {
            array.as_primitive::<Decimal128Type>().iter().flatten().for_each(|value| buffer.push_numeric(value))
        }
        _ => buffer.words().extend(words(array)?.iter().flatten()),
    }
    Ok(())
}
