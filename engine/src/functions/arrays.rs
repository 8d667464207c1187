//! Arrays of any element. Each function picks places among its arguments' elements, and one kernel gathers them.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int32Array, ListArray, RecordBatch, UInt32Array,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::{interleave, take};
use datafusion::arrow::datatypes::{Field, Int32Type, Schema};
use datafusion::logical_expr::Operator;

use super::kinds::*;
use super::{Call, Function, Table, records};
use crate::bind::{Binder, Coercion, Typed};
use crate::{Error, Result, Type, run};

pub fn add(table: &mut Table) {
    table.add_rule("array[]", |binder, _, arguments| {
        if arguments.is_empty() {
            return Err(Error::sql("42P18", "cannot determine type of empty array"));
        }
        if arguments.iter().any(|each| each.kind.element().is_some()) {
            return Err(Error::unsupported("an array of arrays"));
        }
        let (values, kind) = binder.unify(arguments.to_vec(), "ARRAY")?;
        binder.apply(joining(kind.array(), vec![false; values.len()]), values).map(Some)
    });
    table.add_rule("array_cat array_append array_prepend", concatenation);
    table.add_rule("unnest[] _pg_expandarray.x[]", |_, _, arguments| {
        Ok(<&[_; 1]>::try_from(arguments)
            .ok()
            .and_then(|[array]| Some(array.clone().relabelled(array.kind.element()?.clone().array()))))
    });
    table.add_rule(
        "cardinality array_length array_lower array_upper array_ndims generate_subscripts[] _pg_expandarray.n[]",
        bounds,
    );
    table.add_rule("element() slice()", subscript);
    table.add_rule("array_position array_positions array_remove array_replace @> <@ &&", search);
    table.add_rule("array_to_string", |binder, _, arguments| {
        let [array, separator, null @ ..] = arguments else { return Ok(None) };
        let texts = binder.map_elements(array.clone(), Vec::new(), |binder, each, _| binder.output_text(each))?;
        let null = null
            .first()
            .cloned()
            .map_or_else(|| Typed::null(&Type::Text), Ok)
            .and_then(|null| binder.call("array[]", vec![null]))?;
        binder.call("join()", vec![texts, separator.clone(), null]).map(Some)
    });
    functions! { table, call, out;
        "any()"(tests: List<bool>, every: bool) -> bool = match tests.contains(&Some(!every)) {
            true => Some(!every),
            false => (!tests.contains(&None)).then_some(every),
        };
    }
}

/// A list for each row, of the places that `pick` gives among the `sources`. It says whether the row is not NULL.
pub fn gathered(
    rows: usize,
    sources: &[&dyn Array],
    mut pick: impl FnMut(usize, &mut Vec<(usize, usize)>) -> Result<bool>,
) -> Result<ArrayRef> {
    let (mut places, mut offsets, mut valid) = (Vec::new(), vec![0], Vec::new());
    for row in 0..rows {
        valid.push(pick(row, &mut places)?);
        offsets.push(Some(places.len()).filter(|&count| count <= MAX_BATCH_ELEMENTS).ok_or_else(too_large)? as i32);
    }
    list(interleave(sources, &places)?, OffsetBuffer::new(offsets.into()), Some(NullBuffer::from(valid)))
}

fn list(elements: ArrayRef, offsets: OffsetBuffer<i32>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    Ok(Arc::new(ListArray::try_new(
        Arc::new(Field::new_list_field(elements.data_type().clone(), true)),
        offsets,
        elements,
        nulls,
    )?))
}

impl Call<'_> {
    pub fn elements(&self, argument: usize) -> &ArrayRef {
        self.arrays[argument].as_list::<i32>().values()
    }

    /// Where a row's elements are. `None` for NULL.
    pub fn span(&self, argument: usize, row: usize) -> Option<Range<usize>> {
        let place = self.place(argument, row);
        self.arrays[argument].is_valid(place).then(|| span(self.arrays[argument].as_list(), place))
    }

    fn int(&self, argument: usize, row: usize) -> Option<i64> {
        let (ints, place) = (self.arrays[argument].as_primitive::<Int32Type>(), self.place(argument, row));
        ints.is_valid(place).then(|| ints.value(place).into())
    }
}

