//! Arrow values as PostgreSQL prints them, with `DateStyle = ISO` and `TimeZone = UTC`.
//!
//! The wire and the command line both render through [`Column`], so they cannot disagree.

use std::cell::RefCell;
use std::fmt::LowerExp;
use std::io::Write;
use std::ops::Range;

use crate::arrow::array::{Array, ArrowPrimitiveType, AsArray};
use crate::arrow::buffer::NullBuffer;
use crate::arrow::datatypes::*;
use crate::arrow::util::display::{ArrayFormatter, FormatOptions};
use crate::{Error, ErrorKind, Result};

const SECONDS_PER_DAY: i64 = 86_400;
const MICROS_PER_SECOND: i64 = 1_000_000;

/// Reads one row of an array whose type has been looked at already.
pub type Reader<'a, T> = Box<dyn Fn(usize) -> T + 'a>;

type Writer<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

/// Renders the values of one array. It looks at the type once, and allocates nothing per value.
pub struct Column<'a> {
    nulls: Option<NullBuffer>,
    writer: Writer<'a>,
}

impl<'a> Column<'a> {
    pub fn new(array: &'a dyn Array) -> Result<Self> {
        Ok(Self { nulls: array.logical_nulls(), writer: writer(array)? })
    }

    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// Appends the value as UTF-8, and nothing for NULL. Text keeps its NUL characters: see [`show_nuls`].
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        if !self.is_null(row) {
            (self.writer)(row, out);
        }
    }
}

/// Replaces each NUL in `out[start..]` by `␀` (U+2400). PostgreSQL's text cannot hold a NUL, and libpq's users would
/// take one for the end of the value.
pub fn show_nuls(out: &mut Vec<u8>, start: usize) {
    if !out[start..].contains(&0) {
        return;
    }
    for byte in out.split_off(start) {
        match byte {
            0 => out.extend_from_slice("␀".as_bytes()),
            _ => out.push(byte),
        }
    }
}

/// A time since 1970, since midnight, or between two others. Finer digits than PostgreSQL's microsecond are dropped.
#[derive(Clone, Copy)]
pub struct Time {
    pub seconds: i64,
    /// Counts forward from `seconds`, also when that is negative.
    pub micros: u32,
}

impl Time {
    fn new(count: i64, per_second: i64) -> Self {
        let micros = count.rem_euclid(per_second) * MICROS_PER_SECOND / per_second;
        Self { seconds: count.div_euclid(per_second), micros: micros as u32 }
    }
}

/// PostgreSQL's interval: three parts with signs of their own.
#[derive(Clone, Copy)]
pub struct Interval {
    pub months: i64,
    pub days: i64,
    pub micros: i64,
}

/// The values of a date, time or timestamp array of any unit. `None` for other types.
pub fn times(array: &dyn Array) -> Option<Reader<'_, Time>> {
    fn read<T: ArrowPrimitiveType<Native: Into<i64>>, const PER_SECOND: i64>(array: &dyn Array) -> Reader<'_, Time> {
        let values = array.as_primitive::<T>().values();
        Box::new(move |row| Time::new(values[row].into(), PER_SECOND))
    }
    Some(match array.data_type() {
        DataType::Date32 => {
            let days = array.as_primitive::<Date32Type>().values();
            Box::new(move |row| Time { seconds: i64::from(days[row]) * SECONDS_PER_DAY, micros: 0 })
        }
        DataType::Date64 => read::<Date64Type, 1_000>(array),
        DataType::Time32(TimeUnit::Second) => read::<Time32SecondType, 1>(array),
        DataType::Time32(TimeUnit::Millisecond) => read::<Time32MillisecondType, 1_000>(array),
        DataType::Time64(TimeUnit::Microsecond) => read::<Time64MicrosecondType, 1_000_000>(array),
        DataType::Time64(TimeUnit::Nanosecond) => read::<Time64NanosecondType, 1_000_000_000>(array),
        DataType::Timestamp(TimeUnit::Second, _) => read::<TimestampSecondType, 1>(array),
        DataType::Timestamp(TimeUnit::Millisecond, _) => read::<TimestampMillisecondType, 1_000>(array),
        DataType::Timestamp(TimeUnit::Microsecond, _) => read::<TimestampMicrosecondType, 1_000_000>(array),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => read::<TimestampNanosecondType, 1_000_000_000>(array),
        _ => return None,
    })
}

