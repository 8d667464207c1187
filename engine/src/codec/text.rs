//! The text form.

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::datatypes::DataType;
use logmill_values::scalar;
use logmill_values::time::Zone;

use crate::functions::kinds::*;
use crate::{Result, Type};

type Writer<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

/// Prints the values of one array. It looks at the type once, and allocates nothing for a plain value.
pub struct Printer<'a> {
    array: &'a ArrayRef,
    writer: Writer<'a>,
}

impl<'a> Printer<'a> {
    pub fn new(array: &'a ArrayRef, kind: &'a Type, zone: &'a Zone) -> Result<Self> {
        Ok(Printer { array, writer: writer(array, kind, zone)? })
    }

    pub fn is_null(&self, row: usize) -> bool {
        self.array.is_null(row)
    }

    /// Appends the value, which must not be NULL, as UTF-8. Text keeps its NUL characters: see [`show_nuls`].
    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        (self.writer)(row, out);
    }
}

/// Replaces each NUL in `out[start..]` by `␀` (U+2400). PostgreSQL's text cannot hold a NUL, and libpq's users would
/// take one for the end of the value.
#[inline]
pub fn show_nuls(out: &mut Vec<u8>, start: usize) {
    if out[start..].iter().fold(false, |found, byte| found | (*byte == 0)) {
        for byte in out.split_off(start) {
            if byte == 0 { out.extend_from_slice("␀".as_bytes()) } else { out.push(byte) }
        }
    }
}

fn writer<'a>(array: &'a ArrayRef, kind: &'a Type, zone: &'a Zone) -> Result<Writer<'a>> {
    macro_rules! each {
        ($kind:ty, |$value:ident, $out:ident| $write:expr) => {{
            let reader = <$kind>::reader(array)?;
            Box::new(move |row, $out| {
                let $value = <$kind>::get(&reader, row);
                $write
            })
        }};
    }
    Ok(match kind {
        _ if *array.data_type() == DataType::Utf8View => {
            each!(Text, |value, out| out.extend_from_slice(value.as_bytes()))
        }
        Type::Bool => each!(bool, |value, out| out.push(if value { b't' } else { b'f' })),
        Type::Int2 => each!(i16, |value, out| write_integer(value, out)),
        Type::Int4 => each!(i32, |value, out| write_integer(value, out)),
        Type::Int8 => each!(i64, |value, out| write_integer(value, out)),
        Type::Float4 => each!(f32, |value, out| scalar::write_f32(value, out)),
        Type::Float8 => each!(f64, |value, out| scalar::write_f64(value, out)),
        Type::Numeric(_) => each!(Numeric, |value, out| value.write(out)),
        Type::Bytea => each!(Bytea, |value, out| scalar::write_bytea(value, out)),
        Type::Date => each!(Date, |value, out| value.write(out)),
        Type::Time => each!(Time, |value, out| value.write(out)),
        Type::Timestamp => each!(Timestamp, |value, out| value.write(out)),
        Type::TimestampTz => each!(TimestampTz, |value, out| value.write(zone, out)),
        Type::Interval => each!(Interval, |value, out| value.write(out)),
        Type::Record(fields) => {
            let fields = fields
                .iter()
                .zip(array.as_struct().columns())
                .map(|((_, kind), array)| Printer::new(array, kind, zone));
            record_writer(fields.collect::<Result<_>>()?)
        }
        _ if let Some(element) = kind.element() => {
            let (elements, is_array) =
                (Printer::new(array.as_list::<i32>().values(), element, zone)?, matches!(kind, Type::Array(_)));
            Box::new(move |row, out| {
                out.extend(is_array.then_some(b'{'));
                for (position, at) in span(array.as_list(), row).enumerate() {
                    out.extend((position > 0).then_some(if is_array { b',' } else { b' ' }));
                    match elements.text(at) {
                        Some(text) => scalar::array::write_element(&text, out),
                        None => out.extend_from_slice(b"NULL"),
                    }
                }
                out.extend(is_array.then_some(b'}'));
            })
        }
        _ => each!(u32, |value, out| write_integer(value, out)),
    })
}

impl Printer<'_> {
    pub fn text(&self, row: usize) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        (!self.is_null(row)).then(|| self.write(row, &mut text)).map(|()| text)
    }
}

fn record_writer<'a>(fields: Vec<Printer<'a>>) -> Writer<'a> {
    Box::new(move |row, out| {
        out.push(b'(');
        for (position, field) in fields.iter().enumerate() {
            out.extend((position > 0).then_some(b','));
            let Some(text) = field.text(row) else { continue };
            let quote = (text.is_empty()
                || text.iter().any(|byte| b"\"\\(),".contains(byte) || byte.is_ascii_whitespace()))
            .then_some(b'"');
            let doubled =
                text.iter().flat_map(|&byte| std::iter::repeat_n(byte, 1 + usize::from(b"\"\\".contains(&byte))));
            out.extend(quote.into_iter().chain(doubled).chain(quote));
        }
        out.push(b')');
    })
}

fn write_integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}
