"""What every workload has: kinds of query, and other literals for each run."""

import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from harness.corpus import DAYS, START, Corpus
from harness.schema import Table

# The first run of each query is a warm-up.
RUNS = 6

Literals = Mapping[str, object]
# By kind of query, then by run.
Statements = dict[str, list[str]]


@dataclass(frozen=True)
class Workload:
    table: Table
    # Each ORDER BY breaks its ties, so that there is one right answer.
    queries: Mapping[str, str]
    # Yields each run's literals other than times. They name things that the corpus holds.
    subjects: Callable[[Corpus, random.Random], Iterator[Literals]]

    def literals(self, corpus: Corpus, seed: int, weeks: int = 1) -> list[Literals]:
        """One set for each run. In a table of several `weeks`, each range covers the same share as in one."""
        chance = random.Random(seed)
        runs = zip(times(chance, weeks), self.subjects(corpus, chance), strict=False)
        return [{**own_times, **own_subjects} for own_times, own_subjects in runs]

    def statements(self, corpus: Corpus, seed: int, weeks: int = 1) -> Statements:
        runs = self.literals(corpus, seed, weeks)
        return {title: [fill(sql, literals) for literals in runs] for title, sql in self.queries.items()}


def fill(sql: str, literals: Literals) -> str:
    return " ".join(sql.format(**literals).split())


def times(chance: random.Random, weeks: int) -> list[dict[str, datetime]]:
    """Each run's times. `early` and `late` cut a little off the ends of the table, so that a query over nearly
    everything still cannot be answered from an earlier result."""
    starts = chance.sample(range((DAYS - 3) * 24 * 60), RUNS)
    margins = chance.sample(range(1, 60), RUNS)
    return [
        {
            **ranges(START + weeks * timedelta(minutes=start), weeks),
            "early": START + weeks * timedelta(minutes=margin),
            "late": START + weeks * timedelta(days=DAYS, minutes=-margin),
        }
        for start, margin in zip(starts, margins, strict=True)
    ]


def ranges(start: datetime, weeks: int = 1) -> dict[str, datetime]:
    return {
        "start": start,
        "hour_on": start + weeks * timedelta(hours=1),
        "day_on": start + weeks * timedelta(days=1),
        "three_days_on": start + weeks * timedelta(days=3),
    }
