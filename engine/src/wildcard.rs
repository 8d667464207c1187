//! Keeps `_load`, `_source`, `_offset` and `_extra` out of `*`.
//!
//! DataFusion has no hidden columns. So a table shows one only to a statement that names it, and there each `*` is
//! given an `EXCLUDE`.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    self, Expr, Ident, JoinConstraint, JoinOperator, ObjectName, SelectItem, TableFactor, VisitMut,
};
use logmill_catalog::{Column, Partition, TableName};

use crate::statement::folded;
use crate::{Error, Result};

/// Those of the names that a table may hide which the statement uses.
pub fn hidden_names_in(statement: &ast::Statement) -> Vec<String> {
    let mut unused: Vec<_> =
        Column::hidden().into_iter().map(|column| column.name).chain([Partition::COLUMN.to_owned()]).collect();
    let mut used = Vec::new();
    let mut note = |name: Option<&Ident>| {
        used.extend(unused.extract_if(.., |hidden| name.is_some_and(|name| folded(name) == *hidden)))
    };
    let _ = ast::visit_expressions(statement, |expression| {
        match expression {
            Expr::Identifier(name) => note(Some(name)),
            Expr::CompoundIdentifier(names) => note(names.last()),
            _ => {}
        }
        ControlFlow::<()>::Continue(())
    });
    used
}

/// `hiding` has each table's hidden columns that the statement can see.
pub fn leave_out_hidden(statement: &mut ast::Statement, hiding: &[(TableName, Vec<String>)]) -> Result<()> {
    if hiding.iter().all(|(_, hidden)| hidden.is_empty()) {
        return Ok(());
    }
    statement.visit(&mut Rewriter { hiding, scopes: Vec::new() }).break_value().map_or(Ok(()), Err)
}

struct Rewriter<'a> {
    hiding: &'a [(TableName, Vec<String>)],
    /// For each enclosing query, the names of its `WITH` and how many of them are in force yet.
    scopes: Vec<(Vec<String>, usize)>,
}

/// Something in a `FROM`.
struct Relation<'a> {
    name: Option<Ident>,
    hidden: &'a [String],
}

impl ast::VisitorMut for Rewriter<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<Error> {
        let names: Vec<_> =
            query.with.iter().flat_map(|with| &with.cte_tables).map(|cte| folded(&cte.alias.name)).collect();
        let in_force = if query.with.as_ref().is_some_and(|with| with.recursive) { names.len() } else { 0 };
        self.scopes.push((names, in_force));
        ControlFlow::Continue(())
    }

    /// A query's first subqueries are those of its `WITH`, in order.
    fn post_visit_query(&mut self, _: &mut ast::Query) -> ControlFlow<Error> {
        self.scopes.pop();
        self.scopes.last_mut().into_iter().for_each(|(_, in_force)| *in_force += 1);
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, select: &mut ast::Select) -> ControlFlow<Error> {
        let (mut relations, mut merges_columns) = (Vec::new(), false);
        select.from.iter().for_each(|from| self.collect(from, &mut relations, &mut merges_columns));
        let hiding: Vec<_> = relations.iter().filter(|relation| !relation.hidden.is_empty()).collect();
        let mut items = Vec::new();
        for item in std::mem::take(&mut select.projection) {
            match item {
                SelectItem::Wildcard(options) if relations.len() == 1 || (merges_columns && hiding.len() == 1) => {
                    items.push(SelectItem::Wildcard(excluding(
                        options,
                        hiding.first().map_or(&[], |relation| relation.hidden),
                    )));
                }
                SelectItem::Wildcard(options) if !hiding.is_empty() => {
                    for Relation { name, hidden } in &relations {
                        let Some(name) = name.clone().filter(|_| !merges_columns) else {
                            return ControlFlow::Break(Error::unsupported(
                                "* over this join, in a statement that names a hidden column,",
                            ));
                        };
                        let name = ast::SelectItemQualifiedWildcardKind::ObjectName(ObjectName::from(vec![name]));
                        items.push(SelectItem::QualifiedWildcard(name, excluding(options.clone(), hidden)));
                    }
                }
                SelectItem::QualifiedWildcard(ast::SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                    let wanted = name.0.last().and_then(|part| part.as_ident()).map(folded);
                    let hidden = hiding
                        .iter()
                        .find(|relation| relation.name.as_ref().map(folded) == wanted)
                        .map_or(&[][..], |relation| relation.hidden);
                    items.push(SelectItem::QualifiedWildcard(
                        ast::SelectItemQualifiedWildcardKind::ObjectName(name),
                        excluding(options, hidden),
                    ));
                }
                other => items.push(other),
            }
        }
        select.projection = items;
        ControlFlow::Continue(())
    }
}

impl<'a> Rewriter<'a> {
    fn collect(&self, from: &ast::TableWithJoins, relations: &mut Vec<Relation<'a>>, merges_columns: &mut bool) {
        use JoinOperator::*;
        for join in &from.joins {
            if let Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on) | FullOuter(on) =
                &join.join_operator
            {
                *merges_columns |= matches!(on, JoinConstraint::Using(_) | JoinConstraint::Natural);
            }
        }
        for factor in [&from.relation].into_iter().chain(from.joins.iter().map(|join| &join.relation)) {
            let alias = |alias: &Option<ast::TableAlias>| alias.as_ref().map(|alias| alias.name.clone());
            match factor {
                TableFactor::Table { name, alias: given, .. } => {
                    let own = name.0.last().and_then(|part| part.as_ident()).cloned();
                    relations.push(Relation { name: alias(given).or(own), hidden: self.hidden_in(name) });
                }
                TableFactor::NestedJoin { table_with_joins, .. } => {
                    self.collect(table_with_joins, relations, merges_columns)
                }
                TableFactor::Derived { alias: given, .. } | TableFactor::UNNEST { alias: given, .. } => {
                    relations.push(Relation { name: alias(given), hidden: &[] });
                }
                _ => relations.push(Relation { name: None, hidden: &[] }),
            }
        }
    }

    fn hidden_in(&self, name: &ObjectName) -> &'a [String] {
        let table = match &name.0.iter().filter_map(|part| part.as_ident()).map(folded).collect::<Vec<_>>()[..] {
            [name]
                if self.scopes.iter().any(|(names, in_force)| names.iter().take(*in_force).any(|cte| cte == name)) =>
            {
                return &[];
            }
            [.., schema, name] => TableName { schema: schema.clone(), name: name.clone() },
            names => TableName::public(&names.concat()),
        };
        self.hiding.iter().find(|(name, _)| *name == table).map_or(&[], |(_, hidden)| hidden)
    }
}

fn excluding(mut options: ast::WildcardAdditionalOptions, hidden: &[String]) -> ast::WildcardAdditionalOptions {
    let names: Vec<_> = hidden.iter().map(|name| ObjectName::from(vec![Ident::new(name)])).collect();
    options.opt_exclude =
        (!names.is_empty()).then_some(ast::ExcludeSelectItem::Multiple(names)).or(options.opt_exclude);
    options
}
