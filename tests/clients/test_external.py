"""External tables over generated files: every value as it was written, every row once, and the files left alone."""

import bz2
import gzip
import json
import random
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import psycopg
import pyarrow as pa
import pytest
from pyarrow import orc, parquet

from conftest import Home, Server

Row = tuple[Any, ...]

columnar = pytest.mark.parametrize("stored", ["parquet", "orc"])
# A file is divided among threads in parts of 4 MiB or more.
SPLIT_BYTES = 9 << 20


@dataclass
class Lake:
    """A folder of files and an empty schema. Each statement is checked to leave the files as they were."""

    connection: psycopg.Connection[Row]
    folder: Path

    def path(self, name: str) -> Path:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return self.folder / name

    def write(self, name: str, stored: str, table: pa.Table, group_rows: int = 1000, **options: Any) -> Path:
        if stored == "parquet":
            parquet.write_table(table, self.path(name), row_group_size=group_rows, store_schema=False, **options)
        else:
            orc.write_table(table, self.path(name), batch_size=group_rows, stripe_size=1, **options)
        return self.path(name)

    def contents(self) -> dict[Path, bytes | None]:
        return {path: path.read_bytes() if path.is_file() else None for path in self.folder.rglob("*")}

    def run(self, statement: str, binary: bool = False) -> list[Row]:
        before = self.contents()
        try:
            cursor = self.connection.execute(statement.replace("$DIR", str(self.folder)).encode(), binary=binary)
            return cursor.fetchall() if cursor.description else []
        finally:
            assert self.contents() == before, statement

    def create(self, declaration: str, properties: str = "") -> None:
        """Makes the table `t` over the whole folder."""
        settings = properties and f"TBLPROPERTIES ({properties})"
        self.run(f"DROP TABLE IF EXISTS t; CREATE EXTERNAL TABLE t {declaration} LOCATION '$DIR' {settings}")

    def figure(self, query: str, name: str) -> int:
        found = re.search(rf"\b{name}=(\d+)", str(self.run(f"EXPLAIN ANALYZE {query}")))
        assert found
        return int(found[1])


@pytest.fixture
def lake(shared_server: Server, tmp_path: Path) -> Iterator[Lake]:
    with shared_server.connect(prepare_threshold=None) as connection:
        connection.execute(f"CREATE SCHEMA {tmp_path.name}; USE {tmp_path.name}".encode())
        yield Lake(connection, tmp_path)


EPOCH = datetime(1970, 1, 1)
SCALARS: dict[pa.DataType, tuple[str, Callable[[random.Random], object]]] = {
    pa.bool_(): ("boolean", lambda rng: rng.random() < 0.5),
    pa.int8(): ("tinyint", lambda rng: rng.randint(-128, 127)),
    pa.int32(): ("int", lambda rng: rng.randint(-(2**31), 2**31 - 1)),
    pa.int64(): ("bigint", lambda rng: rng.choice([-(2**63), 2**63 - 1, rng.randint(-(2**40), 2**40)])),
    pa.float64(): ("double", lambda rng: rng.randint(-(10**6), 10**6) / 64),
    pa.decimal128(20, 4): ("decimal(20,4)", lambda rng: Decimal(rng.randint(-(10**18), 10**18) * 10).scaleb(-4)),
    pa.string(): ("string", lambda rng: "".join(rng.choices("ab é😀\"\\,{}()'\n", k=rng.choice([0, 1, 5, 20])))),
    pa.date32(): ("date", lambda rng: EPOCH.date() + timedelta(rng.randint(-40000, 40000))),
    pa.timestamp("us"): ("timestamp", lambda rng: EPOCH + timedelta(microseconds=rng.randrange(2**52))),
}


def random_type(rng: random.Random, depth: int) -> pa.DataType:
    match rng.choice(["array", "map", "struct"]) if depth else None:
        case "array":
            return pa.list_(random_type(rng, depth - 1))
        case "map":
            return pa.map_(rng.choice([pa.string(), pa.int32()]), random_type(rng, depth - 1))
        case "struct":
            return pa.struct({name: random_type(rng, rng.randrange(depth)) for name in ["a", "Mixed", "z"]})
    return rng.choice(list(SCALARS))


