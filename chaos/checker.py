"""Holds the history and the ledger to each promise. It uses nothing of pgsched's own code.

Each check is a query for what must not exist.
"""

from dataclasses import dataclass
from typing import Any

import psycopg

from chaos import feature_checks
from chaos.mix import (
    BROKEN,
    CROWD,
    DRAINED,
    EXACTLY_ONCE,
    FIRST_LEAVER,
    FOLLOWER,
    HELD,
    MIX,
    NEW_NAME,
    OLD_NAME,
    PAGED,
    POISON,
    RATE,
    RATED,
    REMEMBERING,
    UPSTREAM,
)

PROMISES = (
    *("accounted for", "planned once", "one at a time", "fenced"),
    *("no leader", "one clock", "isolated"),
    *("within its rate", "held", "in order", "remembered"),
    *dict.fromkeys(promise for promise, _ in feature_checks.CHECKS),
)

_TABLES = (
    """create temp table lanes as
    select job, period, fans_out, coalesce(key::text, '') as key,
        coalesce(tenant::text, '') as tenant
    from unnest(%(jobs)s::text[], %(periods)s::int[], %(keys)s::int[], %(fans_out)s::bool[])
        mix (job, period, keys, fans_out)
    left join generate_series(1, keys) key on true
    left join generate_series(1, fans_out::int * %(tenants)s) tenant on true""",
    # The renamed job is checked under its old name. Of the erased tenants nothing should be left.
    "update ledger set job = %(old_name)s where job = %(new_name)s",
    "update writes set job = %(old_name)s where job = %(new_name)s",
    "delete from ledger where nullif(tenant, '')::bigint >= %(first_leaver)s",
    """create temp table history as
    select distinct on (id) id, occurrence_id, attempt, outcome, error_code, will_retry,
        replace(job, %(new_name)s, %(old_name)s) collate "default" as job, job as ran_as,
        coalesce(schedule_key, '') collate "default" as key,
        coalesce(tenant_id, '') collate "default" as tenant, missed_count,
        extract(epoch from scheduled_at)::float8 as instant,
        extract(epoch from coalesce(missed_from, scheduled_at))::float8 as first,
        extract(epoch from started_at)::float8 as started, result
    from all_runs where tenant_id is null or tenant_id::bigint < %(first_leaver)s""",
    "analyze lanes, history",
    # For each instant of a lane: how many times it was planned, and how many last words it has.
    """create temp table words as
    select job, key, tenant, instant, count(distinct coalesce(occurrence_id, -id)) as plannings,
        count(*) filter (where not will_retry) as last_words
    from (
        select id, occurrence_id, job, key, tenant, instant, will_retry
        from history where outcome <> 'missed'
        union all
        select id, occurrence_id, l.job, l.key, l.tenant, at, false
        from history h
        join lanes l on (l.job, l.key) = (h.job, h.key) and h.tenant in ('', l.tenant),
            generate_series(first::bigint, instant::bigint, period) at
        where outcome = 'missed') said
    where job = any (%(jobs)s) group by 1, 2, 3, 4""",
    "analyze words",
)

