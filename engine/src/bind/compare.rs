//! Comparing and ordering values, also with `IN`, `ANY` and `ALL`.
//!
//! DataFusion compares what is stored. Where PostgreSQL's order is another, as with `1 day` and `24 hours`, it is given
//! a key in place of the value.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Operator, binary_expr, lit};
use datafusion::sql::sqlparser::ast;

use super::call::no_function;
use super::{Binder, Coercion, Typed};
use crate::functions::{numeric, records};
use crate::{Error, Result, Type};

pub fn comparison(symbol: &str) -> Option<Operator> {
    Some(match symbol {
        "=" => Operator::Eq,
        "<>" | "!=" => Operator::NotEq,
        "<" => Operator::Lt,
        "<=" => Operator::LtEq,
        ">" => Operator::Gt,
        ">=" => Operator::GtEq,
        _ => return None,
    })
}

pub fn all(tests: Vec<Expr>) -> Expr {
    balanced(tests, Expr::and).unwrap_or(lit(true))
}

fn any(tests: Vec<Expr>) -> Expr {
    balanced(tests, Expr::or).unwrap_or(lit(false))
}

/// A long list must not make a deep tree.
fn balanced(mut tests: Vec<Expr>, join: fn(Expr, Expr) -> Expr) -> Option<Expr> {
    if tests.len() < 2 {
        return tests.pop();
    }
    let later = tests.split_off(tests.len() / 2);
    Some(join(balanced(tests, join)?, balanced(later, join)?))
}

impl Binder {
    /// Equal exactly where the values are.
    pub fn key(&mut self, value: Typed) -> Result<Expr> {
        Ok(self.typed_key(value)?.expr)
    }

    pub fn typed_key(&mut self, value: Typed) -> Result<Typed> {
        let value = self.settled(value)?;
        match &value.kind {
            Type::Json => Err(Error::sql("42883", "could not identify an equality operator for type json")),
            Type::Numeric(None) | Type::Interval | Type::Jsonb => self.call("key()", vec![value]),
            Type::Array(element)
                if matches!(**element, Type::Numeric(None) | Type::Interval | Type::Json | Type::Jsonb) =>
            {
                self.map_elements(value, Vec::new(), |binder, each, _| binder.typed_key(each))
            }
            Type::Record(fields) => {
                let key = |at| {
                    self.apply(records::field(&value.kind, at), vec![value.clone()])
                        .and_then(|field| self.typed_key(field))
                };
                (0..fields.len()).map(key).collect::<Result<_>>().and_then(|keys| self.call("row", keys))
            }
            _ => Ok(value),
        }
    }

    /// Ordered as the values are.
    pub fn ordering_key(&mut self, value: Typed) -> Result<Typed> {
        super::refuse(value.kind.element().unwrap_or(&value.kind) == &Type::Jsonb, "ordering jsonb values")?;
        self.typed_key(value)
    }

    pub fn compare(&mut self, left: Typed, op: Operator, right: Typed) -> Result<Expr> {
        let is_order = !matches!(op, Operator::Eq | Operator::NotEq | Operator::IsNotDistinctFrom);
        let both = self.comparable(vec![left, right], op)?.into_iter();
        let mut keys = both
            .map(|value| if is_order { self.ordering_key(value) } else { self.typed_key(value) })
            .collect::<Result<Vec<_>>>()?;
        if is_order && keys[0].kind.arrow().is_nested() {
            keys = vec![self.apply(records::comparison(), keys)?, Typed::int(0)];
        }
        Ok(binary_expr(keys.remove(0).expr, op, keys.remove(0).expr))
    }

