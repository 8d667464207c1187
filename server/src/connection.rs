//! One client, from login to goodbye: the message loop and the simple query protocol.

use std::future::pending;
use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::time::Duration;

use futures::FutureExt;
use logmill_engine::codec::Form;
use logmill_engine::{Engine, Outcome, Reply, Rows, Session, Statement, Status, Type};
use pgwire::messages::PgWireFrontendMessage as Frontend;
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse, ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::ParameterStatus;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::extended::Portals;
use crate::fault::{Fault, Result, code, notice_response, without_nuls};
use crate::login::log_in;
use crate::rows::description;
use crate::socket::{Phase, Request, Socket};
use crate::tls::Encryption;

const LOGIN_TIME: Duration = Duration::from_secs(60);
/// A client that has stopped reading is not waited for to hear why it is cut off.
const FAREWELL_TIME: Duration = Duration::from_secs(1);

pub async fn serve(
    stream: TcpStream,
    peer: SocketAddr,
    engine: Engine,
    encryption: Encryption,
    mut stopping: watch::Receiver<bool>,
) {
    if let Err(error) = stream.set_nodelay(true) {
        tracing::debug!("cannot set TCP_NODELAY: {error}");
    }
    let mut socket = Socket::new(stream);
    let login = tokio::select! {
        login = timeout(LOGIN_TIME, log_in(&mut socket, peer, &engine, &encryption)) => login,
        _ = stopping.wait_for(|&stopping| stopping) => return,
    };
    let ending = match login {
        Ok(Ok(Some(session))) => {
            let handle = session.handle().clone();
            let stop = async {
                let _ = stopping.wait_for(|&stopping| stopping).await;
                handle.terminate("terminating connection because the server is stopping");
                pending().await
            };
            let mut connection = Connection { socket, session, portals: Portals::default() };
            let ending = tokio::select! {
                ending = connection.answer_messages() => ending,
                never = stop => never,
            };
            let Connection { socket: kept, .. } = { connection };
            socket = kept;
            ending
        }
        Ok(Err(fault)) => Err(fault),
        Ok(Ok(None)) | Err(_) => return,
    };
    // The client may be gone already, and then there is nobody to tell.
    if let Err(fault) = ending {
        let _ = socket.send(fault.response());
    }
    let _ = timeout(FAREWELL_TIME, socket.flush()).await;
}

pub struct Connection {
    pub socket: Socket,
    pub session: Session,
    pub portals: Portals,
}

/// What is left to do of a statement that has run.
pub enum Ran {
    Rows(Rows),
    Done { tag: String },
}

impl Connection {
    async fn answer_messages(&mut self) -> Result<()> {
        self.ready().await?;
        let mut idle = true;
        // After an error in the extended protocol, the messages up to the next Sync are dropped.
        let mut skipping = false;
        while let Some(request) = self.receive().await? {
            match request.message {
                Frontend::Terminate(_) => break,
                Frontend::Sync(_) => skipping = false,
                // The protocol has a server ignore the rest of a COPY that has failed.
                Frontend::CopyData(_) | Frontend::CopyDone(_) | Frontend::CopyFail(_) => continue,
                _ if skipping => continue,
                _ => {}
            }
            if idle {
                self.session.wake();
            }
            idle = matches!(request.message, Frontend::Query(_) | Frontend::Sync(_));

            let answer = AssertUnwindSafe(self.answer(request)).catch_unwind().await;
            if let Err(fault) = answer.unwrap_or_else(|payload| Err(Fault::panic(payload.as_ref()))) {
                if fault.fatal {
                    return Err(fault);
                }
                self.session.fail(&fault.error);
                self.socket.send(fault.response())?;
                skipping = !idle;
                if idle {
                    self.session.finish().await?;
                }
            }
            if idle {
                self.ready().await?;
            } else if skipping || self.socket.is_full() {
                self.flush().await?;
            }
        }
        Ok(())
    }

    /// `None` once the client has gone.
    async fn receive(&mut self) -> Result<Option<Request>> {
        await_client(&self.session, self.socket.receive(Phase::Queries)).await
    }

    pub async fn flush(&mut self) -> Result<()> {
        await_client(&self.session, self.socket.flush()).await
    }

