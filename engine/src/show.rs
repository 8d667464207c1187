//! `SHOW` and `DESCRIBE`.

use std::collections::BTreeSet;

use datafusion::arrow::array::RecordBatch;
use logmill_catalog::{Column, ColumnType, Columns, Partition};

use crate::reply::text_batch;
use crate::settings::Settings;
use crate::statement::Show;
use crate::{Engine, Result, scan, system};

const COLUMN_HEADINGS: [&str; 3] = ["column_name", "data_type", "note"];

pub fn run(engine: &Engine, settings: &Settings, what: &Show) -> Result<RecordBatch> {
    match what {
        Show::Tables => {
            let names = engine.catalog().read(|reader| reader.table_names())?;
            text_batch(["table_name"], &names.iter().map(|name| [name.to_string()]).collect::<Vec<_>>())
        }
        Show::Partitions { table, partition } => {
            let partitions: BTreeSet<_> = engine.table(table)?.files.iter().map(|file| file.partition).collect();
            let mut names: Vec<_> = partitions
                .iter()
                .filter(|each| partition.is_none_or(|only| only == **each))
                .map(|each| [each.to_string()])
                .collect();
            names.sort();
            text_batch(["partition"], &names)
        }
        Show::Columns(table) => match system::columns(table) {
            Some(columns) => text_batch(
                COLUMN_HEADINGS,
                &columns
                    .iter()
                    .map(|(name, kind)| [(*name).to_owned(), kind.to_string(), String::new()])
                    .collect::<Vec<_>>(),
            ),
            None => describe(&engine.table(table)?.table.columns),
        },
        Show::Setting(name) => settings.get(name).and_then(|(name, value)| text_batch([name], &[[value]])),
    }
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
