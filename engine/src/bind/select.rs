//! One `SELECT`: its clauses in the order in which SQL applies them.

use std::sync::Arc;

use datafusion::logical_expr::{Expr, Filter, LogicalPlan};
use datafusion::sql::sqlparser::ast::{self, Distinct, SelectItem, SelectItemQualifiedWildcardKind as Qualifier};

use super::query::{Ending, sorted};
use super::scope::{Field, Reach, Relation, Scope, SortKey, no_relation};
use super::{Binder, Typed, names, refuse};
use crate::statement::{Name, folded};
use crate::{Error, ErrorKind, Result, Type};

const MAX_COLUMNS: usize = 1664;

/// What the expressions of a `SELECT` can see, and what they have asked to have worked out beneath them. Each of those
/// stands in its expression as a column of the name beside it. `None` means that the clause in hand allows none.
#[derive(Default)]
pub struct State {
    pub scope: Scope,
    pub order: Vec<SortKey>,
    pub named_windows: Vec<ast::NamedWindowDefinition>,
    pub aggregates: Option<Vec<(Expr, String)>>,
    pub windows: Option<Vec<(Expr, String)>>,
    /// The lists of the functions that return sets.
    pub sets: Option<Vec<(Expr, String)>>,
    /// A subquery that is written twice is one value, as `GROUP BY` needs.
    pub subqueries: Vec<(ast::Query, Typed)>,
}

impl Binder {
    /// Binds plain expressions over these columns.
    pub(super) fn with_scope<T>(&mut self, scope: &Scope, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let around = std::mem::replace(&mut self.select, State { scope: scope.clone(), ..State::default() });
        let result = bind(self);
        self.select = around;
        result
    }

    pub(super) fn select(&mut self, select: &ast::Select, ending: Ending) -> Result<Relation> {
        refuse(select.into.is_some(), "SELECT INTO, as opposed to CREATE TABLE AS,")?;
        let foreign = [
            select.top.is_some(),
            select.qualify.is_some(),
            select.prewhere.is_some(),
            !select.lateral_views.is_empty(),
        ];
        let hive = [select.cluster_by.len(), select.distribute_by.len(), select.sort_by.len(), select.connect_by.len()];
        if foreign.contains(&true) || hive != [0; 4] {
            return Err(Error::syntax("syntax error: the SELECT has a clause that PostgreSQL does not"));
        }
        let input = self.from(&select.from)?;
        self.with_scope(&input.scope.clone(), |binder| binder.clauses(select, input, ending))
    }

    fn clauses(&mut self, select: &ast::Select, input: Relation, ending: Ending) -> Result<Relation> {
        let mut plan = input.plan;
        if let Some(condition) = &select.selection {
            let condition = self.condition(condition, "WHERE")?;
            plan = self.filter(plan, condition)?;
        }
        let state = &mut self.select;
        (state.order, state.named_windows) = (input.order.clone(), select.named_window.clone());
        (state.aggregates, state.windows, state.sets) = (Some(Vec::new()), Some(Vec::new()), Some(Vec::new()));

        let mut outputs = self.outputs(&select.projection, ending.wanted)?;
        let mut order = Vec::new();
        for key in ending.order {
            order.push((self.output_or_expression(&key.expr, &outputs, "ORDER BY")?, key.options));
        }
        let mut distinct_on = match &select.distinct {
            Some(Distinct::On(keys)) => {
                keys.iter().map(|key| self.output_or_expression(key, &outputs, "DISTINCT ON")).collect::<Result<_>>()?
            }
            _ => Vec::new(),
        };
        let (mut windows, mut sets) =
            (self.select.windows.take().unwrap_or_default(), self.select.sets.take().unwrap_or_default());
        let mut having = select.having.as_ref().map(|condition| self.condition(condition, "HAVING")).transpose()?;
        let aggregates = self.select.aggregates.take().unwrap_or_default();
        let grouping = self.grouping(&select.group_by, &mut outputs, &mut sets)?;

        let is_grouped = !aggregates.is_empty() || having.is_some() || grouping.is_some();
        let keeps_order =
            !is_grouped && order.is_empty() && sets.is_empty() && matches!(select.distinct, None | Some(Distinct::All));
        if is_grouped {
            let grouping = grouping.unwrap_or_default();
            if grouping.reads_any(&sets) {
                plan = self.unnest(plan, std::mem::take(&mut sets), false)?;
            }
            let later: Vec<_> = windows.iter().chain(&sets).map(|(_, name)| name.clone()).collect();
            let values = outputs
                .iter_mut()
                .map(|field| &mut field.value)
                .chain(order.iter_mut().map(|(value, _)| value))
                .chain(&mut distinct_on);
            let exprs = values
                .map(|value| &mut value.expr)
                .chain(&mut having)
                .chain(windows.iter_mut().chain(&mut sets).map(|(expr, _)| expr));
            plan = self.group(plan, grouping, aggregates, &later, exprs)?;
        }
        if let Some(condition) = having {
            plan = self.filter(plan, condition)?;
        }
        plan = super::window::windowed(plan, windows)?;
        if !sets.is_empty() {
            plan = self.unnest(plan, sets, false)?;
        }
        let inherited = if keeps_order { input.order } else { Vec::new() };
        self.finish_select(plan, outputs, select.distinct == Some(Distinct::Distinct), distinct_on, order, inherited)
    }

