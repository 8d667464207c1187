//! `logmill ingest`: writes a `COPY INTO` statement and runs it.

use std::time::Duration;

use logmill_engine::{Reply, Statement, quote_identifier, quote_literal};
use tokio::signal::unix::{SignalKind, signal};

use crate::failure::{Failure, Result};
use crate::output::Format;
use crate::runner::{Home, Runner};

const POLL: Duration = Duration::from_secs(1);
const MAX_PAUSE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Arguments {
    /// The table's name, folded to lower case unless in double quotes
    table: String,

    /// Files, folders, globs, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,

    /// The format of the files [default: detected]
    #[arg(long)]
    format: Option<String>,

    /// An nginx log_format string that describes the lines
    #[arg(long, value_name = "TEMPLATE")]
    log_format: Option<String>,

    /// A regular expression with a named group for each column
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    pattern: Option<String>,

    /// A regular expression that matches the first line of each record
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    record_start: Option<String>,

    /// The path to the array of records in a JSON document, such as data.items
    #[arg(long, value_name = "PATH")]
    records: Option<String>,

    /// A regular expression for each file's path, whose named groups become columns
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    path_fields: Option<String>,

    /// The column that holds each record's time [default: detected]
    #[arg(long, value_name = "COLUMN")]
    time_column: Option<String>,

    /// How times are written [default: detected]
    #[arg(long, value_name = "PATTERN")]
    time_format: Option<String>,

    /// The zone of times that name none [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<String>,

    /// The character encoding of the files
    #[arg(long)]
    encoding: Option<String>,

    /// The share of a file's records, from 0 to 1, that may be rejected before the load fails
    #[arg(long, value_name = "SHARE", value_parser = share)]
    max_rejects: Option<f64>,

    /// Keep only the records for which this SQL condition is true
    #[arg(long = "where", value_name = "CONDITION")]
    condition: Option<String>,

    /// Replace the rows that these sources gave before
    #[arg(long)]
    overwrite: bool,

    /// Show the format, time column, types and rejects, and load nothing
    #[arg(long)]
    dry_run: bool,

    /// Keep loading as the files grow, until interrupted
    #[arg(long, conflicts_with_all = ["overwrite", "dry_run"])]
    follow: bool,
}

pub async fn run(home: &Home, arguments: Arguments) -> Result<()> {
    // Everything but the condition is quoted, so only the condition could have made a second statement.
    let Ok([statement]) = <[_; 1]>::try_from(logmill_engine::parse(&copy_statement(&arguments)?)?) else {
        return Err(Failure::new("--where takes one condition, not statements"));
    };
    let engine = home.open()?;
    let mut runner = Runner::new(&engine, Format::Table)?;
    if arguments.follow {
        if arguments.paths.iter().any(|path| path == "-") {
            return Err(Failure::new("--follow watches files and folders, not standard input"));
        }
        engine.start_upkeep();
        return follow(&mut runner, &statement).await;
    }
    runner.allow_standard_input();
    match runner.execute(&statement).await? {
        Reply::Done { .. } => Ok(()),
        rows => runner.print(rows).await,
    }
}

/// Only the first load's failure is final. Later ones, such as a file caught while it is being compressed, may pass.
async fn follow(runner: &mut Runner, statement: &Statement) -> Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let loads = async {
        runner.execute(statement).await?;
        let mut pause = POLL;
        loop {
            tokio::time::sleep(pause).await;
            pause = match runner.execute(statement).await {
                Ok(_) => POLL,
                Err(Failure::ClosedPipe) => return Ok(()),
                Err(failure) => {
                    failure.report();
                    (pause * 2).min(MAX_PAUSE)
                }
            };
        }
    };
    tokio::select! {
        ended = loads => ended,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}

fn copy_statement(arguments: &Arguments) -> Result<String> {
    let table = table_name(&arguments.table).ok_or_else(|| {
        Failure::new(format!(
            "{} is not a table name: use letters, digits and _, or put the name in double quotes",
            quote_literal(&arguments.table)
        ))
    })?;
    let paths: Vec<String> = arguments.paths.iter().map(|path| quote_literal(path)).collect();
    let mut sql = format!("COPY INTO {table} FROM {}", paths.join(", "));
    if arguments.dry_run {
        sql.insert_str(0, "EXPLAIN ");
    }
    sql.extend(
        [(arguments.overwrite, " OVERWRITE"), (arguments.follow, " QUIET")]
            .map(|(given, word)| if given { word } else { "" }),
    );

    let texts = [
        ("format", &arguments.format),
        ("log_format", &arguments.log_format),
        ("path_fields", &arguments.path_fields),
        ("pattern", &arguments.pattern),
        ("record_start", &arguments.record_start),
        ("records", &arguments.records),
        ("time_column", &arguments.time_column),
        ("time_format", &arguments.time_format),
        ("time_zone", &arguments.time_zone),
        ("encoding", &arguments.encoding),
    ];
    let options: Vec<String> = texts
        .into_iter()
        .filter_map(|(name, value)| Some(format!("{name} = {}", quote_literal(value.as_ref()?))))
        .chain(arguments.max_rejects.map(|share| format!("max_rejects = {share}")))
        .collect();
    if !options.is_empty() {
        sql += &format!(" WITH ({})", options.join(", "));
    }
    if let Some(condition) = &arguments.condition {
        sql += &format!(" WHERE {condition}");
    }
    Ok(sql)
}

/// Reads a name as SQL does and quotes its parts, so that keywords are names too. A path, given where the table was
/// left out, is no name.
fn table_name(mut rest: &str) -> Option<String> {
    let mut parts = Vec::new();
    loop {
        let mut part = String::new();
        if rest.starts_with('"') {
            while let Some(quoted) = rest.strip_prefix('"') {
                let (text, after) = quoted.split_once('"')?;
                part += text;
                part.extend(after.starts_with('"').then_some('"'));
                rest = after;
            }
        } else {
            let end = rest.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '$').unwrap_or(rest.len());
            part = rest[..end].to_ascii_lowercase();
            rest = &rest[end..];
        }
        parts.push((!part.is_empty()).then(|| quote_identifier(&part))?);
        if rest.is_empty() {
            return Some(parts.join("."));
        }
        rest = rest.strip_prefix('.')?;
    }
}

fn share(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("give a number from 0 to 1, such as 0.05")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn table_names_are_read_as_in_sql() {
        let quoted =
            |parts: &[&str]| Some(parts.iter().map(|part| quote_identifier(part)).collect::<Vec<_>>().join("."));
        assert_eq!(table_name("App"), quoted(&["app"]));
        assert_eq!(table_name("Public.\"My.App\""), quoted(&["public", "My.App"]));
        assert_eq!(table_name(r#""a""b""#), quoted(&["a\"b"]));
        for name in ["", "a.", ".a", "\"\"", "\"a", "\"a\"b", "a b", "/var/log", "a; DROP TABLE b"] {
            assert_eq!(table_name(name), None, "{name}");
        }
    }
}
