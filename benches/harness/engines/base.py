"""What the harness needs from an engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from harness.answers import Row
from harness.corpus import Corpus
from harness.process import Failure
from harness.schema import Table

# Runs one statement and fetches all its rows. Only decoding them may be left until they are read.
Execute = Callable[[str], Iterable[Row]]


@dataclass(frozen=True)
class Load:
    seconds: float
    stored_bytes: int


@dataclass(frozen=True)
class Preparation:
    load_seconds: float
    stored_bytes: int
    # None if the engine has no such step.
    optimize_seconds: float | None = None
    # Only logmill's are told apart. They come on top of `stored_bytes`.
    index_bytes: int | None = None

    @property
    def seconds(self) -> float:
        return self.load_seconds + (self.optimize_seconds or 0)


class Engine(ABC):
    """Instances are copied to other processes, so they hold no connections."""

    title: ClassVar[str]
    # Ways to load, the default first. `--tune` measures them all.
    methods: ClassVar[tuple[str, ...]]
    # Whether the engine runs inside the process that calls it.
    embedded: ClassVar[bool] = True
    # SQL for a row's UTC date, and the function that gives a string's length in bytes.
    day: ClassVar[str] = "CAST(ts AS DATE)"
    byte_length: ClassVar[str] = "octet_length"

    @abstractmethod
    def version(self) -> str: ...

    @abstractmethod
    def load(self, corpus: Corpus, folder: Path, method: str) -> Load:
        """Stores the corpus as a table in the empty `folder`. logmill also accepts one that it has loaded."""

    @abstractmethod
    def load_for_queries(self, corpus: Corpus, folder: Path) -> Preparation:
        """Like `load`, but laid out for the fastest queries."""

    @abstractmethod
    def connect(self, table: Table, folder: Path) -> AbstractContextManager[Execute]:
        """Opens what a load left in `folder`. Any process started has ended when the context does."""

    def translate(self, sql: str) -> str:
        """Respells what the engine cannot read in PostgreSQL's syntax."""
        return sql


@contextmanager
def blame(engine: Engine, activity: str) -> Iterator[None]:
    """Turns a library's exception, which may not survive the trip between processes, into a `Failure`."""
    try:
        yield
    except Failure:
        raise
    except Exception as error:
        raise Failure(f"{engine.title} failed ({activity}): {type(error).__name__}: {error}") from error


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def literal(value: str | Path) -> str:
    """A SQL string."""
    return "'" + str(value).replace("'", "''") + "'"
