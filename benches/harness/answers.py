"""Compares the engines' answers."""

import math
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time
from decimal import Decimal

Row = tuple[object, ...]

# Floating-point sums depend on the order of addition.
RELATIVE_TOLERANCE = 1e-9


def normalise(rows: Iterable[Row]) -> list[Row]:
    """Removes differences that come from the client libraries' choice of types."""
    return [tuple(map(_normalise_value, row)) for row in rows]


def differences(subject: str, answers: Mapping[str, list[Row]]) -> list[str]:
    """Describes how each engine's normalised rows differ from the first engine's. Order matters."""
    (first, expected), *others = answers.items()
    problems = []
    for name, rows in others:
        if len(rows) != len(expected):
            problems.append(f"{subject}: {first} has {len(expected)} rows, but {name} has {len(rows)}")
            continue
        for number, (left, right) in enumerate(zip(expected, rows, strict=True), start=1):
            if len(left) != len(right) or not all(map(_same, left, right)):
                problems.append(f"{subject}, row {number}: {first} has {left}, but {name} has {right}")
                break
    return problems


def disagreements(subject: str, runs: Mapping[str, list[list[Row]]]) -> list[str]:
    """The `differences` in each run of a query."""
    first = next(iter(runs.values()))
    problems = []
    if all(rows in ([], [(0,)]) for rows in first):
        problems.append(f"{subject}: no run found anything, so agreement proves nothing")
    for run in range(len(first)):
        problems += differences(f"{subject}, run {run}", {name: own[run] for name, own in runs.items()})
    return problems


def _normalise_value(value: object) -> object:
    match value:
        case datetime() if value.tzinfo is not None:
            return value.astimezone(UTC).replace(tzinfo=None)
        case datetime():
            return value
        case date():
            return datetime.combine(value, time())
        case Decimal():
            return int(value) if value == value.to_integral_value() else float(value)
        case _:
            return value


def _same(left: object, right: object) -> bool:
    if isinstance(left, int | float) and isinstance(right, int | float) and float in (type(left), type(right)):
        return math.isclose(left, right, rel_tol=RELATIVE_TOLERANCE)
    return left == right
