//! Text and bytes.

use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringViewBuilder};
use datafusion::functions::{crypto, string, unicode};
use datafusion::logical_expr::{ScalarUDF, cast};
use logmill_values::scalar;
use logmill_values::text::{self, Side};
use ring::digest;

use super::kinds::*;
use super::{Function, Table};
use crate::bind::{Binder, Coercion, Typed};
use crate::{Error, ErrorKind, Result, Type};

const MAX_RESULT_BYTES: usize = 64 << 20;
const BASE64_LINE: usize = 76;

pub fn add(table: &mut Table) {
    table.add_rule("||", concatenation);
    table.add_rule("concat concat_ws format", formatted);
    table.add_rule("quote_literal quote_nullable", |binder, name, arguments| {
        let [value] = arguments else { return Ok(None) };
        let text = binder.cast(value.clone(), &Type::Text, Coercion::Explicit)?;
        let quoted = binder.apply(function!(call, out; "quote_literal", (text: Text) -> Text = out.text(|out| text::quote_literal(text, out))?), vec![text])?;
        Ok(Some(if name == "quote_literal" { quoted } else { binder.call("coalesce", vec![quoted, Typed::text("NULL")])? }))
    });
    // DataFusion's give the same answers, and have fast paths or a meaning to its pruning.
    table.add_typed_rule("length char_length character_length", &[Type::Text], |_, _, arguments| {
        borrowed(unicode::character_length(), arguments, Type::Int4)
    });
    table.add_typed_rule("starts_with ^@", &[Type::Text, Type::Text], |_, _, arguments| {
        borrowed(string::starts_with(), arguments, Type::Bool)
    });
    for kind in [Type::Text, Type::Bytea] {
        table.add_typed_rule("md5", &[kind], |_, _, arguments| borrowed(crypto::md5(), arguments, Type::Text));
    }
    let digest = |algorithm, bytes: &[u8]| digest::digest(algorithm, bytes).as_ref().to_vec();
    functions! { table, call, out;
        "lower"(text: Text) -> Text = out.text(|out| text::lower(text, out))?;
        "upper"(text: Text) -> Text = out.text(|out| text::upper(text, out))?;
        "initcap"(text: Text) -> Text = out.text(|out| text::initcap(text, out))?;
        "octet_length"(text: Text) -> i32 = text.len() as i32;
        "bit_length"(text: Text) -> i32 = text.len() as i32 * 8;
        "ascii"(text: Text) -> i32 = text.chars().next().map_or(0, |c| c as i32);
        "chr"(code: i32) -> Text = text::chr(code)?.to_string();
        "substr substring"(text: Text, start: i32) -> Text = text::substr(text, start, None)?;
        "substr substring"(text: Text, start: i32, count: i32) -> Text = text::substr(text, start, Some(count))?;
        "left"(text: Text, count: i32) -> Text = text::left(text, count);
        "right"(text: Text, count: i32) -> Text = text::right(text, count);
        "split_part"(text: Text, delimiter: Text, field: i32) -> Text = text::split_part(text, delimiter, field)?;
        "strpos"(text: Text, part: Text) -> i32 = text::strpos(text, part);
        "btrim"(text: Text) -> Text = text.trim_matches(' ');
        "ltrim"(text: Text) -> Text = text.trim_start_matches(' ');
        "rtrim"(text: Text) -> Text = text.trim_end_matches(' ');
        "btrim"(text: Text, chars: Text) -> Text = text::trim(text, chars, Side::Both);
        "ltrim"(text: Text, chars: Text) -> Text = text::trim(text, chars, Side::Leading);
        "rtrim"(text: Text, chars: Text) -> Text = text::trim(text, chars, Side::Trailing);
        "lpad"(text: Text, length: i32, fill: Text) -> Text = out.text(|out| text::lpad(text, length, fill, out))?;
        "rpad"(text: Text, length: i32, fill: Text) -> Text = out.text(|out| text::rpad(text, length, fill, out))?;
        "repeat"(text: Text, count: i32) -> Text = out.text(|out| text::repeat(text, count, out))?;
        "reverse"(text: Text) -> Text = out.text(|out| out.extend(text.chars().rev()))?;
        "replace"(text: Text, from: Text, to: Text) -> Text = out.text(|out| if from.is_empty() { joined([text], "", out) } else { joined(text.split(from), to, out) })?;
        "translate"(text: Text, from: Text, to: Text) -> Text = out.text(|out| text::translate(text, from, to, out))?;
        "overlay"(text: Text, new: Text, start: i32) -> Text = out.text(|out| text::overlay(text, new, start, None, out))?;
        "overlay"(text: Text, new: Text, start: i32, count: i32) -> Text = out.text(|out| text::overlay(text, new, start, Some(count), out))?;
        "quote_ident"(name: Text) -> Text = out.text(|out| text::quote_ident(name, out))?;
        "parse_ident"(name: Text, strict: bool) -> List<Text> = text::parse_ident(name, strict)?;
        "split()"(text: Text, delimiter: List<Text>, null: List<Text>) -> List<Text> = text::string_to_array(text, delimiter[0], null[0]);
        "join()"(parts: List<Text>, separator: Text, null: List<Text>) -> Text = out.text(|out| joined(parts.iter().filter_map(|part| part.or(null[0])), separator, out))?;
        "string_agg()"(parts: List<Text>, separator: List<Text>) -> Text = match parts.iter().any(Option::is_some) {
            true => Some(out.text(|out| joined(parts.into_iter().flatten(), separator[0].unwrap_or(""), out))?),
            false => None,
        };
        "||"(a: Text, b: Text) -> Text = out.text(|out| joined([a, b], "", out))?;

        "||"(a: Bytea, b: Bytea) -> Bytea = [a, b].concat();
        "length octet_length"(bytes: Bytea) -> i32 = bytes.len() as i32;
        "encode"(bytes: Bytea, format: Text) -> Text = out.bytes(|out| encode(bytes, format, out))?;
        "decode"(text: Text, format: Text) -> Bytea = decode(text, format)?;
        "convert_to"(text: Text, encoding: Name) -> Bytea = utf8(encoding).map(|()| text.as_bytes().to_vec())?;
        "convert_from"(bytes: Bytea, encoding: Name) -> Text = {
            utf8(encoding)?;
            str::from_utf8(bytes).map_err(|_| Error::not_utf8())?
        };
        "sha256"(bytes: Bytea) -> Bytea = digest(&digest::SHA256, bytes);
        "sha384"(bytes: Bytea) -> Bytea = digest(&digest::SHA384, bytes);
        "sha512"(bytes: Bytea) -> Bytea = digest(&digest::SHA512, bytes);
        "sha256"(text: Text) -> Bytea = digest(&digest::SHA256, text.as_bytes());
        "sha384"(text: Text) -> Bytea = digest(&digest::SHA384, text.as_bytes());
        "sha512"(text: Text) -> Bytea = digest(&digest::SHA512, text.as_bytes());
        Volatile "gen_random_uuid"() -> Uuid = {
            let random = u128::from_be_bytes(crate::password::random()?);
            scalar::parse_uuid(&format!("{:032x}", random & !(0xf000 << 64 | 0xc << 60) | (0x4000 << 64 | 0x8 << 60)))?
        };
    }
}