def random_value(rng: random.Random, kind: pa.DataType) -> object:
    if rng.random() < 0.15:
        return None
    if pa.types.is_map(kind):
        keys = [SCALARS[kind.key_type][1](rng) for _ in range(rng.randrange(4))]
        return list({key: random_value(rng, kind.item_type) for key in keys}.items())
    if pa.types.is_list(kind):
        return [random_value(rng, kind.value_type) for _ in range(rng.randrange(4))]
    if pa.types.is_struct(kind):
        return {field.name: random_value(rng, field.type) for field in kind}
    return SCALARS[kind][1](rng)


def hive_type(kind: pa.DataType) -> str:
    if pa.types.is_map(kind):
        return f"map<{hive_type(kind.key_type)},{hive_type(kind.item_type)}>"
    if pa.types.is_list(kind):
        return f"array<{hive_type(kind.value_type)}>"
    if pa.types.is_struct(kind):
        return f"struct<{','.join(f'{field.name}:{hive_type(field.type)}' for field in kind)}>"
    return SCALARS[kind][0]


def from_json(value: Any, kind: pa.DataType) -> object:
    """What `to_json` gave, as pyarrow gives a value of `kind`."""
    if value is None:
        return None
    if pa.types.is_map(kind):
        key = int if kind.key_type == pa.int32() else str
        return [(key(name), from_json(item, kind.item_type)) for name, item in value.items()]
    if pa.types.is_list(kind):
        return [from_json(item, kind.value_type) for item in value]
    if pa.types.is_struct(kind):
        return {field.name: from_json(value[field.name.lower()], field.type) for field in kind}
    if pa.types.is_temporal(kind):
        return (date if kind == pa.date32() else datetime).fromisoformat(value)
    return value


@columnar
@pytest.mark.parametrize("seed", range(3))
def test_random_nested_values(lake: Lake, stored: str, seed: int) -> None:
    rng = random.Random(seed)
    kinds = {f"c{at}": kind for at, kind in enumerate([*SCALARS, *(random_type(rng, 1 + n % 3) for n in range(12))])}
    columns = {name: pa.array([random_value(rng, kind) for _ in range(60)], kind) for name, kind in kinds.items()}
    lake.write("data", stored, pa.table({"id": range(60)} | columns), group_rows=25)

    def check(table: str) -> None:
        rows = lake.run(f"SELECT {', '.join(f'to_json({name})::text' for name in kinds)} FROM {table} ORDER BY id")
        for (name, kind), texts in zip(kinds.items(), zip(*rows, strict=True), strict=True):
            values = [from_json(json.loads(text or "null", parse_float=Decimal), kind) for text in texts]
            assert values == columns[name].to_pylist(), f"{table}.{name} {hive_type(kind)}"

    declared = ", ".join(f"{name} {hive_type(kind)}" for name, kind in kinds.items())
    for declaration in ["", f"(id bigint, {declared}) STORED AS {stored}"]:
        lake.create(declaration)
        check("t")
    for making in ["(id bigint, " + declared + "); INSERT INTO copied", "AS"]:
        lake.run(f"DROP TABLE IF EXISTS copied; CREATE TABLE copied {making} SELECT * FROM t")
        check("copied")


@columnar
def test_times_beyond_the_range_of_nanoseconds(lake: Lake, stored: str) -> None:
    times = [datetime(1600, 1, 1), datetime(1969, 12, 31, 23, 59, 59), datetime(9999, 12, 31, 23, 59, 59, 1)]
    table = pa.table({"at": times, "list": [[time] for time in times], "pair": [{"at": time} for time in times]})
    path = lake.write("data", stored, table, **{"use_deprecated_int96_timestamps": True} if stored == "parquet" else {})
    assert stored == "orc" or {leaf.physical_type for leaf in parquet.read_metadata(path).schema} == {"INT96"}
    lake.create("")
    assert lake.run("SELECT at, list, (pair).at FROM t ORDER BY 1") == [(time, [time], time) for time in times]
    assert lake.run("SELECT at FROM t WHERE at > '9000-01-01'") == [(times[2],)]


@columnar
def test_a_fraction_of_a_second_before_1970(lake: Lake, stored: str) -> None:
    times = [datetime(1960, 1, 1, 0, 0, 0, 1), datetime(9999, 12, 31)]
    times += [datetime(1969, 12, 31, 23, 59, second, micros) for second in (57, 58, 59) for micros in (0, 1, 500000)]
    lake.write("data", stored, pa.table({"at": times, "list": [[time] for time in times]}))
    lake.create("")
    assert lake.run("SELECT at, list FROM t") == [(time, [time]) for time in times]


