"""psycopg 3, which uses the extended protocol and declares the types of its parameters."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import islice
from pathlib import Path

import psycopg
import pytest
from psycopg import Connection, errors
from psycopg.pq import TransactionStatus
from psycopg.types.json import Json, Jsonb

from conftest import Notes, Server
from sample import COLUMNS, ENDLESS_QUERY, FIRST_HIT
from values import VALUES

INSERT = "INSERT INTO notes VALUES (%s, %s)"

both_formats = pytest.mark.parametrize("binary", [False, True], ids=["text", "binary"])


@pytest.fixture
def connection(sample: Server) -> Iterator[Connection]:
    with sample.connect() as connection:
        yield connection


@both_formats
@pytest.mark.parametrize(("type_name", "text", "value"), VALUES, ids=[case[0] for case in VALUES])
def test_a_type(connection: Connection, type_name: str, text: str, value: object, binary: bool) -> None:
    literal, parameter = f"'{text}'::{type_name}", "%b" if binary else "%t"
    if isinstance(value, list):
        # psycopg gives a list the narrowest type that fits, or none.
        parameter += f"::{type_name}"
    cursor = connection.execute(f"SELECT {literal}, {parameter}, NULL::{type_name}", [value], binary=binary)
    assert cursor.fetchall() == [(value, value, None)]
    assert cursor.description[0].type_code == cursor.description[2].type_code
    assert connection.execute(f"SELECT {literal} = {parameter}", [value]).fetchall() == [(True,)]


@pytest.mark.parametrize("placeholder", ["%t", "%b"])
def test_parameters_that_are_null_or_wider_than_bigint(connection: Connection, placeholder: str) -> None:
    assert connection.execute(f"SELECT {placeholder}, {placeholder}", [None, 10**30]).fetchall() == [(None, 10**30)]


@both_formats
@pytest.mark.parametrize("wrapper", [Json, Jsonb])
def test_json(connection: Connection, wrapper: type[Json | Jsonb], binary: bool) -> None:
    document, placeholder = {"user": {"name": "é"}, "tags": [1, None, True]}, "%(j)b" if binary else "%(j)t"
    query = f"SELECT {placeholder}, {placeholder} -> 'tags', {placeholder} -> 'user' ->> 'name'"
    rows = connection.execute(query, {"j": wrapper(document)}, binary=binary).fetchall()
    assert rows == [(document, [1, None, True], "é")]


@both_formats
def test_stored_values(connection: Connection, binary: bool) -> None:
    matches = " AND ".join(f"{column} = %s" for column in COLUMNS)
    cursor = connection.execute(f"SELECT * FROM hits WHERE {matches}", FIRST_HIT, binary=binary)
    assert cursor.fetchall() == [FIRST_HIT]
    assert [column.name for column in cursor.description] == list(COLUMNS)
    types = "timestamptz text int4 int8 float8 numeric(10,2) bool timestamp date"
    assert [column.type_display for column in cursor.description] == types.split()


def test_loading_reports_with_a_notice(server: Server, access_log: Path) -> None:
    notices: list[str | None] = []
    with server.connect() as connection:
        connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        assert connection.execute(f"COPY INTO access FROM '{access_log}'").rowcount == 3000
    assert notices


def test_notices(connection: Connection) -> None:
    notices: list[tuple[str | None, str | None]] = []
    connection.add_notice_handler(lambda notice: notices.append((notice.severity, notice.sqlstate)))
    for statement in ["DROP TABLE IF EXISTS missing", "COMMIT", "SET client_min_messages = error", "COMMIT"]:
        connection.execute(statement)
    assert notices == [("NOTICE", "00000"), ("WARNING", "25P01")]


@pytest.mark.parametrize(
    ("statement", "sqlstate"),
    [
        ("SELEC 1", "42601"),
        ("SELECT * FROM missing", "42P01"),
        ("SELECT missing FROM hits", "42703"),
        ("SELECT missing(1)", "42883"),
        ("SELECT path, count(*) FROM hits", "42803"),
        ("SELECT status FROM hits, lookup.statuses", "42702"),
        ("SELECT status / 0 FROM hits", "22012"),
        ("SELECT path::integer FROM hits", "22P02"),
        ("SELECT bytes::integer FROM hits", "22003"),
        ("CREATE TABLE hits (n integer)", "42P07"),
        ("CREATE TABLE missing.t (n integer)", "3F000"),
        ("SET missing = 1", "42704"),
        ("FETCH missing", "34000"),
    ],
)
def test_sqlstates(connection: Connection, statement: str, sqlstate: str) -> None:
    with pytest.raises(psycopg.Error) as raised:
        connection.execute(statement)
    assert raised.value.sqlstate == sqlstate


def test_commit_and_rollback(notes: Notes, connection: Connection) -> None:
    connection.autocommit = False
    connection.execute(INSERT, [1, "kept"])
    assert connection.info.transaction_status == TransactionStatus.INTRANS
    assert connection.execute("SELECT * FROM notes").fetchall() == [(1, "kept")]
    assert notes() == []
    connection.commit()
    connection.execute(INSERT, [2, "lost"])
    connection.execute("CREATE TABLE lost AS SELECT * FROM notes")
    connection.rollback()
    assert notes() == [(1, "kept")]
    assert connection.execute("SELECT to_regclass('lost')").fetchall() == [(None,)]


def test_a_failed_transaction_lasts_until_rollback(connection: Connection) -> None:
    connection.autocommit = False
    with pytest.raises(errors.UndefinedTable):
        connection.execute("SELECT * FROM missing WHERE n = %s", [1])
    with pytest.raises(errors.InFailedSqlTransaction):
        connection.execute("SELECT 1")
    connection.rollback()
    assert connection.execute("SELECT 1").fetchall() == [(1,)]


def test_nested_blocks(notes: Notes, connection: Connection) -> None:
    with connection.transaction():
        connection.execute(INSERT, [1, "outer"])
        with pytest.raises(errors.DivisionByZero), connection.transaction():
            connection.execute(INSERT, [2, "lost"])
            connection.execute("SELECT 1 / 0")
        with connection.transaction():
            connection.execute(INSERT, [3, "inner"])
        assert notes() == []
    assert notes() == [(1, "outer"), (3, "inner")]


def test_executemany(notes: Notes, connection: Connection) -> None:
    rows, cursor = [(n, f"note {n}" if n else None) for n in range(20)], connection.cursor()
    cursor.executemany(INSERT, rows)
    assert cursor.rowcount == 20
    assert notes() == rows


def test_a_pipeline_is_one_transaction_until_its_sync(notes: Notes, connection: Connection) -> None:
    with pytest.raises(errors.DivisionByZero), connection.pipeline():
        connection.execute(INSERT, [1, "lost"])
        connection.execute("SELECT 1 / %s", [0])
    assert notes() == []
    with connection.pipeline():
        cursors = [connection.execute("SELECT %s + 1", [n]) for n in range(20)]
    assert [cursor.fetchall() for cursor in cursors] == [[(n + 1,)] for n in range(20)]


def test_a_prepared_statement_sees_new_rows_and_can_be_evicted(notes: Notes, connection: Connection) -> None:
    connection.prepared_max = 2
    query = "SELECT count(*) FROM notes WHERE id = ANY(%s)"
    for n in range(3):
        assert connection.execute(query, [[0, 1]], prepare=True).fetchall() == [(n,)]
        connection.execute(INSERT, [n, "a"])
    for n in range(5):
        assert connection.execute(f"SELECT {n}", prepare=True).fetchall() == [(n,)]


@both_formats
def test_a_named_cursor(connection: Connection, binary: bool) -> None:
    with connection.transaction(), connection.cursor("some numbers", binary=binary) as cursor:
        cursor.execute("SELECT n FROM generate_series(1, %s) AS numbers(n) ORDER BY n", [250])
        assert cursor.fetchmany(2) == [(1,), (2,)]
        cursor.scroll(8)
        assert list(cursor) == [(n,) for n in range(11, 251)]


def test_only_a_cursor_with_hold_outlives_its_transaction(notes: Notes, connection: Connection) -> None:
    connection.cursor().executemany(INSERT, [(1, "a"), (2, "b")])
    with connection.cursor("held", withhold=True) as held, connection.cursor("plain") as plain:
        with connection.transaction():
            for cursor in (held, plain):
                assert cursor.execute("SELECT id FROM notes ORDER BY id").fetchone() == (1,)
        connection.execute(INSERT, [3, "too late"])
        assert held.fetchall() == [(2,)]
        with pytest.raises(errors.InvalidCursorName):
            plain.fetchone()


@pytest.mark.parametrize("format_name", ["text", "csv", "binary"])
def test_copy_out_and_in(connection: Connection, format_name: str) -> None:
    columns = ", ".join(list(COLUMNS)[:-1])
    declared = ", ".join(map(" ".join, list(COLUMNS.items())[:-1]))
    with connection.transaction(force_rollback=True), connection.cursor() as cursor:
        with cursor.copy(f"COPY hits ({columns}) TO STDOUT (FORMAT {format_name})") as copy:
            content = b"".join(copy)
        cursor.execute(f"CREATE TABLE copied ({declared})")
        with cursor.copy(f"COPY copied ({columns}) FROM STDIN (FORMAT {format_name})") as copy:
            # Messages need not end where rows, or even characters, do.
            for byte in content:
                copy.write(bytes([byte]))
        assert cursor.rowcount == 3
        copied = cursor.execute(f"SELECT {columns} FROM copied ORDER BY ts").fetchall()
        assert copied == cursor.execute(f"SELECT {columns} FROM hits ORDER BY ts").fetchall()


@pytest.mark.parametrize("format_name", ["text", "binary"])
def test_copy_of_rows_that_the_driver_encodes(connection: Connection, format_name: str) -> None:
    rows = [(FIRST_HIT[0], "a\tb\\\n", Decimal("-0.05")), (datetime(2026, 3, 2, tzinfo=UTC), None, None)]
    types = ["timestamptz", "text", "numeric"]
    with connection.transaction(force_rollback=True), connection.cursor() as cursor:
        cursor.execute("CREATE TABLE copied (ts timestamptz, path text, cost numeric(10, 2))")
        with cursor.copy(f"COPY copied FROM STDIN (FORMAT {format_name})") as copy:
            copy.set_types(types)
            for row in rows:
                copy.write_row(row)
        query = "SELECT ts, path, cost FROM copied ORDER BY ts"
        with cursor.copy(f"COPY ({query}) TO STDOUT (FORMAT {format_name})") as copy:
            copy.set_types(types)
            assert list(copy.rows()) == rows


def test_a_failed_copy_adds_nothing(notes: Notes, connection: Connection) -> None:
    with pytest.raises(errors.InvalidTextRepresentation), connection.cursor().copy("COPY notes FROM STDIN") as copy:
        copy.write("1\ta\ntwo\tb\n")
    with pytest.raises(InterruptedError), connection.cursor().copy("COPY notes FROM STDIN") as copy:
        copy.write("1\ta\n")
        raise InterruptedError
    assert notes() == []
    assert connection.execute("SELECT 1").fetchall() == [(1,)]


def test_an_endless_result_streams(connection: Connection) -> None:
    rows = connection.cursor().stream("SELECT n FROM generate_series(1, 1000000000000000) AS numbers(n)")
    assert list(islice(rows, 3)) == [(1,), (2,), (3,)]
    rows.close()
    assert connection.execute("SELECT 1").fetchall() == [(1,)]


def test_cancel(connection: Connection) -> None:
    with ThreadPoolExecutor() as pool:
        query = pool.submit(connection.execute, ENDLESS_QUERY)
        # A request that arrives before the query does has no effect.
        while wait([query], timeout=0.2).not_done:
            connection.cancel_safe()
    assert isinstance(query.exception(), errors.QueryCanceled)
    assert connection.execute("SELECT 1").fetchall() == [(1,)]


@both_formats
def test_a_session_time_zone(sample: Server, binary: bool) -> None:
    query = "SELECT ts, ts::date AS day FROM hits WHERE ts >= '2026-03-02' ORDER BY ts LIMIT 1"
    with sample.connect(options="-c TimeZone=Asia/Kolkata") as connection:
        [(moment, day)] = connection.execute(query, binary=binary)
        assert (moment.isoformat(), day) == ("2026-03-02T05:00:00+05:30", date(2026, 3, 2))
        with connection.transaction(force_rollback=True):
            connection.execute("SET TIME ZONE 'America/New_York'")
            assert connection.info.parameter_status("TimeZone") == "America/New_York"
            assert connection.execute(query, binary=binary).fetchall() == []
        assert connection.info.parameter_status("TimeZone") == "Asia/Kolkata"
