//! `VALIDATE TABLE`: the files against their checksums, the values against the sources, and the assertions.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch, StringViewArray};
use logmill_catalog::{Alert, Key, KeyTest, Privilege, Reader, Selection, TableName};
use logmill_ingest::{Finding, Verdict, verify};

use crate::access::Need;
use crate::assertion::Subject;
use crate::reply::{counted, listed};
use crate::scan::View;
use crate::session::Caller;
use crate::statement::Name;
use crate::{Column, Error, ErrorKind, Notice, Outcome, Result, Type, write};

const MAX_LISTED: usize = 10;

pub fn columns() -> Vec<Column> {
    vec![Column::new("check", Type::Text), Column::new("passed", Type::Bool), Column::new("detail", Type::Text)]
}

/// Fails, naming what is wrong, unless everything that can be checked is right.
pub fn run(caller: &Caller, name: &Name, partition: &[KeyTest]) -> Result<Outcome> {
    let name = &caller.resolve(name, Need::Managed)?;
    check(caller, name, partition).or_else(|error| {
        if let Some(statement) = caller.blame(&error) {
            let (table, alert) = (
                caller.rights.object(&Key::Relation(name.clone()))?,
                Alert::of_failure(name, "VALIDATE", Some(&statement), &error.message),
            );
            if !table.notify.is_empty() {
                caller.engine.note_alert(
                    caller.engine.catalog().update(|update| update.notify(table, &alert, caller.engine.now()))?,
                );
            }
        }
        Err(error)
    })
}

fn check(caller: &Caller, name: &TableName, partition: &[KeyTest]) -> Result<Outcome> {
    let catalog = caller.engine.catalog();
    let latest = |reader: &Reader| reader.table(name)?.ok_or_else(|| Error::no_table(name));
    let (snapshot, ledger) = caller.read_about(name, |reader| {
        let snapshot = latest(reader)?;
        Ok((snapshot.clone(), reader.ledger(snapshot.id)?))
    })?;
    let reach = caller.reach(Privilege::Read);
    ledger
        .sources
        .values()
        .filter(|source| source.path.starts_with('/') || logmill_storage::is_url(&source.path))
        .try_for_each(|source| reach.check_named(&source.path))?;
    let selection = Selection::new(&snapshot.table.columns, partition)?;
    let files: logmill_catalog::Files =
        snapshot.files.iter().filter(|file| selection.has(&file.partition)).cloned().collect();
    if !selection.is_all() {
        write::matching_partitions(&snapshot, partition)?;
    }
    // A transaction's own changes get other commit ids each time that they are read.
    let is_changed = caller.transaction().draft.table(name).is_some();
    let recorded =
        |reader: &Reader, load| Ok(reader.load(&*if is_changed { latest(reader)? } else { snapshot.clone() }, load)?);
    let replay = |load| Ok(write::replay(caller, caller.read_about(name, |reader| recorded(reader, load))?)?);
    let findings = verify(&snapshot, &ledger, catalog.warehouse(), &selection, &reach, replay, &caller.progress)?;

    let (mut rows, mut notices, mut failures) = (Vec::new(), Vec::new(), Vec::new());
    for (check, verb) in [("file", "intact"), ("source", "read again and found equal")] {
        let (mut passed, mut rows_passed, mut skipped) = (0_u64, 0, Vec::new());
        for Finding { verdict, .. } in findings.iter().filter(|finding| finding.check == check) {
            match verdict {
                Verdict::Passed { rows } => (passed, rows_passed) = (passed + 1, rows_passed + rows),
                Verdict::Skipped(why) => skipped.push(why),
                Verdict::Failed(why) => failures.push(why.clone()),
            }
        }
        let mut detail = format!("{} with {} {verb}", counted(passed, check), counted(rows_passed, "row"));
        if !skipped.is_empty() {
            detail += &format!("; {} not compared", counted(skipped.len(), check));
            notices.push(Notice::warning(format!(
                "{} not compared: {}",
                counted(skipped.len(), check),
                listed(skipped.iter().collect::<std::collections::BTreeSet<_>>(), MAX_LISTED, "; ")
            )));
        }
        rows.push((format!("{check}s"), (passed > 0 || skipped.is_empty()).then_some(true), detail));
    }
    let kind = if failures.is_empty() { ErrorKind::Assertion } else { ErrorKind::Damaged };
    let subject = Subject::new(caller, name, snapshot.clone().into(), View::new(&snapshot.table, files))?;
    for assertion in &snapshot.table.settings.assertions {
        let violation = subject.violation(assertion)?;
        rows.push((
            format!("assertion {}", assertion.name),
            Some(violation.is_none()),
            violation.clone().unwrap_or_else(|| assertion.check.clone()),
        ));
        if assertion.warn_only { notices.extend(violation.map(Notice::warning)) } else { failures.extend(violation) }
    }
    if !failures.is_empty() {
        return Err(Error::new(
            kind,
            format!("table \"{name}\" is not valid:\n  {}", listed(&failures, MAX_LISTED, "\n  ")),
        ));
    }
    Ok(report(&rows)?.with(notices))
}

/// Each check, whether it passed, and its detail.
pub fn report(rows: &[(String, Option<bool>, String)]) -> Result<Outcome> {
    let arrays: [ArrayRef; 3] = [
        Arc::new(StringViewArray::from_iter_values(rows.iter().map(|row| &row.0))),
        Arc::new(rows.iter().map(|row| row.1).collect::<BooleanArray>()),
        Arc::new(StringViewArray::from_iter_values(rows.iter().map(|row| &row.2))),
    ];
    Ok(Outcome::batch(RecordBatch::try_from_iter(columns().into_iter().map(|column| column.name).zip(arrays))?))
}
