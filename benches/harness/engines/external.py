"""The app corpus in Hive's formats, and how each engine is told to read the files where they lie."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path

from harness.corpus import Corpus
from harness.engines import clickhouse, duckdb
from harness.engines.base import Engine, Execute, blame, literal
from harness.engines.clickhouse import ClickHouse
from harness.engines.duckdb import DuckDbTable
from harness.engines.logmill import Logmill
from harness.schema import APP, Type

COLUMNS = [column for column in APP.columns if column.parent is None]
HIVE_TYPES = {
    Type.TIME: "timestamp",
    Type.TEXT: "string",
    Type.INTEGER: "bigint",
    Type.DECIMAL: "double",
    Type.BOOLEAN: "boolean",
}
DUCKDB_COLUMNS = {column.name: duckdb.TYPES[column.type] for column in COLUMNS}
CLICKHOUSE_COLUMNS = literal(", ".join(f"{column.name} {clickhouse.column_type(column)}" for column in COLUMNS))
DUCKDB_DELIMITED = {"header": "false", "delim": r"'\t'", "quote": "''", "escape": "''", "nullstr": r"'\N'"}


class Format(StrEnum):
    PARQUET = "Parquet"
    ORC = "ORC"
    DELIMITED = "Delimited"
    JSON = "JSON"


class DuckDbOnFiles(DuckDbTable):
    title = "DuckDB"


def readers(logmill: Logmill, own: Format) -> list[Engine]:
    """DuckDB does not read ORC."""
    return [logmill, *([] if own is Format.ORC else [DuckDbOnFiles()]), ClickHouse()]


def write_files(corpus: Corpus, folder: Path) -> dict[Format, Path]:
    """Returns each format's folder. The codecs are those that Spark gives Parquet and Hive gives ORC."""
    folders = {own: corpus.folder if own is Format.JSON else folder / own.lower() for own in Format}
    parquet, orc, delimited = (folders[own] for own in (Format.PARQUET, Format.ORC, Format.DELIMITED))
    for own in parquet, orc, delimited:
        own.mkdir()
    names = {f"{number:06}_0": path for number, path in enumerate(corpus.files())}
    # Delimited text has no quotes, so a value cannot hold a separator.
    one_line = r"SELECT * REPLACE (regexp_replace(message, '[\t\r\n]', ' ', 'g') AS message)"
    text = ", ".join(f"{name} {value}" for name, value in DUCKDB_DELIMITED.items())
    with _scratch(DuckDbOnFiles(), folder) as execute:
        for name, path in names.items():
            execute(f"CREATE OR REPLACE TEMPORARY TABLE piece AS FROM {_duckdb_files(Format.JSON, path)}")
            execute(f"COPY piece TO {literal(parquet / name)} (FORMAT parquet, COMPRESSION snappy)")
            execute(f"COPY ({one_line} FROM piece) TO {literal(delimited / name)} (FORMAT csv, {text})")
    with _scratch(ClickHouse(), folder) as execute:
        execute("SET output_format_orc_compression_method = 'zlib', max_threads = 1")
        for name in names:
            source = _clickhouse_files(Format.PARQUET, parquet / name)
            execute(f"INSERT INTO FUNCTION {_clickhouse_files(Format.ORC, orc / name)} SELECT * FROM {source}")
    return folders


@contextmanager
def _scratch(engine: Engine, folder: Path) -> Iterator[Execute]:
    with (
        tempfile.TemporaryDirectory(dir=folder) as home,
        blame(engine, "writing the files"),
        engine.connect(APP, Path(home)) as execute,
    ):
        yield execute


def declare(engine: Engine, own: Format, folder: Path) -> str:
    """SQL that makes the table `app` of the files in `folder`, and copies nothing."""
    if isinstance(engine, Logmill):
        columns = ", ".join(f"`{column.name}` {HIVE_TYPES[column.type]}" for column in COLUMNS)
        stored = {
            Format.PARQUET: "STORED AS PARQUET",
            Format.ORC: "STORED AS ORC",
            Format.DELIMITED: r"ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'",
            Format.JSON: "STORED AS JSONFILE",
        }
        return f"CREATE EXTERNAL TABLE {APP.name} ({columns}) {stored[own]} LOCATION {literal(folder)}"
    if isinstance(engine, ClickHouse):
        files = _clickhouse_files(own, folder / "*")
        times = " SETTINGS date_time_input_format = 'best_effort'" if own is Format.JSON else ""
        return f"CREATE VIEW {APP.name} AS SELECT * FROM {files}{times}"
    return f"SET parquet_metadata_cache = true; CREATE VIEW {APP.name} AS FROM {_duckdb_files(own, folder / '*')}"


def _duckdb_files(own: Format, glob: Path) -> str:
    text = ", ".join(f"{name} = {value}" for name, value in DUCKDB_DELIMITED.items())
    return {
        Format.PARQUET: f"read_parquet({literal(glob)})",
        Format.DELIMITED: f"read_csv({literal(glob)}, auto_detect = false, {text}, columns = {DUCKDB_COLUMNS})",
        Format.JSON: f"read_json({literal(glob)}, format = 'newline_delimited', columns = {DUCKDB_COLUMNS})",
    }[own]


def _clickhouse_files(own: Format, glob: Path) -> str:
    name = {Format.DELIMITED: "TabSeparatedRaw", Format.JSON: "JSONEachRow"}.get(own, own)
    return f"file({literal(glob)}, {name}, {CLICKHOUSE_COLUMNS})"
