//! `CREATE TABLE`, a table's properties, and its assertions.

use logmill_catalog::{Assertion, ColumnType, HiveType, Key, Object, Options, Table, TableName};
use logmill_ingest::{Codec, Rules, external};

use super::{declare, exists, skipped};
use crate::access::Need;
use crate::assertion::{self, ACCOUNTING};
use crate::bind::Bound;
use crate::session::Caller;
use crate::statement::{Declared, Definition, Name};
use crate::upkeep::{RETENTION, retention_micros};
use crate::write::{self, DROP_FIELDS};
use crate::{Error, ErrorKind, Outcome, Result, Type};

const TIME_COLUMN: &str = "time_column";
/// The properties that mean something to logmill alone.
pub const OWN_PROPERTIES: [&str; 4] = ["compression", RETENTION, DROP_FIELDS, TIME_COLUMN];

/// The new table's name, or else what to tell the user of one that exists.
pub fn create(
    caller: &Caller,
    name: &Name,
    if_not_exists: bool,
    mut definition: Definition,
) -> Result<Result<TableName, Outcome>> {
    let (name, time_column) = (caller.place(name)?, definition.properties.remove(TIME_COLUMN));
    let key = Key::Relation(name.clone());
    if caller.rights.directory.get(&key).is_some() || caller.take_turn(&name)?.is_some() {
        return Ok(Err(skipped(if_not_exists, "CREATE TABLE", exists(&key))?));
    }
    definition.comment = definition.comment.or(definition.properties.remove("comment"));
    let mut table = declare::table(caller, name.clone(), &definition, time_column)?;
    apply_properties(&mut table, definition.properties.clone())?;
    write::hand_over(caller, None, table.into(), None)?;
    caller.edit(&key, |object| set_comments(object, &definition))?;
    Ok(Ok(name))
}

/// Gives an external table another definition with the same keys. It keeps its partitions and grants.
pub fn redefine(caller: &Caller, name: &TableName, definition: &Definition) -> Result<()> {
    alter(caller, name, "", |table| {
        let mut new = declare::table(caller, name.clone(), definition, None)?;
        if new.columns.key_types() != table.columns.key_types() {
            return Err(Error::unsupported("changing a table's partition columns"));
        }
        apply_properties(&mut new, definition.properties.clone()).map(|()| *table = new)
    })?;
    caller.edit(&Key::Relation(name.clone()), |object| set_comments(object, definition))?;
    super::check_dependents(caller, name)
}

fn set_comments(object: &mut Object, definition: &Definition) {
    let keys = definition.keys.iter().flatten().map(|key| (&key.name, &key.comment));
    let all = definition.columns.iter().map(|column| (&column.name, &column.comment)).chain(keys);
    object.column_comments = all.filter_map(|(name, comment)| Some((name.clone(), comment.clone()?))).collect();
    object.comment.clone_from(&definition.comment);
}

pub fn create_as(
    caller: &Caller,
    name: &Name,
    if_not_exists: bool,
    definition: Definition,
    result: Bound,
    with_data: bool,
) -> Result<Outcome> {
    if definition.is_external || definition.location.is_some() {
        return Err(Error::unsupported("CREATE TABLE AS with a location, since logmill writes only to its warehouse,"));
    }
    let declared = |column: &crate::Column| {
        Ok(Declared { name: column.name.clone(), kind: column_type(&column.kind)?, comment: None })
    };
    let columns = result.columns.iter().map(declared).collect::<Result<_>>()?;
    let name = match create(caller, name, if_not_exists, Definition { columns, ..definition })? {
        Ok(name) if with_data => name,
        created => return Ok(created.err().unwrap_or(Outcome::done("CREATE TABLE AS"))),
    };
    Ok(Outcome::done(format!("SELECT {}", write::fill(caller, &name, result)?)))
}

