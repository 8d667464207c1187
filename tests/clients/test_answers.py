"""logmill gives PostgreSQL's rows, column names, types and classes of error, or refuses.

ANSWERS_SEED and ANSWERS_COUNT choose other random queries.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from answers import generator, script, tables
from answers.judge import FLOAT8, Answer, Client, Outcome, Query, Verdict, compare, judge, report
from conftest import PostgreSQL, Server

FOLDER = Path(__file__).parent / "answers"
SEED = int(os.environ.get("ANSWERS_SEED", "1"))
COUNT = int(os.environ.get("ANSWERS_COUNT", "600"))
# Of the probes, and of the random queries.
MIN_ANSWERED = 0.9

Ask = Callable[[list[Query]], list[Verdict]]


@pytest.fixture(scope="module")
def ask(empty_postgresql: PostgreSQL, shared_server: Server) -> Iterator[Ask]:
    with (
        closing(Client(empty_postgresql.conninfo)) as theirs,
        closing(Client(shared_server.conninfo, shared_server.password)) as ours,
    ):
        for statement in tables.statements():
            theirs.connection.execute(statement)
            ours.connection.execute(statement)
        yield lambda queries: [judge(query, theirs, ours) for query in queries]


def check(verdicts: list[Verdict], allowed_refusals: float) -> None:
    assert verdicts
    refusals = [verdict for verdict in verdicts if verdict.outcome is Outcome.REFUSED and not verdict.query.may_refuse]
    faults = [verdict for verdict in verdicts if verdict.different]
    faults += refusals if len(refusals) > allowed_refusals * len(verdicts) else []
    if faults:
        pytest.fail(f"{len(faults)} of {len(verdicts)} queries\n\n{report(faults)}", pytrace=False)


def test_probes(ask: Ask) -> None:
    check(ask(script.parse((FOLDER / "probes.sql").read_text())), 1 - MIN_ANSWERED)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("cases/*.sql")), ids=lambda path: path.stem)
def test_cases(ask: Ask, path: Path) -> None:
    verdicts = ask(script.parse(path.read_text()))
    # A slip of the pen would fail on both servers, and so pass.
    misplaced = [verdict for verdict in verdicts if bool(verdict.expected.sqlstate) != (path.stem == "errors")]
    assert not misplaced, f"PostgreSQL must fail on all of errors.sql, and on nothing else\n{report(misplaced)}"
    check(verdicts, 0)


def test_random_queries(ask: Ask) -> None:
    verdicts = ask(generator.generate(SEED, COUNT))
    invalid = [verdict for verdict in verdicts if verdict.expected.sqlstate]
    assert not invalid, f"the generator made queries that PostgreSQL fails on\n{report(invalid)}"
    check(verdicts, 1 - MIN_ANSWERED)


def floats(*values: bytes | None) -> Answer:
    return Answer(("x",), (FLOAT8,), tuple((value,) for value in values))


@pytest.mark.parametrize(
    ("line", "expected", "actual", "outcome"),
    [
        ("select x", floats(b"1", None), floats(None, b"1"), Outcome.SAME),
        ("select (select x order by 1), ')'", floats(b"1", b"2"), floats(b"2", b"1"), Outcome.SAME),
        ("select f('(') order by (x)", floats(b"1", b"2"), floats(b"2", b"1"), Outcome.ORDER),
        ("select x", floats(b"1", b"1", b"2"), floats(b"1", b"2", b"2"), Outcome.ROWS),
        ("select x", floats(None), floats(b""), Outcome.ROWS),
        ("select x", floats(b"1"), floats(b"1.0000000001"), Outcome.ROWS),
        ("select sum(x)", floats(b"1"), floats(b"1.0000000001"), Outcome.SAME),
        ("select sum(x)", floats(b"1"), floats(b"1.00000001"), Outcome.ROWS),
        ("select sum(x)", floats(b"Infinity"), floats(b"inf"), Outcome.ROWS),
        ("select x", floats(), replace(floats(), names=("y",)), Outcome.NAMES),
        ("select x", floats(), replace(floats(), types=(700,)), Outcome.TYPES),
        ("select x", floats(), Answer(sqlstate="0A000"), Outcome.REFUSED),
        ("select x", floats(), Answer(sqlstate="42883"), Outcome.FAILED),
        ("select x", Answer(sqlstate="22003"), floats(), Outcome.ANSWERED),
        ("select x", Answer(sqlstate="22003"), Answer(sqlstate="22P02"), Outcome.SAME),
        ("select x", Answer(sqlstate="22003"), Answer(sqlstate="XX000"), Outcome.ERROR),
    ],
)
def test_the_judge(line: str, expected: Answer, actual: Answer, outcome: Outcome) -> None:
    [query] = script.parse(line)
    assert compare(query, expected, actual) is outcome
