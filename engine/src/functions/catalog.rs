//! Objects by name and by OID: `regclass` and its relatives.

use logmill_catalog::{Key, Oid, TableName};
use logmill_values::text::{KEYWORDS, parse_ident, quote_ident};

use super::kinds::*;
use super::{Call, Table};
use crate::statement::{self, parse_type};
use crate::{Error, ErrorKind, Result, Type, bind, builtin};

pub fn add(table: &mut Table) {
    // A number is taken for an OID as it is.
    let by_number =
        |call: &Call, text: &str, lookup: fn(&Call, &str) -> Result<u32>| text.parse().or_else(|_| lookup(call, text));
    functions! { table, call, out;
        Session "::regclass"(name: Text) -> u32 = by_number(call, name, relation_oid)?;
        Session "::regnamespace"(name: Text) -> u32 = by_number(call, name, |call, name| schema_oid(call, &one_name(name)?))?;
        Session "::regrole"(name: Text) -> u32 = by_number(call, name, |call, name| role_oid(call, &one_name(name)?))?;
        "::regtype"(name: Text) -> u32 = by_number(call, name, |_, name| type_oid(name))?;
        Session "to_regclass()"(name: Text) -> u32 = relation_oid(call, name).ok();
        Session "to_regnamespace()"(name: Text) -> u32 = schema_oid(call, &one_name(name)?).ok();
        Session "to_regrole()"(name: Text) -> u32 = role_oid(call, &one_name(name)?).ok();
        "to_regtype()"(name: Text) -> u32 = type_oid(name).ok();
        Session "name()"(oid: u32, kind: Text) -> Text = name(call, oid, kind);
        Session "array_names()"(oids: List<u32>, kind: Text) -> List<Text> = oids.into_iter().map(|oid| Some(name(call, oid?, kind))).collect::<Vec<_>>();
        Session "pg_get_userbyid"(oid: u32) -> Name = match call.caller.rights.directory.find(Oid(oid)) {
            Some((Key::Role(name), _)) => name.clone(),
            _ => format!("unknown (OID={oid})"),
        };
        Session "pg_table_is_visible"(oid: u32) -> bool = relation(call, oid).map(|name| is_visible(call, &name));
        "format_type()"(oid: u32, modifier: i32) -> Text = match Type::from_oid(oid) {
            Some(Type::Numeric(_)) if modifier >= 4 => format!("numeric({},{})", (modifier - 4) >> 16, (modifier - 4) & 0xffff),
            Some(kind @ (Type::Varchar | Type::Bpchar)) if modifier >= 4 => format!("{kind}({})", modifier - 4),
            Some(kind) => kind.to_string(),
            None => if oid == 0 { "-" } else { "???" }.to_owned(),
        };
        "pg_get_keywords.word[]"() -> List<Text> = KEYWORDS.split(' ').collect::<Vec<_>>();
        "pg_get_keywords.catcode[]"() -> List<Char> = KEYWORDS.split(' ').map(|_| "R").collect::<Vec<_>>();
    }
}

fn one_name(text: &str) -> Result<String> {
    <[_; 1]>::try_from(parse_ident(text, true)?)
        .map(|[name]| name)
        .map_err(|_| Error::sql("42602", "invalid name syntax"))
}

pub fn relation_oid(call: &Call, text: &str) -> Result<u32> {
    let name = statement::Name::of_parts(parse_ident(text, true)?)?;
    let found = call.caller.find(&name)?.ok_or_else(|| Error::no_table(&name))?;
    let stored = call.caller.rights.directory.get(&Key::Relation(found.clone())).map(|object| object.oid.0);
    stored
        .or_else(|| builtin::relations().find(|(name, _)| **name == found).map(|(_, oid)| oid))
        .ok_or_else(|| Error::no_table(name))
}

pub fn schema_oid(call: &Call, name: &str) -> Result<u32> {
    let own = builtin::SCHEMAS.iter().find(|(known, _)| *known == name);
    own.map_or_else(|| Ok(call.caller.rights.object(&Key::Schema(name.to_owned()))?.oid.0), |(_, oid)| Ok(*oid))
}

pub fn role_oid(call: &Call, name: &str) -> Result<u32> {
    Ok(call.caller.rights.role_named(name)?.0)
}

fn type_oid(name: &str) -> Result<u32> {
    let missing = |_| Error::new(ErrorKind::UndefinedObject, format!("type \"{name}\" does not exist"));
    Ok(bind::written_type(&parse_type(name).map_err(missing)?)?.0.oid())
}

/// One that the role may know of.
fn relation(call: &Call, oid: u32) -> Option<TableName> {
    match call.caller.rights.directory.find(Oid(oid)) {
        Some((Key::Relation(name), object)) => call.caller.rights.sees(name, object).then(|| name.clone()),
        _ => builtin::relations().find(|(_, own)| *own == oid).map(|(name, _)| name.clone()),
    }
}

fn is_visible(call: &Call, name: &TableName) -> bool {
    call.caller
        .find(&statement::Name { schema: None, name: name.name.clone() })
        .is_ok_and(|found| found.as_ref() == Some(name))
}

/// The OID itself if it is nothing's.
fn name(call: &Call, oid: u32, kind: &str) -> String {
    let parts = match (kind, call.caller.rights.directory.find(Oid(oid))) {
        _ if oid == 0 => return "-".to_owned(),
        ("regtype", _) => return Type::from_oid(oid).map_or(oid.to_string(), |kind| kind.to_string()),
        ("regclass", _) => relation(call, oid)
            .map(|name| if is_visible(call, &name) { vec![name.name] } else { vec![name.schema, name.name] }),
        ("regrole", Some((Key::Role(name), _))) | ("regnamespace", Some((Key::Schema(name), _))) => {
            Some(vec![name.clone()])
        }
        ("regnamespace", _) => {
            builtin::SCHEMAS.iter().find(|(_, own)| *own == oid).map(|(name, _)| vec![(*name).to_owned()])
        }
        _ => None,
    };
    let mut text = String::new();
    for part in parts.iter().flatten() {
        text.extend((!text.is_empty()).then_some('.'));
        quote_ident(part, &mut text);
    }
    if text.is_empty() { oid.to_string() } else { text }
}
