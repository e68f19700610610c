"""Quick runs are claimed before they have a slot, and none of them is the worse for it."""

import asyncio

import pytest

from pgsched import Job
from pgsched._worker import ahead
from support import eventually

TENANTS, SLOTS = 800, 2
CLAIMED = "select count(*) from pgsched.occurrences where state = 'running' and job = 'a.quick'"


class Drain:
    """A fan-out whose handlers all get stuck, as soon as some runs have been claimed ahead."""

    def __init__(self, db):
        self.db, self.began, self.at_once, self.most_at_once = db, [], 0, 0
        self.stuck, self.freed = asyncio.Event(), asyncio.Event()

    async def handle(self, execution):
        self.began.append(execution.tenant_id)
        self.at_once += 1
        self.most_at_once = max(self.most_at_once, self.at_once)
        if self.scheduler._worker.claimer.ahead:
            self.stuck.set()
        await (self.freed.wait() if self.stuck.is_set() else asyncio.sleep(0))
        self.at_once -= 1

    async def check_each_ran_once(self):
        await eventually(lambda: self.db.value("select count(*) from pgsched.runs") >= TENANTS, 90)
        assert len(self.began) == len(set(self.began)) == TENANTS
        assert self.db.rows(
            "select outcome, attempt, count(*) from pgsched.runs group by 1, 2"
        ) == [{"outcome": "succeeded", "attempt": 1, "count": TENANTS}]


@pytest.fixture
def drain(start, db, client, numbered_tenants):
    async def begin(on_run=(), **options):
        numbered_tenants(TENANTS)
        drain = Drain(db)
        drain.job = Job("a.quick", drain.handle, tenancy="per-tenant", **options)
        drain.scheduler = await start(
            drain.job, concurrency=SLOTS, shutdown_grace=60, on_run=on_run
        )
        await client.trigger("a.quick")
        return drain

    return begin


async def test_runs_are_handed_back_uncounted_when_the_handlers_turn_slow(drain, db):
    drain = await drain()
    await eventually(drain.stuck.is_set)
    await eventually(lambda: db.value(CLAIMED) == drain.at_once == SLOTS)
    drain.freed.set()
    await drain.check_each_ran_once()
    assert drain.most_at_once == SLOTS


async def test_a_stopping_worker_hands_them_back_before_its_last_runs_end(drain, start, db):
    drain = await drain()
    await asyncio.wait_for(drain.stuck.wait(), 30)
    stopping = asyncio.create_task(drain.scheduler.stop())
    await eventually(lambda: db.value(CLAIMED) == drain.at_once)
    drain.freed.set()
    await stopping
    await start(drain.job)
    await drain.check_each_ran_once()


async def test_a_hold_stops_what_was_claimed_ahead(drain, client, db):
    drain = await drain()
    await asyncio.wait_for(drain.stuck.wait(), 30)
    await client.pause("a.quick", hold=True)
    await eventually(lambda: db.value(CLAIMED) == drain.at_once == SLOTS)
    began = len(drain.began)
    drain.freed.set()
    await eventually(lambda: db.value(CLAIMED) == 0)
    assert len(drain.began) == began
    await client.resume("a.quick")
    await drain.check_each_ran_once()


async def test_run_now_and_a_run_claimed_ahead_do_not_share_a_slot(drain, db, monkeypatch):
    monkeypatch.setattr(ahead, "_LONGEST_WAIT", 60)
    drain = await drain()
    await asyncio.wait_for(drain.stuck.wait(), 30)
    await eventually(lambda: drain.at_once == SLOTS)
    worker, began = drain.scheduler._worker, len(drain.began)
    db.value("insert into pgsched.tenants (id) values ('visitor') returning id")
    local = asyncio.create_task(drain.scheduler.run_now("a.quick", tenant_id="visitor"))
    await eventually(lambda: worker._local.any_waits)
    drain.freed.set()  # both handlers end, and the next ones get stuck
    drain.freed.clear()
    await eventually(lambda: "visitor" in drain.began and len(drain.began) >= began + SLOTS)
    drain.freed.set()
    await local
    assert drain.most_at_once == SLOTS


async def test_a_cancellation_reaches_what_was_claimed_ahead_and_hooks_hear_of_it(drain, db):
    heard = []
    drain = await drain(on_run=heard.append)
    await asyncio.wait_for(drain.stuck.wait(), 30)
    db.execute("select pgsched.cancel('a.quick')")
    # As the cancellation itself does, but surely before they are handed back.
    db.execute("update pgsched._occurrences set cancelled = true where state = 'running'")
    await eventually(lambda: db.value(CLAIMED) <= SLOTS)
    drain.freed.set()
    await eventually(lambda: len(heard) == TENANTS)
    assert sorted(run.id for run in heard) == db.column("select id from pgsched.runs order by id")


@pytest.mark.parametrize(
    "options", [{"on_crash": "fail"}, {"concurrency": 50}, {"rate": "100000/s"}], ids=str
)
async def test_a_job_that_counts_its_starts_is_never_claimed_ahead(drain, options):
    drain = await drain(**options)
    drain.freed.set()
    await drain.check_each_ran_once()
    assert not drain.stuck.is_set()
