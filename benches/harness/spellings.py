"""Times other spellings of a question beside the plain one, and checks that they count the same."""

import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from harness import queries
from harness.answers import Row, disagreements
from harness.corpus import Corpus
from harness.engines.base import blame
from harness.engines.logmill import Logmill
from harness.process import progress
from harness.timing import Timing, time_runs
from harness.workloads.app import WORKLOAD
from harness.workloads.base import Literals
from harness.workloads.spellings import SPELLINGS, Spelling, widen


@dataclass(frozen=True)
class SpellingResult:
    # That of the warm-up.
    sql: str
    timing: Timing


@dataclass(frozen=True)
class SpellingResults:
    # By question, then by spelling.
    questions: dict[str, dict[str, SpellingResult]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def measure(logmill: Logmill, corpus: Corpus, work: Path, seed: int) -> SpellingResults:
    runs = [widen(literals) for literals in WORKLOAD.literals(corpus, seed)]
    results = SpellingResults()
    with tempfile.TemporaryDirectory(prefix="tables-", dir=work) as home:
        queries.prepare(logmill, corpus, Path(home))
        os.sync()
        for question, spellings in SPELLINGS.items():
            progress(f"spellings: {question}")
            timed, counts = {}, {}
            for name, spelling in spellings.items():
                with blame(logmill, f"{question}, {name}"):
                    timed[name], counts[name] = _run(logmill, Path(home), spelling, runs)
            results.questions[question] = timed
            results.problems.extend(disagreements(question, counts))
    return results


def _run(
    logmill: Logmill, home: Path, spelling: Spelling, runs: list[Literals]
) -> tuple[SpellingResult, list[list[Row]]]:
    statements = [spelling.statement(literals) for literals in runs]
    # The spellings share their literals, so on one server the first would fill the caches for the rest.
    with logmill.serve(home) as server, server.client() as client:
        client.execute("SELECT set_config('TimeZone', %s, false)", [spelling.time_zone])
        timing, answers = time_runs(lambda statement: client.execute(*statement).fetchall(), statements)
    return SpellingResult(statements[0][0], timing), [spelling.counts(rows) for rows in answers]
