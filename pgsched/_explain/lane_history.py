"""What is known of a lane's past: the timings that it had, its pauses, and its last words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from pgsched._calendar.clock_changes import ClockChange, clock_changes
from pgsched._calendar.timing import Timing
from pgsched._model.policy import Policy
from pgsched._planning.due import Span, localised

TICK = timedelta(microseconds=1)
DAWN, DUSK = datetime(1970, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)


class Era(NamedTuple):
    """From when a definition was in force."""

    start: datetime
    timing: Timing | None
    enabled: bool


class Pause(NamedTuple):
    start: datetime
    end: datetime | None
    of_tenant: bool = False


@dataclass(frozen=True, kw_only=True)
class Word:
    """A row of read_last_words.sql: the last word of some lanes, and one of them in full."""

    scheduled_at: datetime
    word: str
    lanes: int
    tenant_id: str | None
    worker: str | None
    origin: str
    attempt: int | None
    since: datetime | None
    run_id: int | None
    started_at: datetime | None
    duration: timedelta | None
    error_code: str | None
    error: str | None
    blocker_run_id: int | None
    blocker_at: datetime | None


class MissedRow(NamedTuple):
    id: int
    missed_from: datetime
    scheduled_at: datetime
    missed_count: int
    error: str


@dataclass(frozen=True, kw_only=True)
class LanePast:
    """With no tenant, a schedule that fans out stands for the lanes of all tenants of ``zone``."""

    job: str
    key: str | None
    tenant_id: str | None
    policy: Policy
    now: datetime
    workers: int
    eras: Sequence[Era]  # the first is taken to reach back for ever
    pauses: Sequence[Pause]
    born: datetime | None  # None: there is no such schedule
    checkpoint: datetime | None
    error: str | None
    owner: str | None  # the tenant that a stored schedule belongs to
    listed: bool | None = None  # whether the tenant is in the directory, if that can be known
    zone: str = "UTC"

    @property
    def fans_out(self) -> bool:
        return self.policy.per_tenant and self.owner is None

    @property
    def timing(self) -> Timing | None:
        return self.timing_at(DUSK)

    def timing_at(self, moment: datetime) -> Timing | None:
        timing = self.era_at(moment).timing
        return timing and localised(timing, self.zone)

    def era_at(self, moment: datetime) -> Era:
        return next((era for era in reversed(self.eras) if era.start < moment), self.eras[0])

    def pause_at(self, moment: datetime) -> Pause | None:
        return next((p for p in self.pauses if p.start < moment <= (p.end or DUSK)), None)

    def forgotten(self, moment: datetime) -> bool:
        kept = self.policy.retention
        return kept is not None and (self.now - moment).total_seconds() > kept

    def newest(
        self, since: datetime, until: datetime, most: int, *, bounded: bool = True
    ) -> list[datetime]:
        """The newest instants from one moment up to another. Unbounded, also those left out."""
        spans = self._spans(since, until, bounded)
        return [at for timing, *ends in spans for at in timing.last(ends[0], ends[1], most)][-most:]

    def first(self, since: datetime, until: datetime, *, bounded: bool = True) -> datetime | None:
        spans = self._spans(since, until, bounded)
        return next((at for timing, after, end in spans for at in timing.between(after, end)), None)

    def names(self, moment: datetime) -> bool:
        return self.first(moment, moment + TICK) is not None

    def clock_changes(self, since: datetime, until: datetime) -> list[ClockChange]:
        return [
            change for span in self._spans(since, until, True) for change in clock_changes(*span)
        ]

    def _spans(self, since: datetime, until: datetime, bounded: bool) -> Iterator[Span]:
        edges = [DAWN - TICK, *(era.start for era in self.eras[1:]), DUSK]
        for era, start, end in zip(self.eras, edges, edges[1:], strict=False):
            after, last = max(start, since - TICK), min(end, until - TICK)
            if (timing := era.timing) is not None and after < last:
                if not bounded:
                    timing = replace(timing, starts_at=None, ends_at=None, exclude=frozenset())
                yield Span(localised(timing, self.zone), after, last)
