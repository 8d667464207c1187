"""Views: whose rights they use, what they hide, and what happens when their tables change."""

import secrets
from collections.abc import Iterator
from pathlib import Path

import psycopg
import pytest

from conftest import Server
from test_roles import Session


@pytest.fixture(scope="module")
def admin(shared_server: Server) -> Iterator[Session]:
    with Session.of_admin(shared_server) as admin:
        admin.execute(r"""
            CREATE TABLE events AS SELECT * FROM (VALUES ('web', '1', 1), ('pay', 'hidden(\', 0)) AS v(team, value, n);
            CREATE TABLE teams AS SELECT 'web' AS name""")
        yield admin


@pytest.fixture(scope="module")
def reader(admin: Session) -> Iterator[Session]:
    with admin.new_user() as reader:
        yield reader


@pytest.fixture
def owner(admin: Session) -> Iterator[Session]:
    """A role with a schema of its own."""
    with admin.new_user() as owner:
        admin.execute(f"CREATE SCHEMA AUTHORIZATION {owner.role}")
        yield owner


def share(admin: Session, reader: Session, query: str) -> str:
    name = f"view_{secrets.token_hex(4)}"
    admin.execute(f"CREATE VIEW {name} AS {query}; GRANT SELECT ON {name} TO {reader.role}")
    return name


ONLY_WEB = [
    "WHERE team = 'web'",
    "WHERE lower(team) LIKE '%eb%'",
    "WHERE team IN (SELECT name FROM teams)",
    "JOIN teams ON name = team",
]


@pytest.mark.parametrize("only_web", ONLY_WEB)
def test_a_readers_condition_never_meets_a_hidden_row(admin: Session, reader: Session, only_web: str) -> None:
    view = share(admin, reader, f"SELECT value, n FROM events {only_web}")
    for condition in "value::int = 1", "1 / n = 1", "'1' ~ value", "'1' LIKE value", "value::jsonb IS NOT NULL":
        assert reader.rows(f"SELECT * FROM {view} WHERE {condition}") == [("1", 1)]
    assert reader.rows(f"SELECT n FROM {view} JOIN generate_series(1, 2) AS s ON s = value::int") == [(1,)]
    assert "events" not in repr(reader.rows(f"EXPLAIN ANALYZE SELECT * FROM {view}"))
    assert reader.error(f"SELECT _extra FROM {view}").sqlstate == "42703"


@pytest.mark.parametrize("only_web", ONLY_WEB)
def test_a_views_own_cast_never_meets_a_hidden_row(admin: Session, reader: Session, only_web: str) -> None:
    view = share(admin, reader, f"SELECT value::int AS number FROM events {only_web}")
    assert reader.rows(f"SELECT * FROM {view}") == [(1,)]
    assert reader.rows(f"SELECT * FROM {view} WHERE number = 1") == [(1,)]


def test_a_view_reads_with_its_owners_present_rights(admin: Session, owner: Session, reader: Session) -> None:
    admin.execute(f"GRANT SELECT ON events TO {owner.role}")
    owner.execute(f"GRANT USAGE ON SCHEMA {owner.role} TO {reader.role}")
    view = f"{owner.role}.{share(owner, reader, 'SELECT count(*), current_user FROM events')}"
    assert reader.rows(f"SELECT * FROM {view}") == [(2, reader.role)]
    assert reader.denies("SELECT * FROM events") and reader.denies(f"DROP VIEW {view}")
    admin.execute(f"REVOKE SELECT ON events FROM {owner.role}")
    assert reader.denies(f"SELECT * FROM {view}")


def test_or_replace_keeps_grants_and_columns(admin: Session, reader: Session) -> None:
    view = share(admin, reader, "SELECT 1 AS a")
    admin.execute(f"CREATE OR REPLACE VIEW {view} AS SELECT 2 AS a, 3 AS b")
    for columns in "2 AS a", "2 AS a, 3 AS c", "2 AS a, 'x' AS b":
        assert admin.error(f"CREATE OR REPLACE VIEW {view} AS SELECT {columns}").sqlstate == "42P16"
    assert admin.error(f"CREATE OR REPLACE VIEW {view} AS SELECT * FROM {view}").sqlstate == "42P17"
    assert reader.rows(f"SELECT * FROM {view}") == [(2, 3)]


