//! Subqueries in expressions. Each is bound as a function of the outer values that it reads.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder, Operator};
use datafusion::sql::sqlparser::ast;

use super::compare::{comparison, is_membership};
use super::scope::{Outer, Relation};
use super::{Binder, Typed};
use crate::functions::records;
use crate::run::{Answer, Subquery};
use crate::{Error, Result, Type};

/// The outer values that a subquery reads, each with the placeholder that stands for it there.
pub type Captured = Vec<(Typed, String)>;

pub fn has_placeholder(expr: &Expr) -> bool {
    expr.exists(|part| Ok(matches!(part, Expr::Placeholder(_)))).unwrap_or(true)
}

impl Binder {
    pub(super) fn correlated(&mut self, query: &ast::Query) -> Result<(Relation, Captured)> {
        self.outer.push(Outer { scope: self.select.scope.clone(), captured: Vec::new() });
        let relation = self.query(query);
        let captured = self.outer.pop().map(|outer| outer.captured).unwrap_or_default();
        Ok((relation?, captured))
    }

    pub(super) fn scalar(&mut self, query: &ast::Query) -> Result<Typed> {
        if let Some((_, known)) = self.select.subqueries.iter().find(|(known, _)| known == query) {
            return Ok(known.clone());
        }
        let (relation, captured) = self.correlated(query)?;
        let value = only_column(&relation)?;
        let value = self.subquery(Answer::Value, value.kind.clone(), relation, value, captured, None)?;
        if !self.is_volatile() {
            self.select.subqueries.push((query.clone(), value.clone()));
        }
        Ok(value)
    }

    pub(super) fn exists(&mut self, query: &ast::Query) -> Result<Typed> {
        let (relation, captured) = self.correlated(query)?;
        self.subquery(Answer::Exists, Type::Bool, relation, Typed::int(1), captured, None)
    }

    /// `ARRAY(query)`
    pub(super) fn array_of_query(&mut self, query: &ast::Query) -> Result<Typed> {
        let (relation, captured) = self.correlated(query)?;
        let value = only_column(&relation)?;
        super::refuse(value.kind.element().is_some(), "an array of arrays")?;
        self.subquery(Answer::Array, value.kind.clone().array(), relation, value, captured, None)
    }

    /// All its rows, as an array of records.
    pub(super) fn row_array(&mut self, relation: Relation, captured: Captured) -> Result<Typed> {
        let row = self.call("row", relation.scope.values())?;
        self.subquery(Answer::Array, row.kind.clone().array(), relation, row, captured, None)
    }

    /// `left symbol ANY (query)`, or `ALL` if `every`.
    pub(super) fn any_of_query(
        &mut self,
        left: Vec<Typed>,
        symbol: &str,
        every: bool,
        query: &ast::Query,
    ) -> Result<Expr> {
        let (relation, captured) = self.correlated(query)?;
        let right = relation.scope.values();
        if left.len() != right.len() {
            return Err(Error::syntax(format!(
                "subquery has too {} columns",
                if left.len() < right.len() { "many" } else { "few" }
            )));
        }
        if is_membership(symbol, every) {
            let mut keys = [Vec::new(), Vec::new()];
            for pair in left.into_iter().zip(right) {
                for (side, value) in keys.iter_mut().zip(self.comparable(vec![pair.0, pair.1], Operator::Eq)?) {
                    side.push(self.typed_key(value)?);
                }
            }
            let [left, right] =
                keys.map(|mut side| if side.len() == 1 { Ok(side.remove(0)) } else { self.call("row", side) });
            let test = self.subquery(Answer::Contains, Type::Bool, relation, right?, captured, Some(left?))?.expr;
            return Ok(if every { !test } else { test });
        }
        let left = left.into_iter().zip(&right).map(|(value, other)| match value.kind {
            Type::Unknown => self.cast(value, &super::cast::unsized_type(&other.kind), super::Coercion::Implicit),
            _ => Ok(value),
        });
        let left = left.collect::<Result<Vec<_>>>()?;
        let rows = self.row_array(relation, captured)?;
        self.any_element(rows, left, every, |binder, row, mut left| {
            let fields = (0..left.len()).map(|at| binder.apply(records::field(&row.kind, at), vec![row.clone()]));
            let mut fields = fields.collect::<Result<Vec<_>>>()?;
            match comparison(symbol) {
                Some(op) => binder.compare_rows(left, op, fields).map(Typed::bool),
                None => binder.operator(symbol, vec![left.remove(0), fields.remove(0)]),
            }
        })
    }

    fn subquery(
        &mut self,
        answer: Answer,
        kind: Type,
        relation: Relation,
        value: Typed,
        captured: Captured,
        sought: Option<Typed>,
    ) -> Result<Typed> {
        let mut bound = self.finish(relation.plan, vec![value])?;
        if let Some(rows) = answer.rows_needed() {
            bound.plan = LogicalPlanBuilder::new(bound.plan).limit(0, Some(rows))?.build()?;
        }
        let (arguments, placeholders): (Vec<_>, _) = captured.into_iter().unzip();
        let subquery = Subquery::new(bound, placeholders, answer, self.is_volatile());
        let function = Arc::new(subquery).function(self.fresh("subquery"), kind);
        self.apply(function, arguments.into_iter().chain(sought).collect())
    }
}

fn only_column(relation: &Relation) -> Result<Typed> {
    match &relation.scope.fields[..] {
        [only] => Ok(only.value.clone()),
        _ => Err(Error::syntax("subquery must return only one column")),
    }
}
