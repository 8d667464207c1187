//! Which types convert to which, and the one type that several values take together.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, cast};

use super::{Binder, Typed};
use crate::functions::{self, Function, arrays, numeric};
use crate::{Error, Result, Type};

/// Each allows all the casts of those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Coercion {
    Implicit,
    Assignment,
    Explicit,
}

/// The least that allows a cast. `None` if there is none.
pub fn coercion(from: &Type, to: &Type) -> Option<Coercion> {
    use {Coercion::*, Type::*};
    let is_oid = |kind: &Type| *kind == Oid || kind.is_reference();
    let rank = |kind: &Type| [Int2, Int4, Int8, Type::NUMERIC, Float4, Float8].iter().position(|each| each.is(kind));
    Some(match (from, to) {
        _ if from.is(to) || *from == Unknown => Implicit,
        _ if let Some((from, to)) = rank(from).zip(rank(to)) => {
            if from < to {
                Implicit
            } else {
                Assignment
            }
        }
        (_, Array(to)) if let Some(from) = from.element() => coercion(from, to)?,
        (_, Char) if from.is_text() => Assignment,
        _ if from.is_text() && to.is_text() => Implicit,
        _ if (from.is_integer() && is_oid(to)) || (*from == Oid && is_oid(to)) || (is_oid(from) && *to == Oid) => {
            Implicit
        }
        (Date, Timestamp | TimestampTz) | (Timestamp, TimestampTz) | (Time, Interval) | (Text | Varchar, RegClass) => {
            Implicit
        }
        (TimestampTz, Timestamp)
        | (Timestamp | TimestampTz, Date | Time)
        | (Interval, Time)
        | (Json, Jsonb)
        | (Jsonb, Json) => Assignment,
        (_, Int4 | Int8) if is_oid(from) => Assignment,
        _ if to.is_text() => Assignment,
        (Int4, Bool) | (Bool, Int4) | (Jsonb, Bool) => Explicit,
        _ if from.is_text() || (*from == Jsonb && to.is_number()) => Explicit,
        _ => return None,
    })
}

pub fn is_preferred(kind: &Type) -> bool {
    matches!(kind, Type::Float8 | Type::Oid | Type::Text | Type::TimestampTz | Type::Interval | Type::Bool)
}

/// With a numeric's precision and scale left open.
pub fn unsized_type(kind: &Type) -> Type {
    match kind {
        Type::Numeric(_) => Type::NUMERIC,
        Type::Array(element) => unsized_type(element).array(),
        _ => kind.clone(),
    }
}

