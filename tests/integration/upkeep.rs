//! What goes on without being asked: `ingest --follow`, and a server's upkeep.

use std::process::Stdio;
use std::time::Duration;

use crate::home::{Home, numbered};

/// The deadline only ends a test that would otherwise never end.
#[track_caller]
pub fn until(is_done: impl Fn() -> bool, otherwise: &str) {
    let is_done = (0..600).any(|_| {
        std::thread::sleep(Duration::from_millis(200));
        is_done()
    });
    assert!(is_done, "{otherwise}");
}

#[track_caller]
fn eventually(home: &Home, sql: &str, expected: &str) {
    let gives = || home.run(&["sql", "--output", "csv", sql]).stdout.ends_with(format!("\n{expected}\n").as_bytes());
    until(gives, &format!("{sql} never gives {expected}"));
}

#[test]
fn follow_keeps_loading_through_growth_and_rotation() {
    let home = Home::new();
    home.write("d/a.log", numbered([1]));
    let mut follower = home.loader("t", &["d", "--follow"]).stdout(Stdio::null()).spawn().unwrap();
    eventually(&home, "SELECT sum(n) FROM t", "1");
    home.append("d/a.log", numbered([2]));
    home.rename("d/a.log", "d/a.log.1");
    home.write("d/a.log", numbered([4]));
    eventually(&home, "SELECT sum(n) FROM t", "7");
    follower.kill().and_then(|()| follower.wait()).unwrap();

    // A look that finds nothing new leaves no record.
    home.ingest("t", &["d"]);
    let loads = home.sql("SELECT count(*) FROM system.loads");
    home.sql(&format!("COPY INTO t FROM '{}' QUIET", home.source("d")));
    assert_eq!(home.sql("SELECT count(*) FROM system.loads"), loads);
}

#[test]
fn a_server_compacts_and_expires_by_itself() {
    let home = Home::new();
    let inserts: String = (1..=9).map(|n| format!("INSERT INTO t VALUES ('2999-01-01 10:00:0{n}', {n});")).collect();
    home.sql("CREATE TABLE t (ts timestamptz, n int) WITH (retention = '30 days')");
    home.sql(&format!("{inserts} INSERT INTO t VALUES ('2001-01-01', 100)"));
    let _server = home.serve();
    eventually(&home, "SELECT files, rows FROM system.tables", "1,9");
    assert_eq!(home.sql("SELECT sum(n) FROM t"), "45");

    let retired = || home.stored("_retired");
    home.sql("VACUUM t");
    assert_eq!(retired(), 10);
    home.sql("VACUUM RETAIN 0 HOURS");
    assert_eq!(retired(), 0);
}

#[test]
fn two_filters_route_one_stream_and_a_changed_one_warns() {
    let home = Home::new();
    home.write("a.log", numbered(1..=4));
    for _ in 0..2 {
        assert!(!home.ingest("low", &["a.log", "--where", "n <= 2"]).contains("filter has changed"));
        home.ingest("high", &["a.log", "--where", "n > 2"]);
    }
    assert_eq!(home.sql("SELECT rows FROM system.tables"), "2\n2");
    assert!(home.ingest("low", &["a.log", "--where", "n <= 3"]).contains("earlier bytes are not read again"));
    assert!(home.ingest("other", &["a.log", "--dry-run"]).contains("column n"));
    assert_eq!(home.sql("SELECT rows FROM system.tables"), "2\n2");
}