    /// Gives the values one type. Where it can, it converts the literals and leaves a column as it is, which keeps
    /// the column's statistics in use.
    pub fn comparable(&mut self, values: Vec<Typed>, op: Operator) -> Result<Vec<Typed>> {
        let types: Vec<_> = values.iter().map(|value| &value.kind).collect();
        let was_lenient = std::mem::take(&mut self.lenient);
        let common = self.common_type(&types, "");
        self.lenient = was_lenient;
        let kind = match common {
            Err(_) if types.iter().all(|kind| kind.is_text() || **kind == Type::Unknown) => Type::Text,
            // In a log, a number or a time may have come as text.
            Err(_) if self.lenient => {
                let other = types
                    .iter()
                    .find(|kind| !kind.is_text() && ***kind != Type::Unknown)
                    .filter(|_| types.iter().any(|kind| kind.is_text()));
                other.map_or(Type::Text, |kind| if kind.is_number() { Type::NUMERIC } else { (*kind).clone() })
            }
            Err(_) => {
                return Err(no_function(
                    &op.to_string().replace("!=", "<>").replace("IS NOT DISTINCT FROM", "="),
                    &values[..2],
                ));
            }
            Ok(Type::Float4) if types.iter().any(|kind| !matches!(kind, Type::Float4 | Type::Unknown)) => Type::Float8,
            Ok(Type::Char | Type::Name | Type::Varchar) => Type::Text,
            Ok(kind) if kind.is_reference() && !types.contains(&&Type::Unknown) => Type::Oid,
            Ok(kind) => super::cast::unsized_type(&kind),
        };
        let own = values
            .iter()
            .find(|value| value.expr.as_literal().is_none() && value.kind != Type::Unknown)
            .map(|value| value.kind.clone());
        let allowed = if self.lenient { Coercion::Explicit } else { Coercion::Implicit };
        let cast = values.iter().map(|value| self.cast(value.clone(), &kind, allowed)).collect::<Result<Vec<_>>>()?;
        if self.lenient
            && kind != Type::Text
            && cast.iter().zip(&values).any(|(new, old)| is_null(new) && !is_null(old))
        {
            return values.into_iter().map(|value| self.cast(value, &Type::Text, allowed)).collect();
        }
        if let Some(own) = own.filter(|own| {
            *own != kind
                && (own.is_integer() || matches!(own, Type::Numeric(Some(_))))
                && (kind.is_integer() || kind == Type::NUMERIC)
        }) {
            let narrowed = |(old, new): (&Typed, &Typed)| {
                if old.kind == own { Some(old.clone()) } else { self.narrowed(new, &own) }
            };
            if let Some(values) = values.iter().zip(&cast).map(narrowed).collect() {
                return Ok(values);
            }
        }
        let scales =
            cast.iter().map(|value| if let Type::Numeric(Some((_, scale))) = value.kind { Some(scale) } else { None });
        let kind = match scales.collect::<Option<Vec<_>>>().and_then(|scales| scales.into_iter().max()) {
            Some(scale) if scale <= numeric::MAX_FIXED_SCALE => Type::Numeric(Some((Type::MAX_PRECISION, scale))),
            _ if cast.iter().all(|value| value.kind == cast[0].kind) => return Ok(cast),
            _ => kind,
        };
        cast.into_iter().map(|value| self.represent(value, &kind)).collect()
    }

    /// A literal as a value of another number type, if that holds it exactly.
    fn narrowed(&mut self, literal: &Typed, to: &Type) -> Option<Typed> {
        literal.expr.as_literal()?;
        let narrow = self
            .cast(literal.clone(), to, Coercion::Assignment)
            .ok()
            .filter(|narrow| narrow.expr.as_literal().is_some())?;
        let [a, b] = [literal, &narrow]
            .map(|each| self.represent(each.clone(), &Type::NUMERIC).and_then(|each| self.key(each)).ok());
        (a == b).then_some(narrow)
    }

    pub(super) fn compare_rows(&mut self, left: Vec<Typed>, op: Operator, right: Vec<Typed>) -> Result<Expr> {
        if left.len() != right.len() {
            return Err(Error::syntax("unequal number of entries in row expressions"));
        }
        let mut pairs = left.into_iter().zip(right);
        let strict = match op {
            Operator::Lt | Operator::LtEq => Operator::Lt,
            Operator::Gt | Operator::GtEq => Operator::Gt,
            _ => {
                let tests = pairs.map(|(a, b)| self.compare(a, op, b)).collect::<Result<_>>()?;
                return Ok(if op == Operator::NotEq { any(tests) } else { all(tests) });
            }
        };
        super::refuse(pairs.len() > 64, "ordering rows of more than 64 values")?;
        let last = pairs.next_back().map_or(Ok(lit(false)), |(a, b)| self.compare(a, op, b))?;
        pairs.try_rfold(last, |rest, (a, b)| {
            let (a_again, b_again) = (self.again(&a)?, self.again(&b)?);
            Ok(self.compare(a, strict, b)?.or(self.compare(a_again, Operator::Eq, b_again)?.and(rest)))
        })
    }

