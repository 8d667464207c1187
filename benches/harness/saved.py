"""Reads the query runs back from a results.json."""

import json
from pathlib import Path
from typing import Any

from harness.engines.base import Preparation
from harness.process import Failure
from harness.queries import EngineResult, Mode, QueryResults
from harness.timing import Timing


def query_runs(path: Path) -> list[QueryResults]:
    try:
        return [
            QueryResults(**run | {"mode": Mode(run["mode"]), "engines": [_engine(own) for own in run["engines"]]})
            for run in json.loads(path.read_text())["queries"]
        ]
    except OSError as error:
        raise Failure(f"cannot read {path}: {error.strerror}") from error
    except (KeyError, TypeError, ValueError) as error:
        raise Failure(f"{path} is not a results.json of this harness") from error


def _engine(fields: dict[str, Any]) -> EngineResult:
    timings = {title: Timing(**timing) for title, timing in fields["timings"].items()}
    return EngineResult(fields["engine"], Preparation(**fields["preparation"]), timings, fields["peak_rss_bytes"])
