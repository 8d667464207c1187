//! The metastore's statistics of files, in the forms that DataFusion prunes and plans with.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, UInt64Array};
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::stats::Precision;
use datafusion::common::{self, ColumnStatistics, ScalarValue, Statistics};
use logmill_catalog::{Bound, Column, ColumnId, ColumnType, DataFile, Partition};
use logmill_ingest::{UTC, arrow_type};

/// Files, or the partitions that they stand for.
pub struct Containers<'a> {
    pub files: &'a [&'a DataFile],
    pub columns: &'a [Column],
    pub time: Option<ColumnId>,
    /// Only what a partition's name implies is known: its date, and the range of its times.
    pub whole_partitions: bool,
}

impl Containers<'_> {
    /// `None` for `dt`.
    fn column(&self, wanted: &common::Column) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == wanted.name)
    }

    fn bounds(&self, wanted: &common::Column, greatest: bool) -> Option<ArrayRef> {
        let column = self.column(wanted);
        let kind = column.map_or(ColumnType::Date, |column| column.kind);
        let bound = |file: &&DataFile| match column {
            Some(column) if !self.whole_partitions => file
                .statistics
                .get(&column.id)?
                .bounds
                .as_ref()
                .map(|(min, max)| if greatest { max.clone() } else { min.clone() }),
            Some(column) if Some(column.id) != self.time => None,
            _ if kind == ColumnType::Date => Some(Bound::Int(file.partition.0?.into())),
            _ => Some(Bound::Int(
                (i64::from(file.partition.0?) + i64::from(greatest)) * Partition::MICROS_PER_DAY - i64::from(greatest),
            )),
        };
        let unknown = ScalarValue::try_from(arrow_type(kind)).ok()?;
        ScalarValue::iter_to_array(
            self.files
                .iter()
                .map(|file| bound(file).and_then(|bound| scalar(&bound, kind)).unwrap_or_else(|| unknown.clone())),
        )
        .ok()
    }

    fn rows(&self, file: &DataFile) -> u64 {
        if self.whole_partitions { 1 } else { file.rows }
    }
}

impl PruningStatistics for Containers<'_> {
    fn min_values(&self, column: &common::Column) -> Option<ArrayRef> {
        self.bounds(column, false)
    }

    fn max_values(&self, column: &common::Column) -> Option<ArrayRef> {
        self.bounds(column, true)
    }

    fn num_containers(&self) -> usize {
        self.files.len()
    }

    fn null_counts(&self, column: &common::Column) -> Option<ArrayRef> {
        let column = self.column(column);
        let nulls = |file: &&DataFile| match column {
            Some(column) if !self.whole_partitions => Some(nulls(file, column)),
            Some(column) if Some(column.id) != self.time => None,
            _ => Some(if file.partition.0.is_none() { self.rows(file) } else { 0 }),
        };
        Some(Arc::new(self.files.iter().map(nulls).collect::<UInt64Array>()))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(UInt64Array::from_iter_values(self.files.iter().map(|file| self.rows(file)))))
    }

    fn contained(&self, _: &common::Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}

/// Exact figures for the files together. A column that is `None` is not read, and gets none.
pub fn of_files(files: &[&DataFile], columns: &[Option<&Column>]) -> Statistics {
    let of_column = |column: &Column| {
        let with_values = files.iter().filter(|file| nulls(file, column) < file.rows);
        let bounds: Option<Vec<_>> = with_values.map(|file| file.statistics.get(&column.id)?.bounds.as_ref()).collect();
        let bounds = bounds.unwrap_or_default();
        let min = bounds.iter().map(|(min, _)| min).reduce(|a, b| if b < a { b } else { a });
        let max = bounds.iter().map(|(_, max)| max).reduce(|a, b| if b > a { b } else { a });
        let [min_value, max_value] = [min, max].map(|bound| {
            bound.and_then(|bound| scalar(bound, column.kind)).map_or(Precision::Absent, Precision::Exact)
        });
        let null_count = Precision::Exact(files.iter().map(|file| nulls(file, column) as usize).sum());
        ColumnStatistics { null_count, min_value, max_value, ..ColumnStatistics::new_unknown() }
    };
    Statistics {
        num_rows: Precision::Exact(files.iter().map(|file| file.rows as usize).sum()),
        total_byte_size: Precision::Inexact(files.iter().map(|file| file.bytes as usize).sum()),
        column_statistics: columns.iter().map(|column| column.map(of_column).unwrap_or_default()).collect(),
    }
}

fn nulls(file: &DataFile, column: &Column) -> u64 {
    file.statistics.get(&column.id).map_or(file.rows, |statistics| statistics.nulls)
}

fn scalar(bound: &Bound, kind: ColumnType) -> Option<ScalarValue> {
    Some(match (bound, kind) {
        (Bound::Int(value), ColumnType::Integer) => ScalarValue::Int32(Some(*value as i32)),
        (Bound::Int(value), ColumnType::BigInt) => ScalarValue::Int64(Some(*value)),
        (Bound::Int(value), ColumnType::Numeric { precision, scale }) => {
            ScalarValue::Decimal128(Some((*value).into()), precision, scale as i8)
        }
        (Bound::Int(value), ColumnType::Date) => ScalarValue::Date32(Some(*value as i32)),
        (Bound::Int(value), ColumnType::Timestamp) => ScalarValue::TimestampMicrosecond(Some(*value), None),
        (Bound::Int(value), ColumnType::TimestampTz) => {
            ScalarValue::TimestampMicrosecond(Some(*value), Some(UTC.into()))
        }
        (Bound::Double(value), ColumnType::Double) => ScalarValue::Float64(Some(*value)),
        (Bound::Text(value), ColumnType::Text) => ScalarValue::Utf8View(Some(value.clone())),
        _ => return None,
    })
}
