//! Counts, sums and extremes of each group's rows.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowNativeTypeOp, AsArray, Int64Array, PrimitiveArray, UInt32Array, make_comparator,
};
use arrow::buffer::NullBuffer;
use arrow::compute::{binary, cast, take};
use arrow::datatypes::{
    ArrowNativeType, ArrowPrimitiveType, DataType, Decimal128Type, Decimal256Type, Float64Type, Int64Type,
};
use logmill_catalog::{Context, Result};

use crate::vector::with_keys;
use crate::{Groups, Keys, Vector};

/// Up to this many groups are each counted in several places, so that a row need not wait for the one before.
const FEW_GROUPS: usize = 1024;
const LANES: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Fold {
    /// Wraps on overflow, so the type must have room to spare.
    Sum,
    Min,
    Max,
    /// The value of any one row, which may be NULL.
    Any,
}

impl Fold {
    pub fn takes(self, kind: &DataType) -> bool {
        use DataType::*;
        match self {
            Fold::Sum => matches!(kind, Int64 | Float64 | Decimal128(..) | Decimal256(..)),
            Fold::Min | Fold::Max => {
                kind.is_integer() || matches!(kind, Date32 | Timestamp(..) | Decimal128(..) | Utf8View)
            }
            Fold::Any => true,
        }
    }
}

impl Groups {
    /// With `weights`, each row stands for that many.
    pub fn count(&self, weights: Option<&Vector>) -> Vec<i64> {
        match (&self.ids, weights) {
            (_, Some(weights)) => self.reduce::<Int64Type>(weights, 0, i64::wrapping_add),
            (None, None) => vec![self.rows as i64],
            (Some(ids), None) if self.size <= FEW_GROUPS => {
                let (mut counts, (whole, rest)) = (vec![[0_u32; LANES]; self.size], ids.as_chunks::<LANES>());
                for ids in whole {
                    (0..LANES).for_each(|lane| counts[ids[lane] as usize][lane] += 1);
                }
                rest.iter().for_each(|&id| counts[id as usize][0] += 1);
                counts.iter().map(|lanes| lanes.iter().sum::<u32>().into()).collect()
            }
            (Some(ids), None) => {
                let mut counts = vec![0; self.size];
                ids.iter().for_each(|&id| counts[id as usize] += 1);
                counts
            }
        }
    }

    /// The same for the rows whose value is not NULL. `None` if that is all of them.
    pub fn count_values(&self, vector: &Vector, weights: Option<&Vector>) -> Result<Option<Vec<i64>>> {
        let Some(nulls) = vector.values.logical_nulls().filter(|_| vector.has_null()) else { return Ok(None) };
        let ones = vector.with_values(Arc::new(Int64Array::from_iter_values(nulls.iter().map(i64::from))));
        self.sum::<Int64Type>(&ones, weights).map(Some)
    }

    /// A value for each group. `counts` says how many values it has, and where that is 0 it is NULL.
    pub fn fold(&self, fold: Fold, vector: &Vector, weights: Option<&Vector>, counts: &[i64]) -> Result<ArrayRef> {
        let (kind, nulls) = (vector.values.data_type(), counts.iter().map(|&count| count > 0).collect::<NullBuffer>());
        match (fold, kind) {
            (Fold::Sum, DataType::Float64) => {
                Ok(array::<Float64Type>(self.sum::<Float64Type>(vector, weights)?, nulls, kind))
            }
            (Fold::Sum, DataType::Decimal128(..)) => {
                Ok(array::<Decimal128Type>(self.sum::<Decimal128Type>(vector, weights)?, nulls, kind))
            }
            (Fold::Sum, DataType::Decimal256(..)) => {
                Ok(array::<Decimal256Type>(self.sum::<Decimal256Type>(vector, weights)?, nulls, kind))
            }
            (Fold::Sum, _) => Ok(array::<Int64Type>(self.sum::<Int64Type>(vector, weights)?, nulls, kind)),
            (Fold::Min | Fold::Max, DataType::Int32 | DataType::Int64 | DataType::Date32 | DataType::Timestamp(..)) => {
                let words = vector.with_values(Arc::new(logmill_ingest::words(&vector.values)?));
                let best = match fold {
                    Fold::Min => self.reduce::<Int64Type>(&words, i64::MAX, i64::min),
                    _ => self.reduce::<Int64Type>(&words, i64::MIN, i64::max),
                };
                cast(&PrimitiveArray::<Int64Type>::new(best.into(), Some(nulls)), kind).internal()
            }
            _ => {
                let mut best = vec![u32::MAX; self.size];
                if fold == Fold::Any {
                    self.visit(vector, &mut best, |best, key| *best = key as u32);
                } else {
                    let compare = make_comparator(&vector.values, &vector.values, Default::default()).internal()?;
                    let better = if fold == Fold::Min { Ordering::Less } else { Ordering::Greater };
                    self.visit(vector, &mut best, |best, key| {
                        let is_new = *best != key as u32 && vector.values.is_valid(key);
                        if is_new && (*best == u32::MAX || compare(key, *best as usize) == better) {
                            *best = key as u32;
                        }
                    });
                }
                let best: UInt32Array = best.into_iter().map(|key| (key != u32::MAX).then_some(key)).collect();
                take(&vector.values, &best, None).internal()
            }
        }
    }

    fn sum<T: ArrowPrimitiveType>(&self, vector: &Vector, weights: Option<&Vector>) -> Result<Vec<T::Native>> {
        let mut terms = vector.clone();
        if let Some(weights) = weights {
            let (values, weights) = (vector.flat()?, weights.flat()?);
            let product = |value: T::Native, weight: i64| value.mul_wrapping(T::Native::usize_as(weight as usize));
            let products = binary::<T, Int64Type, _, T>(values.as_primitive(), weights.as_primitive(), product);
            terms = Vector::from(Arc::new(products.internal()?) as ArrayRef);
        }
        Ok(self.reduce::<T>(&terms, T::Native::ZERO, T::Native::add_wrapping))
    }

    /// Adding `start` must change nothing. It takes the place of NULL.
    fn reduce<T: ArrowPrimitiveType>(
        &self,
        vector: &Vector,
        start: T::Native,
        add: impl Fn(T::Native, T::Native) -> T::Native,
    ) -> Vec<T::Native> {
        let mut values = Cow::Borrowed(&vector.values.as_primitive::<T>().values()[..]);
        for nulls in vector.values.nulls().iter().filter(|_| vector.has_null()) {
            (!nulls.inner()).set_indices().for_each(|at| values.to_mut()[at] = start);
        }
        let (values, mut totals) = (&*values, vec![start; self.size]);
        self.visit(vector, &mut totals, |total, key| *total = add(*total, values[key]));
        totals
    }

    /// Calls `step` for each row, with its group's state and its key.
    #[inline]
    fn visit<S: Copy>(&self, vector: &Vector, states: &mut [S], step: impl Fn(&mut S, usize)) {
        match &self.ids {
            Some(ids) => {
                with_keys!(vector, |keys| ids
                    .iter()
                    .zip(keys)
                    .for_each(|(&id, key)| step(&mut states[id as usize], key)))
            }
            None => {
                // A local stays in a register.
                let mut state = states[0];
                with_keys!(vector, |keys| keys.for_each(|key| step(&mut state, key)));
                states[0] = state;
            }
        }
    }
}

fn array<T: ArrowPrimitiveType>(values: Vec<T::Native>, nulls: NullBuffer, kind: &DataType) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(values.into(), Some(nulls)).with_data_type(kind.clone()))
}
