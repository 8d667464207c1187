//! The `logmill` command. Whatever it does, it does by running SQL statements.
//!
//! 1. `ingest`, `sql`, `serve`, `run` and `demo` each read their arguments and decide on statements. `shell` reads them
//!    from a terminal for `sql`.
//! 2. `runner` gives a statement to the engine, while `progress` draws the bar of a load.
//! 3. `output` streams its rows as a table, CSV or JSON, and `terminal` keeps log text from acting as control codes.
//! 4. A `failure` becomes `error: …` on standard error and a non-zero exit code.

mod demo;
mod failure;
mod import;
mod ingest;
mod output;
mod progress;
mod run;
mod runner;
mod serve;
mod shell;
mod sql;
mod terminal;

use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{io, thread};

use clap::{Parser, Subcommand};
use logmill_engine::Limits;

use crate::failure::{Failure, Result};
use crate::runner::Home;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const OPEN_FILES: u64 = 1 << 16;

#[derive(Parser)]
#[command(version, about)]
struct Arguments {
    /// The folder that holds the metastore and the warehouse
    #[arg(long, global = true, env = "LOGMILL_HOME", default_value = "logmill-data", value_name = "DIR")]
    home: PathBuf,

    /// What all queries together may hold in memory, such as 4GB [default: half of the machine's]
    #[arg(long, global = true, env = "LOGMILL_MEMORY_LIMIT", value_name = "SIZE", value_parser = bytes)]
    memory_limit: Option<usize>,

    /// Runs of pipelines that work at once, while the others wait [default: four for each core]
    #[arg(long, global = true, env = "LOGMILL_MAX_RUNS", value_name = "COUNT")]
    max_runs: Option<NonZero<u16>>,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Load log files into a table, which is created if it is missing
    Ingest(Box<ingest::Arguments>),
    /// Run SQL statements, or open a shell
    Sql(sql::Arguments),
    /// Serve the tables to PostgreSQL clients, and run the pipelines
    Serve(serve::Arguments),
    /// Do all that the pipelines have due, and exit
    Run(run::Arguments),
    /// Make a week of sample logs, load them and serve them
    Demo(serve::Arguments),
    /// Copy the tables of a Hive metastore, as external tables
    ImportHive(import::Arguments),
}

/// For a command that is soon over. Taking more memory from the system would cost it more than decoding again.
const BRIEF_CACHE_BYTES: usize = 16 << 20;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    // The libraries tell of every retry.
    let log = tracing_subscriber::fmt().with_max_level(tracing_subscriber::filter::LevelFilter::WARN);
    log.with_writer(io::stderr).with_target(false).log_internal_errors(false).init();

    // The system sets the size of the main thread's stack, so the work is done on another.
    let outcome = match thread::Builder::new().stack_size(logmill_engine::STACK_BYTES).spawn(|| run(arguments)) {
        Ok(thread) => thread.join().unwrap_or_else(|_| Err(Failure::new("internal error: logmill panicked"))),
        Err(error) => Err(error.into()),
    };
    match outcome {
        Ok(()) | Err(Failure::ClosedPipe) => ExitCode::SUCCESS,
        Err(failure) => {
            failure.report();
            ExitCode::FAILURE
        }
    }
}

/// A number with a unit, where a kB is 1,024 bytes, as in PostgreSQL.
fn bytes(text: &str) -> std::result::Result<usize, &'static str> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power =
        ["K", "M", "G", "T"].iter().position(|letter| unit.to_uppercase().trim_end_matches(['I', 'B']) == *letter);
    let size =
        number.trim().parse::<f64>().ok().zip(power).map(|(number, power)| number * 1024_f64.powi(power as i32 + 1));
    size.filter(|size| *size >= 1.0).map(|size| size as usize).ok_or("write a size such as 512MB or 4GB")
}

fn run(Arguments { home, memory_limit, max_runs, command }: Arguments) -> Result<()> {
    // Connections, the loads of open transactions and spilled sorts each hold files open.
    let _ = rlimit::increase_nofile_limit(OPEN_FILES);
    let is_brief = matches!(command, Command::Ingest(_) | Command::Sql(sql::Arguments { statements: Some(_), .. }));
    let cache_bytes = if is_brief { BRIEF_CACHE_BYTES } else { usize::MAX };
    let runs = max_runs.map_or(Limits::default().runs, |count| count.get().into());
    let home =
        Home { path: home, limits: Limits { memory_bytes: memory_limit, cache_bytes, runs, ..Limits::default() } };
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_stack_size(logmill_engine::STACK_BYTES)
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Ingest(arguments) => ingest::run(&home, *arguments).await,
            Command::Sql(arguments) => sql::run(&home, arguments).await,
            Command::Serve(arguments) => serve::run(&home, arguments).await,
            Command::Run(arguments) => tokio::task::block_in_place(|| run::run(&home, arguments)),
            Command::Demo(arguments) => demo::run(&home, arguments).await,
            Command::ImportHive(arguments) => import::run(&home, arguments),
        }
    });
    // What is still running belongs to a statement that was given up, and may take long to notice.
    runtime.shutdown_background();
    outcome
}
