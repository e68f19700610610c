"""Deciding a follower's waits: each goes on waiting, becomes an occurrence, or is skipped.

A wait is looked at once when its upstream's instant is fully planned. If it must go on, it sleeps
until a run of that instant ends: see _wake_waits.sql. So waiting costs nothing.
"""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from pgsched._db.statements import Script, call, sql
from pgsched._model import following
from pgsched._model.following import Upstream, count_lanes, releases
from pgsched._model.policy import Policy
from pgsched._planning.directory import Target
from pgsched._planning.lanes import Entry, Written, insert, listed, make_entry
from pgsched._planning.listing import Listing
from pgsched._planning.upstreams import Awaited, Followed, Wait

WAITS_AT_ONCE = 2_000
_ROUNDS_AT_ONCE = 20
_NEXT_POLL = timedelta(milliseconds=100)
# For what no ending announces: a tenant that leaves or is paused, or a follower that is resumed.
_SHORTEST_SLEEP, _LONGEST_SLEEP = timedelta(seconds=5), timedelta(minutes=5)
_SLEEP_FOR_AGE = 0.02  # the older a wait, the longer it sleeps


def decide_waits(
    job: str,
    upstream: str,
    now: datetime | None,
    listing: Listing | None,
    written: Written,
    *,
    ask_directory: bool,
) -> Script[bool]:
    """Take one step, in a transaction. True if there may be more to do at once.

    Without ``ask_directory``, a round with many unfinished tenants is taken to need one of them.
    """
    locked = yield call("_lock_waits", p_job=job, p_upstream=upstream, p_now=now)
    if not locked:
        return False
    jobs = locked[0]
    followed, decisions = Followed(job, upstream, jobs, listing), _Decisions(job, jobs)

    def take(planned_until: datetime | None) -> Script[list[Wait]]:
        rows = yield call(
            "_take_waits",
            p_job=job,
            p_upstream=upstream,
            p_planned_until=planned_until,
            p_now=jobs["now"],
            p_most=WAITS_AT_ONCE,
        )
        return list(rows)

    if new := (yield from take(None)):
        awaited = yield from followed.awaited_by(new)
        if awaited:
            columns = zip(Awaited._fields, map(list, zip(*awaited, strict=True)), strict=True)
            yield sql("following/set_upstream_instants")(**dict(columns))
        known = {each.id for each in awaited}
        for wait in (wait for wait in new if wait["id"] not in known):
            reason = following.had_no_instant(decisions.upstream_name)
            decisions.ended(wait, Upstream(None, 0, 0, 0), reason)
    waits = (yield from take(jobs["planned_until"])) if jobs["planned_until"] else []
    rounds = 0
    for wait in waits:
        if wait["upstream_tenant"] is not None:
            _decide_lane(wait, decisions)
        elif rounds == _ROUNDS_AT_ONCE:
            continue
        elif (yield from followed.is_under_way(wait)):
            decisions.sleep(wait, _NEXT_POLL)
        else:
            rounds += 1
            yield from _decide_round(wait, followed, decisions, ask_directory)
    yield from decisions.write(written)
    return WAITS_AT_ONCE in (len(new), len(waits)) or rounds == _ROUNDS_AT_ONCE


def _decide_lane(wait: Wait, decisions: "_Decisions") -> None:
    at, outcome = wait["upstream_at"], wait["upstream_outcome"]
    if wait["upstream_state"] is None:
        goes = releases(outcome, in_round=False)
        upstream = decisions.upstream_name
        reason = None if goes else following.lane_did_not_succeed(upstream, at, outcome)
        decisions.ended(wait, count_lanes(at, {outcome: 1}), reason)
        if wait["was_skipped"] and outcome in ("skipped", "skipped-upstream"):
            decisions.pass_skip_on(wait)
    elif outcome == "succeeded":  # after complete(on=), the handler ends with no further run
        decisions.sleep(wait, _NEXT_POLL)
    elif wait["upstream_state"] == "running":  # its transaction may be older than the follower
        decisions.sleep(wait, _LONGEST_SLEEP)
    else:
        decisions.sleep(wait, None)


def _decide_round(
    wait: Wait, followed: Followed, decisions: "_Decisions", ask_directory: bool
) -> Script[None]:
    if (yield from followed.has_unfinished(wait, ask_directory=ask_directory)):
        decisions.sleep_a_while(wait)
    else:
        at, (outcomes, blocking) = wait["upstream_at"], (yield from followed.result_of(wait))
        goes = following.round_releases(outcomes, blocking)
        upstream = decisions.upstream_name
        reason = None if goes else following.tenants_did_not_succeed(upstream, at, blocking)
        decisions.ended(wait, count_lanes(at, outcomes), reason)


