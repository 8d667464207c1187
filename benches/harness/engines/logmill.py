"""logmill as a user runs it: default settings, no schema, queries over the PostgreSQL protocol."""

import os
import secrets
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from harness.corpus import Corpus
from harness.engines.base import Engine, Execute, Load, folder_bytes
from harness.engines.server import LOOPBACK, Server, free_ports
from harness.process import Failure, run
from harness.schema import Table


class Logmill(Engine):
    title = "logmill"
    methods = ("default settings",)
    embedded = False
    day = "dt"

    def __init__(self, binary: Path) -> None:
        self.binary = binary
        self.password = secrets.token_hex(16)

    def version(self) -> str:
        return run([self.binary, "--version"]).strip().removeprefix("logmill ")

    def load(self, corpus: Corpus, folder: Path, method: str) -> Load:
        start = time.perf_counter()
        self.ingest(corpus.case.table, corpus.folder, folder)
        return Load(time.perf_counter() - start, folder_bytes(folder))

    def load_for_queries(self, corpus: Corpus, folder: Path) -> None:
        self.load(corpus, folder, self.methods[0])

    def ingest(self, table: Table, source: Path, folder: Path) -> None:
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
        with server.running([self.binary, "--home", folder, "serve", "--listen", f"{LOOPBACK}:{port}"], environment):
            yield server

    def _environment(self) -> dict[str, str]:
        # The user's own variables could point the benchmark at a real metastore or warehouse.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("LOGMILL_")}
        return inherited | {"LOGMILL_ADMIN_PASSWORD": self.password}
