//! Parameter values. The engine takes them as PostgreSQL's text, so binary ones are printed.

use bytes::Buf;
use logmill_engine::arrow::array::*;
use logmill_engine::arrow::datatypes::IntervalMonthDayNano;
use logmill_engine::text::{Column, write_array_element};
use pgwire::api::Type;

use crate::fault::{Fault, Result, code};
use crate::numeric;
use crate::types::{self, EPOCH_DAYS, EPOCH_MICROS, Format};

pub fn text(value: &[u8], format: Format, oid: u32) -> Result<String> {
    let bytes = match format {
        Format::Text => value.to_vec(),
        Format::Binary => {
            let Some(sent_as) = Type::from_oid(oid).filter(|_| types::declared(oid).is_some()) else {
                let message = format!("a parameter of the type with OID {oid} must be sent as text");
                return Err(Fault::error(code::NOT_SUPPORTED, message));
            };
            let message = || format!("a binary parameter of type {sent_as} is malformed or out of range");
            print(value, &sent_as).ok_or_else(|| Fault::error(code::INVALID_BINARY, message()))?
        }
    };
    String::from_utf8(bytes).map_err(|_| Fault::not_utf8())
}

fn print(value: &[u8], sent_as: &Type) -> Option<Vec<u8>> {
    let int4 = || value.try_into().ok().map(i32::from_be_bytes);
    let int8 = || value.try_into().ok().map(i64::from_be_bytes);
    match *sent_as {
        Type::BOOL => render(BooleanArray::from(vec![u8::from_be_bytes(value.try_into().ok()?) != 0])),
        Type::INT2 => Some(i16::from_be_bytes(value.try_into().ok()?).to_string().into()),
        Type::INT4 => Some(int4()?.to_string().into()),
        Type::INT8 => Some(int8()?.to_string().into()),
        Type::OID => Some(int4()?.cast_unsigned().to_string().into()),
        Type::FLOAT4 => render(Float32Array::from(vec![f32::from_be_bytes(value.try_into().ok()?)])),
        Type::FLOAT8 => render(Float64Array::from(vec![f64::from_be_bytes(value.try_into().ok()?)])),
        Type::NUMERIC => numeric::decode(value).map(String::into_bytes),
        Type::BYTEA => render(BinaryArray::from_vec(vec![value])),
        Type::JSONB => value.strip_prefix(&[1]).map(<[u8]>::to_vec),
        Type::UUID => {
            let hex = format!("{:032x}", u128::from_be_bytes(value.try_into().ok()?));
            Some([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").into())
        }
        Type::DATE => match int4()? {
            i32::MAX => Some("infinity".into()),
            i32::MIN => Some("-infinity".into()),
            days => render(Date32Array::from(vec![days.checked_add(EPOCH_DAYS)?])),
        },
        Type::TIME => render(Time64MicrosecondArray::from(vec![int8().filter(|&micros| micros >= 0)?])),
        Type::TIMESTAMP | Type::TIMESTAMPTZ => match int8()? {
            i64::MAX => Some("infinity".into()),
            i64::MIN => Some("-infinity".into()),
            micros => {
                let array = TimestampMicrosecondArray::from(vec![micros.checked_add(EPOCH_MICROS)?]);
                render(array.with_timezone_opt((*sent_as == Type::TIMESTAMPTZ).then_some("UTC")))
            }
        },
        Type::INTERVAL => {
            let mut parts = <&[u8; 16]>::try_from(value).ok()?.as_slice();
            let (micros, days, months) = (parts.get_i64(), parts.get_i32(), parts.get_i32());
            let interval = IntervalMonthDayNano::new(months, days, micros.checked_mul(1_000)?);
            render(IntervalMonthDayNanoArray::from(vec![interval]))
        }
        _ => match types::element(sent_as) {
            Some(element) => print_array(value, &element),
            None => Some(value.to_vec()),
        },
    }
}

fn render(array: impl Array) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    Column::new(&array).ok()?.write(0, &mut out);
    Some(out)
}

/// Arrays of one dimension only, as the engine's lists are.
fn print_array(mut value: &[u8], element: &Type) -> Option<Vec<u8>> {
    let mut word = || value.try_get_u32().ok();
    let (dimensions, _has_nulls, oid) = (word()?, word()?, word()?);
    let (length, _first_index) = match dimensions {
        0 => (0, 1),
        1 if oid == element.oid() => (word()?, word()?),
        _ => return None,
    };
    let mut out = vec![b'{'];
    for index in 0..length {
        if index > 0 {
            out.push(b',');
        }
        match usize::try_from(value.try_get_i32().ok()?) {
            Ok(size) => write_array_element(&print(value.split_off(..size)?, element)?, &mut out),
            Err(_) => out.extend_from_slice(b"NULL"),
        }
    }
    out.push(b'}');
    value.is_empty().then_some(out)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Encoder;

    /// A value that is sent out in binary and comes back as a parameter must read as its text.
    #[track_caller]
    fn check(array: impl Array, expected: &str) {
        let sent_as = types::of(array.data_type());
        let mut binary = Vec::new();
        Encoder::new(&array, &sent_as, Format::Binary).unwrap().write(0, &mut binary).unwrap();
        assert_eq!(text(&binary[4..], Format::Binary, sent_as.oid()).unwrap(), expected);
        if ![Type::TEXT, Type::BYTEA].contains(&sent_as) {
            assert!(text(&binary[4..binary.len() - 1], Format::Binary, sent_as.oid()).is_err(), "cut short");
        }
    }

    #[test]
    fn binary_values_survive_a_round_trip() {
        check(BooleanArray::from(vec![true]), "t");
        check(Int8Array::from(vec![-3]), "-3");
        check(UInt32Array::from(vec![u32::MAX]), "4294967295");
        check(Float32Array::from(vec![0.1]), "0.1");
        check(Decimal128Array::from(vec![-50]).with_precision_and_scale(9, 3).unwrap(), "-0.050");
        check(StringArray::from(vec!["é\0"]), "é␀");
        check(BinaryArray::from_vec(vec![b"\0\xff"]), "\\x00ff");
        check(Date32Array::from(vec![-1]), "1969-12-31");
        check(Time32SecondArray::from(vec![3_723]), "01:02:03");
        check(TimestampMillisecondArray::from(vec![-1]).with_timezone_utc(), "1969-12-31 23:59:59.999+00");
        check(DurationSecondArray::from(vec![97_200]), "1 day 03:00:00");

        for (elements, expected) in [(vec![Some("a b"), None], r#"{"a b",NULL}"#), (vec![], "{}")] {
            let mut list = ListBuilder::new(StringBuilder::new());
            list.append_value(elements);
            check(list.finish(), expected);
        }
    }

    #[test]
    fn refuses_what_it_cannot_read() {
        assert!(text(b"\xff", Format::Text, Type::TEXT.oid()).is_err());
        assert!(text(&[0; 16], Format::Binary, Type::POINT.oid()).is_err());
    }
}
