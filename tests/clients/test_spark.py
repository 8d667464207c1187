"""Real Spark on logmill's metastore, and beside logmill on Hive's own. One JVM serves every test."""

import json
import os
import re
import subprocess
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pytest
from pyspark import SparkConf, SparkContext
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from conftest import TIMEOUT_SECONDS, Home, Server, free_port

LISTEN = ("--metastore-listen", "127.0.0.1:0")
TIME = re.compile(r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d(?:\.\d*[1-9])?)\.?0*(?:Z|\+00|\+00:00)?(?=\")")

Rows = Counter[str]


def rows(*all_rows: Any) -> Rows:
    """Rows in no order, as JSON, with one spelling for times and for numbers."""
    plain = json.loads(json.dumps(all_rows, default=str), parse_int=float)
    return Counter(TIME.sub(r"\1 \2", json.dumps(row)) for row in plain)


class Spark:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port: int | None = None
        options = f"-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Duser.timezone=UTC -Djava.io.tmpdir={folder}"
        settings = {
            "spark.master": "local[1]",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.extraJavaOptions": f"{options} -Dderby.system.home={folder} -Dderby.system.durability=test",
            "spark.local.dir": str(folder),
            "spark.sql.catalogImplementation": "hive",
            "spark.sql.shuffle.partitions": "1",
            "spark.sql.warehouse.dir": str(folder / "warehouse"),
            "spark.hadoop.hive.exec.scratchdir": str(folder / "scratch"),
            "spark.hadoop.hive.exec.dynamic.partition.mode": "nonstrict",
        }
        self.settings = list(settings.items())
        SparkContext._ensure_initialized(conf=SparkConf().setAll(self.settings))
        self.java: Any = SparkContext._jvm

    def use(self, port: int | None) -> Self:
        """A session keeps its metastore, so another one takes a new session."""
        if port != self.port:
            self.stop()
            settings = [*self.settings, ("spark.hadoop.hive.metastore.uris", f"thrift://127.0.0.1:{port}")]
            self.session = SparkSession.builder.config(conf=SparkConf().setAll(settings)).getOrCreate()
            self.port = port
        return self

    def stop(self) -> None:
        if self.port:
            self.session.stop()

    def run(self, *statements: str) -> None:
        for statement in statements:
            self.session.sql(statement)

    def column(self, query: str, name: str) -> list[Any]:
        return [row[name] for row in self.session.sql(query).collect()]

    def rows(self, query: str) -> Rows:
        options = "map('ignoreNullFields', 'false', 'timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS')"
        found = self.session.sql(query).selectExpr(f"to_json(struct(*), {options})").collect()
        return rows(*(list(json.loads(row[0]).values()) for row in found))

    def partitions_fetched(self, query: str) -> int:
        """How many partitions the metastore gives Spark for a query."""
        counter = self.java.org.apache.spark.metrics.source.HiveCatalogMetrics.METRIC_PARTITIONS_FETCHED()
        before = counter.getCount()
        self.session.sql(query).collect()
        return counter.getCount() - before


@dataclass
class Pair:
    """Spark and logmill, which should see the same."""

    spark: Spark
    home: Home

    def agree(self, query: str) -> Rows:
        found = rows(*self.home.rows(query))
        assert self.spark.rows(query) == found, query
        assert found, query
        return found

    def agree_on(self, table: str, columns: str = "*", *, partitioned: bool = True) -> Rows:
        # Spark keeps a table's columns and files until it is told otherwise.
        self.spark.run(f"REFRESH TABLE {table}")
        if partitioned:
            self.agree(f"SHOW PARTITIONS {table}")
        return self.agree(f"SELECT {columns} FROM {table}")

    def ingest(self, table: str, *records: dict[str, Any]) -> None:
        path = self.home.path.parent / f"{len(os.listdir(self.home.path.parent))}.json"
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        self.home.run("ingest", table, path)


@pytest.fixture(scope="module")
def spark(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Spark]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        # They could point Spark at some other cluster.
        for name in ["SPARK_HOME", "SPARK_CONF_DIR", "SPARK_REMOTE", "HADOOP_CONF_DIR"]:
            patch.delenv(name, raising=False)
        spark = Spark(tmp_path_factory.mktemp("spark"))
    process = SparkContext._gateway.proc  # type: ignore[union-attr]
    with process:
        try:
            yield spark
            spark.stop()
        finally:
            process.kill()


