"""Asks two servers the same queries, and compares the bytes that they send."""

import math
import re
import struct
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

import psycopg
from psycopg import pq

FLOAT8 = 701
REFUSED = "0A000"
CONNECTION_LOST = "08006"
# A float8 that comes from one of these depends on the order of the rows, or on the maths library.
INEXACT = re.compile(
    r"\b(sum|avg|stddev\w*|var\w*|corr|covar\w+|regr\w+|ln|log|log10|exp|power|cbrt|a?(sin|cos|tan)[h2]?)\(| \^ "
)
TOLERANCE = 1e-9

Row = tuple[bytes | None, ...]
# The part of a row that must match exactly, and the numbers that need only be close.
SplitRow = tuple[str, list[float]]


@dataclass(frozen=True)
class Query:
    sql: str
    zone: str = "UTC"
    ordered: bool = False
    may_refuse: bool = False
    # The OID and text of each. An OID of 0 leaves the type to the server.
    parameters: tuple[tuple[int, str], ...] = ()
    binary: bool = False

    def __str__(self) -> str:
        bound = [f"${number} = {text!r} (OID {oid})" for number, (oid, text) in enumerate(self.parameters, 1)]
        return f"{self.sql}\n    in " + ", ".join([self.zone, *bound, *["binary results"] * self.binary])


@dataclass(frozen=True)
class Answer:
    names: tuple[str, ...] = ()
    types: tuple[int, ...] = ()
    rows: tuple[Row, ...] = ()
    sqlstate: str = ""
    message: str = ""


class Client:
    """One connection, which is made again if a query ends it."""

    def __init__(self, conninfo: str, password: str | None = None) -> None:
        self.conninfo = psycopg.conninfo.make_conninfo(conninfo, password=password, options="-c statement_timeout=60s")
        self.connect()

    def connect(self) -> None:
        self.connection = psycopg.connect(self.conninfo, autocommit=True)
        self.zone = None

    def close(self) -> None:
        self.connection.close()

    def ask(self, query: Query) -> Answer:
        if self.connection.closed:
            self.connect()
        wire = self.connection.pgconn
        if query.zone != self.zone:
            if (answer := read(wire.exec_(f"SET TIME ZONE '{query.zone}'".encode()))).sqlstate:
                return answer
            self.zone = query.zone
        if not (query.parameters or query.binary):
            return read(wire.exec_(query.sql.encode()))
        values, types = [text.encode() for _, text in query.parameters], [oid for oid, _ in query.parameters]
        return read(wire.exec_params(query.sql.encode(), values, types, result_format=int(query.binary)))


def read(result: pq.abc.PGresult) -> Answer:
    if result.status == pq.ExecStatus.FATAL_ERROR:
        sqlstate = result.error_field(pq.DiagnosticField.SQLSTATE)
        message = result.error_message.decode(errors="replace").partition("\n")[0]
        return Answer(sqlstate=sqlstate.decode() if sqlstate else CONNECTION_LOST, message=message)
    columns = range(result.nfields)
    return Answer(
        tuple(result.fname(column).decode() for column in columns),
        tuple(result.ftype(column) for column in columns),
        tuple(tuple(result.get_value(row, column) for column in columns) for row in range(result.ntuples)),
    )


class Outcome(Enum):
    ANSWERED = "answered where PostgreSQL fails"
    ROWS = "other rows"
    ORDER = "another order of rows"
    TYPES = "other column types"
    NAMES = "other column names"
    FAILED = "failed where PostgreSQL answers"
    ERROR = "another class of error"
    REFUSED = "refused"
    SAME = "same"


