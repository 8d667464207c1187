//! The states of a run, and the events that a change between them raises.

use std::ops::Range;

use logmill_catalog::pipeline::{Cadence, Event, OnLate};
use logmill_catalog::runs::{Cause, Progress, Run, State};

use crate::{Attempt, Late, Moment, listed};

const MAX_ERROR_BYTES: usize = 8000;

#[derive(Debug, Clone, PartialEq)]
pub struct Occurrence {
    pub event: Event,
    /// Of an SLA.
    pub deadline: Option<i64>,
    pub detail: String,
}

/// A change to one run. It is stored only if the run is still as it was `before`.
pub struct Step<'a> {
    pub moment: &'a Moment<'a>,
    pub before: Option<Run>,
    pub run: Run,
    pub events: Vec<Occurrence>,
    /// Of the attempt that it ends.
    pub warnings: Option<String>,
}

impl<'a> Moment<'a> {
    pub fn step(&'a self, run: Run) -> Step<'a> {
        Step { moment: self, before: Some(run.clone()), run, events: Vec::new(), warnings: None }
    }

    /// Makes a run, which waits.
    pub fn create(&'a self, interval: Range<i64>, cause: Cause) -> Step<'a> {
        let progress = Progress {
            created_at: self.now,
            due_at: if self.pipeline.schedule.cadence == Cadence::Arrival { self.now } else { interval.end },
            cause,
            queued_at: self.now,
            is_judged: [cause != Cause::Schedule; 3],
            ..Progress::default()
        };
        let Range { start, end } = interval;
        let run = Run {
            pipeline: self.oid,
            start,
            end,
            state: State::Waiting,
            attempt: 0,
            is_stale: false,
            finished_at: None,
            progress,
        };
        Step { before: None, ..self.step(run) }
    }
}

impl Step<'_> {
    pub fn is_change(&self) -> bool {
        self.before.as_ref() != Some(&self.run) || !self.events.is_empty()
    }

    pub(crate) fn raise(&mut self, event: Event, detail: impl Into<String>) {
        self.events.push(Occurrence { event, deadline: None, detail: detail.into() });
    }

    pub fn wait(&mut self, missing: &[String]) {
        (self.run.state, self.run.progress.missing) = (State::Waiting, Some(listed(missing, "; ")));
    }

    pub(crate) fn ready(&mut self) {
        (self.run.state, self.run.progress.missing, self.run.progress.retry_at) = (State::Ready, None, None);
    }

    pub fn start(&mut self) {
        let Run { state, attempt, is_stale, progress, .. } = &mut self.run;
        (*state, *attempt, *is_stale) = (State::Running, *attempt + 1, false);
        (progress.started_at, progress.error) = (Some(self.moment.now), None);
        self.judge();
    }

    pub fn succeed(&mut self, attempt: &Attempt, summary: &str, warnings: &[String]) {
        self.raise(Event::Succeeded, summary);
        if self.run.progress.is_broken {
            self.raise(Event::Recovered, summary);
        }
        self.warnings = (!warnings.is_empty()).then(|| listed(warnings, "\n"));
        if let Some(warnings) = self.warnings.clone() {
            self.raise(Event::Warned, warnings);
        }
        let progress = &mut self.run.progress;
        (progress.is_published, progress.is_broken) = (true, false);
        progress.leaves = attempt.chosen.iter().map(|choice| choice.input.to_string()).collect();
        self.finish(State::Succeeded);
    }

    /// Only the last of its retries fails the run.
    pub fn fail(&mut self, error: &str) {
        let (controls, progress) = (&self.moment.pipeline.controls, &mut self.run.progress);
        let error = &error[..error.floor_char_boundary(MAX_ERROR_BYTES)];
        (progress.failures, progress.error) = (progress.failures + 1, Some(error.to_owned()));
        if progress.failures > controls.retries {
            self.raise(Event::Failed, error);
            self.finish(State::Failed);
        } else if controls.retry_delay.length() == 0 {
            self.ready();
        } else {
            let at = *progress.retry_at.insert(self.moment.now + controls.retry_delay.length());
            self.wait(&[format!("the time for its retry, {}", self.moment.zone.show(at))]);
        }
    }

    /// Ends an attempt that was not at fault. It does not count against the retries.
    pub fn interrupt(&mut self, why: &str) {
        self.run.progress.error = Some(why.to_owned());
        self.ready();
    }

    pub(crate) fn time_out(&mut self, why: String) {
        self.run.progress.error = Some(why.clone());
        self.raise(Event::TimedOut, why);
        self.finish(State::TimedOut);
    }

    pub(crate) fn finish(&mut self, state: State) {
        (self.run.state, self.run.finished_at, self.run.progress.retry_at) = (state, Some(self.moment.now), None);
        self.run.progress.is_broken |= matches!(state, State::Failed | State::TimedOut);
        self.judge();
        self.run.progress.is_judged = [true; 3];
        self.run.progress.missing.take_if(|_| state != State::TimedOut);
    }

    /// Has it run again. An attempt that is under way can no longer publish.
    pub(crate) fn queue(&mut self, cause: Cause, rerun_id: Option<i64>) {
        let Run { state, is_stale, finished_at, progress, .. } = &mut self.run;
        (*state, *is_stale, *finished_at) = (State::Waiting, false, None);
        (progress.cause, progress.rerun_id, progress.queued_at) = (cause, rerun_id, self.moment.now);
        (progress.failures, progress.retry_at, progress.missing, progress.error) = (0, None, None, None);
    }

    /// A rerun that did not succeed is still owed, so late data does not turn it into an append.
    fn take_late(&mut self) {
        let Progress { cause, rerun_id, .. } = self.run.progress;
        match (self.run.state, cause) {
            (State::Failed | State::TimedOut, Cause::Rerun | Cause::Forced) => self.queue(cause, rerun_id),
            _ => self.queue(Cause::LateData, None),
        }
    }

    pub fn late(&mut self, Late { wanted, ignored }: &Late) {
        if !ignored.is_empty() {
            let paths: Vec<_> = ignored.iter().map(|each| each.path.clone()).collect();
            self.raise(Event::LateIgnored, format!("These files were not loaded: {}", listed(&paths, ", ")));
        }
        if !wanted.is_empty() {
            self.take_late();
        }
    }

    /// For a finished run, one of whose tables has changed.
    pub(crate) fn refresh(&mut self) {
        self.run.is_stale = false;
        match self.moment.on_late(&self.run) {
            _ if !self.run.progress.is_published && self.run.state != State::Failed => {}
            OnLate::Ignore => self.raise(Event::LateIgnored, "A table that it reads has changed since it ran."),
            _ => self.take_late(),
        }
    }
}
