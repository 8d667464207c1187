//! One attempt at a run: claim it, run its body, and publish its rows with its new state.

use std::collections::BTreeMap;
use std::sync::Arc;

use logmill_catalog::pipeline::Span;
use logmill_catalog::runs::{Cause, Run, RunInput, RunLease, State, Use};
use logmill_catalog::{Key, Oid, TableName, Update};
use logmill_pipeline::{Attempt, Moment, Step};

use super::world::World;
use super::{body, save};
use crate::reply::listed;
use crate::session::{Caller, Purpose};
use crate::statement::{Kind, Write};
use crate::upkeep::retention_micros;
use crate::{Engine, Error, ErrorKind, Progress, Result, Statement, locked, write};

/// So often a run starts over by itself because another transaction came in its way.
const MAX_CONFLICTS: usize = 5;
const MAX_LISTED: usize = 10;

/// A run that has come to an end.
#[derive(Debug, Clone)]
pub struct Finished {
    pub pipeline: String,
    /// In the pipeline's zone.
    pub start: String,
    pub state: &'static str,
    pub error: Option<String>,
}

impl Finished {
    pub(super) fn of(Step { moment, run, .. }: &Step) -> Option<Finished> {
        let (pipeline, start) = (moment.name.to_owned(), moment.zone.show(run.start));
        run.finished_at.map(|_| Finished {
            pipeline,
            start,
            state: run.state.word(),
            error: run.progress.error.clone(),
        })
    }
}

pub enum Worked {
    /// No run can start.
    Idle,
    /// There may be more to do.
    Moved(Option<Finished>),
}

/// Shows that an attempt is alive, to this process and to others.
struct Claim<'a> {
    engine: &'a Engine,
    key: (Oid, i64, u32),
    _lease: RunLease,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        locked(&self.engine.0.pipelines.attempts).remove(&self.key);
    }
}

/// Runs a pipeline's next run, if it has one that can start. `started` is called once that is claimed.
pub fn work(engine: &Engine, oid: Oid, started: impl FnOnce(&Moment)) -> Result<Worked> {
    let (directory, next) = engine.catalog().read(|reader| -> Result<_> {
        let directory = reader.directory()?;
        let controls = directory.pipeline(oid).filter(|(.., own)| !own.is_suspended).map(|(.., own)| &own.controls);
        let next = match controls {
            Some(own) if reader.running(oid)? < own.concurrency => reader.next_ready(oid, own.execution)?,
            _ => None,
        };
        Ok((directory, next))
    })?;
    let Some((declared, run)) = directory.pipeline(oid).zip(next) else { return Ok(Worked::Idle) };
    let (moment, world) =
        (Moment::new(&directory, declared, engine.now())?, World::new(engine, &directory, declared.1.owner));
    let mut step = moment.step(run);
    let attempt = match moment.attempt(&step.run, &world, &world) {
        Ok(Ok(attempt)) => Ok(attempt),
        Ok(Err(verdict)) => {
            step.wait(&verdict.missing);
            engine.catalog().update_lightly(|update| save(update, &step).and_then(|_| update.wake(oid)))?;
            return Ok(Worked::Moved(None));
        }
        Err(error) => Err(Error::from(error)),
    };

    step.start();
    let claim = |update: &Update| {
        let is_current = update.directory()?.pipeline(oid) == Some(declared)
            && update.running(oid)? < declared.2.controls.concurrency;
        if !is_current || !save(update, &step)? {
            return Ok(None);
        }
        let held = || logmill_catalog::Error::new(ErrorKind::Internal, "the lease of a new attempt is held");
        engine.catalog().lease(&step.run)?.ok_or_else(held).map(Some)
    };
    // An alert must not be taken back once it may have been sent.
    let lease =
        if step.events.is_empty() { engine.catalog().update_lightly(claim) } else { engine.catalog().update(claim) };
    let Some(lease) = lease? else { return Ok(Worked::Moved(None)) };
    let (run, progress) = (&step.run, Arc::<Progress>::default());
    let claim = Claim { engine, key: (oid, run.start, run.attempt), _lease: lease };
    locked(&engine.0.pipelines.attempts).insert(claim.key, progress.clone());
    started(&moment);

    let publish = |attempt: &Attempt| {
        let caller =
            Caller::of_pipeline(engine, &world.owner, moment.pipeline, Purpose::Run(oid, run.start), progress.clone())?;
        // A panic fails the run, like any other fault.
        let staged = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| stage(&caller, &moment, run, attempt)));
        let staged = staged.unwrap_or_else(|_| Err(Error::internal("the run panicked")));
        staged.inspect_err(|error| caller.transaction().roll_back(engine, &error.message))?;
        caller.commit()
    };
    let published = attempt.as_ref().map_err(Error::clone).and_then(|attempt| {
        let is_conflict = |error: &Error| matches!(error.kind, ErrorKind::Conflict | ErrorKind::Sql("40P01"));
        let mut tries = (1..MAX_CONFLICTS).map(|_| publish(attempt));
        tries.find(|result| !result.as_ref().is_err_and(is_conflict)).unwrap_or_else(|| publish(attempt))
    });
    let Err(error) = published else {
        let (pipeline, start) = (moment.name.to_owned(), moment.zone.show(run.start));
        return Ok(Worked::Moved(Some(Finished { pipeline, start, state: State::Succeeded.word(), error: None })));
    };
    let tried = attempt.map(|attempt| attempt.inputs).unwrap_or_default();
    let tried: Vec<_> = tried.into_iter().map(|input| RunInput { state: Use::Tried, ..input }).collect();
    let failed = engine.catalog().update(|update| {
        conclude(engine, update, run, |step| {
            step.fail(&error.message);
            update.put_inputs(run, &[], &tried)
        })
    });
    Ok(Worked::Moved(failed?.flatten()))
}

