//! `TEST PIPELINE`: runs a body on tables that start empty, and throws away all that it writes.

use std::io::Write;
use std::ops::Range;

use datafusion::arrow::array::AsArray;
use logmill_catalog::pipeline::{Logic, Need};
use logmill_catalog::runs::Cause;
use logmill_catalog::{Context, Key, Options, Snapshot, TableName};
use logmill_pipeline::{Moment, Truth, declare};
use tempfile::NamedTempFile;

use super::world::World;
use super::{body, request};
use crate::bind::{self, Binder, Parameters};
use crate::reply::{counted, listed};
use crate::session::{Caller, Purpose};
use crate::statement::{Define, Found, Name, Trial, parse_query, with_interval};
use crate::{
    Column, Error, ErrorKind, Notice, Outcome, Result, define, quote_identifier, quote_literal, run, validate, write,
};

const MAX_LISTED: usize = 10;
/// A given input with just this column holds the lines of a file.
const LINE: &str = "line";

pub fn run(caller: &Caller, trial: &Trial) -> Result<Outcome> {
    let (directory, declared) =
        (&caller.rights.directory, caller.rights.owned_pipeline(&Key::Pipeline(trial.name.clone()))?);
    let (moment, world) = (
        Moment::new(directory, declared, caller.engine.now())?,
        World::new(&caller.engine, directory, declared.1.owner),
    );
    let interval = match moment.calendar()? {
        None => {
            super::parse_time(&trial.time, moment.zone, moment.now).map(|start| start..moment.now.max(start + 1))?
        }
        Some(_) => request::interval_for(&moment, &trial.time, &world)?,
    };
    let own =
        Caller::of_pipeline(&caller.engine, &world.owner, moment.pipeline, Purpose::Trial, caller.progress.clone())?;
    let draft = caller.transaction().draft.clone();
    own.transaction().borrow(draft);
    let outcome = own.next().and_then(|own| test(&own, &moment, &world, interval, trial));
    own.transaction().roll_back(&caller.engine, "it was a test");
    outcome.map_err(|error| match error.kind {
        ErrorKind::Cancelled => error,
        kind => Error::new(kind, format!("the test of pipeline {} failed: {error}", trial.name)),
    })
}

fn test(caller: &Caller, moment: &Moment, world: &World, interval: Range<i64>, trial: &Trial) -> Result<Outcome> {
    let (pipeline, [start, end]) = (moment.pipeline, [interval.start, interval.end].map(|time| moment.zone.show(time)));
    let copyable = pipeline.need.as_ref().map(declare::copyable).unwrap_or_default();
    pipeline.writes.iter().try_for_each(|table| empty(caller, table, false).map(drop))?;
    let mut given = Vec::new();
    for (name, query) in &trial.given {
        let (caller, query) = (&caller.next()?, with_interval(query, &start, &end)?);
        match name.schema.is_none() && copyable.contains(&name.name) {
            true => given.push((&name.name, given_file(caller, &query)?)),
            false => give_table(caller, name, &query)?,
        }
    }

    let inputs = |names: &[String]| {
        if given.is_empty() {
            // A test sits out no WAIT.
            let mut run = moment.create(interval.clone(), Cause::Schedule).run;
            run.progress.is_published = true;
            run.progress.leaves = pipeline
                .leaves()
                .iter()
                .filter(|leaf| leaf.input.sources().is_empty())
                .map(|leaf| leaf.input.to_string())
                .collect();
            let verdict = moment.verdict(&run, world, world)?;
            let missing = || {
                format!("GIVEN has no source, and these are missing: {}", listed(&verdict.missing, MAX_LISTED, "; "))
            };
            return if verdict.truth == Truth::True {
                body::found(caller, &verdict.chosen, names)
            } else {
                Err(Error::new(ErrorKind::BadData, missing()))
            };
        }
        let sources = |name| pipeline.need.iter().flat_map(move |need| sources_of(need, name, false));
        let found = given.iter().filter_map(|(name, (file, is_lines))| {
            let source =
                sources(name).find(|source| names.iter().any(|name| sources(name).any(|own| own == *source)))?;
            let mut options = caller.rights.directory.source(source)?.options.clone();
            let plain = [("encoding", "utf-8"), ("path_fields", "")]
                .into_iter()
                .chain([("format", "json"), ("time_format", "auto")].into_iter().filter(|_| !is_lines));
            logmill_ingest::LoadOptions::remember(
                &mut options,
                &plain.map(|(name, value)| (name.to_owned(), value.to_owned())).collect::<Options>(),
            );
            Some(Found { files: vec![file.path().to_string_lossy().into_owned()], options, is_given: true })
        });
        Ok(found.collect())
    };
    let (_, warnings) = body::execute(caller, body::parse(&pipeline.body, moment.zone, &interval)?, &inputs)?;

    let (caller, mut rows, mut faults) = (&caller.next()?, Vec::new(), Vec::new());
    for table in pipeline.writes.iter().filter_map(|table| caller.table(table).ok()) {
        let count: u64 = table.files.iter().map(|file| file.rows).sum();
        rows.push((format!("write {}", table.table.name), Some(true), counted(count, "row")));
    }
    for (name, query) in &trial.expected {
        let table = body::table_named(caller, name)?;
        if !pipeline.writes.contains(&table) {
            return Err(Error::new(
                ErrorKind::InvalidStatement,
                format!("EXPECT names {table}, which it does not write"),
            ));
        }
        faults.extend(compare(caller, &table, &with_interval(query, &start, &end)?)?);
        rows.push((format!("expect {table}"), Some(true), "it has the expected rows, and no others".to_owned()));
    }
    match faults.is_empty() {
        true => Ok(validate::report(&rows)?.with(warnings.into_iter().map(Notice::warning))),
        false => Err(Error::new(ErrorKind::Assertion, faults.join("\n"))),
    }
}

