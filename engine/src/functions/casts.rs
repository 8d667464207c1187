//! The single steps from one type to another. The binder puts casts together from them.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, StringViewBuilder};
use datafusion::arrow::datatypes::{Decimal128Type, Int64Type};
use logmill_values::time::Context;
use logmill_values::{Error as Fault, json, scalar};

use super::kinds::*;
use super::numbers::checked;
use super::{Call, Function, Nature, Table};
use crate::codec::Printer;
use crate::{Error, Type};

/// The digits of the greatest bigint.
const BIGINT_DIGITS: u8 = 19;

pub fn add(table: &mut Table) {
    let widen = |call: &Call| call.arrays[0].as_primitive::<Int64Type>().unary::<_, Decimal128Type>(i128::from);
    let exact =
        Function::new("numeric", i128::kind(), move |call| Ok(Arc::new(widen(call)))).of_nature(Nature::Monotonic);
    table.add("::", vec![Type::Int8], super::numeric::sized(exact, (BIGINT_DIGITS, 0)));
    let now = |call: &Call| Context { zone: call.zone().clone(), now: call.caller.transaction_start };
    let bigint = |value: Option<i64>| value.ok_or_else(|| Fault::out_of_range("bigint"));
    functions! { table, call, out;
        "bool ::"(text: Text) -> bool = scalar::parse_bool(text)?;
        "int2 ::"(text: Text) -> i16 = scalar::parse_integer::<i16>(text)?;
        "int4 ::"(text: Text) -> i32 = scalar::parse_integer::<i32>(text)?;
        "int8 ::"(text: Text) -> i64 = scalar::parse_integer::<i64>(text)?;
        "float4 ::"(text: Text) -> f32 = scalar::parse_f32(text)?;
        "float8 ::"(text: Text) -> f64 = scalar::parse_f64(text)?;
        "numeric ::"(text: Text) -> Numeric = Numeric::parse(text)?;
        "oid ::"(text: Text) -> u32 = oid(scalar::parse_integer::<i64>(text)?)?;
        "bytea ::"(text: Text) -> Bytea = scalar::parse_bytea(text)?;
        "uuid ::"(text: Text) -> Uuid = scalar::parse_uuid(text)?;
        "void ::"(_text: Text) -> Void = "";
        "json ::"(text: Text) -> Json = json::validate(text).map(|()| text)?;
        "jsonb ::"(text: Text) -> Jsonb = out.bytes(|out| json::normalize(text, out))?;
        "date ::"(text: Text) -> Date = Date::parse(text, &now(call))?;
        "time ::"(text: Text) -> Time = Time::parse(text, &now(call))?;
        "timestamp ::"(text: Text) -> Timestamp = Timestamp::parse(text, &now(call))?;
        "timestamptz ::"(text: Text) -> TimestampTz = TimestampTz::parse(text, &now(call))?;
        "interval ::"(text: Text) -> Interval = Interval::parse(text)?;

        "int2 ::"(a: i64) -> i16 = i16::try_from(a).map_err(|_| Fault::out_of_range("smallint"))?;
        Monotonic "int4 ::"(a: i64) -> i32 = i32::try_from(a).map_err(|_| Fault::out_of_range("integer"))?;
        "oid ::"(a: i64) -> u32 = oid(a)?;
        Monotonic "int8 ::"(a: f64) -> i64 = bigint(Some(a.round_ties_even()).filter(|a| (i64::MIN as f64..i64::MAX as f64).contains(a)).map(|a| a as i64))?;
        Monotonic "int8 ::"(a: Numeric) -> i64 = bigint(a.to_i64())?;
        "float4 ::"(a: f64) -> f32 = checked(a as f32, [a, 0.0], a == 0.0)?;
        "float4 ::"(a: Numeric) -> f32 = scalar::parse_f32(&a.to_string())?;
        Monotonic "float8 ::"(a: Numeric) -> f64 = a.to_f64();
        "numeric ::"(a: f32) -> Numeric = Numeric::from_f32(a)?;
        Monotonic "numeric ::"(a: f64) -> Numeric = Numeric::from_f64(a)?;

        Monotonic "timestamp ::"(a: Date) -> Timestamp = a.timestamp()?;
        Monotonic "timestamptz ::"(a: Date) -> TimestampTz = call.zone().instant(a.timestamp()?)?;
        Monotonic "date ::"(a: Timestamp) -> Date = a.date();
        "time ::"(a: Timestamp) -> Time = a.time();
        Monotonic "timestamptz ::"(a: Timestamp) -> TimestampTz = call.zone().instant(a)?;
        Monotonic "date ::"(a: TimestampTz) -> Date = call.zone().local(a)?.date();
        "time ::"(a: TimestampTz) -> Time = call.zone().local(a)?.time();
        Monotonic "timestamp ::"(a: TimestampTz) -> Timestamp = call.zone().local(a)?;
        "interval ::"(a: Time) -> Interval = a.interval();
        "time ::"(a: Interval) -> Time = a.time();

        "bool::"(a: bool) -> Text = if a { "true" } else { "false" };
        "array()"(text: Text) -> List<Text> = scalar::array::parse(text)?;
        "vector()"(text: Text) -> List<Text> = text.split_whitespace().collect::<Vec<_>>();
        "scalar()"(value: Jsonb, wanted: Text) -> Text = match json::type_of(value) {
            found if found == wanted => value,
            found => Err(Error::sql("22023", format!("cannot cast jsonb {found} to a {wanted}")))?,
        };
        "sized()"(text: Text, length: i32) -> Text = logmill_values::text::left(text, length);
        "sized()"(a: Time, digits: i32) -> Time = a.round(digits as u32);
        Monotonic "sized()"(a: Timestamp, digits: i32) -> Timestamp = a.round(digits as u32);
        Monotonic "sized()"(a: TimestampTz, digits: i32) -> TimestampTz = a.round(digits as u32);
        "sized()"(a: Interval, digits: i32) -> Interval = a.round(digits as u32);
    }
    // A type's name is a call of its cast, which has more ways than these.
    table.overloads.retain(|name, _| Type::named(name).is_none());
}

/// PostgreSQL also takes an OID that was printed with a sign.
fn oid(number: i64) -> Result<u32, Fault> {
    (i64::from(i32::MIN)..=u32::MAX.into())
        .contains(&number)
        .then_some(number as u32)
        .ok_or_else(|| Fault::out_of_range("OID"))
}

/// A value's text as a client gets it.
pub fn printed() -> Function {
    Function::new("text", Type::Text, |call| {
        let (printer, out) = (Printer::new(&call.arrays[0], &call.types[0], call.zone())?, &mut Scratch::default());
        let mut builder = StringViewBuilder::with_capacity(call.rows);
        for row in 0..call.rows {
            Put::<Text>::put(
                (!printer.is_null(row)).then(|| out.bytes(|out| printer.write(row, out))).transpose()?,
                &mut builder,
            )?;
        }
        Ok(Arc::new(builder.finish()))
    })
}
