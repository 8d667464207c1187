//! The range of a time column that a condition on a function of it implies, so that `ts::date = …` or
//! `extract(epoch FROM ts) > …` prunes as a condition on `ts` itself does, in any zone.
//!
//! The functions only grow or only shrink with the time. So a test of them is true on one side of some instant, which
//! is found by trying the test itself.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, Int64Array, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::{Column, ScalarValue};
use datafusion::logical_expr::{Between, BinaryExpr, Cast, Expr, Operator, binary_expr, lit};
use logmill_catalog::Partition;

use crate::functions::Function;
use crate::run;

/// Where clocks go back, the local time repeats for up to this long, and so does not only grow.
const REPEAT_MICROS: i64 = 3 * 3_600_000_000;
/// Until 2000, some went back by as much as a day.
const SETTLED_MICROS: i64 = 946_857_600_000_000;
/// Instants tried at once.
const PROBES: i64 = 32;
const MAX_LISTED: usize = 32;

/// Conditions on plain columns that hold for every row which passes the filters.
pub fn implied_ranges(filters: &[Expr], schema: &SchemaRef) -> Vec<Expr> {
    filters.iter().filter_map(|filter| implied(filter, schema)).collect()
}

fn implied(filter: &Expr, schema: &SchemaRef) -> Option<Expr> {
    let part = |filter: &Expr| implied(filter, schema);
    let test = |value: &Expr, op, constant: &Expr| part(&binary_expr(value.clone(), op, constant.clone()));
    match filter {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::And => [part(left), part(right)].into_iter().flatten().reduce(Expr::and),
            Operator::Or => Some(part(left)?.or(part(right)?)),
            Operator::Eq => Some(test(left, Operator::GtEq, right)?.and(test(left, Operator::LtEq, right)?)),
            Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq => {
                match (left.as_literal(), right.as_literal()) {
                    (None, Some(_)) => side(filter, left, schema),
                    (Some(_), None) => side(filter, right, schema),
                    _ => None,
                }
            }
            _ => None,
        },
        Expr::Between(Between { expr, negated: false, low, high }) => {
            Some(test(expr, Operator::GtEq, low)?.and(test(expr, Operator::LtEq, high)?))
        }
        Expr::InList(list) if !list.negated && list.list.len() <= MAX_LISTED => list
            .list
            .iter()
            .map(|item| test(&list.expr, Operator::Eq, item))
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .reduce(Expr::or),
        _ => None,
    }
}

/// The column under a chain of monotonic functions, and whether one of them works in a zone whose offset changes.
fn root(value: &Expr) -> Option<(&Column, bool)> {
    match value {
        Expr::Column(column) => Some((column, false)),
        Expr::Cast(Cast { expr, field }) if field.data_type().is_numeric() => root(expr),
        _ => {
            let (function, arguments) = Function::called_by(value)?;
            let mut varying = arguments.iter().enumerate().filter(|(_, argument)| argument.as_literal().is_none());
            let ((at, argument), None) = (varying.next()?, varying.next()) else { return None };
            let is_monotonic = function.is_monotonic_in(at, arguments.iter().filter_map(Expr::as_literal));
            let has_zone = Function::has_varying_zone(value)
                || &*function.name == "timezone"
                || (&*function.name, arguments.len()) == ("date_trunc", 3);
            root(argument).filter(|_| is_monotonic).map(|(column, inner)| (column, inner || has_zone))
        }
    }
}

fn side(test: &Expr, value: &Expr, schema: &SchemaRef) -> Option<Expr> {
    let (column, has_zone) = root(value).filter(|_| !matches!(value, Expr::Column(_)))?;
    let field = schema.field_with_name(&column.name).ok()?;
    let (per_day, slack, stored) = match field.data_type() {
        DataType::Date32 => (1, 0, DataType::Int32),
        DataType::Timestamp(..) => {
            (Partition::MICROS_PER_DAY, if has_zone { REPEAT_MICROS } else { 0 }, DataType::Int64)
        }
        _ => return None,
    };
    let own = Arc::new(Schema::new(vec![field.clone()]));
    let compiled = run::compile(datafusion::logical_expr::expr_rewriter::unnormalize_col(test.clone()), &own).ok()?;
    let times = |values: Vec<i64>| cast(&cast(&Int64Array::from(values), &stored).ok()?, field.data_type()).ok();
    let passes = |values: Vec<i64>| -> Option<Vec<bool>> {
        let batch = RecordBatch::try_new(own.clone(), vec![times(values)?]).ok()?;
        compiled.evaluate(&batch).ok()?.into_array(batch.num_rows()).ok()?.as_boolean().iter().collect()
    };
    // A function may fail on times that are far off, as a cast of the epoch to integer does.
    let spans = [(*Partition::DAYS.start(), *Partition::DAYS.end()), (0, 24_800)];
    let ends = |(low, high): (i32, i32)| {
        Some([low, high].map(|day| i64::from(day) * per_day)).and_then(|ends| Some((ends, passes(ends.to_vec())?)))
    };
    let ([mut low, mut high], ends) = spans.into_iter().find_map(ends).filter(|(_, ends)| ends[0] != ends[1])?;
    while high - low > 1 {
        let step = ((high - low) / PROBES).max(1);
        let probes: Vec<_> = (1..).map(|count| low + count * step).take_while(|probe| *probe < high).collect();
        let changed = passes(probes.clone())?.iter().position(|passes| *passes != ends[0]).unwrap_or(probes.len());
        (low, high) =
            (changed.checked_sub(1).map_or(low, |before| probes[before]), probes.get(changed).copied().unwrap_or(high));
    }
    let slack = if slack > 0 && low < SETTLED_MICROS { slack + Partition::MICROS_PER_DAY } else { slack };
    let (op, bound) = if ends[0] { (Operator::LtEq, low + slack) } else { (Operator::GtEq, high - slack) };
    Some(binary_expr(Expr::Column(column.clone()), op, lit(ScalarValue::try_from_array(&times(vec![bound])?, 0).ok()?)))
}
