//! `generate_series`.

use std::cmp::Ordering;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::catalog::TableProvider;
use datafusion::functions_table::generate_series::{GenSeriesArgs, GenerateSeriesTable};

use super::Table;
use super::kinds::*;
use crate::{Error, Result};

pub fn add(table: &mut Table) {
    functions! { table, call, out;
        "generate_series[]"(first: i32, last: i32, step: i32) -> List<i32> = series(first, last, step.cmp(&0), |a| Ok(a.checked_add(step)))?;
        "generate_series[]"(first: i64, last: i64, step: i64) -> List<i64> = series(first, last, step.cmp(&0), |a| Ok(a.checked_add(step)))?;
        "generate_series[]"(first: Numeric, last: Numeric, step: Numeric) -> List<Numeric> = {
            series(first, last, step.cmp(&Numeric::ZERO), |a| Ok(Some(a.add(step)?)))?
        };
        "generate_series[]"(first: Timestamp, last: Timestamp, step: Interval) -> List<Timestamp> = {
            series(first, last, step.span().cmp(&0), |a| Ok(Some(a.plus(step)?)))?
        };
        "generate_series[]"(first: TimestampTz, last: TimestampTz, step: Interval) -> List<TimestampTz> = {
            series(first, last, step.span().cmp(&0), |a| Ok(Some(a.plus(step, call.zone())?)))?
        };
    }
}

fn series<T: Ord + Copy>(
    first: T,
    last: T,
    direction: Ordering,
    next: impl Fn(T) -> Result<Option<T>>,
) -> Result<Vec<T>> {
    check_step(direction)?;
    let (mut values, mut value) = (Vec::new(), Some(first));
    while let Some(each) = value.filter(|each| each.cmp(&last) != direction) {
        (values.len() < MAX_BATCH_ELEMENTS).then(|| values.push(each)).ok_or_else(too_large)?;
        value = next(each)?;
    }
    Ok(values)
}

fn check_step(direction: Ordering) -> Result<()> {
    if direction.is_eq() { Err(Error::sql("22023", "step size cannot equal zero")) } else { Ok(()) }
}

/// One column of bigints, made as they are read.
pub fn table(first: i64, last: i64, step: i64) -> Result<Arc<dyn TableProvider>> {
    check_step(step.cmp(&0))?;
    let schema = Arc::new(Schema::new(vec![Field::new("value", DataType::Int64, false)]));
    let bounds = GenSeriesArgs::Int64Args { start: first, end: last, step, include_end: true, name: "generate_series" };
    Ok(Arc::new(GenerateSeriesTable::new(schema, bounds)))
}
