//! Rows as values.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, DynComparator, Int32Array, StructArray, make_comparator,
};
use datafusion::arrow::compute::{SortOptions, is_null, nullif};
use datafusion::arrow::datatypes::DataType;

use super::Function;
use crate::{Result, Type};

pub fn make(kind: Type) -> Function {
    let DataType::Struct(fields) = kind.arrow() else { unreachable!("only a record is made of fields") };
    Function::new("row", kind, move |call| {
        let columns = (0..call.arrays.len()).map(|at| call.full(at)).collect::<Result<_>>()?;
        Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), columns, None, call.rows)?))
    })
}

pub fn field(record: &Type, at: usize) -> Function {
    let Type::Record(fields) = record else { unreachable!("only a record has fields") };
    Function::new(&format!("field {at}()"), fields[at].1.clone(), move |call| {
        let records = call.arrays[0].as_struct();
        let missing = records.nulls().map(|nulls| BooleanArray::new(!nulls.inner(), None));
        Ok(missing.map_or_else(|| Ok(records.column(at).clone()), |missing| nullif(records.column(at), &missing))?)
    })
}

/// Its first argument, or NULL where its second is. A record that is NULL is not one of NULLs.
pub fn null_with(kind: Type) -> Function {
    Function::new("null_with()", kind, |call| Ok(nullif(&call.full(0)?, &is_null(&call.full(1)?)?)?))
}

/// Compares a value of one array with one of another. NULL is the greatest.
pub fn order(left: &ArrayRef, right: &ArrayRef) -> Result<DynComparator> {
    Ok(make_comparator(left, right, SortOptions { descending: false, nulls_first: false })?)
}

/// -1, 0 or 1 for two arrays or records. DataFusion's own operators put a NULL inside them first.
pub fn comparison() -> Function {
    Function::new("compare()", Type::Int4, |call| {
        let order = order(&call.arrays[0], &call.arrays[1])?;
        let signs = (0..call.rows).map(|row| order(call.place(0, row), call.place(1, row)) as i32);
        Ok(Arc::new(Int32Array::new(signs.collect(), call.nulls())))
    })
}
