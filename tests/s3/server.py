"""A SeaweedFS S3 server on loopback. As a program, it runs a command with the server in its environment."""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

WEED = Path(__file__).resolve().parents[2] / "target/s3/bin/weed"
BUCKET = "logs"
START_SECONDS = 120


class Server:
    """It keeps its objects and its address through `stop` and `start`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.key, self.secret = f"KEY{secrets.token_hex(8)}", secrets.token_hex(20)
        self.process: subprocess.Popen[bytes] | None = None
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
        with ExitStack() as stack:
            listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in names]
            self.ports = {name: listener.getsockname()[1] for name, listener in zip(names, listeners, strict=True)}
        self.endpoint = f"http://127.0.0.1:{self.ports['s3.port']}"
        keys = [{"accessKey": self.key, "secretKey": self.secret}]
        identity = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def environment(self) -> dict[str, str]:
        """With an endpoint and keys, no client asks a cloud for either."""
        keys = {"AWS_ACCESS_KEY_ID": self.key, "AWS_SECRET_ACCESS_KEY": self.secret}
        return keys | {"AWS_ENDPOINT_URL": self.endpoint, "AWS_REGION": "us-east-1"}

    def start(self) -> None:
        options = self.ports | {
            "dir": ".",
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.electionTimeout": "200ms",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 100,
            "volume.minFreeSpace": "100MiB",
            "s3.config": "s3.json",
            "s3.port.iceberg": 0,
        }
        command = [str(WEED), "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        deadline = time.monotonic() + START_SECONDS
        while not self.is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"SeaweedFS did not start: {(self.folder / 'log').read_text()[-2000:]}")
            time.sleep(0.2)

    def is_ready(self) -> bool:
        """Storing a file makes the bucket, and shows that a volume takes data."""
        url = f"http://127.0.0.1:{self.ports['filer.port']}/buckets/{BUCKET}/ready"
        try:
            socket.create_connection(("127.0.0.1", self.ports["s3.port"])).close()
            request = urllib.request.Request(url, data=bytes(4096), method="PUT")
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=10).close()
        except OSError:
            return False
        return True

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


@contextmanager
def running() -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop()


if __name__ == "__main__":
    with running() as s3:
        own = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        sys.exit(subprocess.call(sys.argv[1:], env=own | s3.environment() | {"TEST_S3_URL": f"s3://{BUCKET}"}))
