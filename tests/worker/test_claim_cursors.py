"""A claim passes over the dead index entries that an old snapshot keeps, and loses nothing."""

import asyncio
import json

import pytest

from pgsched import Job
from support import Database, eventually

DONE, LEFT = 3_000, 20
CLAIM = """
select cardinality(claimed) as claimed, cursors
from pgsched._claim_v2(%s, %s, 2, %s, 0, '{}', '{}', '', null, null, 0, %s)
"""
ENTRIES_READ = """
select pg_stat_get_xact_tuples_returned('pgsched._occurrences_pending'::regclass)
    + pg_stat_get_xact_tuples_returned('pgsched._occurrences_running'::regclass)
"""
ADD = """
insert into pgsched._occurrences (job, key, tenant, scheduled_at, run_at, exclusive, state, origin, time_zone)
select %s, '', 't' || n, '2020-01-01Z', %s, true, 'pending', 'schedule', 'UTC'
from generate_series(%s::integer, %s::integer) n
"""  # noqa: E501


@pytest.fixture
def snapshot(url):
    with Database(url) as report:
        report.execute("begin isolation level repeatable read; select from pgsched.runs")
        yield


@pytest.fixture
def claim(db):
    def claim(worker, slots, cursors):
        membership = worker.membership
        with db.connection.transaction():
            before = db.value(ENTRIES_READ)
            (row,) = db.rows(CLAIM, membership.id, membership.manifest, slots, json.dumps(cursors))
            return row | {"read": db.value(ENTRIES_READ) - before}

    return claim


@pytest.mark.parametrize("options", [{}, {"concurrency": 2 * DONE}], ids=str)
async def test_a_claim_with_a_cursor_reads_none_of_the_dead_entries(
    stepped, snapshot, claim, db, options
):
    jobs = Job("a.big", print, tenancy="per-tenant", **options), Job("b.small", print)
    worker = (await stepped(*jobs)).worker
    db.execute(ADD, "a.big", "2020-01-01Z", 1, DONE + LEFT)
    assert claim(worker, DONE, {})["claimed"] == DONE
    db.execute("delete from pgsched._occurrences where state = 'running'")

    from_the_beginning = claim(worker, 1, {"a.big": {}})
    assert from_the_beginning["read"] > DONE
    db.execute(ADD, "b.small", "2019-01-01Z", 1, 1)
    from_the_cursor = claim(worker, 10, from_the_beginning["cursors"])
    assert from_the_cursor["claimed"] == 5 + 1
    assert from_the_cursor["read"] < 100


async def test_a_cursor_does_not_hide_runs_from_a_jobs_concurrency(stepped, snapshot, claim, db):
    job = Job("a.big", print, tenancy="per-tenant", concurrency=5)
    first, second = (await stepped(job)).worker, (await stepped(job)).worker
    db.execute(ADD, "a.big", "2020-01-01Z", 1, LEFT)
    cursors = claim(first, 2, {"a.big": {}})["cursors"]
    assert claim(second, 2, {})["claimed"] == 2
    answer = claim(first, 10, cursors)
    assert answer["claimed"] == 1
    assert claim(first, 10, answer["cursors"])["claimed"] == 0


async def test_work_that_turns_up_behind_a_cursor_still_runs(start, snapshot, db):
    async def handle(execution):
        await asyncio.sleep(0)

    scheduler = await start(Job("a.big", handle, tenancy="per-tenant"), poll_interval=60)
    claimer = scheduler._worker.claimer
    for added, run_at in enumerate(["2020-01-01Z", "2019-01-01Z", "2018-01-01Z"], 1):
        db.execute(ADD, "a.big", run_at, 1, DONE)
        claimer.wake()
        await eventually(lambda: not db.value("select count(*) from pgsched.occurrences"))
        assert db.value("select count(*) from pgsched.runs") == added * DONE