/// The values of an interval or duration array. `None` for other types.
pub fn intervals(array: &dyn Array) -> Option<Reader<'_, Interval>> {
    /// A duration is the difference of two times, which PostgreSQL gives in whole days and a rest.
    fn read<T: ArrowPrimitiveType<Native = i64>, const PER_SECOND: i64>(array: &dyn Array) -> Reader<'_, Interval> {
        let values = array.as_primitive::<T>().values();
        Box::new(move |row| {
            let (seconds, fraction) = (values[row] / PER_SECOND, values[row] % PER_SECOND);
            let micros = seconds % SECONDS_PER_DAY * MICROS_PER_SECOND + fraction * MICROS_PER_SECOND / PER_SECOND;
            Interval { months: 0, days: seconds / SECONDS_PER_DAY, micros }
        })
    }
    Some(match array.data_type() {
        DataType::Duration(TimeUnit::Second) => read::<DurationSecondType, 1>(array),
        DataType::Duration(TimeUnit::Millisecond) => read::<DurationMillisecondType, 1_000>(array),
        DataType::Duration(TimeUnit::Microsecond) => read::<DurationMicrosecondType, 1_000_000>(array),
        DataType::Duration(TimeUnit::Nanosecond) => read::<DurationNanosecondType, 1_000_000_000>(array),
        DataType::Interval(IntervalUnit::YearMonth) => {
            let months = array.as_primitive::<IntervalYearMonthType>().values();
            Box::new(move |row| Interval { months: months[row].into(), days: 0, micros: 0 })
        }
        DataType::Interval(IntervalUnit::DayTime) => {
            let values = array.as_primitive::<IntervalDayTimeType>().values();
            Box::new(move |row| {
                let IntervalDayTime { days, milliseconds } = values[row];
                Interval { months: 0, days: days.into(), micros: i64::from(milliseconds) * 1_000 }
            })
        }
        DataType::Interval(IntervalUnit::MonthDayNano) => {
            let values = array.as_primitive::<IntervalMonthDayNanoType>().values();
            Box::new(move |row| {
                let IntervalMonthDayNano { months, days, nanoseconds } = values[row];
                Interval { months: months.into(), days: days.into(), micros: nanoseconds / 1_000 }
            })
        }
        _ => return None,
    })
}

/// The values of a binary array of any layout. `None` for other types.
pub fn byte_strings(array: &dyn Array) -> Option<Reader<'_, &[u8]>> {
    macro_rules! read {
        ($array:expr) => {{
            let array = $array;
            Box::new(move |row| array.value(row))
        }};
    }
    Some(match array.data_type() {
        DataType::Binary => read!(array.as_binary::<i32>()),
        DataType::LargeBinary => read!(array.as_binary::<i64>()),
        DataType::BinaryView => read!(array.as_binary_view()),
        DataType::FixedSizeBinary(_) => read!(array.as_fixed_size_binary()),
        _ => return None,
    })
}

/// The elements of a list array, and which of them each row holds. `None` for other types.
pub fn lists(array: &dyn Array) -> Option<(&dyn Array, Reader<'_, Range<usize>>)> {
    macro_rules! read {
        ($list:expr) => {{
            let (elements, offsets) = ($list.values().as_ref(), $list.value_offsets());
            (elements, Box::new(move |row| offsets[row] as usize..offsets[row + 1] as usize))
        }};
    }
    Some(match array.data_type() {
        DataType::List(_) => read!(array.as_list::<i32>()),
        DataType::LargeList(_) => read!(array.as_list::<i64>()),
        DataType::FixedSizeList(_, size) => {
            let size = *size as usize;
            (array.as_fixed_size_list().values().as_ref(), Box::new(move |row| row * size..(row + 1) * size))
        }
        _ => return None,
    })
}

/// The values of a dictionary array, and each row's place among them. `None` for other types.
pub fn dictionary(array: &dyn Array) -> Option<(&dyn Array, Vec<usize>)> {
    let dictionary = array.as_any_dictionary_opt()?;
    let values = dictionary.values().as_ref();
    // With no values every row is NULL, and Arrow panics when asked for the keys.
    Some((values, if values.is_empty() { Vec::new() } else { dictionary.normalized_keys() }))
}

