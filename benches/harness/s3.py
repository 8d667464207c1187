"""Times loads from the tests' S3 server on loopback, which shares the machine with the engines."""

import http.client
import runpy
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from harness import loads
from harness.corpus import Case, Corpora, Corpus
from harness.engines.s3 import Bucket, ClickHouseFromS3, LogmillFromS3, LogmillOnS3
from harness.engines.server import LOOPBACK
from harness.loads import CaseResult
from harness.process import Failure, progress, run
from harness.schema import APP

SERVER = Path(__file__).resolve().parents[2] / "tests/s3"
LINES = 1_000_000
CASES = (
    Case("app-large-objects", APP, files=4, default_lines=LINES),
    Case("app-small-objects", APP, files=2000, default_lines=LINES),
)


def measure(binary: Path, corpora: Corpora, work: Path, repeats: int, tune: bool) -> list[CaseResult]:
    inputs = [corpora.get(case) for case in CASES]
    with _serve(inputs, work) as bucket:
        engines = [LogmillFromS3(binary, bucket), LogmillOnS3(binary, bucket), ClickHouseFromS3(bucket)]
        return [loads.measure(engines, corpus, work, repeats, tune) for corpus in inputs]


@contextmanager
def _serve(inputs: list[Corpus], work: Path) -> Iterator[Bucket]:
    progress("Starting the S3 server")
    run([SERVER / "install"])
    module = runpy.run_path(str(SERVER / "server.py"))
    with tempfile.TemporaryDirectory(prefix="s3-", dir=work) as folder:
        server = module["Server"](Path(folder))
        try:
            server.start()
            bucket = Bucket(server.endpoint, module["BUCKET"], server.key, server.secret)
            for corpus in inputs:
                _upload(corpus, bucket, server.ports["filer.port"])
            yield bucket
        finally:
            server.stop()


def _upload(corpus: Corpus, bucket: Bucket, filer_port: int) -> None:
    """Through SeaweedFS's own interface, which needs no signature and so no S3 library."""
    progress(f"Uploading {corpus.case.name}")
    with closing(http.client.HTTPConnection(LOOPBACK, filer_port)) as connection:
        for path in corpus.files():
            connection.request("PUT", f"/buckets/{bucket.prefix(corpus)}/{path.name}", path.read_bytes())
            answer = connection.getresponse()
            said = answer.read().decode()
            if answer.status != http.client.CREATED:
                raise Failure(f"the S3 server did not take {path}: {answer.status} {said}")
