"""A fresh home for each test, and a server on it."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

BINARY = Path(os.environ["LOGMILL_BINARY"]).resolve()
TIMEOUT_SECONDS = 120

# The caller's settings could point a client at some other server.
for name in [name for name in os.environ if name.startswith(("PG", "LOGMILL_"))]:
    del os.environ[name]


@dataclass
class Server:
    pid: int
    port: int
    password: str
    psql_line: str

    @property
    def conninfo(self) -> str:
        return f"host=127.0.0.1 port={self.port} user=admin dbname=logmill"

    def psql_command(self, *arguments: str) -> list[str]:
        options = ["--no-psqlrc", "--no-password", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1"]
        return ["psql", *options, *arguments, self.conninfo]

    def environment(self, password: str | None = None) -> dict[str, str]:
        return os.environ | {"PGPASSWORD": password or self.password}

    def psql(self, *arguments: str, password: str | None = None) -> subprocess.CompletedProcess[str]:
        command, environment = self.psql_command(*arguments), self.environment(password)
        return subprocess.run(
            command, check=False, env=environment, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
        )


@dataclass
class Home:
    path: Path

    def command(self, *arguments: str | Path) -> list[str]:
        return [str(part) for part in (BINARY, "--home", self.path, *arguments)]

    def run(self, *arguments: str | Path) -> str:
        return subprocess.check_output(self.command(*arguments), text=True, timeout=TIMEOUT_SECONDS)

    def rows(self, sql: str) -> list[tuple[object, ...]]:
        return [tuple(row.values()) for row in json.loads(self.run("sql", "--output", "json", sql))]

    @contextmanager
    def serve(self) -> Iterator[Server]:
        command = self.command("serve", "--listen", "127.0.0.1:0")
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout
                port = int(process.stdout.readline().rpartition(":")[2])
                psql_line = next(line for line in process.stdout if " psql " in line).strip()
                yield Server(process.pid, port, (self.path / "admin-password").read_text().strip(), psql_line)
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
