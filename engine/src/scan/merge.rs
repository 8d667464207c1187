//! The second half of an aggregate whose first half a scan does.
//!
//! With many groups, one hash table misses the processor's cache at every row. Here the rows are first sorted into
//! buckets by their hash, and each bucket has a small table of its own. These cannot spill, so when memory runs out,
//! the scan is run again under DataFusion's aggregate, which can.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::common::resources_err;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::GroupsAccumulatorAdapter;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PlanProperties, execute_stream,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use super::exec::{Plan, properties};
use super::formula::{BATCH_ROWS, Expr};
use crate::locked;

const BUCKETS: usize = 128;
/// Up to this many rows go into one table.
const FEW_ROWS: usize = 32_768;
/// A table's share of one thread's rows, where there are too few for a table for each bucket.
const ROWS_PER_TABLE: usize = 4096;
/// A thread gathers this many rows before it visits the tables, or half as many as there are groups if that is more.
const GATHERED_ROWS: usize = 1 << 20;

#[derive(Debug, Clone)]
pub struct Merge {
    scan: Plan,
    /// The step that it stands for.
    last: AggregateExec,
    properties: Arc<PlanProperties>,
}

impl Merge {
    pub fn new(last: &AggregateExec) -> Merge {
        Merge { scan: last.input().clone(), last: last.clone(), properties: properties(last.schema(), 1) }
    }

    fn keys(&self) -> usize {
        self.last.group_expr().expr().len()
    }

    async fn groups(self, context: Arc<TaskContext>) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let memory = MemoryConsumer::new("Merge").register(context.memory_pool());
        let tables = Arc::new(Tables {
            merge: self.clone(),
            tables: OnceLock::new(),
            groups: AtomicUsize::new(0),
            has_failed: AtomicBool::new(false),
            memory,
            pool: context.memory_pool().clone(),
        });
        let threads = self.scan.output_partitioning().partition_count();
        let tasks = (0..threads).map(|thread| {
            let (own, batches) = (tables.clone(), self.scan.execute(thread, context.clone())?);
            let fill = async move {
                own.fill(batches, thread * BUCKETS / threads).await.inspect_err(|_| own.has_failed.store(true, Relaxed))
            };
            Ok(SpawnedTask::spawn(fill).join_unwind())
        });
        // All must have ended, and given their memory back, before another way is tried.
        let ends = futures::future::join_all(tasks.collect::<Result<Vec<_>>>()?).await;
        match ends.into_iter().try_for_each(|end| end.map_err(crate::Error::from)?) {
            Ok(()) => {
                let count = tables.tables.get().map_or(0, Vec::len);
                Ok(futures::stream::iter(0..count)
                    .map(move |at| tables.emit(at).map(|batches| futures::stream::iter(batches).map(Ok)))
                    .try_flatten()
                    .boxed())
            }
            Err(DataFusionError::ResourcesExhausted(_)) => {
                Ok(execute_stream(self.spilling(threads)?, context)?.boxed())
            }
            Err(error) => Err(error),
        }
    }

    fn spilling(&self, threads: usize) -> Result<Plan> {
        let (last, keys) = (&self.last, self.last.group_expr());
        let rows =
            Arc::new(RepartitionExec::try_new(self.scan.clone(), Partitioning::Hash(keys.input_exprs(), threads))?);
        let (calls, filters) = (last.aggr_expr().to_vec(), last.filter_expr().to_vec());
        Ok(Arc::new(AggregateExec::try_new(
            AggregateMode::FinalPartitioned,
            keys.clone(),
            calls,
            filters,
            rows,
            last.input_schema(),
        )?))
    }
}

struct Tables {
    merge: Merge,
    /// Each has an equal run of the buckets. One that has given its groups is gone.
    tables: OnceLock<Vec<Mutex<Option<Table>>>>,
    groups: AtomicUsize,
    has_failed: AtomicBool,
    memory: MemoryReservation,
    pool: Arc<dyn MemoryPool>,
}

struct Table {
    keys: Box<dyn GroupValues>,
    /// Each with the number of columns that its state has.
    totals: Vec<(Box<dyn GroupsAccumulator>, usize)>,
    bytes: usize,
}

/// With where each bucket starts, once its rows are sorted by bucket.
struct Gathered(RecordBatch, Option<Vec<usize>>);

impl Tables {
    /// It has another way, so it leaves half of the limit to the steps that have none.
    fn reserve(&self, bytes: usize) -> Result<()> {
        match self.pool.memory_limit() {
            MemoryLimit::Finite(limit) if self.pool.reserved() + bytes > limit / 2 => resources_err!("too many groups"),
            _ => self.memory.try_grow(bytes),
        }
    }

    async fn fill(&self, mut batches: SendableRecordBatchStream, first_bucket: usize) -> Result<()> {
        let (mut gathered, mut rows, mut bytes, mut is_over) = (Vec::new(), 0, 0, false);
        while !is_over && !self.has_failed.load(Relaxed) {
            match batches.try_next().await? {
                Some(batch) => {
                    rows += batch.num_rows();
                    let mut own = Gathered(batch, None);
                    // Its values are still in the processor's cache.
                    if rows > FEW_ROWS || self.tables.get().is_some_and(|tables| tables.len() > 1) {
                        own.sort(self.merge.keys())?;
                    }
                    self.reserve(own.0.get_array_memory_size())?;
                    bytes += own.0.get_array_memory_size();
                    gathered.push(own);
                }
                None => is_over = true,
            }
            if rows > 0 && (is_over || rows >= GATHERED_ROWS.max(self.groups.load(Relaxed) / 2)) {
                let count = if rows > FEW_ROWS { (rows / ROWS_PER_TABLE).next_power_of_two().min(BUCKETS) } else { 1 };
                let tables = self.tables.get_or_init(|| (0..count).map(|_| Mutex::default()).collect());
                for at in (0..tables.len()).map(|at| (at + first_bucket * tables.len() / BUCKETS) % tables.len()) {
                    self.add(&mut locked(&tables[at]), &mut gathered, at, tables.len())?;
                    tokio::task::consume_budget().await;
                }
                gathered.clear();
                self.memory.shrink(bytes);
                (rows, bytes) = (0, 0);
            }
        }
        Ok(())
    }

