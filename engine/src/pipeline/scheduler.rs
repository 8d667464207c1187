//! Decides which pipeline is looked at next and which runs next. All that it knows, it can learn again from the
//! metastore, so any number of processes may do this at once and be killed at any time.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use logmill_catalog::pipeline::Span;
use logmill_catalog::{Directory, Oid};
use logmill_ingest::Watch;

use super::attempt::{self, Finished, Worked};
use super::tend::{Tended, tend};
use super::{outbox, sweep, world};
use crate::{Engine, Error, Result, locked, run};

const TICK: Duration = Duration::from_millis(200);
/// Folders are checked as often as this share of a core allows, but at least this often.
const WATCH_REST: u32 = 150;
const MAX_WATCH_PAUSE: Duration = Duration::from_millis(1250);
/// Looks at once, at pipelines on disk and again at those that wait for an object store, which may hang.
const LOOKS: [usize; 2] = [2, 16];
/// A pipeline rests so many times as long as its last look took.
const LOOK_REST: u32 = 4;
const PAUSE_AFTER_ERROR: i64 = 10 * Span::SECOND;

enum News {
    Tended(Duration, Result<Tended>),
    /// A run has started that has a limit on its time.
    Timed,
    Worked(Result<Worked>),
}

type Report = (Oid, News);

#[derive(Default)]
struct Slot {
    look_at: Option<i64>,
    rests_until: Option<Instant>,
    watches: BTreeSet<Watch>,
    /// Which of `LOOKS` it is using.
    lane: Option<usize>,
    /// Its places in the queue.
    queued: usize,
}

struct Scheduler<'a> {
    engine: &'a Engine,
    /// Set if it does what was due at this time, and no more.
    horizon: Option<i64>,
    directory: Arc<Directory>,
    slots: HashMap<Oid, Slot>,
    /// The pipelines by when to look at them.
    agenda: BTreeSet<(i64, Oid)>,
    queue: VecDeque<Oid>,
    looking: [usize; 2],
    working: usize,
    wake_mark: i64,
    watch_at: Instant,
    news: (Sender<Report>, Receiver<Report>),
}

impl Engine {
    /// Runs pipelines and delivers their alerts, from now until the process ends.
    pub fn start_scheduler(&self) -> Result<()> {
        let jobs: [fn(&Engine); 3] = [schedule, sweep::keep_on, outbox::keep_on];
        for job in jobs {
            let engine = self.clone();
            run::workers()?.spawn_blocking(move || job(&engine));
        }
        Ok(())
    }

    /// Does all that is due, and what follows from it, and tries once to deliver each alert. It blocks. `finished` is
    /// told of each run that ends. Returns why any alerts are still undelivered.
    pub fn run_due(&self, mut finished: impl FnMut(Finished)) -> Result<Vec<String>> {
        let mut scheduler = Scheduler::new(self, Some(self.now()))?;
        let mut outcome = sweep::all(self);
        loop {
            if let Err(error) = scheduler.start() {
                outcome = outcome.and(Err(error));
            }
            if scheduler.working + scheduler.looking.iter().sum::<usize>() == 0 {
                let undelivered = outbox::deliver_all(self);
                return outcome.and(undelivered);
            }
            scheduler.wait(&mut finished, &mut |error| outcome = outcome.clone().and(Err(error)));
        }
    }
}

fn schedule(engine: &Engine) {
    let mut complain = |error: Error| tracing::warn!("the scheduler failed, and tries again: {error}");
    loop {
        let Err(error) = Scheduler::new(engine, None).map(|mut scheduler| {
            loop {
                if let Err(error) = scheduler.start() {
                    complain(error);
                    std::thread::sleep(Duration::from_secs(1));
                }
                scheduler.wait(&mut drop, &mut complain);
            }
        });
        complain(error);
        std::thread::sleep(Duration::from_secs(1));
    }
}

