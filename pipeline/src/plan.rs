//! One look at a pipeline: which runs to make, and which of the open ones move on.

use std::collections::BTreeSet;
use std::ops::Range;

use logmill_catalog::pipeline::{Cadence, Execution, Input, Span};
use logmill_catalog::runs::{Cause, Run, State};
use logmill_catalog::{ErrorKind, Result};

use crate::calendar::NEVER;
use crate::source::Feed;
use crate::{Calendar, Files, MAX_RUNS, Moment, Step, Tables, Truth, listed};

/// The schedule makes no more runs while this many are unfinished. The latest first needs them all.
const MAX_BACKLOG: usize = 1000;

pub struct Plan<'a> {
    /// One for each run that is open or new, changed or not.
    pub steps: Vec<Step<'a>>,
    pub next_start: Option<i64>,
    /// When time alone gives reason to look again.
    pub look_at: Option<i64>,
}

impl<'a> Moment<'a> {
    /// `ON ARRIVAL` follows its first input that has one. With none, a run starts where the last one ended.
    pub fn calendar(&self) -> Result<Option<Calendar>> {
        if self.pipeline.schedule.cadence != Cadence::Arrival {
            return Calendar::of_schedule(&self.pipeline.schedule);
        }
        for leaf in self.pipeline.leaves() {
            let found = match &leaf.input {
                Input::Sources(names) => {
                    names.first().map(|name| Feed::new(self.directory, name).map(|feed| feed.calendar))
                }
                Input::Table(table) => self.directory.writers(table).next().map(|writer| self.of(writer)?.calendar()),
            };
            if let Some(calendar) = found.transpose()?.flatten() {
                return Ok(Some(calendar));
            }
        }
        Ok(None)
    }

    /// Where the schedule's runs start.
    pub fn starts(&self, calendar: &Calendar) -> Range<i64> {
        let schedule = &self.pipeline.schedule;
        schedule.starting.map_or(-NEVER, |start| calendar.ceiling(start))..schedule.until.unwrap_or(NEVER)
    }

