"""Measures one server with thousands of pipelines: catching up, waiting, and noticing new input."""

import json
import os
import random
import statistics
import tempfile
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harness.answers import Row, differences
from harness.engines.base import Execute, blame, literal
from harness.engines.logmill import Logmill
from harness.process import Failure, progress

DEFAULT_COUNT = 2500
# Those with input. Each pipeline has one more, which waits.
INTERVALS = 36
LINES = 20
HOSTS = 4
HOUR = timedelta(hours=1)

POLL_SECONDS = 5
STALL_SECONDS = 120
SETTLED_PERCENT = 5
SETTLE_WINDOW_SECONDS = 10
SETTLE_SECONDS = 120
IDLE_SECONDS = 30
ARRIVALS = 20
ARRIVAL_GAP_SECONDS = (0.5, 2.0)
# The second wait is only for runs that have not started after the first.
START_WAITS_SECONDS = (2.5, 30.0)


@dataclass(frozen=True)
class PipelineResults:
    count: int
    runs: int
    declare_seconds: float
    # From the server's start to the end of the last run.
    run_seconds: float
    attempts: int
    peak_rss_bytes: int
    # None if it did not settle.
    settle_seconds: float | None
    idle_percent: float
    latencies_ms: list[float]
    problems: list[str] = field(default_factory=list)

    @property
    def median_latency_ms(self) -> float:
        return statistics.median(self.latencies_ms)


