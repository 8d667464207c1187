//! Databases, tables and partitions by the field numbers of Hive's `hive_metastore.thrift`.
//!
//! Clients fail on a list or map that is left out, so empty ones are sent.

use logmill_engine::hive::{Database, Declared, FileFormat, Options, Partition, Table};
use logmill_engine::{Error, Result};
use thrift::protocol::TType;

use super::wire::Value;

/// Every table is shown as one, since Spark itself deletes the files of a table that Hive manages.
pub const EXTERNAL_TABLE: &str = "EXTERNAL_TABLE";
const EXTERNAL_MARK: &str = "EXTERNAL";

fn map(options: &Options) -> Value {
    Value::Map([TType::String; 2], options.iter().flat_map(|(name, value)| [name.into(), value.into()]).collect())
}

fn read_map(map: &Value) -> Options {
    map.items().as_chunks().0.iter().map(|[name, value]| (name.text().to_owned(), value.text().to_owned())).collect()
}

/// As Hadoop names it.
fn url(location: &str) -> Value {
    Value::Text(match location.strip_prefix("s3://") {
        Some(rest) => format!("s3a://{rest}"),
        None if location.starts_with('/') => format!("file:{location}"),
        None => location.to_owned(),
    })
}

pub fn database(own: &Database) -> Value {
    Value::of([
        (1, (&own.name).into()),
        (2, own.comment.as_ref().into()),
        (3, url(&own.location)),
        (4, map(&Options::new())),
    ])
}

pub fn columns<'a>(all: impl IntoIterator<Item = &'a Declared>) -> Value {
    let column = |own: &Declared| {
        Value::of([(1, (&own.name).into()), (2, Value::Text(own.kind.to_string())), (3, own.comment.as_ref().into())])
    };
    Value::structs(all.into_iter().map(column))
}

fn read_columns(list: &Value) -> Result<Vec<Declared>> {
    let column = |own: &Value| {
        let name = own.field(1).text().to_lowercase();
        let kind = own.field(2).text().parse().map_err(Error::from);
        let kind = kind.map_err(|error| Error::new(error.kind, format!("column {name}: {error}")))?;
        Ok(Declared { name, kind, comment: own.field(3).some_text() })
    };
    list.items().iter().map(column).collect()
}

fn storage(columns: Value, location: Option<&String>, format: &FileFormat) -> Value {
    let no_skew = [
        (1, Value::texts::<&str>([])),
        (2, Value::List(TType::List, [].into())),
        (3, Value::Map([TType::List, TType::String], Vec::new())),
    ];
    Value::of([
        (1, columns),
        (2, location.map(|location| url(location)).into()),
        (3, (&format.input).into()),
        (4, (&format.output).into()),
        (5, Value::Bool(false)),
        (6, Value::I32(-1)),
        (7, Value::of([(2, (&format.serde).into()), (3, map(&format.properties))])),
        (8, Value::texts::<&str>([])),
        (9, Value::structs([])),
        (10, map(&Options::new())),
        (11, Value::of(no_skew)),
        (12, Value::Bool(false)),
    ])
}

fn read_format(storage: &Value) -> FileFormat {
    let [serde, input, output] =
        [storage.field(7).field(2), storage.field(3), storage.field(4)].map(|name| name.text().to_owned());
    FileFormat { serde, input, output, properties: read_map(storage.field(7).field(3)) }
}

pub fn table(own: &Table) -> Value {
    let mut properties = own.properties.clone();
    properties.insert(EXTERNAL_MARK.to_owned(), "TRUE".to_owned());
    Value::of([
        (1, (&own.name).into()),
        (2, (&own.database).into()),
        (3, (&own.owner).into()),
        (4, Value::I32(0)),
        (5, Value::I32(0)),
        (6, Value::I32(0)),
        (7, storage(columns(&own.columns), own.location.as_ref(), &own.format)),
        (8, columns(&own.keys)),
        (9, map(&properties)),
        (12, EXTERNAL_TABLE.into()),
    ])
}

pub fn table_type(table: &Value) -> &str {
    table.field(12).text()
}

pub fn read_table(own: &Value) -> Result<Table> {
    let (storage, mut properties) = (own.field(7), read_map(own.field(9)));
    properties.remove(EXTERNAL_MARK);
    Ok(Table {
        database: own.field(2).text().to_owned(),
        name: own.field(1).text().to_owned(),
        owner: own.field(3).text().to_owned(),
        columns: read_columns(storage.field(1))?,
        keys: read_columns(own.field(8))?,
        location: storage.field(2).some_text(),
        format: read_format(storage),
        properties,
    })
}

pub fn partitions(table: &Table, all: impl IntoIterator<Item = Partition>) -> Value {
    let shared = columns(&table.columns);
    Value::structs(all.into_iter().map(|own| {
        Value::of([
            (1, Value::texts(&own.values)),
            (2, (&table.database).into()),
            (3, (&table.name).into()),
            (4, Value::I32(0)),
            (5, Value::I32(0)),
            (6, storage(shared.clone(), own.location.as_ref(), own.format.as_ref().unwrap_or(&table.format))),
            (7, map(&Options::new())),
        ])
    }))
}

pub fn read_partition(own: &Value) -> Partition {
    let format = Some(read_format(own.field(6))).filter(|format| !format.input.is_empty());
    Partition { values: own.field(1).strings(), location: own.field(6).field(2).some_text(), format }
}
