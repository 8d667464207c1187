//! Pipelines through the command line, where `logmill run` makes each step certain.

use crate::home::{Home, succeeded};

const DAYS: &str = "SCHEDULE EVERY 1 DAY STARTING '2026-03-01' UNTIL '2026-03-03'";

fn deliver(home: &Home, folder: &str, name: &str, times: &[&str]) {
    home.write(
        &format!("{folder}/{name}"),
        times.iter().map(|time| format!("{{\"ts\":\"2026-03-{time}:00Z\"}}\n")).collect::<String>(),
    );
    home.write(&format!("{folder}/_SUCCESS"), "");
}

/// The runs that ended, in the order of their text.
fn run(home: &Home) -> String {
    let output = home.run(&["run"]);
    let text = String::from_utf8_lossy(&output.stderr).into_owned() + &succeeded(output);
    let mut lines: Vec<_> =
        text.lines().map(|line| line.replace(" for 2026-03-", " ").replace(" 00:00:00+00:", "")).collect();
    lines.sort();
    lines.dedup();
    lines.join("\n")
}

fn loading_and_counting() -> Home {
    let home = Home::new();
    deliver(&home, "in/20260301", "a", &["01T10:00", "01T11:00"]);
    deliver(&home, "in/20260302", "a", &["02T10:00"]);
    home.sql(&format!(
        "CREATE SOURCE feed LOCATION '{}/in/{{yyyy}}{{MM}}{{dd}}'; CREATE TABLE daily (day date, n bigint);
         CREATE PIPELINE b.load {DAYS} WAIT FOR feed AS $$ COPY INTO events FROM feed $$;
         CREATE PIPELINE b.count {DAYS} WAIT FOR events AS $$
           INSERT INTO daily SELECT $start::date, count(*) FROM events WHERE ts >= $start AND ts < $end $$",
        home.source("")
    ));
    assert_eq!(run(&home), "b.count 01 succeeded\nb.count 02 succeeded\nb.load 01 succeeded\nb.load 02 succeeded");
    home
}

fn counts(home: &Home) -> String {
    home.sql("SELECT string_agg(n::text, ' ' ORDER BY day) FROM daily")
}

#[test]
fn a_late_row_reaches_its_own_days_summary() {
    let home = loading_and_counting();
    assert_eq!((run(&home), counts(&home)), (String::new(), "2 1".to_owned()));
    deliver(&home, "in/20260302", "b", &["01T23:59"]);
    assert_eq!((run(&home), counts(&home)), ("b.count 01 succeeded\nb.load 02 succeeded".to_owned(), "3 1".to_owned()));
    // Any commit counts, and upkeep does not.
    home.sql("INSERT INTO events VALUES ('2026-03-02 12:00'); OPTIMIZE TABLE events");
    assert_eq!((run(&home), counts(&home)), ("b.count 02 succeeded".to_owned(), "3 2".to_owned()));
}

#[test]
fn a_rerun_replaces_its_own_rows_or_keeps_them() {
    let home = loading_and_counting();
    home.sql("INSERT INTO events VALUES ('2026-03-01 12:00'); OPTIMIZE TABLE events");
    deliver(&home, "in/20260301", "a", &["01T09:00"]);
    let rerun = "RERUN PIPELINE b.load FOR '2026-03-01' WITH DOWNSTREAM";
    assert_eq!(
        home.sql(&format!("EXPLAIN {rerun}")).lines().map(|line| &line[..6]).collect::<Vec<_>>(),
        ["b.load", "b.coun"]
    );
    assert_eq!(home.sql(rerun), "1,2");
    assert_eq!((run(&home), counts(&home)), ("b.count 01 succeeded\nb.load 01 succeeded".to_owned(), "2 1".to_owned()));
    assert_eq!(home.sql("SELECT count(*) FROM system.runs WHERE rerun_id = 1 AND state = 'succeeded'"), "2");

    home.sql(&format!(
        "CREATE OR REPLACE SOURCE feed LOCATION '{}/gone/{{yyyy}}{{MM}}{{dd}}'; {rerun}",
        home.source("")
    ));
    assert!(run(&home).contains("b.load 01 failed: its sources are gone"));
    assert_eq!(home.sql("SELECT count(*) FROM events"), "3");
}

#[test]
fn late_data_does_not_bring_back_deleted_rows() {
    let home = loading_and_counting();
    home.sql(&format!(
        "CREATE OR REPLACE PIPELINE b.load {DAYS} WAIT FOR feed ON LATE DATA RERUN AS $$ COPY INTO events FROM feed $$;
         DELETE FROM events WHERE ts = '2026-03-01 10:00'"
    ));
    deliver(&home, "in/20260301", "b", &["01T12:00"]);
    assert!(run(&home).contains("b.load 01 failed: running it again for late data would bring back"));
    assert_eq!((run(&home), counts(&home)), (String::new(), "1 1".to_owned()));
}

