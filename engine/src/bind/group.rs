//! `GROUP BY`, grouping sets and `DISTINCT`.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::functions_aggregate::first_last::first_value;
use datafusion::logical_expr::{Aggregate, Expr, GroupingSet, LogicalPlan, Projection, when};
use datafusion::sql::sqlparser::ast::{self, GroupByExpr};

use super::scope::Field;
use super::select::output_named;
use super::{Binder, Typed, column, refuse};
use crate::statement::folded;
use crate::{Error, Result};

const MAX_SETS: usize = 4096;

pub type Named = Vec<(Expr, String)>;

#[derive(Default)]
pub struct Grouping {
    keys: Vec<Typed>,
    /// Each as places among the keys. One set is a plain `GROUP BY`.
    sets: Vec<Vec<usize>>,
}

impl Grouping {
    pub fn reads_any(&self, columns: &[(Expr, String)]) -> bool {
        self.keys
            .iter()
            .flat_map(|key| key.expr.column_refs())
            .any(|read| columns.iter().any(|(_, name)| *name == read.name))
    }
}

impl Binder {
    pub(super) fn grouping(
        &mut self,
        clause: &GroupByExpr,
        outputs: &mut [Field],
        lists: &mut Named,
    ) -> Result<Option<Grouping>> {
        let items = match clause {
            GroupByExpr::Expressions(items, modifiers) if modifiers.is_empty() => items,
            _ => return Err(Error::unsupported("this form of GROUP BY")),
        };
        self.select.sets = Some(std::mem::take(lists));
        let mut grouping = Grouping { keys: Vec::new(), sets: vec![Vec::new()] };
        for item in items {
            let choices = self.choices(item, outputs, &mut grouping.keys)?;
            refuse(choices.len() * grouping.sets.len() > MAX_SETS, "more than 4,096 grouping sets")?;
            grouping.sets = grouping
                .sets
                .iter()
                .flat_map(|set| choices.iter().map(move |choice| [&set[..], choice].concat()))
                .collect();
        }
        *lists = self.select.sets.take().unwrap_or_default();
        Ok((!items.is_empty()).then_some(grouping))
    }

    /// The sets of keys that one item of `GROUP BY` stands for.
    fn choices(&mut self, item: &ast::Expr, outputs: &mut [Field], keys: &mut Vec<Typed>) -> Result<Vec<Vec<usize>>> {
        let mut places = |parts: &[ast::Expr]| {
            parts.iter().map(|part| self.group_key(part, outputs, keys)).collect::<Result<Vec<_>>>()
        };
        let mut each = |lists: &[Vec<ast::Expr>]| lists.iter().map(|parts| places(parts)).collect::<Result<Vec<_>>>();
        Ok(match item {
            ast::Expr::GroupingSets(lists) => each(lists)?,
            ast::Expr::Rollup(lists) => {
                each(lists).map(|parts| (0..=parts.len()).rev().map(|count| parts[..count].concat()).collect())?
            }
            ast::Expr::Cube(lists) => {
                refuse(lists.len() > MAX_SETS.ilog2() as usize, "a CUBE of more than 12 parts")?;
                let parts = each(lists)?;
                let chosen = |mask: usize| {
                    parts
                        .iter()
                        .enumerate()
                        .filter(move |(at, _)| mask >> at & 1 == 1)
                        .flat_map(|(_, part)| part.clone())
                };
                (0..1 << parts.len()).map(|mask| chosen(mask).collect()).collect()
            }
            ast::Expr::Tuple(parts) => each(std::slice::from_ref(parts))?,
            _ => each(&[vec![item.clone()]])?,
        })
    }

    /// Here a bare name is a column of the input before it is one of the result.
    fn group_key(&mut self, key: &ast::Expr, outputs: &mut [Field], keys: &mut Vec<Typed>) -> Result<usize> {
        let is_input =
            matches!(key, ast::Expr::Identifier(name) if self.select.scope.find(None, &folded(name))?.is_some());
        let value = match if is_input { None } else { output_named(key, outputs, "GROUP BY")? } {
            Some(at) => {
                outputs[at].value = self.settled(outputs[at].value.clone())?;
                outputs[at].value.clone()
            }
            None => self.expression(key).and_then(|value| self.settled(value))?,
        };
        Ok(keys.iter().position(|known| *known == value).unwrap_or_else(|| {
            keys.push(value);
            keys.len() - 1
        }))
    }

