//! A function of a time that moves in steps, such as a histogram's bucket, is worked out once for each minute or second
//! of a block, however it is spelled.
//!
//! It reads the time only through *stairs*: parts that are the same throughout a minute if they are the same at both
//! its ends. Those are tried at the ends. Only the rows of a minute in which one changes are taken one by one.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, Int64Array};
use datafusion::arrow::compute::kernels::cmp::distinct;
use datafusion::arrow::compute::{cast, concat, or};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, CastExpr, IsNotNullExpr, IsNullExpr};
use logmill_blocks::index::Figure;
use logmill_blocks::{MINUTE, Rows, SECOND, Vector};
use logmill_catalog::Column;
use logmill_ingest::arrow_type;

use super::formula::{Applied, Expr, column_of, constant_of};
use super::input::{Input, Needs, Source};
use crate::functions::Function;
use crate::{Result, Type};

/// Since 1980, every zone's clocks have changed at the start of a minute.
const EARLIEST: i64 = 315_532_800 * SECOND;
/// So many steps are tried however few rows are wanted, since the answer may spare reading the column.
const FEW_STEPS: usize = 256;

pub struct Stepped {
    column: usize,
    whole: Applied,
    stairs: Vec<Applied>,
    /// It compares the time itself, which costs less than finding its steps.
    is_bare: bool,
}

/// The steps of a block's span.
struct Grid {
    step: i64,
    /// Each step's start, and then NULL if a row has no time.
    starts: ArrayRef,
    /// The steps in which a stair changes.
    uneven: BooleanArray,
    /// No stair changes anywhere.
    is_flat: bool,
}

impl Stepped {
    /// `expr` reads one column.
    pub fn of(expr: &Expr, source: &Source) -> Result<Option<Stepped>> {
        let ((whole, columns), mut stairs) = (Applied::over_columns(expr, source)?, Vec::new());
        let is_time = matches!(source.schema.field(columns[0]).data_type(), DataType::Timestamp(..));
        if !(source.paths.dictionaries && is_time && find_stairs(expr, &mut stairs)) {
            return Ok(None);
        }
        let stairs = stairs.iter().map(|stair| Ok(Applied::over_columns(stair, source)?.0)).collect::<Result<_>>()?;
        let is_bare = expr.is::<BinaryExpr>() && varying(expr).is_some_and(|(_, inner)| column_of(inner).is_some());
        Ok(Some(Stepped { column: columns[0], whole, stairs, is_bare }))
    }

    /// `None` if there are more steps than `most`, or it changes in many of them.
    fn grid(&self, input: Input, column: &Column, step: i64, most: usize) -> Option<Grid> {
        let (first, last) = input.block.span(column.id, step).filter(|(first, _)| *first >= EARLIEST)?;
        let count = Some((last - first) / step + 1).filter(|count| *count as usize <= most.max(FEW_STEPS))?;
        let times = |within: i64| {
            let times = Int64Array::from_iter_values((0..count).map(|at| first + at * step + within));
            let times = if input.block.nulls(column.id) > 0 { times.iter().chain([None]).collect() } else { times };
            cast(&times, &arrow_type(column.kind)).ok()
        };
        let (starts, ends) = (times(0)?, times(step - 1)?);
        let (mut uneven, mut is_flat) = (BooleanArray::from(vec![false; starts.len()]), true);
        for stair in &self.stairs {
            let (first, last, rest) = (stair.of(&starts).ok()?, stair.of(&ends).ok()?, starts.len() - 1);
            uneven = or(&uneven, &distinct(&first, &last).ok()?).ok()?;
            is_flat &= uneven.true_count() == 0 && *first.slice(0, rest) == *first.slice(1, rest);
        }
        (uneven.true_count() <= uneven.len() / 4).then_some(Grid { step, starts, uneven, is_flat })
    }

    pub fn needs(&self, input: Input, needs: &mut Needs) -> Option<()> {
        let Some(column) = input.varying(self.column) else { return Some(()) };
        let grid =
            self.grid(input, column, MINUTE, input.block.rows() / 2).filter(|grid| grid.uneven.true_count() == 0)?;
        needs.extend((!grid.is_flat).then_some((Figure::Minute(column.id), column.kind)));
        Some(())
    }

