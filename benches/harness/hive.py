"""Times external tables: one of very many partitions, and the app corpus in each of Hive's formats."""

import os
import random
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from harness.answers import Row, differences, disagreements
from harness.corpus import DAYS, START, Case, Corpora, Corpus
from harness.engines.base import Engine, blame, folder_bytes, literal
from harness.engines.external import Format, declare, readers, write_files
from harness.engines.logmill import Logmill
from harness.process import isolated, progress
from harness.queries import Answers
from harness.schema import APP
from harness.timing import Timing, time_runs
from harness.workloads.app import WORKLOAD
from harness.workloads.base import Statements

CASE = Case("app-external", APP, files=DAYS, default_lines=1_000_000)
QUERIES = (
    "Count over a time range",
    "Errors by service in one hour",
    "Top hosts, with an average",
    "One trace id",
    "`LIKE` a rare phrase",
)


@dataclass
class PartitionResults:
    partitions: int
    repair_seconds: list[float] = field(default_factory=list)
    timings: dict[str, Timing] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FormatResults:
    format: Format
    stored_bytes: int
    # By engine, then by kind of query.
    timings: dict[str, dict[str, Timing]]
    problems: list[str]


@dataclass(frozen=True)
class HiveResults:
    partitions: PartitionResults
    lines: int
    formats: list[FormatResults]

    @property
    def problems(self) -> list[str]:
        return self.partitions.problems + [problem for own in self.formats for problem in own.problems]


def measure(logmill: Logmill, corpora: Corpora, partitions: int, work: Path, repeats: int) -> HiveResults:
    corpus = corpora.get(CASE)
    with tempfile.TemporaryDirectory(prefix="tables-", dir=work) as name:
        folder = Path(name)
        many = _measure_partitions(logmill, partitions, folder, repeats, random.Random(corpora.seed))
        return HiveResults(many, corpus.lines, _measure_formats(logmill, corpus, folder, repeats, corpora.seed))


def partition_values(number: int) -> tuple[str, int]:
    """Partitions are consecutive hours."""
    return str((START + timedelta(hours=number)).date()), number % 24


def _measure_partitions(
    logmill: Logmill, partitions: int, folder: Path, repeats: int, chance: random.Random
) -> PartitionResults:
    result, root = PartitionResults(partitions), folder / "partitions"
    for number in range(partitions):
        own = root / "dt={}/hr={}".format(*partition_values(number))
        own.mkdir(parents=True)
        (own / "000000_0").write_text(f"{number}\n")

    def check(subject: str, expected: Iterable[Row], actual: Iterable[Row]) -> None:
        result.problems += differences(subject, {"the input": list(expected), logmill.title: list(actual)})

    create = f"CREATE EXTERNAL TABLE hits (n bigint) PARTITIONED BY (dt date, hr int) LOCATION {literal(root)}"
    for repeat in range(repeats):
        home = folder / f"home-{repeat}"
        os.sync()
        with blame(logmill, "MSCK REPAIR"), logmill.connect(APP, home) as execute:
            execute(create)
            start = time.perf_counter()
            execute("MSCK REPAIR TABLE hits")
            result.repair_seconds.append(time.perf_counter() - start)
            check("partitions after MSCK REPAIR", [(partitions,)], execute("SELECT count(*) FROM system.partitions"))
        progress(f"hive: MSCK REPAIR took {result.repair_seconds[-1]:.2f} s")

    numbers = [chance.randrange(partitions) for _ in range(repeats + 1)]
    one = ["SELECT sum(n) FROM hits WHERE dt = '{}' AND hr = {}".format(*partition_values(n)) for n in numbers]
    every = [f"SELECT sum(n) FROM hits WHERE n <> {n}" for n in numbers]
    rest = [sum(range(partitions)) - n for n in numbers]
    with blame(logmill, "querying the partitions"), logmill.connect(APP, home) as execute:
        for title, statements, sums in ("A query of one partition", one, numbers), ("A query of all", every, rest):
            result.timings[title], answers = time_runs(execute, statements)
            check(title, [(total,) for total in sums], [row for rows in answers for row in rows])
    return result


def _measure_formats(logmill: Logmill, corpus: Corpus, folder: Path, repeats: int, seed: int) -> list[FormatResults]:
    all_statements = WORKLOAD.statements(corpus, seed)
    statements = {title: all_statements[title][: repeats + 1] for title in QUERIES}
    results = []
    for own, files in isolated(write_files, corpus, folder).items():
        timings, answers = {}, {}
        for engine in readers(logmill, own):
            with tempfile.TemporaryDirectory(dir=folder) as home:
                os.sync()
                timings[engine.title], answers[engine.title] = isolated(
                    _run, engine, Path(home), declare(engine, own, files), statements
                )
            progress(f"hive: {engine.title} has queried {own}")
        problems = []
        for title in statements:
            problems += disagreements(f"{own}, {title}", {name: runs[title] for name, runs in answers.items()})
        results.append(FormatResults(own, folder_bytes(files), timings, problems))
    return results


def _run(engine: Engine, home: Path, declaration: str, statements: Statements) -> tuple[dict[str, Timing], Answers]:
    timings, answers = {}, {}
    with blame(engine, declaration), engine.connect(APP, home) as execute:
        execute(declaration)
        for title, runs in statements.items():
            with blame(engine, title):
                timings[title], answers[title] = time_runs(execute, runs)
    return timings, answers
