"""logmill as a user runs it: default settings, no schema, queries over the PostgreSQL protocol."""

import json
import os
import re
import secrets
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO

from harness.answers import Row
from harness.corpus import Corpus
from harness.engines.base import Engine, Execute, Load, Preparation, folder_bytes
from harness.engines.server import LOOPBACK, Server, free_ports
from harness.process import Failure, run
from harness.schema import Table

PRINTED_TIME = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d+)?(\+00)?)?")


class Logmill(Engine):
    title = "logmill"
    methods = ("default settings",)
    embedded = False
    day = "dt"

    def __init__(self, binary: Path, memory_limit: str | None = None) -> None:
        self.binary = binary
        # For the server only.
        self.memory_limit = memory_limit
        self.password = secrets.token_hex(16)

    def version(self) -> str:
        return run([self.binary, "--version"]).strip().removeprefix("logmill ")

    def load(self, corpus: Corpus, folder: Path, method: str) -> Load:
        start = time.perf_counter()
        self.ingest(corpus.case.table, corpus.folder, folder)
        return Load(time.perf_counter() - start, folder_bytes(folder))

    def load_for_queries(self, corpus: Corpus, folder: Path) -> Preparation:
        return self.optimize(corpus.case.table, folder, self.load(corpus, folder, self.methods[0]).seconds)

    def optimize(self, table: Table, folder: Path, load_seconds: float) -> Preparation:
        """Completes the preparation that a load began."""
        start = time.perf_counter()
        self.query(folder, f"OPTIMIZE TABLE {table.name}")
        seconds = time.perf_counter() - start
        # The home also holds the files that OPTIMIZE retired.
        [(data_bytes,)] = self.query(folder, f"SELECT bytes FROM system.tables WHERE table_name = '{table.name}'")
        return Preparation(load_seconds, int(str(data_bytes)), seconds, folder_bytes(folder / "warehouse/_indexes"))

    def query(self, folder: Path, sql: str) -> Iterator[Row]:
        """Runs one statement in a process of its own, which has ended when this returns."""
        return printed_rows(run([self.binary, "--home", folder, "sql", "--output", "json", sql], self._environment()))

    def run_script(self, folder: Path, script: Path) -> None:
        run([self.binary, "--home", folder, "sql", "-f", script], self._environment())

    def ingest(self, table: Table, source: str | Path, folder: Path) -> None:
        run([self.binary, "--home", folder, "ingest", table.name, source], self._environment())

    @contextmanager
    def export(self, folder: Path, sql: str) -> Iterator[IO[bytes]]:
        """The query's rows as CSV with a header."""
        command: list[str | Path] = [self.binary, "--home", folder, "sql", "--output", "csv", sql]
        with subprocess.Popen(command, env=self._environment(), stdout=subprocess.PIPE) as process:
            assert process.stdout
            yield process.stdout
        if process.returncode != 0:
            raise Failure(f"logmill's export exited with status {process.returncode}")

    @contextmanager
    def connect(self, table: Table, folder: Path) -> Iterator[Execute]:
        with self.serve(folder) as server, server.connect() as execute:
            yield execute

    @contextmanager
    def serve(self, folder: Path) -> Iterator[Server]:
        port, console_port = free_ports()
        server = Server(port, self.password)
        environment = self._environment() | {"LOGMILL_HTTP": f"{LOOPBACK}:{console_port}"}
        options = [
            f"--listen={LOOPBACK}:{port}",
            *([f"--memory-limit={self.memory_limit}"] if self.memory_limit else []),
        ]
        with server.running([self.binary, "--home", folder, "serve", *options], environment):
            yield server

    def _environment(self) -> dict[str, str]:
        # The user's own variables could point the benchmark at a real metastore or warehouse.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("LOGMILL_")}
        return inherited | {"LOGMILL_ADMIN_PASSWORD": self.password}


def printed_rows(output: str) -> Iterator[Row]:
    """Reads JSON output, which unlike CSV tells numbers from text. Text that looks like a time is taken for one."""
    # As pairs, because columns may share a name.
    for pairs in json.loads(output, object_pairs_hook=list):
        yield tuple(
            datetime.fromisoformat(value) if isinstance(value, str) and PRINTED_TIME.fullmatch(value) else value
            for _, value in pairs
        )