@dataclass(frozen=True)
class Verdict:
    query: Query
    expected: Answer
    actual: Answer
    outcome: Outcome

    @property
    def different(self) -> bool:
        return self.outcome not in (Outcome.SAME, Outcome.REFUSED)

    def __str__(self) -> str:
        sides = [("PostgreSQL", self.expected, self.actual), ("logmill", self.actual, self.expected)]
        return "\n".join([f"  {self.query}", *(f"    {name:10} {self.show(*answers)}" for name, *answers in sides)])

    def show(self, answer: Answer, other: Answer) -> str:
        if answer.sqlstate:
            return f"{answer.sqlstate} {answer.message[:240]}"
        columns = ", ".join(f"{name} {type_name(oid)}" for name, oid in zip(answer.names, answer.types, strict=True))
        rows, which = answer.rows, ""
        if self.outcome is Outcome.ROWS:
            rows, which = list((Counter(rows) - Counter(other.rows)).elements()), ", only here"
        elif self.outcome is Outcome.ORDER:
            start = next(n for n, row in enumerate(rows) if row != other.rows[n])
            rows, which = rows[start:], f", from row {start + 1}"
        shown = [
            [value if value is None or self.query.binary else value.decode(errors="replace") for value in row]
            for row in rows[:3]
        ]
        return f"({columns}) {len(answer.rows)} rows{which}: {str(shown)[1:-1][:400]}"


def type_name(oid: int) -> str:
    info = psycopg.postgres.types.get(oid)
    return info.name + "[]" * (oid == info.array_oid) if info else str(oid)


def judge(query: Query, postgresql: Client, logmill: Client) -> Verdict:
    expected, actual = postgresql.ask(query), logmill.ask(query)
    return Verdict(query, expected, actual, compare(query, expected, actual))


def compare(query: Query, expected: Answer, actual: Answer) -> Outcome:
    if actual.sqlstate == REFUSED != expected.sqlstate:
        return Outcome.REFUSED
    if expected.sqlstate and actual.sqlstate:
        return Outcome.SAME if expected.sqlstate[:2] == actual.sqlstate[:2] else Outcome.ERROR
    if expected.sqlstate or actual.sqlstate:
        return Outcome.FAILED if actual.sqlstate else Outcome.ANSWERED
    if expected.types != actual.types:
        return Outcome.TYPES
    left, right = split(query, expected), split(query, actual)
    if not agree(sorted(left, key=sort_key), sorted(right, key=sort_key)):
        return Outcome.ROWS
    if query.ordered and not agree(left, right):
        return Outcome.ORDER
    return Outcome.SAME if expected.names == actual.names else Outcome.NAMES


def split(query: Query, answer: Answer) -> list[SplitRow]:
    inexact = [n for n, oid in enumerate(answer.types) if oid == FLOAT8] if INEXACT.search(query.sql) else []
    rows = []
    for row in answer.rows:
        exact, numbers = list(row), []
        for n in inexact:
            if row[n] is not None:
                number = struct.unpack("!d", row[n])[0] if query.binary else float(row[n])
                if math.isfinite(number):
                    exact[n] = ...
                    numbers.append(number)
        rows.append((repr(exact), numbers))
    return rows


def sort_key(row: SplitRow) -> tuple[str, list[str], list[float]]:
    """Rounds first, so that the last digit of one number does not decide the order ahead of the next number."""
    exact, numbers = row
    return exact, [f"{number:.6e}" for number in numbers], numbers


def agree(left: list[SplitRow], right: list[SplitRow]) -> bool:
    return len(left) == len(right) and all(
        exact == other_exact
        and all(math.isclose(a, b, rel_tol=TOLERANCE) for a, b in zip(numbers, others, strict=True))
        for (exact, numbers), (other_exact, others) in zip(left, right, strict=True)
    )


def report(verdicts: Iterable[Verdict], examples: int | None = 5) -> str:
    """Groups the verdicts by outcome, and shows the shortest queries of each group."""
    groups = defaultdict(list)
    for verdict in sorted(verdicts, key=lambda verdict: len(verdict.query.sql)):
        groups[verdict.outcome].append(verdict)
    return "\n\n".join(
        "\n".join([f"{outcome.value}: {len(groups[outcome])}", *map(str, groups[outcome][:examples])])
        for outcome in Outcome
        if outcome in groups
    )
