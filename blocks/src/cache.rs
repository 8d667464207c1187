//! What has been decoded of files, within a number of bytes. What is used once makes way for what is used again, so one
//! long scan does not empty it.

use std::any::Any;
use std::sync::Arc;

use logmill_catalog::{ColumnId, Context, Result};
use quick_cache::{OptionsBuilder, Weighter, sync};

use crate::index::Section;

/// What an entry takes beside its data, roughly.
const ENTRY_BYTES: usize = 256;
const USUAL_ENTRY_BYTES: usize = 64 << 10;

/// A file's name is unique in the warehouse.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub file: Arc<str>,
    pub block: usize,
    pub part: Part,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Footer,
    Column(ColumnId),
    /// The times, rounded down to a step.
    Steps(ColumnId, i64),
    /// That a few of the block's rows were read.
    Glance,
    Contents,
    /// With its hash, since an index can be made again.
    Section(Section, u64),
}

pub(crate) trait Kept: Any + Send + Sync {
    fn memory_bytes(&self) -> usize;
}

pub(crate) type Entry = Arc<dyn Kept>;

#[derive(Clone)]
struct Bytes;

impl Weighter<Key, Entry> for Bytes {
    fn weight(&self, _: &Key, entry: &Entry) -> u64 {
        (ENTRY_BYTES + entry.memory_bytes()) as u64
    }
}

pub struct Cache(sync::Cache<Key, Entry, Bytes>);

impl Cache {
    pub fn new(bytes: usize) -> Result<Cache> {
        let mut options = OptionsBuilder::new();
        // An entry must fit in a shard, and one lock is enough for entries as large as these.
        options.shards(1).weight_capacity(bytes as u64).estimated_items_capacity((bytes / USUAL_ENTRY_BYTES).max(1));
        Ok(Cache(sync::Cache::with_options(options.build().internal()?, Bytes, Default::default(), Default::default())))
    }

    pub fn bytes(&self) -> usize {
        self.0.weight() as usize
    }

    /// Drops entries at once if it holds more.
    pub fn limit(&self, bytes: usize) {
        self.0.set_capacity(bytes as u64);
    }

    /// Others who want the entry wait while one makes it.
    pub(crate) fn get(&self, key: &Key, make: impl FnOnce() -> Result<Entry>) -> Result<Entry> {
        self.0.get_or_insert_with(key, make)
    }

    /// Only if it has the key.
    pub(crate) fn replace(&self, key: Key, entry: Entry) {
        _ = self.0.replace(key, entry, true);
    }

    pub(crate) fn has(&self, key: &Key) -> bool {
        self.0.contains_key(key)
    }

    pub(crate) fn forget(&self, key: &Key) {
        self.0.remove(key);
    }
}
