"""Builds the Rust programs that the command line did not name."""

import subprocess
from pathlib import Path

from harness.options import ROOT, TARGET, Options
from harness.process import Failure


def build_missing(options: Options) -> tuple[Path, Path]:
    """Returns the paths of logmill and logmill-samples. Each is built only if the run needs it."""
    if options.logmill is None and "logmill" in options.engines:
        _build("--workspace")
    elif options.samples is None and not options.pipelines:
        _build("--package=logmill-samples")
    return options.logmill or TARGET / "release/logmill", options.samples or TARGET / "release/logmill-samples"


def _build(selection: str) -> None:
    try:
        subprocess.run(["cargo", "build", "--release", selection, "--target-dir", TARGET], cwd=ROOT, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise Failure(f"the build failed: {error}") from error
