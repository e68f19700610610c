"""Holds beside released workers, other pauses, pollers, cancellations and a tenants' directory."""

import pytest

from pgsched import Job, SyncClient, Tenant
from support import eventually, wait_for

JOB = "billing.charge"
APP = """
from pgsched import Scheduler
scheduler = Scheduler(poll_interval=0.1)
scheduler.job("billing.charge")(lambda: None)
scheduler.job("mail.send", every="100ms")(lambda: None)
"""
RAN = "select count(*) from pgsched.runs where job = %s and outcome = 'succeeded'"


async def nothing():
    pass


@pytest.mark.slow
def test_a_released_worker_obeys_a_hold_and_its_end(released, url, db, tmp_path):
    (tmp_path / "app.py").write_text(APP)
    released.start(url, "worker", "app.py")
    wait_for(lambda: db.value(RAN, "mail.send"), 90)
    with SyncClient(url) as client:
        client.pause("billing.*", tenant_id="a", hold=True)
        for tenant in "ab":
            client.trigger(JOB, tenant_id=tenant)
    wait_for(lambda: db.value(RAN, JOB))
    enough = db.value(RAN, "mail.send") + 5
    wait_for(lambda: db.value(RAN, "mail.send") >= enough)
    assert db.column("select tenant_id from pgsched.runs where job = %s", JOB) == ["b"]
    db.execute("select pgsched.pause('billing.*', null, 'a', until => now() + '1 s')")
    wait_for(lambda: db.value(RAN, JOB) == 2, 60)


async def test_work_waits_until_the_last_of_two_holds_is_lifted(start, client, db, finished):
    await start(Job(JOB, nothing))
    await client.pause("billing.*", hold=True)
    await client.pause("*", tenant_id="a", hold=True)
    held, other = [await client.trigger(JOB, tenant_id=tenant) for tenant in "ab"]
    await client.resume("billing.*")
    await finished(other)
    assert db.column("select waits_for from pgsched.occurrences") == ["hold"]
    await client.resume("*", tenant_id="a")
    assert (await finished(held)).succeeded == 1


async def test_held_work_can_be_cancelled(start, client, db, finished):
    await start(Job(JOB, nothing))
    await client.pause(JOB, tenant_id="a", hold=True)
    held = await client.trigger(JOB, tenant_id="a")
    await eventually(lambda: db.value("select parked_from from pgsched._occurrences"))
    await client.cancel("billing.*")
    assert [run.outcome for run in (await finished(held)).runs] == ["cancelled"]


@pytest.mark.parametrize("timing", [{}, {"measured_from": "end"}])
async def test_a_tenant_of_a_directory_is_held_and_goes_on_at_the_end(start, db, timing):
    class Directory:
        async def tenants(self):
            return [Tenant("a"), Tenant("b")]

    job = Job(JOB, nothing, every="100ms", tenancy="per-tenant", **timing)
    await start(job, tenants=Directory())
    hold = "select pgsched.pause('billing.*', null, 'a', true, now() + %s::interval)"
    db.execute(hold, "1 h")
    since = db.value("select now()")
    ran = f"{RAN} and tenant_id = %s and scheduled_at > %s"
    await eventually(lambda: db.value(ran, JOB, "b", since) >= 3)
    assert db.value(ran, JOB, "a", since) == 0
    db.execute(hold, "1 s")
    await eventually(lambda: db.value(ran, JOB, "a", since))


async def test_a_customers_resume_does_not_get_past_a_hold(start, client, db):
    await start(Job(JOB, nothing), Job("mail.send", nothing, every="100ms"))
    await client.pause("billing.*", hold=True)
    await client.schedule(JOB, "k", tenant_id="a", every="100ms")
    await client.resume(JOB, "k", tenant_id="a")
    await client.resume(JOB, tenant_id="a")
    enough = db.value(RAN, "mail.send") + 5
    await eventually(lambda: db.value(RAN, "mail.send") >= enough)
    assert db.value(RAN, JOB) == 0 and (await client.schedules(JOB))[0].held
    await client.resume("billing.*")
    await eventually(lambda: db.value(RAN, JOB))
