//! Runs a bound query with DataFusion: in its turn, within the memory limit, and on a task of its own.

mod barrier;
mod careful;
mod joins;
mod memory;
mod optimizer;
mod replay;
mod spill;
mod subquery;

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{AsArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::execution::context::ExecutionProps;
use datafusion::execution::disk_manager::DiskManagerBuilder;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{ExplainOption, Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::SessionConfig;
use datafusion::sql::sqlparser::ast;
use futures::{StreamExt, TryStreamExt};
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinHandle;

pub use barrier::Barrier;
pub use careful::careful;
pub use replay::replayed;
pub use subquery::{Answer, Subquery};

use crate::bind::{Binder, Bound, Parameters};
use crate::session::Caller;
use crate::{Column, Engine, Error, Progress, Result, Rows, Type};

/// A query runs this many batches ahead of its reader.
const BATCHES_AHEAD: usize = 2;

/// Threads that read external tables. Those of a client that stalls wait, and must not keep others from starting.
const MAX_READERS: usize = 16_384;

/// Plans and expressions are trees, and DataFusion walks them by recursion.
pub const STACK_BYTES: usize = 16 << 20;

/// Queries have threads of their own, so that connections, timeouts and signals are served however busy they are. There
/// are more than cores, so that a step that takes long between two batches does not hold up the other queries.
pub fn workers() -> Result<&'static Runtime> {
    static WORKERS: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let threads = 2 * std::thread::available_parallelism()?.get();
        builder.max_blocking_threads(MAX_READERS);
        builder.worker_threads(threads).thread_name("query").thread_stack_size(STACK_BYTES).enable_time().build()
    });
    WORKERS.as_ref().map_err(Error::internal)
}

pub struct Runner {
    /// For queries of log tables.
    parallel: SessionState,
    /// Keeps rows in their order, and has no work to share out.
    serial: SessionState,
    turns: Arc<Semaphore>,
}

impl Runner {
    pub fn new(engine: &Engine) -> Result<Runner> {
        let limits = &engine.0.limits;
        let pool = Arc::new(memory::Pool::new(limits)?);
        let spill = DiskManagerBuilder::default()
            .with_temp_file_factory(Arc::new(spill::Spills::new(engine.home().to_owned())));
        let runtime = RuntimeEnvBuilder::new().with_memory_pool(pool.clone());
        let runtime = runtime.with_disk_manager_builder(spill).build_arc()?;
        // Queries reach files through their scans, and in no other way.
        runtime.deregister_object_store(ObjectStoreUrl::local_filesystem().as_ref())?;
        let state = |config: SessionConfig| {
            let merge_bytes = config.options().execution.sort_spill_reservation_bytes.min(pool.limit / 16);
            let config = config.with_sort_spill_reservation_bytes(merge_bytes).with_extension(pool.cache.clone());
            optimizer::state(config).map(|state| state.with_runtime_env(runtime.clone()).build())
        };
        let (parallel, serial) = (state(SessionConfig::new())?, state(SessionConfig::new().with_target_partitions(1))?);
        Ok(Runner { parallel, serial, turns: Arc::new(Semaphore::new(limits.queries)) })
    }

    async fn stream(&self, plan: &LogicalPlan, on_all_cores: bool) -> Result<SendableRecordBatchStream> {
        let state = if on_all_cores { &self.parallel } else { &self.serial };
        Ok(execute_stream(
            state.create_physical_plan(&optimizer::with_totals_fenced(plan.clone())?).await?,
            state.task_ctx(),
        )?)
    }
}

pub fn query(caller: &Caller, query: &ast::Query, parameters: Parameters) -> Result<Rows> {
    start(caller, Binder::new(caller, parameters).result(query)?)
}

/// A query of log tables waits for its turn, and keeps it until its first rows are out. By then a sort or a group has
/// done nearly all its work, and what follows goes at its reader's pace, so a client that stalls holds nobody up.
pub fn start(caller: &Caller, Bound { plan, columns, reads_logs }: Bound) -> Result<Rows> {
    let zone = caller.zone().clone();
    if let Some(row) = constant_row(&plan)? {
        return Ok(Rows::new(columns, zone, futures::stream::iter([Ok(row)]).boxed()));
    }
    let ((sender, batches), own) = (mpsc::channel(BATCHES_AHEAD), caller.clone());
    let task = workers()?.spawn(async move {
        let runner = own.engine.runner()?;
        let waiting = reads_logs.then(|| own.backend.handle.waiting_for("Turn"));
        let mut turn = if reads_logs { Some(runner.turns.acquire().await.map_err(Error::internal)?) } else { None };
        drop(waiting);
        let mut stream = runner.stream(&plan, reads_logs).await?;
        while let Some(batch) = stream.try_next().await? {
            turn.take();
            if sender.send(batch).await.is_err() {
                break;
            }
        }
        Ok(())
    });
    let running = Task { task, batches, progress: Some(caller.progress.clone()) };
    let batches = futures::stream::try_unfold(running, async |mut running| match running.batches.recv().await {
        Some(batch) => Ok(Some((batch, running))),
        None => {
            running.progress = None;
            (&mut running.task).await?.map(|()| None)
        }
    });
    Ok(Rows::new(columns, zone, batches.boxed()))
}

