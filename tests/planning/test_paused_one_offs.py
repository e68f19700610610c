"""A one-off has no other chance, so one that falls due while it is switched off leaves a row."""

from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from pgsched import Job
from support import eventually
from support.planning import plan_all

JOB = "billing.remind"
MISSED = "select scheduled_at from pgsched.runs where outcome = 'missed' and schedule_key = 'k'"


def soon(db):
    return db.value("select now()") + timedelta(seconds=0.3)


@pytest.mark.parametrize("paused", ["job", "key", "tenant", "before it is stored", "disabled"])
async def test_it_leaves_one_missed_row(stepped, client, db, paused):
    s = await stepped(Job(JOB, lambda: None, enabled=paused != "disabled"))
    if paused == "before it is stored":
        await client.pause(JOB)
    await client.schedule(JOB, "k", tenant_id="acme", at=s.at(60))
    filters = {"job": {}, "key": {"key": "k"}, "tenant": {"tenant_id": "acme"}}
    if paused in filters:
        await client.pause(JOB, **filters[paused])
    for second, expected in ((59, []), (60, [s.at(60)]), (61, [s.at(60)])):
        await s.worker.maintenance.step(s.at(second))
        await s.tick(second)
        assert db.column(MISSED) == expected
    assert db.value("select count(*) from pgsched.runs") == 1


@pytest.mark.parametrize("then", ["resume", "unschedule", "move"])
async def test_the_row_is_written_even_if_no_worker_saw_it_pass(declare, client, db, then):
    await declare(Job(JOB, lambda: None))
    await client.pause(JOB)
    await client.schedule(JOB, "k", at=(at := soon(db)))
    await eventually(lambda: db.value("select now() > %s", at))
    if then == "move":
        await client.schedule(JOB, "k", at=at + timedelta(days=1))
    else:
        await getattr(client, then)(JOB, "k")
    assert db.column(MISSED) == [at]


async def test_one_that_is_resumed_in_time_runs(stepped, client):
    s = await stepped(Job(JOB, lambda: None))
    await client.schedule(JOB, "k", at=s.at(60))
    await client.pause(JOB)
    await client.resume(JOB)
    await s.worker.maintenance.step(s.at(60))
    await s.tick(60)
    assert s.history("outcome") == [(60, "succeeded")]


@pytest.mark.parametrize("then", ["resume", "unschedule", "move"])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Lima"])
async def test_one_in_a_tenants_zone_leaves_a_row_only_if_it_has_passed_there(
    stepped, client, db, zone, then
):
    s = await stepped(Job(JOB, lambda: None))
    db.execute("insert into pgsched.tenants (id, time_zone) values ('acme', %s)", zone)
    await client.pause(JOB)
    at = soon(db)
    wall = at.astimezone(ZoneInfo("Europe/Berlin")).replace(tzinfo=None)
    await client.schedule(JOB, "k", tenant_id="acme", at=wall, time_zone="tenant")
    await eventually(lambda: db.value("select now() > %s", at))
    if then == "move":
        await client.schedule(JOB, "k", tenant_id="acme", at=at + timedelta(days=1))
    elif then == "resume":
        await client.resume(JOB)
    else:
        await client.unschedule(JOB, "k", tenant_id="acme")
    await s.worker.maintenance.step()
    await plan_all(s.worker, None)
    assert db.column(MISSED) == [at] * (zone == "Europe/Berlin")
    if then == "resume":
        reported = db.value("select count(*) from pgsched._unrun_one_offs")  # for health --strict
        assert reported == (zone == "Europe/Berlin")
