//! Window functions and their frames.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::expr::{WindowFunction, WindowFunctionParams};
use datafusion::logical_expr::{Expr, LogicalPlan, SortExpr, Window, WindowFrame, WindowFrameBound, WindowFrameUnits};
use datafusion::logical_expr::{Projection, WindowFunctionDefinition, cast, lit};
use datafusion::sql::sqlparser::ast::{self, NamedWindowExpr, WindowType};

use super::scope::SortKey;
use super::select::plain_filter;
use super::{Binder, Coercion, Typed, column, foreign, refuse};
use crate::statement::folded;
use crate::{Error, Result, Type};

/// An `OVER` clause.
#[derive(Clone)]
pub struct Over {
    partition_by: Vec<Expr>,
    order_by: Vec<SortExpr>,
    frame: WindowFrame,
}

impl Over {
    pub fn apply(&self, function: impl Into<WindowFunctionDefinition>, args: Vec<Expr>, filter: Option<Expr>) -> Expr {
        let Over { partition_by, order_by, frame: window_frame } = self.clone();
        let filter = filter.map(Box::new);
        let params = WindowFunctionParams {
            args,
            partition_by,
            order_by,
            window_frame,
            filter,
            null_treatment: None,
            distinct: false,
        };
        Expr::from(WindowFunction { fun: function.into(), params })
    }
}

impl Binder {
    pub(super) fn over(&mut self, window: &WindowType) -> Result<Over> {
        let spec = self.window_spec(window, 0)?;
        let partition_by = spec
            .partition_by
            .iter()
            .map(|key| self.expression(key).and_then(|key| self.typed_key(key)).map(super::compare::unsigned_zero))
            .collect::<Result<_>>()?;
        let mut values = spec
            .order_by
            .iter()
            .map(|key| self.expression(&key.expr).and_then(|key| self.settled(key)))
            .collect::<Result<Vec<_>>>()?;
        // DataFusion takes a bound that overflows for the end of the partition, NULLs and all.
        let is_range = spec.window_frame.as_ref().is_some_and(|frame| frame.units == ast::WindowFrameUnits::Range);
        for value in values.iter_mut().filter(|value| is_range && value.kind.is_integer()) {
            let wide = self.cast(value.clone(), &Type::Int8, Coercion::Implicit)?;
            *value = self.cast(wide, &Type::NUMERIC, Coercion::Implicit)?;
        }
        let keys = values.iter().zip(&spec.order_by).map(|(value, key)| self.sort_key(value.clone(), &key.options));
        let mut order_by = SortKey::exprs(&keys.collect::<Result<Vec<_>>>()?);
        let unbounded = || ScalarValue::UInt64(None);
        let frame = match &spec.window_frame {
            None if order_by.is_empty() => WindowFrame::new(None),
            None => WindowFrame::new_bounds(
                WindowFrameUnits::Range,
                WindowFrameBound::Preceding(unbounded()),
                WindowFrameBound::CurrentRow,
            ),
            Some(frame) => self.frame(frame, &values)?,
        };
        // With no ORDER BY of its own, a window takes the rows in the order of the subquery that it reads.
        if order_by.is_empty()
            && frame.units == WindowFrameUnits::Rows
            && self.select.aggregates.as_ref().is_some_and(Vec::is_empty)
        {
            order_by = SortKey::exprs(&self.select.order);
        }
        frame.regularize_order_bys(&mut order_by)?;
        Ok(Over { partition_by, order_by, frame })
    }

    fn window_spec(&self, window: &WindowType, depth: usize) -> Result<ast::WindowSpec> {
        let named = |name: &ast::Ident| {
            let found = self.select.named_windows.iter().find(|known| folded(&known.0) == folded(name));
            match found.filter(|_| depth < self.select.named_windows.len()).map(|found| &found.1) {
                Some(NamedWindowExpr::WindowSpec(spec)) => {
                    self.window_spec(&WindowType::WindowSpec(spec.clone()), depth + 1)
                }
                _ => Err(Error::new(
                    crate::ErrorKind::UndefinedObject,
                    format!("window \"{}\" does not exist", folded(name)),
                )),
            }
        };
        match window {
            WindowType::NamedWindow(name) => named(name),
            WindowType::WindowSpec(own @ ast::WindowSpec { window_name: Some(name), .. }) => match named(name)? {
                base if !own.partition_by.is_empty()
                    || base.window_frame.is_some()
                    || !(base.order_by.is_empty() || own.order_by.is_empty()) =>
                {
                    Err(Error::sql("42P20", format!("cannot override a clause of window \"{}\"", folded(name))))
                }
                base => Ok(ast::WindowSpec {
                    order_by: [base.order_by, own.order_by.clone()].concat(),
                    window_frame: own.window_frame.clone(),
                    ..base
                }),
            },
            WindowType::WindowSpec(own) => Ok(own.clone()),
        }
    }

