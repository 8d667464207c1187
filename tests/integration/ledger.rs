//! Each byte is loaded once, whatever happens to the file.

use std::fs;
use std::process::Stdio;

use crate::home::{Home, gzip, numbered, succeeded};

/// Loads the folder `d`, and returns every `n` in the table.
#[track_caller]
fn load(home: &Home) -> String {
    home.ingest("t", &["d"]);
    values(home)
}

#[track_caller]
fn values(home: &Home) -> String {
    home.sql("SELECT n FROM t ORDER BY n").replace('\n', " ")
}

#[test]
fn a_second_run_takes_only_what_is_new() {
    let home = Home::new();
    home.write("d/a.log", numbered([1, 1]));
    assert_eq!(load(&home), "1 1");
    assert!(home.ingest("t", &["d"]).contains("skipped 1 file already loaded"));
    home.append("d/a.log", numbered([1, 2]));
    home.write("d/deep/er/b.log", numbered([3]));
    assert_eq!(load(&home), "1 1 1 2 3");
    assert_eq!(home.sql("SELECT rows_loaded, bytes_read FROM system.loads"), "2,16\n0,0\n3,24");
    assert_eq!(home.sql("SELECT rows_loaded, bytes_loaded FROM system.sources"), "4,32\n1,8");
}

