//! Assertions: boolean SQL over `staged` and any table, run before a change is published.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast;
use logmill_catalog::{Assertion, Counts, Key, Table, TableName};

use crate::bind::{Binder, Parameters};
use crate::scan::View;
use crate::session::Caller;
use crate::statement::{Name, parse_expression};
use crate::{Error, ErrorKind, Notice, Outcome, Result, Type};

pub const ACCOUNTING: &str = "accounting";
pub const STAGED: &str = "staged";

/// Every record that was read is a row in the staged files, a reject, or filtered out.
pub fn accounting(counts: Counts) -> Assertion {
    let Counts { records_read, rows_rejected, rows_filtered, .. } = counts;
    let check = format!("{records_read} = (SELECT count(*) FROM {STAGED}) + {rows_rejected} + {rows_filtered}");
    Assertion { name: ACCOUNTING.to_owned(), check, warn_only: false }
}

/// What assertions see in place of what is stored. They run with the rights of the table's owner.
pub struct Subject {
    owner: Caller,
    /// Whose statement it is, and who is told of a violation.
    caller: Caller,
    /// The table, and `staged`.
    views: Option<((TableName, View), View)>,
}

impl Subject {
    pub fn new(caller: &Caller, table: &TableName, whole: View, staged: View) -> Result<Subject> {
        Ok(Subject {
            owner: caller.as_owner_of(table)?,
            caller: caller.clone(),
            views: Some(((table.clone(), whole), staged)),
        })
    }

    /// `None` if the assertion holds. Otherwise a message with the figures that it was decided on.
    pub fn violation(&self, assertion: &Assertion) -> Result<Option<String>> {
        let Assertion { name, check, .. } = assertion;
        let expression = parse_expression(check)?;
        let verdict = match self.value(&expression, &Type::Bool) {
            Err(error) if error.kind == ErrorKind::Cancelled => return Err(error),
            Ok(Some(value)) if value == "true" => return Ok(None),
            _ if !self.may_quote(assertion)? => return Ok(Some(format!("assertion \"{name}\" failed"))),
            Err(error) => return Ok(Some(format!("assertion \"{name}\" cannot be evaluated: {error}"))),
            Ok(value) => value.unwrap_or("NULL".to_owned()),
        };
        let figure = |subquery: ast::Query| {
            let subquery = ast::Expr::Subquery(Box::new(subquery));
            Some(format!("; {subquery} is {}", self.value(&subquery, &Type::Text).ok()?.unwrap_or("NULL".to_owned())))
        };
        let figures: String = outermost_subqueries(&expression).into_iter().filter_map(figure).collect();
        Ok(Some(format!("assertion \"{name}\" failed: {check} is {verdict}{figures}")))
    }

    /// A figure or an error can hold a value of any table that the assertion reads.
    fn may_quote(&self, assertion: &Assertion) -> Result<bool> {
        let rights = &self.caller.rights;
        let may_read = |name: &Name| match self.owner.find(name).ok().flatten() {
            _ if name.name == STAGED => true,
            Some(table) => {
                rights.directory.get(&Key::Relation(table.clone())).is_some_and(|object| rights.reads(&table, object))
            }
            None => true,
        };
        Ok(rights.acts_as(self.owner.rights.role) || tables_read(assertion)?.iter().all(may_read))
    }

    fn binder(&self) -> Binder {
        Binder::new(&self.owner, Parameters::none()).with_views(self.views.clone())
    }

    fn value(&self, expression: &ast::Expr, kind: &Type) -> Result<Option<String>> {
        Ok(self.binder().texts(std::slice::from_ref(expression), std::slice::from_ref(kind))?.pop().flatten())
    }
}

/// `ASSERT`, which sees what its transaction has written.
pub fn run(caller: &Caller, assertion: &Assertion) -> Result<Outcome> {
    match (Subject { owner: caller.clone(), caller: caller.clone(), views: None }).violation(assertion)? {
        Some(violation) if !assertion.warn_only => Err(Error::new(ErrorKind::Assertion, violation)),
        violation => Ok(Outcome::done("ASSERT").with(violation.map(Notice::warning))),
    }
}

/// Refuses an assertion that could never pass.
pub fn check_definition(caller: &Caller, table: &Table, assertion: &Assertion) -> Result<()> {
    let subject =
        Subject::new(caller, &table.name, View::new(table, Default::default()), View::new(table, Default::default()))?;
    match subject.binder().type_of(&parse_expression(&assertion.check)?) {
        Ok(Type::Bool) => Ok(()),
        Ok(_) => Err(Error::new(
            ErrorKind::InvalidStatement,
            format!("an assertion must be true or false, and {} is not a boolean", assertion.check),
        )),
        Err(error) if error.kind == ErrorKind::UndefinedColumn => Err(Error::new(
            error.kind,
            format!(
                "{error}: an assertion reads rows in a subquery, such as (SELECT count(*) FROM {STAGED} WHERE …) = 0"
            ),
        )),
        Err(error) => Err(error),
    }
}

pub fn tables_read(assertion: &Assertion) -> Result<Vec<Name>> {
    let mut names = Vec::new();
    let _ = ast::visit_relations(&parse_expression(&assertion.check)?, |name| {
        names.extend(Name::of(name));
        ControlFlow::<()>::Continue(())
    });
    Ok(names)
}

pub fn reads_staged(assertion: &Assertion) -> Result<bool> {
    Ok(tables_read(assertion)?.iter().any(|name| name.name == STAGED))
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