class _Decisions:
    """Gathers what becomes of some waits of one follower, then writes it."""

    def __init__(self, job: str, jobs: Mapping[str, Any]) -> None:
        self._job, self._jobs = job, jobs
        self.upstream_name: str = jobs["upstream_name"]  # its current one, for reasons
        self._now: datetime = jobs["now"]
        self._policy = Policy.from_json(jobs["policy"])
        self._sleeping: defaultdict[timedelta | None, list[int]] = defaultdict(list)
        self._skipped: dict[int, str] = {}
        self._deleted: list[int] = []
        self._passed_on: list[int] = []
        self._entries: list[Entry] = []

    def sleep(self, wait: Wait, length: timedelta | None) -> None:
        """A run of the upstream that ends wakes it in any case."""
        self._sleeping[length].append(wait["id"])

    def sleep_a_while(self, wait: Wait) -> None:
        length = (self._now - wait["scheduled_at"]) * _SLEEP_FOR_AGE
        self.sleep(wait, min(max(length, _SHORTEST_SLEEP), _LONGEST_SLEEP))

    def pass_skip_on(self, wait: Wait) -> None:
        """A repair that raises Skip leaves this wait skipped, and may release a round below it."""
        self._passed_on.append(wait["id"])

    def ended(self, wait: Wait, upstream: Upstream, reason: str | None) -> None:
        """The upstream has ended. ``reason`` says why that does not release the follower."""
        if not wait["was_skipped"]:
            # A re-run of a follower that has started before was released then.
            if reason is None or self._policy.even_if_failed or wait["has_started"]:
                self._release(wait, upstream)
            else:
                self._skipped[wait["id"]] = reason
        elif wait["has_started"]:
            self._deleted.append(wait["id"])
        elif reason is not None:
            self.sleep(wait, None)
        elif wait["is_paused"] or self._jobs["is_disabled"]:
            self.sleep_a_while(wait)
        else:
            self._release(wait, upstream)

    def _release(self, wait: Wait, upstream: Upstream) -> None:
        expires_at = wait["expires_at"]
        if expires_at is not None and expires_at < self._now:
            self.sleep(wait, None)  # expire_waits.sql records it
            return
        entry = make_entry(
            self._job,
            wait["key"],
            self._policy,
            Target(wait["tenant"], None, wait["time_zone"]),
            wait["scheduled_at"],
            "rerun" if wait["was_skipped"] else wait["origin"],
            self._now,
            wait["args"],
            wait["request_id"],
        )
        if entry.period and len(entry.period) == len(wait["period"] or ""):  # the same once_per
            entry = entry._replace(period=wait["period"], for_other_period=wait["for_other_period"])
        if wait["queues"]:
            entry = entry._replace(when_busy="wait")
        self._entries.append(entry._replace(expires_at=expires_at, upstream=upstream.to_json()))
        self._deleted.append(wait["id"])

    def write(self, written: Written) -> Script[None]:
        for length, ids in self._sleeping.items():
            look_at = None if length is None else self._now + length
            yield sql("following/put_waits_to_sleep")(ids=ids, look_at=look_at)
        if skipped := self._skipped:
            rows = yield sql("following/skip_waits")(
                ids=list(skipped), reasons=list(skipped.values())
            )
            written.runs += [row["id"] for row in rows]
        if self._passed_on:
            yield sql("following/pass_skips_on")(ids=self._passed_on)
        if self._deleted:
            yield sql("following/delete_waits")(ids=self._deleted)
        if self._entries:
            yield from insert(
                listed(_in_turn(self._entries)),
                self._now,
                written,
                expires=any(entry.expires_at is not None for entry in self._entries),
                backfilling=self._jobs["backfilling"],
            )


def _in_turn(entries: list[Entry]) -> list[Entry]:
    """Instants of a lane that are released together do not overlap: each waits for the last."""
    lanes, in_turn = set(), []
    for entry in sorted(entries, key=lambda entry: entry.scheduled_at):
        follows_another = (entry.key, entry.tenant) in lanes and entry.when_busy != "replace"
        in_turn.append(entry._replace(when_busy="wait") if follows_another else entry)
        lanes.add((entry.key, entry.tenant))
    return in_turn
