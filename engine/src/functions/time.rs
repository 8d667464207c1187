//! Dates, times and intervals, in the session's zone.

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::TimestampMicrosecondType;
use logmill_values::time::{Pattern, Unit, Zone};

use super::kinds::*;
use super::numeric::sized;
use super::{Call, Function, Nature, Table};
use crate::bind::{Binder, Typed};
use crate::{Error, Result, Type};

impl Compile for Unit {
    fn compile(text: &str) -> Result<Unit> {
        Ok(Unit::parse(text)?)
    }
}

impl Compile for Zone {
    fn compile(text: &str) -> Result<Zone> {
        Ok(Zone::of_argument(text)?)
    }
}

impl Compile for Pattern {
    fn compile(text: &str) -> Result<Pattern> {
        // PostgreSQL would make nonsense of it, with no error.
        match ["%Y", "%m", "%d", "%H"].iter().any(|part| text.contains(part)) {
            true => Err(Error::unsupported("a strftime pattern, as opposed to one such as 'YYYY-MM-DD HH24',")),
            false => Ok(Pattern::new(text)),
        }
    }
}

pub fn add(table: &mut Table) {
    for kind in [Type::Date, Type::Time, Type::Timestamp, Type::TimestampTz, Type::Interval] {
        table.add_typed_rule("extract date_part", &[Type::Text, kind], extract);
    }
    table.add_rule("date_trunc", even_steps);
    functions! { table, call, out;
        Monotonic "+"(a: Date, days: i32) -> Date = a.plus_days(days.into())?;
        Monotonic "-"(a: Date, days: i32) -> Date = a.minus_days(days.into())?;
        Monotonic "-"(a: Date, b: Date) -> i32 = a.since(b)?;
        "+"(a: Date, b: Time) -> Timestamp = a.at(b)?;
        "+"(a: Time, b: Interval) -> Time = a.plus(b);
        "-"(a: Time, b: Interval) -> Time = a.minus(b);
        "-"(a: Time, b: Time) -> Interval = a.since(b);
        Monotonic "+"(a: Timestamp, b: Interval) -> Timestamp = a.plus(b)?;
        Monotonic "-"(a: Timestamp, b: Interval) -> Timestamp = a.minus(b)?;
        Monotonic "-"(a: Timestamp, b: Timestamp) -> Interval = a.since(b)?;
        Monotonic "+"(a: TimestampTz, b: Interval) -> TimestampTz = a.plus(b, call.zone())?;
        Monotonic "-"(a: TimestampTz, b: Interval) -> TimestampTz = a.minus(b, call.zone())?;
        Monotonic "-"(a: TimestampTz, b: TimestampTz) -> Interval = a.since(b)?;
        "+"(a: Interval, b: Interval) -> Interval = a.plus(b)?;
        "-"(a: Interval, b: Interval) -> Interval = a.minus(b)?;
        "-"(a: Interval) -> Interval = a.negate()?;
        "*"(a: Interval, factor: f64) -> Interval = a.times(factor)?;
        "/"(a: Interval, divisor: f64) -> Interval = a.divided_by(divisor)?;
        Monotonic "key()"(a: Interval) -> i128 = a.span();
        "interval_part()"(a: Interval, part: i32) -> i64 = [a.months.into(), a.days.into(), a.micros][part as usize];
        "interval()"(months: i64, days: i64, micros: i64) -> Interval = {
            let [months, days] = [months, days].map(|part| i32::try_from(part).map_err(|_| Error::sql("22008", "interval out of range")));
            Interval { months: months?, days: days?, micros }
        };
        "justify_hours"(a: Interval) -> Interval = a.justify_hours()?;
        "justify_days"(a: Interval) -> Interval = a.justify_days()?;
        "justify_interval"(a: Interval) -> Interval = a.justify()?;
        "age"(a: Timestamp, b: Timestamp) -> Interval = a.age(b)?;
        "age"(a: TimestampTz, b: TimestampTz) -> Interval = a.age(b, call.zone())?;
        "isfinite"(a: Date) -> bool = a.is_finite();
        "isfinite"(a: Timestamp) -> bool = a.is_finite();
        "isfinite"(a: TimestampTz) -> bool = a.is_finite();

        Monotonic "date_trunc"(unit: Compiled<Unit>, a: Timestamp) -> Timestamp = a.trunc(*unit)?;
        Monotonic "date_trunc"(unit: Compiled<Unit>, a: TimestampTz) -> TimestampTz = a.trunc(*unit, call.zone())?;
        Monotonic "date_trunc"(unit: Compiled<Unit>, a: TimestampTz, zone: Compiled<Zone>) -> TimestampTz = a.trunc(*unit, zone)?;
        "date_trunc"(unit: Compiled<Unit>, a: Interval) -> Interval = a.trunc(*unit)?;
        Monotonic "date_bin"(stride: Interval, a: Timestamp, origin: Timestamp) -> Timestamp = a.bin(stride, origin)?;
        Monotonic "date_bin"(stride: Interval, a: TimestampTz, origin: TimestampTz) -> TimestampTz = a.bin(stride, origin)?;
        Monotonic "timezone"(zone: Compiled<Zone>, a: TimestampTz) -> Timestamp = zone.local(a)?;
        Monotonic "timezone"(zone: Compiled<Zone>, a: Timestamp) -> TimestampTz = zone.instant(a)?;
        Monotonic "timezone"(offset: Interval, a: TimestampTz) -> Timestamp = Zone::of_interval(offset)?.local(a)?;
        Monotonic "timezone"(offset: Interval, a: Timestamp) -> TimestampTz = Zone::of_interval(offset)?.instant(a)?;

        "make_date"(year: i32, month: i32, day: i32) -> Date = Date::make(year, month, day)?;
        "make_time"(hour: i32, minute: i32, second: f64) -> Time = Time::make(hour, minute, second)?;
        "make_timestamp"(year: i32, month: i32, day: i32, hour: i32, minute: i32, second: f64) -> Timestamp = Timestamp::make(year, month, day, hour, minute, second)?;
        "make_interval"(years: i32, months: i32, weeks: i32, days: i32, hours: i32, minutes: i32, seconds: f64) -> Interval = Interval::make(years, months, weeks, days, hours, minutes, seconds)?;
        Monotonic "to_timestamp"(seconds: f64) -> TimestampTz = TimestampTz::from_epoch(seconds)?;
        "to_timestamp"(text: Text, pattern: Compiled<Pattern>) -> TimestampTz = pattern.parse_timestamp(text, call.zone())?;
        "to_date"(text: Text, pattern: Compiled<Pattern>) -> Date = pattern.parse_date(text)?;
        "to_char"(a: Timestamp, pattern: Compiled<Pattern>) -> Text = shown(out, |out| pattern.format_timestamp(a, out))?;
        "to_char"(a: TimestampTz, pattern: Compiled<Pattern>) -> Text = shown(out, |out| pattern.format_timestamptz(a, call.zone(), out))?;
        "to_char"(a: Interval, pattern: Compiled<Pattern>) -> Text = shown(out, |out| pattern.format_interval(a, out))?;

        Session "now transaction_timestamp current_timestamp"() -> TimestampTz = call.caller.transaction_start;
        Session "statement_timestamp"() -> TimestampTz = call.caller.statement_start;
        Volatile "clock_timestamp"() -> TimestampTz = crate::session::now();
    }
}

