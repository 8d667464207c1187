//! A whole query: `WITH`, its body, `ORDER BY` and `LIMIT`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use datafusion::arrow::compute::SortOptions;
use datafusion::catalog::cte_worktable::CteWorkTable;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Projection, RecursiveQuery, Sort, Values};
use datafusion::sql::sqlparser::ast::{self, LimitClause, OrderByKind, SetExpr};

use super::scope::{Relation, Scope, SortKey};
use super::{Binder, Coercion, RELATION_NODES, Typed, one_row, refuse};
use crate::statement::folded;
use crate::{Error, Result, Type};

/// A `WITH` query is bound anew for each use.
#[derive(Clone)]
pub struct Cte {
    pub name: String,
    definition: Arc<ast::Cte>,
    recursive: bool,
    /// How many subqueries deep it was defined.
    level: usize,
    uses: Arc<AtomicUsize>,
    /// While its recursive part is bound: the rows of the last round.
    work_table: Option<(LogicalPlan, Scope)>,
}

/// The clauses that follow a query's body.
#[derive(Default)]
pub struct Ending<'a> {
    pub order: &'a [ast::OrderByExpr],
    /// The types that literals and parameters among the results take. Without any they are text.
    pub wanted: &'a [Type],
}

impl Binder {
    pub(super) fn query(&mut self, query: &ast::Query) -> Result<Relation> {
        self.query_for(query, &[])
    }

    pub(super) fn query_for(&mut self, query: &ast::Query, wanted: &[Type]) -> Result<Relation> {
        refuse(!query.locks.is_empty(), "locking rows")?;
        refuse(query.for_clause.is_some() || !query.pipe_operators.is_empty(), "this clause")?;
        let known = self.ctes.len();
        for definition in query.with.iter().flat_map(|with| &with.cte_tables) {
            let (name, recursive) =
                (folded(&definition.alias.name), query.with.as_ref().is_some_and(|with| with.recursive));
            if self.ctes[known..].iter().any(|other| other.name == name) {
                return Err(Error::sql("42712", format!("WITH query name \"{name}\" specified more than once")));
            }
            refuse(!is_query(&definition.query.body), "a WITH query that changes a table")?;
            let (definition, level) = (Arc::new(definition.clone()), self.outer.len());
            self.ctes.push(Cte { name, definition, recursive, level, uses: Arc::default(), work_table: None });
        }
        let order = match query.order_by.as_ref().map(|order| &order.kind) {
            Some(OrderByKind::Expressions(keys)) => &keys[..],
            Some(OrderByKind::All(_)) => return Err(Error::unsupported("ORDER BY ALL")),
            None => &[],
        };
        self.depth += 1;
        let relation = self.spend(RELATION_NODES).and_then(|()| self.body(&query.body, Ending { order, wanted }));
        let relation = relation.and_then(|relation| self.limit(relation, query));
        self.depth -= 1;
        self.ctes.truncate(known);
        relation
    }

