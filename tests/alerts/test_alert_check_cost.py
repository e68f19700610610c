"""Looking for problems after an outage reads the gaps, and not the history around them."""

from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from pgsched import Job
from pgsched._db.statements import sql

JOB, LANES, HISTORY = "t.job", 200, 20_000
GAP = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=1)
ROWS_READ = """
    select pg_stat_get_xact_tuples_returned(indrelid)
        + sum(pg_stat_get_xact_tuples_returned(indexrelid))
    from pg_index where indrelid = 'pgsched.runs'::regclass group by indrelid"""
# For lane n: the key and the tenant of its schedule, and the tenant of its runs.
SHAPES = {
    "declared": lambda n: (None, None, None),
    "declared fan-out": lambda n: (None, None, f"t{n}"),
    "keys": lambda n: (f"k{n}", None, None),
    "keys of tenants": lambda n: ("k", f"t{n}", f"t{n}"),
    "keyed fan-outs": lambda n: (f"k{n}", None, "t0"),
}


def record(db, lanes, outcome, times):
    keys, tenants = zip(*lanes, strict=True)
    db.execute(
        """insert into pgsched.runs (job, schedule_key, tenant_id, scheduled_at, origin, outcome)
        select %s, key, tenant, at, 'schedule', %s
        from unnest(%s::timestamptz[]) at, unnest(%s::text[], %s::text[]) lane (key, tenant)
        order by md5(concat(at, key, tenant))""",  # as vacuum leaves a history: in no order
        *(JOB, outcome, times, list(keys), list(tenants)),
    )


def missed_lanes_and_rows_read(url):
    with psycopg.connect(url) as connection:
        connection.execute("set jit = off")
        problems = connection.execute(sql("alerts/find_problems").text).fetchall()
        lanes = sum(lanes for _, kind, lanes, *_ in problems if kind == "missed")
        return lanes, connection.execute(ROWS_READ).fetchone()[0]


@pytest.mark.parametrize("shape", SHAPES)
async def test_the_history_is_not_read_for_each_gap(declare, client, tenants, db, url, shape):
    lanes = list(dict.fromkeys(map(SHAPES[shape], range(LANES))))
    schedules = list(dict.fromkeys((key, tenant) for key, tenant, _ in lanes))
    in_history = [(key, tenant) for key, _, tenant in lanes]
    tenancy = "per-tenant" if lanes[0][2] else "global"
    tenants(*(f"t{n}" for n in range(LANES)))
    await declare(Job(JOB, lambda: None, cron="0 0 29 2 *", tenancy=tenancy))
    stored = [{"key": k, "tenant_id": t, "cron": "0 0 29 2 *"} for k, t in schedules if k]
    await client.schedule_many(JOB, stored)
    earlier = [GAP - timedelta(minutes=n + 1) for n in range(HISTORY // len(lanes))]
    record(db, in_history, "succeeded", earlier)
    record(db, schedules, "missed", [GAP])
    record(db, [("another", None)], "succeeded", [GAP + timedelta(seconds=n) for n in range(500)])
    db.execute("analyze pgsched.runs")

    missed, read = missed_lanes_and_rows_read(url)
    assert missed == len(schedules)
    assert read < HISTORY / 4

    # Only the gaps of the schedules that have since run on time are closed.
    record(db, in_history[-1:], "succeeded", [GAP + timedelta(minutes=n) for n in range(1, 4)])
    db.execute("analyze pgsched.runs")
    missed, read = missed_lanes_and_rows_read(url)
    assert missed == len(schedules) - 1
    assert read < HISTORY / 4
