//! The publishing path, stopped at each step as a crash would stop it.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use crate::*;

fn name() -> TableName {
    TableName::public("app")
}

fn snapshot(catalog: &Catalog) -> Option<Arc<Snapshot>> {
    catalog.read(|reader| reader.table(&name())).unwrap()
}

/// Stages one file, and describes a change that adds it.
fn stage(catalog: &Catalog, content: &str) -> (Arc<Stage>, Change, String) {
    let stage = Arc::new(
        catalog
            .begin(&name(), "COPY", Author { role: Oid::ADMIN, role_name: "admin", run: None, is_trial: false })
            .unwrap(),
    );
    let mut staged = stage.create().unwrap();
    staged.write_all(content.as_bytes()).unwrap();
    let (file_name, bytes, checksum) = stage.close(staged).unwrap();
    let file = DataFile {
        name: file_name,
        partition: Partition::of_day(Some(20_000)),
        rows: 1,
        bytes,
        checksum,
        loads: vec![stage.load()],
        statistics: [(
            ColumnId::LOAD,
            ColumnStatistics { nulls: 0, bounds: Some((Bound::Double(1.0), Bound::Double(2.5))) },
        )]
        .into(),
    };
    let path = Warehouse::path(&name(), &file);
    (stage, Change { added: vec![file], ..Table::new(name()).into() }, path)
}

fn draft(stage: &Arc<Stage>, base: Option<&Snapshot>, change: Change) -> Draft {
    let mut draft = Draft::default();
    draft.change(TableId(1), base, change, Some((stage.clone(), LoadOutcome::default())));
    draft
}

fn content(catalog: &Catalog, path: &str) -> Result<String> {
    let (mut text, file) = (String::new(), path.rsplit('/').next().unwrap().to_owned());
    let (partition, (rows, bytes, checksum, loads, statistics)) = (Partition::of_day(Some(20_000)), Default::default());
    let file = DataFile { name: file, partition, rows, bytes, checksum, loads, statistics };
    catalog.warehouse().open_file(&name(), &file)?.stream(0).read_to_string(&mut text).unwrap();
    Ok(text)
}

fn states(catalog: &Catalog) -> Vec<Value> {
    let mut states = Vec::new();
    catalog.read(|reader| reader.system_rows("loads", |row| states.push(row[2].clone()))).unwrap();
    states
}

fn staging_is_empty(home: &Path) -> bool {
    home.join("warehouse/_staging").read_dir().unwrap().next().is_none()
}

#[test]
fn a_crash_before_the_commit_publishes_nothing_and_is_recorded() {
    let home = tempfile::tempdir().unwrap();
    drop(stage(&Catalog::open(home.path()).unwrap(), "a"));
    let catalog = Catalog::open(home.path()).unwrap();
    assert!(snapshot(&catalog).is_none());
    assert_eq!(states(&catalog), ["failed".into()]);
    assert!(staging_is_empty(home.path()));
}

#[test]
fn a_crash_after_the_commit_rolls_forward() {
    let home = tempfile::tempdir().unwrap();
    let catalog = Catalog::open(home.path()).unwrap();
    let (stage, change, path) = stage(&catalog, "a");
    let added = change.added.clone();
    catalog.commit(&draft(&stage, None, change)).unwrap();
    let live = home.path().join("warehouse").join(&path);
    assert!(!live.exists());
    assert_eq!(content(&catalog, &path).unwrap(), "a", "readers follow a file that has not moved yet");
    drop((stage, catalog));

    let catalog = Catalog::open(home.path()).unwrap();
    assert!(snapshot(&catalog).unwrap().files.iter().eq(&added));
    assert_eq!(states(&catalog), ["succeeded".into()]);
    assert!(live.exists() && staging_is_empty(home.path()));
}

#[test]
fn recovery_leaves_a_live_writer_alone() {
    let home = tempfile::tempdir().unwrap();
    let catalog = Catalog::open(home.path()).unwrap();
    let (stage, change, path) = stage(&catalog, "a");
    assert_eq!(states(&Catalog::open(home.path()).unwrap()), ["running".into()]);
    catalog.publish(&draft(&stage, None, change)).unwrap();
    assert_eq!(content(&catalog, &path).unwrap(), "a");
}

