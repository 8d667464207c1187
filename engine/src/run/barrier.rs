//! A view that reads what its reader may not. Its plan is sealed, so that no condition of the reader's, whose errors
//! could quote a value, is tried on the rows that the view hides, and so that `EXPLAIN` shows nothing of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::TryStreamExt;

use crate::scan::implied_ranges;

#[derive(Debug)]
pub struct Barrier(LogicalPlan);

impl Barrier {
    pub fn new(plan: LogicalPlan) -> Barrier {
        Barrier(plan)
    }
}

#[async_trait]
impl TableProvider for Barrier {
    fn schema(&self) -> SchemaRef {
        self.0.schema().inner().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    /// Conditions that cannot fail are passed in, so that they prune.
    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let is_safe = |filter: &Expr| is_harmless(filter, &self.0);
        let mut plan = LogicalPlanBuilder::new(self.0.clone());
        for filter in
            filters.iter().cloned().chain(implied_ranges(filters, &self.schema())).map(unnormalize_col).filter(is_safe)
        {
            plan = plan.filter(filter)?;
        }
        if let Some(projection) = projection {
            plan = plan.select(projection.iter().copied())?;
        }
        let plan = state.create_physical_plan(&plan.limit(0, limit)?.build()?).await?;
        let schema = plan.schema();
        let sealed = Arc::new(Sealed { schema: schema.clone(), plan, has_run: AtomicBool::new(false) });
        Ok(Arc::new(StreamingTableExec::try_new(schema, vec![sealed], None, [], false, None)?))
    }
}

/// Whether an expression over the plan's columns cannot fail, also once those are replaced by what makes them.
fn is_harmless(expr: &Expr, plan: &LogicalPlan) -> bool {
    let is_risky = |part: &Expr| match part {
        Expr::ScalarFunction(_) => true,
        Expr::Column(column) => plan
            .schema()
            .fields()
            .iter()
            .enumerate()
            .any(|(at, field)| *field.name() == column.name && !is_plain(plan, at)),
        _ => false,
    };
    !expr.exists(|part| Ok(is_risky(part))).unwrap_or(true)
}

fn is_plain(plan: &LogicalPlan, at: usize) -> bool {
    match plan {
        LogicalPlan::Projection(projection) => is_harmless(&projection.expr[at], &projection.input),
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.iter().all(|key| is_harmless(key, &aggregate.input)),
        LogicalPlan::Union(union) => union.inputs.iter().all(|input| is_plain(input, at)),
        _ => {
            // A join passes a condition on one of its keys to the other side as well.
            let column = Expr::Column(plan.schema().qualified_field(at).into());
            let has_plain_keys = !matches!(plan, LogicalPlan::Join(_))
                || plan.expressions().iter().all(|on| plan.inputs().iter().all(|input| is_harmless(on, input)));
            has_plain_keys && plan.inputs().into_iter().all(|input| is_harmless(&column, input))
        }
    }
}

#[derive(Debug)]
struct Sealed {
    schema: SchemaRef,
    plan: Arc<dyn ExecutionPlan>,
    /// A recursive query runs it many times, and cannot reach inside to reset it.
    has_run: AtomicBool,
}

impl PartitionStream for Sealed {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let plan =
            if self.has_run.swap(true, Relaxed) { reset_plan_states(self.plan.clone()) } else { Ok(self.plan.clone()) };
        let batches = futures::stream::iter([plan.and_then(|plan| execute_stream(plan, context))]).try_flatten();
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}