@pytest.fixture(scope="module")
def writable(tmp_path_factory: pytest.TempPathFactory) -> Iterator[tuple[Home, Server]]:
    home = Home(tmp_path_factory.mktemp("writable") / "Ada's home")
    with home.serve(*LISTEN, "--metastore-writes") as server:
        yield home, server


@pytest.fixture
def both(spark: Spark, writable: tuple[Home, Server]) -> Pair:
    """Spark on logmill's metastore, with writes on."""
    home, server = writable
    return Pair(spark.use(server.metastore), home)


@pytest.fixture(scope="module")
def hive_port(spark: Spark) -> Iterator[int]:
    """Hive's metastore server, on Derby. Its own `main` would listen on every interface."""
    java = spark.java
    hive, thrift = java.org.apache.hadoop.hive, java.org.apache.thrift
    settings = hive.conf.HiveConf()
    settings.set("javax.jdo.option.ConnectionURL", "jdbc:derby:memory:hive;create=true")
    settings.set("datanucleus.schema.autoCreateAll", "true")
    settings.set("hive.metastore.schema.verification", "false")
    settings.set("hive.metastore.warehouse.dir", str(spark.folder / "warehouse"))
    handler = hive.metastore.HiveMetaStore.HMSHandler("hive", settings, False)
    processor = hive.metastore.TUGIBasedProcessor(hive.metastore.RetryingHMSHandler.getProxy(settings, handler, False))
    listener = thrift.transport.TServerSocket(java.java.net.InetSocketAddress("127.0.0.1", 0))
    arguments = thrift.server.TThreadPoolServer.Args(listener)
    arguments.processor(processor)
    arguments.transportFactory(hive.thrift.TUGIContainingTransport.Factory())
    arguments.stopTimeoutVal(0)
    server = thrift.server.TThreadPoolServer(arguments)
    thread = threading.Thread(target=server.serve, daemon=True)
    thread.start()
    yield listener.getServerSocket().getLocalPort()
    server.stop()
    thread.join(TIMEOUT_SECONDS)


@pytest.fixture
def apart(spark: Spark, hive_port: int, home: Home) -> Pair:
    """Spark on Hive's metastore, and a new logmill."""
    spark.use(hive_port).run("USE default")
    return Pair(spark, home)


def test_lists_databases_and_tables(both: Pair) -> None:
    both.home.run("sql", "CREATE SCHEMA shop; CREATE TABLE shop.carts (n int); CREATE TABLE shop.orders (n int)")
    # Hive's names have no case, so a client could list this table but never open it.
    both.home.run("sql", 'CREATE TABLE shop."Mixed" (n int)')
    assert {"default", "shop"} <= set(both.spark.column("SHOW DATABASES", "namespace"))
    assert both.spark.column("SHOW TABLES IN shop", "tableName") == ["carts", "orders"]
    assert both.spark.column("SHOW TABLES IN shop LIKE 'c*'", "tableName") == ["carts"]
    assert [table.name for table in both.spark.session.catalog.listTables("shop")] == ["carts", "orders"]
    with pytest.raises(AnalysisException, match="TABLE_OR_VIEW_NOT_FOUND"):
        both.spark.run("SELECT * FROM shop.missing")


def test_reads_a_log_table_and_prunes_its_days(both: Pair, access_log: Path) -> None:
    both.home.run("ingest", "access", access_log)
    assert both.agree_on("access").total() == 3000
    for condition, days in [
        ("dt = '2026-03-02'", 1),
        ("dt > DATE '2026-03-01' AND status = 404", 2),
        ("dt IN (DATE '2026-03-01', DATE '2026-03-03')", 2),
        ("status = 404", 3),
    ]:
        query = f"SELECT dt, status, count(*) AS n, max(ts) AS last FROM access WHERE {condition} GROUP BY dt, status"
        both.agree(query)
        assert both.spark.partitions_fetched(query) == days, condition


