"""Carries out erasures: checks the directory for them, and takes their steps."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from pgsched._db.failures import is_outage
from pgsched._db.pool import Pool
from pgsched._db.statements import Json, Script, call, sql
from pgsched._model.settings import Settings
from pgsched._planning.directory import READ_TIMEOUT
from pgsched._planning.listing import Listing
from pgsched._values.mentions import MOST_LONGER_IDS, Mentions
from pgsched._worker.directory_reader import LOCK_TIMEOUT, DirectoryReader
from pgsched._worker.erasure_steps import take_step
from pgsched._worker.faults import FaultLog, error_text
from pgsched._worker.loop import Loop
from pgsched._worker.membership import Membership

_ERASURES_AT_ONCE = 100
_CHECK_EVERY = 10.0  # the directory, in case the tenant comes back
_SHORTEST_WAIT, _LONGEST_WAIT = 0.05, 2.0
_DEADLINE = 3_600.0  # an archive with no index on its id is read in one statement


@dataclass
class _Known:
    """What this worker knows of one erasure. Times are monotonic."""

    tenant: str
    check_at: float = 0
    step_at: float = 0
    wait: float = 0
    is_checked: bool = False
    longer_ids: list[str] | None = None  # sought only once, as that reads the whole directory


class Eraser(Loop):
    name = "Erasing a tenant"

    def __init__(
        self,
        pool: Pool,
        settings: Settings,
        directory: DirectoryReader,
        membership: Membership,
        faults: FaultLog,
    ) -> None:
        super().__init__(faults)
        self._pool, self._directory, self._membership = pool, directory, membership
        self._pause = 2 * settings.poll_interval
        self._known: dict[int, _Known] = {}

    async def step(self, now: datetime | None = None) -> float:
        rows = await self._pool.fetch(sql("erasure/list_erasures")(most=_ERASURES_AT_ONCE))
        self._known = {id: self._known.get(id) or _Known(tenant) for id, tenant in rows}
        due = {id: each for id, each in self._known.items() if each.check_at <= time.monotonic()}
        if due:
            try:
                await self._check_directory(due)
            except Exception as error:
                await self._report(list(due), error)
                return _CHECK_EVERY
        for request, known in self._known.items():
            began = time.monotonic()
            if known.is_checked and known.step_at <= began and await self._advance(request, known):
                return time.monotonic() - began  # it rests for as long as it has worked
        waits = [max(known.wait, _SHORTEST_WAIT) for known in self._known.values()]
        return min([self._pause, *waits])

    async def _check_directory(self, erasures: Mapping[int, _Known]) -> None:
        listing = await self._directory.listing()
        async with self._pool.transaction() as connection:
            tenants = [known.tenant for known in erasures.values()]
            listed = await connection.run(listing.find(tenants), READ_TIMEOUT)
        for request, known in erasures.items():
            if known.longer_ids is None:
                async with self._pool.transaction() as connection:
                    find = _find_longer_ids(listing, known.tenant)
                    known.longer_ids = await connection.run(find, READ_TIMEOUT)
            judge = call(
                "_judge_erasure",
                p_request=request,
                p_listed=known.tenant in listed,
                p_directory=Json(json.dumps(self._directory.description)),
                p_manifest=self._membership.manifest,
                p_longer_ids=known.longer_ids,
            )
            known.is_checked = (await self._pool.fetch(judge))[0]["answer"]
            known.wait = 0 if known.is_checked else _longer(known.wait)
            known.check_at = time.monotonic() + (_CHECK_EVERY if known.is_checked else known.wait)

    async def _advance(self, request: int, known: _Known) -> bool:
        try:
            async with self._pool.transaction() as connection:
                moved = await connection.run(take_step(request), _DEADLINE)
        except Exception as error:
            moved = False
            await self._report([request], error)
        known.wait = 0 if moved else _longer(known.wait)
        known.step_at = time.monotonic() + known.wait
        return moved

    async def _report(self, requests: list[int], error: Exception) -> None:
        if is_outage(error):
            raise error
        text = error_text(error)
        if getattr(error, "sqlstate", "") == LOCK_TIMEOUT:
            text = "It waits for a transaction that holds one of the rows or tables to erase from."
        else:
            self._faults.report(self.name, error)
        await self._pool.fetch(sql("erasure/note_error")(requests=requests, error=text))


def _find_longer_ids(listing: Listing, tenant: str) -> Script[list[str]]:
    tenants = listing.tenants("erasure/select_longer_ids", limited=True)
    rows = yield sql("erasure/list_longer_ids").around(directory=tenants)(
        **listing.parameters,
        by_zone=False,
        patterns=[Mentions(tenant).word_pattern],
        most=MOST_LONGER_IDS + 1,
    )
    return [row["tenant"] for row in rows]


def _longer(wait: float) -> float:
    return min(max(2 * wait, _SHORTEST_WAIT), _LONGEST_WAIT)