#[test]
fn backfill_cancel_and_suspend() {
    let home = loading_and_counting();
    deliver(&home, "in/20260304", "a", &["04T10:00"]);
    home.sql("ALTER BUNDLE b SUSPEND");
    assert_eq!(home.sql("BACKFILL PIPELINE b.load FROM '2026-03-01' TO '2026-03-05' WITH DOWNSTREAM"), "1,4");
    assert_eq!(run(&home), "");
    home.sql("CANCEL BUNDLE b FOR '2026-03-03'; ALTER BUNDLE b RESUME");
    assert_eq!(
        (run(&home), counts(&home)),
        ("b.count 04 succeeded\nb.load 04 succeeded".to_owned(), "2 1 1".to_owned())
    );
    assert_eq!(home.sql("SELECT count(*) FROM system.runs WHERE state = 'cancelled'"), "2");
}

#[test]
fn a_folder_with_no_time_is_loaded_on_arrival_with_columns_from_its_path() {
    let home = Home::new();
    deliver(&home, "drop/east", "a", &["01T10:00"]);
    home.sql(&format!(
        "CREATE SOURCE box LOCATION '{}/drop/{{dc}}' READY WHEN EXISTS;
         CREATE PIPELINE p SCHEDULE ON ARRIVAL WAIT FOR box AS $$ COPY INTO t FROM box $$",
        home.source("")
    ));
    assert_eq!((run(&home).lines().count(), run(&home)), (1, String::new()));
    deliver(&home, "drop/west", "a", &["01T10:00", "01T11:00"]);
    assert_eq!(run(&home).lines().count(), 1);
    assert_eq!(home.sql("SELECT dc, count(*) FROM t GROUP BY dc ORDER BY dc"), "east,1\nwest,2");
    assert_eq!(home.sql("SELECT count(*), count(DISTINCT interval_start) FROM system.run_inputs"), "2,2");
    assert!(home.sql("VALIDATE TABLE t").contains("2 sources with 3 rows"));
}

#[test]
fn what_show_create_prints_declares_the_same() {
    let home = loading_and_counting();
    home.sql(
        "CREATE CHANNEL mail EMAIL 'oncall@example.com' WITH (digest = '5 minutes');
         CREATE SOURCE \"My feed\" LOCATION '/in/{yyyy}/{MM}/{dd}/{HH}' EVERY 6 HOURS TIME ZONE 'Asia/Tokyo' READY WHEN QUIET 90 SECONDS WITH (format = 'csv');
         CREATE PIPELINE \"B\".p SCHEDULE CRON '0 2 * * 1' TIME ZONE 'Europe/Berlin'
           WAIT FOR ((feed LATEST 2 OR \"My feed\" WAIT 1 HOUR) AS raw AND events LAST 2 DAYS OPTIONAL) OR COMBINE (feed) MIN 3
           ON LATE DATA RERUN WITHIN 1 WEEK SLA (START WITHIN 1 MINUTE, DURATION 1 HOUR 30 MINUTES) NOTIFY mail ON (FAILED, WARNED)
           WITH (timeout = '1 day', execution = 'lifo', retries = 2, retry_delay = '0.5 seconds') AS 'SELECT ''$$'''",
    );
    for object in ["CHANNEL mail", "SOURCE \"My feed\"", "PIPELINE \"B\".p", "PIPELINE b.count"] {
        let show = || home.sql(&format!("SHOW CREATE {object}"));
        let printed = show();
        let statement = printed
            .strip_prefix('"')
            .map_or(printed.clone(), |quoted| quoted[..quoted.len() - 1].replace("\"\"", "\""));
        home.sql(&statement.replacen("CREATE", "CREATE OR REPLACE", 1));
        assert_eq!(show(), printed);
    }
    assert_eq!(run(&home), "");
}

#[test]
fn a_body_names_its_own_partition_and_does_without_an_optional_source() {
    let home = loading_and_counting();
    home.sql(&format!(
        "CREATE SOURCE absent LOCATION '{}/absent/{{yyyy}}{{MM}}{{dd}}'; CREATE TABLE t (n bigint) PARTITIONED BY (day date);
         CREATE PIPELINE p SCHEDULE EVERY 1 DAY TIME ZONE 'Asia/Tokyo' STARTING '2026-03-02' UNTIL '2026-03-03'
           WAIT FOR absent OPTIONAL AS $$
             COPY INTO extra FROM absent;
             VALIDATE TABLE events PARTITION (dt = $start::date);
             INSERT OVERWRITE TABLE t PARTITION (day = $start::date) SELECT count(*) FROM extra $$",
        home.source("")
    ));
    succeeded(home.run(&["run", "--strict"]));
    assert_eq!(home.sql("SELECT * FROM t"), "0,2026-03-02");
}

#[test]
fn summaries_outlast_their_logs() {
    let home = loading_and_counting();
    home.sql("ALTER TABLE events DROP PARTITION (dt = '2026-03-02'); ALTER TABLE events SET TBLPROPERTIES ('retention' = '1 day'); VACUUM");
    assert_eq!((run(&home), counts(&home)), (String::new(), "2 1".to_owned()));
    home.sql("INSERT INTO events VALUES ('2026-03-01 12:00')");
    assert!(run(&home).contains("b.count 01 failed: its rows of events are past their retention"));
    assert_eq!(counts(&home), "2 1");
}
