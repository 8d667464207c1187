//! The fast paths of a scan: the settings that turn them off, and the counts that show that they ran.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::session::Caller;

#[derive(Debug, Clone, Copy)]
pub struct Paths {
    pub cache: bool,
    pub summaries: bool,
    pub indexes: bool,
    pub top_rows: bool,
    pub dictionaries: bool,
    pub join_keys: bool,
}

impl Paths {
    pub fn of(caller: &Caller) -> Paths {
        let is_on = |name| caller.settings.value(name) == "on";
        Paths {
            cache: is_on("enable_column_cache"),
            summaries: is_on("enable_summaries"),
            indexes: is_on("enable_indexes"),
            top_rows: is_on("enable_top_rows"),
            join_keys: is_on("enable_join_keys"),
            dictionaries: is_on("enable_dictionaries"),
        }
    }
}

macro_rules! counts {
    ($($name:ident),*) => {
        #[derive(Debug, Default)]
        pub struct Counts {
            $(pub $name: Count,)*
        }

        impl Counts {
            pub fn named(&self) -> impl Iterator<Item = (&'static str, usize)> {
                [$((stringify!($name), self.$name.get())),*].into_iter()
            }
        }
    };
}

counts! {
    partitions_pruned, files_pruned, blocks_pruned, blocks_read, blocks_summarized, bloom_skips, shape_searches,
    top_skips, top_groups, dictionary_uses, time_steps, join_key_tests
}

#[derive(Debug, Default)]
pub struct Count(AtomicUsize);

impl Count {
    pub fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub fn add(&self, more: usize) {
        self.0.fetch_add(more, Relaxed);
    }
}
