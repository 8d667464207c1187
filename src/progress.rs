//! The progress bar of a load.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use logmill_engine::Handle;
use tokio::task::JoinHandle;

const REDRAW: Duration = Duration::from_millis(100);
const WITH_TOTAL: &str = "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left";
const WITHOUT_TOTAL: &str = "{spinner} {decimal_bytes}, {decimal_bytes_per_sec}";

/// Draws on standard error while a load runs, and leaves nothing behind when dropped.
pub struct Bar {
    bar: ProgressBar,
    task: JoinHandle<()>,
}

impl Bar {
    /// `None` unless standard error is a terminal.
    pub fn follow(session: Arc<Handle>) -> Option<Self> {
        io::stderr().is_terminal().then(|| {
            let bar = ProgressBar::no_length();
            Self { task: tokio::spawn(redraw(bar.clone(), session)), bar }
        })
    }
}

async fn redraw(bar: ProgressBar, session: Arc<Handle>) {
    loop {
        tokio::time::sleep(REDRAW).await;
        let (done, total) = session.progress();
        if (done, total) == (0, 0) {
            continue;
        }
        // Standard input has no known length.
        let template = if done <= total { WITH_TOTAL } else { WITHOUT_TOTAL };
        bar.set_style(ProgressStyle::with_template(template).expect("the templates are valid"));
        bar.update(|state| {
            state.set_len(total);
            state.set_pos(done);
        });
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.task.abort();
        self.bar.finish_and_clear();
    }
}
