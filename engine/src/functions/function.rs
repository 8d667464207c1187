//! A function of ours as DataFusion calls it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, new_null_array};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::concat;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use logmill_values::time::Zone;

use crate::bind::Typed;
use crate::run::Subquery;
use crate::session::Caller;
use crate::{Result, Type};

#[derive(Clone, Copy, PartialEq)]
pub enum Nature {
    Plain,
    /// As one argument grows, its result only grows or only shrinks, so a test of it is a range of that argument.
    Monotonic,
    /// Its result depends on the session or the time, and stays the same through a statement.
    Session,
    Volatile,
}

/// Two of one name and result type, given the same arguments, must give the same values.
#[derive(Clone)]
pub struct Function {
    pub name: Arc<str>,
    pub result: Type,
    pub nature: Nature,
    pub subquery: Option<Arc<Subquery>>,
    body: Arc<Work>,
}

type Work = dyn Fn(&Call) -> Result<ArrayRef> + Send + Sync;

/// The arguments for one batch.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// Each has `rows` values, or one that stands for all.
    pub arrays: &'a [ArrayRef],
    pub types: &'a [Type],
    pub rows: usize,
    pub caller: &'a Arc<Caller>,
}

impl Call<'_> {
    pub fn zone(&self) -> &Zone {
        self.caller.zone()
    }

    /// The rows in which some argument is NULL.
    pub fn nulls(&self) -> Option<NullBuffer> {
        self.arrays.iter().fold(None, |known, array| {
            match array.logical_nulls().filter(|nulls| nulls.null_count() > 0) {
                Some(_) if array.len() != self.rows => Some(NullBuffer::new_null(self.rows)),
                nulls => NullBuffer::union(known.as_ref(), nulls.as_ref()),
            }
        })
    }

    /// Where an argument has the value of a row.
    pub fn place(&self, argument: usize, row: usize) -> usize {
        if self.arrays[argument].len() == 1 { 0 } else { row }
    }

    /// An argument with a value for each row.
    pub fn full(&self, argument: usize) -> Result<ArrayRef> {
        match &self.arrays[argument] {
            array if array.len() == self.rows => Ok(array.clone()),
            array => Ok(ScalarValue::try_from_array(array, 0)?.to_array_of_size(self.rows)?),
        }
    }
}

impl Function {
    pub fn new(name: &str, result: Type, body: impl Fn(&Call) -> Result<ArrayRef> + Send + Sync + 'static) -> Function {
        Function { name: name.into(), result, nature: Nature::Plain, subquery: None, body: Arc::new(body) }
    }

    pub fn of_nature(self, nature: Nature) -> Function {
        Function { nature, ..self }
    }

    pub fn run(&self, call: &Call) -> Result<ArrayRef> {
        (self.body)(call)
    }

    pub fn is_volatile(&self) -> bool {
        self.nature == Nature::Volatile
    }

    pub fn reads_session(&self) -> bool {
        self.nature == Nature::Session
    }

    /// Gives NULL for a value that would be an error.
    pub fn forgiving(self) -> Function {
        fn halving(function: &Function, call: &Call) -> Result<ArrayRef> {
            match function.run(call) {
                Err(_) if call.rows == 1 => Ok(new_null_array(&function.result.arrow(), 1)),
                Err(_) => {
                    let [first, second] =
                        [(0, call.rows / 2), (call.rows / 2, call.rows.div_ceil(2))].map(|(start, rows)| {
                            halving(function, &Call { arrays: &[call.arrays[0].slice(start, rows)], rows, ..*call })
                        });
                    Ok(concat(&[&first?, &second?])?)
                }
                whole => whole,
            }
        }
        Function::new(&format!("try {}", self.name), self.result.clone(), move |call| halving(&self, call))
    }

    /// With constant arguments it is worked out now, unless that fails: no row may come to need it.
    pub fn applied(self, caller: &Arc<Caller>, arguments: Vec<Typed>) -> Typed {
        let (exprs, types): (Vec<_>, Vec<_>) =
            arguments.into_iter().map(|argument| (argument.expr, argument.kind)).unzip();
        let constants: Option<Vec<_>> = exprs.iter().map(|expr| expr.as_literal()?.to_array().ok()).collect();
        if let Some(arrays) = constants.filter(|_| !self.is_volatile() && self.subquery.is_none())
            && let Ok(array) = self.run(&Call { arrays: &arrays, types: &types, rows: 1, caller })
            && let Ok(value) = ScalarValue::try_from_array(&array, 0)
        {
            let constant = Typed::literal(value, self.result);
            return if self.name.ends_with("()") { constant } else { super::numeric::with_own_scale(constant) };
        }
        let volatility = if self.is_volatile() { Volatility::Volatile } else { Volatility::Immutable };
        let signature =
            if exprs.is_empty() { Signature::nullary(volatility) } else { Signature::any(exprs.len(), volatility) };
        let kind = self.result.clone();
        Typed {
            expr: ScalarUDF::from(Applied { function: self, types, caller: caller.clone(), signature }).call(exprs),
            kind,
        }
    }

