//! `logmill import-hive`: the tables of a Hive metastore, as external tables.

use std::io::{self, Write};

use logmill_server::{Imported, import};

use crate::failure::Result;
use crate::runner::Home;
use crate::terminal;

#[derive(clap::Args)]
pub struct Arguments {
    /// The metastore
    #[arg(value_name = "thrift://HOST:PORT")]
    url: String,

    /// The databases to import, such as 'web|ads_*'
    #[arg(long, default_value = "*", value_name = "PATTERN")]
    databases: String,
}

pub fn run(home: &Home, arguments: Arguments) -> Result<()> {
    let (mut taken, mut left) = (0, 0);
    import(&home.open()?, &arguments.url, &arguments.databases, |name, outcome| {
        let (count, line) = match outcome {
            Imported::Created { partitions: 0 } => (&mut taken, format!("imported {name}")),
            Imported::Created { partitions } => (&mut taken, format!("imported {name}, partitions: {partitions}")),
            Imported::Extended { partitions } => (&mut taken, format!("kept {name}, new partitions: {partitions}")),
            Imported::Left(why) => (&mut left, format!("not imported: {name}: {why}")),
        };
        *count += 1;
        let _ = writeln!(io::stdout(), "{}", terminal::escaped(&line));
    })?;
    Ok(writeln!(io::stdout(), "{taken} imported, {left} not imported")?)
}
