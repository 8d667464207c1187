"""node-postgres. The checks are in node/checks.js."""

from pathlib import Path

import pytest

from conftest import Server

HERE = Path(__file__).parent


@pytest.mark.usefixtures("notes")
def test_node_postgres(sample: Server) -> None:
    modules = HERE.parents[1] / "target" / "node" / "node_modules"
    sample.run_client("node", "--test-reporter=spec", HERE / "node" / "checks.js", NODE_PATH=str(modules), TZ="UTC")
