"""SQLAlchemy's reflection, and pandas on top of it."""

from collections.abc import Iterator
from datetime import date

import pandas as pd
import pytest
import sqlalchemy as sa

from conftest import Notes, Server
from sample import COLUMNS, FIRST_HIT


@pytest.fixture(scope="module")
def engine(sample: Server) -> Iterator[sa.Engine]:
    engine = sa.create_engine(
        f"postgresql+psycopg://admin@127.0.0.1:{sample.port}/logmill", connect_args={"password": sample.password}
    )
    yield engine
    engine.dispose()


def test_names(engine: sa.Engine) -> None:
    inspector = sa.inspect(engine)
    assert inspector.default_schema_name == "public"
    assert inspector.get_schema_names() == ["information_schema", "lookup", "public", "system"]
    assert inspector.get_table_names() == ["hits"]
    assert inspector.get_table_names("lookup") == ["statuses"]
    assert inspector.get_view_names() == ["errors"]
    assert inspector.get_materialized_view_names() == inspector.get_sequence_names() == []
    assert inspector.has_table("hits") and not inspector.has_table("statuses")


def test_a_reflected_table(engine: sa.Engine) -> None:
    hits = sa.Table("hits", sa.MetaData(), autoload_with=engine)
    types = [(column.name, column.type.compile(engine.dialect).lower().replace(", ", ",")) for column in hits.c]
    assert types == list(COLUMNS.items())
    assert all(column.nullable and column.server_default is None for column in hits.c)
    assert (hits.comment, hits.c.status.comment, hits.c.path.comment) == ("Requests to the site", "HTTP status", None)
    assert not (hits.primary_key.columns or hits.foreign_keys or hits.indexes)
    with engine.connect() as connection:
        assert connection.execute(sa.select(hits).order_by(hits.c.ts).limit(1)).all() == [FIRST_HIT]


def test_a_reflected_view(engine: sa.Engine) -> None:
    metadata = sa.MetaData()
    metadata.reflect(engine, views=True)
    errors = metadata.tables["errors"]
    assert (errors.c.keys(), errors.comment) == (["ts", "path"], "Failed requests")
    with engine.connect() as connection:
        definition = sa.inspect(connection).get_view_definition("errors")
        assert [row.path for row in connection.exec_driver_sql(definition)] == ["/café"]


def test_streamed_results(engine: sa.Engine) -> None:
    with engine.connect().execution_options(stream_results=True, max_row_buffer=2) as connection:
        result = connection.execute(sa.text("SELECT status FROM hits ORDER BY ts"))
        assert result.scalars().all() == [200, 404, 200]


def test_read_sql_table(engine: sa.Engine) -> None:
    frame = pd.read_sql_table("hits", engine).sort_values("ts")
    assert list(frame.columns) == list(COLUMNS)
    assert tuple(frame.iloc[0]) == (*FIRST_HIT[:-1], pd.Timestamp("2026-03-01"))
    assert frame["seconds"].isna().tolist() == [False, False, True]


def test_read_sql_query(engine: sa.Engine) -> None:
    query = sa.text("SELECT dt, count(*), sum(bytes) FROM hits WHERE status >= :least GROUP BY 1 ORDER BY 1")
    assert pd.read_sql_query(query, engine, params={"least": 200}).to_dict("list") == {
        "dt": [date(2026, 3, 1), date(2026, 3, 2)],
        "count": [2, 1],
        "sum": [5_000_000_010, 30],
    }


@pytest.mark.parametrize("method", [None, "multi"])
def test_to_sql_replaces_a_table(engine: sa.Engine, notes: Notes, method: str | None) -> None:
    times = pd.to_datetime(["2026-03-01 10:00Z", "2026-03-02 11:00Z"])
    frame = pd.DataFrame(
        {"id": [1, 2], "ts": times, "Full Name": ["é", None], "share": [0.5, None], "ok": [True, False]}
    )
    frame.to_sql("notes", engine, if_exists="replace", index=False, method=method)
    assert [row[:5] for row in notes()] == [(1, times[0], "é", 0.5, True), (2, times[1], None, None, False)]


def test_to_sql_appends(engine: sa.Engine, notes: Notes) -> None:
    for n in range(2):
        pd.DataFrame({"id": [n], "body": ["a"]}).to_sql("notes", engine, if_exists="append", index=False)
    assert notes() == [(0, "a"), (1, "a")]