fn writer(array: &dyn Array) -> Result<Writer<'_>> {
    macro_rules! each {
        ($array:expr, |$value:ident, $out:ident| $write:expr) => {{
            let array = $array;
            Box::new(move |row, $out| {
                let $value = array.value(row);
                $write
            })
        }};
    }
    macro_rules! integers {
        ($type:ty) => {
            each!(array.as_primitive::<$type>(), |value, out| write_integer(value, out))
        };
    }
    macro_rules! decimals {
        ($type:ty, $scale:expr) => {
            each!(array.as_primitive::<$type>(), |value, out| write_decimal(value.into(), $scale, out))
        };
    }

    if let Some((values, keys)) = dictionary(array) {
        let write = writer(values)?;
        return Ok(Box::new(move |row, out| write(keys[row], out)));
    }
    if let Some((elements, ranges)) = lists(array) {
        return list_writer(elements, ranges);
    }
    if let Some(read) = byte_strings(array) {
        return Ok(Box::new(move |row, out| write_bytea(read(row), out)));
    }
    if let Some(read) = intervals(array) {
        return Ok(Box::new(move |row, out| write_interval(read(row), out)));
    }
    if let Some(read) = times(array) {
        return Ok(match array.data_type() {
            DataType::Timestamp(_, None) => Box::new(move |row, out| write_timestamp(read(row), b"", out)),
            DataType::Timestamp(_, Some(_)) => Box::new(move |row, out| write_timestamp(read(row), b"+00", out)),
            DataType::Date32 | DataType::Date64 => Box::new(move |row, out| {
                let era = write_date(read(row), out);
                out.extend_from_slice(era);
            }),
            _ => Box::new(move |row, out| {
                let time = read(row);
                write_clock(time.seconds.unsigned_abs(), time.micros, out);
            }),
        });
    }
    Ok(match *array.data_type() {
        DataType::Null => Box::new(|_, _| {}),
        DataType::Boolean => each!(array.as_boolean(), |value, out| out.push(if value { b't' } else { b'f' })),
        DataType::Int8 => integers!(Int8Type),
        DataType::Int16 => integers!(Int16Type),
        DataType::Int32 => integers!(Int32Type),
        DataType::Int64 => integers!(Int64Type),
        DataType::UInt8 => integers!(UInt8Type),
        DataType::UInt16 => integers!(UInt16Type),
        DataType::UInt32 => integers!(UInt32Type),
        DataType::UInt64 => integers!(UInt64Type),
        DataType::Float16 => each!(array.as_primitive::<Float16Type>(), |value, out| write_real(value.into(), out)),
        DataType::Float32 => each!(array.as_primitive::<Float32Type>(), |value, out| write_real(value, out)),
        DataType::Float64 => each!(array.as_primitive::<Float64Type>(), |value, out| write_double(value, out)),
        DataType::Decimal32(_, scale) => decimals!(Decimal32Type, scale),
        DataType::Decimal64(_, scale) => decimals!(Decimal64Type, scale),
        DataType::Decimal128(_, scale) => {
            each!(array.as_primitive::<Decimal128Type>(), |value, out| write_decimal(value, scale, out))
        }
        DataType::Utf8 => each!(array.as_string::<i32>(), |value, out| out.extend_from_slice(value.as_bytes())),
        DataType::LargeUtf8 => each!(array.as_string::<i64>(), |value, out| out.extend_from_slice(value.as_bytes())),
        DataType::Utf8View => each!(array.as_string_view(), |value, out| out.extend_from_slice(value.as_bytes())),
        ref other => {
            const OPTIONS: FormatOptions = FormatOptions::new().with_null("NULL");
            let formatter = ArrayFormatter::try_new(array, &OPTIONS)
                .map_err(|error| Error::new(ErrorKind::Unsupported, format!("cannot print type {other}: {error}")))?;
            // Neither side can fail: the formatter prints its errors, and the writer is memory.
            Box::new(move |row, out| drop(write!(out, "{}", formatter.value(row))))
        }
    })
}

