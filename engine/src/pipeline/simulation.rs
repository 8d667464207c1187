//! Ninety days of real files and tables under a clock that is set by hand. `SEED` picks another history.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use logmill_catalog::pipeline::Span;

use crate::tests::{open, run};
use crate::{Engine, locked};

/// 1 February 2026, so that Berlin's clocks change on the way.
const FIRST_DAY: i64 = 20_485;
const DAYS: i64 = 90;
const HALF_DAY: i64 = Span::DAY / 2;

const DECLARATIONS: &str = "
    CREATE TABLE events (ts timestamptz, kind text, n bigint);
    CREATE TABLE clicks (ts timestamptz, kind text, n bigint);
    CREATE TABLE daily (day date, rows bigint, total bigint);
    CREATE TABLE local (start timestamptz, total bigint);
    CREATE TABLE rolling (day date, total bigint);
    CREATE TABLE faults (day date);
    CREATE SOURCE east LOCATION '$DIR/east/{yyyy}{MM}{dd}/{HH}' EVERY 12 HOURS READY WHEN FILE '_SUCCESS';
    CREATE SOURCE west LOCATION '$DIR/west/{yyyy}{MM}{dd}/{HH}' EVERY 12 HOURS READY WHEN FILE '_SUCCESS';
    CREATE PIPELINE logs.load SCHEDULE EVERY 1 DAY STARTING '2026-02-01' UNTIL '2026-05-02'
      WAIT FOR (east WAIT 2 HOURS OR COMBINE (east, west) OPTIONAL) AS raw WITH (retries = 1) AS $$
        COPY INTO events FROM raw WHERE kind <> 'noise';
        ASSERT sound (NOT EXISTS (SELECT FROM faults WHERE day = $start::date));
      $$;
    CREATE PIPELINE logs.clicks SCHEDULE EVERY 1 DAY STARTING '2026-02-01' UNTIL '2026-05-02'
      WAIT FOR COMBINE (west, east) OPTIONAL AS raw ON LATE DATA RERUN
      AS $$ COPY INTO clicks FROM raw WHERE kind = 'click' $$;
    CREATE PIPELINE logs.daily SCHEDULE EVERY 1 DAY STARTING '2026-02-01' UNTIL '2026-05-02' WAIT FOR events
      WITH (concurrency = 2, execution = 'lifo')
      AS $$ INSERT INTO daily SELECT $start::date, count(*), sum(n) FROM events WHERE ts >= $start AND ts < $end $$;
    CREATE PIPELINE logs.local SCHEDULE CRON '0 0 * * 0' TIME ZONE 'Europe/Berlin' STARTING '2026-02-02' UNTIL '2026-04-20'
      WAIT FOR events AS $$ INSERT INTO local SELECT $start, sum(n) FROM events WHERE ts >= $start AND ts < $end $$;
    CREATE PIPELINE logs.rolling SCHEDULE EVERY 3 DAYS STARTING '2026-02-04' UNTIL '2026-05-02' WAIT FOR daily LAST 5 DAYS
      AS $$ INSERT INTO rolling SELECT $start::date, sum(total) FROM daily WHERE day >= $end::date - 5 AND day < $end::date $$";

/// A file and its content.
type Delivery = (PathBuf, String);

struct Line {
    time: i64,
    kind: &'static str,
    n: i64,
}

fn shown(time: i64, pattern: &str) -> String {
    chrono::DateTime::from_timestamp_micros(time).unwrap().format(pattern).to_string()
}

