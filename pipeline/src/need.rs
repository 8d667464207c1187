//! The input logic: whether a run can start, and with which files.

use std::ops::Range;

use logmill_catalog::pipeline::{Input, Leaf, Logic, Need, Window};
use logmill_catalog::runs::{Run, State};
use logmill_catalog::{Result, TableName};

use crate::calendar::NEVER;
use crate::source::Feed;
use crate::{Files, Instance, Moment, Tables};

/// Of one leaf.
pub const MAX_INSTANCES: usize = 100_000;

/// `AND` is the least of its parts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    False,
    Waiting,
    True,
}

/// What a leaf has found.
#[derive(Debug, Clone, PartialEq)]
pub struct Choice {
    pub input: Input,
    pub window: Range<i64>,
    /// Its own, and those of the parts around it.
    pub aliases: Vec<String>,
    /// Those that are ready.
    pub instances: Vec<Instance>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    pub truth: Truth,
    /// What the run takes, if the verdict is true.
    pub chosen: Vec<Choice>,
    /// What was looked for and is not there.
    pub missing: Vec<String>,
    /// When time alone may change it.
    pub look_at: Option<i64>,
}

impl Verdict {
    fn of(truth: Truth) -> Verdict {
        Verdict { truth, chosen: Vec::new(), missing: Vec::new(), look_at: None }
    }

    fn look_by(&mut self, time: Option<i64>) {
        self.look_at = self.look_at.into_iter().chain(time).min();
    }

    /// Takes over what a part lacks.
    fn note(&mut self, part: &mut Verdict) {
        let known: std::collections::HashSet<_> = self.missing.iter().cloned().collect();
        self.missing.extend(part.missing.drain(..).filter(|each| !known.contains(each)));
        self.look_by(part.look_at);
    }
}

/// A run, and what it is judged against.
pub(crate) struct Look<'a> {
    pub moment: &'a Moment<'a>,
    pub run: &'a Run,
    pub files: &'a dyn Files,
    pub tables: &'a dyn Tables,
}

impl Moment<'_> {
    /// Whether a run's inputs are there. One that has been published does not sit out a `WAIT` again.
    pub fn verdict(&self, run: &Run, files: &dyn Files, tables: &dyn Tables) -> Result<Verdict> {
        let look = Look { moment: self, run, files, tables };
        self.pipeline.need.as_ref().map_or(Ok(Verdict::of(Truth::True)), |need| look.need(need))
    }

    /// The time that a leaf covers.
    pub(crate) fn window(&self, leaf: &Leaf, interval: Range<i64>) -> Range<i64> {
        match leaf.window {
            Window::Interval => interval,
            Window::Last(span) => self.zone.before(interval.end, span)..interval.end,
            Window::Latest(_) => -NEVER..interval.end,
        }
    }

    /// The time of a table that a run reads.
    pub fn reach(&self, table: &TableName, interval: Range<i64>) -> Range<i64> {
        let looks_back =
            |leaf: &&Leaf| matches!((&leaf.input, leaf.window), (Input::Table(own), Window::Last(_)) if own == table);
        let starts =
            self.pipeline.leaves().into_iter().filter(looks_back).map(|leaf| self.window(leaf, interval.clone()).start);
        starts.fold(interval.start, i64::min)..interval.end
    }

    /// The intervals within a time that the pipelines which write a table owe it, each with its run if it has one.
    pub(crate) fn deliveries(&self, table: &TableName, time: &Range<i64>, tables: &dyn Tables) -> Result<Vec<Owed>> {
        let mut owed = Vec::new();
        for writer in self.directory.writers(table) {
            let writer = self.of(writer)?;
            let Some(calendar) = writer.calendar()? else { continue };
            let (runs, starts) = (tables.runs(writer.oid, time.clone())?, writer.starts(&calendar));
            let gaps = calendar.gaps(calendar.floor(time.start).max(starts.start)..time.end.min(starts.end), &runs);
            let gaps = gaps.take(MAX_INSTANCES + 1).filter(|gap| gap.end > time.start).map(|gap| (gap.start, false));
            let all = runs.iter().map(|run| (run.start, is_delivered(run))).chain(gaps);
            owed.extend(all.map(|(start, is_delivered)| Owed { writer: writer.name.to_owned(), start, is_delivered }));
        }
        Ok(owed)
    }
}

