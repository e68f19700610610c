"""The pauses that are in force, in words, and the commands that lift them."""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from pgsched._db.statements import Script, sql


class PauseInForce(NamedTuple):
    """``pattern``, ``key`` and ``tenant_id`` are what ``pause`` was given.

    ``pattern`` is None for a pause after failures, and for one from before schema 2.
    """

    job: str
    pattern: str | None
    key: str | None  # None means all, and "" the declared schedule
    tenant_id: str | None
    id: int | None = None  # only a hold or a timed pause has this, and paused_at
    hold: bool = False
    paused_at: datetime | None = None
    until: datetime | None = None
    reason: str | None = None
    of_tenant: bool = False  # it leaves one tenant out of a fan-out

    @staticmethod
    def from_row(row: Mapping[str, Any]) -> "PauseInForce":
        columns = dict(row)
        name = columns.pop("made_with")  # see _pause_filter.sql
        pattern, key, tenant_id = json.loads(name) if name.startswith("[") else (None, None, None)
        return PauseInForce(pattern=pattern, key=key, tenant_id=tenant_id, **columns)

    def has_filter_of(self, other: "PauseInForce") -> bool:
        return (self.pattern, self.scope) == (other.pattern, other.scope)

    @property
    def scope(self) -> str:
        """The lanes that it is for. Empty for a whole job."""
        schedule = "the declared schedule" if self.key == "" else f'schedule "{self.key}"'
        parts = (self.key is not None and schedule, self.tenant_id and f'tenant "{self.tenant_id}"')
        return " of ".join(part for part in parts if part)

    def in_words(self, time: Callable[[datetime], str]) -> str:
        text = f"a {'hold' if self.hold else 'pause'} on {self.pattern or self.job}"
        text += f" for {self.scope}" if self.scope else ""
        return text + (f", until {time(self.until)}" if self.until else "")


def find_pauses(
    jobs: Sequence[str], key: str | None = None, tenant_id: str | None = None, *, most: int | None
) -> Script[list[PauseInForce]]:
    """The holds and timed pauses that reach any lane within a filter, the widest holds first."""
    rows = yield sql("explain/list_pauses")(
        jobs=list(jobs), key=key, tenant_id=tenant_id, most=most
    )
    return [PauseInForce.from_row(row) for row in rows]


def find_lane_pauses(job: str, key: str, tenant_id: str | None) -> Script[list[PauseInForce]]:
    """Every pause that keeps a lane from being planned now."""
    rows = yield sql("explain/list_lane_pauses")(job=job, key=key, tenant_id=tenant_id)
    return [PauseInForce.from_row(row) for row in rows]


def find_job_pauses(jobs: Sequence[str]) -> Script[list[PauseInForce]]:
    """Every pause of a whole job."""
    rows = yield sql("explain/list_job_pauses")(jobs=list(jobs))
    return [PauseInForce.from_row(row) for row in rows]


def end_of(pauses: Sequence[PauseInForce]) -> datetime | None:
    """When the last of them ends by itself. None if one of them does not."""
    ends = [pause.until for pause in pauses if pause.until]
    return max(ends) if ends and len(ends) == len(pauses) else None
