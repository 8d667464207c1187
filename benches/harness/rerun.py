"""Times what a cron job mostly does: an `ingest` that finds nothing new. The peers keep no record of loaded files."""

import os
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness.answers import Row, differences, normalise
from harness.corpus import Case, Corpus
from harness.engines.base import Engine, blame
from harness.process import isolated, progress
from harness.schema import APP

RERUN = Case("rerun", APP, files=10_000, default_lines=200_000)


@dataclass(frozen=True)
class RerunResult:
    lines: int
    files: int
    first_load_seconds: float
    seconds: list[float]
    problems: list[str]

    @property
    def median_seconds(self) -> float:
        return statistics.median(self.seconds)


def measure(logmill: Engine, corpus: Corpus, work: Path, repeats: int) -> RerunResult:
    seconds = []
    with tempfile.TemporaryDirectory(prefix="tables-", dir=work) as folder:
        corpus.warm()
        for run in range(1 + repeats):
            os.sync()
            seconds.append(logmill.load(corpus, Path(folder), logmill.methods[0]).seconds)
            progress(f"{corpus.case.name}: ingest {run + 1} took {seconds[-1]:.2f} s")
        rows = isolated(_count, logmill, corpus, Path(folder))
    problems = differences(f"{corpus.case.name}, rows", {"the corpus": [(corpus.lines,)], logmill.title: rows})
    return RerunResult(corpus.lines, len(corpus.files()), seconds[0], seconds[1:], problems)


def _count(logmill: Engine, corpus: Corpus, folder: Path) -> list[Row]:
    with blame(logmill, "checking a rerun"), logmill.connect(corpus.case.table, folder) as execute:
        return normalise(execute(f"SELECT count(*) FROM {corpus.case.table.name}"))
