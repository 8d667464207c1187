//! Drops the partitions and files in which no row can pass a scan's conditions.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::physical_expr::utils::conjunction_opt;
use datafusion::physical_optimizer::pruning::PruningPredicateBuilder;
use logmill_catalog::DataFile;

use super::View;
use super::formula::Expr;
use super::input::Source;
use super::statistics::{Containers, Kind};

pub fn files(view: &View, conditions: &[Expr], source: &Source) -> Result<Vec<Arc<DataFile>>> {
    let (_, own, files) = view.parts();
    let builder = PruningPredicateBuilder::new().with_file_schema(source.schema.clone());
    let Some(predicate) = conjunction_opt(conditions.to_vec()).and_then(|condition| builder.build(condition)) else {
        return Ok(files.shared().cloned().collect());
    };
    let passing = |kind| predicate.prune(&Containers { kind, columns: &source.columns, table: own });

    let partitions: Vec<_> = files.partitions().map(|(partition, _)| partition).collect();
    let kept = passing(Kind::Partitions(&partitions))?;
    source.counts.partitions_pruned.add(kept.iter().filter(|kept| !**kept).count());
    let files = files.partitions().zip(kept).filter(|(_, kept)| *kept).flat_map(|((_, files), _)| files.iter());
    let files: Vec<_> = files.collect();
    let kept = passing(Kind::Files(&files))?;
    source.counts.files_pruned.add(kept.iter().filter(|kept| !**kept).count());
    Ok(files.into_iter().zip(kept).filter(|(_, kept)| *kept).map(|(file, _)| file.clone()).collect())
}
