//! Evaluates a load's `WHERE` or a column's `ON LOAD`, planning it for each mix of types that its fields turn up with.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::execution::SessionState;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, ExprSchemable, TryCast, Volatility};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::sql::sqlparser::ast;
use logmill_ingest::{Expression, column_name};

use crate::statement::{folded, parse_expression};
use crate::{Engine, Error, ErrorKind, Result};

pub const WHERE: &str = "WHERE";
pub const ON_LOAD: &str = "ON LOAD";

/// The types that the fields are given, and the expression over them.
type Planned = (Arc<Schema>, Arc<dyn PhysicalExpr>);

pub struct FieldExpression {
    state: SessionState,
    expression: ast::Expr,
    /// `WHERE` or `ON LOAD`.
    clause: &'static str,
    columns: Vec<String>,
    plans: Mutex<HashMap<Vec<DataType>, Planned>>,
}

impl FieldExpression {
    pub fn new(engine: &Engine, clause: &'static str, text: &str) -> Result<FieldExpression> {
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
        Ok(FieldExpression { state: engine.planner()?.clone(), expression, clause, columns, plans: Mutex::default() })
    }

    /// Values that cannot be compared as they are, such as 7 with 'busy', are compared as text.
    fn plan(&self, types: &[DataType]) -> Result<Planned> {
        let as_text = |kind: &DataType| if kind.is_temporal() { kind.clone() } else { DataType::Utf8View };
        let one_as_text = (0..types.len()).map(|at| {
            types
                .iter()
                .enumerate()
                .map(|(each, kind)| if each == at { DataType::Utf8View } else { kind.clone() })
                .collect()
        });
        let mut others = one_as_text
            .filter(|other: &Vec<_>| other.iter().zip(types).all(|(new, old)| *new == *old || *new == as_text(old)))
            .chain([types.iter().map(as_text).collect()]);
        self.plan_as(types).or_else(|error| others.find_map(|types| self.plan_as(&types).ok()).ok_or(error))
    }

    fn plan_as(&self, types: &[DataType]) -> Result<Planned> {
        let fields: Vec<_> =
            self.columns.iter().zip(types).map(|(name, kind)| Field::new(name, kind.clone(), true)).collect();
        let schema = Arc::new(DFSchema::try_from(Schema::new(fields))?);
        let logical = self.state.create_logical_expr_from_sql_expr(
            ast::ExprWithAlias { expr: self.expression.clone(), alias: None },
            &schema,
        )?;
        let varies = |each: &Expr| match each {
            Expr::ScalarFunction(call) => {
                call.args.is_empty() && call.func.signature().volatility != Volatility::Immutable
            }
            _ => false,
        };
        if logical.exists(|each| Ok(varies(each)))? {
            let message = "VALIDATE must get the same answer again: write a time instead of now(), and no random()";
            return Err(Error::new(ErrorKind::InvalidStatement, message));
        }
        let simplifier = ExprSimplifier::new(
            SimplifyContext::builder()
                .with_schema(schema.clone())
                .with_config_options(self.state.config_options().clone())
                .build(),
        );
        // A value that cannot be converted makes the comparison NULL. It does not fail the load.
        let lenient = simplifier.coerce(logical, &schema)?.transform_up(|each| {
            Ok(match each {
                Expr::Cast(cast) if cast.expr.any_column_refs() => {
                    Transformed::yes(Expr::TryCast(TryCast::new(cast.expr, cast.field.data_type().clone())))
                }
                other => Transformed::no(other),
            })
        })?;
        if self.clause == WHERE && !matches!(lenient.data.get_type(&*schema)?, DataType::Boolean | DataType::Null) {
            return Err(Error::new(
                ErrorKind::InvalidStatement,
                format!("WHERE must be true or false, and {} is not a boolean", self.expression),
            ));
        }
        Ok((schema.inner().clone(), self.state.create_physical_expr(simplifier.simplify(lenient.data)?, &schema)?))
    }

    fn compute(&self, values: Vec<ArrayRef>, rows: usize) -> Result<ArrayRef> {
        let types: Vec<_> = values.iter().map(|array| array.data_type().clone()).collect();
        let mut plans = self.plans.lock().unwrap_or_else(PoisonError::into_inner);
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
