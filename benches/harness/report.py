"""Writes the results as Markdown and as JSON."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from harness import pipelines
from harness.dashboards import CONNECTIONS, Latency
from harness.engines.clickhouse import ClickHouse
from harness.engines.external import DuckDbOnFiles
from harness.engines.logmill import Logmill
from harness.engines.s3 import LogmillOnS3
from harness.hive import HiveResults
from harness.large import MEMORY_LIMIT, WEEKS
from harness.loads import CaseResult, MethodResult
from harness.many_files import ManyFilesResults
from harness.pipelines import PipelineResults
from harness.queries import Mode, QueryResults
from harness.rerun import RerunResult
from harness.spellings import SpellingResults
from harness.wire import TRIPS, WireResults
from harness.workloads.base import RUNS
from harness.workloads.spellings import PLAIN

MEDIANS = f"the median of {RUNS - 1} runs after one warm-up, each with other literals"
CONDITIONS = {
    Mode.WARM: "logmill answers over the PostgreSQL protocol on loopback. The peers run inside the client's process.",
    Mode.COLD: "logmill's time is that of a whole `logmill sql` process. DuckDB's includes a new connection, but not "
    "the start of Python.\nThe files are in the page cache.",
    Mode.LARGE: f"logmill's server and DuckDB each have a memory limit of {MEMORY_LIMIT}. The table spans {WEEKS} "
    f"weeks, and each range is {WEEKS} times\nas long as its title says. Kept tables show their first load's time, and "
    "leave `OPTIMIZE` less to do.",
}


@dataclass
class Results:
    lines: int
    seed: int
    repeats: int
    machine: str
    versions: dict[str, str]
    loads: list[CaseResult] = field(default_factory=list)
    rerun: RerunResult | None = None
    queries: list[QueryResults] = field(default_factory=list)
    many_files: ManyFilesResults | None = None
    spellings: SpellingResults | None = None
    wire: WireResults | None = None
    s3: list[CaseResult] = field(default_factory=list)
    hive: HiveResults | None = None
    pipelines: PipelineResults | None = None
    failure: str | None = None

    def problems(self) -> list[str]:
        parts = (
            *self.loads,
            self.rerun,
            *self.queries,
            self.many_files,
            self.spellings,
            self.wire,
            *self.s3,
            self.hive,
            self.pipelines,
        )
        problems = [problem for part in parts if part for problem in part.problems]
        return problems + ([self.failure] if self.failure else [])


def save(results: Results, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.md").write_text(markdown(results) + "\n")
    (folder / "results.json").write_text(json.dumps(asdict(results), indent=2) + "\n")


def markdown(results: Results) -> str:
    blocks = [
        "## Set-up",
        f"{results.lines:,} records in each corpus unless stated below, seed {results.seed}, on {results.machine}.",
        _table(["Engine", "Version"], list(results.versions.items()), labels=2),
    ]
    if results.loads:
        blocks += _loads(results.loads, list(results.versions), results.repeats)
    if results.rerun:
        blocks += _rerun(results.rerun)
    for run in results.queries:
        blocks += _queries(run) + _preparations(run)
    if results.many_files:
        blocks += _many_files(results.many_files)
    if results.spellings:
        blocks += _spellings(results.spellings)
    if results.wire:
        blocks += _wire(results.wire, results.repeats)
    if results.s3:
        blocks += _s3(results.s3, results.repeats)
    if results.hive:
        blocks += _partitions(results.hive) + _formats(results.hive)
    if results.pipelines:
        blocks += _pipelines(results.pipelines)
    return "\n\n".join([*blocks, "## Checks", _verdict(results)])


def _loads(cases: list[CaseResult], engines: list[str], repeats: int) -> list[str]:
    compared = Logmill.title in engines and len(engines) > 1
    times, sizes, memory = [], [], []
    for case in cases:
        best = [_fastest(case, engine) for engine in engines]
        times.append([case.case, *(f"{result.median_seconds:.2f}" for result in best)])
        if compared:
            peer_seconds = min(result.median_seconds for result in best if result.engine != Logmill.title)
            times[-1].append(f"{_fastest(case, Logmill.title).median_seconds / peer_seconds:.2f}")
        stored = [_megabytes(result.stored_bytes, decimals=1) for result in best]
        sizes.append([case.case, f"{case.lines:,}", f"{case.files:,}", _megabytes(case.input_bytes), *stored])
        memory.append([case.case, *(_megabytes(result.peak_rss_bytes) for result in best)])

    blocks = [
        "## Loads",
        f"Seconds, median of {repeats}, with the input in the page cache. logmill's time is that of its whole "
        "process.\nA peer's is that of its load statements, without the start of Python or of the engine.",
        _table(["Case", *engines, *(["logmill / fastest peer"] if compared else [])], times),
        "MB stored. logmill's figure is its whole home, metastore included.",
        _table(["Case", "Records", "Files", "Input", *engines], sizes),
        "Peak resident memory in MB. A peer's figure includes the Python process that hosts it.",
        _table(["Case", *engines], memory),
    ]
    if any(len(case.methods) > len(engines) for case in cases):
        methods = [
            [
                case.case,
                result.engine,
                result.method,
                f"{result.median_seconds:.2f}",
                _megabytes(result.stored_bytes, 1),
            ]
            for case in cases
            for result in case.methods
        ]
        blocks += [
            "Every load method tried. The tables above show each engine's fastest.",
            _table(["Case", "Engine", "Method", "Seconds", "MB stored"], methods, labels=3),
        ]
    return blocks


def _fastest(case: CaseResult, engine: str) -> MethodResult:
    return min((result for result in case.methods if result.engine == engine), key=lambda own: own.median_seconds)


def _rerun(rerun: RerunResult) -> list[str]:
    return [
        "## Rerun",
        f"logmill takes {rerun.median_seconds:.2f} s to ingest {rerun.files:,} unchanged files again "
        f"(median of {len(rerun.seconds)}). The first load, of {rerun.lines:,} records, "
        f"took {rerun.first_load_seconds:.2f} s.",
    ]


def _queries(run: QueryResults) -> list[str]:
    compared = run.ratio(None) is not None

    def cells(title: str | None) -> list[str]:
        return [
            *(f"{own.time_ms(title):.1f}" for own in run.engines),
            *([f"{run.ratio(title):.2f}"] if compared else []),
        ]

    header = ["Query", *(own.engine for own in run.engines)]
    memory = ["Peak resident memory, MB", *(_megabytes(own.peak_rss_bytes) for own in run.engines)]
    if compared:
        rivals = " and ".join(own.engine for own in run.rivals)
        header.append(f"logmill / {'faster of ' if len(run.rivals) > 1 else ''}{rivals}")
        memory.append("")
    rows = [[title, *cells(title)] for title in run.statements]
    return [
        f"## Queries: {run.workload}, {run.mode}",
        f"Milliseconds on {run.lines:,} records: {MEDIANS}.\n{CONDITIONS[run.mode]}",
        _table(header, [*rows, [f"**{cell}**" for cell in ("Geometric mean", *cells(None))], memory]),
    ]


def _preparations(run: QueryResults) -> list[str]:
    rows = []
    for result in run.engines:
        own = result.preparation
        seconds = ["" if s is None else f"{s:.2f}" for s in (own.load_seconds, own.optimize_seconds, own.seconds)]
        indexes = ["", ""]
        if own.index_bytes is not None:
            indexes = [_megabytes(own.index_bytes, 1), f"{own.index_bytes / own.stored_bytes:.1%}"]
        rows.append([result.engine, *seconds, _megabytes(own.stored_bytes, 1), *indexes])
    blocks = [
        "Preparing the tables, once. logmill's stored bytes are its data files, and a peer's include its indexes.",
        _table(
            ["Engine", "Load, s", "`OPTIMIZE`, s", "Together, s", "MB stored", "MB of indexes", "Indexes / data"], rows
        ),
    ]
    if (logmill := run.of(Logmill.title)) and (clickhouse := run.of(ClickHouse.title)):
        ours, theirs = logmill.preparation.seconds, clickhouse.preparation
        blocks.append(
            f"logmill's load and `OPTIMIZE` take {ours / theirs.load_seconds:.2f} times as long as ClickHouse's "
            f"indexed load, or {ours / theirs.seconds:.2f} times with its `OPTIMIZE`."
        )
    return blocks


def _many_files(results: ManyFilesResults) -> list[str]:
    tables = (results.small, results.large)
    rows = []
    for title in results.small.timings:
        small, large = (own.timings[title] for own in tables)
        times = [f"{own.median_ms:.2f} ({len(own.runs_ms)})" for own in (small, large)]
        rows.append([title, *times, f"{large.median_ms / small.median_ms:.2f}"])
    sizes = [f"{own.layout.files:,} files in {own.layout.partitions:,} partitions" for own in tables]
    return [
        "## Many files",
        "Milliseconds over the PostgreSQL protocol: the median after one warm-up, each run with other literals.\n"
        "The runs, counted in brackets, end before the server's upkeep begins.",
        _table(["Statement", *sizes, "Large / small"], rows),
    ]


def _pipelines(results: PipelineResults) -> list[str]:
    settled = results.settle_seconds
    rows = [
        ["Declaring the tables, sources and pipelines (s)", f"{results.declare_seconds:,.1f}"],
        [f"From the server's start to the end of {results.runs:,} runs (s)", f"{results.run_seconds:,.1f}"],
        ["Runs per second", f"{results.runs / results.run_seconds:,.1f}"],
        ["Attempts", f"{results.attempts:,}"],
        ["The server's peak memory (MB)", _megabytes(results.peak_rss_bytes)],
        [
            f"Until {pipelines.SETTLE_WINDOW_SECONDS} s have passed below {pipelines.SETTLED_PERCENT}% of a core (s)",
            f"not within {pipelines.SETTLE_SECONDS}" if settled is None else f"{settled:,.0f}",
        ],
        [f"CPU over the next {pipelines.IDLE_SECONDS} s (% of a core)", f"{results.idle_percent:.2f}"],
        ["From `_SUCCESS` to the run's start, median (ms)", f"{results.median_latency_ms:,.0f}"],
        [f"The worst of {len(results.latencies_ms)} (ms)", f"{max(results.latencies_ms):,.0f}"],
    ]
    return [
        "## Pipelines",
        f"{results.count:,} hourly pipelines on one server, each with its own table. Half load and check a file of "
        f"{pipelines.LINES} lines,\nand the others each summarise a loader's table. Each catches up on "
        f"{pipelines.INTERVALS} intervals, then waits for the input of one more.",
        _table(["Measure", "Result"], rows),
    ]


def _s3(cases: list[CaseResult], repeats: int) -> list[str]:
    engines = [Logmill.title, LogmillOnS3.title, ClickHouse.title]
    rows = []
    for case in cases:
        local, remote, peer = (_fastest(case, engine).median_seconds for engine in engines)
        figures = (f"{figure:.2f}" for figure in (local, remote, peer, local / peer))
        rows.append([case.case, f"{case.lines:,}", f"{case.files:,}", _megabytes(case.input_bytes), *figures])
    return [
        "## Loads from S3",
        f"Seconds, median of {repeats}. The server is SeaweedFS on loopback, and shares the cores. logmill's time is "
        "that of its whole\nprocess, and ClickHouse's that of its `INSERT` into a table on the local disk.",
        _table(["Case", "Records", "Objects", "MB", *engines, "logmill / ClickHouse"], rows),
    ]


def _partitions(results: HiveResults) -> list[str]:
    own = results.partitions
    rows = [["`MSCK REPAIR TABLE`", f"{statistics.median(own.repair_seconds) * 1000:,.1f}"]]
    rows += [[title, f"{timing.median_ms:,.1f}"] for title, timing in own.timings.items()]
    return [
        "## Partitions of an external table",
        f"{own.partitions:,} local partitions by day and hour, each a text file of one row. Milliseconds over the "
        f"PostgreSQL protocol, median of {len(own.repair_seconds)}.\nEach `MSCK` has a new home, and the queries "
        "follow one warm-up.",
        _table(["Statement", Logmill.title], rows),
    ]


def _formats(results: HiveResults) -> list[str]:
    engines = [Logmill.title, DuckDbOnFiles.title, ClickHouse.title]
    rows = []
    for own in results.formats:
        for title, timing in own.timings[Logmill.title].items():
            times = {engine: timings[title].median_ms for engine, timings in own.timings.items()}
            ratio = timing.median_ms / min(time_ms for engine, time_ms in times.items() if engine != Logmill.title)
            cells = [f"{times[engine]:,.1f}" if engine in times else "" for engine in engines]
            rows.append([own.format, title, f"{timing.warm_up_ms:,.1f}", *cells, f"{ratio:.2f}"])
    sizes = ", ".join(f"{own.format} {_megabytes(own.stored_bytes)} MB" for own in results.formats)
    return [
        "## Queries on external tables",
        f"{results.lines:,} records, which every engine reads from the same files: {sizes}.\n"
        "Milliseconds: the median after one warm-up, each run with other literals. DuckDB does not read ORC.\n"
        + CONDITIONS[Mode.WARM],
        _table(["Format", "Query", "logmill's warm-up", *engines, "logmill / fastest peer"], rows, labels=2),
    ]


def _spellings(results: SpellingResults) -> list[str]:
    rows = [
        [question, name, f"{own.timing.median_ms:.1f}", f"{own.timing.median_ms / timed[PLAIN].timing.median_ms:.2f}"]
        for question, timed in results.questions.items()
        for name, own in timed.items()
    ]
    return [
        "## Spellings",
        f"Milliseconds on the app corpus: {MEDIANS}.\nEach spelling has a new server.",
        _table(["Question", "Spelling", "logmill", "Spelling / plain"], rows, labels=2),
    ]


def _wire(wire: WireResults, repeats: int) -> list[str]:
    streams = [
        [own.method, own.engine, f"{own.median_seconds:.2f}", *map(_megabytes, (own.printed_bytes, own.peak_rss_bytes))]
        for own in wire.streams
    ]
    trips = [[own.protocol, own.engine, *_latency(own.latency, decimals=3)] for own in wire.round_trips]
    blocks = [
        "## Wire",
        f"The app table sent to psql on loopback without TLS: the median of {repeats} runs after one warm-up.\n"
        "Memory is the resident peak of the server's largest process.",
        _table(["Method", "Server", "Seconds", "MB printed", "Peak MB of memory"], streams, labels=2),
        f"`SELECT 1` from pgbench, {TRIPS:,} times on one connection.",
        _table(["Protocol", "Server", "Median ms", "99th percentile ms"], trips, labels=2),
    ]
    if busy := wire.dashboards:
        figures = [f"{busy.seconds:.1f}", f"{busy.queries:,}", f"{busy.errors:,}", *_latency(busy.latency, decimals=0)]
        blocks += [
            f"{CONNECTIONS} connections to logmill, each running dashboard queries without a pause, while "
            f"{busy.loads} runs of `ingest`\nadd {busy.loaded_lines:,} records to the table. Memory is the server's.",
            _table(
                ["Seconds", "Queries", "Errors", "Median ms", "99th percentile ms", "Peak MB of memory"],
                [[*figures, _megabytes(busy.peak_rss_bytes)]],
                labels=0,
            ),
        ]
    return blocks


def _latency(latency: Latency, decimals: int) -> list[str]:
    return [f"{time_ms:,.{decimals}f}" for time_ms in (latency.median_ms, latency.p99_ms)]


def _verdict(results: Results) -> str:
    if problems := results.problems():
        return "**This run failed.**\n\n" + "\n".join(f"- {problem}" for problem in problems)
    if results.wire:
        return "psql printed as many lines and bytes from both servers, no query failed, and the load lost no row."
    if results.many_files:
        return "Every count was right, and no file was merged."
    if results.pipelines:
        return "Every run with input succeeded, one of each pipeline waited, and every table had the right row count."
    if results.spellings:
        return "Every spelling gives the counts of the plain one, in every run."
    if results.hive:
        return "Every partition was found, every sum was right, and all engines agree on every run of every query."
    loaded = results.loads or results.s3
    if len(results.versions) == 1 or not (loaded or results.queries):
        return "Only one engine ran, so its answers were not compared with another's."
    compared = ["the daily counts, distinct counts, sums and extremes of every loaded column"] if loaded else []
    compared += ["every run of every query"] if results.queries else []
    return f"All engines agree on {', and on '.join(compared)}."


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], labels: int = 1) -> str:
    """Columns after the first `labels` hold numbers, and are aligned to the right."""
    rule = ["---"] * labels + ["---:"] * (len(header) - labels)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def _megabytes(size_bytes: int, decimals: int = 0) -> str:
    return f"{size_bytes / 1e6:,.{decimals}f}"
