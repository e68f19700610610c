"""Reading a followed job: which of its instants a wait is for, and how a round of it stands."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from pgsched._calendar.timing import Timing
from pgsched._calendar.zones import TENANT, all_zones
from pgsched._db.statements import Rows, Script, sql
from pgsched._model.following import newest_instant, releases
from pgsched._model.policy import Policy
from pgsched._model.rounds import instants_at, newest_round, readings
from pgsched._planning.calendars import bound, for_target, read_version
from pgsched._planning.directory import Calendars, Target
from pgsched._planning.listing import Listing
from pgsched._planning.rounds import depends_on_tenants, recorded_rounds, timings_of_groups

Wait = Mapping[str, Any]  # a row of _take_waits

_FIRST_TENANTS_ASKED = 100  # nearly always, one of them is still in the directory


class NeedsDirectory(Exception):
    """The step must be taken again, with a listing. Reading one first would often be wasted."""


class Awaited(NamedTuple):
    """What a wait is for: the columns of _waits."""

    id: int
    upstream_at: datetime
    upstream_tenant: str | None
    wall: datetime | None = None


class RoundResult(NamedTuple):
    outcomes: Counter[str | None]
    blocking: list[str]  # the tenants that keep the follower from starting


class Followed:
    """An upstream, as one transaction sees it. ``jobs`` is the row of _lock_waits."""

    def __init__(
        self, follower: str, name: str, jobs: Mapping[str, Any], listing: Listing | None
    ) -> None:
        self.name = name
        self._follower, self._jobs, self._listing = follower, jobs, listing
        self._policy = Policy.from_json(jobs["upstream_policy"] or "{}")
        self._timing: Timing | None = None
        self._calendars: Calendars = {}

    @property
    def _directory(self) -> Listing:
        if self._listing is None:
            raise NeedsDirectory
        return self._listing

    def _read_timing(self) -> Script[Timing | None]:
        if self._timing is None and self._jobs["upstream_timing"] is not None:
            timing = Timing.from_json(self._jobs["upstream_timing"])
            if timing.calendar is not None:
                self._calendars = yield from read_version(self._policy.calendars)
            self._timing = bound(timing, self._calendars)
        return self._timing

    def _targets(self, timing: Timing, tenants: Sequence[str]) -> Script[list[Target]]:
        by_calendar = self._calendars if timing.calendar == TENANT else None
        return (yield from self._directory.named(tenants, timing.time_zone, by_calendar))

    def awaited_by(self, waits: Sequence[Wait]) -> Script[list[Awaited]]:
        """What each wait is for. Those are left out for which the upstream has had no instant."""
        if (timing := (yield from self._read_timing())) is None:
            return []
        if not depends_on_tenants(timing):
            return self._in_lanes([(wait, timing) for wait in waits])
        in_rounds: list[Wait] = []
        in_lanes: list[Wait] = []
        for wait in waits:
            has_lane = wait["tenant"] and not self._jobs["upstream_in_rounds"]
            (in_lanes if has_lane else in_rounds).append(wait)
        found = (yield from self._in_rounds(timing, in_rounds)) if in_rounds else []
        if in_lanes:
            targets = yield from self._targets(timing, [wait["tenant"] for wait in in_lanes])
            timings = (for_target(timing, target, self._calendars) for target in targets)
            found += self._in_lanes(list(zip(in_lanes, timings, strict=True)))
        return found

    def _lane_of(self, wait: Wait) -> str | None:
        tenant: str | None = wait["tenant"]
        return tenant if self._policy.per_tenant else ""

    def _in_lanes(self, waits: Sequence[tuple[Wait, Timing]]) -> list[Awaited]:
        return [
            Awaited(wait["id"], instant, self._lane_of(wait))
            for wait, timing in waits
            if (instant := _newest_instant(timing, wait["scheduled_at"])) is not None
        ]

    def _in_rounds(self, timing: Timing, waits: Sequence[Wait]) -> Script[list[Awaited]]:
        timings = yield from timings_of_groups(self._directory, timing, self._calendars)
        instants = sorted({wait["scheduled_at"] for wait in waits})
        own = yield from recorded_rounds(self._follower, instants[0], instants[-1])
        walls = {instant: wall for wall, instant in own.items()}
        rounds: dict[tuple[datetime, bool], tuple[datetime, datetime | None] | None] = {}
        found = []
        for wait in waits:
            at, is_taken = wait["scheduled_at"], self._jobs["takes_instants"] and not wait["key"]
            if (at, is_taken) not in rounds:
                wall = walls.get(at) if is_taken else None
                rounds[at, is_taken] = yield from self._round_for(timings, at, wall)
            if (round := rounds[at, is_taken]) is not None:
                found.append(Awaited(wait["id"], round[0], self._lane_of(wait), round[1]))
        return found

    def _round_for(
        self, timings: Sequence[Timing], at: datetime, wall: datetime | None
    ) -> Script[tuple[datetime, datetime | None] | None]:
        """The upstream's instant for a round, and the wall time if that round has many lanes."""
        if wall is None:
            if (round := newest_round(timings, at) if timings else None) is None:
                return None
            at, wall = round.instant, round.wall
        if not self._jobs["upstream_in_rounds"]:
            return at, wall
        return (yield from recorded_rounds(self.name, at, at)).get(wall, at), None

    def _about_round(self, statement: str, wait: Wait, **parameters: Any) -> Script[Rows]:
        zones, instants = _lanes_at(wait["wall"]) if wait["wall"] else (None, [wait["upstream_at"]])
        query = sql(f"following/{statement}").around(in_round=sql("following/in_round"))
        chain = self._jobs["chain"]
        return (
            yield query(
                upstream=self.name, zones=zones, instants=instants, chain=chain, **parameters
            )
        )

    def is_under_way(self, wait: Wait) -> Script[bool]:
        """Whether a lane of the round is running, or still to be planned."""
        found: bool = (yield from self._about_round("round_is_under_way", wait))[0]["found"]
        return found

    def has_unfinished(self, wait: Wait, *, ask_directory: bool) -> Script[bool]:
        """Whether the round waits for a tenant. Only the directory can say that it has left."""
        for most in (_FIRST_TENANTS_ASKED, None):
            rows = yield from self._about_round("list_unfinished_tenants", wait, most=most)
            tenants = [row["tenant_id"] for row in rows]
            if not tenants:
                break
            is_taken_as_present = len(tenants) == most and not ask_directory
            if is_taken_as_present or None in tenants or (yield from self._directory.find(tenants)):
                return True
        return False

    def result_of(self, wait: Wait) -> Script[RoundResult]:
        """How a round that has ended went."""
        rows = yield from self._about_round("count_round", wait)
        outcomes: Counter[str | None] = Counter({row["outcome"]: row["lanes"] for row in rows})
        blocking = [
            tenant
            for row in rows
            if not releases(row["outcome"], in_round=True)
            for tenant in row["tenants"]
        ]
        if blocking and outcomes["skipped-upstream"]:
            rows = yield from self._about_round("list_skipping_tenants", wait, tenants=blocking)
            if skipping := {row["tenant_id"] for row in rows}:
                blocking = [tenant for tenant in blocking if tenant not in skipping]
                outcomes.update({"skipped": len(skipping), "skipped-upstream": -len(skipping)})
        if blocking:
            blocking = list((yield from self._directory.find(blocking)))
        if passed_over := (yield from self._passed_over(wait)):
            outcomes[None] = len(passed_over)
        return RoundResult(outcomes, blocking + passed_over)

    def _passed_over(self, wait: Wait) -> Script[list[str]]:
        """The tenants with no run, because their instant was missed, paused or disabled.

        Where the planner has fanned an instant out, a tenant with no run has joined since.
        """
        rows = yield from self._about_round("list_planned_zones", wait)
        planned = {row["time_zone"] for row in rows}
        if planned and wait["wall"] is None:
            return []
        timing = yield from self._read_timing()
        groups: set[Timing] = set()
        if timing is not None and wait["wall"] is not None:
            groups = yield from self._groups_passed_over(timing, wait["wall"], planned)
            if not groups:
                return []
        tenants = [target.tenant or "" for target in (yield from self._directory.each("UTC"))]
        if timing is not None and groups:
            tenants = [
                target.tenant or ""
                for target in (yield from self._targets(timing, tenants))
                if for_target(timing, target, self._calendars) in groups
            ]
        rows = yield from self._about_round(
            "list_tenants_without_run", wait, tenants=tenants, last=wait["upstream_at"]
        )
        return [row["tenant_id"] for row in rows]

    def _groups_passed_over(
        self, timing: Timing, wall: datetime, planned: set[str]
    ) -> Script[set[Timing]]:
        groups = set()
        for group in (yield from timings_of_groups(self._directory, timing, self._calendars)):
            if group.time_zone not in planned and (instants := instants_at(group, wall)):
                interrupted = sql("following/was_interrupted")(
                    upstream=self.name, zone=group.time_zone, instant=instants[0]
                )
                if not planned or (yield interrupted)[0]["found"]:
                    groups.add(group)
        return groups


_newest_instant = lru_cache(maxsize=1024)(newest_instant)  # a fan-out's lanes share the answer


@lru_cache(maxsize=64)
def _lanes_at(wall: datetime) -> tuple[list[str], list[datetime]]:
    """Pairs of a zone and its instant. All zones count: a tenant may have moved since its run."""
    pairs = [(zone, instant) for zone in all_zones() for instant in readings(wall, zone)]
    return [zone for zone, _ in pairs], [instant for _, instant in pairs]
