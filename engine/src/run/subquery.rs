//! A subquery that is no join. It is planned and run for each set of outer values that it meets, and one that reads
//! none runs once.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, new_empty_array, new_null_array};
use datafusion::arrow::compute::{concat, interleave};
use datafusion::arrow::datatypes::Int64Type;
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan};

use crate::bind::Bound;
use crate::functions::{Call, Function, arrays, records};
use crate::session::Caller;
use crate::{Error, Result, Type, locked};

/// Results are forgotten when there are more than this many, or when they take more than this.
const MAX_KEPT: usize = 100_000;
const MAX_KEPT_BYTES: usize = 64 << 20;
/// What a hash set takes for each value, beside the value.
const ENTRY_BYTES: usize = 48;

#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    Value,
    Exists,
    Array,
    /// `IN`. The value sought is the last argument.
    Contains,
}

pub struct Subquery {
    /// It gives one column.
    pub bound: Bound,
    pub answer: Answer,
    /// What stands in the plan for each argument.
    placeholders: Vec<String>,
    is_volatile: bool,
    /// Whether its result depends on the arguments after all: a catalog table that it reads may always be empty.
    varies: OnceLock<bool>,
    kept: Mutex<(Answers, usize)>,
}

/// By the values of the arguments.
type Answers = HashMap<Vec<ScalarValue>, Arc<Found>>;

/// The result of one run.
struct Found {
    values: ArrayRef,
    index: OnceLock<Result<Index>>,
    memory: MemoryReservation,
}

/// For `IN`: the values with no NULL in them, and the places of the others.
struct Index {
    converter: RowConverter,
    whole: HashSet<Box<[u8]>>,
    partial: Vec<usize>,
}

impl Answer {
    pub fn rows_needed(self) -> Option<usize> {
        match self {
            Answer::Exists => Some(1),
            Answer::Value => Some(2),
            Answer::Array | Answer::Contains => None,
        }
    }
}

impl Subquery {
    pub fn new(bound: Bound, placeholders: Vec<String>, answer: Answer, is_volatile: bool) -> Subquery {
        Subquery { bound, answer, placeholders, is_volatile, varies: OnceLock::new(), kept: Mutex::default() }
    }

    /// The type of its column.
    pub fn kind(&self) -> &Type {
        &self.bound.columns[0].kind
    }

    pub fn function(self: Arc<Self>, name: String, result: Type) -> Function {
        let own = self.clone();
        let mut function = Function::new(&name, result, move |call| own.answers(call));
        function.subquery = Some(self);
        function
    }

    /// Takes a value and the number of rows that it is the first of.
    pub fn only_value(kind: &Type) -> Function {
        Function::new("only()", kind.clone(), |call| {
            check_single(call.arrays[1].as_primitive::<Int64Type>().iter().flatten().max().unwrap_or(0) as usize)?;
            call.full(0)
        })
    }

    pub fn with_arguments(&self, expr: Expr, arguments: &[Expr]) -> Result<Expr> {
        let argument = |part: &Expr| match part {
            Expr::Placeholder(placeholder) => {
                arguments.get(self.placeholders.iter().position(|id| *id == placeholder.id)?)
            }
            _ => None,
        };
        Ok(expr.transform_up(|part| Ok(argument(&part).cloned().map_or(Transformed::no(part), Transformed::yes)))?.data)
    }

    fn answers(&self, call: &Call) -> Result<ArrayRef> {
        let varies = self.varies(call.caller);
        let found = |row| {
            let values = (0..self.placeholders.len())
                .map(|at| ScalarValue::try_from_array(&call.arrays[at], call.place(at, row)));
            self.found(call.caller, values.collect::<Result<_, _>>()?, varies)
        };
        let results = (0..if varies { call.rows } else { 1 }).map(found).collect::<Result<Vec<_>>>()?;
        let of = |row| if varies { row } else { 0 };
        let mut sources: Vec<_> = results.iter().map(|found| found.values.as_ref()).collect();
        match self.answer {
            Answer::Exists => {
                Ok(Arc::new((0..call.rows).map(|row| Some(!sources[of(row)].is_empty())).collect::<BooleanArray>()))
            }
            Answer::Array => arrays::gathered(call.rows, &sources, |row, places| {
                places.extend((0..sources[of(row)].len()).map(|at| (of(row), at)));
                Ok(true)
            }),
            Answer::Value => {
                let null = new_null_array(&self.kind().arrow(), 1);
                sources.iter().try_for_each(|values| check_single(values.len()))?;
                sources.iter_mut().filter(|values| values.is_empty()).for_each(|values| *values = &null);
                Ok(interleave(&sources, &(0..call.rows).map(|row| (of(row), 0)).collect::<Vec<_>>())?)
            }
            Answer::Contains => {
                let sought = call.full(self.placeholders.len())?;
                let step = if varies { 1 } else { call.rows };
                let parts = results.iter().enumerate().map(|(at, found)| found.contains(&sought.slice(at, step)));
                Ok(Arc::new(parts.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect::<BooleanArray>()))
            }
        }
    }

