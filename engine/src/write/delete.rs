//! `DELETE`. Each file with rows to delete is replaced by the result of a query for its other rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::Int64Type;
use logmill_catalog::{DataFile, LedgerChange, LoadId, Privilege, Snapshot, SourceId, Stage, TableName};
use logmill_ingest::{Codec, Rewritten, Writer};

use super::remove::record_removal;
use super::{Checks, Staged};
use crate::access::Need;
use crate::bind::{Binder, Bound, Parameters};
use crate::scan::View;
use crate::session::Caller;
use crate::statement::Delete;
use crate::{Error, Outcome, Result, Status, run};

const ORIGIN: [&str; 3] = ["_source", "_load", "_offset"];

/// The count of the rows that a condition deletes tells what they hold, so it takes the right to read them too.
pub fn target(caller: &Caller, delete: &Delete) -> Result<TableName> {
    let table = caller.resolve(&delete.table, Need::Privilege(Privilege::Delete))?;
    if !matches!(*delete.condition, datafusion::sql::sqlparser::ast::Expr::Value(_)) {
        caller.check(&table, Need::Privilege(Privilege::Select))?;
    }
    Ok(table)
}

/// A mistake in the condition is an error in an empty table too.
pub fn bind(base: &Snapshot, delete: &Delete, binder: &mut Binder) -> Result<Bound> {
    binder.matching(View::new(&base.table, Default::default()), &delete.alias, &delete.condition, true, &ORIGIN)
}

pub fn run(caller: &Caller, delete: &Delete, parameters: Parameters) -> Result<Outcome> {
    let table = target(caller, delete)?;
    if caller.transaction().status == Status::Idle {
        return super::change(caller, &table, "DELETE", |stage, base| {
            rewrite(&caller.refreshed()?, delete, parameters, stage, base)
        });
    }
    // Rows that came after the transaction's snapshot must stay.
    let base = caller.rows_of(&table)?;
    super::on_stage(caller, super::open_stage(caller, &table, "DELETE")?, |writing| {
        let staged = rewrite(caller, delete, parameters, &writing.stage, &base)?;
        writing.conclude(Some(&base), staged)
    })
}

fn rewrite(caller: &Caller, delete: &Delete, parameters: Parameters, stage: &Stage, base: &Snapshot) -> Result<Staged> {
    let (columns, ledger, mut binder) =
        (&base.table.columns, caller.ledger(base)?, Binder::new(caller, parameters.clone()));
    bind(base, delete, &mut binder)?;
    if binder.is_volatile() {
        return Err(Error::unsupported("a volatile function, such as random(), in DELETE"));
    }
    let query = |file: &DataFile, is_deleted, names: &[&str], take: &mut dyn FnMut(RecordBatch) -> Result<()>| {
        let rows = View::new(&base.table, [file.clone()].into_iter().collect());
        let bound = Binder::new(caller, parameters.clone()).matching(
            rows,
            &delete.alias,
            &delete.condition,
            is_deleted,
            names,
        )?;
        run::each_batch(caller, &bound.plan, false, take)
    };
    let (mut rewritten, mut change) = (Rewritten::default(), LedgerChange::default());
    for file in base.files.iter() {
        caller.progress.check()?;
        let (mut deleted, mut origins) = (0, BTreeMap::<_, (u64, u64)>::new());
        query(file, true, &ORIGIN, &mut |batch| {
            deleted += batch.num_rows() as u64;
            let [sources, loads, offsets] = [0, 1, 2].map(|at| batch.column(at).as_primitive::<Int64Type>());
            for (row, source) in sources.iter().enumerate().filter_map(|(row, source)| Some((row, source?))) {
                let (rows, last_offset) =
                    origins.entry((SourceId(source), LoadId(loads.value(row)), file.partition.clone())).or_default();
                (*rows, *last_offset) = (*rows + 1, (*last_offset).max(offsets.value(row) as u64));
            }
            Ok(())
        })?;
        origins
            .into_iter()
            .for_each(|(key, (rows, last_offset))| record_removal(&mut change, &ledger, key, rows, last_offset));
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
            let (names, mut writer): (Vec<_>, _) =
                (held.iter().map(|column| column.name.as_str()).collect(), Writer::new(stage, Codec::of(&base.table)?));
            query(file, false, &names, &mut |batch| Ok(writer.append_batch(&held, columns, &batch)?))?;
            rewritten.added.extend(writer.finish()?);
        }
    }
    let tag = format!("DELETE {}", rewritten.rows_removed);
    Ok(Staged::rewriting(base, base.table.clone(), rewritten, change, Checks::OfTheTable, tag))
}
