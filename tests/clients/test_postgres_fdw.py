"""postgres_fdw: a real PostgreSQL that reads logmill's tables as its own."""

from collections.abc import Iterator

import pytest
from psycopg import Connection, sql

from conftest import Server
from sample import COLUMNS, FIRST_HIT


@pytest.fixture(scope="module")
def local(empty_postgresql: Server, sample: Server) -> Iterator[Connection]:
    setup = """
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER logmill FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '127.0.0.1', port {}, dbname 'logmill', fetch_size '2');
        CREATE USER MAPPING FOR admin SERVER logmill OPTIONS (user 'admin', password {});
        IMPORT FOREIGN SCHEMA public FROM SERVER logmill INTO public;
        IMPORT FOREIGN SCHEMA lookup LIMIT TO (statuses) FROM SERVER logmill INTO public;
        -- With no statistics, the planner would rather join here.
        SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_nestloop = off;
    """
    with empty_postgresql.connect() as connection:
        connection.execute(sql.SQL(setup).format(str(sample.port), sample.password))
        yield connection


def test_the_imported_tables(local: Connection) -> None:
    tables = local.execute("SELECT ftrelid::regclass::text FROM pg_foreign_table ORDER BY 1").fetchall()
    assert tables == [("errors",), ("hits",), ("statuses",)]
    columns = """
        SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
        WHERE attrelid = 'hits'::regclass AND attnum > 0 ORDER BY attnum
    """
    assert local.execute(columns).fetchall() == list(COLUMNS.items())
    assert local.execute("SELECT path FROM errors").fetchall() == [("/café",)]


@pytest.mark.parametrize(
    ("query", "pushed", "rows"),
    [
        (
            "SELECT * FROM hits WHERE ts < '2026-03-01 12:00Z' AND path LIKE '/%' AND status IN (200, 301)",
            "~~",
            [FIRST_HIT],
        ),
        (
            "SELECT meaning, bytes FROM hits JOIN statuses USING (status) WHERE bytes < 100",
            "INNER JOIN",
            [("Not Found", 10), ("OK", 30)],
        ),
        (
            "SELECT status, count(*), sum(bytes) FROM hits GROUP BY status HAVING max(cost) > 0.01",
            "GROUP BY",
            [(200, 2, 5_000_000_030), (404, 1, 10)],
        ),
    ],
    ids=["filter", "join", "aggregate"],
)
def test_pushed_down(local: Connection, query: str, pushed: str, rows: list[tuple[object, ...]]) -> None:
    [([explained],)] = local.execute(f"EXPLAIN (VERBOSE, FORMAT json) {query}")
    assert pushed in explained["Plan"]["Remote SQL"]
    assert sorted(local.execute(query)) == rows


def test_a_scan_that_restarts_with_a_parameter(local: Connection) -> None:
    query = "SELECT (SELECT count(*) FROM hits WHERE status = code) FROM unnest(ARRAY[200, 404, 500]) AS code"
    assert local.execute(query).fetchall() == [(2,), (1,), (0,)]