_CHECKS = {
    ("accounted for", "an instant has no last word in the history"): """
        select job, key, tenant, at
        from lanes l, generate_series(ceil(%(since)s / period)::bigint * period,
                                      floor(%(until)s)::bigint, period) at
        except select job, key, tenant, instant from words where last_words > 0""",
    ("accounted for", "a missed row miscounts its instants"): """
        select h.* from history h join (select distinct job, period from lanes) l using (job)
        where outcome = 'missed'
            and missed_count is distinct from (instant - first) / period + 1""",
    ("accounted for", "the history has a success that no handler finished"): """
        select h.* from history h left join ledger l
            using (occurrence_id, attempt, job, key, tenant, instant)
        where outcome = 'succeeded' and ended is null""",
    ("accounted for", "a handler started, and the history has no such attempt"): """
        select l.* from ledger l left join history h using (occurrence_id, attempt)
        where h.id is null and l.instant <= %(until)s
            and (l.job = any (%(jobs)s) or l.job = %(drained)s)""",
    # A run that has lost its worker four times has no success, and is still accounted for.
    ("accounted for", "a tenant of a paged fan-out was not run"): """
        select key, tenant::text from paged, generate_series(1, %(tenants)s) tenant
        except select key, tenant from history where job = %(paged)s and not will_retry
            and (outcome = 'succeeded' or error_code = 'WORKER_LOST')""",
    ("accounted for", "a drain did not run each tenant once"): f"""
        select instant, ran from (select extract(epoch from at)::float8 as instant from drains) d
        left join (
            select instant, count(*) as ran, count(distinct tenant::bigint) as tenants from history
            where job = %(drained)s and not will_retry
                and (outcome = 'succeeded' or error_code = 'WORKER_LOST')
            group by 1) h using (instant)
        where (ran = tenants and ran = (select count(*) from {CROWD})) is not true""",
    ("planned once", "a tenant of a paged fan-out was planned twice"): """
        select key, tenant from history where job = %(paged)s
        group by 1, 2 having count(distinct coalesce(occurrence_id, -id)) > 1""",
    ("planned once", "an instant was planned twice in a lane"): """
        select * from words where plannings > 1""",
    ("planned once", "something ran that is no instant of its schedule"): """
        select w.* from words w left join lanes l using (job, key, tenant)
        where period is null or instant::numeric %% period <> 0""",
    # Only its own worker, holding the claim to the end, can give an attempt one of these endings.
    ("one at a time", "two handlers held a lane at once"): """
        select * from (
            select l.*, max(ended) over (partition by l.job, l.key, l.tenant order by began
                rows between unbounded preceding and 1 preceding) as busy_until
            from ledger l join history h using (occurrence_id, attempt)
            where outcome = 'succeeded' or error_code in ('UNEXPECTED_ERROR', 'JOB_TIMEOUT')) held
        where began < busy_until""",
    ("one at a time", "one attempt was started twice"): "select * from ledger where starts > 1",
    ("fenced", "an exactly-once write was doubled"): """
        select job, key, scheduled_at::text, array_agg(attempt) from writes
        group by 1, 2, 3 having count(*) > 1""",
    ("fenced", "an exactly-once write and its success did not commit together"): """
        select * from (
            select job, key, extract(epoch from scheduled_at)::float8 as instant, attempt,
                true as written from writes) w
        full join (
            select job, key, instant, attempt, true as succeeded from history
            where job = any (%(exactly_once)s) and outcome = 'succeeded') h
        using (job, key, instant, attempt)
        where written is null or succeeded is null""",
    ("fenced", "an occurrence has two last words"): """
        select occurrence_id from history where not will_retry and occurrence_id is not null
        group by 1 having count(*) > 1""",
    ("no leader", "an occurrence was left unfinished"): """
        select id, job, schedule_key, tenant_id, state, worker from pgsched.occurrences
        where scheduled_at <= to_timestamp(%(until)s) and job = any (%(jobs)s)""",
    ("one clock", "a handler started before its instant"): """
        select * from ledger where began < instant""",
    # A wrong clock is out by three minutes at least. A suspended worker is late by seconds.
    ("one clock", "a start was recorded on a worker's clock"): """
        select l.*, started from ledger l join history using (occurrence_id, attempt)
        where abs(started - began) > 90""",
    ("one clock", "a row speaks of an instant that has not come"): """
        select * from history where instant > extract(epoch from clock_timestamp())""",
    ("isolated", "a job did not succeed beside a corrupt schedule and an open transaction"): """
        select job from lanes where job <> %(broken)s
        except select job from history where outcome = 'succeeded' and instant > %(blocked)s""",
    ("isolated", "a handler that kills its process started more than four times"): """
        select * from ledger where job = %(poison)s and attempt > 4""",
    ("within its rate", "a second had too many starts"): """
        select * from (
            select began, lag(began, %(rate)s) over (order by began) as earlier
            from ledger where job = %(rated)s) starts
        where began - earlier < 1""",
    ("held", "a run was claimed under a hold"): """
        select at::text from held_claims join holds on at > since and at < until""",
    ("held", "a run was still held after the resume"): """
        select id, state from pgsched.occurrences
        where job = %(held)s and scheduled_at <= to_timestamp(%(until)s)""",
    # A follower that is doubled or forgotten also breaks "planned once" or "accounted for".
    ("in order", "a follower started before its upstream had ended"): """
        with first_starts as (
            select job, instant, min(began) as began from ledger
            where job = any (%(followers)s) group by 1, 2
        ), last_endings as (
            select job as upstream, instant, max(ended) as ended
            from ledger l join history using (occurrence_id, attempt, job, instant)
            where job = any (%(upstreams)s) and outcome = 'succeeded' group by 1, 2
        )
        select * from unnest(%(followers)s::text[], %(upstreams)s::text[]) links (job, upstream)
        join first_starts using (job) join last_endings using (upstream, instant)
        where began < ended""",
    ("in order", "a follower started though its upstream did not succeed"): """
        select instant from ledger where job = %(follower)s
        except select instant from history where job = %(followed)s and outcome = 'succeeded'""",
    ("in order", "a follower was skipped though its upstream succeeded"): """
        select instant from history where job = %(follower)s and outcome = 'skipped-upstream'
        intersect select instant from history where job = %(followed)s and outcome = 'succeeded'""",
    ("remembered", "a run did not see its lane's last success"): """
        select * from (
            select key, instant, (result ->> 'saw')::float8 as saw,
                lag(instant) over (partition by key order by instant) as last_success
            from history where job = %(remembering)s and outcome = 'succeeded') runs
        where saw is distinct from last_success""",
}