fn list_writer<'a>(elements: &'a dyn Array, ranges: Reader<'a, Range<usize>>) -> Result<Writer<'a>> {
    let nested = lists(elements).is_some();
    let elements = Column::new(elements)?;
    let scratch = RefCell::new(Vec::new());
    Ok(Box::new(move |row, out| {
        out.push(b'{');
        for (position, element) in ranges(row).enumerate() {
            if position > 0 {
                out.push(b',');
            }
            if elements.is_null(element) {
                out.extend_from_slice(b"NULL");
            } else if nested {
                elements.write(element, out);
            } else {
                let mut text = scratch.borrow_mut();
                text.clear();
                elements.write(element, &mut text);
                write_array_element(&text, out);
            }
        }
        out.push(b'}');
    }))
}

/// Appends an element of an array literal, in quotes if it could be taken for anything else.
pub fn write_array_element(text: &[u8], out: &mut Vec<u8>) {
    let special = |byte: &u8| matches!(byte, b'{' | b'}' | b',' | b'"' | b'\\' | b' ' | b'\t'..=b'\r');
    if !text.is_empty() && !text.eq_ignore_ascii_case(b"null") && !text.iter().any(special) {
        return out.extend_from_slice(text);
    }
    out.push(b'"');
    for &byte in text {
        if matches!(byte, b'"' | b'\\') {
            out.push(b'\\');
        }
        out.push(byte);
    }
    out.push(b'"');
}

fn write_integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

fn write_padded(value: u64, width: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value).as_bytes();
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits);
}

fn write_two_digits(separator: u8, value: u64, out: &mut Vec<u8>) {
    out.extend_from_slice(&[separator, b'0' + (value / 10) as u8, b'0' + (value % 10) as u8]);
}

fn write_real(value: f32, out: &mut Vec<u8>) {
    write_float(value, value == 0.0 || (1e-4..1e6).contains(&value.abs()), out);
}

fn write_double(value: f64, out: &mut Vec<u8>) {
    write_float(value, value == 0.0 || (1e-4..1e15).contains(&value.abs()), out);
}

/// The shortest digits that read back as `value`: as they are if `plain`, or else with an exponent as in `1.5e-07`.
fn write_float(value: impl ryu::Float + LowerExp + Into<f64>, plain: bool, out: &mut Vec<u8>) {
    if plain {
        let mut buffer = ryu::Buffer::new();
        let text = buffer.format_finite(value);
        return out.extend_from_slice(text.strip_suffix(".0").unwrap_or(text).as_bytes());
    }
    match value.into() {
        f64::INFINITY => return out.extend_from_slice(b"Infinity"),
        f64::NEG_INFINITY => return out.extend_from_slice(b"-Infinity"),
        wide if wide.is_nan() => return out.extend_from_slice(b"NaN"),
        _ => drop(write!(out, "{value:e}")),
    }
    let digits = out.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let exponent = out.len() - digits;
    if digits == 1 {
        out.insert(exponent, b'0');
    }
    if out[exponent - 1] != b'-' {
        out.insert(exponent, b'+');
    }
}

fn write_decimal(value: i128, scale: i8, out: &mut Vec<u8>) {
    if value < 0 {
        out.push(b'-');
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value.unsigned_abs()).as_bytes();
    let places = usize::from(scale.unsigned_abs());
    if scale <= 0 {
        out.extend_from_slice(digits);
        return out.resize(out.len() + if value == 0 { 0 } else { places }, b'0');
    }
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    out.push(b'.');
    out.resize(out.len() + places - fraction.len(), b'0');
    out.extend_from_slice(fraction);
}

fn write_bytea(bytes: &[u8], out: &mut Vec<u8>) {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    out.extend_from_slice(b"\\x");
    out.extend(bytes.iter().flat_map(|&byte| [HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]]));
}

/// Returns the era, which belongs after any time of day. The arithmetic is done here, in 400-year cycles of years
/// that begin in March, because Arrow holds dates that chrono refuses.
fn write_date(time: Time, out: &mut Vec<u8>) -> &'static [u8] {
    let days = time.seconds.div_euclid(SECONDS_PER_DAY) + 719_468;
    let (cycle, day_of_cycle) = (days.div_euclid(146_097), days.rem_euclid(146_097) as u64);
    let year_of_cycle = (day_of_cycle - day_of_cycle / 1_460 + day_of_cycle / 36_524 - day_of_cycle / 146_096) / 365;
    let day_of_year = day_of_cycle - (365 * year_of_cycle + year_of_cycle / 4 - year_of_cycle / 100);
    let months_after_march = (5 * day_of_year + 2) / 153;
    let month = (months_after_march + 2) % 12 + 1;
    let year = cycle * 400 + year_of_cycle as i64 + i64::from(month <= 2);

    write_padded(if year > 0 { year } else { 1 - year } as u64, 4, out);
    write_two_digits(b'-', month, out);
    write_two_digits(b'-', day_of_year - (153 * months_after_march + 2) / 5 + 1, out);
    if year > 0 { b"" } else { b" BC" }
}

