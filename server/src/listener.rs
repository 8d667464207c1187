//! Accepts connections, and stops them all when asked.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use logmill_engine::{Engine, Error, ErrorKind, Result};
use tokio::net::{TcpListener, lookup_host};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::cancel::Registry;
use crate::connection;

/// How long statements get to wind up when the server stops. A load that is cut off publishes nothing.
const GRACE: Duration = Duration::from_secs(5);

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
}

impl Server {
    /// Listens on `HOST:PORT`, which must be loopback: without TLS, queries and rows would cross a network in clear.
    pub async fn bind(address: &str) -> Result<Self> {
        let refuse = |kind, reason: String| Error::new(kind, format!("cannot listen on {address}: {reason}"));
        let candidates: Vec<SocketAddr> = lookup_host(address)
            .await
            .map_err(|error| refuse(ErrorKind::InvalidOption, format!("{error}; write it as in 127.0.0.1:5433")))?
            .collect();
        if candidates.iter().any(|candidate| !candidate.ip().to_canonical().is_loopback()) {
            let reason = "connections are not encrypted, so only a loopback address such as 127.0.0.1 is allowed; \
                          reach it from other machines through an SSH tunnel";
            return Err(refuse(ErrorKind::InvalidOption, reason.into()));
        }
        let listener = TcpListener::bind(&candidates[..]).await.map_err(|error| match error.kind() {
            io::ErrorKind::AddrInUse => {
                refuse(ErrorKind::Io, "the port is in use; stop its user or choose another".into())
            }
            _ => refuse(ErrorKind::Io, error.to_string()),
        })?;
        Ok(Self { address: listener.local_addr()?, listener })
    }

    /// The address really bound, which tells the port when 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop` completes, then cancels what is running and tells each client why it is disconnected.
    pub async fn run(self, engine: Engine, stop: impl Future<Output = ()>) {
        let registry = Registry::default();
        let stopping = watch::Sender::new(false);
        let mut connections = JoinSet::new();
        let mut stop = pin!(stop);
        loop {
            tokio::select! {
                () = &mut stop => break,
                Some(_) = connections.join_next() => {}
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, _)) => {
                        let (engine, registry) = (engine.clone(), registry.clone());
                        connections.spawn(connection::serve(stream, engine, registry, stopping.subscribe()));
                    }
                    Err(error) => {
                        // Running out of file descriptors passes, but would spin this loop until it did.
                        tracing::warn!("cannot accept a connection: {error}");
                        sleep(Duration::from_millis(100)).await;
                    }
                },
            }
        }
        drop(self.listener);
        stopping.send_replace(true);
        if timeout(GRACE, async { while connections.join_next().await.is_some() {} }).await.is_err() {
            tracing::warn!("closing {} connections that did not stop in time", connections.len());
        }
    }
}
