"""Sources, external tables and warehouses on a real S3 server, behind a proxy that fails when it is told to."""

import gzip
import http.client
import io
import itertools
import json
import os
import random
import secrets
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import boto3
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from botocore.config import Config
from pyarrow import orc

from conftest import TIMEOUT_SECONDS, Home
from test_roles import Session

sys.path.append(str(Path(__file__).parents[1]))
from s3 import server as seaweed

# S3 lists 1,000 keys at a time.
MANY = 1050
PART_BYTES = 8 << 20
IO_ERROR = "58030"
TOTALS = "SELECT count(*) AS rows, count(DISTINCT n) AS different FROM t"
LOADS = "SELECT state FROM system.loads ORDER BY load_id"

# Is given a request as `METHOD /bucket/key?query`. It returns a status to answer with, or None to pass it on.
Rule = Callable[[str], int | None]
HANG_UP = 0
CUT_SHORT = 1


class Proxy(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, s3: seaweed.Server) -> None:
        super().__init__(("127.0.0.1", 0), Relay)
        self.target = s3.endpoint.removeprefix("http://")
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.lock = threading.Lock()
        self.follow(lambda _: None)

    def follow(self, rule: Rule) -> None:
        with self.lock:
            self.rule, self.requests = rule, []

    def fail_from(self, *words: str, after: int = 0, status: int = HANG_UP) -> None:
        """An outage that lets `after` requests with all these words pass, and begins at the next."""
        self.follow(lambda _: status if self.count(*words) > after else None)

    def mend(self) -> None:
        self.follow(lambda _: None)

    def count(self, *words: str) -> int:
        return sum(all(word in request for word in words) for request in self.requests)


class Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy

    def relay(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = f"{'COPY' if 'x-amz-copy-source' in self.headers else self.command} {unquote(self.path)}"
        with self.server.lock:
            self.server.requests.append(request)
            status = self.server.rule(request)
        self.close_connection = status is not None
        if status in (None, CUT_SHORT):
            with closing(http.client.HTTPConnection(self.server.target)) as connection:
                connection.request(self.command, self.path, body, dict(self.headers))
                answer = connection.getresponse()
                self.answer(answer.status, answer.getheaders(), answer.read(), whole=status is None)
        elif status != HANG_UP:
            # Amazon's errors repeat the request's key and token too.
            echo = f"<Error><Code>Refused</Code><Message>{self.headers}</Message></Error>"
            self.answer(status, [("Connection", "close")], echo.encode())

    def answer(self, status: int, headers: Iterable[tuple[str, str]], body: bytes, whole: bool = True) -> None:
        self.send_response_only(status)
        for name, value in ({"Content-Length": str(len(body))} | dict(headers)).items():
            if name != "Transfer-Encoding":
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body if whole else body[: len(body) // 2])

    def handle(self) -> None:
        # After one failure, logmill gives up its other requests.
        with suppress(ConnectionError):
            super().handle()

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay


@dataclass
class Folder:
    """A prefix, reached without the proxy."""

    client: Any
    prefix: str

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.client, f"{self.prefix}/{name}")

    def __str__(self) -> str:
        return f"s3://{seaweed.BUCKET}/{self.prefix}"

    def put(self, objects: Mapping[str, bytes]) -> None:
        def put(name: str) -> None:
            self.client.put_object(Bucket=seaweed.BUCKET, Key=f"{self.prefix}/{name}", Body=objects[name])

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(put, objects))

    def get(self, name: str) -> bytes:
        return self.client.get_object(Bucket=seaweed.BUCKET, Key=f"{self.prefix}/{name}")["Body"].read()

    def names(self) -> list[str]:
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=seaweed.BUCKET, Prefix=f"{self.prefix}/")
        found = (each for page in pages for each in page.get("Contents", []) if not each["Key"].endswith("/"))
        return sorted(each["Key"].removeprefix(f"{self.prefix}/") for each in found)


@pytest.fixture(scope="module")
def s3() -> Iterator[seaweed.Server]:
    with seaweed.running() as server:
        yield server


@pytest.fixture(scope="module")
def root(s3: seaweed.Server) -> Folder:
    keys = {"aws_access_key_id": s3.key, "aws_secret_access_key": s3.secret, "region_name": "us-east-1"}
    config = Config(proxies={}, request_checksum_calculation="when_required")
    return Folder(boto3.client("s3", endpoint_url=s3.endpoint, config=config, **keys), "tests")


@pytest.fixture
def folder(root: Folder) -> Folder:
    return root / secrets.token_hex(4)


