//! Evaluates a load's `WHERE` or a column's `ON LOAD`, planning it for each mix of types that its fields turn up with.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::sql::sqlparser::ast;
use logmill_ingest::{Expression, column_name};

use crate::bind::{Binder, Coercion, Parameters};
use crate::session::Caller;
use crate::statement::{folded, parse_expression};
use crate::{Column, Error, ErrorKind, Result, Type, locked, run};

pub const WHERE: &str = "WHERE";
pub const ON_LOAD: &str = "ON LOAD";

/// The types that the fields are given, and the expression over them.
type Planned = (Arc<Schema>, Arc<dyn PhysicalExpr>);

pub struct FieldExpression {
    caller: Caller,
    expression: ast::Expr,
    /// `WHERE` or `ON LOAD`.
    clause: &'static str,
    columns: Vec<String>,
    plans: Mutex<HashMap<Vec<DataType>, Planned>>,
}

impl FieldExpression {
    pub fn new(caller: &Caller, clause: &'static str, text: &str) -> Result<FieldExpression> {
        let (mut expression, mut columns) = (parse_expression(text)?, Vec::new());
        // `user.id` is a field's path, and `user` alone is a field too, though SQL reads it as a function.
        let _ = ast::visit_expressions_mut(&mut expression, |each| {
            let is_path = match &*each {
                ast::Expr::CompoundIdentifier(_) => true,
                ast::Expr::CompoundFieldAccess { access_chain, .. } => {
                    access_chain.iter().all(|step| matches!(step, ast::AccessExpr::Dot(_)))
                }
                ast::Expr::Function(call) => call.to_string().eq_ignore_ascii_case("user"),
                _ => false,
            };
            if is_path {
                *each = ast::Expr::Identifier(ast::Ident::with_quote('"', column_name(&each.to_string())));
            }
            ControlFlow::<()>::Continue(())
        });
        let refused = ast::visit_expressions(&expression, |each| {
            match each {
                ast::Expr::Subquery(_) | ast::Expr::InSubquery { .. } | ast::Expr::Exists { .. } => {
                    return ControlFlow::Break(());
                }
                ast::Expr::Identifier(name) if !columns.contains(&folded(name)) => columns.push(folded(name)),
                _ => {}
            }
            ControlFlow::Continue(())
        });
        if refused.is_break() {
            return Err(Error::unsupported(format!("a subquery in a load's {clause}")));
        }
        Ok(FieldExpression {
            caller: caller.with_default_settings(),
            expression,
            clause,
            columns,
            plans: Mutex::default(),
        })
    }

    fn plan(&self, stored: &[DataType]) -> Result<Planned> {
        let column =
            |(name, stored): (&String, &DataType)| Column::new(name, Type::of_arrow(stored).unwrap_or(Type::Text));
        let columns: Vec<_> = self.columns.iter().zip(stored).map(column).collect();
        let mut binder = Binder::new(&self.caller, Parameters::none());
        binder.lenient = true;
        let mut value = binder.over_columns(&self.expression, &columns)?;
        if binder.is_volatile() {
            let message = "VALIDATE must get the same answer again: write a time instead of now(), and no random()";
            return Err(Error::new(ErrorKind::InvalidStatement, message));
        }
        if self.clause == WHERE && value.kind != Type::Bool {
            if !matches!(self.expression, ast::Expr::Identifier(_)) || value.kind != Type::Text {
                let message = format!("WHERE must be true or false, and {} is not a boolean", self.expression);
                return Err(Error::new(ErrorKind::InvalidStatement, message));
            }
            value = binder.cast(value, &Type::Bool, Coercion::Explicit)?;
        }
        if value.kind == Type::NUMERIC {
            value = binder.cast(value, &Type::Float8, Coercion::Implicit)?;
        }
        let schema =
            Arc::new(Schema::new(columns.iter().map(|column| column.kind.field(&column.name)).collect::<Vec<_>>()));
        Ok((schema.clone(), run::compile(value.expr, &schema)?))
    }

    fn compute(&self, values: Vec<ArrayRef>, rows: usize) -> Result<ArrayRef> {
        let types: Vec<_> = values.iter().map(|array| array.data_type().clone()).collect();
        let mut plans = locked(&self.plans);
        let (schema, expression) = match plans.get(&types) {
            Some(planned) => planned.clone(),
            None => plans.entry(types.clone()).or_insert(self.plan(&types)?).clone(),
        };
        drop(plans);
        let values = values
            .iter()
            .zip(schema.fields())
            .map(|(array, field)| cast(array, field.data_type()))
            .collect::<Result<_, _>>()?;
        let batch =
            RecordBatch::try_new_with_options(schema, values, &RecordBatchOptions::new().with_row_count(Some(rows)))?;
        Ok(expression.evaluate(&batch)?.into_array(rows)?)
    }
}

impl Expression for FieldExpression {
    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn evaluate(&self, values: Vec<ArrayRef>, rows: usize) -> logmill_catalog::Result<ArrayRef> {
        let explained =
            |error: Error| Error::new(error.kind, format!("in {} {}: {error}", self.clause, self.expression));
        Ok(self.compute(values, rows).map_err(explained)?)
    }
}
