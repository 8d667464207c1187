"""Times the runs of one kind of statement."""

import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from harness.answers import Row, normalise

Statement = TypeVar("Statement")


@dataclass(frozen=True)
class Timing:
    warm_up_ms: float
    runs_ms: list[float]

    @property
    def median_ms(self) -> float:
        return statistics.median(self.runs_ms)


def time_runs(
    execute: Callable[[Statement], Iterable[Row]], statements: Iterable[Statement]
) -> tuple[Timing, list[list[Row]]]:
    """The first statement is the warm-up. Also returns the normalised answer of each."""
    times_ms, answers = [], []
    for statement in statements:
        start = time.perf_counter()
        rows = execute(statement)
        times_ms.append((time.perf_counter() - start) * 1000)
        answers.append(normalise(rows))
    return Timing(times_ms[0], times_ms[1:]), answers
