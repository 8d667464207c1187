//! Which pipelines follow which, through the tables that they write and read.

use std::collections::{HashMap, VecDeque};

use logmill_catalog::{Declared, Directory, Error, ErrorKind, Result};

use crate::request::check_count;
use crate::{Affected, Moment, Tables, Verb};

/// Refuses a pipeline that, by any way, needs what it writes.
pub fn check_acyclic(directory: &Directory, first: Declared) -> Result<()> {
    let (mut ways, mut next) = (HashMap::new(), VecDeque::from([first]));
    while let Some((name, object, pipeline)) = next.pop_front() {
        for table in &pipeline.writes {
            for reader in directory.readers(table) {
                let hop = format!("{name} writes {table}, which {} reads", reader.0);
                if reader.1.oid == first.1.oid {
                    let back = std::iter::successors(ways.get(&object.oid), |(from, _)| ways.get(from));
                    let mut hops: Vec<_> = [&hop].into_iter().chain(back.map(|(_, hop)| hop)).cloned().collect();
                    hops.reverse();
                    let message = format!("pipeline {} would close a cycle: {}", first.0, crate::listed(&hops, "; "));
                    return Err(Error::new(ErrorKind::Sql("42P17"), message));
                }
                ways.entry(reader.1.oid).or_insert_with(|| {
                    next.push_back(reader);
                    (object.oid, hop)
                });
            }
        }
    }
    Ok(())
}

/// Adds the runs that read what these write, and so on. Each is deeper than those that it follows.
pub fn with_downstream(
    moment: &Moment,
    verb: Verb,
    named: Vec<Affected>,
    tables: &dyn Tables,
) -> Result<Vec<Affected>> {
    let key = |run: &Affected| (run.pipeline, run.interval.start);
    let mut reached: HashMap<_, _> = named.iter().map(|run| (key(run), run.clone())).collect();
    let mut next = VecDeque::from(named);
    while let Some(Affected { pipeline, interval: written, depth, .. }) = next.pop_front() {
        for table in moment.directory.pipeline(pipeline).iter().flat_map(|(.., pipeline)| &pipeline.writes) {
            for reader in moment.directory.readers(table) {
                let reader = moment.of(reader)?;
                let first = reader.interval_at(written.start, tables)?.map_or(written.start, |own| own.start);
                for run in reader.affected(verb, first..written.end + reader.pipeline.lookback(table), false, tables)? {
                    let is_new = reached.get(&key(&run)).is_none_or(|known| known.depth <= depth);
                    if is_new && reader.reach(table, run.interval.clone()).start < written.end {
                        next.push_back(Affected { depth: depth + 1, ..run });
                        reached.extend(next.back().map(|run| (key(run), run.clone())));
                    }
                }
            }
        }
        check_count(reached.len())?;
    }
    Ok(reached.into_values().collect())
}
