//! The sessions of this process: what each is doing, how to stop it, and the statements that have ended.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use logmill_catalog::Oid;
use logmill_values::time::TimestampTz;
use tokio::sync::watch;

use crate::{Engine, Error, Progress, Result, locked, password};

const MAX_HISTORY: usize = 5000;
const MAX_QUERY_BYTES: usize = 2048;

/// Where a session comes from.
#[derive(Debug, Clone, Default)]
pub struct Client {
    /// `None` for the command line, which is not held to the limits on connections.
    pub address: Option<SocketAddr>,
    pub encrypted: bool,
    /// The settings that it asks to start with.
    pub settings: Vec<(String, String)>,
}

/// A session as other tasks see it.
pub struct Handle {
    pub pid: i32,
    /// A cancel request must bring it.
    pub secret: i32,
    pub(crate) role: Oid,
    pub(crate) role_name: String,
    pub(crate) client: Client,
    pub(crate) connected: TimestampTz,
    pub(crate) activity: Mutex<Activity>,
    /// Why the session's work must stop.
    pub(super) stop: watch::Sender<Option<Error>>,
}

#[derive(Clone, Default)]
pub struct Activity {
    pub application: String,
    pub state: &'static str,
    pub changed: Option<TimestampTz>,
    pub transaction_start: Option<TimestampTz>,
    pub query_start: Option<TimestampTz>,
    pub query: Arc<str>,
    pub waiting_for: Option<&'static str>,
    pub progress: Arc<Progress>,
}

impl Handle {
    pub(super) fn new(role: Oid, role_name: &str, client: Client) -> Result<Arc<Handle>> {
        let [pid, secret] = [password::random()?, password::random()?].map(i32::from_be_bytes);
        let (pid, role_name, activity, stop) =
            ((pid & 0x3f_ffff) + 1, role_name.to_owned(), Mutex::default(), Default::default());
        Ok(Arc::new(Handle { pid, secret, role, role_name, client, connected: now(), activity, stop }))
    }

    /// Stops the running statement. A request that finds none does not hit the next one.
    pub fn cancel(&self) {
        self.interrupt(logmill_catalog::Error::cancelled().into());
    }

    /// Ends the session.
    pub fn terminate(&self, message: &str) {
        self.interrupt(Error::sql(Error::TERMINATED, message));
    }

    /// The bytes that the running load has read, and those it will read in all.
    pub fn progress(&self) -> (u64, u64) {
        locked(&self.activity).progress.bytes()
    }

    /// Completes once the session has been told to end.
    pub async fn terminated(&self) -> Error {
        self.stopped(Error::ends_session).await
    }

    pub(super) async fn stopped(&self, counts: impl Fn(&Error) -> bool) -> Error {
        let mut stop = self.stop.subscribe();
        let reason = stop.wait_for(|reason| reason.as_ref().is_some_and(&counts)).await;
        reason.ok().and_then(|reason| reason.clone()).unwrap_or_else(|| logmill_catalog::Error::cancelled().into())
    }

    fn interrupt(&self, reason: Error) {
        // This reaches a statement that is blocked while it is still being bound.
        Some(locked(&self.activity)).filter(|now| now.state == "active").inspect(|now| now.progress.cancel());
        self.stop.send_modify(|known| *known = known.take().filter(Error::ends_session).or(Some(reason)));
    }

    /// Shows in `pg_stat_activity` until the guard is dropped.
    pub(crate) fn waiting_for(&self, what: &'static str) -> impl Drop {
        struct Waiting<'a>(&'a Handle);
        impl Drop for Waiting<'_> {
            fn drop(&mut self) {
                locked(&self.0.activity).waiting_for = None;
            }
        }
        locked(&self.activity).waiting_for = Some(what);
        Waiting(self)
    }
}

pub struct Registry {
    pub started: TimestampTz,
    pub(super) open: Mutex<BTreeMap<i32, Arc<Handle>>>,
    /// The last statement's number, and the latest statements.
    history: Mutex<(i64, VecDeque<Finished>)>,
}

