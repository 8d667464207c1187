//! `ALTER TABLE` on columns. The files that hold a changed column are rewritten in the same commit, so that a column
//! has one name and one type in all of them.

use std::sync::Arc;

use datafusion::arrow::array::new_null_array;
use logmill_catalog::{Column, ColumnType, Columns, Key, LedgerChange, Partition, Table, TableName};
use logmill_ingest::{Expression, Removal, arrow_type};

use super::expression::{FieldExpression, ON_LOAD};
use super::{Checks, DROP_FIELDS, Staged};
use crate::session::Caller;
use crate::statement::{ColumnChange, Declared};
use crate::{Error, ErrorKind, Notice, Outcome, Result, assertion, define};

pub fn run(caller: &Caller, name: &TableName, changes: &[ColumnChange]) -> Result<Outcome> {
    let outcome = super::change(caller, name, "ALTER TABLE", |stage, base| {
        let mut table = base.table.clone();
        let notices = changes.iter().map(|change| apply(&mut table, change)).collect::<Result<Vec<_>>>()?;
        define::check_format(&table)?;
        // Spark would go by its own copy of the columns.
        table
            .settings
            .properties
            .retain(|name, _| !name.starts_with("spark.sql.sources.") && name != "spark.sql.partitionProvider");
        check_masks(caller, &base.table.columns, &table.columns)?;
        for assertion in &table.settings.assertions {
            let explained = |error: Error| {
                Error::new(
                    error.kind,
                    format!("assertion \"{}\" would no longer run, so drop it first: {error}", assertion.name),
                )
            };
            assertion::check_definition(caller, &table, assertion).map_err(explained)?;
        }
        let rewritten = caller.stored(base).rewrite(&table, &Removal::default(), stage, &caller.progress)?;
        let mut staged =
            Staged::rewriting(base, table, rewritten, LedgerChange::default(), Checks::None, "ALTER TABLE".to_owned());
        staged.outcome.notices.extend(notices.into_iter().flatten());
        Ok(staged)
    })?;
    for change in changes {
        match change {
            ColumnChange::Rename { name: from, to } => define::move_comment(caller, name, from, Some(to))?,
            ColumnChange::Drop { name: column, .. } => define::move_comment(caller, name, column, None)?,
            ColumnChange::Add { column: Declared { name: column, comment: Some(text), .. }, .. } => caller
                .edit(&Key::Relation(name.clone()), |object| {
                    _ = object.column_comments.insert(column.clone(), text.clone())
                })?,
            _ => {}
        }
    }
    define::check_dependents(caller, name).map(|()| outcome)
}

fn apply(table: &mut Table, change: &ColumnChange) -> Result<Option<Notice>> {
    let (is_external, columns) = (table.is_external(), &mut table.columns);
    match change {
        ColumnChange::Drop { .. } | ColumnChange::Rename { .. } if is_external => {
            return Err(Error::unsupported(
                "dropping or renaming an external table's column, which would no longer match its files,",
            ));
        }
        ColumnChange::OnLoad { .. } if is_external => {
            return Err(Error::unsupported("ON LOAD for an external table, which is never loaded,"));
        }
        ColumnChange::Add { column, if_not_exists: true } if columns.named(&column.name).is_some() => {}
        ColumnChange::Drop { name, if_exists: true } if columns.named(name).is_none() => {}
        ColumnChange::Add { .. } if columns.list.len() >= Columns::MAX => {
            return Err(Error::new(ErrorKind::Limit, format!("a table can have at most {} columns", Columns::MAX)));
        }
        ColumnChange::Add { column, .. } => {
            let name = unused(columns, &column.name)?;
            define::add_column(table, &name, &column.kind)?
        }
        ColumnChange::Rename { name, to } if !columns.key_types().iter().any(|(key, _)| key == name) => {
            let at = position(columns, name)?;
            columns.list[at].name = unused(columns, to)?;
        }
        ColumnChange::Rename { name, .. } => {
            return Err(Error::new(
                ErrorKind::InvalidStatement,
                format!("{name} is a partition column, and keeps its name"),
            ));
        }
        ColumnChange::Retype { name, kind } => {
            let at = ordinary(columns, name)?;
            define::retype(table, at, kind);
        }
        ColumnChange::OnLoad { name, expression } => {
            let at = ordinary(columns, name)?;
            columns.list[at].on_load.clone_from(expression);
            return Ok(expression
                .as_ref()
                .map(|_| Notice::info("later loads are masked; the rows already stored are not changed")));
        }
        ColumnChange::Drop { name, .. } => {
            let dropped = columns.list.remove(ordinary(columns, name)?);
            // The next load would bring the field back as a new column, with no mask.
            if dropped.on_load.is_some() {
                let field = logmill_ingest::column_name(dropped.field.as_ref().unwrap_or(name));
                let list = table.settings.properties.entry(DROP_FIELDS.to_owned()).or_default();
                *list = format!("{list},{field}").trim_start_matches(',').to_owned();
                return Ok(Some(Notice::info(format!("{name} was masked, so {field} is added to {DROP_FIELDS}"))));
            }
        }
    }
    Ok(None)
}

