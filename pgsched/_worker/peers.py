"""Tells the other workers what this one has, compares it with theirs, and logs the warnings."""

import hashlib
import json
import logging
import time
from collections.abc import Mapping
from datetime import datetime

from pgsched._db.pool import Connection, Pool
from pgsched._db.security import security_warnings
from pgsched._db.statements import sql
from pgsched._model.job import Job
from pgsched._model.settings import Settings
from pgsched._worker.applications import Clash, HandlerId, find_clashes, identify
from pgsched._worker.faults import FaultLog
from pgsched._worker.loop import Loop
from pgsched._worker.membership import Membership
from pgsched._worker.zone_review import ZONE_RULES

_LONGEST_PAUSE = 5.0
_LOG_AGAIN_AFTER = 3_600.0

logger = logging.getLogger("pgsched")


class Peers(Loop):
    """``declared`` is all that the application declares, whichever jobs this worker runs."""

    name = "Comparing workers"

    def __init__(
        self,
        pool: Pool,
        settings: Settings,
        membership: Membership,
        declared: Mapping[str, Job | type],
        faults: FaultLog,
    ) -> None:
        super().__init__(faults)
        self._pool, self._membership, self._declared = pool, membership, declared
        self._pause = min(5 * settings.poll_interval, _LONGEST_PAUSE)
        self._handlers: dict[str, HandlerId] = {}
        self._application = ""
        self._described_as = ("", 0)  # the worker's id, and how many jobs were declared
        self._compared: set[tuple[str, str, frozenset[str]]] = set()
        self._logged_at: dict[str, float] = {}

    async def step(self, now: datetime | None = None) -> float:
        await self._describe()
        manifest = self._membership.manifest
        async with self._pool.transaction() as connection:
            others = await connection.fetch(
                sql("clocks/list_other_applications")(
                    application=self._application, manifest=manifest
                )
            )
            pairs = {(self._application, o["application"], frozenset(o["jobs"])) for o in others}
            for _, other, jobs in pairs - self._compared:
                await self._compare(connection, other, jobs)
            warnings = await connection.fetch(sql("clocks/list_warnings")(manifest=manifest))
        self._compared = pairs
        self._log({row["warning"]: _subject(row["first_job"], row["jobs"]) for row in warnings})
        return self._pause

    async def _describe(self) -> None:
        """Again only when the worker has joined anew, or a job has been registered."""
        worker_id, declared = self._membership.id, dict(self._declared)
        if self._described_as == (worker_id, len(declared)):
            return
        first_name = self._membership.names.first_name
        self._handlers = {first_name(name): identify(job) for name, job in declared.items()}
        text = json.dumps(self._handlers, sort_keys=True)
        self._application = hashlib.sha256(text.encode()).hexdigest()[:24]
        await self._pool.fetch(
            sql("clocks/describe_worker")(
                worker=worker_id,
                zone_rules=ZONE_RULES,
                application=self._application,
                handlers=text,
                messages=security_warnings(self._pool.dsn),
            )
        )
        self._described_as = worker_id, len(declared)

    async def _compare(self, connection: Connection, other: str, jobs: frozenset[str]) -> None:
        clashes: dict[str, Clash] = {}
        for row in await connection.fetch(sql("clocks/read_handlers")(application=other)):
            theirs = {job: HandlerId(*parts) for job, parts in json.loads(row["handlers"]).items()}
            found = find_clashes(self._handlers, theirs)
            clashes = {job: found[job] for job in found.keys() & jobs}
        first, second = sorted((self._application, other))
        await connection.fetch(
            sql("clocks/record_clashes")(
                application=first,
                other=second,
                jobs=list(clashes),
                messages=[clash.warning for clash in clashes.values()],
                delays=[clash.delay for clash in clashes.values()],
            )
        )

    def _log(self, subjects: Mapping[str, str]) -> None:
        """Each warning when it appears, and now and then while it lasts."""
        moment = time.monotonic()
        self._logged_at = {
            warning: logged_at
            for warning, logged_at in self._logged_at.items()
            if warning in subjects and moment - logged_at < _LOG_AGAIN_AFTER
        }
        for warning in subjects.keys() - self._logged_at.keys():
            logger.warning("%s: %s", subjects[warning], warning)
            self._logged_at[warning] = moment


def _subject(first_job: str, jobs: int) -> str:
    return f'Job "{first_job}"' + (f" and {jobs - 1} more" if jobs > 1 else "")