/// The sources that a name stands for.
fn sources_of<'a>(need: &'a Need, name: &String, is_named: bool) -> Vec<&'a String> {
    let is_named = is_named || need.alias.as_ref() == Some(name);
    match &need.logic {
        Logic::Any(parts) | Logic::All(parts) => {
            parts.iter().flat_map(|part| sources_of(part, name, is_named)).collect()
        }
        Logic::Leaf(leaf) => leaf.input.sources().iter().filter(|source| is_named || *source == name).collect(),
    }
}

/// Has the test see a table with no rows. False if there is no such table.
fn empty(caller: &Caller, name: &TableName, is_given: bool) -> Result<bool> {
    let Some(object) = caller.rights.directory.get(&Key::Relation(name.clone())) else { return Ok(false) };
    let stored = object.view.is_none().then(|| caller.table(name)).transpose()?;
    let mut table = match stored.as_ref().map(|stored| stored.table.clone()) {
        Some(table) if table.is_external() && !is_given => return Ok(true),
        Some(table) if !table.is_external() => table,
        _ => return Err(Error::unsupported(format!("GIVEN for {name}, which is a view or an external table,"))),
    };
    table.settings.assertions.retain(|_| !is_given);
    let (id, commit) = (object.oid.table(), stored.map_or(logmill_catalog::CommitId(0), |stored| stored.commit));
    caller.transaction().draft.pretend(Snapshot {
        id,
        commit,
        table,
        files: Default::default(),
        placements: Default::default(),
    });
    Ok(true)
}

fn columns(caller: &Caller, query: &str) -> Result<Vec<Column>> {
    Ok(Binder::new(caller, Parameters::none()).result(&*parse_query(query)?)?.columns)
}

/// The table's columns that a query's stand for: by name if all have one of the table's, and else by place.
fn matched(table: Vec<Column>, own: &[Column]) -> Result<Vec<Column>> {
    let by_name: Option<Vec<_>> =
        own.iter().map(|each| table.iter().find(|column| column.name == each.name).cloned()).collect();
    let names = || listed(table.iter().map(|column| &column.name), usize::MAX, ", ");
    let too_many = || Error::syntax(format!("the query has more columns than the table, which has {}", names()));
    by_name.or_else(|| table.get(..own.len()).map(<[_]>::to_vec)).ok_or_else(too_many)
}

