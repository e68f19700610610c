"""Who runs the server. PostgreSQL refuses to run as root."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from pgsched._platform import unix


@dataclass(frozen=True)
class Account:
    """Another user when this process is root, and otherwise (``None``) this process's own."""

    uid: int | None = None
    gid: int | None = None

    @staticmethod
    def for_data(data: Path) -> "Account":
        if not unix.is_root():
            return Account()
        if data.exists() and (status := data.stat()).st_uid != 0:
            return Account(status.st_uid, status.st_gid)
        try:
            return Account(*unix.ids_of("postgres"))
        except KeyError:
            return Account(*unix.ids_of("nobody"))

    def own(self, path: Path) -> None:
        if self.uid is not None and self.gid is not None:
            unix.change_owner(path, self.uid, self.gid)

    def can_enter(self, directory: Path) -> bool:
        return self.run("/bin/sh", "-c", 'cd "$0"', directory).returncode == 0

    def run(self, *argv: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            argv,
            user=self.uid,
            group=self.gid,
            extra_groups=None if self.uid is None else [],
            cwd="/",
            env=server_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )


def require_support() -> None:
    unix.require_unix(
        "The private PostgreSQL",
        "name a server of your own: in --database-url for pgsched dev, and in "
        "PGSCHED_TEST_SERVER_URL for tests",
    )


def server_environment() -> dict[str, str]:
    """Without the variables that point PostgreSQL's programs at some other server."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
    return kept | {"LC_ALL": "C"}
