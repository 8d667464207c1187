"""psql's backslash commands, variables and tab completion."""

import csv
import io
import re
from pathlib import Path

import pexpect
import pytest

from conftest import TIMEOUT_SECONDS, Notes, Server
from sample import COLUMNS


def output(server: Server, *commands: str) -> str:
    result = server.psql(*(f"--command={command}" for command in commands))
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def listing(server: Server, command: str, *columns: str) -> list[tuple[str, ...]]:
    rows = csv.DictReader(io.StringIO(output(server, r"\set QUIET on", r"\pset format csv", r"\t off", command)))
    return [tuple(row[column] for column in columns) for row in rows]


def on_terminal(server: Server, folder: Path) -> pexpect.spawn:
    environment = server.environment() | {"TERM": "xterm", "HOME": str(folder), "PSQL_HISTORY": str(folder / "history")}
    arguments = ["--no-psqlrc", "--no-align", "--pset=pager=off", server.conninfo]
    psql = pexpect.spawn("psql", arguments, env=environment, encoding="utf-8", timeout=TIMEOUT_SECONDS)
    psql.expect_exact("logmill=# ")
    return psql


def test_databases_schemas_and_roles(sample: Server) -> None:
    assert ("logmill", "admin", "UTF8") in listing(sample, r"\l", "Name", "Owner", "Encoding")
    assert listing(sample, r"\dn", "Name") == [("lookup",), ("public",), ("system",)]
    roles = dict(listing(sample, r"\du", "Role name", "Attributes"))
    assert list(roles) == ["admin", "reader"]
    assert roles["admin"].startswith("Superuser") and roles["reader"] == ""


def test_relations(sample: Server) -> None:
    hits, errors = ("public", "hits", "table", "admin"), ("public", "errors", "view", "admin")
    expected = {
        r"\d": [errors, hits],
        r"\dt": [hits],
        r"\dv": [errors],
        r"\dt lookup.s*": [("lookup", "statuses", "table", "admin")],
    }
    for command, rows in expected.items():
        assert listing(sample, command, "Schema", "Name", "Type", "Owner") == rows, command
    [(description, size)] = listing(sample, r"\dt+", "Description", "Size")
    assert description == "Requests to the site"
    assert re.fullmatch(r"[1-9]\d* (bytes|kB)", size)


def test_a_table(sample: Server) -> None:
    columns = listing(sample, r"\d hits", "Column", "Type", "Nullable", "Default")
    assert columns == [(*column, "", "") for column in COLUMNS.items()]
    comments = dict(listing(sample, r"\d+ hits", "Column", "Description"))
    assert comments == dict.fromkeys(COLUMNS, "") | {"status": "HTTP status"}


def test_a_view(sample: Server) -> None:
    assert listing(sample, r"\d errors", "Column", "Type") == list(COLUMNS.items())[:2]
    definition = output(sample, r"\t off", r"\d+ errors").partition("View definition:")[2]
    assert output(sample, definition) == "2026-03-01 23:30:00+00|/café\n"


def test_privileges(sample: Server) -> None:
    privileges = dict(listing(sample, r"\dp", "Name", "Access privileges"))
    assert "reader=r/admin" in privileges["hits"].splitlines()
    assert "reader" not in privileges["errors"]


def test_there_are_no_functions_of_the_users(sample: Server) -> None:
    assert output(sample, r"\df") == ""


def test_conninfo(sample: Server) -> None:
    described = output(sample, r"\conninfo")
    assert all(fact in described for fact in ["logmill", "admin", "127.0.0.1", str(sample.port)])


def test_gdesc(sample: Server, tmp_path: Path) -> None:
    (tmp_path / "script").write_text(r"SELECT *, count(*) OVER () FROM hits \gdesc")
    described = output(sample, rf"\i '{tmp_path}/script'").splitlines()
    assert described == [*map("|".join, COLUMNS.items()), "count|bigint"]


@pytest.mark.parametrize(
    ("options", "content"),
    [
        ("", "1\ta\\tb\\nc\\\\\n2\t\\N\n3\t\n"),
        ("WITH (FORMAT csv, HEADER)", 'id,body\n1,"a\tb\nc\\"\n2,\n3,""\n'),
        ("csv header", 'id,body\n1,"a\tb\nc\\"\n2,\n3,""\n'),
    ],
    ids=["text", "csv", "csv without parentheses"],
)
def test_copy(sample: Server, notes: Notes, tmp_path: Path, options: str, content: str) -> None:
    (tmp_path / "in").write_text(content)
    assert output(sample, rf"\copy notes FROM '{tmp_path}/in' {options}") == "COPY 3\n"
    assert notes() == [(1, "a\tb\nc\\"), (2, None), (3, "")]
    assert output(sample, rf"\copy (SELECT * FROM notes ORDER BY id) TO '{tmp_path}/out' {options}") == "COPY 3\n"
    assert (tmp_path / "out").read_text() == content


def test_copy_of_a_whole_table(sample: Server) -> None:
    assert sorted(output(sample, r"\copy hits TO stdout csv").splitlines()) == [
        "2026-03-01 10:00:00+00,/,200,5000000000,0.25,1.50,t,2026-04-01 00:00:00.5,2026-03-01",
        "2026-03-01 23:30:00+00,/café,404,10,1.5,0.05,f,2026-04-02 12:00:00,2026-03-01",
        "2026-03-02 00:15:00+00,/,200,30,,,,,2026-03-02",
    ]


def test_fetch_count(sample: Server) -> None:
    numbers = output(sample, r"\set FETCH_COUNT 7", "SELECT n FROM generate_series(1, 30) AS numbers(n) ORDER BY n")
    assert numbers.split() == [str(n) for n in range(1, 31)]


def test_on_error_rollback(sample: Server, notes: Notes) -> None:
    commands = ["BEGIN", "INSERT INTO notes VALUES (1, 'a')", "SELECT 1 / 0", "INSERT INTO notes VALUES (2, 'b')"]
    variables = ["--set=ON_ERROR_STOP=0", "--set=ON_ERROR_ROLLBACK=on"]
    result = sample.psql(*variables, *(f"--command={command}" for command in [*commands, "COMMIT"]))
    assert result.stdout == "BEGIN\nINSERT 0 1\nINSERT 0 1\nCOMMIT\n"
    assert result.stderr.startswith("ERROR:  division by zero")
    assert notes() == [(1, "a"), (2, "b")]


def test_password(sample: Server, tmp_path: Path) -> None:
    with on_terminal(sample, tmp_path) as psql:
        psql.send("\\password reader\r")
        for prompt in ["Enter new password", "Enter it again"]:
            psql.expect_exact(prompt)
            psql.sendline("it's sécret")
        psql.expect_exact("logmill=# ")
    with sample.connect(user="reader", password="it's sécret") as reader:
        assert reader.execute("SELECT current_user, count(*) FROM hits").fetchall() == [("reader", 3)]


def test_tab_completes_a_table_and_a_column(sample: Server, tmp_path: Path) -> None:
    with on_terminal(sample, tmp_path) as psql:
        psql.send("SELECT count(*) FROM hi\tWHERE stat\t= 200;\r")
        assert psql.expect_exact(["count\r\n2\r\n(1 row)", "ERROR"]) == 0, psql.before
