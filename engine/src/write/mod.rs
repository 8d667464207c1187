//! The one way that rows change: stage, assert, and hand over to the transaction, whose commit publishes. A failure at
//! any step publishes nothing and is recorded.

mod columns;
mod copy;
mod delete;
mod expression;
mod insert;
mod load_data;
mod partitions;
mod receive;
mod remove;
mod report;

use std::ops::Range;
use std::sync::Arc;

use logmill_catalog::{Assertion, Author, Change, Counts, DataFile, Files, Key, LedgerChange, LoadOutcome, Privilege};
use logmill_catalog::{CommitId, Snapshot, Stage, Table, TableId, TableName};
use logmill_ingest::Rewritten;

use crate::access::Need;
use crate::assertion::{self, Subject};
use crate::bind::{Binder, Parameters};
use crate::scan::View;
use crate::session::{Caller, Purpose};
use crate::statement::Write;
use crate::{Engine, Error, ErrorKind, Notice, Outcome, Result};
pub use copy::{DROP_FIELDS, replay};
pub use insert::{Inserting, fill, flush};
pub use partitions::{matching as matching_partitions, one as one_partition, repairs};
pub use receive::copy_in;
pub use remove::{expire, merge, take_back};
pub use report::explanation;

/// Each holds a file open until the commit.
const MAX_LOADS: usize = 1000;

/// A change whose files are written, and what to tell the user once it is published.
struct Staged {
    /// Its first `new_files` added files are `staged` to assertions.
    change: Change,
    new_files: usize,
    /// The added files from here on hold rows that the table had before.
    first_kept: usize,
    /// Whether the pipelines that read the table are to take it in. Not so where rows only make room, by retention,
    /// `TRUNCATE` or `DROP PARTITION`: what was computed from them outlasts them.
    is_news: bool,
    record: LoadOutcome,
    /// The figures of the accounting assertion.
    accounts: Counts,
    checks: Checks,
    /// False for a dry run, and for a change that is none. It then leaves no trace.
    publish: bool,
    outcome: Outcome,
}

/// Which of the table's own assertions have a say.
#[derive(Clone, Copy, PartialEq)]
enum Checks {
    All,
    /// Those that do not read `staged`, for a change that adds no rows.
    OfTheTable,
    None,
}

impl Staged {
    /// A change whose added files hold `rows` new rows.
    fn adding(change: Change, rows: u64, tag: &str) -> Staged {
        let counts = Counts { records_read: rows, rows_loaded: rows, ..Counts::default() };
        Staged {
            new_files: change.added.len(),
            first_kept: change.added.len(),
            is_news: true,
            change,
            record: LoadOutcome { counts, ..LoadOutcome::default() },
            accounts: counts,
            checks: Checks::All,
            publish: true,
            outcome: Outcome::done(tag),
        }
    }

    /// A change that replaces stored files, and accounts for all their rows.
    fn rewriting(
        base: &Snapshot,
        table: Table,
        rewritten: Rewritten,
        ledger: LedgerChange,
        checks: Checks,
        tag: String,
    ) -> Staged {
        let Rewritten { added, retired, rows_removed } = rewritten;
        let records_read = base.files.named(&retired).iter().map(|file| file.rows).sum();
        let counts = Counts { rows_filtered: rows_removed, ..Counts::default() };
        Staged {
            new_files: added.len(),
            first_kept: 0,
            is_news: rows_removed > 0,
            change: Change { added, retired, ledger, ..table.into() },
            record: LoadOutcome { counts, ..LoadOutcome::default() },
            accounts: Counts { records_read, ..counts },
            checks,
            publish: true,
            outcome: Outcome::done(tag),
        }
    }
}

