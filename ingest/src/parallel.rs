//! Work on every core.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use logmill_catalog::Result;

/// A filter is planned on these threads, and planning recurses.
const STACK_BYTES: usize = 16 << 20;

const WAITERS: usize = 32;

pub static WORKERS: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// Runs `work` on `count` threads, this one among them. Its argument turns true once one of them has failed.
pub fn run<T: Send>(count: usize, work: impl Fn(&AtomicBool) -> Result<T> + Sync) -> Result<Vec<T>> {
    let failed = AtomicBool::new(false);
    let work = || work(&failed).inspect_err(|_| failed.store(true, Relaxed));
    std::thread::scope(|scope| {
        // If the system refuses a thread, the others do its share.
        let spawn = |_| std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok();
        let others: Vec<_> = (1..count).filter_map(spawn).collect();
        let own = work();
        let others =
            others.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        [own].into_iter().chain(others).collect()
    })
}

/// The results are in the order of `items`.
pub fn map<'a, I: Sync, T: Send>(items: &'a [I], each: impl Fn(&'a I) -> Result<T> + Sync) -> Result<Vec<T>> {
    map_waiting(items, false, each)
}

/// The same for work that mostly waits, if it `is_remote`.
pub fn map_waiting<'a, I: Sync, T: Send>(
    items: &'a [I],
    is_remote: bool,
    each: impl Fn(&'a I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let shares = run(WORKERS.max(if is_remote { WAITERS } else { 1 }).min(items.len()), |failed| {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
            .take_while(|&at| at < items.len() && !failed.load(Relaxed));
        taken.map(|at| Ok((at, each(&items[at])?))).collect::<Result<Vec<_>>>()
    })?;
    let mut results: Vec<_> = shares.into_iter().flatten().collect();
    results.sort_by_key(|(at, _)| *at);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
