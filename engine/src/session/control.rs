//! The statements that change the session itself: transactions, settings and prepared statements.

use std::sync::Arc;

use super::{Caller, Session, Status};
use crate::statement::{Control, Kind};
use crate::{Error, Notice, Outcome, Progress, Result, locked, write};

impl Session {
    pub(super) async fn control(
        &mut self,
        statement: &Kind,
        control: &Control,
        progress: Arc<Progress>,
    ) -> Result<Outcome> {
        let status = self.status();
        let outside = (status == Status::Idle)
            .then(|| Notice { sqlstate: "25P01", ..Notice::warning("there is no transaction in progress") });
        let needs_block = |what: &str| match status {
            Status::Idle => Err(Error::sql("25P01", format!("{what} can only be used in transaction blocks"))),
            _ => Ok(()),
        };
        let tag = match control {
            Control::Commit if status != Status::Failed => {
                return self.commit().await.map(|()| Outcome::done("COMMIT").with(outside));
            }
            Control::Commit | Control::Rollback { to: None } => {
                self.transaction().roll_back(&self.engine, "the transaction was rolled back");
                self.end_cursors(false);
                return Ok(Outcome::done("ROLLBACK").with(outside));
            }
            Control::Rollback { to: Some(savepoint) } => {
                needs_block("ROLLBACK TO SAVEPOINT")?;
                let made = self.transaction().roll_back_to(savepoint, &self.engine)?;
                self.cursors.retain(|_, cursor| cursor.made < made);
                "ROLLBACK"
            }
            _ if status == Status::Failed => return self.check_not_failed().map(|()| Outcome::done("")),
            Control::Begin { tag, .. } if status == Status::Open => {
                return Ok(Outcome::done(*tag).with([Notice {
                    sqlstate: "25001",
                    ..Notice::warning("there is already a transaction in progress")
                }]));
            }
            Control::Begin { tag, modes } => {
                let mut transaction = self.transaction();
                transaction.status = Status::Open;
                transaction.start.get_or_insert_with(super::now);
                modes.iter().try_for_each(|(name, value)| transaction.set(name, value, true)).map(|()| *tag)?
            }
            Control::Savepoint(name) => {
                needs_block("SAVEPOINT")?;
                if !self.transaction().inserting.is_empty() {
                    self.blocking(self.caller(progress, statement)?, write::flush).await?;
                }
                self.transaction().save(name).map(|()| "SAVEPOINT")?
            }
            Control::Release(name) => {
                needs_block("RELEASE SAVEPOINT")?;
                self.transaction().release(name).map(|()| "RELEASE")?
            }
            Control::Set { tag, values, local } => {
                let caller = self.caller(progress, statement)?;
                values.iter().try_for_each(|(name, value)| caller.set(name, value.as_deref(), *local)).map(|()| *tag)?
            }
            Control::Use(name) => {
                let caller = self.caller(progress, statement)?;
                caller
                    .set("search_path", Some(&crate::quote_identifier(&caller.usable_schema(name)?)), false)
                    .map(|()| "USE")?
            }
            Control::ResetAll => {
                self.transaction().reset_all(&self.backend.defaults);
                "RESET"
            }
            Control::Prepare { name, types, statement } => {
                self.prepare(name, Some((**statement).clone()), types.clone()).map(|()| "PREPARE")?
            }
            Control::Deallocate(Some(name)) => {
                self.prepared(name).map(|_| self.deallocate(name)).map(|()| "DEALLOCATE")?
            }
            Control::Deallocate(None) => {
                self.prepared.retain(|name, _| name.is_empty());
                "DEALLOCATE ALL"
            }
            Control::DiscardAll if status != Status::Idle => {
                return Err(Error::sql("25001", "DISCARD ALL cannot run inside a transaction block"));
            }
            Control::DiscardAll => {
                self.prepared.retain(|name, _| name.is_empty());
                self.cursors.clear();
                self.transaction().reset_all(&self.backend.defaults);
                self.transaction().set("role", self.backend.defaults.value("role"), false).map(|()| "DISCARD ALL")?
            }
            Control::Nothing(tag) => tag,
        };
        Ok(Outcome::done(tag))
    }

    pub(super) async fn commit(&mut self) -> Result<()> {
        let committed = if self.transaction().has_changes() {
            let progress = Arc::<Progress>::default();
            locked(&self.handle().activity).progress = progress.clone();
            match Caller::new(&self.engine, &self.backend, progress, true) {
                Ok(caller) => self.blocking(caller, Caller::commit).await,
                Err(error) => Err(error),
            }
        } else {
            self.transaction().end(&self.engine);
            Ok(())
        };
        self.end_cursors(committed.is_ok());
        committed.inspect_err(|error| self.transaction().roll_back(&self.engine, &error.message))
    }
}
