//! `VALIDATE TABLE` notices what has gone wrong behind logmill's back.

use std::fs;

use crate::home::Home;

fn line(status: u32) -> String {
    format!("{{\"ts\":\"2026-03-01T10:00:00Z\",\"level\":\"info\",\"status\":{status}}}\n")
}

fn loaded() -> Home {
    let home = Home::new();
    home.write("a.log", line(200) + &line(404));
    home.ingest("t", &["a.log"]);
    assert!(home.sql("VALIDATE TABLE t").contains("1 source with 2 rows read again and found equal"));
    home
}

#[test]
fn a_missing_or_damaged_file_is_named() {
    let home = loaded();
    let file = home.files("t").remove(0);
    let (name, mut bytes) = (file.file_name().unwrap().to_str().unwrap(), fs::read(&file).unwrap());
    bytes[30] ^= 1;
    fs::write(&file, bytes).unwrap();
    assert!(home.sql_error("VALIDATE TABLE t").contains(&format!("{name} is damaged")));
    fs::remove_file(&file).unwrap();
    let error = home.sql_error("VALIDATE TABLE t");
    assert!(
        error.contains(&format!("{name} is missing"))
            && error.contains("a.log has 2 rows for dt=2026-03-01, but the table has 0"),
        "{error}"
    );
    assert!(home.sql_error("SELECT sum(status) FROM t").contains(&format!("{name} is missing")));
    home.ingest("t", &["a.log", "--overwrite"]);
    home.sql("VALIDATE TABLE t");
}

#[test]
fn values_that_traded_rows_are_found_by_column() {
    let (home, other) = (loaded(), Home::new());
    other.write("a.log", line(404) + &line(200));
    other.ingest("t", &["a.log"]);
    fs::copy(&other.files("t")[0], &home.files("t")[0]).unwrap();
    assert!(home.sql_error("VALIDATE TABLE t").contains("values of status in dt=2026-03-01 differ from"));
}

#[test]
fn a_changed_source_fails_and_a_deleted_one_is_reported() {
    let home = loaded();
    home.write("a.log", line(200) + &line(500));
    assert!(home.sql_error("VALIDATE TABLE t").contains("a.log has changed since it was loaded"));
    fs::remove_file(home.path("a.log")).unwrap();
    assert!(
        home.sql("VALIDATE TABLE t")
            .contains("sources,,0 sources with 0 rows read again and found equal; 1 source not compared")
    );
}
