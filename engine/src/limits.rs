//! What one process may take.

use std::num::NonZero;

use crate::{Error, ErrorKind, Result};

#[derive(Debug, Clone)]
pub struct Limits {
    /// For all queries together. Sorts and groups that need more spill to the home. `None` is half the machine's.
    pub memory_bytes: Option<usize>,
    /// The most that the cache of decoded columns takes of that. It never takes more than a third.
    pub cache_bytes: usize,
    /// Queries of log tables that work at once. The others wait their turn.
    pub queries: usize,
    /// Runs of pipelines that work at once.
    pub runs: usize,
    pub connections: usize,
}

impl Default for Limits {
    fn default() -> Limits {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Limits { memory_bytes: None, cache_bytes: usize::MAX, queries: 4 * cores, runs: 4 * cores, connections: 500 }
    }
}

impl Limits {
    pub(crate) fn memory(&self) -> Result<usize> {
        self.memory_bytes.map_or_else(|| Ok(machine_bytes()? / 2), Ok)
    }
}

/// The machine's memory, or the container's if that is less.
fn machine_bytes() -> Result<usize> {
    let unknown =
        |cause| Error::new(ErrorKind::Io, format!("cannot tell the machine's memory ({cause}): give --memory-limit"));
    let mut system = sysinfo::System::new().map_err(unknown)?;
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    Ok(system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory) as usize)
}
