//! `COPY INTO`.

use std::time::Instant;

use logmill_catalog::{Columns, Key, LoadOutcome, Options, Privilege, Selection, Snapshot, Stage, Table, TableName};
use logmill_ingest::{Expression, Load, LoadOptions, Loaded, Paths, Replay, Rules};

use super::expression::{FieldExpression, ON_LOAD, WHERE};
use super::report::{self, Summary};
use super::{Checks, Staged};
use crate::access::Need;
use crate::session::Caller;
use crate::statement::{Copy, parse_expression};
use crate::{Error, ErrorKind, Notice, Outcome, Result};

/// The key under which a load's recorded options hold its filter.
const FILTER: &str = "where";
const PARTITION: &str = "partition";
/// A table property, which a load records under the same key.
pub const DROP_FIELDS: &str = "drop_fields";

/// How often a load starts over because a file was rotated under it.
const MAX_ATTEMPTS: usize = 3;

pub fn run(caller: &Caller, copy: &Copy) -> Result<Outcome> {
    if let Some(name) = copy.inputs.first() {
        let message = format!("only a pipeline copies from a source such as {name}: a path goes in single quotes");
        return Err(Error::syntax(message));
    }
    let started = Instant::now();
    let table = if caller.find(&copy.table)?.is_some() {
        caller.stored_relation(&copy.table)?
    } else {
        caller.place(&copy.table)?
    };
    check_rights(caller, &table, copy)?;
    let stage = super::open_stage(caller, &table, if copy.dry_run { "EXPLAIN COPY" } else { "COPY" })?;
    super::on_stage(caller, stage, |writing| {
        // Mistakes in the statement come out before standard input is used up.
        LoadOptions::parse(&copy.options)?;
        rules(caller, copy.filter.as_ref(), &Columns::default(), None)?;
        let reach = caller.reach(Privilege::Read);
        let reach = if copy.found.as_ref().is_some_and(|found| found.is_given) { reach.unlimited() } else { reach };
        let paths = Paths::new(&copy.paths, writing.stage.folder(), caller.may_read_standard_input, reach)?;
        let paths = paths.with_files(copy.found.as_ref().map_or(&[], |found| &found.files));
        let base = caller.take_turn(&table)?;
        // Another load may have made the table while this one waited.
        check_rights(&caller.refreshed()?, &table, copy)?;
        let mut attempts = 1..;
        let (staged, summary) = loop {
            match load(caller, &table, copy, &paths, &writing.stage, base.as_deref()) {
                Err(error) if error.kind == ErrorKind::Conflict && attempts.next() < Some(MAX_ATTEMPTS) => {}
                result => break result?,
            }
        };
        Ok(writing.conclude(base.as_deref(), staged)?.with(summary.map(|summary| summary.notice(started.elapsed()))))
    })
}

fn check_rights(caller: &Caller, table: &TableName, copy: &Copy) -> Result<()> {
    if caller.rights.directory.get(&Key::Relation(table.clone())).is_none() {
        return Ok(());
    }
    let needed = [Privilege::Insert].into_iter().chain(copy.overwrite.then_some(Privilege::Delete));
    needed.into_iter().try_for_each(|privilege| caller.check(table, Need::Privilege(privilege)))
}

