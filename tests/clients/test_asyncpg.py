"""asyncpg, which asks the server for the types of parameters and sends and reads only binary values."""

import io
from collections.abc import AsyncIterator
from typing import Any

import asyncpg
import pytest
from asyncpg import Connection

from conftest import Notes, Server
from sample import COLUMNS, ENDLESS_QUERY, FIRST_HIT
from values import VALUES

pytestmark = pytest.mark.anyio


def address(server: Server) -> dict[str, Any]:
    return {"dsn": f"postgresql://admin@127.0.0.1:{server.port}/logmill", "password": server.password}


@pytest.fixture
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture
async def connection(sample: Server) -> AsyncIterator[Connection]:
    connection = await asyncpg.connect(**address(sample))
    yield connection
    await connection.close()


async def test_types(connection: Connection) -> None:
    for type_name, text, value in [*VALUES, ("json", "[1,2]", "[1,2]"), ("jsonb", '{"a":1}', '{"a": 1}')]:
        row = await connection.fetchrow(f"SELECT '{text}'::{type_name}, $1::{type_name}", value)
        assert tuple(row) == (value, value), type_name


async def test_parameters_take_the_types_of_columns(connection: Connection) -> None:
    matches = " AND ".join(f"{column} = ${n}" for n, column in enumerate(COLUMNS, 1))
    statement = await connection.prepare(f"SELECT * FROM hits WHERE {matches} LIMIT $10")
    types = "timestamptz text int4 int8 float8 numeric bool timestamp date int8"
    assert [parameter.name for parameter in statement.get_parameters()] == types.split()
    assert [tuple(row) for row in await statement.fetch(*FIRST_HIT, 5)] == [FIRST_HIT]


async def test_arrays(connection: Connection) -> None:
    query = "SELECT array_agg(path ORDER BY ts) FROM hits WHERE status = ANY($1) AND path <> ALL($2)"
    assert await connection.fetchval(query, [200, 404], ["/cart"]) == ["/", "/café", "/"]


async def test_cursors_interleave(connection: Connection) -> None:
    query = "SELECT n FROM generate_series(1, $1::integer) AS numbers(n) ORDER BY n"
    async with connection.transaction():
        cursor = await connection.cursor(query, 100)
        assert await cursor.forward(10) == 10
        assert [row["n"] async for row in connection.cursor(query, 20, prefetch=7)] == list(range(1, 21))
        assert [row["n"] for row in await cursor.fetch(2)] == [11, 12]


async def test_copy(notes: Notes, connection: Connection) -> None:
    assert await connection.copy_records_to_table("notes", records=[(1, "é"), (2, None)]) == "COPY 2"
    assert (
        await connection.copy_to_table("notes", source=io.BytesIO(b"3;a,b\n"), format="csv", delimiter=";") == "COPY 1"
    )
    assert notes() == [(1, "é"), (2, None), (3, "a,b")]
    output = io.BytesIO()
    query = "SELECT * FROM notes WHERE id > $1 ORDER BY id"
    assert await connection.copy_from_query(query, 1, output=output, format="csv", header=True) == "COPY 2"
    assert output.getvalue() == b'id,body\n2,\n3,"a,b"\n'


async def test_executemany_is_atomic(notes: Notes, connection: Connection) -> None:
    insert = "INSERT INTO notes VALUES (6 / $1, $2)"
    with pytest.raises(asyncpg.DivisionByZeroError):
        await connection.executemany(insert, [(1, "a"), (0, "b"), (2, "c")])
    assert notes() == []
    await connection.executemany(insert, [(1, "a"), (2, "c")])
    assert notes() == [(3, "c"), (6, "a")]


async def test_a_timeout_cancels_the_query(connection: Connection) -> None:
    with pytest.raises(TimeoutError):
        await connection.fetchval(ENDLESS_QUERY, timeout=1)
    assert await connection.fetchval("SELECT 1") == 1


async def test_a_pool_resets_its_connection(sample: Server) -> None:
    async with asyncpg.create_pool(**address(sample), min_size=1, max_size=1) as pool:
        async with pool.acquire() as connection:
            pid = connection.get_server_pid()
            await connection.execute("SET search_path = lookup; DECLARE held CURSOR WITH HOLD FOR SELECT 1")
            assert await connection.fetchval("SELECT count(*) FROM statuses") == 2
        assert tuple(await pool.fetchrow("SELECT pg_backend_pid(), current_schema()")) == (pid, "public")
        with pytest.raises(asyncpg.InvalidCursorNameError):
            await pool.execute("FETCH held")
