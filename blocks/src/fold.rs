//! Counts, sums and extremes of each group's rows.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowNativeTypeOp, AsArray, PrimitiveArray, UInt32Array, make_comparator};
use arrow::buffer::NullBuffer;
use arrow::compute::{cast, take};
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
            (None, None) => (0..self.size).map(|_| self.rows as i64).collect(),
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

    /// A value for each group, which is NULL where `counts` is 0. But for [`Fold::Any`], no row may be NULL.
    pub fn fold(&self, fold: Fold, vector: &Vector, weights: Option<&Vector>, counts: &[i64]) -> Result<ArrayRef> {
        let (kind, nulls) = (vector.values.data_type(), counts.iter().map(|&count| count > 0).collect::<NullBuffer>());
        match (fold, kind) {
            (Fold::Sum, DataType::Float64) => self.sum::<Float64Type>(vector, weights, nulls),
            (Fold::Sum, DataType::Decimal128(..)) => self.sum::<Decimal128Type>(vector, weights, nulls),
            (Fold::Sum, DataType::Decimal256(..)) => self.sum::<Decimal256Type>(vector, weights, nulls),
            (Fold::Sum, _) => self.sum::<Int64Type>(vector, weights, nulls),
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
                        if *best == u32::MAX || (*best != key as u32 && compare(key, *best as usize) == better) {
                            *best = key as u32;
                        }
                    });
                }
                let best: UInt32Array = best.into_iter().map(|key| (key != u32::MAX).then_some(key)).collect();
                take(&vector.values, &best, None).internal()
            }
        }
    }

    fn sum<T: ArrowPrimitiveType>(
        &self,
        vector: &Vector,
        weights: Option<&Vector>,
        nulls: NullBuffer,
    ) -> Result<ArrayRef> {
        let mut terms = vector.clone();
        if let Some(weights) = weights {
            let (values, weights) = (vector.flat()?, weights.flat()?);
            let pairs = values.as_primitive::<T>().values().iter().zip(weights.as_primitive::<Int64Type>().values());
            let products = pairs.map(|(value, weight)| value.mul_wrapping(T::Native::usize_as(*weight as usize)));
            terms = Vector::from(Arc::new(PrimitiveArray::<T>::from_iter_values(products)) as ArrayRef);
        }
        let sums = self.reduce::<T>(&terms, T::Native::ZERO, T::Native::add_wrapping);
        Ok(Arc::new(
            PrimitiveArray::<T>::new(sums.into(), Some(nulls)).with_data_type(vector.values.data_type().clone()),
        ))
    }

    fn reduce<T: ArrowPrimitiveType>(
        &self,
        vector: &Vector,
        start: T::Native,
        add: impl Fn(T::Native, T::Native) -> T::Native,
    ) -> Vec<T::Native> {
        let (values, mut totals) = (&vector.values.as_primitive::<T>().values()[..], vec![start; self.size]);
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