    fn frame(&mut self, frame: &ast::WindowFrame, order: &[Typed]) -> Result<WindowFrame> {
        use ast::WindowFrameBound::*;
        let end = frame.end_bound.as_ref().unwrap_or(&CurrentRow);
        if matches!(
            (&frame.start_bound, end),
            (Following(None), _)
                | (_, Preceding(None))
                | (CurrentRow | Following(_), Preceding(_))
                | (Following(_), CurrentRow)
        ) {
            return Err(Error::sql("42P20", "a window frame cannot end before it starts"));
        }
        if frame.units == ast::WindowFrameUnits::Groups && order.is_empty() {
            return Err(Error::sql("42P20", "GROUPS mode requires an ORDER BY clause"));
        }
        let units = WindowFrameUnits::from(frame.units);
        let [start, end] = [&frame.start_bound, end].map(|bound| {
            Ok::<_, Error>(match bound {
                CurrentRow => WindowFrameBound::CurrentRow,
                Preceding(offset) => WindowFrameBound::Preceding(self.offset(offset.as_deref(), units, order)?),
                Following(offset) => WindowFrameBound::Following(self.offset(offset.as_deref(), units, order)?),
            })
        });
        Ok(WindowFrame::new_bounds(units, start?, end?))
    }

    fn offset(&mut self, offset: Option<&ast::Expr>, units: WindowFrameUnits, order: &[Typed]) -> Result<ScalarValue> {
        let Some(offset) = offset else { return Ok(ScalarValue::UInt64(None)) };
        let kind = match (units, order) {
            (WindowFrameUnits::Rows | WindowFrameUnits::Groups, _) => Type::Int8,
            (_, [Typed { kind: Type::Timestamp | Type::TimestampTz | Type::Date, .. }]) => Type::Interval,
            (_, [Typed { kind, .. }]) if kind.is_number() && *kind != Type::NUMERIC => kind.clone(),
            (_, [only]) => return Err(Error::unsupported(format!("RANGE with an offset over {}", only.kind))),
            _ => {
                return Err(Error::sql(
                    "42P20",
                    "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column",
                ));
            }
        };
        let written = self.expression(offset)?;
        let value = self.assign(written.clone(), &kind)?;
        let exact = self.compare(written, datafusion::logical_expr::Operator::Eq, value.clone())?;
        let value = self.constant(&value)?;
        if self.parameters.values.is_none() {
            return Ok(ScalarValue::UInt64(Some(0)));
        }
        if value.is_null() || value < ScalarValue::new_zero(&kind.arrow())? {
            return Err(Error::sql("22013", "a frame's offset must not be null or negative"));
        }
        let fits = match (&value, &order.first().map(|key| &key.kind)) {
            (ScalarValue::IntervalMonthDayNano(Some(span)), Some(Type::Date)) => span.nanoseconds == 0,
            (ScalarValue::IntervalMonthDayNano(Some(span)), Some(Type::TimestampTz)) => {
                self.caller.zone().is_fixed() && span.months == 0 || (span.months, span.days) == (0, 0)
            }
            _ => units != WindowFrameUnits::Range || self.constant(&Typed::bool(exact))? == true.into(),
        };
        refuse(!fits, "RANGE with an offset that is finer than its column, or in days that vary in length,")?;
        Ok(if units == WindowFrameUnits::Range {
            value
        } else {
            value.cast_to(&datafusion::arrow::datatypes::DataType::UInt64)?
        })
    }

    /// `None` if there is no such window function. It may still be an aggregate.
    pub(super) fn window_function(&mut self, name: &str, arguments: Vec<Typed>, over: &Over) -> Result<Option<Typed>> {
        // A default is for the rows that have none at that distance, as a constant taken from there shows.
        if let ("lag" | "lead", [value, distance, default]) = (name, &arguments[..]) {
            let [value, marker] = [value.clone(), Typed::int(1)]
                .map(|taken| self.window_function(name, vec![taken, distance.clone()], over));
            let Some((value, marker)) = value?.zip(marker?) else { return Ok(None) };
            return self.choose(vec![marker.expr.is_null()], vec![default.clone(), value], name).map(Some);
        }
        self.window_call(name, arguments, over)?.map(|(call, kind)| self.collect_window(call, name, kind)).transpose()
    }

