"""The literals of each run, and the spellings of a question."""

import random
import unittest
from datetime import UTC, datetime

from harness.corpus import START
from harness.workloads import WORKLOADS
from harness.workloads.base import RUNS, times
from harness.workloads.spellings import SPELLINGS, Spelling, widen


class Literals(unittest.TestCase):
    def test_no_time_repeats(self) -> None:
        runs = times(random.Random(1), weeks=1)
        for name in runs[0]:
            self.assertEqual(len({run[name] for run in runs}), RUNS)

    def test_ranges_cover_the_same_shares_of_a_longer_table(self) -> None:
        for short, long in zip(times(random.Random(1), weeks=1), times(random.Random(1), weeks=10), strict=True):
            self.assertEqual({name: START + 10 * (time - START) for name, time in short.items()}, long)

    def test_every_query_takes_a_literal(self) -> None:
        for workload in WORKLOADS.values():
            self.assertTrue(all("{" in sql for sql in workload.queries.values()))


class Spellings(unittest.TestCase):
    def test_each_spelling_differs_on_every_run(self) -> None:
        runs = [widen({**own, "common_phrase": own["start"]}) for own in times(random.Random(1), weeks=1)]
        for spellings in SPELLINGS.values():
            for spelling in spellings.values():
                with self.subTest(sql=spelling.sql):
                    self.assertEqual(len({repr(spelling.statement(literals)) for literals in runs}), RUNS)

    def test_only_named_parameters_are_bound(self) -> None:
        literals = {"start": datetime(2026, 3, 1), "word": "a"}
        self.assertEqual(Spelling("'%{word}%'", 0).statement(literals), ("'%a%'", None))
        self.assertEqual(Spelling("%(start)s", 0).statement(literals)[1], {"start": datetime(2026, 3, 1, tzinfo=UTC)})

    def test_counts_in_columns_equal_counts_in_rows(self) -> None:
        in_rows = Spelling("", 2).counts([(1, "ERROR", 3), (1, "INFO", 5), (2, "INFO", 7)])
        self.assertEqual(Spelling("", 1).counts([(3600, 3, 5), (7200, 0, 7)]), in_rows)
        self.assertNotEqual(Spelling("", 1).counts([(3600, 5, 3), (7200, 0, 7)]), in_rows)
