//! The PostgreSQL protocol, through a driver and, where a driver hides what happens, message by message.

use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, UNIX_EPOCH};

use futures::{StreamExt, TryStreamExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;
use tokio_postgres::{AsyncMessage, Client, Error, NoTls, SimpleQueryMessage};

use crate::home::{Home, PASSWORD, Server, connect};

/// More rows than any machine could hold.
const ENDLESS: &str = "SELECT * FROM generate_series(1, 1000000000000000)";
const NEVER_ANSWERS: &str = "SELECT max(n % 7) FROM generate_series(1, 1000000000000000) AS numbers(n)";
const PATIENCE: Duration = Duration::from_secs(60);

async fn value(client: &Client, sql: &str) -> String {
    let messages = client.simple_query(sql).await.unwrap();
    let mut rows = messages.iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0),
        _ => None,
    });
    rows.next().expect("no value").to_owned()
}

#[track_caller]
fn refusal<T>(result: Result<T, Error>) -> (SqlState, String) {
    let error = result.err().expect("it succeeded");
    let error = error.as_db_error().unwrap_or_else(|| panic!("not the server's error: {error}"));
    (error.code().clone(), error.message().to_owned())
}

#[tokio::test]
async fn an_unknown_user_and_a_wrong_password_look_the_same() {
    let home = Home::new();
    let server = home.serve();
    for (user, password) in [("admin", "wrong"), ("nobody", PASSWORD)] {
        let expected = (SqlState::INVALID_PASSWORD, format!("password authentication failed for user \"{user}\""));
        assert_eq!(refusal(connect(server.config().user(user).password(password)).await), expected);
    }
    assert_eq!(refusal(connect(server.config().dbname("postgres")).await).0, SqlState::INVALID_CATALOG_NAME);
    assert!(!server.greeting.contains(PASSWORD));
}

#[tokio::test]
async fn the_first_start_makes_a_private_password_that_lasts() {
    let home = Home::new();
    let first = Server::start(home.command().arg("serve"));
    let file = home.folder().join("admin-password");
    let password = std::fs::read_to_string(&file).unwrap().trim().to_owned();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!first.greeting.contains(&password));
    drop(first);

    let second = Server::start(home.command().arg("serve"));
    connect(second.config().password(&password)).await.unwrap();
    drop(second);

    let with_variable = home.serve();
    with_variable.connect().await;
    assert_eq!(refusal(connect(with_variable.config().password(&password)).await).0, SqlState::INVALID_PASSWORD);
}

#[test]
fn listens_only_on_loopback_and_names_a_port_in_use() {
    let home = Home::new();
    assert!(home.serve_error(&["serve", "--listen", "0.0.0.0:0"]).contains("loopback"));
    let server = home.serve();
    assert!(home.serve_error(&["serve", "--listen", &server.address.to_string()]).contains("in use"));
}

#[tokio::test]
async fn reports_settings_and_sends_notices() {
    let home = Home::new();
    let server = home.serve();
    let (client, mut connection) = server.config().connect(NoTls).await.unwrap();
    for (name, expected) in [("TimeZone", "UTC"), ("client_encoding", "UTF8"), ("standard_conforming_strings", "on")] {
        assert_eq!(connection.parameter(name), Some(expected));
    }
    let messages =
        tokio::spawn(futures::stream::poll_fn(move |cx| connection.poll_message(cx)).try_collect::<Vec<_>>());

    let log = home.write("app.log", "{\"n\":1}\n{\"n\":2}\n");
    assert_eq!(client.execute(&format!("COPY INTO app FROM '{}'", log.display()), &[]).await.unwrap(), 2);
    drop(client);
    let messages = messages.await.unwrap().unwrap();
    assert!(messages.iter().any(|message| matches!(message, AsyncMessage::Notice(n) if n.severity() == "NOTICE")));
}

#[tokio::test]
async fn binary_values_and_parameters() {
    let home = Home::new();
    let server = home.serve();
    let client = server.connect().await;
    let sql = "SELECT true AS a, 1::int AS b, 2::bigint AS c, 0.5::double precision AS d, 'é' AS e, \
               '1970-01-02 00:00:00.25+00'::timestamptz AS f, ARRAY[1::bigint, NULL] AS g, NULL::bigint AS h";
    let row = client.query_one(sql, &[]).await.unwrap();
    let time = UNIX_EPOCH + Duration::from_millis(86_400_250);
    assert_eq!((row.get(0), row.get(1), row.get(2), row.get(3), row.get(4)), (true, 1i32, 2i64, 0.5f64, "é"));
    assert_eq!((row.get(5), row.get(6), row.get(7)), (time, vec![Some(1i64), None], None::<i64>));

    let inferred =
        client.prepare("SELECT n FROM generate_series(1, 9::bigint) AS numbers(n) WHERE n > $1").await.unwrap();
    assert_eq!(inferred.params(), [Type::INT8]);
    assert_eq!(client.query(&inferred, &[&7i64]).await.unwrap().len(), 2);
    assert_eq!(client.query(&inferred, &[&None::<i64>]).await.unwrap().len(), 0);

    let types = [Type::INT2, Type::TEXT, Type::TIMESTAMPTZ];
    let declared = client.prepare_typed("SELECT $1 AS a, $2 AS b, $3 AS c", &types).await.unwrap();
    let row = client.query_one(&declared, &[&-7i16, &"it's", &time]).await.unwrap();
    assert_eq!((row.get(0), row.get(1), row.get(2)), (-7i16, "it's", time));
}

