"""A server process on loopback, and the PostgreSQL clients that reach it."""

import os
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from harness.answers import Row
from harness.engines.base import Execute
from harness.process import Failure, rss_bytes

if TYPE_CHECKING:
    from psycopg import Connection

LOOPBACK = "127.0.0.1"
START_TIMEOUT_SECONDS = 60
STOP_TIMEOUT_SECONDS = 10
PSQL = ("psql", "--no-psqlrc", "--no-password", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1")


@dataclass
class Server:
    port: int
    password: str
    database: str = "logmill"
    # That of its largest process. Known once it has stopped.
    peak_rss_bytes: int = 0
    # Known once it has started.
    pid: int = 0

    @property
    def conninfo(self) -> str:
        return (
            f"host={LOOPBACK} hostaddr={LOOPBACK} port={self.port} user=admin dbname={self.database} "
            f"sslmode=disable gssencmode=disable connect_timeout={START_TIMEOUT_SECONDS}"
        )

    @property
    def environment(self) -> dict[str, str]:
        """For psql and pgbench."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        return inherited | {"PGPASSWORD": self.password}

    def psql(self, *arguments: str) -> list[str]:
        return [*PSQL, *arguments, self.conninfo]

    def client(self) -> "Connection[Row]":
        # After the server's start: Linux counts a parent's size at that moment in the child's peak.
        import psycopg

        return psycopg.connect(self.conninfo, password=self.password, autocommit=True, prepare_threshold=None)

    @contextmanager
    def connect(self) -> Iterator[Execute]:
        with self.client() as client:

            def execute(sql: str) -> list[Row]:
                cursor = client.execute(sql)
                return [] if cursor.rownumber is None else cursor.fetchall()

            yield execute

    @contextmanager
    def running(
        self, command: Sequence[str | Path], environment: Mapping[str, str], user: str | None = None
    ) -> Iterator[None]:
        """Runs the command, which must listen on the port."""
        with tempfile.TemporaryFile("w+") as log:
            process = subprocess.Popen(
                command, env=environment, user=user, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
            self.pid = process.pid
            try:
                if not self._await_listening(process):
                    log.seek(0)
                    raise Failure(f"{command[0]} did not start: {log.read().strip()}")
                yield
            finally:
                self._stop(process)

    def _await_listening(self, process: subprocess.Popen[bytes]) -> bool:
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex((LOOPBACK, self.port)) == 0:
                    return True
            time.sleep(0.05)
        return False

    def _stop(self, process: subprocess.Popen[bytes]) -> None:
        process.terminate()
        if process.returncode is None:
            killer = threading.Timer(STOP_TIMEOUT_SECONDS, process.kill)
            killer.start()
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            killer.cancel()
            self.peak_rss_bytes = rss_bytes(usage)


def free_ports() -> tuple[int, int]:
    with socket.create_server((LOOPBACK, 0)) as first, socket.create_server((LOOPBACK, 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]
