//! Literals, parameters, and the names of types.

use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::{self, ArrayElemTypeDef, CharacterLength, ExactNumberInfo, TimezoneInfo, Value};
use logmill_values::time::{Interval, Unit};

use super::{Binder, Coercion, Typed};
use crate::statement::Name;
use crate::{Error, ErrorKind, Result, Type};

const MAX_PARAMETERS: usize = u16::MAX as usize;
/// PostgreSQL's types that logmill does not have.
const OTHER_TYPES: &str = "aclitem bit box cid cidr circle daterange inet int4range int8range jsonpath line lseg macaddr \
    macaddr8 money numrange path pg_lsn point polygon record regcollation regconfig regdictionary regoper regoperator \
    regprocedure tid timetz tsquery tsrange tstzrange tsvector varbit xid8 xml";

impl Binder {
    pub(super) fn literal(&mut self, value: &Value) -> Result<Typed> {
        let unknown = |text: Option<&String>| Typed::literal(ScalarValue::Utf8View(text.cloned()), Type::Unknown);
        Ok(match value {
            Value::Number(digits, _) => match digits.replace('_', "") {
                digits if let Ok(small) = digits.parse::<i32>() => Typed::int(small),
                digits if let Ok(large) = digits.parse::<i64>() => Typed::literal(large.into(), Type::Int8),
                digits => self.cast(Typed::text(&digits), &Type::NUMERIC, Coercion::Explicit)?,
            },
            Value::SingleQuotedString(text)
            | Value::EscapedStringLiteral(text)
            | Value::UnicodeStringLiteral(text)
            | Value::NationalStringLiteral(text) => unknown(Some(text)),
            Value::DollarQuotedString(quoted) => unknown(Some(&quoted.value)),
            Value::Boolean(value) => Typed::literal((*value).into(), Type::Bool),
            Value::Null => unknown(None),
            Value::Placeholder(name) => self.parameter(name)?,
            other => return Err(Error::unsupported(format!("the literal {other}"))),
        })
    }

    fn parameter(&mut self, name: &str) -> Result<Typed> {
        let missing = || Error::sql("42P02", format!("there is no parameter {name}"));
        if !self.source.is_statement() {
            return self.lookup(None, name)?.ok_or_else(missing);
        }
        let at = parameter_index(name).ok_or_else(missing)?;
        let Some(values) = &self.parameters.values else {
            self.parameters.types.resize(self.parameters.types.len().max(at + 1), Type::Unknown);
            return Ok(Typed::placeholder(name.to_owned(), self.parameters.types[at].clone()));
        };
        let text = Typed::literal(ScalarValue::Utf8View(values.get(at).ok_or_else(missing)?.clone()), Type::Unknown);
        self.cast(text, &self.parameters.types.get(at).cloned().unwrap_or(Type::Unknown), Coercion::Explicit)
    }

    /// The first use of a parameter that needs a type gives it that one.
    pub(super) fn infer(&mut self, name: &str, kind: &Type) -> Result<Typed> {
        let kind = super::cast::unsized_type(kind);
        let slot = parameter_index(name)
            .and_then(|at| self.parameters.types.get_mut(at))
            .ok_or_else(|| Error::internal(name))?;
        if *slot == Type::Unknown {
            *slot = kind;
        }
        Ok(Typed::placeholder(name.to_owned(), slot.clone()))
    }

    pub(super) fn interval(&mut self, written: &ast::Interval) -> Result<Typed> {
        let text = self.expression(&written.value)?;
        let unit = |field: &Option<ast::DateTimeField>| {
            field.as_ref().map(|field| Unit::parse(&field.to_string())).transpose()
        };
        let (leading, last) = (unit(&written.leading_field)?, unit(&written.last_field)?);
        super::refuse(
            written.leading_precision.or(written.fractional_seconds_precision).is_some(),
            "an interval with a precision",
        )?;
        let text = self.cast(text, &Type::Text, Coercion::Explicit)?;
        let (Some(unit), Some(text)) =
            (last.or(leading), self.constant(&text)?.try_as_str().flatten().map(str::to_owned))
        else {
            return self.cast(text.relabelled(Type::Unknown), &Type::Interval, Coercion::Explicit);
        };
        let interval = Interval::parse_fields(&text, leading.filter(|_| last.is_some()), unit)?;
        Ok(Typed::literal(
            ScalarValue::IntervalMonthDayNano(Some(crate::functions::kinds::stored_interval(interval)?)),
            Type::Interval,
        ))
    }
}

