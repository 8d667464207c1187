//! Aggregates, with PostgreSQL's result types. Each is put together from DataFusion's, so it works over a group and
//! over a window alike.

use std::sync::Arc;

use datafusion::functions_aggregate::count::count_udaf;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{AggregateUDF, Expr, SortExpr, cast, lit, when};
use datafusion::sql::sqlparser::ast::{self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause};

use super::call::{no_function, unknown_function};
use super::scope::SortKey;
use super::window::Over;
use super::{Binder, Coercion, Typed, column, foreign, refuse};
use crate::functions::{numeric, ordered, records};
use crate::{Error, Result, Type};

/// Those that DataFusion has none of.
const OWN: [&str; 10] = [
    "every",
    "variance",
    "mode",
    "percentile_disc",
    "json_agg",
    "jsonb_agg",
    "json_object_agg",
    "jsonb_object_agg",
    "any_value",
    "grouping",
];

pub fn exists(name: &str) -> bool {
    OWN.contains(&name) || foreign::aggregate(name).is_some()
}

/// All that a call says besides its arguments.
#[derive(Clone)]
struct Clauses {
    distinct: bool,
    filter: Option<Expr>,
    order: Vec<SortKey>,
    over: Option<Over>,
}

pub fn aggregate_call(
    function: Arc<AggregateUDF>,
    arguments: Vec<Expr>,
    distinct: bool,
    filter: Option<Expr>,
    order: Vec<SortExpr>,
) -> Expr {
    Expr::AggregateFunction(AggregateFunction::new_udf(
        function,
        arguments,
        distinct,
        filter.map(Box::new),
        order,
        None,
    ))
}

pub fn count_where(filter: Option<Expr>) -> Expr {
    aggregate_call(count_udaf(), vec![lit(1_i64)], false, filter, Vec::new())
}

fn is_volatile(expr: &Expr) -> bool {
    matches!(expr, Expr::AggregateFunction(_)) && expr.is_volatile()
}

/// The column that holds `expr`. Equal ones are worked out once.
pub fn collected(known: &mut Vec<(Expr, String)>, expr: Expr, name: String) -> Expr {
    let at = known.iter().position(|(other, _)| *other == expr && !is_volatile(other)).unwrap_or_else(|| {
        known.push((expr, name));
        known.len() - 1
    });
    column(&known[at].1)
}

impl Binder {
    pub(super) fn aggregate_or_window(
        &mut self,
        name: &str,
        call: &ast::Function,
        list: &ast::FunctionArgumentList,
    ) -> Result<Typed> {
        // What is inside a call cannot hold another, except that a window function can hold an aggregate.
        let (windows, sets) = (self.select.windows.take(), self.select.sets.take());
        let aggregates = self.select.aggregates.take_if(|_| call.over.is_none());
        let parts = self.call_parts(name, call, list);
        self.select.aggregates = self.select.aggregates.take().or(aggregates);
        (self.select.windows, self.select.sets) = (windows, sets);
        let (arguments, within, clauses) = parts?;

        if let Some(over) = &clauses.over {
            refuse(
                clauses.distinct || !clauses.order.is_empty(),
                "DISTINCT or ORDER BY in a window function's arguments",
            )?;
            if let Some(value) = self.window_function(name, arguments.clone(), over)? {
                return Ok(value);
            }
            if !exists(name) {
                return Err(Error::sql(
                    "42809",
                    format!("OVER specified, but {name} is not a window function nor an aggregate function"),
                ));
            }
        }
        let reads = |test: fn(&Expr) -> bool| arguments.iter().any(|argument| test(&argument.expr));
        refuse(
            !self.outer.is_empty()
                && reads(super::subquery::has_placeholder)
                && !reads(Expr::any_column_refs)
                && self.parameters.values.is_some(),
            "an aggregate of an outer query's column inside a subquery",
        )?;
        match within {
            Some(within) => self.ordered_set(name, arguments, within, clauses),
            None => self.aggregate(name, arguments, clauses),
        }
    }

