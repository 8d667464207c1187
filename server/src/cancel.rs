//! Cancel requests. One arrives on a connection of its own, and names its target by the key given out at login.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ring::rand::{SystemRandom, generate};
use tokio::sync::watch;

use crate::fault::{Fault, Result, code};

const MAX_CONNECTIONS: usize = 500;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    pub process: i32,
    pub secret: i32,
}

/// The connections that have logged in.
#[derive(Clone, Default)]
pub struct Registry {
    flags: Arc<Mutex<HashMap<Key, watch::Sender<bool>>>>,
}

impl Registry {
    pub fn register(&self) -> Result<Registration> {
        let mut flags = self.lock();
        if flags.len() >= MAX_CONNECTIONS {
            let message = format!("too many connections: the limit is {MAX_CONNECTIONS}");
            return Err(Fault::fatal(code::TOO_MANY_CONNECTIONS, message));
        }
        loop {
            let key = Key { process: random()? & i32::MAX, secret: random()? };
            if let Entry::Vacant(entry) = flags.entry(key) {
                let flag = entry.insert(watch::Sender::new(false)).clone();
                return Ok(Registration { key, flag, registry: self.clone() });
            }
        }
    }

    /// A key that fits no connection is ignored, and the sender is not told.
    pub fn cancel(&self, key: Key) {
        if let Some(flag) = self.lock().get(&key) {
            flag.send_replace(true);
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Key, watch::Sender<bool>>> {
        self.flags.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One connection's place in the registry, given up when this is dropped.
pub struct Registration {
    pub key: Key,
    flag: watch::Sender<bool>,
    registry: Registry,
}

impl Registration {
    /// Forgets earlier requests: one that finds nothing running must not hit the next statement.
    pub fn reset(&self) {
        self.flag.send_replace(false);
    }

    pub fn watch(&self) -> watch::Receiver<bool> {
        self.flag.subscribe()
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.registry.lock().remove(&self.key);
    }
}

/// The two reasons to stop a statement.
#[derive(Clone)]
pub struct Interrupt {
    pub cancelled: watch::Receiver<bool>,
    pub stopping: watch::Receiver<bool>,
}

impl Interrupt {
    pub fn check(&self) -> Result<()> {
        if *self.stopping.borrow() {
            Err(Fault::shutdown())
        } else if *self.cancelled.borrow() {
            Err(Fault::cancelled())
        } else {
            Ok(())
        }
    }

    pub async fn wait(&mut self) -> Fault {
        tokio::select! {
            biased;
            _ = self.stopping.wait_for(|&stopping| stopping) => Fault::shutdown(),
            _ = self.cancelled.wait_for(|&cancelled| cancelled) => Fault::cancelled(),
        }
    }
}

fn random() -> Result<i32> {
    match generate(&SystemRandom::new()) {
        Ok(bytes) => Ok(i32::from_be_bytes(bytes.expose())),
        Err(_) => Err(Fault::fatal(code::INTERNAL, "the system gave no random numbers")),
    }
}
