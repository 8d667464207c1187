//! The rules that hand a scan the steps above it, and that tell DataFusion how many rows it will give.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, ScalarValue};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::BinaryExpr;
use datafusion::physical_expr::window::StandardWindowExpr;
use datafusion::physical_expr::{PhysicalSortExpr, split_conjunction};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateInputMode, AggregateMode};
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowUDFExpr};
use logmill_blocks::Rows;

use super::exec::{Output, Plan, Scan};
use super::filter::passing;
use super::formula::{Expr, Formula, column_of, constant_of};
use super::input::Input;
use super::merge::Merge;
use super::top::Top;
use super::totals::Totals;
use crate::functions::Function;

/// Putting one expression into another can double its size each time.
const MAX_PARTS: usize = 500;

/// Moves projections, aggregates, and the first key of a limited sort or ranking into the scan beneath them.
#[derive(Debug)]
pub struct Absorb;

/// Tries each filter beneath a join on one block, so that the join builds its table from the smaller side.
#[derive(Debug)]
pub struct Sample;

impl PhysicalOptimizerRule for Absorb {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        plan.transform_up(|plan| Ok(absorbed(&plan).map_or(Transformed::no(plan), Transformed::yes))).data()
    }

    fn name(&self) -> &str {
        "absorb_into_scans"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn absorbed(plan: &Plan) -> Option<Plan> {
    if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
        return replace_children_if_necessary(plan.clone(), vec![Arc::new(keys_once(join)?), join.right().clone()])
            .ok();
    }
    let [input] = plan.children()[..] else { return None };
    if let Some(filter) = plan.downcast_ref::<FilterExec>() {
        let most = split_conjunction(filter.predicate()).into_iter().filter_map(at_most).min()?;
        return replace_children_if_necessary(plan.clone(), vec![first_of_groups(input, most)?]).ok();
    }
    let scan = input.downcast_ref::<Scan>().filter(|scan| scan.top.is_none())?;
    let (Output::Rows(values), source) = (&*scan.output, &*scan.source) else {
        let last = plan
            .downcast_ref::<AggregateExec>()
            .filter(|last| !last.group_expr().is_empty() && last.mode().input_mode() == AggregateInputMode::Partial)?;
        // One that wants only some groups can stop early.
        return last.limit_options().is_none().then(|| Arc::new(Merge::new(last)) as Plan);
    };
    let formula = |expr: &Expr| Formula::new(over_table(expr, values)?, source).ok();

    if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        let values = projection.expr().iter().map(|each| formula(&each.expr)).collect::<Option<_>>()?;
        return Some(Arc::new(scan.giving(Output::Rows(values), plan.schema())));
    }
    if let Some(sort) = plan.downcast_ref::<SortExec>() {
        let scan = with_top(scan, sort.expr().first(), sort.fetch()?, &[])?.of_about(sort.fetch()?);
        return replace_children_if_necessary(plan.clone(), vec![Arc::new(scan)]).ok();
    }
    let aggregate = plan.downcast_ref::<AggregateExec>().filter(|own| *own.mode() == AggregateMode::Partial)?;
    let is_wanted = source.paths.dictionaries && scan.limit.is_none();
    let keys = Some(aggregate.group_expr()).filter(|keys| is_wanted && !keys.has_grouping_set())?;
    let mut totals = Totals::new(keys.expr().iter().map(|(key, _)| formula(key)).collect::<Option<_>>()?);
    for (call, filter) in aggregate.aggr_expr().iter().zip(aggregate.filter_expr()) {
        let [value] = &call.expressions()[..] else { return None };
        let filter = filter.as_ref().map_or(Some(None), |filter| over_table(filter, values).map(Some))?;
        totals.add(call, over_table(value, values)?, filter, source)?;
    }
    Some(Arc::new(scan.giving(Output::Totals(totals), plan.schema())))
}

/// The side of `IN` or `EXISTS` whose keys go into a table, with each once for a block. The join would visit every
/// copy.
fn keys_once(join: &HashJoinExec) -> Option<Scan> {
    let scan =
        join.left().downcast_ref::<Scan>().filter(|scan| scan.source.paths.dictionaries && scan.limit.is_none())?;
    let (Output::Rows(values), JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark) =
        (&*scan.output, join.join_type())
    else {
        return None;
    };
    (!values.is_empty()).then_some(())?;
    let keys = values.iter().map(|value| Formula::new(value.expr.clone(), &scan.source).ok());
    Some(scan.giving(Output::Totals(Totals::new(keys.collect::<Option<_>>()?)), join.left().schema()))
}

