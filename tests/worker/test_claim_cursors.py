"""A claim passes over the dead index entries that an old snapshot keeps, and loses nothing."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from pgsched import Job
from pgsched._worker.cursors import Cursors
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


@pytest.mark.parametrize("left_running", [1, 5], ids=["with room", "at its limit"])
async def test_a_count_from_the_beginning_reads_the_dead_entries_once_and_gives_a_cursor(
    stepped, snapshot, claim, db, left_running
):
    worker = (await stepped(Job("a.big", print, tenancy="per-tenant", concurrency=5))).worker
    db.execute(ADD, "a.big", "2020-01-01Z", 1, DONE)
    started = "update pgsched._occurrences set state = 'running', started_at = now(), worker = %s"
    db.execute(started, worker.membership.id)
    db.execute("delete from pgsched._occurrences")
    db.execute(ADD, "a.big", "2020-01-01Z", 1, LEFT)
    pending_part = claim(worker, left_running, {"a.big": {}})["cursors"]
    del pending_part["a.big"]["started_at"]

    from_the_beginning = claim(worker, 1, pending_part)
    assert DONE < from_the_beginning["read"] < DONE + 100
    assert claim(worker, 1, from_the_beginning["cursors"])["read"] < 100


async def test_a_cursor_from_before_the_clock_was_set_back_is_replaced(stepped, claim, db):
    worker = (await stepped(Job("a.big", print, tenancy="per-tenant", concurrency=5))).worker
    db.execute(ADD, "a.big", "2020-01-01Z", 1, LEFT)
    assert claim(worker, 10, {})["claimed"] == 5
    answer = claim(worker, 10, {"a.big": {"started_at": "2999-01-01T00:00Z"}})
    assert answer["claimed"] == 0
    oldest = "select min(started_at) = %s::timestamptz from pgsched._occurrences"
    assert db.value(oldest, answer["cursors"]["a.big"]["started_at"])


async def test_a_run_from_before_the_clock_was_set_back_hides_no_uncommitted_claim(
    stepped, claim, url, db
):
    job = Job("a.big", print, tenancy="per-tenant", concurrency=5)
    first, second = (await stepped(job)).worker, (await stepped(job)).worker
    db.execute(ADD, "a.big", "2020-01-01Z", 1, LEFT)
    assert claim(first, 1, {})["claimed"] == 1
    db.execute("update pgsched._occurrences set started_at = started_at + '1h'")
    with Database(url) as other, other.connection.transaction():
        (row,) = other.rows(CLAIM, first.membership.id, first.membership.manifest, 10, "{}")
        assert row["claimed"] == 4
        cursors = claim(second, 10, {"a.big": {}})["cursors"]
    assert claim(second, 10, cursors)["claimed"] == 0


@pytest.fixture
def parts_sent_at(monkeypatch):
    """Which parts of its cursor a claim has at that second, when every search is slow."""
    clock, cursors = SimpleNamespace(), Cursors()
    monkeypatch.setattr("pgsched._worker.cursors.time", clock)

    def parts_sent_at(seconds, finds=("run_at", "id", "started_at")):
        clock.monotonic = lambda: seconds
        sent = json.loads(cursors.for_claim())
        found = json.dumps({job: dict.fromkeys(finds) for job in sent})
        claimed = [{"job": "a.big"}] * DONE
        cursors.follow({"cursors": found, "search_seconds": 60, "claimed": claimed})
        return list(sent.get("a.big", ()))

    assert parts_sent_at(0) == parts_sent_at(20) == []
    return parts_sent_at


def test_the_count_is_put_off_for_longer_than_the_search_for_pending_work(parts_sent_at):
    assert parts_sent_at(20.9) == ["run_at", "id", "started_at"]
    assert parts_sent_at(21.1) == ["started_at"]
    assert parts_sent_at(30.1) == []


def test_a_claim_that_does_not_count_a_job_does_not_renew_its_count(parts_sent_at):
    assert parts_sent_at(30.1, finds=()) == []
    assert parts_sent_at(30.2) == ["run_at", "id"]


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
