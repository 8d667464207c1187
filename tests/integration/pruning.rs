//! What a query does not read, as `EXPLAIN ANALYZE` shows it.

use crate::home::Home;

#[test]
fn partitions_files_and_row_groups_are_pruned() {
    let home = Home::new();
    home.sql(
        "CREATE TABLE t (ts timestamptz, n bigint, note text);
         INSERT INTO t SELECT to_timestamp(1772323200 + value / 4), value, 'a' FROM generate_series(0, 299999) AS value;
         INSERT INTO t VALUES ('2026-03-01 23:00:00', -1, 'b'), ('2026-03-02 10:00:00', -2, 'c'), (NULL, -3, 'd')",
    );
    let check = |filter: &str, sum: &str, expected: &[&str]| {
        let query = format!("SELECT sum(n) FROM t WHERE {filter}");
        assert_eq!(home.sql(&query), sum, "{filter}");
        let plan = home.sql(&format!("EXPLAIN ANALYZE {query}"));
        expected.iter().for_each(|part| assert!(plan.contains(part), "{filter}: no {part} in {plan}"));
    };
    let one_partition = "partitions_pruned=2";
    check("dt = '2026-03-02'", "-2", &[one_partition, "totals=[numeric(n@1)]"]);
    check("ts >= '2026-03-02'", "-2", &[one_partition]);
    check("ts BETWEEN timestamptz '2026-03-02' AND timestamp '2026-03-03'", "-2", &[one_partition]);
    check("ts > now() - interval '100 years' AND ts > '2026-03-02T00:00:00+00:00'", "-2", &[one_partition]);
    check("ts > now() + interval '100 years'", "", &["partitions_pruned=3"]);
    // A function of the time prunes as the time does.
    check("ts::date = '2026-03-02'", "-2", &[one_partition]);
    check("date_trunc('day', ts) IN ('2026-03-02', '2026-03-05')", "-2", &[one_partition]);
    check("extract(epoch FROM ts) BETWEEN 1772409600 AND 1772495999", "-2", &[one_partition]);
    check("floor(extract(epoch FROM ts) / 300) * 300 >= 1772409600", "-2", &[one_partition]);
    check("timestamptz '2026-03-03' - ts < interval '1 day'", "-2", &[one_partition]);
    check("(ts AT TIME ZONE 'America/New_York')::date > '2026-03-01'", "-2", &[one_partition]);
    check("dt + 1 = '2026-03-03'", "-2", &[one_partition]);
    check("ts + interval '1 hour' < '2026-03-01 01:00:01'", "6", &["blocks_pruned=1, blocks_read=1"]);
    let in_tokyo =
        home.sql("SET TIME ZONE 'Asia/Tokyo'; EXPLAIN ANALYZE SELECT sum(n) FROM t WHERE ts::date = '2026-03-01'");
    assert!(in_tokyo.contains(one_partition) && in_tokyo.contains("files_pruned=1"), "{in_tokyo}");
    check("ts IS NULL", "-3", &[one_partition]);
    check("dt IS NULL", "-3", &[one_partition]);
    check("note = 'b'", "-1", &["partitions_pruned=0", "files_pruned=3"]);
    check("ts < '2026-03-01 00:00:01'", "6", &["files_pruned=1", "blocks_pruned=1, blocks_read=1"]);
}