    /// The arguments, what `WITHIN GROUP` orders by, and the rest.
    fn call_parts(
        &mut self,
        name: &str,
        call: &ast::Function,
        list: &ast::FunctionArgumentList,
    ) -> Result<(Vec<Typed>, Option<Typed>, Clauses)> {
        let arguments = match &list.args[..] {
            [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] if name == "count" => {
                vec![Typed::literal(1_i64.into(), Type::Int8)]
            }
            written => self.arguments(name, written)?,
        };
        let keys = match (&list.clauses[..], &call.within_group[..]) {
            ([FunctionArgumentClause::OrderBy(keys)], []) => &keys[..],
            ([], keys @ ([] | [_])) => keys,
            _ => return Err(Error::unsupported(format!("this form of {name}"))),
        };
        let values = keys
            .iter()
            .map(|key| self.expression(&key.expr).and_then(|value| self.settled(value)))
            .collect::<Result<Vec<_>>>()?;
        let clauses = Clauses {
            distinct: list.duplicate_treatment == Some(DuplicateTreatment::Distinct),
            filter: call
                .filter
                .as_ref()
                .map(|filter| self.condition(filter, "FILTER").and_then(|test| self.in_turn(test)))
                .transpose()?,
            order: values
                .iter()
                .zip(keys)
                .map(|(value, key)| self.sort_key(value.clone(), &key.options))
                .collect::<Result<_>>()?,
            over: call.over.as_ref().map(|window| self.over(window)).transpose()?,
        };
        if clauses.distinct && values.iter().any(|value| !arguments.contains(value)) {
            return Err(Error::sql(
                "42P10",
                "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list",
            ));
        }
        // DataFusion works out the arguments for the rows that the filter leaves out too, where they may fail.
        let (mut arguments, mut within) =
            (arguments, values.into_iter().next().filter(|_| !call.within_group.is_empty()));
        for argument in arguments.iter_mut().chain(&mut within) {
            let may_fail = super::expression::may_fail(&argument.expr);
            if let Some(filter) = clauses.filter.as_ref().filter(|filter| may_fail && !filter.is_volatile()) {
                let guard = self.again(&Typed::bool(filter.clone()))?.expr;
                argument.expr = when(guard, std::mem::take(&mut argument.expr)).end()?;
            }
        }
        Ok((arguments, within, clauses))
    }

    /// One of DataFusion's aggregates, whose result is stored as `kind` is.
    fn gather(&mut self, name: &str, arguments: Vec<Expr>, kind: Type, clauses: &Clauses) -> Result<Typed> {
        let function = foreign::aggregate(name).ok_or_else(|| Error::internal(name))?;
        let Clauses { distinct, filter, order, over } = clauses.clone();
        if let Some(over) = over {
            let is_exact = matches!(name, "count" | "min" | "max") || name == "sum" && kind != Type::Float8;
            let function = if is_exact { function } else { crate::run::replayed(function) };
            return self.collect_window(over.apply(function, arguments, filter), name, kind);
        }
        let order = if name.ends_with("_value") { SortKey::exprs(&order) } else { Vec::new() };
        let fresh = self.fresh(name);
        let known = self
            .select
            .aggregates
            .as_mut()
            .ok_or_else(|| Error::sql("42803", "aggregate functions are not allowed here, nor inside another"))?;
        Ok(Typed { expr: collected(known, aggregate_call(function, arguments, distinct, filter, order), fresh), kind })
    }

