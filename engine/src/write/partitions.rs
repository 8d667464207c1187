//! `ALTER TABLE` on partitions, and `MSCK`. For an external table they change only the metastore. A managed table's
//! rows go with their partition.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use logmill_catalog::{
    Change, DataFile, HiveType, KeyTest, Partition, Placement, Privilege, Selection, Snapshot, Table, TableName,
};
use logmill_ingest::{external, parallel};

use super::{Checks, Staged, remove};
use crate::access::Need;
use crate::define::location;
use crate::reply::{counted, listed};
use crate::session::Caller;
use crate::statement::{Name, PartitionChange, Spec};
use crate::{Error, ErrorKind, Notice, Outcome, Result};

const TAG: &str = "ALTER TABLE";
const MAX_LISTED: usize = 5;

type Placements = Vec<(Partition, Option<Placement>)>;

pub fn run(caller: &Caller, name: &Name, change: &PartitionChange) -> Result<Outcome> {
    let name = caller.resolve(name, Need::Owner)?;
    if let PartitionChange::Exchange { partition, source } = change {
        return exchange(caller, &name, &caller.resolve(source, Need::Owner)?, partition);
    }
    let base = latest(caller, &name)?;
    match change {
        PartitionChange::Add { if_not_exists, added } => add(caller, &base, added, *if_not_exists),
        PartitionChange::Drop { if_exists, dropped } => {
            // A long list names whole partitions, which are looked up rather than searched for.
            let known = plain_names(&base)?;
            let whole = |spec| Some(vec![known.get(&named(&base.table, spec).ok()?.1).copied()?.clone()]);
            let found = dropped
                .iter()
                .map(|spec| whole(spec).map_or_else(|| matching(&base, spec), Ok))
                .filter(|found| !if_exists || !is_missing(found));
            drop_all(caller, &base, found.collect::<Result<Vec<_>>>()?.concat(), "DROP PARTITION", Checks::OfTheTable)
        }
        PartitionChange::Rename { partition, to } => rename(caller, &base, partition, to),
        PartitionChange::Relocate { .. } if !base.table.is_external() => Err(is_managed(&name)),
        PartitionChange::Relocate { partition, location: written } => {
            let (mut change, place) = (Change::from(base.table.clone()), Some(location(caller, written)?));
            if partition.is_empty() {
                change.table.settings.location = place;
            } else {
                let own = one(&base, partition)?;
                change
                    .placements
                    .push((own.clone(), Some(Placement { location: place, ..base.placements[&own].clone() })));
            }
            super::hand_over(caller, Some(&base), change, None).map(|()| Outcome::done(TAG))
        }
        PartitionChange::Repair { add, drop } => {
            let Repairs { mut unknown, mut gone, notices } = repairs(caller, &base, *add, *drop)?;
            let report = format!("added {} and dropped {}", counted(unknown.len(), "partition"), gone.len());
            unknown.append(&mut gone);
            Ok(Outcome { result: Outcome::done("MSCK").result, ..place(caller, &base, unknown)? }
                .with(notices)
                .with([Notice::info(report)]))
        }
        PartitionChange::Exchange { .. } => Err(Error::internal("an exchange has two tables")),
    }
}

fn latest(caller: &Caller, name: &TableName) -> Result<Arc<Snapshot>> {
    caller.take_turn(name)?.ok_or_else(|| Error::no_table(name))
}

fn is_managed(name: &TableName) -> Error {
    Error::sql(
        "42809",
        format!("{name} is a managed table, whose files lie in the warehouse: only an external table takes a LOCATION"),
    )
}

fn exists(table: &Table, partition: &Partition) -> Error {
    Error::new(ErrorKind::Duplicate, format!("table \"{}\" already has a partition {partition}", table.name))
}

fn is_missing<T>(found: &Result<T>) -> bool {
    found.as_ref().is_err_and(|error| error.kind == ErrorKind::UndefinedObject)
}

