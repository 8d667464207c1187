"""The real psql."""

import subprocess
import time
from pathlib import Path

from conftest import TIMEOUT_SECONDS, Server
from sample import ENDLESS_QUERY


def test_the_printed_line_works_when_pasted(server: Server) -> None:
    pasted = f"{server.psql_line} --no-psqlrc -Atc 'SELECT 6 * 7'"
    assert subprocess.check_output(["sh", "-c", pasted], cwd="/", text=True, timeout=TIMEOUT_SECONDS) == "42\n"


def test_a_wrong_password_is_refused(server: Server) -> None:
    result = server.psql("-c", "SELECT 1", password="wrong")
    assert result.returncode == 2
    assert 'password authentication failed for user "admin"' in result.stderr


def test_loading_and_querying(server: Server, access_log: Path) -> None:
    load = server.psql("-c", f"COPY INTO access FROM '{access_log}'")
    assert load.stdout == "COPY 3000\n", load.stderr
    assert "NOTICE:" in load.stderr

    totals = "SELECT count(*), sum(bytes), count(*) FILTER (WHERE status = 404), min(ts) FROM access"
    assert server.psql("-c", totals).stdout == "3000|4498500|300|2026-03-01 00:00:00+00\n"
    days = server.psql("-c", "SELECT dt, count(*) FROM access GROUP BY dt ORDER BY dt").stdout
    assert days == "2026-03-01|1000\n2026-03-02|1000\n2026-03-03|1000\n"


def test_an_error_has_its_sqlstate(server: Server) -> None:
    result = server.psql("--set=VERBOSITY=verbose", "-c", "SELECT * FROM missing")
    assert result.returncode == 1
    assert "42P01" in result.stderr


def test_a_large_result_passes_through_a_small_server(server: Server) -> None:
    def peak_bytes() -> int:
        status = Path(f"/proc/{server.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    def stream(rows: int) -> int:
        sql = f"SELECT repeat('x', 499) FROM generate_series(1, {rows})"
        command = server.psql_command("-c", sql)
        with subprocess.Popen(command, env=server.environment(), stdout=subprocess.PIPE) as psql:
            assert psql.stdout
            return sum(map(len, iter(lambda: psql.stdout.read(1 << 20), b"")))

    assert stream(100_000) == 50_000_000
    before = peak_bytes()
    assert stream(1_000_000) == 500_000_000
    assert peak_bytes() - before < 150_000_000


def test_a_query_ends_when_its_client_is_killed(server: Server) -> None:
    def busy() -> bool:
        def ticks() -> int:
            return sum(map(int, Path(f"/proc/{server.pid}/stat").read_text().split()[13:15]))

        before = ticks()
        time.sleep(0.5)
        return ticks() - before > 5

    with subprocess.Popen(server.psql_command("-c", ENDLESS_QUERY), env=server.environment()) as psql:
        try:
            assert any(busy() and busy() for _ in range(60))
        finally:
            psql.kill()
    assert any(not busy() for _ in range(60))
