//! Goes round the finished runs, looking for files that have come late.

use std::time::{Duration, Instant};

use logmill_catalog::Oid;
use logmill_catalog::pipeline::{Event, OnLate, Span};
use logmill_catalog::runs::{Finish, RunInput, Use};
use logmill_pipeline::Moment;

use super::world::{self, World};
use super::{HISTORY, save};
use crate::{Engine, Result};

/// The runs that finished this lately have a round of their own, so that a long history does not hold them up.
const RECENT: i64 = Span::HOUR;
const PAGE: usize = 200;
/// A server rests so many times as long as it has looked.
const REST: u32 = 300;
const TURN: Duration = Duration::from_millis(2);
/// What a request to an object store counts as, which allows two a second.
const REMOTE_COST: Duration = Duration::from_micros(1700);

/// Looks at every finished run once.
pub fn all(engine: &Engine) -> Result<()> {
    let (mut after, now) = ((i64::MIN, Oid(0), 0), engine.now());
    loop {
        let page = engine.catalog().read(|reader| reader.finished_after(after, PAGE))?;
        let Some(&last) = page.last().filter(|_| after.0 <= now) else { return forget(engine) };
        logmill_ingest::parallel::map(&page, |&(_, pipeline, start)| Ok(look(engine, pipeline, start)?))?;
        after = last;
    }
}

fn forget(engine: &Engine) -> Result<()> {
    Ok(engine.catalog().update_lightly(|update| update.forget_history(engine.now() - HISTORY))?)
}

/// Returns how many questions were for an object store.
fn look(engine: &Engine, oid: Oid, start: i64) -> Result<u32> {
    let (directory, run) =
        engine.catalog().read(|reader| -> Result<_> { Ok((reader.directory()?, reader.run(oid, start)?)) })?;
    let Some((declared, run)) = directory.pipeline(oid).zip(run) else { return Ok(0) };
    let (moment, object) = (Moment::new(&directory, declared, engine.now())?, declared.1);
    let is_told = object.notify.values().any(|events| events.contains(&Event::LateIgnored));
    if moment.pipeline.is_suspended
        || moment.pipeline.sources().is_empty()
        || (moment.on_late(&run) == OnLate::Ignore && !is_told)
    {
        return Ok(0);
    }
    let world = World::new(engine, &directory, object.owner);
    // A source that its owner can no longer read fails the next run, and is reported there.
    let late = moment.late(&run, &world, &world).unwrap_or_default();
    let mut step = moment.step(run);
    step.late(&late);
    if step.is_change() {
        let wanted = late.wanted.into_iter().map(|input| RunInput { state: Use::Tried, ..input });
        let inputs: Vec<_> = wanted.chain(late.ignored).collect();
        engine.catalog().update(|update| match save(update, &step)? {
            true => update.put_inputs(&step.run, &[], &inputs).and_then(|()| update.wake(oid)),
            false => Ok(()),
        })?;
    }
    Ok(world.remote_questions.get())
}

/// One way round the runs of some ages.
struct Round {
    ages: std::ops::Range<i64>,
    /// The least time between two beginnings.
    period: i64,
    /// Where it has got to, if it is under way.
    after: Option<Finish>,
    began: i64,
    began_before: i64,
}

impl Round {
    /// Returns what its turn has cost.
    fn turn(&mut self, engine: &Engine) -> Result<Duration> {
        let (now, clock) = (engine.now(), Instant::now());
        if self.after.is_none() && now >= self.began + self.period {
            (self.began_before, self.began) = (self.began, now);
            self.after = Some((now.saturating_sub(self.ages.end), Oid(0), 0));
        }
        let Some(after) = self.after.take() else { return Ok(Duration::ZERO) };
        let (directory, page) = engine
            .catalog()
            .read(|reader| -> Result<_> { Ok((reader.directory()?, reader.finished_after(after, PAGE)?)) })?;
        let mut cost = clock.elapsed();
        for &(finished, oid, start) in &page {
            if finished > self.began - self.ages.start {
                self.after = None;
                return Ok(cost);
            }
            self.after = Some((finished, oid, start));
            let sources = directory.pipeline(oid).map(|(.., pipeline)| pipeline.sources()).unwrap_or_default();
            let is_remote = world::is_remote(&directory, oid);
            // The older a run, the less likely is more data for it.
            let (least, most) = if is_remote { (5 * Span::SECOND, Span::HOUR) } else { (Span::SECOND, Span::MINUTE) };
            let period = ((now - finished) / 20).clamp(least, most);
            if !sources.is_empty() && self.began / period != self.began_before / period {
                let clock = Instant::now();
                let remote = look(engine, oid, start)?;
                cost += if remote > 0 { REMOTE_COST * remote } else { clock.elapsed() };
            }
            if cost > TURN {
                return Ok(cost);
            }
        }
        self.after.take_if(|_| page.len() < PAGE);
        Ok(cost)
    }
}

/// Never returns.
pub fn keep_on(engine: &Engine) {
    let round = |ages, period| Round { ages, period, after: None, began: 0, began_before: 0 };
    let (mut rounds, mut forgot) = ([round(0..RECENT, Span::SECOND), round(RECENT..i64::MAX, Span::MINUTE)], 0);
    loop {
        let mut cost = Duration::ZERO;
        let mut turn = || -> Result<()> {
            for round in &mut rounds {
                cost += round.turn(engine)?;
            }
            if engine.now() > forgot + Span::HOUR {
                forgot = engine.now();
                forget(engine)?;
            }
            Ok(())
        };
        if let Err(error) = turn() {
            tracing::warn!("cannot look for late data: {error}");
            std::thread::sleep(Duration::from_secs(10));
        }
        std::thread::sleep((cost.min(Duration::from_millis(100)) * REST).max(Duration::from_millis(250)));
    }
}