/// It is an error if there is none.
pub fn matching(base: &Snapshot, spec: &[KeyTest]) -> Result<Vec<Partition>> {
    let selection = Selection::new(&base.table.columns, spec)?;
    let found: Vec<_> = base.partitions().into_iter().filter(|each| selection.has(each)).cloned().collect();
    let missing = || {
        Error::new(ErrorKind::UndefinedObject, format!("table \"{}\" has no partition {selection}", base.table.name))
    };
    Some(found).filter(|found| !found.is_empty()).ok_or_else(missing)
}

pub fn one(base: &Snapshot, spec: &[KeyTest]) -> Result<Partition> {
    Selection::new(&base.table.columns, spec)?.partition(&base.table.columns)?;
    Ok(matching(base, spec)?.swap_remove(0))
}

/// A partition's name, and the one that every spelling of its values shares. An external table's keeps the spelling
/// that it was given, which is that of its folder.
fn named(table: &Table, spec: &[KeyTest]) -> Result<(Partition, Partition)> {
    let plain = Selection::new(&table.columns, spec)?.partition(&table.columns)?;
    let written = |key: &str| spec.iter().find(|test| test.key == key)?.value.as_deref();
    for (_, column) in table.columns.key_columns() {
        let is_beyond = |text: &&str| match column.declared {
            Some(HiveType::TinyInt) => text.parse::<i8>().is_err(),
            Some(HiveType::SmallInt) => text.parse::<i16>().is_err(),
            _ => false,
        };
        if let Some(text) = written(&column.name).filter(is_beyond) {
            let message = format!(
                "'{text}' is not a value for partition column {}: its type is {}",
                column.name,
                column.hive_type()
            );
            return Err(Error::new(ErrorKind::InvalidOption, message));
        }
    }
    let keys = table.columns.key_types().into_iter().map(|(key, _)| (key, written(key)));
    Ok((if table.is_external() { Partition::new(keys) } else { plain.clone() }, plain))
}

fn spec_of(table: &Table, values: impl IntoIterator<Item = Option<String>>) -> Spec {
    table
        .columns
        .key_types()
        .into_iter()
        .zip(values)
        .map(|((key, _), value)| KeyTest::equal(key, value.as_deref()))
        .collect()
}

/// The table's partitions, by the name that every spelling shares.
fn plain_names(base: &Snapshot) -> Result<HashMap<Partition, &Partition>> {
    base.partitions()
        .into_iter()
        .map(|own| Ok((named(&base.table, &spec_of(&base.table, own.values()))?.1, own)))
        .collect()
}

fn place(caller: &Caller, base: &Snapshot, placements: Placements) -> Result<Outcome> {
    if !placements.is_empty() {
        super::hand_over(caller, Some(base), Change { placements, ..base.table.clone().into() }, None)?;
    }
    Ok(Outcome::done(TAG))
}

fn add(caller: &Caller, base: &Snapshot, added: &[(Spec, Placement)], if_not_exists: bool) -> Result<Outcome> {
    let (table, mut known, mut placements) =
        (&base.table, plain_names(base)?.into_keys().collect::<HashSet<_>>(), Placements::new());
    for (spec, given) in added {
        let (partition, plain) = named(table, spec)?;
        let place = match (&table.settings.location, &given.location) {
            (None, Some(_)) => return Err(is_managed(&table.name)),
            (None, None) => None,
            (Some(root), None) => Some(format!("{root}/{partition}")),
            (Some(root), Some(relative)) if !relative.starts_with('/') && !relative.contains(":/") => {
                Some(location(caller, &format!("{root}/{relative}"))?)
            }
            (Some(_), Some(written)) => Some(location(caller, written)?),
        };
        let format = given.format.clone().filter(|own| Some(own) != table.settings.format.as_ref());
        format.iter().try_for_each(|format| format.encoding().map(drop))?;
        if known.insert(plain) {
            placements.push((partition, Some(Placement { location: place, format })));
        } else if !if_not_exists {
            return Err(exists(table, &partition));
        }
    }
    place(caller, base, placements)
}

