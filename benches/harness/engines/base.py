"""What the harness needs from an engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from harness.answers import Row
from harness.corpus import Corpus
from harness.process import Failure
from harness.schema import Table

# Runs one statement and fetches all its rows.
Execute = Callable[[str], list[Row]]


@dataclass(frozen=True)
class Load:
    seconds: float
    stored_bytes: int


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
    def load_for_queries(self, corpus: Corpus, folder: Path) -> None:
        """Like `load`, but untimed, and laid out for the fastest queries."""

    @abstractmethod
    def connect(self, table: Table, folder: Path) -> AbstractContextManager[Execute]:
        """Opens what a load left in `folder`. Any process started has ended when the context does."""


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
