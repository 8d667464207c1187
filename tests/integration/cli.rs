//! The command line: its arguments, its output formats and its exit codes.

use std::fs::File;
use std::io::Read;
use std::process::{Output, Stdio};

use serde_json::json;

use crate::home::{Home, Server, failed, succeeded};

const EVENTS: &str = r#"{"ts":"2026-03-01T10:00:00Z","type":"request","n":1}
{"ts":"2026-03-02T10:00:00Z","type":"it's","n":2}
"#;

fn printed(home: &Home, format: &str, sql: &str) -> String {
    succeeded(home.run(&["sql", "--output", format, sql]))
}

fn with_input(home: &Home, arguments: &[&str], input: &str) -> Output {
    home.command().args(arguments).stdin(File::open(home.write("input", input)).unwrap()).output().unwrap()
}

#[test]
fn a_table_is_laid_out_as_psql_does() {
    let sql = "SELECT * FROM (VALUES (1, '日本', 'two\nlines'), (100, NULL, 'x')) AS t(n, place, note)";
    let expected = [
        "  n  | place | note",
        "-----+-------+-------",
        "   1 | 日本  | two  +",
        "     |       | lines",
        " 100 |       | x",
        "(2 rows)\n\n",
    ];
    assert_eq!(printed(&Home::new(), "table", sql), expected.join("\n"));
}

#[test]
fn log_text_cannot_drive_the_terminal() {
    let home = Home::new();
    let table = printed(&home, "table", "SELECT '\x1b[2J\r\u{9b}\u{202e}' AS \"\x07\"");
    assert!(table.contains(r"\x1B[2J\r\u009B\u202E") && table.contains(r"\x07"), "{table}");
    assert!(!home.sql_error("SELECT '\x1b[2J'::bigint").contains('\x1b'));
}

#[test]
fn csv_tells_null_from_empty_and_always_has_a_header() {
    let home = Home::new();
    let sql = "SELECT NULL AS a, '' AS b, 'x,\"y\"\n' AS \"c,d\", ' \x1b' AS e, true AS f";
    assert_eq!(printed(&home, "csv", sql), "a,b,\"c,d\",e,f\n,\"\",\"x,\"\"y\"\"\n\", \x1b,t\n");
    assert_eq!(printed(&home, "csv", "SELECT 1 AS n WHERE false"), "n\n");
}

#[test]
fn json_has_real_types() {
    let home = Home::new();
    let sql = "SELECT 1 AS i, 1.5::double precision AS f, 'NaN'::double precision AS nan, true AS b, NULL AS z, \
               '\"1\"' AS s, ARRAY[1, NULL] AS l, DATE '2026-03-01' AS d";
    let expected = json!([
        {"i": 1, "f": 1.5, "nan": "NaN", "b": true, "z": null, "s": "\"1\"", "l": [1, null], "d": "2026-03-01"}
    ]);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&printed(&home, "json", sql)).unwrap(), expected);
    assert_eq!(printed(&home, "json", "SELECT 1 WHERE false"), "[]\n");
    let twice = "SELECT * FROM (SELECT 1 AS n) a, (SELECT 2 AS n) b";
    assert_eq!(printed(&home, "json", twice), "[\n{\"n\":1,\"n_2\":2}\n]\n");
}

#[test]
fn only_results_go_to_standard_output_in_csv() {
    let home = Home::new();
    let output = home.run(&["sql", "--output", "csv", "CREATE TABLE a (n bigint); SELECT count(*) AS n FROM a"]);
    assert_eq!(String::from_utf8_lossy(&output.stderr), "CREATE TABLE\n");
    assert_eq!(succeeded(output), "n\n0\n");
    assert_eq!(printed(&home, "table", "CREATE TABLE b (n bigint)"), "CREATE TABLE\n");
}

#[test]
fn scripts_come_from_a_file_or_a_pipe_and_stop_at_an_error() {
    let home = Home::new();
    let script = "\u{feff}SELECT 'a;\nb' AS x;\nSELECT\n2 AS y";
    home.write("script.sql", script);
    let expected = "x\n\"a;\nb\"\ny\n2\n";
    assert_eq!(succeeded(home.run(&["sql", "--output", "csv", "-f", "script.sql"])), expected);
    assert_eq!(succeeded(with_input(&home, &["sql", "--output", "csv"], script)), expected);

    let output = with_input(&home, &["sql"], "SELECT * FROM missing;\nSELECT 1;\n");
    assert!(output.stdout.is_empty());
    assert!(failed(output).starts_with("error: "));
    assert!(failed(home.run(&["sql", "-f", "absent.sql"])).contains("absent.sql"));
}

