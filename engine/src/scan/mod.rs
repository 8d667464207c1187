//! A table as DataFusion sees it. Its files come from the metastore, never from a listing.

mod ranges;
mod statistics;
mod store;

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::parquet::CachedParquetFileReaderFactory;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, FileSource, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_optimizer::pruning::PruningPredicateBuilder;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::{MetricBuilder, MetricType};
use logmill_catalog::{Column, Columns, DataFile, Partition, Snapshot, Table, TableName, Warehouse};
use logmill_ingest::arrow_type;

pub use ranges::implied_ranges;
use statistics::Containers;
pub use store::{Store, store_url};

use crate::Type;

/// Files carry their statistics into the plan, to be skipped while it runs, up to this many files times columns.
const MAX_FILE_STATISTICS: usize = 100_000;
/// Covers the footer and page index of most files, so that they take one read.
const FOOTER_BYTES: usize = 64 << 10;

/// A table's columns with some set of files: those that are stored, or those that a load would leave.
#[derive(Debug, Clone)]
pub enum View {
    Stored(Arc<Snapshot>),
    Proposed(Arc<(TableName, Columns, Vec<DataFile>)>),
}

impl From<Arc<Snapshot>> for View {
    fn from(snapshot: Arc<Snapshot>) -> Self {
        View::Stored(snapshot)
    }
}

impl View {
    pub fn new(table: &Table, files: impl IntoIterator<Item = DataFile>) -> View {
        View::Proposed(Arc::new((table.name.clone(), table.columns.clone(), files.into_iter().collect())))
    }

    pub fn columns(&self) -> &Columns {
        self.parts().1
    }

    fn parts(&self) -> (&TableName, &Columns, &[DataFile]) {
        match self {
            View::Stored(snapshot) => (&snapshot.table.name, &snapshot.table.columns, &snapshot.files),
            View::Proposed(parts) => (&parts.0, &parts.1, &parts.2),
        }
    }
}

/// Whether `*` ends with `dt`. A table with no time has nothing to show there, and one may declare `dt` as its time.
pub fn shows_partition(columns: &Columns) -> bool {
    columns.list.is_empty() || (columns.time.is_some() && columns.named(Partition::COLUMN).is_none())
}

#[derive(Debug)]
pub struct LogTable {
    view: View,
    /// The columns that are read from files. `dt` may follow them in `schema`.
    columns: Vec<Column>,
    schema: TableSchema,
}

impl LogTable {
    pub fn new(view: View) -> LogTable {
        let columns = view.columns().stored();
        let has_partition = view.columns().named(Partition::COLUMN).is_none();
        let partition = has_partition.then(|| Arc::new(Field::new(Partition::COLUMN, DataType::Date32, true)));
        let fields: Vec<_> =
            columns.iter().map(|column| Field::new(&column.name, arrow_type(column.kind), true)).collect();
        let schema = TableSchema::builder(Arc::new(Schema::new(fields)))
            .with_table_partition_cols(Vec::from_iter(partition))
            .build();
        LogTable { view, columns, schema }
    }

    /// Its own, the hidden ones, and `dt`.
    pub fn columns(&self) -> Vec<crate::Column> {
        let partition =
            self.schema.table_partition_cols().iter().map(|field| crate::Column::new(field.name(), Type::Date));
        self.columns
            .iter()
            .map(|column| crate::Column::new(&column.name, column.kind.into()))
            .chain(partition)
            .collect()
    }

