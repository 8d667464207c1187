"""pgjdbc, the driver behind DBeaver and Metabase. The checks are in jdbc/Checks.java."""

from pathlib import Path

import pytest

from conftest import Server


@pytest.mark.usefixtures("notes")
def test_pgjdbc(sample: Server) -> None:
    checks = Path(__file__).parent / "jdbc" / "Checks.java"
    options = ["-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-Duser.timezone=Europe/Berlin"]
    sample.run_client("java", *options, "--class-path", "/usr/share/java/postgresql.jar", checks)
