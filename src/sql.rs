//! `logmill sql`: statements from an argument, a file, standard input or the shell.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal};
use std::path::{Path, PathBuf};

use crate::failure::{Failure, Result};
use crate::output::Format;
use crate::runner::{Home, Runner};
use crate::shell;

#[derive(clap::Args)]
pub struct Arguments {
    /// Statements, separated by semicolons [default: read from standard input]
    pub statements: Option<String>,

    /// Read the statements from a file
    #[arg(short, long, conflicts_with = "statements")]
    file: Option<PathBuf>,

    /// How to print results
    #[arg(short, long, default_value = "table", value_name = "FORMAT")]
    output: Format,
}

pub async fn run(home: &Home, arguments: Arguments) -> Result<()> {
    let engine = home.open()?;
    let mut runner = Runner::new(&engine, arguments.output)?;
    // A load may read standard input only when the statements do not come from there.
    match (arguments.statements, arguments.file) {
        (Some(sql), _) => {
            runner.allow_standard_input();
            runner.run(&sql).await
        }
        (None, Some(path)) if path != Path::new("-") => {
            let name = path.display().to_string();
            let file = File::open(path).map_err(|error| unreadable(&name, error))?;
            runner.allow_standard_input();
            run_script(&mut runner, BufReader::new(file), &name).await
        }
        (None, None) if io::stdin().is_terminal() => shell::run(&mut runner, engine.home()).await,
        (None, _) => run_script(&mut runner, io::stdin().lock(), "standard input").await,
    }?;
    runner.end()
}

/// Runs statements as they arrive, so a script may be of any length, or wait for answers before it goes on.
async fn run_script(runner: &mut Runner, mut script: impl BufRead, name: &str) -> Result<()> {
    let mut sql = String::new();
    while script.read_line(&mut sql).map_err(|error| unreadable(name, error))? > 0 {
        // Some editors begin a file with a byte order mark.
        if sql.starts_with('\u{feff}') {
            sql.remove(0);
        }
        if sql.trim_end().ends_with(';') && logmill_engine::is_complete(&sql) {
            runner.run(&sql).await?;
            sql.clear();
        }
    }
    runner.run(&sql).await
}

fn unreadable(name: &str, error: io::Error) -> Failure {
    Failure::new(format!("cannot read {name}: {error}"))
}
