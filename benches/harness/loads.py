"""Times loads, and checks that the engines stored the same data."""

import os
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.answers import Row, differences, normalise
from harness.corpus import Corpus
from harness.engines.base import Engine, Load, blame
from harness.process import isolated, peak_rss_bytes, progress
from harness.schema import Table, Type

AGGREGATES = {
    Type.TIME: "count({0}), count(DISTINCT {0}), min({0}), max({0})",
    Type.MICROSECOND_TIME: "count({0}), count(DISTINCT {0}), min({0}), max({0})",
    Type.TEXT: "count({0}), count(DISTINCT {0}), min({0}), max({0}), sum({byte_length}({0}))",
    Type.INTEGER: "count({0}), count(DISTINCT {0}), min({0}), max({0}), sum({0})",
    Type.DECIMAL: "count({0}), count(DISTINCT {0}), min({0}), max({0}), sum({0})",
    Type.BOOLEAN: "count({0}), sum(CASE WHEN {0} THEN 1 ELSE 0 END)",
}


@dataclass
class MethodResult:
    engine: str
    method: str
    seconds: list[float] = field(default_factory=list)
    stored_bytes: int = 0
    peak_rss_bytes: int = 0

    @property
    def median_seconds(self) -> float:
        return statistics.median(self.seconds)


@dataclass(frozen=True)
class CaseResult:
    case: str
    lines: int
    files: int
    input_bytes: int
    methods: list[MethodResult]
    problems: list[str]


def measure(engines: Sequence[Engine], corpus: Corpus, work: Path, repeats: int, tune: bool) -> CaseResult:
    case = corpus.case
    contenders = [
        (engine, MethodResult(engine.title, method))
        for engine in engines
        for method in (engine.methods if tune else engine.methods[:1])
    ]
    summaries: dict[str, dict[str, list[Row]]] = {}
    # Taking turns spreads any drift in the machine's speed over all engines.
    for repeat in range(repeats):
        for engine, result in contenders:
            label = f"{engine.title} ({result.method})"
            with tempfile.TemporaryDirectory(prefix="tables-", dir=work) as folder:
                corpus.warm()
                os.sync()
                load, peak = isolated(_load, engine, corpus, Path(folder), result.method)
                progress(f"{case.name}: {label} took {load.seconds:.2f} s")
                result.seconds.append(load.seconds)
                result.stored_bytes = max(result.stored_bytes, load.stored_bytes)
                result.peak_rss_bytes = max(result.peak_rss_bytes, peak)
                if repeat == 0:
                    summaries[label] = isolated(_summarise, engine, case.table, Path(folder))

    files = corpus.files()
    input_bytes = sum(path.stat().st_size for path in files)
    methods = [result for _, result in contenders]
    return CaseResult(case.name, corpus.lines, len(files), input_bytes, methods, _check(corpus, summaries))


def _load(engine: Engine, corpus: Corpus, folder: Path, method: str) -> tuple[Load, int]:
    with blame(engine, f"loading {corpus.case.name}"):
        return engine.load(corpus, folder, method), peak_rss_bytes(engine.embedded)


def _summarise(engine: Engine, table: Table, folder: Path) -> dict[str, list[Row]]:
    """Counts the rows, and aggregates every column by day."""
    statements = {"rows": f"SELECT count(*) FROM {table.name}"}
    for column in table.columns:
        aggregates = AGGREGATES[column.type].format(f'"{column.name}"', byte_length=engine.byte_length)
        statements[f"column {column.name}"] = (
            f"SELECT {engine.day} AS utc_day, {aggregates} FROM {table.name} GROUP BY utc_day ORDER BY utc_day"
        )
    summary = {}
    with blame(engine, "checking a load"), engine.connect(table, folder) as execute:
        for subject, sql in statements.items():
            with blame(engine, sql):
                summary[subject] = normalise(execute(sql))
    return summary


def _check(corpus: Corpus, summaries: dict[str, dict[str, list[Row]]]) -> list[str]:
    problems = []
    for subject in next(iter(summaries.values())):
        answers: dict[str, list[Row]] = {"the corpus": [(corpus.lines,)]} if subject == "rows" else {}
        answers |= {label: summary[subject] for label, summary in summaries.items()}
        problems += differences(f"{corpus.case.name}, {subject}", answers)
    return problems
