//! `logmill demo`: the main job from end to end, on sample logs.

use std::io::{self, Write};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use logmill_engine::{ErrorKind, Reply, quote_literal};
use logmill_samples::{Corpus, Kind};

use crate::failure::{Failure, Result};
use crate::output::Format;
use crate::runner::{Home, Runner};
use crate::{serve, terminal};

const FOLDER: &str = "demo-logs";
const DAYS: u32 = 7;

struct Sample {
    table: &'static str,
    kind: Kind,
    lines: u64,
    assertion: Option<&'static str>,
}

const SAMPLES: [Sample; 2] = [
    Sample {
        table: "app",
        kind: Kind::App,
        lines: 200_000,
        assertion: Some("CREATE ASSERTION has_time ON app CHECK ((SELECT count(*) FROM staged WHERE ts IS NULL) = 0)"),
    },
    Sample { table: "access", kind: Kind::Access, lines: 100_000, assertion: None },
];

const ADVICE: &str = "Queries to try:

  SELECT dt, count(*) AS lines, count(*) FILTER (WHERE status >= 500) AS failed FROM app GROUP BY dt ORDER BY dt;
  SELECT service, round(avg(duration_ms)) AS mean_ms FROM app GROUP BY service ORDER BY service;
  SELECT path, count(*) AS hits FROM access WHERE status = 404 GROUP BY path ORDER BY hits DESC LIMIT 10;
  SELECT table_name, records_read, rows_loaded, rows_rejected FROM system.loads;
  SHOW PARTITIONS app;

";

pub async fn run(home: &Home, arguments: serve::Arguments) -> Result<()> {
    // A port in use or a table in the way is found before any work is done.
    let (server, engine) = serve::open(home, arguments).await?;
    let mut runner = Runner::new(&engine, Format::Table)?;
    let mut missing = Vec::new();
    for sample in &SAMPLES {
        if !is_loaded(&mut runner, sample.table).await? {
            missing.push(sample);
        }
    }
    if missing.is_empty() {
        writeln!(io::stdout(), "The sample logs are loaded already.\n")?;
    }
    for sample in missing {
        load(&mut runner, sample, &std::path::absolute(engine.home())?.join(FOLDER).join(sample.table)).await?;
    }
    drop(runner);
    serve::serve(server, engine, ADVICE).await
}

/// Fails if the table is there but was not loaded from the demo's logs.
async fn is_loaded(runner: &mut Runner, table: &str) -> Result<bool> {
    match has_rows(runner, &format!("SELECT 1 FROM {table} LIMIT 0")).await {
        Err(error) if matches!(error.kind, ErrorKind::UndefinedTable) => return Ok(false),
        other => other?,
    };
    let sources =
        format!("SELECT 1 FROM system.sources WHERE table_name = '{table}' AND source LIKE '%/{FOLDER}/{table}/%'");
    if has_rows(runner, &sources).await? {
        return Ok(true);
    }
    Err(Failure::new(format!(
        "this home has a table \"{table}\" of its own: give the demo another, as in `logmill --home logmill-demo demo`"
    )))
}

async fn has_rows(runner: &mut Runner, query: &str) -> logmill_engine::Result<bool> {
    match runner.session.execute(&logmill_engine::parse(query)?[0]).await?.result {
        Reply::Rows(mut rows) => Ok(runner.session.next_batch(&mut rows, 1).await?.is_some()),
        _ => Ok(false),
    }
}

async fn load(runner: &mut Runner, &Sample { table, kind, lines, assertion }: &Sample, folder: &Path) -> Result<()> {
    let name = folder.to_str().ok_or_else(|| Failure::new(format!("the path {} is not UTF-8", folder.display())))?;
    writeln!(io::stdout(), "Writing {lines} lines of sample logs to {}\n", terminal::escaped(name))?;
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_err(Failure::new)?.as_secs().cast_signed();
    let corpus =
        Corpus { kind, lines, files: DAYS, days: DAYS, start_epoch_seconds: now - i64::from(DAYS) * 86_400, seed: 1 };
    corpus.write(folder).map_err(|error| Failure::new(format!("cannot write to {name}: {error}")))?;

    let copy = format!("COPY INTO {table} FROM {}", quote_literal(name));
    let validate = format!("VALIDATE TABLE {table}");
    for sql in [Some(copy.as_str()), assertion, Some(&validate)].into_iter().flatten() {
        writeln!(io::stdout(), "logmill=> {};", terminal::escaped(sql))?;
        runner.run(sql).await?;
    }
    Ok(writeln!(io::stdout())?)
}
