//! Works out an expression for some rows of a block, once for each distinct value where it can.
//!
//! The quick way also meets values that belong to no chosen row, and parts that a `CASE` would skip. So if it fails,
//! the expression is worked out row by row, and only that way's errors count.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::concat;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{Column, Literal};
use datafusion::physical_expr::utils::collect_columns;
use logmill_blocks::index::Figure;
use logmill_blocks::{Groups, Keys, Rows, Vector};

use super::input::{Input, Needs, Source};
use super::search::Search;
use super::steps::Stepped;
use crate::{Error, ErrorKind, Result};

pub type Expr = Arc<dyn PhysicalExpr>;

/// Functions limit the size of what they make at once, so they are given no more rows than this.
pub const BATCH_ROWS: usize = 8192;

/// No memory pool sees what is worked out for a block. Past this, the scan goes on with a batch at a time.
const MAX_VALUE_BYTES: usize = 16 << 20;

pub fn column_of(expr: &Expr) -> Option<usize> {
    expr.downcast_ref::<Column>().map(Column::index)
}

pub fn constant_of(expr: &Expr) -> Option<&ScalarValue> {
    expr.downcast_ref::<Literal>().map(Literal::value)
}

pub struct Formula {
    pub expr: Expr,
    /// Those that it reads.
    pub columns: Vec<usize>,
    plain: Applied,
    quick: Option<Node>,
}

impl Formula {
    pub fn new(expr: Expr, source: &Source) -> Result<Formula> {
        let (plain, columns) = Applied::over_columns(&expr, source)?;
        let quick =
            source.paths.dictionaries || column_of(&expr).is_some() || source.paths.indexes && Search::is_in(&expr);
        Ok(Formula { quick: quick.then(|| Node::new(&expr, source)).transpose()?, expr, columns, plain })
    }

    pub fn evaluate(&self, input: Input, rows: &Rows) -> Result<Vector> {
        self.quick
            .as_ref()
            .and_then(|node| node.evaluate(input, rows).ok())
            .map_or_else(|| self.row_by_row(input, rows), Ok)
    }

    pub fn row_by_row(&self, input: Input, rows: &Rows) -> Result<Vector> {
        let columns = self.columns.iter().map(|&at| Ok(input.column(at)?.select(rows)?));
        self.of_columns(&columns.collect::<Result<Vec<_>>>()?, rows.len())
    }

    /// Row by row, with the vectors in place of its columns.
    pub fn of_columns(&self, columns: &[Vector], rows: usize) -> Result<Vector> {
        self.plain.row_by_row(columns, rows).map(Vector::from)
    }

    /// The same with equal values made one, for grouping.
    fn distinct(&self, input: Input, rows: &Rows) -> Result<Vector> {
        // A column's dictionary is kept for later queries, which pays unless few rows are wanted.
        let whole = column_of(&self.expr)
            .and_then(|at| input.varying(at))
            .filter(|_| input.summary.is_none() && rows.len() >= input.rows() / 4);
        Ok(match whole {
            Some(column) => input.block.distinct(column)?.select(rows)?,
            None => self.evaluate(input, rows)?.distinct()?,
        })
    }

    /// Adds what a summary needs in order to stand in for the block. `None` if none can.
    pub fn needs(&self, input: Input, needs: &mut Needs) -> Option<()> {
        self.quick.as_ref()?.needs(input, needs)
    }
}

pub fn groups(keys: &[Formula], input: Input, rows: &Rows) -> Result<Groups> {
    keys.iter().try_fold(Groups::new(rows.len()), |groups, key| Ok(groups.split(&key.distinct(input, rows)?)))
}

/// An expression whose inputs are given in order.
pub struct Applied {
    expr: Expr,
    inputs: SchemaRef,
}

impl Applied {
    /// Its inputs are the outermost parts of `expr` that `is_input` picks, which are returned with it.
    fn new(expr: &Expr, source: &Source, is_input: impl Fn(&Expr) -> bool) -> Result<(Applied, Vec<Expr>)> {
        let (mut parts, mut fields) = (Vec::<Expr>::new(), Vec::new());
        let replaced = expr.clone().transform_down(|part| {
            if !is_input(&part) {
                return Ok(Transformed::no(part));
            }
            let at = parts.iter().position(|known| known.eq(&part)).unwrap_or(parts.len());
            if at == parts.len() {
                fields.push(Field::new(at.to_string(), part.data_type(&source.schema)?, true));
                parts.push(part);
            }
            Ok(Transformed::new(Arc::new(Column::new(fields[at].name(), at)) as Expr, true, TreeNodeRecursion::Jump))
        });
        Ok((Applied { expr: replaced?.data, inputs: Arc::new(Schema::new(fields)) }, parts))
    }

    pub fn over_columns(expr: &Expr, source: &Source) -> Result<(Applied, Vec<usize>)> {
        let (applied, parts) = Applied::new(expr, source, |part| column_of(part).is_some())?;
        Ok((applied, parts.iter().filter_map(column_of).collect()))
    }

