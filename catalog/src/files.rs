//! A table's files, by partition. A change copies only the partitions that it touches.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use crate::{ColumnId, DataFile, Partition};

/// A partition's files, of which there is at least one, in the order of loading.
type Run = Arc<[Arc<DataFile>]>;

#[derive(Debug, Clone, Default)]
pub struct Files(Vec<Run>);

impl Files {
    /// In order.
    pub fn partitions(&self) -> impl DoubleEndedIterator<Item = (&Partition, &[Arc<DataFile>])> + ExactSizeIterator {
        self.0.iter().map(|files| (&files[0].partition, &**files))
    }

    pub fn shared(&self) -> impl Iterator<Item = &Arc<DataFile>> + Clone {
        self.0.iter().flat_map(|files| files.iter())
    }

    pub fn iter(&self) -> impl Iterator<Item = &DataFile> + Clone {
        self.shared().map(|file| &**file)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those of the `names` that it has.
    pub fn named(&self, names: &[String]) -> Vec<&DataFile> {
        let names: HashSet<_> = names.iter().collect();
        self.iter().take_while(|_| !names.is_empty()).filter(|file| names.contains(&file.name)).collect()
    }

    pub fn changed<'a>(
        &self,
        gone: impl IntoIterator<Item = &'a DataFile>,
        added: impl IntoIterator<Item = DataFile>,
    ) -> Files {
        let mut changes = BTreeMap::<Partition, (HashSet<&str>, Vec<_>)>::new();
        gone.into_iter().for_each(|file| _ = changes.entry(file.partition.clone()).or_default().0.insert(&file.name));
        added.into_iter().for_each(|file| changes.entry(file.partition.clone()).or_default().1.push(Arc::new(file)));
        let (mut partitions, mut rest) = (Vec::with_capacity(self.0.len() + changes.len()), &self.0[..]);
        for (partition, (gone, mut files)) in changes {
            let (before, later) = rest.split_at(rest.partition_point(|other| other[0].partition < partition));
            partitions.extend_from_slice(before);
            rest = later;
            if let Some((own, later)) = rest.split_first().filter(|(own, _)| own[0].partition == partition) {
                files.splice(..0, own.iter().filter(|file| !gone.contains(&*file.name)).cloned());
                rest = later;
            }
            files.sort_by(|a, b| loading_order(a).cmp(&loading_order(b)));
            partitions.extend((!files.is_empty()).then(|| files.into()));
        }
        partitions.extend_from_slice(rest);
        Files(partitions)
    }
}

impl FromIterator<DataFile> for Files {
    fn from_iter<T: IntoIterator<Item = DataFile>>(files: T) -> Files {
        Files::default().changed([], files)
    }
}

fn loading_order(file: &DataFile) -> impl Ord {
    let first = |column| file.int_bounds(column).map(|(min, _)| min);
    (file.loads.first().copied(), first(ColumnId::SOURCE), first(ColumnId::OFFSET), &file.name)
}
