"""logmill and ClickHouse, reading a corpus from a bucket."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.corpus import Corpus
from harness.engines.base import Load, literal
from harness.engines.clickhouse import ClickHouse, select_app
from harness.engines.logmill import Logmill
from harness.engines.server import LOOPBACK


@dataclass(frozen=True)
class Bucket:
    endpoint: str
    name: str
    key: str
    secret: str

    def prefix(self, corpus: Corpus) -> str:
        return f"{self.name}/{corpus.case.name}"

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """Leaves a client no reason to ask a cloud for anything, and none of the user's own settings."""
        return {name: value for name, value in inherited.items() if not name.startswith("AWS_")} | {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": LOOPBACK,
            "no_proxy": LOOPBACK,
        }


class LogmillFromS3(Logmill):
    def __init__(self, binary: Path, bucket: Bucket) -> None:
        super().__init__(binary)
        self.bucket = bucket

    def load(self, corpus: Corpus, folder: Path, method: str) -> Load:
        start = time.perf_counter()
        self.ingest(corpus.case.table, f"s3://{self.bucket.prefix(corpus)}", folder)
        seconds = time.perf_counter() - start
        [(stored,)] = self.query(folder, "SELECT bytes FROM system.tables")
        return Load(seconds, int(str(stored)))

    def _environment(self) -> dict[str, str]:
        return self.bucket.environment(super()._environment())


class LogmillOnS3(LogmillFromS3):
    title = "logmill, S3 warehouse"

    def load(self, corpus: Corpus, folder: Path, method: str) -> Load:
        (folder / "logmill.toml").write_text(f'warehouse = "s3://{self.bucket.name}/{folder.name}"\n')
        return super().load(corpus, folder, method)


class ClickHouseFromS3(ClickHouse):
    def __init__(self, bucket: Bucket) -> None:
        self.bucket = bucket

    def load(self, corpus: Corpus, folder: Path, method: str) -> Load:
        # The process is this load's own.
        environment = self.bucket.environment(os.environ)
        os.environ.clear()
        os.environ.update(environment)
        return super().load(corpus, folder, method)

    def select(self, corpus: Corpus) -> str:
        url = f"{self.bucket.endpoint}/{self.bucket.prefix(corpus)}/{corpus.case.pattern}"
        return select_app("s3", ", ".join(map(literal, (url, self.bucket.key, self.bucket.secret))))