@pytest.mark.parametrize(
    ("table", "record", "statement"),
    [
        ("new_field", {"n": 3, "added": "x"}, None),
        ("to_double", {"n": 3.5}, None),
        ("to_text", {"n": 3}, "ALTER TABLE to_text ALTER COLUMN n TYPE text"),
        ("renamed", {"n": 3}, "ALTER TABLE renamed RENAME COLUMN n TO amount"),
        ("dropped", {"n": 3}, "ALTER TABLE dropped DROP COLUMN n"),
        ("readded", {"n": 3}, "ALTER TABLE readded DROP COLUMN n; ALTER TABLE readded ADD COLUMN n bigint"),
        ("deleted", {"n": 3}, "DELETE FROM deleted WHERE n = 1"),
    ],
)
def test_reads_after_a_change_and_after_compaction(
    both: Pair, table: str, record: dict[str, object], statement: str | None
) -> None:
    both.ingest(table, {"ts": "2026-03-01T10:00:00.123456Z", "n": 1}, {"ts": "2026-03-02T10:00:00Z", "n": 2})
    both.spark.run(f"SELECT * FROM {table}")
    both.ingest(table, {"ts": "2026-03-01T11:00:00Z"} | record)
    if statement:
        both.home.run("sql", statement)
    changed = both.agree_on(table)
    both.home.run("sql", f"OPTIMIZE TABLE {table}")
    assert both.agree_on(table) == changed


def test_reads_every_type_and_rows_with_no_time(both: Pair) -> None:
    record = {"ok": True, "ratio": 0.5, "userName": "é", "http": {"status": 200}}
    both.ingest("kinds", {"ts": "2026-03-01T10:00:00Z"} | record, {"ts": "2026-03-01T11:00:00Z"}, {"ok": False})
    assert both.agree_on("kinds").total() == 3
    assert both.agree("SELECT ok FROM kinds WHERE dt IS NULL") == rows([False])


def test_reads_declared_partitions(both: Pair) -> None:
    places = ["east", "a/b: 100%", "x=y#z?", "it's", 'a "b"', "é +[1]*", "", None]
    both.home.run("sql", "CREATE TABLE keyed PARTITIONED BY (dt, hour, dc, status INT)")
    records = [
        {"ts": f"2026-03-01T{n + 5:02}:00:00Z", "n": n, "dc": dc, "status": n or None} for n, dc in enumerate(places)
    ]
    both.ingest("keyed", *records)
    assert both.agree_on("keyed").total() == len(places)
    for condition, partitions in [
        ("dc = 'a/b: 100%'", 1),
        ("dc = 'a \"b\"'", 1),
        ("dc LIKE 'x=%'", 1),
        ("hour > 9 AND status != 6", 2),
        ("status < 2 OR dc IN ('east', 'é +[1]*')", 3),
    ]:
        query = f"SELECT n FROM keyed WHERE {condition}"
        assert both.agree(query).total() == partitions
        assert both.spark.partitions_fetched(query) == partitions, condition
    assert both.agree("SELECT n FROM keyed WHERE dc IS NULL") == rows([6], [7])


def test_reads_a_table_with_no_time(both: Pair) -> None:
    both.ingest("timeless", {"name": "a", "n": 1}, {"name": "b"})
    assert both.agree_on("timeless", partitioned=False) == rows(["a", 1], ["b", None])


def test_reads_an_empty_table(both: Pair) -> None:
    both.home.run("sql", "CREATE TABLE unused (n int); CREATE TABLE emptied AS SELECT 1 AS n; TRUNCATE emptied")
    for table in ["unused", "emptied"]:
        assert both.agree(f"SELECT count(*) FROM {table}") == rows([0])


COLUMNS = """n INT, big BIGINT, ratio DOUBLE, price DECIMAL(9, 2), ok BOOLEAN, day DATE, ts TIMESTAMP, note STRING,
    tags ARRAY<STRING>, counts MAP<STRING, INT>, who STRUCT<name: STRING, ids: ARRAY<INT>>"""
VALUES = """(1, 5000000000, 0.5, 12.25, true, DATE '2026-03-01', TIMESTAMP '2026-03-01 10:00:00.123456', 'é',
    array('x', NULL), map('k', 1), named_struct('name', 'ann', 'ids', array(1, 2))),
    (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)"""
