//! Splits rows into groups by the keys of vectors. Where the keys have few combinations, nothing is hashed.

use arrow::array::ArrayRef;
use arrow::buffer::ScalarBuffer;
use logmill_catalog::Result;

use crate::vector::{renumber, taken, with_keys};
use crate::{Keys, Rows, Vector};

/// Any rows may be given this many groups, most of them empty.
const SPARE_GROUPS: usize = 1024;

/// The groups are numbered from 0, and some may have no row.
#[derive(Clone)]
pub struct Groups {
    /// Each row's group, unless there is only one.
    pub(crate) ids: Option<ScalarBuffer<u32>>,
    pub(crate) rows: usize,
    pub(crate) size: usize,
    splits: Vec<Split>,
}

/// A group's number is its number before the split, times the number of `values`, plus its key.
#[derive(Clone)]
struct Split {
    values: ArrayRef,
    /// Where that would make too many groups: those numbers for the groups that have rows.
    listed: Option<ScalarBuffer<u64>>,
}

impl Groups {
    /// One group of all rows.
    pub fn new(rows: usize) -> Groups {
        Groups { ids: None, rows, size: 1, splits: Vec::new() }
    }

    /// A group's rows have equal values, but some rows with equal values may be in different groups. That is far rarer
    /// if the vector is [`Vector::distinct`].
    pub fn split(&self, vector: &Vector) -> Groups {
        let (values, mut splits) = (vector.values.len(), self.splits.clone());
        let (ids, size, listed) = match &self.ids {
            _ if values == 1 => (self.ids.clone(), self.size, None),
            _ if self.size * values > self.rows.max(SPARE_GROUPS) => {
                let mut pairs: Vec<_> = with_keys!(vector, |keys| keys.map(|key| key as u64).collect());
                for (pair, id) in pairs.iter_mut().zip(self.ids.iter().flatten()) {
                    *pair += u64::from(*id) * values as u64;
                }
                let (ids, listed) = renumber(&pairs);
                (Some(ids.into()), listed.len(), Some(listed.into()))
            }
            None => {
                (Some(with_keys!(vector, |keys| keys.map(|key| key as u32).collect::<Vec<_>>()).into()), values, None)
            }
            Some(ids) => {
                let number = |(id, key): (&u32, usize)| id * values as u32 + key as u32;
                let ids = with_keys!(vector, |keys| ids.iter().zip(keys).map(number).collect::<Vec<_>>());
                (Some(ids.into()), self.size * values, None)
            }
        };
        splits.push(Split { values: vector.values.clone(), listed });
        Groups { ids, rows: self.rows, size, splits }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    #[inline]
    pub fn of_row(&self, row: usize) -> usize {
        self.ids.as_ref().map_or(0, |ids| ids[row] as usize)
    }

    /// The same groups with only some of their rows.
    pub fn select(&self, rows: &Rows) -> Groups {
        Groups { ids: self.ids.as_ref().map(|ids| rows.of(ids)), rows: rows.len(), ..self.clone() }
    }

    /// Gives each row its group's value.
    pub fn spread(&self, values: ArrayRef) -> Vector {
        Vector { values, keys: self.ids.clone().map_or(Keys::Same(self.rows), Keys::U32), is_distinct: false }
    }

    /// For each vector that it was split by, the values of the `chosen` groups.
    pub fn values(&self, chosen: &Rows) -> Result<Vec<ArrayRef>> {
        let mut numbers: Vec<_> = chosen.iter().map(|group| group as u64).collect();
        let mut arrays = Vec::new();
        for Split { values, listed } in self.splits.iter().rev() {
            let count = values.len() as u64;
            let key = |number: &mut u64| {
                let whole = listed.as_ref().map_or(*number, |listed| listed[*number as usize]);
                *number = whole / count;
                (whole % count) as u32
            };
            arrays.insert(0, taken(values, numbers.iter_mut().map(key).collect::<Vec<_>>().into())?);
        }
        Ok(arrays)
    }
}
