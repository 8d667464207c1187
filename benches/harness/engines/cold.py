"""Engines that start afresh for each statement, so that only the operating system's page cache is warm."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.answers import Row
from harness.engines.base import Execute
from harness.engines.duckdb import DuckDbParquet
from harness.engines.logmill import Logmill
from harness.schema import Table


class ColdLogmill(Logmill):
    @contextmanager
    def connect(self, table: Table, folder: Path) -> Iterator[Execute]:
        yield lambda sql: self.query(folder, sql)


class ColdDuckDbParquet(DuckDbParquet):
    @contextmanager
    def connect(self, table: Table, folder: Path) -> Iterator[Execute]:
        # Loading the library is part of starting Python, which is not timed.
        importlib.import_module("duckdb")
        connect = super().connect

        def execute_once(sql: str) -> list[Row]:
            with connect(table, folder) as execute:
                return list(execute(sql))

        yield execute_once
