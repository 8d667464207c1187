"""psqlODBC, the driver behind Excel and many desktop tools, through pyodbc."""

from collections.abc import Iterator
from contextlib import closing

import pyodbc
import pytest

from conftest import Notes, Server
from sample import COLUMNS, FIRST_HIT

# ODBC's timestamps have no zone.
HIT = (FIRST_HIT[0].replace(tzinfo=None), *FIRST_HIT[1:])

pyodbc.pooling = False


@pytest.fixture(params=["UseDeclareFetch=0", "UseDeclareFetch=1;Fetch=7"])
def connection(sample: Server, request: pytest.FixtureRequest) -> Iterator[pyodbc.Connection]:
    address = f"Server=127.0.0.1;Port={sample.port};Database=logmill;UID=admin;PWD={sample.password}"
    options = f"Driver=PostgreSQL Unicode;CommLog=0;BoolsAsChar=0;{request.param}"
    with closing(pyodbc.connect(f"{address};{options}")) as connection:
        yield connection


def test_tables(connection: pyodbc.Connection) -> None:
    tables = [tuple(row)[:4] for row in connection.cursor().tables() if row.table_schem != "system"]
    assert sorted(tables) == [
        ("logmill", "lookup", "statuses", "TABLE"),
        ("logmill", "public", "errors", "VIEW"),
        ("logmill", "public", "hits", "TABLE"),
    ]


def test_columns(connection: pyodbc.Connection) -> None:
    columns = connection.cursor().columns("hits", schema="public").fetchall()
    assert [column.column_name for column in columns] == list(COLUMNS)
    types = "timestamptz text int4 int8 float8 numeric bool timestamp date"
    assert [column.type_name for column in columns] == types.split()
    assert (columns[5].column_size, columns[5].decimal_digits) == (10, 2)
    assert all(column.nullable == pyodbc.SQL_NULLABLE for column in columns)


def test_there_are_no_keys_or_indexes(connection: pyodbc.Connection) -> None:
    cursor = connection.cursor()
    for describe in (cursor.primaryKeys, cursor.foreignKeys, cursor.statistics):
        assert describe("hits", schema="public").fetchall() == []


def test_parameters_and_values(connection: pyodbc.Connection) -> None:
    matches = " AND ".join(f"{column} = ?" for column in COLUMNS)
    assert [tuple(row) for row in connection.execute(f"SELECT * FROM hits WHERE {matches}", HIT)] == [HIT]
    escapes = "SELECT {fn UCASE(path)} FROM hits WHERE path = ? AND dt = {d '2026-03-01'}"
    assert connection.execute(escapes, "/café").fetchval() == "/CAFÉ"


@pytest.mark.parametrize("autocommit", [False, True])
def test_two_open_results(connection: pyodbc.Connection, autocommit: bool) -> None:
    connection.autocommit = autocommit
    query = "SELECT n * {} AS n FROM generate_series(1, 30) AS numbers(n) ORDER BY 1"
    pairs = zip(connection.execute(query.format(1)), connection.execute(query.format(2)), strict=True)
    assert [(left.n, right.n) for left, right in pairs] == [(n, 2 * n) for n in range(1, 31)]


def test_an_error_undoes_only_its_statement(notes: Notes, connection: pyodbc.Connection) -> None:
    connection.cursor().executemany("INSERT INTO notes VALUES (?, ?)", [(1, "é"), (2, None)])
    with pytest.raises(pyodbc.ProgrammingError, match="42P01"):
        connection.execute("SELECT * FROM missing")
    assert notes() == []
    connection.commit()
    assert notes() == [(1, "é"), (2, None)]
