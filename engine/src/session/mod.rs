//! One client's statements, with its transaction, settings, prepared statements and cursors.

mod activity;
mod caller;
mod control;
mod cursor;
mod dispatch;
pub(crate) mod settings;
mod transaction;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use logmill_catalog::Key;
use tokio::time::{Instant, sleep_until};

pub use activity::{Client, Handle};
pub(crate) use activity::{Finished, Registry, Running, now};
use caller::Backend;
pub(crate) use caller::{Caller, Purpose};
pub use cursor::{Cursor, Opened};
pub(crate) use dispatch::perform;
use settings::Settings;
pub use transaction::Status;
use transaction::Transaction;

use crate::bind::Parameters;
use crate::locked;
use crate::statement::Kind;
use crate::{Column, CopyIn, Engine, Error, ErrorKind, Outcome, Progress, Reply, Result, Rows, Statement, Type};

const MAX_PREPARED: usize = 10_000;
const SUPERUSER_CONNECTIONS: usize = 3;
const IDLE_TRANSACTION_TIME: &str = "30min";
/// Not for superusers, whose loads may take longer.
const STATEMENT_TIME: &str = "1h";
/// Drivers keep track of these.
const REPORTED: [&str; 13] = [
    "application_name",
    "client_encoding",
    "DateStyle",
    "default_transaction_read_only",
    "in_hot_standby",
    "integer_datetimes",
    "IntervalStyle",
    "is_superuser",
    "server_encoding",
    "server_version",
    "session_authorization",
    "standard_conforming_strings",
    "TimeZone",
];

/// After the statements that a client sent together, call [`Session::finish`]. Dropping it rolls back.
pub struct Session {
    engine: Engine,
    backend: Arc<Backend>,
    prepared: HashMap<String, Arc<Prepared>>,
    cursors: HashMap<String, Cursor>,
    /// When `statement_timeout` ends the work in hand.
    deadline: Option<Instant>,
    /// The settings that the client was last told.
    reported: Option<Arc<Settings>>,
    may_read_standard_input: bool,
}

/// A statement whose shape is known before it runs.
pub struct Prepared {
    /// `None` for an empty query.
    pub statement: Option<Statement>,
    pub parameters: Vec<Type>,
    pub columns: Option<Vec<Column>>,
}

impl Engine {
    /// The caller has made sure that the client may be this role.
    pub fn session(&self, role_name: &str, client: Client) -> Result<Session> {
        let directory = self.directory()?;
        let found =
            directory.get(&Key::Role(role_name.to_owned())).and_then(|found| Some((found.oid, found.role.as_ref()?)));
        let (oid, role) = found.ok_or_else(|| Error::sql("28000", format!("role \"{role_name}\" does not exist")))?;
        let mut settings = Settings::default();
        settings.report("session_authorization", role_name);
        settings.report("is_superuser", if role.superuser { "on" } else { "off" });
        settings.report("max_connections", &self.0.limits.connections.to_string());
        if client.address.is_some() {
            settings.set("idle_in_transaction_session_timeout", IDLE_TRANSACTION_TIME)?;
            settings.set("statement_timeout", if role.superuser { "0" } else { STATEMENT_TIME })?;
        }
        let own = role.settings.iter().filter(|_| client.address.is_some());
        own.chain(client.settings.iter().map(|(name, value)| (name, value)))
            .try_for_each(|(name, value)| settings.set(name, value))?;

        let most = self.0.limits.connections + if role.superuser { SUPERUSER_CONNECTIONS } else { 0 };
        let handle = loop {
            let handle = Handle::new(oid, role_name, client.clone())?;
            if self.0.sessions.admit(&handle, most, role.connection_limit.filter(|_| !role.superuser))? {
                break handle;
            }
        };
        let session = Session {
            engine: self.clone(),
            backend: Backend::new(handle, settings, Purpose::Statements),
            prepared: HashMap::new(),
            cursors: HashMap::new(),
            deadline: None,
            reported: None,
            may_read_standard_input: false,
        };
        session.show_idle();
        Ok(session)
    }
}

impl Session {
    /// Lets `COPY INTO t FROM '-'` read this process's standard input.
    pub fn allow_standard_input(&mut self) {
        self.may_read_standard_input = true;
    }

    pub fn handle(&self) -> &Arc<Handle> {
        &self.backend.handle
    }

    pub fn status(&self) -> Status {
        self.transaction().status
    }

    /// Whether it has changes that are not committed.
    pub fn has_changes(&self) -> bool {
        self.transaction().has_changes()
    }

