//! Refuses what could not work, when it is declared.

use std::collections::BTreeSet;

use logmill_catalog::Result;
use logmill_catalog::pipeline::{Cadence, Input, Leaf, Logic, Need, Readiness, Schedule, Source, Span, Window};

use crate::calendar::NEVER;
use crate::need::MAX_INSTANCES;
use crate::source::Feed;
use crate::{Calendar, Moment, Tables, Template, Zone, invalid};

const MAX_LEAVES: usize = 100;
/// Enough to meet the longest interval of a week, a month or a year of months.
const SAMPLED_INTERVALS: usize = 32;

fn check_step(span: Span) -> Result<()> {
    match span {
        _ if span.length() == 0 || span.micros % Span::SECOND != 0 => {
            Err(invalid(format!("EVERY needs a whole number of seconds, and at least one, not {span}")))
        }
        Span { months: 1.., days, micros } if days > 0 || micros > 0 => {
            Err(invalid(format!("EVERY cannot mix months with shorter units, as {span} does")))
        }
        _ => Ok(()),
    }
}

/// Fills in what follows from its template. Returns a warning if `EVERY` is finer than that.
pub fn source(source: &mut Source) -> Result<Option<String>> {
    source.every.map_or(Ok(()), check_step)?;
    source.zone = Zone::named(&source.zone)?.name().to_owned();
    if let Readiness::File(name) = &source.ready
        && (name.is_empty() || name.contains(['/', '*', '?']) || Template::parse(name, None)?.path_fields().is_some())
    {
        return Err(invalid(format!(
            "READY WHEN FILE needs the name of one file in the instance's folder, not '{name}'"
        )));
    }
    let template = Template::parse(&source.template, None)?;
    if template.path_fields().is_some() && source.options.contains_key("path_fields") {
        return Err(invalid("a source takes columns from its path by placeholders or by path_fields, and not by both"));
    }
    let (grain, given) = (template.grain(), source.every);
    source.every = match (grain, given) {
        (Some(grain), Some(every)) if every.length() >= grain.length() => {
            if (grain.months > 0 && every.months % grain.months != 0)
                || every.micros % grain.length() != 0
                || (grain.months > 0 && every.months == 0)
            {
                return Err(invalid(format!(
                    "the location names each {grain}, so EVERY must be a multiple of that, not {every}"
                )));
            }
            return Ok(None);
        }
        _ => grain,
    };
    Ok(given.map(|every| match grain {
        Some(grain) => format!("EVERY {every} is taken as {grain}, as the location has no finer time in it"),
        None => format!("EVERY {every} has no effect, as the location has no time in it"),
    }))
}

/// Gives a schedule with no `STARTING` the interval that is under way as its first. One that replaces another goes on
/// where that has got to. Returns where the next run starts.
pub fn schedule(schedule: &mut Schedule, replaced: Option<(&Schedule, Option<i64>)>, now: i64) -> Result<Option<i64>> {
    if let Cadence::Every(span) = schedule.cadence {
        check_step(span)?;
    }
    let same = replaced.filter(|(old, _)| (&old.cadence, &old.zone) == (&schedule.cadence, &schedule.zone));
    schedule.starting = schedule.starting.or(same.and_then(|(old, _)| old.starting));
    let Some(calendar) = Calendar::of_schedule(schedule)? else { return Ok(None) };
    let reached = replaced.and_then(|(_, next)| next);
    let next = match schedule.starting {
        Some(_) if same.is_some_and(|(old, _)| old.starting == schedule.starting) => reached,
        Some(_) => None,
        None => reached,
    };
    let round = || reached.map_or_else(|| calendar.floor(now), |reached| calendar.ceiling(reached));
    let first = calendar.ceiling(*schedule.starting.get_or_insert_with(round));
    match schedule.until {
        _ if first.abs() >= NEVER || calendar.after(first) >= NEVER => {
            Err(invalid("the cron schedule never comes to pass"))
        }
        Some(until) if until <= first && replaced.is_none() => {
            let [until, first] = [until, first].map(|time| Zone::named(&schedule.zone).map(|zone| zone.show(time)));
            Err(invalid(format!("UNTIL {} leaves no run, as the first would start at {}", until?, first?)))
        }
        _ => Ok(next.or(Some(first))),
    }
}