    async fn answer(&mut self, request: Request) -> Result<()> {
        if !request.intact {
            return Err(logmill_engine::Error::not_utf8().into());
        }
        match request.message {
            Frontend::Query(query) => self.query(&query.query).await,
            Frontend::Parse(parse) => self.parse(parse),
            Frontend::Bind(bind) => self.bind(bind),
            Frontend::Describe(describe) => self.describe(describe),
            Frontend::Execute(execute) => self.execute(execute).await,
            Frontend::Close(close) => self.close(close),
            Frontend::Flush(_) => self.flush().await,
            Frontend::Sync(_) => Ok(self.session.finish().await?),
            _ => Err(Fault::fatal(code::PROTOCOL_VIOLATION, "unexpected message")),
        }
    }

    async fn ready(&mut self) -> Result<()> {
        let status = match self.session.status() {
            Status::Idle => TransactionStatus::Idle,
            Status::Open => TransactionStatus::Transaction,
            Status::Failed => TransactionStatus::Error,
        };
        if status == TransactionStatus::Idle {
            self.portals.clear();
        }
        for (name, value) in self.session.changed_settings() {
            self.socket.send(ParameterStatus::new(name.to_owned(), without_nuls(&value)))?;
        }
        self.socket.send(ReadyForQuery::new(status))?;
        self.flush().await
    }

    /// The statements are one transaction, unless they say otherwise. It commits before the last is reported done.
    async fn query(&mut self, sql: &str) -> Result<()> {
        self.session.deallocate("");
        self.portals.remove("");
        let statements = logmill_engine::parse(sql)?;
        if statements.is_empty() {
            self.session.finish().await?;
            return self.socket.send(EmptyQueryResponse::new());
        }
        for (statement, number) in statements.iter().zip(1..) {
            let tag = match self.run(statement, &[], Vec::new()).await? {
                Ran::Done { tag } => tag,
                Ran::Rows(mut rows) => {
                    let binary = vec![false; rows.columns.len()];
                    self.socket.send(description(&rows.columns, &binary))?;
                    let sent = self.send_rows(&mut rows, Form::Wire(&binary), usize::MAX).await?;
                    rows.tag(sent)
                }
            };
            if number == statements.len() {
                self.session.finish().await?;
            }
            self.socket.send(CommandComplete::new(tag))?;
            if self.socket.is_full() {
                self.flush().await?;
            }
        }
        Ok(())
    }

    /// Runs a statement, with any `COPY` that it starts, and queues its notices. If the client leaves meanwhile, the
    /// engine is asked to stop and then awaited: only it knows whether a write was published.
    pub async fn run(&mut self, statement: &Statement, types: &[Type], values: Vec<Option<String>>) -> Result<Ran> {
        let (handle, was_in_block) = (self.session.handle().clone(), self.session.status() != Status::Idle);
        let outcome = {
            let mut running = pin!(self.session.execute_with(statement, types, values));
            tokio::select! {
                biased;
                outcome = &mut running => outcome,
                () = self.socket.closed() => {
                    handle.terminate("the client left during a statement");
                    running.await
                }
            }
        };
        if was_in_block && self.session.status() == Status::Idle {
            self.portals.clear();
        }
        let mut outcome = outcome?;
        loop {
            let Outcome { notices, result } = outcome;
            notices.iter().try_for_each(|notice| self.socket.send(notice_response(notice)))?;
            outcome = match result {
                Reply::Rows(rows) => return Ok(Ran::Rows(rows)),
                Reply::Done { tag } => return Ok(Ran::Done { tag }),
                Reply::CopyOut(rows, format) => return self.copy_out(rows, &format).await.map(|tag| Ran::Done { tag }),
                Reply::CopyIn(copy) => self.copy_in(copy).await?,
            };
        }
    }
}

/// A client that takes nothing is as idle as one that sends nothing.
pub async fn await_client<T>(session: &Session, client: impl Future<Output = Result<T>>) -> Result<T> {
    let silence = async {
        let Some((limit, error)) = session.idle_limit() else { return pending().await };
        sleep(limit).await;
        error
    };
    tokio::select! {
        biased;
        done = client => done,
        reason = session.handle().terminated() => Err(reason.into()),
        error = silence => Err(Fault { fatal: true, ..error.into() }),
    }
}
