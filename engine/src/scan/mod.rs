//! A table as DataFusion sees it. Its files come from the metastore, never from a listing.
//!
//! 1. `prune` drops partitions and files by their `statistics`, and by the `ranges` of time that the filters imply.
//! 2. The plan gets a scan (`exec`), and `rules` hand it the steps above it that it can do better.
//! 3. Its threads take the files' blocks in turn (`work`). The `filter` skips a block or picks its rows.
//! 4. Each expression is a `formula`, worked out for distinct values, for `steps` of time, or as a `search` for text.
//! 5. What comes out is rows, only those that may be among the `top` ones, or each block's `totals` to `merge`.
//!
//! Each fast path can be turned off, and is counted (`paths`).

mod exec;
mod filter;
mod formula;
mod input;
mod merge;
mod paths;
mod prune;
mod ranges;
mod rules;
mod search;
mod statistics;
mod steps;
mod top;
mod totals;
mod work;

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_expr::expressions::Column as ColumnAt;
use datafusion::physical_plan::ExecutionPlan;
use logmill_blocks::{Cache, Reader};
use logmill_catalog::{Column, Columns, Files, Partition, Snapshot, Table, TableName, Warehouse};
use logmill_ingest::arrow_type;

use exec::{Output, Scan};
use filter::Filter;
use formula::{BATCH_ROWS, Formula};
use input::Source;
pub use paths::Paths;
pub use ranges::implied_ranges;
pub use rules::{Absorb, Sample};

use crate::Type;
use crate::functions::Function;
use crate::session::Caller;

/// The share of rows that a filter is taken to leave, until it is tried.
const USUAL_SHARE: f64 = 0.2;
/// For each core, where they mostly wait for an object store.
pub const REMOTE_THREADS: usize = 4;

/// A table's columns with some set of files: those that are stored, or those that a load would leave.
#[derive(Debug, Clone)]
pub enum View {
    Stored(Arc<Snapshot>),
    Proposed(Arc<(TableName, Columns, Files)>),
}

impl From<Arc<Snapshot>> for View {
    fn from(snapshot: Arc<Snapshot>) -> Self {
        View::Stored(snapshot)
    }
}

impl View {
    pub fn new(table: &Table, files: Files) -> View {
        View::Proposed(Arc::new((table.name.clone(), table.columns.clone(), files)))
    }

    pub fn columns(&self) -> &Columns {
        self.parts().1
    }

    fn parts(&self) -> (&TableName, &Columns, &Files) {
        match self {
            View::Stored(snapshot) => (&snapshot.table.name, &snapshot.table.columns, &snapshot.files),
            View::Proposed(parts) => (&parts.0, &parts.1, &parts.2),
        }
    }
}

/// Whether `*` ends with `dt`. A table with no time has nothing to show there, and one may declare `dt` as its time.
pub fn shows_partition(columns: &Columns) -> bool {
    columns.derives_day() && (columns.list.is_empty() || columns.time.is_some())
}

/// Whether a scan may work out the expression, for other values than its rows' and more than once.
pub fn may_take(expr: &Expr) -> bool {
    let asks = expr.exists(|part| Ok(Function::called_by(part).is_some_and(|(own, _)| own.subquery.is_some())));
    matches!(asks, Ok(false)) && !expr.is_volatile()
}

#[derive(Debug)]
pub struct LogTable {
    view: View,
    /// The columns that are read from files. `dt` may follow them in `schema`.
    columns: Arc<[Column]>,
    schema: SchemaRef,
    warehouse: Warehouse,
    pub paths: Paths,
}

impl LogTable {
    pub fn new(view: View, caller: &Caller) -> LogTable {
        let columns: Arc<[_]> = view.columns().stored().into();
        let partition = view.columns().derives_day().then(|| Field::new(Partition::COLUMN, DataType::Date32, true));
        let fields = columns.iter().map(|column| Field::new(&column.name, arrow_type(column.kind), true));
        let schema = Arc::new(Schema::new(fields.chain(partition).collect::<Vec<_>>()));
        let (warehouse, paths) = (caller.engine.catalog().warehouse().clone(), Paths::of(caller));
        LogTable { view, columns, schema, warehouse, paths }
    }

    /// Its own, the hidden ones, and `dt`.
    pub fn columns(&self) -> Vec<crate::Column> {
        let partition =
            self.schema.fields()[self.columns.len()..].iter().map(|field| crate::Column::new(field.name(), Type::Date));
        self.columns
            .iter()
            .map(|column| crate::Column::new(&column.name, Type::of_column(column, false)))
            .chain(partition)
            .collect()
    }
}

#[async_trait]
impl TableProvider for LogTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        use TableProviderFilterPushDown::*;
        Ok(filters.iter().map(|filter| if may_take(filter) { Exact } else { Unsupported }).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (name, cache) = (self.view.parts().0, state.config().get_extension::<Cache>().filter(|_| self.paths.cache));
        let source = Source {
            name: name.to_string(),
            columns: self.columns.clone(),
            schema: self.schema(),
            reader: Reader::new(self.warehouse.clone(), name.clone(), cache),
            paths: self.paths,
            counts: Default::default(),
        };
        let (ranges, schema) = (implied_ranges(filters, &self.schema), DFSchema::try_from(self.schema())?);
        let conditions = ranges.iter().chain(filters).map(|filter| state.create_physical_expr(filter.clone(), &schema));
        let conditions = conditions.collect::<Result<Vec<_>>>()?;
        let files = prune::files(&self.view, &conditions, &source)?;

        let wanted = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let value = |&at: &usize| Formula::new(Arc::new(ColumnAt::new(self.schema.field(at).name(), at)), &source);
        let output = Output::Rows(wanted.iter().map(value).collect::<crate::Result<_>>()?);
        let (rows, is_whole) =
            (files.iter().map(|file| file.rows as usize).sum(), filters.is_empty() && limit.is_none());
        let shares = if rows > BATCH_ROWS { files.iter().map(|file| work::shares(file)).sum() } else { 1 };
        let cores = state.config().target_partitions();
        let scan = Scan {
            filter: Arc::new(Filter::new(&conditions, &source)?),
            output: Arc::new(output),
            late: Vec::new(),
            top: None,
            limit,
            statistics: Arc::new(statistics::of_files(
                &files,
                rows,
                wanted.iter().map(|&at| self.columns.get(at).filter(|_| is_whole)),
            )),
            properties: exec::properties(
                Arc::new(self.schema.project(&wanted)?),
                shares.min(if cores > 1 && self.warehouse.is_remote() { cores * REMOTE_THREADS } else { cores }),
            ),
            source: Arc::new(source),
            files: files.into(),
            run: Arc::default(),
        };
        let about = (rows as f64 * if filters.is_empty() { 1.0 } else { USUAL_SHARE }) as usize;
        Ok(Arc::new(if is_whole { scan } else { scan.of_about(about.min(limit.unwrap_or(rows))) }))
    }
}
