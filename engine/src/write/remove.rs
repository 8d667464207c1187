//! The statements that take out or merge whole loads, partitions and files: `UNDO LOAD`, `TRUNCATE`, retention and
//! `OPTIMIZE`.

use logmill_catalog::{
    ColumnId, ColumnType, Columns, Cut, DataFile, Ledger, LedgerChange, LoadId, Partition, Placement, Privilege, Range,
    Selection, Sighting, Snapshot, Source, SourceId, Stage, TableName,
};
use logmill_ingest::{Removal, Rewritten, Stored, parallel};

use super::{Checks, Staged};
use crate::access::Need;
use crate::reply::counted;
use crate::session::{Caller, Purpose};
use crate::upkeep::retention_micros;
use crate::{Error, ErrorKind, Notice, Outcome, Result};

impl Caller {
    pub fn stored<'a>(&'a self, snapshot: &'a Snapshot) -> Stored<'a> {
        Stored { snapshot, warehouse: self.engine.catalog().warehouse() }
    }

    pub(super) fn ledger(&self, snapshot: &Snapshot) -> Result<Ledger> {
        // A test's tables start empty.
        if self.backend.purpose == Purpose::Trial {
            return Ok(Ledger::default());
        }
        self.read_about(&snapshot.table.name, |reader| Ok(reader.ledger(snapshot.id)?))
    }
}

fn retire<'a>(files: impl IntoIterator<Item = &'a DataFile>) -> Rewritten {
    let (retired, rows): (_, Vec<_>) = files.into_iter().map(|file| (file.name.clone(), file.rows)).unzip();
    Rewritten { added: Vec::new(), retired, rows_removed: rows.iter().sum() }
}

pub fn truncate(caller: &Caller, table: &TableName) -> Result<()> {
    let truncated = super::change(caller, table, "TRUNCATE", |_, base| {
        let ledger = LedgerChange { clear: true, ..LedgerChange::default() };
        let mut staged =
            Staged::rewriting(base, base.table.clone(), retire(base.files.iter()), ledger, Checks::None, String::new());
        staged.is_news = false;
        // As in Hive, declared partitions stay.
        let kept = base.files.partitions().filter(|_| base.table.columns.keys.is_some());
        staged.change.placements = kept.map(|(partition, _)| (partition.clone(), Some(Placement::default()))).collect();
        Ok(staged)
    });
    truncated.map(drop)
}

pub fn undo(caller: &Caller, load: LoadId) -> Result<Outcome> {
    let undoable = || {
        let why = match caller.read(|reader| Ok(reader.load_state(load)?))? {
            Some((statement, ..)) if !["COPY", "INSERT"].contains(&&*statement) => {
                format!("it is a {statement}, not a load")
            }
            Some((_, state, Some(table))) if state == "succeeded" => return Ok(table),
            Some((_, state, _)) if state == "succeeded" => "its table was dropped".to_owned(),
            Some((_, state, _)) => format!("its state is {state}"),
            None => "there is no such load".to_owned(),
        };
        Err(Error::new(ErrorKind::UndefinedObject, format!("load {} cannot be undone: {why}", load.0)))
    };
    let table = undoable()?;
    caller.check(&table, Need::Privilege(Privilege::Delete))?;
    super::change(caller, &table, "UNDO LOAD", |stage, base| {
        undoable()?;
        let mut staged = undone(caller, stage, base, &[load], Checks::OfTheTable)?;
        let rows = counted(staged.record.counts.rows_filtered, "row");
        let report = format!("removed {rows} from {table}; the next load reads their bytes again");
        staged.outcome.notices.push(Notice::info(report));
        Ok(staged)
    })
}

/// Takes out what a run has loaded, for its next attempt. `loads` are in order.
pub fn take_back(caller: &Caller, table: &TableName, loads: &[LoadId]) -> Result<()> {
    super::change(caller, table, "UNDO LOAD", |stage, base| undone(caller, stage, base, loads, Checks::None)).map(drop)
}

fn undone(caller: &Caller, stage: &Stage, base: &Snapshot, loads: &[LoadId], checks: Checks) -> Result<Staged> {
    let removal = Removal { loads, ..Removal::default() };
    let rewritten = caller.stored(base).rewrite(&base.table, &removal, stage, &caller.progress)?;
    let ledger = undo_in_ledger(caller.ledger(base)?, loads);
    Ok(Staged::rewriting(base, base.table.clone(), rewritten, ledger, checks, "UNDO LOAD".to_owned()))
}

/// Ranges at the end of a source are forgotten, so the file may be corrected there. Those before others are marked.
fn undo_in_ledger(ledger: Ledger, loads: &[LoadId]) -> LedgerChange {
    let is_undone = |range: &Range| loads.binary_search(&range.load).is_ok();
    let mut change = LedgerChange {
        undone: loads.to_vec(),
        cuts: loads.iter().map(|load| Cut::Whole(super::load_data::files_of(*load))).collect(),
        ..LedgerChange::default()
    };
    for mut source in ledger.sources.into_values().filter(|source| source.ranges.iter().any(is_undone)) {
        let Some(last) = source.ranges.iter().rposition(|range| !is_undone(range) && !range.undone) else {
            change.cuts.push(Cut::Whole(source.id));
            continue;
        };
        source.ranges.truncate(last + 1);
        change.cuts.push(Cut::Tail(source.id, source.ranges[last].end));
        source.head.truncate(source.ranges.iter().map(|range| range.lines as usize).sum::<usize>().max(1));
        source.ranges =
            source.ranges.into_iter().filter(is_undone).map(|range| Range { undone: true, rows: 0, ..range }).collect();
        change.sources.push(source);
    }
    // The files must be looked at again, although they have not changed.
    let kept = |id: SourceId| change.sources.iter().any(|source| source.id == id);
    let sightings = ledger.sightings.into_iter().filter(|(_, seen)| kept(seen.source));
    change.sightings = sightings.map(|(path, seen)| (path, Sighting { stamp: None, bytes: 0, ..seen })).collect();
    change
}

