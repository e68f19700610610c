"""A real PostgreSQL that belongs to this process."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import IO, Literal, Self

from pgsched._db.connect import connect_sync
from pgsched._db.dsn import Dsn
from pgsched._db.failures import is_outage
from pgsched._dev.account import Account, require_support, server_environment
from pgsched._dev.binaries import find_binaries
from pgsched._dev.places import make_directory
from pgsched._platform import unix
from pgsched._values.errors import ConfigurationError, DatabaseError

_HOST = "127.0.0.1"
_PATIENCE = 120.0


class PrivatePostgres:
    """Listens on loopback, with a generated password, and dies with this process.

    ``directory`` keeps the data, the password and the port between runs. Without one, the data is
    temporary. ``settings`` are PostgreSQL's own.
    """

    def __init__(self, directory: Path | None = None, *, settings: Mapping[str, str] = {}) -> None:
        require_support()
        self._temporary = directory is None
        if directory is None:
            # Root's own TMPDIR may be closed to the server's user.
            within = "/tmp" if unix.is_root() else None
            directory = Path(tempfile.mkdtemp(prefix="pgsched-", dir=within))
            directory.chmod(0o711)
            weakref.finalize(self, _remove, directory, os.getpid())
        self.directory = Path(directory).resolve()
        self.data = self.directory / "data"
        self.log = self.directory / "server.log"
        self.port = 0  # chosen at the first start
        self._settings = dict(settings)
        self._keeper: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop("immediate" if self._temporary else "fast")
        if self._temporary:
            _remove(self.directory, os.getpid())

    @property
    def url(self) -> str:
        """The superuser's, once the server has been started."""
        return f"postgresql://postgres:{self._password}@{_HOST}:{self.port}/postgres"

    @cached_property
    def bin(self) -> Path:
        written_by = self.data / "PG_VERSION"
        version = int(written_by.read_text()) if written_by.exists() else None
        return find_binaries(self._account, version)

    def start(self) -> None:
        """Returns when the server accepts connections."""
        if self._keeper is not None and self._keeper.poll() is None:
            return
        try:
            with self._locked() as lock:
                if not self.data.exists():
                    self._initialise()
                self.port = self.port or self._choose_port()
                self._keeper = keeper = self._launch(lock)
        except OSError as error:
            raise ConfigurationError(
                f"Cannot keep a database in {self.directory}: {error}. "
                "Use a folder that you can write to."
            ) from None
        try:
            self._await_connections(keeper)
        except BaseException:
            self.stop("immediate")
            raise

    def stop(self, mode: Literal["fast", "immediate"] = "fast") -> None:
        """``immediate`` is as a crash: the next start recovers from the write-ahead log."""
        if self._keeper is not None:
            if mode == "fast":
                self._keeper.send_signal(signal.SIGINT)
            else:
                unix.send_quit(self._keeper)
            self._keeper.wait()
            self._keeper = None

    def restart(self) -> None:
        self.stop()
        self.start()

    @cached_property
    def _account(self) -> Account:
        return Account.for_data(self.data)

    @cached_property
    def _password(self) -> str:
        return (self.directory / "password").read_text().strip()

    def _locked(self) -> IO[str]:
        make_directory(self.directory)
        if not self._account.can_enter(self.directory):
            raise ConfigurationError(
                f"PostgreSQL does not run as root, and no other user can enter {self.directory}. "
                "Use a folder whose parents are all open to other users."
            )
        lock = (self.directory / "lock").open("w")
        give_up = time.monotonic() + 2  # the server of an owner that has just died is still leaving
        while time.monotonic() < give_up:
            try:
                unix.lock_file(lock, wait=False)
                return lock
            except BlockingIOError:
                time.sleep(0.05)
        lock.close()
        raise ConfigurationError(
            f"The private PostgreSQL in {self.directory} is already in use, probably by another "
            "`pgsched dev`. Stop that first, or connect to the URL that it printed."
        )

    def _initialise(self) -> None:
        initdb = self.bin / "initdb"
        password = self.directory / "password"
        password.touch(0o600)
        password.write_text(secrets.token_hex(16))
        self._account.own(password)
        # Made aside, so that an interrupted start leaves nothing that looks like a database.
        draft = self.directory / "data.new"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(0o700)
        self._account.own(draft)
        done = self._account.run(
            initdb,
            f"--pgdata={draft}",
            f"--pwfile={password}",
            "--username=postgres",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--no-locale",
            *(["--no-sync"] if self._temporary else []),
        )
        if done.returncode != 0:
            raise DatabaseError(f"Cannot create the private PostgreSQL: {done.stderr.strip()}")
        draft.rename(self.data)

    def _choose_port(self) -> int:
        remembered = self.directory / "port"
        text = remembered.read_text().strip() if remembered.exists() else ""
        port = int(text) if text.isdecimal() else 0
        while not port or not _is_free(port):
            # Below the ports of outgoing connections, which could take it during a restart.
            port = 15000 + secrets.randbelow(15000)
        remembered.write_text(str(port))
        return port

    def _launch(self, lock: IO[str]) -> subprocess.Popen[bytes]:
        settings = {"unix_socket_directories": ""} | self._settings
        settings |= {"listen_addresses": _HOST, "port": str(self.port)}
        orders = {
            "owner": os.getpid(),
            "argv": [str(self.bin / "postgres"), "-D", str(self.data)]
            + [f"--{name}={value}" for name, value in settings.items()],
            "uid": self._account.uid,
            "gid": self._account.gid,
            "remove": str(self.directory) if self._temporary else None,
        }
        keeper = Path(__file__).with_name("keeper.py")
        self.log.touch(0o600)
        with self.log.open("w") as log:
            return subprocess.Popen(
                [sys.executable, "-I", "-S", keeper, json.dumps(orders)],
                cwd="/",
                env=server_environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],  # held for exactly as long as the server runs
                start_new_session=True,  # Ctrl-C must leave the server up while workers drain
            )

    def _await_connections(self, keeper: subprocess.Popen[bytes]) -> None:
        dsn = Dsn.parse(f"{self.url}?sslmode=disable")
        give_up = time.monotonic() + _PATIENCE
        while keeper.poll() is None and time.monotonic() < give_up:
            try:
                connect_sync(dsn, name="pgsched dev").close()
                return
            except DatabaseError as error:
                if not is_outage(error):
                    raise
            time.sleep(0.05)
        last_lines = self.log.read_text(errors="replace").strip().splitlines()[-5:]
        raise DatabaseError(
            "\n".join(["The private PostgreSQL did not start. Its log ends:", *last_lines])
        )


def _is_free(port: int) -> bool:
    try:
        socket.create_server((_HOST, port)).close()
    except OSError:
        return False
    return True


def _remove(directory: Path, owner: int) -> None:
    if os.getpid() == owner:  # not when a fork of it exits
        shutil.rmtree(directory, ignore_errors=True)