    fn window_call(&mut self, name: &str, mut arguments: Vec<Typed>, over: &Over) -> Result<Option<(Expr, Type)>> {
        let Some(function) = foreign::window(name) else { return Ok(None) };
        let kind = match (name, arguments.len()) {
            ("row_number" | "rank" | "dense_rank", 0) => Type::Int8,
            ("percent_rank" | "cume_dist", 0) => Type::Float8,
            ("ntile", 1) => Type::Int4,
            ("first_value" | "last_value", 1) | ("lag" | "lead", 1 | 2) | ("nth_value", 2) => {
                arguments[0] = self.settled(arguments[0].clone())?;
                arguments[0].kind.clone()
            }
            _ => return Err(super::call::no_function(name, &arguments)),
        };
        if let Some(count) = arguments.get_mut(usize::from(name != "ntile")) {
            let number =
                self.cast(count.clone(), &Type::Int8, Coercion::Implicit).and_then(|count| self.constant(&count))?;
            *count = match number {
                ScalarValue::Int64(Some(..=0)) if name.starts_with('n') => {
                    return Err(Error::sql("22014", format!("argument of {name} must be greater than zero")));
                }
                ScalarValue::Int64(None) if self.parameters.values.is_some() => {
                    return Err(Error::unsupported(format!("{name} with a NULL count")));
                }
                number => Typed::literal(if number.is_null() { 1_i64.into() } else { number }, Type::Int8),
            };
        }
        Ok(Some((over.apply(function, arguments.into_iter().map(|argument| argument.expr).collect(), None), kind)))
    }

    /// Has the call worked out beneath the `SELECT`.
    pub(super) fn collect_window(&mut self, call: Expr, hint: &str, kind: Type) -> Result<Typed> {
        let name = self.fresh(hint);
        let windows =
            self.select.windows.as_mut().ok_or_else(|| Error::sql("42P20", "window functions are not allowed here"))?;
        // DataFusion counts without a sign.
        Ok(Typed { expr: cast(super::aggregate::collected(windows, call, name), kind.arrow()), kind })
    }

    /// The rows whose `rank` or `row_number` in their partition is at most `count`.
    pub(super) fn first_ranks(
        &mut self,
        plan: LogicalPlan,
        function: &str,
        partition_by: Vec<Expr>,
        order: &[SortKey],
        count: u64,
    ) -> Result<LogicalPlan> {
        let (over, name) = (
            Over { partition_by, order_by: SortKey::exprs(order), frame: WindowFrame::new(None) },
            self.fresh(function),
        );
        let call = over.apply(foreign::window(function).ok_or_else(|| Error::internal(function))?, Vec::new(), None);
        Ok(plain_filter(windowed(plan, vec![(call, name.clone())])?, column(&name).lt_eq(lit(count))))
    }
}

/// Calls that share their keys share a sort.
pub fn windowed(mut plan: LogicalPlan, mut calls: Vec<(Expr, String)>) -> Result<LogicalPlan> {
    let keys = |call: &Expr| match call {
        Expr::WindowFunction(call) => Some((call.params.partition_by.clone(), call.params.order_by.clone())),
        _ => None,
    };
    // DataFusion does not see that rows which it has sorted by some `CASE`s are in their order.
    let mut cases = Vec::new();
    for (call, name) in &mut calls {
        let Expr::WindowFunction(call) = call else { continue };
        let WindowFunctionParams { partition_by, order_by, .. } = &mut call.params;
        for (at, key) in partition_by.iter_mut().chain(order_by.iter_mut().map(|key| &mut key.expr)).enumerate() {
            if key.exists(|part| Ok(matches!(part, Expr::Case(_))))? {
                *key = super::aggregate::collected(&mut cases, key.clone(), format!("key {at} of {name}"));
            }
        }
    }
    if !cases.is_empty() {
        let kept = plan.schema().columns().into_iter().map(Expr::Column);
        let exprs = kept.chain(cases.into_iter().map(|(key, name)| key.alias(name))).collect();
        plan = LogicalPlan::Projection(Projection::try_new(exprs, Arc::new(plan))?);
    }
    while let Some(first) = calls.first().map(|(call, _)| keys(call)) {
        let alike = calls.extract_if(.., |(call, _)| keys(call) == first).map(|(call, name)| call.alias(name));
        plan = LogicalPlan::Window(Window::try_new(alike.collect(), Arc::new(plan))?);
    }
    Ok(plan)
}
