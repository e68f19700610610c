"""The loops that read the directory for clients, and for the list of what is failing."""

import json
import time
from datetime import datetime

from pgsched._db.failures import is_outage
from pgsched._db.pool import Pool
from pgsched._db.statements import Query, sql
from pgsched._model.policy import Policy
from pgsched._planning import questions
from pgsched._planning.directory import READ_TIMEOUT
from pgsched._values.errors import InvalidRequestError
from pgsched._worker.directory_reader import DirectoryReader
from pgsched._worker.faults import FaultLog
from pgsched._worker.loop import FOR_EVER, Loop, Wakeup
from pgsched._worker.membership import Membership
from pgsched._worker.requests import run_in_thread

_FIRST_LANE = {"job": "", "key": "", "tenant": ""}
_LANES_AT_ONCE = 5_000
_TABLE_EVERY, _CODE_EVERY = 2.0, 10.0
_SHARE_OF_TIME = 0.02


class Answerer(Loop):
    """Answers clients' questions. A reply with no value says that the answer cannot be known."""

    name = "Answering clients"

    def __init__(
        self,
        pool: Pool,
        directory: DirectoryReader,
        membership: Membership,
        faults: FaultLog,
        wakeup: Wakeup,
    ) -> None:
        super().__init__(faults, wakeup)
        self._pool, self._directory, self._membership = pool, directory, membership

    async def step(self, now: datetime | None = None) -> float:
        row, lock = None, sql("directory/lock_question")(manifest=self._membership.manifest)
        try:
            async with self._directory.transaction() as connection:
                if not (rows := await connection.fetch(lock)):
                    return FOR_EVER
                row = rows[0]
                question, policy = json.loads(row["question"]), Policy.from_json(row["policy"])
                listing = await self._directory.listing()
                script = questions.answer(question, listing, policy, row["now"])
                value = await run_in_thread(connection, script)
                await connection.fetch(_reply(row["id"], value=value))
        except Exception as error:
            if row is None or is_outage(error):
                raise
            if isinstance(error, InvalidRequestError):
                await self._pool.fetch(_reply(row["id"], refusal=str(error)))
            else:
                self._faults.report(self.name, error)
                await self._pool.fetch(_reply(row["id"]))
        return 0


def _reply(id: int, **reply: object) -> Query:
    return sql("directory/answer_question")(id=id, answer=json.dumps(reply, ensure_ascii=False))


class Departures(Loop):
    """A tenant is not failing while it is out of the directory. That is read only if some fail."""

    name = "Finding departed tenants"

    def __init__(
        self, pool: Pool, directory: DirectoryReader, membership: Membership, faults: FaultLog
    ) -> None:
        super().__init__(faults)
        self._pool, self._directory, self._membership = pool, directory, membership
        self._lane = _FIRST_LANE  # where the search goes on

    async def step(self, now: datetime | None = None) -> float:
        every = _CODE_EVERY if self._directory.is_in_code else _TABLE_EVERY
        if not any(job.tenancy == "per-tenant" for job in self._membership.jobs.values()):
            return every
        began, manifest = time.monotonic(), self._membership.manifest
        find = sql("directory/list_failing_tenants")
        async with self._pool.transaction() as connection:
            lanes = await connection.fetch(
                find(**self._lane, manifest=manifest, most=_LANES_AT_ONCE)
            )
        more = len(lanes) == _LANES_AT_ONCE
        self._lane = dict(lanes[-1]) if more else _FIRST_LANE
        if lanes:
            listing = await self._directory.listing()
            async with self._pool.transaction() as connection:
                ids = list({lane["tenant"] for lane in lanes})
                listed = await connection.run(listing.find(ids), READ_TIMEOUT)
                columns = {f"{name}s": [lane[name] for lane in lanes] for name in _FIRST_LANE}
                columns["listed"] = [lane["tenant"] in listed for lane in lanes]
                await connection.fetch(sql("directory/note_departed_tenants")(**columns))
        return max(every, (time.monotonic() - began) / _SHARE_OF_TIME)
