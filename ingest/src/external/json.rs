//! Nested values as JSON text.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewBuilder};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use logmill_catalog::HiveType;

use super::Fault;
use super::conform::{conform, member, mismatch};

/// Appends one row's value.
type Writer = Box<dyn Fn(usize, &mut String)>;

pub fn texts(array: &ArrayRef, kind: &HiveType) -> Result<ArrayRef, Fault> {
    let (write, mut texts, mut text) = (writer(array, kind)?, StringViewBuilder::new(), String::new());
    let nulls = array.logical_nulls();
    for row in 0..array.len() {
        text.clear();
        write(row, &mut text);
        texts.append_option(nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then_some(&text));
    }
    Ok(Arc::new(texts.finish()))
}

fn writer(array: &ArrayRef, kind: &HiveType) -> Result<Writer, Fault> {
    let write: Writer = match (array.data_type(), kind) {
        (DataType::Null, _) => Box::new(|_, _| {}),
        (DataType::List(_), HiveType::Array(item)) => {
            let list = array.as_list::<i32>();
            sequence(list.offsets().clone(), ['[', ']'], writer(list.values(), item)?)
        }
        (DataType::Map(..), HiveType::Map(pair)) => {
            let map = array.as_map();
            let (key, value) = (writer(map.keys(), &pair[0])?, writer(map.values(), &pair[1])?);
            let entry = move |at, out: &mut String| {
                let mut name = String::new();
                key(at, &mut name);
                out.push_str(&if name.starts_with('"') { name } else { quoted(&name) });
                out.push(':');
                value(at, out);
            };
            sequence(map.offsets().clone(), ['{', '}'], Box::new(entry))
        }
        (DataType::Struct(_), HiveType::Struct(fields)) => {
            let members = fields.iter().enumerate().map(|(at, (name, kind))| {
                Ok((quoted(&name.to_lowercase()), writer(&member(array.as_struct(), at, name), kind)?))
            });
            let members = members.collect::<Result<Vec<_>, Fault>>()?;
            Box::new(move |row, out| {
                for (at, (name, write)) in members.iter().enumerate() {
                    out.extend([if at == 0 { "{" } else { "," }, name, ":"]);
                    write(row, out);
                }
                out.push('}');
            })
        }
        (DataType::Union(fields, _), HiveType::Union(kinds)) if fields.len() == kinds.len() => {
            let union = array.as_union().clone();
            let variants = kinds
                .iter()
                .zip(0..)
                .map(|(kind, tag)| writer(union.child(tag), kind))
                .collect::<Result<Vec<_>, _>>()?;
            Box::new(move |row, out| {
                out.push_str(&format!("{{\"tag\":{},\"value\":", union.type_id(row)));
                variants[union.type_id(row) as usize](union.value_offset(row), out);
                out.push('}');
            })
        }
        _ if kind.is_nested() => return Err(mismatch(array)),
        _ => scalars(&conform(array, kind)?)?,
    };
    let nulls = array.logical_nulls();
    Ok(Box::new(move |row, out| {
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) { out.push_str("null") } else { write(row, out) }
    }))
}

fn sequence(offsets: OffsetBuffer<i32>, [open, close]: [char; 2], item: Writer) -> Writer {
    Box::new(move |row, out| {
        out.push(open);
        for at in offsets[row]..offsets[row + 1] {
            out.extend((at > offsets[row]).then_some(','));
            item(at as usize, out);
        }
        out.push(close);
    })
}

fn scalars(array: &ArrayRef) -> Result<Writer, Fault> {
    let (formatter, kind) = (ArrayFormatter::try_new(array, &FormatOptions::default())?, array.data_type());
    let spelled = |row| {
        let text = formatter.value(row).try_to_string()?;
        Ok(match (kind, &*text) {
            (DataType::Binary, _) => quoted(&format!("\\x{text}")),
            (DataType::Float32 | DataType::Float64, "NaN" | "inf" | "-inf") => quoted(&text.replace("inf", "Infinity")),
            _ if kind.is_numeric() || *kind == DataType::Boolean => text,
            _ => quoted(&text),
        })
    };
    let texts = (0..array.len()).map(spelled).collect::<Result<Vec<_>, Fault>>()?;
    Ok(Box::new(move |row, out| out.push_str(&texts[row])))
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