    /// The files that can have rows which pass the filters. The counts show in `EXPLAIN ANALYZE`.
    fn prune(&self, filter: Option<Arc<dyn PhysicalExpr>>, source: &ParquetSource) -> Result<Vec<&DataFile>> {
        let (_, own, files) = self.view.parts();
        let predicate =
            filter.and_then(|filter| PruningPredicateBuilder::new().with_file_schema(self.schema()).build(filter));
        let keep = |metric: &'static str, containers: Containers| -> Result<Vec<bool>> {
            let kept = predicate
                .as_ref()
                .map_or_else(|| Ok(vec![true; containers.files.len()]), |predicate| predicate.prune(&containers))?;
            let counts = MetricBuilder::new(source.metrics()).with_type(MetricType::Summary).pruning_metrics(metric, 0);
            counts.add_matched(kept.iter().filter(|kept| **kept).count());
            counts.add_pruned(kept.iter().filter(|kept| !**kept).count());
            Ok(kept)
        };
        let mut files: Vec<_> = files.iter().collect();
        files.sort_by_key(|file| file.partition);
        let partitions: Vec<_> = files.chunk_by(|a, b| a.partition == b.partition).collect();
        let firsts: Vec<_> = partitions.iter().map(|files| files[0]).collect();
        let kept = keep(
            "partitions_pruned",
            Containers { files: &firsts, columns: &self.columns, time: own.time, whole_partitions: true },
        )?;
        let files: Vec<_> =
            partitions.into_iter().zip(kept).filter(|(_, kept)| *kept).flat_map(|(files, _)| files).copied().collect();
        let kept = keep(
            "files_pruned",
            Containers { files: &files, columns: &self.columns, time: own.time, whole_partitions: false },
        )?;
        Ok(files.into_iter().zip(kept).filter(|(_, kept)| *kept).map(|(file, _)| file).collect())
    }
}

#[async_trait]
impl TableProvider for LogTable {
    fn schema(&self) -> SchemaRef {
        self.schema.table_schema().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let runtime = state.runtime_env();
        let readers = CachedParquetFileReaderFactory::new(
            runtime.object_store(store_url()?)?,
            runtime.cache_manager.get_file_metadata_cache(),
        );
        let mut source = ParquetSource::new(self.schema.clone())
            .with_parquet_file_reader_factory(Arc::new(readers))
            .with_metadata_size_hint(FOOTER_BYTES);
        let (ranges, schema) = (implied_ranges(filters, &self.schema()), DFSchema::try_from(self.schema())?);
        let compiled = |filters: &[Expr]| {
            conjunction(filters.to_vec()).map(|filter| state.create_physical_expr(filter, &schema)).transpose()
        };
        // DataFusion adds the filters themselves, to skip row groups and pages by.
        if let Some(ranges) = compiled(&ranges)? {
            source = source.with_predicate(ranges);
        }
        let files = self.prune(compiled(&[filters, &ranges].concat())?, &source)?;

        let wanted = |at: usize| projection.is_none_or(|projection| projection.contains(&at));
        let columns: Vec<_> =
            self.columns.iter().enumerate().map(|(at, column)| wanted(at).then_some(column)).collect();
        let has_partition = !self.schema.table_partition_cols().is_empty();
        let describe = |file: &&DataFile| {
            let partition = Vec::from_iter(has_partition.then_some(ScalarValue::Date32(file.partition.0)));
            let described =
                PartitionedFile::new_from_meta(store::meta(&Warehouse::path(self.view.parts().0, file), file.bytes)?)
                    .with_partition_values(partition);
            // DataFusion's statistics of a partition value say that it is never NULL.
            Ok(
                match files.len() * columns.len() <= MAX_FILE_STATISTICS
                    && (file.partition.0.is_some() || !has_partition)
                {
                    true => described.with_statistics(Arc::new(statistics::of_files(&[file], &columns))),
                    false => described,
                },
            )
        };
        let group = FileGroup::new(files.iter().map(describe).collect::<Result<_>>()?);
        // A plan needs at least one partition, even with no file in it.
        let groups = if group.is_empty() { vec![group] } else { group.split_files(state.config().target_partitions()) };
        let mut total = statistics::of_files(&files, &columns);
        total.column_statistics.resize(self.schema().fields().len(), Default::default());
        let config = FileScanConfigBuilder::new(store_url()?, Arc::new(source))
            .with_file_groups(groups)
            .with_statistics(total)
            .with_projection_indices(projection.cloned())?
            .with_limit(limit);
        Ok(DataSourceExec::from_data_source(config.build()))
    }
}
