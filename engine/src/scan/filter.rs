//! A scan's condition: which blocks it rules out unread, and which rows of the others pass.

use std::ops::RangeInclusive;

use datafusion::arrow::array::ArrayRef;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, InListExpr};
use datafusion::physical_expr::utils::{conjunction, split_conjunction};
use logmill_blocks::{Block, Rows};
use logmill_catalog::ColumnId;

use super::formula::{Expr, Formula, column_of, constant_of};
use super::input::{Input, Source};
use crate::Result;
use crate::run::careful;

pub struct Filter {
    pub tests: Vec<Test>,
}

/// One of the conditions that must all hold.
pub struct Test {
    pub formula: Formula,
    /// It holds just for this range of an integer or time.
    range: Option<RangeInclusive<i64>>,
    /// It holds only where one of these columns has one of its values.
    among: Option<Vec<(ColumnId, ArrayRef)>>,
}

impl Filter {
    pub fn new(conditions: &[Expr], source: &Source) -> Result<Filter> {
        let test = |expr: &Expr| {
            let among = source.paths.indexes.then(|| among(expr, source)).flatten();
            Ok(Test { formula: Formula::new(expr.clone(), source)?, range: range(expr), among })
        };
        Ok(Filter { tests: conditions.iter().flat_map(split_conjunction).map(test).collect::<Result<_>>()? })
    }

    /// With those of a join's conditions that can save work.
    pub fn narrowed(&self, late: &[Expr], source: &Source) -> Result<Filter> {
        // Nearly every text lies between the least and the greatest key.
        let is_bound = |expr: &&Expr| {
            expr.downcast_ref::<BinaryExpr>().is_some_and(|test| matches!(test.op(), Operator::GtEq | Operator::LtEq))
        };
        let late = late
            .iter()
            .flat_map(split_conjunction)
            .filter(|expr| constant_of(expr).is_none() && (!is_bound(expr) || range(expr).is_some()));
        // A join takes 0 and -0 to be equal, and its condition does not.
        let has_float =
            |expr: &Expr| expr.exists(|part| Ok(part.data_type(&source.schema)?.is_floating())).unwrap_or(true);
        let late: Vec<_> = late.filter(|expr| !has_float(expr)).cloned().collect();
        source.counts.join_key_tests.add(late.len());
        Filter::new(&self.tests.iter().map(|test| test.formula.expr.clone()).chain(late).collect::<Vec<_>>(), source)
    }

    /// The tests that the block's bounds leave open, the cheapest first. `None` if no row can pass.
    pub fn open(&self, source: &Source, block: &Block) -> Option<Vec<&Test>> {
        let column = |test: &Test| Some(source.columns.get(*test.formula.columns.first()?)?.id);
        let mut open = Vec::new();
        for test in &self.tests {
            if let Some((range, column)) = test.range.as_ref().zip(column(test)) {
                let (bounds, nulls) = (block.bounds(column), block.nulls(column));
                if nulls == block.rows() || bounds.is_some_and(|(min, max)| max < *range.start() || min > *range.end())
                {
                    source.counts.blocks_pruned.add(1);
                    return None;
                }
                if nulls == 0 && bounds.is_some_and(|(min, max)| range.contains(&min) && range.contains(&max)) {
                    continue;
                }
            }
            open.push(test);
        }
        let is_absent = |(column, values): &(ColumnId, ArrayRef)| !block.may_hold(*column, values);
        if open.iter().flat_map(|test| &test.among).any(|among| among.iter().all(is_absent)) {
            source.counts.bloom_skips.add(1);
            return None;
        }
        let bytes = |at: &usize| source.columns.get(*at).map_or(0, |column| block.decoded_bytes(column.id));
        open.sort_by_cached_key(|test| test.formula.columns.iter().map(bytes).sum::<usize>());
        Some(open)
    }
}

/// Each test is tried only on the rows that have passed the others so far.
pub fn passing(tests: &[&Test], input: Input, mut rows: Rows) -> Result<Rows> {
    for (at, test) in tests.iter().enumerate() {
        if rows.is_empty() {
            break;
        }
        match test.formula.evaluate(input, &rows) {
            Ok(verdicts) => rows = rows.then(&verdicts.passing()),
            // It may fail only for rows that a later test, or another part of itself, rules out.
            Err(_) => {
                let rest = careful(conjunction(tests[at..].iter().map(|test| test.formula.expr.clone())));
                return Ok(rows.then(&Formula::new(rest, input.source)?.row_by_row(input, &rows)?.passing()));
            }
        }
    }
    Ok(rows)
}

fn range(expr: &Expr) -> Option<RangeInclusive<i64>> {
    let test = expr.downcast_ref::<BinaryExpr>().filter(|test| column_of(test.left()).is_some())?;
    let value = match *constant_of(test.right())? {
        ScalarValue::Int32(value) | ScalarValue::Date32(value) => value?.into(),
        ScalarValue::Int64(value) | ScalarValue::TimestampMicrosecond(value, _) => value?,
        _ => return None,
    };
    Some(match test.op() {
        Operator::Eq => value..=value,
        Operator::Lt => i64::MIN..=value.checked_sub(1)?,
        Operator::LtEq => i64::MIN..=value,
        Operator::Gt => value.checked_add(1)?..=i64::MAX,
        Operator::GtEq => value..=i64::MAX,
        _ => return None,
    })
}

fn among(expr: &Expr, source: &Source) -> Option<Vec<(ColumnId, ArrayRef)>> {
    let (column, items) = match (expr.downcast_ref::<InListExpr>(), expr.downcast_ref::<BinaryExpr>()) {
        (Some(list), _) if !list.negated() => (list.expr(), list.list()),
        (_, Some(test)) if *test.op() == Operator::Eq => (test.left(), std::slice::from_ref(test.right())),
        (_, Some(test)) if *test.op() == Operator::Or => {
            return Some([among(test.left(), source)?, among(test.right(), source)?].concat());
        }
        _ => return None,
    };
    let values: Vec<_> = items.iter().map(|item| constant_of(item).cloned()).collect::<Option<_>>()?;
    Some(vec![(source.columns.get(column_of(column)?)?.id, ScalarValue::iter_to_array(values).ok()?)])
}