fn give_table(caller: &Caller, name: &Name, query: &str) -> Result<()> {
    let (table, parsed) = (body::table_named(caller, name)?, parse_query(query)?);
    if !empty(caller, &table, true)? {
        let (table, definition) = (name.clone(), Default::default());
        let create = Define::CreateTableAs {
            table,
            if_not_exists: false,
            names: Vec::new(),
            definition,
            query: parsed,
            with_data: true,
        };
        return define::run(caller, create, Parameters::none()).and_then(|_| write::flush(caller));
    }
    let wanted = matched(bind::table_columns(&caller.table(&table)?.table), &columns(caller, query)?)?;
    let types: Vec<_> = wanted.iter().map(|column| column.kind.clone()).collect();
    let rows = Binder::new(caller, Parameters::none()).inserted(&parsed, &types, |_| true)?;
    write::fill(caller, &table, bind::Bound { columns: wanted, ..rows }).and_then(|_| write::flush(caller))
}

/// Gives `take` each value of a query that has one column of text.
fn each_text(caller: &Caller, query: &str, mut take: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let result = Binder::new(caller, Parameters::none()).result(&*parse_query(query)?)?;
    run::each_batch(caller, &result.plan, false, |batch| {
        batch.column(0).as_string_view().iter().flatten().try_for_each(&mut take)
    })
}

/// A query's columns under names of their places.
fn numbered(query: &str, count: usize) -> String {
    format!("({query}\n) AS q ({})", listed((0..count).map(|at| format!("c{at}")), usize::MAX, ", "))
}

/// A file of a query's rows, and whether they are lines and not JSON.
fn given_file(caller: &Caller, query: &str) -> Result<(NamedTempFile, bool)> {
    let columns = columns(caller, query)?;
    let is_lines = matches!(&columns[..], [only] if only.name == LINE);
    let pairs = columns.iter().enumerate().map(|(at, column)| format!("{}, c{at}", quote_literal(&column.name)));
    let value =
        if is_lines { "c0".to_owned() } else { format!("json_build_object({})", listed(pairs, usize::MAX, ", ")) };
    let mut file = std::io::BufWriter::new(NamedTempFile::new()?);
    each_text(caller, &format!("SELECT {value}::text FROM {}", numbered(query, columns.len())), |line| {
        Ok(writeln!(file, "{line}")?)
    })?;
    Ok((file.into_inner().internal()?, is_lines))
}

/// What the table has too few and too many of.
fn compare(caller: &Caller, table: &TableName, query: &str) -> Result<Vec<String>> {
    let (own, mut faults) = (columns(caller, query)?, Vec::new());
    let (stored, name) =
        (caller.table(table).ok(), format!("{}.{}", quote_identifier(&table.schema), quote_identifier(&table.name)));
    let wanted = stored.as_ref().map_or(Ok(own.clone()), |stored| matched(bind::table_columns(&stored.table), &own))?;
    // Text stands for a value of any type, as in an INSERT.
    let value = |(at, (own, wanted)): (usize, (&Column, &Column))| {
        if own.kind.is_text() { format!("CAST(c{at} AS {})", wanted.kind) } else { format!("c{at}") }
    };
    let values = listed(own.iter().zip(&wanted).enumerate().map(value), usize::MAX, ", ");
    let expected = format!("SELECT {values} FROM {}", numbered(query, own.len()));
    let names = listed(wanted.iter().map(|column| quote_identifier(&column.name)), usize::MAX, ", ");
    let actual =
        if stored.is_some() { format!("SELECT {names} FROM {name}") } else { format!("{expected} WHERE false") };
    let shown = listed((0..own.len()).map(|at| format!("coalesce(c{at}::text, 'NULL')")), usize::MAX, ", ");
    for (what, from, but) in [("lacks", &expected, &actual), ("should not have", &actual, &expected)] {
        let (difference, mut rows, mut count) =
            (numbered(&format!("{from} EXCEPT ALL {but}"), own.len()), Vec::new(), 0_usize);
        each_text(caller, &format!("SELECT concat_ws(', ', {shown}) FROM {difference} ORDER BY 1"), |row| {
            count += 1;
            rows.extend((count <= MAX_LISTED).then(|| format!("({row})")));
            Ok(())
        })?;
        faults.extend((count > 0).then(|| format!("{table} {what} {}: {}", counted(count, "row"), rows.join(", "))));
    }
    Ok(faults)
}
