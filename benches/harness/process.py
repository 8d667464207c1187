"""Running things in other processes, and measuring them."""

import multiprocessing
import resource
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path
from typing import IO, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class Failure(Exception):
    """The run cannot go on. The message is for the user."""


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def isolated(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Calls `function` in a new interpreter, so that no cache or memory peak carries over from another call."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(function, *args, **kwargs).result()
        except BrokenExecutor as error:
            raise Failure("an engine's process died, perhaps for lack of memory") from error


def run(
    command: Sequence[str | Path],
    environment: Mapping[str, str] | None = None,
    stdin: IO[bytes] | None = None,
    user: str | None = None,
) -> str:
    """Returns the command's standard output."""
    done = subprocess.run(
        command, env=environment, stdin=stdin or subprocess.DEVNULL, user=user, capture_output=True, text=True
    )
    if done.returncode != 0:
        words = " ".join(map(str, command))
        raise Failure(f"`{words}` exited with status {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def peak_rss_bytes(embedded: bool) -> int:
    """The peak of this process if the engine is embedded in it, and otherwise of its largest finished child."""
    return rss_bytes(resource.getrusage(resource.RUSAGE_SELF if embedded else resource.RUSAGE_CHILDREN))


def rss_bytes(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