/// NULL where `write` says that there is nothing to show.
fn shown(out: &mut Scratch, write: impl FnOnce(&mut Vec<u8>) -> logmill_values::Result<bool>) -> Result<Option<&str>> {
    let mut is_shown = false;
    let text = out.bytes(|out| write(out).map(|shown| is_shown = shown))?;
    Ok(is_shown.then_some(text))
}

/// `extract` gives an exact numeric, and `date_part` a double.
fn extract(binder: &mut Binder, name: &str, arguments: &[Typed]) -> Result<Option<Typed>> {
    let mut value = arguments[1].clone();
    if name == "date_part" && value.kind == Type::Date {
        value = binder.cast(value, &Type::Timestamp, crate::bind::Coercion::Implicit)?;
    }
    let written = binder.constant(&arguments[0])?;
    let unit = Unit::parse(written.try_as_str().flatten().unwrap_or("epoch"))?;
    let scale = if value.kind == Type::Date { unit.scale_of_date() } else { unit.scale() } as u8;
    let name_with_unit = format!("{name} {unit:?}").to_lowercase();
    let function = match value.kind {
        _ if written.is_null() && binder.parameters.values.is_some() => {
            return Typed::null(&if name == "extract" { Type::NUMERIC } else { Type::Float8 }).map(Some);
        }
        Type::Date => part::<Date>(&name_with_unit, scale, move |a, _| {
            Ok(a.extract(unit)?.map(|digits| if scale == unit.scale() as u8 { digits } else { digits / 1_000_000 }))
        }),
        Type::Time => part::<Time>(&name_with_unit, scale, move |a, _| a.extract(unit)),
        Type::Timestamp => part::<Timestamp>(&name_with_unit, scale, move |a, _| a.extract(unit)),
        Type::TimestampTz => part::<TimestampTz>(&name_with_unit, scale, move |a, call| a.extract(unit, call.zone())),
        _ => part::<Interval>(&name_with_unit, scale, move |a, _| a.extract(unit)),
    };
    let nature = if matches!(unit, Unit::Epoch | Unit::Year) { Nature::Monotonic } else { Nature::Plain };
    binder.apply(function.of_nature(nature), vec![value]).map(Some)
}

