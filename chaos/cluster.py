"""A primary, and room for the standby that takes its place."""

import shutil
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import psycopg

from chaos.proxy import HOST
from chaos.waiting import RigError, require
from pgsched._dev import PrivatePostgres
from pgsched._dev.account import Account

# The faults stop processes, never the machine, so nothing is lost for want of fsync.
_SETTINGS = {
    "fsync": "off",
    "full_page_writes": "off",
    "max_connections": "200",
    "max_wal_size": "256MB",
}


class Server:
    """What the rig needs of any PostgreSQL."""

    host = HOST
    ports: list[int]
    has_citus = False

    @property
    def url(self) -> str:
        raise NotImplementedError

    def connect(self) -> "psycopg.Connection[Any]":
        """As the superuser, past every proxy."""
        return psycopg.connect(self.url, autocommit=True, application_name="chaos")

    def value(self, statement: str, *parameters: object) -> Any:
        with self.connect() as connection:
            cursor = connection.execute(statement.encode(), parameters or None)
            row = cursor.fetchone() if cursor.description else None
            return row and row[0]

    @contextmanager
    def repeating(
        self, step: Callable[["psycopg.Connection[Any]"], object], pause: float
    ) -> Iterator[None]:
        """Takes the step again and again in a thread, and connects anew after an outage."""
        over = threading.Event()

        def repeat() -> None:
            while not over.wait(0.25):
                with (
                    suppress(psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction),
                    self.connect() as connection,
                ):
                    while not over.wait(pause):
                        step(connection)

        with ThreadPoolExecutor(1) as thread:
            repeated = thread.submit(repeat)
            try:
                yield
            finally:
                over.set()
            repeated.result()


class Cluster(Server):
    def __init__(self, folder: Path) -> None:
        self.primary, self.spare = (
            PrivatePostgres(folder / name, settings=_SETTINGS) for name in ("a", "b")
        )
        self.ports = []

    def __enter__(self) -> Self:
        self.primary.start()
        self.spare.directory.mkdir()
        self.spare.directory.chmod(0o711)
        self.spare.port = self.spare._choose_port()
        self.ports = [self.primary.port, self.spare.port]
        return self

    def __exit__(self, *_: object) -> None:
        for server in (self.primary, self.spare):
            server.stop("immediate")
            shutil.rmtree(server.data, ignore_errors=True)

    @property
    def url(self) -> str:
        return self.primary.url

    def configure(self, name: str, value: str) -> None:
        self.value(f"alter system set {name} = '{value}'")
        self.value("select pg_reload_conf()")

    def start_standby(self) -> None:
        """Synchronous, so that whatever goes missing in a failover is the scheduler's fault."""
        primary, standby = self.primary, self.spare
        shutil.copy(primary.directory / "password", standby.directory)
        shutil.rmtree(standby.data, ignore_errors=True)
        standby.data.mkdir(0o700)
        account = Account.for_data(primary.data)
        account.own(standby.data)
        copied = account.run(
            primary.bin / "pg_basebackup",
            f"--dbname={primary.url}",
            f"--pgdata={standby.data}",
            # Without a slot, a busy primary may recycle the log before the standby asks for it.
            *("--create-slot", "--slot=standby"),
            *("--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"),
        )
        if copied.returncode:
            raise RigError(f"Cannot make a standby: {copied.stderr}")
        standby.start()
        streaming = "select true from pg_stat_replication where state = 'streaming'"
        require("the standby to stream", lambda: self.value(streaming))
        self.configure("synchronous_standby_names", "*")
        synchronous = f"{streaming} and sync_state = 'sync'"
        require("the standby to be synchronous", lambda: self.value(synchronous))
        # A commit that waits for the standby shows that it has all the earlier ones.
        self.value("create table caught_up (); drop table caught_up")

    def fail_over(self) -> None:
        self.primary.stop("immediate")
        self.primary, self.spare = self.spare, self.primary
        # Not pg_promote(): its snapshot would be in the way of the log that is left to replay.
        promoted = Account.for_data(self.primary.data).run(
            self.primary.bin / "pg_ctl", "promote", f"--pgdata={self.primary.data}", "--timeout=120"
        )
        if promoted.returncode:
            raise RigError(f"The standby was not promoted: {promoted.stderr}")
