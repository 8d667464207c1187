"""The ratios of a query run, and its way through results.json to the chart."""

import tempfile
import unittest
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from harness import chart, report, saved
from harness.engines.base import Preparation
from harness.process import Failure
from harness.queries import EngineResult, Mode, QueryResults
from harness.timing import Timing

TITLES = ("a < b", "`c`")
TIMES_MS = {"logmill": (1, 4), "DuckDB Parquet": (0.5, 0.5), "DuckDB table": (2, 32), "ClickHouse": (8, 2)}


def run_of(*engines: str) -> QueryResults:
    results = []
    for engine in engines:
        timings = {title: Timing(99, [ms, ms, 99]) for title, ms in zip(TITLES, TIMES_MS[engine], strict=True)}
        results.append(EngineResult(engine, Preparation(1, 1000, 2, 150), timings, 1))
    return QueryResults("app", Mode.WARM, 100, {title: [] for title in TITLES}, results, [])


class Ratios(unittest.TestCase):
    def test_each_query_meets_its_faster_peer_and_the_mean_meets_the_best_mean(self) -> None:
        run = run_of(*TIMES_MS)
        self.assertEqual([run.ratio(title) for title in TITLES], [0.5, 2])
        self.assertAlmostEqual(run.ratio(None) or 0, 0.5)

    def test_duckdb_on_parquet_counts_only_when_it_is_the_only_peer(self) -> None:
        self.assertEqual(run_of("logmill", "DuckDB Parquet").ratio(TITLES[0]), 2)

    def test_one_side_alone_has_no_ratio(self) -> None:
        self.assertIsNone(run_of("logmill").ratio(None))
        self.assertIsNone(run_of("ClickHouse").ratio(None))


class Chart(unittest.TestCase):
    def test_saved_runs_come_back_the_same(self) -> None:
        runs = [run_of(*TIMES_MS)]
        with tempfile.TemporaryDirectory() as folder:
            report.save(report.Results(100, 1, 1, "a machine", {}, queries=runs), Path(folder))
            self.assertEqual(saved.query_runs(Path(folder, "results.json")), runs)
            for name in ("results.md", "missing.json"):
                self.assertRaises(Failure, saved.query_runs, Path(folder, name))

    def test_it_is_xml_with_a_row_for_each_query_and_the_mean(self) -> None:
        texts = {element.text for element in ElementTree.fromstring(chart.draw([run_of(*TIMES_MS)]))}
        self.assertLessEqual({"a < b", "c", "Geometric mean", "0.50", "2.00"}, texts)

    def test_the_axis_is_logarithmic_and_never_empty(self) -> None:
        axis = chart.Axis.around([0.3, 40])
        self.assertEqual((axis.x(0.1), axis.x(100)), (chart.PLOT_LEFT, chart.PLOT_RIGHT))
        self.assertAlmostEqual(axis.x(10) - axis.x(1), axis.x(1) - axis.x(0.1))
        self.assertEqual(chart.Axis.around([10]), chart.Axis(1, 2))

    def test_other_runs_are_refused(self) -> None:
        good = run_of(*TIMES_MS)
        for run in (replace(good, mode=Mode.COLD), replace(good, problems=["differs"]), run_of("logmill")):
            self.assertRaises(Failure, chart.draw, [run])
