//! Sends each statement to the module that runs it, or that knows its shape.

use std::sync::Arc;

use super::{Caller, Session, Status};
use crate::bind::{Binder, Parameters};
use crate::reply::{columns_of, text_batch};
use crate::statement::{Control, Define, Kind, Show, Write};
use crate::{Column, Error, Outcome, Progress, Reply, Result};
use crate::{assertion, define, export, pipeline, run, show, upkeep, validate, write};

/// Runs a statement that blocks.
pub fn perform(caller: &Caller, statement: Kind, parameters: Parameters) -> Result<Outcome> {
    match statement {
        Kind::Write(statement) => write::run(caller, &statement, parameters),
        Kind::Define(statement) => define::run(caller, statement, parameters),
        Kind::Vacuum { table, retain_micros } => upkeep::vacuum(caller, table.as_ref(), retain_micros),
        Kind::Validate { table, partition } => validate::run(caller, &table, &partition),
        Kind::Assert(assertion) => assertion::run(caller, &assertion),
        Kind::Orchestrate(statement) => pipeline::run(caller, *statement),
        _ => Err(Error::internal("a statement that does not block was given a thread")),
    }
}

impl Session {
    pub(super) async fn run(
        &mut self,
        statement: &Kind,
        parameters: Parameters,
        progress: Arc<Progress>,
    ) -> Result<Outcome> {
        if let Some(reason) = self.handle().stop.borrow().clone() {
            return Err(reason);
        }
        if let Kind::Control(control) = statement {
            return self.control(statement, control, progress).await;
        }
        self.check_not_failed()?;
        self.check_may_write(statement)?;
        let caller = self.caller(progress.clone(), statement)?;
        let adds_values = matches!(statement, Kind::Write(Write::Insert(insert)) if insert.reads_nothing());
        if !adds_values && !self.transaction().inserting.is_empty() {
            self.blocking(caller.clone(), write::flush).await?;
        }
        match statement {
            Kind::Query(query) => Ok(Reply::Rows(run::query(&caller, query, parameters)?).into()),
            Kind::Explain { query, options } => {
                Ok(Reply::Rows(run::explain(&caller, query, options, parameters)?).into())
            }
            Kind::Show(what @ Show::Repairs(_)) => {
                let what = what.clone();
                self.blocking(caller, move |caller| show::run(caller, &what)).await
            }
            Kind::Show(what) => show::run(&caller, what),
            Kind::Cursor(statement) => self.cursor_statement(&caller, statement, parameters).await,
            Kind::Execute { name, arguments } => {
                let prepared = self.prepared(name)?;
                let Some(statement) = &prepared.statement else { return Ok(Outcome::done("EXECUTE")) };
                let values = Binder::new(&caller, parameters).texts(arguments, &prepared.parameters)?;
                let parameters = Parameters { types: prepared.parameters.clone(), values: Some(values.into()) };
                if matches!(statement.kind, Kind::Execute { .. }) {
                    return Err(Error::unsupported("EXECUTE of an EXECUTE"));
                }
                Box::pin(self.run(&statement.kind, parameters, progress)).await
            }
            Kind::CopyTo { query, file: None, format } => {
                let rows = crate::Rows { verb: "COPY", ..run::query(&caller, query, parameters)? };
                Ok(Reply::CopyOut(rows, format.clone()).into())
            }
            Kind::CopyTo { query, file: Some(path), format } => {
                let (rows, path, format) = (run::query(&caller, query, parameters)?, path.clone(), format.clone());
                self.blocking(caller, move |caller| export::run(caller, rows, &path, &format)).await
            }
            Kind::Write(Write::CopyFrom(copy)) if copy.file.is_none() => write::copy_in(caller, copy),
            _ => {
                let statement = statement.clone();
                self.blocking(caller, move |caller| perform(caller, statement, parameters)).await
            }
        }
    }

    /// The columns of the result, if it has one. It also fills in the types of the parameters.
    pub(super) fn describe(&self, statement: &Kind, parameters: &mut Parameters) -> Result<Option<Vec<Column>>> {
        if matches!(statement, Kind::Control(Control::Commit | Control::Rollback { .. })) {
            return Ok(None);
        }
        self.check_not_failed()?;
        let caller = self.caller(Arc::default(), statement)?;
        let mut binder = Binder::new(&caller, parameters.clone());
        let columns = match statement {
            Kind::Query(query) => Some(binder.result(query)?.columns),
            Kind::Explain { query, .. } => binder.result(query).map(|_| Some(run::explain_columns()))?,
            Kind::Cursor(crate::statement::Cursor::Declare { query, .. })
            | Kind::Define(Define::CreateTableAs { query, .. })
            | Kind::CopyTo { query, .. } => binder.result(query).map(|_| None)?,
            Kind::Cursor(crate::statement::Cursor::Fetch { name, discard: false, .. }) => {
                self.cursor(name)?.columns.clone()
            }
            Kind::Execute { name, .. } => self.prepared(name)?.columns.clone(),
            Kind::Write(Write::Copy(copy)) if copy.dry_run => Some(columns_of(&write::explanation(&[])?)),
            Kind::Write(statement) => write::describe(&caller, statement, &mut binder).map(|()| None)?,
            Kind::Orchestrate(statement) => pipeline::columns(statement),
            Kind::Validate { .. } => Some(validate::columns()),
            Kind::Show(Show::Repairs(_)) => Some(columns_of(&text_batch(show::REPAIR_HEADINGS, &[])?)),
            Kind::Show(what) => match show::run(&caller, what)?.result {
                Reply::Rows(rows) => Some(rows.columns),
                _ => None,
            },
            _ => None,
        };
        *parameters = binder.parameters;
        Ok(columns)
    }

    fn check_may_write(&self, statement: &Kind) -> Result<()> {
        let transaction = self.transaction();
        let changes = match statement {
            Kind::Orchestrate(statement) => statement.is_change(),
            _ => matches!(statement, Kind::Write(_) | Kind::Define(_) | Kind::Vacuum { .. }),
        };
        match statement {
            Kind::Vacuum { .. } if transaction.status != Status::Idle || transaction.has_changes() => {
                Err(Error::sql("25001", "VACUUM cannot run inside a transaction block"))
            }
            _ if changes && transaction.settings.value("transaction_read_only") == "on" => {
                Err(Error::sql("25006", "cannot make a change in a read-only transaction"))
            }
            // Two transactions could each read what the other is about to change.
            Kind::Write(_)
                if transaction.status != Status::Idle
                    && transaction.settings.value("transaction_isolation") == "serializable" =>
            {
                Err(Error::unsupported(
                    "changing rows in a SERIALIZABLE transaction, as opposed to a REPEATABLE READ one,",
                ))
            }
            _ => Ok(()),
        }
    }
}
