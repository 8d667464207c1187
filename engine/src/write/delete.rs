//! `DELETE`. Each file with rows to delete is replaced by the result of a query for its other rows.

use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use datafusion::arrow::datatypes::Int64Type;
use datafusion::logical_expr::LogicalPlan;
use futures::TryStreamExt;
use logmill_catalog::{DataFile, LedgerChange, LoadId, Snapshot, SourceId, TableName};
use logmill_ingest::{Codec, Rewritten, Writer};

use super::remove::record_removal;
use super::{Checks, Staged};
use crate::query::{Parameters, Scope};
use crate::scan::View;
use crate::session::Caller;
use crate::statement::parse_query;
use crate::{Engine, Outcome, Result, quote_identifier};

/// The schema of the file being looked at. A subquery that names the table itself sees all of it.
const TARGET: &str = "delete from";

/// `SELECT what FROM one file WHERE condition rest`
fn scope(
    engine: &Engine,
    base: &Snapshot,
    file: Option<&DataFile>,
    [what, alias, condition, rest]: [&str; 4],
) -> Result<Scope> {
    let sql = format!("SELECT {what} FROM \"{TARGET}\".file AS {} WHERE ({condition}) {rest}", quote_identifier(alias));
    let target = TableName { schema: TARGET.to_owned(), name: "file".to_owned() };
    Ok(Scope::of(engine, &parse_query(&sql)?, &[(target, View::new(&base.table, file.cloned()))])?.on_one_core())
}

/// A plan with the statement's parameters.
pub async fn plan(engine: &Engine, base: &Snapshot, alias: &str, condition: &str) -> Result<LogicalPlan> {
    scope(engine, base, None, ["1", alias, condition, ""])?.plan().await
}

pub fn run(
    caller: &Caller,
    table: &TableName,
    alias: &str,
    condition: &str,
    parameters: &Parameters,
) -> Result<Outcome> {
    super::change(caller, table, "DELETE", |stage, base| {
        let (columns, ledger, started) = (&base.table.columns, caller.ledger(base)?, chrono::Utc::now());
        let query =
            |file: Option<&DataFile>, what: &str, rest: &str, take: &mut dyn FnMut(RecordBatch) -> Result<()>| {
                let scope = scope(&caller.engine, base, file, [what, alias, condition, rest])?.started_at(started);
                let mut batches =
                    caller.wait(async { scope.run(parameters.bind(scope.plan().await?)?).await })?.batches;
                while let Some(batch) = caller.wait(batches.try_next())? {
                    take(batch)?;
                }
                Ok::<_, crate::Error>(())
            };
        // A mistake in the condition is an error in an empty table too.
        query(None, "1", "", &mut |_| Ok(()))?;

        let (mut rewritten, mut change) = (Rewritten::default(), LedgerChange::default());
        for file in &base.files {
            caller.progress.check()?;
            let mut deleted = 0;
            query(Some(file), "count(*), _source, _load, max(_offset)", "GROUP BY _source, _load", &mut |groups| {
                let [rows, sources, loads, offsets] =
                    [0, 1, 2, 3].map(|at| groups.column(at).as_primitive::<Int64Type>());
                for at in 0..groups.num_rows() {
                    deleted += rows.value(at) as u64;
                    if sources.is_valid(at) {
                        let key = (SourceId(sources.value(at)), LoadId(loads.value(at)), file.partition);
                        record_removal(&mut change, &ledger, key, rows.value(at) as u64, offsets.value(at) as u64);
                    }
                }
                Ok(())
            })?;
            if deleted == 0 {
                continue;
            }
            rewritten.rows_removed += deleted;
            rewritten.retired.push(file.name.clone());
            if deleted < file.rows {
                caller.stored(base).read_intact(file)?;
                let held: Vec<_> = columns
                    .stored()
                    .into_iter()
                    .filter(|column| file.statistics.contains_key(&column.id))
                    .map(Arc::new)
                    .collect();
                let names: Vec<_> = held.iter().map(|column| quote_identifier(&column.name)).collect();
                let mut writer = Writer::new(stage, Codec::of(&base.table)?);
                query(Some(file), &names.join(", "), "IS NOT TRUE", &mut |batch| {
                    Ok(writer.append_batch(&held, columns.time, &batch)?)
                })?;
                rewritten.added.extend(writer.finish()?);
            }
        }
        let tag = format!("DELETE {}", rewritten.rows_removed);
        Ok(Staged::rewriting(base, base.table.clone(), rewritten, change, Checks::OfTheTable, tag))
    })
}