impl Default for Registry {
    fn default() -> Registry {
        Registry { started: now(), open: Mutex::default(), history: Mutex::default() }
    }
}

impl Registry {
    pub fn sessions(&self) -> Vec<Arc<Handle>> {
        locked(&self.open).values().cloned().collect()
    }

    pub fn session(&self, pid: i32) -> Option<Arc<Handle>> {
        locked(&self.open).get(&pid).cloned()
    }

    pub fn history(&self) -> Vec<Finished> {
        locked(&self.history).1.iter().cloned().collect()
    }

    /// Superusers have a few places more than others, so that they can get in to put things right.
    pub(super) fn admit(&self, handle: &Arc<Handle>, most: usize, most_of_role: Option<u32>) -> Result<bool> {
        let mut open = locked(&self.open);
        let connected = || open.values().filter(|other| other.client.address.is_some());
        let of_role = connected().filter(|other| other.role == handle.role).count();
        match handle.client.address {
            Some(_) if connected().count() >= most => {
                Err(Error::sql("53300", "sorry, too many clients already: the server's --max-connections is reached"))
            }
            Some(_) if most_of_role.is_some_and(|most| of_role >= most as usize) => {
                Err(Error::sql("53300", format!("too many connections for role \"{}\"", handle.role_name)))
            }
            _ => Ok(!open.contains_key(&handle.pid) && open.insert(handle.pid, handle.clone()).is_none()),
        }
    }
}

impl Engine {
    /// A request that fits no session is ignored, and its sender is not told.
    pub fn cancel(&self, pid: i32, secret: i32) {
        self.0.sessions.session(pid).filter(|handle| handle.secret == secret).inspect(|handle| handle.cancel());
    }
}

/// A row of `system.queries`.
#[derive(Clone)]
pub struct Finished {
    pub number: i64,
    pub pid: i32,
    pub role: Oid,
    pub role_name: String,
    pub application: String,
    pub query: Arc<str>,
    pub started: TimestampTz,
    pub micros: i64,
    pub rows: Option<i64>,
    pub error: Option<Error>,
}

/// A statement that joins the history when this is dropped.
pub struct Running {
    engine: Engine,
    clock: Instant,
    pub(super) record: Finished,
}

impl Running {
    pub(super) fn start(engine: &Engine, handle: &Handle, query: &str, progress: Arc<Progress>) -> Running {
        let (started, query) = (now(), Arc::<str>::from(&query[..query.floor_char_boundary(MAX_QUERY_BYTES)]));
        let mut activity = locked(&handle.activity);
        (activity.state, activity.query, activity.progress) = ("active", query.clone(), progress);
        (activity.changed, activity.query_start) = (Some(started), Some(started));
        activity.transaction_start.get_or_insert(started);
        let (pid, role, role_name) = (handle.pid, handle.role, handle.role_name.clone());
        let application = activity.application.clone();
        let record = Finished {
            number: 0,
            pid,
            role,
            role_name,
            application,
            query,
            started,
            micros: 0,
            rows: None,
            error: None,
        };
        Running { engine: engine.clone(), clock: Instant::now(), record }
    }

    pub(super) fn fail(&mut self, error: &Error) {
        let message = &error.message[..error.message.floor_char_boundary(MAX_QUERY_BYTES)];
        self.record.error = Some(Error::new(error.kind, message));
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let (last, history) = &mut *locked(&self.engine.0.sessions.history);
        *last += 1;
        history.drain(..(history.len() + 1).saturating_sub(MAX_HISTORY));
        history.push_back(Finished {
            number: *last,
            micros: self.clock.elapsed().as_micros() as i64,
            ..self.record.clone()
        });
    }
}

pub fn now() -> TimestampTz {
    TimestampTz(chrono::Utc::now().timestamp_micros())
}