    pub(super) fn in_list(&mut self, value: Vec<Typed>, list: Vec<Vec<Typed>>) -> Result<Expr> {
        if value.len() == 1 && list.iter().all(|item| item.len() == 1) {
            let values =
                self.comparable(value.into_iter().chain(list.into_iter().flatten()).collect(), Operator::Eq)?;
            let mut keys = values.into_iter().map(|value| self.key(value)).collect::<Result<Vec<_>>>()?;
            // DataFusion's rewrites of lists take no account of NULLs in them.
            let nulls = keys.extract_if(1.., |key| key.as_literal().is_some_and(ScalarValue::is_null)).count();
            let (value, unknown) = (keys.remove(0), (nulls > 0).then(|| lit(ScalarValue::Boolean(None))));
            return Ok(any((!keys.is_empty())
                .then(|| value.in_list(keys, false))
                .into_iter()
                .chain(unknown)
                .collect()));
        }
        let test = |item| {
            value
                .iter()
                .map(|part| self.again(part))
                .collect::<Result<_>>()
                .and_then(|value| self.compare_rows(value, Operator::Eq, item))
        };
        list.into_iter().map(test).collect::<Result<_>>().map(any)
    }

    /// `left symbol ANY (right)`, or `ALL` if `every`.
    pub(super) fn quantified(
        &mut self,
        left: &ast::Expr,
        symbol: &str,
        every: bool,
        mut right: &ast::Expr,
    ) -> Result<Expr> {
        while let ast::Expr::Nested(inner) = right {
            right = inner;
        }
        if let ast::Expr::Subquery(query) = right {
            return self.row(left).and_then(|left| self.any_of_query(left, symbol, every, query));
        }
        let (mut left, mut array) = (self.expression(left)?, self.expression(right)?);
        if array.kind == Type::Unknown {
            left = self.settled(left)?;
            array = self.cast(array, &super::cast::unsized_type(&left.kind).array(), Coercion::Implicit)?;
        }
        let element = array
            .kind
            .element()
            .cloned()
            .ok_or_else(|| Error::sql("42809", "op ANY/ALL (array) requires array on right side"))?;
        match array.expr.as_literal() {
            Some(ScalarValue::List(list))
                if !is_null(&array) && !list.value(0).is_empty() && is_membership(symbol, every) =>
            {
                let elements = list.value(0);
                let item = |at| Ok(vec![Typed::literal(ScalarValue::try_from_array(&elements, at)?, element.clone())]);
                let test = self.in_list(vec![left], (0..elements.len()).map(item).collect::<Result<_>>()?)?;
                Ok(if every { !test } else { test })
            }
            _ => {
                let left = if left.kind == Type::Unknown {
                    self.cast(left, &super::cast::unsized_type(&element), Coercion::Implicit)?
                } else {
                    left
                };
                self.any_element(array, vec![left], every, |binder, each, mut left| {
                    binder.operator(symbol, vec![left.remove(0), each])
                })
            }
        }
    }

    pub(super) fn any_element(
        &mut self,
        array: Typed,
        others: Vec<Typed>,
        every: bool,
        test: impl FnOnce(&mut Self, Typed, Vec<Typed>) -> Result<Typed>,
    ) -> Result<Expr> {
        let tests = self.map_elements(array, others, test)?;
        Ok(self.call("any()", vec![tests, Typed::bool(lit(every))])?.expr)
    }
}

/// Whether it is `IN`, or `NOT IN` if `every`.
pub fn is_membership(symbol: &str, every: bool) -> bool {
    comparison(symbol) == Some(if every { Operator::NotEq } else { Operator::Eq })
}

fn is_null(value: &Typed) -> bool {
    value.expr.as_literal().is_some_and(ScalarValue::is_null)
}
