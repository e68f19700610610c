"""Which instants a job has, and which instants of its upstream each of them waits for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

from pgsched._calendar.timing import Timing
from pgsched._calendar.zones import TENANT
from pgsched._model.following import newest_instant
from pgsched._model.job import Job
from pgsched._model.periods import period_of_date
from pgsched._model.rounds import Round, instants_at, newest_round
from pgsched._planning.calendars import for_target
from pgsched._planning.directory import Calendars, Target
from pgsched._planning.rounds import depends_on_tenants


@dataclass(frozen=True)
class Chain:
    """A job, the job that it follows, and so on."""

    jobs: tuple[Job, ...]

    @staticmethod
    def of(job: Job, named: Callable[[str], Job]) -> "Chain":
        jobs = [job]
        while (after := jobs[-1].after) is not None:
            jobs.append(named(after.job))
        return Chain(tuple(jobs))

    @property
    def upstream(self) -> "Chain":
        return Chain(self.jobs[1:])

    @property
    def source(self) -> Job:
        """The job whose instants it has: itself, or the nearest above it that has a timing."""
        return next((job for job in self.jobs if job._timing is not None), self.jobs[0])

    @property
    def varies_by_tenant(self) -> bool:
        timing = self.source._timing
        return timing is not None and depends_on_tenants(timing)

    @property
    def has_rounds(self) -> bool:
        """Whether its instants are the rounds of a timing that varies by tenant."""
        takers = self.jobs[: self.jobs.index(self.source)]
        return self.varies_by_tenant and any(job.tenancy == "global" for job in takers)


@dataclass(frozen=True)
class Awaited:
    """The runs of the upstream that one lane of a follower waits for."""

    at: datetime | None  # None if the upstream has had no instant
    lanes: Mapping[str | None, Sequence[datetime]]
    closes_at: datetime | None = None  # of a round. Until then, not all of it has been planned

    @cached_property
    def instants(self) -> set[datetime]:
        return {instant for instants in self.lanes.values() for instant in instants}


NO_INSTANT = Awaited(None, {})


class Instants:
    """A chain's timing, for the tenants that the directory has now."""

    def __init__(self, chain: Chain, targets: Sequence[Target], calendars: Calendars) -> None:
        """``targets`` are those of the chain's source."""
        timing = chain.source._timing
        assert timing is not None
        self.chain = chain
        self.usual = for_target(timing, without_tenants(chain.source), calendars)
        self.by_tenant = {each.tenant: for_target(timing, each, calendars) for each in targets}
        self.timings: list[Timing] = list(dict.fromkeys(self.by_tenant.values())) or [self.usual]

    def awaited_by(
        self,
        follower: Job,
        tenant: str | None,
        tenants: Sequence[str | None],
        instant: datetime,
        round: Round | None,
    ) -> Awaited:
        """``tenants`` are this job's lanes that count. ``round`` is the follower's, if any."""
        chain, has_own_timing = self.chain, follower._timing is not None
        every_zone = chain.varies_by_tenant and follower.tenancy == "global"
        if not (chain.has_rounds or every_zone):
            timing = self.by_tenant.get(tenant, self.usual)
            at = newest_instant(timing, instant) if has_own_timing else instant
            return Awaited(at, dict.fromkeys(tenants, (at,)) if at else {})
        round = round or newest_round(self.timings, instant)
        if round is None:
            return NO_INSTANT
        if chain.has_rounds:
            return Awaited(round.instant, dict.fromkeys(tenants, (round.instant,)), round.closes_at)
        instants = {timing: instants_at(timing, round.wall) for timing in self.timings}
        lanes = {each: instants[timing] for each, timing in self.by_tenant.items()}
        return Awaited(round.instant, lanes, round.closes_at)


def periods_of(job: Job, dates: Sequence[date]) -> Sequence[str | None]:
    """The once_per periods of the dates that one instant stands for."""
    if job.once_per is None:
        return [None]
    return list(dict.fromkeys(period_of_date(job.once_per, day) for day in dates))


def without_tenants(job: Job) -> Target:
    return Target(zone="UTC" if job.time_zone == TENANT else job.time_zone)
