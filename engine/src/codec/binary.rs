//! The binary form. What comes in it is turned into text, so that each type has one reader.

use bytes::Buf;
use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use logmill_values::scalar;
use logmill_values::time::Zone;

use super::text::{Printer, show_nuls};
use crate::functions::kinds::*;
use crate::{Error, ErrorKind, Result, Type};

/// Binary dates and timestamps count from 2000.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;
const JSONB_VERSION: u8 = 1;

type Writer<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> Result<()> + 'a>;

/// Writes the values of one array, each after its length.
pub struct Encoder<'a> {
    array: &'a ArrayRef,
    form: Encoding<'a>,
}

enum Encoding<'a> {
    /// With whether it can hold a NUL.
    Text(Printer<'a>, bool),
    Binary(Writer<'a>),
}

impl<'a> Encoder<'a> {
    pub fn new(array: &'a ArrayRef, kind: &'a Type, zone: &'a Zone, binary: bool) -> Result<Self> {
        let form = match binary && !kind.is_text() && !matches!(kind, Type::Json | Type::Void) {
            true => Encoding::Binary(writer(array, kind, zone)?),
            false => Encoding::Text(Printer::new(array, kind, zone)?, !array.data_type().is_primitive()),
        };
        Ok(Encoder { array, form })
    }

    /// The length is -1 for NULL.
    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(&(-1_i32).to_be_bytes());
        let start = out.len();
        match &self.form {
            _ if self.array.is_null(row) => return Ok(()),
            Encoding::Binary(write) => write(row, out)?,
            Encoding::Text(printer, may_hold_nuls) => {
                printer.write(row, out);
                may_hold_nuls.then(|| show_nuls(out, start));
            }
        }
        let length =
            i32::try_from(out.len() - start).map_err(|_| Error::new(ErrorKind::Limit, "a value is over 2 GB"))?;
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
        Ok(())
    }
}

fn writer<'a>(array: &'a ArrayRef, kind: &'a Type, zone: &'a Zone) -> Result<Writer<'a>> {
    macro_rules! each {
        ($kind:ty, |$value:ident, $out:ident| $write:expr) => {{
            let reader = <$kind>::reader(array)?;
            Box::new(move |row, $out| {
                let $value = <$kind>::get(&reader, row);
                $write;
                Ok(())
            })
        }};
        ($kind:ty, |$value:ident| $number:expr) => {
            each!($kind, |$value, out| out.extend_from_slice(&$number.to_be_bytes()))
        };
    }
    let micros = |micros: i64, is_finite| if is_finite { micros - EPOCH_MICROS } else { micros };
    Ok(match kind {
        Type::Bool => each!(bool, |value| u8::from(value)),
        Type::Int2 => each!(i16, |value| value),
        Type::Int4 => each!(i32, |value| value),
        Type::Int8 => each!(i64, |value| value),
        Type::Oid | Type::Xid => each!(u32, |value| value),
        Type::Float4 => each!(f32, |value| value),
        Type::Float8 => each!(f64, |value| value),
        Type::Numeric(_) => each!(Numeric, |value, out| value.write_binary(out)),
        Type::Bytea => each!(Bytea, |value, out| out.extend_from_slice(value)),
        Type::Jsonb => each!(Text, |value, out| out.extend([JSONB_VERSION].iter().chain(value.as_bytes()))),
        Type::Uuid => {
            each!(Text, |value| u128::from_str_radix(&value.replace('-', ""), 16).map_err(Error::internal)?)
        }
        Type::Date => each!(Date, |value| if value.is_finite() { value.0 - EPOCH_DAYS } else { value.0 }),
        Type::Time => each!(Time, |value| value.0),
        Type::Timestamp => each!(Timestamp, |value| micros(value.0, value.is_finite())),
        Type::TimestampTz => each!(TimestampTz, |value| micros(value.0, value.is_finite())),
        Type::Interval => each!(Interval, |value, out| {
            out.extend(
                value
                    .micros
                    .to_be_bytes()
                    .into_iter()
                    .chain([value.days, value.months].into_iter().flat_map(i32::to_be_bytes)),
            )
        }),
        Type::Record(fields) => {
            let fields = fields
                .iter()
                .zip(array.as_struct().columns())
                .map(|((_, kind), array)| Ok((kind.oid(), Encoder::new(array, kind, zone, true)?)));
            let fields = fields.collect::<Result<Vec<_>>>()?;
            Box::new(move |row, out| {
                out.extend((fields.len() as u32).to_be_bytes());
                fields.iter().try_for_each(|(oid, field)| {
                    out.extend(oid.to_be_bytes());
                    field.write(row, out)
                })
            })
        }
        _ if let Some(element) = kind.element() => {
            let elements = Encoder::new(array.as_list::<i32>().values(), element, zone, true)?;
            Box::new(move |row, out| {
                let mut places = span(array.as_list(), row);
                let (has_nulls, first) =
                    (places.clone().any(|at| elements.array.is_null(at)), matches!(kind, Type::Array(_)));
                // Dimensions, flags and element type; then, unless the array is empty, its length and first index.
                let header =
                    [u32::from(!places.is_empty()), has_nulls.into(), element.oid(), places.len() as u32, first.into()];
                out.extend(header[..if places.is_empty() { 3 } else { 5 }].iter().flat_map(|word| word.to_be_bytes()));
                places.try_for_each(|at| elements.write(at, out))
            })
        }
        _ => return Err(Error::unsupported(format!("the binary form of {kind}, unless it is cast to oid or text,"))),
    })
}

