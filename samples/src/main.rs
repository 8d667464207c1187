//! Writes a sample corpus and prints the paths of its files.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use chrono::{NaiveDate, NaiveTime};
use clap::Parser;
use logmill_samples::{Corpus, Kind};

/// Write seeded sample logs
#[derive(Parser)]
#[command(version)]
struct Arguments {
    kind: Kind,
    /// Created if it is missing
    folder: PathBuf,
    /// Records in all files together; one may take several lines
    #[arg(long, default_value_t = 1_000_000)]
    lines: u64,
    /// Files to share the records between
    #[arg(long, default_value_t = 28)]
    files: u32,
    /// Days to spread the records over
    #[arg(long, default_value_t = 7)]
    days: u32,
    /// The first day, in UTC
    #[arg(long, default_value = "2026-03-01")]
    start: NaiveDate,
    /// The same seed gives the same bytes
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn main() -> ExitCode {
    let Arguments { kind, folder, lines, files, days, start, seed } = Arguments::parse();
    let start_epoch_seconds = start.and_time(NaiveTime::MIN).and_utc().timestamp();
    match (Corpus { kind, lines, files, days, start_epoch_seconds, seed }).write(&folder) {
        Ok(paths) => {
            // The corpus is complete even if the reader of this list has gone, as `head` does.
            let _ = paths.iter().try_for_each(|path| writeln!(io::stdout(), "{}", path.display()));
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("cannot write samples to {}: {error}", folder.display());
            ExitCode::FAILURE
        }
    }
}