    fn aggregate(&mut self, name: &str, arguments: Vec<Typed>, clauses: Clauses) -> Result<Typed> {
        let arguments = arguments.into_iter().map(|argument| self.settled(argument)).collect::<Result<Vec<_>>>()?;
        let mismatch = || no_function(name, &arguments);
        let first = arguments.first().ok_or_else(mismatch)?.clone();
        let kind = first.kind.clone();
        let is_exact = kind.is_integer() || matches!(kind, Type::Numeric(_));
        if clauses.distinct && name != "count" && self.key(first.clone())? != first.expr {
            return Err(Error::unsupported(format!("{name} of DISTINCT values of a computed {kind}")));
        }
        match (name, &arguments[1..]) {
            ("count", []) => {
                let counted = match kind {
                    _ if !clauses.distinct => first.expr,
                    // DataFusion would count 0 and -0 as two, and adding 0 makes them one.
                    Type::Float4 | Type::Float8 => {
                        self.call("+", vec![first, Typed::literal(0.0.into(), Type::Float8)])?.expr
                    }
                    _ => self.key(first)?,
                };
                self.gather(name, vec![counted], Type::Int8, &clauses)
            }
            ("sum", []) => self.sum(first, &clauses)?.ok_or_else(mismatch),
            ("avg", []) if kind.is_number() || kind == Type::Interval => {
                let first =
                    if kind == Type::Float4 { self.cast(first, &Type::Float8, Coercion::Implicit)? } else { first };
                let sum = self.sum(first.clone(), &clauses)?.ok_or_else(mismatch)?;
                let sum = if is_exact { self.cast(sum, &Type::NUMERIC, Coercion::Implicit)? } else { sum };
                let count = self.gather("count", vec![first.expr], Type::Int8, &clauses)?;
                self.call("/", vec![sum, count])
            }
            ("min" | "max", [])
                if matches!(kind, Type::Bool | Type::Json | Type::Jsonb | Type::Uuid | Type::Record(_)) =>
            {
                Err(mismatch())
            }
            ("min" | "max", []) => self.extreme(name, first, clauses),
            ("bool_and" | "every" | "bool_or", []) if kind == Type::Bool => {
                // Unlike DataFusion's bool_and and bool_or, these work over a sliding frame.
                let least = self.gather(
                    if name == "bool_or" { "max" } else { "min" },
                    vec![cast(first.expr, Type::Int2.arrow())],
                    Type::Int2,
                    &clauses,
                )?;
                Ok(Typed::bool(cast(least.expr, kind.arrow())))
            }
            ("variance" | "var_samp" | "var_pop" | "stddev" | "stddev_samp" | "stddev_pop", []) if is_exact => {
                refuse(clauses.distinct, "a variance of DISTINCT values")?;
                let value = self.cast(first, &Type::NUMERIC, Coercion::Implicit)?;
                let square = self.again(&value).and_then(|again| self.call("*", vec![again, value.clone()]))?;
                let count = self.gather("count", vec![value.expr.clone()], Type::Int8, &clauses)?;
                let [sum, squares] = [value, square].map(|each| self.sum(each, &clauses)?.ok_or_else(mismatch));
                let [sample, root] =
                    [!name.ends_with("pop"), name.starts_with("std")].map(|flag| Typed::bool(lit(flag)));
                self.call("variance()", vec![count, sum?, squares?, sample, root])
            }
            ("array_agg", []) if kind.element().is_none() => self.listed(first, clauses),
            ("array_agg", []) => Err(Error::unsupported("an array of arrays")),
            ("string_agg", [separator]) if kind.is_text() && separator.kind.is_text() => {
                let separator = self.call("array[]", vec![Typed::literal(self.constant(separator)?, Type::Text)])?;
                let texts = self.listed(first, clauses)?;
                self.call("string_agg()", vec![texts, separator])
            }
            ("json_agg" | "jsonb_agg", []) => {
                let values = self.listed(first, clauses)?;
                let array = self.call("json_agg()", vec![values])?;
                self.cast(array, if name == "json_agg" { &Type::Json } else { &Type::Jsonb }, Coercion::Explicit)
            }
            ("json_object_agg" | "jsonb_object_agg", [value]) => {
                let key = self.cast(first, &Type::Text, Coercion::Explicit)?;
                let pair = self.call("row", vec![key, value.clone()])?;
                let pairs = self.listed(pair, clauses)?;
                let object = self.call("json_object_agg()", vec![pairs])?;
                self.cast(
                    object,
                    if name == "json_object_agg" { &Type::Json } else { &Type::Jsonb },
                    Coercion::Explicit,
                )
            }
            ("any_value", []) => {
                self.gather("first_value", vec![first.expr.clone()], kind, &clauses.only(first.expr.is_not_null()))
            }
            ("grouping", _) => self.gather(
                name,
                arguments.iter().map(|argument| argument.expr.clone()).collect(),
                Type::Int4,
                &clauses,
            ),
            // A line fits a constant perfectly.
            ("regr_r2", [_]) => {
                let [across, along, fit] = ["regr_sxx", "regr_syy", name]
                    .map(|name| self.foreign_aggregate(name, arguments.clone(), &clauses));
                let is_level = across?.expr.gt(lit(0.0)).and(along?.expr.eq(lit(0.0)));
                self.choose(vec![is_level], vec![Typed::literal(1.0.into(), Type::Float8), fit?], name)
            }
            ("percentile_disc" | "mode", _) => {
                Err(Error::sql("42809", format!("WITHIN GROUP is required for ordered-set aggregate {name}")))
            }
            ("count" | "sum" | "min" | "max" | "string_agg" | "bool_and" | "bool_or", _) => Err(mismatch()),
            _ if name.starts_with("bit_")
                || name.starts_with("approx_")
                || name.ends_with("_value")
                || arguments.iter().all(|each| each.kind.is_number()) =>
            {
                self.foreign_aggregate(if name == "variance" { "var_samp" } else { name }, arguments.clone(), &clauses)
            }
            _ => Err(mismatch()),
        }
    }

