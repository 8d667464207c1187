//! The metastore's statistics of files, in the forms that DataFusion prunes and plans with.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, Int64Array, StringViewArray, UInt64Array};
use datafusion::arrow::compute::cast;
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::stats::Precision;
use datafusion::common::{self, ColumnStatistics, ScalarValue, Statistics};
use logmill_catalog::{Bound, Column, ColumnType, Columns, DataFile, Partition};
use logmill_ingest::{UTC, arrow_type};

pub struct Containers<'a> {
    pub kind: Kind<'a>,
    pub columns: &'a [Column],
    pub table: &'a Columns,
}

pub enum Kind<'a> {
    /// Only what a partition's name implies is known: its keys, and with a derived `dt` the range of its times.
    Partitions(&'a [&'a Partition]),
    Files(&'a [&'a Arc<DataFile>]),
}

impl Containers<'_> {
    /// `None` for `dt`.
    fn column(&self, wanted: &common::Column) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == wanted.name)
    }

    /// For `dt` and the time, a figure that follows from each container's partition and rows.
    fn by_partition<T, A: FromIterator<T>>(
        &self,
        column: Option<&Column>,
        figure: impl Fn(&Partition, u64) -> T,
    ) -> Option<A> {
        column.is_none_or(|column| Some(column.id) == self.table.time && self.table.keys.is_none()).then(|| match self
            .kind
        {
            Kind::Partitions(partitions) => partitions.iter().map(|partition| figure(partition, 1)).collect(),
            Kind::Files(files) => files.iter().map(|file| figure(&file.partition, file.rows)).collect(),
        })
    }

    fn bounds(&self, wanted: &common::Column, greatest: bool) -> Option<ArrayRef> {
        let column = self.column(wanted);
        let kind = column.map_or(ColumnType::Date, |column| column.kind);
        let key = column.and_then(|column| self.table.keys.as_ref()?.iter().position(|key| key.column == column.id));
        if let (Kind::Partitions(partitions), Some(key)) = (&self.kind, key) {
            let texts: StringViewArray = partitions.iter().map(|partition| partition.value(key)).collect();
            return cast(&texts, &arrow_type(kind)).ok();
        }
        let (Kind::Files(files), Some(column)) = (&self.kind, column) else {
            let per_day = if kind == ColumnType::Date { 1 } else { Partition::MICROS_PER_DAY };
            let bound = |partition: &Partition, _| {
                Some(i64::from(partition.day()?) * per_day + i64::from(greatest) * (per_day - 1))
            };
            return cast(&self.by_partition::<_, Int64Array>(column, bound)?, &arrow_type(kind)).ok();
        };
        let unknown = ScalarValue::try_from(arrow_type(kind)).ok()?;
        let bound = |file: &DataFile| {
            let (min, max) = file.statistics.get(&column.id)?.bounds.as_ref()?;
            scalar(if greatest { max } else { min }, kind)
        };
        ScalarValue::iter_to_array(files.iter().map(|file| bound(file).unwrap_or_else(|| unknown.clone()))).ok()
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
        match self.kind {
            Kind::Partitions(partitions) => partitions.len(),
            Kind::Files(files) => files.len(),
        }
    }

    fn null_counts(&self, column: &common::Column) -> Option<ArrayRef> {
        let counts: Vec<_> = match (&self.kind, self.column(column)) {
            (Kind::Files(files), Some(column)) => files.iter().map(|file| file.nulls(Some(column.id))).collect(),
            (_, column) => {
                self.by_partition(column, |partition, rows| if partition.day().is_none() { rows } else { 0 })?
            }
        };
        Some(Arc::new(UInt64Array::from(counts)))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(UInt64Array::from(self.by_partition::<_, Vec<_>>(None, |_, rows| rows)?)))
    }

    fn contained(&self, _: &common::Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}

/// Exact figures for the files together, which have `rows`. A column that is `None` gets none.
pub fn of_files<'a>(
    files: &[Arc<DataFile>],
    rows: usize,
    columns: impl Iterator<Item = Option<&'a Column>>,
) -> Statistics {
    let of_column = |column: &Column| {
        let with_values = files.iter().filter(|file| file.nulls(Some(column.id)) < file.rows);
        let bounds: Option<Vec<_>> = with_values.map(|file| file.statistics.get(&column.id)?.bounds.as_ref()).collect();
        let bounds = bounds.unwrap_or_default();
        let min = bounds.iter().map(|(min, _)| min).reduce(|a, b| if b < a { b } else { a });
        let max = bounds.iter().map(|(_, max)| max).reduce(|a, b| if b > a { b } else { a });
        let [min_value, max_value] = [min, max].map(|bound| {
            bound.and_then(|bound| scalar(bound, column.kind)).map_or(Precision::Absent, Precision::Exact)
        });
        let null_count = Precision::Exact(files.iter().map(|file| file.nulls(Some(column.id)) as usize).sum());
        ColumnStatistics { null_count, min_value, max_value, ..ColumnStatistics::new_unknown() }
    };
    Statistics {
        num_rows: Precision::Exact(rows),
        total_byte_size: Precision::Absent,
        column_statistics: columns.map(|column| column.map(of_column).unwrap_or_default()).collect(),
    }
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
