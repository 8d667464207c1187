//! `RERUN`, `BACKFILL` and `CANCEL`, and `EXPLAIN` of them and of a run.

use std::ops::Range;

use logmill_catalog::Key;
use logmill_catalog::runs::{Cause, State, Use};
use logmill_pipeline::{Affected, Moment, Tables, Verb, graph};

use super::world::World;
use super::{define, parse_time, save};
use crate::builtin::{self, Row, row};
use crate::reply::{counted, listed};
use crate::session::Caller;
use crate::statement::{Request, Scope, Times};
use crate::{Column, Error, ErrorKind, Notice, Outcome, Result, write};

const MAX_LISTED: usize = 10;

pub fn columns(request: &Request) -> Result<Vec<Column>> {
    builtin::declared(match request {
        Request { dry_run: true, .. } => {
            "pipeline text, interval_start timestamptz, interval_end timestamptz, state text, depth int4"
        }
        Request { verb: Verb::Cancel, .. } => "runs int8",
        _ => "rerun_id int8, runs int8",
    })
}

/// The interval that starts at a time.
pub fn interval_for(moment: &Moment, time: &str, tables: &dyn Tables) -> Result<Range<i64>> {
    let start = parse_time(time, moment.zone, moment.now)?;
    let found = moment.interval_at(start, tables)?;
    found.clone().filter(|interval| interval.start == start).ok_or_else(|| {
        let hint = found.map(|own| format!(": the one that holds that time starts at {}", moment.zone.show(own.start)));
        let message =
            format!("no run of {} starts at {}{}", moment.name, moment.zone.show(start), hint.unwrap_or_default());
        Error::new(ErrorKind::UndefinedObject, message)
    })
}

fn affected(caller: &Caller, request: &Request) -> Result<Vec<Affected>> {
    let (directory, now) = (&caller.rights.directory, caller.engine.now());
    let (world, mut runs, mut last) = (World::new(&caller.engine, directory, caller.rights.role), Vec::new(), None);
    for key in define::keys(caller, &request.scope)? {
        let moment = last.insert(Moment::new(directory, caller.rights.owned_pipeline(&key)?, now)?);
        let time = |text| parse_time(text, moment.zone, now);
        let starts = match (&request.times, &request.scope) {
            (Times::For(text), Scope::Pipeline(_)) => {
                interval_for(moment, text, &world).map(|own| own.start..own.start + 1)?
            }
            (Times::For(text), Scope::Bundle(_)) => time(text)?..time(text)? + 1,
            (Times::Between(from, to), _) => time(from)?..time(to)?,
        };
        if starts.is_empty() {
            return Err(Error::new(ErrorKind::InvalidOption, "TO must be after FROM, as it is not included"));
        }
        runs.extend(moment.affected(request.verb, starts, request.failed_only, &world)?);
        logmill_pipeline::check_count(runs.len())?;
    }
    if let Some(moment) = last.filter(|_| request.with_downstream) {
        runs = graph::with_downstream(&moment, request.verb, runs, &world)?;
    }
    runs.sort_by_key(|run| (run.depth, directory.pipeline(run.pipeline).map(|(name, ..)| name), run.interval.start));
    Ok(runs)
}

pub fn run(caller: &Caller, request: &Request) -> Result<Outcome> {
    let (directory, mut runs) = (&caller.rights.directory, affected(caller, request)?);
    let is_foreign = |run: &mut Affected| {
        directory.pipeline(run.pipeline).is_none_or(|(_, object, _)| !caller.rights.acts_as(object.owner))
    };
    let foreign = runs.extract_if(.., is_foreign).count();
    let mut suspended: Vec<_> = runs
        .iter()
        .filter_map(|run| directory.pipeline(run.pipeline))
        .filter(|(.., own)| own.is_suspended)
        .map(|(name, ..)| name)
        .collect();
    suspended.dedup();
    let warnings = [
        (foreign > 0)
            .then(|| format!("left out {} of pipelines that other roles own", counted(foreign, "downstream run"))),
        (!suspended.is_empty() && request.verb != Verb::Cancel)
            .then(|| format!("nothing runs until RESUME in {}", listed(&suspended, MAX_LISTED, ", "))),
        runs.is_empty().then(|| {
            match request.verb {
                _ if request.failed_only => "no run that starts then has failed",
                Verb::Rerun { .. } => "no run starts then: BACKFILL makes those that are missing",
                Verb::Backfill => {
                    "every run that starts then is published, under way or not yet due: RERUN runs them again"
                }
                Verb::Cancel => "no run that starts then is unfinished",
            }
            .to_owned()
        }),
    ];
    let shown = |run: &Affected| {
        let name = directory.pipeline(run.pipeline).map(|(name, ..)| name);
        row![name, run.interval.start, run.interval.end, run.state.map(State::word), run.depth]
    };
    let rows: Vec<Row> = match request.verb {
        _ if request.dry_run => runs.iter().map(shown).collect(),
        verb => {
            let (id, count) = (caller.engine.catalog().reserve_rerun_id()?, runs.len());
            apply_at_commit(caller, verb, id, runs);
            vec![if verb == Verb::Cancel { row![count] } else { row![id, count] }]
        }
    };
    Ok(Outcome::batch(builtin::batch(&columns(request)?, &rows)?)
        .with(warnings.into_iter().flatten().map(Notice::warning)))
}

