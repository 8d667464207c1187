"""The columns that every engine must end up with."""

from dataclasses import dataclass, replace
from enum import Enum, auto


class Type(Enum):
    # In whole milliseconds.
    TIME = auto()
    MICROSECOND_TIME = auto()
    TEXT = auto()
    INTEGER = auto()
    DECIMAL = auto()
    BOOLEAN = auto()


@dataclass(frozen=True)
class Column:
    name: str
    type: Type
    # Hints for peers that can use them. logmill is told nothing.
    nullable: bool = False
    few_values: bool = False
    # The nested JSON object that holds the field, if any. The name then starts with it and `_`.
    parent: str | None = None

    @property
    def key(self) -> str:
        """The field's name within its JSON object."""
        return self.name.removeprefix(f"{self.parent}_") if self.parent else self.name


@dataclass(frozen=True)
class Table:
    # Also the kind of corpus that logmill-samples is asked for.
    name: str
    columns: tuple[Column, ...]


APP = Table(
    "app",
    (
        Column("ts", Type.TIME),
        Column("level", Type.TEXT, few_values=True),
        Column("type", Type.TEXT, few_values=True),
        Column("service", Type.TEXT, few_values=True),
        Column("host", Type.TEXT, few_values=True),
        Column("tenant", Type.TEXT, few_values=True),
        Column("trace_id", Type.TEXT),
        Column("user_id", Type.INTEGER, nullable=True),
        Column("method", Type.TEXT, nullable=True, few_values=True),
        Column("path", Type.TEXT, nullable=True),
        Column("status", Type.INTEGER, nullable=True),
        Column("duration_ms", Type.INTEGER, nullable=True),
        Column("bytes", Type.INTEGER, nullable=True),
        Column("db_table", Type.TEXT, nullable=True, few_values=True, parent="db"),
        Column("db_rows", Type.INTEGER, nullable=True, parent="db"),
        Column("cache_key", Type.TEXT, nullable=True),
        Column("cache_hit", Type.BOOLEAN, nullable=True),
        Column("job", Type.TEXT, nullable=True, few_values=True),
        Column("attempt", Type.INTEGER, nullable=True),
        Column("amount", Type.DECIMAL, nullable=True),
        Column("message", Type.TEXT),
    ),
)

ACCESS = Table(
    "access",
    (
        Column("remote_addr", Type.TEXT),
        Column("remote_user", Type.TEXT, nullable=True),
        Column("ts", Type.TIME),
        Column("method", Type.TEXT, few_values=True),
        Column("path", Type.TEXT),
        Column("protocol", Type.TEXT, few_values=True),
        Column("status", Type.INTEGER),
        Column("bytes", Type.INTEGER, nullable=True),
        Column("referer", Type.TEXT, nullable=True),
        Column("user_agent", Type.TEXT, nullable=True, few_values=True),
    ),
)

CSV = Table("csv", tuple(replace(column, parent=None) for column in APP.columns))

LOGFMT = Table("logfmt", (*CSV.columns[:-1], Column("msg", Type.TEXT)))

SYSLOG = Table(
    "syslog",
    (
        Column("ts", Type.TIME),
        Column("host", Type.TEXT, few_values=True),
        Column("app", Type.TEXT, few_values=True),
        Column("pid", Type.INTEGER, nullable=True),
        Column("message", Type.TEXT),
    ),
)

CRI = Table(
    "cri",
    (
        Column("ts", Type.MICROSECOND_TIME),
        Column("stream", Type.TEXT, few_values=True),
        Column("message", Type.TEXT),
        Column("namespace", Type.TEXT, few_values=True),
        Column("pod", Type.TEXT, few_values=True),
        Column("container", Type.TEXT, few_values=True),
    ),
)

MULTILINE = Table(
    "multiline",
    (
        Column("ts", Type.TIME),
        Column("level", Type.TEXT, few_values=True),
        Column("message", Type.TEXT),
    ),
)
