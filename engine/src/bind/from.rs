//! The items of `FROM`: tables, subqueries and functions that return sets.

use std::sync::Arc;

use datafusion::common::{NullHandling, UnnestOptions};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, Projection, Volatility, create_udf,
};
use datafusion::sql::sqlparser::ast::{self, TableFactor};

use super::scope::{Field, Reach, Relation, Scope};
use super::select::plain_filter;
use super::{Binder, Coercion, Typed, refuse};
use crate::functions::{self, records};
use crate::statement::{Name, folded};
use crate::{Column, Error, Result, Type};

pub enum Item {
    Rows(Relation),
    /// It reads columns of the items before it. For each of their rows, its own are the elements of these lists.
    Lateral(Vec<(Expr, String)>, Scope),
}

impl Binder {
    /// `before` are the columns that it may read.
    pub(super) fn item(&mut self, factor: &TableFactor, before: &Scope) -> Result<Item> {
        let aliased = |relation: Relation, default, alias: &Option<ast::TableAlias>| {
            Ok(Item::Rows(Relation { scope: relation.scope.aliased(default, alias.as_ref())?, ..relation }))
        };
        match factor {
            TableFactor::Table { name, alias, args: None, with_hints, sample, .. } if with_hints.is_empty() => {
                let name = Name::of(name)?;
                let relation = self.named(&name).and_then(|relation| self.sampled(relation, sample.as_ref()))?;
                aliased(relation, Some(&name.name), alias)
            }
            TableFactor::Derived { lateral: false, subquery, alias, sample: None } => {
                aliased(self.query(subquery)?, None, alias)
            }
            TableFactor::Derived { subquery, alias, sample: None, .. } => {
                let (relation, captured) = self.with_scope(before, |binder| binder.correlated(subquery))?;
                if captured.is_empty() {
                    return aliased(relation, None, alias);
                }
                let (scope, name) = (relation.scope.clone(), self.fresh("row"));
                let rows = self.row_array(relation, captured)?;
                let row = Typed::column(&name, rows.kind.element().cloned().unwrap_or(Type::Unknown));
                let values =
                    (0..scope.fields.len()).map(|at| self.apply(records::field(&row.kind, at), vec![row.clone()]));
                let scope = scope.with_values(values.collect::<Result<Vec<_>>>()?).aliased(None, alias.as_ref())?;
                Ok(Item::Lateral(vec![(rows.expr, name)], scope))
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                match self.from(std::slice::from_ref(table_with_joins))? {
                    joined if alias.is_some() => aliased(joined, None, alias),
                    joined => Ok(Item::Rows(joined)),
                }
            }
            TableFactor::Table {
                name,
                alias,
                args: Some(ast::TableFunctionArgs { args, .. }),
                with_ordinality,
                ..
            }
            | TableFactor::Function { name, alias, args, with_ordinality, .. } => {
                let name = self.function_name(name)?;
                let arguments = self.with_scope(before, |binder| binder.arguments(&name, args))?;
                self.function_item(&name, arguments, *with_ordinality, alias.as_ref())
            }
            TableFactor::UNNEST { alias, array_exprs, with_ordinality, with_offset: false, .. } => {
                let arrays = self
                    .with_scope(before, |binder| array_exprs.iter().map(|array| binder.expression(array)).collect())?;
                self.function_item("unnest", arrays, *with_ordinality, alias.as_ref())
            }
            _ => Err(Error::unsupported(format!("{factor} in FROM"))),
        }
    }

    fn sampled(&mut self, mut relation: Relation, sample: Option<&ast::TableSampleKind>) -> Result<Relation> {
        let Some(ast::TableSampleKind::BeforeTableAlias(sample) | ast::TableSampleKind::AfterTableAlias(sample)) =
            sample
        else {
            return Ok(relation);
        };
        let is_plain = matches!(sample.name, Some(ast::TableSampleMethod::Bernoulli | ast::TableSampleMethod::System));
        let percent =
            sample.quantity.as_ref().filter(|quantity| is_plain && quantity.unit.is_none() && sample.seed.is_none());
        let percent =
            percent.ok_or_else(|| Error::unsupported("a TABLESAMPLE other than BERNOULLI or SYSTEM with no seed"))?;
        let percent =
            self.expression(&percent.value).and_then(|value| self.cast(value, &Type::Float8, Coercion::Implicit))?;
        let share = match self.constant(&percent)? {
            datafusion::common::ScalarValue::Float64(Some(percent @ 0.0..=100.0)) => percent / 100.0,
            _ if self.parameters.values.is_none() => 1.0,
            _ => return Err(Error::sql("2202H", "sample percentage must be between 0 and 100")),
        };
        relation.plan =
            plain_filter(relation.plan, self.call("random", Vec::new())?.expr.lt(datafusion::logical_expr::lit(share)));
        Ok(relation)
    }