    /// A group's values as an array. They are sorted afterwards: DataFusion mixes up the orders of several aggregates.
    fn listed(&mut self, value: Typed, mut clauses: Clauses) -> Result<Typed> {
        if clauses.order.is_empty() && clauses.distinct {
            clauses.order = vec![self.sort_key(value.clone(), &Default::default())?];
        } else if clauses.order.is_empty() && clauses.over.is_none() {
            clauses.order = self.select.order.clone();
        }
        let kind = value.kind.clone().array();
        if clauses.order.is_empty() {
            return self.gather("array_agg", vec![value.expr], kind, &clauses);
        }
        let row = self.call("row", clauses.order.iter().map(|each| each.key.clone()).chain([value]).collect())?;
        let rows = self.gather("array_agg", vec![row.expr], row.kind.array(), &clauses)?;
        self.apply(ordered::sorting(kind, clauses.order.iter().map(|each| each.options).collect()), vec![rows])
    }

    fn foreign_aggregate(&mut self, name: &str, arguments: Vec<Typed>, clauses: &Clauses) -> Result<Typed> {
        let function = foreign::aggregate(name).ok_or_else(|| unknown_function(name, &arguments))?;
        let (exprs, fields) = self.foreign_arguments(name, &*function, arguments)?;
        let stored = function.return_field(&fields)?.data_type().clone();
        let kind = foreign::from_arrow(lit(0), &stored, name)?.kind;
        let value = self.gather(name, exprs, kind.clone(), clauses)?;
        foreign::from_arrow(value.expr, &stored, name)
    }

    /// `None` for a type that has no sum. A sum of integers or numerics is exact.
    fn sum(&mut self, value: Typed, clauses: &Clauses) -> Result<Option<Typed>> {
        Ok(Some(match value.kind {
            Type::Int2 | Type::Int4 => {
                let wide = self.cast(value, &Type::Int8, Coercion::Implicit)?;
                self.gather("sum", vec![wide.expr], Type::Int8, clauses)?
            }
            Type::Float4 | Type::Float8 => {
                let wide = self.cast(value.clone(), &Type::Float8, Coercion::Implicit)?;
                let sum = self.gather("sum", vec![wide.expr], Type::Float8, clauses)?;
                self.cast(sum, &value.kind, Coercion::Assignment)?
            }
            Type::Int8 => {
                return self.cast(value, &Type::NUMERIC, Coercion::Implicit).and_then(|value| self.sum(value, clauses));
            }
            // DataFusion gives a sum ten more digits, and does not check that they are enough.
            Type::Numeric(Some((precision @ ..=28, scale))) => {
                let sum =
                    self.gather("sum", vec![value.expr], Type::Numeric(Some((precision + 10, scale))), clauses)?;
                self.cast(sum, &Type::Numeric(Some((Type::MAX_PRECISION, scale))), Coercion::Implicit)?
            }
            Type::Numeric(size) => {
                let own_scale = match size {
                    Some((_, scale)) => Typed::int(scale.into()),
                    None => {
                        let scales = self.call("scale", vec![value.clone()])?;
                        self.gather("max", vec![scales.expr], Type::Int4, clauses)?
                    }
                };
                let term = self.apply(numeric::term(size), vec![value])?;
                let sum = self.gather("sum", vec![term.expr], Type::NUMERIC, clauses)?;
                self.apply(numeric::total(size), vec![sum, own_scale])?
            }
            Type::Interval => {
                let parts = [0, 1, 2].map(|part| {
                    let part = self.call("interval_part()", vec![value.clone(), Typed::int(part)])?;
                    let sum = self.sum(part, clauses)?.ok_or_else(|| Error::internal("no sum of bigint"))?;
                    self.cast(sum, &Type::Int8, Coercion::Assignment)
                });
                parts.into_iter().collect::<Result<_>>().and_then(|parts| self.call("interval()", parts))?
            }
            _ => return Ok(None),
        }))
    }

