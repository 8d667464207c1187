//! A table whose rows are made when it is first scanned.

use std::fmt;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use datafusion::arrow::array::{
    ArrayRef, Int64Array, IntervalMonthDayNanoArray, ListArray, RecordBatch, StringViewArray,
};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, IntervalMonthDayNano, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use logmill_catalog::{Oid, Value};
use logmill_values::time::TimestampTz;

use crate::session::Caller;
use crate::{Column, Result, Type};

pub struct Maker {
    pub name: &'static str,
    /// `name type, …`
    pub declared: &'static str,
    pub rows: fn(&Caller, &Maker) -> Result<Vec<Row>>,
}

pub type Row = Vec<Cell>;

/// Booleans, OIDs, times and intervals are all integers here, the last two of microseconds.
#[derive(Clone)]
pub enum Cell {
    Null,
    Int(i64),
    Text(String),
    List(Vec<Cell>),
}

macro_rules! row {
    ($($value:expr),* $(,)?) => { vec![$($crate::builtin::Cell::from($value)),*] };
}
pub(crate) use row;

macro_rules! cells {
    ($($type:ty, |$value:ident| $cell:expr;)*) => {$(
        impl From<$type> for Cell {
            fn from($value: $type) -> Cell {
                $cell
            }
        }
    )*};
}

cells! {
    i64, |value| Cell::Int(value);
    i32, |value| Cell::Int(value.into());
    u32, |value| Cell::Int(value.into());
    usize, |value| Cell::Int(value as i64);
    bool, |value| Cell::Int(value.into());
    Oid, |value| value.0.into();
    TimestampTz, |value| Cell::Int(value.0);
    String, |value| Cell::Text(value);
    &str, |value| value.to_owned().into();
    &String, |value| value.clone().into();
    Value, |value| match value {
        Value::Null => Cell::Null,
        Value::Int(value) => Cell::Int(value),
        Value::Text(text) => Cell::Text(text),
        Value::Bytes(bytes) => String::from_utf8(bytes).ok().into(),
    };
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Cell {
        value.map_or(Cell::Null, Into::into)
    }
}

impl<T: Into<Cell>> From<Vec<T>> for Cell {
    fn from(values: Vec<T>) -> Cell {
        Cell::List(values.into_iter().map(Into::into).collect())
    }
}

impl Maker {
    pub fn columns(&self) -> Result<Vec<Column>> {
        super::declared(self.declared)
    }
}

pub struct Made {
    maker: &'static Maker,
    columns: Vec<Column>,
    caller: Arc<Caller>,
    batch: OnceLock<Result<RecordBatch>>,
}

impl Made {
    pub fn new(maker: &'static Maker, columns: Vec<Column>, caller: Arc<Caller>) -> Made {
        Made { maker, columns, caller, batch: OnceLock::new() }
    }

    fn make(&self) -> Result<RecordBatch> {
        let rows = tokio::task::block_in_place(|| (self.maker.rows)(&self.caller, self.maker))?;
        batch(&self.columns, &rows)
    }
}

pub fn batch(columns: &[Column], rows: &[Row]) -> Result<RecordBatch> {
    let array =
        |(at, column): (usize, &Column)| array(&rows.iter().map(|row| &row[at]).collect::<Vec<_>>(), &column.kind);
    Ok(RecordBatch::try_new(schema(columns), columns.iter().enumerate().map(array).collect::<Result<_>>()?)?)
}

fn schema(columns: &[Column]) -> SchemaRef {
    Arc::new(Schema::new(columns.iter().map(|column| column.kind.field(&column.name)).collect::<Vec<_>>()))
}

fn array(cells: &[&Cell], kind: &Type) -> Result<ArrayRef> {
    let ints = cells.iter().map(|cell| if let Cell::Int(int) = cell { Some(*int) } else { None });
    Ok(match kind.arrow() {
        DataType::Utf8View => Arc::new(
            cells
                .iter()
                .map(|cell| if let Cell::Text(text) = cell { Some(text) } else { None })
                .collect::<StringViewArray>(),
        ),
        DataType::Interval(_) => Arc::new(
            ints.map(|micros| Some(IntervalMonthDayNano::new(0, 0, micros? * 1000)))
                .collect::<IntervalMonthDayNanoArray>(),
        ),
        DataType::List(field) => {
            let lists: Vec<_> =
                cells.iter().map(|cell| if let Cell::List(cells) = cell { Some(cells) } else { None }).collect();
            let elements =
                array(&lists.iter().flatten().copied().flatten().collect::<Vec<_>>(), kind.element().unwrap_or(kind))?;
            let offsets = OffsetBuffer::from_lengths(lists.iter().map(|list| list.map_or(0, Vec::len)));
            Arc::new(ListArray::try_new(field, offsets, elements, Some(lists.iter().map(Option::is_some).collect()))?)
        }
        other => cast(&ints.collect::<Int64Array>(), &other)?,
    })
}

#[async_trait]
impl TableProvider for Made {
    fn schema(&self) -> SchemaRef {
        schema(&self.columns)
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let batch = self.batch.get_or_init(|| self.make()).clone()?;
        Ok(MemorySourceConfig::try_new_exec(&[vec![batch]], self.schema(), projection.cloned())?)
    }
}

impl fmt::Debug for Made {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.maker.name)
    }
}
