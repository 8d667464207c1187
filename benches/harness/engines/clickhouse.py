"""ClickHouse, embedded through chdb, storing a MergeTree table. It is told that all times are in UTC."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from harness.answers import Row
from harness.corpus import START, Corpus
from harness.engines.base import Engine, Execute, Load, Preparation, literal
from harness.schema import ACCESS, APP, CRI, CSV, LOGFMT, MULTILINE, SYSLOG, Column, Table, Type

TYPES = {
    Type.TIME: "DateTime64(3, 'UTC')",
    Type.MICROSECOND_TIME: "DateTime64(6, 'UTC')",
    Type.TEXT: "String",
    Type.INTEGER: "Int64",
    Type.DECIMAL: "Float64",
    Type.BOOLEAN: "Bool",
}
# Spares a cast from guessing the layout of each time.
PLAIN_TIMES = "cast_string_to_date_time_mode = 'basic'"


@dataclass(frozen=True)
class Method:
    order_by: str = "tuple()"
    dictionaries: bool = True
    # Splits each file between threads. Without it, each thread takes whole files.
    parallel_parsing: bool = True
    indexes: tuple[str, ...] = ()


METHODS = {
    "unsorted": Method(),
    "unsorted, no LowCardinality": Method(dictionaries=False),
    "unsorted, a thread per file": Method(parallel_parsing=False),
    "sorted by time": Method(order_by="ts"),
}
INDEXES = {
    APP: (
        "INDEX traces trace_id TYPE bloom_filter(0.001) GRANULARITY 1",
        # Whole-word tokens do not speed up a search for '%two words%'.
        "INDEX trigrams message TYPE text(tokenizer = ngrams(3))",
    ),
    # A LowCardinality column needs none: a search tests each distinct value once.
    ACCESS: (
        "INDEX addresses remote_addr TYPE bloom_filter(0.001) GRANULARITY 1",
        "INDEX trigrams path TYPE text(tokenizer = ngrams(3))",
    ),
}
PERCENTILE = re.compile(r"percentile_cont(\([\d.]+\)) WITHIN GROUP \(ORDER BY (\w+)\)")


class ClickHouse(Engine):
    title = "ClickHouse"
    methods = tuple(METHODS)

    def version(self) -> str:
        with _open(":memory:") as execute:
            [(version,)] = execute("SELECT version()")
        return str(version)

    def load(self, corpus: Corpus, folder: Path, method: str) -> Load:
        with _open(folder) as execute:
            seconds = _load(execute, corpus.case.table, self.select(corpus), METHODS[method])
            return Load(seconds, _stored_bytes(execute, corpus.case.table))

    def load_for_queries(self, corpus: Corpus, folder: Path) -> Preparation:
        table = corpus.case.table
        with _open(folder) as execute:
            method = replace(METHODS["sorted by time"], indexes=INDEXES[table])
            load_seconds = _load(execute, table, self.select(corpus), method)
            start = time.perf_counter()
            execute(f"SYSTEM START MERGES {table.name}")
            # Leaves no merge to run in the background of the queries.
            execute(f"OPTIMIZE TABLE {table.name} FINAL")
            optimize_seconds = time.perf_counter() - start
            return Preparation(load_seconds, _stored_bytes(execute, table), optimize_seconds)

    def select(self, corpus: Corpus) -> str:
        """The query that reads a corpus. It ends in a SETTINGS clause."""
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

    def translate(self, sql: str) -> str:
        return PERCENTILE.sub(r"quantileExactInclusive\1(\2)", sql)

    @contextmanager
    def connect(self, table: Table, folder: Path) -> Iterator[Execute]:
        with _open(folder) as execute:
            yield execute


@contextmanager
def _open(database: str | Path) -> Iterator[Execute]:
    from chdb.session import Session

    with Session(str(database)) as session:
        session.query("SET output_format_json_quote_64bit_integers = 0")
        yield lambda sql: _rows(session.query(sql, "JSONCompact").bytes())


def _load(execute: Execute, table: Table, select: str, method: Method) -> float:
    """Returns the seconds that the INSERT took."""
    execute(_create(table, method))
    # Merges can wait until after the load, so they should not compete with it.
    execute(f"SYSTEM STOP MERGES {table.name}")
    [(threads,)] = execute("SELECT getSetting('max_threads')")
    execute(f"SET max_insert_threads = {threads}")
    start = time.perf_counter()
    execute(f"INSERT INTO {table.name} {select}, input_format_parallel_parsing = {method.parallel_parsing}")
    return time.perf_counter() - start


def _stored_bytes(execute: Execute, table: Table) -> int:
    [(stored,)] = execute(f"SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table = '{table.name}'")
    return int(str(stored))


def _rows(output: bytes) -> list[Row]:
    if not output:
        return []
    result = json.loads(output)
    times = [column["type"].startswith("Date") for column in result["meta"]]
    return [
        tuple(datetime.fromisoformat(value) if is_time else value for value, is_time in zip(row, times, strict=True))
        for row in result["data"]
    ]


def column_type(column: Column, dictionaries: bool = False) -> str:
    plain = f"Nullable({TYPES[column.type]})" if column.nullable else TYPES[column.type]
    return f"LowCardinality({plain})" if dictionaries and column.few_values else plain


def _create(table: Table, method: Method) -> str:
    elements = [
        *(f"{column.name} {column_type(column, method.dictionaries)}" for column in table.columns),
        *method.indexes,
    ]
    return f"CREATE TABLE {table.name} ({', '.join(elements)}) ENGINE = MergeTree ORDER BY {method.order_by}"


def _select_app(corpus: Corpus) -> str:
    return select_app("file", literal(corpus.glob))


def select_app(function: str, place: str) -> str:
    """`place` is the table function's arguments before the format."""
    # Parsing to plain strings and converting whole blocks is faster than parsing straight to LowCardinality.
    fields = [f"{column.key} {column_type(column)}" for column in APP.columns if column.parent is None]
    for parent in {column.parent for column in APP.columns if column.parent}:
        members = (f"{column.key} {column_type(column)}" for column in APP.columns if column.parent == parent)
        fields.append(f"{parent} Tuple({', '.join(members)})")
    selected = ", ".join(f"{column.parent}.{column.key}" if column.parent else column.name for column in APP.columns)
    return f"""
        SELECT {selected} FROM {function}({place}, JSONEachRow, {literal(", ".join(fields))})
        SETTINGS date_time_input_format = 'best_effort'"""