def test_an_orc_time_that_would_be_misread_is_an_error(lake: Lake) -> None:
    lake.write("data", "orc", pa.table({"at": pa.array([-1_500_000_001], pa.timestamp("ns"))}))
    lake.create("")
    with pytest.raises(psycopg.Error, match="data.*a time before 1970"):
        lake.run("SELECT at FROM t")


@columnar
def test_bare_bytes_are_text_unless_declared_binary(lake: Lake, stored: str) -> None:
    lake.write("data", stored, pa.table({"s": ["é".encode(), b"x\xff"], "list": [[b"a"], [b"b"]]}))
    lake.create("")
    assert lake.run("SELECT * FROM t") == [("é", ["a"]), ("x\ufffd", ["b"])]
    lake.create(f"(s BINARY) STORED AS {stored}")
    assert lake.run("SELECT * FROM t") == [("é".encode(),), (b"x\xff",)]


@columnar
def test_columns_match_by_name(lake: Lake, stored: str) -> None:
    lake.write("1", stored, pa.table({"ID": [1], "UserName": ["ann"], "pair": [{"Y": 2, "unused": 0, "x": 1}]}))
    lake.write("2", stored, pa.table({"pair": [{"x": 3}], "unused": [0], "id": [2]}))
    lake.write("3", stored, pa.table({"unused": [0]}))
    lake.create(f"(id INT, username STRING, pair STRUCT<x: INT, y: INT>) STORED AS {stored}")
    assert lake.run("SELECT username, id, to_json(pair) FROM t ORDER BY id") == [
        ("ann", 1, {"x": 1, "y": 2}),
        (None, 2, {"x": 3, "y": None}),
        (None, None, None),
    ]
    assert lake.run("SELECT count(*) FROM t WHERE username IS NULL") == [(2,)]


def test_numbered_orc_columns_match_by_position(lake: Lake) -> None:
    lake.write("000000_0", "orc", pa.table({"_col0": [1, 2], "_col1": ["a", "b"]}))
    lake.create("(id INT, name STRING, added INT) STORED AS ORC")
    assert lake.run("SELECT added, name, id FROM t WHERE name = 'b'") == [(None, "b", 2)]


@columnar
def test_widened_types(lake: Lake, stored: str) -> None:
    cases = [
        (pa.array([-128], pa.int8()), "BIGINT", -128),
        (pa.array([7], pa.int32()), "DOUBLE", 7.0),
        (pa.array([7], pa.int32()), "DECIMAL(12,2)", Decimal("7.00")),
        (pa.array([7]), "STRING", "7"),
        (pa.array([1.5], pa.float32()), "DOUBLE", 1.5),
        (pa.array([Decimal("1.25")]), "DECIMAL(30,5)", Decimal("1.25")),
        (pa.array([date(2026, 3, 1)]), "TIMESTAMP", datetime(2026, 3, 1)),
        (pa.array([[1, None]], pa.list_(pa.int16())), "ARRAY<BIGINT>", [1, None]),
    ]
    lake.write("data", stored, pa.table({f"c{at}": array for at, (array, _, _) in enumerate(cases)}))
    lake.create(f"({', '.join(f'c{at} {kind}' for at, (_, kind, _) in enumerate(cases))}) STORED AS {stored}")
    assert lake.run("SELECT * FROM t") == [tuple(value for _, _, value in cases)]


@columnar
def test_a_mismatch_names_the_file_and_column(lake: Lake, stored: str) -> None:
    cases = [
        (2**40, "INT", "1099511627776"),
        (300, "TINYINT", "300"),
        (1.5, "BIGINT", "the file has double"),
        ("seven", "INT", "seven"),
        (7, "TIMESTAMP", "the file has bigint"),
        (Decimal("123.45"), "DECIMAL(3,2)", "123.45"),
        ([1], "INT", "the file has array<bigint>"),
        (1, "MAP<STRING, INT>", "the file has bigint"),
        ({"a": 1}, "ARRAY<INT>", "the file has struct<a:bigint>"),
    ]
    for value, kind, cause in cases:
        path = lake.write("data", stored, pa.table({"id": [1], "odd": [value]}))
        lake.create(f"(id INT, odd {kind}) STORED AS {stored}")
        assert lake.run("SELECT id FROM t") == [(1,)]
        with pytest.raises(psycopg.DataError, match=f"{re.escape(str(path))} .*column odd .*{cause}"):
            lake.run("SELECT odd FROM t")


