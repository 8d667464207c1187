"""Roles, grants, schemas and passwords, as an administrator of several teams uses them."""

import secrets
import subprocess
from collections.abc import Iterator
from typing import Any

import pexpect
import psycopg
import pytest

from conftest import Home, Server
from test_terminal import enter, on_terminal

DENIED = "42501"


class Session(psycopg.Connection):
    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.execute(query).fetchall()

    def error(self, statement: str) -> psycopg.Error:
        with pytest.raises(psycopg.Error) as caught:
            self.execute(statement)
        return caught.value

    def denies(self, statement: str) -> bool:
        return self.error(statement).sqlstate == DENIED

    @property
    def role(self) -> str:
        return self.info.user

    @classmethod
    def of_admin(cls, server: Server) -> "Session":
        return cls.connect(server.conninfo, password=server.password, autocommit=True)

    def login(self, role: str, password: str = "pw") -> "Session":
        return self.connect(self.info.dsn, user=role, password=password, autocommit=True)

    def new_user(self) -> "Session":
        role = f"user_{secrets.token_hex(4)}"
        self.execute(f"CREATE USER {role} PASSWORD 'pw'")
        return self.login(role)


@pytest.fixture(scope="module")
def admin(shared_server: Server, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Session]:
    log = tmp_path_factory.mktemp("logs") / "secret.log"
    log.write_text('{"secret_card": "4111"}\n{"secret_card": "4222"}\nsecret reject\n')
    with Session.of_admin(shared_server) as admin:
        admin.execute(f"COPY INTO secrets FROM '{log}'")
        admin.execute("""
            CREATE VIEW secret_view AS SELECT * FROM secrets;
            CREATE ASSERTION secret_rule ON secrets CHECK ((SELECT count(*) FROM secrets) > 0);
            COMMENT ON TABLE secrets IS 'secret'; COMMENT ON COLUMN secrets.secret_card IS 'secret'""")
        yield admin


@pytest.fixture(scope="module")
def newcomer(admin: Session) -> Iterator[Session]:
    with admin.new_user() as newcomer:
        yield newcomer


@pytest.fixture
def user(admin: Session) -> Iterator[Session]:
    with admin.new_user() as user:
        yield user


FORBIDDEN = """\
SELECT count(*) FROM secrets
SELECT missing FROM secret_view
WITH unused AS (SELECT * FROM secrets) SELECT 1 WHERE EXISTS (SELECT FROM unused)
EXPLAIN SELECT * FROM secrets
COPY secrets TO STDOUT
COPY secrets FROM STDIN
DECLARE c CURSOR WITH HOLD FOR SELECT * FROM secrets
DESCRIBE secrets
DESCRIBE secret_view
SHOW PARTITIONS secrets
INSERT INTO secrets VALUES ('1')
DELETE FROM secrets
TRUNCATE secrets
VALIDATE TABLE secrets
OPTIMIZE TABLE secrets
VACUUM secrets
UNDO LOAD 1
CREATE ASSERTION never ON secrets CHECK (false)
DROP ASSERTION secret_rule ON secrets
ALTER TABLE secrets ADD COLUMN more text
ALTER TABLE secrets SET TBLPROPERTIES ('retention' = '1 day')
ALTER TABLE secrets OWNER TO current_user
COMMENT ON TABLE secrets IS NULL
COMMENT ON ROLE admin IS 'mine'
DROP TABLE secrets CASCADE
DROP VIEW secret_view
DROP SCHEMA public CASCADE
CREATE TABLE mine (n integer)
CREATE TABLE mine AS SELECT 1
CREATE OR REPLACE VIEW secret_view AS SELECT 1
CREATE SCHEMA mine
CREATE ROLE mine
DROP ROLE admin
ALTER ROLE admin PASSWORD 'mine'
ALTER ROLE admin SET search_path = mine
ALTER ROLE current_user SUPERUSER
GRANT admin TO current_user
GRANT SELECT ON secrets TO current_user
GRANT SELECT ON ALL TABLES IN SCHEMA public TO current_user
GRANT CREATE ON SCHEMA public TO current_user
ALTER DEFAULT PRIVILEGES FOR ROLE admin GRANT SELECT ON TABLES TO PUBLIC
REASSIGN OWNED BY admin TO current_user
SET ROLE admin
SELECT set_config('role', 'admin', false)
SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE usename = 'admin'
SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'admin'"""


