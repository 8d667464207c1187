//! Comparing and ordering values, also with `IN`, `ANY` and `ALL`.
//!
//! DataFusion compares what is stored. Where PostgreSQL's order is another, as with `1 day` and `24 hours`, it is given
//! a key in place of the value.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Operator, binary_expr, cast, lit};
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

/// Keeps DataFusion from merging a test with those beside it.
pub fn unmerged(test: Expr) -> Expr {
    cast(cast(test, Type::Int2.arrow()), Type::Bool.arrow())
}

/// A long list must not make a deep tree.
fn balanced(mut tests: Vec<Expr>, join: fn(Expr, Expr) -> Expr) -> Option<Expr> {
    if tests.len() < 2 {
        return tests.pop();
    }
    let later = tests.split_off(tests.len() / 2);
    Some(join(balanced(tests, join)?, balanced(later, join)?))
}

/// DataFusion sorts -0 before 0, and puts them in different partitions.
pub fn unsigned_zero(key: Typed) -> Expr {
    match key.kind {
        Type::Float4 => key.expr + lit(0_f32),
        Type::Float8 => key.expr + lit(0_f64),
        _ => key.expr,
    }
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
                if matches!(
                    **element,
                    Type::Numeric(None) | Type::Interval | Type::Json | Type::Jsonb | Type::Float4 | Type::Float8
                ) =>
            {
                self.map_elements(value, Vec::new(), |binder, each, _| binder.inner_key(each))
            }
            Type::Float4 | Type::Float8 if value.expr.as_literal().is_some() => Ok(Typed::literal(
                self.constant(&Typed { expr: unsigned_zero(value.clone()), ..value.clone() })?,
                value.kind,
            )),
            Type::Record(fields) => {
                let key = |at| {
                    self.apply(records::field(&value.kind, at), vec![value.clone()])
                        .and_then(|field| self.inner_key(field))
                };
                let keys = (0..fields.len()).map(key).collect::<Result<_>>().and_then(|keys| self.call("row", keys))?;
                self.apply(records::null_with(keys.kind.clone()), vec![keys, value])
            }
            _ => Ok(value),
        }
    }

    /// For a part of an array or a record.
    fn inner_key(&mut self, value: Typed) -> Result<Typed> {
        self.typed_key(value).map(|key| Typed { kind: key.kind.clone(), expr: unsigned_zero(key) })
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
        // DataFusion would make a join of it in which NULLs match, and then mix that up with the joins beside it.
        if op == Operator::IsNotDistinctFrom && keys.iter().all(|key| key.expr.any_column_refs()) {
            let mut row = |key: Typed| self.call("row", vec![Typed { expr: unsigned_zero(key.clone()), ..key }]);
            return Ok(row(keys.remove(0))?.expr.eq(row(keys.remove(0))?.expr));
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
            let mut keys = values.into_iter().map(|value| self.typed_key(value)).collect::<Result<Vec<_>>>()?;
            let value = keys.remove(0);
            // DataFusion's lists take no account of NULLs in them, nor of -0.
            let is_zero =
                |key: &ScalarValue| matches!(key, ScalarValue::Float32(Some(0.0)) | ScalarValue::Float64(Some(0.0)));
            let (listed, apart): (Vec<_>, Vec<_>) = keys
                .into_iter()
                .map(|key| key.expr)
                .partition(|key| key.as_literal().is_some_and(|key| !key.is_null() && !is_zero(key)));
            let mut tests = Vec::new();
            for key in apart {
                let test = self.again(&value)?.expr.eq(key.clone());
                tests.push(if key.as_literal().is_some_and(ScalarValue::is_null) {
                    lit(ScalarValue::Boolean(None))
                } else {
                    unmerged(test)
                });
            }
            tests.extend((!listed.is_empty()).then(|| value.expr.in_list(listed, false)));
            return Ok(any(tests));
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