    /// `open` has the runs that are unfinished or stale. None is made that ends after `horizon`.
    pub fn plan(
        &'a self,
        open: Vec<Step<'a>>,
        (next_start, horizon): (Option<i64>, i64),
        files: &dyn Files,
        tables: &dyn Tables,
    ) -> Result<Plan<'a>> {
        let (mut plan, calendar) = (Plan { steps: Vec::new(), next_start, look_at: None }, self.calendar()?);
        let controls = &self.pipeline.controls;
        let (mut waiting, mut backlog) = (0, 0);
        let mut take = |plan: &mut Plan<'a>, mut step: Step<'a>, is_latest: bool| -> Result<bool> {
            let look_at = self.advance(&mut step, is_latest, files, tables)?;
            plan.look_by(look_at);
            if step.run.progress.cause == Cause::Schedule {
                (waiting, backlog) = (waiting + u32::from(step.run.state == State::Waiting), backlog + 1);
            }
            plan.steps.push(step);
            let is_throttled = waiting >= controls.throttle && self.pipeline.schedule.cadence != Cadence::Arrival;
            Ok(!is_throttled && backlog < if controls.execution == Execution::Lifo { MAX_RUNS } else { MAX_BACKLOG })
        };
        let is_arrival = self.pipeline.schedule.cadence == Cadence::Arrival;
        let arrivals = match is_arrival && !self.pipeline.is_suspended {
            true => self.arrivals(calendar.as_ref(), &open, (&mut plan, horizon), files, tables)?,
            false => Vec::new(),
        };
        let last_arrival =
            arrivals.last().map(|last| last.end).into_iter().chain(open.iter().map(|step| step.run.end)).max();
        let is_latest = |end: i64| match &calendar {
            _ if controls.execution != Execution::LastOnly => true,
            Some(calendar) if !is_arrival => calendar.after(end) > horizon || end >= self.starts(calendar).end,
            _ => Some(end) >= last_arrival,
        };
        let mut has_room = true;
        for step in open {
            let is_latest = is_latest(step.run.end);
            has_room = take(&mut plan, step, is_latest)?;
        }
        match (&calendar, next_start) {
            _ if self.pipeline.is_suspended => return Ok(plan),
            (Some(calendar), Some(next)) if !is_arrival => {
                let runs = tables.runs(self.oid, next..calendar.after(horizon.max(next)))?;
                let mut gaps = calendar.gaps(next..self.starts(calendar).end, &runs);
                while let Some(gap) = gaps.next().filter(|_| has_room) {
                    if gap.end > horizon {
                        plan.look_by(Some(gap.end));
                        break;
                    }
                    plan.next_start = Some(gap.end);
                    has_room = take(&mut plan, self.create(gap.clone(), Cause::Schedule), is_latest(gap.end))?;
                }
            }
            _ => {
                let mut arrivals = arrivals.into_iter();
                while let Some(interval) = arrivals.next().filter(|_| has_room) {
                    has_room =
                        take(&mut plan, self.create(interval.clone(), Cause::Schedule), is_latest(interval.end))?;
                }
            }
        }
        // Runs that ended at once have made room for more.
        if !has_room && plan.steps.iter().any(|step| step.run.finished_at.is_some()) {
            plan.look_by(Some(horizon));
        }
        Ok(plan)
    }

    /// Returns when to look at the run again.
    fn advance(&self, step: &mut Step, is_latest: bool, files: &dyn Files, tables: &dyn Tables) -> Result<Option<i64>> {
        if step.run.finished_at.is_some() {
            step.refresh();
        }
        let Run { state, progress, .. } = step.run.clone();
        let (controls, mut look_at) = (&self.pipeline.controls, Vec::new());
        let passed = |limit: Option<Span>, from: i64, look_at: &mut Vec<i64>| {
            look_at.extend(limit.map(|limit| from + limit.length()));
            limit.filter(|limit| self.now >= from + limit.length())
        };
        match state {
            State::Running => {
                let limit = controls.run_timeout.or(controls.timeout).filter(|limit| limit.length() > 0);
                if let Some(limit) = passed(limit, progress.started_at.unwrap_or(self.now), &mut look_at) {
                    step.time_out(format!("it ran for more than {limit}, and was stopped"));
                }
            }
            _ if self.pipeline.is_suspended => {}
            State::Waiting | State::Ready if !is_latest && progress.cause == Cause::Schedule => {
                step.finish(State::Skipped)
            }
            State::Waiting if progress.retry_at.is_some_and(|at| at > self.now) => look_at.extend(progress.retry_at),
            State::Waiting => match self.attempt(&step.run, files, tables) {
                Ok(Err(verdict)) => {
                    step.wait(&verdict.missing);
                    look_at.extend(verdict.look_at);
                    if let Some(limit) = passed(controls.timeout, progress.due_at.max(progress.queued_at), &mut look_at)
                    {
                        step.time_out(format!("it waited {limit} for: {}", listed(&verdict.missing, "; ")));
                    }
                }
                Err(error) if error.kind == ErrorKind::Io => {
                    step.wait(&[error.message]);
                    look_at.push(self.now + 10 * Span::SECOND);
                }
                // An attempt is made, which fails for that reason.
                Ok(Ok(_)) | Err(_) => step.ready(),
            },
            _ => {}
        }
        step.judge();
        look_at.extend(self.deadlines(&step.run).into_iter().flatten().map(|deadline| deadline + 1));
        Ok(look_at.into_iter().min().filter(|_| step.run.finished_at.is_none()))
    }

    /// The intervals that have input and no run.
    fn arrivals(
        &self,
        calendar: Option<&Calendar>,
        open: &[Step],
        (plan, horizon): (&mut Plan, i64),
        files: &dyn Files,
        tables: &dyn Tables,
    ) -> Result<Vec<Range<i64>>> {
        let Some(calendar) = calendar else {
            let is_busy =
                open.iter().any(|step| step.run.progress.cause == Cause::Schedule && step.run.finished_at.is_none());
            return Ok(Vec::from_iter(if is_busy { None } else { self.next_arrival(plan, horizon, files, tables)? }));
        };
        let (starts, mut found) = (self.starts(calendar), BTreeSet::new());
        for leaf in self.pipeline.leaves() {
            for name in leaf.input.sources() {
                found.extend(Feed::new(self.directory, name)?.arrivals(files)?);
            }
            let Input::Table(table) = &leaf.input else { continue };
            for (_, writer, _) in self.directory.writers(table) {
                let runs = tables.runs(writer.oid, starts.clone())?;
                found.extend(runs.iter().filter(|run| run.progress.is_published).map(|run| run.start));
            }
        }
        let runs = tables.runs(self.oid, starts.start..NEVER)?;
        let found: BTreeSet<_> =
            found.into_iter().map(|time| calendar.floor(time)).filter(|start| starts.contains(start)).collect();
        let later = |start: i64| &runs[runs.partition_point(|run| run.end <= start)..];
        Ok(found.into_iter().filter_map(|start| calendar.gaps(start..start + 1, later(start)).next()).collect())
    }

    /// With no calendar: from the end of the last run to now, or to the last row of a table.
    fn next_arrival(
        &self,
        plan: &mut Plan,
        horizon: i64,
        files: &dyn Files,
        tables: &dyn Tables,
    ) -> Result<Option<Range<i64>>> {
        let (schedule, whole) = (&self.pipeline.schedule, |time: i64| time - time.rem_euclid(Span::SECOND));
        let last = tables.runs_before(self.oid, NEVER, 1)?.pop().map(|last| last.end).or(schedule.starting);
        let mut rows: Option<Range<i64>> = None;
        for leaf in self.pipeline.leaves() {
            let Input::Table(table) = &leaf.input else { continue };
            let Some(own) = tables.extent(table)?.filter(|own| Some(own.end) > last) else { continue };
            rows = Some(rows.map_or(own.clone(), |rows| rows.start.min(own.start)..rows.end.max(own.end)));
        }
        let start = last.or(rows.as_ref().map(|rows| whole(rows.start))).unwrap_or(whole(horizon - 1));
        // A row that is dated far ahead must not take the intervals of all that are still to come.
        let interval = start..rows.as_ref().map_or(horizon, |rows| rows.end.min(horizon));
        let ahead = [Some(start + 1), rows.as_ref().map(|rows| rows.end)];
        plan.look_by(ahead.into_iter().flatten().find(|time| *time > horizon));
        if interval.is_empty() || schedule.until.is_some_and(|until| start >= until) {
            return Ok(None);
        }
        let verdict = self.verdict(&self.create(interval.clone(), Cause::Schedule).run, files, tables)?;
        plan.look_by(verdict.look_at);
        let has_news =
            (rows.is_some() && verdict.truth == Truth::True) || self.has_arrivals(&verdict.chosen, tables)?;
        Ok(has_news.then_some(interval))
    }
}

impl Plan<'_> {
    fn look_by(&mut self, time: Option<i64>) {
        self.look_at = self.look_at.into_iter().chain(time).min();
    }
}