impl Binder {
    /// A cast to plain `numeric` keeps a fixed scale where there is one, since that is faster to compute with.
    pub fn cast(&mut self, value: Typed, to: &Type, allowed: Coercion) -> Result<Typed> {
        let from = value.kind.clone();
        if from == *to || *to == Type::Unknown || (from.is(to) && *to == unsized_type(to)) {
            return Ok(value);
        }
        if coercion(&from, to).is_none_or(|needed| needed > allowed) {
            return Err(Error::sql(
                if allowed == Coercion::Explicit { "42846" } else { "42804" },
                format!("cannot cast type {from} to {to}"),
            ));
        }
        match (&from, to) {
            (Type::Unknown, _) => match &value.expr {
                Expr::Placeholder(parameter) => {
                    self.infer(&parameter.id, to).and_then(|value| self.cast(value, to, allowed))
                }
                _ => {
                    // A literal that does not read is an error even where no row would need it.
                    let value = self.cast(value.relabelled(Type::Text), to, Coercion::Explicit)?;
                    if !to.is_reference() && !super::subquery::has_placeholder(&value.expr) {
                        self.constant(&value)?;
                    }
                    Ok(value)
                }
            },
            // A literal such as 1e308 is too long for a numeric, and has stayed text.
            (Type::Numeric(_), Type::Float4 | Type::Float8)
                if let Some((function, [text @ Expr::Literal(ScalarValue::Utf8View(_), _)])) =
                    Function::called_by(&value.expr)
                    && &*function.name == "numeric" =>
            {
                self.cast(Typed { expr: text.clone(), kind: Type::Text }, to, Coercion::Explicit)
            }
            (Type::Record(_), Type::Record(_)) => Err(Error::unsupported("mixing rows of different types")),
            (_, Type::Char) => self
                .cast(value, &Type::Text, allowed)
                .and_then(|text| self.call("left", vec![text, Typed::int(1)]))
                .map(|c| c.relabelled(Type::Char)),
            (Type::Bpchar, _) => self
                .call("rtrim", vec![value.relabelled(Type::Text)])
                .and_then(|text| self.cast(text, to, Coercion::Explicit)),
            (Type::Jsonb, Type::Json) => Ok(value.relabelled(Type::Json)),
            _ if to.is_text() => self.printed(value).map(|text| text.relabelled(to.clone())),
            (_, Type::Array(element)) if from.element().is_some() => {
                if from.element() == Some(element) {
                    return Ok(value.relabelled(to.clone()));
                }
                self.map_elements(value, Vec::new(), |binder, each, _| binder.cast(each, element, allowed))
            }
            _ if let Some(element) = to.element() => {
                let texts = self.call(
                    if matches!(to, Type::Array(_)) { "array()" } else { "vector()" },
                    vec![value.relabelled(Type::Text)],
                )?;
                self.cast(texts, &element.clone().array(), Coercion::Explicit).map(|array| array.relabelled(to.clone()))
            }
            (Type::Numeric(_), Type::Numeric(Some(size))) => self.apply(numeric::fixed(*size), vec![value]),
            (_, Type::Numeric(Some(_))) => {
                self.cast(value, &Type::NUMERIC, allowed).and_then(|value| self.cast(value, to, allowed))
            }
            (Type::Int2 | Type::Int4, _)
                if *to != Type::Bool && (from != Type::Int2 || *to != Type::Int4) && *to != Type::Int8 =>
            {
                let wide = self.cast(value, &Type::Int8, Coercion::Implicit)?;
                self.cast(wide, to, Coercion::Explicit)
            }
            // These cannot fail, and DataFusion sees through them when it prunes.
            (Type::Int2 | Type::Int4, Type::Int4 | Type::Int8)
            | (Type::Int8 | Type::Float4, Type::Float8)
            | (Type::Int8, Type::Float4)
            | (Type::Bool, Type::Int4)
            | (Type::Int4, Type::Bool)
            | (Type::Oid, Type::Int8) => Ok(match value.expr {
                Expr::Literal(literal, _) => Typed::literal(literal.cast_to(&to.arrow())?, to.clone()),
                other => Typed { expr: cast(other, to.arrow()), kind: to.clone() },
            }),
            (Type::Float4, _) if to.is_integer() => {
                self.cast(value, &Type::Float8, allowed).and_then(|value| self.cast(value, to, allowed))
            }
            (Type::Float8 | Type::Numeric(_) | Type::Oid, Type::Int2 | Type::Int4) => {
                self.cast(value, &Type::Int8, allowed).and_then(|wide| self.cast(wide, to, allowed))
            }
            (Type::Jsonb, _) => {
                let wanted = if *to == Type::Bool { Type::Bool } else { Type::NUMERIC };
                let scalar = self
                    .call("scalar()", vec![value, Typed::text(if *to == Type::Bool { "boolean" } else { "number" })])?;
                self.cast(scalar, &wanted, allowed).and_then(|value| self.cast(value, to, allowed))
            }
            _ if from.is_reference() => self.cast(value.relabelled(Type::Oid), to, allowed),
            _ if (to.is_reference() && !from.is_text()) || *to == Type::Xid => {
                self.cast(value, &Type::Oid, Coercion::Explicit).map(|oid| oid.relabelled(to.clone()))
            }
            _ if to.is_reference() => self
                .call(&format!("::{}", to.short_name()), vec![value.relabelled(Type::Text)])
                .map(|oid| oid.relabelled(to.clone())),
            _ => {
                let from = if from.is_text() || from == Type::Json { Type::Text } else { from };
                let function = functions::conversion(&from, to)
                    .ok_or_else(|| Error::unsupported(format!("a cast from {from} to {to}")))?;
                let forgives = self.lenient && from == Type::Text;
                self.apply(if forgives { function.forgiving() } else { function }, vec![value])
            }
        }
    }

    fn printed(&mut self, value: Typed) -> Result<Typed> {
        match &value.kind {
            kind if kind.is_text() || matches!(kind, Type::Json | Type::Jsonb | Type::Uuid | Type::Void) => Ok(value),
            kind if kind.is_reference() => {
                self.call(&format!("{}::", kind.short_name()), vec![value.clone().relabelled(Type::Oid)])
            }
            Type::Bool => self.call("bool::", vec![value]),
            _ => self.output_text(value),
        }
    }

    /// As a client would see it. Only for a boolean is that not the cast to text.
    pub fn output_text(&mut self, value: Typed) -> Result<Typed> {
        match self.printable(value)? {
            text if text.kind.arrow() == Type::Text.arrow() => Ok(text.relabelled(Type::Text)),
            other => self.apply(functions::casts::printed(), vec![other]),
        }
    }

