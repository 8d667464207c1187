"""The tables that both servers hold. Their rows are the same whatever the seed of the queries."""

import json
import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

# Havana changes its clocks at midnight, and Lord Howe by half an hour.
ZONES = {
    "UTC": "UTC",
    "NY": "America/New_York",
    "BERLIN": "Europe/Berlin",
    "KOLKATA": "Asia/Kolkata",
    "HAVANA": "America/Havana",
    "HOWE": "Australia/Lord_Howe",
}
CLOCK_CHANGES = [
    datetime.fromisoformat(f"2024-{time}Z")
    for time in ("03-10T05", "03-10T07", "03-31T01", "04-06T15", "11-03T05", "11-03T06")
]
DAYS = sorted({change.date() + timedelta(days) for change in CLOCK_CHANGES for days in (-1, 0, 1)})

# Every table has a unique `id`. The names of types are those of `grammar`.
COLUMNS = {
    "requests": {
        "id": "int",
        "ts": "timestamptz",
        "host": "text",
        "path": "text",
        "status": "int",
        "user_id": "int",
        "bytes": "bigint",
        "seconds": "float8",
        "cost": "numeric",
        "cached": "bool",
        "doc": "text",
    },
    "events": {
        "id": "int",
        "ts": "timestamp",
        "host": "text",
        "level": "text",
        "message": "text",
        "user_id": "int",
        "trace": "bigint",
        "score": "float8",
        "due": "date",
        "acked": "timestamptz",
        "doc": "text",
    },
    "users": {"id": "int", "name": "text", "host": "text", "user_id": "int", "joined": "date", "credit": "numeric"},
}
SIZES = {"requests": 300, "events": 200, "users": 30}
DECLARED = {"int": "integer", "float8": "double precision", "numeric": "numeric(10,2)", "bool": "boolean"}
# Each INSERT writes its own files, so a day's rows are in several.
ROWS_PER_INSERT = 150

WORDS = {
    "host": ["web-1", "web-2", "WEB-1", "db_1", "Édge", "cache.eu"],
    "level": ["INFO", "INFO", "info", "WARN", "ERROR", "Debug"],
    "path": ["/", "/api/v1/users/7", "/api/v2/Orders?id=12&x=", "/café/menü", "/a%20b", "/static/app.js", ""],
    "message": ["timeout after 30 ms", "Timeout", " padded ", "it's 100% done", "Straße 5", "日本語 🙂", "a\\b,c", ""],
    "name": ["ada", "Ada", "Bob", "zoë", "Zoe", "ÉMILE", "émile", "O'Neil", "_x", "李"],
}

# The first is the table of probes.sql.
SMALL_TABLES = [
    "create table t (i int, b bigint, s text, n text, f float8, d numeric(10,2), ts timestamptz)",
    """insert into t values (1, 9223372036854775807, 'a', '10', 2.7, 10.55, '2024-01-02 03:04:05+00'),
       (2, 5, 'B', '9', 0.5, 0.01, '2024-01-02 12:00:00+00'), (null, null, null, null, null, 1.00, null)""",
    "create table l (k int, x text)",
    "insert into l values (1, 'a'), (1, 'a'), (1, 'b'), (2, 'B'), (3, null), (null, 'c'), (null, null)",
    "create table r (k int, y text)",
    "insert into r values (1, 'a'), (2, 'p'), (2, 'q'), (4, 'é'), (null, 'c')",
]


def statements() -> Iterator[str]:
    yield from SMALL_TABLES
    chance = random.Random(0)
    for table, columns in COLUMNS.items():
        declared = ", ".join(f"{name} {DECLARED.get(kind, kind)}" for name, kind in columns.items())
        yield f"create table {table} ({declared})"
        rows = [
            ", ".join([str(n), *(cell(chance, name, kind) for name, kind in columns.items() if name != "id")])
            for n in range(1, SIZES[table] + 1)
        ]
        for start in range(0, len(rows), ROWS_PER_INSERT):
            yield f"insert into {table} values ({'), ('.join(rows[start : start + ROWS_PER_INSERT])})"


def cell(chance: random.Random, column: str, kind: str) -> str:
    if chance.random() < (0.02 if column == "ts" else 0.12):
        return "null"
    if column == "doc":
        return quote(document(chance))
    if column == "status":
        return str(chance.choice([200, 200, 200, 301, 404, 500, 503]))
    text = chance.choice(WORDS[column]) if column in WORDS else value(chance, kind)
    return text if kind in ("int", "bigint", "numeric", "bool") else f"{quote(text)}::{kind}"


def value(chance: random.Random, kind: str) -> str:
    """The text of a value. Columns and literals both come from here, so that they are often equal."""
    match kind:
        case "int":
            return str(chance.randint(-3, 35))
        case "bigint":
            large = chance.randint(-9 * 10**18, 9 * 10**18)
            return str(chance.choice([0, 512, chance.randrange(10**5), 2**31, 2**53 + 1, large]))
        case "float8":
            return repr(chance.choice([0.0, 0.1, 0.5, 2.5, -1.5, 1e-5, chance.uniform(-10, 1000), chance.random()]))
        case "numeric":
            return f"{chance.choice([0, 50, 250, -150, 1005, chance.randint(-(10**4), 10**7)]) / 100:.2f}"
        case "bool":
            return chance.choice(["true", "false"])
        case "text":
            return chance.choice(chance.choice(list(WORDS.values())))
        case "date":
            return str(chance.choice(DAYS))
        case "timestamp":
            return str(instant(chance).astimezone(zone(chance)).replace(tzinfo=None))
        case "timestamptz":
            return str(instant(chance).astimezone(zone(chance)))
        case "interval":
            return chance.choice(["1 day", "24 hours", "1 hour", "90 minutes", "-1 day", "1 month", "2 days 03:00:00"])
    raise ValueError(kind)


def instant(chance: random.Random) -> datetime:
    """Mostly at or beside a midnight in some zone, or a change of the clocks."""
    day = chance.choice(DAYS)
    midnight = datetime(day.year, day.month, day.day, tzinfo=zone(chance)).astimezone(UTC)
    seconds = chance.choice([0, 0, 1e-6, 1, 1800, 3600, chance.randrange(43_200_000) / 1000])
    edge = chance.choice([midnight, midnight, chance.choice(CLOCK_CHANGES)])
    return edge + chance.choice([-1, 1]) * timedelta(seconds=seconds)


def zone(chance: random.Random) -> ZoneInfo:
    return ZoneInfo(chance.choice(list(ZONES.values())))


def document(chance: random.Random) -> str:
    fields = {
        "user": {"name": chance.choice(WORDS["name"]), "admin": chance.random() < 0.3},
        "n": chance.choice([None, *range(9)]),
        "tags": chance.sample(["a", "b", "é", 1], chance.randrange(4)),
        "msg": chance.choice(WORDS["message"]),
    }
    kept = {key: field for key, field in fields.items() if chance.random() < 0.8}
    return json.dumps(kept, ensure_ascii=chance.random() < 0.3, separators=chance.choice([(",", ":"), (", ", ": ")]))


def quote(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
