//! `json` and `jsonb`. The operators also take text, since that is how `_extra` and arrays in logs are stored.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringViewBuilder};
use logmill_values::json;
use logmill_values::time::Zone;

use super::kinds::*;
use super::{Function, Table};
use crate::bind::{Binder, Coercion, Typed};
use crate::codec::Printer;
use crate::{Error, Result, Type};

type Writer<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

macro_rules! operators {
    ($table:ident: $($input:ty => $output:ty, $element:path;)*) => {$(
        functions! { $table, call, out;
            "->"(text: $input, key: Text) -> $output = json::field(text, key)?;
            "->"(text: $input, index: i32) -> $output = $element(text, index)?;
            "#>"(text: $input, steps: List<Text>) -> $output = path(text, steps)?;
            "->>"(text: $input, key: Text) -> Text = json::field(text, key)?.map(json::as_text).transpose()?;
            "->>"(text: $input, index: i32) -> Text = $element(text, index)?.map(json::as_text).transpose()?;
            "#>>"(text: $input, steps: List<Text>) -> Text = path(text, steps)?.map(json::as_text).transpose()?;
        }
    )*};
}

macro_rules! both {
    ($table:ident: $($json:literal $jsonb:literal ($text:ident) -> $result:ty, $resultb:ty = $body:expr;)*) => {
        functions! { $table, call, out; $(
            $json($text: Json) -> $result = $body;
            $json($text: Text) -> $result = json::validate($text).map_err(Error::from).and_then(|()| Ok($body))?;
            $jsonb($text: Jsonb) -> $resultb = $body;
        )* }
    };
}

pub fn add(table: &mut Table) {
    operators!(table: Json => Json, json::element; Text => Json, json::element; Jsonb => Jsonb, json::jsonb_element;);
    both! { table:
        "json_typeof" "jsonb_typeof"(text) -> Text, Text = json::type_of(text);
        "json_array_length" "jsonb_array_length"(text) -> i32, i32 = json::array_length(text)?;
        "json_array_elements[]" "jsonb_array_elements[]"(text) -> List<Json>, List<Jsonb> = json::elements(text)?;
        "json_array_elements_text[]" "jsonb_array_elements_text[]"(text) -> List<Text>, List<Text> = {
            json::elements(text)?.into_iter().map(json::as_text).collect::<Result<Vec<_>, _>>()?
        };
        "json_object_keys[] json_each.key[] json_each_text.key[]" "jsonb_object_keys[] jsonb_each.key[] jsonb_each_text.key[]"(text) -> List<Text>, List<Text> = {
            json::entries(text)?.into_iter().map(|(key, _)| key).collect::<Vec<_>>()
        };
        "json_each.value[]" "jsonb_each.value[]"(text) -> List<Json>, List<Jsonb> = json::entries(text)?.into_iter().map(|(_, value)| value).collect::<Vec<_>>();
        "json_each_text.value[]" "jsonb_each_text.value[]"(text) -> List<Text>, List<Text> = {
            json::entries(text)?.into_iter().map(|(_, value)| json::as_text(value)).collect::<Result<Vec<_>, _>>()?
        };
    }
    functions! { table, call, out;
        "@>"(text: Jsonb, part: Jsonb) -> bool = json::contains(text, part)?;
        "<@"(part: Jsonb, text: Jsonb) -> bool = json::contains(text, part)?;
        "?"(text: Jsonb, key: Text) -> bool = json::has_key(text, key)?;
        "?|"(text: Jsonb, keys: List<Text>) -> bool = has_keys(text, keys)?.contains(&true);
        "?&"(text: Jsonb, keys: List<Text>) -> bool = !has_keys(text, keys)?.contains(&false);
        "||"(a: Jsonb, b: Jsonb) -> Jsonb = out.bytes(|out| json::concat(a, b, out))?;
        "-"(text: Jsonb, key: Text) -> Jsonb = out.bytes(|out| json::without_key(text, key, out))?;
        "member()"(text: Json, key: Text) -> Json = json::field(text, key)?;
        "member()"(text: Json, index: i64) -> Json = member(text, index)?;
        "key()"(text: Jsonb) -> Text = out.text(|out| without_trailing_zeros(text, out))?;
        "jsonb_pretty"(text: Jsonb) -> Text = out.bytes(|out| json::pretty(text, out))?;
        "json_strip_nulls"(text: Json) -> Json = out.bytes(|out| json::strip_nulls(text, false, out))?;
        "jsonb_strip_nulls"(text: Jsonb) -> Jsonb = out.bytes(|out| json::strip_nulls(text, true, out))?;
    }
    table.add_rule(
        "json_extract_path json_extract_path_text jsonb_extract_path jsonb_extract_path_text",
        |binder, name, arguments| {
            let Some((text, steps)) = arguments.split_first().filter(|(_, steps)| !steps.is_empty()) else {
                return Ok(None);
            };
            let text = binder.cast(
                text.clone(),
                if name.starts_with("jsonb") { &Type::Jsonb } else { &Type::Json },
                Coercion::Explicit,
            )?;
            let steps = binder.call("array[]", steps.to_vec())?;
            binder.call(if name.ends_with("text") { "#>>" } else { "#>" }, vec![text, steps]).map(Some)
        },
    );
    table.add_rule(
        "to_json to_jsonb row_to_json array_to_json json_build_array jsonb_build_array json_build_object jsonb_build_object \
         json_agg() json_object_agg()",
        build,
    );
}

