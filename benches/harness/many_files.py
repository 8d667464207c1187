"""Times planning and commits on a table of very many files, beside a small one that is laid out in the same way."""

import itertools
import json
import os
import random
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from harness.answers import Row, differences
from harness.corpus import START
from harness.engines.base import blame, literal
from harness.engines.logmill import Logmill
from harness.process import Failure, progress
from harness.schema import APP
from harness.timing import Timing, time_runs

SMALL_PARTITIONS = 10
# The first is a warm-up.
MAX_RUNS = 22
# A server begins to merge small files this long after its start, so each kind of statement gets a new one.
UPKEEP_SECONDS = 10
BUDGET_SECONDS = 8
HOUR = timedelta(hours=1)


@dataclass(frozen=True)
class Layout:
    """Daily partitions up to `START`. Each load adds a file of one row to every one of them."""

    partitions: int
    loads: int

    @property
    def files(self) -> int:
        return self.partitions * self.loads

    def row_time(self, partition: int, load: int) -> datetime:
        return START + timedelta(days=partition - self.partitions, seconds=load * 86_400 // self.loads)

    def any_row_time(self, chance: random.Random) -> datetime:
        return self.row_time(chance.randrange(self.partitions), chance.randrange(self.loads))

    def rows_between(self, start: datetime, end: datetime) -> int:
        first, last = ((moment - self.row_time(0, 0)).days for moment in (start, end))
        partitions = range(max(first, 0), min(last + 1, self.partitions))
        return sum(start <= self.row_time(day, load) < end for day in partitions for load in range(self.loads))


@dataclass(frozen=True)
class TableResult:
    layout: Layout
    timings: dict[str, Timing] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ManyFilesResults:
    small: TableResult
    large: TableResult

    @property
    def problems(self) -> list[str]:
        return self.small.problems + self.large.problems


def measure(logmill: Logmill, layout: Layout, work: Path, seed: int) -> ManyFilesResults:
    work.mkdir(parents=True, exist_ok=True)
    results = []
    for own in (Layout(SMALL_PARTITIONS, layout.loads), layout):
        # In one home, a cost that grows with the metastore would slow the small table too.
        with tempfile.TemporaryDirectory(prefix="tables-", dir=work) as folder:
            results.append(_measure_table(logmill, own, Path(folder), random.Random(seed)))
    return ManyFilesResults(*results)


def _measure_table(logmill: Logmill, layout: Layout, folder: Path, chance: random.Random) -> TableResult:
    home = folder / "home"
    numbers = itertools.count()

    def write_log(times: Iterable[datetime]) -> Path:
        number = next(numbers)
        records = ({"ts": f"{ts.isoformat()}Z", "level": "ERROR", "message": f"from file {number}"} for ts in times)
        path = folder / f"{number}.log"
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return path

    for load in range(layout.loads):
        logmill.ingest(APP, write_log(layout.row_time(day, load) for day in range(layout.partitions)), home)
        progress(f"many files: {(load + 1) * layout.partitions:,} of {layout.files:,}")

    result = TableResult(layout)
    expected_files = layout.files

    def check(subject: str, expected: list[Row], actual: Iterable[Row]) -> None:
        answers = {"the input": expected, logmill.title: list(actual)}
        result.problems.extend(differences(f"{layout.files:,} files, {subject}", answers))

    def run(title: str, statements: list[str], adds_file: bool = False) -> list[list[Row]]:
        nonlocal expected_files
        result.timings[title], answers = _time_before_upkeep(logmill, home, title, statements)
        expected_files += len(answers) if adds_file else 0
        check(f"files after {title}", [(expected_files,)], logmill.query(home, "SELECT files FROM system.tables"))
        return answers

    def draw_hours() -> list[datetime]:
        return [layout.any_row_time(chance) - timedelta(seconds=s) for s in chance.sample(range(3600), MAX_RUNS)]

    run("`EXPLAIN` of a one-hour query", [f"EXPLAIN {_count_errors(start)}" for start in draw_hours()])
    hours = draw_hours()
    answers = run("The one-hour query", [_count_errors(start) for start in hours])
    counts: list[Row] = [(layout.rows_between(start, start + HOUR),) for start in hours[: len(answers)]]
    check("one-hour counts", counts, itertools.chain(*answers))

    times = [layout.any_row_time(chance) for _ in range(MAX_RUNS)]
    inserts = [f"INSERT INTO {APP.name} (ts, level, message) VALUES ('{ts}', 'INFO', 'inserted')" for ts in times]
    run("`INSERT` of one row", inserts, adds_file=True)
    copies = [f"COPY INTO {APP.name} FROM {literal(write_log([ts]))}" for ts in times]
    run("`COPY INTO` of one small file", copies, adds_file=True)
    return result


def _count_errors(start: datetime) -> str:
    return f"SELECT count(*) FROM {APP.name} WHERE level = 'ERROR' AND ts >= '{start}' AND ts < '{start + HOUR}'"


def _time_before_upkeep(
    logmill: Logmill, home: Path, title: str, statements: list[str]
) -> tuple[Timing, list[list[Row]]]:
    os.sync()
    with blame(logmill, title), logmill.serve(home) as server:
        started = time.monotonic()
        with server.connect() as execute:
            timing, answers = time_runs(execute, until(started + BUDGET_SECONDS, statements))
        if not timing.runs_ms or time.monotonic() > started + UPKEEP_SECONDS:
            raise Failure(f"{title} is too slow to time before upkeep starts: {timing.warm_up_ms:,.0f} ms at first")
    return timing, answers


def until(deadline: float, statements: Iterable[str], clock: Callable[[], float] = time.monotonic) -> Iterator[str]:
    """Stops once a statement as slow as the last would end after the deadline. A warm-up is no guide to that."""
    for run, statement in enumerate(statements):
        began = clock()
        yield statement
        now = clock()
        if now + (now - began if run else 0) > deadline:
            return
