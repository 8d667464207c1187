"""Pipelines on running servers: arrivals, kills, cancels, limits and privileges."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import boto3
import pytest
from botocore.config import Config

from conftest import TIMEOUT_SECONDS, Home, Server
from test_roles import Session
from test_s3 import records, seaweed

FIRST_DAY = "SCHEDULE EVERY 1 DAY STARTING '2026-03-01' UNTIL '2026-03-02'"
RUNS = "SELECT state, attempt FROM system.runs ORDER BY interval_start"
STATES = "SELECT state FROM system.runs ORDER BY interval_start"
NUMBERS = "SELECT n FROM t ORDER BY n"
# The run sleeps for as long as the table `pause` said when it began, with a row written and not yet published.
SLEEPER = "$$ INSERT INTO t VALUES ($start, 1); SELECT pg_sleep(seconds) FROM pause $$"


def eventually(read: Callable[[], object], expected: object = True) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while (found := read()) != expected and time.monotonic() < deadline:
        time.sleep(0.05)
    assert found == expected


def wait_for(session: Session, query: str, expected: list[tuple[Any, ...]]) -> None:
    eventually(lambda: session.rows(query), expected)


def wait_until_asleep(home: Home, session: Session) -> None:
    """The only other data file is that of `pause`."""
    wait_for(session, STATES, [("running",)])
    eventually(lambda: len(list(home.path.rglob("*.parquet"))), 2)


def assert_that_its_place_is_free(session: Session) -> None:
    """On a server with room for one run, another can work only if the sleeper has really stopped."""
    session.execute(f"CREATE PIPELINE next {FIRST_DAY} AS $$ INSERT INTO t VALUES ($start, 2) $$")
    wait_for(session, NUMBERS, [(2,)])


def create_tables(session: Session, pause: float = 0) -> None:
    session.execute("CREATE TABLE t (ts timestamptz, n bigint); CREATE TABLE pause (seconds double precision)")
    session.execute(f"INSERT INTO pause VALUES ({pause})")


def create_loader(session: Session, root: object) -> None:
    session.execute(f"""
        CREATE TABLE t (ts timestamptz, n bigint, text text);
        CREATE SOURCE raw LOCATION '{root}/{{yyyy}}/{{MM}}/{{dd}}' EVERY 1 DAY READY WHEN (FILE '_SUCCESS');
        CREATE PIPELINE load {FIRST_DAY} WAIT FOR raw AS $$ COPY INTO t FROM raw $$""")


@pytest.fixture
def admin(server: Server) -> Iterator[Session]:
    with Session.of_admin(server) as admin:
        yield admin


@pytest.fixture
def narrow(home: Home) -> Iterator[Session]:
    """On a server with room for one run."""
    with home.serve("--max-runs", "1") as server, Session.of_admin(server) as admin:
        yield admin


@pytest.fixture
def day(tmp_path: Path) -> Path:
    path = tmp_path / "logs/2026/03/01"
    path.mkdir(parents=True)
    (path / "a.log").write_bytes(records([1, 2]))
    return path


def test_a_run_starts_once_its_marker_appears(admin: Session, day: Path) -> None:
    create_loader(admin, day.parents[2])
    wait_for(admin, "SELECT state, missing LIKE '%_SUCCESS%' FROM system.runs", [("waiting", True)])
    assert admin.rows(NUMBERS) == []
    (day / "_SUCCESS").touch()
    wait_for(admin, RUNS, [("succeeded", 1)])
    assert admin.rows(NUMBERS) == [(1,), (2,)]


def test_a_late_file_is_appended(admin: Session, day: Path, tmp_path: Path) -> None:
    (day / "_SUCCESS").touch()
    create_loader(admin, day.parents[2])
    wait_for(admin, RUNS, [("succeeded", 1)])
    (tmp_path / "b.log").write_bytes(records([3]))
    (tmp_path / "b.log").rename(day / "b.log")
    wait_for(admin, RUNS, [("succeeded", 2)])
    assert admin.rows(NUMBERS) == [(1,), (2,), (3,)]
    assert admin.rows("SELECT rows_loaded FROM system.loads ORDER BY load_id") == [(2,), (1,)]


def test_a_killed_run_leaves_nothing_and_is_done_once_after_a_restart(home: Home) -> None:
    with home.serve() as server, Session.of_admin(server) as admin:
        create_tables(admin, pause=600)
        admin.execute(f"CREATE PIPELINE slow {FIRST_DAY} AS {SLEEPER}")
        wait_until_asleep(home, admin)
        assert admin.rows(NUMBERS) == []
        os.kill(server.pid, signal.SIGKILL)
    assert home.rows(NUMBERS) == []
    home.run("sql", "TRUNCATE pause")
    with home.serve() as server, Session.of_admin(server) as admin:
        wait_for(admin, RUNS, [("succeeded", 2)])
        assert admin.rows(NUMBERS) == [(1,)]


def test_two_servers_publish_each_interval_once(home: Home, admin: Session) -> None:
    with home.serve() as other, Session.of_admin(other) as second:
        create_tables(admin)
        admin.execute("""
            CREATE PIPELINE hourly SCHEDULE EVERY 1 HOUR STARTING '2026-03-01' UNTIL '2026-03-04'
            WITH (concurrency = 8) AS $$ INSERT INTO t VALUES ($start, 1) $$""")
        wait_for(second, "SELECT state, count(*) FROM system.runs GROUP BY state", [("succeeded", 72)])
        for session in admin, second:
            assert session.rows("SELECT count(*), count(DISTINCT ts) FROM t") == [(72, 72)]
        assert admin.rows("SELECT count(*) FROM system.run_attempts WHERE state = 'succeeded'") == [(72,)]


def test_cancel_stops_a_running_run(home: Home, narrow: Session) -> None:
    create_tables(narrow, pause=600)
    narrow.execute(f"CREATE PIPELINE slow {FIRST_DAY} AS {SLEEPER}")
    wait_until_asleep(home, narrow)
    narrow.execute("CANCEL PIPELINE slow FOR '2026-03-01'")
    wait_for(narrow, STATES, [("cancelled",)])
    assert_that_its_place_is_free(narrow)


@pytest.mark.parametrize("option", ["timeout", "run_timeout"])
def test_a_run_that_takes_too_long_is_stopped(narrow: Session, option: str) -> None:
    create_tables(narrow, pause=600)
    narrow.execute(f"CREATE PIPELINE slow {FIRST_DAY} WITH ({option} = '1 second') AS {SLEEPER}")
    wait_for(narrow, STATES, [("timed_out",)])
    assert_that_its_place_is_free(narrow)


def test_concurrency_is_kept_across_servers(home: Home, admin: Session) -> None:
    with home.serve():
        admin.execute("""
            CREATE PIPELINE slow SCHEDULE EVERY 1 DAY STARTING '2026-03-01' UNTIL '2026-03-09' WITH (concurrency = 2)
            AS $$ SELECT pg_sleep(CASE WHEN $start < '2026-03-03' THEN 600 ELSE 0.2 END) $$""")
        wait_for(admin, "SELECT count(*) FROM system.runs WHERE state = 'running'", [(2,)])
        admin.execute("CANCEL PIPELINE slow FROM '2026-03-01' TO '2026-03-03'")
        wait_for(admin, STATES, [("cancelled",)] * 2 + [("succeeded",)] * 6)
    spans = admin.rows("SELECT started_at, finished_at FROM system.run_attempts")
    assert max(sum(start <= moment < end for start, end in spans) for moment, _ in spans) == 2


def test_a_pipeline_has_its_owners_privileges(admin: Session) -> None:
    rerun = "RERUN PIPELINE copy FOR '2026-03-01'"
    with admin.new_user() as owner, admin.new_user() as other:
        admin.execute(f"""
            CREATE TABLE salaries (n bigint); INSERT INTO salaries VALUES (7);
            GRANT SELECT ON salaries TO {owner.role}; GRANT CREATE ON SCHEMA public TO {owner.role}""")
        owner.execute("CREATE TABLE t (ts timestamptz, n bigint)")
        owner.execute(f"CREATE PIPELINE copy {FIRST_DAY} AS $$ INSERT INTO t SELECT $start, n FROM salaries $$")
        wait_for(owner, STATES, [("succeeded",)])
        admin.execute(f"REVOKE SELECT ON salaries FROM {owner.role}")
        # A superuser's request lends it no rights.
        admin.execute(rerun)
        wait_for(owner, STATES, [("failed",)])
        [(error,)] = owner.rows("SELECT error FROM system.runs")
        assert "permission denied" in error and "salaries" in error
        assert owner.rows(NUMBERS) == [(7,)]

        for table in "runs", "run_attempts", "queries", "changes", "notifications":
            assert other.rows(f"SELECT error FROM system.{table} WHERE error IS NOT NULL") == []
        assert other.denies(rerun)
        assert other.denies("CANCEL PIPELINE copy FOR '2026-03-01'")

        admin.execute(f"GRANT SELECT ON salaries TO {owner.role}")
        owner.execute(rerun)
        wait_for(owner, STATES, [("succeeded",)])
        assert owner.rows(NUMBERS) == [(7,)]


def test_a_source_on_s3(home: Home, monkeypatch: pytest.MonkeyPatch) -> None:
    with seaweed.running() as s3:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in s3.environment().items():
            monkeypatch.setenv(name, value)
        keys = {"aws_access_key_id": s3.key, "aws_secret_access_key": s3.secret, "region_name": "us-east-1"}
        config = Config(proxies={}, request_checksum_calculation="when_required")
        client = boto3.client("s3", endpoint_url=s3.endpoint, config=config, **keys)

        def put(name: str, body: bytes) -> None:
            client.put_object(Bucket=seaweed.BUCKET, Key=f"web/2026/03/01/{name}", Body=body)

        put("a.log", records([1, 2]))
        with home.serve() as server, Session.of_admin(server) as admin:
            create_loader(admin, f"s3://{seaweed.BUCKET}/web")
            wait_for(admin, "SELECT state, missing LIKE '%_SUCCESS%' FROM system.runs", [("waiting", True)])
            put("_SUCCESS", b"")
            wait_for(admin, RUNS, [("succeeded", 1)])
            assert admin.rows(NUMBERS) == [(1,), (2,)]
            put("b.log", records([3]))
            wait_for(admin, RUNS, [("succeeded", 2)])
            assert admin.rows(NUMBERS) == [(1,), (2,), (3,)]