    /// The function, and its arguments.
    pub fn called_by(expr: &Expr) -> Option<(&Function, &[Expr])> {
        Applied::of(expr).map(|(applied, arguments)| (&applied.function, arguments))
    }

    pub fn computed_by(expr: &Arc<dyn PhysicalExpr>) -> Option<&Function> {
        Some(&expr.downcast_ref::<ScalarFunctionExpr>()?.fun().inner().downcast_ref::<Applied>()?.function)
    }

    /// For a call whose other arguments are the `constants`.
    pub fn is_monotonic_in<'a>(&self, argument: usize, mut constants: impl Iterator<Item = &'a ScalarValue>) -> bool {
        // A month after 30 January at noon is later than a month after the 31st at dawn.
        let adds_months =
            constants.any(|each| matches!(each, ScalarValue::IntervalMonthDayNano(Some(span)) if span.months != 0));
        self.nature == Nature::Monotonic
            && !adds_months
            && !matches!((&*self.name, argument), ("/", 1) | ("date_bin", 0 | 2))
    }

    /// Whether the session in which it was bound has a zone whose offset changes.
    pub fn has_varying_zone(expr: &Expr) -> bool {
        Applied::of(expr).is_some_and(|(applied, _)| !applied.caller.zone().is_fixed())
    }
}

struct Applied {
    function: Function,
    types: Vec<Type>,
    caller: Arc<Caller>,
    signature: Signature,
}

impl Applied {
    fn of(expr: &Expr) -> Option<(&Applied, &[Expr])> {
        let Expr::ScalarFunction(call) = expr else { return None };
        Some((call.func.inner().downcast_ref()?, &call.args))
    }

    fn identity(&self) -> (&str, &Type, &[Type]) {
        (&self.function.name, &self.function.result, &self.types)
    }
}

impl ScalarUDFImpl for Applied {
    fn name(&self) -> &str {
        &self.function.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::error::Result<DataType> {
        Ok(self.function.result.arrow())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> datafusion::error::Result<ColumnarValue> {
        self.caller.progress.check().map_err(crate::Error::from)?;
        if call.number_rows == 0 {
            return Ok(ColumnarValue::Array(new_null_array(&self.function.result.arrow(), 0)));
        }
        let is_constant =
            !self.function.is_volatile() && call.args.iter().all(|value| matches!(value, ColumnarValue::Scalar(_)));
        let array = |(value, kind): (ColumnarValue, &Type)| match value {
            // The optimizer tries conditions on a NULL of no type.
            untyped if untyped.data_type().is_null() => Ok(new_null_array(&kind.arrow(), 1)),
            ColumnarValue::Array(array) => Ok(array),
            ColumnarValue::Scalar(value) => value.to_array(),
        };
        let arrays = call.args.into_iter().zip(&self.types).map(array).collect::<Result<Vec<_>, _>>()?;
        let rows = if is_constant { 1 } else { call.number_rows };
        let array = self.function.run(&Call { arrays: &arrays, types: &self.types, rows, caller: &self.caller })?;
        Ok(if is_constant {
            ColumnarValue::Scalar(ScalarValue::try_from_array(&array, 0)?)
        } else {
            ColumnarValue::Array(array)
        })
    }

    /// `floor(a / b)` is how dashboards make buckets of time, and it needs no fraction worked out.
    fn simplify(&self, arguments: Vec<Expr>, _: &SimplifyContext) -> datafusion::error::Result<ExprSimplifyResult> {
        Ok(match arguments.first().and_then(Applied::of).filter(|_| self.name() == "floor") {
            Some((quotient, operands))
                if quotient.name() == "/"
                    && quotient.types.iter().all(|kind| matches!(kind, Type::Numeric(Some(_)))) =>
            {
                let operands = operands
                    .iter()
                    .zip(&quotient.types)
                    .map(|(expr, kind)| Typed { expr: expr.clone(), kind: kind.clone() });
                ExprSimplifyResult::Simplified(
                    super::numeric::floor_of_quotient().applied(&self.caller, operands.collect()).expr,
                )
            }
            _ => ExprSimplifyResult::Original(arguments),
        })
    }
}

impl PartialEq for Applied {
    fn eq(&self, other: &Applied) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Applied {}

impl Hash for Applied {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Debug for Applied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