# The two print a whole map or struct differently.
PARTS = "n, big, ratio, price, ok, day, ts, note, tags, CAST(counts['k'] AS INT) AS k, who.name, who.ids, dc"
FORMATS = ["STORED AS PARQUET", "STORED AS ORC", "STORED AS TEXTFILE", "USING parquet"]


def create_and_fill(spark: Spark, table: str, storage: str, folder: Path) -> None:
    spark.run(
        f"CREATE TABLE {table} ({COLUMNS}, dc STRING) {storage} PARTITIONED BY (dc) LOCATION '{folder}'",
        f"INSERT INTO {table} PARTITION (dc = 'a/b: 100%') VALUES {VALUES}",
    )


@pytest.mark.parametrize("storage", FORMATS)
def test_writes_an_external_table(both: Pair, storage: str, tmp_path: Path) -> None:
    table, folder = storage.lower().replace(" ", "_"), tmp_path / "the table"
    create_and_fill(both.spark, table, storage, folder)
    assert both.agree_on(table, PARTS).total() == 2
    both.spark.run(
        f"ALTER TABLE {table} ADD COLUMNS (late STRING)",
        f"INSERT INTO {table} (n, late, dc) VALUES (3, 'x', 'west'), (4, 'y', 'north')",
        f"INSERT OVERWRITE {table} PARTITION (dc = 'west') (n, late) VALUES (5, 'z')",
    )
    assert both.agree_on(table, f"{PARTS}, late").total() == 4
    both.spark.run(f"DROP TABLE {table}")
    assert (table,) not in both.home.rows("SHOW TABLES")
    assert any((folder / "dc=west").iterdir())


@pytest.mark.parametrize("storage", ["STORED AS PARQUET", "USING parquet"])
def test_changes_partitions(both: Pair, storage: str, tmp_path: Path) -> None:
    spark, table = both.spark, "parts_" + storage.split()[0].lower()
    for n, folder in enumerate(["table/hr=01", "table/hr=2", "first place", "second"]):
        spark.session.sql(f"SELECT {n} AS n").write.parquet(str(tmp_path / folder))
    spark.run(f"CREATE TABLE {table} (n INT, hr INT) {storage} PARTITIONED BY (hr) LOCATION '{tmp_path}/table'")
    alter = f"ALTER TABLE {table}"
    for statement, expected in [
        (f"{alter} ADD PARTITION (hr = 7) LOCATION '{tmp_path}/first place' PARTITION (hr = 8)", [[2, 7]]),
        (f"{alter} PARTITION (hr = 7) RENAME TO PARTITION (hr = 9)", [[2, 9]]),
        (f"{alter} PARTITION (hr = 9) SET LOCATION '{tmp_path}/second'", [[3, 9]]),
        (f"MSCK REPAIR TABLE {table}", [[0, 1], [1, 2], [3, 9]]),
        (f"{alter} DROP PARTITION (hr = 2), PARTITION (hr = 8)", [[0, 1], [3, 9]]),
        (f"MSCK REPAIR TABLE {table}", [[0, 1], [1, 2], [3, 9]]),
    ]:
        spark.run(statement)
        assert both.agree_on(table) == rows(*expected), statement
    with pytest.raises(AnalysisException, match="PARTITIONS_ALREADY_EXIST"):
        spark.run(f"{alter} ADD PARTITION (hr = 2)")


def test_new_locations_have_their_folders(both: Pair, tmp_path: Path) -> None:
    both.spark.run(
        f"CREATE TABLE selected STORED AS PARQUET LOCATION '{tmp_path}/selected' AS SELECT 1 AS n",
        f"CREATE TABLE unfilled (n INT) PARTITIONED BY (dc STRING) STORED AS TEXTFILE LOCATION '{tmp_path}/unfilled'",
        "ALTER TABLE unfilled ADD PARTITION (dc = 'a')",
    )
    assert both.agree_on("selected", partitioned=False) == rows([1])
    assert both.agree_on("unfilled", "count(*)") == rows([0])


def test_sees_a_column_that_logmill_adds_to_its_table(both: Pair, tmp_path: Path) -> None:
    both.spark.run(
        f"CREATE TABLE grown USING parquet PARTITIONED BY (dc) LOCATION '{tmp_path}/t' AS SELECT 1 AS n, 'a' AS dc"
    )
    both.home.run("sql", "ALTER TABLE grown ADD COLUMNS (late INT)")
    assert both.agree_on("grown") == rows([1, None, "a"])