#[test]
fn a_stale_change_and_a_failed_load_cannot_publish() {
    let home = tempfile::tempdir().unwrap();
    let catalog = Catalog::open(home.path()).unwrap();
    let outcome = LoadOutcome::default();
    let conflicts = |stage: &Arc<Stage>, base: Option<&Snapshot>, change| {
        assert_eq!(catalog.publish(&draft(stage, base, change)).unwrap_err().kind, ErrorKind::Conflict);
    };
    let mut creation = Draft::default();
    creation.change(TableId(1), None, Table::new(name()).into(), None);
    catalog.publish(&creation).unwrap();
    let base = snapshot(&catalog);
    let [first, stale, creating, failed] = ["a", "b", "c", "d"].map(|content| stage(&catalog, content));
    catalog.publish(&draft(&first.0, base.as_deref(), first.1)).unwrap();
    conflicts(&stale.0, base.as_deref(), stale.1);
    conflicts(&creating.0, None, creating.1);
    catalog.fail(&failed.0, &outcome, "no", None).unwrap();
    conflicts(&failed.0, snapshot(&catalog).as_deref(), failed.1);
    assert_eq!(snapshot(&catalog).unwrap().files.iter().count(), 1);
}

#[test]
fn a_retired_file_leaves_the_folder_and_stays_readable_for_a_day() {
    let home = tempfile::tempdir().unwrap();
    let catalog = Catalog::open(home.path()).unwrap();
    let (stage, change, path) = stage(&catalog, "a");
    catalog.publish(&draft(&stage, None, change)).unwrap();
    let mut dropping = Draft::default();
    dropping.drop_table(&snapshot(&catalog).unwrap());
    catalog.publish(&dropping).unwrap();
    assert!(!home.path().join("warehouse/public/app").exists());
    let hour = 3_600_000_000;
    catalog.recover_at(now_micros() + 23 * hour).unwrap();
    assert_eq!(content(&catalog, &path).unwrap(), "a");
    catalog.recover_at(now_micros() + 25 * hour).unwrap();
    assert_eq!(content(&catalog, &path).unwrap_err().kind, ErrorKind::Damaged);
}

#[test]
fn a_newer_format_is_refused() {
    let home = tempfile::tempdir().unwrap();
    Catalog::open(home.path()).unwrap().db.write(|tx| tx.advance("format_version", 1)).unwrap();
    assert!(Catalog::open(home.path()).err().unwrap().message.contains("format version 6"));
}

#[test]
fn no_table_name_leaves_its_folder() {
    let home = tempfile::tempdir().unwrap();
    let file = &stage(&Catalog::open(home.path()).unwrap(), "a").1.added[0];
    let folder = |name| Warehouse::path(&TableName::public(name), file).split('/').nth(1).unwrap().to_owned();
    assert_eq!([folder(".."), folder("../a=b"), folder("é 1")], ["%2E.", "%2E.%2Fa%3Db", "é 1"]);
}

#[test]
fn a_new_home_is_private() {
    let scratch = tempfile::tempdir().unwrap();
    let home = scratch.path().join("new/home");
    Catalog::open(&home).unwrap();
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&home.metadata().unwrap()) & 0o777, 0o700);
}

#[test]
fn a_snapshot_made_from_another_has_the_files_of_its_commit() {
    for seed in 0..4 {
        let (home, random) = (tempfile::tempdir().unwrap(), &mut fastrand::Rng::with_seed(seed));
        let [writer, reader] = [(); 2].map(|()| Catalog::open(home.path()).unwrap());
        let (mut history, mut live) = (Vec::new(), Vec::<(Partition, String)>::new());
        for _ in 0..25 {
            let (stage, mut change, _) = stage(&writer, "a");
            change.added[0].partition = Partition::of_day(Some(random.i32(0..4)).filter(|day| *day > 0));
            change.retired = live.extract_if(.., |_| random.u32(..5) == 0).map(|(_, name)| name).collect();
            live.push((change.added[0].partition.clone(), change.added[0].name.clone()));
            live.sort_by_key(|(partition, _)| partition.clone());
            let has_lost_files = !change.retired.is_empty();
            writer.publish(&draft(&stage, snapshot(&writer).as_deref(), change)).unwrap();
            if has_lost_files && random.u32(..4) == 0 {
                writer.vacuum(None, 0).unwrap();
                history.clear();
            }
            history.push((snapshot(&writer).unwrap().commit, live.clone()));
            for (commit, expected) in history.iter().rev().filter(|_| random.u32(..3) == 0) {
                let files = &reader.read(|reader| reader.table_at(&name(), *commit)).unwrap().unwrap().files;
                let found: Vec<_> = files.iter().map(|file| (file.partition.clone(), file.name.clone())).collect();
                assert_eq!(found, *expected, "seed {seed}");
            }
        }
    }
}