fn borrowed(function: Arc<ScalarUDF>, arguments: &[Typed], kind: Type) -> Result<Option<Typed>> {
    Ok(Some(Typed {
        expr: cast(function.call(arguments.iter().map(|argument| argument.expr.clone()).collect()), kind.arrow()),
        kind,
    }))
}

fn joined<'a>(parts: impl IntoIterator<Item = &'a str>, separator: &str, out: &mut String) -> Result<()> {
    for (at, part) in parts.into_iter().enumerate() {
        out.push_str(if at == 0 { "" } else { separator });
        out.push_str(part);
        if out.len() > MAX_RESULT_BYTES {
            return Err(Error::new(ErrorKind::Limit, "a text result is over 64 MiB"));
        }
    }
    Ok(())
}

/// Beside text, a value of any type is cast to text.
fn concatenation(binder: &mut Binder, name: &str, arguments: &[Typed]) -> Result<Option<Typed>> {
    if arguments.iter().any(|each| each.kind.element().is_some()) {
        return super::arrays::concatenation(binder, name, arguments);
    }
    let has_own = |kind: &Type| matches!(kind, Type::Jsonb | Type::Bytea);
    let is_text =
        |kind: &Type| kind.is_text() || (*kind == Type::Unknown && !arguments.iter().any(|each| has_own(&each.kind)));
    if arguments.iter().all(|each| is_text(&each.kind)) || !arguments.iter().any(|each| is_text(&each.kind)) {
        return Ok(None);
    }
    let texts = arguments
        .iter()
        .map(|each| binder.cast(each.clone(), &Type::Text, Coercion::Explicit))
        .collect::<Result<_>>()?;
    binder.call("||", texts).map(Some)
}