#[tokio::test]
async fn a_nul_in_a_log_line_is_shown() {
    let home = Home::new();
    home.write("app.log", "{\"message\":\"a\\u0000b\"}\n");
    home.ingest("app", &["app.log"]);
    let server = home.serve();
    assert_eq!(value(&server.connect().await, "SELECT message FROM app").await, "a␀b");
}

#[tokio::test]
async fn a_prepared_statement_notices_a_new_column() {
    let home = Home::new();
    home.write("1.log", "{\"a\":1}\n");
    home.write("2.log", "{\"b\":2}\n");
    home.ingest("app", &["1.log"]);
    let server = home.serve();
    let client = server.connect().await;
    let (all, one) = (client.prepare("SELECT * FROM app").await, client.prepare("SELECT a FROM app").await);
    home.ingest("app", &["2.log"]);
    assert_eq!(refusal(client.query(&all.unwrap(), &[]).await).0, SqlState::FEATURE_NOT_SUPPORTED);
    assert_eq!(client.query(&one.unwrap(), &[]).await.unwrap().len(), 2);
}

#[tokio::test]
async fn errors_have_codes_and_end_the_message() {
    let home = Home::new();
    let server = home.serve();
    let client = server.connect().await;
    assert_eq!(refusal(client.batch_execute("SELEKT 1").await).0, SqlState::SYNTAX_ERROR);
    assert_eq!(refusal(client.prepare("SELECT 1; SELECT 2").await).0, SqlState::SYNTAX_ERROR);
    let two = "SELECT * FROM missing; CREATE TABLE later (n bigint)";
    assert_eq!(refusal(client.batch_execute(two).await).0, SqlState::UNDEFINED_TABLE);
    assert_eq!(refusal(client.query("SELECT * FROM later", &[]).await).0, SqlState::UNDEFINED_TABLE);
    assert_eq!(value(&client, "SELECT 1").await, "1");
}

#[tokio::test]
async fn both_protocols_stream() {
    let home = Home::new();
    let server = home.serve();
    let (simple, extended) = (server.connect().await, server.connect().await);
    let rows = simple.simple_query_raw(ENDLESS).await.unwrap().take(20_000).try_collect::<Vec<_>>();
    assert_eq!(timeout(PATIENCE, rows).await.unwrap().unwrap().len(), 20_000);
    let rows = extended.query_raw(ENDLESS, [0i64; 0]).await.unwrap().take(20_000).try_collect::<Vec<_>>();
    assert_eq!(timeout(PATIENCE, rows).await.unwrap().unwrap()[19_999].get::<_, i64>(0), 20_000);
}

#[tokio::test]
async fn a_portal_resumes_after_its_row_limit() {
    let home = Home::new();
    let server = home.serve();
    let mut client = server.connect().await;
    let transaction = client.transaction().await.unwrap();
    let portal = transaction.bind("SELECT * FROM generate_series(1, 10001)", &[]).await.unwrap();
    for (limit, expected) in [(1, 1..2), (9_000, 2..9_002), (9_000, 9_002..10_002), (1, 0..0)] {
        let rows = transaction.query_portal(&portal, limit).await.unwrap();
        assert!(rows.iter().map(|row| row.get::<_, i32>(0)).eq(expected));
    }
}

#[tokio::test]
async fn a_cancel_request_ends_only_a_running_statement() {
    let home = Home::new();
    let server = home.serve();
    let client = server.connect().await;
    let token = client.cancel_token();
    let cancelling = async {
        for _ in 0..300 {
            sleep(Duration::from_millis(200)).await;
            token.cancel_query(NoTls).await.unwrap();
        }
    };
    tokio::select! {
        result = client.simple_query(NEVER_ANSWERS) => assert_eq!(refusal(result).0, SqlState::QUERY_CANCELED),
        () = cancelling => panic!("the query was not cancelled"),
    }
    token.cancel_query(NoTls).await.unwrap();
    sleep(Duration::from_secs(1)).await;
    assert_eq!(value(&client, "SELECT 1").await, "1");
}

#[tokio::test]
async fn a_signal_stops_the_server_cleanly() {
    for signal in ["TERM", "INT"] {
        let home = Home::new();
        let mut server = home.serve();
        let (mut idle, mut busy) = (Raw::log_in(&server).await, Raw::log_in(&server).await);
        busy.send(&[query(NEVER_ANSWERS)]).await;
        assert!(server.stop(signal).success());
        assert_eq!(idle.replies().await, "E:57P01");
        assert!(busy.replies().await.ends_with("E:57P01"));
    }
}