/// A map can have numbers for keys. An array counts from 1, as it does where it is not kept as JSON.
fn member(text: &str, index: i64) -> Result<Option<&str>> {
    Ok(match i32::try_from(index) {
        _ if text.trim_start().starts_with('{') => json::field(text, &index.to_string())?,
        Ok(index @ 1..) => json::element(text, index - 1)?,
        _ => None,
    })
}

fn path<'a>(text: &'a str, steps: Vec<Option<&str>>) -> Result<Option<&'a str>> {
    Ok(steps.into_iter().collect::<Option<Vec<_>>>().map(|steps| json::path(text, steps)).transpose()?.flatten())
}

/// `1.0` and `1` are one number.
fn without_trailing_zeros(text: &str, out: &mut String) {
    let (mut in_string, mut is_escaped, mut in_fraction) = (false, false, false);
    for c in text.chars().chain([' ']) {
        if in_fraction && !c.is_ascii_digit() {
            out.truncate(out.trim_end_matches('0').trim_end_matches('.').len());
        }
        in_fraction = !in_string && (c == '.' || (in_fraction && c.is_ascii_digit()));
        (in_string, is_escaped) = (in_string ^ (c == '"' && !is_escaped), c == '\\' && !is_escaped);
        out.push(c);
    }
}

fn has_keys(text: &str, keys: Vec<Option<&str>>) -> Result<Vec<bool>> {
    keys.into_iter().flatten().map(|key| Ok(json::has_key(text, key)?)).collect()
}

/// The functions that make JSON of SQL values. Each lays it out as PostgreSQL's of that name does.
fn build(binder: &mut Binder, name: &str, arguments: &[Typed]) -> Result<Option<Typed>> {
    let (is_object, takes_one) = (name.ends_with("object"), !name.contains("build"));
    if takes_one && arguments.len() != 1 {
        return Ok(None);
    }
    if is_object && arguments.len() % 2 == 1 {
        return Err(Error::sql("22023", "argument list must have even number of elements"));
    }
    let style = name.to_owned();
    let function = Function::new(name, Type::Json, move |call| {
        let writer = |(array, kind)| match (&*style, Type::element(kind)) {
            ("json_agg()", Some(element @ Type::Record(_))) => {
                list_writer(array, element, call.zone(), ["[", ", \n ", "]"])
            }
            ("json_agg()", Some(element)) => list_writer(array, element, call.zone(), ["[", ", ", "]"]),
            ("json_object_agg()", _) => pairs_writer(array, kind, call.zone()),
            _ => value_writer(array, kind, call.zone()),
        };
        let writers = call.arrays.iter().zip(call.types).map(writer).collect::<Result<Vec<_>>>()?;
        let keys = (0..writers.len()).step_by(2).filter(|_| is_object);
        check_keys(keys.map(|at| call.arrays[at].null_count()).sum())?;
        let (mut builder, out) = (StringViewBuilder::with_capacity(call.rows), &mut Scratch::default());
        for row in 0..call.rows {
            let write = |out: &mut Vec<u8>| {
                out.extend((!takes_one).then_some(if is_object { b'{' } else { b'[' }));
                for (at, writer) in writers.iter().enumerate() {
                    out.extend(
                        if at == 0 {
                            ""
                        } else if is_object && at % 2 == 1 {
                            " : "
                        } else {
                            ", "
                        }
                        .bytes(),
                    );
                    writer(call.place(at, row), out);
                }
                out.extend((!takes_one).then_some(if is_object { b'}' } else { b']' }));
            };
            Put::<Json>::put(
                (!takes_one || call.arrays[0].is_valid(row)).then(|| out.bytes(write)).transpose()?,
                &mut builder,
            )?;
        }
        Ok(Arc::new(builder.finish()) as ArrayRef)
    });
    let prepared = |(at, value): (usize, &Typed)| {
        if is_object && at % 2 == 0 {
            binder.cast(value.clone(), &Type::Text, Coercion::Explicit)
        } else {
            binder.printable(value.clone())
        }
    };
    let arguments = arguments.iter().enumerate().map(prepared).collect::<Result<_>>()?;
    let value = binder.apply(function, arguments)?;
    if name.contains("jsonb") {
        binder.cast(value, &Type::Jsonb, Coercion::Explicit).map(Some)
    } else {
        Ok(Some(value))
    }
}

