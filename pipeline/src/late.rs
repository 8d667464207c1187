//! What a run takes when it runs, perhaps not for the first time, and what has come since.

use std::collections::{BTreeSet, HashMap, HashSet};

use logmill_catalog::pipeline::{Cadence, Input, Logic, Need, OnLate, Window};
use logmill_catalog::runs::{Cause, Run, RunInput, State, Use};
use logmill_catalog::{Error, ErrorKind, Result};

use crate::calendar::NEVER;
use crate::need::Look;
use crate::source::Feed;
use crate::{Choice, File, Files, Instance, Moment, Presence, Tables, Truth, Verdict, listed};

/// What an attempt is to do.
#[derive(Debug, Clone, PartialEq)]
pub struct Attempt {
    pub chosen: Vec<Choice>,
    /// What it records. Of a source with no time, that is only the files that no other run has had.
    pub inputs: Vec<RunInput>,
    /// It adds to what the run wrote before, and does not replace it.
    pub appends: bool,
    /// Files that the run took before, and that nothing stands in for.
    pub gone: Vec<String>,
}

/// Files that have come or changed since a run finished.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Late {
    pub wanted: Vec<RunInput>,
    pub ignored: Vec<RunInput>,
}

fn input(instance: &Instance, file: &File, state: Use) -> RunInput {
    RunInput {
        state,
        input: instance.source.clone(),
        instance_start: instance.start(),
        path: file.path.clone(),
        bytes: Some(file.bytes),
        stamp: file.stamp.clone(),
    }
}

fn instances(chosen: &[Choice]) -> impl Iterator<Item = &Instance> + Clone {
    chosen.iter().flat_map(|choice| &choice.instances)
}

