//! An aggregate that needs each distinct value once, with or without its number of rows, is put on top of a grouping by
//! that value. The scan does such a grouping from its dictionaries.
//!
//! `SELECT k, count(*), count(DISTINCT x) … GROUP BY k` so reads the table twice: once by `k`, and once by `k, x` and
//! then by `k`. The two results are put side by side.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::datasource::source_as_provider;
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::functions_aggregate::min_max::max_udaf;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Cast, Expr, LogicalPlan, LogicalPlanBuilder, Union, lit, when};
use logmill_blocks::Fold;

use super::aggregate::{aggregate_call, count_where};
use super::group::Named;
use super::{Binder, column};
use crate::Result;
use crate::functions::{Function, ordered};
use crate::scan::{LogTable, may_take};

/// Each reads the table again.
const MAX_BRANCHES: usize = 8;

/// The value that a branch groups by, and the rows that it takes.
type By = (Expr, Option<Expr>);

impl Binder {
    /// `None` if there is nothing to gain.
    pub(super) fn split(
        &mut self,
        plan: &LogicalPlan,
        keys: &Named,
        aggregates: &Named,
    ) -> Result<Option<LogicalPlan>> {
        let (mut branches, mut plain) = (Vec::<(By, Named)>::new(), Named::new());
        for aggregate in aggregates.iter().cloned() {
            match by(&aggregate.0) {
                Some(by) => match branches.iter_mut().find(|(own, _)| *own == by) {
                    Some((_, own)) => own.push(aggregate),
                    None => branches.push((by, vec![aggregate])),
                },
                None => plain.push(aggregate),
            }
        }
        let is_wanted = (1..=MAX_BRANCHES).contains(&branches.len()) && self.outer.is_empty();
        if !(is_wanted && is_scan(plan) && keys.iter().chain(aggregates).all(|(expr, _)| may_take(expr))) {
            return Ok(None);
        }
        // Some branch must have every group.
        if plain.is_empty() && branches.iter().all(|((_, filter), _)| filter.is_some()) {
            plain.push((count_where(None), self.fresh("count")));
        }
        let again: Named = keys.iter().map(|(_, name)| (column(name), name.clone())).collect();
        let mut plans = Vec::new();
        for ((value, filter), own) in branches {
            let rows = filter
                .into_iter()
                .try_fold(LogicalPlanBuilder::new(plan.clone()), LogicalPlanBuilder::filter)?
                .build()?;
            let (name, count) = (self.fresh("value"), self.fresh("count"));
            let values = self.aggregated(
                rows,
                [&keys[..], &[(value, name.clone())]].concat(),
                None,
                vec![(count_where(None), count.clone())],
            )?;
            let own = own.into_iter().map(|(expr, result)| (over_values(expr, column(&name), column(&count)), result));
            plans.push(self.aggregated(values, again.clone(), None, own.collect())?);
        }
        if !plain.is_empty() {
            plans.push(self.aggregated(plan.clone(), keys.clone(), None, plain)?);
        }
        if plans.len() == 1 { Ok(plans.pop()) } else { self.side_by_side(plans, again, aggregates).map(Some) }
    }

    /// Each plan has the keys and some of the aggregates.
    fn side_by_side(&mut self, plans: Vec<LogicalPlan>, keys: Named, aggregates: &Named) -> Result<LogicalPlan> {
        let field = |plan: &LogicalPlan, name: &str| plan.schema().field_with_unqualified_name(name).ok().cloned();
        let fields: Vec<_> =
            aggregates.iter().filter_map(|(_, name)| plans.iter().find_map(|plan| field(plan, name))).collect();
        let padded = |plan: LogicalPlan| {
            let mut values: Vec<_> = keys.iter().map(|(key, _)| key.clone()).collect();
            for own in &fields {
                let null = lit(ScalarValue::try_from(own.data_type())?).alias(own.name());
                values.push(field(&plan, own.name()).map_or(null, |_| column(own.name())));
            }
            Ok(Arc::new(LogicalPlanBuilder::new(plan).project(values)?.build()?))
        };
        let rows = LogicalPlan::Union(Union::try_new(plans.into_iter().map(padded).collect::<Result<_>>()?)?);
        let picked = fields.iter().map(|own| {
            let value = column(own.name());
            let pick = match Fold::Max.takes(own.data_type()) {
                true => aggregate_call(max_udaf(), vec![value], false, None, Vec::new()),
                false => aggregate_call(
                    first_value_udaf(),
                    vec![value.clone()],
                    false,
                    Some(value.is_not_null()),
                    Vec::new(),
                ),
            };
            (pick, own.name().clone())
        });
        let merged = self.aggregated(rows, keys.clone(), None, picked.collect())?;
        let result = |(expr, name): &(Expr, String)| match expr {
            // A group may have no rows in a branch.
            Expr::AggregateFunction(call) if call.func.name() == "count" => {
                Ok(when(column(name).is_null(), lit(0_i64)).otherwise(column(name))?.alias(name))
            }
            _ => Ok(column(name)),
        };
        let results = keys.iter().chain(aggregates).map(result).collect::<Result<Vec<_>>>()?;
        Ok(LogicalPlanBuilder::new(merged).project(results)?.build()?)
    }
}

fn counted(expr: &Expr) -> Option<&Expr> {
    match Function::called_by(expr)? {
        (function, [value, Expr::Literal(..)]) if &*function.name == ordered::COUNTED => Some(value),
        _ => None,
    }
}

fn by(aggregate: &Expr) -> Option<By> {
    let Expr::AggregateFunction(call) = aggregate else { return None };
    let ([argument], []) = (&call.params.args[..], &call.params.order_by[..]) else { return None };
    let value = if call.params.distinct { argument } else { counted(argument)? };
    // Dropping NULL after the grouping is less work, and loses no group.
    let tests = call.params.filter.iter().flat_map(|filter| split_conjunction(filter));
    let tests = tests.filter(|test| call.params.distinct || !matches!(test, Expr::IsNotNull(own) if **own == *value));
    // A percentile's cast to a float is done afterwards too.
    let value = match value {
        Expr::Cast(cast) if !call.params.distinct => &cast.expr,
        _ => value,
    };
    Some((value.clone(), conjunction(tests.cloned())))
}

/// The aggregate over rows that each stand for `count` rows of one `value`.
fn over_values(aggregate: Expr, value: Expr, count: Expr) -> Expr {
    let Expr::AggregateFunction(mut call) = aggregate else { return aggregate };
    let (argument, filter) = match call.params.args.remove(0) {
        Expr::ScalarFunction(mut counted) if !call.params.distinct => {
            let own = match counted.args.remove(0) {
                Expr::Cast(cast) => Expr::Cast(Cast { expr: Box::new(value.clone()), ..cast }),
                _ => value.clone(),
            };
            (counted.func.call(vec![own, count]), Some(value.is_not_null()))
        }
        _ => (value, None),
    };
    aggregate_call(call.func, vec![argument], false, filter, Vec::new())
}

/// Whether its rows come straight from a table, and are the same each time that it is run.
fn is_scan(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::TableScan(scan) => source_as_provider(&scan.source)
            .is_ok_and(|table| table.downcast_ref::<LogTable>().is_some_and(|table| table.paths.dictionaries)),
        LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_) => {
            plan.expressions().iter().all(may_take) && plan.inputs().into_iter().all(is_scan)
        }
        _ => false,
    }
}