fn with_top(scan: &Scan, key: &PhysicalSortExpr, count: usize, groups: &[Expr]) -> Option<Scan> {
    let is_free = scan.source.paths.top_rows && scan.limit.is_none() && scan.top.is_none();
    let (Output::Rows(values), true) = (&*scan.output, is_free) else { return None };
    let formula = |expr: &Expr| Formula::new(over_table(expr, values)?, &scan.source).ok();
    let top = Top::new(
        formula(&key.expr)?,
        key.options,
        count,
        groups.iter().map(formula).collect::<Option<_>>()?,
        &scan.source,
    )?;
    Some(Scan { top: Some(Arc::new(top)), ..scan.clone() })
}

/// A number that a column of the kind that `row_number` gives does not exceed, and that column.
fn at_most(test: &Expr) -> Option<(u64, usize)> {
    let test = test.downcast_ref::<BinaryExpr>()?;
    match (test.op(), constant_of(test.right())?) {
        (Operator::Lt | Operator::LtEq | Operator::Eq, ScalarValue::UInt64(most)) => most.zip(column_of(test.left())),
        _ => None,
    }
}

/// The plan without most of the rows whose `column` is over `most`, if that is a `row_number` or `rank` of a scan's
/// rows.
fn first_of_groups(plan: &Plan, (most, column): (u64, usize)) -> Option<Plan> {
    let input = match plan.downcast_ref::<ProjectionExec>() {
        Some(own) => first_of_groups(own.input(), (most, column_of(&own.expr()[column].expr)?))?,
        None => {
            let window = plan
                .downcast_ref::<BoundedWindowAggExec>()
                .filter(|own| column == own.input().schema().fields().len())?;
            let ([call], scan) = (window.window_expr(), window.input().downcast_ref::<Scan>()?) else { return None };
            let function = call.as_any().downcast_ref::<StandardWindowExpr>()?.get_standard_func_expr();
            function
                .as_any()
                .downcast_ref::<WindowUDFExpr>()
                .filter(|own| ["row_number", "rank"].contains(&own.fun().name()))?;
            let key = call.order_by().iter().find(|key| !call.partition_by().contains(&key.expr))?;
            Arc::new(with_top(scan, key, most as usize, call.partition_by())?)
        }
    };
    replace_children_if_necessary(plan.clone(), vec![input]).ok()
}

/// An expression of the scan's `values` as one of the table's columns, if the scan may work it out.
pub fn over_table(expr: &Expr, values: &[Formula]) -> Option<Expr> {
    let inner =
        |part: Expr| Ok(column_of(&part).map_or(Transformed::no(part), |at| Transformed::yes(values[at].expr.clone())));
    let (expr, mut parts) = (expr.clone().transform_up(inner).ok()?.data, 0);
    let is_barred = |part: &Expr| {
        parts += 1;
        let is_volatile =
            part.is_volatile_node() || Function::computed_by(part).is_some_and(|own| own.subquery.is_some());
        Ok(parts > MAX_PARTS || is_volatile)
    };
    (!expr.exists(is_barred).ok()?).then_some(expr)
}

impl PhysicalOptimizerRule for Sample {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        let sampled =
            |plan: Plan| Ok(plan.downcast_ref().and_then(sampled).map_or(Transformed::no(plan), Transformed::yes));
        let beneath_joins = plan.transform_down(|plan| match plan.is::<HashJoinExec>() {
            true => Ok(Transformed::new(plan.transform_up(sampled)?.data, true, TreeNodeRecursion::Jump)),
            false => Ok(Transformed::no(plan)),
        });
        beneath_joins.data()
    }

    fn name(&self) -> &str {
        "sample_scans"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn sampled(scan: &Scan) -> Option<Plan> {
    let middle = scan.files[scan.files.len() / 2..].iter().take(4);
    let file = middle.max_by_key(|file| file.rows).filter(|_| !scan.filter.tests.is_empty())?;
    let blocks = scan.source.reader.blocks(file).ok()?;
    let mut open = blocks.iter().filter_map(|block| Some((block, scan.filter.open(&scan.source, block)?)));
    let (passed, tried) = match open.next() {
        Some((block, tests)) => {
            (passing(&tests, Input::new(&scan.source, block), Rows::all(block.rows())).ok()?.len(), block.rows())
        }
        None => (0, file.rows as usize),
    };
    let rows = scan.files.iter().map(|file| file.rows as f64).sum::<f64>() * (passed + 1) as f64 / (tried + 1) as f64;
    Some(Arc::new(scan.clone().of_about((rows as usize).min(scan.limit.unwrap_or(usize::MAX)))))
}
