//! Runs requests on threads of their own, for callers that block.

use std::io;
use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, sync_channel};

use tokio::runtime::{Handle, Runtime, RuntimeFlavor};
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;

static TURNS: Semaphore = Semaphore::const_new(64);

pub(crate) fn runtime() -> io::Result<&'static Runtime> {
    static RUNTIME: LazyLock<io::Result<Runtime>> =
        LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().thread_name("storage").enable_all().build());
    RUNTIME.as_ref().map_err(|cause| io::Error::other(cause.to_string()))
}

/// A request that is under way. Dropping it gives the request up.
pub struct Pending<T>(State<T>);

enum State<T> {
    Ready(io::Result<T>),
    Running(Receiver<io::Result<T>>, GiveUp),
}

struct GiveUp(AbortHandle);

impl Drop for GiveUp {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl<T: Send + 'static> Pending<T> {
    pub(crate) fn ready(result: io::Result<T>) -> Self {
        Pending(State::Ready(result))
    }

    pub(crate) fn start(request: impl Future<Output = io::Result<T>> + Send + 'static) -> Self {
        let (sender, answer) = sync_channel(1);
        let task = async move {
            let _turn = TURNS.acquire().await;
            _ = sender.send(request.await);
        };
        match runtime() {
            Ok(runtime) => Pending(State::Running(answer, GiveUp(runtime.spawn(task).abort_handle()))),
            Err(cause) => Pending::ready(Err(cause)),
        }
    }

    pub fn wait(self) -> io::Result<T> {
        match self.0 {
            State::Ready(result) => result,
            State::Running(answer, _task) => {
                // A query's thread hands its other tasks over meanwhile.
                let has_others =
                    Handle::try_current().is_ok_and(|own| own.runtime_flavor() == RuntimeFlavor::MultiThread);
                let answer = if has_others { tokio::task::block_in_place(|| answer.recv()) } else { answer.recv() };
                answer.map_err(|_| io::Error::other("the request panicked"))?
            }
        }
    }

    /// Waits for requests that run together. The first failure gives up the rest.
    pub fn all(requests: impl IntoIterator<Item = Self>) -> io::Result<Vec<T>> {
        requests.into_iter().collect::<Vec<_>>().into_iter().map(Pending::wait).collect()
    }
}
