"""A worker's row in the database: who it is, and which jobs it declares."""

import asyncio
import hashlib
import os
import secrets
import socket
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from pgsched._db.pool import Connection, Pool
from pgsched._db.schema import SCHEMA_VERSION
from pgsched._db.statements import sql
from pgsched._model.job import Job
from pgsched._model.names import Names, PreviousNames
from pgsched._model.policy import Definition
from pgsched._model.settings import Settings
from pgsched._planning.directory import Directory, describe_directory
from pgsched._planning.names import settle_names
from pgsched._worker.heartbeat import Heartbeat

# Every start needs the definitions' lock. A frozen holder must lose it well within start_timeout.
_IDLE_TIMEOUT = 4


class Membership:
    def __init__(
        self,
        pool: Pool,
        settings: Settings,
        directory: Directory,
        heartbeat: Heartbeat,
        declared: PreviousNames,
    ) -> None:
        self.jobs: dict[str, Job] = {}  # by their first names
        self.names = Names()
        self._declared = declared  # the whole application's, whichever jobs this worker runs
        self._named = 0  # how many of them `names` has been settled for
        self.manifest = ""  # names the set of definitions; workers with the same code share it
        self.calendars: str | None = None  # the version of its calendars, once they are stored
        self.heartbeat = heartbeat
        self._pool, self._settings, self._directory = pool, settings, directory
        self._definitions: Mapping[str, Definition] = {}
        self._changing = asyncio.Lock()

    @property
    def id(self) -> str:
        """Empty until it has joined."""
        return self.heartbeat.worker_id

    async def join(self) -> None:
        """Register under a new id, so that no run of an earlier life seems to be its own."""
        async with self._changing:
            new_id = f"{socket.gethostname()[:40]}-{os.getpid()}-{secrets.token_hex(4)}"
            sent = time.monotonic()
            await self._register(new_id, self._definitions, joining=True)
            self.heartbeat.begin(new_id, sent)

    async def stored(self, jobs: Sequence[Job]) -> list[Job]:
        """The jobs as this worker runs them, under their first names."""
        if self._named != len(self._declared):
            async with self._changing, self._defining() as connection:
                settled = await self._settle_names(connection, self.id)
            self.names, self._named = settled
        return [self.names.stored(job) for job in jobs]

    async def declare(self, jobs: Sequence[Job]) -> None:
        """``jobs`` are as ``stored`` gives them."""
        definitions = {job.name: self._definition(job) for job in jobs}
        self.jobs = {job.name: job for job in jobs}
        async with self._changing:
            await self._register(self.id, definitions, joining=False)
            self._definitions = definitions

    async def introduce(self, job: Job) -> None:
        """Make a job known that is run by hand, unless a worker has declared it."""
        introduce = sql("membership/introduce_job")
        await self._pool.fetch(introduce(job=job.name, definition=self._definition(job).json))

    async def adopt_definitions(self) -> Mapping[str, Any]:
        """Put in force what the workers now hold. Gives the row of adopt_definitions.sql."""
        async with self._defining() as connection:
            row: Mapping[str, Any] = (
                await connection.fetch(sql("membership/adopt_definitions")())
            )[0]
        return row

    async def leave(self) -> None:
        await self._pool.fetch(sql("membership/remove_worker")(worker=self.id))

    def _definition(self, job: Job) -> Definition:
        return Definition.of(
            job, self._settings, describe_directory(self._directory), self.calendars
        )

    @asynccontextmanager
    async def _defining(self) -> AsyncIterator[Connection]:
        async with self._pool.transaction(idle=_IDLE_TIMEOUT) as connection:
            await connection.fetch(sql("membership/lock_definitions")())
            yield connection

    async def _settle_names(self, connection: Connection, worker_id: str) -> tuple[Names, int]:
        declared = dict(self._declared)
        return await connection.run(settle_names(declared, worker_id)), len(declared)

    async def _register(
        self, worker_id: str, definitions: Mapping[str, Definition], *, joining: bool
    ) -> None:
        contents = sorted((job, definition.digest) for job, definition in definitions.items())
        manifest = hashlib.sha256(repr((SCHEMA_VERSION, contents)).encode()).hexdigest()[:24]
        async with self._defining() as connection:
            settled = await self._settle_names(connection, worker_id) if joining else None
            await connection.fetch(
                sql("membership/register_worker")(
                    worker=worker_id,
                    manifest=manifest,
                    jobs=list(definitions),
                    digests=[definition.digest for definition in definitions.values()],
                    definitions=[definition.json for definition in definitions.values()],
                    host=socket.gethostname(),
                    pid=os.getpid(),
                    version=version("pgsched"),
                    code_version=SCHEMA_VERSION,
                    lease=self._settings.lease,
                    concurrency=self._settings.concurrency,
                    joining=joining,
                )
            )
            await connection.fetch(sql("membership/adopt_definitions")())
        self.manifest = manifest
        if settled is not None:
            self.names, self._named = settled
