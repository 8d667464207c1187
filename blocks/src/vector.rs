//! A value for each of some rows, as keys into a list of values.

use std::hash::Hash;

use arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray, UInt32Array};
use arrow::buffer::ScalarBuffer;
use arrow::compute::take;
use arrow::datatypes::{DataType, UInt8Type, UInt16Type, UInt32Type};
use arrow::row::{RowConverter, SortField};
use logmill_catalog::{Context, Result};

use crate::Rows;

#[derive(Debug, Clone)]
pub struct Vector {
    /// NULL is one of them, if a row has it. Some may belong to no row.
    pub values: ArrayRef,
    pub keys: Keys,
    /// Few of the values, if any, are there twice.
    pub is_distinct: bool,
}

/// Each row's place among the values.
#[derive(Debug, Clone)]
pub enum Keys {
    /// Each row has the value at its own place.
    Own,
    /// This many rows all have the one value.
    Same(usize),
    U8(ScalarBuffer<u8>),
    U16(ScalarBuffer<u16>),
    U32(ScalarBuffer<u32>),
}

/// Compiles `$body` for each kind of keys, with `$keys` as an iterator over the rows' keys.
macro_rules! with_keys {
    ($vector:expr, |$keys:ident| $body:expr) => {
        match &$vector.keys {
            Keys::Own => {
                let $keys = 0..$vector.values.len();
                $body
            }
            Keys::Same(rows) => {
                let $keys = (0..*rows).map(|_| 0_usize);
                $body
            }
            Keys::U8(keys) => {
                let $keys = keys.iter().map(|&key| usize::from(key));
                $body
            }
            Keys::U16(keys) => {
                let $keys = keys.iter().map(|&key| usize::from(key));
                $body
            }
            Keys::U32(keys) => {
                let $keys = keys.iter().map(|&key| key as usize);
                $body
            }
        }
    };
}
pub(crate) use with_keys;

impl Keys {
    /// The narrowest keys for this many values.
    #[inline]
    pub fn of(keys: impl ExactSizeIterator<Item = usize>, values: usize) -> Keys {
        match values {
            1 => Keys::Same(keys.len()),
            0 | 2..=0x100 => Keys::U8(keys.map(|key| key as u8).collect::<Vec<_>>().into()),
            0x101..=0x1_0000 => Keys::U16(keys.map(|key| key as u16).collect::<Vec<_>>().into()),
            _ => Keys::U32(keys.map(|key| key as u32).collect::<Vec<_>>().into()),
        }
    }
}

impl From<ArrayRef> for Vector {
    fn from(values: ArrayRef) -> Vector {
        Vector { values, keys: Keys::Own, is_distinct: false }
    }
}

impl Vector {
    /// `value` has one entry.
    pub fn same(value: ArrayRef, rows: usize) -> Vector {
        Vector { values: value, keys: Keys::Same(rows), is_distinct: true }
    }

    /// The same rows, with another value in place of each.
    pub fn with_values(&self, values: ArrayRef) -> Vector {
        Vector { values, keys: self.keys.clone(), is_distinct: false }
    }

    /// The same, with `values` in place of its own. They go on with one for each of the `rows`, which get those
    /// instead.
    pub fn with_exceptions(&self, rows: &Rows, values: ArrayRef) -> Vector {
        let mut keys: Vec<_> = with_keys!(self, |keys| keys.map(|key| key as u32).collect());
        rows.iter().zip(self.values.len() as u32..).for_each(|(row, key)| keys[row] = key);
        Vector { values, keys: Keys::U32(keys.into()), is_distinct: false }
    }