@columnar
def test_a_damaged_file_is_named(lake: Lake, stored: str) -> None:
    table = pa.table({"id": range(500), "name": [f"name {n}" for n in range(500)]})
    whole = lake.write("good", stored, table, compression="zstd").read_bytes()
    lake.create("")
    blanked = whole[:4] + b"\xff" * 200 + whole[204:]
    for damaged in [whole[:1], whole[:4], whole[: len(whole) // 2], whole[:-1], whole[-300:], blanked]:
        lake.path("bad").write_bytes(damaged)
        with pytest.raises(psycopg.DataError, match=re.escape(f"{lake.path('bad')} cannot be read")):
            lake.run("SELECT * FROM t")
    lake.path("bad").write_bytes(b"")
    assert lake.run("SELECT count(*) FROM t") == [(500,)]


@columnar
def test_a_columnar_file_is_not_taken_for_text(lake: Lake, stored: str) -> None:
    path = lake.write("data", stored, pa.table({"id": [1]}))
    lake.create("(id INT)")
    with pytest.raises(psycopg.DataError, match=re.escape(f"{path} cannot be read as text")):
        lake.run("SELECT * FROM t")


def random_condition(rng: random.Random, literals: dict[str, list[str]], depth: int) -> str:
    if depth:
        left, right = (random_condition(rng, literals, rng.randrange(depth)) for _ in range(2))
        return f"{rng.choice(['', '', 'NOT'])} ({left} {rng.choice(['AND', 'OR'])} {right})"
    column = rng.choice(list(literals))
    one, other = rng.choices(literals[column], k=2)
    tests = [f"{operator} {one}" for operator in ["=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM"]]
    tests += ["IS NULL", "IS NOT NULL", f"IN ({one}, NULL)", f"NOT IN ({one}, {other})", f"BETWEEN {one} AND {other}"]
    return f"{column} {rng.choice(tests)}"


@columnar
def test_pruning_keeps_the_answers(lake: Lake, stored: str) -> None:
    rng = random.Random(1)
    words = ["", "a", "ab", "b", "z", "é", "😀"]
    makers: dict[str, Callable[[int], object]] = {
        "n": lambda n: n - 3,
        "s": words.__getitem__,
        "x": lambda n: [-1.0, -0.0, 0.0, 0.5, 2.0, float("inf"), float("nan")][n],
        "price": lambda n: Decimal(n - 3) / 4,
        "day": lambda n: date(1969, 12, 29) + timedelta(n),
        "at": lambda n: datetime(2026, 3, 1) + timedelta(microseconds=n),
    }
    keys = {"7": "a", "10": "__HIVE_DEFAULT_PARTITION__", "__HIVE_DEFAULT_PARTITION__": "b"}
    for number, (hour, site) in enumerate(keys.items()):
        # Six groups of four rows, each with two neighbouring values and with no, some or only NULLs.
        columns = {
            name: [
                None if rng.random() < share else make(group + rng.randrange(2))
                for group, share in enumerate(rng.sample([0, 0, 0, 0.4, 0.4, 1], 6))
                for _ in range(4)
            ]
            for name, make in makers.items()
        }
        table = pa.table({"id": range(number * 24, number * 24 + 24)} | columns)
        lake.write(f"hr={hour}/site={site}/data", stored, table, group_rows=4)
    declared = "id INT, n INT, s STRING, x DOUBLE, price DECIMAL(9,2), day DATE, at TIMESTAMP"
    lake.create(f"({declared}) PARTITIONED BY (hr INT, site STRING) STORED AS {stored}")
    lake.run("MSCK REPAIR TABLE t")
    query = "SELECT * FROM t WHERE hr > 7 AND id = 30"
    assert [lake.figure(query, name) for name in ["files", "partitions_pruned", "groups_pruned"]] == [1, 2, 5]

    literals = {name: [f"'{make(n)}'" for n in range(7)] for name, make in makers.items()}
    literals |= {"n": ["-3", "-0.5", "0", "2", "3000000000"], "hr": ["7", "8", "10"], "site": ["'a'", "'b'", "''"]}
    conditions = [random_condition(rng, literals, n % 3) for n in range(60)]
    # Nothing can be pruned by a condition that is selected.
    truths = lake.run(f"SELECT id, {', '.join(conditions)} FROM t ORDER BY id")
    assert len(truths) == 72
    for at, condition in enumerate(conditions, 1):
        expected = [row[:1] for row in truths if row[at]]
        assert lake.run(f"SELECT id FROM t WHERE {condition} ORDER BY id") == expected, condition


@columnar
def test_a_search_reads_its_column_first_and_a_time_prunes(lake: Lake, stored: str) -> None:
    for day, words in enumerate([["a", "z", None], ["a", "m", "z"], ["a", "n", "z"]], 1):
        times = [datetime(2026, 3, day, 0, 0, 0, micros) for micros in (1, 2, 999)]
        lake.write(str(day), stored, pa.table({"at": times, "s": words}))
    lake.create("")
    for condition, days in [("s = 'm'", [2]), ("s IN ('m', 'n', 'o', 'p')", [2, 3]), ("s = 'o'", [])]:
        query = f"SELECT at FROM t WHERE {condition} ORDER BY 1"
        assert lake.run(query) == [(datetime(2026, 3, day, 0, 0, 0, 2),) for day in days]
        assert lake.figure(query, "parts_without_match") == 3 - len(days)
    query = "SELECT s FROM t WHERE at = '2026-03-02 00:00:00.000999'"
    assert (lake.run(query), lake.figure(query, "groups_pruned")) == ([("z",)], 2)


def test_a_bound_that_is_not_utf8_prunes_nothing(lake: Lake) -> None:
    lake.write("data", "parquet", pa.table({"s": ["a😀".encode(), b"a\xff"]}))
    lake.create("")
    assert lake.run("SELECT s FROM t WHERE s = 'a😀'") == [("a😀",)]


def assert_each_row_once(lake: Lake, rows: int) -> None:
    assert lake.run("SELECT count(*), count(DISTINCT id), min(id), max(id) FROM t") == [(rows, rows, 0, rows - 1)]


@pytest.mark.parametrize("header_lines", [0, 1, 2])
@pytest.mark.parametrize("shift", [-3, 0, 3, 500])
def test_a_large_text_file(lake: Lake, header_lines: int, shift: int) -> None:
    """With no shift each of the three parts starts with a line. Otherwise their bounds lie a byte or more aside."""
    rows = SPLIT_BYTES // 1024
    lines = ["header,".ljust(1022, "x")] * header_lines
    lines += [f"{n},".ljust(1022, "x") for n in range(rows - header_lines)]
    lines[-1] = lines[-1][:100].ljust(1022 + shift, "x")
    lake.path("data").write_bytes("".join(f"{line}\r\n" for line in lines).encode())
    lake.create(
        "(id INT) ROW FORMAT DELIMITED FIELDS TERMINATED BY ','", f"'skip.header.line.count' = '{header_lines}'"
    )
    assert_each_row_once(lake, rows - header_lines)


@columnar
def test_a_large_file_of_many_groups(lake: Lake, stored: str) -> None:
    rng, rows = random.Random(1), SPLIT_BYTES // 1024
    table = pa.table({"id": range(rows), "filler": [rng.randbytes(1024) for _ in range(rows)]})
    assert lake.write("data", stored, table, group_rows=100).stat().st_size > SPLIT_BYTES
    lake.create("")
    assert_each_row_once(lake, rows)
    assert lake.run("SELECT count(*) FROM t") == [(rows,)]


def hadoop_snappy(content: bytes) -> bytes:
    """Blocks that start with their plain length, each of two chunks that start with their packed length."""
    packed = b""
    for block in (content[at : at + 4000] for at in range(0, len(content), 4000)):
        chunks = [pa.compress(half, "snappy", asbytes=True) for half in (block[:2000], block[2000:]) if half]
        packed += len(block).to_bytes(4) + b"".join(len(chunk).to_bytes(4) + chunk for chunk in chunks)
    return packed


PACKERS: dict[str, Callable[[bytes], bytes]] = {
    "gz": lambda content: gzip.compress(content[:999]) + gzip.compress(content[999:]),
    "bz2": bz2.compress,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "deflate": zlib.compress,
    "snappy": hadoop_snappy,
}


@pytest.mark.parametrize("extension", PACKERS)
def test_compressed_text(lake: Lake, extension: str) -> None:
    path, packed = lake.path(f"000000_0.{extension}"), PACKERS[extension](b"".join(b"%d\n" % n for n in range(3000)))
    path.write_bytes(packed)
    lake.create("(id INT)")
    assert_each_row_once(lake, 3000)
    path.write_bytes(packed[:-20])
    with pytest.raises(psycopg.Error, match=re.escape(str(path))):
        lake.run("SELECT count(*) FROM t")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_line_ends(lake: Lake, end: str) -> None:
    lake.path("data").write_bytes(f"\ufeffid{end}0{end}1".encode())
    lake.create("(id INT)", "'skip.header.line.count' = '1'")
    assert_each_row_once(lake, 2)


def test_decimals_in_json_are_exact(lake: Lake) -> None:
    numbers = ["12345678901234567890.123", "0.00001", "1E+2", "0E-8"]
    lake.path("data").write_text("".join(f'{{"one": {number}, "list": [{number}]}}\n' for number in numbers))
    serde = "ROW FORMAT SERDE 'org.apache.hive.hcatalog.data.JsonSerDe'"
    lake.create(f"(one DECIMAL(30,8), list ARRAY<DECIMAL(30,8)>) {serde}")
    assert lake.run("SELECT * FROM t") == [(number, [number]) for number in map(Decimal, numbers)]


def test_escapes(lake: Lake) -> None:
    lines = [r"a\,b,x\|y|z,k\:1:v\\", r"\\N,\N|\\,k:\N", r"one\ntwo\\,\N"]
    lake.path("data").write_text("\n".join(lines))
    lake.create(
        r"""(s STRING, list ARRAY<STRING>, pairs MAP<STRING, STRING>) ROW FORMAT DELIMITED
        FIELDS TERMINATED BY ',' ESCAPED BY '\\' COLLECTION ITEMS TERMINATED BY '|' MAP KEYS TERMINATED BY ':'""",
        "'serialization.escape.crlf' = 'true'",
    )
    assert lake.run("SELECT * FROM t") == [
        ("a,b", ["x|y", "z"], {"k:1": "v\\"}),
        ("\\N", [None, "\\"], {"k": None}),
        ("one\ntwo\\", None, None),
    ]


@pytest.mark.parametrize("binary", [False, True])
def test_nested_values_reach_psycopg(lake: Lake, binary: bool) -> None:
    words, pair = ['a "b"', "NULL", None, "", "{,}\\"], {"n": 1, "s": '(x, "y")'}
    columns = {"words": [words], "prices": [[Decimal("1.50")]], "grid": [[[1], [2, 3]]], "pair": [pair]}
    counts = pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int32()))
    lake.write("data", "parquet", pa.table(columns | {"pairs": [[pair, None]], "counts": counts}))
    lake.create("")
    # Only a record's binary form has the types of its fields.
    record = (1 if binary else "1", pair["s"])
    expected = (words, [Decimal("1.50")], [[1], [2, 3]], record, [record, None], {"k": 1})
    assert lake.run("SELECT * FROM t", binary) == [expected]