fn column_type(kind: &Type) -> Result<HiveType> {
    Ok(match kind {
        Type::Bool => HiveType::Boolean,
        Type::Int2 | Type::Int4 => HiveType::Int,
        Type::Int8 | Type::Oid => HiveType::BigInt,
        Type::Float4 | Type::Float8 => HiveType::Double,
        Type::Numeric(Some((precision, scale))) => HiveType::Decimal(*precision, *scale),
        // It holds an average or a quotient of everyday size as PostgreSQL gives it.
        Type::Numeric(None) => HiveType::Decimal(ColumnType::MAX_PRECISION, 20),
        Type::Date => HiveType::Date,
        Type::Timestamp => HiveType::Timestamp,
        Type::TimestampTz => HiveType::Instant,
        Type::Bytea => HiveType::Binary,
        Type::Array(item) => HiveType::Array(Box::new(column_type(item)?)),
        Type::Record(fields) => HiveType::Struct(
            fields.iter().map(|(name, kind)| Ok((name.clone(), column_type(kind)?))).collect::<Result<_>>()?,
        ),
        // It may be an external table's map, and is to be read as that was.
        Type::Json => HiveType::Map(Box::new([HiveType::String, HiveType::String])),
        _ if kind.is_text() || matches!(kind, Type::Jsonb | Type::Uuid) => HiveType::String,
        _ => return Err(Error::unsupported(format!("a column of type {kind}"))),
    })
}

pub fn set_properties(caller: &Caller, table: &Name, set: Options, unset: &[String]) -> Result<Outcome> {
    alter(caller, &caller.resolve(table, Need::Owner)?, "ALTER TABLE", |table| {
        unset.iter().try_for_each(|name| check_property(table, name))?;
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

/// A table that was declared in Hive's way takes any property, as in Hive. For another, a plain name is likely a slip.
fn check_property(table: &Table, name: &str) -> Result<()> {
    let is_hives = table.settings.format.is_some()
        || table.columns.keys.is_some()
        || name.contains('.')
        || ["transient_lastDdlTime", "bucketing_version", "transactional"].contains(&name);
    let message = match name {
        RETENTION | DROP_FIELDS if table.is_external() => {
            format!("{name} does not apply to an external table, whose files logmill only reads")
        }
        _ if name != TIME_COLUMN && (is_hives || OWN_PROPERTIES.contains(&name)) => return Ok(()),
        _ => format!("there is no table property {name}: there are compression, {RETENTION} and {DROP_FIELDS}"),
    };
    Err(Error::new(ErrorKind::InvalidOption, message))
}

fn apply_properties(table: &mut Table, properties: Options) -> Result<()> {
    properties.keys().try_for_each(|name| check_property(table, name))?;
    table.settings.properties.extend(properties);
    check_format(table)?;
    if table.is_external() {
        let is_set = |(name, value): (&String, &String)| {
            name.eq_ignore_ascii_case("transactional") && value.eq_ignore_ascii_case("true")
        };
        return match table.settings.properties.iter().any(is_set) {
            true => Err(Error::unsupported("a transactional Hive table, whose deleted rows logmill would show,")),
            false => Ok(()),
        };
    }
    retention_micros(table)?;
    Rules::new(None, Vec::new(), table.settings.properties.get(DROP_FIELDS))?;
    Ok(Codec::of(table).map(drop)?)
}

pub fn check_format(table: &Table) -> Result<()> {
    let columns = crate::external::declared(table.columns.without_keys());
    // These keep the files of their past in the folder, or their real columns in Spark's properties.
    let is_placeholder = table.settings.format.as_ref().is_some_and(|format| format.encoding().is_err());
    let is_foreign = |(name, value): &(&String, &String)| {
        ["table_type", "spark.sql.sources.provider"].contains(&name.as_str())
            && (is_placeholder || ["iceberg", "delta", "hudi"].contains(&&*value.to_lowercase()))
    };
    if let Some((_, kind)) = table.settings.properties.iter().find(is_foreign) {
        return Err(Error::unsupported(format!(
            "a table USING {kind}, which is not kept in a way that Hive itself reads,"
        )));
    }
    Ok(table
        .settings
        .format
        .iter()
        .try_for_each(|format| external::check(format, &columns, &table.settings.properties))?)
}
