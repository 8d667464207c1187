//! SQL. Everything that a user can do is a statement, and every door runs it through a [`Session`].
//!
//! 1. [`parse`] turns text into [`Statement`]s (`statement`). What is not on its list is refused.
//! 2. [`Session::execute`] gives each a snapshot and its role's rights (`session`, `access`), and sends it on.
//! 3. `bind` gives a query PostgreSQL's meaning: it resolves names, [`Type`]s and `functions`, and builds a DataFusion
//!    plan. Its tables are `scan`s of the files that pruning leaves, or are `external`, or `builtin` like `pg_class`.
//! 4. `run` executes the plan within the server's [`Limits`], and `codec` writes its values for a client.
//! 5. A statement that changes rows stages files and runs the table's assertions (`write`). They are published when
//!    its transaction commits.
//! 6. The rest define tables, views, schemas and roles (`define`), `show` and `describe` them or check them (`validate`).
//!    `upkeep` does by itself what `OPTIMIZE` and `VACUUM` do when asked. `hive` is the catalog as Hive's clients see it.
//! 7. `pipeline` declares pipelines, runs their bodies when they are due, and sends their alerts.

mod access;
mod assertion;
mod bind;
mod builtin;
pub mod codec;
mod define;
mod describe;
mod error;
mod export;
mod external;
mod functions;
pub mod hive;
mod limits;
pub mod password;
mod pipeline;
mod reply;
mod run;
mod scan;
mod session;
mod show;
mod statement;
mod types;
mod upkeep;
mod validate;
mod write;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

pub use datafusion::arrow;
pub use logmill_catalog::ErrorKind;
use logmill_catalog::{Catalog, Directory};
use logmill_ingest::Progress;

pub use error::{Error, Result};
pub use limits::Limits;
pub use pipeline::Finished as FinishedRun;
pub use reply::{Column, CopyIn, Notice, Outcome, Reply, Rows};
pub use run::STACK_BYTES;
pub use session::{Client, Cursor, Handle, Opened, Prepared, Session, Status};
pub use statement::{Statement, is_complete, may_hold_password, parse, quote_identifier, quote_literal};
pub use types::Type;

/// Clients choose their behaviour by the number in front.
const SERVER_VERSION: &str = concat!("16.0 (logmill ", env!("CARGO_PKG_VERSION"), ")");
/// The one database that a home has.
pub const DATABASE: &str = "logmill";
/// The first role, which can do everything and cannot be dropped.
pub const ADMIN: &str = "admin";

/// An open home. Clones share it.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    home: PathBuf,
    catalog: Catalog,
    limits: Limits,
    sessions: session::Registry,
    pipelines: pipeline::Shared,
    /// Made for the first query, which a load may never come to.
    runner: OnceLock<Result<run::Runner>>,
}

impl Engine {
    /// Creates the home if it is missing, migrates it, and recovers from any crash.
    pub fn open(home: &Path, limits: Limits) -> Result<Engine> {
        let (catalog, home) = (Catalog::open(home)?, home.canonicalize()?);
        Ok(Engine(Arc::new(Shared {
            home,
            catalog,
            limits,
            sessions: Default::default(),
            pipelines: Default::default(),
            runner: OnceLock::new(),
        })))
    }

    pub fn home(&self) -> &Path {
        &self.0.home
    }

    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    fn catalog(&self) -> &Catalog {
        &self.0.catalog
    }

    fn directory(&self) -> Result<Arc<Directory>> {
        Ok(self.catalog().read(|reader| reader.directory())?)
    }

    fn runner(&self) -> Result<&run::Runner> {
        self.0.runner.get_or_init(|| run::Runner::new(self)).as_ref().map_err(Error::clone)
    }
}

/// A panic ends its statement and no more, so a lock that it held stays in use.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests;