@dataclass(frozen=True)
class Fleet:
    """Loaders, each with a summary of its table. With an odd count, the last has none."""

    count: int
    start: datetime
    logs: Path

    @property
    def loaders(self) -> range:
        return range(self.count - self.count // 2)

    @property
    def summaries(self) -> range:
        return range(self.count // 2)

    @property
    def runs(self) -> int:
        return self.count * INTERVALS

    @property
    def missing_hour(self) -> datetime:
        return self.start + INTERVALS * HOUR

    def declarations(self) -> str:
        schedule = f"SCHEDULE EVERY 1 HOUR STARTING '{self.start}' UNTIL '{self.missing_hour + HOUR}'"
        own_rows = "WHERE ts >= $start AND ts < $end"
        statements = []
        for n in self.loaders:
            location = literal(self.logs / str(n) / "{yyyy}/{MM}/{dd}/{HH}")
            statements += [
                f"CREATE TABLE events_{n} (ts timestamptz, host text, bytes bigint, message text)",
                f"CREATE SOURCE logs_{n} LOCATION {location} EVERY 1 HOUR",
                f"CREATE PIPELINE load_{n} {schedule} WAIT FOR logs_{n} AS $$ COPY INTO events_{n} FROM logs_{n}; "
                f"ASSERT complete ((SELECT count(*) FROM events_{n} {own_rows}) = {LINES}); $$",
            ]
        for n in self.summaries:
            statements += [
                f"CREATE TABLE hourly_{n} (ts timestamptz, host text, requests bigint, bytes bigint)",
                f"CREATE PIPELINE summarise_{n} {schedule} WAIT FOR events_{n} AS $$ "
                f"INSERT INTO hourly_{n} (ts, host, requests, bytes) "
                f"SELECT $start, host, count(*), sum(bytes) FROM events_{n} {own_rows} GROUP BY host; $$",
            ]
        return "".join(f"{statement};\n" for statement in statements)

    def expected_rows(self) -> dict[str, int]:
        events = {f"events_{n}": INTERVALS * LINES for n in self.loaders}
        return events | {f"hourly_{n}": INTERVALS * HOSTS for n in self.summaries}

    def deliver(self, loader: int, hour: datetime) -> datetime:
        """Writes an hour's input, and returns the time just before its `_SUCCESS` appeared."""
        folder = self.logs / str(loader) / f"{hour:%Y/%m/%d/%H}"
        folder.mkdir(parents=True)
        records = (
            {
                "ts": (hour + line * HOUR / LINES).isoformat(),
                "host": f"web-{line % HOSTS}",
                "bytes": loader + line,
                "message": f"request {line} to service {loader}",
            }
            for line in range(LINES)
        )
        (folder / "app.log").write_text("".join(json.dumps(record) + "\n" for record in records))
        now = datetime.now(UTC)
        (folder / "_SUCCESS").touch()
        return now


def measure(logmill: Logmill, count: int, work: Path, seed: int) -> PipelineResults:
    if not Path("/proc/self/stat").exists():
        raise Failure("--pipelines reads the server's CPU time from /proc, so it needs Linux")
    work.mkdir(parents=True, exist_ok=True)
    # Recent, as the system tables show a limited history. At midnight, so that every run spans the same partitions.
    start = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=2)
    with tempfile.TemporaryDirectory(prefix="pipelines-", dir=work) as folder, blame(logmill, "pipelines"):
        return _measure(logmill, Fleet(count, start, Path(folder) / "logs"), Path(folder), random.Random(seed))


def _measure(logmill: Logmill, fleet: Fleet, folder: Path, chance: random.Random) -> PipelineResults:
    home, script = folder / "home", folder / "pipelines.sql"
    progress(f"pipelines: writing {len(fleet.loaders) * INTERVALS:,} log files")
    for loader in fleet.loaders:
        for interval in range(INTERVALS):
            fleet.deliver(loader, fleet.start + interval * HOUR)
    script.write_text(fleet.declarations())
    os.sync()

    began = time.perf_counter()
    logmill.run_script(home, script)
    declare_seconds = time.perf_counter() - began
    progress(f"pipelines: declared {fleet.count:,} in {declare_seconds:,.1f} s")

    started = datetime.now(UTC)
    with logmill.serve(home) as server:
        with server.connect() as execute:
            _await_runs(execute, fleet.runs)
            # The poll that saw the last run may have come seconds after it.
            [(finished,)] = execute("SELECT max(finished_at) FROM system.runs")
            [(attempts,)] = execute("SELECT count(*) FROM system.run_attempts")
            problems = _check(execute, fleet)
        assert isinstance(finished, datetime) and isinstance(attempts, int)
        run_seconds = (finished - started).total_seconds()
        progress(f"pipelines: {fleet.runs:,} runs in {run_seconds:,.1f} s, with {attempts:,} attempts")
        settle_seconds = _settle(server.pid)
        idle_percent = _cpu_percent(server.pid, IDLE_SECONDS)
        progress(f"pipelines: {idle_percent:.2f}% of a core when idle")
        with server.connect() as execute:
            latencies_ms = _start_latencies(execute, fleet, chance)
    return PipelineResults(
        count=fleet.count,
        runs=fleet.runs,
        declare_seconds=declare_seconds,
        run_seconds=run_seconds,
        attempts=attempts,
        peak_rss_bytes=server.peak_rss_bytes,
        settle_seconds=settle_seconds,
        idle_percent=idle_percent,
        latencies_ms=latencies_ms,
        problems=problems,
    )


def _states(execute: Execute) -> dict[str, int]:
    rows = execute("SELECT state, count(*) FROM system.runs GROUP BY state ORDER BY state")
    return {str(state): int(str(count)) for state, count in rows}


def _await_runs(execute: Execute, runs: int) -> None:
    began = advanced = time.monotonic()
    succeeded = 0
    while succeeded < runs:
        time.sleep(POLL_SECONDS)
        states, now = _states(execute), time.monotonic()
        counts = ", ".join(f"{count:,} {state}" for state, count in states.items())
        progress(f"pipelines: after {now - began:,.0f} s, of {runs:,} runs: {counts}")
        if states.keys() - {"waiting", "ready", "running", "succeeded"}:
            errors = execute("SELECT pipeline, error FROM system.runs WHERE error IS NOT NULL LIMIT 3")
            raise Failure(f"some runs did not succeed ({counts}): {list(errors)}")
        if states.get("succeeded", 0) > succeeded:
            succeeded, advanced = states["succeeded"], now
        elif now - advanced > STALL_SECONDS:
            raise Failure(f"no run has succeeded for {STALL_SECONDS} s ({counts})")


def _check(execute: Execute, fleet: Fleet) -> list[str]:
    def compare(subject: str, expected: list[Row], actual: list[Row]) -> list[str]:
        return differences(subject, {"the input": sorted(expected), Logmill.title: sorted(actual)})

    tables = execute("SELECT table_name, rows FROM system.tables")
    states = execute(
        f"SELECT interval_start < '{fleet.missing_hour}', state, count(*) FROM system.runs GROUP BY 1, 2",
    )
    return [
        *compare("rows in each table", list(fleet.expected_rows().items()), list(tables)),
        *compare("states of runs", [(True, "succeeded", fleet.runs), (False, "waiting", fleet.count)], list(states)),
    ]


def _cpu_seconds(pid: int) -> float:
    # The program's name, in brackets, may hold spaces. utime and stime are the 12th and 13th fields after it.
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _cpu_percent(pid: int, seconds: float) -> float:
    """The share of one core that the process uses from now on."""
    began, used = time.monotonic(), _cpu_seconds(pid)
    time.sleep(seconds)
    return 100 * (_cpu_seconds(pid) - used) / (time.monotonic() - began)


def _settle(pid: int) -> float | None:
    """Waits for upkeep to merge the small files. The time includes the first quiet window."""
    began = time.monotonic()
    for _ in range(SETTLE_SECONDS // SETTLE_WINDOW_SECONDS):
        percent = _cpu_percent(pid, SETTLE_WINDOW_SECONDS)
        progress(f"pipelines: settling, at {percent:.1f}% of a core")
        if percent < SETTLED_PERCENT:
            return time.monotonic() - began
    return None


def _start_latencies(execute: Execute, fleet: Fleet, chance: random.Random) -> list[float]:
    arrivals = {}
    for loader in chance.sample(fleet.loaders, min(ARRIVALS, len(fleet.loaders))):
        time.sleep(chance.uniform(*ARRIVAL_GAP_SECONDS))
        arrivals[f"load_{loader}"] = fleet.deliver(loader, fleet.missing_hour)

    for seconds in START_WAITS_SECONDS:
        time.sleep(seconds)
        rows = execute(f"SELECT pipeline, started_at FROM system.runs WHERE interval_start = '{fleet.missing_hour}'")
        starts = {str(name): at for name, at in rows if isinstance(at, datetime)}
        if arrivals.keys() <= starts.keys():
            return [(starts[name] - arrived).total_seconds() * 1000 for name, arrived in arrivals.items()]
    late = ", ".join(sorted(arrivals.keys() - starts.keys()))
    raise Failure(f"{late} had not started {sum(START_WAITS_SECONDS)} s after the last input arrived")