@pytest.fixture(autouse=True)
def proxy(s3: seaweed.Server, home: Home, monkeypatch: pytest.MonkeyPatch) -> Iterator[Proxy]:
    """Every logmill gets its address and keys, so that none asks a cloud. It does not retry unless a test says so."""
    with Proxy(s3) as proxy:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in (s3.environment() | {"AWS_ENDPOINT_URL": proxy.endpoint}).items():
            monkeypatch.setenv(name, value)
        configure(home, "[s3]\nretry_seconds = 0")
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        yield proxy
        proxy.shutdown()


@pytest.fixture
def warehouse(folder: Folder, home: Home, monkeypatch: pytest.MonkeyPatch) -> Folder:
    """The home has to remember it."""
    with monkeypatch.context() as once:
        once.setenv("LOGMILL_WAREHOUSE", str(folder / "warehouse"))
        home.run("sql", "CREATE TABLE t (ts timestamptz, n bigint, text text)")
    return folder / "warehouse"


@pytest.fixture(scope="module")
def many(root: Folder) -> Folder:
    (root / "many").put({f"{n}.log": records([n]) for n in range(MANY)})
    return root / "many"


def configure(home: Home, text: str) -> None:
    home.path.mkdir(exist_ok=True)
    (home.path / "logmill.toml").write_text(text)


def records(numbers: Iterable[int], days: int = 1, noise_bytes: int = 0) -> bytes:
    def record(n: int) -> str:
        text = random.Random(n).randbytes(noise_bytes).hex() if noise_bytes else "text"
        return json.dumps({"ts": f"2026-03-{n % days + 1:02}T00:00:00Z", "n": n, "text": text}) + "\n"

    return "".join(map(record, numbers)).encode()


def written(write: Callable[..., None], table: pa.Table, **options: int) -> bytes:
    file = io.BytesIO()
    write(table, file, **options)
    return file.getvalue()


def attempt(home: Home, *arguments: object) -> subprocess.CompletedProcess[str]:
    command = home.command(*map(str, arguments))
    return subprocess.run(command, check=False, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)


def error(home: Home, *arguments: object) -> str:
    result = attempt(home, *arguments)
    assert result.returncode == 1, result
    return result.stdout + result.stderr


def ingest(home: Home, source: object) -> str:
    return home.run("ingest", "t", str(source))


def is_valid(home: Home) -> bool:
    return {row[1] for row in home.rows("VALIDATE TABLE t")} == {True}


def test_many_objects_load_once_under_any_spelling(home: Home, proxy: Proxy, many: Folder) -> None:
    ingest(home, many)
    assert home.rows(TOTALS) == [(MANY, MANY)]
    proxy.mend()
    for again in many, f"{many}/", f"{many}/*.log", str(many).replace("s3:", "s3a:"):
        ingest(home, again)
    assert home.rows(TOTALS) == [(MANY, MANY)]
    assert [request for request in proxy.requests if request.startswith("GET") and "list-type" not in request] == []


def test_many_objects_make_an_external_table(home: Home, many: Folder) -> None:
    location = str(many).replace("s3:", "s3a:")
    home.run("sql", f"CREATE EXTERNAL TABLE t (n int) STORED AS JSONFILE LOCATION '{location}'")
    assert home.rows(TOTALS) == [(MANY, MANY)]
    home.run("sql", "DROP TABLE t PURGE")
    assert len(many.names()) == MANY


def test_a_table_has_many_files_in_the_warehouse(home: Home, warehouse: Folder) -> None:
    days = f"SELECT to_timestamp(n * 86400), n FROM generate_series(1, {MANY}) AS numbers (n)"
    home.run("sql", f"INSERT INTO t (ts, n) {days}")
    assert home.rows(TOTALS) == [(MANY, MANY)]
    stored = [(f"{warehouse}/{name}",) for name in warehouse.names() if name != "_home"]
    assert len(stored) == MANY
    assert sorted(home.rows("SELECT path FROM system.files")) == stored
    assert not list(home.path.rglob("*.parquet"))


def test_keys_are_taken_as_they_stand(home: Home, folder: Folder) -> None:
    names = ["a b.log", "a+b.log", "a%20b.log", "100%.log", "a%2Fb.log", "журнал/日誌 é.log", "a&b=c#d.log", "[1].log"]
    folder.put({name: records([n]) for n, name in enumerate(names)})
    for n, name in enumerate(names):
        ingest(home, folder / name)
        assert home.rows("SELECT n FROM t ORDER BY n") == [(each,) for each in range(n + 1)], name
    ingest(home, folder)
    assert sorted(home.rows("SELECT source FROM system.sources")) == sorted((f"{folder}/{name}",) for name in names)
    assert home.rows(TOTALS) == [(len(names), len(names))]