/// Every line that some feed delivers, and the files to write at each step of half a day.
fn history(random: &mut Rng, logs: &Path) -> (Vec<Line>, BTreeMap<i64, Vec<Delivery>>) {
    let (mut lines, mut deliveries) = (Vec::<Line>::new(), BTreeMap::<_, Vec<_>>::new());
    for slot in 0..2 * DAYS {
        let start = FIRST_DAY * Span::DAY + slot * HALF_DAY;
        // Both feeds have the same lines. One or both may be late or never come.
        let delays = ["east", "west"]
            .map(|feed| (feed, [Some(0), Some(0), Some(0), Some(random.i64(1..9)), None][random.usize(..5)]));
        for (part, later) in
            [Some(0), (random.u8(..6) == 0).then(|| random.i64(1..20))].into_iter().flatten().enumerate()
        {
            let first = lines.len();
            for _ in 0..random.usize(1..4) {
                // Some belong to the minute before their folder.
                let time = if slot > 0 && random.u8(..8) == 0 {
                    start - Span::MINUTE
                } else {
                    start + random.i64(0..43_200) * Span::SECOND
                };
                lines.push(Line {
                    time,
                    kind: ["click", "view", "noise"][random.usize(..3)],
                    n: random.i64(1..1 << 40),
                });
            }
            let line = |Line { time, kind, n }: &Line| {
                format!("{{\"ts\":\"{}\",\"kind\":\"{kind}\",\"n\":{n}}}\n", shown(*time, "%FT%TZ"))
            };
            let text: String = lines[first..].iter().map(line).collect();
            for (feed, delay) in delays.into_iter().filter_map(|(feed, delay)| Some((feed, delay?))) {
                let folder = logs.join(feed).join(shown(start, "%Y%m%d/%H"));
                // Some files are sent again under another name.
                for (again, name) in
                    [(0, "log"), (random.i64(0..4), "again")].into_iter().take(1 + usize::from(random.u8(..8) == 0))
                {
                    let files = [
                        (folder.join(format!("{part}.{name}")), text.clone()),
                        (folder.join("_SUCCESS"), String::new()),
                    ];
                    deliveries.entry(slot + 1 + delay + later + again).or_default().extend(files);
                }
            }
            if delays.iter().all(|(_, delay)| delay.is_none()) {
                lines.truncate(first);
            }
        }
    }
    (lines, deliveries)
}

