"""The app workload on a table much larger than the memory that the engines may use.

Its text may not fit on the disk, so it is made and loaded a piece at a time. The generator spans only whole days, so
the pieces are consecutive weeks.
"""

import json
import shutil
import tempfile
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from harness import queries
from harness.corpus import CASES, DAYS, START, Corpora, Corpus
from harness.engines.base import Preparation, blame, folder_bytes
from harness.engines.duckdb import DuckDbParquet
from harness.engines.logmill import Logmill
from harness.process import isolated, progress
from harness.queries import Mode, QueryResults
from harness.workloads.app import WORKLOAD
from harness.workloads.base import Statements

WEEKS = 10
MEMORY_LIMIT = "2GB"
CASE = CASES[WORKLOAD.table.name]


def measure(binary: Path, corpora: Corpora, work: Path) -> QueryResults:
    logmill, duckdb = Logmill(binary, MEMORY_LIMIT), DuckDbParquet(MEMORY_LIMIT)
    lines = WEEKS * corpora.lines_of(CASE)
    folder = work / f"large-{lines}-{corpora.seed}"
    home, parquet = folder / "logmill", folder / "duckdb"
    # Written last. It holds the statements, since their literals come from text that is gone.
    stamp = folder / "done.json"
    recipe = [corpora.generator_digest(CASE.table), WORKLOAD.queries]
    if stamp.exists() and json.loads(stamp.read_text())["recipe"] == recipe:
        progress(f"large: reusing the tables in {folder}. Delete it to load them again.")
    else:
        shutil.rmtree(folder, ignore_errors=True)
        stamp.write_text(json.dumps({"recipe": recipe, **_load(logmill, home, duckdb, parquet, corpora)}))
    kept = json.loads(stamp.read_text())
    statements: Statements = kept["statements"]
    logmill_seconds, duckdb_seconds = kept["seconds"]
    outcomes = [
        queries.run(logmill, CASE.table, home, logmill.optimize(CASE.table, home, logmill_seconds), statements),
        queries.run(duckdb, CASE.table, parquet, Preparation(duckdb_seconds, folder_bytes(parquet)), statements),
    ]
    return queries.compare(CASE.table, Mode.LARGE, lines, statements, outcomes)


def _load(logmill: Logmill, home: Path, duckdb: DuckDbParquet, parquet: Path, corpora: Corpora) -> dict[str, object]:
    parquet.mkdir(parents=True)
    logmill_seconds = duckdb_seconds = 0.0
    for week in range(WEEKS):
        with tempfile.TemporaryDirectory(prefix="piece-", dir=home.parent) as folder:
            start = START + timedelta(days=week * DAYS)
            piece = replace(corpora, folder=Path(folder), seed=corpora.seed + week, start=start).get(CASE)
            if week == WEEKS // 2:
                statements = WORKLOAD.statements(piece, corpora.seed, WEEKS)
            logmill_seconds += logmill.load(piece, home, logmill.methods[0]).seconds
            duckdb_seconds += isolated(_append, duckdb, piece, parquet)
        progress(f"large: loaded week {week + 1} of {WEEKS}")
    return {"statements": statements, "seconds": [logmill_seconds, duckdb_seconds]}


def _append(duckdb: DuckDbParquet, piece: Corpus, folder: Path) -> float:
    with blame(duckdb, "loading for the queries"):
        return duckdb.append(piece, folder)