def test_a_glob_or_prefix_takes_only_what_it_names(home: Home, folder: Folder) -> None:
    names = ["web/1/a.log", "web/2/a.log", "web/2/a.txt", "web/2/deep/a.log", "web/.hidden", "web2/a.log"]
    folder.put({name: records([n]) for n, name in enumerate(names)})
    for source, count in ("web/*/*.log", 2), ("web", 4):
        ingest(home, folder / source)
        assert home.rows("SELECT n FROM t ORDER BY n") == [(n,) for n in range(count)]
    assert str(folder / "we") in error(home, "ingest", "t", folder / "we")


def test_gzip_and_parquet_sources(home: Home, folder: Folder) -> None:
    parquet = written(pq.write_table, pa.table({"n": range(20_000, 50_000)}), row_group_size=7000)
    folder.put({"a.log.gz": gzip.compress(records(range(20_000), noise_bytes=8)), "b.parquet": parquet})
    for name in ["b.parquet", "a.log.gz"] * 2:
        ingest(home, folder / name)
    assert home.rows(TOTALS) == [(50_000, 50_000)]


def test_a_large_object_is_read_in_ranges_and_written_in_parts(
    home: Home, proxy: Proxy, folder: Folder, warehouse: Folder
) -> None:
    content = records(range(2500), noise_bytes=4000)
    folder.put({"large.log": content})
    ingest(home, folder / "large.log")
    assert proxy.count("GET", "large.log") > 4
    home.run("sql", "OPTIMIZE TABLE t")
    assert proxy.count("PUT", "partNumber") > 1
    [file] = [(warehouse / "public").get(name) for name in (warehouse / "public").names()]
    assert len(file) > PART_BYTES
    stored = pq.read_table(pa.BufferReader(file)).sort_by("n")
    assert stored["text"].to_pylist() == [json.loads(line)["text"] for line in content.splitlines()]
    assert is_valid(home)


@pytest.mark.parametrize("status", [HANG_UP, 503])
@pytest.mark.parametrize("words", [("GET", "/in/"), ("PUT", "/_staging/")], ids=["source", "warehouse"])
def test_an_outage_in_mid_load_publishes_nothing(
    home: Home, proxy: Proxy, folder: Folder, warehouse: Folder, words: tuple[str, str], status: int
) -> None:
    (folder / "in").put({f"{n}.log": records(range(n * 100, n * 100 + 100), days=20) for n in range(20)})
    proxy.fail_from(*words, after=10, status=status)
    assert str(folder) in error(home, "ingest", "t", folder / "in")
    proxy.mend()
    assert home.rows(TOTALS) == [(0, 0)]
    assert (warehouse / "public").names() == []
    [(state, cause)] = home.rows("SELECT state, error FROM system.loads")
    assert state == "failed" and str(folder) in str(cause)
    ingest(home, folder / "in")
    assert home.rows(TOTALS) == [(2000, 2000)]
    assert (warehouse / "_staging").names() == []
    assert list((home.path / "warehouse/_staging").iterdir()) == []


@pytest.mark.parametrize("name", ["a.log", "a.log.gz"])
def test_an_outage_inside_an_object_is_not_its_end(home: Home, proxy: Proxy, folder: Folder, name: str) -> None:
    content = records(range(2000), noise_bytes=500)
    folder.put({name: gzip.compress(content, 1) if name.endswith(".gz") else content})
    home.run("sql", "CREATE TABLE t (n bigint)")
    # At each request in turn, until the load needs no more.
    for after in itertools.count():
        proxy.fail_from("GET", after=after)
        if attempt(home, "ingest", "t", folder / name).returncode == 0:
            break
        assert home.rows(TOTALS) == [(0, 0)]
    assert after > 2
    assert home.rows(TOTALS) == [(2000, 2000)]


@pytest.mark.parametrize("status", [HANG_UP, CUT_SHORT, 503], ids=["hang-up", "cut-short", "503"])
def test_retries_ride_out_failures(home: Home, proxy: Proxy, folder: Folder, warehouse: Folder, status: int) -> None:
    configure(home, "")
    (folder / "in").put({f"{n}.log": records(range(n * 100, n * 100 + 100), days=3) for n in range(3)})
    # Each request fails the first time that it is made.
    proxy.follow(lambda request: status if proxy.requests.count(request) == 1 else None)
    ingest(home, folder / "in")
    assert home.rows(TOTALS) == [(300, 300)]
    assert home.rows(LOADS) == [("succeeded",)]
    assert (warehouse / "_staging").names() == []


