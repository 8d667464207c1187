//! A table in words: `DESCRIBE`, `DESCRIBE FORMATTED` and `SHOW CREATE TABLE`.

use logmill_catalog::{
    Column, ColumnType, FileFormat, HiveType, KeyTest, Object, Options, Origin, Partition, Snapshot, Table, Warehouse,
};

use crate::session::Caller;
use crate::{Result, Type, quote_literal, scan, write};

/// A name, a type or value, and a note.
pub type Row = [String; 3];

pub fn type_name(kind: &Type) -> String {
    match kind {
        Type::Numeric(Some((precision, scale))) => format!("numeric({precision},{scale})"),
        _ => kind.to_string(),
    }
}

pub fn columns(table: &Table, object: &Object) -> Vec<Row> {
    let columns = &table.columns;
    let row = |column: &Column| {
        let notes = [
            (Some(column.id) == columns.time).then(|| "time column".to_owned()),
            columns.key(column.id).map(|_| "partition".to_owned()),
            column.field.as_ref().filter(|field| **field != column.name).map(|field| format!("from {field}")),
            column.on_load.as_ref().map(|mask| format!("on load {mask}")),
            object.column_comments.get(&column.name).cloned(),
        ];
        let kind = match &column.declared {
            Some(nested) if nested.is_nested() && table.is_external() => nested.to_string(),
            _ => type_name(&Type::of_column(column, table.is_external())),
        };
        [column.name.clone(), kind, notes.into_iter().flatten().collect::<Vec<_>>().join(", ")]
    };
    let day = scan::shows_partition(columns)
        .then(|| [Partition::COLUMN.to_owned(), ColumnType::Date.to_string(), "partition".to_owned()]);
    columns.shown().map(row).chain(day).collect()
}

/// Where a table's files lie.
pub fn location(caller: &Caller, table: &Table) -> String {
    let managed = || format!("{}/{}", caller.engine.catalog().warehouse().location(), Warehouse::folder(&table.name));
    table.settings.location.clone().unwrap_or_else(managed)
}

/// Under Hive's headings, which scripts search for.
pub fn details(caller: &Caller, snapshot: &Snapshot, object: &Object, spec: &[KeyTest]) -> Result<Vec<Row>> {
    let (table, mut rows) = (&snapshot.table, columns(&snapshot.table, object));
    let (mut place, mut format) =
        (location(caller, table), table.settings.format.clone().filter(|_| table.is_external()));
    let mut add = |name: &str, value: &str| rows.push([name, value, ""].map(str::to_owned));
    add("# Partition Information", "");
    table.columns.key_types().iter().for_each(|(key, kind)| add(key, &kind.to_string()));
    add("# Detailed Table Information", "");
    add("Database:", &table.name.schema);
    add("Table:", &table.name.name);
    add("Owner:", caller.rights.directory.find(object.owner).map_or("", |(key, _)| key.name()));
    if !spec.is_empty() {
        let partition = write::one_partition(snapshot, spec)?;
        let own = snapshot.placements.get(&partition).cloned().unwrap_or_default();
        (place, format) = (own.location.unwrap_or(format!("{place}/{partition}")), own.format.or(format));
        add("Partition:", partition.name());
    }
    add("Location:", &place);
    add("Table Type:", if table.is_external() { "EXTERNAL_TABLE" } else { "MANAGED_TABLE" });
    object.comment.iter().for_each(|comment| add("Comment:", comment));
    add("# Table Parameters", "");
    table.settings.properties.iter().for_each(|(name, value)| add(name, value));
    let format = format.map_or_else(|| FileFormat::named("parquet"), Ok)?;
    add("# Storage Information", "");
    add("SerDe Library:", &format.serde);
    add("InputFormat:", &format.input);
    add("OutputFormat:", &format.output);
    format.properties.iter().for_each(|(name, value)| add(name, value));
    Ok(rows)
}

/// A statement that makes a table with the same columns, keys, format and properties.
pub fn definition(table: &Table, object: &Object) -> String {
    let column = |column: &Column| {
        let origin = match table.columns.key(column.id).filter(|_| !table.is_external()).map(|key| &key.origin) {
            Some(Origin::Field) if ["dt", "hour", "hr"].contains(&&*column.name) => " FROM FIELD".to_owned(),
            Some(Origin::Day) if column.name != Partition::COLUMN => " FROM DAY".to_owned(),
            Some(Origin::Hour) if !["hour", "hr"].contains(&&*column.name) => " FROM HOUR".to_owned(),
            Some(Origin::Path(pattern)) if pattern.is_empty() => " FROM PATH".to_owned(),
            Some(Origin::Path(pattern)) => format!(" FROM PATH {}", quote_literal(pattern)),
            _ => String::new(),
        };
        let kind = match column.hive_type() {
            HiveType::Instant => "timestamptz".to_owned(),
            other => format!("{other:#}"),
        };
        let comment = object.column_comments.get(&column.name).map(|comment| format!(" COMMENT {}", escaped(comment)));
        format!("{} {kind}{origin}{}", name(&column.name), comment.unwrap_or_default())
    };
    let list = |heading: &str, items: Vec<String>| {
        (!items.is_empty()).then(|| format!("{heading}(\n  {})", items.join(",\n  ")))
    };
    let properties = |heading, all: &Options| {
        let value = |key: &String, value| {
            if crate::define::OWN_PROPERTIES.contains(&&**key) { quote_literal(value) } else { escaped(value) }
        };
        list(heading, all.iter().map(|(key, own)| format!("{}={}", quote_literal(key), value(key, own))).collect())
    };
    let (format, mut own) = (table.settings.format.as_ref(), table.settings.properties.clone());
    own.extend(table.columns.time_column().map(|time| ("time_column".to_owned(), time.name.clone())));
    let opening = format!(
        "CREATE {}TABLE {}.{}",
        if table.is_external() { "EXTERNAL " } else { "" },
        name(&table.name.schema),
        name(&table.name.name)
    );
    let clauses = [
        list(&format!("{opening} "), table.columns.without_keys().map(column).collect()).or(Some(opening)),
        object.comment.as_ref().map(|comment| format!("COMMENT {}", escaped(comment))),
        list("PARTITIONED BY ", table.columns.key_columns().map(|(_, key)| column(key)).collect()),
        format.map(|format| format!("ROW FORMAT SERDE {}", quote_literal(&format.serde))),
        format.and_then(|format| properties("WITH SERDEPROPERTIES ", &format.properties)),
        format.map(|format| {
            format!(
                "STORED AS INPUTFORMAT {}\nOUTPUTFORMAT {}",
                quote_literal(&format.input),
                quote_literal(&format.output)
            )
        }),
        table.settings.location.as_ref().map(|location| format!("LOCATION {}", quote_literal(location))),
        properties("TBLPROPERTIES ", &own),
    ];
    clauses.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

/// Backquotes would fold capitals, and divide a name at its dots.
pub fn name(name: &str) -> String {
    let is_plain = !name.contains(|c: char| c.is_ascii_uppercase() || ".`".contains(c));
    if is_plain { format!("`{name}`") } else { crate::quote_identifier(name) }
}

/// For the places where a backslash is an escape.
fn escaped(text: &str) -> String {
    let spelled = text.chars().map(|c| match c {
        '\\' | '\t' | '\n' | '\r' => c.escape_default().to_string(),
        _ if c.is_ascii_control() => format!("\\u{:04x}", c as u32),
        _ => c.to_string(),
    });
    quote_literal(&spelled.collect::<String>())
}
