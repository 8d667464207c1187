//! From what `CREATE TABLE` says to a table's columns, keys and place.

use std::path::{Path, PathBuf};

use logmill_catalog::{Column, ColumnType, Columns, Context, Encoding, FileFormat, HiveType, Origin, Partition};
use logmill_catalog::{PartitionKey, Privilege, Table, TableName, Warehouse};
use logmill_ingest::{external, path_pattern, time_name_rank};
use logmill_storage::{is_url, normal_url};

use crate::session::Caller;
use crate::statement::{Declared, DeclaredKey, Definition};
use crate::{Error, ErrorKind, Result};

/// Under the warehouse, for external tables that name no location.
pub const UNPLACED: &str = "_external";

fn invalid<T>(message: String) -> Result<T> {
    Err(Error::new(ErrorKind::InvalidStatement, message))
}

/// The table without its properties.
pub fn table(caller: &Caller, name: TableName, definition: &Definition, time_column: Option<String>) -> Result<Table> {
    let (mut table, mut declared) = (Table::new(name), definition.columns.clone());
    table.settings.format = definition.format.clone();
    if definition.is_external || definition.location.is_some() {
        let unplaced = || {
            Ok(format!(
                "{}/{UNPLACED}/{}",
                caller.engine.catalog().warehouse().location(),
                Warehouse::folder(&table.name)
            ))
        };
        let place = definition.location.as_ref().map_or_else(unplaced, |written| location(caller, written))?;
        if declared.is_empty() {
            let keys: Vec<_> = definition.keys.iter().flatten().map(|key| &key.name).collect();
            declared = found_columns(caller, &place, &mut table.settings.format)?;
            declared.retain(|column| !keys.contains(&&column.name));
        }
        table.settings.format.get_or_insert(FileFormat::named("textfile")?);
        table.settings.location = Some(place);
    }
    // `PARTITIONED BY (dt)` only spells out what a table has anyway.
    let is_usual = matches!(definition.keys.as_deref(), Some([DeclaredKey { name, kind: None, origin: None, .. }]) if name == Partition::COLUMN)
        && !table.is_external()
        && declared.iter().all(|column| column.name != Partition::COLUMN || column.kind == HiveType::Date);
    let keys = definition.keys.clone().filter(|_| !is_usual).or_else(|| table.is_external().then(Vec::new));
    if declared.len() + keys.as_ref().map_or(0, Vec::len) > Columns::MAX {
        return Err(Error::new(ErrorKind::Limit, format!("a table can have at most {} columns", Columns::MAX)));
    }
    let timestamps = declared.iter().filter(|column| matches!(column.kind, HiveType::Timestamp | HiveType::Instant));
    let best = timestamps.min_by_key(|column| time_name_rank(&column.name).unwrap_or(usize::MAX));
    let day = declared.iter().find(|column| column.name == Partition::COLUMN && column.kind == HiveType::Date);
    let time = time_column.or_else(|| best.or(day).map(|column| column.name.clone())).filter(|_| !table.is_external());

    table.columns.keys = keys.as_ref().map(|_| Vec::new());
    for Declared { name, kind, .. } in &declared {
        match (name.as_str(), kind) {
            // Beside a time column, this only spells out the partition column that the table has anyway.
            (Partition::COLUMN, HiveType::Date) if keys.is_none() && time.as_ref() != Some(name) => {}
            (Partition::COLUMN, kind) if keys.is_none() && *kind != HiveType::Date => {
                return invalid(
                    "dt is the partition column, and its type is date, unless PARTITIONED BY names others".to_owned(),
                );
            }
            _ => add_column(&mut table, name, kind)?,
        }
    }
    keys.iter().flatten().try_for_each(|key| add_key(&mut table, key))?;
    if let Some(name) = time {
        let Some(column) = table.columns.named(&name).filter(|column| column.kind.is_time()) else {
            return invalid(format!("time_column must be one of the table's timestamp or date columns, not {name}"));
        };
        table.columns.time = Some(column.id);
    }
    Ok(table)
}

