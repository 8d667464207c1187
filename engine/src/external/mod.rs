//! An external table as DataFusion sees it. Its files are listed for each query, so one that was just put there counts.
//!
//! 1. The conditions on partition keys alone are worked out for every partition.
//! 2. The folders of those that pass are listed, with the rights of the table's owner.
//! 3. The files, and parts of large ones, are shared out among the threads of a `scan`.
//! 4. The other conditions pass over row groups and stripes by their bounds (`prune`), and parts by a `probe`.

mod probe;
mod prune;
mod scan;

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use logmill_catalog::{Column, FileFormat, HiveType, Options, Placement, Privilege, Snapshot, Table};
use logmill_ingest::external::{self, Input, Reading};
use logmill_ingest::{Reach, parallel};

use crate::session::Caller;
use crate::{Error, Progress, Result, Type, run};

#[derive(Debug, Clone)]
pub struct ExternalTable {
    name: String,
    /// Those in the files, and then the partition keys.
    columns: Vec<(String, HiveType)>,
    keys: usize,
    schema: SchemaRef,
    properties: Options,
    files: Files,
    progress: Arc<Progress>,
}

#[derive(Debug, Clone)]
enum Files {
    Listed(Arc<Snapshot>, Reach),
    Given(Vec<Arc<File>>),
}

#[derive(Debug)]
pub struct File {
    pub input: Input,
    pub format: Arc<FileFormat>,
    /// Its place among the table's partitions.
    pub partition: usize,
}

pub fn declared<'a>(columns: impl Iterator<Item = &'a Column>) -> Vec<(String, HiveType)> {
    columns.map(|column| (column.name.clone(), column.hive_type())).collect()
}

impl ExternalTable {
    pub fn new(table: Arc<Snapshot>, caller: &Caller) -> Result<ExternalTable> {
        let (columns, reach) = (&table.table.columns, caller.as_owner_of(&table.table.name)?.reach(Privilege::Read));
        let (all, keys) = (declared(columns.shown()), columns.key_columns().count());
        Ok(ExternalTable::of(&table.table, all, keys, Files::Listed(table.clone(), reach), caller))
    }

    /// Files that hold a managed table's columns, without its keys.
    pub fn of_files(table: &Table, files: Vec<Arc<File>>, caller: &Caller) -> ExternalTable {
        ExternalTable::of(table, declared(table.columns.without_keys()), 0, Files::Given(files), caller)
    }

    fn of(
        table: &Table,
        columns: Vec<(String, HiveType)>,
        keys: usize,
        files: Files,
        caller: &Caller,
    ) -> ExternalTable {
        let schema =
            Arc::new(Schema::new(columns.iter().map(|(name, kind)| Type::from(kind).field(name)).collect::<Vec<_>>()));
        let (name, properties) = (table.name.to_string(), table.settings.properties.clone());
        ExternalTable { name, columns, keys, schema, properties, files, progress: caller.progress.clone() }
    }

    pub fn columns(&self) -> Vec<crate::Column> {
        self.columns.iter().map(|(name, kind)| crate::Column::new(name, kind.into())).collect()
    }

    fn first_key(&self) -> usize {
        self.columns.len() - self.keys
    }

    fn plan(&self, projection: Vec<usize>, filters: &[Expr], threads: usize) -> Result<scan::Scan> {
        let (keys, files, pruned) = match &self.files {
            Files::Given(files) => (Vec::new(), files.clone(), 0),
            Files::Listed(table, reach) => {
                let keys = self.key_values(table)?;
                let kept = self.passing(&keys, filters)?;
                let pruned = kept.iter().filter(|kept| !**kept).count();
                (keys, self.list(table, reach, &kept)?, pruned)
            }
        };
        let (pruner, skipped) = prune::pruner(filters, &self.schema);
        let reading = Reading {
            columns: self.columns[..self.first_key()].to_vec(),
            wanted: projection.iter().copied().filter(|at| *at < self.first_key()).collect(),
            properties: self.properties.clone(),
            pruner,
        };
        let schema = Arc::new(self.schema.project(&projection)?);
        let (name, probe) = (self.name.clone(), probe::Probe::new(&reading, filters, &self.schema));
        let source =
            scan::Source { name, reading, probe, projection, keys, files, pruned, skipped, probed: Default::default() };
        Ok(scan::Scan::new(source, schema, threads))
    }

