"""psycopg 3, which uses the extended protocol and declares the types of its parameters."""

import threading
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import islice
from pathlib import Path

import psycopg
import pytest
from psycopg.pq import TransactionStatus

from conftest import Server

MOMENT = datetime(2024, 1, 2, 3, 4, 5, 250000)


@pytest.fixture
def connection(server: Server) -> Iterator[psycopg.Connection]:
    with psycopg.connect(server.conninfo, password=server.password, autocommit=True) as connection:
        yield connection


@pytest.mark.parametrize("binary", [False, True])
def test_values(connection: psycopg.Connection, binary: bool) -> None:
    cases = {
        "true": True,
        "-2::smallint": -2,
        "9007199254740993::bigint": 9007199254740993,
        "'1e-7'::double precision": 1e-7,
        "'-12345.670'::numeric(12, 3)": Decimal("-12345.670"),
        "'é'": "é",
        "NULL": None,
        "decode('00ff', 'hex')": b"\x00\xff",
        "DATE '1999-12-31'": date(1999, 12, 31),
        "TIME '03:04:05.25'": time(3, 4, 5, 250000),
        "TIMESTAMP '2024-01-02 03:04:05.25'": MOMENT,
        "'2024-01-02 05:04:05.25+02'::timestamptz": MOMENT.replace(tzinfo=UTC),
        "INTERVAL '1 day 2 hours'": timedelta(days=1, hours=2),
        "ARRAY['a b', NULL, '\"']": ["a b", None, '"'],
    }
    for sql, expected in cases.items():
        assert connection.execute(f"SELECT {sql}", binary=binary).fetchall() == [(expected,)], sql


@pytest.mark.parametrize("placeholder", ["%t", "%b"])
def test_parameters(connection: psycopg.Connection, placeholder: str) -> None:
    numbers = [7, 2**40, 10**30, 0.1, Decimal("-12.5"), Decimal("0.1234567890123456789012")]
    for value in [*numbers, True, "it's", None, MOMENT.date(), MOMENT, MOMENT.replace(tzinfo=UTC)]:
        assert connection.execute(f"SELECT {placeholder} AS v", [value]).fetchall() == [(value,)]


def test_loading_and_a_prepared_query(connection: psycopg.Connection, access_log: Path) -> None:
    notices: list[str | None] = []
    connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    assert connection.execute(f"COPY INTO access FROM '{access_log}'").rowcount == 3000
    assert notices

    sql = "SELECT count(*) FROM access WHERE status = %s AND method = %s AND ts >= %s"
    for status, count in [(404, 100), (200, 900)]:
        parameters = [status, "GET", datetime(2026, 3, 3, tzinfo=UTC)]
        assert connection.execute(sql, parameters, prepare=True).fetchall() == [(count,)]


def test_a_failed_transaction_lasts_until_rollback(connection: psycopg.Connection) -> None:
    connection.autocommit = False
    connection.execute("SELECT 1")
    assert connection.info.transaction_status == TransactionStatus.INTRANS
    with pytest.raises(psycopg.errors.UndefinedTable):
        connection.execute("SELECT * FROM missing WHERE n = %s", [1])
    with pytest.raises(psycopg.errors.InFailedSqlTransaction):
        connection.execute("SELECT 1")
    connection.rollback()
    assert connection.execute("SELECT 1").fetchall() == [(1,)]


def test_a_pipeline(connection: psycopg.Connection) -> None:
    with connection.pipeline():
        cursors = [connection.execute("SELECT %s + 1", [n]) for n in range(20)]
    assert [cursor.fetchall() for cursor in cursors] == [[(n + 1,)] for n in range(20)]


def test_streaming_and_cancelling(connection: psycopg.Connection) -> None:
    endless = "FROM generate_series(1, 1000000000000000) AS numbers(n)"
    rows = connection.cursor().stream(f"SELECT n {endless}")
    assert list(islice(rows, 3)) == [(1,), (2,), (3,)]
    rows.close()

    threading.Timer(1, connection.cancel).start()
    with pytest.raises(psycopg.errors.QueryCanceled):
        connection.execute(f"SELECT max(n % 7) {endless}")
    assert connection.execute("SELECT 1").fetchall() == [(1,)]
