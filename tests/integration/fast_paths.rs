//! Random queries give the same answers with each of the scan's fast paths on and off, and each path really runs.

use std::collections::BTreeMap;
use std::fmt::Write;

use fastrand::Rng;
use tokio_postgres::{Client, SimpleQueryMessage};

use crate::home::Home;

/// Each switch, with the counts that must be 0 while it is off.
const PATHS: [(&str, &[&str]); 6] = [
    ("enable_join_keys", &["join_key_tests"]),
    ("enable_column_cache", &["cache_hits"]),
    ("enable_summaries", &["blocks_summarized"]),
    ("enable_indexes", &["bloom_skips", "shape_searches"]),
    ("enable_top_rows", &["top_skips", "top_groups"]),
    ("enable_dictionaries", &["dictionary_uses", "time_steps"]),
];
/// 2026-11-01 05:00 UTC. An hour later, New York's clocks go back.
const START: u64 = 1_793_509_200;
const FILE_ROWS: u64 = 9000;
const FILE_SECONDS: u64 = 1800;

/// `{name}` stands for one of that list's entries, `{N}` for a number below N, and `{ts}` and `{epoch}` for a time.
const GRAMMAR: &[(&str, &[&str])] = &[
    (
        "query",
        &[
            "SELECT {total}, {total} FROM t WHERE {where}",
            "SELECT {key}, {total}, {total} FROM t WHERE {where} GROUP BY 1",
            "SELECT {key}, {key}, {total} FROM t WHERE {where} GROUP BY 1, 2",
            "SELECT {bucket}, level, count(*) FROM t WHERE {time} GROUP BY 1, 2",
            "SELECT {low}, {measure}, {measure} FROM t WHERE {low} IS NOT NULL AND {time} GROUP BY 1",
            "SELECT k, sum(v) FROM (SELECT {key} AS k, ms * 2 AS v FROM t WHERE {test}) AS s WHERE v > {50} GROUP BY k",
            "SELECT DISTINCT {key}, {low} FROM t WHERE {where}",
            "SELECT id, ts, host, message FROM t WHERE {where} ORDER BY {order}, id LIMIT {60} OFFSET {3}",
            "SELECT * FROM t WHERE {time} ORDER BY ts {way}, id LIMIT {200}",
            "SELECT id, {key} FROM t WHERE {lookup}",
            "SELECT count(*), min(id) FROM t WHERE {search}",
            "SELECT DISTINCT ON (host, ok) id, message FROM t WHERE {where} ORDER BY host, ok, {order}, id",
            "SELECT id, r FROM (SELECT id, {rank}() OVER (PARTITION BY {key} ORDER BY {order}, id) AS r FROM t WHERE {where}) AS s WHERE r <= {4}",
            "SELECT count(*), sum(id) FROM t WHERE {test} AND {joined} {in} (SELECT {joined} FROM t WHERE {lookup})",
            "SELECT a.level, count(*) FROM t AS a JOIN (SELECT trace FROM t WHERE {test} AND ms < 9) AS b USING (trace) GROUP BY 1",
        ],
    ),
    (
        "where",
        &["{test}", "{time}", "{time} AND {test}", "{test} AND {test}", "({test} OR {test})", "NOT ({test})", "true"],
    ),
    (
        "test",
        &[
            "{time}",
            "{lookup}",
            "{search}",
            "level = 'ERROR'",
            "level IN ('WARN', 'ERROR', NULL)",
            "host <> 'web-{9}'",
            "status >= 500",
            "ms BETWEEN {100} AND {300}",
            "ms <> 0 AND 1000 / ms > {30}",
            "1000 / (status - 200) > 4",
            "ok",
            "price > {40}",
            "zone IS NULL",
            "zone = 'z{3}'",
            "ms > status",
            "id % 7 = 0",
            "dt = '2026-11-01'",
        ],
    ),
    (
        "time",
        &[
            "ts >= '{ts}'",
            "ts < '{ts}'",
            "ts BETWEEN '{ts}' AND '{ts}'",
            "ts >= date_trunc('minute', timestamptz '{ts}')",
            "extract(epoch FROM ts) > {epoch}",
            "ts::date = '2026-11-01'",
            "extract(hour FROM ts) = 1",
            "ts IS NOT NULL",
            "(ts < '{ts}' OR ts IS NULL)",
            "ts + interval '90 seconds' <= '{ts}'",
            "ts > '2026-01-01'",
        ],
    ),
    (
        "lookup",
        &[
            "trace = md5('{12000}')",
            "trace IN (md5('{12000}'), md5('{12000}'), 'x')",
            "uid = {9000} * 7919",
            "id = {40000}",
            "(uid = {9000} * 7919 OR trace = md5('{12000}'))",
        ],
    ),
    (
        "search",
        &[
            "message LIKE '%{phrase}%'",
            "message ILIKE '%{phrase}%'",
            "message NOT LIKE '%{phrase}%'",
            "message LIKE '{phrase}%'",
            "message ILIKE '%{phrase}%{phrase}%'",
            "message LIKE '%{phrase}_%'",
            "lower(message) LIKE '%{phrase}%'",
            "message ~ '{phrase}|{phrase}'",
            "message ~* '^{phrase}.*{phrase}'",
            "message !~ '{phrase}s?[0-9 ]+'",
            "strpos(message, '{phrase}') > 0",
            "strpos(lower(message), '{phrase}') = 0",
            "trace LIKE '%{phrase}%'",
        ],
    ),
    (
        "phrase",
        &[
            "Timeout",
            "timeout after",
            "refused",
            "dead",
            "deadlock",
            "ed",
            "a",
            "after {99}",
            "{99} ms",
            "disk{9}",
            "order",
            "İstanbul",
            "istanbul",
            "München",
            "Job",
            "",
            "no such words",
            "absent {9}",
        ],
    ),
    ("low", &["level", "host", "status", "ok", "zone"]),
    (
        "bucket",
        &[
            "date_trunc('hour', ts)",
            "date_trunc('minute', ts)",
            "date_trunc('day', ts, 'Asia/Kathmandu')",
            "ts::date",
            "date_bin('7 minutes', ts, '2026-01-01')",
            "date_bin('45 seconds', ts, '2026-01-01 00:00:00.5')",
            "floor(extract(epoch FROM ts) / 300) * 300",
            "extract(epoch FROM ts)::bigint / 600",
            "extract(minute FROM ts)",
            "to_timestamp(floor(date_part('epoch', ts) / 60) * 60)",
            "to_char(ts, 'HH24:MI')",
            "floor(extract(second FROM ts) / 20)",
            "date_trunc('minute', ts AT TIME ZONE 'America/New_York')",
        ],
    ),
    (
        "key",
        &[
            "{low}",
            "{low}",
            "{bucket}",
            "{bucket}",
            "dt",
            "ms",
            "uid",
            "price",
            "status / 100",
            "upper(level) || host",
            "CASE WHEN {test} THEN 'yes' WHEN {search} THEN level END",
            "regexp_replace(message, '[ 0-9].*', '')",
            "ms / 2.5",
        ],
    ),
    (
        "measure",
        &[
            "count(*)",
            "count(ms)",
            "sum(ms)",
            "avg(ms)",
            "min(ms)",
            "max(ts)",
            "sum(price)",
            "avg(price)",
            "sum(status)",
        ],
    ),
    (
        "total",
        &[
            "{measure}",
            "{measure}",
            "{measure} FILTER (WHERE {test})",
            "sum(CASE WHEN {test} THEN 1 ELSE 0 END)",
            "max(host)",
            "min(price)",
            "sum(ms / 4.0)",
            "bool_and(ok)",
            "count(DISTINCT uid)",
            "count(DISTINCT host) FILTER (WHERE {test})",
            "sum(DISTINCT ms)",
            "percentile_cont(0.95) WITHIN GROUP (ORDER BY ms)",
            "mode() WITHIN GROUP (ORDER BY host)",
            "percentile_disc(ARRAY[0, 0.5, 1]) WITHIN GROUP (ORDER BY price DESC)",
            "stddev(ms)",
        ],
    ),
    ("rank", &["row_number", "rank", "dense_rank"]),
    ("joined", &["uid", "ms", "id / 3"]),
    ("in", &["IN", "IN", "NOT IN"]),
    ("order", &["ts {way}", "ts {way}", "ms {way}", "price {way}", "status {way}, ts", "ms - status {way}", "host"]),
    ("way", &["", "DESC", "DESC NULLS LAST", "NULLS FIRST"]),
];

