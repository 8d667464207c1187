"""The expected counts, and stopping before the server's upkeep."""

import unittest
from datetime import timedelta

from harness.corpus import START
from harness.many_files import HOUR, Layout, until


def runs_within(deadline: float, seconds: list[int]) -> int:
    taken: list[int] = []
    for statement in until(deadline, map(str, seconds), clock=lambda: sum(taken)):
        taken.append(int(statement))
    return len(taken)


class ManyFiles(unittest.TestCase):
    def test_rows_are_counted_across_midnight_and_at_the_ends(self) -> None:
        layout = Layout(partitions=3, loads=48)
        for hours_before_the_end, rows in {72.75: 1, 48.5: 2, 10: 2, 0.5: 1, 0: 0}.items():
            start = START - timedelta(hours=hours_before_the_end)
            self.assertEqual(layout.rows_between(start, start + HOUR), rows)

    def test_runs_stop_before_the_deadline(self) -> None:
        self.assertEqual(runs_within(8, [1, 1, 1]), 3)
        self.assertEqual(runs_within(8, [3, 3, 3]), 2)
        self.assertEqual(runs_within(8, [6, 1, 1, 1]), 3)
        self.assertEqual(runs_within(8, [9, 1]), 1)
