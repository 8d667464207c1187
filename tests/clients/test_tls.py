"""TLS, and the rule that a server needs it to listen beyond loopback."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import psycopg
import pytest

from conftest import Home, Server


def self_signed(folder: Path) -> tuple[Path, Path]:
    certificate, key = folder / "server.crt", folder / "server.key"
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=logmill"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request.split(), *names, "-out", certificate, "-keyout", key], check=True)
    return certificate, key


@pytest.fixture(scope="module")
def identity(tmp_path_factory: pytest.TempPathFactory) -> tuple[Path, Path]:
    return self_signed(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def secure(identity: tuple[Path, Path]) -> Iterator[Server]:
    certificate, key = identity
    with Home(certificate.with_name("home")).serve("--tls-cert", certificate, "--tls-key", key) as server:
        yield server


def test_a_verified_connection(secure: Server, identity: tuple[Path, Path]) -> None:
    with secure.connect(sslmode="verify-full", sslrootcert=str(identity[0])) as connection:
        assert connection.pgconn.ssl_in_use
        # Each direction takes many TLS records.
        text = "é" * 200_000
        assert connection.execute("SELECT %s::text", [text]).fetchall() == [(text,)]


def test_another_certificate_is_not_trusted(secure: Server, tmp_path: Path) -> None:
    with pytest.raises(psycopg.OperationalError, match="certificate verify failed"):
        secure.connect(sslmode="verify-full", sslrootcert=str(self_signed(tmp_path)[0]))


def test_a_server_without_a_certificate_declines(server: Server) -> None:
    with pytest.raises(psycopg.OperationalError, match="server does not support SSL"):
        server.connect(sslmode="require")


def test_listening_beyond_loopback_needs_tls(home: Home) -> None:
    command = home.command("serve", "--listen", "0.0.0.0:0")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout and process.stderr
        # A server that starts says so at once, and must not be left listening.
        if announcement := process.stdout.readline():
            process.kill()
        assert announcement == ""
        assert "--no-tls" in process.stderr.read()
    assert process.returncode != 0