/// The function that applies `result`, an expression over columns named by their numbers, to each element.
pub fn mapping(types: &[&Type], result: Typed) -> Result<Function> {
    let schema = Arc::new(Schema::new(
        types.iter().enumerate().map(|(at, kind)| kind.field(&at.to_string())).collect::<Vec<_>>(),
    ));
    let (name, compiled) = (format!("each {}()", result.expr), run::compile(result.expr, &schema)?);
    Ok(Function::new(&name, result.kind.array(), move |call| {
        let spans: Vec<_> = (0..call.rows).map(|row| call.span(0, row)).collect();
        let lengths = || spans.iter().map(|span| span.as_ref().map_or(0, Range::len));
        let count = Some(lengths().sum()).filter(|&count| count <= MAX_BATCH_ELEMENTS).ok_or_else(too_large)?;
        let mut columns = vec![take(
            call.elements(0),
            &UInt32Array::from_iter_values(spans.iter().flatten().flat_map(|span| span.clone()).map(|at| at as u32)),
            None,
        )?];
        for other in 1..call.arrays.len() {
            let places = lengths()
                .enumerate()
                .flat_map(|(row, length)| std::iter::repeat_n(call.place(other, row) as u32, length));
            columns.push(take(&call.arrays[other], &UInt32Array::from_iter_values(places), None)?);
        }
        let mapped = compiled.evaluate(&RecordBatch::try_new(schema.clone(), columns)?)?.into_array(count)?;
        list(mapped, OffsetBuffer::from_lengths(lengths()), Some(spans.iter().map(Option::is_some).collect()))
    }))
}

/// An array of all its arguments, of which some are arrays and the others elements.
pub fn joining(kind: Type, is_array: Vec<bool>) -> Function {
    Function::new("array", kind, move |call| {
        let sources: Vec<_> = (0..is_array.len())
            .map(|at| if is_array[at] { call.elements(at) } else { &call.arrays[at] }.as_ref())
            .collect();
        gathered(call.rows, &sources, |row, places| {
            let parts = (0..is_array.len()).filter_map(|at| {
                Some((
                    at,
                    if is_array[at] { call.span(at, row)? } else { call.place(at, row)..call.place(at, row) + 1 },
                ))
            });
            Ok(parts.map(|(at, span)| places.extend(span.map(|place| (at, place)))).count() > 0)
        })
    })
}

/// Gives arrays and elements one type of element. `is_array` says which an untyped literal is to be.
fn unified(
    binder: &mut Binder,
    name: &str,
    arguments: &[Typed],
    is_array: impl Fn(usize) -> bool,
) -> Result<Option<(Vec<Typed>, Type)>> {
    let fits =
        |(at, each): (usize, &Typed)| each.kind == Type::Unknown || each.kind.element().is_some() == is_array(at);
    let elements: Vec<_> = arguments.iter().map(|each| each.kind.element().unwrap_or(&each.kind)).collect();
    let Some(element) = binder.common_type(&elements, name).ok().filter(|_| arguments.iter().enumerate().all(fits))
    else {
        return Ok(None);
    };
    let converted = |(at, each): (usize, &Typed)| {
        binder.represent(each.clone(), &if is_array(at) { element.clone().array() } else { element.clone() })
    };
    Ok(Some((arguments.iter().enumerate().map(converted).collect::<Result<_>>()?, element)))
}

pub fn concatenation(binder: &mut Binder, name: &str, arguments: &[Typed]) -> Result<Option<Typed>> {
    let is_array = match (name, arguments) {
        ("array_append", [_, _]) => [true, false],
        ("array_prepend", [_, _]) => [false, true],
        (_, [a, b]) => {
            [a, b].map(|each| name == "array_cat" || each.kind == Type::Unknown || each.kind.element().is_some())
        }
        _ => return Ok(None),
    };
    let joined = unified(binder, name, arguments, |at| is_array[at])?;
    joined.map(|(values, element)| binder.apply(joining(element.array(), is_array.to_vec()), values)).transpose()
}

fn first_index(kind: &Type) -> i64 {
    matches!(kind, Type::Array(_)).into()
}

fn bounds(binder: &mut Binder, name: &str, arguments: &[Typed]) -> Result<Option<Typed>> {
    let takes_dimension = !["cardinality", "array_ndims", "_pg_expandarray.n[]"].contains(&name);
    let Some(array) = arguments
        .first()
        .filter(|array| array.kind.element().is_some() && arguments.len() == 1 + usize::from(takes_dimension))
    else {
        return Ok(None);
    };
    let first = first_index(&array.kind) as i32;
    if name.ends_with("[]") {
        let ends = if takes_dimension {
            ["array_lower", "array_upper"].map(|end| binder.call(end, arguments.to_vec()))
        } else {
            [Ok(Typed::int(1)), binder.call("cardinality", arguments.to_vec())]
        };
        return binder.call("generate_series[]", ends.into_iter().collect::<Result<_>>()?).map(Some);
    }
    let figure: fn(i32, i32) -> Option<i32> = match name {
        "cardinality" => |length, _| Some(length),
        "array_length" => |length, _| (length > 0).then_some(length),
        "array_lower" => |length, first| (length > 0).then_some(first),
        "array_upper" => |length, first| (length > 0).then_some(first + length - 1),
        _ => |length, _| (length > 0).then_some(1),
    };
    let function = Function::new(name, Type::Int4, move |call| {
        let each = |row| {
            call.span(0, row).filter(|_| call.int(1, row) == Some(1)).and_then(|span| figure(span.len() as i32, first))
        };
        Ok(Arc::new((0..call.rows).map(each).collect::<Int32Array>()))
    });
    let dimension = binder.cast(arguments.get(1).cloned().unwrap_or(Typed::int(1)), &Type::Int4, Coercion::Implicit)?;
    binder.apply(function, vec![array.clone(), dimension]).map(Some)
}