    fn function_item(
        &mut self,
        name: &str,
        arguments: Vec<Typed>,
        ordinality: bool,
        alias: Option<&ast::TableAlias>,
    ) -> Result<Item> {
        refuse(
            alias.is_some_and(|alias| alias.columns.iter().any(|column| column.data_type.is_some())),
            "a column definition list",
        )?;
        let own_name = alias.map_or(name.to_owned(), |alias| folded(&alias.name));
        if let Some((table, kind)) = self.series(name, &arguments)?.filter(|_| !ordinality) {
            let relation = self.scan_source(name, provider_as_source(table), &[Column::new(&own_name, Type::Int8)])?;
            let value = self.cast(relation.scope.values().remove(0), &kind, Coercion::Assignment)?;
            let (plan, values) = self.project(relation.plan, [(name, value)])?;
            return Ok(Item::Rows(Relation {
                plan,
                scope: relation.scope.with_values(values).aliased(Some(name), alias)?,
                order: Vec::new(),
            }));
        }
        let mut lists = match self.set_columns(name, &arguments)? {
            Some(lists) => lists,
            None => {
                let value = self.call(name, arguments).and_then(|value| self.settled(value))?;
                vec![(
                    "",
                    self.apply(functions::arrays::joining(value.kind.clone().array(), vec![false]), vec![value])?,
                )]
            }
        };
        if ordinality {
            let lengths =
                lists.iter().map(|(_, list)| self.call("cardinality", vec![list.clone()])).collect::<Result<_>>()?;
            let longest = self
                .call("greatest", lengths)
                .and_then(|longest| self.cast(longest, &Type::Int8, Coercion::Implicit))?;
            lists.push(("ordinality", self.call("generate_series[]", vec![Typed::int(1), longest])?));
        }
        let (mut named, mut values) = (Vec::new(), Vec::new());
        for (shown, Typed { expr, kind }) in lists {
            let (shown, name) = (if shown.is_empty() { &own_name } else { shown }, self.fresh(name));
            values.push((shown.to_owned(), Typed::column(&name, kind.element().cloned().unwrap_or(Type::Unknown))));
            named.push((expr, name));
        }
        let mut scope = Scope::of_values(None, values).aliased(Some(name), alias)?;
        // The name of a function of one column stands for its value, not for a row of it.
        if let [only] = &scope.fields[..]
            && only.name != own_name
        {
            scope = Scope::new([only.clone(), Field { name: own_name, reach: Reach::Hidden, ..only.clone() }]);
        }
        if named.iter().any(|(list, _)| list.any_column_refs()) {
            return Ok(Item::Lateral(named, scope));
        }
        Ok(Item::Rows(Relation { plan: self.unnest(super::one_row(), named, false)?, scope, order: Vec::new() }))
    }

    /// The columns of a function that returns a set, each as a list. One with no name takes the function's.
    pub(super) fn set_columns(
        &mut self,
        name: &str,
        arguments: &[Typed],
    ) -> Result<Option<Vec<(&'static str, Typed)>>> {
        if name == "unnest" && arguments.len() > 1 {
            return arguments
                .iter()
                .map(|array| Ok(("unnest", self.call("unnest[]", vec![array.clone()])?)))
                .collect::<Result<_>>()
                .map(Some);
        }
        let Some(columns) = functions::set_columns(name) else { return Ok(None) };
        let list = |(shown, function): (_, String)| Ok((shown, self.call(&function, arguments.to_vec())?));
        columns.into_iter().map(list).collect::<Result<_>>().map(Some)
    }

    /// A series between constant integers is made as it is read, so it can be of any length.
    fn series(
        &mut self,
        name: &str,
        arguments: &[Typed],
    ) -> Result<Option<(Arc<dyn datafusion::catalog::TableProvider>, Type)>> {
        let is_constant = |argument: &Typed| {
            argument.kind.is_integer() && argument.expr.as_literal().is_some_and(|value| !value.is_null())
        };
        if name != "generate_series" || !(2..=3).contains(&arguments.len()) || !arguments.iter().all(is_constant) {
            return Ok(None);
        }
        let kind = if arguments.iter().any(|argument| argument.kind == Type::Int8) { Type::Int8 } else { Type::Int4 };
        let bound = |argument: &Typed| {
            Ok(argument.expr.as_literal().map_or(Ok(0), |value| value.cast_to(&Type::Int8.arrow())?.try_into())?)
        };
        let bounds = arguments.iter().map(bound).collect::<Result<Vec<i64>>>()?;
        Ok(Some((functions::series::table(bounds[0], bounds[1], bounds.get(2).copied().unwrap_or(1))?, kind)))
    }

    /// Gives each row once for each place in its lists, with the elements at that place. Shorter lists give NULL.
    pub(super) fn unnest(
        &mut self,
        plan: LogicalPlan,
        lists: Vec<(Expr, String)>,
        keep_empty: bool,
    ) -> Result<LogicalPlan> {
        let columns = lists.iter().map(|(_, name)| datafusion::common::Column::new_unqualified(name)).collect();
        let null_handling = if keep_empty { NullHandling::PreserveAndExpandEmpty } else { NullHandling::Drop };
        let options = UnnestOptions { null_handling, recursions: Vec::new() };
        Ok(LogicalPlanBuilder::new(without_keys(self.extend(plan, lists)?)?)
            .unnest_columns_with_options(columns, options)?
            .build()?)
    }
}

/// DataFusion takes a column that is unique before an unnest to be unique after it. It cannot see through a function.
fn without_keys(plan: LogicalPlan) -> Result<LogicalPlan> {
    let keys: Vec<_> =
        plan.schema().functional_dependencies().iter().flat_map(|key| key.source_indices.clone()).collect();
    let exprs =
        plan.schema().columns().into_iter().zip(plan.schema().fields()).enumerate().map(|(at, (column, field))| {
            let (kind, same) = (field.data_type(), Arc::new(|values: &[ColumnarValue]| Ok(values[0].clone())));
            let hidden = create_udf("same", vec![kind.clone()], kind.clone(), Volatility::Immutable, same);
            if keys.contains(&at) { hidden.call(vec![column.into()]).alias(field.name()) } else { column.into() }
        });
    let exprs = exprs.collect();
    Ok(if keys.is_empty() { plan } else { LogicalPlan::Projection(Projection::try_new(exprs, Arc::new(plan))?) })
}
