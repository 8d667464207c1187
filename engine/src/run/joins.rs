//! Two corrections to DataFusion's joins.

use std::fmt;
use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

type Plan = Arc<dyn ExecutionPlan>;

/// DataFusion takes a column that is constant on an outer join's optional side to be constant after the join, where it
/// is NULL too, and so leaves it out of sorts and groups. This hides what it believes of such a join's rows.
#[derive(Debug)]
pub struct Outer;

/// A join can make any number of batches from one, and DataFusion gives way to other tasks only where it reads one.
#[derive(Debug)]
pub struct Yielding;

impl PhysicalOptimizerRule for Outer {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        wrap_joins(plan, JoinType::is_outer, Opaque::over)
    }

    fn name(&self) -> &str {
        "opaque_outer_joins"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

impl PhysicalOptimizerRule for Yielding {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        wrap_joins(plan, |_| true, |join| Arc::new(CooperativeExec::new(join)))
    }

    fn name(&self) -> &str {
        "yielding_joins"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn wrap_joins(plan: Plan, wanted: fn(JoinType) -> bool, wrap: fn(Plan) -> Plan) -> Result<Plan> {
    let wrapped = plan.transform_up(|plan| {
        let kind = (plan.downcast_ref::<HashJoinExec>().map(|join| *join.join_type()))
            .or(plan.downcast_ref::<NestedLoopJoinExec>().map(|join| *join.join_type()))
            .or(plan.is::<CrossJoinExec>().then_some(JoinType::Inner));
        Ok(if kind.is_some_and(wanted) { Transformed::yes(wrap(plan)) } else { Transformed::no(plan) })
    });
    Ok(wrapped?.data)
}

/// Passes rows on, and says nothing of their order or values.
#[derive(Debug)]
struct Opaque(Plan, Arc<PlanProperties>);

impl Opaque {
    fn over(input: Plan) -> Plan {
        let blank = EquivalenceProperties::new(input.schema());
        let properties = PlanProperties::clone(input.properties()).with_eq_properties(blank);
        Arc::new(Opaque(input, Arc::new(properties)))
    }
}

impl ExecutionPlan for Opaque {
    fn name(&self) -> &str {
        "Opaque"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.1
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.0]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Opaque::over(children.remove(0)))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.0.execute(partition, context)
    }
}

impl DisplayAs for Opaque {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