/// Notes in the ledger that `rows` of a source and load, up to `last_offset`, leave a partition for good.
pub(super) fn record_removal(
    change: &mut LedgerChange,
    ledger: &Ledger,
    key: (SourceId, LoadId, Partition),
    rows: u64,
    last_offset: u64,
) {
    // A last record that may grow is read again when it does, which would bring it back. It is made final instead.
    if let Some(source) = ledger.sources.get(&key.0)
        && let Some(open) = source.ranges.last().filter(|range| range.open && range.start <= last_offset)
    {
        change.sources.push(Source { ranges: vec![Range { open: false, ..open.clone() }], ..source.clone() });
    }
    *change.removed.entry(key).or_default() += rows;
}

/// A change that takes whole files out for good: the ledger keeps their sources, so no load brings the rows back.
pub(super) fn without(
    caller: &Caller,
    base: &Snapshot,
    files: Vec<&DataFile>,
    checks: Checks,
    tag: &str,
) -> Result<Staged> {
    let (ledger, mut change, stored) = (caller.ledger(base)?, LedgerChange::default(), caller.stored(base));
    let loaded: Vec<_> = files.iter().filter(|file| file.statistics.contains_key(&ColumnId::SOURCE)).collect();
    let origins = parallel::map_waiting(&loaded, stored.warehouse.is_remote(), |file| {
        caller.progress.check().and_then(|()| stored.origins(file))
    })?;
    for (file, origins) in loaded.iter().zip(origins) {
        for ((source, load), (rows, last_offset)) in origins {
            record_removal(&mut change, &ledger, (source, load, file.partition.clone()), rows, last_offset);
        }
    }
    Ok(Staged::rewriting(base, base.table.clone(), retire(files), change, checks, tag.to_owned()))
}

/// The day of a file's partition, or else that of its latest row if every row has a time.
fn last_day(columns: &Columns, file: &DataFile) -> Option<i64> {
    file.partition.day().map(i64::from).or_else(|| {
        let time = columns.time_column().filter(|time| file.nulls(Some(time.id)) == 0)?;
        Some(file.int_bounds(time.id)?.1.div_euclid(if time.kind == ColumnType::Date {
            1
        } else {
            Partition::MICROS_PER_DAY
        }))
    })
}

/// Drops the files whose whole last day is older than the table's retention.
pub fn expire(caller: &Caller, table: &TableName) -> Result<Option<Notice>> {
    let expired = |base: &Snapshot| -> Result<_> {
        let limit = retention_micros(&base.table)?.map(|retention| chrono::Utc::now().timestamp_micros() - retention);
        let is_old = |file: &&DataFile| {
            let last_day = last_day(&base.table.columns, file);
            last_day.zip(limit).is_some_and(|(day, limit)| day < limit.div_euclid(Partition::MICROS_PER_DAY))
        };
        Ok((limit, base.files.iter().filter(is_old).cloned().collect::<Vec<_>>()))
    };
    if expired(&*caller.table(table)?)?.1.is_empty() {
        return Ok(None);
    }
    let outcome = super::change(caller, table, "RETENTION", |_, base| {
        let (limit, files) = expired(base)?;
        let mut staged = without(caller, base, files.iter().collect(), Checks::None, "")?;
        let report =
            Notice::info(format!("retention removed {} from {table}", counted(staged.accounts.rows_filtered, "row")));
        (staged.change.ledger.rejects_before_micros, staged.is_news) = (limit, false);
        let placed = files.iter().filter(|file| base.placements.contains_key(&file.partition));
        staged.change.placements = placed.map(|file| (file.partition.clone(), None)).collect();
        staged.outcome.notices.push(report);
        Ok(staged)
    })?;
    Ok(outcome.notices.into_iter().next())
}

/// `automatic` merges only where that is cheap for what it gains.
pub fn merge(caller: &Caller, table: &TableName, selection: &Selection, automatic: bool) -> Result<Outcome> {
    let is_wanted = |files: &Vec<&DataFile>| selection.has(&files[0].partition);
    if !caller.stored(&*caller.table(table)?).merges(automatic).iter().any(is_wanted) {
        return Ok(Outcome::done("OPTIMIZE").with([Notice::info("there are no small files to merge")]));
    }
    super::change(caller, table, "OPTIMIZE", |stage, base| {
        let merges: Vec<_> = caller.stored(base).merges(automatic).into_iter().filter(is_wanted).collect();
        let merged = caller.stored(base).merge(&merges, stage, &caller.progress)?;
        let report =
            Notice::info(format!("merged {} into {}", counted(merged.retired.len(), "file"), merged.added.len()));
        let mut staged = Staged::rewriting(
            base,
            base.table.clone(),
            merged,
            LedgerChange::default(),
            Checks::None,
            "OPTIMIZE".to_owned(),
        );
        staged.outcome.notices.push(report);
        Ok(staged)
    })
}
