"""Where the private server's data and binaries are kept."""

import os
import tempfile
from pathlib import Path

from pgsched._dev.account import Account, require_support
from pgsched._platform import unix
from pgsched._values.errors import ConfigurationError

_ROOTS_DATA = Path("/var/lib/pgsched")
_ROOTS_CACHE = Path("/var/cache/pgsched")


def dev_directory() -> Path:
    """``.pgsched/postgres`` in the current folder. Deleting ``.pgsched`` starts afresh.

    Root's server runs as another user. Where that user cannot enter the project, as under root's
    home, it is a link to a folder in /var/lib/pgsched.
    """
    require_support()
    directory = Path.cwd() / ".pgsched" / "postgres"
    try:
        make_directory(directory.parent)
        (directory.parent / ".gitignore").write_text("*\n")
        if not os.path.lexists(directory) and not Account.for_data(directory / "data").can_enter(
            directory.parent
        ):
            make_directory(_ROOTS_DATA)
            target = Path(tempfile.mkdtemp(prefix=f"{Path.cwd().name[:40]}-", dir=_ROOTS_DATA))
            target.chmod(0o755)
            directory.symlink_to(target)
    except OSError as error:
        raise ConfigurationError(
            f"Cannot keep a database in {directory}: {error.strerror}. "
            "Run this in a folder that you can write to."
        ) from None
    return directory.resolve()


def cache_directory() -> Path:
    if unix.is_root():
        return _ROOTS_CACHE
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pgsched"


def make_directory(path: Path) -> None:
    """Whatever the umask, the server's user may enter what this creates."""
    if not path.is_dir():
        make_directory(path.parent)
        path.mkdir(exist_ok=True)
        path.chmod(0o755)
