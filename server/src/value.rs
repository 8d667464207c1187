//! One value of a row, in PostgreSQL's text or binary format.

use logmill_engine::arrow::array::{Array, AsArray};
use logmill_engine::arrow::buffer::NullBuffer;
use logmill_engine::arrow::datatypes::*;
use logmill_engine::text::{self, Interval, Time};
use pgwire::api::Type;

use crate::fault::{Fault, Result, code};
use crate::numeric;
use crate::types::{self, EPOCH_DAYS, EPOCH_MICROS, Format};

type Writer<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> Result<()> + 'a>;

pub struct Encoder<'a> {
    nulls: Option<NullBuffer>,
    writer: Writer<'a>,
}

impl<'a> Encoder<'a> {
    /// `sent_as` must be text or the array's own PostgreSQL type.
    pub fn new(array: &'a dyn Array, sent_as: &Type, format: Format) -> Result<Self> {
        // Text is the same in both formats.
        let as_text = format == Format::Text || *sent_as == Type::TEXT;
        Ok(Self {
            nulls: array.logical_nulls(),
            writer: if as_text { text_writer(array) } else { binary_writer(array) }?,
        })
    }

    /// Appends the value after its length, which is -1 for NULL.
    pub fn write(&self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        out.extend_from_slice(&(-1i32).to_be_bytes());
        if self.is_null(row) {
            return Ok(());
        }
        (self.writer)(row, out)?;
        set_length(out, start, start + 4)
    }

    fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }
}

/// Fills in the four bytes at `at` with the length of `out[from..]`.
pub fn set_length(out: &mut [u8], at: usize, from: usize) -> Result<()> {
    let length = i32::try_from(out.len() - from).map_err(|_| Fault::error(code::LIMIT, "a row is over 2 GB"))?;
    out[at..at + 4].copy_from_slice(&length.to_be_bytes());
    Ok(())
}

fn text_writer(array: &dyn Array) -> Result<Writer<'_>> {
    let column = text::Column::new(array)?;
    let may_hold_nuls = !array.data_type().is_primitive();
    Ok(Box::new(move |row, out| {
        let start = out.len();
        column.write(row, out);
        if may_hold_nuls {
            text::show_nuls(out, start);
        }
        Ok(())
    }))
}

fn binary_writer(array: &dyn Array) -> Result<Writer<'_>> {
    macro_rules! widened {
        ($arrow:ty => $wire:ty) => {{
            let values = array.as_primitive::<$arrow>().values();
            fixed(move |row| Ok(<$wire>::from(values[row]).to_be_bytes()))
        }};
    }

    if let Some((values, keys)) = text::dictionary(array) {
        let write = binary_writer(values)?;
        return Ok(Box::new(move |row, out| write(keys[row], out)));
    }
    if let Some((elements, ranges)) = text::lists(array) {
        let element_type = types::of(elements.data_type());
        let elements = Encoder::new(elements, &element_type, Format::Binary)?;
        return Ok(Box::new(move |row, out| {
            let mut range = ranges(row);
            let has_nulls = range.clone().any(|element| elements.is_null(element));
            // Dimensions, flags and element type; then, unless the array is empty, its length and first index.
            let header = [u32::from(!range.is_empty()), has_nulls.into(), element_type.oid(), range.len() as u32, 1];
            out.extend(header[..if range.is_empty() { 3 } else { 5 }].iter().flat_map(|word| word.to_be_bytes()));
            range.try_for_each(|element| elements.write(element, out))
        }));
    }
    if let Some(read) = text::byte_strings(array) {
        return Ok(Box::new(move |row, out| {
            out.extend_from_slice(read(row));
            Ok(())
        }));
    }
    if let Some(read) = text::intervals(array) {
        return Ok(fixed(move |row| interval(read(row)).ok_or_else(time_out_of_range)));
    }
    if let Some(read) = text::times(array) {
        return Ok(match types::of(array.data_type()) {
            Type::DATE => fixed(move |row| date(read(row)).ok_or_else(time_out_of_range)),
            Type::TIME => fixed(move |row| micros_since(0, read(row)).ok_or_else(time_out_of_range)),
            _ => fixed(move |row| micros_since(EPOCH_MICROS, read(row)).ok_or_else(time_out_of_range)),
        });
    }
    Ok(match array.data_type() {
        DataType::Boolean => {
            let values = array.as_boolean();
            fixed(move |row| Ok([u8::from(values.value(row))]))
        }
        DataType::Int8 => widened!(Int8Type => i16),
        DataType::Int16 => widened!(Int16Type => i16),
        DataType::Int32 => widened!(Int32Type => i32),
        DataType::Int64 => widened!(Int64Type => i64),
        DataType::UInt8 => widened!(UInt8Type => i16),
        DataType::UInt16 => widened!(UInt16Type => i32),
        DataType::UInt32 => widened!(UInt32Type => i64),
        DataType::UInt64 => {
            let values = array.as_primitive::<UInt64Type>().values();
            let out_of_range = |_| Fault::error(code::OUT_OF_RANGE, "bigint out of range");
            fixed(move |row| i64::try_from(values[row]).map(i64::to_be_bytes).map_err(out_of_range))
        }
        DataType::Float16 => widened!(Float16Type => f32),
        DataType::Float32 => widened!(Float32Type => f32),
        DataType::Float64 => widened!(Float64Type => f64),
        data_type if types::of(data_type) == Type::NUMERIC => {
            let column = text::Column::new(array)?;
            Box::new(move |row, out| {
                let start = out.len();
                column.write(row, out);
                numeric::encode_in_place(out, start);
                Ok(())
            })
        }
        _ => text_writer(array)?,
    })
}

fn fixed<'a, const N: usize>(bytes: impl Fn(usize) -> Result<[u8; N]> + 'a) -> Writer<'a> {
    Box::new(move |row, out| bytes(row).map(|bytes| out.extend_from_slice(&bytes)))
}

fn date(time: Time) -> Option<[u8; 4]> {
    i32::try_from(time.seconds.div_euclid(86_400) - i64::from(EPOCH_DAYS)).ok().map(i32::to_be_bytes)
}

fn micros_since(epoch_micros: i64, time: Time) -> Option<[u8; 8]> {
    Some(time.seconds.checked_mul(1_000_000)?.checked_add(i64::from(time.micros) - epoch_micros)?.to_be_bytes())
}

fn interval(Interval { months, days, micros }: Interval) -> Option<[u8; 16]> {
    let mut bytes = [0; 16];
    bytes[..8].copy_from_slice(&micros.to_be_bytes());
    bytes[8..12].copy_from_slice(&i32::try_from(days).ok()?.to_be_bytes());
    bytes[12..].copy_from_slice(&i32::try_from(months).ok()?.to_be_bytes());
    Some(bytes)
}

fn time_out_of_range() -> Fault {
    Fault::error(code::TIME_OUT_OF_RANGE, "date, timestamp or interval out of range")
}
