//! Loads whose input is large, compressed or damaged.

use std::fs;

use crate::home::{Home, gzip, numbered};

#[test]
fn the_schema_comes_from_every_record() {
    let home = Home::new();
    let last = "{\"n\":2,\"ms\":4.6,\"code\":\"busy\",\"retry\":true}\n";
    let lines = "{\"n\":1,\"ms\":4,\"code\":1.50}\n".repeat(300_000) + last;
    for (table, content) in [("plain", lines.clone().into_bytes()), ("packed", gzip(&lines))] {
        home.write(table, content);
        home.ingest(table, &[table]);
        let answer = home
            .sql(&format!("SELECT count(*), count(retry), max(ms), min(code), max(code), count(_extra) FROM {table}"));
        assert_eq!(answer, "300001,1,4.6,1.50,busy,0");
        assert_eq!(home.stored(&format!("public/{table}")), home.files(table).len());
    }
}

#[test]
fn a_file_that_is_split_keeps_its_lines_and_their_numbers() {
    let home = Home::new();
    let padding = "x".repeat(200);
    let line = |n: u64| {
        if n.is_multiple_of(20_000) { format!("bad {n}\n") } else { format!("{{\"n\":{n},\"pad\":\"{padding}\"}}\r\n") }
    };
    home.write("big.log", (1..=60_001).map(line).collect::<String>());
    home.ingest("t", &["big.log"]);
    assert_eq!(home.sql("SELECT count(*), count(DISTINCT n), count(DISTINCT _offset) FROM t"), "59998,59998,59998");
    assert_eq!(home.sql("SELECT line, raw FROM system.rejects"), "20000,bad 20000\n40000,bad 40000\n60000,bad 60000");
    home.sql("VALIDATE TABLE t");
}

#[test]
fn compression_is_found_by_content_and_every_member_is_read() {
    let home = Home::new();
    let zstd = |content: String| zstd::encode_all(content.as_bytes(), 1).unwrap();
    home.write("d/members.log", [gzip(numbered([1])), gzip(numbered([2]))].concat());
    home.write("d/frames.gz", [zstd(numbered([3])), zstd(numbered([4]))].concat());
    home.write("d/empty.gz", gzip(""));
    home.write("d/nothing.gz", "");
    home.write(
        "d/wide.log",
        format!("\u{feff}{}", numbered([5])).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    home.write("d/.hidden", "not a log");
    home.ingest("t", &["d"]);
    assert_eq!(home.sql("SELECT count(*), sum(n) FROM t"), "5,15");

    for (name, whole) in [("cut.gz", gzip(numbered(0..50_000))), ("cut.zst", zstd(numbered(0..50_000)))] {
        home.write("d/new.log", numbered([6]));
        let cut = home.write(&format!("d/{name}"), &whole[..whole.len() / 2]);
        let error = home.ingest_error("t", &["d"]);
        assert!(error.contains(name) && error.contains("cut short"), "{error}");
        fs::remove_file(cut).unwrap();
    }
    assert_eq!(home.sql("SELECT count(*) FROM t"), "5");
}

#[test]
fn too_many_rejects_fail_the_file_by_name() {
    let home = Home::new();
    home.write("d/good.log", numbered(0..1000));
    home.write("d/poor.log", numbered([1]) + "{oops\n{oops\n");
    let error = home.ingest_error("t", &["d"]);
    assert!(error.contains("poor.log: 2 of 3 records") && error.contains("line 2"), "{error}");
    assert_eq!(home.sql("SHOW TABLES"), "");
    assert_eq!(home.stored("_staging"), 0);
    home.ingest("t", &["d", "--max-rejects", "0.7"]);
    assert_eq!(home.sql("SELECT rows_loaded, rows_rejected FROM system.loads WHERE state = 'succeeded'"), "1001,2");
}

#[test]
fn bytes_that_are_not_utf8_cost_no_row() {
    let home = Home::new();
    home.write("a.log", b"{\"m\":\"caf\xe9 opened\"}\n{\"m\":\"next\"}\n");
    home.ingest("mended", &["a.log"]);
    home.ingest("decoded", &["a.log", "--encoding", "windows-1252"]);
    assert_eq!(home.sql("SELECT m, _offset FROM mended ORDER BY 2"), "caf\u{fffd} opened,0\nnext,20");
    assert_eq!(home.sql("SELECT m, _offset FROM decoded ORDER BY 2"), "café opened,0\nnext,20");
}

#[test]
fn fields_past_the_last_column_go_to_extra() {
    let home = Home::new();
    home.write("a.log", (0..5000).map(|i| format!("{{\"cart\":{{\"k{i}\":1}}}}\n")).collect::<String>());
    assert!(home.ingest("t", &["a.log"]).contains("4,000 values did not fit"));
    assert_eq!(home.sql("DESCRIBE t").lines().count(), 1000);
    assert_eq!(
        home.sql("SELECT count(*), count(cart_k999), count(_extra), max(_extra) FROM t"),
        r#"5000,1,4000,"{""cart.k4999"":1}""#
    );
}

#[test]
fn an_overlong_line_is_one_reject() {
    let home = Home::new();
    let line = |mebibytes: usize| format!("{{\"m\":\"{}\"}}\n", "x".repeat(mebibytes << 20));
    home.write("a.log", numbered([1]) + &line(20) + &line(1) + &numbered([2]));
    home.ingest("t", &["a.log"]);
    assert_eq!(home.sql("SELECT count(*), sum(n), max(length(m)) FROM t"), "3,3,1048576");
    assert_eq!(home.sql("SELECT line, reason LIKE '%16 MiB%' FROM system.rejects"), "2,t");
    assert!(home.ingest("t", &["a.log"]).contains("already loaded"));
    home.sql("VALIDATE TABLE t");
}

#[test]
fn shuffled_days_each_get_their_partition() {
    let home = Home::new();
    let line = |n: u64| format!("{{\"ts\":{},\"day\":{}}}\n", 1_600_041_600 + n * 7 % 300 * 86_400 + n, n * 7 % 300);
    home.write("a.log", (0..20_000).map(line).collect::<String>());
    home.ingest("t", &["a.log"]);
    let misplaced = "count(*) FILTER (WHERE dt <> date '2020-09-14' + day::int)";
    assert_eq!(home.sql(&format!("SELECT count(*), count(DISTINCT dt), {misplaced} FROM t")), "20000,300,0");
}

#[test]
fn a_statement_too_deep_to_plan_is_refused() {
    let home = Home::new();
    let chain = |terms: usize| format!("SELECT {}", vec!["1"; terms].join("+"));
    assert_eq!(home.sql(&chain(990)), "990");
    assert!(home.sql_error(&chain(20_000)).contains("more than 1000 operators"));
    assert!(home.sql_error(&format!("SELECT {}1{}", "(".repeat(900), ")".repeat(900))).contains("nested too deeply"));
}