fn time(seconds: u64) -> String {
    let within = seconds - START + 5 * 3600;
    format!("2026-11-01T{:02}:{:02}:{:02}", within / 3600, within / 60 % 60, within % 60)
}

fn expand(text: &str, random: &mut Rng) -> String {
    let Some((before, (name, after))) =
        text.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    else {
        return text.to_owned();
    };
    let instant = START + random.u64(..5 * FILE_SECONDS);
    let filled = match (name, GRAMMAR.iter().find(|(own, _)| *own == name)) {
        (_, Some((_, choices))) => expand(choices[random.usize(..choices.len())], random),
        ("ts", _) => time(instant) + "Z",
        ("epoch", _) => instant.to_string(),
        _ => random.u32(..name.parse::<u32>().unwrap()).to_string(),
    };
    format!("{before}{filled}{}", expand(after, random))
}

/// Each file has some late rows and some with no time. Only the later ones have `zone`, and a `price` with a fraction.
fn log(file: u64, random: &mut Rng) -> String {
    let mut log = String::new();
    for row in 0..FILE_ROWS {
        let (id, late) = (file * FILE_ROWS + row, if random.u32(..50) == 0 { random.u64(..400) } else { 0 });
        let seconds = (START + id * FILE_SECONDS / FILE_ROWS).saturating_sub(late).max(START);
        let message = [
            "Timeout after {999} ms",
            "Connection refused by 10.0.{9}.{99}",
            "Job {99}dead{999} finished on disk{9}",
            "Shipped order {99999} to München",
            "Shipped order {99999} to İstanbul",
            "deadlock",
            "",
        ];
        let (rarity, level) = (random.usize(1..=message.len()), ["INFO", "INFO", "WARN", "ERROR"][random.usize(..4)]);
        let fields = [
            ("ts", format!("\"{}.{:03}Z\"", time(seconds), random.u32(..4) * 250), 1),
            ("level", format!("\"{level}\""), 2),
            ("host", expand("\"web-{9}\"", random), 0),
            ("status", [200, 200, 404, 503][random.usize(..4)].to_string(), 40),
            ("ms", random.u32(..600).to_string(), 10),
            ("price", if file < 2 { expand("{99}", random) } else { expand("{99}.25", random) }, 80),
            ("ok", random.bool().to_string(), 30),
            ("uid", (random.u64(..9000) * 7919).to_string(), 10),
            ("trace", format!("\"{}\"", id / 3), 0),
            ("message", format!("\"{}\"", expand(message[random.usize(..rarity)], random)), 3),
            ("zone", expand("\"z{3}\"", random), if file < 2 { 100 } else { 5 }),
        ];
        let fields = fields.into_iter().filter(|(.., missing)| random.u32(..100) >= *missing);
        writeln!(
            log,
            "{{\"id\":{id}{}}}",
            fields.map(|(name, value, _)| format!(",\"{name}\":{value}")).collect::<String>()
        )
        .unwrap();
    }
    log
}

