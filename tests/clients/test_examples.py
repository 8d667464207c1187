"""Runs the files in examples/ on generated logs."""

import json
import subprocess
from pathlib import Path

import duckdb
import pytest

from conftest import TIMEOUT_SECONDS, Home

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
FIRST, SECOND = "2026-03-01", "2026-03-02"


@pytest.fixture(autouse=True)
def _in_the_logs_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def deliver(path: str, records: list[dict[str, object]], *, is_complete: bool = True) -> None:
    file = Path(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    if is_complete:
        file.with_name("_SUCCESS").touch()


def events(day: str, host: str | None, count: int) -> list[dict[str, object]]:
    """Two thirds of them are of the types that the example loads."""
    types = ["request", "query", "debug"]
    return [{"ts": f"{day}T{n % 24:02}:30:00Z", "type": types[n % 3], "host": host, "ms": n} for n in range(count)]


def clicks(customer: str, count: int) -> list[dict[str, object]]:
    return [{"ts": f"{FIRST}T10:00:{n:02}Z", "customer": customer} for n in range(count)]


def charge(**counts: int) -> None:
    lines = [f"{FIRST}T00:00:00Z,{customer},{count},{25 * count}\n" for customer, count in counts.items()]
    Path("charges").mkdir(exist_ok=True)
    Path(f"charges/{FIRST}.csv").write_text("ts,customer,clicks,cents\n" + "".join(lines))


def loaded(home: Home) -> list[tuple[object, ...]]:
    return home.rows("SELECT dc, dt::text, count(*) FROM events GROUP BY dc, dt ORDER BY dc, dt")


def state(home: Home, pipeline: str) -> list[tuple[object, ...]]:
    return home.rows(
        f"SELECT state, attempt FROM system.runs WHERE pipeline = '{pipeline}' AND interval_start = '{FIRST}'"
    )


def alerts(home: Home) -> list[tuple[object, ...]]:
    return home.rows("SELECT channel, pipeline, event, state FROM system.notifications ORDER BY notification_id")


def test_data_centres_wait_load_and_catch_up(home: Home) -> None:
    home.run("sql", "-f", EXAMPLES / "data-centres/pipelines.sql")
    deliver(f"logs/east/{FIRST}/a.log", events(FIRST, "e1", 300))
    deliver(f"logs/east/{SECOND}/a.log", events(SECOND, "e1", 150))
    deliver(f"logs/west/{FIRST}/a.log", events(FIRST, "w1", 60), is_complete=False)
    home.run("run", "--strict")
    assert loaded(home) == [("east", FIRST, 200), ("east", SECOND, 100)]
    assert state(home, "daily.west") == [("waiting", 0)]

    Path(f"logs/west/{FIRST}/_SUCCESS").touch()
    deliver(f"logs/east/{FIRST}/late.log", events(FIRST, "e2", 30))
    home.run("run", "--strict")
    everything = [("east", FIRST, 220), ("east", SECOND, 100), ("west", FIRST, 40)]
    assert loaded(home) == everything
    assert home.rows("SELECT DISTINCT type FROM events ORDER BY type") == [("query",), ("request",)]
    files = str(home.path / "warehouse/public/events/*/*.parquet")
    assert duckdb.execute("SELECT DISTINCT compression FROM parquet_metadata(?)", [files]).fetchall() == [("GZIP",)]

    home.run("sql", "-f", EXAMPLES / "data-centres/pipelines.sql")
    assert home.run("run", "--strict") == ""

    home.run("sql", f"RERUN PIPELINE daily.east FOR '{FIRST}'")
    home.run("run", "--strict")
    assert state(home, "daily.east") == [("succeeded", 3)]
    assert loaded(home) == everything
    assert alerts(home) == []


def test_a_data_centre_that_fails_its_check_publishes_nothing(home: Home) -> None:
    home.run("sql", "-f", EXAMPLES / "data-centres/pipelines.sql")
    deliver(f"logs/east/{FIRST}/a.log", events(FIRST, "e1", 30))
    deliver(f"logs/west/{FIRST}/a.log", events(FIRST, "w1", 30) + events(FIRST, None, 3))
    result = subprocess.run(
        home.command("run", "--strict"), check=False, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )
    assert result.returncode == 1
    assert 'assertion "has_hosts" failed' in result.stderr
    assert loaded(home) == [("east", FIRST, 20)]
    assert alerts(home) == [("operations", "daily.west", "FAILED", "pending")]

    deliver(f"logs/west/{FIRST}/a.log", events(FIRST, "w1", 33))
    [(rerun,)] = home.rows("SELECT rerun FROM system.notifications")
    home.run("sql", str(rerun))
    home.run("run", "--strict")
    assert loaded(home) == [("east", FIRST, 20), ("west", FIRST, 22)]
    assert alerts(home)[1:] == [("operations", "daily.west", "RECOVERED", "pending")]


def test_billing_publishes_revenue_only_when_the_counts_agree(home: Home) -> None:
    revenue = "SELECT customer, clicked, billed, cents FROM revenue ORDER BY customer"
    home.run("sql", "-f", EXAMPLES / "billing/pipelines.sql")
    deliver(f"clicks/{FIRST}/a.log", clicks("a", 10) + clicks("b", 4))
    charge(a=10, b=6)
    home.run("run")
    assert state(home, "billing.reconcile") == [("failed", 1)]
    assert home.rows(revenue) == []
    assert alerts(home) == [("finance", "billing.reconcile", "FAILED", "pending")]
    [(detail,)] = home.rows("SELECT detail FROM system.notifications")
    assert "counts_agree" in str(detail)

    deliver(f"clicks/{FIRST}/late.log", clicks("b", 2))
    home.run("run", "--strict")
    assert home.rows(revenue) == [("a", 10, 10, 250), ("b", 6, 6, 150)]
    assert alerts(home)[1:] == [("finance", "billing.reconcile", "RECOVERED", "pending")]

    deliver(f"clicks/{FIRST}/later.log", clicks("c", 1))
    charge(a=10, b=6, c=1)
    home.run("run", "--strict")
    corrected = [("a", 10, 10, 250), ("b", 6, 6, 150), ("c", 1, 1, 25)]
    assert home.rows(revenue) == corrected

    assert home.rows(f"RERUN BUNDLE billing FOR '{FIRST}'")[0][1] == 3
    home.run("run", "--strict")
    assert home.rows(revenue) == corrected


def test_the_billing_test_passes_and_leaves_nothing(home: Home) -> None:
    home.run("sql", "-f", EXAMPLES / "billing/pipelines.sql")
    report = json.loads(home.run("sql", "--output", "json", "-f", EXAMPLES / "billing/test.sql"))
    assert [(row["check"], row["passed"]) for row in report] == [("write revenue", True), ("expect revenue", True)]
    assert home.rows("SELECT count(*) FROM revenue") == [(0,)]
