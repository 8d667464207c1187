//! A Parquet source, read as JSON lines, so that its columns are named, typed and flattened like any others.

use std::io::{self, Cursor, Read};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Int64Type, Schema, TimeUnit};
use arrow::error::ArrowError;
use arrow::json::LineDelimitedWriter;
use arrow::util::display::ArrayFormatter;
use logmill_storage::Blob;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::push_decoder::ParquetPushDecoderBuilder;
use parquet::basic::Type;

use crate::columnar;

pub struct ParquetLines {
    batches: Box<dyn Iterator<Item = parquet::errors::Result<RecordBatch>> + Send>,
    lines: Cursor<Vec<u8>>,
}

impl ParquetLines {
    pub fn new(file: Blob) -> io::Result<Self> {
        let stored = ArrowReaderMetadata::try_new(columnar::footer(&file)?, ArrowReaderOptions::new())?;
        let roots = stored.parquet_schema().root_schema().get_fields();
        let fields = stored.schema().fields().iter().zip(roots).map(|(field, root)| {
            match root.is_primitive() && root.get_physical_type() == Type::INT96 {
                // As nanoseconds, these would overflow outside the years 1677 to 2262.
                true => retyped(field, DataType::Timestamp(TimeUnit::Microsecond, Some(crate::UTC.into()))),
                false => readable(field),
            }
        });
        let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
        let builder = ParquetPushDecoderBuilder::try_new_decoder_with_options(stored.metadata().clone(), options)?;
        let batches = Box::new(columnar::batches(file, builder)?);
        Ok(ParquetLines { batches, lines: Cursor::default() })
    }
}

fn retyped(field: &FieldRef, kind: DataType) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(kind))
}

/// Impala and Pig write text as bare bytes.
fn readable(field: &FieldRef) -> FieldRef {
    retyped(
        field,
        match field.data_type() {
            DataType::Binary => DataType::Utf8,
            other => other.clone(),
        },
    )
}

/// JSON's keys are text.
fn with_text_keys(kind: &DataType) -> DataType {
    let inner = |field: &FieldRef| retyped(field, with_text_keys(field.data_type()));
    match kind {
        DataType::List(item) => DataType::List(inner(item)),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(inner).collect()),
        DataType::Map(entry, sorted) if let DataType::Struct(pair) = entry.data_type() => {
            let pair = vec![retyped(&pair[0], DataType::Utf8), inner(&pair[1])];
            DataType::Map(retyped(entry, DataType::Struct(pair.into())), *sorted)
        }
        other => other.clone(),
    }
}

/// A time too far off to have a date is kept as its number.
fn printable(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    if !array.data_type().is_temporal() {
        return cast(array, &with_text_keys(array.data_type()));
    }
    let (times, numbers) = (ArrayFormatter::try_new(array, &Default::default())?, cast(array, &DataType::Int64)?);
    let text = |(row, number): (usize, Option<i64>)| {
        number.map(|number| times.value(row).try_to_string().unwrap_or_else(|_| number.to_string()))
    };
    Ok(Arc::new(numbers.as_primitive::<Int64Type>().iter().enumerate().map(text).collect::<StringArray>()))
}

fn json_lines(batch: RecordBatch) -> Result<Vec<u8>, ArrowError> {
    let columns = batch
        .schema_ref()
        .fields()
        .iter()
        .zip(batch.columns())
        .map(|(field, array)| Ok((field.name(), printable(array)?, true)));
    let mut writer = LineDelimitedWriter::new(Vec::new());
    writer.write(&RecordBatch::try_from_iter_with_nullable(columns.collect::<Result<Vec<_>, ArrowError>>()?)?)?;
    Ok(writer.into_inner())
}

impl Read for ParquetLines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.lines.position() == self.lines.get_ref().len() as u64 {
            let Some(batch) = self.batches.next() else { break };
            self.lines = Cursor::new(json_lines(batch?).map_err(io::Error::other)?);
        }
        self.lines.read(buffer)
    }
}