fn subscript(binder: &mut Binder, name: &str, arguments: &[Typed]) -> Result<Option<Typed>> {
    let array = &arguments[0];
    if array.kind == Type::Jsonb && name == "element()" {
        return binder.call("->", arguments.to_vec()).map(Some);
    }
    let element =
        array.kind.element().ok_or_else(|| Error::sql("42804", format!("cannot subscript type {}", array.kind)))?;
    let first = first_index(&array.kind);
    let function = match name {
        "element()" => Function::new(name, element.clone(), move |call| {
            let place =
                |row| call.span(0, row)?.nth(usize::try_from(call.int(1, row)? - first).ok()?).map(|at| at as u32);
            Ok(take(call.elements(0), &(0..call.rows).map(place).collect::<UInt32Array>(), None)?)
        }),
        _ => Function::new(name, element.clone().array(), move |call| {
            gathered(call.rows, &[call.elements(0)], |row, places| {
                let Some(((span, low), high)) = call.span(0, row).zip(call.int(1, row)).zip(call.int(2, row)) else {
                    return Ok(false);
                };
                places
                    .extend(span.zip(first..).filter(|(_, index)| (low..=high).contains(index)).map(|(at, _)| (0, at)));
                Ok(true)
            })
        }),
    };
    let indexes = arguments[1..].iter().map(|index| binder.cast(index.clone(), &Type::Int4, Coercion::Assignment));
    let arguments = [Ok(array.clone())].into_iter().chain(indexes).collect::<Result<_>>()?;
    binder.apply(function, arguments).map(Some)
}

/// The functions that look for values in an array.
fn search(binder: &mut Binder, name: &str, arguments: &[Typed]) -> Result<Option<Typed>> {
    let is_operator = !name.starts_with("array");
    if arguments.len() != 2 + usize::from(name == "array_replace")
        || !arguments.iter().any(|each| each.kind.element().is_some())
    {
        return Ok(None);
    }
    let Some((mut values, element)) = unified(binder, name, arguments, |at| at == 0 || is_operator)? else {
        return Ok(None);
    };
    if is_operator {
        values.rotate_left(usize::from(name == "<@"));
        let (keys, every) = (values.into_iter().map(|array| binder.typed_key(array)), name != "&&");
        let function = Function::new(if every { "contains" } else { "overlaps" }, Type::Bool, move |call| {
            let order = records::order(call.elements(0), call.elements(1))?;
            let test = |row| {
                let (held, mut sought) = (call.span(0, row)?, call.span(1, row)?);
                let is_held = |at| call.elements(1).is_valid(at) && held.clone().any(|own| order(own, at).is_eq());
                Some(if every { sought.all(is_held) } else { sought.any(is_held) })
            };
            Ok(Arc::new((0..call.rows).map(test).collect::<BooleanArray>()))
        });
        let keys = keys.collect::<Result<_>>()?;
        return binder.apply(function, keys).map(Some);
    }
    let is_sought = |binder: &mut Binder, each, others: &[Typed]| {
        binder.compare(each, Operator::IsNotDistinctFrom, others[0].clone())
    };
    let (array, others) = (values.remove(0), values);
    if name == "array_replace" {
        let replace = |binder: &mut Binder, each: Typed, others: Vec<Typed>| {
            is_sought(binder, each.clone(), &others)
                .and_then(|found| binder.choose(vec![found], vec![others[1].clone(), each], name))
        };
        return binder.map_elements(array, others, replace).map(Some);
    }
    let found = binder.map_elements(array.clone(), others, |binder, each, others| {
        is_sought(binder, each, &others).map(Typed::bool)
    })?;
    let (function, arguments) = match name {
        "array_remove" => (removing(element), vec![binder.again(&array)?, found]),
        "array_position" => {
            (function!(call, out; name, (found: List<bool>) -> i32 = positions(found).next()), vec![found])
        }
        _ => (
            function!(call, out; name, (found: List<bool>) -> List<i32> = positions(found).collect::<Vec<_>>()),
            vec![found],
        ),
    };
    binder.apply(function, arguments).map(Some)
}

fn positions(found: Vec<Option<bool>>) -> impl Iterator<Item = i32> {
    (1..).zip(found).filter(|(_, found)| *found == Some(true)).map(|(position, _)| position)
}

/// An array without the elements that a second array marks.
fn removing(element: Type) -> Function {
    Function::new("array_remove", element.array(), |call| {
        gathered(call.rows, &[call.elements(0)], |row, places| {
            let Some((own, marks)) = call.span(0, row).zip(call.span(1, row)) else { return Ok(false) };
            places.extend(
                own.zip(marks).filter(|(_, mark)| !call.elements(1).as_boolean().value(*mark)).map(|(at, _)| (0, at)),
            );
            Ok(true)
        })
    })
}
