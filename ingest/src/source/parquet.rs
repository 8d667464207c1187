//! A Parquet source, read as JSON lines, so that its columns are named, typed and flattened like any others.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Schema, TimeUnit};
use arrow::json::LineDelimitedWriter;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type;

pub struct ParquetLines {
    batches: ParquetRecordBatchReader,
    lines: Cursor<Vec<u8>>,
}

impl ParquetLines {
    pub fn new(file: File) -> io::Result<Self> {
        let stored = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())?;
        let roots = stored.parquet_schema().root_schema().get_fields();
        let fields = stored.schema().fields().iter().zip(roots).map(|(field, root)| {
            match root.is_primitive() && root.get_physical_type() == Type::INT96 {
                // As nanoseconds, these would overflow outside the years 1677 to 2262.
                true => retyped(field, DataType::Timestamp(TimeUnit::Microsecond, Some(crate::UTC.into()))),
                false => readable(field),
            }
        });
        let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
        let batches = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options)?.build()?;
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

impl Read for ParquetLines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.lines.position() == self.lines.get_ref().len() as u64 {
            let Some(batch) = self.batches.next() else { break };
            let mut writer = LineDelimitedWriter::new(Vec::new());
            batch.and_then(|batch| writer.write(&batch)).map_err(io::Error::other)?;
            self.lines = Cursor::new(writer.into_inner());
        }
        self.lines.read(buffer)
    }
}