    pub fn len(&self) -> usize {
        with_keys!(self, |keys| keys.len())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn select(&self, rows: &Rows) -> Result<Vector> {
        let keys = match (&self.keys, rows) {
            (Keys::Own, Rows::Run(run)) => return Ok(self.values.slice(run.start, run.len()).into()),
            (Keys::Own, Rows::Listed(rows)) => return Ok(taken(&self.values, rows.clone())?.into()),
            (Keys::Same(_), _) => Keys::Same(rows.len()),
            (Keys::U8(keys), _) => Keys::U8(rows.of(keys)),
            (Keys::U16(keys), _) => Keys::U16(rows.of(keys)),
            (Keys::U32(keys), _) => Keys::U32(rows.of(keys)),
        };
        Ok(Vector { keys, values: self.values.clone(), ..*self })
    }

    /// An array with each row's value.
    pub fn flat(&self) -> Result<ArrayRef> {
        match &self.keys {
            Keys::Own => return Ok(self.values.clone()),
            Keys::Same(rows) => take(&self.values, &PrimitiveArray::<UInt8Type>::from_value(0, *rows), None),
            Keys::U8(keys) => take(&self.values, &PrimitiveArray::<UInt8Type>::new(keys.clone(), None), None),
            Keys::U16(keys) => take(&self.values, &PrimitiveArray::<UInt16Type>::new(keys.clone(), None), None),
            Keys::U32(keys) => take(&self.values, &PrimitiveArray::<UInt32Type>::new(keys.clone(), None), None),
        }
        .internal()
    }

    /// With no more values than rows.
    pub fn compact(self) -> Result<Vector> {
        if self.values.len() > self.len() { self.flat().map(Vector::from) } else { Ok(self) }
    }

    /// The rows whose boolean is true.
    pub fn passing(&self) -> Rows {
        let tests = self.values.as_boolean();
        let passes = tests.nulls().map_or_else(|| tests.values().clone(), |nulls| nulls.inner() & tests.values());
        let (count, first) = (passes.count_set_bits(), passes.set_indices().next().unwrap_or(0));
        let table = || passes.iter().collect::<Vec<_>>();
        match &self.keys {
            _ if count == 0 => Rows::none(),
            _ if count == passes.len() => Rows::all(self.len()),
            Keys::Own | Keys::Same(_) => Rows::of_bits(&passes.bit_chunks().iter_padded().collect::<Vec<_>>()),
            Keys::U8(keys) if count == 1 => Rows::passing(keys, |key| key == first as u8),
            Keys::U16(keys) if count == 1 => Rows::passing(keys, |key| key == first as u16),
            // Most numbers have a value each, and only NULL fails.
            Keys::U32(keys) if count + 1 == passes.len() && !passes.value(count) => {
                Rows::passing(keys, |key| key != count as u32)
            }
            Keys::U8(keys) => {
                let mut table = [false; 0x100];
                passes.set_indices().for_each(|key| table[key] = true);
                Rows::passing(keys, |key| table[usize::from(key)])
            }
            Keys::U16(keys) => {
                let table = table();
                Rows::passing(keys, |key| table[usize::from(key)])
            }
            Keys::U32(keys) => {
                let table = table();
                Rows::passing(keys, |key| table[key as usize])
            }
        }
    }

    /// Whether a row may be NULL. A filter often leaves only the rows that have a value.
    pub fn has_null(&self) -> bool {
        let (nulls, last) = (self.values.logical_null_count(), self.values.len().saturating_sub(1));
        match &self.keys {
            _ if nulls != 1 || self.values.is_valid(last) => nulls > 0,
            Keys::U8(keys) => keys.contains(&(last as u8)),
            Keys::U16(keys) => keys.contains(&(last as u16)),
            Keys::U32(keys) => keys.contains(&(last as u32)),
            Keys::Own | Keys::Same(_) => true,
        }
    }

    /// With equal values made one, or nearly all of them.
    pub fn distinct(self) -> Result<Vector> {
        if self.is_distinct {
            return Ok(self);
        }
        let own = self.compact()?;
        let (places, values) = dictionary(&own.values)?;
        let keys = with_keys!(own, |keys| Keys::of(keys.map(|key| places[key] as usize), values.len()));
        Ok(Vector { values, keys, is_distinct: true })
    }

    pub fn memory_bytes(&self) -> usize {
        let keys = match &self.keys {
            Keys::Own | Keys::Same(_) => 0,
            Keys::U8(keys) => keys.inner().capacity(),
            Keys::U16(keys) => keys.inner().capacity(),
            Keys::U32(keys) => keys.inner().capacity(),
        };
        keys + self.values.get_array_memory_size()
    }
}

pub(crate) fn taken(values: &dyn Array, places: ScalarBuffer<u32>) -> Result<ArrayRef> {
    take(values, &UInt32Array::new(places, None), None).internal()
}

/// Gives each number an id, and lists the number of each id. A number that has lost its slot to another gets a second
/// id, which costs less than a branch for each row would.
pub(crate) fn renumber(numbers: &[u64]) -> (Vec<u32>, Vec<u64>) {
    let bits = (2 * numbers.len()).next_power_of_two().max(2).ilog2();
    let (mut slots, mut listed, mut count) = (vec![0_u32; 1 << bits], vec![0; numbers.len() + 1], 0);
    listed[0] = numbers.first().map_or(0, |first| !first);
    let id = |&number: &u64| {
        let slot = &mut slots[(number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - bits)) as usize];
        let is_new = listed[*slot as usize] != number;
        listed[count as usize] = number;
        *slot = std::hint::select_unpredictable(is_new, count, *slot);
        count += u32::from(is_new);
        *slot
    };
    let ids = numbers.iter().map(id).collect();
    listed.truncate(count as usize);
    (ids, listed)
}

