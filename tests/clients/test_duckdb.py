"""A table's folder is plain Parquet that holds exactly its live rows, so DuckDB gets logmill's answers from it."""

import json
from pathlib import Path

import duckdb

from conftest import Home


def agreed_rows(home: Home, table: str, sql: str) -> list[tuple[object, ...]]:
    files = str(home.path / "warehouse" / "public" / table / "*" / "*.parquet")
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as duck:
        duck.read_parquet(files, hive_partitioning=True, union_by_name=True).create_view(table)
        rows = duck.execute(sql).fetchall()
    assert rows == home.rows(sql)
    return rows


def test_an_access_log(home: Home, access_log: Path) -> None:
    home.run("ingest", "access", access_log)
    totals = "SELECT count(*) AS n, sum(bytes) AS b FROM access"
    assert agreed_rows(home, "access", totals) == [(3000, 4498500)]
    every_row = """
        SELECT CAST(dt AS text) AS d, CAST(extract(epoch FROM ts) AS bigint) AS t, remote_addr, path, status, bytes
        FROM access ORDER BY bytes
    """
    assert len(agreed_rows(home, "access", every_row)) == 3000


def test_new_columns_and_an_overwrite(home: Home, tmp_path: Path) -> None:
    def load(name: str, record: dict[str, object], *flags: str) -> None:
        (tmp_path / name).write_text(json.dumps(record) + "\n")
        home.run("ingest", "app", tmp_path / name, *flags)

    load("1.log", {"ts": "2026-03-01T10:00:00Z", "n": 1})
    load("2.log", {"ts": "2026-03-02T10:00:00Z", "n": 2, "user": {"id": "é"}, "ok": True, "share": 0.5})
    sql = "SELECT n, user_id, ok, share FROM app ORDER BY n"
    assert agreed_rows(home, "app", sql) == [(1, None, None, None), (2, "é", True, 0.5)]

    load("1.log", {"ts": "2026-03-03T10:00:00Z", "n": 3}, "--overwrite")
    assert agreed_rows(home, "app", sql) == [(2, "é", True, 0.5), (3, None, None, None)]
