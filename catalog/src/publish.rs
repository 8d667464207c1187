//! The end of a write: sync, commit, move.

use crate::db::Transaction;
use crate::draft::{Edit, Step, TableStep, changed};
use crate::{
    Alert, Catalog, Directory, Draft, Error, ErrorKind, LoadId, LoadOutcome, Object, Result, Stage, TableId, Value,
};
use crate::{Key, Placement, Update, Warehouse, ledger, now_micros};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CommitId(pub i64);

impl Catalog {
    /// Durable once this returns. Fails with [`ErrorKind::Conflict`] if what the draft builds on has changed.
    pub fn publish(&self, draft: &Draft) -> Result<()> {
        self.commit(draft)?;
        // The commit stands even if a move fails: readers follow the files, and the next writer moves them.
        if draft.touched().next().is_some()
            && let Err(error) = self.db.write_lightly(|tx| self.settle(tx))
        {
            tracing::warn!("the change is committed, but its files are not all in place yet: {error}");
        }
        Ok(())
    }

    /// Records why a load failed. Nothing that it staged is ever published. Its table's channels are told if there is
    /// a statement to `blame`. Returns whether any was.
    pub fn fail(&self, stage: &Stage, outcome: &LoadOutcome, error: &str, blame: Option<&str>) -> Result<bool> {
        if stage.is_trial() {
            return self.discard(stage).map(|()| false);
        }
        self.update(|update| {
            record_assertions(update.tx, stage.load(), outcome)?;
            fail_load(update, stage.load(), error, blame.map(Some))
        })
    }

    /// Forgets a load that has nothing to publish.
    pub fn discard(&self, stage: &Stage) -> Result<()> {
        self.db.write(|tx| tx.execute("delete_load", &[stage.load().0.into()])).map(drop)
    }

    pub(crate) fn commit(&self, draft: &Draft) -> Result<()> {
        draft.stages().try_for_each(|(stage, _)| stage.sync())?;
        self.db.write(|tx| {
            for (name, base) in &draft.bases {
                // This also locks the table's row.
                let key = [name.schema.as_str().into(), name.name.as_str().into(), base.0.into()];
                if tx.execute("hold_table", &key)? != 1 {
                    return Err(changed(name));
                }
            }
            apply(&self.updating(tx)?, draft)
        })
    }
}

/// With a `blame`, whose text may be unknown, a load that is not a run's alerts its table's channels.
pub(crate) fn fail_load(update: &Update, load: LoadId, error: &str, blame: Option<Option<&str>>) -> Result<bool> {
    let now = now_micros();
    let failed = update.tx.query("fail_load", &[load.0.into(), now.into(), error.into()], |row| {
        Ok((row.optional_int(0)?, row.optional_int(1)?, row.text(2)?))
    })?;
    let (Some(text), [(Some(table), None, statement)]) = (blame, &failed[..]) else { return Ok(false) };
    match update.directory()?.find(TableId(*table).oid()) {
        Some((Key::Relation(name), object)) if ["COPY", "INSERT"].contains(&statement.as_str()) => {
            update.notify(object, &Alert::of_failure(name, statement, text, error), now)
        }
        _ => Ok(false),
    }
}

pub(crate) fn apply(update: &Update, draft: &Draft) -> Result<()> {
    let tx = update.tx;
    for step in &draft.steps {
        match &**step {
            Step::Table(step) => {
                change_table(tx, step)?;
                if step.load.is_some() {
                    update.touch(&step.change.table.name, &step.change.touched)?;
                }
            }
            Step::Drop(id) => {
                tx.execute("retire_table_files", &[id.0.into(), new_commit(tx)?.0.into()])?;
                tx.execute("delete_table", &[id.0.into()])?;
                tx.execute("delete_table_columns", &[id.0.into()])?;
                tx.execute("delete_table_partitions", &[id.0.into()])?;
                ledger::clear(tx, *id)?;
            }
        }
    }
    if !draft.objects.is_empty() {
        edit_directory(update, draft)?;
    }
    draft.errands.iter().try_for_each(|errand| errand(update))
}

