"""The Hive metastore, in plain Thrift. Fields go by their numbers in Hive's `hive_metastore.thrift`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytest
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.Thrift import TApplicationException, TMessageType, TType
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TBufferedTransport, TTransportException

from conftest import TIMEOUT_SECONDS, Home, Server

LISTEN = ("--metastore-listen", "127.0.0.1:0")
NULL = "__HIVE_DEFAULT_PARTITION__"
TABLES = """
CREATE SCHEMA web;
CREATE TABLE web.hits (n INT COMMENT 'how many') COMMENT 'page views' PARTITIONED BY (dt DATE, dc STRING);
INSERT INTO web.hits VALUES (1, '2026-03-01', 'a/b'), (2, '2026-03-02', 'east'), (3, '2026-03-02', NULL);
CREATE TABLE web.secrets (n INT) PARTITIONED BY (dc STRING);
CREATE SCHEMA pay;
CREATE TABLE pay.slips (n INT);
CREATE ROLE reader;
GRANT USAGE ON SCHEMA web TO reader;
GRANT SELECT ON web.hits TO reader
"""
NAMES = ["dt=2026-03-01/dc=a%2Fb", f"dt=2026-03-02/dc={NULL}", "dt=2026-03-02/dc=east"]
VALUES = [["2026-03-01", "a/b"], ["2026-03-02", NULL], ["2026-03-02", "east"]]

Struct = dict[int, Any]
KINDS = {bool: TType.BOOL, int: TType.I16, str: TType.STRING, list: TType.LIST, dict: TType.STRUCT}
SCALARS = {TType.BOOL: "Bool", TType.I16: "I16", TType.I32: "I32", TType.I64: "I64", TType.STRING: "String"}


class Client:
    """A struct is a dict by field number. Field 0 of a reply is the result, and any other an exception."""

    def __init__(self, transport: TBufferedTransport) -> None:
        self.wire = TBinaryProtocol(transport)

    def write(self, value: Any) -> None:
        if isinstance(value, dict):
            for number, field in value.items():
                self.wire.writeFieldBegin("", KINDS[type(field)], number)
                self.write(field)
            self.wire.writeFieldStop()
        elif isinstance(value, list):
            self.wire.writeListBegin(KINDS[type(value[0])] if value else TType.STRING, len(value))
            for item in value:
                self.write(item)
        else:
            getattr(self.wire, "write" + SCALARS[KINDS[type(value)]])(value)

    def read(self, kind: int) -> Any:
        if kind == TType.STRUCT:
            fields = iter(lambda: self.wire.readFieldBegin()[1:], (TType.STOP, 0))
            return {number: self.read(own) for own, number in fields}
        if kind == TType.LIST:
            item, size = self.wire.readListBegin()
            return [self.read(item) for _ in range(size)]
        if kind == TType.MAP:
            key, value, size = self.wire.readMapBegin()
            return {self.read(key): self.read(value) for _ in range(size)}
        return getattr(self.wire, "read" + SCALARS[kind])()

    def begin(self, name: str, kind: int = TMessageType.CALL) -> None:
        self.wire.writeMessageBegin(name, kind, 7)

    def finish(self, name: str) -> Struct:
        self.wire.trans.flush()
        answered, kind, sequence = self.wire.readMessageBegin()
        assert (answered, sequence) == (name, 7)
        reply = self.read(TType.STRUCT)
        if kind == TMessageType.EXCEPTION:
            raise TApplicationException(reply[2], reply[1])
        return reply

    def reply(self, name: str, *arguments: Any) -> Struct:
        self.begin(name)
        self.write(dict(enumerate(arguments, 1)))
        return self.finish(name)

    def call(self, name: str, *arguments: Any) -> Any:
        reply = self.reply(name, *arguments)
        assert set(reply) <= {0}, reply
        return reply.get(0)

    def assert_closed(self) -> None:
        self.wire.trans.flush()
        with pytest.raises(TTransportException) as closed:
            self.wire.readByte()
        assert closed.value.type == TTransportException.END_OF_FILE


@contextmanager
def connect(server: Server) -> Iterator[Client]:
    socket = TSocket("127.0.0.1", server.metastore)
    socket.setTimeout(TIMEOUT_SECONDS * 1000)
    socket.open()
    try:
        yield Client(TBufferedTransport(socket))
    finally:
        socket.close()


@pytest.fixture(scope="module")
def filled(tmp_path_factory: pytest.TempPathFactory) -> Home:
    home = Home(tmp_path_factory.mktemp("metastore") / "home")
    home.run("sql", TABLES)
    return home


@pytest.fixture(scope="module")
def metastore(filled: Home) -> Iterator[Server]:
    with filled.serve(*LISTEN, "--metastore-writes") as server:
        yield server


@pytest.fixture
def client(metastore: Server) -> Iterator[Client]:
    with connect(metastore) as client:
        yield client


def test_an_unknown_call_leaves_the_connection_open(client: Client) -> None:
    with pytest.raises(TApplicationException, match="get_weather") as refusal:
        client.call("get_weather", {1: ["a"], 2: True})
    assert refusal.value.type == TApplicationException.UNKNOWN_METHOD
    assert "web" in client.call("get_all_databases")


@pytest.mark.parametrize("kind", [TMessageType.CALL, TMessageType.ONEWAY])
def test_shutdown_only_closes_the_connection(metastore: Server, client: Client, kind: int) -> None:
    client.begin("shutdown", kind)
    client.write({})
    client.assert_closed()
    with connect(metastore) as other:
        assert "web" in other.call("get_all_databases")


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(b"\x0b\x00\x01\x7f\xff\xff\xff", id="a text of 2 GiB"),
        pytest.param(b"\x0b\x00\x01\xff\xff\xff\xff", id="a text of negative length"),
        pytest.param(b"\x0f\x00\x01\x0b\x7f\xff\xff\xff", id="a list of two billion"),
        pytest.param(b"\x0c\x00\x01" * 100, id="100 levels"),
        pytest.param((b"\x0b\x00\x01\x00\x7f\xff\xf9" + bytes((8 << 20) - 7)) * 8, id="64 MiB with no end"),
    ],
)
def test_a_message_beyond_the_limits_is_refused(metastore: Server, client: Client, body: bytes) -> None:
    client.begin("get_database")
    client.wire.trans.write(body)
    with pytest.raises(TApplicationException) as refusal:
        client.finish("get_database")
    assert refusal.value.type == TApplicationException.PROTOCOL_ERROR
    client.assert_closed()
    with connect(metastore) as other:
        assert "web" in other.call("get_all_databases")


def test_a_role_sees_only_its_tables(filled: Home) -> None:
    with filled.serve(*LISTEN, "--metastore-role", "reader", "--metastore-writes") as server, connect(server) as client:
        client.call("set_ugi", "admin", ["admin"])
        assert "pay" not in client.call("get_all_databases")
        assert client.call("get_all_tables", "web") == ["hits"]
        assert client.call("get_all_tables", "pay") == []
        assert [table[2] for table in client.call("get_table_meta", "*", "*", [])] == ["hits"]
        assert [table[1] for table in client.call("get_table_objects_by_name", "web", ["secrets", "hits"])] == ["hits"]
        assert client.call("get_partition_names", "web", "hits", -1) == NAMES
        for name in ["get_table", "get_fields", "get_partitions", "get_partition_names"]:
            [exception] = client.reply(name, "web", "secrets").values()
            assert "does not exist" in exception[1], name
        assert "must be superuser" in client.reply("create_database", {1: "mine"})[2][1]


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("set_ugi", ["ann", ["ops"]], ["ops"]),
        ("get_config_value", ["hive.unknown", "fallback"], "fallback"),
        ("get_databases", ["w*|pay"], ["pay", "web"]),
        ("get_databases", ["@hive#w*"], ["web"]),
        ("get_all_tables", ["WEB"], ["hits", "secrets"]),
        ("get_tables", ["@hive#web", "h.*"], ["hits"]),
        ("get_tables_by_type", ["web", ".*", "EXTERNAL_TABLE"], ["hits", "secrets"]),
        ("get_tables_by_type", ["web", ".*", "VIRTUAL_VIEW"], []),
        ("get_table_meta", ["pay", "*", []], [{1: "pay", 2: "slips", 3: "EXTERNAL_TABLE"}]),
        ("get_fields", ["web", "hits"], [{1: "n", 2: "int", 3: "how many"}]),
        ("get_all_functions", [], {1: []}),
        ("get_table_statistics_req", [{1: "web", 2: "hits", 3: ["n"]}], {1: []}),
        ("get_partitions_statistics_req", [{1: "web", 2: "hits", 3: ["n"], 4: NAMES}], {1: {}}),
        ("get_partition_names", ["web", "hits", -1], NAMES),
        ("get_partition_names", ["web", "hits", 1], NAMES[:1]),
        ("get_partition_names_ps", ["web", "hits", ["", ""], -1], NAMES),
        ("get_partition_names_ps", ["web", "hits", ["", "a/b"], -1], NAMES[:1]),
    ],
)
def test_answers(client: Client, name: str, arguments: list[Any], expected: Any) -> None:
    assert client.call(name, *arguments) == expected


def test_describes_a_table_with_no_list_or_map_left_out(client: Client, filled: Home) -> None:
    database, table = client.call("get_database", "web"), client.call("get_table", "web", "hits")
    assert (database[1], database[4]) == ("web", {})
    assert client.call("get_table_req", {1: "web", 2: "hits", 3: {1: [1]}, 4: "hive"}) == {1: table}
    assert [table[number] for number in (1, 2, 3, 12)] == ["hits", "web", "admin", "EXTERNAL_TABLE"]
    assert table[8] == [{1: "dt", 2: "date"}, {1: "dc", 2: "string"}]
    assert (table[9]["EXTERNAL"], table[9]["comment"]) == ("TRUE", "page views")
    storage = table[7]
    assert storage[2] == f"file:{filled.path}/warehouse/web/hits"
    assert storage[3].endswith(".MapredParquetInputFormat") and storage[7][2].endswith(".ParquetHiveSerDe")
    assert isinstance(storage[7][3], dict)
    assert [storage[number] for number in (8, 9, 10, 11)] == [[], [], {}, {1: [], 2: [], 3: {}}]


def test_finds_partitions(client: Client) -> None:
    table = ("web", "hits")
    every, location = client.call("get_partitions", *table, -1), client.call("get_table", *table)[7][2]
    assert [partition[1] for partition in every] == VALUES
    assert [partition[6][2] for partition in every] == [f"{location}/{name}" for name in NAMES]
    assert all((partition[2], partition[3]) == table and isinstance(partition[7], dict) for partition in every)
    assert client.call("get_partitions_by_names", *table, [*NAMES[:2], "dt=2020-01-01/dc=x"]) == every[:2]
    assert client.call("get_partitions_ps_with_auth", *table, ["2026-03-02"], -1, "ann", []) == every[1:]
    assert client.call("get_partitions_by_filter", *table, 'dt > 2026-03-01 and dc like "e.*"', -1) == every[2:]
    assert client.call("get_partition_with_auth", *table, VALUES[0], "ann", []) == every[0]


@pytest.mark.parametrize(
    ("name", "arguments", "number", "reason"),
    [
        # Clients know NoSuchObjectException by its place in each call's list.
        ("get_database", ["nowhere"], 1, "nowhere"),
        ("get_table", ["web", "missing"], 2, "missing"),
        ("get_table_req", [{1: "nowhere", 2: "hits"}], 2, "hits"),
        ("get_partitions", ["web", "missing", -1], 1, "missing"),
        ("get_partition_with_auth", ["web", "hits", ["2020-01-01", "x"]], 2, "dt=2020-01-01/dc=x"),
        ("get_partitions_by_filter", ["web", "hits", "site = 1", -1], 1, "site is not a partition column"),
        ("create_database", [{1: "web"}], 1, "already exists"),
        ("drop_database", ["web", True, True], 2, "web"),
        ("drop_table", ["web", "hits", True], 2, "managed table"),
        ("drop_partition", ["web", "hits", VALUES[0], True], 2, "managed table"),
        ("add_partitions", [[{1: ["2020-01-01", "x"], 2: "web", 3: "hits"}]], 1, "managed table"),
        ("rename_partition", ["web", "hits", VALUES[0], {1: ["2020-01-01", "x"]}], 1, "managed table"),
    ],
)
def test_throws(client: Client, name: str, arguments: list[Any], number: int, reason: str) -> None:
    reply = client.reply(name, *arguments)
    assert list(reply) == [number]
    assert reason in reply[number][1]
    assert client.call("get_partition_names", "web", "hits", -1) == NAMES
