//! The tables of the `system` schema, which show the metastore.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringViewArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::catalog::{MemTable, TableProvider};
use logmill_catalog::ColumnType::{self, BigInt, Boolean, Text, TimestampTz};
use logmill_catalog::{Reader, TableName, Value};
use logmill_ingest::arrow_type;

use crate::Result;

pub const SCHEMA: &str = "system";

type Columns = &'static [(&'static str, ColumnType)];

/// The columns are those of the metastore's query of the same name.
const TABLES: [(&str, Columns); 9] = [
    ("assertion_results", &[("load_id", BigInt), ("table_name", Text), ("assertion", Text), ("passed", Boolean)]),
    ("assertions", &[("table_name", Text), ("assertion", Text), ("definition", Text), ("on_violation", Text)]),
    (
        "changes",
        &[
            ("change_id", BigInt),
            ("table_name", Text),
            ("statement", Text),
            ("state", Text),
            ("started_at", TimestampTz),
            ("finished_at", TimestampTz),
            ("role", Text),
            ("rows_removed", BigInt),
            ("error", Text),
        ],
    ),
    (
        "files",
        &[
            ("table_name", Text),
            ("partition", Text),
            ("path", Text),
            ("rows", BigInt),
            ("bytes", BigInt),
            ("checksum", Text),
        ],
    ),
    (
        "loads",
        &[
            ("load_id", BigInt),
            ("table_name", Text),
            ("state", Text),
            ("started_at", TimestampTz),
            ("finished_at", TimestampTz),
            ("role", Text),
            ("bytes_read", BigInt),
            ("records_read", BigInt),
            ("rows_loaded", BigInt),
            ("rows_rejected", BigInt),
            ("rows_filtered", BigInt),
            ("values_misfit", BigInt),
            ("error", Text),
            ("statement", Text),
            ("options", Text),
        ],
    ),
    (
        "partitions",
        &[
            ("table_name", Text),
            ("partition", Text),
            ("location", Text),
            ("files", BigInt),
            ("rows", BigInt),
            ("bytes", BigInt),
        ],
    ),
    (
        "rejects",
        &[
            ("load_id", BigInt),
            ("table_name", Text),
            ("source", Text),
            ("line", BigInt),
            ("raw", Text),
            ("reason", Text),
            ("source_id", BigInt),
        ],
    ),
    (
        "sources",
        &[
            ("source_id", BigInt),
            ("table_name", Text),
            ("source", Text),
            ("bytes_loaded", BigInt),
            ("rows_loaded", BigInt),
        ],
    ),
    ("tables", &[("table_name", Text), ("files", BigInt), ("rows", BigInt), ("bytes", BigInt)]),
];

pub fn columns(name: &TableName) -> Option<Columns> {
    TABLES.into_iter().find(|(known, _)| name.schema == SCHEMA && name.name == *known).map(|(_, columns)| columns)
}

pub fn table(reader: &Reader, name: &TableName) -> Result<Option<Arc<dyn TableProvider>>> {
    let Some(columns) = columns(name) else { return Ok(None) };
    let mut rows = Vec::new();
    if name.name == "assertions" {
        for table in reader.table_names()? {
            for assertion in reader.table(&table)?.iter().flat_map(|snapshot| &snapshot.table.settings.assertions) {
                let on_violation = if assertion.warn_only { "warn" } else { "fail" };
                rows.push([&table.name, &assertion.name, &assertion.check, on_violation].map(Value::from).to_vec());
            }
        }
    } else {
        reader.system_rows(&name.name, |row| rows.push(row))?;
    }
    let array = |(at, &(_, kind)): (usize, &(&str, ColumnType))| -> Result<ArrayRef> {
        let values = rows.iter().map(|row| &row[at]);
        Ok(match kind {
            Text => Arc::new(values.map(text).collect::<StringViewArray>()),
            _ => cast(
                &values
                    .map(|value| if let Value::Int(int) = value { Some(*int) } else { None })
                    .collect::<Int64Array>(),
                &arrow_type(kind),
            )?,
        })
    };
    let schema = Arc::new(Schema::new(
        columns.iter().map(|&(name, kind)| Field::new(name, arrow_type(kind), true)).collect::<Vec<_>>(),
    ));
    let batch = RecordBatch::try_new(schema.clone(), columns.iter().enumerate().map(array).collect::<Result<_>>()?)?;
    Ok(Some(Arc::new(MemTable::try_new(schema, vec![vec![batch]])?)))
}

fn text(value: &Value) -> Option<&str> {
    match value {
        Value::Text(text) => Some(text),
        Value::Bytes(bytes) => str::from_utf8(bytes).ok(),
        _ => None,
    }
}
