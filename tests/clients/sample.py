"""What sample.sql leaves in `hits`, as Python's drivers should see it."""

from datetime import UTC, date, datetime
from decimal import Decimal

COLUMNS = {
    "ts": "timestamp with time zone",
    "path": "text",
    "status": "integer",
    "bytes": "bigint",
    "seconds": "double precision",
    "cost": "numeric(10,2)",
    "cached": "boolean",
    "expires": "timestamp without time zone",
    "dt": "date",
}
FIRST_HIT = (
    datetime(2026, 3, 1, 10, tzinfo=UTC),
    "/",
    200,
    5_000_000_000,
    0.25,
    Decimal("1.50"),
    True,
    datetime(2026, 4, 1, 0, 0, 0, 500_000),
    date(2026, 3, 1),
)
ENDLESS_QUERY = "SELECT max(n % 7) FROM generate_series(1, 1000000000000000) AS numbers(n)"
