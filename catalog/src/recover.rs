//! Brings the warehouse in line with the metastore. Every step can be repeated, by any process.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind::NotFound;

use crate::db::Transaction;
use crate::publish::fail_load;
use crate::stage::lease_path;
use crate::warehouse::Move;
use crate::{Catalog, Context, LoadId, Result, TableId, Value, now_micros};

impl Catalog {
    /// How long a retired file stays readable for the queries that began before it was retired.
    pub const RETIRED_MICROS: i64 = 24 * 3600 * 1_000_000;

    /// Finishes pending moves, fails the loads whose writers died, and deletes files retired over a day ago.
    pub fn recover(&self) -> Result<()> {
        self.recover_at(now_micros())
    }

    /// Deletes what loads have left in their folders, once their stages are dropped.
    pub fn tidy(&self) {
        if let Err(error) = self.recover() {
            tracing::warn!("cannot clean up after a load: {error}");
        }
    }

    pub(crate) fn recover_at(&self, now_micros: i64) -> Result<()> {
        // Every write comes here, so it reads only about as many retired files as have expired.
        let expired = |tx: &Transaction| -> Result<_> {
            let mut limit = 1_usize;
            loop {
                let bounds = [(now_micros - Self::RETIRED_MICROS).into(), limit.into()];
                match tx.query("oldest_expired_files", &bounds, |row| row.text(0))? {
                    names if names.len() < limit => return Ok(names),
                    _ => limit *= 4,
                }
            }
        };
        let idle = self.db.read(|tx| -> Result<bool> {
            let pending = tx.query("pending_files", &[], |_| Ok(()))?;
            Ok(pending.is_empty() && expired(tx)?.is_empty() && self.abandoned(tx)?.is_empty())
        })?;
        if idle {
            return Ok(());
        }
        self.db.write_lightly(|tx| {
            // Committed files leave staging first. A load whose lease has ended can commit nothing more.
            self.settle(tx)?;
            for load in self.abandoned(tx)? {
                let error = "the process stopped before the load was published";
                fail_load(&self.updating(tx)?, LoadId(load), error, Some(None))?;
                self.faults.step()?;
                self.warehouse.discard(load)?;
            }
            self.delete_retired(tx, expired(tx)?).map(drop)
        })
    }

    /// Deletes the files of a table, or of all tables, that were retired at least this long ago. Returns how many.
    pub fn vacuum(&self, table: Option<TableId>, retain_micros: i64) -> Result<usize> {
        self.db.write(|tx| {
            self.settle(tx)?;
            self.delete_retired(tx, expired(tx, table, now_micros().saturating_sub(retain_micros))?)
        })
    }

    fn delete_retired(&self, tx: &Transaction, names: Vec<String>) -> Result<usize> {
        for name in &names {
            self.faults.step()?;
            tx.execute("note_vacuum", &tx.query_one("delete_file", &[name.as_str().into()], |row| row.values())?)?;
        }
        self.warehouse.delete_retired(&names)?;
        Ok(names.len())
    }

    /// Moves every pending file. The write transaction keeps other movers out meanwhile.
    pub(crate) fn settle(&self, tx: &Transaction) -> Result<()> {
        let read = |row: crate::db::Row| {
            Ok(Move { name: row.text(0)?, path: row.text(1)?, is_retired: row.value(2)? != Value::Null })
        };
        let pending = tx.query("pending_files", &[], read)?;
        self.warehouse.settle(&pending, &self.faults)?;
        pending.into_iter().try_for_each(|done| tx.execute("settle_file", &[Value::Text(done.name)]).map(drop))
    }

    /// The loads that are still running or still have a folder, but that nobody holds a lease on.
    fn abandoned(&self, tx: &Transaction) -> Result<Vec<i64>> {
        let staging = self.warehouse.staging();
        let mut loads: BTreeSet<i64> = tx.query("running_loads", &[], |row| row.int(0))?.into_iter().collect();
        for entry in fs::read_dir(&staging).cannot("list", &staging)? {
            loads
                .extend(entry.cannot("list", &staging)?.file_name().to_str().and_then(|name| name.parse::<i64>().ok()));
        }
        let ended = |load: &i64| match fs::File::open(lease_path(&staging.join(load.to_string()))) {
            Ok(lease) => lease.try_lock_shared().is_ok(),
            Err(cause) => cause.kind() == NotFound,
        };
        Ok(loads.into_iter().filter(ended).collect())
    }
}

fn expired(tx: &Transaction, table: Option<TableId>, before_micros: i64) -> Result<Vec<String>> {
    tx.query("expired_files", &[before_micros.into(), table.map_or(Value::Null, |table| table.0.into())], |row| {
        row.text(0)
    })
}