@pytest.mark.parametrize("after", [0, 5])
def test_an_outage_after_the_commit_loses_nothing(
    home: Home, proxy: Proxy, folder: Folder, warehouse: Folder, after: int
) -> None:
    (folder / "in").put({"a.log": records(range(100), days=10)})
    proxy.fail_from("COPY", after=after)
    result = attempt(home, "ingest", "t", folder / "in")
    assert (warehouse / "_staging").names()
    # Whoever is told of a failure may well write the rows again.
    assert result.returncode == 0, result.stderr
    proxy.follow(lambda request: HANG_UP if request.startswith("COPY") else None)
    assert home.rows(TOTALS) == [(100, 100)]
    proxy.mend()
    assert home.rows(LOADS) == [("succeeded",)]
    ingest(home, folder / "in")
    assert home.rows(TOTALS) == [(100, 100)]
    assert (len((warehouse / "public").names()), (warehouse / "_staging").names()) == (10, [])


@pytest.mark.parametrize("status", [HANG_UP, 403, 503])
def test_an_outage_is_not_an_empty_table(
    home: Home, proxy: Proxy, folder: Folder, warehouse: Folder, status: int
) -> None:
    (folder / "e").put({f"p={n}/data": records([n]) for n in range(3)})
    external = f"CREATE EXTERNAL TABLE e (n int) PARTITIONED BY (p int) STORED AS JSONFILE LOCATION '{folder}/e'"
    home.run("sql", f"{external}; MSCK REPAIR TABLE e; COPY INTO t FROM '{folder}/e'")
    for statement in "SELECT sum(n) FROM e", "SELECT sum(n * n) FROM t", "MSCK REPAIR TABLE e SYNC PARTITIONS":
        proxy.mend()
        home.run("sql", statement)
        for after in range(len(proxy.requests)):
            proxy.fail_from(after=after, status=status)
            assert folder.prefix in error(home, "sql", statement), (statement, after)
    proxy.mend()
    assert home.rows("SELECT p, n FROM e ORDER BY p") == [(0, 0), (1, 1), (2, 2)]


def test_an_outage_is_not_damage(home: Home, proxy: Proxy, folder: Folder, warehouse: Folder) -> None:
    table = pa.table({"n": [1, 2]})
    files = {"parquet": written(pq.write_table, table), "orc": written(orc.write_table, table), "textfile": b"1\n2\n"}
    folder.put({f"{kind}/data": content for kind, content in files.items()})
    for kind in files:
        home.run("sql", f"CREATE EXTERNAL TABLE in_{kind} (n bigint) STORED AS {kind} LOCATION '{folder}/{kind}'")
    home.run("sql", "INSERT INTO t (n) VALUES (1), (2)")
    queries = [f"SELECT sum(n * n) FROM {name}" for name in ["t", *(f"in_{kind}" for kind in files)]]
    proxy.follow(lambda request: None if "list-type" in request else HANG_UP)
    with home.serve() as server, Session.of_admin(server) as admin:
        states = {query: admin.error(query).sqlstate for query in queries}
        proxy.mend()
        assert [admin.rows(query) for query in queries] == [[(5,)]] * len(queries)
    assert states == dict.fromkeys(queries, IO_ERROR)


def test_a_missing_bucket_is_not_an_empty_table(home: Home) -> None:
    home.run("sql", "CREATE EXTERNAL TABLE t (n int) PARTITIONED BY (p int) LOCATION 's3://missing/t'")
    home.run("sql", "ALTER TABLE t ADD PARTITION (p = 1)")
    for statement in "SELECT * FROM t", "MSCK REPAIR TABLE t SYNC PARTITIONS":
        assert "s3://missing/t" in error(home, "sql", statement)
    assert home.rows("SHOW PARTITIONS t") == [("p=1",)]


def test_an_object_replaced_in_mid_load_is_read_again(home: Home, proxy: Proxy, folder: Folder) -> None:
    old, new = (records(range(first, first + 2000), noise_bytes=500) for first in (10_000, 20_000))
    folder.put({"a.log": old})
    proxy.follow(lambda _: folder.put({"a.log": new}) if proxy.count("GET", "a.log") == 3 else None)
    ingest(home, folder)
    assert home.rows("SELECT count(*), min(n), max(n) FROM t") == [(2000, 20_000, 21_999)]


