//! Bloom filters, which tell that a block does not have an id.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Int64Type};
use bytes::Bytes;
use parquet::bloom_filter::Sbbf;

use crate::cache::Kept;

/// A smaller dictionary is read about as quickly as a filter.
const MIN_VALUES: usize = 256;
/// The filter's size is then rounded up to a power of two.
const BITS_PER_VALUE: usize = 10;

pub struct Filter(Sbbf);

impl Filter {
    /// `None` unless the distinct `values` look like ids, which are looked up whole. Sentences are searched instead.
    pub fn encode(values: &ArrayRef) -> Option<Bytes> {
        let is_sentences = values.as_string_view_opt().is_some_and(|texts| {
            texts.iter().take(MIN_VALUES).flatten().filter(|text| text.contains(' ')).count() > MIN_VALUES / 2
        });
        (values.len() >= MIN_VALUES && !is_sentences).then_some(())?;
        let (mut filter, mut bytes) = (Sbbf::new_with_num_of_bytes(values.len() * BITS_PER_VALUE / 8), Vec::new());
        each(values, |value| filter.insert(value))?;
        filter.write_bitset(&mut bytes).ok().map(|()| bytes.into())
    }

    pub fn read(bytes: &[u8]) -> Filter {
        Filter(Sbbf::new(bytes))
    }

    pub fn may_hold(&self, values: &ArrayRef) -> bool {
        let mut is_found = false;
        each(values, |value| is_found |= self.0.check(value)).is_none() || is_found
    }
}

impl Kept for Filter {
    fn memory_bytes(&self) -> usize {
        32 * self.0.num_blocks()
    }
}

/// Visits the bytes of each value but NULL. `None` for a type that ids do not have.
fn each(values: &ArrayRef, mut visit: impl FnMut(&[u8])) -> Option<()> {
    match values.data_type() {
        DataType::Utf8View => values.as_string_view().iter().flatten().for_each(|text| visit(text.as_bytes())),
        DataType::Int64 => values.as_primitive::<Int64Type>().iter().flatten().for_each(|id| visit(&id.to_le_bytes())),
        _ => return None,
    }
    Some(())
}
