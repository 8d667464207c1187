//! The interactive shell of `logmill sql`. An error ends a statement, not the shell.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use futures::StreamExt;
use logmill_engine::{Error, ErrorKind, Reply, Rows, Transaction};
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::failure::{Failure, Result};
use crate::runner::Runner;

const HISTORY_ENTRIES: usize = 1_000;
const HELP: &str = "End a statement with a semicolon. SHOW TABLES; lists the tables. Ctrl-C cancels, \\q quits.";

pub async fn run(runner: &Runner, home: &Path) -> Result<()> {
    let config = Config::builder().max_history_size(HISTORY_ENTRIES).map_err(Failure::new)?.build();
    let mut editor = DefaultEditor::with_config(config).map_err(Failure::new)?;
    // rustyline gives the file mode 0600. The shell works without one, so failures to read or write it are let pass.
    let history = home.join("history");
    let _ = editor.load_history(&history);
    writeln!(io::stderr(), "logmill {}. {HELP}", env!("CARGO_PKG_VERSION"))?;

    let mut sql = String::new();
    loop {
        let line = match editor.readline(&prompt(runner, sql.is_empty())) {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => {
                sql.clear();
                continue;
            }
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(Failure::new(error)),
        };
        match (line.trim().trim_end_matches(';'), sql.is_empty()) {
            ("\\q", _) | ("quit" | "exit", true) => return Ok(()),
            ("\\?" | "help", true) => writeln!(io::stderr(), "{HELP}")?,
            (word, true) if word.starts_with('\\') => Failure::new(format!("unknown command {word}. {HELP}")).report(),
            ("", true) => {}
            _ => sql += &(line + "\n"),
        }
        if !logmill_engine::is_complete(&sql) {
            continue;
        }
        let _ = editor.add_history_entry(sql.trim_end()).and_then(|_| editor.append_history(&history));
        match run_until_interrupted(runner, &std::mem::take(&mut sql)).await {
            Ok(()) => {}
            Err(Failure::ClosedPipe) => return Err(Failure::ClosedPipe),
            Err(failure) => {
                runner.session.fail_transaction();
                failure.report();
            }
        }
    }
}

fn prompt(runner: &Runner, first_line: bool) -> String {
    let transaction = match runner.session.transaction() {
        Transaction::Idle => "",
        Transaction::Open => "*",
        Transaction::Failed => "!",
    };
    format!("logmill{}{transaction}> ", if first_line { '=' } else { '-' })
}

/// Ctrl-C ends a result at once. A write is asked to stop and then awaited, as only the engine knows whether it was
/// published.
async fn run_until_interrupted(runner: &Runner, sql: &str) -> Result<()> {
    let cancelled = || Error::new(ErrorKind::Cancelled, "the statement was cancelled");
    let mut interrupt = signal(SignalKind::interrupt())?;
    let (flag, interrupted) = watch::channel(false);
    let progress = runner.session.progress();
    let mut canceller = JoinSet::new();
    canceller.spawn(async move {
        interrupt.recv().await;
        flag.send_replace(true);
        // Repeated, since the statement may not have begun its load yet.
        loop {
            progress.cancel();
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    });

    for statement in &logmill_engine::parse(sql)? {
        if *interrupted.borrow() {
            return Err(cancelled().into());
        }
        let reply = match runner.execute(statement).await? {
            Reply::Rows(Rows { schema, batches }) => {
                let batches = futures::stream::unfold((batches, interrupted.clone()), move |mut state| async move {
                    let batch = tokio::select! {
                        biased;
                        _ = state.1.wait_for(|&interrupted| interrupted) => Err(cancelled()),
                        batch = state.0.next() => batch?,
                    };
                    Some((batch, state))
                });
                Reply::Rows(Rows { schema, batches: batches.boxed() })
            }
            done => done,
        };
        runner.print(reply).await?;
    }
    Ok(())
}
