//! `VALIDATE TABLE`: the files against their checksums, the values against the sources, and the assertions.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch, StringViewArray};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use logmill_catalog::{Partition, TableName};
use logmill_ingest::{Finding, Verdict, verify};

use crate::assertion::Subject;
use crate::reply::{counted, listed};
use crate::scan::View;
use crate::session::Caller;
use crate::{Error, ErrorKind, Notice, Outcome, Result, write};

const MAX_LISTED: usize = 10;

pub fn schema() -> SchemaRef {
    let fields = [("check", DataType::Utf8View), ("passed", DataType::Boolean), ("detail", DataType::Utf8View)];
    Arc::new(Schema::new(fields.map(|(name, kind)| Field::new(name, kind, true)).to_vec()))
}

/// Fails, naming what is wrong, unless everything that can be checked is right.
pub fn run(caller: &Caller, name: &TableName, partition: Option<Partition>) -> Result<Outcome> {
    let catalog = caller.engine.catalog();
    let (snapshot, ledger) = catalog.read(|reader| -> Result<_> {
        let snapshot = reader.table(name)?.ok_or_else(|| Error::no_table(name))?;
        Ok((snapshot.clone(), reader.ledger(snapshot.id)?))
    })?;
    let files: Vec<_> =
        snapshot.files.iter().filter(|file| partition.is_none_or(|only| only == file.partition)).cloned().collect();
    if let Some(partition) = partition.filter(|_| files.is_empty()) {
        return Err(Error::new(ErrorKind::UndefinedObject, format!("table \"{name}\" has no partition {partition}")));
    }
    let replay = |load| Ok(write::replay(&caller.engine, catalog.read(|reader| reader.load(&snapshot, load))?)?);
    let findings = verify(&snapshot, &ledger, catalog.warehouse(), partition, replay, &caller.progress)?;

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
    let subject = Subject::new(name, snapshot.clone().into(), View::new(&snapshot.table, files));
    for assertion in &snapshot.table.settings.assertions {
        let violation = subject.violation(caller, assertion)?;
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
    let columns: Vec<ArrayRef> = vec![
        Arc::new(StringViewArray::from_iter_values(rows.iter().map(|row| &row.0))),
        Arc::new(rows.iter().map(|row| row.1).collect::<BooleanArray>()),
        Arc::new(StringViewArray::from_iter_values(rows.iter().map(|row| &row.2))),
    ];
    Ok(Outcome::batch(RecordBatch::try_new(schema(), columns)?).with(notices))
}
