//! An aggregate over a window, worked out anew for each frame.
//!
//! DataFusion takes the rows that leave a frame back out of the total. With floats that leaves rounding errors, and a
//! NaN stays for good. It also reads a window backwards to save a sort, which turns an `array_agg` round.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{ScalarValue, internal_err};
use datafusion::error::Result;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature};
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};

pub fn replayed(function: Arc<AggregateUDF>) -> Arc<AggregateUDF> {
    Arc::new(Replayed(function).into())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Replayed(Arc<AggregateUDF>);

impl AggregateUDFImpl for Replayed {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.0.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn default_value(&self, kind: &DataType) -> Result<ScalarValue> {
        self.0.default_value(kind)
    }

    fn accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.0.accumulator(arguments)
    }

    fn create_sliding_accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let call = AggregateExprBuilder::new(self.0.clone(), arguments.exprs.to_vec());
        let call = call.schema(Arc::new(arguments.schema.clone())).alias(arguments.name).build()?;
        Ok(Box::new(Frame { call, pieces: VecDeque::new() }))
    }
}

#[derive(Debug)]
struct Frame {
    call: AggregateFunctionExpr,
    /// The arguments of the rows in the frame, oldest first.
    pieces: VecDeque<Vec<ArrayRef>>,
}

impl Frame {
    /// Rows come one at a time, and are summed far faster in runs.
    const RUN_ROWS: usize = 1024;
}

impl Accumulator for Frame {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let piece = match self.pieces.pop_back_if(|last| last[0].len() < Self::RUN_ROWS) {
            Some(last) => {
                let joined = last.iter().zip(values).map(|(old, new)| datafusion::arrow::compute::concat(&[old, new]));
                joined.collect::<Result<_, _>>()?
            }
            None => values.to_vec(),
        };
        self.pieces.push_back(piece);
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let mut left = values[0].len();
        while let Some(first) = self.pieces.pop_front_if(|first| first[0].len() <= left) {
            left -= first[0].len();
        }
        self.pieces.front_mut().into_iter().flatten().for_each(|array| *array = array.slice(left, array.len() - left));
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let mut fresh = self.call.create_accumulator()?;
        self.pieces.iter().try_for_each(|piece| fresh.update_batch(piece))?;
        fresh.evaluate()
    }

    fn size(&self) -> usize {
        self.pieces.iter().flatten().map(|array| array.get_array_memory_size()).sum()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a window's frame is not shared out")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        self.state().map(drop)
    }
}
