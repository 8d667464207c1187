//! A home in each released format opens whole. `tests/homes/N` was written by the release that had format N.

use std::path::Path;
use std::process::Command;

use crate::home::{Home, Server, connect};

fn of_format(version: u32) -> Home {
    let home = Home::new();
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/homes/{version}"));
    assert!(Command::new("cp").arg("-R").arg(stored).arg(home.folder()).status().unwrap().success());
    home
}

#[tokio::test]
async fn a_home_of_format_1_opens() {
    let home = of_format(1);
    assert_eq!(home.sql("SELECT n, email = md5('a@example.com') FROM app ORDER BY ts"), "1,t\n2.5,f");
    assert_eq!(home.sql("SELECT table_name, raw FROM system.rejects"), "app,not json");
    assert_eq!(
        home.sql("SELECT tablename, tableowner FROM pg_tables WHERE schemaname = 'public'"),
        "app,admin\nempty,admin"
    );
    assert!(home.sql("VALIDATE TABLE app").contains("assertion timed,t"));

    // The mask and the assertion still apply, and a new object takes no old one's OID.
    home.write("more.log", "{\"ts\":\"2026-03-02T10:00:00Z\",\"email\":\"c@example.com\"}\n");
    home.ingest("app", &["more.log"]);
    assert_eq!(home.sql("SELECT email = md5('c@example.com') FROM app WHERE dt = '2026-03-02'"), "t");
    assert!(home.sql_error("INSERT INTO app (n) VALUES (3)").contains("assertion \"timed\" failed"));
    home.sql("CREATE VIEW latest AS SELECT max(ts) FROM app");
    assert_eq!(home.sql("SELECT count(DISTINCT oid) FROM pg_class WHERE relnamespace = 'public'::regnamespace"), "3");

    let server = Server::start(home.command().arg("serve").env("LOGMILL_ADMIN_PASSWORD", "pencil"));
    connect(server.config().password("pencil")).await.unwrap();
}

#[tokio::test]
async fn a_home_of_format_2_opens() {
    let home = of_format(2);
    assert_eq!(home.sql("SELECT n, note FROM app ORDER BY ts"), "1,kept\n4,");
    let server = home.serve();
    let reader = connect(server.config().user("reader").password("pencil")).await.unwrap();
    let total = async || reader.query_one("SELECT sum::int FROM total", &[]).await.unwrap().get::<_, i32>(0);
    assert_eq!(total().await, 5);
    home.sql("INSERT INTO app VALUES ('2026-03-01 12:00:00', 8); OPTIMIZE TABLE app; VACUUM app RETAIN 0 HOURS");
    assert_eq!(total().await, 13);
    assert!(reader.simple_query("SELECT * FROM app").await.is_err());
}

#[tokio::test]
async fn a_home_of_format_4_opens() {
    let home = of_format(4);
    assert_eq!(home.sql("SHOW PARTITIONS app"), "dc=east\ndc=north\ndc=west");
    home.sql("CREATE PIPELINE p SCHEDULE EVERY 1 DAY STARTING '2026-03-01' UNTIL '2026-03-02' AS $$ INSERT INTO app VALUES ($start, 4, 'east') $$");
    assert!(home.run(&["run", "--strict"]).status.success());
    let server = home.serve();
    let reader = connect(server.config().user("reader").password("pencil")).await.unwrap();
    assert_eq!(reader.query_one("SELECT sum::int FROM total", &[]).await.unwrap().get::<_, i32>(0), 7);
}
