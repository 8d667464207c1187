"""The 13 kinds of query on the access corpus. They show whether speed carries over to questions that logmill was not
tuned on, so whoever tunes it should leave them unread."""

import random
import re
from collections.abc import Iterator

from harness.corpus import Corpus
from harness.schema import ACCESS
from harness.workloads.base import Literals, Workload

# One for each run, from samples/src/access.rs and samples/src/shop.rs.
AGENTS = ("examplebot", "python-requests", "curl/", "okhttp", "iphone", "firefox")
PREFIXES = ("/api/v2/cart/", "/category/", "/orders/", "/search?", "/static/css/", "/products/amber-")
PRODUCT_VIEW = re.compile(r'(?P<address>\S+) [^"]*"GET /products/[a-z-]+(?P<sku>\d+) ')

QUERIES = {
    "Server error rate by minute, one hour": """
        SELECT date_trunc('minute', ts) AS bucket, count(*) AS n,
               CAST(count(*) FILTER (WHERE status >= 500) AS DOUBLE PRECISION) / count(*) AS error_rate
        FROM access WHERE ts >= '{start}' AND ts < '{hour_on}' GROUP BY bucket ORDER BY bucket""",
    "Status classes and traffic by day": """
        SELECT date_trunc('day', ts) AS bucket,
               CASE WHEN status >= 500 THEN '5xx' WHEN status >= 400 THEN '4xx' WHEN status >= 300 THEN '3xx'
                    ELSE '2xx' END AS status_class,
               count(*), sum(bytes)
        FROM access WHERE ts >= '{early}' GROUP BY bucket, status_class ORDER BY bucket, status_class""",
    "Size percentiles by method, one day": """
        SELECT method, percentile_cont(0.5) WITHIN GROUP (ORDER BY bytes) AS p50,
               percentile_cont(0.99) WITHIN GROUP (ORDER BY bytes) AS p99
        FROM access WHERE status = 200 AND bytes IS NOT NULL AND ts >= '{start}' AND ts < '{day_on}'
        GROUP BY method ORDER BY method""",
    "Requests and distinct clients by status": """
        SELECT status, count(*), count(DISTINCT remote_addr) FROM access
        WHERE ts >= '{start}' AND ts < '{three_days_on}' GROUP BY status ORDER BY status""",
    "One address's history": """
        SELECT ts, method, path, status, bytes FROM access WHERE remote_addr = '{address}'
        ORDER BY ts, method, path, status, bytes LIMIT 200""",
    "Paths that mention one product": """
        SELECT method, path, count(*) AS n, min(ts), max(ts) FROM access WHERE path LIKE '%{sku}%'
        GROUP BY method, path ORDER BY n DESC, method, path""",
    "Busiest addresses of one kind of agent": """
        SELECT remote_addr, count(*) AS n FROM access WHERE user_agent ILIKE '%{agent}%' AND ts >= '{early}'
        GROUP BY remote_addr ORDER BY n DESC, remote_addr LIMIT 10""",
    "Hourly health under a path prefix": """
        SELECT date_trunc('hour', ts) AS bucket, count(*), sum(CASE WHEN status IN (500, 502) THEN 1 ELSE 0 END)
        FROM access WHERE path LIKE '{prefix}%' AND ts >= '{start}' AND ts < '{day_on}'
        GROUP BY bucket ORDER BY bucket""",
    "Largest responses": """
        SELECT bytes, ts, remote_addr, path FROM access
        WHERE bytes IS NOT NULL AND ts >= '{start}' AND ts < '{three_days_on}'
        ORDER BY bytes DESC, ts, remote_addr, path LIMIT 20""",
    "Clients that are often refused": """
        SELECT remote_addr, count(*) AS n, count(*) FILTER (WHERE status BETWEEN 400 AND 499) AS refused
        FROM access WHERE ts >= '{start}' AND ts < '{day_on}' GROUP BY remote_addr
        HAVING count(*) >= 10 AND 10 * count(*) FILTER (WHERE status BETWEEN 400 AND 499) > count(*)
        ORDER BY refused DESC, remote_addr LIMIT 25""",
    "Broken links and their referrers": """
        SELECT path, referer, count(*) AS n FROM access WHERE status = 404 AND referer IS NOT NULL AND ts >= '{early}'
        GROUP BY path, referer ORDER BY n DESC, path, referer LIMIT 20""",
    "Sharpest hourly rises in server errors": """
        SELECT bucket, n, n - previous AS rise
        FROM (
            SELECT bucket, n, lag(n, 1, n) OVER (ORDER BY bucket) AS previous
            FROM (
                SELECT date_trunc('hour', ts) AS bucket, count(*) AS n FROM access
                WHERE status >= 500 AND ts >= '{early}' GROUP BY bucket
            ) AS hours
        ) AS changes
        ORDER BY rise DESC, bucket LIMIT 5""",
    "A day's requests from clients throttled in one hour": """
        SELECT method, path, count(*) AS n FROM access
        WHERE ts >= '{start}' AND ts < '{day_on}' AND remote_addr IN (
            SELECT remote_addr FROM access WHERE status = 429 AND ts >= '{start}' AND ts < '{hour_on}'
        )
        GROUP BY method, path ORDER BY n DESC, method, path LIMIT 15""",
}


def _subjects(corpus: Corpus, chance: random.Random) -> Iterator[Literals]:
    for agent, prefix, view in zip(AGENTS, PREFIXES, _product_views(corpus, chance), strict=False):
        yield {"agent": agent, "prefix": prefix, **view}


def _product_views(corpus: Corpus, chance: random.Random) -> Iterator[dict[str, str]]:
    """The address and product of views at random places in the corpus, neither of them twice."""
    seen: set[str] = set()
    while True:
        view = next(filter(None, map(PRODUCT_VIEW.match, corpus.lines_from_anywhere(chance))), None)
        if view and seen.isdisjoint(view.groups()):
            seen.update(view.groups())
            yield view.groupdict()


WORKLOAD = Workload(ACCESS, QUERIES, _subjects)
