//! The aggregates that put a group's values in order, over the array of them.

use std::cmp::Ordering;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayBuilder, ArrayRef, AsArray, ListArray, UInt32Array};
use datafusion::arrow::compute::{LexicographicalComparator, SortColumn, SortOptions, take};
use datafusion::arrow::datatypes::{Field, Float64Type, Int64Type};

use super::kinds::*;
use super::{Call, Function, arrays, records};
use crate::reply::listed;
use crate::{Error, Result, Type};

/// Takes an array of records, each of keys and then a value. Gives the values in the order of their keys.
pub fn sorting(result: Type, options: Vec<SortOptions>) -> Function {
    Function::new(&format!("sorted {}()", listed(&options, usize::MAX, ", ")), result, move |call| {
        let fields = call.elements(0).as_struct().columns();
        let keys = fields
            .iter()
            .zip(&options)
            .map(|(values, options)| SortColumn { values: values.clone(), options: Some(*options) });
        let order = LexicographicalComparator::try_new(&keys.collect::<Vec<_>>())?;
        arrays::gathered(call.rows, &[&fields[options.len()]], |row, places| {
            let (start, Some(own)) = (places.len(), call.span(0, row)) else { return Ok(false) };
            places.extend(own.map(|at| (0, at)));
            places[start..].sort_by(|a, b| order.compare(a.1, b.1));
            Ok(true)
        })
    })
}

pub const COUNTED: &str = "counted()";

/// A value, and the number of rows that it stands for.
pub fn counted(kind: &Type) -> Function {
    let mut function =
        records::make(Type::Record([("value".to_owned(), kind.clone()), ("rows".to_owned(), Type::Int8)].into()));
    function.name = COUNTED.into();
    function
}

/// The values in an array of [`counted`] ones.
pub fn values(kind: &Type) -> Function {
    Function::new("values()", kind.clone().array(), |call| {
        let (lists, values) = (call.arrays[0].as_list::<i32>(), call.elements(0).as_struct().column(0));
        let field = Arc::new(Field::new_list_field(values.data_type().clone(), true));
        Ok(Arc::new(ListArray::try_new(field, lists.offsets().clone(), values.clone(), lists.nulls().cloned())?))
    })
}

/// `percentile_cont`, `percentile_disc` or `mode`. Its arguments are the [`values`], their keys, one fraction or an
/// array of them, and the [`counted`] values.
pub fn function(name: &str, result: Type, descending: bool) -> Function {
    let (own_name, is_several) = (name.to_owned(), result.element().is_some());
    Function::new(&format!("{name} {descending}()"), result, move |call| {
        let fractions = if is_several { call.elements(2) } else { &call.arrays[2] }.as_primitive::<Float64Type>();
        let asked = |row| if is_several { call.span(2, row) } else { Some(call.place(2, row)..call.place(2, row) + 1) };
        let (any, floats) =
            (records::order(call.elements(1), call.elements(1))?, call.elements(1).as_primitive_opt::<Float64Type>());
        let compare = |a, b| floats.map_or_else(|| any(a, b), |floats| floats.value(a).total_cmp(&floats.value(b)));
        let (mut points, counts) =
            (Vec::new(), call.elements(3).as_struct().column(1).as_primitive::<Int64Type>().values());
        for row in 0..call.rows {
            let (own, keys) = call.span(0, row).zip(call.span(1, row)).unwrap_or_default();
            let order = |a: &u32, b: &u32| {
                let ascending = compare(*a as usize - own.start + keys.start, *b as usize - own.start + keys.start);
                if descending { ascending.reverse() } else { ascending }
            };
            let mut places: Vec<_> = (own.start as u32..own.end as u32).collect();
            for at in asked(row).unwrap_or_default() {
                let fraction = fractions.is_valid(at).then(|| fractions.value(at));
                points.push(
                    fraction
                        .map(|fraction| point(&own_name, &mut places, counts, order, fraction))
                        .transpose()?
                        .flatten(),
                );
            }
        }
        let values = values_at(call, &points, own_name == "percentile_cont")?;
        let mut next = 0..;
        match is_several {
            true => arrays::gathered(call.rows, &[&values], |row, places| {
                let count = asked(row).map(|span| span.len());
                places.extend(next.by_ref().take(count.unwrap_or(0)).map(|at| (0, at)));
                Ok(count.is_some() && call.span(0, row).is_some_and(|own| !own.is_empty()))
            }),
            false => Ok(values),
        }
    })
}

