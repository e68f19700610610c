"""The loops that tell people: they judge the jobs, send the alerts, and call heartbeat_url.

Workers take turns at each chore. The loops have a connection and threads of their own, so they hold
up no run. A worker with no receiver and no heartbeat_url has none of them.
"""

import asyncio
import hashlib
import time
from collections.abc import Callable, Sequence
from datetime import datetime

from pgsched._alerting import http, store
from pgsched._alerting.alert import Alert
from pgsched._alerting.receivers import Receiver, Receivers, receivers_of
from pgsched._db import session_names
from pgsched._db.dsn import Dsn
from pgsched._db.pool import Pool
from pgsched._db.statements import Query, Script, sql
from pgsched._execution.threads import Threads
from pgsched._model.settings import Settings
from pgsched._worker.faults import FaultLog
from pgsched._worker.loop import Loop, Wakeup
from pgsched._worker.membership import Membership

_POLLS_BETWEEN_LOOKS, _LONGEST_BETWEEN_LOOKS = 2, 10
_REST_FOR_WORK = 10  # a look that is slow is followed by a pause this many times as long
_LOOK_DEADLINE = 60
_MOST_TOGETHER = 100
_TURN_MARGIN = 15  # seconds by which a turn outlasts the longest that its chore can take
_REST_AFTER_FAILURE, _LONGEST_BACKOFF = 1, 60
_HEARTBEAT_EVERY, _HEARTBEAT_POLL, _HEARTBEAT_RETRY = 55, 5, 10
_PATIENCE = 0.1  # at a stop. What is cut short is done again by another worker


class Alerting:
    def __init__(
        self,
        dsn: Dsn,
        settings: Settings,
        on_alert: Sequence[Receiver],
        membership: Membership,
        planning_works: Callable[[], bool],
        faults: FaultLog,
    ) -> None:
        self._pool, self._threads = Pool(dsn, 1, session_names.ALERTS), Threads()
        receivers = receivers_of(on_alert, settings.alert_url)
        self._receivers = Receivers(receivers)
        self.loops: list[Loop] = []
        if receivers:
            judged, parts = Wakeup(), (self._pool, settings, membership, faults)
            self.loops += [Watcher(*parts, judged), Sender(*parts, judged, self._receivers)]
        if url := settings.heartbeat_url:
            self.loops.append(
                HeartbeatCaller(self._pool, membership, faults, url, planning_works, self._threads)
            )

    def close(self) -> None:
        self._receivers.close()
        self._threads.close()
        self._pool.close()


class _Chore(Loop):
    """A loop whose work one worker at a time does for all."""

    def __init__(
        self,
        chore: str,
        pool: Pool,
        membership: Membership,
        faults: FaultLog,
        wakeup: Wakeup | None = None,
    ) -> None:
        super().__init__(faults, wakeup)
        self._chore, self._pool, self._membership = chore, pool, membership

    async def stop(self, patience: float = _PATIENCE) -> None:
        await super().stop(min(patience, _PATIENCE))

    def _take_turn(self, longest: float) -> Script[bool]:
        take = sql("alerts/take_turn")
        rows = yield take(chore=self._chore, worker=self._membership.id, seconds=float(longest))
        return bool(rows)

    def _end_turn(self, rest: float) -> Query:
        """No worker takes the next turn for ``rest`` seconds."""
        end = sql("alerts/end_turn")
        return end(chore=self._chore, worker=self._membership.id, seconds=float(rest))


def _between_looks(settings: Settings) -> float:
    return min(_POLLS_BETWEEN_LOOKS * settings.poll_interval, _LONGEST_BETWEEN_LOOKS)


class Watcher(_Chore):
    name = "Looking for alerts"

    def __init__(
        self,
        pool: Pool,
        settings: Settings,
        membership: Membership,
        faults: FaultLog,
        judged: Wakeup,
    ) -> None:
        super().__init__("watch", pool, membership, faults)
        self._settings, self._judged = settings, judged

    async def step(self, now: datetime | None = None) -> float:
        if await self._pool.run(self._look(), _LOOK_DEADLINE):
            self._judged()
        return _between_looks(self._settings)

    def _look(self) -> Script[bool]:
        if not (yield from self._take_turn(0)):  # the transaction holds it
            return False
        began = time.monotonic()
        yield from store.judge(self._settings)
        rest = min(_REST_FOR_WORK * (time.monotonic() - began), _LOOK_DEADLINE)
        yield self._end_turn(max(rest, _between_looks(self._settings)))
        return True


class Sender(_Chore):
    name = "Sending an alert"

    def __init__(
        self,
        pool: Pool,
        settings: Settings,
        membership: Membership,
        faults: FaultLog,
        judged: Wakeup,
        receivers: Receivers,
    ) -> None:
        super().__init__("send", pool, membership, faults, judged)
        self._settings, self._receivers = settings, receivers

    async def step(self, now: datetime | None = None) -> float:
        if not (batch := await self._pool.run(self._take_batch())):
            return _between_looks(self._settings)
        failure = await self._receivers.deliver(batch)
        if failure is not None:
            self._faults.report(self.name, failure)
        await self._pool.run(self._record(batch, failure))
        return 0

    def _take_batch(self) -> Script[Sequence[Alert]]:
        longest = self._receivers.longest_delivery + _TURN_MARGIN
        if not ((yield from store.due_messages(1)) and (yield from self._take_turn(longest))):
            return []
        # Read again, as another worker may have sent them in between.
        if not (due := (yield from store.due_messages(_MOST_TOGETHER))):
            yield self._end_turn(0)
        return self._receivers.next_batch(due)

    def _record(self, batch: Sequence[Alert], failure: http.NotDelivered | None) -> Script[None]:
        yield sql("alerts/record_delivery")(
            ids=[alert.id for alert in batch],
            sent_before=[int(alert.resolved_at is not None) for alert in batch],
            error=failure and str(failure),
            longest_backoff=_LONGEST_BACKOFF,
        )
        yield self._end_turn(max(failure.retry_after, _REST_AFTER_FAILURE) if failure else 0)


class HeartbeatCaller(_Chore):
    name = "Calling heartbeat_url"

    def __init__(
        self,
        pool: Pool,
        membership: Membership,
        faults: FaultLog,
        url: str,
        planning_works: Callable[[], bool],
        threads: Threads,
    ) -> None:
        # Groups of workers may each have an address of their own.
        chore = f"heartbeat {hashlib.sha256(url.encode()).hexdigest()[:8]}"
        super().__init__(chore, pool, membership, faults)
        self._url, self._planning_works, self._threads = url, planning_works, threads

    async def step(self, now: datetime | None = None) -> float:
        """Taking the turn also shows that the database can be written to."""
        if not self._planning_works():
            return _REST_AFTER_FAILURE
        if await self._pool.run(self._take_turn(http.TIMEOUT + _TURN_MARGIN)):
            rest = _HEARTBEAT_EVERY
            try:
                await asyncio.wait_for(self._threads.run(http.call, self._url), http.TIMEOUT + 1)
            except (http.NotDelivered, TimeoutError) as error:
                self._faults.report(self.name, error)
                rest = _HEARTBEAT_RETRY
            await self._pool.fetch(self._end_turn(rest))
        return _HEARTBEAT_POLL
