//! A function of a time that moves in steps, such as a histogram's bucket, is worked out once for each minute or second
//! of a block, however it is spelled.
//!
//! It reads the time only through *stairs*: parts that are the same throughout a minute if they are the same at both its
//! ends. Those are tried at the ends. Only the rows of a minute in which one changes are taken one by one.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, Int64Array};
use datafusion::arrow::compute::kernels::cmp::distinct;
use datafusion::arrow::compute::{cast, concat, or};
use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, CastExpr, IsNotNullExpr, IsNullExpr};
use logmill_blocks::index::Figure;
use logmill_blocks::{MINUTE, Rows, SECOND, Vector};
use logmill_catalog::Column;

use super::formula::{Applied, Expr, column_of, constant_of};
use super::input::{Input, Needs, Source};
use crate::Result;
use crate::functions::Function;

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

/// The function on each step of a block's span.
struct Grid {
    step: i64,
    /// At each step's start, and then at NULL if a row has no time.
    values: ArrayRef,
    /// The steps in which it changes.
    uneven: BooleanArray,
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
            cast(&times, input.source.schema.field(self.column).data_type()).ok()
        };
        let (starts, ends) = (times(0)?, times(step - 1)?);
        let changes = self.stairs.iter().map(|stair| distinct(&stair.of(&starts).ok()?, &stair.of(&ends).ok()?).ok());
        let uneven = changes.reduce(|a, b| or(&a?, &b?).ok())??;
        (uneven.true_count() <= uneven.len() / 4).then_some(())?;
        Some(Grid { step, values: self.whole.of(&starts).ok()?, uneven })
    }

    pub fn needs(&self, input: Input, needs: &mut Needs) -> Option<()> {
        let Some(column) = input.varying(self.column) else { return Some(()) };
        let grid =
            self.grid(input, column, MINUTE, input.block.rows() / 2).filter(|grid| grid.uneven.true_count() == 0)?;
        needs.extend(grid.only_value().is_none().then_some((Figure::Minute(column.id), column.kind)));
        Some(())
    }

    pub fn evaluate(&self, input: Input, rows: &Rows) -> Result<Vector> {
        let (source, most) = (input.source, if input.summary.is_some() { input.block.rows() } else { rows.len() } / 2);
        let of_rows =
            |rows: &Rows| self.whole.by_value(vec![input.column(self.column)?.select(rows)?], rows.len(), source);
        let Some(column) = input.varying(self.column).filter(|_| !self.is_bare || input.summary.is_some()) else {
            return of_rows(rows);
        };
        let Some(grid) = [MINUTE, SECOND].into_iter().find_map(|step| self.grid(input, column, step, most)) else {
            return of_rows(rows);
        };
        source.counts.time_steps.add(1);
        if let Some(value) = grid.only_value() {
            return Ok(Vector::same(value, rows.len()));
        }
        let steps = input.steps(column, grid.step)?.select(rows)?;
        if input.summary.is_some() {
            return self.whole.by_value(vec![steps], rows.len(), source);
        }
        let exceptions = steps.with_values(Arc::new(grid.uneven)).passing();
        if exceptions.is_empty() {
            return Ok(steps.with_values(grid.values));
        }
        let own = of_rows(&rows.then(&exceptions))?.flat()?;
        Ok(steps.with_exceptions(&exceptions, concat(&[&grid.values, &own])?))
    }
}

impl Grid {
    fn only_value(&self) -> Option<ArrayRef> {
        let (values, rest) = (&self.values, self.values.len() - 1);
        (self.uneven.true_count() == 0 && *values.slice(0, rest) == *values.slice(1, rest)).then(|| values.slice(0, 1))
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

/// The time itself, or as a zone's clocks show it.
fn is_clock(expr: &Expr) -> bool {
    let is_local =
        Function::computed_by(expr).is_some_and(|function| ["timezone", "timestamp"].contains(&&*function.name));
    column_of(expr).is_some() || (is_local && varying(expr).is_some_and(|(_, inner)| column_of(inner).is_some()))
}

fn is_monotonic(expr: &Expr) -> bool {
    let Some((at, inner)) = varying(expr) else { return column_of(expr).is_some() };
    let constants = expr.children().into_iter().filter_map(constant_of);
    let is_step = expr.downcast_ref::<CastExpr>().is_some_and(|cast| cast.cast_type().is_numeric())
        || Function::computed_by(expr).is_some_and(|function| function.is_monotonic_in(at, constants));
    is_step && is_monotonic(inner)
}
