//! Every write path, with each of its calls to the metastore and the warehouse failing in turn. The sources and the
//! warehouse lie under `TEST_S3_URL` if that is set.

use std::fs;
use std::path::Path;

use datafusion::arrow::util::pretty::pretty_format_batches;

use logmill_storage::{Blob, Place, Stores};

use crate::{ADMIN, Client, Engine, Limits, Reply, Result, parse};

pub fn open(home: &Path) -> Engine {
    Engine::open(home, Limits::default()).unwrap()
}

/// The statements are one transaction.
pub async fn run(engine: &Engine, sql: &str) -> Result<String> {
    let (mut session, mut printed) = (engine.session(ADMIN, Client::default())?, String::new());
    for statement in parse(sql)? {
        if let Reply::Rows(mut rows) = session.execute(&statement).await?.result {
            let mut batches = Vec::new();
            while let Some(batch) = session.next_batch(&mut rows, usize::MAX).await? {
                batches.push(batch);
            }
            printed += &format!("{:?}\n{}", rows.columns, pretty_format_batches(&batches)?);
        }
    }
    session.finish().await.map(|()| printed)
}

fn files_under(folder: &Path) -> Vec<std::path::PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// What stands for a temporary folder on S3.
fn remote(folder: &Path) -> Option<Place> {
    Some(Stores::default().place(&format!("{}{}", std::env::var("TEST_S3_URL").ok()?, folder.display())).unwrap())
}

/// The data files under a folder of the warehouse.
fn stored(engine: &Engine, folder: &str) -> Vec<String> {
    let location = format!("{}/{folder}", engine.catalog().warehouse().location());
    match engine.catalog().warehouse().is_remote() {
        true => Stores::default()
            .place(&location)
            .unwrap()
            .list()
            .wait()
            .unwrap()
            .iter()
            .map(|own| own.place.url())
            .collect(),
        false => files_under(location.as_ref()).iter().map(|path| path.display().to_string()).collect(),
    }
}

/// Makes `to` a home with the content of `from`.
fn copy_home(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for file in files_under(from) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).and_then(|()| fs::copy(&file, &copy)).unwrap();
    }
    let Some((source, copy)) = remote(from).zip(remote(to)) else { return };
    fs::write(to.join("logmill.toml"), format!("warehouse = '{}'", copy.url())).unwrap();
    for object in source.list().wait().unwrap() {
        let content = Blob::from(&object).read(0..object.len).unwrap();
        copy.join(&object.place.url()[source.url().len() + 1..]).unwrap().put(content.into()).wait().unwrap();
    }
}

/// All that a user can see of the table. It also checks that the table's folder holds just its live files.
async fn state(engine: &Engine) -> String {
    let warehouse = engine.catalog().warehouse().location();
    let table = engine.catalog().read(|reader| reader.table(&logmill_catalog::TableName::public("t"))).unwrap();
    let path = |table, file| format!("{warehouse}/{}", logmill_catalog::Warehouse::path(table, file));
    let mut live: Vec<_> = table.iter().flat_map(|t| t.files.iter().map(|file| path(&t.table.name, file))).collect();
    let mut found = stored(engine, "public/t");
    live.sort();
    found.sort();
    assert_eq!((found, stored(engine, "_staging")), (live.clone(), Vec::new()));
    let Some(table) = table else { return "no table".to_owned() };
    let ledger = engine.catalog().read(|reader| reader.ledger(table.id)).unwrap();
    let ranges: Vec<_> = ledger
        .sources
        .values()
        .flat_map(|source| &source.ranges)
        .map(|range| (range.start, range.end, range.undone))
        .collect();
    format!(
        "{} objects, {} files, {ranges:?}, {} removals\n{}\n{}",
        engine.directory().unwrap().objects().count(),
        live.len(),
        ledger.removed.len(),
        run(engine, "SELECT * FROM t ORDER BY 1").await.unwrap(),
        run(engine, "SELECT table_name, partition, rows FROM system.partitions").await.unwrap()
    )
}