    /// The settings that drivers keep track of and that have changed since the last call.
    pub fn changed_settings(&mut self) -> Vec<(&'static str, String)> {
        let now = self.transaction().settings.clone();
        match self.reported.replace(now.clone()) {
            Some(before) if Arc::ptr_eq(&before, &now) => Vec::new(),
            before => (REPORTED.iter().map(|&name| (name, now.value(name).to_owned())))
                .filter(|(name, value)| before.as_ref().is_none_or(|before| before.value(name) != value))
                .collect(),
        }
    }

    /// How long the client may now stay silent, and what it is told after that.
    pub fn idle_limit(&self) -> Option<(Duration, Error)> {
        let transaction = self.transaction();
        let (setting, code, what) = match transaction.status == Status::Idle && transaction.start.is_none() {
            true => ("idle_session_timeout", "57P05", "idle-session"),
            false => ("idle_in_transaction_session_timeout", "25P03", "idle-in-transaction"),
        };
        let limit = transaction.settings.time_limit(setting)?;
        Some((limit, Error::sql(code, format!("terminating connection due to {what} timeout"))))
    }

    /// Forgets cancel requests that came while the session was idle.
    pub fn wake(&self) {
        self.handle().stop.send_if_modified(|reason| reason.take_if(|reason| !reason.ends_session()).is_some());
    }

    /// Keeps a statement under a name. The nameless one is replaced by the next. A parameter that is
    /// [`Type::Unknown`], or is not `declared`, takes the type that the statement implies.
    pub fn prepare(&mut self, name: &str, statement: Option<Statement>, declared: Vec<Type>) -> Result<()> {
        if name.is_empty() {
            self.prepared.remove(name);
        } else if self.prepared.contains_key(name) {
            return Err(Error::sql("42P05", format!("prepared statement \"{name}\" already exists")));
        } else if self.prepared.len() >= MAX_PREPARED {
            return Err(Error::new(ErrorKind::Limit, "a session holds at most 10,000 prepared statements: close some"));
        }
        let mut parameters = Parameters { types: declared, values: None };
        let columns =
            statement.as_ref().map(|statement| self.describe(&statement.kind, &mut parameters)).transpose()?;
        let known = |kind| if kind == Type::Unknown { Type::Text } else { kind };
        let parameters = parameters.types.into_iter().map(known).collect();
        self.prepared.insert(name.to_owned(), Arc::new(Prepared { statement, parameters, columns: columns.flatten() }));
        Ok(())
    }

    pub fn prepared(&self, name: &str) -> Result<Arc<Prepared>> {
        let missing = || Error::sql("26000", format!("prepared statement \"{name}\" does not exist"));
        self.prepared.get(name).cloned().ok_or_else(missing)
    }

    pub fn deallocate(&mut self, name: &str) {
        self.prepared.remove(name);
    }

    pub async fn execute(&mut self, statement: &Statement) -> Result<Outcome> {
        self.execute_with(statement, &[], Vec::new()).await
    }

    /// The values are in PostgreSQL's text form.
    async fn execute_with(
        &mut self,
        statement: &Statement,
        types: &[Type],
        values: Vec<Option<String>>,
    ) -> Result<Outcome> {
        let progress = Arc::<Progress>::default();
        let mut running = Running::start(&self.engine, self.handle(), &statement.text, progress.clone());
        self.restart_clock();
        let parameters = Parameters { types: types.to_vec(), values: Some(values.into()) };
        let level = self.transaction().settings.value("client_min_messages").to_owned();
        let mut outcome = self.run(&statement.kind, parameters, progress).await.inspect_err(|error| {
            running.fail(error);
            self.fail(error);
        })?;
        outcome.notices.retain(|notice| level != "error" && (notice.warning || level != "warning"));
        match &mut outcome.result {
            Reply::Rows(rows) | Reply::CopyOut(rows, _) => {
                running.record.rows = Some(0);
                rows.running = Some(running);
            }
            Reply::CopyIn(copy) => copy.running = Some(running),
            Reply::Done { tag } => running.record.rows = tag.rsplit(' ').next().and_then(|count| count.parse().ok()),
        }
        Ok(outcome)
    }

    fn resume(&mut self) -> Result<()> {
        locked(&self.handle().activity).state = "active";
        self.restart_clock();
        self.check_not_failed()
    }

    /// Up to `limit` rows, or `None` at the end.
    pub async fn next_batch(&self, rows: &mut Rows, limit: usize) -> Result<Option<RecordBatch>> {
        let next = self.interruptible(rows.next(limit)).await;
        match (&next, &mut rows.running) {
            (Ok(Some(batch)), Some(running)) => *running.record.rows.get_or_insert(0) += batch.num_rows() as i64,
            (Err(error), Some(running)) => running.fail(error),
            (_, running) => *running = None,
        }
        next.inspect_err(|error| self.fail(error))
    }