#[test]
fn output_streams_and_a_closed_pipe_ends_it_quietly() {
    let home = Home::new();
    for format in ["table", "csv", "json"] {
        let mut command = home.command();
        command.args(["sql", "--output", format, "SELECT * FROM generate_series(1, 1000000000000000)"]);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        process.stdout.take().unwrap().read_exact(&mut [0; 100_000]).unwrap();
        let output = process.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn the_home_flag_goes_anywhere_and_beats_the_variable() {
    let home = Home::new();
    succeeded(home.run(&["--home", "before", "sql", "SELECT 1"]));
    succeeded(home.run(&["sql", "SELECT 1", "--home", "after"]));
    assert!(home.path("before").is_dir() && home.path("after").is_dir() && !home.folder().exists());
}

#[test]
fn ingest_quotes_names_and_paths() {
    let home = Home::new();
    home.write("it's; here.log", EVENTS);
    assert_ne!(home.ingest("Public.Order", &["it's; here.log"]), "");
    home.ingest("\"Mixed\"", &["it's; here.log", "--time-column", "ts", "--max-rejects", "0.5"]);
    assert_eq!(home.sql("SELECT count(*) FROM \"order\", \"Mixed\""), "4");
    assert!(home.ingest_error("/var/log", &["it's; here.log"]).contains("not a table name"));
    assert!(home.ingest_error("app", &["absent.log"]).contains("absent.log"));
}

#[test]
fn ingest_takes_a_condition_but_no_statement() {
    let home = Home::new();
    home.write("app.log", EVENTS);
    home.ingest("app", &["app.log", "--where", "type = 'it''s' -- the second"]);
    home.ingest_error("other", &["app.log", "--where", "true; DROP TABLE app"]);
    assert_eq!(home.sql("SELECT n FROM app"), "2");
    home.ingest("app", &["app.log", "--overwrite", "--where", "n = 1"]);
    assert_eq!(home.sql("SELECT n FROM app"), "1");
}

#[tokio::test]
async fn only_the_command_line_loads_standard_input() {
    let home = Home::new();
    succeeded(with_input(&home, &["ingest", "app", "-"], EVENTS));
    assert_eq!(home.sql("SELECT count(*) FROM app"), "2");
    failed(with_input(&home, &["sql"], "COPY INTO app FROM '-';\n"));
    let server = home.serve();
    assert!(server.connect().await.batch_execute("COPY INTO app FROM '-'").await.is_err());
}

#[test]
fn the_demo_loads_once_and_its_queries_run() {
    let home = Home::new();
    assert!(Server::start(home.command().arg("demo")).stop("TERM").success());
    let server = Server::start(home.command().arg("demo"));
    assert_eq!(home.sql("SELECT count(*) FROM app"), "200000");
    assert_eq!(home.sql("SELECT count(*) FROM access"), "100000");
    let queries: Vec<&str> = server.greeting.lines().filter(|line| line.ends_with(';')).collect();
    assert!(queries.len() > 2, "{}", server.greeting);
    for query in queries {
        assert_ne!(home.sql(query), "", "{query}");
    }
}

#[test]
fn the_demo_leaves_a_users_table_alone() {
    let home = Home::new();
    home.write("mine.log", EVENTS);
    home.ingest("access", &["mine.log"]);
    assert!(home.serve_error(&["demo", "--listen", "127.0.0.1:0"]).contains("\"access\""));
    assert_eq!(home.sql("SELECT count(*) FROM access"), "2");
    home.sql_error("SELECT * FROM app");
}

#[test]
fn results_are_named_as_in_postgresql() {
    let sql = "SELECT count(*), 1, 1, max(n)::text, min(n) AS least FROM (SELECT 2 AS n) AS t";
    let csv = succeeded(Home::new().run(&["sql", "--output", "csv", sql]));
    assert_eq!(csv, "count,?column?,?column?,max,least\n1,1,1,2,2\n");
}
