"""The 13 kinds of query on the app corpus."""

import json
import random
from collections.abc import Iterator
from datetime import timedelta

from harness.corpus import DAYS, START, Corpus
from harness.schema import APP
from harness.workloads.base import Literals, Workload, ranges

# One for each run, from the templates in samples/src/app/messages.rs.
RARE_PHRASES = (
    "deadlock detected",
    "checksum mismatch",
    "certificate has expired",
    "no space left on device",
    "out of memory",
    "too many open files",
)
COMMON_PHRASES = (
    "request completed",
    "statement executed",
    "cache lookup",
    "transaction committed",
    "slow response",
    "payment authorized",
)

QUERIES = {
    "Count over a time range": "SELECT count(*) FROM app WHERE ts >= '{start}' AND ts < '{three_days_on}'",
    "Errors by service in one hour": """
        SELECT service, count(*) AS n FROM app WHERE level = 'ERROR' AND ts >= '{start}' AND ts < '{hour_on}'
        GROUP BY service ORDER BY n DESC, service""",
    "Hourly histogram by level": """
        SELECT date_trunc('hour', ts) AS bucket, level, count(*) FROM app WHERE ts >= '{early}'
        GROUP BY bucket, level ORDER BY bucket, level""",
    "Top hosts, with an average": """
        SELECT host, count(*) AS n, avg(duration_ms) FROM app WHERE type = 'request' AND ts >= '{early}'
        GROUP BY host ORDER BY n DESC, host LIMIT 10""",
    "Top paths (many groups)": """
        SELECT path, count(*) AS n FROM app WHERE type = 'request' AND ts >= '{early}'
        GROUP BY path ORDER BY n DESC, path LIMIT 20""",
    "One trace id": """
        SELECT ts, service, level, message FROM app WHERE trace_id = '{trace_id}'
        ORDER BY ts, service, level, message""",
    "`LIKE` a rare phrase": "SELECT count(*) FROM app WHERE message LIKE '%{rare_phrase}%'",
    "`ILIKE` a common phrase": "SELECT count(*) FROM app WHERE message ILIKE '%{common_phrase}%'",
    "Latest 100 whole rows": """
        SELECT {columns} FROM app WHERE ts < '{late}' ORDER BY ts DESC, trace_id, message LIMIT 100""",
    "Latest errors of one tenant": """
        SELECT ts, host, message FROM app WHERE tenant = '{tenant}' AND level = 'ERROR'
        ORDER BY ts DESC, host, message LIMIT 50""",
    "Distinct users per day": """
        SELECT date_trunc('day', ts) AS bucket, count(DISTINCT user_id) FROM app WHERE ts >= '{early}'
        GROUP BY bucket ORDER BY bucket""",
    "Group by a regex": r"""
        SELECT regexp_replace(path, '^/api/v2/([a-z]+).*$', '\1') AS endpoint, count(*) AS n FROM app
        WHERE type = 'request' AND ts >= '{start}' AND ts < '{day_on}' GROUP BY endpoint ORDER BY n DESC, endpoint""",
    "Self-join on trace id, one day": """
        SELECT q.db_table, count(*) AS n, avg(q.duration_ms) FROM app AS q JOIN app AS r ON q.trace_id = r.trace_id
        WHERE q.type = 'query' AND q.ts >= '{start}' AND q.ts < '{day_on}'
          AND r.status >= 500 AND r.ts >= '{start}' AND r.ts < '{day_on}'
        GROUP BY q.db_table ORDER BY n DESC, q.db_table""",
}
DASHBOARD = (
    "Count over a time range",
    "Errors by service in one hour",
    "Hourly histogram by level",
    "Top hosts, with an average",
    "Top paths (many groups)",
    "Group by a regex",
)


def dashboard_statement(chance: random.Random) -> str:
    """One panel's query. Those with no end to their range cover the last 1 to 24 hours."""
    start = START + timedelta(minutes=chance.randrange((DAYS - 3) * 24 * 60))
    early = START + timedelta(days=DAYS, minutes=-chance.randrange(60, 24 * 60))
    return QUERIES[chance.choice(DASHBOARD)].format(early=early, **ranges(start))


def _subjects(corpus: Corpus, chance: random.Random) -> Iterator[Literals]:
    columns = ", ".join(f'"{column.name}"' for column in APP.columns)
    for rare, common, (tenant, trace) in zip(
        RARE_PHRASES, COMMON_PHRASES, _failed_traces(corpus, chance), strict=False
    ):
        yield {"tenant": tenant, "trace_id": trace, "rare_phrase": rare, "common_phrase": common, "columns": columns}


def _failed_traces(corpus: Corpus, chance: random.Random) -> Iterator[tuple[str, str]]:
    """The tenant and trace id of errors at random places in the corpus, no tenant twice."""
    seen = set()
    while True:
        records = map(json.loads, corpus.lines_from_anywhere(chance))
        record = next((record for record in records if record["level"] == "ERROR"), None)
        if record is not None and record["tenant"] not in seen:
            seen.add(record["tenant"])
            yield record["tenant"], record["trace_id"]


WORKLOAD = Workload(APP, QUERIES, _subjects)
