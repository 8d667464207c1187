"""Three of the app's questions as Grafana, Metabase and drivers write them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from harness.answers import Row
from harness.corpus import DAYS, START
from harness.workloads.app import QUERIES
from harness.workloads.base import Literals, fill

PLAIN = "Plain"
# Its offset is a whole number of hours, so its hours hold the same rows as UTC's.
NEW_YORK = "America/New_York"
# In the order in which the plain histogram gives them.
LEVELS = ("DEBUG", "ERROR", "INFO", "WARN")
HOUR = "date_trunc('hour', ts)"
ONE_HOUR = "ts >= '{start}' AND ts < '{hour_on}'"


@dataclass(frozen=True)
class Spelling:
    # `{name}` is a literal, and `%(name)s` a bound parameter.
    sql: str
    # How many columns come before the counts.
    labels: int
    time_zone: str = "UTC"

    def statement(self, literals: Literals) -> tuple[str, Literals | None]:
        """The text, and its parameters if it has any."""
        parameters = {
            name: value.replace(tzinfo=UTC) if isinstance(value, datetime) else value
            for name, value in literals.items()
            if f"%({name})s" in self.sql
        }
        return fill(self.sql, literals), parameters or None

    def counts(self, rows: Iterable[Row]) -> list[Row]:
        """What every spelling must agree on. Labels differ in type, and only some spellings give empty groups."""
        return [(count,) for row in rows for count in row[self.labels :] if count]


def _histogram(bucket: str, where: str = "ts >= '{early}'", time_zone: str = "UTC") -> Spelling:
    sql = f"SELECT {bucket} AS bucket, level, count(*) FROM app WHERE {where} GROUP BY 1, 2 ORDER BY 1, 2"
    return Spelling(sql, 2, time_zone)


def _histogram_in_columns(count: str) -> Spelling:
    counts = ", ".join(f"{count.format(level)} AS n_{level}" for level in LEVELS)
    return Spelling(f"SELECT {HOUR} AS bucket, {counts} FROM app WHERE ts >= '{{early}}' GROUP BY 1 ORDER BY 1", 1)


def _errors(where: str, count: str = "count(*)", time_zone: str = "UTC") -> Spelling:
    return Spelling(f"SELECT service, {count} AS n FROM app WHERE {where} GROUP BY 1 ORDER BY 2 DESC, 1", 1, time_zone)


def _search(where: str) -> Spelling:
    return Spelling(f"SELECT count(*) FROM app WHERE {where}", 0)


_OTHER_SPELLINGS = {
    ("Hourly histogram by level", 2): {
        "Epoch arithmetic": _histogram("floor(extract(epoch from ts) / 3600) * 3600"),
        "Epoch arithmetic and `BETWEEN`": _histogram(
            "floor(extract(epoch from ts) / 3600) * 3600", "ts BETWEEN '{early:%FT%TZ}' AND '{end:%FT%TZ}'"
        ),
        "`to_timestamp` of epoch arithmetic": _histogram("to_timestamp(floor(extract(epoch from ts) / 3600) * 3600)"),
        "`date_bin`": _histogram("date_bin('1 hour', ts, TIMESTAMPTZ '2000-01-01 00:00:00+00')"),
        "`IN`": _histogram(HOUR, f"level IN {LEVELS} AND ts >= '{{early}}'"),
        "`FILTER`": _histogram_in_columns("count(*) FILTER (WHERE level = '{}')"),
        "`sum(CASE ...)`": _histogram_in_columns("sum(CASE WHEN level = '{}' THEN 1 ELSE 0 END)"),
        "Subquery in `FROM`": Spelling(
            """
            SELECT DATE_TRUNC('hour', "source"."ts") AS "ts", "source"."level" AS "level", COUNT(*) AS "count"
            FROM (SELECT "public"."app"."ts" AS "ts", "public"."app"."level" AS "level" FROM "public"."app") AS "source"
            WHERE "source"."ts" >= timestamp with time zone '{early}.000Z'
            GROUP BY DATE_TRUNC('hour', "source"."ts"), "source"."level"
            ORDER BY DATE_TRUNC('hour', "source"."ts") ASC, "source"."level" ASC""",
            2,
        ),
        "Bound parameters": _histogram(HOUR, "ts >= %(early)s"),
        "Session time zone": _histogram(HOUR, "ts >= '{early}+00'", NEW_YORK),
    },
    ("Errors by service in one hour", 1): {
        "Epoch arithmetic": _errors(
            "level = 'ERROR' AND extract(epoch from ts) >= {start_epoch} "
            "AND extract(epoch from ts) < {start_epoch} + 3600"
        ),
        "`BETWEEN`": _errors("level = 'ERROR' AND ts BETWEEN '{start:%FT%TZ}' AND '{hour_last:%FT%T.%fZ}'"),
        "An added interval": _errors(
            "level = 'ERROR' AND ts >= TIMESTAMPTZ '{start}' AND ts < TIMESTAMPTZ '{start}' + INTERVAL '1 hour'"
        ),
        "`IN`": _errors(f"level IN ('ERROR', 'FATAL') AND {ONE_HOUR}"),
        "`FILTER`": _errors(ONE_HOUR, "count(*) FILTER (WHERE level = 'ERROR')"),
        "`sum(CASE ...)`": _errors(ONE_HOUR, "sum(CASE WHEN level = 'ERROR' THEN 1 ELSE 0 END)"),
        "Subquery in `FROM`": Spelling(
            """
            SELECT "source"."service" AS "service", COUNT(*) AS "count"
            FROM (SELECT * FROM "public"."app" WHERE "public"."app"."level" = 'ERROR') AS "source"
            WHERE "source"."ts" >= timestamp with time zone '{start}.000Z'
              AND "source"."ts" < timestamp with time zone '{hour_on}.000Z'
            GROUP BY "source"."service" ORDER BY "count" DESC, "source"."service" ASC""",
            1,
        ),
        "Bound parameters": _errors("level = %(level)s AND ts >= %(start)s AND ts < %(hour_on)s"),
        "Session time zone": _errors(
            "level = 'ERROR' AND ts >= '{start}+00' AND ts < '{hour_on}+00'", time_zone=NEW_YORK
        ),
    },
    ("`ILIKE` a common phrase", 0): {
        "`lower(message) LIKE`": _search("lower(message) LIKE '%{common_phrase}%'"),
        "Bound parameters": _search("message ILIKE %(pattern)s"),
        "`lower(message) LIKE` a bound parameter": _search("lower(message) LIKE %(pattern)s"),
    },
}
# By question, then by name. The plain one comes first.
SPELLINGS = {
    question: {PLAIN: Spelling(QUERIES[question], labels), **others}
    for (question, labels), others in _OTHER_SPELLINGS.items()
}


def widen(literals: Literals) -> Literals:
    """Adds what the spellings need to one run's literals of the app workload."""
    start = literals["start"]
    assert isinstance(start, datetime)
    return {
        **literals,
        "end": START + timedelta(days=DAYS),
        "start_epoch": int(start.replace(tzinfo=UTC).timestamp()),
        # BETWEEN includes its end, and the corpus's times are in whole milliseconds.
        "hour_last": start + timedelta(hours=1, milliseconds=-1),
        "level": "ERROR",
        "pattern": f"%{literals['common_phrase']}%",
    }
