"""A real PostgreSQL, as the judge of the metastore's SQL and of how values are written."""

import random
import re
import struct
from collections.abc import Iterator
from pathlib import Path

import psycopg
import pytest

from conftest import Server

CATALOG_SQL = Path(__file__).parents[2] / "catalog" / "sql"


@pytest.fixture
def judge(empty_postgresql: Server) -> Iterator[psycopg.Connection]:
    with empty_postgresql.connect() as connection:
        yield connection


def test_postgresql_takes_the_metastores_sql(judge: psycopg.Connection) -> None:
    migrations = sorted(CATALOG_SQL.glob("migrations/*.sql"))
    assert migrations
    for migration in migrations:
        judge.execute(re.sub(r"\bBLOB\b", "BYTEA", migration.read_text()))

    *queries, rest = re.sub(r"--.*", "", (CATALOG_SQL / "queries.sql").read_text()).split(";")
    assert queries and not rest.strip()
    refused = []
    for number, query in enumerate(queries):
        try:
            judge.execute(f"PREPARE query_{number} AS {query}")
        except psycopg.Error as error:
            refused.append(f"{query.strip()}\n{error}")
    assert not refused, "\n\n".join(refused)


def test_values_have_the_same_type_and_bytes(judge: psycopg.Connection, server: Server) -> None:
    seeded = random.Random(1)
    doubles = [seeded.uniform(-1, 1) * 10.0 ** seeded.randint(-20, 15) for _ in range(100)]
    doubles += [struct.unpack("d", seeded.randbytes(8))[0] for _ in range(50)]
    decimals = [f"{seeded.randint(-(10**12), 10**12) // 10 ** seeded.randint(0, 12)}.{n * n:06}" for n in range(50)]
    literals = {
        "boolean": ["true", "false"],
        "smallint": ["-32768"],
        "integer": ["2147483647"],
        "bigint": ["-9223372036854775808"],
        "real": ["0.1", "123456", "1234567", "0.0001", "0.00001", "3e38"],
        "double precision": ["0", "1e14", "1e15", "NaN", "-Infinity", *map(repr, doubles)],
        "numeric(30, 6)": ["0", "0.000001", "10000", *decimals],
        "date": ["0001-01-01", "1999-12-31", "9999-12-31"],
        "time": ["00:00:00", "23:59:59.999999"],
        "timestamp": ["1969-12-31 23:59:59.5", "2024-02-29 00:00:00"],
        "timestamptz": ["2024-01-02 03:04:05.25+02"],
        "interval": ["0 seconds", "14 months 1 day", "-1 days 3 hours", "100 hours", "-1.5 seconds"],
    }
    expressions = [f"'{text}'::{type_name}" for type_name, texts in literals.items() for text in texts]
    expressions += ["ARRAY['a', '', 'null', 'b c', '\"\\', NULL]", "ARRAY[1::bigint, NULL]", "decode('00ff', 'hex')"]

    def sent(connection: psycopg.Connection, expression: str, binary: bool) -> tuple[int, bytes | None]:
        result = connection.execute(f"SELECT {expression}", binary=binary).pgresult
        assert result
        return result.ftype(0), result.get_value(0, 0)

    with server.connect() as logmill:
        for expression in expressions:
            for binary in (False, True):
                assert sent(logmill, expression, binary) == sent(judge, expression, binary), expression
