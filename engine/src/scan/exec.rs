//! The scan as a step of DataFusion's plan.

use std::fmt;
use std::sync::{Arc, Mutex};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{TreeNodeIterator, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_expr::expressions::DynamicFilterPhysicalExpr;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::filter_pushdown::{ChildPushdownResult, FilterPushdownPhase, FilterPushdownPropagation};
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, MetricBuilder, MetricType, MetricsSet,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs,
};
use logmill_catalog::DataFile;

use super::filter::Filter;
use super::formula::{Expr, Formula};
use super::input::Source;
use super::rules::over_table;
use super::top::Top;
use super::totals::Totals;
use super::work::{Queue, Worker};
use crate::locked;
use datafusion::physical_expr_common::physical_expr::snapshot_physical_expr;

pub type Plan = Arc<dyn ExecutionPlan>;

#[derive(Clone)]
pub struct Scan {
    pub source: Arc<Source>,
    pub files: Arc<[Arc<DataFile>]>,
    pub filter: Arc<Filter>,
    /// Conditions on its output that a join above fills in once it has its keys. It may leave out the rows that fail
    /// them.
    pub late: Vec<Expr>,
    pub output: Arc<Output>,
    /// It may leave out the rows that are not among these.
    pub top: Option<Arc<Top>>,
    /// Each thread may stop after this many rows.
    pub limit: Option<usize>,
    pub statistics: Arc<Statistics>,
    pub properties: Arc<PlanProperties>,
    pub run: Arc<Run>,
}

pub enum Output {
    Rows(Vec<Formula>),
    Totals(Totals),
}

#[derive(Default)]
pub struct Run {
    /// With the partitions that have joined it. One that comes again starts another, as in a recursive query.
    queue: Mutex<Option<(Arc<Queue>, Vec<usize>)>>,
    metrics: ExecutionPlanMetricsSet,
}

pub fn properties(schema: SchemaRef, threads: usize) -> Arc<PlanProperties> {
    let (equal, partitions) = (EquivalenceProperties::new(schema), Partitioning::UnknownPartitioning(threads));
    let properties = PlanProperties::new(equal, partitions, EmissionType::Incremental, Boundedness::Bounded);
    Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative))
}

impl Scan {
    pub fn giving(&self, output: Output, schema: SchemaRef) -> Scan {
        let properties = properties(schema, self.properties.partitioning.partition_count());
        let scan = Scan { output: Arc::new(output), properties, run: Arc::default(), ..self.clone() };
        scan.of_about(self.statistics.num_rows.get_value().copied().unwrap_or(0))
    }

    pub fn of_about(self, rows: usize) -> Scan {
        Scan {
            statistics: Arc::new(Statistics::new_unknown(&self.schema()).with_num_rows(Precision::Inexact(rows))),
            ..self
        }
    }

    /// Its filter, with what the joins above know by now.
    pub fn filter_now(&self) -> Arc<Filter> {
        let (Output::Rows(values), false) = (&*self.output, self.late.is_empty()) else { return self.filter.clone() };
        let late = self.late.iter().filter_map(|late| over_table(&snapshot_physical_expr(late.clone()).ok()?, values));
        self.filter.narrowed(&late.collect::<Vec<_>>(), &self.source).map_or_else(|_| self.filter.clone(), Arc::new)
    }

    pub fn formulas(&self) -> [(&str, Vec<&Formula>); 3] {
        let (keys, values) = match &*self.output {
            Output::Rows(values) => (Vec::new(), values.iter().collect()),
            Output::Totals(totals) => (totals.keys.iter().collect(), totals.values().collect()),
        };
        let values = (if matches!(*self.output, Output::Rows(_)) { "values" } else { "totals" }, values);
        [("filter", self.filter.tests.iter().map(|test| &test.formula).collect()), ("groups", keys), values]
    }
}

impl ExecutionPlan for Scan {
    fn name(&self) -> &str {
        "Scan"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    /// A join fills in its condition only if it finds it here.
    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Expr) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.late.iter().apply_until_stop(visit)
    }

    fn handle_child_pushdown_result(
        &self,
        phase: FilterPushdownPhase,
        offered: ChildPushdownResult,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Plan>> {
        let is_free = self.source.paths.join_keys
            && self.limit.is_none()
            && self.top.is_none()
            && matches!(*self.output, Output::Rows(_));
        let late = offered
            .parent_filters
            .iter()
            .map(|own| own.filter.clone())
            .filter(|filter| filter.is::<DynamicFilterPhysicalExpr>());
        let late: Vec<_> = late.filter(|_| is_free && matches!(phase, FilterPushdownPhase::Post)).collect();
        let mut answer = FilterPushdownPropagation::all_unsupported(offered);
        answer.updated_node = (!late.is_empty()).then(|| Arc::new(Scan { late, ..self.clone() }) as Plan);
        Ok(answer)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn reset_state(self: Arc<Self>) -> Result<Plan> {
        // A join that is run again leaves its condition as it was.
        Ok(Arc::new(Scan { run: Arc::default(), late: Vec::new(), ..Scan::clone(&self) }))
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], asked: &StatisticsArgs) -> Result<Arc<Statistics>> {
        let is_whole = asked.partition().is_none();
        Ok(if is_whole { self.statistics.clone() } else { Arc::new(Statistics::new_unknown(&self.schema())) })
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let mut run = locked(&self.run.queue);
        run.take_if(|(_, joined)| joined.contains(&partition));
        let (queue, joined) = run.get_or_insert_with(|| (Arc::new(Queue::new(self)), Vec::new()));
        joined.push(partition);
        let state = (Worker::new(self.clone(), queue.clone()), BaselineMetrics::new(&self.run.metrics, partition));
        let batches = futures::stream::try_unfold(state, async |(mut worker, metrics)| {
            let batch = worker.next(metrics.elapsed_compute()).await?;
            batch.iter().for_each(|batch| metrics.record_output(batch.num_rows()));
            Ok::<_, DataFusionError>(batch.map(|batch| (batch, (worker, metrics))))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        let (own, cache) = (ExecutionPlanMetricsSet::new(), self.source.reader.hits_and_misses());
        for (name, count) in self.source.counts.named().chain(["cache_hits", "cache_misses"].into_iter().zip(cache)) {
            MetricBuilder::new(&own).with_type(MetricType::Summary).global_counter(name).add(count);
        }
        let mut all = self.run.metrics.clone_inner();
        own.clone_inner().iter().for_each(|metric| all.push(metric.clone()));
        Some(all)
    }
}

impl DisplayAs for Scan {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (start, gap) = if matches!(format, DisplayFormatType::TreeRender) { ("", "\n") } else { ("Scan: ", ", ") };
        write!(f, "{start}table={}{gap}files={}", self.source.name, self.files.len())?;
        for (name, formulas) in self.formulas().into_iter().filter(|(_, formulas)| !formulas.is_empty()) {
            let exprs: Vec<_> = formulas.iter().map(|formula| formula.expr.to_string()).collect();
            write!(f, "{gap}{name}=[{}]", exprs.join(", "))?;
        }
        self.top.iter().try_for_each(|top| write!(f, "{gap}top={} by {}", top.count, top.key.expr))?;
        self.limit.iter().try_for_each(|limit| write!(f, "{gap}limit={limit}"))
    }
}

impl fmt::Debug for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
