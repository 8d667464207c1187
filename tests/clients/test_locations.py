"""Grants on the server's folders, and the ways out of one that must stay shut."""

from collections.abc import Iterator
from pathlib import Path

import psycopg
import pytest

from conftest import Home, Server
from test_roles import DENIED, Session

READS = ["COPY INTO t FROM '{}'", "EXPLAIN COPY INTO t FROM '{}'", "COPY t FROM '{}'"]


@pytest.fixture(scope="module")
def served(tmp_path_factory: pytest.TempPathFactory) -> Iterator[tuple[Home, Server]]:
    home = Home(tmp_path_factory.mktemp("locations") / "home")
    with home.serve() as server:
        yield home, server


@pytest.fixture(scope="module")
def admin(served: tuple[Home, Server]) -> Iterator[Session]:
    with Session.of_admin(served[1]) as admin:
        yield admin


@pytest.fixture
def logs(tmp_path: Path) -> Path:
    for name in "web/a.log", "web/old/b.log", "web2/c.log", "pay/secret.log", "out/d.log":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"line of {name}\n")
    for folder in "web", "out":
        (tmp_path / folder / "folder_link").symlink_to(tmp_path / "pay")
        (tmp_path / folder / "file_link").symlink_to(tmp_path / "pay/secret.log")
    return tmp_path


@pytest.fixture
def user(admin: Session, logs: Path) -> Iterator[Session]:
    """It may read `web` and write `out`, and has a table `t`."""
    with admin.new_user() as user:
        admin.execute(f"""
            CREATE SCHEMA AUTHORIZATION {user.role};
            GRANT READ ON LOCATION '{logs}/web/' TO {user.role}; GRANT WRITE ON LOCATION '{logs}/out' TO {user.role}""")
        user.execute("CREATE TABLE t (message text)")
        yield user


def test_a_granted_folder_is_open_until_the_revoke(admin: Session, user: Session, logs: Path) -> None:
    for read in READS:
        user.execute(read.format(logs / "web/a.log"))
    user.execute(f"COPY INTO t FROM '{logs}/web/o*/*.log'")
    user.execute(f"COPY (SELECT count(*) FROM t) TO '{logs}/out/count'")
    assert (logs / "out/count").read_text() == "3\n"
    admin.execute(f"REVOKE ALL ON LOCATION '{logs}/web', '{logs}/out' FROM {user.role}")
    assert all(user.denies(read.format(logs / "web/a.log")) for read in READS)
    assert user.denies(f"COPY t TO '{logs}/out/count'")


def test_no_read_leaves_the_folder(user: Session, logs: Path) -> None:
    paths = "pay/secret.log pay/missing web2/c.log out/d.log web/../pay/secret.log web/missing/../../pay/secret.log"
    for path in [*paths.split(), "web/file_link", "web/folder_link/secret.log", "web/folder_link/missing", "web*/*"]:
        for read in READS:
            assert user.denies(read.format(logs / path)), (read, path)
    for path in "web", "web/*", "web/*/../../pay/*":
        assert user.denies(f"COPY INTO t FROM '{logs / path}'"), path
    assert user.rows("SELECT * FROM t") == []
    user.execute(f"COPY INTO t FROM '{logs}/web/**/*.log'")
    assert user.rows("SELECT message FROM t ORDER BY 1") == [("line of web/a.log",), ("line of web/old/b.log",)]


@pytest.mark.parametrize("folder", [".*/pay", "folder_*"])
def test_a_glob_tells_nothing_of_the_names_outside(user: Session, logs: Path, folder: str) -> None:
    there, missing = (user.error(f"COPY INTO t FROM '{logs}/web/{folder}/{name}'") for name in ("s*", "x*"))
    assert "secret.log" not in str(there)
    assert there.sqlstate == missing.sqlstate


def test_no_write_leaves_the_folder(user: Session, logs: Path) -> None:
    for path in "pay/new", "web/new", "out", "out2", "out/../pay/new", "out/folder_link/new", "out/file_link":
        assert user.denies(f"COPY t TO '{logs / path}'"), path
    assert [path.read_text() for path in (logs / "pay").iterdir()] == ["line of pay/secret.log\n"]


def test_a_location_opens_no_table_and_is_not_passed_on(admin: Session, user: Session, logs: Path) -> None:
    admin.execute("CREATE TABLE public.others (message text)")
    for read in READS:
        assert user.denies(read.replace(" t ", " others ").format(logs / "web/a.log"))
    assert user.denies(f"COPY others TO '{logs}/out/new'")
    assert user.denies(f"COPY INTO public.new FROM '{logs}/web/a.log'")
    assert user.denies(f"GRANT READ ON LOCATION '{logs}/web' TO PUBLIC")
    admin.execute(f"GRANT INSERT ON others TO {user.role}")
    assert user.denies(f"COPY INTO others FROM '{logs}/web/a.log' OVERWRITE")


def test_no_grant_opens_the_home(admin: Session, user: Session, served: tuple[Home, Server]) -> None:
    home = served[0].path
    admin.execute(f"GRANT ALL ON LOCATION '{home.parent}' TO {user.role}")
    assert all(user.denies(read.format(home / "admin-password")) for read in READS)
    assert all(role.denies(f"COPY (SELECT 1) TO '{home}/admin-password'") for role in (user, admin))


def test_a_grant_on_a_link_stays_where_the_link_led(admin: Session, user: Session, logs: Path) -> None:
    link = logs / "current"
    link.symlink_to(logs / "web2")
    admin.execute(f"GRANT READ ON LOCATION '{link}' TO {user.role}")
    link.unlink()
    link.symlink_to(logs / "pay")
    assert user.denies(f"COPY t FROM '{link}/secret.log'")
    assert user.execute(f"COPY t FROM '{logs}/web2/c.log'").rowcount == 1


def test_a_revoke_that_leaves_the_folder_open_says_so(admin: Session, user: Session, logs: Path) -> None:
    notices: list[str | None] = []
    admin.add_notice_handler(lambda notice: notices.append(notice.severity))
    admin.execute(f"REVOKE READ ON LOCATION '{logs}/web/old' FROM {user.role}")
    assert notices == ["WARNING"]


def test_a_grant_is_revoked_as_it_was_written_after_its_folder_is_gone(
    admin: Session, user: Session, logs: Path
) -> None:
    (logs / "web").rename(logs / "away")
    admin.execute(f"REVOKE READ ON LOCATION '{logs}/web/' FROM {user.role}")
    (logs / "away").rename(logs / "web")
    assert user.denies(f"COPY t FROM '{logs}/web/a.log'")


def test_validate_reads_no_source_after_the_revoke(admin: Session, user: Session, logs: Path) -> None:
    user.execute(f"COPY INTO t FROM '{logs}/web/a.log'")
    admin.execute(f"REVOKE READ ON LOCATION '{logs}/web' FROM {user.role}")
    try:
        assert ("sources", True) not in [row[:2] for row in user.rows("VALIDATE TABLE t")]
    except psycopg.Error as error:
        assert error.sqlstate == DENIED
