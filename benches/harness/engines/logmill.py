"""logmill as a user runs it: default settings, no schema, queries over the PostgreSQL protocol."""

import os
import secrets
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.corpus import Corpus
from harness.engines.base import Engine, Execute, Load, folder_bytes
from harness.process import Failure, run
from harness.schema import Table

LOOPBACK = "127.0.0.1"
START_TIMEOUT_SECONDS = 60
STOP_TIMEOUT_SECONDS = 10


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
        run([self.binary, "--home", folder, "ingest", corpus.case.table.name, corpus.folder], self._environment())
        return Load(time.perf_counter() - start, folder_bytes(folder))

    def load_for_queries(self, corpus: Corpus, folder: Path) -> None:
        self.load(corpus, folder, self.methods[0])

    @contextmanager
    def connect(self, table: Table, folder: Path) -> Iterator[Execute]:
        with self._serve(folder) as port:
            # After the server's start: Linux counts a parent's size at that moment in the child's peak.
            import psycopg

            with psycopg.connect(
                host=LOOPBACK,
                hostaddr=LOOPBACK,
                port=port,
                user="admin",
                password=self.password,
                dbname="logmill",
                sslmode="disable",
                gssencmode="disable",
                connect_timeout=START_TIMEOUT_SECONDS,
                autocommit=True,
                prepare_threshold=None,
            ) as connection:
                yield lambda sql: connection.execute(sql).fetchall()

    def _environment(self) -> dict[str, str]:
        # The user's own variables could point the benchmark at a real metastore or warehouse.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("LOGMILL_")}
        return inherited | {"LOGMILL_ADMIN_PASSWORD": self.password}

    @contextmanager
    def _serve(self, folder: Path) -> Iterator[int]:
        port, console_port = _free_ports()
        with tempfile.TemporaryFile("w+") as log:
            server = subprocess.Popen(
                [self.binary, "--home", folder, "serve", "--listen", f"{LOOPBACK}:{port}"],
                env=self._environment() | {"LOGMILL_HTTP": f"{LOOPBACK}:{console_port}"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            try:
                if not _await_listening(server, port):
                    log.seek(0)
                    raise Failure(f"logmill serve did not start: {log.read().strip()}")
                yield port
            finally:
                _stop(server)


def _free_ports() -> tuple[int, int]:
    with socket.create_server((LOOPBACK, 0)) as first, socket.create_server((LOOPBACK, 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


def _await_listening(server: subprocess.Popen[bytes], port: int) -> bool:
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((LOOPBACK, port)) == 0:
                return True
        time.sleep(0.05)
    return False


def _stop(server: subprocess.Popen[bytes]) -> None:
    server.terminate()
    try:
        server.wait(STOP_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        server.kill()
        server.wait()
