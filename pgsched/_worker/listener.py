"""Hears NOTIFY, which only shortens the other loops' sleep."""

from datetime import datetime
from typing import Any

from pgsched._db import session_names
from pgsched._db.dsn import Dsn
from pgsched._db.pool import DEADLINE, Connection
from pgsched._values.errors import DatabaseError
from pgsched._worker.faults import FaultLog
from pgsched._worker.loop import FOR_EVER, Loop, Wakeups


class Listener(Loop):
    name = "Listening"

    def __init__(self, dsn: Dsn, wakeups: Wakeups, faults: FaultLog) -> None:
        super().__init__(faults)
        self._dsn = dsn
        self._topics = {
            "work": wakeups.claimer,
            "plan": wakeups.planner,
            "stop": wakeups.maintenance,
        }
        self._connection: Connection | None = None

    async def step(self, now: datetime | None = None) -> float:
        if self._connection is not None:
            try:
                await self._connection.execute("select")  # finds a connection that is half open
                return 30
            except DatabaseError:
                self._close()
        connection = self._connection = await Connection.open(self._dsn, session_names.LISTENER)
        if connection.pooled:  # LISTEN would succeed, and hear nothing
            self._close()
            return FOR_EVER
        try:
            await connection.within(DEADLINE, connection.raw.add_listener("pgsched", self._heard))
        except BaseException:
            self._close()
            raise
        connection.raw.add_termination_listener(lambda _: self.wake())
        for topic in ("work", "plan"):  # whatever was said while nobody listened
            self._heard(None, 0, "", topic)
        return 30

    async def stop(self, patience: float = 1.0) -> None:
        await super().stop(patience)
        self._close()

    def _heard(self, _connection: Any, _pid: int, _channel: str, topic: object) -> None:
        self._topics.get(str(topic), self._topics["plan"])()

    def _close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.raw.terminate()
