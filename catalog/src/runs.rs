//! The runs of pipelines, with their inputs and their history.

use std::fs::{self, File};
use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::db::Row;
use crate::pipeline::{Event, Execution, words};
use crate::stage::try_lock;
use crate::{Catalog, Error, ErrorKind, LoadId, Oid, Reader, Result, TableId, TableName, Update, Value};

words! {
    State {
        Waiting = "waiting",
        Ready = "ready",
        Running = "running",
        Succeeded = "succeeded",
        Failed = "failed",
        TimedOut = "timed_out",
        Skipped = "skipped",
        Cancelled = "cancelled",
    }
}

words! {
    /// Why a run was last asked for.
    #[derive(Default)]
    Cause {
        #[default]
        Schedule = "schedule",
        Backfill = "backfill",
        Rerun = "rerun",
        /// A rerun that may do without files that are gone.
        Forced = "forced rerun",
        LateData = "late data",
    }
}

/// One interval of one pipeline.
#[derive(Debug, Clone, PartialEq)]
pub struct Run {
    pub pipeline: Oid,
    pub start: i64,
    pub end: i64,
    pub state: State,
    /// How often it has started.
    pub attempt: u32,
    /// A table that it reads has changed since its last attempt began.
    pub is_stale: bool,
    pub finished_at: Option<i64>,
    pub progress: Progress,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub created_at: i64,
    pub due_at: i64,
    pub cause: Cause,
    /// When it was last asked for.
    pub queued_at: i64,
    /// The statement that asked.
    pub rerun_id: Option<i64>,
    /// Of its latest attempt.
    pub started_at: Option<i64>,
    /// Since it was last asked for.
    pub failures: u32,
    pub retry_at: Option<i64>,
    pub missing: Option<String>,
    pub error: Option<String>,
    /// Its rows are in the tables, whatever has become of later attempts.
    pub is_published: bool,
    /// It has failed or timed out, and not succeeded since.
    pub is_broken: bool,
    /// The leaves of `WAIT FOR` that its rows came from.
    pub leaves: Vec<String>,
    /// Whether its SLAs on start, end and duration have had their verdict.
    pub is_judged: [bool; 3],
}

words! {
    Use {
        Taken = "taken",
        /// It came too late.
        Ignored = "ignored",
        /// By an attempt that failed.
        Tried = "tried",
    }
}

/// A file of a source, or with no `path` an interval of a table.
#[derive(Debug, Clone, PartialEq)]
pub struct RunInput {
    pub state: Use,
    pub input: String,
    pub instance_start: Option<i64>,
    pub path: String,
    pub bytes: Option<u64>,
    /// Changes when the file does.
    pub stamp: String,
}

/// Held while an attempt runs. It ends when it is dropped or its process dies.
pub struct RunLease {
    path: PathBuf,
    _file: File,
}

impl Drop for RunLease {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

impl Run {
    pub fn interval(&self) -> Range<i64> {
        self.start..self.end
    }

    /// What `WAIT` and `WITHIN` count from.
    pub fn clock_start(&self) -> i64 {
        self.progress.due_at.max(self.progress.created_at)
    }

    fn key(&self) -> [Value; 2] {
        [self.pipeline.into(), self.start.into()]
    }
}

fn word<T>(row: &Row, column: usize, named: fn(&str) -> Option<T>) -> Result<T> {
    let word = row.text(column)?;
    named(&word).ok_or_else(|| Error::new(ErrorKind::Damaged, format!("the metastore holds the unknown state {word}")))
}

fn run(row: Row) -> Result<Run> {
    Ok(Run {
        pipeline: row.oid(0)?,
        start: row.int(1)?,
        end: row.int(2)?,
        state: word(&row, 3, State::named)?,
        attempt: row.int(4)? as u32,
        is_stale: row.int(5)? != 0,
        finished_at: row.optional_int(6)?,
        progress: row.json(7)?,
    })
}

fn input(row: Row) -> Result<RunInput> {
    Ok(RunInput {
        path: row.text(0)?,
        state: word(&row, 1, Use::named)?,
        input: row.text(2)?,
        instance_start: row.optional_int(3)?,
        bytes: row.optional_int(4)?.map(|bytes| bytes as u64),
        stamp: row.text(5)?,
    })
}

/// Where a finished run stands among all of them: when it finished, its pipeline and its start.
pub type Finish = (i64, Oid, i64);

impl Reader<'_> {
    pub fn run(&self, pipeline: Oid, start: i64) -> Result<Option<Run>> {
        Ok(self.tx.query("run", &[pipeline.into(), start.into()], run)?.pop())
    }

