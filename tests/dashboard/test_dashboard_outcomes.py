"""The dashboard tells the same story as pgsched.outcomes and job_status."""

import re

import pytest

from pgsched import Job
from pgsched.dashboard import _timeline
from support import eventually

JOB = "billing.send"
PAGE = f"/jobs/{JOB}"


async def send(execution):
    if execution.tenant_id == "b":
        raise ValueError("no card")


@pytest.fixture
async def stage(past, tenants, run):
    tenants("a", "b")
    stage = await past(Job(JOB, send, tenancy="per-tenant"))
    run(f"trigger {JOB} --at 2025-03-01")
    await stage.tick()
    return stage


async def test_every_page_shows_a_repair_as_unfinished_and_a_cancelled_one_as_failed(
    stage, web, run
):
    async def words():
        pages = [await web.get(path) for path in ("/", PAGE)]
        return [re.findall(r'data-word="(\w+)" data-at', page.text) for page in pages]

    run(f"rerun {JOB} --since 2025-03-01")
    await stage.plan()
    assert await words() == [["unfinished"]] * 2
    run(f"cancel {JOB}")
    assert await words() == [["failed"]] * 2
    assert "no card" in (await web.get(f"{PAGE}?at=2025-03-01")).text
    cancelled = stage.db.value("select id from pgsched.runs where outcome = 'cancelled'")
    assert ">Re-run<" in (await web.get(f"/runs/{cancelled}")).text


async def test_a_failure_is_dismissed_after_a_question(stage, web, db):
    assert f"{PAGE}/dismiss" in (await web.get(PAGE)).text
    assert "Dismiss 1 failure?" in (await web.get(f"{PAGE}/dismiss")).text
    assert db.value("select state from pgsched.job_status") == "failing"
    page = await web.post(f"{PAGE}/dismiss", follow_redirects=True)
    assert ">Healthy<" in page.text and "Nothing is failing" in page.text


async def test_a_failure_whose_run_was_deleted_is_still_listed(stage, web, db):
    db.execute("delete from pgsched.runs")
    assert "past its retention" in (await web.get(PAGE)).text


async def test_a_large_instant_is_counted_while_its_page_is_served(stage, web, monkeypatch):
    monkeypatch.setattr(_timeline, "LARGE_INSTANT", 2)
    assert "is being counted" in (await web.get(PAGE)).text

    async def counted():
        return "1 of 2 succeeded" in (await web.get(PAGE)).text

    await eventually(counted)
