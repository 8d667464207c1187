//! One look at a pipeline: makes the runs that are due, moves the open ones on, and stores the result.

use std::collections::BTreeSet;

use logmill_catalog::Oid;
use logmill_catalog::pipeline::{Cadence, Span};
use logmill_catalog::runs::State;
use logmill_ingest::Watch;
use logmill_pipeline::{MAX_RUNS, Moment};

use super::world::{REMOTE_POLL, World};
use super::{Finished, save};
use crate::{Engine, Result, locked};

/// Some changes show in nothing that is watched, such as a grant, or the growth of an old file.
const LOOK_ANYWAY: i64 = 5 * Span::MINUTE;
const MICROS_PER_REMOTE_QUESTION: i64 = 100_000;

#[derive(Default)]
pub struct Tended {
    /// How many runs can start now.
    pub startable: usize,
    pub look_at: Option<i64>,
    pub watches: BTreeSet<Watch>,
    pub finished: Vec<Finished>,
}

/// No run is made that ends after `horizon`, or else after now.
pub fn tend(engine: &Engine, oid: Oid, horizon: Option<i64>) -> Result<Tended> {
    // An attempt that is here already has been claimed, and so is among the runs that are read below.
    let mut own = locked(&engine.0.pipelines.attempts).clone();
    own.retain(|(pipeline, ..), _| *pipeline == oid);
    let (directory, open, next_start) = engine.catalog().read(|reader| -> Result<_> {
        let directory = reader.directory()?;
        let execution = directory.pipeline(oid).map(|(.., pipeline)| pipeline.controls.execution);
        let open = execution.map(|execution| reader.open_runs(oid, execution, 2 * MAX_RUNS)).transpose()?;
        Ok((directory, open.unwrap_or_default(), reader.next_start(oid)?))
    })?;
    let mut tended = Tended::default();
    if let Some(declared) = directory.pipeline(oid) {
        let moment = Moment::new(&directory, declared, engine.now())?;
        let world = World::new(engine, &directory, declared.1.owner);
        let (world, mut steps, mut looks) =
            (if horizon.is_some() { world } else { world.thrifty() }, Vec::new(), Vec::new());
        for run in open {
            let mut step = moment.step(run);
            if step.run.state == State::Running && !own.contains_key(&(oid, step.run.start, step.run.attempt)) {
                match engine.catalog().lease(&step.run)? {
                    Some(_) => step.interrupt("the process stopped before the run was published"),
                    None => looks.push(moment.now + Span::SECOND),
                }
            }
            steps.push(step);
        }
        let plan = moment.plan(steps, (next_start, horizon.unwrap_or(moment.now)), &world, &world)?;

        let changes: Vec<_> = plan.steps.iter().filter(|step| step.is_change()).collect();
        let is_stored = (changes.is_empty() && plan.next_start == next_start)
            || engine.catalog().update(|update| {
                let is_current =
                    update.directory()?.pipeline(oid) == Some(declared) && update.next_start(oid)? == next_start;
                let saved = changes
                    .iter()
                    .filter(|_| is_current)
                    .map(|step| save(update, step))
                    .collect::<Result<Vec<_>, _>>()?;
                if is_current {
                    update.set_next_start(oid, plan.next_start)?;
                }
                Ok(is_current && !saved.contains(&false))
            })?;
        if !is_stored {
            return Ok(Tended { look_at: Some(i64::MIN), ..tended });
        }

        let count = |state| plan.steps.iter().filter(|step| step.run.state == state).count();
        let room = (moment.pipeline.controls.concurrency as usize).saturating_sub(count(State::Running));
        let is_expectant = count(State::Waiting) > 0 || moment.pipeline.schedule.cadence == Cadence::Arrival;
        let remote = i64::from(world.remote_questions.get()) * MICROS_PER_REMOTE_QUESTION;
        let pause = if remote > 0 { remote.clamp(REMOTE_POLL.as_micros() as i64, LOOK_ANYWAY) } else { LOOK_ANYWAY };
        looks.extend(plan.look_at.into_iter().chain(is_expectant.then_some(moment.now + pause)));
        tended = Tended {
            startable: if moment.pipeline.is_suspended { 0 } else { count(State::Ready).min(room) },
            look_at: looks.into_iter().min(),
            watches: if is_expectant { world.watches() } else { BTreeSet::new() },
            finished: changes
                .iter()
                .filter(|step| step.before.as_ref().is_none_or(|run| run.finished_at.is_none()))
                .filter_map(|step| Finished::of(step))
                .collect(),
        };
        for run in plan.steps.iter().map(|step| &step.run).filter(|run| run.state == State::Running) {
            own.remove(&(oid, run.start, run.attempt));
        }
    }
    // These have been cancelled, stopped or asked for again, and could no longer publish.
    own.values().for_each(|progress| progress.cancel());
    Ok(tended)
}
