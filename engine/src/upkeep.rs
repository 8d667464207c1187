//! Retention, compaction and vacuuming: when asked, and by themselves while a server runs.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use logmill_catalog::{Catalog, Table, TableName};

use crate::access::Need;
use crate::reply::counted;
use crate::session::Caller;
use crate::statement::Name;
use crate::{Engine, Error, ErrorKind, Notice, Outcome, Result, write};

pub const RETENTION: &str = "retention";
const INTERVAL: Duration = Duration::from_secs(10);
/// A table whose upkeep failed, say for a damaged file, is left alone this long.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(3600);
/// The role that `system.changes` shows.
pub const ROLE: &str = "upkeep";

/// A month is 31 days and a year 366, so that nothing expires early.
pub fn duration_micros(what: &str, text: &str) -> Result<i64> {
    const UNITS: [(&str, i64); 7] = [
        ("second", 1),
        ("minute", 60),
        ("hour", 3600),
        ("day", 86_400),
        ("week", 7 * 86_400),
        ("month", 31 * 86_400),
        ("year", 366 * 86_400),
    ];
    let lower = text.trim().to_lowercase();
    let (count, unit) = lower.split_at(lower.find(|c: char| !c.is_ascii_digit()).unwrap_or(0));
    let unit = UNITS.iter().find(|(name, _)| *name == unit.trim().trim_end_matches('s'));
    let micros =
        count.parse::<i64>().ok().zip(unit).and_then(|(count, (_, seconds))| count.checked_mul(seconds * 1_000_000));
    micros.ok_or_else(|| {
        Error::new(ErrorKind::InvalidOption, format!("{what} must be a length of time such as '90 days', not '{text}'"))
    })
}

pub fn retention_micros(table: &Table) -> Result<Option<i64>> {
    table.settings.properties.get(RETENTION).map(|text| duration_micros(RETENTION, text)).transpose()
}

/// Without a table it does those that the role owns, and for a superuser also what dropped tables have left.
pub fn vacuum(caller: &Caller, table: Option<&Name>, retain_micros: Option<i64>) -> Result<Outcome> {
    let owned = caller.rights.directory.tables().filter(|(_, object)| caller.rights.acts_as(object.owner));
    let names = match table {
        Some(name) => vec![caller.resolve(name, Need::Owner)?],
        None => owned.map(|(name, _)| name.clone()).collect(),
    };
    let (mut notices, mut ids) = (Vec::new(), Vec::new());
    for name in &names {
        ids.push(Some(caller.table(name)?.id));
        notices.extend(write::expire(caller, name)?);
        caller.commit()?;
    }
    if table.is_none() && caller.rights.superuser {
        ids = vec![None];
    }
    let retain_micros = retain_micros.unwrap_or(Catalog::RETIRED_MICROS);
    let deleted: Result<usize, _> = ids.into_iter().map(|id| caller.engine.catalog().vacuum(id, retain_micros)).sum();
    notices.push(Notice::info(format!("deleted {}", counted(deleted?, "retired file"))));
    Ok(Outcome::done("VACUUM").with(notices))
}

impl Engine {
    /// Looks after every table from now until the process ends. Stopping it at any moment is safe.
    pub fn start_upkeep(&self) {
        let engine = self.clone();
        tokio::task::spawn_blocking(move || {
            let mut paused = HashMap::new();
            loop {
                std::thread::sleep(INTERVAL);
                if let Err(error) = round(&engine, &mut paused) {
                    tracing::warn!("upkeep failed: {error}");
                }
            }
        });
    }
}

fn round(engine: &Engine, paused: &mut HashMap<TableName, Instant>) -> Result<()> {
    engine.catalog().recover()?;
    paused.retain(|_, since| since.elapsed() < PAUSE_AFTER_FAILURE);
    for (table, _) in engine.directory()?.tables() {
        let tend = || {
            let caller = Caller::of_server(engine, ROLE)?;
            let done = write::expire(&caller, table).and_then(|_| caller.commit());
            done.and_then(|()| write::optimize(&caller.refreshed()?, table, None, true)).and_then(|_| caller.commit())
        };
        match (!paused.contains_key(table)).then(tend) {
            Some(Err(error)) if error.kind != ErrorKind::UndefinedTable => {
                tracing::warn!("upkeep of {table} failed, and pauses for an hour: {error}");
                paused.insert(table.clone(), Instant::now());
            }
            _ => {}
        }
    }
    Ok(())
}
