//! The Hive Metastore door: Thrift's binary protocol, unframed, as Spark and Trino speak it.
//!
//! 1. Each connection has a thread, which reads a message as a tree of values (`wire`).
//! 2. `calls` answers it from the engine's [`Metastore`], with `objects` in Hive's shapes. One of the calls has a
//!    `filter` language of its own.
//!
//! `import` is the same protocol from the client's side.

mod calls;
mod filter;
mod import;
mod objects;
mod wire;

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use logmill_engine::hive::Metastore;
use logmill_engine::{ADMIN, Engine, Error, ErrorKind, Result, STACK_BYTES};
use thrift::ApplicationErrorKind::ProtocolError;
use thrift::protocol::TMessageType;

pub use import::{Imported, import};
use wire::Connection;

use crate::tls::is_loopback;

const MAX_CONNECTIONS: usize = 256;
/// Hive's clients connect again by themselves.
const IDLE_TIME: Duration = Duration::from_secs(3600);

pub struct MetastoreServer {
    listener: TcpListener,
    role: String,
    writes: bool,
}

impl MetastoreServer {
    /// Whoever connects acts as `role`. Beyond loopback that must be a choice.
    pub fn bind(address: &str, role: Option<String>, writes: bool) -> Result<Self> {
        let refuse = |kind, reason: String| Error::new(kind, format!("cannot listen on {address}: {reason}"));
        let candidates = address
            .to_socket_addrs()
            .map_err(|error| refuse(ErrorKind::InvalidOption, format!("{error}; write it as in 127.0.0.1:9083")))?;
        let candidates: Vec<_> = candidates.collect();
        if role.is_none() && !candidates.iter().all(is_loopback) {
            let reason = "the metastore protocol has no login, so beyond loopback --metastore-role must say whose rights its clients have";
            return Err(refuse(ErrorKind::InvalidOption, reason.into()));
        }
        let listener = TcpListener::bind(&candidates[..]).map_err(|error| refuse(ErrorKind::Io, error.to_string()))?;
        Ok(Self { listener, role: role.unwrap_or(ADMIN.to_owned()), writes })
    }

    /// Serves until the process ends. Returns the address really bound.
    pub fn start(self, engine: &Engine) -> Result<SocketAddr> {
        let (metastore, address) = (Arc::new(engine.metastore(&self.role)?), self.listener.local_addr()?);
        let accept = move || {
            for stream in self.listener.incoming() {
                let own = metastore.clone();
                let spawned = stream.and_then(|stream| match Arc::strong_count(&own) > MAX_CONNECTIONS + 1 {
                    true => Err(io::Error::other(format!("there are {MAX_CONNECTIONS} already"))),
                    false => {
                        thread::Builder::new().stack_size(STACK_BYTES).spawn(move || serve(stream, &own, self.writes))
                    }
                });
                if let Err(error) = spawned {
                    tracing::warn!("cannot accept a metastore connection: {error}");
                    thread::sleep(Duration::from_millis(100));
                }
            }
        };
        Ok(thread::Builder::new().name("metastore".into()).spawn(accept).map(|_| address)?)
    }
}

fn serve(stream: TcpStream, metastore: &Metastore, writes: bool) -> thrift::Result<()> {
    let mut connection = Connection::new(stream, IDLE_TIME)?;
    loop {
        let mut call = connection.receive_name()?;
        let (arguments, is_awaited) = (connection.receive_body(), call.message_type == TMessageType::Call);
        let answer = match &arguments {
            _ if call.name == "shutdown" => return Ok(()),
            Ok(arguments) => calls::answer(metastore, writes, &call.name, arguments),
            Err(thrift::Error::Protocol(cause)) => Err(wire::failure(ProtocolError, &cause.message)),
            Err(_) => return Ok(()),
        };
        call.message_type = if answer.is_ok() { TMessageType::Reply } else { TMessageType::Exception };
        if is_awaited {
            connection.send(&call, &answer.unwrap_or_else(|failure| failure))?;
        }
        // What is left of a bad message cannot be told from the next.
        arguments?;
    }
}