/// Ends an attempt. `None` if the run is no longer that attempt's.
fn conclude(
    engine: &Engine,
    update: &Update,
    claimed: &Run,
    end: impl FnOnce(&mut Step) -> logmill_catalog::Result<()>,
) -> logmill_catalog::Result<Option<Option<Finished>>> {
    let (directory, stored) = (update.directory()?, update.run(claimed.pipeline, claimed.start)?);
    let stored = stored.filter(|run| (run.state, run.attempt) == (State::Running, claimed.attempt));
    let Some((declared, run)) = directory.pipeline(claimed.pipeline).zip(stored) else { return Ok(None) };
    let moment = Moment::new(&directory, declared, engine.now())?;
    let mut step = moment.step(run);
    end(&mut step)?;
    save(update, &step)?;
    if step.run.is_stale || step.run.state == State::Waiting {
        update.wake(moment.oid)?;
    }
    Ok(Some(Finished::of(&step)))
}

/// Leaves all that the attempt publishes in the caller's transaction.
fn stage(caller: &Caller, moment: &Moment, run: &Run, attempt: &Attempt) -> Result<()> {
    let (statements, writes) =
        (body::parse(&moment.pipeline.body, moment.zone, &run.interval())?, &moment.pipeline.writes);
    // In the order of their names, so that two runs never wait for each other.
    if writes.len() > 1 {
        writes.iter().try_for_each(|table| caller.take_turn(table).map(drop))?;
    }
    let mut warnings = Vec::new();
    if !attempt.appends && run.progress.is_published {
        check_unexpired(caller, moment, run)?;
        warnings.extend(take_back(caller, run, &statements)?);
    }
    if !attempt.gone.is_empty() {
        let rows = if attempt.appends { "stay" } else { "were removed" };
        warnings
            .push(format!("these files are gone, and their rows {rows}: {}", listed(&attempt.gone, MAX_LISTED, ", ")));
    }
    let (tags, own) = body::execute(caller, statements, &|names| body::found(caller, &attempt.chosen, names))?;
    warnings.extend(own);

    // Rows with no time belong to the interval of the run that wrote them.
    let fresh = caller.next()?;
    let is_timed = |table: &&TableName| fresh.table(table).is_ok_and(|own| own.table.columns.time.is_some());
    let touched: Vec<_> = writes.iter().filter(|table| !attempt.appends || !is_timed(table)).cloned().collect();
    let (engine, run, attempt, summary) =
        (caller.engine.clone(), run.clone(), attempt.clone(), listed(&tags, MAX_LISTED, ", "));
    caller.transaction().draft.at_commit(move |update| {
        let concluded = conclude(&engine, update, &run, |step| {
            step.succeed(&attempt, &summary, &warnings);
            touched.iter().try_for_each(|table| update.touch(table, &[run.interval()]))?;
            update.put_inputs(&run, if attempt.appends { &[Use::Tried] } else { Use::ALL }, &attempt.inputs)
        });
        let message = "the run was cancelled, stopped or asked for again while this attempt ran";
        concluded?.map(drop).ok_or_else(|| logmill_catalog::Error::new(ErrorKind::Cancelled, message))
    });
    Ok(())
}

/// A summary must not be computed again from what retention has left of its rows.
fn check_unexpired(caller: &Caller, moment: &Moment, run: &Run) -> Result<()> {
    for name in moment.pipeline.reads.iter().filter(|_| run.progress.cause != Cause::Forced) {
        let table = caller.engine.catalog().read(|reader| reader.definition(name))?;
        let limit = table.as_ref().map(retention_micros).transpose()?.flatten().map(|kept| moment.now - kept);
        if limit.is_some_and(|limit| moment.reach(name, run.interval()).start < limit - limit.rem_euclid(Span::DAY)) {
            let message = format!(
                "its rows of {name} are past their retention, so the earlier result was kept. RERUN … FORCE does without them"
            );
            return Err(Error::new(ErrorKind::BadData, message));
        }
    }
    Ok(())
}

/// Removes the rows of the run's earlier attempts. Returns a warning for each table where that undoes a `DELETE`.
fn take_back(caller: &Caller, run: &Run, statements: &[Statement]) -> Result<Vec<String>> {
    let (mut loads, mut warnings) = (BTreeMap::<_, (Vec<_>, bool)>::new(), Vec::new());
    for (table, load, has_lost_rows) in caller.engine.catalog().read(|reader| reader.run_loads(run))? {
        let Some((Key::Relation(name), _)) = caller.rights.directory.find(table.oid()) else { continue };
        let own = loads.entry(name).or_default();
        own.0.push(load);
        own.1 |= has_lost_rows;
    }
    for (table, (mut loads, has_lost_rows)) in loads {
        let deletes =
            |each: &Statement| matches!(&each.kind, Kind::Write(Write::Delete(own)) if own.table.name == table.name);
        if has_lost_rows && !statements.iter().any(deletes) {
            let what = format!("rows that DELETE or retention took out of {table}");
            if run.progress.cause == Cause::LateData {
                return Err(Error::new(
                    ErrorKind::BadData,
                    format!("running it again for late data would bring back {what}: RERUN does so"),
                ));
            }
            warnings.push(format!("{what} were loaded again"));
        }
        loads.sort();
        write::take_back(&caller.next()?, table, &loads)?;
    }
    Ok(warnings)
}