    /// Passes on a piece of the data of `COPY … FROM STDIN`. False if the load has failed: [`Session::copy_done`] says why.
    pub async fn copy_data(&self, copy: &mut CopyIn, data: Bytes) -> bool {
        self.interruptible(async { Ok(copy.data.send(Some(data)).await.is_ok()) }).await.unwrap_or(false)
    }

    /// Ends the data. If the client `failed`, nothing is loaded.
    pub async fn copy_done(
        &self,
        CopyIn { data, work, mut running, .. }: CopyIn,
        failed: Option<Error>,
    ) -> Result<Outcome> {
        if failed.is_none() {
            let _ = self.interruptible(async { Ok(data.send(None).await) }).await;
        }
        drop(data);
        let progress = locked(&self.handle().activity).progress.clone();
        let outcome = self.supervise(&progress, work).await;
        failed.map_or(outcome, Err).inspect_err(|error| {
            running.iter_mut().for_each(|running| running.fail(error));
            self.fail(error);
        })
    }

    /// Commits the statements run since the last call, unless they are inside `BEGIN`.
    pub async fn finish(&mut self) -> Result<()> {
        let result = if self.status() == Status::Idle { self.commit().await } else { Ok(()) };
        self.deadline = None;
        self.show_idle();
        result
    }

    /// For an error that arose outside the session's own calls. It does no harm after one of those.
    pub fn fail(&self, error: &Error) {
        self.transaction().fail(&self.engine, &format!("rolled back after an error: {error}"));
    }

    /// Completes when the work in hand must stop.
    pub async fn interrupted(&self) -> Error {
        tokio::select! {
            reason = self.handle().stopped(|_| true) => reason,
            Some(()) = futures::future::OptionFuture::from(self.deadline.map(sleep_until)) => {
                Error::new(ErrorKind::Cancelled, "canceling statement due to statement timeout")
            }
        }
    }

    async fn interruptible<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            reason = self.interrupted() => Err(reason),
            result = work => result,
        }
    }

    /// Runs work that blocks on a thread of its own.
    async fn blocking<T: Send + 'static>(
        &self,
        caller: Caller,
        work: impl FnOnce(&Caller) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let progress = caller.progress.clone();
        self.supervise(&progress, tokio::task::spawn_blocking(move || work(&caller))).await
    }

    /// An interrupt asks the work to stop, and waits for its answer: only the work knows whether it has published.
    async fn supervise<T>(&self, progress: &Progress, mut work: tokio::task::JoinHandle<Result<T>>) -> Result<T> {
        let reason = tokio::select! {
            biased;
            finished = &mut work => return finished?,
            reason = self.interrupted() => reason,
        };
        progress.cancel();
        work.await?.map_err(|error| if error.kind == ErrorKind::Cancelled { reason } else { error })
    }

    fn caller(&self, progress: Arc<Progress>, statement: &Kind) -> Result<Caller> {
        let reads = !matches!(statement, Kind::Control(_) | Kind::Show(crate::statement::Show::Setting(_)));
        let mut caller = Caller::new(&self.engine, &self.backend, progress, reads)?;
        caller.may_read_standard_input = self.may_read_standard_input;
        Ok(caller)
    }

    fn check_not_failed(&self) -> Result<()> {
        let message = "current transaction is aborted, commands ignored until end of transaction block";
        (self.status() != Status::Failed).then_some(()).ok_or_else(|| Error::new(ErrorKind::FailedTransaction, message))
    }

    fn restart_clock(&mut self) {
        let limit = self.transaction().settings.time_limit("statement_timeout");
        self.deadline = limit.map(|limit| Instant::now() + limit);
    }

    fn show_idle(&self) {
        let (transaction, mut activity) = (self.transaction(), locked(&self.handle().activity));
        transaction.settings.value("application_name").clone_into(&mut activity.application);
        activity.changed = Some(now());
        activity.transaction_start = transaction.start;
        activity.state = match transaction.status {
            Status::Idle => "idle",
            Status::Open => "idle in transaction",
            Status::Failed => "idle in transaction (aborted)",
        };
    }

    fn transaction(&self) -> std::sync::MutexGuard<'_, Transaction> {
        locked(&self.backend.transaction)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        locked(&self.engine.0.sessions.open).remove(&self.handle().pid);
        locked(&self.handle().activity).progress.cancel();
        self.transaction().roll_back(&self.engine, "the session ended before its transaction committed");
    }
}
