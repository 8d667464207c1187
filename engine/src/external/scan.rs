//! The reading of an external table's files, as a step of DataFusion's plan.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet, MetricBuilder, MetricType, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs,
};
use logmill_catalog::Context;
use logmill_ingest::external::{Reading, may_split};

use super::File;
use super::probe::Probe;
use crate::scan::REMOTE_THREADS;

const MIN_PART_BYTES: u64 = 4 << 20;
/// Each thread has a few parts, so that they end together.
const PARTS_FOR_A_THREAD: u64 = 4;
const BATCHES_AHEAD: usize = 2;
/// Enough to tell a large table from a small one in a join.
const USUAL_ROW_BYTES: u64 = 50;

pub struct Source {
    pub name: String,
    pub reading: Reading,
    pub probe: Option<Probe>,
    /// Places among the table's columns, of which the keys are the last.
    pub projection: Vec<usize>,
    pub keys: Vec<ArrayRef>,
    pub files: Vec<Arc<File>>,
    /// What was passed over: partitions, row groups or stripes, and parts of files.
    pub pruned: usize,
    pub skipped: Count,
    pub probed: Count,
}

/// A file's place among the source's, and some of its bytes.
type Part = (usize, Range<u64>);

pub struct Scan {
    source: Arc<Source>,
    /// For each thread.
    shares: Vec<Vec<Part>>,
    properties: Arc<PlanProperties>,
}

impl Scan {
    pub fn new(source: Source, schema: SchemaRef, cores: usize) -> Scan {
        let is_remote = source.files.iter().any(|file| file.input.is_remote());
        let threads = if is_remote && cores > 1 { cores * REMOTE_THREADS } else { cores };
        let size = (source.bytes() / (threads as u64 * PARTS_FOR_A_THREAD)).max(MIN_PART_BYTES);
        let mut shares = vec![(0, Vec::new()); threads];
        for (at, file) in source.files.iter().enumerate() {
            let len = file.input.len;
            let count =
                if threads > 1 && len > size && may_split(&file.input, &file.format) { len.div_ceil(size) } else { 1 };
            for part in (0..count)
                .map(|number| len / count * number..if number + 1 == count { len } else { len / count * (number + 1) })
            {
                // Opening a file costs something too.
                if let Some((bytes, parts)) = shares.iter_mut().min_by_key(|(bytes, _)| *bytes) {
                    *bytes += part.end - part.start + MIN_PART_BYTES / 64;
                    parts.push((at, part));
                }
            }
        }
        shares.truncate(shares.iter().filter(|(bytes, _)| *bytes > 0).count().max(1));
        let (equal, partitions) = (EquivalenceProperties::new(schema), Partitioning::UnknownPartitioning(shares.len()));
        let properties =
            Arc::new(PlanProperties::new(equal, partitions, EmissionType::Incremental, Boundedness::Bounded));
        Scan { source: Arc::new(source), shares: shares.into_iter().map(|(_, parts)| parts).collect(), properties }
    }
}

impl Source {
    fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.input.len).sum()
    }

    fn batch(
        &self,
        file: &File,
        rows: usize,
        read: Vec<ArrayRef>,
        schema: &SchemaRef,
    ) -> logmill_catalog::Result<RecordBatch> {
        let mut read = read.into_iter();
        let array = |&at: &usize| match at.checked_sub(self.reading.columns.len()) {
            Some(key) => take(&self.keys[key], &UInt32Array::from_value(file.partition as u32, rows), None).internal(),
            None => read.next().ok_or("a column was not read").internal(),
        };
        let arrays = self.projection.iter().map(array).collect::<Result<_, _>>()?;
        RecordBatch::try_new_with_options(schema.clone(), arrays, &RecordBatchOptions::new().with_row_count(Some(rows)))
            .internal()
    }
}

impl ExecutionPlan for Scan {
    fn name(&self) -> &str {
        "ExternalScan"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], _: &StatisticsArgs) -> Result<Arc<Statistics>> {
        let rows = Precision::Inexact((self.source.bytes() / USUAL_ROW_BYTES) as usize);
        Ok(Arc::new(Statistics::new_unknown(&self.schema()).with_num_rows(rows)))
    }

    fn execute(&self, thread: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let mut stream = RecordBatchReceiverStream::builder(self.schema(), BATCHES_AHEAD);
        let (source, parts, schema, sender) =
            (self.source.clone(), self.shares[thread].clone(), self.schema(), stream.tx());
        stream.spawn_blocking(move || {
            for (file, bytes) in parts.into_iter().take_while(|_| !sender.is_closed()) {
                let file = &source.files[file];
                if source.probe.as_ref().is_some_and(|probe| probe.rules_out(file, bytes.clone())) {
                    source.probed.add(1);
                    continue;
                }
                let send = |rows, arrays| {
                    let sent = sender.blocking_send(Ok(source.batch(file, rows, arrays, &schema)?));
                    sent.map_err(|_| logmill_catalog::Error::cancelled())
                };
                source.reading.read(&file.input, &file.format, bytes, send).map_err(crate::Error::from)?;
            }
            Ok(())
        });
        Ok(stream.build())
    }

    fn metrics(&self) -> Option<MetricsSet> {
        let own = ExecutionPlanMetricsSet::new();
        let Source { pruned, skipped, probed, .. } = &*self.source;
        for (name, count) in [
            ("partitions_pruned", *pruned),
            ("groups_pruned", skipped.value()),
            ("parts_without_match", probed.value()),
        ] {
            MetricBuilder::new(&own).with_type(MetricType::Summary).global_counter(name).add(count);
        }
        Some(own.clone_inner())
    }
}

impl DisplayAs for Scan {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (start, gap) =
            if matches!(format, DisplayFormatType::TreeRender) { ("", "\n") } else { ("ExternalScan: ", ", ") };
        write!(f, "{start}table={}{gap}files={}", self.source.name, self.source.files.len())
    }
}

impl fmt::Debug for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