@pytest.mark.parametrize(
    "declaration",
    [
        r"""TABLE t (id INT COMMENT 'it\'s a \\', `odd name` STRING, m MAP<STRING, ARRAY<INT>>, d DECIMAL(9,2))
        COMMENT 'two\nlines' PARTITIONED BY (site STRING COMMENT 'where') STORED AS ORC TBLPROPERTIES ('team' = 'a;b')""",
        "TABLE t (id INT, at TIMESTAMP) PARTITIONED BY (dt, hour) TBLPROPERTIES ('retention' = '9999 days')",
        r"""EXTERNAL TABLE t (id INT, s VARCHAR(9), pair STRUCT<`from`: INT, b: CHAR(2)>) PARTITIONED BY (site STRING)
        ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' ESCAPED BY '\\' COLLECTION ITEMS TERMINATED BY '\002'
        NULL DEFINED AS '' LOCATION '$DIR'""",
        r"""EXTERNAL TABLE t (id INT, s STRING) ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.RegexSerDe'
        WITH SERDEPROPERTIES ('input.regex' = '(\\d+)\\t(\\S*).*') LOCATION '$DIR'""",
        "EXTERNAL TABLE t LOCATION '$DIR/_columnar'",
    ],
    ids=["managed", "by time", "delimited", "regex", "inferred"],
)
def test_show_create_table_makes_an_equal_table(lake: Lake, declaration: str) -> None:
    lake.path("site=a/data").write_text("1\t\t2\x02b\n")
    lake.write("_columnar/data", "orc", pa.table({"ID": [1], "a`b": [{"From": [1.5], "to": "s"}]}))

    def make(statement: str) -> list[list[Row]]:
        lake.run("DROP TABLE IF EXISTS t")
        lake.run(statement)
        if "EXTERNAL" not in statement:
            lake.run("INSERT INTO t (id) VALUES (1)")
        elif "PARTITIONED" in statement:
            lake.run("MSCK REPAIR TABLE t")
        assert lake.run("SELECT id FROM t") == [(1,)]
        return [lake.run(query) for query in ["SHOW CREATE TABLE t", "DESCRIBE t", "SELECT * FROM t"]]

    original = make(f"CREATE {declaration}")
    assert make("\n".join(line for (line,) in original[0])) == original


