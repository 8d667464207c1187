//! Turns a subquery into a join where it reads outer values only in its `WHERE`, so that it runs once and not for each.

use std::collections::HashMap;

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::functions_aggregate::array_agg::array_agg_udaf;
use datafusion::functions_aggregate::first_last::first_value;
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{
    BinaryExpr, Expr, FetchType, JoinType, LogicalPlan, Operator, SkipType, SortExpr, lit, when,
};

use super::aggregate::{aggregate_call, count_where};
use super::join::joined;
use super::select::plain_filter;
use super::subquery::has_placeholder;
use super::{Binder, Typed, column};
use crate::functions::Function;
use crate::run::{Answer, Subquery};
use crate::{Error, Result, Type};

/// A subquery taken apart.
struct Parts {
    /// Its rows, after the conditions that read no outer value.
    rows: LogicalPlan,
    /// The other conditions.
    correlated: Vec<Expr>,
    /// If it aggregates all its rows, `value` reads these by name. Otherwise it reads a row.
    aggregates: Option<Vec<(Expr, String)>>,
    value: Expr,
    order: Vec<SortExpr>,
    /// It has `LIMIT 1`.
    first_only: bool,
}

impl Binder {
    pub(super) fn filter(&mut self, mut plan: LogicalPlan, condition: Expr) -> Result<LogicalPlan> {
        if !condition.exists(|part| Ok(subquery_in(part).is_some()))? {
            return Ok(plain_filter(plan, condition));
        }
        let mut rest = Vec::new();
        for test in split_conjunction_owned(condition) {
            let (inner, kind) =
                if let Expr::Not(inner) = &test { (&**inner, JoinType::LeftAnti) } else { (&test, JoinType::LeftSemi) };
            match subquery_in(inner)
                .map(|(subquery, arguments)| semi_join(subquery, arguments, kind))
                .transpose()?
                .flatten()
            {
                Some((rows, on)) => plan = joined(plan, rows, kind, Some(on))?,
                None => rest.push(test),
            }
        }
        plan = self.join_subqueries(plan, &mut rest)?;
        Ok(conjunction(rest).into_iter().fold(plan, plain_filter))
    }

    /// Joins to `plan` the answers of the subqueries in `exprs` that allow it, and has `exprs` read them.
    pub(super) fn join_subqueries(&mut self, plan: LogicalPlan, exprs: &mut [Expr]) -> Result<LogicalPlan> {
        let mut joins = Vec::new();
        for expr in exprs {
            let replaced = std::mem::take(expr).transform_up(|part| {
                let Some((subquery, arguments)) = subquery_in(&part) else { return Ok(Transformed::no(part)) };
                Ok(match self.grouped_join(subquery, arguments)? {
                    Some((groups, on, value)) => {
                        joins.push((groups, on));
                        Transformed::yes(value)
                    }
                    None => Transformed::no(part),
                })
            });
            *expr = replaced?.data;
        }
        joins.into_iter().try_fold(plan, |plan, (groups, on)| joined(plan, groups, JoinType::Left, Some(on)))
    }

    /// The subquery's answer for each value of its keys, how to join it, and how to read it after that.
    fn grouped_join(&mut self, subquery: &Subquery, arguments: &[Expr]) -> Result<Option<(LogicalPlan, Expr, Expr)>> {
        let is_wanted = subquery.answer != Answer::Contains && arguments.iter().any(Expr::any_column_refs);
        let Some(parts) = Parts::of(subquery).filter(|_| is_wanted) else { return Ok(None) };
        let (mut keys, mut on) = (Vec::new(), Vec::new());
        for test in parts.correlated {
            on.push(match test {
                _ if !test.any_column_refs() => test,
                Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => {
                    let (inner, outer) = if has_placeholder(&left) { (*right, *left) } else { (*left, *right) };
                    if has_placeholder(&inner) || outer.any_column_refs() {
                        return Ok(None);
                    }
                    keys.push((inner, self.fresh("key")));
                    outer.eq(column(&keys[keys.len() - 1].1))
                }
                _ => return Ok(None),
            });
        }
        let (count, name) = (self.fresh("rows"), self.fresh("value"));
        let (found, mut aggregates) = (column(&count).is_not_null(), vec![(count_where(None), count.clone())]);
        let value = match (parts.aggregates, subquery.answer) {
            (Some(own), Answer::Value) => {
                // A count over no rows is not NULL.
                let is_count =
                    |expr: &Expr| matches!(expr, Expr::AggregateFunction(call) if call.func.name() == "count");
                if own.iter().any(|(expr, _)| matches!(expr, Expr::AggregateFunction(call) if call.func.name().contains("count") || call.func.name().contains("distinct")) && !is_count(expr)) {
                    return Ok(None);
                }
                let mut columns = HashMap::new();
                for (expr, own_name) in own {
                    let name = self.fresh("aggregate");
                    let value = if is_count(&expr) {
                        when(found.clone(), column(&name)).otherwise(lit(0_i64))?
                    } else {
                        column(&name)
                    };
                    columns.insert(own_name, value);
                    aggregates.push((expr, name));
                }
                replaced(parts.value, &columns)?
            }
            (Some(_), _) => return Ok(None),
            (None, Answer::Exists) => found,
            (None, Answer::Array) if parts.first_only => return Ok(None),
            (None, Answer::Array) => {
                aggregates.push((
                    aggregate_call(array_agg_udaf(), vec![parts.value], false, None, parts.order),
                    name.clone(),
                ));
                let element = subquery.kind().arrow();
                when(found, column(&name))
                    .otherwise(lit(ScalarValue::List(ScalarValue::new_list_nullable(&[], &element))))?
            }
            (None, _) => {
                aggregates.push((first_value(parts.value, parts.order), name.clone()));
                let (value, count) = (Typed::column(&name, subquery.kind().clone()), Typed::column(&count, Type::Int8));
                if parts.first_only {
                    value.expr
                } else {
                    self.apply(Subquery::only_value(&value.kind), vec![value, count])?.expr
                }
            }
        };
        if keys.is_empty() || aggregates.iter().any(|(expr, _)| has_placeholder(expr)) {
            return Ok(None);
        }
        let groups = self.aggregated(parts.rows, keys, None, aggregates)?;
        Ok(Some((
            groups,
            subquery.with_arguments(super::compare::all(on), arguments)?,
            subquery.with_arguments(value, arguments)?,
        )))
    }
}