    /// The result's columns, without repeats if so asked, and in order.
    fn finish_select(
        &mut self,
        plan: LogicalPlan,
        outputs: Vec<Field>,
        distinct: bool,
        distinct_on: Vec<Typed>,
        order: Vec<(Typed, ast::OrderByOptions)>,
        inherited: Vec<SortKey>,
    ) -> Result<Relation> {
        let mut values: Vec<_> = outputs.iter().map(|field| (field.name.as_str(), field.value.clone())).collect();
        let mut place = |value: &Typed| {
            values.iter().position(|(_, known)| known == value).unwrap_or_else(|| {
                values.push(("key", value.clone()));
                values.len() - 1
            })
        };
        let order: Vec<_> = order.iter().map(|(value, options)| (place(value), options)).collect();
        let distinct_on: std::collections::BTreeSet<_> = distinct_on.iter().map(&mut place).collect();
        let inherited: Vec<_> = inherited.iter().map(|key| (place(&key.key), key)).collect();
        if distinct && values.len() > outputs.len() {
            return Err(Error::sql("42P10", "for SELECT DISTINCT, ORDER BY expressions must appear in select list"));
        }
        if order.iter().take(distinct_on.len()).any(|(at, _)| !distinct_on.contains(at)) {
            return Err(Error::sql("42P10", "SELECT DISTINCT ON expressions must match initial ORDER BY expressions"));
        }
        let undecided: Vec<_> =
            values.iter().map(|(_, value)| Some(value.clone()).filter(|value| value.kind == Type::Unknown)).collect();
        let (mut plan, mut columns) = self.project(plan, values)?;
        if distinct {
            (plan, columns) = self.distinct(plan, columns, Vec::new())?;
        }
        let mut keys = order
            .iter()
            .map(|(at, options)| self.sort_key(columns[*at].clone(), options))
            .collect::<Result<Vec<_>>>()?;
        if !distinct_on.is_empty() {
            let partition = distinct_on
                .iter()
                .map(|at| self.typed_key(columns[*at].clone()).map(super::compare::unsigned_zero))
                .collect::<Result<_>>()?;
            plan = self.first_ranks(plan, "row_number", partition, &keys, 1)?;
        }
        keys.extend(inherited.into_iter().map(|(at, key)| key.on(columns[at].clone())));
        // A set operation gives a literal its type, so it needs the literal and not a column of it.
        let columns = columns.into_iter().zip(undecided).map(|(column, literal)| literal.unwrap_or(column));
        Ok(Relation { plan: sorted(plan, &keys), scope: Scope::new(outputs).with_values(columns), order: keys })
    }

