//! The ledger: which bytes of which sources a table has loaded.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::db::Transaction;
use crate::{Error, ErrorKind, LoadId, Partition, Result, TableId, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceId(pub i64);

#[derive(Debug, Default)]
pub struct Ledger {
    pub sources: BTreeMap<SourceId, Source>,
    /// By path.
    pub sightings: HashMap<String, Sighting>,
    /// How many of a source's rows DELETE and retention took out of each partition.
    pub removed: HashMap<(SourceId, Partition), u64>,
}

/// One stream of content, under whatever names and compression it has had.
#[derive(Debug, Clone)]
pub struct Source {
    pub id: SourceId,
    /// Where it was last seen.
    pub path: String,
    /// A hash of each of its first lines, by which a file finds the sources that it may continue.
    pub head: Vec<u64>,
    /// In order, from offset 0, with no gaps.
    pub ranges: Vec<Range>,
}

/// Bytes of decompressed content that one load took.
#[derive(Debug, Clone, PartialEq)]
pub struct Range {
    pub start: u64,
    pub end: u64,
    pub load: LoadId,
    pub hash: String,
    pub format: String,
    pub lines: u64,
    pub rows: u64,
    /// A last line with no newline, which is replaced once the source has grown.
    pub open: bool,
    /// Its load was undone, so the next one reads it again. It stays because later ranges follow it.
    pub undone: bool,
    pub year_anchor_micros: i64,
    /// What the source was called then, if a partition was taken from its path.
    pub path: Option<String>,
}

/// What a path held when a load last looked at it.
#[derive(Debug, Clone, PartialEq)]
pub struct Sighting {
    pub source: SourceId,
    /// Stays with the file through a move.
    pub identity: String,
    /// Changes whenever the file does. `None` if the file was too fresh for its times to prove that.
    pub stamp: Option<String>,
    pub bytes: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reject {
    pub source: SourceId,
    pub offset: u64,
    pub line: u64,
    pub raw: String,
    pub reason: String,
}

/// Takes back what a source gave from an offset on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cut {
    /// The source is forgotten as well.
    Whole(SourceId),
    Tail(SourceId, u64),
}

impl Cut {
    pub fn start(self) -> (SourceId, u64) {
        match self {
            Cut::Whole(source) => (source, 0),
            Cut::Tail(source, offset) => (source, offset),
        }
    }
}

#[derive(Default)]
pub struct LedgerChange {
    /// Forgets everything, before the rest is applied.
    pub clear: bool,
    /// Marks loads as undone, and forgets their rejects and removals.
    pub undone: Vec<LoadId>,
    /// Forgets the rejects of loads that began before this time.
    pub rejects_before_micros: Option<i64>,
    pub cuts: Vec<Cut>,
    pub removed: BTreeMap<(SourceId, LoadId, Partition), u64>,
    /// New and updated sources, each with only the ranges to add or replace.
    pub sources: Vec<Source>,
    pub sightings: Vec<(String, Sighting)>,
    /// Read during the commit, so that they need not fit in memory.
    pub rejects: Option<Rejects>,
}

/// Gives each reject to its argument.
pub type Rejects = Box<dyn Fn(&mut dyn FnMut(Reject) -> Result<()>) -> Result<()> + Send + Sync>;

pub(crate) fn read(tx: &Transaction, table: TableId) -> Result<Ledger> {
    let table = [table.0.into()];
    let mut ledger = Ledger::default();
    tx.query("sources", &table, |row| {
        let id = SourceId(row.int(0)?);
        let head = row.bytes(2)?.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        ledger.sources.insert(id, Source { id, path: row.text(1)?, head, ranges: Vec::new() });
        Ok(())
    })?;
    tx.query("ranges", &table, |row| {
        let source = ledger.sources.get_mut(&SourceId(row.int(0)?));
        source.ok_or_else(|| Error::new(ErrorKind::Damaged, "the ledger has a range of no source"))?.ranges.push(
            Range {
                start: row.count(1)?,
                end: row.count(2)?,
                load: LoadId(row.int(3)?),
                hash: row.text(4)?,
                format: row.text(5)?,
                lines: row.count(6)?,
                rows: row.count(7)?,
                open: row.int(8)? != 0,
                year_anchor_micros: row.int(9)?,
                undone: row.int(10)? != 0,
                path: row.optional_text(11)?,
            },
        );
        Ok(())
    })?;
    tx.query("sightings", &table, |row| {
        let sighting = Sighting {
            source: SourceId(row.int(1)?),
            identity: row.text(2)?,
            stamp: row.optional_text(3)?,
            bytes: row.count(4)?,
        };
        ledger.sightings.insert(row.text(0)?, sighting);
        Ok(())
    })?;
    tx.query("removals", &table, |row| {
        *ledger.removed.entry((SourceId(row.int(0)?), Partition::named(&row.text(1)?))).or_default() += row.count(2)?;
        Ok(())
    })?;
    Ok(ledger)
}

pub(crate) fn clear(tx: &Transaction, table: TableId) -> Result<()> {
    let parts = ["sources", "ranges", "removals", "sightings", "rejects"];
    parts.iter().try_for_each(|part| tx.execute(&format!("delete_table_{part}"), &[table.0.into()]).map(drop))
}

pub(crate) fn write(tx: &Transaction, table: TableId, load: LoadId, change: &LedgerChange) -> Result<()> {
    if change.clear {
        clear(tx, table)?;
    }
    let table = || Value::Int(table.0);
    for undone in &change.undone {
        for query in ["undo_load", "delete_load_rejects", "delete_load_removals"] {
            tx.execute(query, &[table(), undone.0.into()])?;
        }
    }
    if let Some(micros) = change.rejects_before_micros {
        tx.execute("delete_old_rejects", &[table(), micros.into()])?;
    }
    for ((source, load, partition), &rows) in &change.removed {
        tx.execute(
            "add_removal",
            &[source.0.into(), load.0.into(), Value::Text(partition.to_string()), table(), rows.into()],
        )?;
    }
    for cut in &change.cuts {
        let (SourceId(source), offset) = cut.start();
        tx.execute("delete_ranges", &[source.into(), offset.into()])?;
        tx.execute("delete_rejects", &[table(), source.into(), offset.into()])?;
        if let Cut::Whole(_) = cut {
            tx.execute("delete_source", &[source.into()])?;
            tx.execute("delete_source_sightings", &[source.into()])?;
            tx.execute("delete_source_removals", &[source.into()])?;
        }
    }
    for source in &change.sources {
        let head = Value::Bytes(source.head.iter().flat_map(|hash| hash.to_le_bytes()).collect());
        tx.execute("put_source", &[source.id.0.into(), table(), source.path.as_str().into(), head])?;
        for range in &source.ranges {
            let row = [
                source.id.0.into(),
                range.start.into(),
                range.end.into(),
                table(),
                range.load.0.into(),
                range.hash.as_str().into(),
                range.format.as_str().into(),
                range.lines.into(),
                range.rows.into(),
                i64::from(range.open).into(),
                range.year_anchor_micros.into(),
                i64::from(range.undone).into(),
                range.path.as_deref().into(),
            ];
            tx.execute("put_range", &row)?;
        }
    }
    for (path, Sighting { source, identity, stamp, bytes }) in &change.sightings {
        let stamp = stamp.as_deref().into();
        let row = [table(), path.as_str().into(), source.0.into(), identity.as_str().into(), stamp, (*bytes).into()];
        tx.execute("put_sighting", &row)?;
    }
    let Some(rejects) = &change.rejects else { return Ok(()) };
    rejects(&mut |Reject { source, offset, line, raw, reason }| {
        // Stored as bytes because PostgreSQL's text cannot hold a NUL.
        let (raw, reason) = (Value::Bytes(raw.into_bytes()), Value::Text(reason));
        let row = [table(), source.0.into(), offset.into(), load.0.into(), line.into(), raw, reason];
        tx.execute("insert_reject", &row).map(drop)
    })
}