    /// For an expression of one input.
    pub fn of(&self, values: &ArrayRef) -> Result<ArrayRef> {
        self.row_by_row(&[values.clone().into()], values.len())
    }

    fn row_by_row(&self, inputs: &[Vector], rows: usize) -> Result<ArrayRef> {
        let of_piece = |piece: Rows| {
            let arrays = inputs.iter().map(|input| input.select(&piece)?.flat()).collect::<Result<_, _>>()?;
            let options = RecordBatchOptions::new().with_row_count(Some(piece.len()));
            let batch = RecordBatch::try_new_with_options(self.inputs.clone(), arrays, &options)?;
            Ok(self.expr.evaluate(&batch)?.into_array(piece.len())?)
        };
        if rows <= BATCH_ROWS {
            return of_piece(Rows::all(rows));
        }
        let (mut pieces, mut bytes) = (Vec::<ArrayRef>::new(), 0);
        for piece in Rows::all(rows).pieces(BATCH_ROWS) {
            let piece = of_piece(piece)?;
            bytes += piece
                .as_string_view_opt()
                .map_or_else(|| piece.get_buffer_memory_size(), |texts| texts.total_buffer_bytes_used());
            pieces.push(piece);
            if bytes > MAX_VALUE_BYTES {
                return Err(Error::new(ErrorKind::Limit, "a block's values are too large to hold at once"));
            }
        }
        Ok(concat(&pieces.iter().map(|piece| &**piece).collect::<Vec<_>>())?)
    }

    /// Once for each combination of the inputs' values, if there are fewer of those than rows.
    pub fn by_value(&self, mut inputs: Vec<Vector>, rows: usize, source: &Source) -> Result<Vector> {
        let is_keyed = |input: &Vector| !matches!(input.keys, Keys::Own);
        if inputs.len() > 1 && inputs.iter().all(is_keyed) {
            let reduced = |input: Vector| {
                if *input.values.data_type() == DataType::Boolean { input.distinct() } else { Ok(input) }
            };
            inputs = inputs.into_iter().map(reduced).collect::<Result<_, _>>()?;
        }
        let combinations = inputs.iter().fold(1_usize, |count, input| count.saturating_mul(input.values.len()));
        let quick = match &inputs[..] {
            _ if !source.paths.dictionaries || combinations > rows || !inputs.iter().all(is_keyed) => None,
            [only] => self.of(&only.values).ok().map(|values| only.with_values(values)),
            _ => {
                let groups = inputs.iter().fold(Groups::new(rows), |groups, input| groups.split(input));
                let values: Vec<_> = groups.values(&Rows::all(groups.size()))?.into_iter().map(Vector::from).collect();
                self.row_by_row(&values, groups.size()).ok().map(|values| groups.spread(values))
            }
        };
        source.counts.dictionary_uses.add(usize::from(quick.is_some() && !inputs.is_empty()));
        quick.map_or_else(|| self.row_by_row(&inputs, rows).map(Vector::from), Ok)
    }
}

enum Node {
    Column(usize),
    Applied(Applied, Vec<Node>),
    Stepped(Stepped),
    Search(Search),
}

impl Node {
    fn new(expr: &Expr, source: &Source) -> Result<Node> {
        if let Some(at) = column_of(expr) {
            return Ok(Node::Column(at));
        }
        if let Some(search) = Search::of(expr, source)? {
            return Ok(Node::Search(search));
        }
        let reads_one = |part: &Expr| collect_columns(part).len() == 1 && !Search::is_in(part);
        let is_whole = reads_one(expr);
        if is_whole && let Some(stepped) = Stepped::of(expr, source)? {
            return Ok(Node::Stepped(stepped));
        }
        let is_part = |part: &Expr| column_of(part).is_some() || (!is_whole && (Search::is(part) || reads_one(part)));
        let (applied, parts) = Applied::new(expr, source, is_part)?;
        Ok(Node::Applied(applied, parts.iter().map(|part| Node::new(part, source)).collect::<Result<_>>()?))
    }

    fn evaluate(&self, input: Input, rows: &Rows) -> Result<Vector> {
        match self {
            Node::Column(at) => Ok(input.column(*at)?.select(rows)?),
            Node::Applied(applied, parts) => {
                let inputs = parts.iter().map(|part| part.evaluate(input, rows)).collect::<Result<_>>()?;
                applied.by_value(inputs, rows.len(), input.source)
            }
            Node::Stepped(stepped) => stepped.evaluate(input, rows),
            Node::Search(search) => search.evaluate(input, rows),
        }
    }

    fn needs(&self, input: Input, needs: &mut Needs) -> Option<()> {
        match self {
            Node::Column(at) | Node::Search(Search { column: at, .. }) => {
                needs.extend(input.varying(*at).map(|column| (Figure::Value(column.id), column.kind)));
                Some(())
            }
            Node::Applied(_, parts) => parts.iter().try_for_each(|part| part.needs(input, needs)),
            Node::Stepped(stepped) => stepped.needs(input, needs),
        }
    }
}