fn edit_directory(update: &Update, draft: &Draft) -> Result<()> {
    let (tx, version) = (update.tx, update.tx.advance("directory", 1)?);
    tx.execute("delete_directory_changes", &[(version - Directory::KEPT_VERSIONS).into()])?;
    for (key, edit) in &draft.objects {
        tx.execute("insert_directory_change", &[key.row(), vec![version.into()]].concat())?;
        let stored: Option<Object> = tx.query("delete_object", &key.row(), |row| row.json(0))?.pop();
        if stored != edit.before {
            let message = format!("another transaction has changed {key}: run this one again");
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        if let Some(after) = &edit.after {
            tx.execute("insert_object", &[key.row(), vec![Value::json(after)?]].concat())?;
        }
        match stored.filter(|stored| edit.after.as_ref().is_none_or(|after| after.oid != stored.oid)) {
            Some(gone) if gone.pipeline.is_some() => update.forget_pipeline(gone.oid)?,
            Some(gone) if gone.channel.is_some() => {
                _ = tx.execute("delete_channel_notifications", &[gone.oid.into()])?
            }
            _ => {}
        }
    }
    let directory = update.directory()?;
    let drops = |edit: &Edit| edit.before.as_ref().is_some_and(|before| directory.find(before.oid).is_none());
    if draft.objects.values().any(|edit| drops(edit)) {
        return directory.objects().try_for_each(|each| directory.check_references(each));
    }
    let mut edited = draft.objects.iter().filter_map(|(key, edit)| Some((key, edit.after.as_ref()?)));
    edited.try_for_each(|each| directory.check_references(each))
}

fn new_commit(tx: &Transaction) -> Result<CommitId> {
    let commit = tx.advance("commit", 1)?;
    tx.execute("insert_commit", &[commit.into(), now_micros().into()])?;
    Ok(CommitId(commit))
}

/// Each step has a commit id of its own, so that a load is known by the columns that it left.
fn change_table(tx: &Transaction, step: &TableStep) -> Result<()> {
    let (TableStep { id, change, .. }, commit) = (step, new_commit(tx)?);
    let (table, name) = (&change.table, &change.table.name);
    let expect_one = |rows_changed| if rows_changed == 1 { Ok(()) } else { Err(changed(name)) };
    let settings = if step.sets_settings { Value::json(&table.settings)? } else { Value::Null };
    let mut row = vec![id.0.into(), commit.0.into(), settings];
    if step.is_new {
        row.extend([name.schema.as_str().into(), name.name.as_str().into()]);
    }
    expect_one(tx.execute(if step.is_new { "insert_table" } else { "update_table" }, &row)?)?;
    if step.sets_columns {
        tx.execute("insert_columns", &[id.0.into(), commit.0.into(), Value::json(&table.columns)?])?;
    }
    for (partition, placement) in &change.placements {
        let key = [id.0.into(), partition.name().into()];
        match placement {
            None => tx.execute("delete_partition", &key)?,
            Some(Placement { location, format }) => {
                let format = format.as_ref().map_or(Ok(Value::Null), Value::json)?;
                tx.execute("put_partition", &[key, [location.as_deref().into(), format]].concat())?
            }
        };
    }
    let Some((stage, outcome)) = &step.load else { return Ok(()) };
    finish_load(tx, stage.load(), *id, commit, outcome)?;
    for file in &change.retired {
        expect_one(tx.execute("retire_file", &[file.as_str().into(), commit.0.into()])?)?;
    }
    for file in &change.added {
        let row = [
            file.name.as_str().into(),
            id.0.into(),
            Value::Text(file.partition.to_string()),
            Value::Text(Warehouse::path(name, file)),
            file.rows.into(),
            file.bytes.into(),
            file.checksum.as_str().into(),
            Value::json(&file.loads)?,
            Value::json(&file.statistics)?,
            commit.0.into(),
        ];
        tx.execute("insert_file", &row)?;
    }
    ledger::write(tx, *id, stage.load(), &change.ledger)
}

fn finish_load(tx: &Transaction, load: LoadId, table: TableId, commit: CommitId, outcome: &LoadOutcome) -> Result<()> {
    let counts = outcome.counts;
    let row = [
        load.0.into(),
        now_micros().into(),
        table.0.into(),
        commit.0.into(),
        Value::json(&outcome.options)?,
        counts.bytes_read.into(),
        counts.records_read.into(),
        counts.rows_loaded.into(),
        counts.rows_rejected.into(),
        counts.rows_filtered.into(),
        counts.values_misfit.into(),
    ];
    if tx.execute("finish_load", &row)? != 1 {
        return Err(Error::new(ErrorKind::Conflict, format!("load {} lost its lease, and published nothing", load.0)));
    }
    record_assertions(tx, load, outcome)
}

fn record_assertions(tx: &Transaction, load: LoadId, outcome: &LoadOutcome) -> Result<()> {
    for (name, passed) in &outcome.assertions {
        tx.execute("insert_assertion_result", &[load.0.into(), name.as_str().into(), i64::from(*passed).into()])?;
    }
    Ok(())
}