def test_a_view_keeps_its_table_whatever_takes_the_name(admin: Session, owner: Session) -> None:
    admin.execute(f"GRANT SELECT ON teams TO {owner.role}")
    owner.execute("CREATE VIEW v AS SELECT * FROM teams; CREATE VIEW teams AS SELECT 'mine' AS name")
    assert owner.rows("SELECT * FROM v, teams") == [("web", "mine")]


def test_dependents_hold_a_table_until_cascade(owner: Session) -> None:
    owner.execute("CREATE TABLE t (a int, b int); CREATE VIEW v AS SELECT a FROM t; CREATE VIEW w AS SELECT * FROM v")
    for statement in "DROP TABLE t", "DROP VIEW v", "ALTER TABLE t DROP COLUMN a", f"DROP SCHEMA {owner.role}":
        assert owner.error(statement).sqlstate == "2BP01"
    assert owner.error("DROP TABLE v").sqlstate == "42809"
    owner.execute("ALTER TABLE t DROP COLUMN b; DROP TABLE t CASCADE")
    assert owner.rows("SHOW TABLES") == []


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM listed",
        "SELECT value FROM events WHERE EXISTS (SELECT FROM listed WHERE name = team)",
        "SELECT value FROM events JOIN listed ON name = team",
        "SELECT count(*) FROM events NATURAL JOIN listed",
        "SELECT DISTINCT * FROM listed",
        "SELECT * FROM listed UNION ALL SELECT 'all'",
        "SELECT upper(name) AS team, count(*) FROM listed GROUP BY team",
    ],
)
def test_a_load_that_adds_a_column_leaves_a_view_its_meaning(admin: Session, tmp_path: Path, query: str) -> None:
    log, schema = tmp_path / "new.log", f"schema_{secrets.token_hex(4)}"
    log.write_text('{"name": "web", "team": "web"}\n')
    admin.execute(f"""
        CREATE SCHEMA {schema}; SET search_path = {schema}, public;
        CREATE TABLE listed AS SELECT 'web' AS name; CREATE VIEW v AS {query}""")
    admin.execute(f"COPY INTO listed FROM '{log}'")
    admin.execute("RESET search_path")
    expected = admin.rows(f"WITH listed AS (SELECT name FROM {schema}.listed) {query}")
    assert sorted(admin.rows(f"SELECT * FROM {schema}.v")) == sorted(expected)


def test_create_table_as_is_a_copy_that_its_maker_owns(admin: Session, owner: Session, reader: Session) -> None:
    assert owner.denies("CREATE TABLE copied AS SELECT * FROM events")
    admin.execute(f"GRANT SELECT ON events TO {owner.role}")
    assert owner.execute("CREATE TABLE copied (who) AS SELECT team, n FROM events").rowcount == 2
    owner.execute("CREATE TABLE empty AS TABLE events WITH NO DATA")
    assert owner.error("CREATE TABLE failed AS SELECT 1 / n FROM events").sqlstate == "22012"
    admin.execute(f"REVOKE SELECT ON events FROM {owner.role}")
    assert owner.rows("SELECT who FROM copied ORDER BY n") == [("pay",), ("web",)]
    assert owner.rows("SHOW TABLES") == [(f"{owner.role}.copied",), (f"{owner.role}.empty",)]
    assert reader.denies(f"SELECT * FROM {owner.role}.copied")


def test_comments_follow_their_objects(owner: Session) -> None:
    owner.execute("""
        CREATE TABLE t (a int); CREATE VIEW v AS SELECT 1 AS a;
        COMMENT ON COLUMN t.a IS 'column'; COMMENT ON VIEW v IS 'view';
        ALTER TABLE t RENAME COLUMN a TO b; CREATE OR REPLACE VIEW v AS SELECT 2 AS a""")
    comments = "SELECT col_description('t'::regclass, 1), obj_description('v'::regclass, 'pg_class')"
    assert owner.rows(comments) == [("column", "view")]
    with pytest.raises(psycopg.errors.WrongObjectType):
        owner.execute("COMMENT ON VIEW t IS 'not a view'")
