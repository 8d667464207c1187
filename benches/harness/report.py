"""Writes the results as Markdown and as JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from harness.dashboards import CONNECTIONS, Latency
from harness.engines.logmill import Logmill
from harness.loads import CaseResult, MethodResult
from harness.queries import QueryResults
from harness.rerun import RerunResult
from harness.wire import TRIPS, WireResults
from harness.workload import RUNS


@dataclass
class Results:
    lines: int
    seed: int
    repeats: int
    machine: str
    versions: dict[str, str]
    loads: list[CaseResult] = field(default_factory=list)
    rerun: RerunResult | None = None
    queries: QueryResults | None = None
    wire: WireResults | None = None
    failure: str | None = None

    def problems(self) -> list[str]:
        problems = [problem for case in self.loads for problem in case.problems]
        problems += self.rerun.problems if self.rerun else []
        problems += self.wire.problems if self.wire else []
        return problems + (self.queries.problems if self.queries else []) + ([self.failure] if self.failure else [])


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
    if results.queries:
        blocks += _queries(results.queries)
    if results.wire:
        blocks += _wire(results.wire, results.repeats)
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


def _queries(queries: QueryResults) -> list[str]:
    engines = queries.engines
    rows = [[title, *(f"{own.timings[title].median_ms:.1f}" for own in engines)] for title in queries.statements]
    rows.append(["**Geometric mean**", *(f"**{own.geometric_mean_ms:.1f}**" for own in engines)])
    rows.append(["Peak resident memory, MB", *(_megabytes(own.peak_rss_bytes) for own in engines)])
    return [
        "## Queries",
        f"Milliseconds on the app corpus: the median of {RUNS - 1} runs after one warm-up, each with other literals.\n"
        "logmill answers over the PostgreSQL protocol on loopback. The peers run inside the client's process.",
        _table(["Query", *(own.engine for own in engines)], rows),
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
    if len(results.versions) == 1 or not (results.loads or results.queries):
        return "Only one engine ran, so its answers were not compared with another's."
    compared = ["the daily counts, distinct counts, sums and extremes of every loaded column"] if results.loads else []
    compared += ["every run of every query"] if results.queries else []
    return f"All engines agree on {', and on '.join(compared)}."


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], labels: int = 1) -> str:
    """Columns after the first `labels` hold numbers, and are aligned to the right."""
    rule = ["---"] * labels + ["---:"] * (len(header) - labels)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def _megabytes(size_bytes: int, decimals: int = 0) -> str:
    return f"{size_bytes / 1e6:,.{decimals}f}"
