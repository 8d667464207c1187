//! A search for a text mostly finds nothing in a file. Its column is read first, and the others only if it has a match.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use datafusion::physical_expr::PhysicalExpr;
use logmill_catalog::{Encoding, Error};
use logmill_ingest::external::Reading;

use super::{File, prune};
use crate::run;

pub struct Probe {
    reading: Reading,
    schema: SchemaRef,
    test: Arc<dyn PhysicalExpr>,
}

impl Probe {
    /// None if no condition is a search, or the searches need all the columns of the `whole` reading.
    pub fn new(whole: &Reading, filters: &[Expr], table: &SchemaRef) -> Option<Probe> {
        let searched = |filter: &Expr| {
            let (Expr::BinaryExpr(BinaryExpr { left: value, op: Operator::Eq, .. })
            | Expr::InList(datafusion::logical_expr::expr::InList { expr: value, negated: false, .. })) = filter
            else {
                return None;
            };
            let at = table.index_of(&value.try_as_col()?.name).ok()?;
            (at < whole.columns.len() && table.field(at).data_type().is_string() && filter.column_refs().len() == 1)
                .then_some(at)
        };
        let (mut wanted, searches): (Vec<_>, Vec<_>) =
            filters.iter().filter_map(|filter| Some((searched(filter)?, filter.clone()))).unzip();
        wanted.sort_unstable();
        wanted.dedup();
        let schema = Arc::new(table.project(&wanted).ok().filter(|_| wanted.len() < whole.wanted.len())?);
        let test = run::compile(unnormalize_col(searches.into_iter().reduce(Expr::and)?), &schema).ok()?;
        let (columns, properties, pruner) =
            (whole.columns.clone(), whole.properties.clone(), prune::pruner(filters, table).0);
        Some(Probe { reading: Reading { columns, wanted, properties, pruner }, schema, test })
    }

    /// Whether some rows were read and none matched. A fault is left for the whole reading to report.
    pub fn rules_out(&self, file: &File, bytes: Range<u64>) -> bool {
        let mut has_read = false;
        let stop_at_a_match = |rows, arrays| {
            has_read = true;
            let batch = RecordBatch::try_new(self.schema.clone(), arrays).ok();
            let passes = batch.and_then(|batch| self.test.evaluate(&batch).ok()?.into_array(rows).ok());
            let has_none = passes.is_some_and(|passes| passes.as_boolean_opt().is_some_and(|own| !own.has_true()));
            if has_none { Ok(()) } else { Err(Error::cancelled()) }
        };
        matches!(file.format.encoding(), Ok(Encoding::Parquet | Encoding::Orc))
            && self.reading.read(&file.input, &file.format, bytes, stop_at_a_match).is_ok()
            && has_read
    }
}