fn restart(home: &Path, now: i64) -> Engine {
    let engine = open(home);
    *locked(&engine.0.pipelines.clock) = Some(now);
    engine
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn ninety_days_end_as_if_computed_from_scratch() {
    let mut random = Rng::with_seed(std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap()));
    let (scratch, mut seen) = (tempfile::tempdir().unwrap(), BTreeMap::<&str, usize>::new());
    let (home, logs) = (scratch.path().join("home"), scratch.path().join("logs"));
    let (lines, mut deliveries) = history(&mut random, &logs);
    let mut engine = restart(&home, FIRST_DAY * Span::DAY);
    run(&engine, &DECLARATIONS.replace("$DIR", logs.to_str().unwrap())).await.unwrap();

    let last = 2 * DAYS + 32;
    for step in 1..=last {
        let now = FIRST_DAY * Span::DAY + step * HALF_DAY + 3 * Span::HOUR;
        *locked(&engine.0.pipelines.clock) = Some(now);
        for (path, text) in deliveries.remove(&step).unwrap_or_default() {
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, text)).unwrap();
        }
        let [day, later] = [random.i64(0..4), -1].map(|back| shown(now - back * Span::DAY, "%F"));
        let mend =
            "DELETE FROM faults; RERUN BUNDLE logs FROM '2026-02-01' TO '2026-06-01' FAILED ONLY WITH DOWNSTREAM";
        let statement = match random.u8(..30) {
            _ if step == last - 1 => format!("ALTER BUNDLE logs RESUME; {mend}"),
            _ if step > 2 * DAYS => String::new(),
            0..3 => format!("INSERT INTO faults VALUES ('{day}')"),
            3..6 => mend.to_owned(),
            6..8 => format!("RERUN PIPELINE logs.load FROM '{day}' TO '{later}' WITH DOWNSTREAM"),
            8 => format!("RERUN BUNDLE logs FOR '{day}'"),
            9..11 => "OPTIMIZE TABLE events; OPTIMIZE TABLE clicks".to_owned(),
            11 => "ALTER PIPELINE logs.daily SUSPEND".to_owned(),
            12..16 => "ALTER BUNDLE logs RESUME".to_owned(),
            _ => String::new(),
        };
        run(&engine, &statement).await.unwrap();

        // From some call on, nothing that the process does takes effect.
        let is_killed = step <= 2 * DAYS && random.u8(..6) == 0;
        let faults = engine.catalog().faults();
        if is_killed {
            // The search for late files comes first, and its calls are counted so that the runs are hit.
            faults.fail(0..0).unwrap();
            super::sweep::all(&engine).unwrap();
            faults.fail(faults.calls().unwrap() + random.u64(..300)..u64::MAX).unwrap();
        }
        let outcome = tokio::task::block_in_place(|| engine.run_due(|run| *seen.entry(run.state).or_default() += 1));
        assert!(is_killed || outcome.is_ok(), "step {step}: {outcome:?}");
        if is_killed {
            engine = restart(&home, now);
        }
    }
    assert!(deliveries.is_empty() && seen.contains_key("failed"), "{seen:?}");

    let values: Vec<_> = lines
        .iter()
        .map(|line| format!("('{}'::timestamptz, '{}', {})", shown(line.time, "%F %T+00"), line.kind, line.n))
        .collect();
    run(
        &engine,
        &format!(
            "CREATE TABLE sent (ts timestamptz, kind text, n bigint); INSERT INTO sent VALUES {}",
            values.join(", ")
        ),
    )
    .await
    .unwrap();
    let days = |from: &str, to: &str, step: &str| {
        format!("generate_series('{from}'::timestamp, '{to}'::timestamp, interval '{step}') AS d (d)")
    };
    let sum = |from: &str, to: &str| {
        format!("(SELECT sum(n) FROM sent WHERE kind <> 'noise' AND ts >= {from} AND ts < {to})::bigint")
    };
    let berlin = |time: &str| format!("({time}) AT TIME ZONE 'Europe/Berlin'");
    let expectations = [
        ("ts, kind, n FROM events", "ts, kind, n FROM sent WHERE kind <> 'noise'".to_owned()),
        ("ts, kind, n FROM clicks", "ts, kind, n FROM sent WHERE kind = 'click'".to_owned()),
        (
            "day, rows, total FROM daily",
            format!(
                "d::date, count(n), sum(n)::bigint FROM {} LEFT JOIN sent ON ts::date = d::date AND kind <> 'noise' GROUP BY d",
                days("2026-02-01", "2026-05-01", "1 day")
            ),
        ),
        (
            "start, total FROM local",
            format!(
                "{}, {} FROM {}",
                berlin("d"),
                sum(&berlin("d"), &berlin("d + interval '7 days'")),
                days("2026-02-08", "2026-04-19", "7 days")
            ),
        ),
        (
            "day, total FROM rolling",
            format!(
                "d::date, {} FROM {}",
                sum("d - interval '2 days'", "d + interval '3 days'"),
                days("2026-02-04", "2026-05-01", "3 days")
            ),
        ),
    ];
    let rows = async |query: &str| {
        run(&engine, &format!("SELECT * FROM (SELECT {query}) AS q (a, b) ORDER BY 1, 2")).await.unwrap()
    };
    let unfinished =
        rows("pipeline, interval_start, state, missing, error FROM system.runs WHERE state <> 'succeeded'").await;
    assert!(!unfinished.contains("logs."), "{unfinished}");
    for (actual, expected) in expectations {
        let sorted = |printed: String| {
            let mut rows: Vec<_> = printed.lines().skip(4).map(|line| line.replace([' ', '-'], "")).collect();
            rows.sort();
            rows
        };
        let (found, wanted) = (sorted(rows(actual).await), sorted(rows(&expected).await));
        assert!(wanted.len() > 10);
        assert_eq!(found, wanted, "{actual}");
    }
    let killed = rows("error, 1 FROM system.run_attempts").await.matches("the process stopped").count();
    assert!(killed > 2, "only {killed} attempts were killed");
    run(&engine, "VALIDATE TABLE events; VALIDATE TABLE clicks").await.unwrap();
}
