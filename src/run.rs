//! `logmill run`: does what the pipelines have due, and exits.

use std::io::{self, Write};

use logmill_engine::FinishedRun;

use crate::failure::Result;
use crate::runner::{Home, warn};
use crate::terminal;

#[derive(clap::Args)]
pub struct Arguments {
    /// Exit with an error if a run fails or times out
    #[arg(long)]
    strict: bool,
}

pub fn run(home: &Home, arguments: Arguments) -> Result<()> {
    let mut broken = 0;
    // The work goes on if nobody reads the output.
    let undelivered = home.open()?.run_due(|FinishedRun { pipeline, start, state, error }| {
        let line = terminal::escaped(&format!("{pipeline} for {start}: {state}")).to_string();
        match error {
            None => _ = writeln!(io::stdout(), "{line}"),
            Some(error) => {
                broken += 1;
                _ = writeln!(io::stderr(), "{line}: {}", terminal::escaped(&error));
            }
        }
    })?;
    undelivered.iter().for_each(|why| warn(why));
    match broken {
        1.. if arguments.strict => Err(crate::failure::Failure::new(format!("{broken} of the runs did not succeed"))),
        _ => Ok(()),
    }
}
