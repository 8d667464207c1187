//! The one way that rows change: stage, assert, publish. A failure at any step publishes nothing and is recorded.

mod copy;
mod filter;
mod insert;
mod report;

use std::sync::Arc;

use logmill_catalog::{Change, LoadOutcome, Snapshot, Stage, TableName};

use crate::assertion::{self, Subject};
use crate::query::Parameters;
use crate::scan::View;
use crate::session::Caller;
use crate::statement::Write;
use crate::{Error, ErrorKind, Notice, Outcome, Result};
pub use copy::replay;
pub use insert::plan as plan_insert;

/// How often a statement starts over because a file was rotated, or the table changed, under it.
const MAX_ATTEMPTS: usize = 3;

/// A change whose files are written, and what to tell the user once it is published.
struct Staged {
    /// Its first `new_files` added files are `staged` to assertions.
    change: Change,
    new_files: usize,
    record: LoadOutcome,
    /// False for a rerun that found nothing new, which the table's own assertions have no say in.
    is_news: bool,
    outcome: Outcome,
}

pub fn run(caller: &Caller, statement: &Write, parameters: &Parameters) -> Result<Outcome> {
    match statement {
        Write::Copy(copy) => copy::run(caller, copy),
        Write::Insert { table, insert } => insert::run(caller, table, insert, parameters),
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
        let Staged { change, new_files, record, is_news, mut outcome } = stage(self.stage, base.as_ref())?;
        self.record = record;

        let own = if is_news { &change.table.settings.assertions[..] } else { &[] };
        let retired: std::collections::HashSet<_> = change.retired.iter().collect();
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
        for assertion in [&assertion::accounting(self.record.counts)].into_iter().chain(own) {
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
        self.caller.engine.catalog().publish(self.stage, base.as_deref(), change, &self.record)?;
        Ok(outcome)
    }
}