    pub(super) fn body(&mut self, body: &SetExpr, ending: Ending) -> Result<Relation> {
        let relation = match body {
            SetExpr::Select(select) => return self.select(select, ending),
            SetExpr::Query(query) => self.query_for(query, ending.wanted)?,
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                self.set_operation(left, op, set_quantifier, right)?
            }
            SetExpr::Values(values) => {
                self.with_scope(&Scope::default(), |binder| binder.values(values, ending.wanted))?
            }
            _ => return Err(Error::unsupported("a query that changes a table, and TABLE inside a query,")),
        };
        if ending.order.is_empty() {
            return Ok(relation);
        }
        let (outputs, mut keys) = (relation.scope.fields.clone(), Vec::new());
        for key in ending.order {
            let value = self
                .with_scope(&relation.scope, |binder| binder.output_or_expression(&key.expr, &outputs, "ORDER BY"))?;
            keys.push(self.sort_key(value, &key.options)?);
        }
        Ok(Relation { plan: sorted(relation.plan, &keys), order: keys, ..relation })
    }

    pub(super) fn sort_key(&mut self, value: Typed, options: &ast::OrderByOptions) -> Result<SortKey> {
        let descending = options.asc == Some(false);
        let options = SortOptions { descending, nulls_first: options.nulls_first.unwrap_or(descending) };
        Ok(SortKey { key: self.ordering_key(value)?, options })
    }

    fn limit(&mut self, relation: Relation, query: &ast::Query) -> Result<Relation> {
        let (limit, offset) = match &query.limit_clause {
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => {
                (limit.as_ref(), offset.as_ref())
            }
            Some(_) => return Err(Error::syntax("this form of LIMIT is not PostgreSQL's")),
            None => (None, None),
        };
        let skip = self.row_count(offset.map(|offset| &offset.value), "OFFSET", "2201X")?.unwrap_or(0);
        let mut fetch = self.row_count(limit, "LIMIT", "2201W")?;
        if let Some(clause) = &query.fetch {
            refuse(clause.percent, "FETCH … PERCENT")?;
            fetch = if clause.quantity.is_some() {
                self.row_count(clause.quantity.as_ref(), "LIMIT", "2201W")?
            } else {
                Some(1)
            };
        }
        let mut plan = relation.plan;
        if let Some(count) =
            fetch.take_if(|count| *count > 0 && query.fetch.as_ref().is_some_and(|clause| clause.with_ties))
        {
            if query.order_by.is_none() {
                return Err(Error::syntax("WITH TIES cannot be specified without ORDER BY clause"));
            }
            plan = sorted(
                self.first_ranks(plan, "rank", Vec::new(), &relation.order, (skip + count) as u64)?,
                &relation.order,
            );
        }
        if skip > 0 || fetch.is_some() {
            plan = LogicalPlanBuilder::new(plan).limit(skip, fetch)?.build()?;
        }
        Ok(Relation { plan, ..relation })
    }

    fn row_count(&mut self, count: Option<&ast::Expr>, clause: &str, code: &'static str) -> Result<Option<usize>> {
        let Some(count) = count else { return Ok(None) };
        let value = self.with_scope(&Scope::default(), |binder| binder.expression(count))?;
        match self.cast(value, &Type::Int8, Coercion::Assignment).and_then(|value| self.constant(&value))? {
            // Two of them can be added.
            ScalarValue::Int64(Some(count @ 0..)) => Ok(Some(count.min(i64::MAX / 2) as usize)),
            ScalarValue::Int64(Some(_)) => Err(Error::sql(code, format!("{clause} must not be negative"))),
            _ => Ok(None),
        }
    }

    fn values(&mut self, values: &ast::Values, wanted: &[Type]) -> Result<Relation> {
        let width = values.rows.first().map_or(0, |row| row.len());
        if width == 0 || values.rows.iter().any(|row| row.len() != width) {
            return Err(Error::syntax("VALUES lists must all be the same length"));
        }
        let (mut rows, mut columns) = (vec![Vec::new(); values.rows.len()], Vec::new());
        for at in 0..width {
            let target = wanted.get(at).filter(|kind| **kind != Type::Unknown);
            let cell = |row: &ast::Parens<Vec<ast::Expr>>| match (&row[at], target) {
                (ast::Expr::Identifier(word), Some(kind)) if word.to_string().eq_ignore_ascii_case("default") => {
                    Typed::null(kind)
                }
                (cell, Some(kind)) => self.expression(cell).and_then(|value| self.assign(value, kind)),
                (cell, None) => self.expression(cell),
            };
            let cells = values.rows.iter().map(cell).collect::<Result<_>>()?;
            let (cells, kind) = self.unify(cells, "VALUES")?;
            rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell.expr));
            columns.push((format!("column{}", at + 1), self.fresh("column"), kind));
        }
        let named =
            |row: Vec<Expr>| row.into_iter().zip(&columns).map(|(expr, (_, name, _))| expr.alias(name)).collect();
        let plan = if rows.len() == 1 {
            LogicalPlan::Projection(Projection::try_new(named(rows.remove(0)), Arc::new(one_row()))?)
        } else {
            let fields: Vec<_> = columns.iter().map(|(_, name, kind)| kind.field(name)).collect();
            LogicalPlan::Values(Values {
                schema: Arc::new(DFSchema::from_unqualified_fields(fields.into(), Default::default())?),
                values: rows,
            })
        };
        let columns = columns.into_iter().map(|(shown, name, kind)| (shown, Typed::column(&name, kind)));
        Ok(Relation { plan, scope: Scope::of_values(None, columns), order: Vec::new() })
    }

    pub(super) fn cte(&mut self, name: &str) -> Result<Option<Relation>> {
        let Some(at) = self.ctes.iter().rposition(|cte| cte.name == name) else { return Ok(None) };
        let cte = self.ctes[at].clone();
        let is_repeated = cte.uses.fetch_add(1, Relaxed) > 0;
        if let Some((plan, scope)) = cte.work_table {
            if is_repeated || cte.level != self.outer.len() {
                return Err(Error::sql(
                    "42P19",
                    format!("recursive reference to \"{name}\" must appear once, and not in a subquery"),
                ));
            }
            let (plan, values) =
                self.project(plan, scope.fields.iter().map(|field| (field.name.as_str(), field.value.clone())))?;
            return Ok(Some(Relation { plan, scope: scope.with_values(values), order: Vec::new() }));
        }
        let (later, volatile_calls) = (self.ctes.split_off(at), self.volatile_calls);
        let relation = self.hiding_from(cte.level, |binder| binder.cte_body(&cte));
        self.ctes.extend(later);
        refuse(
            is_repeated && self.volatile_calls > volatile_calls,
            "reading twice a WITH query that calls a volatile function",
        )?;
        relation.map(Some)
    }

    fn cte_body(&mut self, cte: &Cte) -> Result<Relation> {
        let ast::Cte { alias, query, .. } = &*cte.definition;
        let names_itself = |table: &ast::ObjectName| match &table.0[..] {
            [only] if only.as_ident().is_some_and(|only| folded(only) == cte.name) => std::ops::ControlFlow::Break(()),
            _ => std::ops::ControlFlow::Continue(()),
        };
        if !cte.recursive || ast::visit_relations(query, names_itself).is_continue() {
            let relation = self.query(query)?;
            return Ok(Relation { scope: relation.scope.aliased(None, Some(alias))?, ..relation });
        }
        let SetExpr::SetOperation { left, op: ast::SetOperator::Union, set_quantifier, right } = &*query.body else {
            return Err(Error::sql("42P19", format!("recursive query \"{}\" must be a UNION", cte.name)));
        };
        refuse(
            query.with.is_some() || query.order_by.is_some() || query.limit_clause.is_some(),
            "WITH, ORDER BY or LIMIT in a recursive query",
        )?;
        let first = self.body(left, Ending::default())?;
        let types: Vec<_> =
            first.scope.fields.iter().map(|field| super::cast::unsized_type(&field.value.kind)).collect();
        let names: Vec<_> = types.iter().map(|_| self.fresh("round")).collect();
        let values = || names.iter().zip(&types).map(|(name, kind)| Typed::column(name, kind.clone()));
        for value in values().filter(|_| *set_quantifier != ast::SetQuantifier::All) {
            let what = format!("a recursive UNION without ALL of {} values", value.kind);
            refuse(self.key(value.clone())? != value.expr, &what)?;
        }
        let scope = first.scope.with_values(values()).aliased(None, Some(alias))?;

        let table = self.fresh(&cte.name);
        let schema = datafusion::arrow::datatypes::Schema::new(
            names.iter().zip(&types).map(|(name, kind)| kind.field(name)).collect::<Vec<_>>(),
        );
        let source = provider_as_source(Arc::new(CteWorkTable::new(&table, Arc::new(schema))));
        let last_round =
            LogicalPlanBuilder::scan(datafusion::common::TableReference::bare(&*table), source, None)?.build()?;
        self.ctes.push(Cte {
            work_table: Some((last_round, scope.clone())),
            uses: Arc::default(),
            level: self.outer.len(),
            ..cte.clone()
        });
        let next = self.body(right, Ending { order: &[], wanted: &types });
        self.ctes.pop();

        let [first, next] = [first, next?].map(|part| self.aligned(part, &names, &types, "UNION").map(Arc::new));
        let query = RecursiveQuery::try_new(table, first?, next?, *set_quantifier != ast::SetQuantifier::All)?;
        Ok(Relation { plan: LogicalPlan::RecursiveQuery(query), scope, order: Vec::new() })
    }
}

fn is_query(body: &SetExpr) -> bool {
    !matches!(body, SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) | SetExpr::Merge(_))
}

pub fn sorted(plan: LogicalPlan, keys: &[SortKey]) -> LogicalPlan {
    if keys.is_empty() {
        plan
    } else {
        LogicalPlan::Sort(Sort { expr: SortKey::exprs(keys), input: Arc::new(plan), fetch: None })
    }
}
