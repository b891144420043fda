"""Run the real Emacs that EMACS names."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
EMACS = os.environ.get("EMACS", "emacs")
PACKAGES = ROOT / "tests" / "support" / "packages.el"


def command(*arguments):
    """A batch Emacs that finds the project's elisp and the packages that it needs."""
    load = ["-L", ROOT / "elisp", "-L", ROOT / "tests" / "elisp", "-l", PACKAGES]
    return [EMACS, "-Q", "--batch", *map(str, [*load, *arguments])]


def run(*arguments, timeout=120):
    """Return what a batch Emacs prints, and fail with its messages if it fails."""
    done = subprocess.run(
        command(*arguments),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=timeout,
        # SIGPIPE stays ignored, as in an interactive Emacs, so that a dead kernel is an error.
        restore_signals=False,
    )
    assert done.returncode == 0, done.stderr[-6000:]
    return done.stdout
