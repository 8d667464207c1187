//! Hive's `LOAD DATA`. Files in one of Hive's formats are read by the table's columns, and logs go to `COPY INTO`.
//!
//! Hive moves what it loads, so a script may name the same folder every hour. logmill leaves the files, and so
//! remembers them.

use std::sync::Arc;

use logmill_catalog::{
    ColumnType, Encoding, FileFormat, Ledger, LoadId, Options, Origin, Partition, Privilege, Selection,
};
use logmill_catalog::{Sighting, Snapshot, SourceId, Table};
use logmill_ingest::external::{self, Input};
use logmill_ingest::{Paths, parallel};

use super::insert::Target;
use super::{Checks, copy, remove};
use crate::access::Need;
use crate::bind::{Binder, Parameters};
use crate::define::plain_path;
use crate::external::{ExternalTable, File};
use crate::reply::{counted, listed};
use crate::session::Caller;
use crate::statement::{Copy, LoadData};
use crate::{Error, ErrorKind, Notice, Outcome, Result};

const TAG: &str = "LOAD DATA";
/// The ledger has the partition that a file went to, after this if Hive would have left the file.
const COPIED: &str = ":";
const MAX_LISTED: usize = 5;

/// What a load's files are filed under in the ledger. They are not sources, since nothing tracks their bytes.
pub fn files_of(load: LoadId) -> SourceId {
    SourceId(-load.0)
}

pub fn run(caller: &Caller, load: &LoadData) -> Result<Outcome> {
    let name = caller.resolve(&load.table, Need::Privilege(Privilege::Insert))?;
    if load.overwrite {
        caller.check(&name, Need::Privilege(Privilege::Delete))?;
    }
    let (path, base) =
        (plain_path(&load.path).to_owned(), caller.take_turn(&name)?.ok_or_else(|| Error::no_table(&name))?);
    let paths = Paths::new(std::slice::from_ref(&path), caller.engine.home(), false, caller.reach(Privilege::Read))?;
    let inputs = external::named_files(&paths)?;
    if inputs.is_empty() {
        return Err(Error::new(ErrorKind::Io, format!("{path} has no file with any content")));
    }
    let evident = parallel::map_waiting(&inputs, inputs.iter().any(Input::is_remote), external::evident_format)?;
    let declared = base.table.settings.format.clone().filter(|format| !is_columnar(format));
    if declared.is_none() && evident.iter().all(Option::is_none) && !takes_lines(&base.table) {
        let is_hives = base.table.columns.without_keys().next().is_some()
            && base.table.columns.list.iter().all(|column| column.field.is_none());
        if base.table.settings.format.is_some() && is_hives {
            let message =
                format!("{} is not Parquet or ORC, as {name} is stored: COPY INTO loads logs", inputs[0].name);
            return Err(Error::new(ErrorKind::BadData, message));
        }
        return logs(caller, load, &base, path);
    }

    let (target, ledger) = (Target::of(base.clone(), &[], &load.partition)?, caller.ledger(&base)?);
    let open = base.table.columns.key_columns().find(|(key, column)| {
        !load.partition.iter().any(|test| test.key == column.name)
            && !(base.table.columns.time.is_some() && matches!(key.origin, Origin::Day | Origin::Hour))
    });
    if let Some((_, column)) = open {
        return Err(Error::new(
            ErrorKind::InvalidStatement,
            format!("LOAD DATA needs PARTITION with a value for {}", column.name),
        ));
    }
    let text = declared.map_or_else(|| FileFormat::named("textfile"), Ok)?;
    let file = |(input, evident): (Input, Option<FileFormat>)| {
        Arc::new(File {
            input,
            format: Arc::new(evident.filter(is_columnar).unwrap_or_else(|| text.clone())),
            partition: 0,
        })
    };
    let place = target.fixed.to_string();
    let (files, skipped) = new_files(inputs.into_iter().zip(evident).map(file).collect(), load, &place, &base, &ledger);
    let notice = (!skipped.is_empty()).then(|| {
        let names = listed(skipped.iter().map(|file| &file.input.name), MAX_LISTED, ", ");
        Notice::warning(format!("skipped {} that LOAD DATA has loaded before: {names}", counted(skipped.len(), "file")))
    });
    if files.is_empty() && !skipped.is_empty() {
        return Ok(Outcome::done(TAG).with(notice));
    }
    let mut binder = Binder::new(caller, Parameters::none());
    let result = binder.all_of(ExternalTable::of_files(&base.table, files.clone(), caller))?;
    let result = binder.converted(result, &target.types())?;
    let outcome = super::change(caller, &name, "INSERT", |stage, _| {
        let mut staged = target.staged(caller, stage, &result, load.overwrite, false)?;
        let seen = |File { input, .. }: &File| {
            let seen = Sighting {
                source: files_of(stage.load()),
                identity: format!("{}{place}", if load.is_local { COPIED } else { "" }),
                stamp: Some(input.stamp.clone()),
                bytes: input.len,
            };
            (input.name.clone(), seen)
        };
        staged.change.ledger.sightings.extend(files.iter().map(|file| seen(file)));
        let rows = counted(staged.record.counts.rows_loaded, "row");
        staged.outcome =
            Outcome::done(TAG).with([Notice::info(format!("loaded {rows} from {}", counted(files.len(), "file")))]);
        Ok(staged)
    })?;
    Ok(outcome.with(notice))
}

