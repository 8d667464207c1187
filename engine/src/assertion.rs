//! Assertions: boolean SQL over `staged` and any table, run before a change is published.

use std::ops::ControlFlow;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::sql::resolve::resolve_table_references;
use datafusion::sql::sqlparser::ast;
use futures::TryStreamExt;
use logmill_catalog::{Assertion, Counts, Table, TableName};

use crate::query::Scope;
use crate::scan::View;
use crate::session::Caller;
use crate::statement;
use crate::{Error, ErrorKind, Result};

pub const ACCOUNTING: &str = "accounting";
const STAGED: &str = "staged";

pub fn staged() -> TableName {
    TableName::public(STAGED)
}

/// Every record that was read is a row in the staged files, a reject, or filtered out.
pub fn accounting(counts: Counts) -> Assertion {
    let Counts { records_read, rows_rejected, rows_filtered, .. } = counts;
    let check = format!("{records_read} = (SELECT count(*) FROM {STAGED}) + {rows_rejected} + {rows_filtered}");
    Assertion { name: ACCOUNTING.to_owned(), check, warn_only: false }
}

/// What assertions see in place of what is stored.
pub struct Subject([(TableName, View); 2]);

impl Subject {
    pub fn new(table: &TableName, whole: View, staged: View) -> Subject {
        Subject([(self::staged(), staged), (table.clone(), whole)])
    }

    /// `None` if the assertion holds. Otherwise a message with the figures that it was decided on.
    pub fn violation(&self, caller: &Caller, assertion: &Assertion) -> Result<Option<String>> {
        let Assertion { name, check, .. } = assertion;
        match self.value(caller, holds(check)?) {
            Err(error) if error.kind == ErrorKind::Cancelled => return Err(error),
            Err(error) => return Ok(Some(format!("assertion \"{name}\" cannot be evaluated: {error}"))),
            Ok(value) if value.as_boolean().value(0) => return Ok(None),
            Ok(_) => {}
        }
        let is_null = self.value(caller, select(check)?).is_ok_and(|value| value.logical_null_count() > 0);
        let verdict = if is_null { "NULL" } else { "false" };
        let figure = |subquery: ast::Query| {
            let value = self.value(caller, ast::Statement::Query(Box::new(subquery.clone()))).ok()?;
            Some(format!(
                "; ({subquery}) is {}",
                if value.is_null(0) { "NULL".to_owned() } else { array_value_to_string(&value, 0).ok()? }
            ))
        };
        let figures: String =
            outermost_subqueries(&statement::parse_expression(check)?).into_iter().filter_map(figure).collect();
        Ok(Some(format!("assertion \"{name}\" failed: {check} is {verdict}{figures}")))
    }

    fn value(&self, caller: &Caller, query: ast::Statement) -> Result<ArrayRef> {
        caller.wait(async {
            let scope = Scope::of(&caller.engine, &query, &self.0)?;
            let mut batches = scope.run(scope.plan().await?).await?.batches;
            while let Some(batch) = batches.try_next().await? {
                if batch.num_rows() > 0 {
                    return Ok(batch.column(0).slice(0, 1));
                }
            }
            Err(Error::new(ErrorKind::BadData, "it gives no row"))
        })
    }
}

/// Refuses an assertion that could never pass.
pub fn check_definition(caller: &Caller, table: &Table, assertion: &Assertion) -> Result<()> {
    let subject = Subject::new(&table.name, View::new(table, []), View::new(table, []));
    let scope = Scope::of(&caller.engine, &select(&assertion.check)?, &subject.0)?;
    let plan = caller.wait(scope.plan()).map_err(|error| match error.kind {
        ErrorKind::UndefinedColumn => Error::new(
            error.kind,
            format!(
                "{error}: an assertion reads rows in a subquery, such as (SELECT count(*) FROM {STAGED} WHERE …) = 0"
            ),
        ),
        _ => error,
    })?;
    match plan.schema().field(0).data_type() {
        DataType::Boolean => subject.value(caller, holds(&assertion.check)?).map(drop).or_else(|error| {
            // With no rows it may well divide by zero.
            if matches!(error.kind, ErrorKind::DivisionByZero | ErrorKind::BadData) { Ok(()) } else { Err(error) }
        }),
        _ => Err(Error::new(
            ErrorKind::InvalidStatement,
            format!("an assertion must be true or false, and {} is not a boolean", assertion.check),
        )),
    }
}

/// The tables that it reads, [`staged`] among them.
pub fn tables_read(assertion: &Assertion) -> Result<Vec<TableName>> {
    let (tables, _) = resolve_table_references(
        &datafusion::sql::parser::Statement::Statement(Box::new(select(&assertion.check)?)),
        true,
    )?;
    Ok(tables.iter().map(crate::query::table_name).collect())
}

/// DataFusion runs `EXISTS` and `IN (SELECT …)` only in a `WHERE`.
fn holds(check: &str) -> Result<ast::Statement> {
    select(&format!("SELECT count(*) = 1 FROM (SELECT 1) AS one WHERE ({check})"))
}

/// `check` was parsed as one expression when it was stored.
fn select(check: &str) -> Result<ast::Statement> {
    statement::parse_query(&format!("SELECT ({check})"))
}

fn outermost_subqueries(expression: &ast::Expr) -> Vec<ast::Query> {
    let mut found = Vec::new();
    let _ = ast::visit_expressions(expression, |each| {
        if let ast::Expr::Subquery(query) = each
            && !found.iter().any(|outer: &ast::Query| outer.to_string().contains(&query.to_string()))
        {
            found.push(ast::Query::clone(query));
        }
        ControlFlow::<()>::Continue(())
    });
    found
}