impl<'a> Scheduler<'a> {
    fn new(engine: &'a Engine, horizon: Option<i64>) -> Result<Scheduler<'a>> {
        let (slots, agenda, queue, looking, working) = Default::default();
        let (directory, watch_at, news) = (engine.directory()?, Instant::now(), channel());
        // Every pipeline has been woken at least once, so all are looked at first.
        Ok(Scheduler {
            engine,
            horizon,
            directory,
            slots,
            agenda,
            queue,
            looking,
            working,
            wake_mark: -1,
            watch_at,
            news,
        })
    }

    fn look_by(&mut self, oid: Oid, time: i64) {
        let slot = self.slots.entry(oid).or_default();
        if slot.look_at.is_none_or(|known| time < known) {
            slot.look_at.replace(time).inspect(|&known| _ = self.agenda.remove(&(known, oid)));
            self.agenda.insert((time, oid));
        }
    }

    /// Starts the looks and runs that there is reason and room for.
    fn start(&mut self) -> Result<()> {
        let (directory, (mut woken, mark)) = self
            .engine
            .catalog()
            .read(|reader| -> Result<_> { Ok((reader.directory()?, reader.woken(self.wake_mark)?)) })?;
        let running = locked(&self.engine.0.pipelines.attempts).keys().map(|(oid, ..)| *oid).collect::<Vec<_>>();
        woken.extend(
            running
                .into_iter()
                .filter(|oid| directory.pipeline(*oid).is_none() && self.directory.pipeline(*oid).is_some()),
        );
        (self.directory, self.wake_mark) = (directory, mark);
        let clock = Instant::now();
        if self.horizon.is_none() && clock >= self.watch_at {
            let changed = self.slots.iter().filter(|(_, slot)| slot.watches.iter().any(Watch::has_changed));
            woken.extend(changed.map(|(oid, _)| *oid));
            self.watch_at =
                clock + (clock.elapsed() * WATCH_REST).clamp(TICK, MAX_WATCH_PAUSE.max(clock.elapsed() * 10));
        }
        let now = self.engine.now();
        woken.into_iter().for_each(|oid| self.look_by(oid, now));

        let mut chosen = Vec::new();
        for &(time, oid) in self.agenda.range(..=(now, Oid(u32::MAX))) {
            let (slot, lane) = (&self.slots[&oid], usize::from(world::is_remote(&self.directory, oid)));
            let rests = self.horizon.is_none() && slot.rests_until.is_some_and(|until| clock < until);
            if slot.lane.is_none() && !rests && self.looking[lane] < LOOKS[lane] {
                self.looking[lane] += 1;
                chosen.push((time, oid, lane));
            } else if self.looking[0] == LOOKS[0] && lane == 0 {
                break;
            }
        }
        for (time, oid, lane) in chosen {
            self.agenda.remove(&(time, oid));
            let (slot, horizon) = (self.slots.entry(oid).or_default(), self.horizon);
            (slot.look_at, slot.lane, slot.watches) = (None, Some(lane), BTreeSet::new());
            self.spawn(oid, move |engine, _| {
                let began = Instant::now();
                let tended = guarded(|| tend(engine, oid, horizon));
                News::Tended(began.elapsed(), tended)
            })?;
        }

        while let Some(oid) = self.queue.pop_front_if(|_| self.working < self.engine.limits().runs) {
            self.slots.entry(oid).and_modify(|slot| slot.queued -= 1);
            self.working += 1;
            self.spawn(oid, move |engine, tell| {
                let started = |moment: &logmill_pipeline::Moment| {
                    let (sla, controls) = (moment.pipeline.sla, &moment.pipeline.controls);
                    sla.duration.or(controls.timeout).or(controls.run_timeout).inspect(|_| tell(News::Timed));
                };
                News::Worked(guarded(|| attempt::work(engine, oid, started)))
            })?;
        }
        Ok(())
    }

    fn spawn(&self, oid: Oid, job: impl FnOnce(&Engine, &dyn Fn(News)) -> News + Send + 'static) -> Result<()> {
        let (engine, sender) = (self.engine.clone(), self.news.0.clone());
        run::workers()?.spawn_blocking(move || {
            let tell = |news| _ = sender.send((oid, news));
            tell(job(&engine, &tell));
        });
        Ok(())
    }

    /// Takes in what has happened, once something has or a tick has passed.
    fn wait(&mut self, finished: &mut dyn FnMut(Finished), failed: &mut dyn FnMut(Error)) {
        let first = self.news.1.recv_timeout(TICK).ok();
        for (oid, news) in first.into_iter().chain(self.news.1.try_iter()).collect::<Vec<_>>() {
            let now = self.engine.now();
            let slot = self.slots.entry(oid).or_default();
            if let News::Tended(took, _) = &news {
                slot.lane.take().inspect(|&lane| self.looking[lane] -= 1);
                slot.rests_until = Some(Instant::now() + (*took * LOOK_REST).min(Duration::from_secs(1)));
            }
            self.working -= usize::from(matches!(news, News::Worked(_)));
            let (more, look_at) = match news {
                News::Tended(_, Ok(tended)) => {
                    tended.finished.into_iter().for_each(&mut *finished);
                    slot.watches = tended.watches;
                    // What comes due after the horizon is left, but a run that is under way still has its limits.
                    let unhurried = |time: i64| match self.horizon {
                        Some(horizon) if time > horizon => time.max(now + Span::SECOND / 2),
                        _ => time,
                    };
                    (tended.startable.saturating_sub(slot.queued), tended.look_at.map(unhurried))
                }
                News::Timed => (0, Some(now + Span::SECOND / 2)),
                News::Worked(Ok(Worked::Idle)) => (0, Some(now)),
                News::Worked(Ok(Worked::Moved(run))) => {
                    run.into_iter().for_each(&mut *finished);
                    (1, None)
                }
                News::Tended(_, Err(error)) | News::Worked(Err(error)) => {
                    let name = self.directory.pipeline(oid).map_or("", |(name, ..)| name);
                    failed(Error::new(error.kind, format!("pipeline {name}: {error}")));
                    (0, self.horizon.is_none().then_some(now + PAUSE_AFTER_ERROR))
                }
            };
            slot.queued += more;
            self.queue.extend(std::iter::repeat_n(oid, more));
            look_at.into_iter().for_each(|time| self.look_by(oid, time));
        }
    }
}

fn guarded<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|_| Err(Error::internal("the scheduler panicked")))
}
