"""What the command line selects, and where it sends the results."""

import contextlib
import io
import unittest
from pathlib import Path

from harness.options import parse_options


class CommandLine(unittest.TestCase):
    def test_results_go_to_the_work_folder_unless_output_is_given(self) -> None:
        self.assertEqual(parse_options(["--work=a"]).output, Path("a").resolve())
        self.assertEqual(parse_options(["--work=a", "--output=b"]).output, Path("b").resolve())

    def test_rerun_goes_with_logmill_and_the_loads(self) -> None:
        self.assertTrue(parse_options([]).rerun)
        self.assertEqual(parse_options(["--cases=rerun,csv"]).cases, ["csv"])
        for word in ["--cases=csv", "--engines=clickhouse", "--queries-only"]:
            with self.subTest(word=word):
                self.assertFalse(parse_options([word]).rerun)

    def test_wire_runs_alone(self) -> None:
        options = parse_options(["--wire"])
        self.assertEqual((options.wire, options.loads, options.rerun, options.queries), (True, False, False, False))
        self.assertEqual(options.engines, ["logmill"])
        self.assertFalse(parse_options([]).wire)

    def test_pipelines_run_alone_with_an_optional_count(self) -> None:
        options = parse_options(["--pipelines"])
        self.assertEqual((options.pipelines, options.loads, options.queries), (2500, False, False))
        self.assertEqual(options.engines, ["logmill"])
        self.assertEqual(parse_options(["--pipelines", "20"]).pipelines, 20)
        self.assertIsNone(parse_options([]).pipelines)

    def test_asking_for_rerun_without_logmill_is_refused(self) -> None:
        with contextlib.redirect_stderr(io.StringIO()) as errors, self.assertRaises(SystemExit):
            parse_options(["--cases=rerun", "--engines=clickhouse"])
        self.assertIn("needs logmill", errors.getvalue())

    def test_cases_choose_the_workloads(self) -> None:
        self.assertEqual(parse_options([]).workloads, ["app", "access"])
        self.assertEqual(parse_options(["--cases=csv,access", "--queries-only"]).workloads, ["access"])

    def test_each_mode_runs_alone_with_its_own_engines(self) -> None:
        alone, paired = ["logmill"], ["logmill", "duckdb-parquet"]
        modes = {"--cold": paired, "--large": paired, "--many-files": alone, "--spellings": alone}
        for word, engines in (modes | {word: ["logmill", "clickhouse"] for word in ("--s3", "--hive")}).items():
            with self.subTest(word=word):
                options = parse_options([word])
                self.assertEqual((options.loads, options.rerun, options.queries), (False, False, False))
                self.assertEqual(options.engines, engines)

    def test_what_could_give_nothing_is_refused(self) -> None:
        lines = [
            "--cases=csv --queries-only",
            "--cases=csv --cold",
            "--saved=results.json",
            "--chart=a.svg --cold",
            "--chart=a.svg --cases=access",
        ]
        for line in lines:
            with self.subTest(line=line), contextlib.redirect_stderr(io.StringIO()), self.assertRaises(SystemExit):
                parse_options(line.split())