    /// With each `regclass` or the like turned into its object's name.
    pub fn printable(&mut self, value: Typed) -> Result<Typed> {
        match &value.kind {
            Type::Array(element) if element.is_reference() => {
                let texts = self.call(
                    "array_names()",
                    vec![value.clone().relabelled(Type::Oid.array()), Typed::text(element.short_name())],
                );
                texts.map(|texts| texts.relabelled(Type::Text.array()))
            }
            kind if kind.is_reference() => self.printed(value),
            _ => self.settled(value),
        }
    }

    /// Makes text of a literal that nothing has given a type.
    pub fn settled(&mut self, value: Typed) -> Result<Typed> {
        if value.kind == Type::Unknown { self.cast(value, &Type::Text, Coercion::Implicit) } else { Ok(value) }
    }

    /// As `INSERT` converts, and stored exactly as the type is.
    pub fn assign(&mut self, value: Typed, to: &Type) -> Result<Typed> {
        let is_nested = *to == Type::Json && matches!(value.kind, Type::Array(_) | Type::Record(_));
        let value = if is_nested { self.call("to_json", vec![value])? } else { value };
        self.cast(value, to, Coercion::Assignment).and_then(|value| self.represent(value, to))
    }

    /// An implicit cast, after which the value is stored exactly as the type is.
    pub fn represent(&mut self, value: Typed, to: &Type) -> Result<Typed> {
        let value = self.cast(value, to, Coercion::Implicit)?;
        match to {
            _ if value.kind == *to || *to == Type::Unknown => Ok(value),
            Type::Array(element) => {
                self.map_elements(value, Vec::new(), |binder, each, _| binder.represent(each, element))
            }
            Type::Numeric(None) => self.apply(numeric::free(), vec![value]),
            _ => Err(Error::unsupported("mixing rows of different types")),
        }
    }

    /// The type of a `CASE`, a `UNION` or the like.
    pub fn common_type(&self, types: &[&Type], what: &str) -> Result<Type> {
        let mut known = types.iter().copied().filter(|kind| **kind != Type::Unknown);
        let mut common = known.next().unwrap_or(&Type::Text);
        for next in known {
            let implicit = |from, to| coercion(from, to) == Some(Coercion::Implicit);
            if common.category() != next.category() || !(implicit(common, next) || implicit(next, common)) {
                return match self.lenient {
                    true => Ok(Type::Text),
                    false => Err(Error::sql("42804", format!("{what} types {common} and {next} cannot be matched"))),
                };
            }
            if !is_preferred(common) && implicit(common, next) && !implicit(next, common) {
                common = next;
            }
        }
        // A value keeps its own scale, so a fixed one serves only if all have it.
        let scale = |kind: &&Type| match **kind {
            Type::Numeric(size) => size.map(|(_, scale)| scale),
            _ => kind.is_integer().then_some(0),
        };
        Ok(match *common {
            _ if types.iter().all(|kind| *kind == common) => common.clone(),
            Type::Numeric(Some((_, own))) if types.iter().all(|kind| scale(kind) == Some(own)) => {
                Type::Numeric(Some((Type::MAX_PRECISION, own)))
            }
            _ => unsized_type(common),
        })
    }

    pub fn unify(&mut self, values: Vec<Typed>, what: &str) -> Result<(Vec<Typed>, Type)> {
        let is_null = |value: &&Typed| {
            value.kind == Type::Unknown && value.expr.as_literal().is_some_and(|literal| literal.is_null())
        };
        let kind = self.common_type(
            &values.iter().filter(|value| !is_null(value)).map(|value| &value.kind).collect::<Vec<_>>(),
            what,
        )?;
        let allowed = if self.lenient { Coercion::Explicit } else { Coercion::Implicit };
        let converted = values
            .into_iter()
            .map(|value| self.cast(value, &kind, allowed).and_then(|value| self.represent(value, &kind)));
        Ok((converted.collect::<Result<_>>()?, kind))
    }

    /// An array of what `each` makes of an element and of the `others` of its row.
    pub fn map_elements(
        &mut self,
        array: Typed,
        others: Vec<Typed>,
        each: impl FnOnce(&mut Self, Typed, Vec<Typed>) -> Result<Typed>,
    ) -> Result<Typed> {
        let element =
            array.kind.element().ok_or_else(|| Error::sql("42809", format!("{} is not an array", array.kind)))?;
        let types: Vec<_> = [element].into_iter().chain(others.iter().map(|other| &other.kind)).collect();
        let mut columns = types.iter().enumerate().map(|(at, kind)| Typed::column(&at.to_string(), (*kind).clone()));
        let result = each(self, columns.next().unwrap_or(Typed::int(0)), columns.collect())?;
        let function = arrays::mapping(&types, result)?;
        self.apply(function, [vec![array], others].concat())
    }
}
