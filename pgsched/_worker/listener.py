"""Hears NOTIFY, which only shortens the other loops' sleep."""

from datetime import datetime
from typing import Any

from pgsched._db.pool import DEADLINE, Connection
from pgsched._values.errors import DatabaseError
from pgsched._worker.loop import FOR_EVER, Loop


class Listener(Loop):
    name = "Listening"
    _connection: Connection | None = None

    async def step(self, now: datetime | None = None) -> float:
        if self._connection is not None:
            try:
                await self._connection.execute("select")  # finds a connection that is half open
                return 30
            except DatabaseError:
                self._close()
        connection = self._connection = await Connection.open(self.worker.dsn, "pgsched listener")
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
        worker = self.worker
        loops = {"work": worker.claimer, "plan": worker.planner, "stop": worker.maintenance}
        loops.get(str(topic), worker.planner).wake()

    def _close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.raw.terminate()