    /// Those that overlap a time, in order.
    pub fn runs(&self, pipeline: Oid, time: Range<i64>) -> Result<Vec<Run>> {
        self.tx.query("runs_overlapping", &[pipeline.into(), time.start.into(), time.end.into()], run)
    }

    /// The latest first.
    pub fn runs_before(&self, pipeline: Oid, time: i64, limit: usize) -> Result<Vec<Run>> {
        self.tx.query("runs_before", &[pipeline.into(), time.into(), limit.into()], run)
    }

    /// Those that are unfinished or stale, in the order in which they run.
    pub fn open_runs(&self, pipeline: Oid, execution: Execution, limit: usize) -> Result<Vec<Run>> {
        let query = if execution == Execution::Lifo { "last_open_runs" } else { "first_open_runs" };
        self.tx.query(query, &[pipeline.into(), limit.into()], run)
    }

    pub fn next_ready(&self, pipeline: Oid, execution: Execution) -> Result<Option<Run>> {
        let query = if execution == Execution::Lifo { "last_ready_run" } else { "first_ready_run" };
        Ok(self.tx.query(query, &[pipeline.into()], run)?.pop())
    }

    pub fn running(&self, pipeline: Oid) -> Result<u32> {
        self.tx.query_one("running_runs", &[pipeline.into()], |row| Ok(row.int(0)? as u32))
    }

    /// The runs that finished after one, in that order.
    pub fn finished_after(&self, (at, pipeline, start): Finish, limit: usize) -> Result<Vec<Finish>> {
        self.tx.query("runs_finished_after", &[at.into(), pipeline.into(), start.into(), limit.into()], |row| {
            Ok((row.int(0)?, row.oid(1)?, row.int(2)?))
        })
    }

    /// Gives `visit` each run that is unfinished, or finished since a time.
    pub fn visit_runs(&self, since: i64, mut visit: impl FnMut(Run)) -> Result<()> {
        self.tx.query("recent_runs", &[since.into()], |row| run(row).map(&mut visit)).map(drop)
    }

    pub fn run_inputs(&self, run: &Run) -> Result<Vec<RunInput>> {
        self.tx.query("run_inputs", &run.key(), input)
    }

    /// What any of a pipeline's runs has had of a source.
    pub fn inputs_from(&self, pipeline: Oid, source: &str) -> Result<Vec<RunInput>> {
        self.tx.query("pipeline_inputs", &[pipeline.into(), source.into()], input)
    }

    /// The loads that hold a run's rows, each with whether some of those have been deleted since.
    pub fn run_loads(&self, run: &Run) -> Result<Vec<(TableId, LoadId, bool)>> {
        self.tx.query("run_loads", &run.key(), |row| Ok((TableId(row.int(0)?), LoadId(row.int(1)?), row.int(2)? != 0)))
    }

    pub fn next_start(&self, pipeline: Oid) -> Result<Option<i64>> {
        Ok(self.tx.query("next_start", &[pipeline.into()], |row| row.optional_int(0))?.pop().flatten())
    }

    /// The pipelines that were woken after a mark, and the mark for the next call.
    pub fn woken(&self, after: i64) -> Result<(Vec<Oid>, i64)> {
        Ok((self.tx.query("woken", &[after.into()], |row| row.oid(0))?, self.tx.counter("wake")?))
    }
}

