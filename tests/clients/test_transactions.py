"""No line is lost or doubled, whatever transactions do and however they overlap."""

import os
import random
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import duckdb
import psycopg
import pytest
from psycopg import Connection, errors

from conftest import TIMEOUT_SECONDS, Home, Server


def column(connection: Connection, query: str) -> list:
    return [row[0] for row in connection.execute(query)]


def ids(connection: Connection, table: str = "t") -> list[int]:
    return column(connection, f"SELECT id FROM {table} ORDER BY id")


def wait_until(connection: Connection, condition: str) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while column(connection, f"SELECT {condition}") != [True]:
        assert time.monotonic() < deadline, condition
        time.sleep(0.01)


def append(path: Path, *lines: int) -> None:
    with path.open("a") as log:
        log.writelines(f'{{"id": {line}}}\n' for line in lines)


def check_home(connection: Connection, home: Home) -> None:
    """Each table's folder holds its live rows and no others, and nothing is left half done."""
    warehouse = home.path / "warehouse"
    wait_until(connection, "(SELECT count(*) = 0 FROM system.loads WHERE state = 'running')")
    tables = column(connection, "SELECT table_name FROM system.tables")
    assert {file.parts[-3] for file in warehouse.glob("public/*/*/*")} <= set(tables)
    for table in tables:
        assert all(passed for _, passed, _ in connection.execute(f"VALIDATE TABLE {table}"))
        files = [str(file) for file in warehouse.glob(f"public/{table}/*/*")]
        read = "SELECT id FROM read_parquet(?, union_by_name = true) ORDER BY id"
        stored = duckdb.execute(read, [files]).fetchall() if files else []
        assert [int(row[0]) for row in stored] == ids(connection, table)
    assert list(warehouse.glob("_staging/**/*.parquet")) == []


@dataclass
class Story:
    """Two sessions and an observer. `t` has 1 and 2 from `log`, which `load` loads, and `u` is empty."""

    a: Connection
    b: Connection
    observer: Connection
    log: Path
    threads: ThreadPoolExecutor

    @property
    def load(self) -> str:
        return f"COPY INTO t FROM '{self.log}'"

    def run(self, connection: Connection, statements: str) -> None:
        first = column(self.observer, "SELECT min(_load) FROM t")[0]
        connection.execute(statements.format(load=self.load, first=first))

    def blocked(self, connection: Connection, statement: str) -> Future:
        waiting = f"pid = {connection.info.backend_pid} AND wait_event_type = 'Lock'"
        future = self.threads.submit(connection.execute, statement)
        wait_until(self.observer, f"EXISTS (SELECT FROM pg_stat_activity WHERE {waiting})")
        return future


@pytest.fixture(scope="module")
def served(tmp_path_factory: pytest.TempPathFactory) -> Iterator[tuple[Home, list[Connection]]]:
    home = Home(tmp_path_factory.mktemp("transactions") / "home")
    with home.serve() as server, server.connect() as a, server.connect() as b, server.connect() as observer:
        yield home, [a, b, observer]


@pytest.fixture
def story(served: tuple[Home, list[Connection]], tmp_path: Path) -> Iterator[Story]:
    home, (a, b, observer) = served
    with ThreadPoolExecutor() as threads:
        story = Story(a, b, observer, tmp_path / "t.log", threads)
        append(story.log, 1, 2)
        observer.execute(f"DROP TABLE IF EXISTS t, u, v; CREATE TABLE u (id bigint); {story.load}")
        yield story
        for session in (a, b):
            session.execute("ROLLBACK; RESET ALL; CLOSE ALL")
    check_home(observer, home)


