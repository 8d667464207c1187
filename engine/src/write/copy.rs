//! `COPY INTO`.

use std::time::Instant;

use logmill_catalog::{Columns, LoadOutcome, Options, Table};
use logmill_ingest::{Filter, Load, LoadOptions, Loaded, Paths, Replay, STANDARD_INPUT};

use super::filter::Where;
use super::{Staged, report};
use crate::session::Caller;
use crate::statement::Copy;
use crate::{Engine, Error, ErrorKind, Notice, Outcome, Result};

/// The key under which a load's recorded options hold its filter.
const FILTER: &str = "where";

pub fn run(caller: &Caller, copy: &Copy) -> Result<Outcome> {
    let (catalog, started) = (caller.engine.catalog(), Instant::now());
    if !caller.may_read_standard_input && copy.paths.iter().any(|path| path == STANDARD_INPUT || path == "/dev/stdin") {
        return Err(Error::new(
            ErrorKind::Unsupported,
            "standard input is not available here: use `logmill ingest TABLE -`",
        ));
    }
    super::begin(caller, &copy.table, "COPY", |writing| {
        // Mistakes in the statement come out before standard input is used up.
        LoadOptions::parse(&copy.options)?;
        let filter = copy.filter.as_deref().map(|text| Where::new(&caller.engine, text)).transpose()?;
        let paths = Paths::new(&copy.paths, caller.engine.home(), writing.stage.folder())?;
        let mut summary = None;
        let mut outcome = writing.publish(|stage, base| {
            let before = base.map_or_else(|| Table::new(copy.table.clone()), |base| base.table.clone());
            let ledger = base.map(|base| catalog.read(|reader| reader.ledger(base.id))).transpose()?.unwrap_or_default();
            let mut table = before.clone();
            table.settings.load_options.extend(copy.options.clone());
            table.settings.last_filter = copy.filter.clone();
            let load = Load {
                options: &LoadOptions::parse(&table.settings.load_options)?,
                table,
                base: base.map(AsRef::as_ref),
                ledger: &ledger,
                filter: filter.as_ref().map(|filter| filter as &dyn Filter),
                overwrite: copy.overwrite,
                stage,
                warehouse: catalog.warehouse(),
                progress: &caller.progress,
            };
            let mut loaded = load.run(&paths, |count| catalog.reserve_source_ids(count))?;
            let remembered = &mut loaded.change.table.settings.load_options;
            remembered.extend(loaded.report.time_format.map(|format| ("time_format".to_owned(), format.to_owned())));
            let options = remembered.clone().into_iter().chain(copy.filter.clone().map(|filter| (FILTER.to_owned(), filter))).collect();

            let mut outcome = Outcome::done(format!("COPY {}", loaded.counts.rows_loaded)).with(report::details(&before, base.is_none(), &loaded));
            if !copy.overwrite && !ledger.sources.is_empty() && !same_filter(&before.settings.last_filter, &copy.filter) {
                let earlier = before.settings.last_filter.as_ref().map_or("no WHERE".to_owned(), |filter| format!("WHERE {filter}"));
                let message = format!("the filter has changed: the last load had {earlier}, and earlier bytes are not read again. OVERWRITE reloads them");
                outcome.notices.push(Notice::warning(message));
            }
            summary = Some(report::Summary::new(stage.load(), &loaded));
            let Loaded { change, staged, counts, report } = loaded;
            let is_news = counts.records_read > 0 || !change.retired.is_empty() || report.files_skipped + report.copies.len() == 0;
            Ok(Staged { change, new_files: staged, record: LoadOutcome { options, counts, assertions: Vec::new() }, is_news, outcome })
        })?;
        outcome.notices.splice(..0, summary.map(|summary| summary.notice(started.elapsed())));
        Ok(outcome)
    })
}

fn same_filter(a: &Option<String>, b: &Option<String>) -> bool {
    let parsed = |filter: &Option<String>| {
        filter
            .as_deref()
            .and_then(|text| crate::statement::parse_expression(text).ok())
            .map(|parsed| parsed.to_string())
    };
    parsed(a) == parsed(b)
}

/// What it takes to run a recorded load again.
pub fn replay(engine: &Engine, (mut options, columns): (Options, Columns)) -> Result<Replay> {
    let filter = options.remove(FILTER).map(|text| Where::new(engine, &text)).transpose()?;
    Ok(Replay {
        options: LoadOptions::parse(&options)?,
        columns,
        filter: filter.map(|filter| Box::new(filter) as Box<dyn Filter>),
    })
}