fn files_of<'a>(base: &'a Snapshot, partitions: &[Partition]) -> Vec<&'a DataFile> {
    let wanted: HashSet<_> = partitions.iter().collect();
    base.files
        .partitions()
        .filter(|(own, _)| wanted.contains(own))
        .flat_map(|(_, files)| files)
        .map(|file| &**file)
        .collect()
}

fn drop_all(
    caller: &Caller,
    base: &Snapshot,
    partitions: Vec<Partition>,
    statement: &str,
    checks: Checks,
) -> Result<Outcome> {
    let files = files_of(base, &partitions);
    let forgotten = partitions.iter().map(|partition| (partition.clone(), None)).collect();
    if files.is_empty() {
        return place(caller, base, forgotten);
    }
    super::change(caller, &base.table.name, statement, |_, _| {
        let mut staged = remove::without(caller, base, files, checks, TAG)?;
        staged.is_news = statement != "DROP PARTITION";
        staged.change.placements = forgotten;
        Ok(staged)
    })
}

/// `TRUNCATE` of some partitions, which stay.
pub fn empty(caller: &Caller, name: &TableName, spec: &[KeyTest]) -> Result<()> {
    let emptied = super::change(caller, name, "TRUNCATE", |_, base| {
        let partitions = matching(base, spec)?;
        let mut staged = remove::without(caller, base, files_of(base, &partitions), Checks::None, "")?;
        staged.is_news = false;
        staged.change.placements =
            partitions.into_iter().map(|partition| (partition, Some(Placement::default()))).collect();
        Ok(staged)
    });
    emptied.map(drop)
}

fn rename(caller: &Caller, base: &Snapshot, from: &[KeyTest], to: &[KeyTest]) -> Result<Outcome> {
    let (table, old, (new, plain)) = (&base.table, one(base, from)?, named(&base.table, to)?);
    if plain_names(base)?.contains_key(&plain) {
        return Err(exists(table, &new));
    }
    let files = files_of(base, std::slice::from_ref(&old));
    let placements =
        vec![(old.clone(), None), (new.clone(), Some(base.placements.get(&old).cloned().unwrap_or_default()))];
    if files.is_empty() {
        return place(caller, base, placements);
    }
    if table.columns.keys.is_none() {
        return Err(Error::unsupported(
            "renaming a partition whose dt is the date of its rows' time, and not declared by PARTITIONED BY,",
        ));
    }
    super::change(caller, &table.name, "RENAME PARTITION", |stage, _| {
        let added =
            parallel::map(&files, |file| caller.stored(base).transfer(file, table, Some(&new), stage))?.concat();
        let mut staged = remove::without(caller, base, files, Checks::OfTheTable, TAG)?;
        (staged.accounts.rows_filtered, staged.record.counts.rows_filtered) = (0, 0);
        (staged.new_files, staged.change.added, staged.change.placements) = (added.len(), added, placements);
        Ok(staged)
    })
}

