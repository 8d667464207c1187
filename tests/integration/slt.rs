//! Runs `tests/slt/*.slt` over the wire, each file in a fresh home. `SLT=word` runs only those with that in the name.
//!
//! A file is a list of records, each ended by a blank line. Lines that begin with `#` between records are comments.
//!
//! | First line | What follows it |
//! |---|---|
//! | `statement ok` | SQL that must succeed |
//! | `statement error TEXT`, `query error TEXT` | SQL that must fail with `TEXT` in `SQLSTATE: message` |
//! | `query` | SQL, a line `----`, and the rows it must give, in order |
//! | `file NAME`, `append NAME` | Lines to write to a log file, or add to it |
//!
//! `$DIR` in SQL and in expected text stands for the folder of the log files, and `$WAREHOUSE` for the warehouse.
//! A row's values are joined by ` | `, with NULL as `NULL`. Spaces at the end of a line do not count, and
//! a line with nothing else is written `(empty)`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use tokio_postgres::{Client, SimpleQueryMessage};

use crate::home::Home;

#[tokio::test]
async fn slt_files() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/slt");
    let filter = std::env::var("SLT").unwrap_or_default();
    let mut paths: Vec<PathBuf> = (fs::read_dir(&folder).expect("tests/slt is missing"))
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "slt"))
        .filter(|path| path.file_name().unwrap().to_string_lossy().contains(&filter))
        .collect();
    paths.sort();
    assert!(!paths.is_empty(), "no .slt files to run in {}", folder.display());

    let mut failures = Vec::new();
    for path in paths {
        let found = run_script(&fs::read_to_string(&path).unwrap()).await;
        failures.extend(found.into_iter().map(|(line, problem)| format!("{}:{line}: {problem}", path.display())));
    }
    assert!(failures.is_empty(), "\n{}\n", failures.join("\n\n"));
}

#[tokio::test]
async fn the_runner_notices_what_is_wrong() {
    let records = [
        "# This one passes.\nquery\nSELECT 1, NULL, 'a'\n----\n1 | NULL | a",
        "query\nSELECT 1\n----\n2",
        "statement error anything\nSELECT 1",
        "query error other words\nSELECT * FROM missing",
        "statement ok\nSELECT * FROM missing",
        "querry\nSELECT 1",
    ];
    let lines: Vec<usize> = run_script(&records.join("\n\n")).await.into_iter().map(|(line, _)| line).collect();
    assert_eq!(lines, [7, 12, 15, 18, 21]);
}

/// The records that failed, by line number.
async fn run_script(script: &str) -> Vec<(usize, String)> {
    let home = Home::new();
    let server = home.serve();
    let client = server.connect().await;
    let mut failures = Vec::new();
    let mut lines = (1..).zip(script.lines());
    while let Some((number, head)) = lines.find(|(_, line)| !line.trim().is_empty() && !line.starts_with('#')) {
        let body: Vec<&str> = lines.by_ref().map(|(_, line)| line).take_while(|line| !line.is_empty()).collect();
        if let Err(problem) = run_record(&home, &client, head.trim_end(), &body).await {
            failures.push((number, problem));
        }
    }
    failures
}

async fn run_record(home: &Home, client: &Client, head: &str, body: &[&str]) -> Result<(), String> {
    if let Some((verb @ ("file" | "append"), name)) = head.split_once(' ') {
        let text: String = body.iter().flat_map(|line| [line, "\n"]).collect();
        let path = if verb == "file" { home.write(name, "") } else { home.path(name) };
        let file = fs::File::options().append(true).open(path);
        return file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| format!("{head}: {error}"));
    }

    let folder = home.source("");
    let expand = |text: &str| text.replace("$DIR", &folder).replace("$WAREHOUSE", &home.warehouse());
    let divider = body.iter().position(|line| *line == "----");
    let sql = expand(&body[..divider.unwrap_or(body.len())].join("\n"));
    let wanted_error = head.strip_prefix("statement error").or(head.strip_prefix("query error"));
    let problem = match (head, wanted_error, divider, rows(client, &sql).await) {
        _ if sql.is_empty() => format!("`{head}` has no SQL"),
        (_, Some(text), None, Err(error)) if error.contains(&expand(text.trim())) => return Ok(()),
        (_, Some(text), None, other) => format!("expected an error with `{}`, got {other:?}", text.trim()),
        ("statement ok", _, None, Ok(_)) => return Ok(()),
        ("query", _, Some(divider), Ok(rows)) => {
            let expected: Vec<String> = body[divider + 1..].iter().map(|line| expand(line.trim_end())).collect();
            if rows == expected {
                return Ok(());
            }
            format!("expected:\n{}\ngot:\n{}", expected.join("\n"), rows.join("\n"))
        }
        ("statement ok" | "query", _, _, Err(error)) => error,
        _ => format!("`{head}` does not begin a record of this form"),
    };
    Err(format!("{sql}\n{problem}"))
}

async fn rows(client: &Client, sql: &str) -> Result<Vec<String>, String> {
    let messages = client.simple_query(sql).await.map_err(|error| match error.as_db_error() {
        Some(error) => format!("{}: {}", error.code().code(), error.message()),
        None => panic!("the connection failed on {sql}: {error}"),
    })?;
    let mut lines = Vec::new();
    for message in messages {
        if let SimpleQueryMessage::Row(row) = message {
            let values: Vec<&str> = (0..row.len()).map(|column| row.get(column).unwrap_or("NULL")).collect();
            let text = values.join(" | ");
            let trimmed = text.split('\n').map(str::trim_end);
            lines.extend(trimmed.map(|line| if line.is_empty() { "(empty)" } else { line }.to_owned()));
        }
    }
    Ok(lines)
}