pub(crate) struct Owed {
    writer: String,
    start: i64,
    is_delivered: bool,
}

/// While a run is to be done again, those that follow it wait.
fn is_delivered(run: &Run) -> bool {
    run.progress.is_published && run.finished_at.is_some() && !run.is_stale
}

impl Look<'_> {
    fn need(&self, Need { logic, alias }: &Need) -> Result<Verdict> {
        let mut verdict = match logic {
            Logic::Leaf(leaf) => self.leaf(leaf)?,
            Logic::All(parts) => {
                let mut all = Verdict::of(Truth::True);
                for part in parts {
                    let mut part = self.need(part)?;
                    if part.truth != Truth::True {
                        all.note(&mut part);
                    }
                    all.truth = all.truth.min(part.truth);
                    all.chosen.extend(part.chosen);
                }
                all
            }
            Logic::Any(parts) => {
                let (mut any, mut parts) = (Verdict::of(Truth::False), parts.iter());
                while let Some(part) = parts.next().filter(|_| any.truth == Truth::False) {
                    let mut part = self.need(part)?;
                    any.note(&mut part);
                    (any.truth, any.chosen) = (part.truth, part.chosen);
                }
                any
            }
        };
        verdict.chosen.iter_mut().for_each(|choice| choice.aliases.extend(alias.clone()));
        Ok(verdict)
    }

    fn leaf(&self, leaf: &Leaf) -> Result<Verdict> {
        let (progress, window) = (&self.run.progress, self.moment.window(leaf, self.run.interval()));
        let (mut verdict, mut instances) = (Verdict::of(Truth::False), Vec::new());
        let present = match &leaf.input {
            // What a published run has read stays present, even if its rows have since been deleted.
            Input::Table(_) if progress.leaves.contains(&leaf.input.to_string()) => 1,
            Input::Table(table) => self.table(table, leaf, &window, &mut verdict.missing)?,
            Input::Sources(_) => {
                for providers in self.slots(leaf, |_, _| None)? {
                    verdict.look_by(providers.iter().filter_map(Instance::ready_at).min());
                    match providers.last().filter(|last| last.is_ready()) {
                        Some(ready) => instances.push(ready.clone()),
                        None => {
                            verdict.missing.push(providers.iter().map(Instance::shown).collect::<Vec<_>>().join(" or "))
                        }
                    }
                }
                instances.len()
            }
        };
        if let Window::Latest(wanted) = leaf.window {
            let lacking = format!(
                "{} of the latest {wanted} instances of {}",
                wanted as usize - present.min(wanted as usize),
                leaf.input
            );
            let is_met =
                present >= wanted as usize || (matches!(leaf.input, Input::Table(_)) && verdict.missing.is_empty());
            verdict.missing = Vec::from_iter((!is_met).then_some(lacking));
        }
        let wait_ends = leaf.wait.filter(|_| !progress.is_published).map(|wait| self.run.clock_start() + wait.length());
        verdict.truth = match wait_ends.filter(|end| *end > self.moment.now) {
            _ if verdict.missing.is_empty() => Truth::True,
            Some(end) => {
                verdict.look_by(Some(end));
                Truth::Waiting
            }
            None if leaf.min.is_some_and(|min| present >= min as usize) => Truth::True,
            None => Truth::False,
        };
        verdict.chosen.push(Choice { input: leaf.input.clone(), window, aliases: Vec::new(), instances });
        Ok(verdict)
    }

    /// For each period of a leaf of sources, its providers up to the first that is ready. If `owner` names one for a
    /// period, only that is looked at.
    pub fn slots(
        &self,
        leaf: &Leaf,
        owner: impl Fn(&[Feed], Option<i64>) -> Option<usize>,
    ) -> Result<Vec<Vec<Instance>>> {
        let feeds = leaf.input.sources().iter().map(|name| Feed::new(self.moment.directory, name));
        let (feeds, window) = (feeds.collect::<Result<Vec<_>>>()?, self.moment.window(leaf, self.run.interval()));
        let (periods, wanted) = match (leaf.window, feeds.first()) {
            (_, None) => return Ok(Vec::new()),
            (Window::Latest(count), Some(Feed { calendar: Some(calendar), .. })) => {
                let mut starts = std::collections::BTreeSet::new();
                for feed in &feeds {
                    starts.extend(feed.arrivals(self.files)?);
                }
                (starts.range(window).rev().map(|&start| Some(start..calendar.after(start))).collect(), count as usize)
            }
            (_, Some(first)) => (first.periods(window, MAX_INSTANCES), usize::MAX),
        };
        let (mut slots, mut ready) = (Vec::new(), 0);
        for period in periods {
            let only = owner(&feeds, period.as_ref().map(|period| period.start));
            let mut providers = Vec::<Instance>::new();
            for feed in only.map_or(&feeds[..], |only| &feeds[only..=only]) {
                if !providers.last().is_some_and(Instance::is_ready) {
                    providers.push(feed.instance(period.clone(), self.files, self.moment.now)?);
                }
            }
            ready += usize::from(providers.last().is_some_and(Instance::is_ready));
            slots.push(providers);
            if ready == wanted {
                break;
            }
        }
        Ok(slots)
    }

    /// Returns how many instances are present.
    fn table(&self, table: &TableName, leaf: &Leaf, window: &Range<i64>, missing: &mut Vec<String>) -> Result<usize> {
        let Moment { directory, zone, .. } = self.moment;
        let owed = match leaf.window {
            Window::Latest(count) if directory.writers(table).next().is_some() => {
                let mut present = 0;
                for (_, writer, _) in directory.writers(table) {
                    let runs =
                        self.tables.runs_before(writer.oid, window.end, MAX_INSTANCES.min(count as usize + 1000))?;
                    present += runs.iter().filter(|run| run.progress.is_published).count();
                }
                missing.extend((present < count as usize).then(|| leaf.input.to_string()));
                return Ok(present);
            }
            _ => self.moment.deliveries(table, window, self.tables)?,
        };
        if owed.is_empty() {
            let has_rows = self.tables.has_rows(table, window.clone())?;
            let lack =
                || format!("rows of table {table} from {} to {}", zone.show(window.start), zone.show(window.end));
            missing.extend((!has_rows).then(lack));
            return Ok(has_rows.into());
        }
        let lacking = owed.iter().filter(|each| !each.is_delivered);
        missing.extend(lacking.map(|each| format!("table {table} from {} for {}", each.writer, zone.show(each.start))));
        Ok(owed.iter().filter(|each| each.is_delivered).count())
    }

    /// The runs that are about to change what this one reads.
    pub fn unsettled(&self) -> Result<Vec<String>> {
        let (Moment { directory, pipeline, zone, .. }, mut found) = (self.moment, Vec::new());
        for table in &pipeline.reads {
            for (name, writer, _) in directory.writers(table) {
                let is_coming = |run: &&Run| match run.state {
                    State::Ready | State::Running => true,
                    _ => run.progress.is_published && !is_delivered(run),
                };
                let runs = self.tables.runs(writer.oid, self.moment.reach(table, self.run.interval()))?;
                found.extend(
                    runs.iter().filter(is_coming).map(|run| format!("the run of {name} for {}", zone.show(run.start))),
                );
            }
        }
        Ok(found)
    }
}
