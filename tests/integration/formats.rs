//! Formats whose tests need more than an `.slt` file can write: exact bytes, file times, or size.

use std::fs::File;
use std::io::Read;
use std::time::{Duration, UNIX_EPOCH};

use crate::home::Home;

/// 2025-06-01
const MODIFIED_SECONDS: u64 = 1_748_736_000;

fn write_modified(home: &Home, name: &str, text: &str, seconds: u64) {
    let file = File::options().write(true).open(home.write(name, text)).unwrap();
    file.set_modified(UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
}

#[test]
fn application_text_in_many_layouts() {
    // Each first line, its level, and its message. All were written on 2025-03-01 at 10:00:05.
    let layouts = [
        ("2025-03-01 10:00:05,123 ERROR [main] a.B - boom", "ERROR", "[main] a.B - boom"),
        ("2025-03-01 10:00:05,123 [pool-1 thread-2] WARN  a.B - slow", "WARN", "[pool-1 thread-2] WARN  a.B - slow"),
        ("2025-03-01 10:00:05,123 - app.db - CRITICAL - down", "CRITICAL", "app.db - CRITICAL - down"),
        ("2025-03-01T10:00:05.123Z  INFO 1 --- [main] a.B : up", "INFO", "1 --- [main] a.B : up"),
        ("[2025-03-01 10:00:05] production.ERROR: no", "ERROR", "production.ERROR: no"),
        ("[2025-03-01T10:00:05,123][INFO ][o.e.n.Node] up", "INFO", "[o.e.n.Node] up"),
        ("[2025-03-01T10:00:05Z DEBUG app::db] query", "DEBUG", "app::db] query"),
        ("2025-03-01 10:00:05.123 | WARNING  | app:main:3 - hm", "WARNING", "app:main:3 - hm"),
        ("2025-03-01 10:00:05.123 +00:00 [INF] up", "INF", "up"),
        ("2025/03/01 10:00:05 [warn] 7#7: *1 slow", "WARN", "7#7: *1 slow"),
        ("2025/03/01 10:00:05 an error occurred", "", "an error occurred"),
        ("[Sat Mar 01 10:00:05.123456 2025] [core:error] [pid 3] no", "ERROR", "[core:error] [pid 3] no"),
        ("2025-03-01 10:00:05.123 UTC [21] FATAL:  no", "FATAL", "[21] FATAL:  no"),
        ("2025-03-01T10:00:05.123456Z 0 [Warning] [MY-1] hm", "WARNING", "0 [Warning] [MY-1] hm"),
        ("E0301 10:00:05.123456    17 main.go:5] no", "ERROR", "17 main.go:5] no"),
        ("W20250301 10:00:05.123456 17 main.cc:5] hm", "WARNING", "17 main.cc:5] hm"),
        ("03-01 10:00:05.123  1702  2395 D Window: drawn", "DEBUG", "1702  2395 D Window: drawn"),
        ("03-01 10:00:05.123 E/Tag( 12): no", "ERROR", "Tag( 12): no"),
        ("25/03/01 10:00:05 INFO Executor: up", "INFO", "Executor: up"),
        ("250301 100005 148 INFO dfs.Node: up", "INFO", "148 INFO dfs.Node: up"),
        ("01-Mar-2025 10:00:05.123 SEVERE [main] no", "SEVERE", "[main] no"),
        ("Mar 01, 2025 10:00:05 AM a.B run\nWARNING: hm", "WARNING", "a.B run\nWARNING: hm"),
        ("ERROR 2025-03-01 10:00:05,123 views no", "ERROR", "views no"),
        (" INFO [main] 2025-03-01 10:00:05,123 Node.java:5 - up", "INFO", " INFO [main] Node.java:5 - up"),
        ("[INFO] [2025-03-01 10:00:05] up", "INFO", "up"),
        ("E, [2025-03-01T10:00:05.123456 #42] ERROR -- : no", "ERROR", "E, #42] ERROR -- : no"),
        ("1:M 01 Mar 2025 10:00:05.123 * Ready", "", "1:M * Ready"),
        ("api.log.1 2025-03-01 10:00:05.123 25746 INFO nova.api up", "INFO", "api.log.1 25746 INFO nova.api up"),
        ("20250301-10:00:05:606|Step|30|onStep 35", "", "Step|30|onStep 35"),
        ("2025-03-01 10:00:05, Info                  CBS    up", "INFO", "CBS    up"),
        ("[03.01 10:00:05] chrome.exe - open", "", "chrome.exe - open"),
        ("ERRO[2025-03-01T10:00:05Z] no", "ERRO", "no"),
        ("[2025-03-01 10:00:05,123: INFO/Main] up", "INFO", "Main] up"),
        ("2025-03-01 10:00:05,123 - trace - WARNING - hm", "WARNING", "trace - WARNING - hm"),
        ("2025-03-01 10:00:05, Error                 CBS    no", "ERROR", "CBS    no"),
        ("2025-03-01 10:00:05 PM_SERVICE up", "", "PM_SERVICE up"),
        ("[01-Mar-2025 11:00:05 Europe/Berlin] PHP up", "", "PHP up"),
        ("\x1b[2m2025-03-01T10:00:05.1Z\x1b[0m \x1b[32m INFO\x1b[0m app: up", "INFO", "app: up"),
        ("2025-03-01T10:00:05Z Connection failed: timeout", "", "Connection failed: timeout"),
        ("1740823205.123 45 192.0.2.1 TCP_MISS/200", "", "45 192.0.2.1 TCP_MISS/200"),
    ];
    let (home, trace) = (Home::new(), "\nx.Oops: at 2020-01-01 00:00:00\n\tat a.B.c(B.java:1)\n\nCaused by: x.Io");
    for (number, (line, ..)) in layouts.iter().enumerate() {
        write_modified(
            &home,
            &format!("d/{number:02}.log"),
            &format!("{line}\n{line}{trace}\n\n{line}\n").replace('\n', "\r\n"),
            MODIFIED_SECONDS,
        );
    }
    home.ingest("t", &["d"]);
    let row = "date_trunc('second', ts)::timestamp, coalesce(level, ''), replace(message, chr(10), '⏎')";
    let rows = home.sql(&format!("SELECT concat_ws('~', {row}) FROM t ORDER BY _source, _offset"));
    let mut rows = rows.lines().map(|row| row.trim_matches('"'));
    for (line, level, message) in layouts {
        for rest in ["", trace, ""] {
            assert_eq!(
                rows.next(),
                Some(&*format!("2025-03-01 10:00:05~{level}~{message}{rest}").replace('\n', "⏎")),
                "{line}"
            );
        }
    }
    assert_eq!(rows.next(), None);
}

#[test]
fn a_time_with_no_year_takes_it_from_the_file() {
    let home = Home::new();
    write_modified(&home, "syslog", "Dec 31 23:59:58 h app: a\nJan  1 00:00:03 h app: b\n", 1_704_103_200);
    home.ingest("t", &["syslog"]);
    assert_eq!(home.sql("SELECT dt, message FROM t ORDER BY ts"), "2023-12-31,a\n2024-01-01,b");
    // The load's year stays with it, whatever happens to the file.
    home.append("syslog", "\n");
    home.sql("VALIDATE TABLE t");
}

#[test]
fn records_of_several_lines_survive_every_block_boundary() {
    let home = Home::new();
    // Lengths that share no factor with a block's put a boundary at many places in the record.
    let repeated =
        |record: &dyn Fn(&str) -> String| (0..40_000).map(|n| record(&"x".repeat(n % 37))).collect::<String>();
    home.write("csv", "\"A\",\"B\"\n".to_owned() + &repeated(&|pad| format!("\"1\",\"\"\n\"2\",\"p\nq{pad}\"\n")));
    home.write(
        "text",
        repeated(&|pad| {
            format!("2025-03-01 10:00:00 ERROR boom{pad}\nx.Oops: no\n\tat a.B.c(B.java:1)\n\nCaused by: x.Io\n")
        }),
    );
    let time = "2025-03-01T10:00:00Z";
    home.write("cri", repeated(&|pad| format!("{time} stdout P ab\n{time} stderr F oops{pad}\n{time} stdout F cd\n")));
    home.write("json", format!("[{}{{}}]", repeated(&|pad| format!("{{\n\"a\": \"]{pad}\"\n}},"))));
    for (table, expected, condition) in [
        ("csv", "80000,40000", "a = 2 AND b LIKE 'p_q%'"),
        ("text", "40000,40000", "message LIKE 'boom%Caused by: x.Io'"),
        ("cri", "80000,40000", "message = 'abcd'"),
        ("json", "40001,40000", "a LIKE ']%'"),
    ] {
        assert!(home.ingest(table, &[table]).contains(" 0 rejected"));
        assert_eq!(
            home.sql(&format!("SELECT count(*), count(*) FILTER (WHERE {condition}) FROM \"{table}\"")),
            expected,
            "{table}"
        );
    }
}

#[test]
fn a_stack_trace_that_comes_later_joins_its_record() {
    let home = Home::new();
    home.write("a.log", "2025-03-01 10:00:00 INFO up\n2025-03-01 10:00:01 ERROR boom\n");
    home.ingest("t", &["a.log"]);
    home.append("a.log", "\tat a.B\n2025-03-01 10:00:02 INFO secret\n");
    home.ingest("t", &["a.log"]);
    // A last record that is deleted must not come back when the file grows.
    home.sql("DELETE FROM t WHERE message = 'secret'");
    home.append("a.log", "2025-03-01 10:00:03 INFO done\n");
    home.ingest("t", &["a.log"]);
    assert_eq!(home.sql("SELECT message FROM t ORDER BY ts"), "up\n\"boom\n\tat a.B\"\ndone");

    // A last record that turns out to have been complete stays with its own load.
    home.append("a.log", "2025-03-01 10:00:04 INFO more\n");
    assert!(home.ingest("t", &["a.log"]).contains("loaded 1 row into"));
    home.sql(&format!("UNDO LOAD {}", home.sql("SELECT max(load_id) FROM system.loads")));
    assert_eq!(home.sql("SELECT message FROM t ORDER BY ts DESC LIMIT 1"), "done");
    home.sql("VALIDATE TABLE t");
}

#[test]
fn bzip2_and_xz_with_several_members() {
    let home = Home::new();
    let bzip2 = |line: &str| {
        let mut packed = Vec::new();
        bzip2::read::BzEncoder::new(line.as_bytes(), bzip2::Compression::fast()).read_to_end(&mut packed).unwrap();
        packed
    };
    let xz = |line: &str| liblzma::encode_all(line.as_bytes(), 1).unwrap();
    home.write("d/1.log", [bzip2("a\n"), bzip2("b\n")].concat());
    home.write("d/2.log", [xz("c\n"), xz("d\n")].concat());
    home.ingest("t", &["d"]);
    assert_eq!(home.sql("SELECT message FROM t ORDER BY 1"), "a\nb\nc\nd");
}

#[test]
fn text_of_no_known_form_loads_and_other_bytes_do_not() {
    let home = Home::new();
    home.write("cafe.txt", b"caf\xe9 opened\n");
    home.ingest("mended", &["cafe.txt"]);
    home.ingest("decoded", &["cafe.txt", "--encoding", "windows-1252"]);
    assert_eq!(
        home.sql("SELECT * FROM mended UNION ALL SELECT * FROM decoded ORDER BY 1"),
        "café opened\ncaf\u{fffd} opened"
    );
    let mut rng = fastrand::Rng::with_seed(1);
    home.write("core", std::iter::repeat_with(|| rng.u8(..)).take(5000).collect::<Vec<_>>());
    assert!(home.ingest_error("t", &["core"]).contains("core: it is not text"));
    assert!(home.ingest("folder", &["."]).contains("skipped what is not text"));
}

#[test]
fn a_time_is_never_guessed() {
    // A file, and its first row's time or a part of the error.
    let this_year = Home::new().sql("SELECT extract(year FROM now())::int % 100");
    let cases = [
        ("{\"rid\":\"55e3\"}\n".to_owned(), "no time column was found"),
        ("order 1234567890 shipped\norder 1500000001 lost\n".to_owned(), "no time column was found"),
        ("2025-03-01 10:00:00 IST [12] LOG:  up\n".to_owned(), "set time_zone"),
        (format!("t,n\n03/04/{this_year} 10:00:00,1\n"), "set time_format to 'dmy' or 'mdy'"),
        ("t,n\n03/25/21 10:00:00,1\n".to_owned(), "dt=2021-03-25"),
        ("17/06/09 20:10:40 INFO up\n".to_owned(), "dt=2017-06-09"),
        ("date=2025-03-01 time=23:30:00 a=1\n".to_owned(), "2025-03-01 23:30:00"),
        ("type=X msg=audit(1740823200.5:45): msg='op=a b=\"c\"'\n".to_owned(), "2025-03-01 10:00:00.5"),
        ("{\"at\":\"2025-03-01 11:00:00.5 +0100 CET m=+0.001\"}\n".to_owned(), "2025-03-01 10:00:00.5"),
        ("at a.B\n".repeat(40) + &"{\"ts\":\"2025-03-01T10:00:00Z\"}\n".repeat(5000), "40 rejected"),
    ];
    for (text, expected) in cases {
        let home = Home::new();
        home.write("a.log", &text);
        let output = home.run(&["sql", "COPY INTO t FROM 'a.log'; SHOW PARTITIONS t; SELECT * FROM t LIMIT 1"]);
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(printed.contains(expected), "{expected}: {printed}");
    }
}
