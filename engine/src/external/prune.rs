//! What a query's conditions say of partitions, and of row groups by their bounds.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::{Column, ScalarValue};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use datafusion::physical_optimizer::pruning::PruningPredicateBuilder;
use datafusion::physical_plan::metrics::Count;
use logmill_ingest::external::{Groups, Pruner};

use crate::run;
use crate::scan::implied_ranges;

/// A condition on the columns of `schema` alone that holds wherever `filter` does.
pub fn about(filter: &Expr, schema: &SchemaRef) -> Option<Expr> {
    match filter {
        _ if filter.column_refs().iter().all(|column| schema.index_of(&column.name).is_ok()) => Some(filter.clone()),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            Some(about(left, schema)?.or(about(right, schema)?))
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
            [left, right].into_iter().filter_map(|side| about(side, schema)).reduce(Expr::and)
        }
        _ => None,
    }
}

/// With the count of the groups that it has passed over.
pub fn pruner(filters: &[Expr], schema: &SchemaRef) -> (Option<Pruner>, Count) {
    let skipped = Count::new();
    let build = |condition: Expr| {
        let columns = condition.column_refs().iter().map(|column| column.name.clone()).collect();
        let condition = run::compile(unnormalize_col(condition), schema).ok()?;
        let (predicate, skipped) =
            (PruningPredicateBuilder::new().with_file_schema(schema.clone()).build(condition)?, skipped.clone());
        let keep = move |groups: &Groups| {
            let kept = predicate.prune(&Statistics(groups)).unwrap_or_else(|_| vec![true; groups.rows.len()]);
            skipped.add(kept.iter().filter(|kept| !**kept).count());
            kept
        };
        Some(Pruner { columns, keep: Box::new(keep) })
    };
    (implied_ranges(filters, schema).into_iter().chain(filters.to_vec()).reduce(Expr::and).and_then(build), skipped)
}

struct Statistics<'a>(&'a Groups);

impl PruningStatistics for Statistics<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        Some(self.0.bounds.get(&column.name)?.least.clone())
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        Some(self.0.bounds.get(&column.name)?.greatest.clone())
    }

    fn num_containers(&self) -> usize {
        self.0.rows.len()
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        Some(Arc::new(self.0.bounds.get(&column.name)?.nulls.clone()))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(self.0.rows.clone()))
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