impl Moment<'_> {
    /// What late data does to a run now.
    pub fn on_late(&self, run: &Run) -> OnLate {
        match self.pipeline.on_late {
            _ if self.pipeline.late_within.is_some_and(|limit| self.now > run.clock_start() + limit.length()) => {
                OnLate::Ignore
            }
            None | Some(OnLate::Append) if self.pipeline.only_copies => OnLate::Append,
            None | Some(OnLate::Append) => OnLate::Rerun,
            Some(other) => other,
        }
    }

    /// What a run would do if it started now, or else why it must wait.
    pub fn attempt(&self, run: &Run, files: &dyn Files, tables: &dyn Tables) -> Result<Result<Attempt, Verdict>> {
        let (look, progress) = (Look { moment: self, run, files, tables }, &run.progress);
        let waiting =
            |missing, look_at| Ok(Err(Verdict { truth: Truth::Waiting, chosen: Vec::new(), missing, look_at }));
        let unsettled =
            if progress.is_published || progress.rerun_id.is_some() { look.unsettled()? } else { Vec::new() };
        if !unsettled.is_empty() {
            return waiting(unsettled, None);
        }
        let mut taken = if progress.is_published { tables.inputs(run)? } else { Vec::new() };
        taken.retain(|each| each.state == Use::Taken && !each.path.is_empty());
        let (kept, pending) = look.kept(&taken)?;
        let appends = progress.is_published
            && progress.cause == Cause::LateData
            && self.pipeline.only_copies
            && self.pipeline.on_late != Some(OnLate::Rerun);
        let chosen = match appends {
            true => kept.clone(),
            // What it took before is being written again, or is out of reach.
            false if !pending.is_empty() => {
                return waiting(
                    pending.iter().map(Instance::shown).collect(),
                    pending.iter().filter_map(Instance::ready_at).min(),
                );
            }
            false => match self.verdict(run, files, tables)? {
                Verdict { truth: Truth::True, chosen, .. } => chosen,
                verdict if !progress.is_published => return Ok(Err(verdict)),
                Verdict { missing, .. } => {
                    return Err(gone(&missing, " Even with FORCE, a rerun needs its WAIT FOR to be met."));
                }
            },
        };
        let gone = look.gone(&taken, &kept, &chosen);
        if !gone.is_empty() && !appends && progress.cause != Cause::Forced {
            return Err(self::gone(&gone, " RERUN … FORCE does without them."));
        }
        let mut inputs = look.unclaimed(&chosen, &taken, Use::Taken)?;
        inputs.extend(chosen.iter().filter_map(|choice| {
            let Input::Table(table) = &choice.input else { return None };
            let (input, instance_start) =
                (table.to_string(), Some(choice.window.start).filter(|start| *start > -NEVER));
            Some(RunInput {
                state: Use::Taken,
                input,
                instance_start,
                path: String::new(),
                bytes: None,
                stamp: String::new(),
            })
        }));
        Ok(Ok(Attempt { chosen, inputs, appends, gone }))
    }

    /// For a run that has finished. One that was never published has late data only if it failed.
    pub fn late(&self, run: &Run, files: &dyn Files, tables: &dyn Tables) -> Result<Late> {
        if run.finished_at.is_none() || !(run.progress.is_published || run.state == State::Failed) {
            return Ok(Late::default());
        }
        let (look, recorded) = (Look { moment: self, run, files, tables }, tables.inputs(run)?);
        let taken: Vec<_> = recorded.iter().filter(|each| each.state == Use::Taken).cloned().collect();
        let (kept, _) = look.kept(&taken)?;
        let has_choice = |need: &Need| !matches!(&need.logic, Logic::Leaf(leaf) if leaf.input.sources().len() == 1);
        let mut fresh = Vec::new();
        if kept.is_empty() || self.pipeline.need.iter().any(has_choice) {
            let verdict = self.verdict(run, files, tables)?;
            fresh.extend(
                verdict
                    .chosen
                    .into_iter()
                    .filter(|choice| verdict.truth == Truth::True && choice.window.start > -NEVER),
            );
        }

        // The files of a source with no time go to the next run if one is made for them, and else to the latest.
        let is_latest = |tables: &dyn Tables| {
            Ok::<_, Error>(tables.runs_before(self.oid, NEVER, 1)?.iter().all(|last| last.start == run.start))
        };
        let has_timeless = instances(&kept).chain(instances(&fresh)).any(|each| each.period.is_none());
        let takes_timeless = has_timeless
            && self.pipeline.schedule.cadence != Cadence::Arrival
            && self.on_late(run) != OnLate::Ignore
            && is_latest(tables)?;
        let mut known: HashSet<_> = recorded.iter().map(|each| (each.path.clone(), each.stamp.clone())).collect();
        let tried: HashSet<_> =
            recorded.iter().filter(|each| each.state == Use::Tried).map(|each| &each.path).collect();
        let mut news = |chosen: &[Choice]| -> Result<Vec<RunInput>> {
            let mut all = look.unclaimed(chosen, &[], Use::Ignored)?;
            all.retain(|each| each.instance_start.is_some() || takes_timeless || tried.contains(&each.path));
            all.retain(|each| known.insert((each.path.clone(), each.stamp.clone())));
            Ok(all)
        };
        let (own, others) = (news(&kept)?, news(&fresh)?);
        Ok(match self.on_late(run) {
            OnLate::Append if run.progress.is_published => Late { wanted: own, ignored: others },
            OnLate::Append | OnLate::Rerun => Late { wanted: [own, others].concat(), ignored: Vec::new() },
            OnLate::Ignore => Late { wanted: Vec::new(), ignored: [own, others].concat() },
        })
    }

    /// Whether a source with no time has files that none of the pipeline's runs has had.
    pub(crate) fn has_arrivals(&self, chosen: &[Choice], tables: &dyn Tables) -> Result<bool> {
        for instance in instances(chosen).filter(|instance| instance.period.is_none()) {
            let known = tables.inputs_from(self.oid, &instance.source)?;
            let known: HashSet<_> = known.iter().map(|each| (&each.path, &each.stamp)).collect();
            if instance.files().iter().any(|file| !known.contains(&(&file.path, &file.stamp))) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn gone(paths: &[String], way_out: &str) -> Error {
    let message = format!("its sources are gone, so the earlier rows were kept: {}.{way_out}", listed(paths, ", "));
    Error::new(ErrorKind::BadData, message)
}

impl Look<'_> {
    /// What the leaves that the run was published with have now, where each period keeps its provider. Also the
    /// instances that it took and that are there but not ready.
    fn kept(&self, taken: &[RunInput]) -> Result<(Vec<Choice>, Vec<Instance>)> {
        let used: HashSet<_> = taken.iter().map(|each| (each.input.as_str(), each.instance_start)).collect();
        let owner = |feeds: &[Feed], start| feeds.iter().position(|feed| used.contains(&(feed.name, start)));
        let (mut chosen, mut pending) = (Vec::new(), Vec::new());
        let mut parts: Vec<_> = self.moment.pipeline.need.iter().map(|need| (need, Vec::new())).collect();
        while let Some((need, mut aliases)) = parts.pop() {
            aliases.extend(need.alias.clone());
            let leaf = match &need.logic {
                Logic::Any(inner) | Logic::All(inner) => {
                    parts.extend(inner.iter().rev().map(|part| (part, aliases.clone())));
                    continue;
                }
                Logic::Leaf(leaf) if self.run.progress.leaves.contains(&leaf.input.to_string()) => leaf,
                Logic::Leaf(_) => continue,
            };
            let is_used = |each: &Instance| used.contains(&(each.source.as_str(), each.start()));
            let (mut instances, others): (Vec<_>, Vec<_>) =
                self.slots(leaf, owner)?.into_iter().flatten().partition(Instance::is_ready);
            // An instance that comes after the latest ones is not late.
            instances.retain(|each| !matches!(leaf.window, Window::Latest(_)) || is_used(each));
            pending.extend(others.into_iter().filter(|each| each.presence != Presence::Absent && is_used(each)));
            let window = self.moment.window(leaf, self.run.interval());
            chosen.push(Choice { input: leaf.input.clone(), window, aliases, instances });
        }
        Ok((chosen, pending))
    }

    /// A file is not missed if it was compressed or rotated, if another source now has its period, or if someone who
    /// asked for a rerun has put new files in its place.
    fn gone(&self, taken: &[RunInput], kept: &[Choice], chosen: &[Choice]) -> Vec<String> {
        let all = instances(kept).chain(instances(chosen));
        let present: BTreeSet<_> = all.clone().flat_map(Instance::files).map(|file| &file.path).collect();
        let before: HashSet<_> = taken.iter().map(|each| &each.path).collect();
        let used: HashSet<_> = taken.iter().map(|each| (&each.input, each.instance_start)).collect();
        let latest: HashSet<_> = chosen
            .iter()
            .filter(|choice| choice.window.start == -NEVER)
            .flat_map(|choice| choice.input.sources())
            .collect();
        let is_asked = self.run.progress.cause != Cause::LateData;
        let stands_in = |&(source, start): &(&String, Option<i64>), other: &Instance| match &other.source == source {
            true => is_asked && other.start() == start && other.files().iter().any(|file| !before.contains(&file.path)),
            false => {
                !used.contains(&(&other.source, other.start()))
                    && !other.files().is_empty()
                    && other.period.as_ref().zip(start).is_none_or(|(period, start)| period.contains(&start))
                    && !self.are_both_wanted(source, &other.source)
            }
        };
        let mut excused = HashMap::new();
        let missed = taken.iter().filter(|&each| {
            let renamed =
                |path: &&String| path.strip_prefix(&each.path).is_some_and(|rest| rest.starts_with(['.', '-']));
            let instance = (&each.input, each.instance_start);
            !present.contains(&each.path)
                && !present
                    .range::<&String, _>(&each.path..)
                    .take_while(|path| path.starts_with(&each.path))
                    .any(renamed)
                && !latest.contains(&each.input)
                && !*excused
                    .entry(instance)
                    .or_insert_with(|| instances(chosen).any(|other| stands_in(&instance, other)))
        });
        Vec::from_iter(missed.map(|each| each.path.clone()).collect::<BTreeSet<_>>())
    }

    /// Whether two sources are joined by `AND`, so that neither stands in for the other.
    fn are_both_wanted(&self, one: &String, other: &String) -> bool {
        let has = |need: &Need, name| need.leaves().iter().any(|leaf| leaf.input.sources().contains(name));
        let mut need = self.moment.pipeline.need.as_ref();
        while let Some(Need { logic: logic @ (Logic::Any(parts) | Logic::All(parts)), .. }) = need {
            need = parts.iter().find(|part| has(part, one) && has(part, other));
            if need.is_none() {
                return matches!(logic, Logic::All(_));
            }
        }
        false
    }

    /// The chosen files, without those of a source with no time that are another run's.
    fn unclaimed(&self, chosen: &[Choice], own: &[RunInput], state: Use) -> Result<Vec<RunInput>> {
        let (own, mut inputs): (HashSet<_>, _) = (own.iter().map(|each| &each.path).collect(), Vec::new());
        for instance in instances(chosen) {
            let known = match instance.period {
                None => self.tables.inputs_from(self.moment.oid, &instance.source)?,
                Some(_) => Vec::new(),
            };
            let taken = known.iter().filter(|each| each.state == Use::Taken);
            let taken: HashSet<_> = taken.map(|each| (&each.path, &each.stamp)).collect();
            let is_own = |file: &&File| own.contains(&file.path) || !taken.contains(&(&file.path, &file.stamp));
            inputs.extend(instance.files().iter().filter(is_own).map(|file| input(instance, file, state)));
        }
        Ok(inputs)
    }
}
