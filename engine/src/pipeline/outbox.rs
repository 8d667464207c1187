//! Delivers notifications: in order, at least once, and each channel's by one process at a time.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use std::time::Duration;

use logmill_catalog::pipeline::Span;
use logmill_catalog::{Delivery, Oid};
use logmill_pipeline::alert;

use super::send::{self, Fault};
use crate::{Engine, Error, Result};

const TICK: Duration = Duration::from_millis(250);
const MAX_IN_DIGEST: usize = 500;
const GIVE_UP_AFTER: i64 = 7 * Span::DAY;
/// The pause between tries doubles up to this.
const MAX_PAUSE: i64 = Span::MINUTE;
const MAX_SENDERS: usize = 32;

#[derive(Default)]
struct Round {
    /// When its next digest is due.
    digest_at: Option<i64>,
    /// Why something is still to be delivered.
    fault: Option<String>,
    /// Another process is delivering it.
    is_taken: bool,
}

impl Engine {
    pub(crate) fn note_alert(&self, has_alerted: bool) {
        self.0.pipelines.has_alerted.fetch_or(has_alerted, Relaxed);
    }

    /// For a process with no scheduler that is about to end: tries once to deliver the alerts that its statements have
    /// raised. It blocks. Returns why any are still undelivered.
    pub fn deliver_own_alerts(&self) -> Result<Vec<String>> {
        if self.0.pipelines.has_alerted.swap(false, Relaxed) { deliver_all(self) } else { Ok(Vec::new()) }
    }
}

pub fn deliver_all(engine: &Engine) -> Result<Vec<String>> {
    let channels = engine.catalog().read(|reader| reader.channels_with_mail())?;
    let rounds = logmill_ingest::parallel::map_waiting(&channels, true, |channel| Ok(deliver(engine, *channel)?))?;
    Ok(rounds.into_iter().filter_map(|round| round.fault).collect())
}

fn deliver(engine: &Engine, oid: Oid) -> Result<Round> {
    let (catalog, mut round, mut after) = (engine.catalog(), Round::default(), 0);
    let Some(_lock) = catalog.lock_channel(oid)? else { return Ok(Round { is_taken: true, ..round }) };
    loop {
        let directory = engine.directory()?;
        let Some((key, channel)) = directory.find(oid).and_then(|(key, object)| Some((key, object.channel.as_ref()?)))
        else {
            return Ok(round);
        };
        let batch = catalog.read(|reader| reader.pending(oid, after, channel.digest.map_or(1, |_| MAX_IN_DIGEST)))?;
        let (Some(first), Some(last)) = (batch.first(), batch.last()) else { return Ok(round) };
        let due = first.created_at + channel.digest.map_or(0, Span::length);
        if channel.digest.is_some() && due > engine.now() {
            return Ok(Round { digest_at: Some(due), ..round });
        }
        let fault = send::send(engine, channel, &alert::message(channel, &batch)?).err();
        let state = match &fault {
            None => Delivery::Sent,
            Some(_) if engine.now() > due + GIVE_UP_AFTER => Delivery::Failed,
            Some(_) => Delivery::Pending,
        };
        catalog.update_lightly(|update| {
            update.tried(&batch, state, fault.as_ref().map(|fault| fault.why.as_str()), engine.now())
        })?;
        if let Some(Fault { why, is_refusal }) = fault {
            round.fault = Some(format!("{key} has alerts that are not delivered: {why}"));
            // One message that is refused does not hold up the others.
            if !is_refusal {
                return Ok(round);
            }
        }
        after = last.id;
    }
}

#[derive(Default)]
struct Sender {
    thread: Option<JoinHandle<Result<Round>>>,
    try_at: i64,
    pause: i64,
}

/// Never returns. Each channel has a thread, so one that hangs holds up no other.
pub fn keep_on(engine: &Engine) {
    let (mut senders, mut seen) = (HashMap::<Oid, Sender>::new(), None);
    loop {
        let (now, mut is_due) = (engine.now(), false);
        for sender in senders.values_mut() {
            if let Some(thread) = sender.thread.take_if(|thread| thread.is_finished()) {
                let round = thread.join().unwrap_or_else(|_| Err(Error::internal("delivering alerts panicked")));
                let round = round.unwrap_or_else(|error| Round { fault: Some(error.message), ..Round::default() });
                round.fault.iter().filter(|_| sender.pause == 0).for_each(|fault| tracing::warn!("{fault}"));
                sender.pause = round.fault.map_or(0, |_| (2 * sender.pause).clamp(Span::SECOND / 2, MAX_PAUSE));
                // A channel that is replaced meanwhile may have a shorter digest.
                let digest_at = round.digest_at.map(|at| at.min(now + MAX_PAUSE));
                sender.try_at = digest_at.unwrap_or(now + sender.pause.max(i64::from(round.is_taken) * Span::SECOND));
            }
            is_due |= sender.thread.is_none() && sender.try_at <= now;
        }
        let waiting = engine.catalog().read(|reader| {
            let last = Some(reader.last_notification()?);
            (std::mem::replace(&mut seen, last) != last || is_due).then(|| reader.channels_with_mail()).transpose()
        });
        if let Ok(Some(channels)) = waiting.inspect_err(|_| seen = None) {
            senders.retain(|oid, sender| sender.thread.is_some() || channels.contains(oid));
            let mut busy = senders.values().filter(|sender| sender.thread.is_some()).count();
            for oid in channels {
                let (sender, engine) = (senders.entry(oid).or_default(), engine.clone());
                if sender.thread.is_none() && sender.try_at <= now && busy < MAX_SENDERS {
                    sender.thread = std::thread::Builder::new().spawn(move || deliver(&engine, oid)).ok();
                    busy += 1;
                }
            }
        }
        std::thread::sleep(TICK);
    }
}
