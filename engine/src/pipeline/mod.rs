//! Pipelines: their statements, and the work of running them. The rules are in `logmill-pipeline`.
//!
//! 1. `define` stores a source, channel or pipeline, once `body` has found what the pipeline reads and writes.
//! 2. The `scheduler` has each pipeline looked at when its time comes or its input changes (`tend`), through `world`.
//! 3. `attempt` claims a run that is ready, runs its `body`, and publishes its rows with its state.
//! 4. `sweep` finds late files, and `request` runs `RERUN`, `BACKFILL`, `CANCEL` and `EXPLAIN`.
//! 5. `outbox` delivers alerts, which `send` takes to a mail server or a webhook.
//!
//! `trial` is `TEST PIPELINE`, and `show` is `SHOW CREATE`.

mod attempt;
mod body;
mod define;
mod outbox;
mod request;
mod scheduler;
mod send;
mod show;
mod sweep;
mod tend;
mod trial;
mod world;

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use logmill_catalog::pipeline::Span;
use logmill_catalog::runs::State;
use logmill_catalog::{Declared, Key, Object, Oid, Update};
use logmill_pipeline::{Step, Zone};
use logmill_values::time::{self, TimestampTz};

pub use attempt::Finished;
pub use define::before_drop;
pub use show::{declaration, declarations, need_text, schedule_text, target_text};

use crate::access::Rights;
use crate::session::Caller;
use crate::statement::Orchestrate;
use crate::{Column, Engine, Error, ErrorKind, Outcome, Progress, Result, validate};

/// How long the `system` tables show what has happened.
pub const HISTORY: i64 = 90 * Span::DAY;

/// What one process knows of its pipelines.
#[derive(Default)]
pub struct Shared {
    /// The attempts that it is running, by pipeline, start and number.
    attempts: Mutex<HashMap<(Oid, i64, u32), Arc<Progress>>>,
    remote: world::Memory,
    /// One of its statements has put something in the outbox.
    has_alerted: AtomicBool,
    #[cfg(test)]
    clock: Mutex<Option<i64>>,
}

impl Engine {
    /// The time that pipelines go by.
    pub(crate) fn now(&self) -> i64 {
        #[cfg(test)]
        if let Some(now) = *crate::locked(&self.0.pipelines.clock) {
            return now;
        }
        crate::session::now().0
    }
}

pub fn run(caller: &Caller, statement: Orchestrate) -> Result<Outcome> {
    match statement {
        Orchestrate::CreateSource { name, replace, source } => define::source(caller, name, replace, source),
        Orchestrate::CreateChannel { name, replace, channel } => define::channel(caller, name, replace, channel),
        Orchestrate::CreatePipeline { name, replace, clauses } => define::pipeline(caller, name, replace, *clauses),
        Orchestrate::Suspend { scope, is_suspended } => define::suspend(caller, &scope, is_suspended),
        Orchestrate::DropBundle { name, if_exists } => define::drop_bundle(caller, &name, if_exists),
        Orchestrate::Notify { table, channel, events } => define::notify(caller, &table, channel, events),
        Orchestrate::Request(request) => request::run(caller, &request),
        Orchestrate::Explain { name, time } => request::explain(caller, &name, &time),
        Orchestrate::Test(trial) => trial::run(caller, &trial),
    }
}

pub fn columns(statement: &Orchestrate) -> Option<Vec<Column>> {
    match statement {
        Orchestrate::Request(request) => request::columns(request).ok(),
        Orchestrate::Explain { .. } => crate::write::explanation(&[]).ok().as_ref().map(crate::reply::columns_of),
        Orchestrate::Test(_) => Some(validate::columns()),
        _ => None,
    }
}

pub fn bundle_of(pipeline: &str) -> Option<&str> {
    pipeline.split_once('.').map(|(bundle, _)| bundle)
}

/// Its pipelines. A bundle exists while it has any.
pub fn bundle(caller: &Caller, name: &str) -> Result<Vec<Key>> {
    let all = caller.rights.directory.all(Key::Pipeline).map(|(key, _)| key);
    let keys: Vec<_> = all.filter(|key| bundle_of(key.name()) == Some(name)).cloned().collect();
    let missing = || Error::new(ErrorKind::UndefinedObject, format!("bundle \"{name}\" does not exist"));
    if keys.is_empty() { Err(missing()) } else { Ok(keys) }
}

impl Rights {
    /// The runs of a pipeline are shown to those who may read all that it writes. Its errors and files are not.
    pub fn follows(&self, object: &Object) -> bool {
        let reads = |table: &logmill_catalog::TableName| {
            self.directory.get(&Key::Relation(table.clone())).is_some_and(|object| self.reads(table, object))
        };
        self.acts_as(object.owner)
            || object.pipeline.as_ref().is_some_and(|own| !own.writes.is_empty() && own.writes.iter().all(reads))
    }

    fn owned_pipeline(&self, key: &Key) -> Result<Declared<'_>> {
        self.directory.pipeline(self.require_owner(key)?.oid).ok_or_else(|| Error::missing(key))
    }
}

/// A time with no offset is in the pipeline's zone.
fn parse_time(text: &str, zone: Zone, now: i64) -> Result<i64> {
    let context = time::Context { zone: time::Zone::of_setting(zone.name())?, now: TimestampTz(now) };
    let time = Some(TimestampTz::parse(text, &context)?.0).filter(|time| (0..2_900_000 * Span::DAY).contains(time));
    time.ok_or_else(|| Error::sql("22008", format!("'{text}' is not between the years 1970 and 9900")))
}

/// Stores a step with its SLA events and alerts. False if the run has changed since the step began.
fn save(update: &Update, step: &Step) -> logmill_catalog::Result<bool> {
    let (Step { moment, before, run, events, warnings }, now) = (step, step.moment.now);
    let directory = update.directory()?;
    let Some((_, object, _)) = directory.pipeline(run.pipeline) else { return Ok(false) };
    if update.run(run.pipeline, run.start)? != *before {
        return Ok(false);
    }
    update.put_run(before.as_ref(), run, warnings.as_deref(), now)?;
    for event in events {
        if let Some(deadline) = event.deadline {
            update.put_sla_event(run, event.event, deadline, now)?;
        }
        update.notify(object, &moment.alert(run, event), now)?;
    }
    // Those that follow it may have been waiting for this.
    if run.finished_at.is_some()
        || (run.state == State::Waiting && before.as_ref().is_some_and(|before| before.state != run.state))
    {
        moment.pipeline.writes.iter().try_for_each(|table| update.touch(table, &[]))?;
    }
    Ok(true)
}

#[cfg(test)]
mod simulation;
