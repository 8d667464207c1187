"""The engines under test.

Each imports its library only when it is used, so that no engine's memory figure includes another's code.
"""

from pathlib import Path

from harness.engines.base import Engine
from harness.engines.clickhouse import ClickHouse
from harness.engines.duckdb import DuckDbParquet, DuckDbTable
from harness.engines.logmill import Logmill

PEERS: dict[str, Engine] = {
    "duckdb-parquet": DuckDbParquet(),
    "duckdb-table": DuckDbTable(),
    "clickhouse": ClickHouse(),
}
ENGINE_NAMES = ("logmill", *PEERS)


def make_engine(name: str, logmill: Path) -> Engine:
    return Logmill(logmill) if name == "logmill" else PEERS[name]