# With 3 added to the log, what each leaves in `t`.
CHANGES = {
    "INSERT INTO t VALUES (3)": [1, 2, 3],
    "INSERT INTO t SELECT id + 2 FROM t": [1, 2, 3, 4],
    "{load}; {load}": [1, 2, 3],
    "DELETE FROM t WHERE id = 1; {load}": [2, 3],
    "TRUNCATE t": [],
    "TRUNCATE t; {load}": [1, 2, 3],
    "UNDO LOAD {first}": [],
    "{load}; UNDO LOAD {first}": [3],
    "{load}; OPTIMIZE t": [1, 2, 3],
    "INSERT INTO t VALUES (3); ALTER TABLE t ADD note text; INSERT INTO t VALUES (4, 'x')": [1, 2, 3, 4],
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_its_own_until_it_commits(story: Story, change: str) -> None:
    a, b = story.a, story.b
    append(story.log, 3)
    story.run(a, f"BEGIN; SAVEPOINT s; {change}")
    assert (ids(a), ids(b)) == (CHANGES[change], [1, 2])
    a.execute("ROLLBACK TO s")
    assert ids(a) == [1, 2]
    b.execute("BEGIN; SELECT FROM u")
    story.run(a, f"{change}; COMMIT")
    assert (ids(a), ids(b)) == (CHANGES[change], [1, 2])


def test_a_table_is_replaced_at_once(story: Story) -> None:
    append(story.log, 3)
    story.a.execute(f"BEGIN; INSERT INTO t VALUES (9); DROP TABLE t; {story.load}")
    assert (ids(story.a), ids(story.b)) == ([1, 2, 3], [1, 2])
    story.a.execute("COMMIT")
    assert ids(story.b) == [1, 2, 3]


def test_one_snapshot_covers_all_tables(story: Story) -> None:
    story.a.execute("BEGIN; SELECT 1")
    story.b.execute("DELETE FROM t WHERE id = 1; INSERT INTO u VALUES (1); ALTER TABLE t ALTER id TYPE numeric(20)")
    story.b.execute("VACUUM")
    assert (ids(story.a), ids(story.a, "u")) == ([1, 2], [])


@pytest.mark.parametrize("first_read", ["SELECT 1", "SELECT id FROM t"])
def test_a_snapshot_that_was_vacuumed_away_is_an_error(story: Story, first_read: str) -> None:
    story.a.execute(f"BEGIN; {first_read}")
    story.b.execute("DELETE FROM t WHERE id = 1")
    story.b.execute("VACUUM t RETAIN 0 HOURS")
    with pytest.raises(errors.SerializationFailure):
        ids(story.a)


@pytest.mark.parametrize("write", ["INSERT INTO t VALUES (3)", "{load}", "ALTER TABLE t ADD note text"])
def test_a_write_does_not_move_the_snapshot(story: Story, write: str) -> None:
    story.a.execute("BEGIN; SELECT FROM t")
    story.b.execute("INSERT INTO t VALUES (9)")
    story.run(story.a, write)
    if write.startswith("INSERT"):
        story.a.execute("DELETE FROM t WHERE id > 2")
    else:
        with pytest.raises(errors.SerializationFailure):
            story.a.execute("DELETE FROM t WHERE id > 2")
    story.a.execute("COMMIT")
    assert ids(story.b) == [1, 2, 9]


def test_read_committed_sees_others_after_its_own_insert(story: Story) -> None:
    story.a.execute("BEGIN ISOLATION LEVEL READ COMMITTED; INSERT INTO t VALUES (3); SELECT FROM t")
    story.b.execute("INSERT INTO t VALUES (4)")
    assert ids(story.a) == [1, 2, 3, 4]


def test_two_loads_of_one_file_take_turns(story: Story) -> None:
    append(story.log, 3)
    for end, expected in [("ROLLBACK", "COPY 1"), ("COMMIT", "COPY 0")]:
        story.a.execute(f"BEGIN; {story.load}")
        second = story.blocked(story.b, story.load)
        story.a.execute(end)
        assert second.result().statusmessage == expected
    assert ids(story.a) == [1, 2, 3]


def test_rollback_to_a_savepoint_takes_back_everything(story: Story) -> None:
    a = story.a
    state = """SELECT (SELECT count(*) FROM system.rejects), (SELECT sum(bytes_loaded) FROM system.sources),
        (SELECT count(*) FROM system.loads WHERE state = 'succeeded'), current_setting('TimeZone'), to_regclass('v')"""
    before = a.execute(state).fetchone()
    story.log.write_text(story.log.read_text() + 'bad\n{"id": 3}\n')
    a.execute(f"BEGIN; SAVEPOINT s; {story.load}; SET TimeZone = 'Asia/Tokyo'; CREATE TABLE v AS SELECT id FROM t")
    with a.cursor().copy("COPY v FROM STDIN") as copy:
        copy.write("4\n")
    assert ids(a, "v") == [1, 2, 3, 4]
    assert all(then != now for then, now in zip(before, a.execute(state).fetchone(), strict=True))
    with pytest.raises(errors.DivisionByZero):
        a.execute("SELECT 1 / 0")
    a.execute("ROLLBACK TO s; COMMIT")
    assert a.execute(state).fetchone() == before
    assert a.execute(story.load).rowcount == 1


def test_rollback_to_a_savepoint_closes_later_cursors(story: Story) -> None:
    story.a.execute("BEGIN; SAVEPOINT s; INSERT INTO u VALUES (1); DECLARE c CURSOR FOR SELECT id FROM u")
    story.a.execute("ROLLBACK TO s")
    with pytest.raises(errors.InvalidCursorName):
        story.a.execute("FETCH ALL c")


def test_rollback_to_a_savepoint_frees_later_locks(story: Story) -> None:
    story.a.execute("BEGIN; SAVEPOINT s; TRUNCATE t; ROLLBACK TO s")
    story.b.execute("SET lock_timeout = 1; INSERT INTO t VALUES (3)")
    assert ids(story.b) == [1, 2, 3]


def test_a_cursor_keeps_the_rows_it_was_declared_with(story: Story) -> None:
    story.a.execute("BEGIN; INSERT INTO t VALUES (3); DECLARE c CURSOR WITH HOLD FOR SELECT id FROM t ORDER BY id")
    story.a.execute("DELETE FROM t WHERE id > 1; COMMIT")
    assert column(story.a, "FETCH ALL c") == [1, 2, 3]


@pytest.mark.parametrize(
    ("mine", "theirs", "expected"),
    [
        ("INSERT INTO t VALUES (3)", "INSERT INTO t VALUES (4)", [1, 2, 3, 4]),
        ("INSERT INTO t VALUES (3)", "TRUNCATE t", [3]),
        ("INSERT INTO t VALUES (3)", "ALTER TABLE t ADD note text", [1, 2, 3]),
        ("DELETE FROM t WHERE id > 1", "{load}", [1, 5]),
    ],
)
def test_writes_that_do_not_clash_both_commit(story: Story, mine: str, theirs: str, expected: list[int]) -> None:
    append(story.log, 5)
    story.run(story.a, f"BEGIN; {mine}")
    story.run(story.b, f"BEGIN; {theirs}; COMMIT")
    story.a.execute("COMMIT")
    assert ids(story.b) == expected


@pytest.mark.parametrize(
    ("mine", "theirs", "expected"),
    [
        ("DELETE FROM t WHERE id = 1", "DELETE FROM t WHERE id = 1", [2]),
        ("DELETE FROM t WHERE id = 1", "UNDO LOAD {first}", []),
        ("DELETE FROM t WHERE id = 1", "TRUNCATE t; {load}", [1, 2]),
        ("INSERT INTO t VALUES (3)", "ALTER TABLE t ALTER id TYPE numeric(20)", [1, 2]),
        ("INSERT INTO t VALUES (3)", "DROP TABLE t; {load}", [1, 2]),
    ],
)
def test_a_conflict_publishes_nothing_in_any_table(story: Story, mine: str, theirs: str, expected: list[int]) -> None:
    story.run(story.a, f"BEGIN; INSERT INTO u VALUES (1); {mine}")
    story.run(story.b, theirs)
    with pytest.raises(errors.SerializationFailure):
        story.a.execute("COMMIT")
    assert (ids(story.a), ids(story.a, "u")) == (expected, [])


@pytest.mark.parametrize("growth", ["\n", '\n{"id": 4}\n'])
def test_a_deleted_last_line_stays_deleted_when_its_file_grows(story: Story, growth: str) -> None:
    story.log.write_text(story.log.read_text() + '{"id": 3}')
    story.b.execute(story.load)
    story.a.execute("BEGIN; DELETE FROM t WHERE id = 3")
    story.log.write_text(story.log.read_text() + growth)
    story.b.execute(story.load)
    try:
        story.a.execute("COMMIT")
    except errors.SerializationFailure:
        story.a.execute("DELETE FROM t WHERE id = 3")
    append(story.log, 5)
    story.b.execute(story.load)
    assert ids(story.b) == ([1, 2, 4, 5] if "4" in growth else [1, 2, 5])


def test_assertions_are_checked_again_at_commit(story: Story) -> None:
    story.a.execute("BEGIN; INSERT INTO u VALUES (3); INSERT INTO t VALUES (3)")
    story.b.execute("CREATE ASSERTION once ON t CHECK ((SELECT count(*) = count(DISTINCT id) FROM t))")
    story.b.execute("INSERT INTO t VALUES (3)")
    with pytest.raises(errors.CheckViolation, match="once"):
        story.a.execute("COMMIT")
    assert (ids(story.a), ids(story.a, "u")) == ([1, 2, 3], [])


def test_rows_that_a_delete_keeps_are_not_staged_at_commit(story: Story) -> None:
    story.a.execute("CREATE ASSERTION large ON t CHECK ((SELECT count(*) FROM staged WHERE id < 5) = 0)")
    story.a.execute("BEGIN; DELETE FROM t WHERE id = 1")
    story.b.execute("INSERT INTO t VALUES (5)")
    try:
        story.a.execute("COMMIT")
    finally:
        # VALIDATE TABLE takes every stored row as staged.
        story.b.execute("DROP ASSERTION large")
    assert ids(story.a) == [2, 5]


def test_lock_timeout_ends_a_wait(story: Story) -> None:
    story.a.execute("BEGIN; TRUNCATE t")
    story.b.execute("SET lock_timeout = 20")
    for statement in [story.load, "INSERT INTO t VALUES (3)", "DELETE FROM t WHERE id = 1", "DROP TABLE t"]:
        with pytest.raises(errors.LockNotAvailable):
            story.b.execute(statement)


def test_a_deadlock_fails_one_side(story: Story) -> None:
    story.a.execute("BEGIN; TRUNCATE t")
    story.b.execute("BEGIN; TRUNCATE u; INSERT INTO u VALUES (1)")
    survivor = story.blocked(story.a, "TRUNCATE u; COMMIT")
    with pytest.raises(errors.DeadlockDetected):
        story.b.execute("TRUNCATE t")
    survivor.result()
    assert (ids(story.a), ids(story.a, "u")) == ([], [])


def test_a_read_only_transaction_changes_nothing(story: Story) -> None:
    for change in [*CHANGES, "COPY t FROM STDIN", "CREATE TABLE v AS SELECT 1", "DROP TABLE t"]:
        with pytest.raises(errors.ReadOnlySqlTransaction):
            story.run(story.a, f"ROLLBACK; BEGIN READ ONLY; {change}")
    with pytest.raises(errors.ActiveSqlTransaction):
        story.a.execute("ROLLBACK; BEGIN READ ONLY; SELECT FROM t; SET TRANSACTION READ WRITE")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("INSERT INTO u VALUES (1); TRUNCATE t; SELECT 1 / 0", []),
        ("INSERT INTO u VALUES (1); COMMIT; INSERT INTO u VALUES (2); SELECT 1 / 0", [1]),
        ("INSERT INTO u VALUES (1); BEGIN; INSERT INTO u VALUES (2); ROLLBACK; SELECT 1 / 0", []),
        ("INSERT INTO u VALUES (1); VACUUM; SELECT 1 / 0", []),
    ],
)
def test_statements_in_one_message_fail_together(story: Story, message: str, expected: list[int]) -> None:
    with pytest.raises(psycopg.Error):
        story.a.execute(message)
    assert (ids(story.b), ids(story.b, "u")) == ([1, 2], expected)


