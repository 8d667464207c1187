//! One client, from login to goodbye: the message loop and the simple query protocol.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;
use logmill_engine::arrow::datatypes::DataType;
use logmill_engine::{Engine, Reply, Session, Statement, Transaction};
use pgwire::messages::PgWireFrontendMessage as Frontend;
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse, ReadyForQuery, TransactionStatus};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::cancel::{Interrupt, Registration, Registry};
use crate::extended::Prepared;
use crate::fault::{Fault, Result, code, notice_response};
use crate::login::{Login, log_in};
use crate::rows::{Cursor, Layout};
use crate::socket::{Phase, Request, Socket};

const LOGIN_TIME: Duration = Duration::from_secs(60);

pub async fn serve(stream: TcpStream, engine: Engine, registry: Registry, mut stopping: watch::Receiver<bool>) {
    if let Err(error) = stream.set_nodelay(true) {
        tracing::debug!("cannot set TCP_NODELAY: {error}");
    }
    let mut socket = Socket::new(stream);
    let login = tokio::select! {
        login = timeout(LOGIN_TIME, log_in(&mut socket, &engine, &registry)) => login,
        _ = stopping.wait_for(|&stopping| stopping) => return,
    };
    let ending = match login {
        Ok(Ok(Some(Login { role, registration }))) => {
            let interrupt = Interrupt { cancelled: registration.watch(), stopping };
            let session = engine.session(&role);
            let mut connection = Connection { socket, session, interrupt, registration, prepared: Prepared::default() };
            let ending = connection.answer_messages().await;
            socket = connection.socket;
            ending
        }
        Ok(Err(fault)) => Err(fault),
        Ok(Ok(None)) | Err(_) => return,
    };
    // The client may be gone already, and then there is nobody to tell.
    if let Err(fault) = ending {
        let _ = socket.send(fault.response());
    }
    let _ = socket.flush().await;
}

pub struct Connection {
    pub socket: Socket,
    pub session: Session,
    pub interrupt: Interrupt,
    pub prepared: Prepared,
    registration: Registration,
}

impl Connection {
    async fn answer_messages(&mut self) -> Result<()> {
        self.ready().await?;
        let mut idle = true;
        // After an error in the extended protocol, the messages up to the next Sync are dropped.
        let mut skipping = false;
        loop {
            let request = tokio::select! {
                biased;
                _ = self.interrupt.stopping.wait_for(|&stopping| stopping) => return Err(Fault::shutdown()),
                request = self.socket.receive(Phase::Queries) => request?,
            };
            let Some(request) = request else { return Ok(()) };
            match request.message {
                Frontend::Terminate(_) => return Ok(()),
                Frontend::Sync(_) => skipping = false,
                _ if skipping => continue,
                _ => {}
            }
            if idle {
                self.registration.reset();
            }
            idle = matches!(request.message, Frontend::Query(_) | Frontend::Sync(_));

            let answer = AssertUnwindSafe(self.answer(request)).catch_unwind().await;
            if let Err(fault) = answer.unwrap_or_else(|payload| Err(Fault::panic(payload.as_ref()))) {
                if fault.fatal {
                    return Err(fault);
                }
                self.session.fail_transaction();
                self.socket.send(fault.response())?;
                skipping = !idle;
            }
            if idle {
                self.ready().await?;
            } else if skipping || self.socket.is_full() {
                self.socket.flush().await?;
            }
        }
    }

    async fn answer(&mut self, request: Request) -> Result<()> {
        if !request.intact {
            return Err(Fault::not_utf8());
        }
        match request.message {
            Frontend::Query(query) => self.query(&query.query).await,
            Frontend::Parse(parse) => self.parse(parse).await,
            Frontend::Bind(bind) => self.bind(bind),
            Frontend::Describe(describe) => self.describe(describe),
            Frontend::Execute(execute) => self.execute(execute).await,
            Frontend::Close(close) => self.close(close),
            Frontend::Flush(_) => self.socket.flush().await,
            // The protocol has a server ignore the rest of a COPY that it has refused.
            Frontend::Sync(_) | Frontend::CopyData(_) | Frontend::CopyDone(_) | Frontend::CopyFail(_) => Ok(()),
            _ => Err(Fault::fatal(code::PROTOCOL_VIOLATION, "unexpected message")),
        }
    }

    async fn ready(&mut self) -> Result<()> {
        let status = match self.session.transaction() {
            Transaction::Idle => TransactionStatus::Idle,
            Transaction::Open => TransactionStatus::Transaction,
            Transaction::Failed => TransactionStatus::Error,
        };
        if status == TransactionStatus::Idle {
            self.prepared.close_portals();
        }
        self.socket.send(ReadyForQuery::new(status))?;
        self.socket.flush().await
    }

    async fn query(&mut self, sql: &str) -> Result<()> {
        self.prepared.close_unnamed();
        let statements = logmill_engine::parse(sql)?;
        if statements.is_empty() {
            return self.socket.send(EmptyQueryResponse::new());
        }
        for statement in &statements {
            let tag = match self.run(statement, &[], &[]).await? {
                Reply::Done { tag } => tag,
                Reply::Rows(rows) => {
                    let layout = Layout::new(&rows.schema, &[])?;
                    self.socket.send(layout.description())?;
                    let sent =
                        Cursor::new(rows, layout).send(usize::MAX, &mut self.socket, &mut self.interrupt).await?;
                    format!("SELECT {sent}")
                }
            };
            self.socket.send(CommandComplete::new(tag))?;
            if self.socket.is_full() {
                self.socket.flush().await?;
            }
        }
        Ok(())
    }

    /// Runs a statement and queues its notices. An interrupt asks the engine to stop, and waits for its answer:
    /// only the engine knows whether a write was published.
    pub async fn run(
        &mut self,
        statement: &Statement,
        parameters: &[Option<String>],
        declared: &[Option<DataType>],
    ) -> Result<Reply> {
        self.interrupt.check()?;
        let (mut interrupt, progress) = (self.interrupt.clone(), self.session.progress());
        let mut canceller = JoinSet::new();
        canceller.spawn(async move {
            interrupt.wait().await;
            // Repeated, since the statement may not have begun its load yet.
            loop {
                progress.cancel();
                sleep(Duration::from_millis(20)).await;
            }
        });
        let in_transaction = !matches!(self.session.transaction(), Transaction::Idle);
        let outcome = self.session.execute_typed(statement, parameters, declared).await;
        drop(canceller);

        if in_transaction && matches!(self.session.transaction(), Transaction::Idle) {
            self.prepared.close_portals();
        }
        let outcome = outcome?;
        for notice in &outcome.notices {
            self.socket.send(notice_response(notice))?;
        }
        if matches!(&outcome.result, Reply::Done { tag } if tag == "DEALLOCATE ALL" || tag == "DISCARD ALL") {
            self.prepared.close_statements();
        }
        Ok(outcome.result)
    }
}
