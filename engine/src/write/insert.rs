//! `INSERT`.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::arrow::compute::kernels::cmp::distinct;
use datafusion::arrow::compute::{CastOptions, and, cast, cast_with_options, is_not_null};
use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast;
use futures::TryStreamExt;
use logmill_catalog::{Change, Column, Columns, Counts, LoadId, LoadOutcome, Partition, Snapshot, Table, TableName};
use logmill_ingest::{Codec, Writer, arrow_type};

use super::{Checks, Staged};
use crate::query::{INSERT_TARGET, Parameters, Scope};
use crate::scan::{self, View};
use crate::session::Caller;
use crate::{Engine, Error, ErrorKind, Outcome, Result};

pub fn run(caller: &Caller, name: &TableName, insert: &ast::Insert, parameters: &Parameters) -> Result<Outcome> {
    super::change(caller, name, "INSERT", |stage, base| {
        let (scope, plan) = caller.wait(plan(&caller.engine, base, insert))?;
        let mut batches = caller.wait(scope.run(parameters.bind(plan)?))?.batches;
        let (columns, [load, ..]) = (&base.table.columns, Column::hidden());
        let stored: Vec<_> = columns.list.iter().cloned().chain([load]).map(Arc::new).collect();
        let (mut writer, mut rows) = (Writer::new(stage, Codec::of(&base.table)?), 0);
        while let Some(batch) = caller.wait(batches.try_next())? {
            caller.progress.check()?;
            rows += batch.num_rows() as u64;
            writer.append_batch(&stored, columns.time, &as_stored(&batch, columns, stage.load())?)?;
        }
        let (added, counts) = (writer.finish()?, Counts { records_read: rows, rows_loaded: rows, ..Counts::default() });
        Ok(Staged {
            new_files: added.len(),
            change: Change { table: base.table.clone(), added, retired: Vec::new(), ledger: Default::default() },
            record: LoadOutcome { counts, ..LoadOutcome::default() },
            accounts: counts,
            checks: Checks::All,
            publish: true,
            outcome: Outcome::done(format!("INSERT 0 {rows}")),
        })
    })
}

/// The query that gives the new rows: the table's columns in order, and `dt` after them if the statement supplies it.
pub async fn plan(engine: &Engine, base: &Arc<Snapshot>, insert: &ast::Insert) -> Result<(Scope, LogicalPlan)> {
    // The target gets a name of its own, since the query may read the same table with other columns.
    let target = TableName { schema: INSERT_TARGET.to_owned(), name: base.table.name.name.clone() };
    let name = [&target.schema, &target.name].map(|part| ast::Ident::with_quote('"', part)).to_vec();
    let statement =
        ast::Statement::Insert(ast::Insert { table: ast::TableObject::TableName(name.into()), ..insert.clone() });
    let plan_for = async |table: &Table| -> Result<_> {
        let scope = Scope::of(engine, &statement, &[(target.clone(), View::new(table, []))])?;
        match scope.plan().await? {
            LogicalPlan::Dml(insert) => Ok((scope, Arc::unwrap_or_clone(insert.input))),
            _ => Err(Error::unsupported("this form of INSERT")),
        }
    };
    let mut without_partition = base.table.clone();
    without_partition.columns.time = None;
    match plan_for(&without_partition).await {
        Err(error) if scan::shows_partition(&base.table.columns) => plan_for(&base.table).await.map_err(|_| error),
        planned => planned,
    }
}

fn as_stored(batch: &RecordBatch, columns: &Columns, load: LoadId) -> Result<RecordBatch> {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let typed = |(column, array): (&Column, &ArrayRef)| {
        Ok((column.name.clone(), cast_with_options(array, &arrow_type(column.kind), &strict)?))
    };
    let mut arrays = columns.list.iter().zip(batch.columns()).map(typed).collect::<Result<Vec<_>>>()?;
    if let (Some(time), Some(given)) = (columns.time_column(), batch.columns().get(columns.list.len())) {
        let derived = cast(&batch[time.name.as_str()], &DataType::Date32)?;
        if and(&distinct(given, &derived)?, &is_not_null(given)?)?.true_count() > 0 {
            return Err(Error::new(
                ErrorKind::BadData,
                format!("{} must be the UTC date of {}: leave it out", Partition::COLUMN, time.name),
            ));
        }
    }
    arrays.push(("_load".to_owned(), Arc::new(Int64Array::from_value(load.0, batch.num_rows()))));
    Ok(RecordBatch::try_from_iter(arrays)?)
}
