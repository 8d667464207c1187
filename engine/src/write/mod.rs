//! The one way that rows change: stage, assert, publish. A failure at any step publishes nothing and is recorded.

mod columns;
mod copy;
mod delete;
mod expression;
mod insert;
mod remove;
mod report;

use std::collections::HashSet;
use std::sync::Arc;

use logmill_catalog::{Change, Counts, LedgerChange, LoadOutcome, Snapshot, Stage, Table, TableName};
use logmill_ingest::Rewritten;

use crate::assertion::{self, Subject};
use crate::query::Parameters;
use crate::scan::View;
use crate::session::Caller;
use crate::statement::Write;
use crate::{Error, ErrorKind, Notice, Outcome, Result};
pub use copy::{DROP_FIELDS, replay};
pub use delete::plan as plan_delete;
pub use insert::plan as plan_insert;
pub use remove::{expire, optimize};
pub use report::explanation;

/// How often a statement starts over because a file was rotated, or the table changed, under it.
const MAX_ATTEMPTS: usize = 3;

/// A change whose files are written, and what to tell the user once it is published.
struct Staged {
    /// Its first `new_files` added files are `staged` to assertions.
    change: Change,
    new_files: usize,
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
        let names: HashSet<_> = retired.iter().collect();
        let records_read = base.files.iter().filter(|file| names.contains(&file.name)).map(|file| file.rows).sum();
        let counts = Counts { rows_filtered: rows_removed, ..Counts::default() };
        Staged {
            new_files: added.len(),
            change: Change { table, added, retired, ledger },
            record: LoadOutcome { counts, ..LoadOutcome::default() },
            accounts: Counts { records_read, ..counts },
            checks,
            publish: true,
            outcome: Outcome::done(tag),
        }
    }
}

pub fn run(caller: &Caller, statement: &Write, parameters: &Parameters) -> Result<Outcome> {
    match statement {
        Write::Copy(copy) => copy::run(caller, copy),
        Write::Insert { table, insert } => insert::run(caller, table, insert, parameters),
        Write::Delete { table, alias, condition } => delete::run(caller, table, alias, condition, parameters),
        Write::Truncate(table) => remove::truncate(caller, table),
        Write::Undo(load) => remove::undo(caller, *load),
        Write::Optimize { table, partition } => {
            let expired = expire(caller, table)?;
            Ok(optimize(caller, table, *partition, false)?.with(expired))
        }
        Write::Columns { table, changes } => columns::run(caller, table, changes),
    }
}

/// A load that has begun, and is recorded in `system.loads` however it ends.
struct Writing<'a> {
    caller: &'a Caller,
    table: &'a TableName,
    stage: &'a Stage,
    /// The assertions' results so far.
    record: LoadOutcome,
}

fn begin(
    caller: &Caller,
    table: &TableName,
    statement: &str,
    body: impl FnOnce(&mut Writing) -> Result<Outcome>,
) -> Result<Outcome> {
    let catalog = caller.engine.catalog();
    let stage = catalog.begin(table, statement, &caller.role)?;
    let mut writing = Writing { caller, table, stage: &stage, record: LoadOutcome::default() };
    let result = body(&mut writing);
    if let Err(error) = &result
        && let Err(cause) = catalog.fail(&stage, &writing.record, &error.message)
    {
        tracing::warn!("cannot record why load {} failed: {cause}", stage.load().0);
    }
    catalog.end(stage);
    result
}

/// For a statement whose table must exist.
fn change(
    caller: &Caller,
    table: &TableName,
    statement: &str,
    mut stage: impl FnMut(&Stage, &Arc<Snapshot>) -> Result<Staged>,
) -> Result<Outcome> {
    caller.engine.table(table)?;
    begin(caller, table, statement, |writing| {
        writing.publish(|folder, base| stage(folder, base.ok_or_else(|| Error::no_table(table))?))
    })
}

impl Writing<'_> {
    /// Waits for the table, lets `stage` write files on top of what it holds then, and publishes them.
    fn publish(&mut self, mut stage: impl FnMut(&Stage, Option<&Arc<Snapshot>>) -> Result<Staged>) -> Result<Outcome> {
        let _turn = self.caller.lock(self.table)?;
        let mut attempts = 1..;
        loop {
            match self.attempt(&mut stage) {
                Err(error) if error.kind == ErrorKind::Conflict && attempts.next() < Some(MAX_ATTEMPTS) => {}
                result => return result,
            }
        }
    }

    fn attempt(&mut self, stage: &mut impl FnMut(&Stage, Option<&Arc<Snapshot>>) -> Result<Staged>) -> Result<Outcome> {
        let base = self.caller.engine.find_table(self.table)?;
        let Staged { change, new_files, record, accounts, checks, publish, mut outcome } =
            stage(self.stage, base.as_ref())?;
        self.record = record;

        let mut own = Vec::new();
        for assertion in change.table.settings.assertions.iter().filter(|_| checks != Checks::None) {
            if checks == Checks::All || !assertion::tables_read(assertion)?.contains(&assertion::staged()) {
                own.push(assertion);
            }
        }
        let retired: HashSet<_> = change.retired.iter().collect();
        // The stored files are listed only if an assertion can read them.
        let kept = base
            .iter()
            .filter(|_| !own.is_empty())
            .flat_map(|base| &base.files)
            .filter(|file| !retired.contains(&file.name));
        let whole = View::new(&change.table, kept.chain(&change.added).cloned());
        let subject =
            Subject::new(self.table, whole, View::new(&change.table, change.added[..new_files].iter().cloned()));
        let mut failures = Vec::new();
        for assertion in [&assertion::accounting(accounts)].into_iter().chain(own) {
            let violation = subject.violation(self.caller, assertion)?;
            self.record.assertions.push((assertion.name.clone(), violation.is_none()));
            if assertion.warn_only {
                outcome.notices.extend(violation.map(Notice::warning))
            } else {
                failures.extend(violation)
            }
        }
        if !failures.is_empty() {
            return Err(Error::new(ErrorKind::Assertion, format!("{}. Nothing was published", failures.join("\n"))));
        }

        self.caller.progress.check()?;
        let catalog = self.caller.engine.catalog();
        if publish {
            catalog.publish(self.stage, base.as_deref(), change, &self.record)?
        } else {
            catalog.discard(self.stage)?
        }
        Ok(outcome)
    }
}