def test_msck_finds_escaped_partitions_and_queries_read_only_theirs(home: Home, proxy: Proxy, folder: Folder) -> None:
    values = {
        "a%2Fb": "a/b",
        "10%3A30": "10:30",
        "100%25": "100%",
        "a b+é": "a b+é",
        "__HIVE_DEFAULT_PARTITION__": None,
    }
    folder.put({f"dt=2026-03-0{n + 1}/p={name}/000000_0": b"%d\n" % n for n, name in enumerate(values)})
    folder.put({"_SUCCESS": b"no data", "dt=2026-03-01/p=a%2Fb/.crc": b"no data"})
    columns = "(n int) PARTITIONED BY (dt date, p string)"
    home.run("sql", f"CREATE EXTERNAL TABLE t {columns} LOCATION '{folder}'; MSCK REPAIR TABLE t")
    assert home.rows("SELECT n, p FROM t ORDER BY n") == list(enumerate(values.values()))
    proxy.mend()
    assert home.rows("SELECT n FROM t WHERE p = 'a/b'") == [(0,)]
    assert proxy.count("p=a%2Fb") == len(proxy.requests) > 0
    # Unlike Amazon, SeaweedFS goes on listing a folder that has been emptied.
    for name in "000000_0", "":
        folder.client.delete_object(Bucket=seaweed.BUCKET, Key=f"{folder.prefix}/dt=2026-03-02/p=10%3A30/{name}")
    folder.put({"dt=2026-03-09/p=new/000000_0": b"9\n"})
    home.run("sql", "MSCK REPAIR TABLE t SYNC PARTITIONS")
    assert home.rows("SELECT n FROM t ORDER BY n") == [(0,), (2,), (3,), (4,), (9,)]
    assert len(home.rows("SHOW PARTITIONS t")) == 5


def test_the_warehouse_escapes_partition_values_once(home: Home, warehouse: Folder) -> None:
    home.run("sql", "CREATE TABLE u (n int) PARTITIONED BY (p string); INSERT INTO u VALUES (1, 'a/b %é+')")
    assert [name.partition("/")[0] for name in (warehouse / "public/u").names()] == ["p=a%2Fb %25é+"]
    assert home.rows("SELECT * FROM u") == [(1, "a/b %é+")]


@pytest.mark.parametrize("section", ["s3", f'"s3a://{seaweed.BUCKET}"'])
def test_the_file_wins_over_the_environment(
    home: Home, s3: seaweed.Server, proxy: Proxy, folder: Folder, monkeypatch: pytest.MonkeyPatch, section: str
) -> None:
    for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN":
        monkeypatch.setenv(name, "wrong")
    keys = f'endpoint = "{s3.endpoint}"\naccess_key_id = "{s3.key}"\nsecret_access_key = "{s3.secret}"'
    configure(home, f'warehouse = "{folder}/warehouse"\n[{section}]\n{keys}')
    folder.put({"a.log": records([1])})
    ingest(home, folder / "a.log")
    assert home.rows(TOTALS) == [(1, 1)]
    assert (len((folder / "warehouse/public").names()), proxy.requests) == (1, [])


@pytest.mark.parametrize("in_file", [False, True], ids=["environment", "file"])
def test_credentials_show_nowhere(
    home: Home,
    proxy: Proxy,
    folder: Folder,
    monkeypatch: pytest.MonkeyPatch,
    capfd: pytest.CaptureFixture[str],
    in_file: bool,
) -> None:
    keys = {name: f"hunter2{name}" for name in ("access_key_id", "secret_access_key", "session_token")}
    if in_file:
        configure(home, "[s3]\nretry_seconds = 0\n" + "".join(f'{name} = "{key}"\n' for name, key in keys.items()))
    else:
        for name, key in keys.items():
            monkeypatch.setenv(f"AWS_{name.upper()}", key)
    with home.serve() as server, Session.of_admin(server) as admin:
        admin.execute(f"CREATE EXTERNAL TABLE e (n int) LOCATION '{folder}'")
        shown = []
        for status in None, HANG_UP, 400, 403, 503:
            proxy.follow(lambda _, status=status: status)
            shown += [str(admin.error(each)) for each in (f"COPY INTO t FROM '{folder}'", "SELECT * FROM e")]
            shown.append(error(home, "ingest", "t", folder))
        assert all(str(folder) in message for message in shown)
        shown.append(str(admin.error("COPY INTO t FROM 's3a://id:hunter2@logs/a'")))
        tables = admin.rows("SELECT table_name FROM information_schema.tables WHERE table_schema = 'system'")
        assert ("loads",) in tables
        shown += [str(admin.rows(f"SELECT * FROM system.{table}")) for (table,) in tables]
    # Retries are logged by other code than errors are.
    configure(home, (home.path / "logmill.toml").read_text().replace("retry_seconds = 0", ""))
    proxy.follow(lambda _: {1: 503, 2: HANG_UP}.get(len(proxy.requests), 403))
    shown.append(error(home, "ingest", "t", folder))
    assert len(proxy.requests) > 2
    assert [text for text in [*shown, *capfd.readouterr()] if "hunter2" in text] == []


