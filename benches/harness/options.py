"""The command line."""

import argparse
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import hive, pipelines, s3
from harness.corpus import CASES, DEFAULT_LINES, FEWER_LINES
from harness.engines import ENGINE_NAMES
from harness.large import MEMORY_LIMIT, WEEKS
from harness.many_files import SMALL_PARTITIONS
from harness.rerun import RERUN
from harness.schema import APP
from harness.workloads import WORKLOADS

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR") or ROOT / "target").resolve()
# With fewer, the searches for rare things may find nothing to compare.
MIN_LINES = 100_000


@dataclass(frozen=True)
class Options:
    lines: int | None
    seed: int
    repeats: int
    cases: list[str]
    workloads: list[str]
    engines: list[str]
    loads: bool
    rerun: bool
    queries: bool
    wire: bool
    cold: bool
    large: bool
    many_files: bool
    spellings: bool
    s3: bool
    hive: bool
    pipelines: int | None
    seconds: int
    partitions: int
    partition_files: int
    chart: Path | None
    saved: Path | None
    tune: bool
    logmill: Path | None
    samples: Path | None
    work: Path
    output: Path


def parse_options(words: Sequence[str] | None = None) -> Options:
    parser = argparse.ArgumentParser(prog="benches/run", description="Measure logmill beside DuckDB and ClickHouse.")
    add = parser.add_argument
    smaller = ", ".join(name for name, case in CASES.items() if case.default_lines == FEWER_LINES)
    add(
        "--lines",
        type=_at_least(MIN_LINES),
        help=f"records in each corpus but {RERUN.name}'s (default: {DEFAULT_LINES}, or {FEWER_LINES} for {smaller})",
    )
    add("--seed", type=_at_least(0), default=1, help="decides the corpora and query literals (default: %(default)s)")
    add("--repeats", type=_at_least(1), default=3, help="timed runs of each load or stream (default: %(default)s)")
    cases = [*CASES, RERUN.name]
    add(
        "--cases",
        type=_some_of(cases),
        help=f"comma-separated loads from: {', '.join(cases)} (logmill only); "
        f"{' and '.join(WORKLOADS)} also have queries",
    )
    add(
        "--engines",
        type=_some_of(ENGINE_NAMES),
        default=list(ENGINE_NAMES),
        help=f"comma-separated, from: {', '.join(ENGINE_NAMES)}",
    )
    only = parser.add_mutually_exclusive_group()
    mode = only.add_argument
    mode("--loads-only", dest="queries", action="store_false", help="skip the queries")
    mode("--queries-only", dest="loads", action="store_false", help="skip the timed loads")
    mode("--wire", action="store_true", help="measure only the protocol, beside the installed PostgreSQL")
    mode("--cold", action="store_true", help="measure only queries, each in a new process, beside DuckDB on Parquet")
    mode(
        "--large",
        action="store_true",
        help=f"measure only app's queries, on {WEEKS} times --lines with {MEMORY_LIMIT} of memory, beside DuckDB on "
        "Parquet; the tables are kept in --work",
    )
    mode("--many-files", action="store_true", help="measure only planning and commits on a table of many files")
    mode("--spellings", action="store_true", help="measure only the ways in which tools write the same query")
    mode(
        "--s3",
        action="store_true",
        help=f"measure only loads from an S3 server on loopback, beside ClickHouse (default --lines: {s3.LINES})",
    )
    mode(
        "--hive",
        action="store_true",
        help=f"measure only MSCK REPAIR and external tables (default --lines: {hive.CASE.default_lines})",
    )
    mode(
        "--pipelines",
        type=_at_least(2),
        nargs="?",
        const=pipelines.DEFAULT_COUNT,
        metavar="COUNT",
        help="measure only the throughput, idle CPU and start latency of this many pipelines (default: %(const)s)",
    )
    mode("--saved", type=_path, metavar="PATH", help="measure nothing, and draw --chart from this results.json")
    add("--chart", type=_path, metavar="PATH", help="draw the times of app's queries in this SVG file")
    add(
        "--partitions",
        type=_at_least(SMALL_PARTITIONS),
        default=10_000,
        help="partitions in the table of --many-files or --hive (default: %(default)s)",
    )
    add(
        "--partition-files",
        type=_at_least(1),
        default=10,
        help="files in each, for --many-files (default: %(default)s)",
    )
    add("--seconds", type=_at_least(1), default=30, help="least time for --wire's dashboards (default: %(default)s)")
    add("--tune", action="store_true", help="time every load method of each peer, and compare with the fastest")
    add("--logmill", type=_program, metavar="PATH", help="use this logmill binary instead of building one")
    add("--samples", type=_program, metavar="PATH", help="use this logmill-samples binary instead of building one")
    add(
        "--work",
        type=_path,
        default=TARGET / "benches",
        help="folder for corpora and tables, and for the results unless --output is given (default: %(default)s)",
    )
    add("--output", type=_path, help="folder for results.md and results.json (default: that of --work)")
    arguments = parser.parse_args(words)
    if arguments.wire or arguments.cold or arguments.large or arguments.many_files or arguments.spellings:
        arguments.loads = arguments.queries = False
        arguments.engines = ["logmill", *(["duckdb-parquet"] if arguments.cold or arguments.large else [])]
    if arguments.pipelines:
        arguments.loads = arguments.queries = False
        arguments.engines = ["logmill"]
    if arguments.s3 or arguments.hive:
        arguments.loads = arguments.queries = False
        arguments.engines = ["logmill", "clickhouse"]
    if RERUN.name in (arguments.cases or []) and "logmill" not in arguments.engines:
        parser.error(f"the case {RERUN.name} needs logmill among --engines")
    chosen = arguments.cases or cases
    arguments.cases = [name for name in chosen if name in CASES]
    arguments.workloads = [name for name in chosen if name in WORKLOADS]
    if not arguments.workloads and (arguments.cold or (arguments.queries and not arguments.loads)):
        parser.error(f"only the cases {' and '.join(WORKLOADS)} have queries")
    if arguments.saved and not arguments.chart:
        parser.error("--saved needs --chart")
    if arguments.chart and not (arguments.queries and APP.name in arguments.workloads):
        parser.error(f"--chart needs the queries of the case {APP.name}")
    arguments.rerun = arguments.loads and RERUN.name in chosen and "logmill" in arguments.engines
    arguments.output = arguments.output or arguments.work
    return Options(**vars(arguments))


def _at_least(minimum: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < minimum:
            raise argparse.ArgumentTypeError(f"must be at least {minimum}")
        return int(text)

    return integer


def _some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def names(text: str) -> list[str]:
        chosen = text.split(",")
        for name in chosen:
            if name not in known:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(known)}")
        return [name for name in known if name in chosen]

    return names


def _program(text: str) -> Path:
    path = Path(text).resolve()
    if not (path.is_file() and os.access(path, os.X_OK)):
        raise argparse.ArgumentTypeError(f"{text} is not an executable file")
    return path


def _path(text: str) -> Path:
    return Path(text).resolve()
