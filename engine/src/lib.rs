//! SQL. Everything that a user can do is a statement, and every door runs it through a [`Session`].
//!
//! 1. [`parse`] turns text into [`Statement`]s (`statement`). What is not on its list is refused.
//! 2. [`Session::execute`] sends each to its module (`session`).
//! 3. A query is planned by DataFusion over one snapshot of the metastore (`query`). Its tables are `scan`s of the
//!    files that pruning leaves, or `system` tables.
//! 4. A statement that changes rows stages files, runs the table's assertions and publishes, all in `write`.
//! 5. The rest define tables and assertions (`define`), describe them (`show`) or check them (`validate`).
//!    `upkeep` does by itself what `OPTIMIZE` and `VACUUM` do when asked.
//!
//! [`text`] renders values as PostgreSQL does, and [`password`] keeps login secrets.

mod assertion;
mod date_trunc;
mod define;
mod error;
mod names;
pub mod password;
mod query;
mod reply;
mod scan;
mod session;
mod settings;
mod show;
mod statement;
mod system;
pub mod text;
mod upkeep;
mod validate;
mod wildcard;
mod write;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use datafusion::arrow;
use datafusion::execution::SessionState;
pub use logmill_catalog::ErrorKind;
use logmill_catalog::{Catalog, Snapshot, TableName};
pub use logmill_ingest::Progress;

pub use error::{Error, Result};
pub use reply::{Description, Notice, Outcome, Reply, Rows};
pub use session::{Session, Transaction};
pub use statement::{Statement, is_complete, parse, quote_identifier, quote_literal};

/// Clients choose their behaviour by the number in front.
pub const SERVER_VERSION: &str = concat!("16.0 (logmill ", env!("CARGO_PKG_VERSION"), ")");
const DATABASE: &str = "logmill";

/// An open home. Clones share it.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    home: PathBuf,
    catalog: Catalog,
    /// What every statement's planning starts from.
    planner: OnceLock<Result<SessionState>>,
}

impl Engine {
    /// Creates the home if it is missing, migrates it, and recovers from any crash.
    pub fn open(home: &Path) -> Result<Engine> {
        let catalog = Catalog::open(home)?;
        Ok(Engine(Arc::new(Shared { home: home.canonicalize()?, catalog, planner: OnceLock::new() })))
    }

    pub fn session(&self, role: &str) -> Session {
        Session::new(self.clone(), role)
    }

    pub fn home(&self) -> &Path {
        &self.0.home
    }

    /// The role's SCRAM verifier, if the role exists and has a password.
    pub fn verifier(&self, role: &str) -> Result<Option<String>> {
        Ok(self.catalog().read(|reader| reader.verifier(role))?)
    }

    pub fn set_verifier(&self, role: &str, verifier: &str) -> Result<()> {
        Ok(self.catalog().set_verifier(role, verifier)?)
    }

    fn catalog(&self) -> &Catalog {
        &self.0.catalog
    }

    fn planner(&self) -> Result<&SessionState> {
        self.0.planner.get_or_init(|| query::planner(self.catalog().warehouse())).as_ref().map_err(Error::clone)
    }

    fn find_table(&self, name: &TableName) -> Result<Option<Arc<Snapshot>>> {
        Ok(self.catalog().read(|reader| reader.table(name))?)
    }

    fn table(&self, name: &TableName) -> Result<Arc<Snapshot>> {
        self.find_table(name)?.ok_or_else(|| Error::no_table(name))
    }
}

#[cfg(test)]
mod tests;
