//! `SHOW` and `DESCRIBE`.

use std::collections::BTreeSet;

use datafusion::arrow::array::RecordBatch;
use logmill_catalog::{Key, Object, Privilege, Selection, TableName};

use crate::access::Need;
use crate::reply::text_batch;
use crate::session::Caller;
use crate::session::settings::DEFINITIONS;
use crate::statement::{Name, Show};
use crate::{Error, Outcome, Reply, Result, bind, builtin, describe, pipeline, write};

const COLUMN_HEADINGS: [&str; 3] = ["column_name", "data_type", "note"];
pub const REPAIR_HEADINGS: [&str; 2] = ["partition", "problem"];

pub fn run(caller: &Caller, what: &Show) -> Result<Outcome> {
    let mut notices = Vec::new();
    let mut outcome = Outcome::batch(match what {
        Show::Tables { schema, pattern } => {
            // After `USE`, as in Hive.
            let used = Some(&caller.settings.search_path[..])
                .filter(|path| path.len() == 1 && path[0] != TableName::DEFAULT_SCHEMA);
            let schema = schema
                .as_ref()
                .map(|schema| caller.usable_schema(schema))
                .transpose()?
                .or(used.map(|path| path[0].clone()));
            let seen = caller.rights.directory.relations().filter(|(name, object)| caller.rights.sees(name, object));
            let seen = seen.filter(|(name, _)| schema.as_ref().is_none_or(|schema| *schema == name.schema));
            names(
                "table_name",
                seen.map(|(name, _)| if schema.is_some() { name.name.clone() } else { name.to_string() }),
                pattern,
            )?
        }
        Show::Schemas { pattern } => {
            names("database_name", caller.schemas().map(|(name, _)| name.to_owned()), pattern)?
        }
        Show::Partitions { table, partition } => {
            let table = caller.table(&caller.resolve(table, Need::Privilege(Privilege::Select))?)?;
            let selection = Selection::new(&table.table.columns, partition)?;
            let partitions = table.partitions().into_iter().filter(|each| selection.has(each));
            text_batch(
                ["partition"],
                &Vec::from_iter(partitions.map(|each| [each.to_string()]).collect::<BTreeSet<_>>()),
            )?
        }
        Show::Repairs(table) => {
            let table = caller.table(&caller.resolve(table, Need::Owner)?)?;
            let repairs = write::repairs(caller, &table, true, true)?;
            let problems = [(&repairs.unknown, "not in the metastore"), (&repairs.gone, "its folder is missing")];
            let rows = problems
                .iter()
                .flat_map(|(all, why)| all.iter().map(|(partition, _)| [partition.to_string(), why.to_string()]));
            let rows = Vec::from_iter(rows.collect::<BTreeSet<_>>());
            notices = repairs.notices;
            text_batch(REPAIR_HEADINGS, &rows)?
        }
        Show::Columns(name) => columns(caller, name)?,
        Show::Details { table, partition } => match seen(caller, table)? {
            (_, object) if object.view.is_some() => columns(caller, table)?,
            (name, object) => {
                text_batch(COLUMN_HEADINGS, &describe::details(caller, &*caller.table(&name)?, object, partition)?)?
            }
        },
        Show::Definition(table) => {
            let (name, object) = seen(caller, table)?;
            let statement = match &object.view {
                Some(view) => {
                    let columns: Vec<_> = view.columns.iter().map(|column| describe::name(column)).collect();
                    let [schema, own] = [&name.schema, &name.name].map(|part| describe::name(part));
                    format!("CREATE VIEW {schema}.{own} ({}) AS {}", columns.join(", "), view.query)
                }
                None => describe::definition(&caller.table(&name)?.table, object),
            };
            text_batch(["createtab_stmt"], &[[statement]])?
        }
        Show::Declaration(target) => pipeline::declarations(caller, &[caller.key(target)?])?,
        Show::Bundle(name) => pipeline::declarations(caller, &pipeline::bundle(caller, name)?)?,
        Show::Properties(table) => {
            let properties = caller
                .table(&caller.resolve(table, Need::Privilege(Privilege::Select))?)?
                .table
                .settings
                .properties
                .clone();
            text_batch(["key", "value"], &properties.into_iter().map(Into::into).collect::<Vec<_>>())?
        }
        Show::Setting(name) if name == "all" => {
            let row = |name: &str| [name, caller.settings.value(name), ""].map(str::to_owned);
            text_batch(
                ["name", "setting", "description"],
                &DEFINITIONS.iter().map(|each| row(each.name)).collect::<Vec<_>>(),
            )?
        }
        Show::Setting(name) => {
            caller.settings.get(name).and_then(|(name, value)| text_batch([&name], &[[value.to_owned()]]))?
        }
    });
    if let (Show::Setting(_), Reply::Rows(rows)) = (what, &mut outcome.result) {
        rows.verb = "SHOW";
    }
    Ok(outcome.with(notices))
}

fn names(heading: &str, all: impl Iterator<Item = String>, pattern: &Option<String>) -> Result<RecordBatch> {
    let wanted = all.filter(|name| pattern.as_ref().is_none_or(|pattern| crate::hive::matches(pattern, name)));
    text_batch([heading], &wanted.map(|name| [name]).collect::<Vec<_>>())
}

/// A stored table or view that the role has some right to.
fn seen<'a>(caller: &'a Caller, name: &Name) -> Result<(TableName, &'a Object)> {
    let name = caller.stored_relation(name)?;
    let key = Key::Relation(name.clone());
    let object = caller.rights.object(&key)?;
    Ok((
        name.clone(),
        if caller.rights.sees(&name, object) { object } else { caller.rights.require(&key, Privilege::Select)? },
    ))
}

fn columns(caller: &Caller, name: &Name) -> Result<RecordBatch> {
    let found = caller.find(name)?.ok_or_else(|| Error::no_table(name))?;
    let columns = match builtin::is_schema(&found.schema) {
        true => builtin::columns(caller, &found)?,
        false => match seen(caller, name)? {
            (name, object) if object.view.is_some() => bind::columns_of(caller, &name, object)?,
            (name, object) => {
                return text_batch(COLUMN_HEADINGS, &describe::columns(&caller.table(&name)?.table, object));
            }
        },
    };
    let row = |crate::Column { name, kind, .. }| [name, describe::type_name(&kind), String::new()];
    text_batch(COLUMN_HEADINGS, &columns.into_iter().map(row).collect::<Vec<_>>())
}