def test_makes_and_drops_a_database(both: Pair, tmp_path: Path) -> None:
    both.spark.run("CREATE DATABASE ads", f"CREATE TABLE ads.t USING orc LOCATION '{tmp_path}/t' AS SELECT 1 AS n")
    assert both.agree_on("ads.t", partitioned=False) == rows([1])
    both.spark.run("DROP DATABASE ads CASCADE")
    assert ("ads",) not in both.home.rows("SHOW DATABASES")


def test_cannot_change_a_managed_table(both: Pair) -> None:
    both.ingest("kept", {"ts": "2026-03-01T10:00:00Z", "n": 1})
    before = both.agree_on("kept")
    for statement in [
        "DROP TABLE kept",
        "ALTER TABLE kept ADD COLUMNS (late INT)",
        "ALTER TABLE kept SET TBLPROPERTIES ('a' = 'b')",
        "ALTER TABLE kept ADD PARTITION (dt = '2026-03-02')",
        "ALTER TABLE kept DROP PARTITION (dt = '2026-03-01')",
    ]:
        with pytest.raises(AnalysisException, match="kept is a managed table"):
            both.spark.run(statement)
    assert both.agree_on("kept") == before
    for statement in ["CREATE TABLE unplaced (n INT) STORED AS PARQUET", "CREATE VIEW recent AS SELECT 1 AS n"]:
        with pytest.raises(AnalysisException, match="no views, and only tables that have a LOCATION"):
            both.spark.run(statement)


@pytest.mark.parametrize(
    ("table", "keys", "statement"),
    [
        ("flat", "", "INSERT OVERWRITE flat VALUES (2, 'a')"),
        ("appended", "PARTITIONED BY (dc)", "INSERT INTO appended VALUES (2, 'a')"),
        ("dynamic", "PARTITIONED BY (dc)", "INSERT OVERWRITE dynamic VALUES (2, 'a')"),
        ("static", "PARTITIONED BY (dc)", "INSERT OVERWRITE static PARTITION (dc = 'a') VALUES (2)"),
    ],
)
def test_a_refused_insert_leaves_a_managed_tables_files(both: Pair, table: str, keys: str, statement: str) -> None:
    """Spark changes the files first, and tells the metastore afterwards."""
    both.home.run("sql", f"CREATE TABLE {table} {keys} AS SELECT 1 AS n, 'a' AS dc")
    with pytest.raises(Exception, match="(?i)only logmill"):
        both.spark.run(statement)
    assert both.agree_on(table, partitioned=bool(keys)) == rows([1, "a"])


def test_changes_are_refused_with_writes_off(spark: Spark, home: Home, tmp_path: Path) -> None:
    home.run("sql", f"CREATE EXTERNAL TABLE t (n INT) PARTITIONED BY (dc STRING) LOCATION '{tmp_path}/t'")
    home.run("sql", "ALTER TABLE t ADD PARTITION (dc = 'a')")
    with home.serve(*LISTEN) as server:
        spark.use(server.metastore)
        for statement in [
            "CREATE DATABASE other",
            f"CREATE EXTERNAL TABLE other (n INT) STORED AS ORC LOCATION '{tmp_path}/other'",
            "ALTER TABLE t ADD PARTITION (dc = 'b')",
            "ALTER TABLE t DROP PARTITION (dc = 'a')",
            "ALTER TABLE t ADD COLUMNS (late INT)",
            "DROP TABLE t",
        ]:
            with pytest.raises(AnalysisException, match="read-only: --metastore-writes allows changes"):
                spark.run(statement)
        assert Pair(spark, home).agree("SHOW PARTITIONS t") == rows(["dc=a"])


FILES = {
    "landing/1.txt": "0,zero,b:0\n",
    "arrived/1.txt": "1,one,a:1|b:2\n2,\\N,\n",
    "landing/2.txt": "3,three,b:3\n",
    "raw/dt=2026-03-01/dc=east/000000_0": "1\tx,y\t7,seven\nbad\t\\N\n",
    "raw/dt=2026-03-01/dc=east/_SUCCESS": "not data\n",
    "raw/dt=2026-03-02/dc=a%2Fb/000000_0": "2\t\t8\n",
    "raw/dt=2026-03-02/dc=west/000000_0": "3\n",
    "elsewhere/data": "4\tz\t9,nine\n",
}