fn parameter_index(name: &str) -> Option<usize> {
    name.strip_prefix('$')?.parse::<usize>().ok()?.checked_sub(1).filter(|&at| at < MAX_PARAMETERS)
}

/// The type, and the length or the digits of a second that a cast to it keeps.
pub fn written_type(written: &ast::DataType) -> Result<(Type, Option<i32>)> {
    use ast::DataType::*;
    let length = |length: &Option<CharacterLength>| match length {
        Some(CharacterLength::IntegerLength { length, .. }) => Some(*length),
        _ => None,
    };
    let (kind, size) = match written {
        Bool | Boolean => (Type::Bool, None),
        SmallInt(_) | Int2(_) | TinyInt(_) => (Type::Int2, None),
        Int(_) | Int4(_) | Integer(_) => (Type::Int4, None),
        BigInt(_) | Int8(_) => (Type::Int8, None),
        Real | Float4 | Float(ExactNumberInfo::Precision(..=24)) => (Type::Float4, None),
        Float(_) | Float8 | Double(_) | DoublePrecision => (Type::Float8, None),
        Numeric(size) | Decimal(size) | Dec(size) => match *size {
            ExactNumberInfo::None => (Type::NUMERIC, None),
            ExactNumberInfo::Precision(precision) => (fixed(precision, 0)?, None),
            ExactNumberInfo::PrecisionAndScale(precision, scale) => (fixed(precision, scale)?, None),
        },
        Text | String(_) => (Type::Text, None),
        Varchar(size) | CharacterVarying(size) | CharVarying(size) => (Type::Varchar, length(size)),
        // A longer one would need its padding.
        Char(size) | Character(size) if length(size).is_none_or(|length| length == 1) => (Type::Bpchar, Some(1)),
        Bytea => (Type::Bytea, None),
        Date => (Type::Date, None),
        Time(digits, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => (Type::Time, *digits),
        Timestamp(digits, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone) => (Type::TimestampTz, *digits),
        Timestamp(digits, _) => (Type::Timestamp, *digits),
        Interval { fields: None, precision } => (Type::Interval, *precision),
        JSON => (Type::Json, None),
        JSONB => (Type::Jsonb, None),
        Uuid => (Type::Uuid, None),
        Regclass => (Type::RegClass, None),
        Array(ArrayElemTypeDef::SquareBracket(element, _)) => match written_type(element)? {
            (Type::Array(_), _) | (_, Some(_)) => return Err(Error::unsupported(format!("the type {written}"))),
            (element, None) => (element.array(), None),
        },
        Custom(name, modifiers) if modifiers.is_empty() => match Name::of(name)?.name {
            name if let Some(kind) = Type::named(&name) => (kind, None),
            name if OTHER_TYPES.split_whitespace().any(|other| other == name) => {
                return Err(Error::unsupported(format!("the type {name}")));
            }
            name => return Err(Error::new(ErrorKind::UndefinedObject, format!("type \"{name}\" does not exist"))),
        },
        _ => return Err(Error::unsupported(format!("the type {written}"))),
    };
    Ok((kind, size.map(|size| size.try_into().unwrap_or(i32::MAX))))
}

fn fixed(precision: u64, scale: i64) -> Result<Type> {
    match (1..=Type::MAX_PRECISION.into()).contains(&precision) && (0..=precision as i64).contains(&scale) {
        true => Ok(Type::Numeric(Some((precision as u8, scale as u8)))),
        false => Err(Error::unsupported("a numeric that does not have 1 to 38 digits with the scale among them")),
    }
}