    fn extreme(&mut self, name: &str, value: Typed, clauses: Clauses) -> Result<Typed> {
        let (key, clauses) = (self.typed_key(value.clone())?, Clauses { distinct: false, ..clauses });
        // In a group, DataFusion's min and max of floats go wrong at NaN and infinity.
        if matches!(value.kind, Type::Float4 | Type::Float8) {
            let rank = self.call("float_rank()", vec![value.clone()])?;
            let best = self.gather(name, vec![rank.expr], Type::Int8, &clauses)?;
            return self
                .call("ranked_float()", vec![best])
                .and_then(|best| self.cast(best, &value.kind, Coercion::Assignment));
        }
        if key == value {
            let kind = if value.kind.is_text() { Type::Text } else { value.kind };
            return self.gather(name, vec![value.expr], kind, &clauses);
        }
        let clauses = clauses.only(value.expr.clone().is_not_null());
        let pair = self.call("row", vec![key, value])?;
        let best = self.gather(name, vec![pair.expr], pair.kind, &clauses)?;
        self.apply(records::field(&best.kind, 1), vec![best])
    }

    /// `name(arguments) WITHIN GROUP (ORDER BY value)`
    fn ordered_set(
        &mut self,
        name: &str,
        mut arguments: Vec<Typed>,
        value: Typed,
        mut clauses: Clauses,
    ) -> Result<Typed> {
        if name.starts_with("approx_") {
            arguments.insert(0, value);
            return self.foreign_aggregate(name, arguments, &clauses);
        }
        let descending = clauses.order.drain(..).any(|key| key.options.descending);
        let value = match (name, arguments.len()) {
            ("percentile_cont", 1) if value.kind.is_number() => self.cast(value, &Type::Float8, Coercion::Implicit)?,
            ("percentile_cont", 1) if value.kind == Type::Interval => value,
            ("percentile_disc", 1) | ("mode", 0) => value,
            _ => return Err(no_function(name, &[arguments, vec![value]].concat())),
        };
        refuse(value.kind.element().is_some(), "an array of arrays")?;
        let entry =
            self.apply(ordered::counted(&value.kind), vec![value.clone(), Typed::literal(1_i64.into(), Type::Int8)])?;
        let entries =
            self.gather("array_agg", vec![entry.expr], entry.kind.array(), &clauses.only(value.expr.is_not_null()))?;
        let values = self.apply(ordered::values(&value.kind), vec![entries.clone()])?;
        let keys = self.ordering_key(values.clone())?;
        let fraction = arguments.pop().unwrap_or(Typed::int(0));
        let is_several = fraction.kind.element().is_some()
            || fraction.expr.as_literal().and_then(|text| text.try_as_str()?).is_some_and(|text| text.starts_with('{'));
        let fraction =
            self.cast(fraction, &if is_several { Type::Float8.array() } else { Type::Float8 }, Coercion::Implicit)?;
        let result = if is_several { value.kind.array() } else { value.kind };
        self.apply(ordered::function(name, result, descending), vec![values, keys, fraction, entries])
    }
}

impl Clauses {
    fn only(&self, rows: Expr) -> Clauses {
        Clauses { filter: Some(self.filter.clone().into_iter().fold(rows, Expr::and)), ..self.clone() }
    }
}