/// The names that its body can copy from.
pub fn copyable(need: &Need) -> BTreeSet<&String> {
    let mut names = match &need.logic {
        Logic::Any(parts) | Logic::All(parts) => parts.iter().flat_map(copyable).collect(),
        Logic::Leaf(leaf) => BTreeSet::from_iter(leaf.input.sources()),
    };
    if !names.is_empty() {
        names.extend(&need.alias);
    }
    names
}

impl Moment<'_> {
    pub fn check(&self, tables: &dyn Tables) -> Result<()> {
        let (leaves, is_arrival) = (self.pipeline.leaves(), self.pipeline.schedule.cadence == Cadence::Arrival);
        if leaves.len() > MAX_LEAVES {
            return Err(invalid("WAIT FOR can name at most 100 inputs"));
        }
        if is_arrival && leaves.is_empty() {
            return Err(invalid("SCHEDULE ON ARRIVAL needs WAIT FOR, to name what arrives"));
        }
        leaves.into_iter().try_for_each(|leaf| self.check_leaf(leaf, is_arrival, tables))
    }

    fn check_leaf(&self, leaf: &Leaf, is_arrival: bool, tables: &dyn Tables) -> Result<()> {
        let feeds =
            leaf.input.sources().iter().map(|name| Feed::new(self.directory, name)).collect::<Result<Vec<_>>>()?;
        for (at, feed) in feeds.iter().enumerate() {
            let grid =
                |feed: &Feed| (feed.source.every, feed.calendar.as_ref().map(|calendar| calendar.floor(self.now)));
            if grid(feed) != grid(&feeds[0]) {
                return Err(invalid(format!(
                    "COMBINE needs sources with the same instances, and {} and {} differ in EVERY or TIME ZONE",
                    feeds[0].name, feed.name
                )));
            }
            if feeds[..at].iter().any(|other| other.name == feed.name) {
                return Err(invalid(format!("COMBINE names {} twice", feed.name)));
            }
            if let Some(field) =
                feed.template.lacks().filter(|_| is_arrival || matches!(leaf.window, Window::Latest(_)))
            {
                return Err(invalid(format!(
                    "ON ARRIVAL and LATEST read the time from a path, and that of {} has no {{{field}}}",
                    feed.name
                )));
            }
        }
        let calendar = self.calendar()?;
        let first = |calendar: &Calendar| {
            calendar.floor(self.pipeline.schedule.starting.map_or(self.now, |start| calendar.ceiling(start)))
        };
        let intervals: Vec<_> = match &calendar {
            Some(calendar) => calendar.gaps(first(calendar)..NEVER, &[]).take(SAMPLED_INTERVALS).collect(),
            None => Vec::from_iter(Some(self.now - Span::SECOND..self.now)),
        };
        let (min, mut most) = (leaf.min.unwrap_or(0) as usize, 0);
        for window in intervals.into_iter().map(|interval| self.window(leaf, interval)) {
            most = most.max(match (&leaf.input, leaf.window, feeds.first()) {
                (_, Window::Latest(2..), Some(Feed { calendar: None, name, .. })) => {
                    return Err(invalid(format!("{name} has no time in its location, and so only one instance")));
                }
                (_, Window::Latest(count), _) => count as usize,
                (Input::Table(table), ..) => self.deliveries(table, &window, tables)?.len().max(1),
                (.., feed) => feed.map_or(0, |feed| feed.periods(window, MAX_INSTANCES + 1).len()),
            });
            if most > MAX_INSTANCES {
                return Err(invalid(format!("a run can wait for at most 100,000 instances of {}", leaf.input)));
            }
            if most >= min {
                return Ok(());
            }
        }
        Err(invalid(format!("MIN {min} is above the number of instances of {} in a run, which is {most}", leaf.input)))
    }
}
