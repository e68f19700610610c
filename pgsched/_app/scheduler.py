"""The scheduler on PostgreSQL."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Unpack

from pgsched._app import declaring
from pgsched._app.base import BaseScheduler
from pgsched._app.options import SchedulerOptions
from pgsched._calendar.zones import TENANT
from pgsched._client.client import Client, SyncClient
from pgsched._db import session_names
from pgsched._db.dsn import Dsn
from pgsched._db.passwords import PasswordFunction, read_function
from pgsched._db.pool import Pool
from pgsched._db.statements import Script, just, sql
from pgsched._model.following import Link
from pgsched._model.job import Job
from pgsched._model.records import Health, JobStatus, from_row
from pgsched._planning.directory import DEFAULT_TABLE, Directory, TenantTable, require_calendars
from pgsched._planning.names import read_names
from pgsched._values.errors import DeclarationError

if TYPE_CHECKING:
    from pgsched._worker.worker import Worker


class Scheduler(BaseScheduler):
    """Declares jobs and, once started, is a worker. Building one opens no connection.

    ``url`` defaults to PGSCHED_DATABASE_URL, then DATABASE_URL. ``password`` is a function that
    gives the password for each new connection.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        tenants: Directory | None = None,
        password: PasswordFunction | None = None,
        **options: Unpack[SchedulerOptions],
    ) -> None:
        super().__init__(**options)
        if not (tenants is None or isinstance(tenants, TenantTable) or hasattr(tenants, "tenants")):
            raise DeclarationError(
                'Scheduler: tenants takes TenantTable("app.customers"), or an object with '
                f"an async tenants() method, not a {type(tenants).__name__}.",
                field="tenants",
            )
        self._url, self._password = url, read_function(password)
        self._directory = DEFAULT_TABLE if tenants is None else tenants

    def _reset(self) -> None:
        super()._reset()
        self._worker: Worker | None = None  # the latest, which may have closed

    def _job(self, name: str) -> Job:
        job = super()._job(name)
        if job._timing is not None and job._timing.calendar == TENANT:
            try:
                require_calendars(self._directory)
            except DeclarationError as error:
                raise error.about(f'Job "{name}"') from None
        return job

    def _dsn(self) -> Dsn:
        return Dsn.resolve(self._url, self._password)

    def _sync_client(self) -> SyncClient:
        return SyncClient(self._url, password=self._password)

    def _new_engine(self) -> "Worker":
        from pgsched._worker.worker import Worker

        self._worker = Worker(
            self._dsn(),
            self._settings,
            self._directory,
            self._hooks,
            self._registry.declared,
            self._registry.calendars,
            self._registry.previous_names,
        )
        return self._worker

    async def _links_of_other_applications(self) -> dict[str, Link]:
        assert self._worker is not None
        rows = await self._worker.pool.fetch(sql("following/list_links")())
        return {row["name"]: Link(*(row[field] for field in Link._fields)) for row in rows}

    async def declare(self, *, on: Any = None) -> None:
        """Make its jobs known, so that clients can use them before any worker has started.

        It runs nothing, and changes no job that a worker has declared.
        """
        async with Client(self._url, password=self._password) as client:
            await client._run(self._introductions(), on)

    def declare_sync(self, *, on: Any = None) -> None:
        """``declare`` for code that is not asynchronous."""
        with self._sync_client() as client:
            client._run(self._introductions(), on)

    def _introductions(self) -> Script[None]:
        registry = self._registry
        registry.refuse_stale()
        previous_names = dict(registry.previous_names)
        jobs = [registry.outline(name) for name in previous_names]
        return declaring.declare(
            jobs, self._settings, self._directory, registry.calendars, previous_names
        )

    async def erase_tenant(
        self, tenant_id: str, *, on: Any = None, by: str | None = None, reason: str | None = None
    ) -> int:
        """``Client.erase_tenant``, on this scheduler's database."""
        async with Client(self._url, password=self._password) as client:
            return await client.erase_tenant(tenant_id, on=on, by=by, reason=reason)

    async def describe(self) -> list[JobStatus]:
        """The row of ``pgsched.job_status`` for each job that this scheduler declares."""
        return await self._on_own_loop(self._describe())

    async def _describe(self) -> list[JobStatus]:
        names = sorted(self._registry.declared)
        working = self._worker if self._engine is not None else None
        pool = working.pool if working else Pool(self._dsn(), 1, session_names.WORKER)
        try:
            declared = dict(self._registry.previous_names)
            stored = (await pool.run(read_names(declared))).with_declared(declared)
            jobs = [stored.first_name(name) for name in names]
            rows = await pool.run(just(sql("client/describe_jobs")(jobs=jobs)))
        finally:
            if working is None:
                pool.close()
        # The name in force may be another version's.
        known = {row["first_name"]: from_row(JobStatus, row) for row in rows}
        found = {name: known.get(stored.first_name(name)) for name in names}
        return [
            self._with_next_run(replace(found[name] or self._status_in_code(name), job=name))
            for name in names
        ]

    def _with_next_run(self, status: JobStatus) -> JobStatus:
        """Just after a start or a change, the planner has yet to store the next instant."""
        timing = self._registry.outline(status.job)._timing
        if (
            status.next_run_at
            or not (timing and status.workers and status.enabled)
            or status.paused
            or timing.calendar == TENANT
        ):
            return status
        return replace(status, next_run_at=timing.next_after(datetime.now(UTC)))

    def health(self) -> Health:
        """Whether its loops are making progress. It asks nothing of the database."""
        self._notice_fork()
        if self._started is None:
            return Health(ok=False, alive=True, problems=("The scheduler is not running.",))
        if self._engines.lost or (self._lifespan.lost and self._options.get("lifespan")):
            problem = "The task that held the scheduler or its lifespan open was cancelled."
            return Health(ok=False, alive=False, problems=(problem,))
        if self._engine is None or self._worker is None:  # run_jobs=False
            return Health(ok=True, alive=True)
        return self._worker.health()