pub fn run(caller: &Caller, statement: &Write, parameters: Parameters) -> Result<Outcome> {
    match statement {
        Write::Copy(copy) => copy::run(caller, copy),
        Write::CopyFrom(copy) => receive::copy_file(caller, copy),
        Write::Insert(insert) => insert::run(caller, insert, parameters),
        Write::Delete(delete) => delete::run(caller, delete, parameters),
        Write::LoadData(load) => load_data::run(caller, load),
        Write::Truncate(names) => {
            let tables = names
                .iter()
                .map(|(name, spec)| Ok((caller.resolve(name, Need::Privilege(Privilege::Truncate))?, spec)));
            let mut tables = tables.collect::<Result<Vec<_>>>()?;
            tables.sort_by(|a, b| a.0.cmp(&b.0));
            for (table, spec) in tables {
                if spec.is_empty() {
                    remove::truncate(caller, &table)?
                } else {
                    partitions::empty(caller, &table, spec)?
                }
            }
            Ok(Outcome::done("TRUNCATE TABLE"))
        }
        Write::Partitions { table, change } => partitions::run(caller, table, change),
        Write::Undo(load) => remove::undo(caller, *load),
        Write::Optimize { table, partition } => crate::upkeep::optimize(caller, table, partition),
        Write::Columns { table, changes } => columns::run(caller, &caller.resolve(table, Need::Owner)?, changes),
    }
}

/// Has the binder learn the types of the statement's parameters.
pub fn describe(caller: &Caller, statement: &Write, binder: &mut Binder) -> Result<()> {
    match statement {
        Write::Insert(insert) => insert::bind(caller, insert, binder).map(drop),
        Write::Delete(delete) => {
            delete::bind(&*caller.table(&delete::target(caller, delete)?)?, delete, binder).map(drop)
        }
        _ => Ok(()),
    }
}

/// A load that has begun, and is recorded in `system.loads` however it ends.
struct Writing<'a> {
    caller: &'a Caller,
    stage: Arc<Stage>,
    /// The assertions' results so far.
    record: LoadOutcome,
}

fn open_stage(caller: &Caller, table: &TableName, statement: &str) -> Result<Arc<Stage>> {
    if caller.transaction().draft.stages().count() >= MAX_LOADS {
        return Err(Error::new(
            ErrorKind::Limit,
            "a transaction can hold at most 1,000 loads and changes: commit more often",
        ));
    }
    let (handle, purpose) = (&caller.backend.handle, caller.backend.purpose);
    let run = if let Purpose::Run(pipeline, start) = purpose { Some((pipeline, start)) } else { None };
    let author = Author { role: handle.role, role_name: &handle.role_name, run, is_trial: purpose == Purpose::Trial };
    Ok(Arc::new(caller.engine.catalog().begin(table, statement, author)?))
}

fn on_stage<T>(caller: &Caller, stage: Arc<Stage>, body: impl FnOnce(&mut Writing) -> Result<T>) -> Result<T> {
    let mut writing = Writing { caller, stage, record: LoadOutcome::default() };
    let result = body(&mut writing);
    match (&result, Arc::strong_count(&writing.stage)) {
        (Err(error), _) => {
            abandon(&caller.engine, writing.stage, &writing.record, &error.message, caller.blame(error).as_deref())
        }
        (Ok(_), 1) => {
            drop(writing);
            caller.engine.catalog().tidy();
        }
        // The transaction has it now.
        (Ok(_), _) => {}
    }
    result
}

/// Records why a load will not be published, and deletes its files. With a statement to `blame`, it raises an alert.
pub fn abandon(engine: &Engine, stage: Arc<Stage>, record: &LoadOutcome, why: &str, blame: Option<&str>) {
    match engine.catalog().fail(&stage, record, why, blame) {
        Ok(has_alerted) => engine.note_alert(has_alerted),
        Err(cause) => tracing::warn!("cannot record why load {} failed: {cause}", stage.load().0),
    }
    drop(stage);
    engine.catalog().tidy();
}

/// For a statement that builds on the latest state of a table that exists.
fn change(
    caller: &Caller,
    table: &TableName,
    statement: &str,
    stage: impl FnOnce(&Stage, &Arc<Snapshot>) -> Result<Staged>,
) -> Result<Outcome> {
    on_stage(caller, open_stage(caller, table, statement)?, |writing| {
        let base = caller.take_turn(table)?.ok_or_else(|| Error::no_table(table))?;
        let staged = stage(&writing.stage, &base)?;
        writing.conclude(Some(&base), staged)
    })
}

