"""The installed PostgreSQL with its default settings, as the peer for the protocol's own costs."""

import os
import secrets
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from harness.engines.server import LOOPBACK, START_TIMEOUT_SECONDS, Server, free_ports
from harness.process import Failure, run
from harness.schema import Table, Type

TYPES = {
    Type.TIME: "timestamptz",
    Type.MICROSECOND_TIME: "timestamptz",
    Type.TEXT: "text",
    Type.INTEGER: "bigint",
    Type.DECIMAL: "double precision",
    Type.BOOLEAN: "boolean",
}


class PostgreSQL:
    title = "PostgreSQL"

    def __init__(self) -> None:
        initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        if not (initdb and shutil.which("psql") and shutil.which("pgbench")):
            raise Failure("--wire needs PostgreSQL's server, psql and pgbench (on Debian, the package postgresql)")
        self.programs = Path(initdb).resolve().parent
        self.password = secrets.token_hex(16)
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None

    def version(self) -> str:
        return run([self.programs / "postgres", "--version"]).split()[2]

    def load(self, table: Table, folder: Path, rows: IO[bytes]) -> None:
        """Makes a cluster in the empty `folder`. `rows` is CSV with a header."""
        if self.user:
            shutil.chown(folder, self.user)
        (folder / "password").write_text(self.password)
        login = ["--username=admin", "--auth=scram-sha-256", f"--pwfile={folder / 'password'}"]
        run([self.programs / "initdb", *login, "--encoding=UTF8", "--no-locale", folder / "data"], user=self.user)
        statements = [
            f"CREATE TABLE {table.name} ({', '.join(f'{c.name} {TYPES[c.type]}' for c in table.columns)})",
            f"COPY {table.name} FROM STDIN (FORMAT csv, HEADER)",
            # Otherwise the first reads would do this work.
            f"VACUUM (FREEZE, ANALYZE) {table.name}",
            "CHECKPOINT",
        ]
        with self.serve(folder) as server:
            run(server.psql(*(f"--command={sql}" for sql in statements)), server.environment, stdin=rows)

    @contextmanager
    def serve(self, folder: Path) -> Iterator[Server]:
        server = Server(free_ports()[0], self.password, database="postgres")
        settings = ["-h", LOOPBACK, "-p", str(server.port), "-k", "", "-c", "timezone=UTC"]
        with server.running([self.programs / "postgres", "-D", folder / "data", *settings], {}, self.user):
            # It listens before it takes logins.
            ready: list[str | Path] = [self.programs / "pg_isready", "--quiet", f"--dbname={server.conninfo}"]
            deadline = time.monotonic() + START_TIMEOUT_SECONDS
            while subprocess.call(ready, env=server.environment) != 0 and time.monotonic() < deadline:
                time.sleep(0.05)
            yield server