pub fn add_column(table: &mut Table, name: &str, kind: &HiveType) -> Result<()> {
    let is_hidden = !table.is_external() && Column::hidden().iter().any(|hidden| hidden.name == name);
    if is_hidden || table.columns.named(name).is_some() {
        return invalid(format!("the table already has a column \"{name}\""));
    }
    if name.is_empty() || name.len() > Column::MAX_NAME_BYTES {
        return invalid(format!("a column's name must have 1 to {} bytes: {name:?}", Column::MAX_NAME_BYTES));
    }
    // The type is kept as text, in which a field's name cannot hold what divides the parts.
    if kind.to_string().parse::<HiveType>().ok().as_ref() != Some(kind) {
        return invalid(format!("column {name} is {kind}, which Hive has no way to write"));
    }
    let at = table.columns.add(name.to_owned(), kind.stored(), None);
    retype(table, at, kind);
    Ok(())
}

pub fn retype(table: &mut Table, at: usize, kind: &HiveType) {
    let is_kept = table.is_external() || kind.is_nested() || *kind == HiveType::Binary;
    (table.columns.list[at].kind, table.columns.list[at].declared) = (kind.stored(), is_kept.then(|| kind.clone()));
}

fn add_key(table: &mut Table, DeclaredKey { name, kind, origin, .. }: &DeclaredKey) -> Result<()> {
    let usual = match name.as_str() {
        _ if table.is_external() => Origin::Field,
        Partition::COLUMN => Origin::Day,
        "hour" | "hr" if table.columns.named(name).is_none() => Origin::Hour,
        _ => Origin::Field,
    };
    let origin = origin.clone().unwrap_or(usual);
    let kind = match (kind, table.columns.named(name)) {
        (None, Some(column)) => column.hive_type(),
        (Some(kind), Some(column)) if *kind == column.hive_type() && !table.is_external() => kind.clone(),
        (kind, _) => {
            let kind = kind.clone().unwrap_or(match origin {
                Origin::Day => HiveType::Date,
                Origin::Hour => HiveType::Int,
                _ => HiveType::String,
            });
            add_column(table, name, &kind).map(|()| kind)?
        }
    };
    let fits = match (&origin, kind.stored()) {
        _ if kind.is_nested() || kind == HiveType::Binary => false,
        (origin, _) if table.is_external() => *origin == Origin::Field,
        (_, ColumnType::Text | ColumnType::Integer | ColumnType::BigInt) => true,
        (origin, ColumnType::Date) => *origin != Origin::Hour,
        (Origin::Field | Origin::Path(_), stored) => stored == ColumnType::Boolean,
        _ => false,
    };
    let column = table.columns.named(name).map(|column| column.id).filter(|id| table.columns.key(*id).is_none());
    let Some(column) = column.filter(|_| fits) else {
        return invalid(format!(
            "{name} {kind} cannot be a partition column: each is named once, and a managed table's are text, integers, dates or booleans"
        ));
    };
    if let Origin::Path(pattern) = &origin
        && !pattern.is_empty()
    {
        path_pattern(pattern)?;
    }
    table.columns.keys.get_or_insert_default().push(PartitionKey { column, origin });
    Ok(())
}

/// The columns that the first file has, which must be Parquet or ORC.
fn found_columns(caller: &Caller, location: &str, format: &mut Option<FileFormat>) -> Result<Vec<Declared>> {
    let files = external::files(location, &caller.reach(Privilege::Read))?;
    if let Some(first) = files.first().filter(|_| format.is_none()) {
        *format = external::evident_format(first)?;
    }
    match (files.first(), format.as_ref().map(FileFormat::encoding).transpose()?) {
        (Some(first), Some(encoding @ (Encoding::Parquet | Encoding::Orc))) => {
            let columns = external::columns_of(first, encoding)?.into_iter();
            Ok(columns.map(|(name, kind)| Declared { name, kind, comment: None }).collect())
        }
        _ => invalid(format!("list the table's columns: {location} has no Parquet or ORC file to take them from")),
    }
}

/// Without `file:` in front.
pub fn plain_path(written: &str) -> &str {
    let path = written.strip_prefix("file://").filter(|path| path.starts_with('/'));
    path.or(written.strip_prefix("file:").filter(|path| !path.starts_with("//"))).unwrap_or(written)
}

/// A location as it is kept, if the role may read it. It need not exist.
pub fn location(caller: &Caller, written: &str) -> Result<String> {
    let location = match plain_path(written) {
        url if is_url(url) => {
            normal_url(url).map_err(|cause| Error::new(ErrorKind::InvalidOption, cause.to_string()))?
        }
        path => PathBuf::from_iter(std::path::absolute(path).cannot("find", Path::new(path))?.components())
            .to_string_lossy()
            .into_owned(),
    };
    caller.reach(Privilege::Read).check_named(&location)?;
    Ok(location)
}
