//! The name of a result's column that has no alias.

use datafusion::sql::sqlparser::ast::{self, AccessExpr, Expr, SelectItem, SetExpr, TrimWhereField};

use super::written_type;
use crate::statement::folded;

enum Name {
    /// A cast around it leaves it.
    Strong(String),
    Weak(String),
}

pub fn of(expression: &Expr) -> String {
    match name(expression) {
        Some(Name::Strong(name) | Name::Weak(name)) => name,
        None => "?column?".to_owned(),
    }
}

fn name(expression: &Expr) -> Option<Name> {
    let strong = |name: &str| Some(Name::Strong(name.to_owned()));
    let unless_strong = |inner: Option<&Expr>, own: &str| {
        inner.and_then(name).filter(|name| matches!(name, Name::Strong(_))).or(Some(Name::Weak(own.to_owned())))
    };
    let type_name = |written| written_type(written).map_or("", |(kind, _)| kind.short_name());
    match expression {
        Expr::Identifier(name) => strong(&folded(name)),
        Expr::CompoundIdentifier(path) => strong(&folded(path.last()?)),
        Expr::CompoundFieldAccess { root, access_chain } => {
            let field = access_chain
                .iter()
                .rev()
                .find_map(|step| if let AccessExpr::Dot(field) = step { Some(field) } else { None });
            name(field.unwrap_or(root))
        }
        Expr::Function(call) => strong(&folded(call.name.0.last()?.as_ident()?)),
        Expr::Nested(inner) | Expr::Collate { expr: inner, .. } => name(inner),
        Expr::Cast { expr, data_type, .. } => unless_strong(Some(expr), type_name(data_type)),
        Expr::TypedString(typed) => unless_strong(None, type_name(&typed.data_type)),
        Expr::Interval(_) => unless_strong(None, "interval"),
        Expr::Case { else_result, .. } => unless_strong(else_result.as_deref(), "case"),
        Expr::Subquery(query) => strong(&first_column(&query.body)?),
        Expr::Exists { negated: false, .. } => strong("exists"),
        Expr::Array(_) => strong("array"),
        Expr::Tuple(_) => strong("row"),
        Expr::AtTimeZone { .. } => strong("timezone"),
        Expr::Extract { .. } => strong("extract"),
        Expr::Substring { shorthand, .. } => strong(if *shorthand { "substr" } else { "substring" }),
        Expr::Trim { trim_where, .. } => strong(trim_function(trim_where.as_ref())),
        Expr::Floor { .. } => strong("floor"),
        Expr::Ceil { .. } => strong("ceil"),
        Expr::Position { .. } => strong("position"),
        Expr::Overlay { .. } => strong("overlay"),
        Expr::BinaryOp { op: ast::BinaryOperator::Overlaps, .. } => strong("overlaps"),
        _ => None,
    }
}

fn first_column(body: &SetExpr) -> Option<String> {
    match body {
        SetExpr::Select(select) => match select.projection.first()? {
            SelectItem::UnnamedExpr(expression) => Some(of(expression)),
            SelectItem::ExprWithAlias { alias, .. } => Some(folded(alias)),
            _ => None,
        },
        SetExpr::Query(query) => first_column(&query.body),
        SetExpr::SetOperation { left, .. } => first_column(left),
        _ => Some("column1".to_owned()),
    }
}

pub fn trim_function(side: Option<&TrimWhereField>) -> &'static str {
    match side {
        Some(TrimWhereField::Leading) => "ltrim",
        Some(TrimWhereField::Trailing) => "rtrim",
        _ => "btrim",
    }
}