/// Adds a change to the transaction. With no `base` it makes the table.
pub fn hand_over(
    caller: &Caller,
    base: Option<&Snapshot>,
    change: Change,
    load: Option<(Arc<Stage>, LoadOutcome)>,
) -> Result<()> {
    let id = match base {
        Some(base) => base.id,
        None => {
            let object = caller.new_relation(&change.table.name)?;
            caller.put(&Key::Relation(change.table.name.clone()), Some(object.clone()));
            object.oid.table()
        }
    };
    caller.transaction().draft.change(id, base, change, load);
    Ok(())
}

/// Runs the assertions on a table whose changes have been moved on top of other transactions'.
pub fn check_again(caller: &Caller, table: &Arc<Snapshot>, added: Vec<DataFile>) -> Result<()> {
    let own = assertions(&table.table, if added.is_empty() { Checks::OfTheTable } else { Checks::All })?;
    let subject = Subject::new(
        caller,
        &table.table.name,
        table.clone().into(),
        View::new(&table.table, added.into_iter().collect()),
    )?;
    judge(&subject, own, &mut LoadOutcome::default()).map(drop)
}

fn assertions(table: &Table, checks: Checks) -> Result<Vec<&Assertion>> {
    let mut own = Vec::new();
    for assertion in table.settings.assertions.iter().filter(|_| checks != Checks::None) {
        if checks == Checks::All || !assertion::reads_staged(assertion)? {
            own.push(assertion);
        }
    }
    Ok(own)
}

/// The warnings, if no assertion fails.
fn judge<'a>(
    subject: &Subject,
    assertions: impl IntoIterator<Item = &'a Assertion>,
    record: &mut LoadOutcome,
) -> Result<Vec<Notice>> {
    let (mut warnings, mut failures) = (Vec::new(), Vec::new());
    for assertion in assertions {
        let violation = subject.violation(assertion)?;
        record.assertions.push((assertion.name.clone(), violation.is_none()));
        if assertion.warn_only { warnings.extend(violation.map(Notice::warning)) } else { failures.extend(violation) }
    }
    match failures.is_empty() {
        true => Ok(warnings),
        false => Err(Error::new(ErrorKind::Assertion, format!("{}. Nothing was published", failures.join("\n")))),
    }
}

/// The times of the rows that a change adds or removes. They are read only if a pipeline is known to need them.
fn touched(caller: &Caller, base: Option<&Snapshot>, change: &Change, first_kept: usize) -> Result<Vec<Range<i64>>> {
    let (retired, table) = (base.map_or(Vec::new(), |base| base.files.named(&change.retired)), &change.table);
    if caller.rights.directory.readers(&table.name).next().is_none() {
        return Ok(Vec::from_iter(logmill_ingest::extent_of(&table.columns, change.added.iter().chain(retired))));
    }
    let (id, commit, table) = (TableId(0), CommitId(0), table.clone());
    let changed = Snapshot { id, commit, table, files: Files::default(), placements: Arc::default() };
    let (new, kept) = change.added.split_at(first_kept);
    Ok(caller.stored(&changed).touched(new, &retired, kept)?)
}

impl Writing<'_> {
    /// Runs the assertions on what is staged, and hands it over.
    fn conclude(&mut self, base: Option<&Snapshot>, staged: Staged) -> Result<Outcome> {
        let Staged { mut change, new_files, first_kept, is_news, record, accounts, checks, publish, mut outcome } =
            staged;
        self.record = record;
        let own = assertions(&change.table, checks)?;
        // The stored files are listed only if an assertion can read them.
        let stored = base.filter(|_| !own.is_empty()).map(|base| &base.files);
        let whole = View::new(&change.table, change.applied_to(stored.unwrap_or(&Files::default())));
        let new = View::new(&change.table, change.added[..new_files].iter().cloned().collect());
        let subject = Subject::new(self.caller, &change.table.name, whole, new)?;
        let accounting = assertion::accounting(accounts);
        outcome.notices.extend(judge(&subject, [&accounting].into_iter().chain(own), &mut self.record)?);

        self.caller.progress.check()?;
        if publish {
            if is_news {
                change.touched = touched(self.caller, base, &change, first_kept)?;
            }
            self.stage.sync()?;
            hand_over(self.caller, base, change, Some((self.stage.clone(), self.record.clone())))?;
        } else {
            self.caller.engine.catalog().discard(&self.stage)?;
        }
        Ok(outcome)
    }
}
