//! Names a result's columns as PostgreSQL does: `count`, `?column?`, and the same name as often as it comes.
//!
//! DataFusion needs them unique, so each is planned under its name with a number after it, which comes off at the end.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::sql::sqlparser::ast::{self, Expr, Ident, OrderByKind, SelectItem, SetExpr};

use crate::statement::folded;

/// No name that a user can write has it.
const MARK: char = '\0';

pub fn number(statement: &mut ast::Statement) {
    let ast::Statement::Query(query) = statement else { return };
    let Some(select) = first_select(&mut query.body) else { return };
    let name_of = |item: &SelectItem| match item {
        SelectItem::UnnamedExpr(expression) => Some(name(expression)),
        SelectItem::ExprWithAlias { alias, .. } => Some(folded(alias)),
        _ => None,
    };
    let names: Vec<_> = select.projection.iter().map(name_of).collect();
    let (mut seen, mut numbered) = (std::collections::HashSet::new(), Vec::new());
    // Any name may be among those of a `*`.
    let has_wildcard = names.contains(&None);
    for (at, (item, name)) in select.projection.iter_mut().zip(&names).enumerate() {
        let Some(name) = name else { continue };
        let is_first = seen.insert(name);
        let expr = match &*item {
            SelectItem::UnnamedExpr(Expr::Identifier(_) | Expr::CompoundIdentifier(_)) if is_first && !has_wildcard => {
                continue;
            }
            SelectItem::ExprWithAlias { .. } if is_first => continue,
            SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => expr.clone(),
            _ => continue,
        };
        let alias = Ident::with_quote('"', format!("{name}{MARK}{at}"));
        numbered.extend(is_first.then(|| (name, alias.clone())));
        *item = SelectItem::ExprWithAlias { expr, alias };
    }
    // A bare name in ORDER BY is a result's before it is a table's.
    if let Some(OrderByKind::Expressions(keys)) = query.order_by.as_mut().map(|order| &mut order.kind) {
        for key in keys {
            if let Expr::Identifier(key) = &mut key.expr
                && let Some((_, alias)) = numbered.iter().find(|(name, _)| **name == folded(key))
            {
                key.clone_from(alias);
            }
        }
    }
}

pub fn without_numbers(schema: &Schema) -> SchemaRef {
    let fields = schema
        .fields()
        .iter()
        .map(|field| field.as_ref().clone().with_name(field.name().split(MARK).next().unwrap_or_default()));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// The one that names the result of a set operation.
fn first_select(body: &mut SetExpr) -> Option<&mut ast::Select> {
    match body {
        SetExpr::Select(select) => Some(select),
        SetExpr::SetOperation { left, .. } => first_select(left),
        _ => None,
    }
}

fn name(expression: &Expr) -> String {
    let unnamed = || "?column?".to_owned();
    match expression {
        Expr::Identifier(name) => folded(name),
        Expr::CompoundIdentifier(path) => path.last().map_or_else(unnamed, folded),
        Expr::Function(call) => call.name.0.last().and_then(|part| part.as_ident()).map_or_else(unnamed, folded),
        Expr::Nested(inner) => name(inner),
        Expr::Cast { expr, data_type, .. } => {
            Some(name(expr)).filter(|name| *name != unnamed()).unwrap_or_else(|| data_type.to_string().to_lowercase())
        }
        Expr::Subquery(query) => match query.body.as_select().and_then(|select| select.projection.first()) {
            Some(SelectItem::UnnamedExpr(inner)) => name(inner),
            Some(SelectItem::ExprWithAlias { alias, .. }) => folded(alias),
            _ => unnamed(),
        },
        Expr::Case { .. } => "case".to_owned(),
        Expr::Extract { .. } => "extract".to_owned(),
        Expr::Substring { shorthand, .. } => if *shorthand { "substr" } else { "substring" }.to_owned(),
        Expr::Floor { .. } => "floor".to_owned(),
        Expr::Ceil { .. } => "ceil".to_owned(),
        _ => unnamed(),
    }
}