/// The text of a value that a client has sent.
pub fn text_of(value: &[u8], kind: &Type, binary: bool) -> Result<String> {
    let mut text = Vec::new();
    if !binary {
        text.extend_from_slice(value);
    } else if print(value, kind, &mut text)?.is_none() {
        return Err(Error::sql("22P03", format!("incorrect binary data format for type {kind}")));
    }
    String::from_utf8(text).map_err(|_| Error::not_utf8())
}

/// `None` if the value is malformed.
fn print(value: &[u8], kind: &Type, out: &mut Vec<u8>) -> Result<Option<()>> {
    macro_rules! number {
        ($type:ty) => {
            value.try_into().ok().map(<$type>::from_be_bytes)
        };
    }
    let micros = |micros: i64| {
        if [i64::MIN, i64::MAX].contains(&micros) { Some(micros) } else { micros.checked_add(EPOCH_MICROS) }
    };
    Ok(match kind {
        Type::Bool => number!(u8).map(|byte| out.push(if byte == 0 { b'f' } else { b't' })),
        Type::Int2 => number!(i16).map(|number| out.extend(number.to_string().bytes())),
        Type::Int4 => number!(i32).map(|number| out.extend(number.to_string().bytes())),
        Type::Int8 => number!(i64).map(|number| out.extend(number.to_string().bytes())),
        _ if kind.arrow() == Type::Oid.arrow() => number!(u32).map(|number| out.extend(number.to_string().bytes())),
        Type::Float4 => number!(f32).map(|number| scalar::write_f32(number, out)),
        Type::Float8 => number!(f64).map(|number| scalar::write_f64(number, out)),
        Type::Numeric(_) => Some(Numeric::from_binary(value)?).map(|number| number.write(out)),
        Type::Bytea => {
            scalar::write_bytea(value, out);
            Some(())
        }
        Type::Jsonb => value.strip_prefix(&[JSONB_VERSION]).map(|text| out.extend(text)),
        Type::Uuid => number!(u128).map(|number| out.extend(format!("{number:032x}").bytes())),
        Type::Date => number!(i32)
            .and_then(
                |days| if [i32::MIN, i32::MAX].contains(&days) { Some(days) } else { days.checked_add(EPOCH_DAYS) },
            )
            .map(|days| Date(days).write(out)),
        Type::Time => number!(i64).filter(|micros| *micros >= 0).map(|micros| Time(micros).write(out)),
        Type::Timestamp => number!(i64).and_then(micros).map(|micros| Timestamp(micros).write(out)),
        Type::TimestampTz => number!(i64).and_then(micros).map(|micros| TimestampTz(micros).write(&Zone::UTC, out)),
        Type::Interval => <&[u8; 16]>::try_from(value).ok().map(|bytes| {
            let mut parts = &bytes[..];
            Interval { micros: parts.get_i64(), days: parts.get_i32(), months: parts.get_i32() }.write(out);
        }),
        Type::Array(element) => print_array(value, element, out)?,
        _ => {
            out.extend(value);
            Some(())
        }
    })
}

fn print_array(mut value: &[u8], element: &Type, out: &mut Vec<u8>) -> Result<Option<()>> {
    let mut word = || value.try_get_u32().ok();
    let length = match [word(), word(), word()] {
        [Some(0), _, Some(_)] => 0,
        [Some(1), _, Some(_)] if let [Some(length), Some(1)] = [word(), word()] => length,
        [Some(_), _, Some(_)] => {
            return Err(Error::unsupported("an array of several dimensions, or one that does not start at 1,"));
        }
        _ => return Ok(None),
    };
    out.push(b'{');
    for position in 0..length {
        out.extend((position > 0).then_some(b','));
        match value.try_get_i32().map(usize::try_from) {
            Ok(Err(_)) => out.extend(b"NULL"),
            Ok(Ok(size)) if let Some(bytes) = value.split_off(..size) => {
                scalar::array::write_element(text_of(bytes, element, true)?.as_bytes(), out)
            }
            _ => return Ok(None),
        }
    }
    out.push(b'}');
    Ok(value.is_empty().then_some(()))
}
