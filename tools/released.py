"""The last release, installed from this repository's history, for tests and the benchmark."""

import fcntl
import subprocess
import sys
import sysconfig
import venv
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
COMMIT = "0169f6d467e146d7e58382ecb5ea7b1aa89013c9"
SCHEMA_VERSION = 1


@dataclass(frozen=True)
class Release:
    """Its programs. Run ``python`` outside the clone, or it imports the clone's pgsched."""

    python: Path
    pgsched: Path


def install_release() -> Release:
    """Installs it under .pgsched/, unless it is there already.

    It borrows this environment's other packages, so the two versions differ only in pgsched.
    """
    folder = ROOT / ".pgsched" / "releases" / f"{COMMIT[:7]}-{sys.implementation.cache_tag}"
    release = Release(folder / "bin" / "python", folder / "bin" / "pgsched")
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    borrowed, ours = packages / "borrowed.pth", sysconfig.get_path("purelib")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # tests run in several processes
        if not borrowed.exists() or borrowed.read_text() != ours:
            _require_commit()
            venv.create(folder, clear=True, symlinks=True)
            pip = [sys.executable, "-m", "pip", "--python", str(release.python), "--quiet"]
            source = f"git+{ROOT.as_uri()}@{COMMIT}"
            subprocess.run([*pip, "install", "--no-deps", source], check=True)
            borrowed.write_text(ours)  # last, so that an install that broke off is done again
    return release


def _require_commit() -> None:
    found = subprocess.run(["git", "cat-file", "-e", COMMIT], cwd=ROOT, capture_output=True)
    if found.returncode:
        raise FileNotFoundError(
            f"The last release, commit {COMMIT[:7]}, is not in the git history of {ROOT}. "
            "Use a full clone, or run: git fetch --unshallow"
        )
