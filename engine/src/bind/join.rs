//! Joins, with `USING`, `NATURAL` and `LATERAL`.

use std::sync::Arc;

use datafusion::common::NullEquality;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan, Operator, lit};
use datafusion::sql::sqlparser::ast::{self, JoinConstraint, JoinOperator};

use super::from::Item;
use super::scope::{FOUND, Field, Reach, Relation, Scope};
use super::{Binder, RELATION_NODES, Typed, refuse};
use crate::statement::Name;
use crate::{Error, ErrorKind, Result, Type};

impl Binder {
    /// Items after a comma are joined from left to right too, so that a `LATERAL` one sees all that came before it.
    pub(super) fn from(&mut self, items: &[ast::TableWithJoins]) -> Result<Relation> {
        let mut whole: Option<Relation> = None;
        for ast::TableWithJoins { relation, joins } in items {
            let first = self.item(relation, whole.as_ref().map_or(&Scope::default(), |whole| &whole.scope))?;
            // A right or full join must not take in the items before the comma.
            let keeps_apart = joins.iter().any(|join| {
                !matches!(
                    kind(&join.join_operator),
                    Ok((JoinType::Inner | JoinType::Left, JoinConstraint::On(_) | JoinConstraint::None))
                )
            });
            let (mut joined, before) = match (first, whole.take()) {
                (Item::Rows(first), before) if keeps_apart || before.is_none() => (first, before),
                (first, before) => (
                    self.join(before.unwrap_or_else(Relation::empty), first, JoinType::Inner, &JoinConstraint::None)?,
                    None,
                ),
            };
            for join in joins {
                let (kind, constraint) = kind(&join.join_operator)?;
                let right = self.item(&join.relation, &joined.scope)?;
                joined = self.join(joined, right, kind, constraint)?;
            }
            whole = Some(match before {
                Some(before) => self.join(before, Item::Rows(joined), JoinType::Inner, &JoinConstraint::None)?,
                None => joined,
            });
        }
        Ok(whole.unwrap_or_else(Relation::empty))
    }

    fn join(&mut self, left: Relation, right: Item, kind: JoinType, constraint: &JoinConstraint) -> Result<Relation> {
        self.spend(RELATION_NODES)?;
        let left = if matches!(kind, JoinType::Right | JoinType::Full) { self.optional(left)? } else { left };
        let right = match right {
            Item::Rows(rows) if matches!(kind, JoinType::Left | JoinType::Full) => Item::Rows(self.optional(rows)?),
            other => other,
        };
        let (Item::Rows(Relation { scope: added, .. }) | Item::Lateral(_, added)) = &right;
        if let Some(twice) =
            added.fields.iter().filter_map(|field| field.relation.as_ref()).find(|name| left.scope.has_relation(name))
        {
            return Err(Error::sql("42712", format!("table name \"{twice}\" specified more than once")));
        }
        let both = Scope::new(left.scope.fields.iter().chain(added.fields.iter()).cloned());
        let (scope, condition) = match constraint {
            JoinConstraint::None => (both, None),
            JoinConstraint::On(condition) => {
                (both.clone(), Some(self.with_scope(&both, |binder| binder.condition(condition, "JOIN/ON"))?))
            }
            JoinConstraint::Using(names) => {
                let names = names.iter().map(|name| Ok(Name::of(name)?.name)).collect::<Result<Vec<_>>>()?;
                self.merge(&left.scope, added, &names, kind)?
            }
            JoinConstraint::Natural => {
                let shared =
                    left.scope.star(None).filter(|field| added.star(None).any(|other| other.name == field.name));
                self.merge(&left.scope, added, &shared.map(|field| field.name.clone()).collect::<Vec<_>>(), kind)?
            }
        };
        let condition = condition.filter(|condition| *condition != lit(true));
        let plan = match (right, condition) {
            (Item::Rows(right), condition) => joined(left.plan, right.plan, kind, condition)?,
            (Item::Lateral(lists, _), Some(condition)) if kind == JoinType::Inner => {
                self.unnest(left.plan, lists, false).and_then(|plan| self.filter(plan, condition))?
            }
            (Item::Lateral(lists, _), condition) => {
                refuse(
                    condition.is_some() || !matches!(kind, JoinType::Inner | JoinType::Left),
                    "an outer join of LATERAL rows other than LEFT JOIN … ON true",
                )?;
                self.unnest(left.plan, lists, kind == JoinType::Left)?
            }
        };
        Ok(Relation { plan, scope, order: Vec::new() })
    }