    fn varies(&self, caller: &Caller) -> bool {
        let reads_argument = |plan: &LogicalPlan| {
            let found = plan.apply_expressions(|expr| {
                Ok(if expr.exists(|part| Ok(matches!(part, Expr::Placeholder(_))))? {
                    TreeNodeRecursion::Stop
                } else {
                    TreeNodeRecursion::Continue
                })
            });
            Ok(found? == TreeNodeRecursion::Stop)
        };
        let simplified = || caller.engine.runner()?.serial.optimize(&self.bound.plan)?.exists(reads_argument);
        *self.varies.get_or_init(|| {
            !self.placeholders.is_empty() && (self.is_volatile || self.bound.reads_logs || simplified().unwrap_or(true))
        })
    }

    fn found(&self, caller: &Caller, arguments: Vec<ScalarValue>, varies: bool) -> Result<Arc<Found>> {
        if let Some(known) = locked(&self.kept).0.get(if varies { &arguments[..] } else { &[] }) {
            return Ok(known.clone());
        }
        let found = Arc::new(self.run(caller, &arguments)?);
        let (kept, bytes) = &mut *locked(&self.kept);
        if kept.len() >= MAX_KEPT || (*bytes > MAX_KEPT_BYTES && varies) {
            (*kept, *bytes) = Default::default();
        }
        if varies && self.is_volatile {
            return Ok(found);
        }
        *bytes += found.memory.size();
        // Of two runs at once, one serves for all rows.
        Ok(kept.entry(if varies { arguments } else { Vec::new() }).or_insert(found).clone())
    }

    fn run(&self, caller: &Caller, arguments: &[ScalarValue]) -> Result<Found> {
        let arguments: Vec<_> = arguments.iter().map(|value| Expr::Literal(value.clone(), None)).collect();
        let plan = self.bound.plan.clone().transform_up(|plan| {
            let names = NamePreserver::new(&plan);
            plan.map_expressions(|expr| {
                let name = names.save(&expr);
                Ok(Transformed::yes(name.restore(self.with_arguments(expr, &arguments)?)))
            })
        })?;
        let memory =
            MemoryConsumer::new("subquery").register(&caller.engine.runner()?.serial.runtime_env().memory_pool);
        let mut parts = vec![new_empty_array(&self.kind().arrow())];
        super::each_batch(caller, &plan.data, self.bound.reads_logs, |batch| {
            // A view of text would keep alive the whole buffer that it was cut from.
            let part = batch
                .column(0)
                .as_string_view_opt()
                .map_or_else(|| batch.column(0).clone(), |texts| Arc::new(texts.gc()));
            memory.try_grow(part.to_data().get_slice_memory_size()?)?;
            parts.push(part);
            Ok(())
        })?;
        Ok(Found {
            values: concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?,
            index: OnceLock::new(),
            memory,
        })
    }
}

impl Found {
    /// NULL where a value is not found, but would be if NULLs were the right values.
    fn contains(&self, sought: &ArrayRef) -> Result<Vec<Option<bool>>> {
        let (own, theirs) = (fields(&self.values), fields(sought));
        let has_null = |fields: &[ArrayRef], row| fields.iter().any(|field| field.is_null(row));
        let index = self.index.get_or_init(|| {
            self.memory.try_grow(self.memory.size() + self.values.len() * ENTRY_BYTES)?;
            let converter =
                RowConverter::new(own.iter().map(|field| SortField::new(field.data_type().clone())).collect())?;
            let (rows, (partial, whole)) = (
                converter.convert_columns(&own)?,
                (0..self.values.len()).partition::<Vec<_>, _>(|&row| has_null(&own, row)),
            );
            Ok(Index {
                whole: whole.into_iter().map(|row| rows.row(row).as_ref().into()).collect(),
                converter,
                partial,
            })
        });
        let Index { converter, whole, partial } = index.as_ref().map_err(Error::clone)?;
        let (rows, orders) = (
            converter.convert_columns(&theirs)?,
            own.iter().zip(&theirs).map(|(a, b)| records::order(a, b)).collect::<Result<Vec<_>>>()?,
        );
        let may_equal = |at, row| {
            (0..own.len())
                .all(|field| own[field].is_null(at) || theirs[field].is_null(row) || orders[field](at, row).is_eq())
        };
        let test = |row| match has_null(&theirs, row) {
            false if whole.contains(rows.row(row).as_ref()) => Some(true),
            false => (!partial.iter().any(|&at| may_equal(at, row))).then_some(false),
            true => (!(0..self.values.len()).any(|at| may_equal(at, row))).then_some(false),
        };
        Ok((0..sought.len()).map(test).collect())
    }
}

fn fields(values: &ArrayRef) -> Vec<ArrayRef> {
    values.as_struct_opt().map_or_else(|| vec![values.clone()], |records| records.columns().to_vec())
}

fn check_single(rows: usize) -> Result<()> {
    if rows > 1 {
        Err(Error::sql("21000", "more than one row returned by a subquery used as an expression"))
    } else {
        Ok(())
    }
}
