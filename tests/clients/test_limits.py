"""Work that is too much waits, spills or fails clearly, and the server goes on."""

import os
import signal
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
from psycopg import Connection, errors

from conftest import Home, Server
from test_transactions import append, check_home, column, ids, wait_until

ENDLESS = "SELECT count(*) FROM t, generate_series(1, 1000000000000) n WHERE n + id < 0"
ENDLESS_INSERT = "INSERT INTO t SELECT n FROM generate_series(1, 1000000000000) n WHERE n < 9000 OR n % 2 = 2"
WIDE = "(SELECT n, n || repeat('x', 1000) AS s FROM generate_series(1, 50000) n) rows"
WIDE_JOIN = f"SELECT count(*) FROM {WIDE} JOIN {WIDE}2 USING (s)"
# A statement that ignores its timeout ends the test, by way of the server, after this long.
PATIENCE_SECONDS = 15


@pytest.fixture
def small(home: Home) -> Iterator[Server]:
    with home.serve("--memory-limit", "32MB", "--max-queries", "1", "--max-connections", "4") as server:
        with server.connect() as connection:
            connection.execute("CREATE TABLE t AS SELECT n::bigint AS id FROM generate_series(1, 3) n")
        yield server


@pytest.fixture
def threads() -> Iterator[ThreadPoolExecutor]:
    """It does not wait for its threads, which end when their server does."""
    yield (threads := ThreadPoolExecutor())
    threads.shutdown(wait=False)


def wait_for(observer: Connection, pid: int, state: str) -> None:
    wait_until(observer, f"EXISTS (SELECT FROM pg_stat_activity WHERE pid = {pid} AND {state})")


def doubling(first: str, level: str, last: str) -> str:
    levels = "".join(f", t{n + 1} AS ({level.format(t=f't{n}')})" for n in range(40))
    return f"WITH t0 AS ({first}){levels} SELECT {last} FROM t40"


def test_sorts_and_groups_spill_and_a_join_that_cannot_says_so(small: Server) -> None:
    with small.connect() as connection:
        with pytest.raises(errors.OutOfMemory, match="--memory-limit"):
            connection.execute(WIDE_JOIN)
        ordered = column(connection, f"SELECT n FROM {WIDE} ORDER BY s")
        assert ordered == sorted(range(1, 50001), key=lambda n: f"{n}x")
        groups = f"SELECT count(*), sum(n) FROM (SELECT max(n) AS n FROM {WIDE} GROUP BY s) groups"
        assert connection.execute(groups).fetchone() == (50000, sum(ordered))


def test_the_groups_of_a_table_spill_and_the_cache_gives_way(small: Server) -> None:
    with small.connect() as connection:
        connection.execute("CREATE TABLE ids AS SELECT n, md5((n / 2)::text) AS id FROM generate_series(0, 999999) n")

        def is_cached() -> bool:
            plan = connection.execute("EXPLAIN ANALYZE SELECT sum(n) FROM ids WHERE n < 1000").fetchall()[0][1]
            return " cache_misses=0," in plan

        assert [is_cached(), is_cached()] == [False, True]
        groups = "SELECT count(*), sum(n), max(n) FROM (SELECT count(*) AS n FROM ids GROUP BY id) groups"
        # Threads that spill at the same moment must not wait for each other.
        connection.execute(f"SET statement_timeout = '{4 * PATIENCE_SECONDS}s'")
        for _ in range(3):
            assert connection.execute(groups).fetchone() == (500000, 1000000, 2)
        is_cached()
        with pytest.raises(errors.OutOfMemory):
            connection.execute(WIDE_JOIN)
        assert not is_cached()


def test_queries_wait_their_turn(small: Server, threads: ThreadPoolExecutor) -> None:
    observer, *sessions = [small.connect() for _ in range(4)]
    pids, futures = [session.info.backend_pid for session in sessions], []
    futures.append(threads.submit(sessions[0].execute, "SELECT pg_sleep(1000) FROM t"))
    wait_for(observer, pids[0], "state = 'active'")
    observer.execute("SET statement_timeout = 200")
    with pytest.raises(errors.QueryCanceled):
        while True:
            ids(observer)
    observer.execute("RESET statement_timeout")
    for session, pid in zip(sessions[1:], pids[1:], strict=True):
        futures.append(threads.submit(ids, session))
        wait_for(observer, pid, "wait_event = 'max-queries'")
    for at in (1, 0):
        assert column(observer, f"SELECT pg_cancel_backend({pids[at]})") == [True]
        assert isinstance(futures[at].exception(PATIENCE_SECONDS), errors.QueryCanceled)
    assert futures[2].result(PATIENCE_SECONDS) == [1, 2, 3]