@pytest.mark.parametrize(
    "line",
    [
        'secret_access_key = "hunter2',
        "secret_access_key = hunter2",
        'secret_access_key = ["hunter2"]',
        'secret_acess_key = "hunter2"',
        'password = "hunter2"',
    ],
)
def test_a_broken_file_is_refused_without_quoting_it(home: Home, folder: Folder, line: str) -> None:
    configure(home, f"[s3]\n{line}\n")
    message = error(home, "ingest", "t", folder)
    assert "line 2" in message or line.split()[0] in message
    assert "hunter2" not in message


def test_a_grant_opens_its_prefix_and_never_the_warehouse(home: Home, folder: Folder, warehouse: Folder) -> None:
    folder.put({name: records([n]) for n, name in enumerate(["web/a.log", "web2/a.log", "web.log"])})
    ingest(home, folder / "web")
    [(data_file,)] = home.rows("SELECT path FROM system.files")
    with home.serve() as server, Session.of_admin(server) as admin, admin.new_user() as user:

        def is_closed(url: object) -> bool:
            external = f"CREATE EXTERNAL TABLE e (n int) LOCATION '{url}'; SELECT * FROM e"
            return user.denies(f"COPY INTO own FROM '{url}'") and user.denies(external)

        admin.execute(f"CREATE SCHEMA AUTHORIZATION {user.role}")
        assert is_closed(folder / "web")
        admin.execute(f"GRANT READ ON LOCATION '{str(folder).replace('s3:', 's3a:')}/web/' TO {user.role}")
        user.execute(f"COPY INTO own FROM '{folder}/web'")
        assert user.rows("SELECT n FROM own") == [(0,)]
        for url in folder, folder / "web2", folder / "web.log", folder / "web*", f"s3://logs2/{folder.prefix}/web":
            assert is_closed(url), url
        assert ".." in str(user.error(f"COPY INTO own FROM '{folder}/web/../web2'"))

        admin.execute(f"GRANT READ ON LOCATION '{folder}' TO {user.role}")
        for url in warehouse, warehouse / "public/t", data_file, str(data_file).replace("s3:", "S3A:"):
            assert is_closed(url), url
        user.execute(f"COPY INTO own FROM '{folder}'")
        user.execute(f"COPY INTO own FROM '{folder}/w*'")
        assert user.rows("SELECT n FROM own ORDER BY n") == [(0,), (1,), (2,)]
        admin.execute(f"REVOKE READ ON LOCATION '{folder}', '{folder}/web' FROM {user.role}")
        assert is_closed(folder / "web")


def test_a_warehouse_belongs_to_one_home(warehouse: Folder, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("LOGMILL_WAREHOUSE", f"{warehouse}/".replace("s3:", "s3a:"))
    assert "another home" in error(Home(tmp_path / "second"), "sql", "SELECT 1")


def test_a_home_with_data_moves_only_to_a_copy(
    home: Home, folder: Folder, warehouse: Folder, monkeypatch: pytest.MonkeyPatch
) -> None:
    folder.put({"a.log": records(range(10), days=2)})
    ingest(home, folder / "a.log")
    copy = folder / "copy"
    with monkeypatch.context() as moving:
        moving.setenv("LOGMILL_WAREHOUSE", str(copy))
        assert "copy the warehouse first" in error(home, "sql", TOTALS)
        assert copy.names() == []
        copy.put({name: warehouse.get(name) for name in warehouse.names()})
        assert home.rows(TOTALS) == [(10, 10)]
    warehouse.put(dict.fromkeys(warehouse.names(), b"no longer read"))
    assert home.rows(TOTALS) == [(10, 10)]
    assert is_valid(home)
