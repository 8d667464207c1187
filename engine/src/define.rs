//! Statements that create, change and drop tables and assertions, and touch no rows.

use logmill_catalog::{Column, ColumnType, Columns, Options, Partition, Table, TableName};
use logmill_ingest::{Codec, Rules, time_name_rank};

use crate::assertion::{self, ACCOUNTING};
use crate::session::Caller;
use crate::statement::Define;
use crate::upkeep::{RETENTION, retention_micros};
use crate::write::DROP_FIELDS;
use crate::{Error, ErrorKind, Notice, Outcome, Result};

pub fn run(caller: &Caller, statement: Define) -> Result<Outcome> {
    let engine = &caller.engine;
    match statement {
        Define::CreateTable { table: name, if_not_exists, columns, mut properties } => {
            let mut table = Table { columns: declare(columns, properties.remove("time_column"))?, ..Table::new(name) };
            set_properties(&mut table, properties)?;
            let _turn = caller.lock(&table.name)?;
            if engine.find_table(&table.name)?.is_some() {
                return skipped(
                    if_not_exists,
                    "CREATE TABLE",
                    Error::new(ErrorKind::Duplicate, format!("table \"{}\" already exists", table.name)),
                );
            }
            engine.catalog().define(None, &table)?;
            Ok(Outcome::done("CREATE TABLE"))
        }
        Define::DropTables { mut tables, if_exists } => {
            // In one order, so that two statements cannot wait for each other.
            tables.sort();
            tables.dedup();
            let _turns = tables.iter().map(|name| caller.lock(name)).collect::<Result<Vec<_>>>()?;
            let (mut found, mut outcome) = (Vec::new(), Outcome::done("DROP TABLE"));
            for name in &tables {
                match engine.find_table(name)? {
                    Some(snapshot) => found.push(snapshot),
                    None => outcome.notices.extend(skipped(if_exists, "", Error::no_table(name))?.notices),
                }
            }
            check_unreferenced(caller, &tables)?;
            engine.catalog().drop_tables(&found.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
            Ok(outcome)
        }
        Define::SetProperties { table, set, unset } => alter(caller, &table, "ALTER TABLE", |table| {
            unset.iter().try_for_each(|name| check_property(name))?;
            table.settings.properties.retain(|name, _| !unset.contains(name));
            set_properties(table, set)
        }),
        Define::CreateAssertion { table, assertion } => alter(caller, &table, "CREATE ASSERTION", |table| {
            if assertion.name == ACCOUNTING
                || table.settings.assertions.iter().any(|other| other.name == assertion.name)
            {
                return Err(Error::new(
                    ErrorKind::Duplicate,
                    format!("table \"{}\" already has an assertion \"{}\"", table.name, assertion.name),
                ));
            }
            assertion::check_definition(caller, table, &assertion)?;
            table.settings.assertions.push(assertion);
            Ok(())
        }),
        Define::DropAssertion { name, table, if_exists } => {
            let mut owners =
                table.map_or_else(|| engine.catalog().read(|reader| reader.table_names()), |table| Ok(vec![table]))?;
            let has_it = |owner: &TableName| {
                Ok(engine.table(owner)?.table.settings.assertions.iter().any(|assertion| assertion.name == name))
            };
            let mut has_it = owners.iter().map(has_it).collect::<Result<Vec<_>>>()?.into_iter();
            owners.retain(|_| has_it.next() == Some(true));
            match &owners[..] {
                [] => skipped(
                    if_exists,
                    "DROP ASSERTION",
                    Error::new(ErrorKind::UndefinedObject, format!("assertion \"{name}\" does not exist")),
                ),
                [owner] => alter(caller, owner, "DROP ASSERTION", |table| {
                    table.settings.assertions.retain(|assertion| assertion.name != name);
                    Ok(())
                }),
                _ => Err(Error::new(
                    ErrorKind::InvalidStatement,
                    format!("several tables have an assertion \"{name}\": add ON and the table's name"),
                )),
            }
        }
    }
}

/// `IF EXISTS` and `IF NOT EXISTS` turn an error into a notice.
fn skipped(allowed: bool, tag: &str, error: Error) -> Result<Outcome> {
    if allowed { Ok(Outcome::done(tag).with([Notice::info(format!("{error}, skipping"))])) } else { Err(error) }
}

fn alter(
    caller: &Caller,
    name: &TableName,
    tag: &str,
    change: impl FnOnce(&mut Table) -> Result<()>,
) -> Result<Outcome> {
    let _turn = caller.lock(name)?;
    let base = caller.engine.table(name)?;
    let mut table = base.table.clone();
    change(&mut table)?;
    caller.engine.catalog().define(Some(&base), &table)?;
    Ok(Outcome::done(tag))
}

/// Dropping a table that another's assertion reads would fail all of that other's loads.
fn check_unreferenced(caller: &Caller, dropped: &[TableName]) -> Result<()> {
    for other in
        caller.engine.catalog().read(|reader| reader.table_names())?.iter().filter(|name| !dropped.contains(name))
    {
        for assertion in
            caller.engine.find_table(other)?.iter().flat_map(|snapshot| &snapshot.table.settings.assertions)
        {
            if let Some(needed) = assertion::tables_read(assertion)?.iter().find(|name| dropped.contains(name)) {
                let message =
                    format!("assertion \"{}\" on {other} reads {needed}: drop the assertion first", assertion.name);
                return Err(Error::new(ErrorKind::InvalidStatement, message));
            }
        }
    }
    Ok(())
}

fn check_property(name: &str) -> Result<()> {
    let message = || format!("there is no table property {name}: there are compression, {RETENTION} and {DROP_FIELDS}");
    ["compression", RETENTION, DROP_FIELDS]
        .contains(&name)
        .then_some(())
        .ok_or_else(|| Error::new(ErrorKind::InvalidOption, message()))
}

fn set_properties(table: &mut Table, properties: Options) -> Result<()> {
    properties.keys().try_for_each(|name| check_property(name))?;
    table.settings.properties.extend(properties);
    retention_micros(table)?;
    Rules::new(None, Vec::new(), table.settings.properties.get(DROP_FIELDS))?;
    Ok(Codec::of(table).map(drop)?)
}

fn declare(declared: Vec<(String, ColumnType)>, time_column: Option<String>) -> Result<Columns> {
    let invalid = |message: String| Err(Error::new(ErrorKind::InvalidStatement, message));
    if declared.len() > Columns::MAX {
        return Err(Error::new(ErrorKind::Limit, format!("a table can have at most {} columns", Columns::MAX)));
    }
    let timestamps =
        declared.iter().filter(|(_, kind)| matches!(kind, ColumnType::Timestamp | ColumnType::TimestampTz));
    let best = timestamps.min_by_key(|(name, _)| time_name_rank(name).unwrap_or(usize::MAX));
    let time = time_column
        .or_else(|| best.or(declared.iter().find(|(name, _)| name == Partition::COLUMN)).map(|(name, _)| name.clone()));
    let mut columns = Columns::default();
    for (name, kind) in declared {
        if columns.named(&name).is_some() || Column::hidden().iter().any(|hidden| hidden.name == name) {
            return invalid(format!("the table already has a column \"{name}\""));
        }
        match (name.as_str(), kind) {
            // Beside a time column, this only spells out the partition column that the table has anyway.
            (Partition::COLUMN, ColumnType::Date) if time.as_ref() != Some(&name) => {}
            (Partition::COLUMN, kind) if kind != ColumnType::Date => {
                return invalid("dt is the partition column, and its type is date".to_owned());
            }
            _ => drop(columns.add(name, kind, None)),
        }
    }
    if let Some(name) = time {
        let Some(column) = columns.named(&name).filter(|column| column.kind.is_time()) else {
            return invalid(format!("time_column must be one of the table's timestamp or date columns, not {name}"));
        };
        columns.time = Some(column.id);
    }
    Ok(columns)
}
