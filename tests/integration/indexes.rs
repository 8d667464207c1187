//! Indexes come and go with their files, and no answer depends on them.

use std::fs;

use crate::fast_paths::uses;
use crate::home::Home;

const COUNTS: &str = "SELECT level, count(*), sum(ms) FROM t GROUP BY level ORDER BY level";
const LOOKUP: &str = "SELECT ms FROM t WHERE trace = md5('77')";
const SEARCH: &str = "SELECT count(*) FROM t WHERE message LIKE '%slow order%'";
const LAST: &str = "SELECT DISTINCT ON (level) ms FROM t ORDER BY level, ts DESC";
const FILL: &str = "INSERT INTO t SELECT to_timestamp(1772323200 + n * 6), 'L' || n % 2, n % 1000, md5(n::text),
    CASE WHEN n % 100 = 0 THEN 'slow' ELSE 'quick' END || ' order number ' || n FROM generate_series(0, 28799) AS n";

fn two_days() -> Home {
    let home = Home::new();
    home.sql("CREATE TABLE t (ts timestamptz, level text, ms bigint, trace text, message text)");
    home.sql(FILL);
    home
}

#[track_caller]
fn check(home: &Home, is_indexed: bool) {
    let cases = [
        (COUNTS, "L0,14400,7145600\nL1,14400,7160000", "blocks_summarized"),
        (LOOKUP, "77", "bloom_skips"),
        (SEARCH, "288", "shape_searches"),
    ];
    for (query, answer, count) in cases {
        assert_eq!(home.sql(query), answer);
        assert_eq!(uses(&home.sql(&format!("EXPLAIN ANALYZE {query}")), count) > 0, is_indexed, "{query}");
    }
}

#[test]
fn a_damaged_or_missing_index_is_noticed_and_made_again() {
    let home = two_days();
    check(&home, false);
    home.sql("OPTIMIZE TABLE t");
    check(&home, true);
    assert_eq!((&*home.sql(LAST), uses(&home.sql(&format!("EXPLAIN ANALYZE {LAST}")), "top_groups")), ("798\n799", 1));
    let (indexes, files) = (home.indexes(), home.files("t"));
    let bytes = |paths: &[std::path::PathBuf]| paths.iter().map(|path| path.metadata().unwrap().len()).sum::<u64>();
    assert!(indexes.len() == 2 && bytes(&indexes) * 5 <= bytes(&files));

    let whole: Vec<_> = indexes.iter().map(|path| fs::read(path).unwrap()).collect();
    let flipped = |step: usize, end: usize| {
        let mut bytes = whole[0].clone();
        bytes[..end].iter_mut().step_by(step).for_each(|byte| *byte ^= 1);
        bytes
    };
    let (len, entries) =
        (whole[0].len(), u64::from_le_bytes(*whole[0][whole[0].len() - 16..].first_chunk().unwrap()) as usize);
    // Every section, the list of them, an index cut short, an empty one, and that of another file.
    for damaged in [
        flipped(20, len - 16 - entries),
        flipped(len - 20, len),
        whole[0][..len / 2].to_vec(),
        Vec::new(),
        whole[1].clone(),
    ] {
        for query in [COUNTS, LOOKUP, SEARCH] {
            fs::write(&indexes[0], &whole[0]).unwrap();
            let expected = home.sql(query);
            fs::write(&indexes[0], &damaged).unwrap();
            let output = home.run(&["sql", "--output", "csv", query]);
            assert!(String::from_utf8_lossy(&output.stderr).contains("is damaged, and will be made again"), "{query}");
            assert!(output.stdout.ends_with(format!("\n{expected}\n").as_bytes()) && !indexes[0].exists(), "{query}");
        }
        fs::write(&indexes[0], &damaged).unwrap();
        home.sql("OPTIMIZE TABLE t");
        assert!(fs::read(&indexes[0]).unwrap() == whole[0]);
    }
    fs::remove_dir_all(indexes[0].parent().unwrap()).unwrap();
    check(&home, false);
    let _server = home.serve();
    fs::remove_dir_all(indexes[0].parent().unwrap()).unwrap();
    crate::upkeep::until(|| indexes.iter().all(|index| index.exists()), "upkeep has not made the indexes again");
    check(&home, true);
}

#[test]
fn an_index_lasts_just_as_long_as_its_file_is_in_the_table() {
    let home = two_days();
    home.sql(FILL);
    home.sql("BEGIN; OPTIMIZE TABLE t; ROLLBACK");
    assert_eq!((home.files("t").len(), home.indexes().len()), (4, 0));
    home.sql("OPTIMIZE TABLE t PARTITION (dt = '2026-03-02')");
    assert_eq!((home.files("t").len(), home.indexes().len()), (3, 1));
    home.sql("OPTIMIZE TABLE t; DELETE FROM t WHERE trace = md5('77')");
    assert_eq!((home.files("t").len(), home.indexes().len()), (2, 1));
    assert_eq!(home.sql("SELECT count(*) FROM t WHERE level = 'L1'"), "28798");
    home.sql("DROP TABLE t");
    assert!(home.indexes().is_empty());
}
