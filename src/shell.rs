//! The interactive shell of `logmill sql`. An error ends a statement, not the shell.

use std::io::{self, Write};
use std::path::Path;

use logmill_engine::{Error, Status};
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

use crate::failure::{Failure, Result};
use crate::runner::Runner;

const HISTORY_ENTRIES: usize = 1_000;
const HELP: &str = "End a statement with a semicolon. SHOW TABLES; lists the tables. Ctrl-C cancels, \\q quits.";

pub async fn run(runner: &mut Runner, home: &Path) -> Result<()> {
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
        if !logmill_engine::may_hold_password(&sql) {
            let _ = editor.add_history_entry(sql.trim_end()).and_then(|_| editor.append_history(&history));
        }
        match run_until_interrupted(runner, &std::mem::take(&mut sql)).await {
            Ok(()) => {}
            Err(Failure::ClosedPipe) => return Err(Failure::ClosedPipe),
            Err(failure) => {
                runner.session.fail(&Error::sql("25P02", "a statement in the shell failed"));
                failure.report();
            }
        }
    }
}

fn prompt(runner: &Runner, first_line: bool) -> String {
    let transaction = match runner.session.status() {
        Status::Idle => "",
        Status::Open => "*",
        Status::Failed => "!",
    };
    format!("logmill{}{transaction}> ", if first_line { '=' } else { '-' })
}

/// Ctrl-C ends a result at once. A write is asked to stop and then awaited, as only the engine knows whether it was
/// published.
async fn run_until_interrupted(runner: &mut Runner, sql: &str) -> Result<()> {
    let (mut interrupt, session) = (signal(SignalKind::interrupt())?, runner.session.handle().clone());
    runner.session.wake();
    let mut canceller = JoinSet::new();
    canceller.spawn(async move { interrupt.recv().await.map(|()| session.cancel()) });
    runner.run(sql).await
}