def test_a_killed_server_forgets_its_open_transactions(home: Home, tmp_path: Path) -> None:
    append(log := tmp_path / "t.log", 1, 2)
    load = f"COPY INTO t FROM '{log}'"
    with home.serve() as server:
        connection = server.connect()
        connection.execute(load)
        append(log, 3)
        connection.execute(f"BEGIN; DELETE FROM t WHERE id = 1; {load}; CREATE TABLE u AS SELECT id FROM t")
        os.kill(server.pid, signal.SIGKILL)
        connection.close()
    with home.serve() as server, server.connect() as connection:
        assert connection.execute(load).rowcount == 1
        assert (ids(connection), column(connection, "SELECT to_regclass('u')")) == ([1, 2, 3], [None])
        check_home(connection, home)


def test_the_command_line_says_that_it_did_not_commit(home: Home) -> None:
    command = home.command("sql", "CREATE TABLE t (id int); COMMIT; BEGIN; INSERT INTO t VALUES (1)")
    result = subprocess.run(command, check=False, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert "COMMIT" in result.stderr
    assert home.rows("SELECT id FROM t") == []


@dataclass
class Model:
    """What a session should see: the rows of its snapshot, less and plus its own."""

    connection: Connection
    snapshot: frozenset[tuple[str, int]] = frozenset()
    # The rows added, deleted and read from logs: now, and before that at each savepoint.
    drafts: list[tuple[set, set, set]] = field(default_factory=list)
    locks: set[str] = field(default_factory=set)

    def rows(self, base: frozenset) -> frozenset:
        added, deleted, _ = self.drafts[-1]
        return (base | added) - deleted


@pytest.mark.parametrize("seed", [4])
def test_random_transactions_match_a_model(server: Server, home: Home, tmp_path: Path, seed: int) -> None:
    chance, numbers = random.Random(seed), count()
    committed, written, loaded = frozenset(), set(), set()

    def of(table: str, rows: set | frozenset) -> set:
        return {row for row in rows if row[0] == table}

    def step(session: Model, table: str, run: Callable[[str], psycopg.Cursor], others: set[str]) -> None:
        nonlocal committed
        if not session.drafts:
            run("BEGIN; SELECT 1")
            session.snapshot, session.drafts = committed, [(set(), set(), set())]
        added, deleted, read = session.drafts[-1]
        # A write that takes the lock builds on the latest state, so it is tried only where that is the snapshot.
        may_lock = table not in others and of(table, committed) == of(table, session.snapshot)
        action = chance.choice(["insert", "load", "commit"] * 2 + ["delete", "optimize", "save", "back", "rollback"])
        if action == "insert":
            run(f"INSERT INTO {table} VALUES ({(number := next(numbers))})")
            added.add((table, number))
        elif action == "load" and may_lock:
            append(log := tmp_path / table, number := next(numbers))
            written.add((table, number))
            session.locks.add(table)
            new = of(table, written) - loaded - read
            assert run(f"COPY INTO {table} FROM '{log}'").rowcount == len(new)
            added |= new
            read |= new
        elif action == "delete":
            rest = chance.randrange(5)
            gone = {row for row in of(table, session.rows(session.snapshot)) if row[1] % 5 == rest}
            assert run(f"DELETE FROM {table} WHERE id % 5 = {rest}").rowcount == len(gone)
            deleted |= gone
        elif action == "optimize" and may_lock:
            session.locks.add(table)
            run(f"OPTIMIZE {table}")
        elif action == "save":
            run(f"SAVEPOINT s{len(session.drafts)}")
            session.drafts.append((set(added), set(deleted), set(read)))
        elif action == "back" and len(session.drafts) > 1:
            kept = chance.randrange(1, len(session.drafts))
            run(f"ROLLBACK TO s{kept}")
            session.drafts[kept:] = [tuple(map(set, session.drafts[kept - 1]))]
        elif action == "rollback" or (action == "commit" and not others):
            run(action)
            if action == "commit":
                committed = session.rows(committed)
                loaded.update(read)
            session.drafts, session.locks = [], set()
            return
        # Inserts that no read follows stay in memory, which is another path.
        if chance.random() < 0.6:
            assert ids(session.connection, table) == sorted(n for _, n in of(table, session.rows(session.snapshot)))

    with ExitStack() as stack:
        sessions = [Model(stack.enter_context(server.connect())) for _ in range(3)]
        sessions[0].connection.execute("CREATE TABLE t (id bigint); CREATE TABLE u (id bigint)")
        for _ in range(30):
            session = chance.choice(sessions)
            others = {table for other in sessions if other is not session for table in other.locks}
            try:
                for _ in range(4):
                    step(session, chance.choice("tu"), session.connection.execute, others)
            except errors.SerializationFailure:
                session.connection.execute("ROLLBACK")
                session.drafts, session.locks = [], set()
        for session in sessions:
            session.connection.execute("ROLLBACK")
        connection = sessions[0].connection
        assert [(table, n) for table in "tu" for n in ids(connection, table)] == sorted(committed)
        assert loaded
        check_home(connection, home)
