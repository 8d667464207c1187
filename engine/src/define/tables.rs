//! `CREATE TABLE`, a table's properties, and its assertions.

use logmill_catalog::{Assertion, Column, ColumnType, Columns, Key, Options, Partition, Table, TableName};
use logmill_ingest::{Codec, Rules, time_name_rank};

use super::{exists, skipped};
use crate::access::Need;
use crate::assertion::{self, ACCOUNTING};
use crate::bind::Bound;
use crate::session::Caller;
use crate::statement::Name;
use crate::upkeep::{RETENTION, retention_micros};
use crate::write::{self, DROP_FIELDS};
use crate::{Error, ErrorKind, Outcome, Result, Type};

/// The new table's name, or else what to tell the user of one that exists.
pub fn create(
    caller: &Caller,
    name: &Name,
    if_not_exists: bool,
    columns: Vec<(String, ColumnType)>,
    mut properties: Options,
) -> Result<Result<TableName, Outcome>> {
    let mut table =
        Table { columns: declare(columns, properties.remove("time_column"))?, ..Table::new(caller.place(name)?) };
    apply_properties(&mut table, properties)?;
    let (name, key) = (table.name.clone(), Key::Relation(table.name.clone()));
    if caller.rights.directory.get(&key).is_some() || caller.take_turn(&name)?.is_some() {
        return Ok(Err(skipped(if_not_exists, "CREATE TABLE", exists(&key))?));
    }
    write::hand_over(caller, None, table.into(), None)?;
    Ok(Ok(name))
}

pub fn create_as(
    caller: &Caller,
    name: &Name,
    if_not_exists: bool,
    properties: Options,
    result: Bound,
    with_data: bool,
) -> Result<Outcome> {
    let declared = result.columns.iter().map(|column| Ok((column.name.clone(), column_type(&column.kind)?)));
    let name = match create(caller, name, if_not_exists, declared.collect::<Result<_>>()?, properties)? {
        Ok(name) if with_data => name,
        created => return Ok(created.err().unwrap_or(Outcome::done("CREATE TABLE AS"))),
    };
    Ok(Outcome::done(format!("SELECT {}", write::fill(caller, &name, result)?)))
}

fn column_type(kind: &Type) -> Result<ColumnType> {
    Ok(match *kind {
        Type::Bool => ColumnType::Boolean,
        Type::Int2 | Type::Int4 => ColumnType::Integer,
        Type::Int8 | Type::Oid => ColumnType::BigInt,
        Type::Float4 | Type::Float8 => ColumnType::Double,
        Type::Numeric(Some((precision, scale))) => ColumnType::Numeric { precision, scale },
        // It holds an average or a quotient of everyday size as PostgreSQL gives it.
        Type::Numeric(None) => ColumnType::Numeric { precision: ColumnType::MAX_PRECISION, scale: 20 },
        Type::Date => ColumnType::Date,
        Type::Timestamp => ColumnType::Timestamp,
        Type::TimestampTz => ColumnType::TimestampTz,
        _ if kind.is_text() || matches!(kind, Type::Json | Type::Jsonb | Type::Uuid) => ColumnType::Text,
        _ => return Err(Error::unsupported(format!("a column of type {kind}"))),
    })
}

pub fn set_properties(caller: &Caller, table: &Name, set: Options, unset: &[String]) -> Result<Outcome> {
    alter(caller, &caller.resolve(table, Need::Owner)?, "ALTER TABLE", |table| {
        unset.iter().try_for_each(|name| check_property(name))?;
        table.settings.properties.retain(|name, _| !unset.contains(name));
        apply_properties(table, set)
    })
}

pub fn create_assertion(caller: &Caller, table: &Name, assertion: Assertion) -> Result<Outcome> {
    alter(caller, &caller.resolve(table, Need::Owner)?, "CREATE ASSERTION", |table| {
        if assertion.name == ACCOUNTING || table.settings.assertions.iter().any(|other| other.name == assertion.name) {
            let message = format!("table \"{}\" already has an assertion \"{}\"", table.name, assertion.name);
            return Err(Error::new(ErrorKind::Duplicate, message));
        }
        assertion::check_definition(caller, table, &assertion)?;
        table.settings.assertions.push(assertion);
        Ok(())
    })
}

pub fn drop_assertion(caller: &Caller, name: &str, table: Option<&Name>, if_exists: bool) -> Result<Outcome> {
    let table = table.map(|table| caller.resolve(table, Need::Owner)).transpose()?;
    let mut holders = caller.definitions()?;
    holders.retain(|each| {
        table.as_ref().is_none_or(|table| *table == each.name)
            && caller.check(&each.name, Need::Owner).is_ok()
            && each.settings.assertions.iter().any(|assertion| assertion.name == name)
    });
    match &holders[..] {
        [] => skipped(
            if_exists,
            "DROP ASSERTION",
            Error::new(ErrorKind::UndefinedObject, format!("assertion \"{name}\" does not exist")),
        ),
        [holder] => alter(caller, &holder.name, "DROP ASSERTION", |table| {
            table.settings.assertions.retain(|assertion| assertion.name != name);
            Ok(())
        }),
        _ => Err(Error::new(
            ErrorKind::InvalidStatement,
            format!("several tables have an assertion \"{name}\": add ON and the table's name"),
        )),
    }
}

fn alter(
    caller: &Caller,
    name: &TableName,
    tag: &str,
    change: impl FnOnce(&mut Table) -> Result<()>,
) -> Result<Outcome> {
    let base = caller.take_turn(name)?.ok_or_else(|| Error::no_table(name))?;
    let mut table = base.table.clone();
    change(&mut table)?;
    write::hand_over(caller, Some(&base), table.into(), None).map(|()| Outcome::done(tag))
}

fn check_property(name: &str) -> Result<()> {
    let message = || format!("there is no table property {name}: there are compression, {RETENTION} and {DROP_FIELDS}");
    ["compression", RETENTION, DROP_FIELDS]
        .contains(&name)
        .then_some(())
        .ok_or_else(|| Error::new(ErrorKind::InvalidOption, message()))
}

fn apply_properties(table: &mut Table, properties: Options) -> Result<()> {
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
