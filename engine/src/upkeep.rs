//! Retention, compaction, indexing and vacuuming: when asked, and by themselves while a server runs.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use logmill_blocks::{Reader, index};
use logmill_catalog::{Catalog, CommitId, DataFile, KeyTest, Oid, Selection, Snapshot, Table, TableName};
use logmill_ingest::parallel;

use crate::access::Need;
use crate::reply::counted;
use crate::session::Caller;
use crate::statement::Name;
use crate::{Engine, Error, ErrorKind, Notice, Outcome, Result, write};

pub const RETENTION: &str = "retention";
const INTERVAL: Duration = Duration::from_secs(10);
/// Tables that have not changed are looked at again after this long for each table there is.
const TABLE_TURN: Duration = Duration::from_millis(200);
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

/// `OPTIMIZE`: what upkeep would do to a table in time, now and on every core. It also checks the indexes.
pub fn optimize(caller: &Caller, table: &Name, partition: &[KeyTest]) -> Result<Outcome> {
    let name = caller.resolve(table, Need::Managed)?;
    let selection = Selection::new(&caller.table(&name)?.table.columns, partition)?;
    let expired = write::expire(caller, &name)?;
    let (mut merged, table) = (write::merge(caller, &name, &selection, false)?, caller.table(&name)?);
    let files: Vec<_> = indexable(&table).filter(|file| selection.has(&file.partition)).collect();
    let made = parallel::map(&files, |file| match index::is_intact(caller.engine.catalog().warehouse(), file) {
        true => Ok(0),
        false => make_index(caller, &table, file).map(|()| 1_usize),
    });
    let made = Some(made?.into_iter().sum::<usize>()).filter(|made| *made > 0);
    merged.notices.extend(made.map(|made| Notice::info(format!("indexed {}", counted(made, "file")))));
    Ok(merged.with(expired))
}

fn indexable(table: &Snapshot) -> impl Iterator<Item = &Arc<DataFile>> {
    table.files.partitions().rev().flat_map(|(_, files)| files.iter()).filter(|file| index::is_worthwhile(file))
}

fn make_index(caller: &Caller, table: &Snapshot, file: &Arc<DataFile>) -> logmill_catalog::Result<()> {
    // Damage must not come out of this with good hashes.
    caller.stored(table).read_intact(file)?;
    let reader = Reader::new(caller.engine.catalog().warehouse().clone(), table.table.name.clone(), None);
    index::build(&reader, file, &table.table.columns, || caller.progress.check())
}

impl Engine {
    /// Looks after every table from now until the process ends. Stopping it at any moment is safe.
    pub fn start_upkeep(&self) {
        let engine = self.clone();
        tokio::task::spawn_blocking(move || {
            let mut known = Known::default();
            loop {
                std::thread::sleep(INTERVAL);
                if let Err(error) = round(&engine, &mut known) {
                    tracing::warn!("upkeep failed: {error}");
                }
            }
        });
    }
}

/// What earlier rounds have left.
#[derive(Default)]
struct Known {
    paused: HashMap<TableName, Instant>,
    /// The tables that are still to be looked at, besides those that change after the commit.
    due: BTreeSet<TableName>,
    commit: i64,
    /// When all tables were last made due, since rows expire and indexes get lost without any commit.
    all_at: Option<Instant>,
}

fn round(engine: &Engine, known: &mut Known) -> Result<()> {
    engine.catalog().recover()?;
    known.paused.retain(|_, since| since.elapsed() < PAUSE_AFTER_FAILURE);
    let directory = engine.directory()?;
    if known.all_at.is_none_or(|at| at.elapsed() > TABLE_TURN * directory.tables().count() as u32) {
        (known.all_at, known.commit) = (Some(Instant::now()), 0);
    }
    let (changed, last) = engine
        .catalog()
        .read(|reader| -> Result<_> { Ok((reader.tables_changed(CommitId(known.commit))?, reader.last_commit()?)) })?;
    known.due.extend(changed);
    known.commit = last.0;
    if known.due.is_empty() {
        return Ok(());
    }
    let is_indexed = engine.catalog().warehouse().indexed()?;
    for name in known.due.clone() {
        // Whether it is done with the table.
        let tend = || -> Result<bool> {
            if engine.catalog().read(|reader| reader.is_external(&name))? {
                return Ok(true);
            }
            let caller = Caller::of_role(engine, Oid::ADMIN, ROLE)?;
            write::expire(&caller, &name).and_then(|_| caller.commit())?;
            write::merge(&caller.refreshed()?, &name, &Selection::default(), true).and_then(|_| caller.commit())?;
            // The latest days come first, on one core, and the other tables get their turn.
            let (table, began) = (caller.refreshed()?.table(&name)?, Instant::now());
            let mut files =
                indexable(&table).filter(|file| !is_indexed(file)).take_while(|_| began.elapsed() < INTERVAL);
            files.try_for_each(|file| make_index(&caller, &table, file))?;
            Ok(began.elapsed() < INTERVAL)
        };
        match (!known.paused.contains_key(&name)).then(tend) {
            Some(Err(error)) if error.kind == ErrorKind::Io && engine.catalog().warehouse().is_remote() => {
                return Err(error);
            }
            Some(Err(error)) if error.kind != ErrorKind::UndefinedTable => {
                tracing::warn!("upkeep of {name} failed, and pauses for an hour: {error}");
                known.paused.insert(name, Instant::now());
            }
            Some(Ok(true) | Err(_)) => _ = known.due.remove(&name),
            Some(Ok(false)) | None => {}
        }
    }
    Ok(())
}
