//! The memory limit, which queries share with the cache. The cache gives way to them.

use std::fmt;
use std::sync::{Arc, Mutex};

use datafusion::error::Result;
use datafusion::execution::memory_pool::{FairSpillPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};
use logmill_blocks::Cache;

use crate::{Limits, locked};

pub struct Pool {
    queries: FairSpillPool,
    pub cache: Arc<Cache>,
    pub limit: usize,
    most_cached: usize,
    /// What the cache may hold now.
    allowance: Mutex<usize>,
}

impl Pool {
    pub fn new(limits: &Limits) -> crate::Result<Pool> {
        let limit = limits.memory()?;
        // The allocator holds up to half as much again around what the cache keeps.
        let most_cached = limits.cache_bytes.min(limit / 3);
        let cache = Arc::new(Cache::new(most_cached)?);
        Ok(Pool { queries: FairSpillPool::new(limit), cache, limit, most_cached, allowance: Mutex::new(most_cached) })
    }

    fn rebalance(&self) {
        let mut allowance = locked(&self.allowance);
        // A growing table takes more than it has reserved.
        let left = (self.limit / 2).saturating_sub(self.reserved()).min(self.most_cached);
        if std::mem::replace(&mut *allowance, left) != left {
            self.cache.limit(left);
        }
    }
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        self.queries.name()
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.queries.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.queries.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, more: usize) {
        self.queries.grow(reservation, more);
        self.rebalance();
    }

    fn shrink(&self, reservation: &MemoryReservation, less: usize) {
        self.queries.shrink(reservation, less);
        self.rebalance();
    }

    fn try_grow(&self, reservation: &MemoryReservation, more: usize) -> Result<()> {
        self.queries.try_grow(reservation, more).map(|()| self.rebalance())
    }

    fn reserved(&self) -> usize {
        self.queries.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.queries.memory_limit()
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, and {} bytes cached", self.queries, self.cache.bytes())
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
