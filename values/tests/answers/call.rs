//! Calls a function by the name that the table gives it, with its arguments and its result as text.

use logmill_values::numeric::{Numeric, Pattern, size_pretty};
use logmill_values::regex::{Regex, like_escape, similar_to_regex};
use logmill_values::scalar::{self, array};
use logmill_values::text::{self, Side};
use logmill_values::{Error, Result, json};

const NULL: &str = "<null>";

/// The result, or `!` and the SQLSTATE.
pub fn call(name: &str, arguments: &[&str]) -> String {
    // What is in the buffers already must neither matter nor change.
    let (mut text, mut bytes) = ("10".to_owned(), b"10".to_vec());
    match run(name, arguments, &mut text, &mut bytes) {
        Ok(()) => {
            [text.strip_prefix("10").unwrap(), str::from_utf8(bytes.strip_prefix(b"10").unwrap()).unwrap()].concat()
        }
        Err(error) => format!("!{}", error.sqlstate),
    }
}

fn list<T: AsRef<str>>(elements: impl IntoIterator<Item = Option<T>>, out: &mut Vec<u8>) {
    out.push(b'{');
    for (index, element) in elements.into_iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        match element {
            Some(element) => array::write_element(element.as_ref().as_bytes(), out),
            None => out.extend(b"NULL"),
        }
    }
    out.push(b'}');
}

