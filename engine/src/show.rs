//! `SHOW` and `DESCRIBE`.

use std::collections::BTreeSet;

use datafusion::arrow::array::RecordBatch;
use logmill_catalog::{Column, ColumnType, Columns, Key, Partition, Privilege};

use crate::access::Need;
use crate::reply::text_batch;
use crate::session::Caller;
use crate::session::settings::DEFINITIONS;
use crate::statement::{Name, Show};
use crate::{Error, Outcome, Reply, Result, Type, bind, builtin, scan};

const COLUMN_HEADINGS: [&str; 3] = ["column_name", "data_type", "note"];

pub fn run(caller: &Caller, what: &Show) -> Result<Outcome> {
    let mut outcome = Outcome::batch(match what {
        Show::Tables => {
            let seen = caller.rights.directory.relations().filter(|(name, object)| caller.rights.sees(name, object));
            text_batch(["table_name"], &seen.map(|(name, _)| [name.to_string()]).collect::<Vec<_>>())?
        }
        Show::Partitions { table, partition } => {
            let table = caller.table(&caller.resolve(table, Need::Privilege(Privilege::Select))?)?;
            let partitions =
                table.files.iter().map(|file| file.partition).filter(|each| partition.is_none_or(|only| only == *each));
            text_batch(
                ["partition"],
                &Vec::from_iter(partitions.map(|each| [each.to_string()]).collect::<BTreeSet<_>>()),
            )?
        }
        Show::Columns(name) => columns(caller, name)?,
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
    Ok(outcome)
}

fn columns(caller: &Caller, name: &Name) -> Result<RecordBatch> {
    let name = caller.find(name)?.ok_or_else(|| Error::no_table(name))?;
    let key = Key::Relation(name.clone());
    let columns = match caller.rights.directory.get(&key) {
        None => builtin::columns(caller, &name)?,
        Some(object) if !caller.rights.sees(&name, object) => {
            caller.rights.require(&key, Privilege::Select).map(|_| Vec::new())?
        }
        Some(object) if object.view.is_some() => bind::columns_of(caller, &name, object)?,
        Some(_) => return describe(&caller.table(&name)?.table.columns),
    };
    let row = |crate::Column { name, kind, .. }| match kind {
        Type::Numeric(Some((precision, scale))) => [name, format!("numeric({precision},{scale})"), String::new()],
        _ => [name, kind.to_string(), String::new()],
    };
    text_batch(COLUMN_HEADINGS, &columns.into_iter().map(row).collect::<Vec<_>>())
}

fn describe(columns: &Columns) -> Result<RecordBatch> {
    let row = |column: &Column| {
        let time = (Some(column.id) == columns.time).then(|| "time column".to_owned());
        let field = column.field.as_ref().filter(|field| **field != column.name).map(|field| format!("from {field}"));
        [
            column.name.clone(),
            column.kind.to_string(),
            time.into_iter()
                .chain(field)
                .chain(column.on_load.as_ref().map(|mask| format!("on load {mask}")))
                .collect::<Vec<_>>()
                .join(", "),
        ]
    };
    let partition = scan::shows_partition(columns)
        .then(|| [Partition::COLUMN.to_owned(), ColumnType::Date.to_string(), "partition".to_owned()]);
    text_batch(COLUMN_HEADINGS, &columns.list.iter().map(row).chain(partition).collect::<Vec<_>>())
}