fn load(
    caller: &Caller,
    name: &TableName,
    copy: &Copy,
    paths: &Paths,
    stage: &Stage,
    base: Option<&Snapshot>,
) -> Result<(Staged, Option<Summary>)> {
    let catalog = caller.engine.catalog();
    let before = base.map_or_else(|| Table::new(name.clone()), |base| base.table.clone());
    let ledger = base.map(|base| caller.ledger(base)).transpose()?.unwrap_or_default();
    let (mut table, drop_fields) = (before.clone(), before.settings.properties.get(DROP_FIELDS));
    LoadOptions::remember(&mut table.settings.load_options, &copy.options);
    let mut options = table.settings.load_options.clone();
    if let Some(found) = &copy.found {
        let mut layers = [&found.options, &copy.options];
        layers.rotate_left(found.is_given.into());
        layers.into_iter().for_each(|layer| LoadOptions::remember(&mut options, layer));
    }
    table.settings.last_filter = copy.filter.clone();
    let folders = copy.partition.as_ref().map(|(folders, _)| folders);
    let load = Load {
        options: &LoadOptions::parse(&options)?.with_partition(folders),
        rules: &rules(caller, copy.filter.as_ref(), &before.columns, drop_fields)?,
        table,
        base,
        ledger: &ledger,
        overwrite: copy.overwrite,
        stage,
        warehouse: catalog.warehouse(),
        progress: &caller.progress,
    };
    let mut loaded = load.run(paths, |count| catalog.reserve_source_ids(count))?;
    let strays = |selection: &Selection| {
        loaded.change.added[..loaded.staged].iter().find(|file| !selection.has(&file.partition))
    };
    if let Some((folders, file)) =
        copy.partition.as_ref().and_then(|(folders, selection)| Some((folders, strays(selection)?)))
    {
        return Err(Error::new(
            ErrorKind::BadData,
            format!("by their time, some rows belong to {} and not to {folders}", file.partition),
        ));
    }
    for options in [&mut loaded.change.table.settings.load_options, &mut options] {
        options.extend(loaded.report.time_format.map(|format| ("time_format".to_owned(), format.to_owned())));
    }
    let rules = [(FILTER, copy.filter.as_ref()), (DROP_FIELDS, drop_fields), (PARTITION, folders)]
        .map(|(key, value)| Some((key.to_owned(), value?.clone())));
    options.extend(rules.into_iter().flatten());

    let mut notices = report::details(&before, base.is_none(), &loaded);
    notices.extend(
        changed_filter(&before, copy).filter(|_| !copy.overwrite && copy.found.is_none() && !ledger.sources.is_empty()),
    );
    let is_news = loaded.counts.records_read > 0 || !loaded.change.retired.is_empty();
    let is_reported = !copy.dry_run && (is_news || !copy.quiet);
    notices.retain(|notice| is_reported || notice.warning);
    let outcome = match copy.dry_run {
        true => Outcome::batch(report::explain(&loaded)?),
        false => Outcome::done(format!("COPY {}", loaded.counts.rows_loaded)),
    };
    let summary = is_reported.then(|| Summary::new(stage.load(), &loaded));

    let Loaded { change, staged, counts, report } = loaded;
    // An assertion about new rows has no say in a rerun that finds none.
    let is_rerun = !is_news && (copy.quiet || report.files_skipped + report.copies.len() > 0);
    let staged = Staged {
        publish: !copy.dry_run
            && (is_news || !copy.quiet || change.table != before || !change.ledger.sightings.is_empty()),
        change,
        new_files: staged,
        first_kept: staged,
        is_news,
        record: LoadOutcome { options, counts, assertions: Vec::new() },
        accounts: counts,
        checks: if is_rerun { Checks::None } else { Checks::All },
        outcome: outcome.with(notices),
    };
    Ok((staged, summary))
}

fn changed_filter(before: &Table, copy: &Copy) -> Option<Notice> {
    let parsed = |filter: &Option<String>| Some(parse_expression(filter.as_ref()?).ok()?.to_string());
    let earlier = &before.settings.last_filter;
    (parsed(earlier) != parsed(&copy.filter)).then(|| {
        let earlier = earlier.as_ref().map_or("no WHERE".to_owned(), |filter| format!("WHERE {filter}"));
        Notice::warning(format!(
            "the filter has changed: the last load had {earlier}, and earlier bytes are not read again. \
             OVERWRITE reloads them"
        ))
    })
}

fn rules(caller: &Caller, filter: Option<&String>, columns: &Columns, drop_fields: Option<&String>) -> Result<Rules> {
    let compile =
        |clause, text: &String| Ok(Box::new(FieldExpression::new(caller, clause, text)?) as Box<dyn Expression>);
    let masks = columns
        .list
        .iter()
        .filter_map(|column| Some(compile(ON_LOAD, column.on_load.as_ref()?).map(|mask| (column.clone(), mask))));
    Ok(Rules::new(filter.map(|text| compile(WHERE, text)).transpose()?, masks.collect::<Result<_>>()?, drop_fields)?
        .with_columns(&columns.list))
}

/// What it takes to run a recorded load again.
pub fn replay(caller: &Caller, (mut options, columns): (Options, Vec<Columns>)) -> Result<Replay> {
    let rules = rules(caller, options.remove(FILTER).as_ref(), &columns[0], options.remove(DROP_FIELDS).as_ref())?;
    let folders = options.remove(PARTITION);
    Ok(Replay { options: LoadOptions::parse(&options)?.with_partition(folders.as_ref()), rules, columns })
}
