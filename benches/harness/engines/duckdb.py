"""DuckDB, storing either zstd Parquet or a table of its own.

It is told that all times are in UTC. Its TIMESTAMP is faster than TIMESTAMPTZ, which goes through ICU.
"""

import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from harness.corpus import START, Corpus
from harness.engines.base import Engine, Execute, Load, Preparation, folder_bytes, literal
from harness.schema import ACCESS, APP, CRI, CSV, LOGFMT, MULTILINE, SYSLOG, Table, Type

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

TYPES = {
    Type.TIME: "TIMESTAMP",
    Type.MICROSECOND_TIME: "TIMESTAMP",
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

    def load_for_queries(self, corpus: Corpus, folder: Path) -> Preparation:
        # Input order keeps each row group's time range narrow.
        load = self.load(corpus, folder, "input order")
        return Preparation(load.seconds, load.stored_bytes)


class DuckDbParquet(DuckDb):
    title = "DuckDB Parquet"
    methods = tuple(PARQUET_METHODS)

    def __init__(self, memory_limit: str | None = None) -> None:
        # For queries only.
        self.memory_limit = memory_limit

    def load(self, corpus: Corpus, folder: Path, method: str) -> Load:
        setting, options = PARQUET_METHODS[method]
        with _open(":memory:", folder) as database:
            database.execute(setting)
            target = literal(folder / "data")
            start = time.perf_counter()
            database.execute(f"COPY ({_select(corpus)}) TO {target} (FORMAT parquet, COMPRESSION zstd{options})")
            seconds = time.perf_counter() - start
        return Load(seconds, folder_bytes(folder))

    def append(self, corpus: Corpus, folder: Path) -> float:
        """Adds a file that is laid out for queries to the table in `folder`, and returns the seconds that it took."""
        data = folder / "data"
        data.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            seconds = self.load_for_queries(corpus, Path(scratch)).seconds
            Path(scratch, "data").rename(data / f"{len(list(data.iterdir())):04}.parquet")
        return seconds

    @contextmanager
    def connect(self, table: Table, folder: Path) -> Iterator[Execute]:
        data = folder / "data"
        files = literal(data / "*.parquet" if data.is_dir() else data)
        with _open(":memory:", folder) as database:
            database.execute("SET parquet_metadata_cache = true")
            if self.memory_limit:
                database.execute(f"SET memory_limit = {literal(self.memory_limit)}")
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
    selects = {
        APP: _select_app,
        ACCESS: _select_access,
        CSV: _select_csv,
        LOGFMT: _select_logfmt,
        SYSLOG: _select_syslog,
        CRI: _select_cri,
        MULTILINE: _select_multiline,
    }
    return selects[corpus.case.table](corpus)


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


def _select_csv(corpus: Corpus) -> str:
    return f"""
        FROM read_csv(
            {literal(corpus.glob)}, auto_detect = false, header = true, delim = ',', quote = '"', escape = '"',
            columns = {_types(CSV)}
        )"""


def _select_logfmt(corpus: Corpus) -> str:
    # Rewriting a line as JSON is about twice as fast as regular expressions. `msg` is a JSON string already, and at
    # most one value before it is quoted.
    def as_json(pairs: str) -> str:
        return f"""replace(replace({pairs}, '=', '":"'), ' ', '","')"""

    record = f"""concat('{{"', {as_json("head[1]")}, head[2], {as_json("head[3]")}, '","msg":', msg, '}}')"""
    return f"""
        SELECT unnest(from_json({record}, {literal(json.dumps(_types(LOGFMT)))}))
        FROM (
            SELECT string_split(halves[1], '"') AS head, halves[2] AS msg
            FROM (SELECT string_split(line, ' msg=') AS halves FROM {_lines(corpus)})
        )"""


def _select_syslog(corpus: Corpus) -> str:
    # Cutting at separators is faster than a regular expression.
    return f"""
        SELECT strptime('{START.year} ' || substr(line, 1, 15), '%Y %b %d %H:%M:%S') AS ts, words[1] AS host,
               tag[1] AS app, CAST(rtrim(tag[2], ']') AS BIGINT) AS pid, substr(line, colon + 2) AS message
        FROM (
            SELECT line, instr(line, ': ') AS colon, string_split(substr(line, 17, colon - 17), ' ') AS words,
                   string_split(words[2], '[') AS tag
            FROM {_lines(corpus)}
        )"""


def _select_cri(corpus: Corpus) -> str:
    # A line's prefix is 40 characters. Ending each P line with a carriage return instead keeps a record in one piece,
    # which is faster than grouping lines with a window function.
    return rf"""
        SELECT CAST(substr(record, 1, 26) AS TIMESTAMP) AS ts, substr(record, 32, 6) AS stream,
               CASE substr(record, 39, 1)
                   WHEN 'P' THEN regexp_replace(substr(record, 41), '\r.{{40}}', '', 'g') ELSE substr(record, 41)
               END AS message,
               namespace, pod, container
        FROM (
            SELECT split_part(folders[-3], '_', 1) AS namespace, split_part(folders[-3], '_', 2) AS pod,
                   folders[-2] AS container, unnest(string_split(marked, chr(10))) AS record
            FROM (
                SELECT parse_path(filename) AS folders,
                       regexp_replace(content, '(Z std(?:out|err) P .*)\n', '\1' || chr(13), 'g') AS marked
                FROM read_text({literal(corpus.glob)})
            )
        )
        WHERE record <> ''
    """


def _select_multiline(corpus: Corpus) -> str:
    # Cutting whole files where a line starts with the century is faster than a regular expression or a window function.
    # The level is padded to five characters. The added ends make the first and last records like the others.
    return f"""
        SELECT strptime(substr(record, 1, 21), '%y-%m-%d %H:%M:%S,%g') AS ts, rtrim(substr(record, 23, 5)) AS level,
               substr(record, 29) AS message
        FROM (
            SELECT unnest(string_split(concat(chr(10), content, '20'), chr(10) || '20')) AS record
            FROM read_text({literal(corpus.glob)})
        )
        WHERE record <> ''
    """


def _types(table: Table) -> dict[str, str]:
    return {column.name: TYPES[column.type] for column in table.columns}


def _lines(corpus: Corpus) -> str:
    return f"""read_csv(
        {literal(corpus.glob)}, auto_detect = false, header = false, delim = chr(1), quote = '', escape = '',
        columns = {{'line': 'VARCHAR'}}
    )"""
