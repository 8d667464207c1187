//! How DataFusion plans here: the rules that are added and left out, and the settings that avoid its faults.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigNonZeroUsize;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::optimizer::Optimizer;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::prelude::SessionConfig;

use super::{careful, joins};
use crate::{Error, Result, scan};

/// Each would walk every plan, to look for what the binder never makes.
const IDLE_RULES: [&str; 9] = [
    "rewrite_set_comparison",
    "unions_to_filter",
    "decorrelate_predicate_subquery",
    "scalar_subquery_to_join",
    "decorrelate_lateral_join",
    "replace_distinct_aggregate",
    "filter_null_join_keys",
    "extract_leaf_expressions",
    "push_down_leaf_projections",
];

pub fn state(mut config: SessionConfig) -> Result<SessionStateBuilder> {
    let options = config.options_mut();
    // Only joins tell scans what they can skip. What an aggregate tells them leaves out some of its own needs.
    options.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
    options.optimizer.enable_topk_dynamic_filter_pushdown = false;
    // A repartition that spills from two threads into two open files can wait on the wrong one for ever. So each file
    // takes one batch.
    options.execution.max_spill_file_size_bytes = ConfigNonZeroUsize::try_new(1)?;

    let mut logical = Optimizer::new().rules;
    logical.retain(|rule| !IDLE_RULES.contains(&rule.name()));
    let mut rules = PhysicalOptimizer::new().rules;
    let ordering = rules.iter().position(|rule| rule.name() == "EnsureRequirements");
    let ordering = ordering.ok_or_else(|| Error::internal("no rule places sorts"))?;
    rules.splice(ordering..ordering, [Arc::new(scan::Absorb) as _, Arc::new(joins::Outer) as _]);
    rules.insert(0, Arc::new(scan::Sample));
    rules.extend([Arc::new(joins::Yielding) as _, Arc::new(careful::Filters) as _]);
    let builder = SessionStateBuilder::new().with_config(config.with_create_default_catalog_and_schema(false));
    Ok(builder.with_optimizer_rules(logical).with_physical_optimizer_rules(rules))
}

/// DataFusion moves a condition that reads no column beneath an aggregate. A total has its row even so, where the
/// condition should have removed it. No condition is moved beneath a limit.
pub fn with_totals_fenced(plan: LogicalPlan) -> Result<LogicalPlan> {
    let fenced = plan.transform_up(|plan| match &plan {
        LogicalPlan::Aggregate(groups) if matches!(groups.group_expr[..], [] | [Expr::GroupingSet(_)]) => {
            let most = if groups.group_expr.is_empty() { 1 } else { isize::MAX as usize };
            LogicalPlanBuilder::new(plan).limit(0, Some(most))?.build().map(Transformed::yes)
        }
        _ => Ok(Transformed::no(plan)),
    });
    Ok(fenced?.data)
}