/// Numbers the distinct items. Gives each item's number, and the place of the first item with each number.
fn intern<T: Hash + Eq>(items: impl ExactSizeIterator<Item = T>) -> (Vec<u32>, Vec<u32>) {
    let mut known = foldhash::HashMap::with_capacity_and_hasher(items.len() / 4, Default::default());
    let mut firsts = Vec::new();
    let number = |(place, item)| {
        *known.entry(item).or_insert_with(|| {
            firsts.push(place as u32);
            firsts.len() as u32 - 1
        })
    };
    (items.enumerate().map(number).collect(), firsts)
}

/// The place of each of an array's values among the distinct ones, and those.
fn dictionary(array: &ArrayRef) -> Result<(Vec<u32>, ArrayRef)> {
    let (places, firsts) = match array.data_type() {
        DataType::Utf8View => intern(array.as_string_view().iter()),
        DataType::Boolean => {
            let (tests, mut numbers, mut firsts) = (array.as_boolean(), [u32::MAX; 3], Vec::new());
            let number = |(place, test): (usize, Option<bool>)| {
                let number = &mut numbers[test.map_or(2, usize::from)];
                if *number == u32::MAX {
                    *number = firsts.len() as u32;
                    firsts.push(place as u32);
                }
                *number
            };
            (tests.iter().enumerate().map(number).collect(), firsts)
        }
        DataType::Int32 | DataType::Int64 | DataType::Float64 | DataType::Date32 | DataType::Timestamp(..) => {
            let words = logmill_ingest::words(array)?;
            let (mut places, listed) = renumber(words.values().inner().typed_data());
            let null = listed.len() as u32;
            words.nulls().iter().for_each(|nulls| (!nulls.inner()).set_indices().for_each(|at| places[at] = null));
            // A number that lay only beneath NULLs is left with the first value, and no row.
            let mut firsts = vec![0; listed.len() + usize::from(words.null_count() > 0)];
            places.iter().zip(0..).for_each(|(&place, at)| firsts[place as usize] = at);
            (places, firsts)
        }
        other => {
            let converter = RowConverter::new(vec![SortField::new(other.clone())]).internal()?;
            intern(converter.convert_columns(std::slice::from_ref(array)).internal()?.iter())
        }
    };
    Ok((places, taken(array, firsts.into())?))
}
