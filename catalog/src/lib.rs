//! The metastore, and the one path by which rows become visible.
//!
//! A write goes through these steps:
//!
//! 1. [`Catalog::lock_table`] makes the writers of one table take turns, and [`Catalog::read`] gives the
//!    [`Snapshot`] and the [`Ledger`] that the write builds on (`read`, `table`, `ledger`).
//! 2. [`Catalog::begin`] records a running load and opens its [`Stage`], a folder outside every table that the
//!    load holds a lease on (`stage`).
//! 3. The caller writes files to the stage, describes them as [`DataFile`]s (`file`) and runs its assertions.
//! 4. The [`Change`] joins its transaction's [`Draft`], as do edits to the [`Directory`] of roles, schemas, views and
//!    grants (`draft`, `directory`).
//! 5. [`Catalog::publish`] syncs the files, commits the draft in one transaction, and then moves the files into their
//!    tables' folders (`publish`, `warehouse`).
//! 6. After a crash, [`Catalog::recover`] finishes the moves of what was committed and discards the rest (`recover`).
//!
//! The directory also holds each `pipeline`. Its `runs` and the `outbox` change through an [`Update`], by itself or as
//! part of a draft's commit.
//!
//! `partition` and `hive` have Hive's words for partitions, types and formats. The `configuration` says where the
//! warehouse is (`relocate`). All SQL is in `sql/`, and `db` alone knows which database runs it.

mod configuration;
mod db;
mod directory;
mod draft;
mod error;
mod faults;
mod file;
mod files;
mod hash;
mod hive;
mod ledger;
mod outbox;
mod partition;
pub mod pipeline;
mod publish;
mod read;
mod recover;
mod relocate;
pub mod runs;
mod stage;
mod table;
mod warehouse;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use configuration::Configuration;
pub use db::Value;
pub use directory::{Declared, Directory, Key, Object, Oid, Privilege, Role, View};
pub use draft::{Change, Counts, Draft, LoadOutcome, changed};
pub use error::{Context, Error, ErrorKind, Result};
pub use faults::Faults;
pub use file::{Bound, ColumnStatistics, DataFile};
pub use files::Files;
pub use hash::{Hasher, hash_line};
pub use hive::{Encoding, FileFormat, HiveType};
pub use ledger::{Cut, Ledger, LedgerChange, Range, Reject, Rejects, Sighting, Source, SourceId};
use logmill_storage::Stores;
pub use outbox::{Alert, Delivery, Notification};
pub use partition::{KeyTest, Origin, Partition, PartitionKey, Placement, Placements, Selection};
pub use publish::CommitId;
pub use read::{Reader, Snapshot, Update};
pub use stage::{Author, LoadId, Stage, StagedFile, TableLock};
pub use table::{Assertion, Column, ColumnId, ColumnType, Columns, Options, Settings, Table, TableId, TableName};
pub use warehouse::Warehouse;

/// One home's metastore and warehouse. Any number of processes may have the same home open.
pub struct Catalog {
    db: db::Database,
    warehouse: Warehouse,
    stores: Stores,
    smtp: Options,
    faults: Faults,
    /// The latest snapshot read of each table. Another is made from it and the files that differ.
    snapshots: Mutex<HashMap<TableName, Arc<Snapshot>>>,
    directory: Mutex<Option<Arc<Directory>>>,
}

impl Catalog {
    /// Creates the home if it is missing, migrates its metastore, and recovers from any crash.
    pub fn open(home: &Path) -> Result<Catalog> {
        warehouse::create_home(home)?;
        let (configuration, faults) = (Configuration::read(home)?, Faults::default());
        let db = db::Database::open(home, faults.clone())?;
        let catalog = Catalog {
            warehouse: relocate::warehouse(&db, home, &configuration)?,
            db,
            stores: configuration.stores,
            smtp: configuration.smtp,
            faults,
            snapshots: Mutex::default(),
            directory: Mutex::default(),
        };
        // While an object store is out of reach, the metastore can still say what happened.
        if catalog.warehouse.is_remote() {
            catalog.tidy()
        } else {
            catalog.recover()?
        }
        Ok(catalog)
    }

    pub fn stores(&self) -> &Stores {
        &self.stores
    }

    /// The section `[smtp]` of the configuration.
    pub fn smtp(&self) -> &Options {
        &self.smtp
    }

    pub fn warehouse(&self) -> &Warehouse {
        &self.warehouse
    }

    pub fn faults(&self) -> &Faults {
        &self.faults
    }
}

fn now_micros() -> i64 {
    chrono::Utc::now().timestamp_micros()
}

#[cfg(test)]
mod tests;