fn check_keys(nulls: usize) -> Result<()> {
    if nulls > 0 { Err(Error::sql("22004", "null value not allowed for object key")) } else { Ok(()) }
}

/// Writes a value as `to_json` does, and NULL as `null`.
pub fn value_writer<'a>(array: &'a ArrayRef, kind: &'a Type, zone: &'a Zone) -> Result<Writer<'a>> {
    macro_rules! quoted {
        ($kind:ty, |$value:ident, $out:ident| $write:expr) => {{
            let reader = <$kind>::reader(array)?;
            Box::new(move |row, $out| {
                let $value = <$kind>::get(&reader, row);
                $out.push(b'"');
                $write;
                $out.push(b'"');
            })
        }};
    }
    let write: Writer = match kind {
        Type::Bool => {
            Box::new(|row, out| out.extend(if array.as_boolean().value(row) { "true" } else { "false" }.bytes()))
        }
        Type::Timestamp => quoted!(Timestamp, |value, out| value.write_json(out)),
        Type::TimestampTz => quoted!(TimestampTz, |value, out| value.write_json(zone, out)),
        Type::Record(fields) => {
            let fields = fields
                .iter()
                .zip(array.as_struct().columns())
                .map(|((name, kind), array)| Ok((name, value_writer(array, kind, zone)?)));
            let fields = fields.collect::<Result<Vec<_>>>()?;
            Box::new(move |row, out| {
                out.push(b'{');
                for (at, (name, writer)) in fields.iter().enumerate() {
                    out.extend((at > 0).then_some(b','));
                    json::write_string(name, out);
                    out.push(b':');
                    writer(row, out);
                }
                out.push(b'}');
            })
        }
        _ if let Some(element) = kind.element() => list_writer(array, element, zone, ["[", ",", "]"])?,
        _ => {
            let printer = Printer::new(array, kind, zone)?;
            Box::new(move |row, out| {
                let start = out.len();
                printer.write(row, out);
                // JSON has no NaN or Infinity, so those are strings.
                if !(matches!(kind, Type::Json | Type::Jsonb)
                    || (kind.is_number() && out.last().is_some_and(u8::is_ascii_digit)))
                {
                    json::write_string(&String::from_utf8_lossy(&out.split_off(start)), out);
                }
            })
        }
    };
    Ok(Box::new(move |row, out| if array.is_null(row) { out.extend(b"null") } else { write(row, out) }))
}

fn list_writer<'a>(array: &'a ArrayRef, element: &'a Type, zone: &'a Zone, marks: [&'a str; 3]) -> Result<Writer<'a>> {
    Ok(each_element(array, value_writer(array.as_list::<i32>().values(), element, zone)?, marks))
}

/// For an array of records of a key and a value.
fn pairs_writer<'a>(array: &'a ArrayRef, kind: &'a Type, zone: &'a Zone) -> Result<Writer<'a>> {
    let (pairs, Some(Type::Record(fields))) = (array.as_list::<i32>().values().as_struct(), kind.element()) else {
        return Err(Error::internal("these are not pairs"));
    };
    check_keys(pairs.column(0).null_count())?;
    let (key, value) =
        (value_writer(pairs.column(0), &fields[0].1, zone)?, value_writer(pairs.column(1), &fields[1].1, zone)?);
    let pair = Box::new(move |at, out: &mut Vec<u8>| {
        key(at, out);
        out.extend(b" : ");
        value(at, out);
    });
    Ok(each_element(array, pair, ["{ ", ", ", " }"]))
}

fn each_element<'a>(array: &'a ArrayRef, write: Writer<'a>, [open, between, close]: [&'a str; 3]) -> Writer<'a> {
    Box::new(move |row, out| {
        out.extend(open.bytes());
        for (position, at) in span(array.as_list(), row).enumerate() {
            out.extend(if position == 0 { "" } else { between }.bytes());
            write(at, out);
        }
        out.extend(close.bytes());
    })
}