    /// Gives each of its relations a column that tells a row of NULLs from no row.
    fn optional(&mut self, Relation { plan, scope, order }: Relation) -> Result<Relation> {
        let found = self.fresh("found");
        let mut relations: std::collections::BTreeSet<_> =
            scope.fields.iter().filter_map(|field| field.relation.clone()).collect();
        relations.retain(|relation| matches!(scope.find(Some(relation), FOUND), Ok(None)));
        let marks = relations.into_iter().map(|relation| Field {
            relation: Some(relation),
            name: FOUND.to_owned(),
            value: Typed::column(&found, Type::Bool),
            reach: Reach::Hidden,
            origin: None,
        });
        let scope = Scope::new(scope.fields.iter().cloned().chain(marks));
        Ok(Relation { plan: self.extend(plan, [(lit(true), found)])?, scope, order })
    }

    /// The columns of `USING` come first, and once.
    fn merge(
        &mut self,
        left: &Scope,
        right: &Scope,
        names: &[String],
        kind: JoinType,
    ) -> Result<(Scope, Option<Expr>)> {
        let (mut merged, mut equalities) = (Vec::new(), Vec::new());
        for name in names {
            let missing = || {
                Error::new(
                    ErrorKind::UndefinedColumn,
                    format!("column \"{name}\" specified in USING clause does not exist on both sides"),
                )
            };
            let [a, b] =
                [left, right].map(|side| Ok::<_, Error>(side.find(None, name)?.ok_or_else(missing)?.value.clone()));
            let (a, b) = (a?, b?);
            equalities.push(self.compare(a.clone(), Operator::Eq, b.clone())?);
            let (mut sides, _) = self.unify(vec![a, b], "JOIN/USING")?;
            let value = match kind {
                JoinType::Full => self.call("coalesce", sides)?,
                _ => sides.swap_remove(usize::from(kind == JoinType::Right)),
            };
            merged.push(Field { relation: None, name: name.clone(), value, reach: Reach::Open, origin: None });
        }
        let rest = left.fields.iter().chain(right.fields.iter()).map(|field| match names.contains(&field.name) {
            true => Field { reach: Reach::Merged, ..field.clone() },
            false => field.clone(),
        });
        Ok((Scope::new(merged.into_iter().chain(rest)), conjunction(equalities)))
    }
}

pub fn joined(left: LogicalPlan, right: LogicalPlan, kind: JoinType, condition: Option<Expr>) -> Result<LogicalPlan> {
    let condition = condition.or((kind != JoinType::Inner).then(|| lit(true)));
    let on = datafusion::logical_expr::JoinConstraint::On;
    let join = Join::try_new(
        Arc::new(left),
        Arc::new(right),
        Vec::new(),
        condition,
        kind,
        on,
        NullEquality::NullEqualsNothing,
        false,
    );
    Ok(LogicalPlan::Join(join?))
}

fn kind(operator: &JoinOperator) -> Result<(JoinType, &JoinConstraint)> {
    use JoinOperator::*;
    let (kind, constraint) = match operator {
        CrossJoin(constraint) => return Ok((JoinType::Inner, constraint)),
        Join(constraint) | Inner(constraint) => (JoinType::Inner, constraint),
        Left(constraint) | LeftOuter(constraint) => (JoinType::Left, constraint),
        Right(constraint) | RightOuter(constraint) => (JoinType::Right, constraint),
        FullOuter(constraint) => (JoinType::Full, constraint),
        _ => return Err(Error::unsupported("this kind of join")),
    };
    if *constraint == JoinConstraint::None {
        Err(Error::syntax("a JOIN needs ON or USING"))
    } else {
        Ok((kind, constraint))
    }
}
