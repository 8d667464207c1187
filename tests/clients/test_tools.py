"""Queries of the shapes that BI tools send, answered by logmill and by a real PostgreSQL.

Blank lines separate the entries of a file in tools/. An entry is a comment, optional markers, and statements that run
on a new connection. The two servers must agree on column names, type OIDs and the bytes of each value, and on the order
of rows if a line starts with ORDER BY. The markers are:

    -- bind: QUERY            The row that this gives on each server supplies the parameters, with their types.
    -- format: binary         Results are binary.
    -- rows: COLUMN ~ REGEX   Compare only these rows. Each server has built-in objects that the other lacks.
    -- columns: A, B          Compare only these columns. What `*` gives depends on PostgreSQL's version.
    -- ignore: A, B           Do not compare these columns' values, which are OIDs, sizes or versions.
    -- expect: JSON           logmill must give these rows. Without this marker, a result must not be empty.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg
import pytest
from psycopg import pq, sql

from conftest import PostgreSQL, Server

SETUP = """
CREATE TABLE requests (ts timestamptz, host text, path text, status integer, bytes bigint, seconds double precision,
    cached boolean, cost numeric(10, 2), detail text, dt date);
CREATE VIEW failures AS SELECT ts, host, status FROM requests WHERE status >= 500 ORDER BY ts LIMIT 1000;
CREATE SCHEMA audit;
CREATE TABLE audit."Deploys" (ts timestamptz, host text, "Release Name" text, dt date);
INSERT INTO audit."Deploys" VALUES ('2026-03-07 09:30:00Z', 'web-0', 'α 1', '2026-03-07'),
    ('2026-03-08 17:00:00.25Z', 'web-1', NULL, '2026-03-08');
COMMENT ON SCHEMA audit IS 'Who changed what';
COMMENT ON TABLE requests IS 'The proxy''s log';
COMMENT ON COLUMN requests.seconds IS 'Time to the last byte';
COMMENT ON VIEW failures IS 'Server errors'
"""

Row = list[bytes | None]


@dataclass
class Answer:
    columns: list[tuple[str, int]]
    rows: list[Row]


@dataclass
class Entry:
    name: str
    markers: dict[str, str]
    statements: list[str]

    def names(self, marker: str) -> list[str]:
        return re.findall(r"[^, ]+", self.markers.get(marker, ""))

    def answers(self, server: Server) -> list[Answer]:
        with server.connect() as connection:
            answers = [(statement, self.run(connection, statement)) for statement in self.statements]
        return [self.comparable(answer, "\nORDER BY" in statement) for statement, answer in answers if answer.columns]

    def run(self, connection: psycopg.Connection, statement: str) -> Answer:
        if statement.startswith("COPY"):
            with connection.cursor() as cursor, cursor.copy(statement) as copy:
                assert cursor.pgresult
                copy.set_types(["bytea"] * cursor.pgresult.nfields)
                return Answer([("", 0)] * cursor.pgresult.nfields, [list(row) for row in copy.rows()])
        parameters = Answer([], [[]])
        if "bind" in self.markers:
            parameters = read(connection.pgconn.exec_(self.markers["bind"].encode()))
        (values,), types = parameters.rows, [oid for _, oid in parameters.columns]
        result_format = pq.Format[self.markers.get("format", "text").upper()]
        return read(connection.pgconn.exec_params(statement.encode(), values, types, result_format=result_format))

    def comparable(self, answer: Answer, ordered: bool) -> Answer:
        names, rows = [name for name, _ in answer.columns], answer.rows
        assert set(self.names("columns") + self.names("ignore")) <= set(names)
        if "rows" in self.markers:
            column, pattern = self.markers["rows"].split(" ~ ")
            rows = [row for row in rows if re.fullmatch(pattern.encode(), row[names.index(column)] or b"")]
        kept = [names.index(name) for name in self.names("columns")] or range(len(names))
        rows = [[row[index] for index in kept if names[index] not in self.names("ignore")] for row in rows]
        return Answer([answer.columns[index] for index in kept], rows if ordered else sorted(rows, key=repr))


def read(result: pq.abc.PGresult) -> Answer:
    assert result.status in (pq.ExecStatus.TUPLES_OK, pq.ExecStatus.COMMAND_OK), result.get_error_message()
    fields = range(result.nfields)
    columns = [((result.fname(field) or b"").decode(), result.ftype(field)) for field in fields]
    return Answer(columns, [[result.get_value(row, field) for field in fields] for row in range(result.ntuples)])


def entries() -> Iterator[Entry]:
    for path in sorted(Path(__file__).with_name("tools").glob("*.sql")):
        for text in path.read_text().strip().split("\n\n"):
            markers = dict(re.findall(r"^-- ([a-z]+): (.*)", text, re.MULTILINE))
            assert set(markers) <= {"bind", "format", "rows", "columns", "ignore", "expect"}, text
            *statements, rest = re.sub(r"^--.*\n", "", text, flags=re.MULTILINE).split(";")
            assert statements and not rest, text
            title = "_".join(re.findall(r"\w+", text.partition("\n")[0].lower())[:6])
            yield Entry(f"{path.stem}-{title}", markers, [statement.strip() for statement in statements])


def request(n: int) -> sql.Composable:
    """One of a series that crosses New York's change to summer time. Its doubles add up exactly in any order."""
    ts = datetime(2026, 2, 27, tzinfo=UTC) + timedelta(minutes=97 * n, milliseconds=125 * n)
    status, size = (200, 200, 304, 404, 200, 503, 200)[n % 7], None if n % 11 == 0 else n * n * 100_003
    detail = json.dumps({"user": {"id": n % 5, "plan": "pro" if n % 3 else "free"}})
    values = [ts.isoformat(), f"web-{n % 3}", f"/Page/{n % 4}", status, size, n % 37 / 16, n % 2 == 0, n / 4, detail]
    return sql.SQL("({}, {})").format(sql.SQL(", ").join(values), ts.date().isoformat())


@pytest.fixture(scope="module")
def servers(shared_server: Server, empty_postgresql: PostgreSQL) -> tuple[Server, Server]:
    insert = sql.SQL("INSERT INTO requests VALUES ") + sql.SQL(", ").join(map(request, range(200)))
    for server in (shared_server, empty_postgresql):
        with server.connect() as connection:
            for statement in [*SETUP.split(";"), insert.as_string()]:
                connection.execute(statement)
    return shared_server, empty_postgresql


@pytest.mark.parametrize("entry", list(entries()), ids=lambda entry: entry.name)
def test_a_tool_gets_postgresqls_answer(servers: tuple[Server, Server], entry: Entry) -> None:
    ours, theirs = map(entry.answers, servers)
    assert theirs
    if "expect" in entry.markers:
        theirs[-1].rows = [[value.encode() for value in row] for row in json.loads(entry.markers["expect"])]
    else:
        assert all(answer.rows for answer in theirs)
    assert ours == theirs
