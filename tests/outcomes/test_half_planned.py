"""An instant whose fan-out is still being planned never looks finished."""

import pytest

from pgsched import Job, TenantTable

JOB = "billing.send"
FAN_OUT = {"cron": "0 7 * * *", "tenancy": "per-tenant"}
TENANTS = 12_000  # more than are planned at once


@pytest.fixture
async def half_planned(past, numbered_tenants, client, db, handler):
    """A trigger whose first tenants have succeeded, while the others have no occurrence yet."""
    numbered_tenants(TENANTS)
    stage = await past(Job(JOB, handler.run, tenancy="per-tenant"))
    request = await client.trigger(JOB)
    for loop in stage.worker.planning:
        await loop.step()
        if db.value("select count(*) from pgsched.occurrences"):
            break
    db.execute(
        """with ended as (delete from pgsched._occurrences returning *)
        insert into pgsched.runs (job, tenant_id, scheduled_at, origin, outcome, request_id)
        select job, tenant, scheduled_at, origin, 'succeeded', request_id from ended"""
    )
    assert 0 < db.value("select count(*) from pgsched.runs") < TENANTS
    return stage, request


async def test_every_report_counts_unplanned_lanes_as_unfinished(half_planned, client, db, why):
    _, request = half_planned
    assert db.value("select unfinished from pgsched.instants") > 0
    progress = await client.get(request)
    assert progress.state == "pending" and progress.unfinished > 0
    (answer,) = why(JOB)
    assert (answer["verdict"], list(answer["counts"])) == ("unplanned", ["unplanned", "succeeded"])
    done = db.value("select tenant_id from pgsched.runs")
    to_come = db.value("select id from pgsched.tenants except select tenant_id from pgsched.runs")
    day = f"--at {answer['scheduled_at'][:19]}"
    verdicts = [why(f"{JOB} {day} --tenant {id}")[0]["verdict"] for id in (done, to_come)]
    assert verdicts == ["succeeded", "unplanned"]


async def test_cancel_claims_no_count_while_lanes_are_being_planned(half_planned, run, db):
    stage, _ = half_planned
    assert run(f"cancel {JOB}").stdout.startswith(f"Cancelling {JOB}: request")
    await stage.plan()
    assert db.value("select unfinished from pgsched.instants") == 0


@pytest.mark.parametrize("command", ["pause", "cancel"])
async def test_a_mistyped_tenant_is_pointed_out(past, tenants, handler, run, command):
    tenants("acme")
    await past(Job(JOB, handler.run, **FAN_OUT))
    assert "directory has no such tenant" in run(f"{command} {JOB} --tenant acmee").stdout
    assert "directory" not in run(f"{command} {JOB} --tenant acme").stdout


async def test_with_no_worker_the_commands_say_what_they_cannot_know(declare, db, handler, run):
    db.execute("create table customers as select 'acme' as id")
    await declare(Job(JOB, handler.run, **FAN_OUT), tenants=TenantTable("customers"))
    for line in (f"why {JOB} --tenant acme", f"pause {JOB} --tenant acme"):
        assert "No worker could read the directory" in run(line).stdout