def test_a_script_leaves_the_same_partitions_and_rows(apart: Pair, tmp_path: Path) -> None:
    for path, text in [(tmp_path / side / name, text) for side in ["spark", "logmill"] for name, text in FILES.items()]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    script = re.sub(r"(?m)^--.*", "", Path(__file__).with_name("hive.sql").read_text())
    with apart.home.serve() as server, server.connect() as connection:
        for statement in [statement.strip() for statement in script.split(";")[:-1]]:
            theirs = statement.replace("$DIR", str(tmp_path / "spark"))
            cursor = connection.execute(statement.replace("$DIR", str(tmp_path / "logmill")).encode())
            if statement.startswith(("SELECT", "SHOW")):
                found = rows(*cursor)
                assert found and found == apart.spark.rows(theirs), statement
            else:
                apart.spark.run(theirs)


@pytest.mark.parametrize("storage", FORMATS[:3])
def test_runs_what_show_create_table_prints(apart: Pair, storage: str, tmp_path: Path) -> None:
    table = storage.lower().replace(" ", "_")
    create_and_fill(apart.spark, table, f"{storage} COMMENT 'it\\'s ours'", tmp_path / "table")
    [printed] = apart.spark.column(f"SHOW CREATE TABLE {table} AS SERDE", "createtab_stmt")
    apart.home.run("sql", f"{printed}; MSCK REPAIR TABLE {table}")
    assert apart.agree_on(table, PARTS).total() == 2


def import_hive(home: Home, port: int, *options: str) -> subprocess.CompletedProcess[str]:
    command = home.command("import-hive", f"thrift://127.0.0.1:{port}", *options)
    return subprocess.run(command, check=False, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)


def test_imports_from_hive(apart: Pair, hive_port: int, tmp_path: Path) -> None:
    apart.spark.run("CREATE DATABASE old")
    create_and_fill(apart.spark, "old.events", "STORED AS ORC", tmp_path / "the events")
    apart.spark.run(
        "CREATE TABLE old.managed STORED AS TEXTFILE AS SELECT 1 AS n",
        "CREATE TABLE old.native USING parquet PARTITIONED BY (dc) AS SELECT 1 AS userId, 'east' AS dc",
        "CREATE TABLE old.lines USING json AS SELECT 1 AS n",
        "CREATE TABLE old.sequences (n INT) STORED AS SEQUENCEFILE",
        "CREATE VIEW old.recent AS SELECT n FROM old.events",
    )
    first = import_hive(apart.home, hive_port, "--databases", "old")
    assert first.returncode == 0, first.stderr
    assert "imported old.events, partitions: 1\n" in first.stdout
    left = dict(re.findall(r"(?m)^not imported: old\.(\w+): (.*)", first.stdout))
    assert sorted(left) == ["lines", "recent", "sequences"]
    assert "view" in left["recent"] and "SequenceFile" in left["sequences"]
    assert apart.home.rows("SHOW TABLES IN old") == [("events",), ("managed",), ("native",)]
    assert apart.agree_on("old.events", PARTS).total() == 2
    assert apart.agree_on("old.managed", partitioned=False) == rows([1])
    assert apart.agree_on("old.native") == rows([1, "east"])
    apart.spark.run("INSERT INTO old.events (n, dc) VALUES (3, 'west')")
    second = import_hive(apart.home, hive_port, "--databases", "old")
    added = dict(re.findall(r"(?m)^kept old\.(\w+), new partitions: (\d+)", second.stdout))
    assert added == {"events": "1", "managed": "0", "native": "0"}
    assert apart.agree_on("old.events", PARTS).total() == 3
    # Spark names that format only as a placeholder.
    assert "json" in left["lines"] and "SequenceFile" not in left["lines"]


def test_import_names_a_closed_port(home: Home) -> None:
    port = free_port()
    result = import_hive(home, port)
    assert result.returncode != 0
    assert f"cannot connect to thrift://127.0.0.1:{port}: Connection refused" in result.stderr
