"""Literals of every type, each with the value that a Python driver reads from it and sends for it."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

MOMENT = datetime(2024, 1, 2, 3, 4, 5, 250000)
ID = UUID("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")

VALUES = [
    ("boolean", "true", True),
    ("smallint", "-2", -2),
    ("integer", "2147483647", 2147483647),
    ("bigint", "9007199254740993", 9007199254740993),
    ("real", "0.5", 0.5),
    ("double precision", "1e-7", 1e-7),
    ("double precision", "-Infinity", float("-inf")),
    ("numeric(12, 3)", "-12345.670", Decimal("-12345.670")),
    ("numeric", "0.1234567890123456789012", Decimal("0.1234567890123456789012")),
    ("text", "é \\ 🪵", "é \\ 🪵"),
    ("varchar", "", ""),
    ("bytea", "\\x00ff", b"\x00\xff"),
    ("date", "1999-12-31", date(1999, 12, 31)),
    ("time", "03:04:05.25", MOMENT.time()),
    ("time", "00:00", time()),
    ("timestamp", "2024-01-02 03:04:05.25", MOMENT),
    ("timestamptz", "2024-01-02 05:04:05.25+02", MOMENT.replace(tzinfo=UTC)),
    ("interval", "1 day 2 hours", timedelta(days=1, hours=2)),
    ("uuid", str(ID), ID),
    ("boolean[]", "{t,f}", [True, False]),
    ("integer[]", "{1,NULL,-3}", [1, None, -3]),
    ("bigint[]", "{}", []),
    ("double precision[]", "{0.5}", [0.5]),
    ("text[]", '{"a b",NULL,"\\"",""}', ["a b", None, '"', ""]),
    ("date[]", "{1999-12-31}", [date(1999, 12, 31)]),
    ("timestamptz[]", '{"2024-01-02 03:04:05.25Z"}', [MOMENT.replace(tzinfo=UTC)]),
]