/// Stops the query when it is dropped.
struct Task {
    task: JoinHandle<Result<()>>,
    batches: mpsc::Receiver<RecordBatch>,
    /// Reaches the subqueries that are running inside it.
    progress: Option<Arc<Progress>>,
}

impl Drop for Task {
    fn drop(&mut self) {
        self.task.abort();
        self.progress.iter().for_each(|progress| progress.cancel());
    }
}

/// Runs a query from a thread that may block, as part of a statement that is under way.
pub fn each_batch(
    caller: &Caller,
    plan: &LogicalPlan,
    on_all_cores: bool,
    mut take: impl FnMut(RecordBatch) -> Result<()>,
) -> Result<()> {
    if let Some(row) = constant_row(plan)? {
        return take(row);
    }
    let mut stream = caller.wait(caller.engine.runner()?.stream(plan, on_all_cores))?;
    while let Some(batch) = caller.wait(async { Ok(stream.try_next().await?) })? {
        take(batch)?;
    }
    Ok(())
}

/// The answer of a query such as `SELECT 1`, which needs no plan.
fn constant_row(plan: &LogicalPlan) -> Result<Option<RecordBatch>> {
    let LogicalPlan::Projection(projection) = plan else { return Ok(None) };
    let is_one_row = matches!(&*projection.input, LogicalPlan::EmptyRelation(empty) if empty.produce_one_row);
    let constant = |expr: &Expr| {
        if let Expr::Alias(alias) = expr { alias.expr.as_literal().map(ScalarValue::to_array) } else { None }
    };
    let arrays: Option<Result<Vec<_>, _>> =
        is_one_row.then(|| projection.expr.iter().map(constant).collect()).flatten();
    let batch = |arrays: Result<_, _>| {
        Ok(RecordBatch::try_new_with_options(projection.schema.inner().clone(), arrays?, &one_row())?)
    };
    arrays.map(|arrays| batch(arrays.map_err(Error::from))).transpose()
}

fn one_row() -> RecordBatchOptions {
    RecordBatchOptions::new().with_row_count(Some(1))
}

pub fn compile(expr: Expr, schema: &SchemaRef) -> Result<Arc<dyn PhysicalExpr>> {
    let schema = Arc::new(DFSchema::try_from(schema.clone())?);
    let simplifier = ExprSimplifier::new(SimplifyContext::builder().with_schema(schema.clone()).build());
    let expr = simplifier.simplify(simplifier.coerce(expr, &schema)?)?;
    Ok(datafusion::physical_expr::create_physical_expr(&expr, &schema, &ExecutionProps::new(), &Default::default())?)
}

/// The value of an expression that reads no column.
pub fn evaluate(expr: &Expr) -> Result<ScalarValue> {
    let nothing = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &one_row())?;
    Ok(ScalarValue::try_from_array(
        &compile(expr.clone(), nothing.schema_ref())?.evaluate(&nothing)?.into_array(1)?,
        0,
    )?)
}

pub fn explain_columns() -> Vec<Column> {
    vec![Column::new("plan_type", Type::Text), Column::new("plan", Type::Text)]
}

pub fn explain(caller: &Caller, query: &ast::Query, options: &ExplainOption, parameters: Parameters) -> Result<Rows> {
    let bound = Binder::new(caller, parameters).result(query)?;
    let plan = LogicalPlanBuilder::new(bound.plan).explain_option_format(options.clone())?.build()?;
    let mut rows = start(caller, Bound { plan, columns: explain_columns(), ..bound })?;
    let as_text = |batch: RecordBatch| {
        let row = |at| [0, 1].map(|column| batch.column(column).as_string::<i32>().value(at).to_owned());
        crate::reply::text_batch(["plan_type", "plan"], &(0..batch.num_rows()).map(row).collect::<Vec<_>>())
    };
    rows.batches = rows.batches.map(move |batch| batch.and_then(as_text)).boxed();
    Ok(Rows { verb: "EXPLAIN", ..rows })
}