/// The rows and the condition of a join that stands for `EXISTS`, `NOT EXISTS` or `IN`.
fn semi_join(subquery: &Subquery, arguments: &[Expr], kind: JoinType) -> Result<Option<(LogicalPlan, Expr)>> {
    let (rows, mut on, value) = match Parts::of(subquery) {
        _ if !arguments.iter().any(Expr::any_column_refs) => return Ok(None),
        _ if arguments.len() == 1 && subquery.answer == Answer::Contains => {
            (subquery.bound.plan.clone(), Vec::new(), Expr::Column(subquery.bound.plan.schema().columns().remove(0)))
        }
        Some(Parts { rows, correlated, aggregates: None, value, first_only, .. })
            if !first_only || subquery.answer == Answer::Exists =>
        {
            (rows, correlated, value)
        }
        _ => return Ok(None),
    };
    match (subquery.answer, arguments.last()) {
        (Answer::Exists, _) => {}
        // NULLs make `NOT IN`, and rows with them, something else than a join.
        (Answer::Contains, Some(sought))
            if kind == JoinType::LeftSemi && !matches!(subquery.kind(), Type::Record(_)) =>
        {
            on = vec![
                subquery.with_arguments(super::compare::all(on), arguments)?,
                sought.clone().eq(subquery.with_arguments(value, arguments)?),
            ];
        }
        _ => return Ok(None),
    }
    Ok(Some((rows, subquery.with_arguments(super::compare::all(on), arguments)?)))
}

fn subquery_in(expr: &Expr) -> Option<(&Subquery, &[Expr])> {
    let (function, arguments) = Function::called_by(expr)?;
    (!arguments.iter().any(Expr::is_volatile)).then_some((function.subquery.as_deref()?, arguments))
}

impl Parts {
    fn of(subquery: &Subquery) -> Option<Parts> {
        let mut plan = &subquery.bound.plan;
        if subquery.answer.rows_needed().is_some() {
            plan = plan.inputs().pop()?;
        }
        let (mut value, mut order) = (Expr::Column(plan.schema().columns().pop()?), Vec::<SortExpr>::new());
        let (mut aggregates, mut first_only) = (None::<Vec<(Expr, String)>>, false);
        let filter = loop {
            match plan {
                LogicalPlan::Projection(projection)
                    if aggregates.is_none() && !projection.expr.iter().any(Expr::is_volatile) =>
                {
                    let named = projection.schema.fields().iter().zip(&projection.expr);
                    let named = named.map(|(field, expr)| (field.name().clone(), expr.clone().unalias())).collect();
                    value = replaced(value, &named).ok()?;
                    order = order
                        .into_iter()
                        .map(|key| Some(key.with_expr(replaced(key.expr.clone(), &named).ok()?)))
                        .collect::<Option<_>>()?;
                }
                LogicalPlan::Limit(limit) if aggregates.is_none() && order.is_empty() => {
                    first_only = matches!(
                        (limit.get_skip_type().ok()?, limit.get_fetch_type().ok()?),
                        (SkipType::Literal(0), FetchType::Literal(Some(1)))
                    );
                    first_only.then_some(())?;
                }
                LogicalPlan::Sort(sort) if aggregates.is_none() && order.is_empty() => order = sort.expr.clone(),
                LogicalPlan::Aggregate(aggregate) if aggregates.is_none() && aggregate.group_expr.is_empty() => {
                    let named = aggregate.aggr_expr.iter().zip(aggregate.schema.fields());
                    aggregates =
                        Some(named.map(|(expr, field)| (expr.clone().unalias(), field.name().clone())).collect());
                }
                LogicalPlan::Filter(filter) => break filter,
                _ => return None,
            }
            plan = plan.inputs().pop()?;
        };
        let reads_outer = |plan: &LogicalPlan| {
            plan.apply_expressions(|expr| {
                Ok(if has_placeholder(expr) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
            })
        };
        if filter.predicate.is_volatile() || filter.input.apply(reads_outer).ok()? == TreeNodeRecursion::Stop {
            return None;
        }
        let (correlated, own): (Vec<_>, Vec<_>) =
            split_conjunction_owned(filter.predicate.clone()).into_iter().partition(has_placeholder);
        let rows = conjunction(own).into_iter().fold((*filter.input).clone(), plain_filter);
        Some(Parts { rows, correlated, aggregates, value, order, first_only })
    }
}

fn replaced(expr: Expr, columns: &HashMap<String, Expr>) -> Result<Expr, Error> {
    let replace = |part: Expr| {
        Ok(part
            .try_as_col()
            .and_then(|read| columns.get(&read.name))
            .map_or_else(|| Transformed::no(part.clone()), |new| Transformed::yes(new.clone())))
    };
    Ok(expr
        .transform_up(|part| if matches!(part, Expr::Column(_)) { replace(part) } else { Ok(Transformed::no(part)) })?
        .data)
}