@pytest.mark.parametrize("statement", FORBIDDEN.splitlines())
def test_a_new_role_can_do_nothing(newcomer: Session, statement: str) -> None:
    assert newcomer.denies(statement)


def test_no_catalog_table_tells_a_new_role_of_data_or_verifiers(admin: Session, newcomer: Session) -> None:
    names = newcomer.rows("SELECT nspname, relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace")
    assert {("system", "rejects"), ("pg_catalog", "pg_stat_activity"), ("information_schema", "columns")} < set(names)
    admin.execute("SELECT 'secret'")
    with admin.new_user() as user:
        for query in ["SHOW TABLES", *(f"SELECT * FROM {schema}.{name}" for schema, name in names)]:
            try:
                shown = repr(user.rows(query))
            except psycopg.errors.InsufficientPrivilege:
                continue
            assert "secret" not in shown and "SCRAM-SHA-256$" not in shown, query


def test_each_privilege_opens_only_its_own_statement(admin: Session, user: Session) -> None:
    admin.execute("CREATE TABLE each (n integer)")
    statements = {
        "SELECT": "SELECT * FROM each",
        "INSERT": "INSERT INTO each VALUES (1)",
        "DELETE": "DELETE FROM each",
        "TRUNCATE": "TRUNCATE each",
    }
    for privilege, allowed in statements.items():
        admin.execute(f"REVOKE ALL ON each FROM {user.role}; GRANT {privilege} ON each TO {user.role}")
        user.execute(allowed)
        assert all(user.denies(other) for other in {*statements.values(), "DELETE FROM each WHERE n = 1"} - {allowed})


def test_rejects_are_for_the_owner(admin: Session, user: Session) -> None:
    admin.execute(f"GRANT ALL ON secrets TO {user.role}")
    assert user.rows("SELECT rows_rejected FROM system.loads") == [(1,)]
    assert user.rows("SELECT raw FROM system.rejects") == []
    assert admin.rows("SELECT raw FROM system.rejects") == [("secret reject",)]


@pytest.mark.parametrize("value", ["secret_card", "(secret_card || 'x')::int::text"])
def test_an_assertion_does_not_quote_what_the_writer_may_not_read(admin: Session, user: Session, value: str) -> None:
    inbox, notices = f"inbox_{user.role}", []
    admin.execute(f"""
        CREATE TABLE {inbox} (n integer); GRANT INSERT ON {inbox} TO {user.role};
        CREATE ASSERTION fails ON {inbox} CHECK ((SELECT min({value}) FROM secrets) = '');
        CREATE ASSERTION warns ON {inbox} CHECK ((SELECT min(secret_card) FROM secrets) = '') ON VIOLATION WARN""")
    error = user.error(f"INSERT INTO {inbox} VALUES (1)")
    admin.execute(f"DROP ASSERTION fails ON {inbox}")
    user.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    user.execute(f"INSERT INTO {inbox} VALUES (1)")
    assert error.sqlstate == "23514" and notices
    assert "4111" not in f"{error} {notices} {user.rows('SELECT error FROM system.loads')}"