impl Update<'_> {
    /// `before` is the run as it is stored. An attempt that this begins or ends is recorded, with its `warnings`.
    pub fn put_run(&self, before: Option<&Run>, run: &Run, warnings: Option<&str>, now: i64) -> Result<()> {
        let Run { end, state, attempt, is_stale, finished_at, progress, .. } = run;
        let values = [
            (*end).into(),
            state.word().into(),
            i64::from(*attempt).into(),
            i64::from(*is_stale).into(),
            (*finished_at).into(),
            Value::json(progress)?,
        ];
        self.tx.execute("put_run", &[&run.key()[..], &values].concat())?;
        let key = [&run.key()[..], &[i64::from(*attempt).into()]].concat();
        match (before.filter(|before| before.state == State::Running), state) {
            (None, State::Running) => {
                let values = vec![progress.cause.word().into(), progress.rerun_id.into(), now.into()];
                self.tx.execute("insert_attempt", &[key, values].concat()).map(drop)
            }
            (None, _) | (_, State::Running) => Ok(()),
            (Some(before), _) => {
                let outcome = match state {
                    _ if finished_at.is_some() => *state,
                    _ if progress.failures > before.progress.failures => State::Failed,
                    _ => State::Cancelled,
                };
                let values = vec![outcome.word().into(), now.into(), progress.error.as_deref().into(), warnings.into()];
                self.tx.execute("finish_attempt", &[key, values].concat()).map(drop)
            }
        }
    }

    /// Forgets the inputs that have one of the `replaced` states, and adds these.
    pub fn put_inputs(&self, run: &Run, replaced: &[Use], inputs: &[RunInput]) -> Result<()> {
        for state in replaced {
            self.tx.execute("delete_run_inputs", &[&run.key()[..], &[state.word().into()]].concat())?;
        }
        for RunInput { state, input, instance_start, path, bytes, stamp } in inputs {
            let [path, state, input, stamp] = [path, state.word(), input, stamp].map(Value::from);
            let values = [path, state, input, (*instance_start).into(), bytes.map(|bytes| bytes as i64).into(), stamp];
            self.tx.execute("insert_run_input", &[&run.key()[..], &values].concat())?;
        }
        Ok(())
    }

    pub fn put_sla_event(&self, run: &Run, event: Event, deadline: i64, now: i64) -> Result<()> {
        let values = [run.end.into(), event.word().into(), deadline.into(), now.into()];
        self.tx.execute("insert_sla_event", &[&run.key()[..], &values].concat()).map(drop)
    }

    pub fn set_next_start(&self, pipeline: Oid, start: Option<i64>) -> Result<()> {
        self.tx.execute("put_next_start", &[pipeline.into(), start.into()]).map(drop)
    }

    /// Has every scheduler look at a pipeline.
    pub fn wake(&self, pipeline: Oid) -> Result<()> {
        self.tx.execute("wake", &[pipeline.into(), self.tx.advance("wake", 1)?.into()]).map(drop)
    }

    /// Makes stale the runs that read a table at any of these times, and wakes their pipelines.
    pub fn touch(&self, table: &TableName, times: &[Range<i64>]) -> Result<()> {
        for (_, object, pipeline) in self.directory()?.readers(table) {
            let lookback = pipeline.lookback(table);
            for time in times {
                let row = [object.oid.into(), time.start.into(), time.end.into(), lookback.into()];
                self.tx.execute("touch_runs", &row)?;
            }
            self.wake(object.oid)?;
        }
        Ok(())
    }

    pub(crate) fn forget_pipeline(&self, pipeline: Oid) -> Result<()> {
        let parts = ["schedule", "runs", "inputs", "attempts", "sla_events"];
        parts
            .iter()
            .try_for_each(|part| self.tx.execute(&format!("delete_pipeline_{part}"), &[pipeline.into()]).map(drop))
    }

    /// Forgets the attempts, SLA events and notifications from before a time.
    pub fn forget_history(&self, before: i64) -> Result<()> {
        let parts = ["attempts", "sla_events", "notifications"];
        parts.iter().try_for_each(|part| self.tx.execute(&format!("delete_old_{part}"), &[before.into()]).map(drop))
    }
}

impl Catalog {
    /// `None` if someone holds the lease on the run's present attempt.
    pub fn lease(&self, run: &Run) -> Result<Option<RunLease>> {
        let path = self.warehouse.locks().join(format!("run-{}-{}-{}", run.pipeline.0, run.start, run.attempt));
        Ok(try_lock(&path)?.map(|file| RunLease { path, _file: file }))
    }

    pub fn reserve_rerun_id(&self) -> Result<i64> {
        self.db.write(|tx| tx.advance("rerun", 1))
    }
}
