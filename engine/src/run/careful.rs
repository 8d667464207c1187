//! Lets one condition guard another, as in `WHERE n <> 0 AND 10 / n > 1`.
//!
//! DataFusion works out every part of a condition for every row. That is tried first here too. Only if it fails are
//! the parts taken one at a time, each on the rows that the others leave undecided.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::{and_kleene, or_kleene};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, Operator};
use datafusion::physical_expr::expressions::BinaryExpr;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::{FilterExec, FilterExecBuilder};

type Condition = Arc<dyn PhysicalExpr>;

#[derive(Debug)]
pub struct Filters;

impl PhysicalOptimizerRule for Filters {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let guarded = plan.transform_up(|plan| match plan.downcast_ref::<FilterExec>() {
            Some(filter) if filter.predicate().exists(|part| Ok(part.is::<ScalarFunctionExpr>()))? => {
                let careful = FilterExecBuilder::from(filter).with_predicate(careful(filter.predicate().clone()));
                Ok(Transformed::yes(Arc::new(careful.build()?) as Arc<dyn ExecutionPlan>))
            }
            _ => Ok(Transformed::no(plan)),
        });
        Ok(guarded?.data)
    }

    fn name(&self) -> &str {
        "careful_filters"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

pub fn careful(condition: Condition) -> Condition {
    Arc::new(Careful(condition))
}

#[derive(Debug, Eq)]
struct Careful(Condition);

/// The condition's value in the `wanted` rows. In the others it is arbitrary.
fn decide(condition: &Condition, batch: &RecordBatch, wanted: &BooleanArray) -> Result<BooleanArray> {
    let error = match condition.evaluate_selection(batch, wanted) {
        Ok(value) => return Ok(value.into_array(batch.num_rows())?.as_boolean().clone()),
        Err(error) => error,
    };
    let Some(&op @ (Operator::And | Operator::Or)) = condition.downcast_ref::<BinaryExpr>().map(BinaryExpr::op) else {
        return Err(error);
    };
    let (mut parts, mut value) = (Vec::new(), BooleanArray::from(vec![op == Operator::And; batch.num_rows()]));
    split(condition, op, &mut parts);
    while !parts.is_empty() {
        let (before, mut failure) = (parts.len(), None);
        for part in std::mem::take(&mut parts) {
            // In a filter, a NULL under AND loses the row as false does.
            let is_open = |row| {
                if op == Operator::And {
                    value.is_valid(row) && value.value(row)
                } else {
                    value.is_null(row) || !value.value(row)
                }
            };
            let open: BooleanArray = (0..batch.num_rows()).map(|row| Some(wanted.value(row) && is_open(row))).collect();
            match decide(part, batch, &open) {
                Ok(own) => {
                    value = if op == Operator::And { and_kleene(&value, &own)? } else { or_kleene(&value, &own)? }
                }
                Err(error) => {
                    failure.get_or_insert(error);
                    parts.push(part);
                }
            }
        }
        failure.filter(|_| parts.len() == before).map_or(Ok(()), Err)?;
    }
    Ok(value)
}

fn split<'a>(condition: &'a Condition, op: Operator, parts: &mut Vec<&'a Condition>) {
    match condition.downcast_ref::<BinaryExpr>() {
        Some(both) if *both.op() == op => {
            [both.left(), both.right()].into_iter().for_each(|side| split(side, op, parts))
        }
        _ => parts.push(condition),
    }
}

impl PhysicalExpr for Careful {
    fn data_type(&self, _: &Schema) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn nullable(&self, schema: &Schema) -> Result<bool> {
        self.0.nullable(schema)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        self.0.evaluate(batch).or_else(|_| {
            Ok(ColumnarValue::Array(Arc::new(decide(&self.0, batch, &vec![true; batch.num_rows()].into())?)))
        })
    }

    fn children(&self) -> Vec<&Condition> {
        vec![&self.0]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Condition>) -> Result<Condition> {
        Ok(Arc::new(Careful(children.remove(0))))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt_sql(f)
    }
}

impl PartialEq for Careful {
    fn eq(&self, other: &Careful) -> bool {
        self.0.eq(&other.0)
    }
}

impl std::hash::Hash for Careful {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl fmt::Display for Careful {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
