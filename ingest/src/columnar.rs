//! Parquet files as Arrow's reader wants them, wherever they lie.

use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::Bytes;
use logmill_storage::{Blob, Pending, Stream};
use parquet::DecodeResult;
use parquet::arrow::push_decoder::ParquetPushDecoderBuilder;
use parquet::errors::Result;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

struct Chunks(Blob);

impl parquet::file::reader::Length for Chunks {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

impl parquet::file::reader::ChunkReader for Chunks {
    type T = Stream;

    fn get_read(&self, start: u64) -> Result<Stream> {
        Ok(self.0.stream(start))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        Ok(self.0.read(start..start.saturating_add(length as u64))?)
    }
}

pub fn footer(file: &Blob) -> Result<Arc<ParquetMetaData>> {
    ParquetMetaDataReader::new().parse_and_finish(&Chunks(file.clone())).map(Arc::new)
}

/// The column chunks of a row group are fetched together.
pub(crate) fn batches(
    file: Blob,
    builder: ParquetPushDecoderBuilder,
) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send> {
    let mut decoder = builder.build()?;
    let mut next = move || loop {
        match decoder.try_decode()? {
            DecodeResult::NeedsData(ranges) => {
                let chunks = Pending::all(ranges.iter().map(|range| file.request(range.clone())))?;
                decoder.push_ranges(ranges, chunks)?;
            }
            DecodeResult::Data(batch) => return Ok(Some(batch)),
            DecodeResult::Finished => return Ok(None),
        }
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}
