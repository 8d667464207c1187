"""Apache Superset, driven through its REST API from adding the database to drawing a chart. `superset` runs this."""

import json
import os
import secrets
import socket
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pytest

from conftest import TIMEOUT_SECONDS, Home

PROGRAMS = Path(__file__).parents[2] / "target" / "superset" / "bin"

# No telemetry, task queue, mail or cache: Superset talks only to the test and to logmill.
CONFIG = """
SCARF_ANALYTICS = False
CELERY_CONFIG = None
FEATURE_FLAGS = {"ALERT_REPORTS": False, "THUMBNAILS": False, "GLOBAL_ASYNC_QUERIES": False}
RATELIMIT_ENABLED = TALISMAN_ENABLED = WTF_CSRF_ENABLED = False
"""


@dataclass
class Superset:
    port: int
    token: str = ""

    def call(self, path: str, **body: object) -> Any:
        """A POST if there is a body, and otherwise a GET."""
        headers = {"Authorization": f"Bearer {self.token}"} | ({"Content-Type": "application/json"} if body else {})
        connection = HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_SECONDS)
        connection.request("POST" if body else "GET", f"/api/v1/{path}", json.dumps(body) if body else None, headers)
        with connection.getresponse() as response:
            answer = response.read().decode()
        connection.close()
        assert response.status in (200, 201), f"{path}: {answer}"
        return json.loads(answer)


@pytest.fixture
def superset(tmp_path: Path) -> Iterator[Superset]:
    (tmp_path / "config.py").write_text(CONFIG)
    environment = os.environ | {
        "SUPERSET_HOME": str(tmp_path),
        "SUPERSET_CONFIG_PATH": str(tmp_path / "config.py"),
        "SUPERSET_SECRET_KEY": secrets.token_hex(),
    }
    password = secrets.token_hex()
    admin = f"--username admin --password {password} --firstname A --lastname B --email admin@example.invalid"
    for command in ["db upgrade", f"fab create-admin {admin}", "init"]:
        subprocess.run([PROGRAMS / "superset", *command.split()], check=True, env=environment, cwd=tmp_path)

    # Superset inherits a socket that already listens, so the first request waits for it to start.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = [f"--bind=fd://{listener.fileno()}", f"--timeout={TIMEOUT_SECONDS}", "--no-control-socket"]
        serve = [PROGRAMS / "gunicorn", *options, "superset.app:create_app()"]
        with subprocess.Popen(serve, env=environment, cwd=tmp_path, pass_fds=[listener.fileno()]) as process:
            try:
                superset = Superset(listener.getsockname()[1])
                login = superset.call("security/login", username="admin", password=password, provider="db")
                superset.token = login["access_token"]
                yield superset
            finally:
                process.terminate()


def test_from_connecting_to_a_chart(superset: Superset, home: Home, access_log: Path) -> None:
    home.run("ingest", "access", access_log)
    with home.serve() as server:
        uri = f"postgresql://admin:{quote(server.password, safe='')}@127.0.0.1:{server.port}/logmill"
        assert superset.call("database/test_connection/", sqlalchemy_uri=uri) == {"message": "OK"}
        database = superset.call("database/", database_name="logs", sqlalchemy_uri=uri)["id"]
        browse(superset, database)
        chart(superset, database)
        sql_lab(superset, database)


def browse(superset: Superset, database: int) -> None:
    assert "logmill" in superset.call(f"database/{database}/catalogs/")["result"]
    assert sorted(superset.call(f"database/{database}/schemas/")["result"]) == [
        "information_schema",
        "public",
        "system",
    ]
    tables = superset.call(f"database/{database}/tables/?q=(schema_name:public)")["result"]
    assert [(table["value"], table["type"]) for table in tables] == [("access", "table")]
    columns = superset.call(f"database/{database}/table_metadata/?schema=public&name=access")["columns"]
    types = {column["name"]: column["type"] for column in columns}
    assert (len(types), types["path"], types["dt"]) == (11, "TEXT", "DATE")


def chart(superset: Superset, database: int) -> None:
    dataset = superset.call("dataset/", database=database, schema="public", table_name="access")["id"]
    columns = superset.call(f"dataset/{dataset}")["result"]["columns"]
    assert {column["column_name"] for column in columns if column["is_dttm"]} == {"ts", "dt"}
    assert sorted(superset.call(f"datasource/table/{dataset}/column/status/values/")["result"]) == [200, 404]

    day = {"columnType": "BASE_AXIS", "expressionType": "SQL", "sqlExpression": "ts", "label": "ts", "timeGrain": "P1D"}
    total = {"expressionType": "SIMPLE", "aggregate": "SUM", "column": {"column_name": "bytes"}, "label": "total"}
    query = {
        "columns": [day, "status"],
        "metrics": ["count", total],
        "filters": [{"col": "ts", "op": "TEMPORAL_RANGE", "val": "2026-03-02 : 2026-03-04"}],
        # Superset then joins the table to a subquery that ranks the series.
        "series_columns": ["status"],
        "series_limit": 1,
        "series_limit_metric": "count",
    }
    saved = superset.call(
        "chart/",
        slice_name="Requests a day",
        viz_type="echarts_timeseries_line",
        datasource_id=dataset,
        datasource_type="table",
        query_context=json.dumps({"datasource": {"id": dataset, "type": "table"}, "queries": [query]}),
    )
    [result] = superset.call(f"chart/{saved['id']}/data/")["result"]
    assert sorted(result["data"], key=lambda point: point["ts"]) == [
        {
            "ts": datetime(2026, 3, day, tzinfo=UTC).timestamp() * 1000,
            "status": 200,
            "count": 900,
            "total": sum(n for n in range(day - 1, 3000, 3) if n % 10),
        }
        for day in (2, 3)
    ]


def sql_lab(superset: Superset, database: int) -> None:
    sql = "SELECT status, count(*) AS requests, to_char(min(ts), 'HH24:MI') AS since FROM access GROUP BY 1 ORDER BY 1"
    assert superset.call("sqllab/execute/", database_id=database, schema="public", sql=sql)["data"] == [
        {"status": 200, "requests": 2700, "since": "00:12"},
        {"status": 404, "requests": 300, "since": "00:00"},
    ]