fn run(name: &str, a: &[&str], text: &mut String, bytes: &mut Vec<u8>) -> Result<()> {
    let n = |index: usize| Numeric::parse(a[index]);
    let i = |index: usize| a[index].parse::<i32>().unwrap();
    let optional = |index: usize| a.get(index).copied().filter(|&argument| argument != NULL);
    let regex = || Regex::new(a[1], a[2]);
    let jsonb = |index: usize| {
        let mut out = Vec::new();
        json::normalize(a[index], &mut out).map(|()| String::from_utf8(out).unwrap())
    };
    macro_rules! show {
        ($value:expr) => {
            text.push_str(&$value.to_string())
        };
        (? $value:expr) => {
            text.push_str(&$value.map_or(NULL.to_owned(), |value| value.to_string()))
        };
    }
    match name {
        "numeric" => n(0)?.write(bytes),
        "add" => show!(n(0)?.add(n(1)?)?),
        "sub" => show!(n(0)?.sub(n(1)?)?),
        "mul" => show!(n(0)?.mul(n(1)?)?),
        "div" => show!(n(0)?.div(n(1)?)?),
        "rem" => show!(n(0)?.rem(n(1)?)?),
        "div_trunc" => show!(n(0)?.div_trunc(n(1)?)?),
        "cmp" => show!(n(0)?.key().cmp(&n(1)?.key()) as i8),
        "sign" => show!(n(0)?.sign()),
        "floor" => show!(n(0)?.floor()),
        "ceil" => show!(n(0)?.ceil()),
        "round" => show!(n(0)?.round(i(1))?),
        "trunc" => show!(n(0)?.trunc(i(1))?),
        "trim_scale" => show!(n(0)?.trim_scale()),
        "sqrt" => show!(n(0)?.sqrt()?),
        "exp" => show!(n(0)?.exp()?),
        "ln" => show!(n(0)?.ln()?),
        "log10" => show!(n(0)?.log10()?),
        "log" => show!(n(1)?.log(n(0)?)?),
        "power" => show!(n(0)?.power(n(1)?)?),
        "width_bucket" => show!(n(0)?.width_bucket(n(1)?, n(2)?, i(3))?),
        "to_i64" => show!(n(0)?.to_i64().ok_or(Error::out_of_range("bigint"))?),
        "to_f64" => scalar::write_f64(n(0)?.to_f64(), bytes),
        "from_f64" => show!(Numeric::from_f64(scalar::parse_f64(a[0])?)?),
        "from_f32" => show!(Numeric::from_f32(scalar::parse_f32(a[0])?)?),
        "numeric(9,3)" => show!(Numeric::new(n(0)?.to_fixed(9, 3)?, 3)),
        "size_pretty" => show!(size_pretty(n(0)?)?),
        "var_pop" | "stddev_samp" => {
            let (mut sum, mut squares, sample) = (Numeric::ZERO, Numeric::ZERO, name == "stddev_samp");
            for value in (0..a.len()).map(n) {
                let value = value?;
                (sum, squares) = (sum.add(value)?, squares.add(value.mul(value)?)?);
            }
            show!(? Numeric::variance(a.len() as i64, sum, squares, sample, sample)?)
        }
        "binary" => {
            let mut binary = vec![7];
            n(0)?.write_binary(&mut binary);
            assert_eq!(Numeric::from_binary(&binary[1..])?.to_bits(), n(0)?.to_bits());
            scalar::write_bytea(&binary[1..], bytes);
        }
        "to_char" => Pattern::new(a[1])?.format(n(0)?, text)?,
        "to_char_i64" => Pattern::new(a[1])?.format_i64(scalar::parse_integer(a[0])?, text)?,
        "to_char_f64" => Pattern::new(a[1])?.format_f64(scalar::parse_f64(a[0])?, text)?,
        "to_number" => show!(? Pattern::new(a[1])?.parse(a[0])?),

        "bool" => show!(scalar::parse_bool(a[0])?),
        "int2" => show!(scalar::parse_integer::<i16>(a[0])?),
        "int8" => show!(scalar::parse_integer::<i64>(a[0])?),
        "float4" => scalar::write_f32(scalar::parse_f32(a[0])?, bytes),
        "float8" => scalar::write_f64(scalar::parse_f64(a[0])?, bytes),
        "bytea" => scalar::write_bytea(&scalar::parse_bytea(a[0])?, bytes),
        "uuid" => show!(scalar::parse_uuid(a[0])?),
        "array" => list(array::parse(a[0])?, bytes),

        "quote_ident" => text::quote_ident(a[0], text),
        "quote_literal" => text::quote_literal(a[0], text),
        "parse_ident" => list(text::parse_ident(a[0], a[1] == "t")?.into_iter().map(Some), bytes),
        "format" => text::format(a[0], &(1..a.len()).map(optional).collect::<Vec<_>>(), text)?,
        "initcap" => text::initcap(a[0], text),
        "lower" => text::lower(a[0], text),
        "upper" => text::upper(a[0], text),
        "substr" => show!(text::substr(a[0], i(1), optional(2).map(|_| i(2)))?),
        "left" => show!(text::left(a[0], i(1))),
        "right" => show!(text::right(a[0], i(1))),
        "split_part" => show!(text::split_part(a[0], a[1], i(2))?),
        "strpos" => show!(text::strpos(a[0], a[1])),
        "btrim" => show!(text::trim(a[0], a[1], Side::Both)),
        "lpad" => text::lpad(a[0], i(1), a[2], text)?,
        "rpad" => text::rpad(a[0], i(1), a[2], text)?,
        "repeat" => text::repeat(a[0], i(1), text)?,
        "translate" => text::translate(a[0], a[1], a[2], text),
        "overlay" => text::overlay(a[0], a[1], i(2), optional(3).map(|_| i(3)), text)?,
        "string_to_array" => list(text::string_to_array(a[0], optional(1), optional(2)), bytes),
        "chr" => show!(text::chr(i(0))?),

        "is_match" => show!(regex()?.is_match(a[0])?),
        "matches" => regex()?.matches(a[0])?.try_for_each(|groups| groups.map(|groups| list(groups, bytes)))?,
        "replace" => regex()?.replace(a[0], a[3], text)?,
        "split" => list(regex()?.split(a[0])?.into_iter().map(Some), bytes),
        "count" => show!(regex()?.count(a[0], i(3))?),
        "regexp_substr" => show!(? regex()?.substr(a[0], i(3), i(4), i(5))?),
        "substring" => show!(? Regex::new(a[1], "")?.substring(a[0])?),
        "similar" => show!(similar_to_regex(a[0], a[1])?),
        "like_escape" => show!(like_escape(a[0], a[1])?),

        "json" => show!(json::validate(a[0]).map(|()| json::type_of(a[0]))?),
        "jsonb" => json::normalize(a[0], bytes)?,
        "field" => show!(? json::field(a[0], a[1])?),
        "element" => show!(? json::element(a[0], i(1))?),
        "jsonb_element" => show!(? json::jsonb_element(&jsonb(0)?, i(1))?),
        "path_text" => show!(? json::path(a[0], &a[1..])?.map_or(Ok(None), json::as_text)?),
        "array_length" => show!(json::array_length(a[0])?),
        "keys" => list(json::entries(a[0])?.into_iter().map(|(key, _)| Some(key)), bytes),
        "contains" => show!(json::contains(&jsonb(0)?, &jsonb(1)?)?),
        "has_key" => show!(json::has_key(&jsonb(0)?, a[1])?),
        "concat" => json::concat(&jsonb(0)?, &jsonb(1)?, bytes)?,
        "without_key" => json::without_key(&jsonb(0)?, a[1], bytes)?,
        "json_strip_nulls" => json::strip_nulls(a[0], false, bytes)?,
        "jsonb_strip_nulls" => json::strip_nulls(&jsonb(0)?, true, bytes)?,
        "pretty" => json::pretty(a[0], bytes)?,
        "to_json" => json::write_string(a[0], bytes),
        _ => panic!("no function {name}"),
    }
    Ok(())
}
