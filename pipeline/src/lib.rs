//! When pipelines run. Nothing here reads a clock, a file or the metastore: the time is a value, and the rest comes
//! through [`Files`] and [`Tables`].
//!
//! One run goes through these steps:
//!
//! 1. `declare` refuses a pipeline that could not work, and `graph` one that would close a cycle.
//! 2. Its `calendar` gives the interval, and `plan` makes the run once that is due, or once its input has come.
//! 3. `need` decides whether its inputs are there. A `source` finds its instances by its `template`.
//! 4. Each change of its state is a [`Step`] (`step`), which also judges its `sla`.
//! 5. A step's events become `alert`s, in the form that each channel wants.
//! 6. `late` finds what has come since it ran, and `request` what `RERUN`, `BACKFILL` and `CANCEL` do to it.
//!
//! Times are microseconds since 1970, UTC.

pub mod alert;
mod calendar;
pub mod declare;
pub mod graph;
mod late;
mod need;
mod plan;
mod request;
mod sla;
mod source;
mod step;
mod template;

use std::ops::Range;

use logmill_catalog::pipeline::Pipeline;
use logmill_catalog::runs::{Run, RunInput};
use logmill_catalog::{Declared, Directory, Error, ErrorKind, Oid, Result, TableName};

pub use calendar::{Calendar, Zone};
pub use late::{Attempt, Late};
pub use need::{Choice, Truth, Verdict};
pub use plan::Plan;
pub use request::{Affected, MAX_RUNS, Verb, check_count};
pub use source::{File, Files, Instance, Presence};
pub use step::{Occurrence, Step};
pub use template::Template;

/// What the metastore knows.
pub trait Tables {
    /// Those that overlap a time, in order.
    fn runs(&self, pipeline: Oid, time: Range<i64>) -> Result<Vec<Run>>;
    /// The latest first.
    fn runs_before(&self, pipeline: Oid, time: i64, limit: usize) -> Result<Vec<Run>>;
    fn inputs(&self, run: &Run) -> Result<Vec<RunInput>>;
    /// What any of a pipeline's runs has had of a source.
    fn inputs_from(&self, pipeline: Oid, source: &str) -> Result<Vec<RunInput>>;
    fn has_rows(&self, table: &TableName, time: Range<i64>) -> Result<bool>;
    /// From its earliest row to just after its latest.
    fn extent(&self, table: &TableName) -> Result<Option<Range<i64>>>;
}

/// One pipeline at one moment.
pub struct Moment<'a> {
    pub directory: &'a Directory,
    pub name: &'a str,
    pub oid: Oid,
    pub pipeline: &'a Pipeline,
    pub zone: Zone,
    pub now: i64,
}

impl<'a> Moment<'a> {
    pub fn new(directory: &'a Directory, (name, object, pipeline): Declared<'a>, now: i64) -> Result<Moment<'a>> {
        Ok(Moment { directory, name, oid: object.oid, pipeline, zone: Zone::named(&pipeline.schedule.zone)?, now })
    }

    /// Another pipeline at the same moment.
    pub fn of(&self, other: Declared<'a>) -> Result<Moment<'a>> {
        Moment::new(self.directory, other, self.now)
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOption, message)
}

/// The first few, and how many more there are.
fn listed(items: &[String], separator: &str) -> String {
    const MOST: usize = 30;
    let more = items.len().checked_sub(MOST + 1).map(|more| format!("and {} more", more + 1));
    items.iter().take(MOST).cloned().chain(more).collect::<Vec<_>>().join(separator)
}

#[cfg(test)]
mod tests;
