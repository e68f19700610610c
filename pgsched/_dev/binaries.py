"""Finding PostgreSQL's programs, and installing them if the machine has none."""

import glob
import importlib.util
import logging
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from pgsched._dev.account import Account
from pgsched._dev.places import cache_directory, make_directory
from pgsched._platform import unix
from pgsched._values.errors import ConfigurationError

OLDEST = 15
_DOWNLOADED = 18
_USUAL_PLACES = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/opt/homebrew/opt/postgresql*/bin",
    "/usr/local/opt/postgresql*/bin",
    "/opt/local/lib/postgresql*/bin",
    "/Applications/Postgres.app/Contents/Versions/*/bin",
    "/Library/PostgreSQL/*/bin",
)

logger = logging.getLogger("pgsched")


def find_binaries(account: Account, data_version: int | None) -> Path:
    """The folder of initdb and postgres. Existing data needs the version that wrote it."""
    forced = _forced_version()
    if forced and data_version and forced != data_version:
        raise ConfigurationError(
            f"PGSCHED_POSTGRES_VERSION is {forced}, and the data was written by PostgreSQL "
            f"{data_version}. Unset the variable, or delete the data to start afresh."
        )
    wanted = forced or data_version
    if given := os.environ.get("PGSCHED_POSTGRES_BIN", "").strip():
        folder = Path(given).expanduser().resolve()
        if not _suits(_version(folder, account), wanted):
            raise ConfigurationError(
                f"PGSCHED_POSTGRES_BIN is {folder}, which has no initdb and postgres of version "
                f"{wanted or f'{OLDEST} or later'} that the server's user can run. "
                "Name the bin folder of such an installation, or unset the variable."
            )
        return folder
    for folder in _installed():
        if _suits(_version(folder, account), wanted):
            return folder
    return _download(wanted or _DOWNLOADED)


def _forced_version() -> int | None:
    text = os.environ.get("PGSCHED_POSTGRES_VERSION", "").strip()
    if text and not (re.fullmatch("[0-9]{2}", text) and int(text) >= OLDEST):
        raise ConfigurationError(
            f'PGSCHED_POSTGRES_VERSION is "{text}". Give a major version, {OLDEST} or later, '
            f"such as {_DOWNLOADED}."
        )
    return int(text) if text else None


def _installed() -> list[Path]:
    on_path = [Path(found).resolve().parent] if (found := shutil.which("initdb")) else []
    usual = [found for place in _USUAL_PLACES for found in sorted(glob.glob(place), reverse=True)]
    return on_path + [Path(found) for found in usual]


def _suits(version: int, wanted: int | None) -> bool:
    return version == wanted if wanted else version >= OLDEST


def _version(folder: Path, account: Account) -> int:
    """The major version, or 0 if the account can run no server from this folder."""
    try:
        found = re.search(r"\) (\d+)", account.run(folder / "postgres", "--version").stdout)
    except OSError:
        return 0
    return int(found[1]) if found and (folder / "initdb").exists() else 0


def _download(version: int) -> Path:
    prefix = cache_directory() / f"postgresql-{version}"
    # The programs hold their own path, so they cannot be installed aside and moved in when whole.
    complete = prefix / ".complete"
    if complete.exists():
        return prefix / "bin"
    if importlib.util.find_spec("rattler") is None:
        raise ConfigurationError(
            f"PostgreSQL {version} is not installed. Install it with the system's package manager, "
            "or install pgsched with its [postgres] extra, which lets it download a private copy."
        )
    make_directory(prefix.parent)
    with (prefix.parent / "install.lock").open("w") as lock:
        unix.lock_file(lock, wait=True)
        if not complete.exists():
            logger.warning("Downloading PostgreSQL %s from conda-forge into %s.", version, prefix)
            shutil.rmtree(prefix, ignore_errors=True)
            script = Path(__file__).with_name("download.py")
            done = subprocess.run(
                [sys.executable, "-P", script, str(version), prefix],
                capture_output=True,
                text=True,
                umask=0o022,
            )
            if done.returncode != 0:
                raise ConfigurationError(
                    f"Cannot download PostgreSQL {version}: {done.stderr.strip()[-500:]}\n"
                    "Check the network, or install it with the system's package manager."
                )
            complete.touch()
    return prefix / "bin"