fn is_columnar(format: &FileFormat) -> bool {
    matches!(format.encoding(), Ok(Encoding::Parquet | Encoding::Orc))
}

/// Hive's users keep raw lines in a table with one column.
fn takes_lines(table: &Table) -> bool {
    matches!(table.columns.without_keys().collect::<Vec<_>>()[..], [only] if only.kind == ColumnType::Text && only.field.is_none())
}

/// The files to load, and those to skip.
fn new_files(
    files: Vec<Arc<File>>,
    load: &LoadData,
    place: &str,
    base: &Snapshot,
    ledger: &Ledger,
) -> (Vec<Arc<File>>, Vec<Arc<File>>) {
    let seen = |File { input, .. }: &File| {
        ledger
            .sightings
            .get(&input.name)
            .filter(|seen| seen.source.0 < 0 && (seen.stamp.as_ref(), seen.bytes) == (Some(&input.stamp), input.len))
    };
    let kept: std::collections::HashSet<_> =
        base.files.iter().flat_map(|file| &file.loads).map(|load| files_of(*load)).collect();
    let has_news = files.iter().any(|file| seen(file).is_none());
    files.into_iter().partition(|file| {
        let Some(seen) = seen(file) else { return true };
        let was_copied = seen.identity.strip_prefix(COPIED);
        let (is_here, was_moved) = (
            was_copied.unwrap_or(&seen.identity) == place,
            was_copied.is_none() && !load.is_local && file.input.in_folder,
        );
        match was_moved {
            // The same statement again replaces its own rows.
            true => load.overwrite && is_here && !has_news,
            false => load.overwrite || !is_here || !kept.contains(&seen.source),
        }
    })
}

fn logs(caller: &Caller, load: &LoadData, base: &Snapshot, path: String) -> Result<Outcome> {
    let selection = Selection::new(&base.table.columns, &load.partition)?;
    if load.overwrite {
        super::change(caller, &base.table.name, "TRUNCATE", |_, base| {
            let files = base.files.iter().filter(|file| selection.has(&file.partition)).collect();
            remove::without(caller, base, files, Checks::None, "")
        })?;
    }
    let keys = base.table.columns.key_types();
    let values = selection.values(keys.len());
    let given = keys.iter().zip(&values).filter_map(|((key, _), value)| Some((*key, value.as_ref()?.as_deref())));
    let copy = Copy {
        table: (&base.table.name).into(),
        paths: vec![path],
        inputs: Vec::new(),
        found: None,
        overwrite: load.overwrite,
        dry_run: false,
        quiet: false,
        options: Options::new(),
        filter: None,
        partition: (!selection.is_all()).then(|| (Partition::new(given).to_string(), selection)),
    };
    Ok(Outcome::done(TAG).with(copy::run(caller, &copy)?.notices))
}