def test_an_idle_cursor_and_a_stalled_client_hold_nobody_up(small: Server, threads: ThreadPoolExecutor) -> None:
    many = "SELECT id, n FROM t, generate_series(1, 1000000000000) n"
    idle, stalled, other = [small.connect() for _ in range(3)]
    idle.execute(f"BEGIN; DECLARE c CURSOR FOR {many}; FETCH 1 c")
    stalled.pgconn.send_query(many.encode())
    wait_for(other, stalled.info.backend_pid, "state = 'active'")
    assert threads.submit(ids, other).result(PATIENCE_SECONDS) == [1, 2, 3]


def test_connections_are_limited_and_a_few_are_kept_for_superusers(small: Server) -> None:
    held = [small.connect() for _ in range(4)]
    held[0].execute("CREATE ROLE ada LOGIN PASSWORD 'lovelace'")
    with pytest.raises(psycopg.OperationalError, match="--max-connections"):
        small.connect(user="ada", password="lovelace")
    with small.connect() as admin:
        held.pop().close()
        held.pop().close()
        wait_until(admin, "(SELECT count(*) = 3 FROM pg_stat_activity)")
        small.connect(user="ada", password="lovelace").close()


def test_statements_that_are_too_large_are_refused(small: Server) -> None:
    statements = [
        "SELECT " + "+".join("1" * 50000),
        "SELECT " + "(" * 5000 + "1" + ")" * 5000,
        "SELECT FROM " + "(SELECT FROM " * 300 + "t" + ") t" * 300,
        " UNION ALL ".join(["SELECT 1"] * 5000),
        f"SELECT '{'x' * (17 << 20)}'",
        "SELECT repeat('x', 2000000000)",
        doubling("SELECT 1 AS x", "SELECT x FROM {t} UNION ALL SELECT x FROM {t}", "count(*)"),
        "CREATE VIEW v0 AS SELECT id FROM t;"
        + "".join(f"CREATE VIEW v{n + 1} AS SELECT a.id FROM v{n} a, v{n} b;" for n in range(40))
        + "SELECT FROM v40",
    ]
    with small.connect() as connection:
        for statement in statements:
            with pytest.raises((errors.ProgramLimitExceeded, errors.StatementTooComplex)):
                connection.execute(statement)
        assert ids(connection) == [1, 2, 3]


SLOW = {
    "sleep": "SELECT pg_sleep(1000)",
    "scan": ENDLESS,
    "insert": ENDLESS_INSERT,
    "copy": f"COPY ({ENDLESS}) TO STDOUT",
    "correlated": "SELECT (SELECT count(*) FROM generate_series(id, 1000000000000) n WHERE n % 2 = 2) FROM t",
    "cross join": "SELECT count(*) FROM w a, w b, w c WHERE a.n + b.n + c.n < 0",
    "series as a column": "SELECT count(*) FROM (SELECT generate_series(1, 100000000000)) n",
    "nested nullif": "SELECT " + "nullif(" * 40 + "id" + ", 1)" * 40 + ", pg_sleep(1000) FROM t",
    "nested coalesce": "SELECT " + "coalesce(" * 40 + "id" + ", 1)" * 40 + ", pg_sleep(1000) FROM t",
    "doubling sum": doubling("SELECT id AS x FROM t", "SELECT x + x AS x FROM {t}", "max(x), pg_sleep(1000)"),
    "deep JSON": "SELECT (repeat('[', 300000) || repeat(']', 300000))::jsonb",
}


