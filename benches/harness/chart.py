"""Draws the app workload's times as an SVG: a row for each query, and a mark for each engine on a log scale."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

from harness.engines.clickhouse import ClickHouse
from harness.engines.duckdb import DuckDbTable
from harness.engines.logmill import Logmill
from harness.process import Failure
from harness.queries import EngineResult, Mode, QueryResults
from harness.schema import APP

WIDTH, MARGIN = 800, 16
PLOT_LEFT, PLOT_RIGHT, PLOT_TOP = 236, 680, 88
ROW_HEIGHT = 26
LEGEND_STEP = 124
# It paints its own background, because GitHub's theme need not be the one that the media query sees.
STYLE = """
text{font-family:system-ui,-apple-system,"Segoe UI",Helvetica,Arial,sans-serif;font-size:13px;fill:#1f2328}
.bold{font-weight:600}.note{fill:#59636e}.page{fill:#fff}.band{fill:#f3f5f7}.grid{stroke:#d1d9e0}
.logmill{fill:#0969da}.duckdb,.clickhouse{fill:none;stroke-width:1.8}.duckdb{stroke:#bc4c00}.clickhouse{stroke:#59636e}
@media (prefers-color-scheme:dark){
text{fill:#f0f6fc}.note{fill:#9198a1}.page{fill:#0d1117}.band{fill:#171d25}.grid{stroke:#3d444d}
.logmill{fill:#58a6ff}.duckdb{stroke:#f0883e}.clickhouse{stroke:#b7bdc8}}
"""
# Each has a shape of its own. The hollow ones let a mark beneath them show.
MARKS = {
    Logmill.title: '<circle class="logmill" r="5.5" transform="{}"/>',
    DuckDbTable.title: '<path class="duckdb" d="M-5-5H5V5H-5Z" transform="{}"/>',
    ClickHouse.title: '<path class="clickhouse" d="M0-6L6 5H-6Z" transform="{}"/>',
}


@dataclass(frozen=True)
class Axis:
    """From one power of ten to another."""

    low: int
    high: int

    @classmethod
    def around(cls, times_ms: list[float]) -> "Axis":
        return cls(math.floor(math.log10(min(times_ms))), math.floor(math.log10(max(times_ms))) + 1)

    def x(self, time_ms: float) -> float:
        return PLOT_LEFT + (PLOT_RIGHT - PLOT_LEFT) * (math.log10(time_ms) - self.low) / (self.high - self.low)


def draw(runs: list[QueryResults]) -> str:
    run = next((own for own in runs if (own.workload, own.mode) == (APP.name, Mode.WARM)), None)
    engines = [own for title in MARKS if run and (own := run.of(title))]
    if run is None or len(engines) < len(MARKS):
        raise Failure(f"the chart needs a query run of {APP.name} with {', '.join(MARKS)}")
    if run.problems:
        raise Failure("the chart is not drawn from a run whose answers differ")
    titles = [*run.statements, None]
    axis = Axis.around([own.time_ms(title) for own in engines for title in titles])
    bottom = PLOT_TOP + len(titles) * ROW_HEIGHT
    height = bottom + 32
    heading = f"Query time on {run.lines:,} JSON log lines"
    means = ", ".join(f"{own.engine} {own.time_ms(None):.1f} ms" for own in engines)
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" height="{height}" '
        'role="img">',
        f"<title>{heading}. Geometric means: {means}.</title>",
        f"<style>{STYLE}</style>",
        f'<rect class="page" width="{WIDTH}" height="{height}" rx="6"/>',
        _text(MARGIN, 22, heading, "bold"),
        _text(MARGIN, 42, "Medians on a log scale. Further left is faster.", "note"),
        *_legend(),
        *_grid(axis, len(titles)),
    ]
    for row, title in enumerate(titles):
        elements += _row(run, engines, title, axis, PLOT_TOP + (row + 0.5) * ROW_HEIGHT)
    return "\n".join([*elements, "</svg>\n"])


def _legend() -> Iterator[str]:
    y = PLOT_TOP - 16
    for place, engine in enumerate(MARKS):
        x = PLOT_LEFT + 6 + place * LEGEND_STEP
        yield _mark(engine, x, y)
        yield _text(x + 12, y, engine)
    yield _text(WIDTH - MARGIN, y, "logmill / faster peer", "note", "end")


def _grid(axis: Axis, rows: int) -> Iterator[str]:
    bottom = PLOT_TOP + rows * ROW_HEIGHT
    for y in range(PLOT_TOP, bottom, 2 * ROW_HEIGHT):
        yield f'<rect class="band" x="8" y="{y}" width="{WIDTH - 16}" height="{ROW_HEIGHT}"/>'
    for power in range(axis.low, axis.high + 1):
        time_ms = 10.0**power
        yield f'<path class="grid" d="M{axis.x(time_ms):.1f} {PLOT_TOP}V{bottom}"/>'
        yield _text(axis.x(time_ms), bottom + 14, f"{time_ms:,g} ms", "note", "middle")
    yield f'<path class="grid" d="M8 {bottom - ROW_HEIGHT}H{WIDTH - 8}"/>'


def _row(run: QueryResults, engines: list[EngineResult], title: str | None, axis: Axis, y: float) -> Iterator[str]:
    style = "" if title else "bold"
    yield _text(MARGIN, y, (title or "Geometric mean").replace("`", ""), style)
    for own in engines:
        yield _mark(own.engine, axis.x(own.time_ms(title)), y)
    yield _text(WIDTH - MARGIN, y, f"{run.ratio(title):.2f}", style, "end")


def _mark(engine: str, x: float, y: float) -> str:
    return MARKS[engine].format(f"translate({x:.1f} {y:.0f})")


def _text(x: float, middle_y: float, content: str, style: str = "", anchor: str = "") -> str:
    attributes = "".join(f' {name}="{value}"' for name, value in (("class", style), ("text-anchor", anchor)) if value)
    return f'<text x="{x:.0f}" y="{middle_y + 4.5:.1f}"{attributes}>{escape(content)}</text>'