fn write_clock(seconds: u64, micros: u32, out: &mut Vec<u8>) {
    write_padded(seconds / 3_600, 2, out);
    write_two_digits(b':', seconds / 60 % 60, out);
    write_two_digits(b':', seconds % 60, out);
    if micros > 0 {
        out.push(b'.');
        write_padded(micros.into(), 6, out);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

fn write_timestamp(time: Time, zone: &[u8], out: &mut Vec<u8>) {
    let era = write_date(time, out);
    out.push(b' ');
    write_clock(time.seconds.rem_euclid(SECONDS_PER_DAY) as u64, time.micros, out);
    out.extend_from_slice(zone);
    out.extend_from_slice(era);
}

/// As in `1 year 2 mons -3 days +04:05:06`: a positive part has a sign only after a negative one.
fn write_interval(Interval { months, days, micros }: Interval, out: &mut Vec<u8>) {
    let start = out.len();
    let mut after_negative = false;
    let mut begin_part = |value: i64, out: &mut Vec<u8>| {
        if out.len() > start {
            out.push(b' ');
        }
        if value < 0 || after_negative {
            out.push(if value < 0 { b'-' } else { b'+' });
        }
        after_negative = value < 0;
    };
    for (value, unit) in [(months / 12, " year"), (months % 12, " mon"), (days, " day")] {
        if value != 0 {
            begin_part(value, out);
            write_integer(value.unsigned_abs(), out);
            out.extend_from_slice(unit.as_bytes());
            out.extend_from_slice(if value == 1 { b"" } else { b"s" });
        }
    }
    if micros != 0 || out.len() == start {
        begin_part(micros, out);
        let (seconds, fraction) = (micros / MICROS_PER_SECOND, micros % MICROS_PER_SECOND);
        write_clock(seconds.unsigned_abs(), fraction.unsigned_abs() as u32, out);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::arrow::array::*;

    #[track_caller]
    fn check(array: impl Array, expected: &[&str]) {
        let column = Column::new(&array).unwrap();
        let render = |row| {
            // What is in the buffer already must neither matter nor change.
            let mut out = b"10".to_vec();
            column.write(row, &mut out);
            let text = String::from_utf8(out).unwrap().strip_prefix("10").unwrap().to_owned();
            if column.is_null(row) { format!("<null>{text}") } else { text }
        };
        assert_eq!((0..array.len()).map(render).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn booleans_integers_and_nulls() {
        check(BooleanArray::from(vec![Some(true), Some(false), None]), &["t", "f", "<null>"]);
        check(Int64Array::from(vec![i64::MIN, 0]), &["-9223372036854775808", "0"]);
        check(UInt64Array::from(vec![u64::MAX]), &["18446744073709551615"]);
        check(NullArray::new(1), &["<null>"]);
    }

    #[test]
    fn floats() {
        check(Float64Array::from(vec![1.0, -0.0, 0.1 + 0.2, 1e-4]), &["1", "-0", "0.30000000000000004", "0.0001"]);
        check(Float64Array::from(vec![1e14, 1e15, -1.5e-5]), &["100000000000000", "1e+15", "-1.5e-05"]);
        check(Float64Array::from(vec![f64::MAX, 5e-324]), &["1.7976931348623157e+308", "5e-324"]);
        check(Float64Array::from(vec![f64::NAN, f64::INFINITY, f64::NEG_INFINITY]), &["NaN", "Infinity", "-Infinity"]);
        check(Float32Array::from(vec![0.1, 1e-4, 999_999.0, 1e6]), &["0.1", "0.0001", "999999", "1e+06"]);
    }

    #[test]
    fn numerics_keep_their_scale() {
        let decimals = |values: Vec<i128>, scale| Decimal128Array::from(values).with_precision_and_scale(38, scale);
        check(decimals(vec![12_340, -5, 0, 100], 3).unwrap(), &["12.340", "-0.005", "0.000", "0.100"]);
        check(decimals(vec![-12, 0], -2).unwrap(), &["-1200", "0"]);
        check(Decimal256Array::from(vec![i256::from(-150)]).with_precision_and_scale(50, 2).unwrap(), &["-1.50"]);
    }

    #[test]
    fn dates_agree_with_chrono() {
        let days: Vec<i32> = (-719_162..2_900_000).step_by(97).collect();
        let text: Vec<_> =
            days.iter().map(|&day| chrono::NaiveDate::from_epoch_days(day).unwrap().to_string()).collect();
        check(Date32Array::from(days), &text.iter().map(String::as_str).collect::<Vec<_>>());
        check(Date32Array::from(vec![-719_163, i32::MAX]), &["0001-12-31 BC", "5881580-07-11"]);
    }

    #[test]
    fn timestamps_are_in_utc_to_the_microsecond() {
        let zoned = TimestampMicrosecondArray::from(vec![1_704_164_645_250_000, -1]).with_timezone("+02:00");
        check(zoned, &["2024-01-02 03:04:05.25+00", "1969-12-31 23:59:59.999999+00"]);
        check(TimestampNanosecondArray::from(vec![1_999, 999]), &["1970-01-01 00:00:00.000001", "1970-01-01 00:00:00"]);
        check(TimestampSecondArray::from(vec![-62_135_596_801]).with_timezone_utc(), &["0001-12-31 23:59:59+00 BC"]);
        check(Time64NanosecondArray::from(vec![0, 36_000_500_000_000]), &["00:00:00", "10:00:00.5"]);
    }

    #[test]
    fn intervals_and_durations() {
        let interval = |months, days, seconds: i64| IntervalMonthDayNano::new(months, days, seconds * 1_000_000_000);
        check(
            IntervalMonthDayNanoArray::from(vec![
                interval(0, 0, 0),
                interval(14, 1, 3_723),
                interval(-1, 2, -1),
                interval(0, -1, 100 * 3_600),
            ]),
            &["00:00:00", "1 year 2 mons 1 day 01:02:03", "-1 mons +2 days -00:00:01", "-1 days +100:00:00"],
        );
        check(
            DurationMillisecondArray::from(vec![97_200_000, -97_200_500, 172_800_000]),
            &["1 day 03:00:00", "-1 days -03:00:00.5", "2 days"],
        );
    }

    #[test]
    fn strings_bytes_and_dictionaries() {
        check(StringViewArray::from(vec!["", "longer than twelve bytes: é"]), &["", "longer than twelve bytes: é"]);
        check(BinaryArray::from_vec(vec![b"\x00\xfe", b""]), &["\\x00fe", "\\x"]);
        let values = Arc::new(StringArray::from(vec![Some("a"), None]));
        check(DictionaryArray::new(Int8Array::from(vec![Some(0), Some(1), None]), values), &["a", "<null>", "<null>"]);
        check(DictionaryArray::<Int8Type>::from_iter([None::<&str>]), &["<null>"]);
    }

    #[test]
    fn lists_quote_what_is_ambiguous() {
        let rows = [Some(vec![Some(9)]), Some(vec![Some(1), None]), Some(vec![]), None];
        check(ListArray::from_iter_primitive::<Int32Type, _, _>(rows).slice(1, 3), &["{1,NULL}", "{}", "<null>"]);

        let mut nested = ListBuilder::new(ListBuilder::new(StringBuilder::new()));
        nested.values().append_value(["a", "", "null", "b c", "\"\\"].map(Some));
        nested.append(true);
        check(nested.finish(), &[r#"{{a,"","null","b c","\"\\"}}"#]);
    }

    #[test]
    fn other_types_use_arrows_formatter() {
        let field = Arc::new(Field::new("a", DataType::Int32, true));
        check(StructArray::from(vec![(field, Arc::new(Int32Array::from(vec![1])) as ArrayRef)]), &["{a: 1}"]);
    }

    #[test]
    fn nuls_are_shown() {
        let mut out = b"\0a\0b".to_vec();
        show_nuls(&mut out, 1);
        assert_eq!(out, "\0a␀b".as_bytes());
    }
}