fn position(columns: &Columns, name: &str) -> Result<usize> {
    let found = columns.list.iter().position(|column| column.name == name);
    found.ok_or_else(|| {
        Error::new(
            ErrorKind::UndefinedColumn,
            format!("column \"{name}\" does not exist, or is one that every table has"),
        )
    })
}

fn ordinary(columns: &Columns, name: &str) -> Result<usize> {
    let at = position(columns, name)?;
    if columns.key(columns.list[at].id).is_some() {
        return Err(Error::new(
            ErrorKind::InvalidStatement,
            format!("{name} is a partition column, which cannot be changed"),
        ));
    }
    let found = Some(at).filter(|&at| Some(columns.list[at].id) != columns.time);
    found.ok_or_else(|| {
        Error::new(ErrorKind::InvalidStatement, format!("{name} is the time column, which can only be renamed"))
    })
}

fn unused(columns: &Columns, name: &str) -> Result<String> {
    let is_taken = (name == Partition::COLUMN && columns.keys.is_none())
        || columns.stored().iter().any(|column| column.name == name);
    (!is_taken)
        .then(|| name.to_owned())
        .ok_or_else(|| Error::new(ErrorKind::Duplicate, format!("the table already has a column \"{name}\"")))
}

/// A mask that names a column which is gone would quietly see NULL there.
fn check_masks(caller: &Caller, before: &Columns, after: &Columns) -> Result<()> {
    for (column, text) in after.list.iter().filter_map(|column| Some((column, column.on_load.as_ref()?))) {
        let mask = FieldExpression::new(caller, ON_LOAD, text)?;
        let value = |name: &String| match after
            .named(name)
            .map(|column: &Column| column.kind)
            .or((name == Partition::COLUMN).then_some(ColumnType::Date))
        {
            Some(kind) => Ok(new_null_array(&arrow_type(kind), 1) as Arc<_>),
            None if before.named(name).is_some() => Err(Error::new(
                ErrorKind::InvalidStatement,
                format!("the ON LOAD of {} reads {name}: change it in the same statement", column.name),
            )),
            None => Err(Error::new(ErrorKind::UndefinedColumn, format!("column \"{name}\" does not exist"))),
        };
        let result = mask.evaluate(mask.columns().iter().map(value).collect::<Result<_>>()?, 1)?;
        if result.data_type().is_string() && (column.kind.is_number() || column.kind == ColumnType::Boolean) {
            let message = format!(
                "{text} is text, and {} is {}: change the column's type to text first",
                column.name, column.kind
            );
            return Err(Error::new(ErrorKind::InvalidStatement, message));
        }
    }
    Ok(())
}