/// The scheduler may move the runs on meanwhile, so they are read again.
fn apply_at_commit(caller: &Caller, verb: Verb, id: i64, runs: Vec<Affected>) {
    let engine = caller.engine.clone();
    caller.transaction().draft.at_commit(move |update| {
        let directory = update.directory()?;
        for own in runs.chunk_by(|a, b| a.pipeline == b.pipeline) {
            let Some(declared) = directory.pipeline(own[0].pipeline) else { continue };
            let moment = Moment::new(&directory, declared, engine.now())?;
            for Affected { pipeline, interval, .. } in own {
                let stored = update.run(*pipeline, interval.start)?;
                let mut step =
                    stored.map_or_else(|| moment.create(interval.clone(), Cause::Backfill), |run| moment.step(run));
                step.request(verb, id);
                save(update, &step)?;
            }
            update.wake(moment.oid)?;
        }
        Ok(())
    });
}

/// `EXPLAIN PIPELINE`: a run's state, and what it would find if it were looked at now.
pub fn explain(caller: &Caller, name: &str, time: &str) -> Result<Outcome> {
    let (directory, declared) =
        (&caller.rights.directory, caller.rights.owned_pipeline(&Key::Pipeline(name.to_owned()))?);
    let (moment, world) = (
        Moment::new(directory, declared, caller.engine.now())?,
        World::new(&caller.engine, directory, declared.1.owner),
    );
    let (interval, show) = (interval_for(&moment, time, &world)?, |time| moment.zone.show(time));
    let stored = world.runs(moment.oid, interval.clone())?.into_iter().find(|run| run.start == interval.start);
    let run = stored.clone().unwrap_or_else(|| moment.create(interval.clone(), Cause::Schedule).run);
    let is_scheduled = moment.calendar()?.is_some_and(|calendar| moment.starts(&calendar).contains(&interval.start));
    let state = match &stored {
        Some(run) => run.state.word(),
        None if !is_scheduled => "outside the schedule",
        None if interval.end > moment.now => "not yet due",
        None => "not yet made",
    };
    let mut rows = Vec::new();
    let mut add = |item: &str, value: String| rows.push([item.to_owned(), value]);
    add("interval", format!("{} to {}", show(interval.start), show(interval.end)));
    add(
        "state",
        format!("{state}{}", if moment.pipeline.is_suspended { ", and the pipeline is suspended" } else { "" }),
    );
    add("attempts", run.attempt.to_string());
    run.progress.error.iter().for_each(|error| add("error", error.clone()));
    run.progress.retry_at.into_iter().for_each(|time| add("retry at", show(time)));
    for (what, deadline) in ["start by", "end by", "stop running by"].into_iter().zip(moment.deadlines(&run)) {
        deadline.into_iter().for_each(|deadline| add(what, show(deadline)));
    }
    moment.pipeline.need.iter().for_each(|need| add("waits for", super::need_text(need)));
    if run.finished_at.is_some() && run.progress.is_published {
        let taken = world.inputs(&run)?.into_iter().filter(|each| each.state != Use::Tried);
        taken.for_each(|each| add(each.state.word(), if each.path.is_empty() { each.input } else { each.path }));
    } else {
        match moment.attempt(&run, &world, &world) {
            Ok(Ok(attempt)) => {
                add("inputs", "ready".to_owned());
                attempt
                    .inputs
                    .into_iter()
                    .for_each(|each| add("takes", if each.path.is_empty() { each.input } else { each.path }));
            }
            Ok(Err(verdict)) => {
                add("inputs", "not ready".to_owned());
                verdict.look_at.into_iter().for_each(|time| add("looks again at", show(time)));
                verdict.missing.into_iter().for_each(|each| add("missing", each));
            }
            Err(error) => add("inputs", error.message),
        }
    }
    moment.pipeline.writes.iter().for_each(|table| add("writes", table.to_string()));
    Ok(Outcome::batch(write::explanation(&rows)?))
}