@pytest.mark.parametrize("name", SLOW)
def test_slow_work_times_out_or_is_refused(small: Server, threads: ThreadPoolExecutor, name: str) -> None:
    connection = small.connect()
    connection.execute("CREATE TABLE w AS SELECT n FROM generate_series(1, 10000) n; SET statement_timeout = 200")

    def run() -> object:
        if name != "copy":
            return connection.execute(SLOW[name])
        with connection.cursor().copy(SLOW[name]) as copy:
            return list(copy)

    error = threads.submit(run).exception(PATIENCE_SECONDS)
    assert getattr(error, "sqlstate", error) in {"57014", "54000", "54001", "0A000"}
    connection.execute("RESET statement_timeout")
    assert ids(connection) == [1, 2, 3]


def test_loads_that_time_out_publish_nothing(small: Server, home: Home, tmp_path: Path) -> None:
    append(log := tmp_path / "t.log", 4)
    with small.connect() as connection, small.connect() as observer:
        connection.execute("SET statement_timeout = 100")
        with pytest.raises(errors.QueryCanceled), connection.cursor().copy("COPY t FROM STDIN") as copy:
            copy.write("4\n")
            wait_until(observer, "EXISTS (SELECT FROM system.loads WHERE state = 'failed')")
        observer.execute("BEGIN; TRUNCATE t")
        with pytest.raises(errors.QueryCanceled):
            connection.execute(f"COPY INTO t FROM '{log}'")
        observer.execute("ROLLBACK")
        assert ids(observer) == [1, 2, 3]
        check_home(observer, home)


def test_an_idle_transaction_is_ended(small: Server) -> None:
    with small.connect() as observer:
        idle = small.connect()
        idle.execute("SET idle_in_transaction_session_timeout = 50; BEGIN; TRUNCATE t")
        observer.execute("INSERT INTO t VALUES (4)")
        assert ids(observer) == [1, 2, 3, 4]
        with pytest.raises(errors.IdleInTransactionSessionTimeout):
            idle.execute("COMMIT")


@pytest.mark.parametrize("ending", ["disconnect", "pg_terminate_backend"])
def test_work_ends_with_its_session(small: Server, home: Home, ending: str) -> None:
    with small.connect() as observer:
        for work in [ENDLESS, ENDLESS_INSERT, "COPY t FROM STDIN"]:
            connection = small.connect()
            pid = connection.info.backend_pid
            connection.execute("BEGIN; TRUNCATE t; INSERT INTO t VALUES (4)")
            connection.pgconn.send_query(work.encode())
            wait_for(observer, pid, "state = 'active'")
            if ending == "disconnect":
                with socket.socket(fileno=os.dup(connection.fileno())) as link:
                    link.shutdown(socket.SHUT_RDWR)
            else:
                assert column(observer, f"SELECT pg_terminate_backend({pid})") == [True]
            wait_until(observer, f"NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = {pid})")
            connection.close()
        assert ids(observer) == [1, 2, 3]
        check_home(observer, home)


def test_the_history_of_queries_is_bounded(small: Server) -> None:
    with small.connect() as connection:
        connection.execute("RESET ALL;" * 5100 + f"SELECT '{'é' * 5000}'")
        history = "SELECT count(*), max(octet_length(query)) FROM system.queries"
        assert connection.execute(history).fetchone() == (5000, 2048)


def test_sigterm_tells_the_clients_and_publishes_nothing(
    small: Server, home: Home, threads: ThreadPoolExecutor
) -> None:
    idle, *busy = [small.connect() for _ in range(4)]
    idle.execute("BEGIN; TRUNCATE t")
    futures = []
    for session, work in zip(busy, [ENDLESS, ENDLESS_INSERT, "INSERT INTO t VALUES (4)"], strict=True):
        pid = session.info.backend_pid
        futures.append(threads.submit(session.execute, work))
        wait_for(idle, pid, "state = 'active'")
    os.kill(small.pid, signal.SIGTERM)
    ended = os.waitid(os.P_PID, small.pid, os.WEXITED | os.WNOWAIT)
    assert (ended.si_code, ended.si_status) == (os.CLD_EXITED, 0)
    # The last insert waits for the idle session's lock, and so may get it as that session ends.
    *stopped, waiter = [future.exception() for future in futures]
    assert all(isinstance(error, errors.AdminShutdown) for error in stopped)
    with pytest.raises(errors.AdminShutdown):
        idle.execute("COMMIT")
    with home.serve() as server, server.connect() as connection:
        assert ids(connection) == ([1, 2, 3] if waiter else [1, 2, 3, 4])
        check_home(connection, home)
