//! PostgreSQL's functions and operators, a family to a file. Most are one line that maps a function of
//! `logmill_values` over columns (`kinds`, `function`). Those that SQL can express are in `sql/`.
//!
//! A name that ends in `[]` gives as an array what the function of that name gives as a set. One that has `()` or `::`
//! in it is a step of a cast or of some other form, and no user can call it.

#[macro_use]
pub mod kinds;

pub mod arrays;
pub mod casts;
mod catalog;
mod conditional;
mod function;
mod json;
mod numbers;
pub mod numeric;
pub mod ordered;
mod patterns;
pub mod records;
pub mod series;
mod session;
mod text;
mod time;

use std::collections::HashMap;
use std::sync::LazyLock;

use datafusion::sql::sqlparser::ast;

pub use function::{Call, Function, Nature};

use crate::bind::{Binder, Typed};
use crate::{Error, Result, Type, builtin};

/// PostgreSQL's functions that logmill does not have: their names, or how they start.
const MISSING: &str = "acosd asind atand atan2d cosd cotd sind tand array_dims array_fill array_sample array_shuffle \
    broadcast convert currval current_time family get_bit get_byte host inet_* json_* jsonb_* lo_* masklen netmask network \
    nextval normalize numnode overlaps pg_* has_* phraseto_tsquery plainto_tsquery range_* set_bit set_byte setseed setval timeofday \
    to_ascii to_tsquery to_tsvector trim_array ts_* txid_* unistr websearch_to_tsquery xml* xpath* acl* arrow_* *range";

const MISSING_OVERLOADS: [(&str, &str); 9] = [
    ("-", "jsonb int4"),
    ("-", "jsonb _text"),
    ("gcd lcm", "numeric numeric"),
    ("substr substring", "bytea int4"),
    ("substr substring", "bytea int4 int4"),
    ("strpos btrim ltrim rtrim", "bytea bytea"),
    ("regexp_replace", "text text text int4"),
    ("regexp_replace", "text text text int4 int4"),
    ("regexp_replace", "text text text int4 int4 text"),
];

/// For a function that takes any type, or any number of arguments. `None` leaves the call to the overloads.
pub type Rule = fn(&mut Binder, &str, &[Typed]) -> Result<Option<Typed>>;

pub struct Overload {
    pub parameters: Vec<Type>,
    pub body: Body,
}

pub enum Body {
    Function(Function),
    Rule(Rule),
    /// With the type of its result.
    Sql(Box<ast::Expr>, Type),
}

#[derive(Default)]
pub struct Table {
    overloads: HashMap<&'static str, Vec<Overload>>,
    rules: HashMap<&'static str, Rule>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let families = [
        arrays::add,
        casts::add,
        catalog::add,
        conditional::add,
        json::add,
        numbers::add,
        numeric::add,
        patterns::add,
        series::add,
        session::add,
        text::add,
        time::add,
    ];
    let mut table = Table::default();
    families.into_iter().for_each(|add| add(&mut table));
    for (name, parameters) in MISSING_OVERLOADS {
        let parameters: Vec<_> = parameters.split(' ').filter_map(Type::named).collect();
        table.add_typed_rule(name, &parameters, |_, name, _| Err(Error::unsupported(format!("this form of {name}"))));
    }
    table
});

impl Table {
    /// `names` are separated by spaces.
    fn add(&mut self, names: &'static str, parameters: Vec<Type>, function: Function) {
        for name in names.split(' ') {
            let body = Body::Function(function.clone());
            self.overloads.entry(name).or_default().push(Overload { parameters: parameters.clone(), body });
        }
    }

    fn add_typed_rule(&mut self, names: &'static str, parameters: &[Type], rule: Rule) {
        for name in names.split(' ') {
            self.overloads
                .entry(name)
                .or_default()
                .push(Overload { parameters: parameters.to_vec(), body: Body::Rule(rule) });
        }
    }

    fn add_rule(&mut self, names: &'static str, rule: Rule) {
        self.rules.extend(names.split(' ').map(|name| (name, rule)));
    }
}

pub fn rule(name: &str) -> Option<Rule> {
    TABLE.rules.get(name).copied()
}

pub fn overloads(name: &str) -> Result<Vec<&'static Overload>> {
    Ok(TABLE.overloads.get(name).into_iter().flatten().chain(builtin::functions(name)?).collect())
}

/// The one step from a type to another, if there is one.
pub fn conversion(from: &Type, to: &Type) -> Option<Function> {
    TABLE.overloads.get("::")?.iter().find_map(|overload| match &overload.body {
        Body::Function(function) if overload.parameters[0].is(from) && function.result.is(to) => Some(function.clone()),
        _ => None,
    })
}

/// For a function that returns a set: the name of each column, and the function that gives it as an array.
pub fn set_columns(name: &str) -> Option<Vec<(&'static str, String)>> {
    let columns: &[_] = match name {
        "json_each" | "jsonb_each" | "json_each_text" | "jsonb_each_text" => &["key", "value"],
        "json_array_elements" | "jsonb_array_elements" | "json_array_elements_text" | "jsonb_array_elements_text" => {
            &["value"]
        }
        "_pg_expandarray" => &["x", "n"],
        "pg_get_keywords" => &["word", "catcode"],
        _ => &[""],
    };
    let function = |column: &str| if columns.len() > 1 { format!("{name}.{column}[]") } else { format!("{name}[]") };
    let first = function(columns[0]);
    let is_known = TABLE.overloads.contains_key(&*first)
        || TABLE.rules.contains_key(&*first)
        || builtin::functions(&first).is_ok_and(|found| !found.is_empty());
    (is_known && name != "array").then(|| columns.iter().map(|column| (*column, function(column))).collect())
}

pub fn is_public(name: &str) -> bool {
    name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

pub fn is_missing(name: &str) -> bool {
    let matches = |pattern: &str| match (pattern.strip_suffix('*'), pattern.strip_prefix('*')) {
        (Some(start), _) => name.starts_with(start),
        (_, Some(end)) => name.ends_with(end),
        _ => name == pattern,
    };
    !is_public(name) || MISSING.split_whitespace().any(matches)
}

/// Each function that has fixed types: its name, its parameters and result, and whether it returns a set.
pub fn signatures() -> Vec<(&'static str, &'static [Type], &'static Type, bool)> {
    let mut all = Vec::new();
    for (name, overloads) in &TABLE.overloads {
        let own = name.trim_end_matches("[]");
        for Overload { parameters, body } in overloads.iter().filter(|_| is_public(own)) {
            if let Body::Function(Function { result, .. }) = body {
                all.push((
                    own,
                    &parameters[..],
                    result.element().filter(|_| own != *name).unwrap_or(result),
                    own != *name,
                ));
            }
        }
    }
    all.sort_by_key(|(name, ..)| *name);
    all
}