def test_a_revoke_reaches_an_open_transaction_and_a_prepared_statement(admin: Session, user: Session) -> None:
    admin.execute(f"GRANT SELECT ON secrets TO {user.role}")
    user.execute("PREPARE p AS SELECT count(*) FROM secrets; BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert user.rows("EXECUTE p") == [(2,)]
    admin.execute(f"REVOKE SELECT ON secrets FROM {user.role}")
    assert user.denies("EXECUTE p")


def test_memberships_are_inherited_and_set_role_narrows_them(admin: Session, user: Session) -> None:
    admin.execute(f"""
        CREATE ROLE readers; CREATE ROLE team IN ROLE readers; GRANT team TO {user.role};
        GRANT SELECT ON secrets TO readers; GRANT SELECT ON secret_view TO team""")
    assert admin.error("GRANT team TO readers").sqlstate == "0LP01"
    assert user.rows("SELECT count(*) FROM secrets, secret_view") == [(4,)]
    user.execute("SET ROLE readers")
    assert user.rows("SELECT current_user, session_user") == [("readers", user.role)]
    assert user.denies("SELECT * FROM secret_view")
    admin.execute(f"REVOKE team FROM {user.role}")
    assert user.denies("SELECT * FROM secrets")


def test_a_superuser_gives_up_its_rights_with_set_role(admin: Session, user: Session) -> None:
    admin.execute(f"CREATE ROLE plain; ALTER ROLE {user.role} SUPERUSER")
    user.execute("SET ROLE plain")
    assert user.denies("SELECT * FROM secrets") and user.denies("CREATE ROLE other")
    assert user.rows("SHOW is_superuser") == [("off",)]


def test_alter_role_governs_new_logins(admin: Session, user: Session) -> None:
    user.execute("ALTER ROLE current_user PASSWORD 'new'; ALTER ROLE current_user SET timezone = 'Asia/Tokyo'")
    with admin.login(user.role, "new") as second:
        assert second.rows("SHOW timezone") == [("Asia/Tokyo",)]
    for change, password, message in [
        ("LOGIN", "pw", "password authentication failed"),
        ("CONNECTION LIMIT 1", "new", "too many connections"),
        ("CONNECTION LIMIT -1 NOLOGIN", "new", "authentication failed|not permitted to log in"),
        ("LOGIN PASSWORD NULL", "new", "password authentication failed"),
    ]:
        admin.execute(f"ALTER ROLE {user.role} {change}")
        with pytest.raises(psycopg.OperationalError, match=message):
            admin.login(user.role, password)


def test_a_role_sees_and_stops_its_own_sessions(admin: Session, user: Session) -> None:
    with admin.login(user.role) as second:
        second.execute("SELECT 'mine'")
        pid = second.info.backend_pid
        assert user.rows(f"SELECT query FROM pg_stat_activity WHERE pid = {pid}") == [("SELECT 'mine'",)]
        assert user.rows("SELECT DISTINCT role FROM system.queries") == [(user.role,)]
        assert user.rows(f"SELECT pg_cancel_backend({pid})") == [(True,)]


def test_schemas_and_default_privileges(admin: Session, user: Session) -> None:
    with admin.new_user() as owner:
        admin.execute(f"CREATE SCHEMA AUTHORIZATION {owner.role}")
        owner.execute(f"""
            CREATE TABLE early AS SELECT 1 AS n; GRANT SELECT ON ALL TABLES IN SCHEMA {owner.role} TO {user.role};
            CREATE TABLE between_them (n integer);
            ALTER DEFAULT PRIVILEGES IN SCHEMA {owner.role} GRANT SELECT ON TABLES TO {user.role};
            CREATE VIEW late AS SELECT 2 AS n""")
        user.execute(f"SET search_path = {owner.role}")
        assert user.denies(f"SELECT * FROM {owner.role}.early")
        assert user.error("SELECT * FROM early").sqlstate == "42P01"
        owner.execute(f"GRANT USAGE ON SCHEMA {owner.role} TO {user.role}")
        assert user.rows("SELECT * FROM early, late") == [(1, 2)]
        assert user.denies("SELECT * FROM between_them") and user.denies("CREATE TABLE mine (n integer)")
        assert owner.denies("ALTER VIEW late OWNER TO admin")
        assert admin.rows("SELECT count(*) FROM pg_default_acl") == [(1,)]


def test_a_role_is_dropped_after_what_it_owns_is_handed_on(admin: Session, user: Session) -> None:
    admin.execute(f"CREATE ROLE heir; CREATE SCHEMA estate AUTHORIZATION {user.role}")
    user.execute("CREATE VIEW estate.v AS SELECT 1")
    assert admin.error(f"DROP ROLE {user.role}").sqlstate == "2BP01"
    admin.execute(f"REASSIGN OWNED BY {user.role} TO heir; DROP ROLE {user.role}")
    assert admin.rows("SELECT viewowner FROM pg_views WHERE schemaname = 'estate'") == [("heir",)]
    assert user.error("SELECT * FROM estate.v").sqlstate in ("57P01", DENIED)
    admin.execute("DROP OWNED BY heir; DROP ROLE heir")
    assert admin.rows("SELECT FROM pg_namespace WHERE nspname = 'estate'") == []


def test_drop_owned_leaves_memberships(admin: Session) -> None:
    admin.execute("CREATE ROLE club; CREATE ROLE member IN ROLE club; DROP OWNED BY member")
    assert admin.rows("SELECT pg_has_role('member', 'club', 'member')") == [(True,)]


@pytest.mark.parametrize(
    "statement",
    [
        "DROP OWNED BY {} CASCADE",
        "GRANT SELECT ON secrets TO GROUP {}",
        "REVOKE GRANT OPTION FOR SELECT ON secrets FROM {}",
        "GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO {}",
        "ALTER DEFAULT PRIVILEGES FOR ROLE {}, admin REVOKE SELECT ON TABLES FROM PUBLIC",
        "ALTER ROLE {} IN DATABASE logmill SET timezone = 'UTC'",
        "ALTER ROLE ALL RESET timezone",
        "CREATE ROLE {0}_group ROLE {0}",
    ],
)
def test_postgresql_forms_run_or_are_refused_as_unsupported(admin: Session, user: Session, statement: str) -> None:
    try:
        admin.execute(statement.format(user.role))
    except psycopg.Error as error:
        assert error.sqlstate == "0A000"


@pytest.mark.parametrize("opening", ["CREATE ROLE a", "CREATE USER b", "CREATE GROUP c", "ALTER ROLE missing"])
def test_a_password_is_not_shown_with_its_statement(admin: Session, shared_server: Server, opening: str) -> None:
    password = secrets.token_hex()
    with Session.of_admin(shared_server) as other:
        try:
            other.execute(f"{opening} PASSWORD '{password}'")
        except psycopg.errors.UndefinedObject as error:
            assert password not in str(error)
        for table in "system.queries", "pg_stat_activity":
            assert password not in repr(admin.rows(f"SELECT * FROM {table}"))


def test_the_shell_keeps_no_password(home: Home) -> None:
    with on_terminal(home, "sql") as shell:
        for opening in "ROLE a", "USER b", "GROUP c":
            enter(shell, "logmill=> ", f"CREATE {opening} PASSWORD 'hunter2';")
        enter(shell, "logmill=> ", "SELECT 1;")
        enter(shell, "logmill=> ", "\\q")
        shell.expect(pexpect.EOF)
    assert "hunter2" not in (home.path / "history").read_text()


def test_admins_new_password_is_kept_nowhere_and_survives_a_restart(home: Home, capfd: pytest.CaptureFixture) -> None:
    password = secrets.token_hex()
    with home.serve() as server, Session.of_admin(server) as admin:
        admin.execute(f"ALTER ROLE admin PASSWORD '{password}'")
        assert password not in str(admin.error(f"ALTER ROLE admin PASSWORD '{password}"))
    command = home.command("serve", "--listen", "127.0.0.1:0")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            server.port = int(process.stdout.readline().rpartition(":")[2])
            server.connect(password=password).close()
            with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
                server.connect()
        finally:
            process.kill()
        assert password not in process.stdout.read() + capfd.readouterr().err
    assert not [path for path in home.path.rglob("*") if path.is_file() and password.encode() in path.read_bytes()]