def test_a_type_that_hive_cannot_spell_makes_no_table(lake: Lake) -> None:
    lake.write("data", "orc", pa.table({"odd": [{"p:q,r": 1}]}))
    with pytest.raises(psycopg.ProgrammingError, match="column odd"):
        lake.create("")
    assert lake.run("SHOW TABLES") == []


@columnar
def test_load_data_copies_files(lake: Lake, stored: str) -> None:
    lake.write("one/data", stored, pa.table({"Tags": [["a"], None], "ID": [1, 2]}))
    lake.write("two/data", stored, pa.table({"id": [3]}))
    lake.write("bad/1", stored, pa.table({"id": [4]}))
    lake.write("bad/2", stored, pa.table({"id": ["five"]}))
    lake.run(f"CREATE TABLE kept (id INT, tags ARRAY<STRING>) PARTITIONED BY (site STRING) STORED AS {stored}")
    lake.run("LOAD DATA INPATH '$DIR/one' INTO TABLE kept PARTITION (site = 'a')")
    lake.run("LOAD DATA LOCAL INPATH '$DIR/one/data' INTO TABLE kept PARTITION (site = 'b')")
    lake.run("LOAD DATA INPATH '$DIR/two' OVERWRITE INTO TABLE kept PARTITION (site = 'b')")
    with pytest.raises(psycopg.DataError, match="bad/2 .*column id"):
        lake.run("LOAD DATA INPATH '$DIR/bad' OVERWRITE INTO TABLE kept PARTITION (site = 'a')")
    assert lake.run("SELECT * FROM kept ORDER BY id") == [(1, ["a"], "a"), (2, None, "a"), (3, None, "b")]


