//! `logmill ingest`: writes a `COPY INTO` statement and runs it.

use std::path::Path;

use logmill_engine::{Engine, quote_identifier, quote_literal};

use crate::failure::{Failure, Result};
use crate::output::Format;
use crate::runner::Runner;

#[derive(clap::Args)]
pub struct Arguments {
    /// NAME or SCHEMA.NAME, folded to lower case unless in double quotes
    table: String,

    /// Files, folders, globs, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,

    /// The format of the files [default: detected]
    #[arg(long)]
    format: Option<String>,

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
}

pub async fn run(home: &Path, arguments: Arguments) -> Result<()> {
    // Everything but the condition is quoted, so only the condition could have made a second statement.
    let Ok([statement]) = <[_; 1]>::try_from(logmill_engine::parse(&copy_statement(&arguments)?)?) else {
        return Err(Failure::new("--where takes one condition, not statements"));
    };
    let mut runner = Runner::new(&Engine::open(home)?, Format::Table);
    runner.session.allow_standard_input();
    runner.execute(&statement).await.map(drop)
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
    if arguments.overwrite {
        sql += " OVERWRITE";
    }

    let texts = [
        ("format", &arguments.format),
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