#[test]
fn a_half_written_line_is_replaced_when_it_grows() {
    let home = Home::new();
    home.write("d/a.log", "{\"n\":1}\n{\"n\"");
    assert_eq!(load(&home), "1");
    assert_eq!(home.sql("SELECT line, raw FROM system.rejects"), r#"2,"{""n""""#);
    home.append("d/a.log", ":2}");
    assert_eq!(load(&home), "1 2");
    home.append("d/a.log", "\nbad\n{\"n\":3}");
    assert_eq!(load(&home), "1 2 3");
    assert_eq!(home.sql("SELECT line, raw FROM system.rejects"), "3,bad");

    home.write("access.log", "192.0.2.1 - - [01/Mar/2026:10:00:05 +0000] \"GET / HTTP/1.1\" 200 12");
    home.ingest("access", &["access.log"]);
    home.append("access.log", "34 \"-\" \"curl\"\n");
    home.ingest("access", &["access.log"]);
    assert_eq!(home.sql("SELECT bytes, user_agent FROM access"), "1234,curl");
    home.sql("VALIDATE TABLE t; VALIDATE TABLE access");
}

#[test]
fn rotation_in_every_style_loses_and_doubles_nothing() {
    let home = Home::new();
    home.write("d/a.log", numbered([1]));
    load(&home);

    // By rename, after the old file took another line.
    home.append("d/a.log", numbered([2]));
    home.rename("d/a.log", "d/a.log.1");
    home.write("d/a.log", numbered([3]));
    assert_eq!(load(&home), "1 2 3");

    // Compression, caught while both files exist.
    home.write("d/a.log.1.gz", gzip(numbered([1, 2])));
    assert_eq!(load(&home), "1 2 3");
    fs::remove_file(home.path("d/a.log.1")).unwrap();
    assert_eq!(load(&home), "1 2 3");

    // By copytruncate, compressed at once.
    home.append("d/a.log", numbered([4]));
    home.write("d/a.log.2.gz", gzip(numbered([3, 4])));
    home.write("d/a.log", numbered([5, 6, 7]));
    assert_eq!(load(&home), "1 2 3 4 5 6 7");

    // By copytruncate, where the new lines repeat the old ones, after a hole.
    home.write("d/a.log.3", numbered([5, 6, 7]));
    home.write("d/a.log", numbered([5]));
    assert_eq!(load(&home), "1 2 3 4 5 5 6 7");
    home.write("d/hole.log", "\0".repeat(1 << 20) + &numbered([8]));
    assert_eq!(load(&home), "1 2 3 4 5 5 6 7 8");

    // Into another folder.
    fs::create_dir(home.path("d/old")).unwrap();
    home.rename("d/a.log.3", "d/old/a.log.3");
    assert_eq!(load(&home), "1 2 3 4 5 5 6 7 8");
    assert!(home.sql("VALIDATE TABLE t").contains("5 sources with 9 rows read again"));
}

#[test]
fn a_new_file_may_begin_as_the_one_that_was_renamed() {
    let home = Home::new();
    home.write("d/a.log", numbered([1, 2]));
    load(&home);
    home.rename("d/a.log", "d/a.log.1");
    home.write("d/a.log", numbered([1, 2, 3]));
    assert_eq!(load(&home), "1 1 2 2 3");
    assert_eq!(load(&home), "1 1 2 2 3");
}

#[test]
fn a_file_is_followed_into_a_subfolder_and_past_its_own_name() {
    let home = Home::new();
    home.write("d/a.log", numbered([1]));
    load(&home);
    home.write("d/old/a.log.1.gz", gzip(numbered([1, 2])));
    home.write("d/a.log", numbered([3]));
    assert_eq!(load(&home), "1 2 3");

    home.append("d/a.log", numbered([4]));
    home.rename("d/a.log", "d/a.log.1");
    home.write("d/a.log", numbered([5]));
    home.ingest("t", &["d/a.log"]);
    assert_eq!(values(&home), "1 2 3 4 5");
    assert_eq!(load(&home), "1 2 3 4 5");
}

#[test]
fn a_copy_that_missed_the_last_lines_is_not_loaded_again() {
    for lines in [3, 100] {
        let home = Home::new();
        home.write("d/a.log", numbered(1..=lines));
        load(&home);
        home.write("d/a.log.1", numbered(1..lines));
        load(&home);
        home.write("d/a.log", numbered([lines + 1]));
        home.write("d/a.log.1", numbered(1..lines));
        load(&home);
        assert_eq!(home.sql("SELECT count(*), count(DISTINCT n) FROM t"), format!("{0},{0}", lines + 1));
    }
}

#[test]
fn content_matches_within_a_folder_only() {
    let home = Home::new();
    home.write("d/host1/a.log", numbered([1]));
    home.write("d/host1/copy.log", numbered([1]));
    home.write("d/host2/a.log", numbered([1]));
    std::os::unix::fs::symlink(home.path("d/host2/a.log"), home.path("d/current")).unwrap();
    assert!(home.ingest("t", &["d", "d/host*/*.log"]).contains("with the same content as another"));
    assert_eq!(load(&home), "1 1");

    // Files that only begin alike are different files.
    home.write("d/1.log", numbered([0; 100]) + &numbered([2]));
    home.write("d/2.log", numbered([0; 100]) + &numbered([3]));
    load(&home);
    home.write("d/3.log", numbered([0; 50]) + &numbered([4]));
    load(&home);
    assert_eq!(home.sql("SELECT count(*), sum(n) FROM t"), "255,11");
}

#[test]
fn an_edited_file_needs_overwrite_which_replaces_only_its_rows() {
    let home = Home::new();
    home.write("d/a.log", numbered(1..=100));
    home.write("d/b.log", numbered([1000]) + "bad\n");
    load(&home);
    home.sql("INSERT INTO t VALUES (2000)");
    home.write("d/a.log", numbered((1..=100).filter(|n| *n != 3)));
    assert!(home.ingest_error("t", &["d"]).contains("a.log was edited after it was loaded"));
    home.write("d/a.log", numbered(1..=100).replace(":5}", ":6}"));
    assert!(home.ingest_error("t", &["d"]).contains("a.log was edited after it was loaded"));
    assert!(home.ingest("t", &["d/a.log", "--overwrite"]).contains("replaced 100 rows of 1 source"));
    assert_eq!(home.sql("SELECT count(*), sum(n) FROM t"), "102,8051");

    // A source that is gone is still at the path named.
    fs::remove_file(home.path("d/b.log")).unwrap();
    home.ingest("t", &["d", "--overwrite"]);
    assert_eq!(
        home.sql("SELECT count(*), sum(n), (SELECT count(*) FROM system.rejects) AS rejects FROM t"),
        "101,7051,0"
    );
    home.sql("DROP TABLE t");
    load(&home);
    assert_eq!(home.sql("SELECT count(*) FROM t"), "100");
}

#[test]
fn loaders_that_race_all_succeed_and_load_once() {
    let home = Home::new();
    home.write("d/a.log", numbered(1..=20_000));
    let start = |_| home.loader("t", &["d"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    for loader in (0..4).map(start).collect::<Vec<_>>() {
        succeeded(loader.wait_with_output().unwrap());
    }
    assert_eq!(home.sql("SELECT count(*), count(DISTINCT n) FROM t"), "20000,20000");
}
