"""Times queries, and compares the answers of every run."""

import os
import statistics
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import workload
from harness.answers import Row, differences, normalise
from harness.corpus import Corpus
from harness.engines.base import Engine, blame
from harness.process import isolated, peak_rss_bytes, progress
from harness.schema import APP

# By kind of query, then by run.
Answers = dict[str, list[list[Row]]]


@dataclass(frozen=True)
class Timing:
    warm_up_ms: float
    runs_ms: list[float]

    @property
    def median_ms(self) -> float:
        return statistics.median(self.runs_ms)


@dataclass(frozen=True)
class EngineResult:
    engine: str
    timings: dict[str, Timing]
    peak_rss_bytes: int

    @property
    def geometric_mean_ms(self) -> float:
        return statistics.geometric_mean(timing.median_ms for timing in self.timings.values())


@dataclass(frozen=True)
class QueryResults:
    statements: dict[str, list[str]]
    engines: list[EngineResult]
    problems: list[str]


def measure(engines: Sequence[Engine], corpus: Corpus, work: Path, seed: int) -> QueryResults:
    statements = workload.statements(corpus, seed)
    results = []
    answers = {}
    for engine in engines:
        with tempfile.TemporaryDirectory(prefix="tables-", dir=work) as folder:
            isolated(_prepare, engine, corpus, Path(folder))
            os.sync()
            result, answers[engine.title] = isolated(_run, engine, Path(folder), statements)
        progress(f"queries: {engine.title} has a geometric mean of {result.geometric_mean_ms:.1f} ms")
        results.append(result)
    return QueryResults(statements, results, _check(answers))


def _prepare(engine: Engine, corpus: Corpus, folder: Path) -> None:
    with blame(engine, "loading for the queries"):
        engine.load_for_queries(corpus, folder)


def _run(engine: Engine, folder: Path, statements: dict[str, list[str]]) -> tuple[EngineResult, Answers]:
    timings = {}
    answers: Answers = {title: [] for title in statements}
    with blame(engine, "running the queries"), engine.connect(APP, folder) as execute:
        for title, runs in statements.items():
            times_ms = []
            for sql in runs:
                with blame(engine, sql):
                    start = time.perf_counter()
                    rows = execute(sql)
                    times_ms.append((time.perf_counter() - start) * 1000)
                answers[title].append(normalise(rows))
            timings[title] = Timing(times_ms[0], times_ms[1:])
    return EngineResult(engine.title, timings, peak_rss_bytes(engine.embedded)), answers


def _check(answers: dict[str, Answers]) -> list[str]:
    problems = []
    for title, runs in next(iter(answers.values())).items():
        if all(rows in ([], [(0,)]) for rows in runs):
            problems.append(f"{title}: no run found anything, so agreement proves nothing")
        for run in range(len(runs)):
            problems += differences(f"{title}, run {run}", {name: own[title][run] for name, own in answers.items()})
    return problems
