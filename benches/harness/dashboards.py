"""Many connections that run dashboard queries without a pause, while `ingest` adds to the same table."""

import random
import statistics
import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harness.answers import differences, normalise
from harness.corpus import Corpus
from harness.engines.base import Execute, blame
from harness.engines.logmill import Logmill
from harness.schema import APP
from harness.workloads.app import dashboard_statement

CONNECTIONS = 200
ERRORS_SHOWN = 5


@dataclass(frozen=True)
class Latency:
    median_ms: float
    p99_ms: float

    @classmethod
    def of(cls, times_ms: Sequence[float]) -> Self:
        return cls(statistics.median(times_ms), statistics.quantiles(times_ms, n=100, method="inclusive")[-1])


@dataclass(frozen=True)
class DashboardResult:
    seconds: float
    loaded_lines: int
    loads: int
    queries: int
    errors: int
    latency: Latency
    peak_rss_bytes: int
    problems: list[str]


def measure(logmill: Logmill, home: Path, loaded: Corpus, more: Corpus, seconds: int) -> DashboardResult:
    """Loads `more` a file at a time, spread over `seconds`. The queries go on until the last file is in."""
    files = more.files()
    finished = threading.Event()
    times_ms: list[float] = []
    errors: list[str] = []

    def browse(execute: Execute, chance: random.Random) -> None:
        import psycopg

        while not finished.is_set():
            sql = dashboard_statement(chance)
            start = time.perf_counter()
            try:
                execute(sql)
                times_ms.append((time.perf_counter() - start) * 1000)
            except psycopg.Error as error:
                errors.append(f"{error.sqlstate or 'no SQLSTATE'}: {error}")
                # The client's own errors mean that the connection is gone.
                if error.sqlstate is None:
                    return

    with blame(logmill, "serving dashboards"), logmill.serve(home) as server, ExitStack() as stack:
        clients = [stack.enter_context(server.connect()) for _ in range(CONNECTIONS)]
        start = time.perf_counter()
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            try:
                users = [pool.submit(browse, client, random.Random(n)) for n, client in enumerate(clients)]
                for number, path in enumerate(files, 1):
                    time.sleep(max(0, start + seconds * number / len(files) - time.perf_counter()))
                    logmill.ingest(APP, path, home)
            finally:
                finished.set()
        elapsed = time.perf_counter() - start
        for user in users:
            user.result()
        problems = [
            f"{n:,} dashboard queries failed with {text}" for text, n in Counter(errors).most_common(ERRORS_SHOWN)
        ]
        if not errors:
            rows = normalise(clients[0](f"SELECT count(*) FROM {APP.name}"))
            counts = {"the corpora": normalise([(loaded.lines + more.lines,)]), logmill.title: rows}
            problems = differences("rows after the dashboards' load", counts)
    latency = Latency.of(times_ms if len(times_ms) > 1 else [float("nan")] * 2)
    return DashboardResult(
        elapsed, more.lines, len(files), len(times_ms), len(errors), latency, server.peak_rss_bytes, problems
    )