    /// An array for each key, with a value for each partition.
    fn key_values(&self, table: &Snapshot) -> Result<Vec<ArrayRef>> {
        let mut texts = vec![Vec::new(); self.keys];
        for partition in table.placements.keys() {
            texts.iter_mut().zip(partition.values()).for_each(|(texts, value)| texts.push(value));
        }
        let kinds = self.columns[self.first_key()..].iter().map(|(_, kind)| kind);
        texts.into_iter().zip(kinds).map(|(texts, kind)| Ok(external::partition_values(texts, kind)?)).collect()
    }

    fn passing(&self, keys: &[ArrayRef], filters: &[Expr]) -> Result<Vec<bool>> {
        let schema = Arc::new(Schema::new(self.schema.fields()[self.first_key()..].to_vec()));
        let mut kept = vec![true; keys.first().map_or(1, |values| values.len())];
        let options = RecordBatchOptions::new().with_row_count(Some(kept.len()));
        let batch = RecordBatch::try_new_with_options(schema.clone(), keys.to_vec(), &options)?;
        for filter in filters.iter().filter_map(|filter| prune::about(filter, &schema)) {
            // A condition that fails for some partition is left to the rows, of which that may have none.
            let passes = run::compile(unnormalize_col(filter), &schema)
                .and_then(|test| Ok(test.evaluate(&batch)?.into_array(kept.len())?));
            let passes = passes.iter().filter_map(|passes| passes.as_boolean_opt()).flatten();
            kept.iter_mut().zip(passes).for_each(|(kept, passes)| *kept &= passes == Some(true));
        }
        Ok(kept)
    }

    fn list(&self, table: &Snapshot, reach: &Reach, kept: &[bool]) -> Result<Vec<Arc<File>>> {
        let whole = Placement { location: table.table.settings.location.clone(), format: None };
        let usual =
            Arc::new(table.table.settings.format.clone().ok_or_else(|| Error::internal("a table has no format"))?);
        let placements = table.placements.values().chain((self.keys == 0).then_some(&whole)).enumerate();
        let placements: Vec<_> = placements
            .filter(|(at, _)| kept[*at])
            .filter_map(|(at, own)| Some((at, own.location.as_ref()?, &own.format)))
            .collect();
        let is_remote = placements.iter().any(|(_, location, _)| logmill_storage::is_url(location));
        let listed = parallel::map_waiting(&placements, is_remote, |&(partition, location, format)| {
            self.progress.check()?;
            let format = format.clone().map_or_else(|| usual.clone(), Arc::new);
            let file = |input| Arc::new(File { input, format: format.clone(), partition });
            Ok(external::files(location, reach)?.into_iter().map(file).collect::<Vec<_>>())
        });
        Ok(listed?.concat())
    }
}

#[async_trait]
impl TableProvider for ExternalTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::error::Result<Vec<TableProviderFilterPushDown>> {
        use TableProviderFilterPushDown::*;
        Ok(filters.iter().map(|filter| if crate::scan::may_take(filter) { Inexact } else { Unsupported }).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let projection = projection.cloned().unwrap_or_else(|| (0..self.columns.len()).collect());
        let (table, filters, threads) = (self.clone(), filters.to_vec(), state.config().target_partitions());
        let planned = tokio::task::spawn_blocking(move || table.plan(projection, &filters, threads));
        Ok(Arc::new(planned.await.map_err(Error::from)??))
    }
}
