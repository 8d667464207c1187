//! `UNION`, `INTERSECT` and `EXCEPT`. The last two count each row on both sides, so they are right about repeats.

use std::sync::Arc;

use datafusion::logical_expr::{Expr, LogicalPlan, Projection, Union, lit};
use datafusion::sql::sqlparser::ast::{SetExpr, SetOperator, SetQuantifier};

use super::query::Ending;
use super::scope::{Field, Relation, Scope};
use super::select::plain_filter;
use super::{Binder, Typed, column, refuse};
use crate::{Error, Result, Type};

impl Binder {
    pub(super) fn set_operation(
        &mut self,
        left: &SetExpr,
        op: &SetOperator,
        quantifier: &SetQuantifier,
        right: &SetExpr,
    ) -> Result<Relation> {
        refuse(!matches!(quantifier, SetQuantifier::All | SetQuantifier::Distinct | SetQuantifier::None), "BY NAME")?;
        let (what, all) = (op.to_string(), *quantifier == SetQuantifier::All);
        let undecided = || Ending { order: &[], wanted: &[Type::Unknown] };
        let (left, right) = (self.body(left, undecided())?, self.body(right, undecided())?);
        let pairs = left.scope.fields.iter().zip(right.scope.fields.iter());
        let types =
            pairs.map(|(a, b)| self.common_type(&[&a.value.kind, &b.value.kind], &what)).collect::<Result<Vec<_>>>()?;
        let names: Vec<_> = left.scope.fields.iter().map(|field| self.fresh(&field.name)).collect();
        let values = names.iter().zip(&types).map(|(name, kind)| Typed::column(name, kind.clone()));
        let scope = Scope::new(left.scope.fields.iter().zip(values).map(|(field, value)| Field {
            value,
            origin: None,
            ..field.clone()
        }));

        let (side, mut inputs) = (self.fresh("side"), Vec::new());
        for (part, is_left) in [(left, true), (right, false)] {
            let plan = self.aligned(part, &names, &types, &what)?;
            inputs.push(Arc::new(if *op == SetOperator::Union {
                plan
            } else {
                self.extend(plan, [(lit(is_left), side.clone())])?
            }));
        }
        let both = LogicalPlan::Union(Union::try_new(inputs)?);
        let (plan, values) = match op {
            SetOperator::Union if all => (both, scope.values()),
            SetOperator::Union => self.distinct(both, scope.values(), Vec::new())?,
            _ => self.counted(both, scope.values(), column(&side), *op == SetOperator::Intersect, all)?,
        };
        Ok(Relation { plan, scope: scope.with_values(values), order: Vec::new() })
    }

    /// One side's rows, with the names and types that all sides have.
    pub(super) fn aligned(
        &mut self,
        side: Relation,
        names: &[String],
        types: &[Type],
        what: &str,
    ) -> Result<LogicalPlan> {
        if side.scope.fields.len() != names.len() || types.len() != names.len() {
            return Err(Error::syntax(format!("each {what} query must have the same number of columns")));
        }
        let columns = side.scope.values().into_iter().zip(types).zip(names);
        let exprs = columns
            .map(|((value, kind), name)| Ok(self.represent(value, kind)?.expr.alias(name)))
            .collect::<Result<_>>()?;
        Ok(LogicalPlan::Projection(Projection::try_new(exprs, Arc::new(side.plan))?))
    }

    fn counted(
        &mut self,
        both: LogicalPlan,
        values: Vec<Typed>,
        is_left: Expr,
        intersect: bool,
        all: bool,
    ) -> Result<(LogicalPlan, Vec<Typed>)> {
        let [left, right] = [self.fresh("left"), self.fresh("right")];
        let counts = vec![
            (super::aggregate::count_where(Some(is_left.clone())), left.clone()),
            (super::aggregate::count_where(Some(!is_left)), right.clone()),
        ];
        let (plan, values) = self.distinct(both, values, counts)?;
        let (left, right) = (column(&left), column(&right));
        if !all {
            let on_right = right.gt(lit(0_i64));
            return Ok((
                plain_filter(plan, left.gt(lit(0_i64)).and(if intersect { on_right } else { !on_right })),
                values,
            ));
        }
        let [left, right] = [left, right].map(|expr| Typed { expr, kind: Type::Int8 });
        let copies = self.call(if intersect { "least" } else { "-" }, vec![left, right])?;
        let series = self.call("generate_series[]", vec![Typed::int(1), copies])?;
        let name = self.fresh("copy");
        Ok((self.unnest(plan, vec![(series.expr, name)], false)?, values))
    }
}
