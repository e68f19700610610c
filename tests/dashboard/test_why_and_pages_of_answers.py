"""why and the dashboard explain a skip, a deferral, and a wait for another job."""

from datetime import datetime

import httpx
import pytest

from pgsched import Defer, Job, Skip
from pgsched.dashboard import create_app
from support import eventually

JOB, IMPORT = "billing.send", "usage.import"
SEVEN = {"cron": "0 7 * * *"}
AT = "--at '2025-03-01 07:00'"


async def fine():
    pass


async def follow(stage, moment):
    while await stage.worker.following.step(datetime.fromisoformat(f"{moment}Z")) == 0:
        pass


@pytest.fixture
async def page(url):
    app = create_app(url)
    transport = httpx.ASGITransport(app)

    async def page(path):
        return (await web.get(path)).raise_for_status().text

    async with (
        app.state.client,
        httpx.AsyncClient(transport=transport, base_url="http://localhost") as web,
    ):
        yield page


async def test_a_skip_and_a_deferral_are_told_with_their_reasons(past, tenants, why, page, db):
    async def send(execution):
        if execution.tenant_id == "a":
            raise Skip("a <b>holiday</b>")
        raise Defer("1h", "rate limited")

    tenants("a", "b")
    stage = await past(Job(JOB, send, tenancy="per-tenant"))
    db.execute("select pgsched.trigger(%s, scheduled_at => '2025-03-01 07:00Z')", JOB)
    await stage.tick()
    assert why(f"{JOB} {AT}")[0]["counts"] == {"deferred": 1, "skipped": 1}
    (skipped,), (deferred,) = (why(f"{JOB} {AT} --tenant {tenant}") for tenant in "ab")
    assert "was skipped by its handler" in skipped["sentence"] and "holiday" in skipped["sentence"]
    assert "was deferred by its handler until" in deferred["sentence"]
    assert "rate limited" in deferred["sentence"]
    assert (skipped["repair"], deferred["repair"]) == (None, None)

    assert "The time that its handler deferred to" in await page(f"/jobs/{JOB}")
    assert "raised Defer" in await page(f"/runs/{deferred['run_id']}")
    text = await page(f"/runs/{skipped['run_id']}")
    assert "raised Skip" in text and "<b>holiday" not in text


async def test_a_follower_names_the_job_that_it_waits_for_and_that_failed(
    past, tenants, why, page, db
):
    async def load(execution):
        if execution.tenant_id == "b":
            raise ValueError("no file")

    tenants("a", "b")
    stage = await past(
        Job(IMPORT, load, tenancy="per-tenant", **SEVEN),
        Job(JOB, fine, tenancy="per-tenant", after=IMPORT),
        Job("billing.sum", fine, after=JOB),
    )
    await stage.plan("2025-03-01 07:00")
    await follow(stage, "2025-03-01 07:00")
    (own,), (whole,) = why(f"{JOB} {AT} --tenant b"), why(f"billing.sum {AT}")
    assert own["verdict"] == "following"
    assert f"is waiting for {IMPORT} at 2025-03-01 07:00" in own["sentence"]
    assert f"is waiting for every tenant of {JOB} at" in whole["sentence"]
    text = await page(f"/jobs/{JOB}")
    assert "2 waiting for another job" in text and f'href="/jobs/{IMPORT}?at=' in text
    assert why(f"{JOB} --at 2100-01-01")[0]["verdict"] == "upcoming"

    async def all_ended():
        await stage.tick("2025-03-01 07:01")
        await follow(stage, "2025-03-01 07:01")
        return not db.value("select sum(unfinished) from pgsched.instants")

    await eventually(all_ended)
    assert why(f"{JOB} {AT}")[0]["counts"] == {"skipped-upstream": 1, "succeeded": 1}
    (skipped,) = why(f"{JOB} {AT} --tenant b")
    (cause,) = why(skipped["repair"].removeprefix("pgsched why "))
    assert (cause["job"], cause["tenant_id"], cause["verdict"]) == (IMPORT, "b", "failed")
    assert "the job that it follows" in await page(f"/runs/{skipped['run_id']}")


async def test_a_follower_of_a_round_has_one_instant_for_all_zones(past, tenants, why):
    tenants(a="Asia/Tokyo", b="America/New_York")
    stage = await past(
        Job(IMPORT, fine, tenancy="per-tenant", time_zone="tenant", **SEVEN),
        Job(JOB, fine, after=IMPORT),
    )
    await stage.plan("2025-03-01 12:00")
    await follow(stage, "2025-03-01 12:00")
    (answer,) = why(f"{JOB} --at 2025-03-01")
    assert answer["scheduled_at"].startswith("2025-03-01T12:00")
    assert f"every tenant of {IMPORT} at 2025-03-01 07:00 local time" in answer["sentence"]
    assert f"It runs after {IMPORT}" in why(f"{JOB} --at 2100-01-01")[0]["sentence"]