    pub fn evaluate(&self, input: Input, rows: &Rows) -> Result<Vector> {
        let of_times =
            |times: Vector, rows: &Rows| self.whole.by_value(vec![times.select(rows)?], rows.len(), input.source);
        let column = input.varying(self.column);
        if let Some((summary, column)) = input.summary.zip(column) {
            // `needs` has found the minutes even, and has not asked for them if any time serves for all.
            let any = || {
                let time = Int64Array::from(vec![input.block.bounds(column.id).map(|(min, _)| min)]);
                cast(&time, &arrow_type(column.kind)).map(|time| Vector::same(time, summary.rows))
            };
            return of_times(summary.figure(Figure::Minute(column.id)).or_else(|_| any())?, rows);
        }
        let grid = |column| {
            [MINUTE, SECOND]
                .into_iter()
                .find_map(|step| Some((column, self.grid(input, column, step, rows.len() / 2)?)))
        };
        let Some((column, grid)) = column.filter(|_| !self.is_bare).and_then(grid) else {
            return of_times(input.column(self.column)?, rows);
        };
        input.source.counts.time_steps.add(1);
        if grid.is_flat {
            return Ok(Vector::same(self.whole.of(&grid.starts.slice(0, 1))?, rows.len()));
        }
        let (steps, values) = (input.block.steps(column, grid.step)?.select(rows)?, self.whole.of(&grid.starts)?);
        let exceptions = steps.with_values(Arc::new(grid.uneven)).passing();
        if exceptions.is_empty() {
            return Ok(steps.with_values(values));
        }
        let own = of_times(input.column(self.column)?, &rows.then(&exceptions))?.flat()?;
        Ok(steps.with_exceptions(&exceptions, concat(&[&values, &own])?))
    }
}

/// False if `expr` also reads the time in another way.
fn find_stairs(expr: &Expr, stairs: &mut Vec<Expr>) -> bool {
    let is_test = expr
        .downcast_ref::<BinaryExpr>()
        .is_some_and(|test| matches!(test.op(), Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq));
    let is_field = Function::computed_by(expr).is_some_and(|function| {
        ["extract ", "date_part ", "to_char"].iter().any(|name| function.name.starts_with(name))
    });
    let is_stair = match varying(expr) {
        _ if column_of(expr).is_some() => return false,
        Some((_, inner)) if is_test || expr.is::<IsNullExpr>() || expr.is::<IsNotNullExpr>() => is_monotonic(inner),
        Some((_, inner)) if is_field && is_clock(inner) => true,
        _ => is_monotonic(expr),
    };
    stairs.extend(is_stair.then(|| expr.clone()));
    is_stair || expr.children().into_iter().all(|child| find_stairs(child, stairs))
}

/// The one argument that is no constant, with its place.
fn varying(expr: &Expr) -> Option<(usize, &Expr)> {
    let mut varying = expr.children().into_iter().enumerate().filter(|(_, child)| constant_of(child).is_none());
    varying.next().filter(|_| varying.next().is_none())
}

/// The time itself, as some zone's clocks show it or moved by whole minutes. Its minutes are those of the time.
fn is_clock(expr: &Expr) -> bool {
    let keeps_minutes = |constant: &ScalarValue| match constant {
        ScalarValue::IntervalMonthDayNano(Some(span)) => span.nanoseconds % (MINUTE * 1000) == 0,
        other => other.data_type().is_string(),
    };
    let moves = Function::computed_by(expr)
        .is_some_and(|function| ["timezone", "timestamp", "timestamptz", "+", "-"].contains(&&*function.name));
    let is_move = moves && expr.children().into_iter().filter_map(constant_of).all(keeps_minutes);
    column_of(expr).is_some() || (is_move && varying(expr).is_some_and(|(_, inner)| is_clock(inner)))
}

fn is_monotonic(expr: &Expr) -> bool {
    let Some((at, inner)) = varying(expr) else { return column_of(expr).is_some() };
    let constants = expr.children().into_iter().filter_map(constant_of);
    let is_step = expr.downcast_ref::<CastExpr>().is_some_and(|cast| cast.cast_type().is_numeric())
        || Function::computed_by(expr).is_some_and(|function| function.is_monotonic_in(at, constants));
    // Clocks could go back in the middle of a minute of any other time.
    let is_time =
        Function::computed_by(inner).is_some_and(|own| matches!(own.result, Type::Timestamp | Type::TimestampTz));
    is_step && if is_time { is_clock(inner) } else { is_monotonic(inner) }
}
