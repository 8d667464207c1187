"""The comparison must see through client types, and through nothing else. Run `python -m unittest` in benches/."""

import unittest
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

from harness.answers import Row, differences, disagreements, normalise
from harness.engines.logmill import printed_rows


def agree(left: list[Row], right: list[Row]) -> bool:
    return not differences("test", {"left": normalise(left), "twin": normalise(left), "right": normalise(right)})


class Comparison(unittest.TestCase):
    def test_equal_values_of_other_types_agree(self) -> None:
        pairs: list[Row] = [
            (Decimal("45.10"), 45.1),
            (Decimal(10**18 + 1), 10**18 + 1),
            (0.1 + 0.2, 0.3),
            (date(2026, 3, 1), datetime(2026, 3, 1)),
            (datetime(2026, 3, 1, 2, tzinfo=timezone(timedelta(hours=2))), datetime(2026, 3, 1)),
        ]
        for left, right in pairs:
            with self.subTest(left=left):
                self.assertTrue(agree([(left,)], [(right,)]))

    def test_other_values_differ(self) -> None:
        pairs: list[Row] = [
            (Decimal(10**18), 10**18 + 1),
            (1_000_000.01, 1_000_000.02),
            (None, 0),
            (None, "-"),
            ("200", 200),
            (datetime(2026, 3, 1), datetime(2026, 3, 1, microsecond=1000)),
        ]
        for left, right in pairs:
            with self.subTest(left=left):
                self.assertFalse(agree([(left,)], [(right,)]))

    def test_shape_and_order_matter(self) -> None:
        self.assertFalse(agree([(1,), (2,)], [(1,)]))
        self.assertFalse(agree([(1, 2)], [(1,)]))
        self.assertFalse(agree([(1,), (2,)], [(2,), (1,)]))

    def test_every_run_is_compared_and_one_must_find_something(self) -> None:
        self.assertFalse(disagreements("test", {"left": [[], [(1,)]], "right": [[], [(1,)]]}))
        self.assertTrue(disagreements("test", {"left": [[], [(1,)]], "right": [[], [(2,)]]}))
        self.assertTrue(disagreements("test", {"left": [[], [(0,)]], "right": [[], [(0,)]]}))

    def test_printed_rows_keep_their_types_and_columns(self) -> None:
        output = '[\n{"ts":"2026-03-01 00:00:04.12+00","dt":"2026-03-01","n":1,"n":2.5,"a":"7","b":"","c":null}\n]\n'
        row = (datetime(2026, 3, 1, 0, 0, 4, 120_000), date(2026, 3, 1), 1, 2.5, "7", "", None)
        self.assertTrue(agree(list(printed_rows(output)), [row]))
