//! One client's statements, with its transaction state and settings.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::LogicalPlan;

use crate::query::{Parameters, Scope};
use crate::settings::Settings;
use crate::statement::{Kind, Show, Write};
use crate::{Description, Engine, Error, ErrorKind, Notice, Outcome, Progress, Reply, Result, Statement};
use crate::{define, show, upkeep, validate, write};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transaction {
    Idle,
    Open,
    Failed,
}

pub struct Session {
    caller: Caller,
    state: Mutex<State>,
}

struct State {
    transaction: Transaction,
    settings: Settings,
}

/// Who runs a statement. It goes along to the thread that does the statement's blocking work.
#[derive(Clone)]
pub(crate) struct Caller {
    pub engine: Engine,
    pub role: String,
    pub progress: Arc<Progress>,
    pub may_read_standard_input: bool,
}

impl Session {
    pub(crate) fn new(engine: Engine, role: &str) -> Session {
        let caller = Caller::new(engine, role);
        Session { caller, state: Mutex::new(State { transaction: Transaction::Idle, settings: Settings::default() }) }
    }

    /// Lets `COPY INTO t FROM '-'` read this process's standard input.
    pub fn allow_standard_input(&mut self) {
        self.caller.may_read_standard_input = true;
    }

    pub fn progress(&self) -> Arc<Progress> {
        self.caller.progress.clone()
    }

    pub fn transaction(&self) -> Transaction {
        self.state().transaction
    }

    /// For an error that arose outside [`Session::execute`].
    pub fn fail_transaction(&self) {
        let mut state = self.state();
        if state.transaction == Transaction::Open {
            state.transaction = Transaction::Failed;
        }
    }

    /// Parameters are in PostgreSQL's text form.
    pub async fn execute(&self, statement: &Statement, parameters: &[Option<String>]) -> Result<Outcome> {
        self.execute_typed(statement, parameters, &[]).await
    }

    /// Parameters with no `declared` type take the one that the statement implies.
    pub async fn execute_typed(
        &self,
        statement: &Statement,
        parameters: &[Option<String>],
        declared: &[Option<DataType>],
    ) -> Result<Outcome> {
        self.caller.progress.reset();
        let parameters = Parameters { values: parameters.to_vec(), declared: declared.to_vec() };
        self.run(&statement.0, parameters).await.inspect_err(|_| self.fail_transaction())
    }

    pub async fn describe(&self, statement: &Statement, declared: &[Option<DataType>]) -> Result<Description> {
        let engine = &self.caller.engine;
        let unbound = Parameters { values: Vec::new(), declared: declared.to_vec() };
        let columns = match &statement.0 {
            Kind::Query(query) => {
                let plan = Scope::of(engine, query, &[])?.plan().await?;
                let (parameters, columns) = unbound.describe(plan)?;
                return Ok(Description { parameters, columns: Some(columns) });
            }
            Kind::Write(Write::Insert { table, insert }) => {
                let (_, plan): (_, LogicalPlan) = write::plan_insert(engine, &engine.table(table)?, insert).await?;
                return Ok(Description { parameters: unbound.describe(plan)?.0, columns: None });
            }
            Kind::Show(what) => Some(self.show(what)?.schema()),
            Kind::Write(Write::Copy(copy)) if copy.dry_run => Some(write::explanation(&[])?.schema()),
            Kind::Write(Write::Delete { table, alias, condition }) => {
                let plan = write::plan_delete(engine, &*engine.table(table)?, alias, condition).await?;
                return Ok(Description { parameters: unbound.describe(plan)?.0, columns: None });
            }
            Kind::Validate { .. } => Some(validate::schema()),
            _ => None,
        };
        Ok(Description { parameters: Vec::new(), columns })
    }

    async fn run(&self, statement: &Kind, parameters: Parameters) -> Result<Outcome> {
        match (statement.clone(), self.transaction()) {
            (Kind::Commit | Kind::Rollback, before) => {
                self.state().transaction = Transaction::Idle;
                let tag = if matches!(statement, Kind::Commit) && before != Transaction::Failed {
                    "COMMIT"
                } else {
                    "ROLLBACK"
                };
                Ok(Outcome::done(tag).with(
                    (before == Transaction::Idle).then(|| Notice::warning("there is no transaction in progress")),
                ))
            }
            (_, Transaction::Failed) => Err(Error::new(
                ErrorKind::FailedTransaction,
                "current transaction is aborted, commands ignored until end of transaction block",
            )),
            (Kind::Begin, _) => {
                self.state().transaction = Transaction::Open;
                Ok(Outcome::done("BEGIN"))
            }
            (Kind::Query(query), _) => {
                let scope = Scope::of(&self.caller.engine, &query, &[])?;
                let rows = scope.run(parameters.bind(scope.plan().await?)?).await?;
                Ok(Outcome { notices: Vec::new(), result: Reply::Rows(rows) })
            }
            (Kind::Deallocate { all }, _) => Ok(Outcome::done(if all { "DEALLOCATE ALL" } else { "DEALLOCATE" })),
            (Kind::Show(what), _) => self.show(&what).map(Outcome::batch),
            (Kind::Set { name, value }, _) => self.state().settings.set(&name, value).map(|()| Outcome::done("SET")),
            (Kind::Validate { table, partition }, _) => {
                self.blocking(move |caller| validate::run(caller, &table, partition)).await
            }
            (Kind::Write(_) | Kind::Define(_) | Kind::Vacuum { .. }, Transaction::Open) => {
                let message = "a change cannot be made inside a transaction block: turn autocommit on";
                Err(Error::new(ErrorKind::Unsupported, message))
            }
            (Kind::Write(statement), _) => {
                self.blocking(move |caller| write::run(caller, &statement, &parameters)).await
            }
            (Kind::Vacuum { table, retain_micros }, _) => {
                self.blocking(move |caller| upkeep::vacuum(caller, table.as_ref(), retain_micros)).await
            }
            (Kind::Define(statement), _) => self.blocking(move |caller| define::run(caller, statement)).await,
        }
    }

    fn show(&self, what: &Show) -> Result<datafusion::arrow::array::RecordBatch> {
        show::run(&self.caller.engine, &self.state().settings, what)
    }

    async fn blocking(&self, work: impl FnOnce(&Caller) -> Result<Outcome> + Send + 'static) -> Result<Outcome> {
        let caller = self.caller.clone();
        let finished = tokio::task::spawn_blocking(move || work(&caller)).await;
        finished.map_err(|cause| Error::new(ErrorKind::Internal, format!("internal error: {cause}")))?
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Caller {
    pub fn new(engine: Engine, role: &str) -> Caller {
        Caller { engine, role: role.to_owned(), progress: Arc::default(), may_read_standard_input: false }
    }

    /// Runs a query from the thread of a blocking statement, unless that statement is cancelled first.
    pub fn wait<T>(&self, query: impl Future<Output = Result<T>>) -> Result<T> {
        let cancelled = async {
            while self.progress.check().is_ok() {
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            }
        };
        tokio::runtime::Handle::current().block_on(async {
            tokio::select! {
                () = cancelled => Err(logmill_catalog::Error::cancelled().into()),
                result = query => result,
            }
        })
    }

    pub fn lock(&self, table: &logmill_catalog::TableName) -> Result<logmill_catalog::TableLock> {
        Ok(self.engine.catalog().lock_table(table, || self.progress.check().is_err())?)
    }
}
