//! What `RERUN`, `BACKFILL` and `CANCEL` do to a pipeline's runs.

use std::ops::Range;

use logmill_catalog::runs::{Cause, Run, State};
use logmill_catalog::{Error, ErrorKind, Oid, Result};

use crate::{Moment, Step, Tables};

/// That one statement touches.
pub const MAX_RUNS: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verb {
    Rerun { force: bool },
    Backfill,
    Cancel,
}

/// A run that a statement has something to do to.
#[derive(Debug, Clone, PartialEq)]
pub struct Affected {
    pub pipeline: Oid,
    pub interval: Range<i64>,
    /// `None` if it is still to be made.
    pub state: Option<State>,
    /// How many pipelines lie between it and those that the statement names, at most.
    pub depth: usize,
}

pub fn check_count(count: usize) -> Result<()> {
    let message = "one statement can touch at most 100,000 runs: name a shorter time";
    if count > MAX_RUNS { Err(Error::new(ErrorKind::Limit, message)) } else { Ok(()) }
}

impl Verb {
    fn applies_to(self, run: &Run) -> bool {
        match self {
            Verb::Rerun { .. } => true,
            Verb::Backfill => run.finished_at.is_some() && !run.progress.is_published,
            Verb::Cancel => run.finished_at.is_none(),
        }
    }
}

impl Moment<'_> {
    /// Among the runs that start within a time.
    pub fn affected(
        &self,
        verb: Verb,
        starts: Range<i64>,
        failed_only: bool,
        tables: &dyn Tables,
    ) -> Result<Vec<Affected>> {
        let calendar = self.calendar()?;
        let end = calendar.as_ref().map_or(starts.end, |calendar| calendar.after(starts.end));
        let runs = tables.runs(self.oid, starts.start..end)?;
        let has_failed = |run: &Run| matches!(run.state, State::Failed | State::TimedOut);
        let stored = runs
            .iter()
            .filter(|run| starts.contains(&run.start) && verb.applies_to(run) && (!failed_only || has_failed(run)));
        let mut found: Vec<_> = stored.map(|run| (run.interval(), Some(run.state))).collect();
        if let Some(calendar) = calendar.filter(|_| !failed_only && !matches!(verb, Verb::Rerun { .. })) {
            let (all, own) = (calendar.ceiling(starts.start)..starts.end, self.starts(&calendar));
            // Only a backfill reaches outside the schedule, and only a cancellation into the future.
            let starts = if verb == Verb::Backfill { all } else { all.start.max(own.start)..all.end.min(own.end) };
            let gaps = calendar.gaps(starts, &runs).take_while(|gap| verb == Verb::Cancel || gap.end <= self.now);
            found.extend(gaps.take(MAX_RUNS + 1).map(|gap| (gap, None)));
        }
        check_count(found.len())?;
        Ok(found
            .into_iter()
            .map(|(interval, state)| Affected { pipeline: self.oid, interval, state, depth: 0 })
            .collect())
    }

    /// The interval that holds a time: that of a run, or else the calendar's.
    pub fn interval_at(&self, time: i64, tables: &dyn Tables) -> Result<Option<Range<i64>>> {
        let stored = tables.runs(self.oid, time..time + 1)?.pop().map(|run| run.interval());
        Ok(stored.or(self.calendar()?.map(|calendar| calendar.floor(time)..calendar.after(time))))
    }
}

impl Step<'_> {
    pub fn request(&mut self, verb: Verb, id: i64) {
        match verb {
            _ if self.before.is_some() && !verb.applies_to(&self.run) => {}
            Verb::Rerun { force } => self.queue(if force { Cause::Forced } else { Cause::Rerun }, Some(id)),
            Verb::Backfill => self.queue(Cause::Backfill, Some(id)),
            Verb::Cancel => {
                self.run.is_stale = false;
                self.finish(State::Cancelled);
            }
        }
    }
}