    /// Adds the rows that belong to the table `at` this place among `count`.
    fn add(&self, table: &mut Option<Table>, gathered: &mut [Gathered], at: usize, count: usize) -> Result<()> {
        let table = match table {
            Some(table) => table,
            none => none.insert(Table::new(&self.merge)?),
        };
        let (keys, groups_before, mut groups) = (self.merge.keys(), table.keys.len(), Vec::new());
        for own in gathered {
            let [start, end] = match count {
                1 => [0, own.0.num_rows()],
                _ => own.sort(keys).map(|starts| [at, at + 1].map(|at| starts[at * BUCKETS / count]))?,
            };
            if start == end {
                continue;
            }
            let columns: Vec<_> = own.0.columns().iter().map(|column| column.slice(start, end - start)).collect();
            let (keys, mut states) = columns.split_at(keys);
            table.keys.intern(keys, &mut groups)?;
            for (total, width) in &mut table.totals {
                total.merge_batch(states.split_off(..*width).unwrap_or_default(), &groups, table.keys.len())?;
            }
        }
        self.groups.fetch_add(table.keys.len() - groups_before, Relaxed);
        let bytes =
            table.bytes.max(table.keys.size() + table.totals.iter().map(|(total, _)| total.size()).sum::<usize>());
        self.reserve(bytes - std::mem::replace(&mut table.bytes, bytes))
    }

    fn emit(&self, at: usize) -> Result<Vec<RecordBatch>> {
        let table = self.tables.get().and_then(|tables| locked(&tables[at]).take());
        let Some(mut table) = table.filter(|table| !table.keys.is_empty()) else { return Ok(Vec::new()) };
        let mut columns = table.keys.emit(EmitTo::All)?;
        for (total, _) in &mut table.totals {
            columns.push(total.evaluate(EmitTo::All)?);
        }
        self.memory.shrink(table.bytes);
        let all = RecordBatch::try_new(self.merge.schema(), columns)?;
        Ok((0..all.num_rows())
            .step_by(BATCH_ROWS)
            .map(|start| all.slice(start, BATCH_ROWS.min(all.num_rows() - start)))
            .collect())
    }
}

impl Table {
    fn new(merge: &Merge) -> Result<Table> {
        let totals = merge.last.aggr_expr().iter().cloned().map(|call| {
            let width = call.state_fields()?.len();
            Ok(match call.groups_accumulator_supported() {
                true => (call.create_groups_accumulator()?, width),
                false => (Box::new(GroupsAccumulatorAdapter::new(move || call.create_accumulator())) as _, width),
            })
        });
        let keys = new_group_values(merge.last.group_expr().group_schema(&merge.scan.schema())?, &GroupOrdering::None)?;
        Ok(Table { keys, totals: totals.collect::<Result<_>>()?, bytes: 0 })
    }
}

impl Gathered {
    fn sort(&mut self, keys: usize) -> Result<&[usize]> {
        let Gathered(batch, starts) = self;
        if let Some(starts) = starts {
            return Ok(starts);
        }
        let mut buckets = vec![0; batch.num_rows()];
        create_hashes(&batch.columns()[..keys], &RandomState::with_seed(BUCKETS as u64), &mut buckets)?;
        let mut ends = vec![0; BUCKETS + 1];
        for bucket in &mut buckets {
            *bucket = bucket.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - BUCKETS.ilog2());
            ends[*bucket as usize] += 1;
        }
        (1..=BUCKETS).for_each(|at| ends[at] += ends[at - 1]);
        // Each bucket is filled from its end, which leaves its start.
        let mut order = vec![0; buckets.len()];
        for (row, &bucket) in buckets.iter().enumerate().rev() {
            ends[bucket as usize] -= 1;
            order[ends[bucket as usize]] = row as u32;
        }
        let order = UInt32Array::from(order);
        let sorted = |column: &ArrayRef| {
            let column = take(column, &order, None)?;
            // A bucket's texts then lie side by side too.
            Ok(column.as_string_view_opt().map_or(column.clone(), |texts| Arc::new(texts.gc())))
        };
        *batch = RecordBatch::try_new(batch.schema(), batch.columns().iter().map(sorted).collect::<Result<_>>()?)?;
        Ok(starts.insert(ends))
    }
}

impl ExecutionPlan for Merge {
    fn name(&self) -> &str {
        "Merge"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.scan]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(&self, _: &mut dyn FnMut(&Expr) -> Result<TreeNodeRecursion>) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Merge { scan: children.remove(0), ..Merge::clone(&self) }))
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let batches = futures::stream::once(self.clone().groups(context)).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl DisplayAs for Merge {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let calls: Vec<_> = self.last.aggr_expr().iter().map(|call| call.name()).collect();
        write!(f, "Merge: totals=[{}]", calls.join(", "))
    }
}
