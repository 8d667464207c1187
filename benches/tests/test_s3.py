"""What the engines are told about the S3 server."""

import unittest
from pathlib import Path

from harness.corpus import Corpus
from harness.engines.s3 import Bucket, ClickHouseFromS3
from harness.s3 import CASES

BUCKET = Bucket("http://127.0.0.1:1", "logs", "key", "secret")


class Settings(unittest.TestCase):
    def test_none_of_the_users_cloud_settings_is_passed_on(self) -> None:
        environment = BUCKET.environment({"AWS_ENDPOINT": "theirs", "AWS_ACCESS_KEY_ID": "theirs", "PATH": "/bin"})
        self.assertNotIn("theirs", environment.values())
        self.assertEqual((environment["AWS_ENDPOINT_URL"], environment["PATH"]), (BUCKET.endpoint, "/bin"))

    def test_clickhouse_is_given_the_endpoint_and_the_keys(self) -> None:
        select = ClickHouseFromS3(BUCKET).select(Corpus(CASES[0], Path("corpus"), 1))
        self.assertIn("s3('http://127.0.0.1:1/logs/app-large-objects/*.log', 'key', 'secret', JSONEachRow", select)
