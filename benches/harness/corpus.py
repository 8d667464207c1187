"""The load cases, and their input files, which are kept between runs."""

import gzip
import hashlib
import random
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from harness.process import progress, run
from harness.schema import ACCESS, APP, CRI, CSV, LOGFMT, MULTILINE, SYSLOG, Table

# In UTC, as are all times in the harness.
START = datetime(2026, 3, 1)
DAYS = 7
SMALL_FILE_LINES = 1000
# Here and in `--lines`, a record that takes several lines counts as one.
DEFAULT_LINES = 10_000_000
# For the formats that peers are slow to read.
FEWER_LINES = 5_000_000


@dataclass(frozen=True)
class Case:
    name: str
    table: Table
    # None means as many small files as it takes.
    files: int | None = 28
    gzip: bool = False
    default_lines: int = DEFAULT_LINES
    # Matches the files as they are generated, from the corpus's folder.
    pattern: str = "*.log"


CASES = {
    case.name: case
    for case in (
        Case("app", APP),
        Case("access", ACCESS),
        Case("app-gzip", APP, gzip=True),
        Case("access-gzip", ACCESS, gzip=True),
        Case("app-single", APP, files=1),
        Case("access-single", ACCESS, files=1),
        Case("app-small-files", APP, files=None),
        Case("csv", CSV, default_lines=FEWER_LINES, pattern="*.csv"),
        Case("logfmt", LOGFMT, default_lines=FEWER_LINES),
        Case("syslog", SYSLOG, default_lines=FEWER_LINES),
        Case("cri", CRI, default_lines=FEWER_LINES, pattern="*/*/0.log"),
        Case("multiline", MULTILINE, default_lines=FEWER_LINES),
    )
}


@dataclass(frozen=True)
class Corpus:
    case: Case
    folder: Path
    lines: int

    @property
    def glob(self) -> Path:
        return self.folder / (self.case.pattern + (".gz" if self.case.gzip else ""))

    def files(self) -> list[Path]:
        return sorted(self.folder.glob(str(self.glob.relative_to(self.folder))))

    def lines_from_anywhere(self, chance: random.Random) -> Iterator[str]:
        """The lines from a random place to the end of its file."""
        path = chance.choice(self.files())
        with path.open("rb") as file:
            file.seek(chance.randrange(path.stat().st_size))
            file.readline()
            yield from map(bytes.decode, file)

    def warm(self) -> None:
        """Reads the files into the page cache."""
        buffer = bytearray(1 << 20)
        for path in self.files():
            with path.open("rb", buffering=0) as file:
                while file.readinto(buffer):
                    pass


@dataclass(frozen=True)
class Corpora:
    samples: Path
    folder: Path
    # None leaves it to each case.
    lines: int | None
    seed: int
    start: datetime = START

    def lines_of(self, case: Case) -> int:
        return self.lines or case.default_lines

    def get(self, case: Case) -> Corpus:
        lines = self.lines_of(case)
        corpus = Corpus(case, self.folder / f"{case.name}-{lines}-{self.seed}", lines)
        # Written last, and outside the folder that the engines read.
        stamp = corpus.folder.with_suffix(".done")
        digest = self.generator_digest(case.table)
        if not (corpus.folder.exists() and stamp.exists() and stamp.read_text() == digest):
            progress(f"Generating {corpus.folder}")
            stamp.unlink(missing_ok=True)
            shutil.rmtree(corpus.folder, ignore_errors=True)
            paths = self._generate(case.table, corpus.folder, lines, case.files or lines // SMALL_FILE_LINES)
            if case.gzip:
                with ThreadPoolExecutor() as pool:
                    list(pool.map(_compress, paths))
            stamp.write_text(digest)
        return corpus

    def _generate(self, table: Table, folder: Path, lines: int, files: int) -> list[Path]:
        options = {"lines": lines, "files": files, "days": DAYS, "start": self.start.date(), "seed": self.seed}
        flags = [f"--{name}={value}" for name, value in options.items()]
        return [Path(line) for line in run([self.samples, table.name, folder, *flags]).splitlines()]

    def generator_digest(self, table: Table) -> str:
        """Hashes a sample of output, which unlike the binary stays the same through a mere rebuild."""
        with tempfile.TemporaryDirectory() as folder:
            [path] = self._generate(table, Path(folder), lines=200_000, files=1)
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()


def _compress(path: Path) -> None:
    # Level 6 is what gzip and logrotate use.
    with path.open("rb") as plain, gzip.GzipFile(f"{path}.gz", "wb", compresslevel=6, mtime=0) as packed:
        shutil.copyfileobj(plain, packed, 1 << 20)
    path.unlink()