fn part<K: Input + 'static>(
    name: &str,
    scale: u8,
    digits: impl Fn(K::Value<'_>, &Call) -> logmill_values::Result<Option<i128>> + Send + Sync + 'static,
) -> Function {
    let unit = 10_f64.powi(scale.into());
    match name.starts_with("extract") {
        true => sized(function!(call, out; name, (a: K) -> i128 = digits(a, call)?), (Type::MAX_PRECISION, scale)),
        false => {
            function!(call, out; name, (a: K) -> f64 = digits(a, call)?.map(|digits| i64::try_from(digits).map_or(digits as f64, |small| small as f64) / unit))
        }
    }
}

/// In a zone of one offset, the starts of the units up to a day are evenly spaced, which spares most of the work.
fn even_steps(binder: &mut Binder, name: &str, arguments: &[Typed]) -> Result<Option<Typed>> {
    let [unit, time @ Typed { kind: Type::TimestampTz, .. }] = arguments else { return Ok(None) };
    let (zone, Some(unit)) = (binder.caller.zone(), unit.expr.as_literal().and_then(|unit| unit.try_as_str()?)) else {
        return Ok(None);
    };
    let step = Unit::parse(unit).ok().filter(|unit| *unit != Unit::Week && zone.is_fixed()).and_then(Unit::micros);
    let Some(step) = step else { return Ok(None) };
    let offset = i64::from(zone.offset(TimestampTz(0))) * 1_000_000;
    let function = Function::new(name, Type::TimestampTz, move |call| {
        let times = call.arrays[1].as_primitive::<TimestampMicrosecondType>();
        let start = |at: i64| {
            if TimestampTz(at).is_finite() { at.saturating_sub(at.saturating_add(offset).rem_euclid(step)) } else { at }
        };
        Ok(std::sync::Arc::new(
            times.unary::<_, TimestampMicrosecondType>(start).with_data_type(Type::TimestampTz.arrow()),
        ))
    });
    binder.apply(function.of_nature(Nature::Monotonic), vec![Typed::text(unit), time.clone()]).map(Some)
}