/// After a failure or a crash at any call, the table is as it was before the statement or as it is after it.
async fn check(statement: &str) {
    let scratch = tempfile::tempdir().unwrap();
    let (logs, original) = (scratch.path().join("logs"), scratch.path().join("original"));
    let source = remote(&logs).map_or(logs.display().to_string(), |logs| logs.url());
    let statement = statement.replace("$DIR", &source);
    fs::create_dir(&logs).unwrap();
    copy_home(&logs, &original);
    let (engine, mut text) = (open(&original), String::new());
    for (n, day) in [(1, "2020-01-01"), (2, "2020-01-01"), (3, "2020-01-02")] {
        // No prefix exists before its first object.
        let path = if text.is_empty() { logs.display().to_string() } else { source.clone() };
        run(&engine, &format!("COPY INTO t FROM '{path}'")).await.unwrap();
        text += &format!("{{\"ts\":\"{day}T00:00:0{n}Z\",\"n\":{n}}}\n{{\"ts\":\"{day}T00:00:1{n}Z\",\"n\":1{n}}}\n");
        fs::write(logs.join("a.log"), text.clone() + if n == 3 { "{\"n\":0.5}\nbad\n" } else { "" }).unwrap();
        let put = |place: Place| place.put_file(fs::File::open(logs.join("a.log")).unwrap()).wait().unwrap();
        remote(&logs.join("a.log")).into_iter().for_each(put);
    }
    run(&engine, "ALTER TABLE t SET TBLPROPERTIES ('compression' = 'snappy')").await.unwrap();
    let (setup, statement) = statement.split_once('|').unwrap_or(("", &statement));
    run(&engine, setup).await.unwrap();
    let before = state(&engine).await;
    drop(engine);

    let attempt = async |failing: std::ops::Range<u64>| {
        let home = tempfile::tempdir_in(scratch.path()).unwrap();
        copy_home(&original, home.path());
        let engine = open(home.path());
        engine.catalog().faults().fail(failing).unwrap();
        let (result, calls) = (run(&engine, statement).await, engine.catalog().faults().calls().unwrap());
        drop(engine);
        (result, calls, state(&open(home.path())).await)
    };
    let (result, calls, after) = attempt(0..0).await;
    assert!(result.is_ok() && before != after && calls > 10, "{statement}: {result:?}");
    for call in 0..calls {
        for failing in [call..call + 1, call..u64::MAX] {
            let (result, _, state) = attempt(failing.clone()).await;
            // VACUUM commits retention first, and may fail after that.
            let is_two_steps = statement.contains("VACUUM") && state == after;
            assert!(
                is_two_steps || state == *if result.is_ok() { &after } else { &before },
                "{statement}, failing {failing:?}: {result:?}\n{state}"
            );
        }
    }
}

macro_rules! survives_every_fault {
    ($($name:ident: $statement:literal,)*) => {$(
        #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
        async fn $name() {
            check($statement).await;
        }
    )*};
}

survives_every_fault! {
    copy_that_widens: "COPY INTO t FROM '$DIR'",
    overwrite: "COPY INTO t FROM '$DIR' OVERWRITE",
    insert: "INSERT INTO t VALUES ('2020-01-03', 4)",
    delete: "DELETE FROM t WHERE n = 1",
    undo: "UNDO LOAD 2",
    truncate: "TRUNCATE t",
    rename: "ALTER TABLE t RENAME COLUMN n TO m",
    optimize: "OPTIMIZE TABLE t",
    retention_and_vacuum: "ALTER TABLE t SET TBLPROPERTIES ('retention' = '1 day') | VACUUM t RETAIN 0 HOURS",
    insert_overwrite: "INSERT OVERWRITE TABLE t PARTITION (dt) VALUES ('2020-01-01', 4), ('2020-01-03', 5)",
    partitions: "ALTER TABLE t ADD PARTITION (dt = '2020-02-01'); ALTER TABLE t DROP PARTITION (dt < '2020-01-02')",
    exchange: "CREATE TABLE u (ts timestamptz, n bigint) | ALTER TABLE u EXCHANGE PARTITION (dt = '2020-01-01') WITH TABLE t",
    drop_table: "DROP TABLE t",
    several_changes: "CREATE ROLE r; CREATE TABLE u (n int); DELETE FROM t WHERE n = 1; COPY INTO t FROM '$DIR'",
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_panic_ends_one_statement() {
    let home = tempfile::tempdir().unwrap();
    let engine = open(home.path());
    run(&engine, "CREATE TABLE t (n int); INSERT INTO t VALUES (1)").await.unwrap();
    for statement in [
        "SELECT panic(n) FROM t",
        "INSERT INTO t VALUES (2); INSERT INTO t SELECT panic(n) FROM t",
        "DELETE FROM t WHERE panic(0) = n",
    ] {
        assert_eq!(run(&engine, statement).await.unwrap_err().kind, crate::ErrorKind::Internal, "{statement}");
    }
    assert!(run(&engine, "INSERT INTO t VALUES (10); SELECT sum(n) FROM t").await.unwrap().contains("| 11 "));
}