@dataclass(frozen=True)
class Violation:
    promise: str
    what: str
    count: int
    example: str


@dataclass(frozen=True)
class Period:
    """In seconds since the epoch."""

    since: float
    blocked: float  # when the corrupt schedule and the open transaction came
    until: float


def check(
    connection: "psycopg.Connection[Any]", period: Period, tenants: int, *, features: bool
) -> list[Violation]:
    """The connection must have the ledger loaded, and with ``features`` the receiver's notes."""
    facts = vars(period) | {
        **feature_checks.FACTS,
        "old_name": OLD_NAME,
        "new_name": NEW_NAME,
        "first_leaver": FIRST_LEAVER,
        "jobs": list(MIX),
        "periods": [entry.period for entry in MIX.values()],
        "keys": [entry.keys for entry in MIX.values()],
        "fans_out": [entry.fans_out for entry in MIX.values()],
        "tenants": tenants,
        "exactly_once": EXACTLY_ONCE,
        "broken": BROKEN,
        "paged": PAGED,
        "drained": DRAINED,
        "poison": POISON,
        "rated": RATED,
        "rate": RATE,
        "held": HELD,
        "followers": list(UPSTREAM),
        "upstreams": list(UPSTREAM.values()),
        "follower": FOLLOWER,
        "followed": UPSTREAM[FOLLOWER],
        "remembering": REMEMBERING,
    }
    cursor = psycopg.ClientCursor(connection)
    cursor.execute("set work_mem = '256MB'; set jit = off")
    for statement in (*_TABLES, *(feature_checks.TABLES if features else ())):
        cursor.execute(statement, facts)
    violations = []
    for (promise, what), query in (_CHECKS | (feature_checks.CHECKS if features else {})).items():
        counted = f"select count(*), min(to_json(found)::text) from ({query}) found"
        ((count, example),) = cursor.execute(counted.encode(), facts)
        if count:
            violations.append(Violation(promise, what, count, example))
    return violations
