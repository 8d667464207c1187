"""Times the protocol itself beside PostgreSQL: a whole table sent to psql, and the round trip of `SELECT 1`."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from harness import dashboards
from harness.answers import Row, differences
from harness.corpus import Corpus
from harness.dashboards import DashboardResult, Latency
from harness.engines.logmill import Logmill
from harness.engines.postgresql import PostgreSQL
from harness.engines.server import Server
from harness.process import Failure, isolated, progress, run
from harness.schema import APP

FETCH_COUNT = 10_000
WHOLE_TABLE = f"SELECT {', '.join(column.name for column in APP.columns)} FROM {APP.name}"
STREAMS = {
    "`COPY … TO STDOUT`": [f"--command=COPY ({WHOLE_TABLE}) TO STDOUT"],
    f"`SELECT` with `FETCH_COUNT={FETCH_COUNT}`": [f"--set=FETCH_COUNT={FETCH_COUNT}", f"--command={WHOLE_TABLE}"],
}
PROTOCOLS = ("simple", "extended", "prepared")
WARM_UP_TRIPS = 200
TRIPS = 5000


@dataclass(frozen=True)
class Stream:
    method: str
    engine: str
    lines: int
    printed_bytes: int
    seconds: list[float]
    peak_rss_bytes: int

    @property
    def median_seconds(self) -> float:
        return statistics.median(self.seconds)


@dataclass(frozen=True)
class RoundTrip:
    protocol: str
    engine: str
    latency: Latency


@dataclass
class WireResults:
    streams: list[Stream] = field(default_factory=list)
    round_trips: list[RoundTrip] = field(default_factory=list)
    dashboards: DashboardResult | None = None
    problems: list[str] = field(default_factory=list)

    @contextmanager
    def attempt(self, title: str) -> Iterator[None]:
        """The measurements are independent, so one that fails does not stop the others."""
        progress(f"wire: {title}")
        try:
            yield
        except Failure as failure:
            self.problems.append(f"{title}: {failure}")


def measure(
    logmill: Logmill, postgresql: PostgreSQL, corpus: Corpus, more: Corpus, work: Path, repeats: int, seconds: int
) -> WireResults:
    """`more` is what is loaded while the dashboards run, for at least `seconds`."""
    results = WireResults()
    with (
        tempfile.TemporaryDirectory(prefix="tables-", dir=work) as home,
        tempfile.TemporaryDirectory(prefix="tables-", dir=work) as cluster,
    ):
        progress("wire: loading both servers")
        logmill.load_for_queries(corpus, Path(home))
        with logmill.export(Path(home), WHOLE_TABLE) as rows:
            postgresql.load(APP, Path(cluster), rows)
        os.sync()
        engines: dict[Logmill | PostgreSQL, Path] = {logmill: Path(home), postgresql: Path(cluster)}
        for method in STREAMS:
            for engine, folder in engines.items():
                with results.attempt(f"{engine.title}, {method}"):
                    results.streams.append(_stream(engine, folder, method, repeats))
            results.problems += _check(method, results.streams, corpus)
        for protocol in PROTOCOLS:
            for engine, folder in engines.items():
                with results.attempt(f"{engine.title}, {protocol} `SELECT 1`"), engine.serve(folder) as server:
                    results.round_trips.append(RoundTrip(protocol, engine.title, _round_trips(server, protocol)))
        with results.attempt("dashboards during a load"):
            results.dashboards = isolated(dashboards.measure, logmill, Path(home), corpus, more, seconds)
            results.problems += results.dashboards.problems
    return results


def _stream(engine: Logmill | PostgreSQL, folder: Path, method: str, repeats: int) -> Stream:
    seconds = []
    with engine.serve(folder) as server:
        # This is also the warm-up.
        lines, printed_bytes = _count_output(server, STREAMS[method])
        for _ in range(repeats):
            start = time.perf_counter()
            run(server.psql(f"--output={os.devnull}", *STREAMS[method]), server.environment)
            seconds.append(time.perf_counter() - start)
    return Stream(method, engine.title, lines, printed_bytes, seconds, server.peak_rss_bytes)


def _count_output(server: Server, arguments: list[str]) -> tuple[int, int]:
    lines = size = 0
    command = server.psql(*arguments)
    with subprocess.Popen(command, env=server.environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as psql:
        assert psql.stdout and psql.stderr
        while chunk := psql.stdout.read(1 << 20):
            lines += chunk.count(b"\n")
            size += len(chunk)
        errors = psql.stderr.read().decode(errors="replace").strip()
    if psql.returncode != 0:
        raise Failure(errors)
    return lines, size


def _check(method: str, streams: list[Stream], corpus: Corpus) -> list[str]:
    own = [stream for stream in streams if stream.method == method]
    printed: dict[str, list[Row]] = {stream.engine: [(stream.lines, stream.printed_bytes)] for stream in own}
    short = [f"{s.engine}, {method}: psql printed only {s.lines:,} lines" for s in own if s.lines < corpus.lines]
    return short + (differences(f"{method}, lines and bytes printed", printed) if printed else [])


def _round_trips(server: Server, protocol: str) -> Latency:
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "script.sql")
        script.write_text("SELECT 1;\n")
        options = [f"--protocol={protocol}", f"--transactions={WARM_UP_TRIPS + TRIPS}", f"--file={script}"]
        options += ["--no-vacuum", "--log", f"--log-prefix={folder}/trips"]
        run(["pgbench", *options, server.conninfo], server.environment)
        [log] = Path(folder).glob("trips.*")
        # The third field is in microseconds.
        return Latency.of([int(line.split()[2]) / 1000 for line in log.read_text().splitlines()[WARM_UP_TRIPS:]])
