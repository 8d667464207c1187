//! The relations that every home has. Those of `pg_catalog` and `information_schema` are views, written in `sql/` over
//! a few `base` tables. Those, and the tables of `system`, are made when a query reads them, of what its role may see.

mod base;
mod made;
mod pipelines;
mod system;

use std::collections::{BTreeMap, HashMap};
use std::sync::{LazyLock, OnceLock};

use logmill_catalog::TableName;

pub(crate) use made::row;
pub use made::{Cell, Made, Maker, Row, batch};

use crate::bind::{Binder, Parameters, written_type};
use crate::functions::{Body, Overload};
use crate::session::Caller;
use crate::statement::{Query, parse_expression, parse_query, parse_type};
use crate::{Column, Error, Result, Type};

pub const PG_CATALOG: &str = "pg_catalog";
/// Only the SQL in `sql/` can name it.
pub const BASE: &str = "base";
const SYSTEM: &str = "system";
pub const SCHEMAS: [(&str, u32); 3] = [(PG_CATALOG, 11), ("information_schema", 13_000), (SYSTEM, 13_001)];
const FIRST_SYSTEM_OID: u32 = 14_000;

const SOURCES: [&str; 4] = [
    include_str!("../../sql/pg_catalog.sql"),
    include_str!("../../sql/information_schema.sql"),
    include_str!("../../sql/functions.sql"),
    include_str!("../../sql/derived.sql"),
];

#[derive(Clone)]
pub enum Definition {
    View(Query),
    Empty(Vec<Column>),
    Made(&'static Maker),
}

/// Statements are only found by name at first, and each is parsed when it is first used.
struct Parsed<T> {
    texts: Vec<&'static str>,
    value: OnceLock<Result<T>>,
}

struct Relation {
    oid: u32,
    definition: Parsed<Definition>,
    columns: OnceLock<Result<Vec<Column>>>,
}

#[derive(Default)]
struct Index {
    relations: BTreeMap<TableName, Relation>,
    functions: HashMap<&'static str, Parsed<Vec<Overload>>>,
}

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let mut index = Index::default();
    let statements = SOURCES.iter().flat_map(|source| source.split("\nCREATE ").skip(1));
    for (kind, text) in statements.filter_map(|statement| {
        statement
            .rsplit_once(";\n")
            .map_or(statement.trim_end().strip_suffix(';'), |(text, _)| Some(text))?
            .split_once(' ')
    }) {
        if kind == "FUNCTION" {
            let end = text.strip_prefix('"').map_or_else(|| text.find('('), |rest| rest.find('"').map(|at| at + 2));
            let (name, rest) = text.split_at(end.unwrap_or(0));
            let name = name.trim_start_matches("information_schema.").trim_matches('"');
            index
                .functions
                .entry(name)
                .or_insert_with(|| Parsed { texts: Vec::new(), value: OnceLock::new() })
                .texts
                .push(rest);
        } else if let Some(((schema, name), (oid, rest))) =
            text.split_once(" WITH (oid = ").and_then(|(name, rest)| name.split_once('.').zip(rest.split_once(')')))
        {
            let definition = Parsed { texts: vec![rest.trim()], value: OnceLock::new() };
            index.add(schema, name, oid.parse().unwrap_or_default(), definition);
        }
    }
    for (maker, oid) in system::TABLES.iter().chain(&pipelines::TABLES).zip(FIRST_SYSTEM_OID..) {
        index.add(SYSTEM, maker.name, oid, Parsed { texts: Vec::new(), value: Ok(Definition::Made(maker)).into() });
    }
    index
});

impl Index {
    fn add(&mut self, schema: &str, name: &str, oid: u32, definition: Parsed<Definition>) {
        self.relations.insert(
            TableName { schema: schema.to_owned(), name: name.to_owned() },
            Relation { oid, definition, columns: OnceLock::new() },
        );
    }
}

impl<T> Parsed<T> {
    fn get(&self, parse: impl FnOnce(&[&str]) -> Result<T>) -> Result<&T> {
        self.value.get_or_init(|| parse(&self.texts)).as_ref().map_err(Error::clone)
    }
}

pub fn is_schema(name: &str) -> bool {
    SCHEMAS.iter().any(|(known, _)| *known == name)
}

pub fn exists(name: &TableName) -> bool {
    is_schema(&name.schema) && INDEX.relations.contains_key(name)
}

/// Each with its OID.
pub fn relations() -> impl Iterator<Item = (&'static TableName, u32)> {
    INDEX.relations.iter().map(|(name, relation)| (name, relation.oid))
}

pub fn definition(name: &TableName) -> Result<Definition> {
    if name.schema == BASE {
        return base::TABLES
            .iter()
            .find(|maker| maker.name == name.name)
            .map(Definition::Made)
            .ok_or_else(|| Error::no_table(name));
    }
    let parse = |texts: &[&str]| match texts[0].strip_prefix("AS") {
        Some(query) => parse_query(query).map(Definition::View),
        None => declared(texts[0].trim_matches(['(', ')'])).map(Definition::Empty),
    };
    INDEX.relations.get(name).ok_or_else(|| Error::no_table(name))?.definition.get(parse).cloned()
}

pub fn columns(caller: &Caller, name: &TableName) -> Result<Vec<Column>> {
    let relation = INDEX.relations.get(name).ok_or_else(|| Error::no_table(name))?;
    relation.columns.get_or_init(|| Binder::new(caller, Parameters::none()).builtin_columns(name)).clone()
}

pub fn functions(name: &str) -> Result<&'static [Overload]> {
    let parse = |text: &&str| {
        let parts = text
            .split_once(") RETURNS ")
            .and_then(|(parameters, rest)| Some((&parameters[1..], rest.split_once("RETURN ")?)));
        let (parameters, (result, body)) =
            parts.ok_or_else(|| Error::internal(format!("function {name} has no body")))?;
        let parameters =
            parameters.split(',').filter(|each| !each.is_empty()).map(named_type).collect::<Result<_>>()?;
        Ok(Overload { parameters, body: Body::Sql(Box::new(parse_expression(body)?), named_type(result)?) })
    };
    INDEX
        .functions
        .get(name)
        .map_or(Ok(&[][..]), |found| found.get(|texts| texts.iter().map(parse).collect()).map(Vec::as_slice))
}

fn named_type(text: &str) -> Result<Type> {
    Type::named(text.trim()).map_or_else(|| Ok(written_type(&parse_type(text)?)?.0), Ok)
}

/// `name type, …`
pub fn declared(list: &str) -> Result<Vec<Column>> {
    let column = |text: &str| {
        text.trim()
            .split_once(' ')
            .map_or_else(|| Err(Error::internal(text)), |(name, kind)| Ok(Column::new(name, named_type(kind)?)))
    };
    list.split(',').map(column).collect()
}
