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

use crate::connection;
use crate::tls::{Encryption, is_loopback};

/// How long statements get to wind up when the server stops. A load that is cut off publishes nothing.
const GRACE: Duration = Duration::from_secs(5);

/// Connections that have not logged in, beyond those that may. Further ones wait in the system's queue.
const MAX_LOGINS: usize = 1000;

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    encryption: Encryption,
}

impl Server {
    /// Listens on `HOST:PORT`, which must be loopback unless the user has chosen an encryption, or none.
    pub async fn bind(address: &str, encryption: Encryption) -> Result<Self> {
        let refuse = |kind, reason: String| Error::new(kind, format!("cannot listen on {address}: {reason}"));
        let candidates: Vec<SocketAddr> = lookup_host(address)
            .await
            .map_err(|error| refuse(ErrorKind::InvalidOption, format!("{error}; write it as in 127.0.0.1:5433")))?
            .collect();
        if matches!(encryption, Encryption::Unset) && !candidates.iter().all(is_loopback) {
            let reason = "beyond loopback, queries and rows would travel in clear: give --tls-cert and --tls-key, or --no-tls \
                          if the network is to be trusted";
            return Err(refuse(ErrorKind::InvalidOption, reason.into()));
        }
        let listener = TcpListener::bind(&candidates[..]).await.map_err(|error| match error.kind() {
            io::ErrorKind::AddrInUse => {
                refuse(ErrorKind::Io, "the port is in use; stop its user or choose another".into())
            }
            _ => refuse(ErrorKind::Io, error.to_string()),
        })?;
        Ok(Self { address: listener.local_addr()?, listener, encryption })
    }

    /// The address really bound, which tells the port when 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop` completes, then cancels what is running and tells each client why it is disconnected.
    pub async fn run(self, engine: Engine, stop: impl Future<Output = ()>) {
        let most = engine.limits().connections + MAX_LOGINS;
        let stopping = watch::Sender::new(false);
        let mut connections = JoinSet::new();
        let mut stop = pin!(stop);
        loop {
            tokio::select! {
                () = &mut stop => break,
                Some(_) = connections.join_next() => {}
                accepted = self.listener.accept(), if connections.len() < most => match accepted {
                    Ok((stream, peer)) => {
                        let (engine, encryption) = (engine.clone(), self.encryption.clone());
                        connections.spawn(connection::serve(stream, peer, engine, encryption, stopping.subscribe()));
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
