//! `date_trunc` on the time column. DataFusion takes each value through the calendar if its type names a zone, even
//! UTC, and only divides if it names none. So the zone is taken off for the call.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{DataType, FieldRef, TimestampMicrosecondType};
use datafusion::error::Result;
use datafusion::logical_expr::sort_properties::{ExprProperties, SortProperties};
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};
use logmill_catalog::ColumnType;
use logmill_ingest::{UTC, arrow_type};

#[derive(Debug, PartialEq, Eq, Hash)]
struct DateTrunc(Arc<ScalarUDF>);

pub fn function() -> ScalarUDF {
    DateTrunc(datafusion::functions::datetime::date_trunc()).into()
}

fn in_zone(times: &ArrayRef, zone: Option<&str>) -> ColumnarValue {
    ColumnarValue::Array(Arc::new(times.as_primitive::<TimestampMicrosecondType>().clone().with_timezone_opt(zone)))
}

impl ScalarUDFImpl for DateTrunc {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        self.0.return_field_from_args(arguments)
    }

    fn output_ordering(&self, inputs: &[ExprProperties]) -> Result<SortProperties> {
        self.0.output_ordering(inputs)
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        match &call.args[..] {
            [_, ColumnarValue::Array(times)] if *times.data_type() == arrow_type(ColumnType::TimestampTz) => {
                call.args[1] = in_zone(times, None);
                let rows = call.number_rows;
                Ok(in_zone(&self.0.inner().invoke_with_args(call)?.into_array(rows)?, Some(UTC)))
            }
            _ => self.0.invoke_with_args(call),
        }
    }
}