/// These take any number of values of any type, NULLs too.
fn formatted(binder: &mut Binder, name: &str, arguments: &[Typed]) -> Result<Option<Typed>> {
    let write: fn(&[Option<&str>], &mut String) -> Result<()> = match name {
        _ if arguments.len() <= usize::from(name == "concat_ws") => return Ok(None),
        "concat" => |texts, out| joined(texts.iter().copied().flatten(), "", out),
        "concat_ws" => |texts, out| joined(texts[1..].iter().copied().flatten(), texts[0].unwrap_or(""), out),
        _ => |texts, out| Ok(text::format(texts[0].unwrap_or(""), &texts[1..], out)?),
    };
    let needs_first = name != "concat";
    let function = Function::new(name, Type::Text, move |call| {
        let (mut builder, out, mut texts) =
            (StringViewBuilder::with_capacity(call.rows), &mut Scratch::default(), Vec::new());
        for row in 0..call.rows {
            texts.clear();
            for (at, array) in call.arrays.iter().enumerate() {
                let place = call.place(at, row);
                texts.push(array.is_valid(place).then(|| array.as_string_view().value(place)));
            }
            Put::<Text>::put(
                (!needs_first || texts[0].is_some()).then(|| out.text(|out| write(&texts, out))).transpose()?,
                &mut builder,
            )?;
        }
        Ok(Arc::new(builder.finish()) as ArrayRef)
    });
    let texts = arguments.iter().map(|each| binder.output_text(each.clone())).collect::<Result<_>>()?;
    binder.apply(function, texts).map(Some)
}

fn utf8(encoding: &str) -> Result<()> {
    if encoding.replace('-', "").eq_ignore_ascii_case("utf8") {
        Ok(())
    } else {
        Err(Error::unsupported(format!("the encoding {encoding}")))
    }
}

fn encode(bytes: &[u8], format: &str, out: &mut Vec<u8>) -> Result<()> {
    match &*format.to_lowercase() {
        "hex" => {
            scalar::write_bytea(bytes, out);
            out.drain(..2);
        }
        // A line that is filled by whole groups of three bytes is ended.
        "base64" => bytes.chunks(BASE64_LINE / 4 * 3).for_each(|line| {
            out.extend(STANDARD.encode(line).bytes().chain((line.len() == BASE64_LINE / 4 * 3).then_some(b'\n')));
        }),
        "escape" => bytes.iter().for_each(|&byte| match byte {
            0 | 0x80.. => out.extend(format!("\\{byte:03o}").bytes()),
            b'\\' => out.extend(b"\\\\"),
            _ => out.push(byte),
        }),
        _ => return Err(unknown_format(format)),
    }
    Ok(())
}

fn decode(text: &str, format: &str) -> Result<Vec<u8>> {
    match &*format.to_lowercase() {
        "hex" => Ok(scalar::parse_bytea(&format!("\\x{text}"))?),
        "base64" => STANDARD
            .decode(text.split_ascii_whitespace().collect::<String>())
            .map_err(|cause| Error::sql("22023", format!("invalid base64: {cause}"))),
        "escape" if !text.starts_with("\\x") => Ok(scalar::parse_bytea(text)?),
        _ => Err(unknown_format(format)),
    }
}

fn unknown_format(format: &str) -> Error {
    Error::sql("22023", format!("unrecognized encoding: \"{format}\""))
}