fn exchange(caller: &Caller, name: &TableName, source: &TableName, spec: &[KeyTest]) -> Result<Outcome> {
    // In the order of their names, so that two exchanges cannot wait for each other.
    latest(caller, name.min(source))?;
    let (to, from) = (latest(caller, name)?, latest(caller, source)?);
    let shape = |table: &Table| {
        let mut columns = crate::external::declared(table.columns.shown());
        columns.sort_by(|a, b| a.0.cmp(&b.0));
        let time = table.columns.time_column().filter(|_| table.columns.keys.is_none()).map(|time| time.name.clone());
        (columns, format!("{:?}", table.columns.key_types()), time, table.is_external())
    };
    if shape(&to.table) != shape(&from.table) {
        let message = format!(
            "{name} and {source} must have the same columns and partition columns, and both be managed or both external"
        );
        return Err(Error::sql("42804", message));
    }
    let (moved, known) = (matching(&from, spec)?, plain_names(&to)?);
    let mut placements = Placements::new();
    for partition in &moved {
        if known.contains_key(&named(&to.table, &spec_of(&to.table, partition.values()))?.1) {
            return Err(exists(&to.table, partition));
        }
        let mut placement = from.placements.get(partition).cloned().unwrap_or_default();
        placement.location.iter().try_for_each(|place| caller.reach(Privilege::Read).check_named(place))?;
        placement.format = placement
            .format
            .or(from.table.settings.format.clone())
            .filter(|own| to.table.is_external() && Some(own) != to.table.settings.format.as_ref());
        placements.push((partition.clone(), Some(placement)));
    }
    let files = files_of(&from, &moved);
    let outcome = if files.is_empty() {
        place(caller, &to, placements)?
    } else {
        super::change(caller, name, "EXCHANGE PARTITION", |stage, _| {
            let added =
                parallel::map(&files, |file| caller.stored(&from).transfer(file, &to.table, None, stage))?.concat();
            let rows = files.iter().map(|file| file.rows).sum();
            Ok(Staged::adding(Change { added, placements, ..to.table.clone().into() }, rows, TAG))
        })?
    };
    Ok(outcome.with(drop_all(caller, &from, moved, "EXCHANGE PARTITION", Checks::OfTheTable)?.notices))
}

/// How the metastore differs from a table's folders.
#[derive(Default)]
pub struct Repairs {
    pub unknown: Placements,
    pub gone: Placements,
    pub notices: Vec<Notice>,
}

pub fn repairs(caller: &Caller, base: &Snapshot, add: bool, drop: bool) -> Result<Repairs> {
    let (table, mut repairs) = (&base.table, Repairs::default());
    let keys: Vec<_> = table.columns.key_types().into_iter().map(|(key, _)| key).collect();
    let Some(root) = table.settings.location.as_ref().filter(|_| !keys.is_empty()) else { return Ok(repairs) };
    let reach = caller.as_owner_of(&table.name)?.reach(Privilege::Read);
    let folders = external::folders(root, &keys, &reach, || caller.progress.check())?;
    let (known, mut seen) = (plain_names(base)?, HashMap::new());
    // A renamed partition keeps its folder, whose rows must not count twice.
    let taken: HashSet<_> = base.placements.values().filter_map(|placement| placement.location.as_ref()).collect();
    for (values, place) in folders.found.iter().filter(|(_, place)| add && !taken.contains(place)) {
        let in_folder = |error: Error| Error::new(error.kind, format!("{place}: {error}"));
        let (partition, plain) = named(table, &spec_of(table, values.clone())).map_err(in_folder)?;
        match seen.insert(plain.clone(), place) {
            _ if known.contains_key(&plain) => {}
            Some(other) => {
                return Err(Error::new(ErrorKind::BadData, format!("{other} and {place} are both partition {plain}")));
            }
            None => repairs.unknown.push((partition, Some(Placement { location: Some(place.clone()), format: None }))),
        }
    }
    let found: HashSet<_> = folders.found.iter().map(|(_, place)| place).collect();
    let unseen =
        base.placements.iter().filter_map(|(partition, placement)| Some((partition, placement.location.as_ref()?)));
    let unseen: Vec<_> = unseen.filter(|(_, place)| drop && !found.contains(place)).collect();
    let exist =
        parallel::map_waiting(&unseen, logmill_storage::is_url(root), |(_, place)| external::exists(place, &reach))?;
    repairs.gone = unseen
        .iter()
        .zip(exist)
        .filter(|(_, exists)| !exists)
        .map(|((partition, _), _)| ((*partition).clone(), None))
        .collect();
    repairs.notices.extend((!folders.strays.is_empty()).then(|| {
        let layout = keys.iter().map(|key| format!("{key}=…")).collect::<Vec<_>>().join("/");
        Notice::warning(format!(
            "passed over what is not named {layout}: {}",
            listed(&folders.strays, MAX_LISTED, ", ")
        ))
    }));
    Ok(repairs)
}