    fn outputs(&mut self, items: &[SelectItem], wanted: &[Type]) -> Result<Vec<Field>> {
        let mut outputs = Vec::new();
        let field = |name, value, origin| Field { relation: None, name, value, reach: Reach::Open, origin };
        for item in items {
            let scope = self.select.scope.clone();
            match item {
                SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => {
                    let name = if let SelectItem::ExprWithAlias { alias, .. } = item {
                        folded(alias)
                    } else {
                        names::of(expr)
                    };
                    let value = match (self.expression(expr)?, wanted.get(outputs.len())) {
                        (value, _) if value.kind != Type::Unknown || wanted == [Type::Unknown] => value,
                        (value, Some(kind)) => self.assign(value, kind)?,
                        (value, None) => self.settled(value)?,
                    };
                    let origin = scope
                        .fields
                        .iter()
                        .find(|known| known.origin.is_some() && known.value == value)
                        .and_then(|known| known.origin);
                    outputs.push(field(name, value, origin));
                }
                SelectItem::Wildcard(options) if *options == Default::default() => {
                    if scope.fields.is_empty() {
                        return Err(Error::syntax("SELECT * with no tables specified is not valid"));
                    }
                    outputs
                        .extend(scope.star(None).map(|each| field(each.name.clone(), each.value.clone(), each.origin)));
                }
                SelectItem::QualifiedWildcard(Qualifier::ObjectName(name), options)
                    if *options == Default::default() =>
                {
                    let name = Name::of(name)?.name;
                    let row = self.whole_row(&name).ok_or_else(|| no_relation(&name))?;
                    let mut origins = scope.star(Some(&name)).map(|each| each.origin);
                    outputs.extend(row.into_iter().map(|(name, value)| field(name, value, origins.next().flatten())));
                }
                _ => return Err(Error::unsupported(format!("{item} in a select list"))),
            }
            if outputs.len() > MAX_COLUMNS {
                return Err(Error::new(
                    ErrorKind::Sql("54011"),
                    format!("target lists can have at most {MAX_COLUMNS} entries"),
                ));
            }
        }
        outputs.iter().try_for_each(|output| output.present().map(drop)).map(|()| outputs)
    }

    /// A key of `ORDER BY` or the like. A number or a bare name is a column of the result before it is anything else.
    pub(super) fn output_or_expression(&mut self, key: &ast::Expr, outputs: &[Field], clause: &str) -> Result<Typed> {
        let value = match output_named(key, outputs, clause)? {
            Some(at) => outputs[at].value.clone(),
            None => self.expression(key)?,
        };
        self.settled(value)
    }
}

pub fn output_named(key: &ast::Expr, outputs: &[Field], clause: &str) -> Result<Option<usize>> {
    match key {
        ast::Expr::Nested(inner) => output_named(inner, outputs, clause),
        ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(number, _), .. })
            if number.bytes().all(|b| b.is_ascii_digit()) =>
        {
            let at = number
                .parse::<usize>()
                .ok()
                .and_then(|position| position.checked_sub(1))
                .filter(|&at| at < outputs.len());
            at.map(Some).ok_or_else(|| Error::sql("42P10", format!("{clause} position {number} is not in select list")))
        }
        ast::Expr::Value(ast::ValueWithSpan {
            value: ast::Value::SingleQuotedString(_) | ast::Value::Number(..) | ast::Value::Null,
            ..
        }) => Err(Error::syntax(format!("non-integer constant in {clause}"))),
        ast::Expr::Identifier(name) => {
            let name = folded(name);
            let first = outputs.iter().position(|field| field.name == name);
            match first.is_some_and(|first| {
                outputs.iter().any(|field| field.name == name && field.value != outputs[first].value)
            }) {
                true => Err(Error::sql("42702", format!("{clause} \"{name}\" is ambiguous"))),
                false => Ok(first),
            }
        }
        _ => Ok(None),
    }
}

pub fn plain_filter(plan: LogicalPlan, condition: Expr) -> LogicalPlan {
    LogicalPlan::Filter(Filter::new(condition, Arc::new(plan)))
}
