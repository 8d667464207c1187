"""Homes, servers on them, and a real PostgreSQL to compare with."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
import pytest
from psycopg import sql

BINARY = Path(os.environ["LOGMILL_BINARY"]).resolve()
TIMEOUT_SECONDS = 120

Notes = Callable[[], list[tuple[object, ...]]]

# The caller's settings could point a client at some other server.
for name in [name for name in os.environ if name.startswith(("PG", "LOGMILL_"))]:
    del os.environ[name]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@dataclass
class Server:
    pid: int
    port: int
    password: str
    psql_line: str
    metastore: int | None = None
    """The port of the Hive metastore, if it is on."""

    @property
    def conninfo(self) -> str:
        return f"host=127.0.0.1 port={self.port} user=admin dbname=logmill"

    def connect(self, **options: Any) -> psycopg.Connection:
        return psycopg.connect(self.conninfo, **{"password": self.password, "autocommit": True} | options)

    def psql_command(self, *arguments: str) -> list[str]:
        options = ["--no-psqlrc", "--no-password", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1"]
        return ["psql", *options, *arguments, self.conninfo]

    def environment(self, password: str | None = None) -> dict[str, str]:
        return os.environ | {"PGPASSWORD": password or self.password}

    def run_client(self, *command: str | Path, **variables: str) -> None:
        """Runs a program that finds the server through libpq's variables and exits with 0 if its checks pass."""
        address = {"PGHOST": "127.0.0.1", "PGPORT": str(self.port), "PGUSER": "admin", "PGDATABASE": "logmill"}
        subprocess.run(command, check=True, env=self.environment() | address | variables, timeout=TIMEOUT_SECONDS)

    def psql(self, *arguments: str, password: str | None = None) -> subprocess.CompletedProcess[str]:
        command, environment = self.psql_command(*arguments), self.environment(password)
        return subprocess.run(
            command, check=False, env=environment, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
        )


class PostgreSQL(Server):
    @property
    def conninfo(self) -> str:
        return f"{super().conninfo} password={self.password}"

    def reset(self) -> None:
        """Leaves an empty database `logmill`, and no role but `admin`."""
        with self.connect(dbname="postgres") as connection:
            connection.execute("DROP DATABASE IF EXISTS logmill WITH (FORCE)")
            for (role,) in connection.execute("SELECT rolname FROM pg_roles WHERE rolname !~ '^(pg_|admin$)'"):
                connection.execute(sql.SQL("DROP ROLE {}").format(sql.Identifier(role)))
            connection.execute("CREATE DATABASE logmill")


@dataclass
class Home:
    path: Path

    def command(self, *arguments: str | Path) -> list[str]:
        return [str(part) for part in (BINARY, "--home", self.path, *arguments)]

    def run(self, *arguments: str | Path) -> str:
        return subprocess.check_output(self.command(*arguments), text=True, timeout=TIMEOUT_SECONDS)

    def rows(self, query: str) -> list[tuple[object, ...]]:
        return [tuple(row.values()) for row in json.loads(self.run("sql", "--output", "json", query))]

    @contextmanager
    def serve(self, *arguments: str | Path) -> Iterator[Server]:
        command = self.command("serve", "--listen", "127.0.0.1:0", *arguments)
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout
                port = int(process.stdout.readline().rpartition(":")[2])
                metastore = None
                if "--metastore-listen" in arguments:
                    metastore = int(process.stdout.readline().rpartition(":")[2])
                psql_line = next(line for line in process.stdout if " psql " in line).strip()
                password = (self.path / "admin-password").read_text().strip()
                yield Server(process.pid, port, password, psql_line, metastore)
            finally:
                process.kill()


@pytest.fixture
def home(tmp_path: Path) -> Home:
    # The printed psql line has to quote this name for the shell.
    return Home(tmp_path / "Ada's home")


@pytest.fixture
def server(home: Home) -> Iterator[Server]:
    with home.serve() as server:
        yield server


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    with Home(tmp_path_factory.mktemp("shared") / "home").serve() as server:
        yield server


@pytest.fixture(scope="module")
def sample(shared_server: Server) -> Server:
    """`shared_server` with the objects of sample.sql, which a test leaves as it found them."""
    result = shared_server.psql("--file", str(Path(__file__).with_name("sample.sql")))
    assert result.returncode == 0, result.stderr
    return shared_server


@pytest.fixture
def notes(sample: Server) -> Iterator[Notes]:
    """Makes the table `notes` for one test to write to, and gives a function that reads its committed rows."""
    with sample.connect() as connection:
        connection.execute("CREATE TABLE notes (id integer, body text)")
        yield lambda: connection.execute("SELECT * FROM notes ORDER BY id").fetchall()
        connection.execute("DROP TABLE notes")


@pytest.fixture(scope="session")
def postgresql() -> Iterator[PostgreSQL]:
    """A new cluster on loopback, with logmill's names for the superuser and the database."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs = Path(initdb).resolve().parent
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    port, password = free_port(), secrets.token_hex()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program: str, *arguments: str) -> None:
            subprocess.run([programs / program, "--pgdata=data", *arguments], cwd=folder, user=user, check=True)

        Path(folder, "password").write_text(password)
        login = ["--username=admin", "--auth=scram-sha-256", "--pwfile=password"]
        run("initdb", *login, "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync")
        # Autovacuum would change the catalog's statistics at a moment of its own choosing.
        settings = "-c timezone=UTC -c autovacuum=off"
        run("pg_ctl", "start", "--log=log", f"--options=-h 127.0.0.1 -p {port} -k {folder} -F {settings}")
        try:
            pid = int(Path(folder, "data", "postmaster.pid").read_text().split()[0])
            server = PostgreSQL(pid, port, password, psql_line="")
            server.reset()
            yield server
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture(scope="module")
def empty_postgresql(postgresql: PostgreSQL) -> PostgreSQL:
    """`postgresql`, without what earlier modules left in it."""
    postgresql.reset()
    return postgresql


@pytest.fixture
def access_log(tmp_path: Path) -> Path:
    """3,000 requests over three days: a tenth are 404s, and line n has n bytes."""
    path = tmp_path / "access.log"
    with path.open("w") as log:
        for n in range(3000):
            time = f"{n % 3 + 1:02}/Mar/2026:{n % 24:02}:{n % 60:02}:00 +0000"
            status = 404 if n % 10 == 0 else 200
            log.write(f'192.0.2.{n % 250} - - [{time}] "GET /page/{n % 7} HTTP/1.1" {status} {n} "-" "curl/8.5"\n')
    return path