/// The places of two values, and how far the answer lies from the first towards the second.
type Point = Option<(u32, u32, f64)>;

fn point(
    name: &str,
    places: &mut [u32],
    counts: &[i64],
    order: impl Fn(&u32, &u32) -> Ordering + Copy,
    fraction: f64,
) -> Result<Point> {
    if !(0.0..=1.0).contains(&fraction) {
        return Err(Error::sql("22003", format!("percentile value {fraction} is not between 0 and 1")));
    }
    let count = rows(places, counts);
    Ok(match name {
        _ if count == 0 => None,
        "mode" => {
            places.sort_unstable_by(order);
            places
                .chunk_by(|a, b| order(a, b).is_eq())
                .min_by_key(|run| std::cmp::Reverse(rows(run, counts)))
                .map(|run| (run[0], run[0], 0.0))
        }
        _ => {
            let rank = if name == "percentile_disc" {
                (fraction * count as f64).ceil().max(1.0) - 1.0
            } else {
                fraction * (count - 1) as f64
            };
            let (at, is_last) = nth(places, counts, order, rank as usize, count);
            let second = places[at + 1..].iter().copied().take_while(|_| is_last && rank.fract() > 0.0).min_by(order);
            Some((places[at], second.unwrap_or(places[at]), rank.fract()))
        }
    })
}

fn rows(places: &[u32], counts: &[i64]) -> usize {
    places.iter().map(|&place| counts[place as usize] as usize).sum()
}

/// Moves the value that the row of this `rank` has to where it would be sorted, among places that stand for `all` rows.
/// Returns where that is, and whether the row is its last.
fn nth(
    places: &mut [u32],
    counts: &[i64],
    order: impl Fn(&u32, &u32) -> Ordering + Copy,
    rank: usize,
    all: usize,
) -> (usize, bool) {
    let guess = if all == places.len() { rank } else { places.len() / 2 };
    let (earlier, middle, later) = places.select_nth_unstable_by(guess, order);
    let start = rows(earlier, counts);
    let end = start + counts[*middle as usize] as usize;
    if rank < start {
        nth(earlier, counts, order, rank, start)
    } else if rank < end {
        (guess, rank + 1 == end)
    } else {
        let (at, is_last) = nth(later, counts, order, rank - end, all - end);
        (guess + 1 + at, is_last)
    }
}

fn values_at(call: &Call, points: &[Point], between: bool) -> Result<ArrayRef> {
    fn mixed<K: Input + Output + Put<K>>(
        all: &ArrayRef,
        points: &[Point],
        mix: impl Fn(K::Value<'_>, K::Value<'_>, f64) -> Result<K>,
    ) -> Result<ArrayRef> {
        let (reader, mut builder) = (K::reader(all)?, K::builder(points.len()));
        for point in points {
            let value = point.map(|(a, b, share)| mix(K::get(&reader, a as usize), K::get(&reader, b as usize), share));
            value.transpose()?.put(&mut builder)?;
        }
        Ok(builder.finish())
    }
    let all = call.elements(0);
    match call.types[0].element() {
        Some(Type::Float8) if between => {
            mixed::<f64>(all, points, |a, b, share| Ok(if share == 0.0 { a } else { a + share * (b - a) }))
        }
        _ if between => mixed::<Interval>(all, points, |a, b, share| Ok(b.minus(a)?.times(share)?.plus(a)?)),
        _ => Ok(take(all, &points.iter().map(|point| Some((*point)?.0)).collect::<UInt32Array>(), None)?),
    }
}
