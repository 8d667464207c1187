//! DataFusion's own functions, such as `approx_distinct`, for the names that logmill does not define.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::execution::SessionStateDefaults;
use datafusion::logical_expr::type_coercion::functions::{UDFCoercionExt, fields_with_udf};
use datafusion::logical_expr::{AggregateUDF, Expr, ReturnFieldArgs, ScalarUDF, Volatility, WindowUDF, cast};

use super::call::{no_function, unknown_function};
use super::{Binder, Coercion, Typed};
use crate::{Error, Result, Type};

macro_rules! by_name {
    ($functions:expr) => {
        LazyLock::new(|| {
            let names =
                |aliases: &[String], name: &str| aliases.iter().cloned().chain([name.to_owned()]).collect::<Vec<_>>();
            $functions
                .into_iter()
                .flat_map(|each| names(each.aliases(), each.name()).into_iter().map(move |name| (name, each.clone())))
                .collect()
        })
    };
}

static SCALARS: LazyLock<HashMap<String, Arc<ScalarUDF>>> = by_name!(SessionStateDefaults::default_scalar_functions());
static AGGREGATES: LazyLock<HashMap<String, Arc<AggregateUDF>>> =
    by_name!(SessionStateDefaults::default_aggregate_functions());
static WINDOWS: LazyLock<HashMap<String, Arc<WindowUDF>>> = by_name!(SessionStateDefaults::default_window_functions());

pub fn aggregate(name: &str) -> Option<Arc<AggregateUDF>> {
    AGGREGATES.get(name).cloned()
}

pub fn window(name: &str) -> Option<Arc<WindowUDF>> {
    WINDOWS.get(name).cloned()
}

impl Binder {
    pub(super) fn foreign_call(&mut self, name: &str, arguments: Vec<Typed>) -> Result<Typed> {
        if window(name).is_some() {
            return Err(Error::sql("42809", format!("window function {name} requires an OVER clause")));
        }
        // One that has a PostgreSQL function's name may not have its meaning.
        let function = SCALARS
            .get(name)
            .filter(|function| {
                !crate::functions::is_missing(name) && function.signature().volatility != Volatility::Stable
            })
            .ok_or_else(|| unknown_function(name, &arguments))?;
        self.volatile_calls += usize::from(function.signature().volatility != Volatility::Immutable);
        let (exprs, fields) = self.foreign_arguments(name, &**function, arguments)?;
        let constants: Vec<_> = exprs.iter().map(Expr::as_literal).collect();
        let result =
            function.return_field_from_args(ReturnFieldArgs { arg_fields: &fields, scalar_arguments: &constants })?;
        from_arrow(function.call(exprs.clone()), result.data_type(), name)
    }

    /// In the types that the function asks for.
    pub(super) fn foreign_arguments(
        &mut self,
        name: &str,
        function: &impl UDFCoercionExt,
        arguments: Vec<Typed>,
    ) -> Result<(Vec<Expr>, Vec<FieldRef>)> {
        let plain = |argument: &Typed| match argument.kind {
            Type::Numeric(_) => self.cast(argument.clone(), &Type::Float8, Coercion::Implicit),
            _ => self.printable(argument.clone()),
        };
        let plain = arguments.iter().map(plain).collect::<Result<Vec<_>>>()?;
        let given: Vec<_> = plain.iter().map(|argument| Arc::new(argument.kind.field(""))).collect();
        let wanted = fields_with_udf(&given, function).map_err(|_| no_function(name, &arguments))?;
        let convert = |(argument, field): (Typed, &FieldRef)| match argument.expr {
            expr if argument.kind.arrow() == *field.data_type() => Ok(expr),
            Expr::Literal(value, _) => Ok(Expr::Literal(ScalarValue::cast_to(&value, field.data_type())?, None)),
            expr => Ok(cast(expr, field.data_type().clone())),
        };
        Ok((plain.into_iter().zip(&wanted).map(convert).collect::<Result<_>>()?, wanted))
    }
}

pub fn from_arrow(expr: Expr, stored: &DataType, function: &str) -> Result<Typed> {
    let kind = Type::of_arrow(stored)
        .ok_or_else(|| Error::unsupported(format!("{function}, whose result has no PostgreSQL type,")))?;
    Ok(Typed { expr: if kind.arrow() == *stored { expr } else { cast(expr, kind.arrow()) }, kind })
}
