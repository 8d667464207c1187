"""Times queries, and compares the answers of every run."""

import os
import statistics
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path

from harness.answers import Row, disagreements
from harness.corpus import Corpus
from harness.engines.base import Engine, Preparation, blame
from harness.engines.duckdb import DuckDbParquet
from harness.engines.logmill import Logmill
from harness.process import isolated, peak_rss_bytes, progress
from harness.schema import Table
from harness.timing import Timing, time_runs
from harness.workloads import WORKLOADS
from harness.workloads.base import Statements

# By kind of query, then by run.
Answers = dict[str, list[list[Row]]]


class Mode(StrEnum):
    WARM = auto()
    COLD = auto()
    LARGE = auto()


@dataclass(frozen=True)
class EngineResult:
    engine: str
    preparation: Preparation
    timings: dict[str, Timing]
    peak_rss_bytes: int

    def time_ms(self, title: str | None) -> float:
        """The query's median, or for None the geometric mean of them all."""
        if title is None:
            return statistics.geometric_mean(timing.median_ms for timing in self.timings.values())
        return self.timings[title].median_ms


@dataclass(frozen=True)
class QueryResults:
    workload: str
    mode: Mode
    lines: int
    statements: Statements
    engines: list[EngineResult]
    problems: list[str]

    def of(self, engine: str) -> EngineResult | None:
        return next((own for own in self.engines if own.engine == engine), None)

    @property
    def rivals(self) -> list[EngineResult]:
        """The peers on tables of their own, or failing those DuckDB on Parquet."""
        peers = [own for own in self.engines if own.engine != Logmill.title]
        return [own for own in peers if own.engine != DuckDbParquet.title] or peers

    def ratio(self, title: str | None) -> float | None:
        """logmill's `time_ms` over the least of its rivals', if both sides ran."""
        logmill = self.of(Logmill.title)
        if not (logmill and self.rivals):
            return None
        return logmill.time_ms(title) / min(own.time_ms(title) for own in self.rivals)


def measure(engines: Sequence[Engine], corpus: Corpus, mode: Mode, work: Path, seed: int) -> QueryResults:
    table = corpus.case.table
    statements = WORKLOADS[table.name].statements(corpus, seed)
    outcomes = []
    for engine in engines:
        with tempfile.TemporaryDirectory(prefix="tables-", dir=work) as folder:
            preparation = prepare(engine, corpus, Path(folder))
            outcomes.append(run(engine, table, Path(folder), preparation, statements))
    return compare(table, mode, corpus.lines, statements, outcomes)


def prepare(engine: Engine, corpus: Corpus, folder: Path) -> Preparation:
    corpus.warm()
    os.sync()
    return isolated(_prepare, engine, corpus, folder)


def run(
    engine: Engine, table: Table, folder: Path, preparation: Preparation, statements: Statements
) -> tuple[EngineResult, Answers]:
    os.sync()
    timings, answers, peak = isolated(_run, engine, table, folder, statements)
    result = EngineResult(engine.title, preparation, timings, peak)
    progress(f"{table.name} queries: {engine.title} has a geometric mean of {result.time_ms(None):.1f} ms")
    return result, answers


def compare(
    table: Table, mode: Mode, lines: int, statements: Statements, outcomes: Sequence[tuple[EngineResult, Answers]]
) -> QueryResults:
    problems = []
    for title in statements:
        problems += disagreements(title, {result.engine: answers[title] for result, answers in outcomes})
    return QueryResults(table.name, mode, lines, statements, [result for result, _ in outcomes], problems)


def _prepare(engine: Engine, corpus: Corpus, folder: Path) -> Preparation:
    with blame(engine, "loading for the queries"):
        return engine.load_for_queries(corpus, folder)


def _run(
    engine: Engine, table: Table, folder: Path, statements: Mapping[str, list[str]]
) -> tuple[dict[str, Timing], Answers, int]:
    timings, answers = {}, {}
    with blame(engine, "running the queries"), engine.connect(table, folder) as execute:
        for title, runs in statements.items():
            with blame(engine, title):
                timings[title], answers[title] = time_runs(execute, map(engine.translate, runs))
    return timings, answers, peak_rss_bytes(engine.embedded)
