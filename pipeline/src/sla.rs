//! SLAs on a run's start, end and duration. Each gets one verdict, which no rerun changes.

use logmill_catalog::pipeline::{Event, Sla};
use logmill_catalog::runs::{Run, State};

use crate::{Moment, Occurrence, Step};

const EVENTS: [(&str, Event, Event); 3] = [
    ("start", Event::StartMet, Event::StartMiss),
    ("end", Event::EndMet, Event::EndMiss),
    ("duration", Event::DurationMet, Event::DurationMiss),
];

impl Moment<'_> {
    /// For start, end and duration, where they are still to be judged.
    pub fn deadlines(&self, Run { state, progress, .. }: &Run) -> [Option<i64>; 3] {
        let Sla { start, end, duration } = self.pipeline.sla;
        let began = progress.started_at.filter(|_| !matches!(state, State::Waiting | State::Ready));
        let limits = [start.zip(Some(progress.due_at)), end.zip(Some(progress.due_at)), duration.zip(began)];
        std::array::from_fn(|at| {
            limits[at].filter(|_| !progress.is_judged[at]).map(|(span, from)| from + span.length())
        })
    }
}

impl Step<'_> {
    /// A miss comes when the deadline has passed, or as soon as it can no longer be met.
    pub(crate) fn judge(&mut self) {
        let Run { state, progress, .. } = self.run.clone();
        let (is_lost, has_succeeded) = (matches!(state, State::Failed | State::TimedOut), state == State::Succeeded);
        let has_started = progress.started_at.is_some();
        let outcomes = [(has_started, is_lost), (has_succeeded, is_lost), (has_succeeded, false)];
        for (at, deadline) in self.moment.deadlines(&self.run).into_iter().enumerate() {
            let ((name, met, missed), (is_reached, is_lost)) = (EVENTS[at], outcomes[at]);
            let (deadline, event) = match deadline {
                _ if matches!(state, State::Skipped | State::Cancelled) => continue,
                Some(deadline) if self.moment.now > deadline => (deadline, missed),
                Some(deadline) if is_reached => (deadline, met),
                Some(deadline) if is_lost => (deadline, missed),
                _ => continue,
            };
            let mut detail = format!(
                "The deadline for its {name} is {}. Its state is {}.",
                self.moment.zone.show(deadline),
                state.word()
            );
            match (&progress.missing, &progress.error) {
                (Some(missing), _) => detail += &format!("\nMissing: {missing}"),
                (_, Some(error)) => detail += &format!("\n{error}"),
                _ => {}
            }
            self.run.progress.is_judged[at] = true;
            self.events.push(Occurrence { event, deadline: Some(deadline), detail });
        }
    }
}
