//! One client, from login to goodbye: the message loop and the simple query protocol.

use std::future::pending;
use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::time::Duration;

use futures::FutureExt;
use logmill_engine::codec::Form;
use logmill_engine::{Engine, Handle, Notice, Outcome, Reply, Session, Status};
use pgwire::messages::PgWireFrontendMessage as Frontend;
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse, ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::ParameterStatus;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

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
            let mut connection = Connection { socket, session };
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
        for (name, value) in self.session.changed_settings() {
            self.socket.send(ParameterStatus::new(name.to_owned(), without_nuls(&value)))?;
        }
        self.socket.send(ReadyForQuery::new(status))?;
        self.flush().await
    }

    /// The statements are one transaction, unless they say otherwise. It commits before the last is reported done.
    async fn query(&mut self, sql: &str) -> Result<()> {
        self.session.deallocate("");
        self.session.close("");
        let statements = logmill_engine::parse(sql)?;
        if statements.is_empty() {
            self.session.finish().await?;
            return self.socket.send(EmptyQueryResponse::new());
        }
        for (statement, number) in statements.iter().zip(1..) {
            let handle = self.session.handle().clone();
            let outcome = while_connected(&mut self.socket, &handle, self.session.execute(statement)).await?;
            let tag = self.conclude(outcome).await?;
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

    /// Sends all that a statement gives, takes the data of a `COPY`, and returns the command tag.
    pub async fn conclude(&mut self, mut outcome: Outcome) -> Result<String> {
        loop {
            self.tell(&outcome.notices)?;
            outcome = match outcome.result {
                Reply::Done { tag } => return Ok(tag),
                Reply::CopyIn(copy) => self.copy_in(copy).await?,
                Reply::CopyOut(rows, format) => return self.copy_out(rows, &format).await,
                Reply::Rows(mut rows) => {
                    let binary = vec![false; rows.columns.len()];
                    self.socket.send(description(&rows.columns, &binary))?;
                    return self.send_rows(&mut rows, Form::Wire(&binary), usize::MAX).await.map(|sent| rows.tag(sent));
                }
            };
        }
    }

    pub fn tell(&mut self, notices: &[Notice]) -> Result<()> {
        notices.iter().try_for_each(|notice| self.socket.send(notice_response(notice)))
    }
}

/// If the client leaves during a statement, the engine is asked to stop and then awaited: only it knows whether a write
/// was published.
pub async fn while_connected<T>(socket: &mut Socket, session: &Handle, statement: impl Future<Output = T>) -> T {
    let mut statement = pin!(statement);
    tokio::select! {
        biased;
        outcome = &mut statement => outcome,
        () = socket.closed() => {
            session.terminate("the client left during a statement");
            statement.await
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