    /// Groups the rows, and makes `exprs` read the groups. They may also read the columns that are made `later`.
    pub(super) fn group<'a>(
        &mut self,
        mut plan: LogicalPlan,
        Grouping { keys, sets }: Grouping,
        mut aggregates: Named,
        later: &[String],
        exprs: impl Iterator<Item = &'a mut Expr>,
    ) -> Result<LogicalPlan> {
        let made: HashSet<_> = aggregates.iter().map(|(_, name)| name).chain(later).cloned().collect();
        if keys.iter().flat_map(|key| key.expr.column_refs()).any(|read| made.contains(&read.name)) {
            return Err(Error::sql("42803", "aggregate and window functions are not allowed in GROUP BY"));
        }
        let (mut named_keys, values) = self.keyed(&keys, &mut aggregates)?;
        for (expr, _) in &mut aggregates {
            if let Expr::AggregateFunction(call) = expr
                && call.func.name() == "grouping"
            {
                let place = |argument: &Expr| keys.iter().position(|key| key.expr == *argument);
                let places = call.params.args.iter().map(place).collect::<Option<Vec<_>>>();
                let places =
                    places.ok_or_else(|| Error::sql("42803", "arguments to GROUPING must be grouping expressions"))?;
                call.params.args = places.into_iter().map(|at| column(&named_keys[at].1)).collect();
            }
        }
        let asks_grouping = aggregates
            .iter()
            .any(|(expr, _)| matches!(expr, Expr::AggregateFunction(call) if call.func.name() == "grouping"));
        let mut set_exprs = None;
        if sets.len() > 1 || asks_grouping {
            refuse(keys.is_empty(), "grouping sets that are all empty")?;
            plan = self.extend(plan, named_keys.clone())?;
            named_keys.iter_mut().for_each(|(expr, name)| *expr = column(name));
            let columns = |set: &Vec<usize>| {
                (0..keys.len()).filter(|at| set.contains(at)).map(|at| named_keys[at].0.clone()).collect()
            };
            set_exprs = Some(sets.iter().map(columns).collect());
        }
        for expr in exprs {
            // A constant is a key only where it stands alone, and some set leaves it out.
            let is_constant_key = sets.len() > 1 && expr.as_literal().is_some();
            let regrouped =
                std::mem::take(expr).transform_down(|part| match keys.iter().position(|key| key.expr == part) {
                    Some(at) if is_constant_key || part.as_literal().is_none() => {
                        Ok(Transformed::new(values[at].expr.clone(), true, TreeNodeRecursion::Jump))
                    }
                    _ => match &part {
                        Expr::Column(read) if !made.contains(&read.name) => Err(ungrouped(&read.name).into()),
                        _ => Ok(Transformed::no(part)),
                    },
                });
            *expr = regrouped?.data;
        }
        self.aggregated(plan, named_keys, set_exprs, aggregates)
    }

    /// One row for each set of equal values, with `aggregates` over its rows.
    pub(super) fn distinct(
        &mut self,
        plan: LogicalPlan,
        values: Vec<Typed>,
        mut aggregates: Named,
    ) -> Result<(LogicalPlan, Vec<Typed>)> {
        let (keys, values) = self.keyed(&values, &mut aggregates)?;
        Ok((self.aggregated(plan, keys, None, aggregates)?, values))
    }

    /// What to group by, and what to show for it. Where equal values can look different, as `1.0` and `1.00` do, a
    /// group shows its first.
    fn keyed(&mut self, values: &[Typed], aggregates: &mut Named) -> Result<(Named, Vec<Typed>)> {
        let (mut keys, mut shown) = (Vec::new(), Vec::new());
        for value in values {
            let (key, name) = (self.key(value.clone())?, self.fresh("key"));
            let mut expr = column(&name);
            if key != value.expr {
                let first = self.fresh("first");
                aggregates.push((first_value(value.expr.clone(), Vec::new()), first.clone()));
                expr = when(expr.is_not_null(), column(&first)).end()?;
            }
            keys.push((key, name));
            shown.push(Typed { expr, kind: value.kind.clone() });
        }
        Ok((keys, shown))
    }

    /// The plan's columns are the keys and the aggregates, under their names.
    pub(super) fn aggregated(
        &mut self,
        plan: LogicalPlan,
        keys: Named,
        sets: Option<Vec<Vec<Expr>>>,
        mut aggregates: Named,
    ) -> Result<LogicalPlan> {
        if keys.is_empty() && aggregates.is_empty() {
            aggregates.push((super::aggregate::count_where(None), self.fresh("count")));
        }
        if sets.is_none()
            && let Some(split) = self.split(&plan, &keys, &aggregates)?
        {
            return Ok(split);
        }
        let key_count = keys.len();
        let (mut exprs, names): (Vec<_>, Vec<_>) = keys.into_iter().chain(aggregates).unzip();
        let plan = self.join_subqueries(plan, &mut exprs)?;
        // DataFusion optimizes only aggregates that have no alias, and names them after their text.
        let mut taken = HashSet::new();
        let mut exprs: Vec<_> = (exprs.into_iter().zip(&names))
            .map(|(expr, name)| if taken.insert(expr.schema_name().to_string()) { expr } else { expr.alias(name) })
            .collect();
        let aggregates = exprs.split_off(key_count);
        let is_sets = sets.is_some();
        let keys = sets.map_or(exprs, |sets| vec![Expr::GroupingSet(GroupingSet::GroupingSets(sets))]);
        let plan = LogicalPlan::Aggregate(Aggregate::try_new(Arc::new(plan), keys, aggregates)?);
        let mut columns: Vec<_> = plan.schema().columns().into_iter().map(Expr::Column).collect();
        if is_sets {
            // The keys come in the order of their first use, and then the id of the set.
            columns.splice(..=key_count, names[..key_count].iter().map(|name| column(name)));
        }
        let exprs = columns.into_iter().zip(names).map(|(column, name)| column.alias(name)).collect();
        Ok(LogicalPlan::Projection(Projection::try_new(exprs, Arc::new(plan))?))
    }
}

fn ungrouped(name: &str) -> Error {
    let name = name.rsplit_once('#').map_or(name, |(name, _)| name);
    Error::sql(
        "42803",
        format!("column \"{name}\" must appear in the GROUP BY clause or be used in an aggregate function"),
    )
}