#[tokio::test]
async fn ready_for_query_tells_the_state_of_the_transaction() {
    let home = Home::new();
    let server = home.serve();
    let mut raw = Raw::log_in(&server).await;
    for (sql, expected) in [
        ("-- nothing", "I Z:I"),
        ("SELECT 1; SELECT 2", "T D C:SELECT 1 T D C:SELECT 1 Z:I"),
        ("BEGIN", "C:BEGIN Z:T"),
        ("SELEKT", "E:42601 Z:E"),
        ("SELECT 1", "E:25P02 Z:E"),
        ("ROLLBACK", "C:ROLLBACK Z:I"),
    ] {
        raw.send(&[query(sql)]).await;
        assert_eq!(raw.replies().await, expected, "{sql}");
    }
    raw.send(&[(b'Q', b"SELECT '\xff'\0".to_vec())]).await;
    assert_eq!(raw.replies().await, "E:22021 Z:I");
}

#[tokio::test]
async fn an_extended_error_skips_to_sync() {
    let home = Home::new();
    let server = home.serve();
    let mut raw = Raw::log_in(&server).await;
    let parse = |sql: &str| (b'P', format!("\0{sql}\0\0\0").into_bytes());
    let (bind, describe) = (|| (b'B', vec![0; 8]), || (b'D', b"P\0".to_vec()));
    let (execute, sync) = (|| (b'E', vec![0; 5]), || (b'S', vec![]));
    for (messages, expected) in [
        (vec![parse("SELECT 1"), bind(), describe(), execute(), sync()], "1 2 T D C:SELECT 1 Z:I"),
        (vec![execute(), sync()], "E:34000 Z:I"),
        (vec![parse(""), bind(), describe(), execute(), sync()], "1 2 n I Z:I"),
        (vec![parse("SELECT 1 + $1"), bind(), execute(), sync()], "1 E:08P01 Z:I"),
        (vec![parse("SELEKT"), bind(), execute(), parse("SELECT 1"), sync()], "E:42601 Z:I"),
        (vec![bind(), sync()], "E:26000 Z:I"),
    ] {
        raw.send(&messages).await;
        assert_eq!(raw.replies().await, expected);
    }
}

#[tokio::test]
async fn long_messages_and_early_queries_are_refused() {
    let home = Home::new();
    let server = home.serve();
    let connect = async || Raw(TcpStream::connect(server.address).await.unwrap());
    let startup = b"\0\0\0\x14\0\x03\0\0user\0admin\0\0";

    let mut raw = connect().await;
    raw.0.write_all(b"\0\x10\0\0\0\x03\0\0").await.unwrap();
    assert_eq!(raw.replies().await, "E:08P01");

    for early in [&b"p\0\x10\0\0"[..], b"Q\0\0\0\x0dSELECT 1\0"] {
        let mut raw = connect().await;
        raw.0.write_all(&[startup, early].concat()).await.unwrap();
        assert_eq!(raw.replies().await, "R E:08P01");
    }

    let mut raw = Raw::log_in(&server).await;
    raw.0.write_all(b"Q\x10\0\0\0").await.unwrap();
    assert_eq!(raw.replies().await, "E:54000");
    assert_eq!(value(&server.connect().await, "SELECT 1").await, "1");
}

fn query(sql: &str) -> (u8, Vec<u8>) {
    (b'Q', format!("{sql}\0").into_bytes())
}

/// A connection on which the test writes the messages.
struct Raw(TcpStream);

impl Raw {
    /// The driver logs in, and a second handle keeps its socket open after it is dropped.
    async fn log_in(server: &Server) -> Self {
        let stream = std::net::TcpStream::connect(server.address).unwrap();
        stream.set_nonblocking(true).unwrap();
        let lent = TcpStream::from_std(stream.try_clone().unwrap()).unwrap();
        drop(server.config().connect_raw(lent, NoTls).await.unwrap());
        Self(TcpStream::from_std(stream).unwrap())
    }

    async fn send(&mut self, messages: &[(u8, Vec<u8>)]) {
        let frame =
            |(kind, body): &(u8, Vec<u8>)| [&[*kind][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat();
        self.0.write_all(&messages.iter().flat_map(frame).collect::<Vec<u8>>()).await.unwrap();
    }

    /// The kinds of the messages up to ReadyForQuery or the end of the connection, with any tag, SQLSTATE or status.
    async fn replies(&mut self) -> String {
        let mut replies = Vec::new();
        while let Ok(kind) = timeout(PATIENCE, self.0.read_u8()).await.unwrap() {
            let mut body = vec![0; self.0.read_u32().await.unwrap() as usize - 4];
            self.0.read_exact(&mut body).await.unwrap();
            let body = String::from_utf8_lossy(&body);
            replies.push(match char::from(kind) {
                'E' => format!("E:{}", body.split('\0').find_map(|field| field.strip_prefix('C')).unwrap()),
                kind @ ('C' | 'Z') => format!("{kind}:{}", body.trim_end_matches('\0')),
                kind => kind.to_string(),
            });
            if kind == b'Z' {
                break;
            }
        }
        replies.join(" ")
    }
}