def _select_access(corpus: Corpus) -> str:
    fields = (
        "remote_addr String, ident String, remote_user Nullable(String), time String, zone String, request String, "
        "status Int64, bytes Nullable(Int64), referer String, user_agent String"
    )
    # A quoted "-" is not NULL to the CSV reader, hence nullIf.
    return f"""
        WITH splitByChar(' ', request) AS parts
        SELECT remote_addr, remote_user, parseDateTime(time, '[%d/%b/%Y:%H:%i:%S', 'UTC'), parts[1], parts[2], parts[3],
               status, bytes, nullIf(referer, '-'), nullIf(user_agent, '-')
        FROM file({literal(corpus.glob)}, CSV, {literal(fields)})
        SETTINGS format_csv_delimiter = ' ', input_format_csv_allow_whitespace_or_tab_as_delimiter = 1,
                 format_csv_null_representation = '-', input_format_csv_detect_header = 0"""


def _select_csv(corpus: Corpus) -> str:
    fields = ", ".join(f"{column.name} {column_type(column)}" for column in CSV.columns)
    return f"""
        SELECT * FROM file({literal(corpus.glob)}, CSVWithNames, {literal(fields)})
        SETTINGS date_time_input_format = 'best_effort'"""


def _select_logfmt(corpus: Corpus) -> str:
    # `msg` comes last and is a JSON string. Taking it apart is faster than extractKeyValuePairsWithEscaping on it all.
    values = ", ".join(
        f"CAST(nullIf(pairs['{column.name}'], '') AS {column_type(column)})"
        if column.nullable
        else f"pairs['{column.name}']"
        for column in LOGFMT.columns[1:-1]
    )
    return rf"""
        WITH position(line, ' msg=') AS cut, extractKeyValuePairs(left(line, cut), '=', ' ', '"') AS pairs,
             substring(line, cut + 5) AS quoted
        SELECT toDateTime64(left(pairs['ts'], 23), 3, 'UTC'), {values},
               if(position(quoted, '\\') > 0, JSONExtractString(quoted), substring(quoted, 2, -1))
        FROM file({literal(corpus.glob)}, LineAsString)
        SETTINGS {PLAIN_TIMES}"""


def _select_syslog(corpus: Corpus) -> str:
    # Cutting at separators is about four times faster than a regular expression.
    return f"""
        WITH position(line, ': ') AS colon, splitByChar(' ', substring(line, 17, colon - 17)) AS words,
             splitByChar('[', words[2]) AS tag
        SELECT parseDateTime(concat('{START.year} ', left(line, 15)), '%Y %b %e %H:%i:%S', 'UTC'), words[1], tag[1],
               toInt64OrNull(left(tag[2], -1)), substring(line, colon + 2)
        FROM file({literal(corpus.glob)}, LineAsString)
        SETTINGS {PLAIN_TIMES}"""


def _select_cri(corpus: Corpus) -> str:
    # A line's prefix is 40 bytes, and its tag is the 39th.
    return rf"""
        SELECT toDateTime64(left(parts[1], 26), 6, 'UTC'), substring(parts[1], 32, 6),
               arrayStringConcat(arrayMap(part -> substring(part, 41), parts)), namespace, pod, container
        FROM (
            WITH splitByChar('/', _path) AS folders, splitByChar('_', folders[-3]) AS names,
                 splitByChar('\n', left(raw_blob, -1)) AS lines
            SELECT toLowCardinality(names[1]) AS namespace, toLowCardinality(names[2]) AS pod,
                   toLowCardinality(folders[-2]) AS container,
                   arrayReverseSplit(line -> substring(line, 39, 1) = 'F', lines) AS records
            FROM file({literal(corpus.glob)}, RawBLOB)
        )
        ARRAY JOIN records AS parts
        SETTINGS {PLAIN_TIMES}"""


def _select_multiline(corpus: Corpus) -> str:
    # Whole files are cut where a line starts with the century. The level is padded to five characters.
    return rf"""
        SELECT toDateTime64(concat('20', substring(record, 1, 17), '.', substring(record, 19, 3)), 3, 'UTC'),
               trimRight(substring(record, 23, 5)), substring(record, 29)
        FROM file({literal(corpus.glob)}, RawBLOB)
        ARRAY JOIN splitByString('\n20', substring(raw_blob, 3, -1)) AS record
        SETTINGS {PLAIN_TIMES}"""