/// The rows in order, or the error's code.
async fn answer(client: &Client, sql: &str) -> Result<Vec<String>, String> {
    let messages = client.simple_query(sql).await.map_err(|error| error.code().unwrap().code().to_owned())?;
    let row = |message: SimpleQueryMessage| match message {
        SimpleQueryMessage::Row(row) => {
            Some((0..row.len()).map(|at| row.get(at).unwrap_or("NULL")).collect::<Vec<_>>().join("|"))
        }
        _ => None,
    };
    let mut rows: Vec<_> = messages.into_iter().filter_map(row).collect();
    rows.sort();
    Ok(rows)
}

/// How many scans of a plan that was explained and run have a count above 0.
pub fn uses(plan: &str, count: &str) -> usize {
    plan.split(&format!(" {count}=")).skip(1).filter(|rest| !rest.starts_with('0')).count()
}

#[tokio::test]
async fn answers_do_not_depend_on_the_fast_paths() {
    let number = |name, default| std::env::var(name).map_or(default, |number| number.parse().unwrap());
    let (seed, home) = (number("SEED", 1), Home::new());
    let random = &mut Rng::with_seed(seed);
    home.sql("CREATE TABLE t (ts timestamptz, trace text); ALTER TABLE t ALTER COLUMN trace SET ON LOAD (md5(trace))");
    for file in 0..4 {
        home.write(&format!("{file}.log"), log(file, random));
        home.ingest("t", &[&format!("{file}.log")]);
    }
    home.sql("DELETE FROM t WHERE id % 97 = 0 AND id < 20000; ALTER TABLE t ADD COLUMN unused int");
    // OPTIMIZE would merge the four files, so the server's upkeep indexes them. The rows added then get no index.
    let server = home.serve();
    crate::upkeep::until(|| home.indexes().len() == 4, "upkeep has not indexed the files");
    home.sql("INSERT INTO t (id, ts, level, message) VALUES (-1, '2026-11-01 05:00:01', 'WARN', 'Timeout'), (-2, '1970-06-01', NULL, NULL)");

    let (client, mut counts, mut failures) = (server.connect().await, BTreeMap::<&str, usize>::new(), 0);
    let rounds = number("ROUNDS", 250);
    for _ in 0..rounds {
        let zone = ["UTC", "UTC", "America/New_York", "Asia/Kolkata"][random.usize(..4)];
        let (sql, (path, silent)) = (expand("{query}", random), PATHS[random.usize(..PATHS.len())]);
        let mut expected = None;
        for off in [&PATHS.map(|(path, _)| path)[..], &[], &[path]] {
            let settings: String = off.iter().map(|path| format!("SET {path} = off;")).collect();
            client.batch_execute(&format!("RESET ALL; SET TIME ZONE '{zone}'; {settings}")).await.unwrap();
            let own = answer(&client, &sql).await;
            let expected = expected.get_or_insert(own.clone());
            // A row that a join's keys rule out is not tested, and so cannot fail.
            let is_spared = expected.is_err() && own.is_ok() && sql.matches("SELECT").count() > 1;
            assert!(
                own == *expected || is_spared,
                "seed {seed}, in {zone} with {off:?} off: {sql}\n{:.300}\n{:.300}",
                format!("{own:?}"),
                format!("{expected:?}")
            );
            if off.len() == 1 && own.is_ok() {
                let plan = answer(&client, &format!("EXPLAIN ANALYZE {sql}")).await.unwrap().concat();
                assert!(silent.iter().all(|count| uses(&plan, count) == 0), "{path} is off: {plan}");
                PATHS
                    .iter()
                    .flat_map(|(_, own)| *own)
                    .for_each(|count| *counts.entry(count).or_default() += uses(&plan, count));
            }
        }
        if let Some(Err(code)) = expected {
            assert_eq!(code, "22012", "{sql}");
            failures += 1;
        }
    }
    assert!(failures < rounds / 10 && counts.values().all(|uses| *uses >= 5), "{failures} failures, {counts:?}");
}
