//! Joins encoded row groups into a Parquet file, and describes the file for the metastore.
//!
//! Row groups stay in memory, compressed, until the file is complete. Only then is it known which columns the file has.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use logmill_catalog::{Column, ColumnId, ColumnStatistics, LoadId, Partition};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use super::buffer::Buffer;
use super::chunk::{Chunk, Encoder};

/// The columns of a file, after its times, that keep their bounds in the metastore.
const MAX_BOUNDED_COLUMNS: usize = 64;

pub struct RowGroup {
    pub rows: usize,
    pub chunks: BTreeMap<ColumnId, Chunk>,
}

/// A file's row groups, ready to be written.
pub struct Encoded<'a> {
    pub partition: Partition,
    pub loads: Vec<LoadId>,
    pub(super) groups: Vec<RowGroup>,
    pub(super) encoder: &'a mut Encoder,
}

impl Encoded<'_> {
    /// Returns the statistics of the columns that the file has.
    pub fn write(self, out: impl Write + Send) -> Result<BTreeMap<ColumnId, ColumnStatistics>> {
        let Encoded { groups, encoder, .. } = self;
        let chunks = || groups.iter().flat_map(|group| group.chunks.values());
        // The table's own columns come first, then the hidden ones.
        let columns: BTreeMap<_, Arc<Column>> = chunks()
            .map(|chunk| ((chunk.column.id <= ColumnId::EXTRA, chunk.column.id), chunk.column.clone()))
            .collect();
        let fields =
            columns.values().map(|column| Ok(encoder.descriptor(column)?.self_type_ptr())).collect::<Result<_>>()?;
        let schema = Arc::new(Type::group_type_builder("schema").with_fields(fields).build()?);
        let properties = WriterProperties::builder()
            .set_created_by(concat!("logmill version ", env!("CARGO_PKG_VERSION")).into())
            .build();
        let mut writer = SerializedFileWriter::new(out, schema, Arc::new(properties))?;

        let mut statistics = BTreeMap::<ColumnId, ColumnStatistics>::new();
        let mut unbounded = Vec::new();
        for mut group in groups {
            let mut group_writer = writer.next_row_group()?;
            for column in columns.values() {
                let chunk = group.chunks.remove(&column.id);
                let chunk = chunk.map_or_else(|| encoder.encode(&mut Buffer::new(column.clone()), group.rows), Ok)?;
                group_writer.append_column(&chunk.bytes, chunk.close)?;
                let total = statistics.entry(column.id).or_insert(ColumnStatistics { nulls: 0, bounds: None });
                total.nulls += chunk.statistics.nulls;
                match (&mut total.bounds, chunk.statistics.bounds) {
                    (Some((min, max)), Some((low, high))) => {
                        if low < *min {
                            *min = low;
                        }
                        if high > *max {
                            *max = high;
                        }
                    }
                    (_, None) if chunk.statistics.nulls < group.rows as u64 => unbounded.push(column.id),
                    (bounds, more) => *bounds = bounds.take().or(more),
                }
            }
            group_writer.close()?;
        }
        let ordinary = columns.values().filter(|column| column.id > ColumnId::EXTRA && !column.kind.is_time());
        for id in ordinary.skip(MAX_BOUNDED_COLUMNS).map(|column| column.id).chain(unbounded) {
            statistics.entry(id).and_modify(|column| column.bounds = None);
        }
        writer.close()?;
        Ok(statistics)
    }
}
