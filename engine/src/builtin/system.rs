//! The tables of the `system` schema. A role sees the rows about the tables that it may read.

use logmill_catalog::{Key, TableId, Value};

use super::made::{Cell, Maker, Row, row};
use crate::Result;
use crate::session::Caller;

/// The metastore has a query with these columns under the table's name.
const fn stored(name: &'static str, declared: &'static str) -> Maker {
    Maker { name, declared, rows: stored_rows }
}

/// A table's OID follows from its place. Those about pipelines come after these.
pub static TABLES: [Maker; 11] = [
    stored("assertion_results", "load_id int8, table_name text, assertion text, passed bool"),
    Maker {
        name: "assertions",
        declared: "table_name text, assertion text, definition text, on_violation text",
        rows: assertions,
    },
    stored(
        "changes",
        "change_id int8, table_name text, statement text, state text, started_at timestamptz, finished_at timestamptz, \
         role text, rows_removed int8, error text",
    ),
    stored("files", "table_name text, partition text, path text, rows int8, bytes int8, checksum text"),
    stored(
        "loads",
        "load_id int8, table_name text, state text, started_at timestamptz, finished_at timestamptz, role text, \
         bytes_read int8, records_read int8, rows_loaded int8, rows_rejected int8, rows_filtered int8, \
         values_misfit int8, error text, statement text, options text",
    ),
    stored("partitions", "table_name text, partition text, location text, files int8, rows int8, bytes int8"),
    stored("rejects", "load_id int8, table_name text, source text, line int8, raw text, reason text, source_id int8"),
    stored("sources", "source_id int8, table_name text, source text, bytes_loaded int8, rows_loaded int8"),
    stored("tables", "table_name text, files int8, rows int8, bytes int8"),
    Maker {
        name: "queries",
        declared: "query_id int8, pid int4, role text, application_name text, query text, started_at timestamptz, \
                   duration interval, rows int8, state text, sqlstate text, error text",
        rows: queries,
    },
    Maker { name: "locations", declared: "location text, role text, privilege text", rows: locations },
];

/// Rejects, and the errors that may quote them, hold text that no mask has reached, so they are for the table's owner.
/// A role also sees all of its own loads.
fn stored_rows(caller: &Caller, maker: &Maker) -> Result<Vec<Row>> {
    let (rights, columns, mut rows) = (&caller.rights, maker.columns()?, Vec::new());
    let [role, error] = ["role", "error"].map(|name| columns.iter().position(|column| column.name == name));
    let visit = |mut values: Vec<Value>| {
        let table =
            if let Some(Value::Int(id)) = values.pop() { rights.directory.find(TableId(id).oid()) } else { None };
        let is_own = role.is_some() && values.pop() == Some(Value::Int(rights.role.0.into()));
        let mut row: Row = values.into_iter().map(Cell::from).collect();
        match table {
            _ if rights.superuser || is_own || table.is_some_and(|(_, object)| rights.acts_as(object.owner)) => {}
            Some((Key::Relation(name), object)) if maker.name != "rejects" && rights.reads(name, object) => {
                error.into_iter().for_each(|at| row[at] = Cell::Null)
            }
            _ => return,
        }
        rows.push(row);
    };
    caller.read(|reader| Ok(reader.system_rows(maker.name, visit)?)).map(|()| rows)
}

fn assertions(caller: &Caller, _: &Maker) -> Result<Vec<Row>> {
    let may_read = |name: &logmill_catalog::TableName| {
        caller.rights.object(&Key::Relation(name.clone())).is_ok_and(|object| caller.rights.reads(name, object))
    };
    let tables = caller.definitions()?;
    let all = tables
        .iter()
        .filter(|table| may_read(&table.name))
        .flat_map(|table| table.settings.assertions.iter().map(move |each| (table, each)));
    Ok(all
        .map(|(table, each)| {
            row![table.name.to_string(), &each.name, &each.check, if each.warn_only { "warn" } else { "fail" }]
        })
        .collect())
}

fn queries(caller: &Caller, _: &Maker) -> Result<Vec<Row>> {
    let own = caller.engine.0.sessions.history().into_iter().filter(|each| caller.rights.acts_as(each.role));
    let row = |each: crate::session::Finished| {
        let (sqlstate, error) = each.error.map(|error| (error.kind.sqlstate(), error.message)).unzip();
        let state = if error.is_some() { "failed" } else { "succeeded" };
        row![
            each.number,
            each.pid,
            each.role_name,
            each.application,
            &*each.query,
            each.started,
            each.micros,
            each.rows,
            state,
            sqlstate,
            error
        ]
    };
    Ok(own.map(row).collect())
}

fn locations(caller: &Caller, _: &Maker) -> Result<Vec<Row>> {
    let (rights, mut rows) = (&caller.rights, Vec::new());
    for (key, object) in rights.directory.all(Key::Location) {
        for (role, privilege) in object.grants.iter().filter(|(role, _)| rights.acts_as(*role)) {
            rows.push(row![
                key.name(),
                rights.directory.find(*role).map_or("public", |(role, _)| role.name()),
                privilege.to_string()
            ]);
        }
    }
    Ok(rows)
}