def test_duckdb_reads_what_was_moved_into_a_managed_table(home: Home, tmp_path: Path) -> None:
    sites = {"east": "east", "a%2Fb%3A 100%25": "a/b: 100%", "é": "é", "__HIVE_DEFAULT_PARTITION__": None}
    expected = [(n, "2026-03-01", n % 2, site) for n, site in enumerate(sites.values())]
    with home.serve() as server, server.connect() as connection:
        lake = Lake(connection, tmp_path / "lake")
        for n, folder in enumerate(sites):
            lake.write(f"day=2026-03-01/hr=0{n % 2}/site={folder}/data", "orc", pa.table({"id": [n]}))
        declaration = "(id INT) PARTITIONED BY (day DATE, hr INT, site STRING) STORED AS ORC"
        lake.create(declaration)
        lake.run(f"MSCK REPAIR TABLE t; CREATE TABLE kept {declaration}")
        lake.run("INSERT INTO kept SELECT * FROM t")
        lake.run("INSERT OVERWRITE TABLE kept PARTITION (day, hr, site) SELECT * FROM t WHERE hr = 1")
        lake.run("ALTER TABLE t DROP PARTITION (hr = 0) PURGE; DROP TABLE t PURGE")
        query = "SELECT id, day::text, hr::int, site FROM kept ORDER BY id"
        assert lake.run(query) == expected
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as duck:
        files = str(home.path / "warehouse/public/kept/*/*/*/*.parquet")
        duck.read_parquet(files, hive_partitioning=True).create_view("kept")
        assert duck.execute(query).fetchall() == expected
