"""DuckDB, storing either zstd Parquet or a table of its own.

It is told that all times are in UTC. Its TIMESTAMP is faster than TIMESTAMPTZ, which goes through ICU.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from harness.corpus import Corpus
from harness.engines.base import Engine, Execute, Load, folder_bytes, literal
from harness.schema import APP, Table, Type

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

TYPES = {
    Type.TIME: "TIMESTAMP",
    Type.TEXT: "VARCHAR",
    Type.INTEGER: "BIGINT",
    Type.DECIMAL: "DOUBLE",
    Type.BOOLEAN: "BOOLEAN",
}
UNORDERED = "SET preserve_insertion_order = false"
ORDERED = "SET preserve_insertion_order = true"
# A setting, and further options for COPY.
PARQUET_METHODS = {
    "any order, zstd 1": (UNORDERED, ", COMPRESSION_LEVEL 1"),
    "any order, zstd 1, a file per thread": (UNORDERED, ", COMPRESSION_LEVEL 1, PER_THREAD_OUTPUT"),
    "any order": (UNORDERED, ""),
    "input order": (ORDERED, ""),
}
TABLE_METHODS = {"any order": UNORDERED, "input order": ORDERED}


class DuckDb(Engine):
    byte_length = "strlen"

    def version(self) -> str:
        import duckdb

        return duckdb.__version__

    def load_for_queries(self, corpus: Corpus, folder: Path) -> None:
        # Input order keeps each row group's time range narrow.
        self.load(corpus, folder, "input order")


class DuckDbParquet(DuckDb):
    title = "DuckDB Parquet"
    methods = tuple(PARQUET_METHODS)

    def load(self, corpus: Corpus, folder: Path, method: str) -> Load:
        setting, options = PARQUET_METHODS[method]
        with _open(":memory:", folder) as database:
            database.execute(setting)
            target = literal(folder / "data")
            start = time.perf_counter()
            database.execute(f"COPY ({_select(corpus)}) TO {target} (FORMAT parquet, COMPRESSION zstd{options})")
            seconds = time.perf_counter() - start
        return Load(seconds, folder_bytes(folder))

    @contextmanager
    def connect(self, table: Table, folder: Path) -> Iterator[Execute]:
        data = folder / "data"
        files = literal(data / "*.parquet" if data.is_dir() else data)
        with _open(":memory:", folder) as database:
            database.execute("SET parquet_metadata_cache = true")
            database.execute(f"CREATE VIEW {table.name} AS FROM read_parquet({files})")
            yield lambda sql: database.execute(sql).fetchall()


class DuckDbTable(DuckDb):
    title = "DuckDB table"
    methods = tuple(TABLE_METHODS)

    def load(self, corpus: Corpus, folder: Path, method: str) -> Load:
        with _open(folder / "logs.duckdb", folder) as database:
            database.execute(TABLE_METHODS[method])
            start = time.perf_counter()
            database.execute(f"CREATE TABLE {corpus.case.table.name} AS {_select(corpus)}")
            seconds = time.perf_counter() - start
        return Load(seconds, folder_bytes(folder))

    @contextmanager
    def connect(self, table: Table, folder: Path) -> Iterator[Execute]:
        with _open(folder / "logs.duckdb", folder) as database:
            yield lambda sql: database.execute(sql).fetchall()


def _open(database: str | Path, folder: Path) -> "DuckDBPyConnection":
    import duckdb

    connection = duckdb.connect(
        database, config={"autoinstall_known_extensions": False, "temp_directory": str(folder / "spill")}
    )
    connection.execute("SET enable_progress_bar = false")
    return connection


def _select(corpus: Corpus) -> str:
    return _select_app(corpus) if corpus.case.table == APP else _select_access(corpus)


def _select_app(corpus: Corpus) -> str:
    fields = {column.key: TYPES[column.type] for column in APP.columns if column.parent is None}
    for parent in {column.parent for column in APP.columns if column.parent}:
        members = (f'"{column.key}" {TYPES[column.type]}' for column in APP.columns if column.parent == parent)
        fields[parent] = f"STRUCT({', '.join(members)})"
    selected = ", ".join(
        f'"{column.parent}"."{column.key}" AS {column.name}' if column.parent else f'"{column.name}"'
        for column in APP.columns
    )
    return f"SELECT {selected} FROM read_json({literal(corpus.glob)}, format = 'newline_delimited', columns = {fields})"


def _select_access(corpus: Corpus) -> str:
    # As blank-separated CSV, which is about three times faster than a regular expression.
    return f"""
        SELECT remote_addr, remote_user, ts, parts[1] AS method, parts[2] AS path, parts[3] AS protocol,
               status, bytes, referer, user_agent
        FROM (
            SELECT *, string_split(request, ' ') AS parts
            FROM read_csv(
                {literal(corpus.glob)}, auto_detect = false, header = false, delim = ' ', quote = '"', escape = '"',
                nullstr = '-', timestampformat = '[%d/%b/%Y:%H:%M:%S',
                columns = {{
                    'remote_addr': 'VARCHAR', 'ident': 'VARCHAR', 'remote_user': 'VARCHAR', 'ts': 'TIMESTAMP',
                    'zone': 'VARCHAR', 'request': 'VARCHAR', 'status': 'BIGINT', 'bytes': 'BIGINT',
                    'referer': 'VARCHAR', 'user_agent': 'VARCHAR'
                }}
            )
        )"""
