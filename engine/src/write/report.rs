//! What a load tells its user.

use std::collections::BTreeSet;
use std::time::Duration;

use datafusion::arrow::array::RecordBatch;
use logmill_catalog::{Counts, LoadId, Partition, Table};
use logmill_ingest::Loaded;

use crate::reply::{counted, listed, text_batch};
use crate::{Notice, Result};

const MAX_LISTED: usize = 5;
const MAX_LISTED_COLUMNS: usize = 25;

/// The report's first line, which waits for the time that publishing takes.
pub struct Summary {
    load: LoadId,
    text: String,
}

impl Summary {
    pub fn new(load: LoadId, Loaded { change, counts, report, .. }: &Loaded) -> Summary {
        let Counts { bytes_read, rows_loaded, rows_rejected, rows_filtered, .. } = *counts;
        let mut text = format!("loaded {} into {}", counted(rows_loaded, "row"), change.table.name);
        if report.files_read > 0 {
            let formats = listed(&report.formats, MAX_LISTED, ", ");
            text += &format!(" from {} ({formats}, {})", counted(report.files_read, "file"), size(bytes_read));
            text += &format!(", {rows_rejected} rejected, {rows_filtered} filtered out");
        }
        Summary { load, text }
    }

    pub fn notice(self, elapsed: Duration) -> Notice {
        Notice::info(format!("{}, in {:.2} s (load {})", self.text, elapsed.as_secs_f64(), self.load.0))
    }
}

pub fn details(before: &Table, created: bool, Loaded { change, staged, counts, report }: &Loaded) -> Vec<Notice> {
    let (columns, mut notices) = (&change.table.columns, Vec::new());
    let mut info = |count: usize, text: &dyn Fn() -> String| notices.extend((count > 0).then(|| Notice::info(text())));
    let added: Vec<_> = columns
        .list
        .iter()
        .filter(|column| before.columns.get(column.id).is_none())
        .map(|column| &column.name)
        .collect();
    let widened =
        columns.list.iter().filter(|column| before.columns.get(column.id).is_some_and(|old| old.kind != column.kind));
    let widened: Vec<_> = widened.map(|column| format!("{} to {}", column.name, column.kind)).collect();
    let time = columns.time_column().filter(|_| before.columns.time.is_none());
    let copies = report.copies.iter().map(|(copy, original)| format!("{copy} (as {original})"));
    let opening = if created { "created the table with" } else { "added" };

    info(added.len(), &|| {
        format!("{opening} {}: {}", counted(added.len(), "column"), listed(&added, MAX_LISTED_COLUMNS, ", "))
    });
    info(time.iter().len(), &|| {
        let by_day = if columns.keys.is_none() { ", and rows are partitioned by its UTC date, dt" } else { "" };
        format!("the time column is {}{by_day}", listed(time.map(|time| &time.name), 1, ""))
    });
    info(report.time_format.iter().len(), &|| {
        format!("dates are read as time_format '{}'", listed(report.time_format, 1, ""))
    });
    info(widened.len(), &|| format!("widened {}", listed(&widened, MAX_LISTED, ", ")));
    info(report.sources_removed, &|| {
        format!("replaced {} of {}", counted(report.rows_removed, "row"), counted(report.sources_removed, "source"))
    });
    info(if report.sources_removed == 0 { report.rows_removed as usize } else { 0 }, &|| {
        format!("read again {} that ended a file, and may have grown", counted(report.rows_removed, "row"))
    });
    info(report.files_skipped, &|| format!("skipped {} already loaded", counted(report.files_skipped, "file")));
    info(report.copies.len(), &|| {
        format!(
            "skipped {} with the same content as another: {}",
            counted(report.copies.len(), "file"),
            listed(copies.clone(), MAX_LISTED, ", ")
        )
    });
    info(report.files_empty, &|| format!("skipped {}", counted(report.files_empty, "empty file")));
    info(report.files_hidden, &|| format!("skipped {} starting with a dot", counted(report.files_hidden, "name")));

    let untimed: u64 = change.added[..*staged].iter().map(|file| file.nulls(columns.time)).sum();
    let warnings = [
        (!report.binary.is_empty())
            .then(|| format!("skipped what is not text: {}", listed(&report.binary, MAX_LISTED, ", "))),
        (!report.rewritten.is_empty()).then(|| {
            let files = listed(&report.rewritten, MAX_LISTED, ", ");
            format!("read from the start, and added to the earlier rows, as the earlier content is gone: {files}")
        }),
        report.first_reject.as_ref().map(|first| {
            format!("{} kept in system.rejects; the first is {first}", counted(counts.rows_rejected, "bad record"))
        }),
        (counts.values_misfit > 0).then(|| {
            format!(
                "{} did not fit a column, kept in _extra: {}",
                counted(counts.values_misfit, "value"),
                listed(&report.misfit_fields, MAX_LISTED, ", ")
            )
        }),
        (untimed > 0 && change.added[..*staged].iter().any(|file| file.partition.name().contains(Partition::DEFAULT)))
            .then(|| match columns.time_column() {
                Some(time) => {
                    format!("{} with no readable {} went to the default partition", counted(untimed, "row"), time.name)
                }
                None => {
                    "no time column was found, so rows go to the default partition: time_column names one".to_owned()
                }
            }),
    ];
    notices.extend(warnings.into_iter().flatten().map(Notice::warning));
    notices
}

/// The result of `EXPLAIN COPY INTO`.
pub fn explanation(rows: &[[String; 2]]) -> Result<RecordBatch> {
    text_batch(["item", "value"], rows)
}

pub fn explain(Loaded { change, staged, counts, report }: &Loaded) -> Result<RecordBatch> {
    let columns = &change.table.columns;
    let partitions: BTreeSet<_> = change.added[..*staged].iter().map(|file| &file.partition).collect();
    let facts = [
        ("format", listed(&report.formats, MAX_LISTED_COLUMNS, ", ")),
        ("time column", columns.time_column().map_or("none".to_owned(), |time| time.name.clone())),
        ("files to read", report.files_read.to_string()),
        ("files already loaded", (report.files_skipped + report.copies.len()).to_string()),
        ("records", counts.records_read.to_string()),
        ("rows", counts.rows_loaded.to_string()),
        ("rejects", counts.rows_rejected.to_string()),
        ("filtered out", counts.rows_filtered.to_string()),
        ("misfit values", counts.values_misfit.to_string()),
        ("rows replaced", report.rows_removed.to_string()),
        ("partitions", listed(partitions, MAX_LISTED, ", ")),
    ];
    let types = columns.list.iter().map(|column| [format!("column {}", column.name), column.kind.to_string()]);
    explanation(&facts.into_iter().map(|(item, value)| [item.to_owned(), value]).chain(types).collect::<Vec<_>>())
}

fn size(bytes: u64) -> String {
    let unit = [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")].into_iter().find(|(unit, _)| bytes as f64 >= *unit);
    unit.map_or_else(|| counted(bytes, "byte"), |(unit, name)| format!("{:.1} {name}", bytes as f64 / unit))
}
