"""An action does what its confirmation said, to what that showed, once."""

import asyncio
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from typing import TypedDict

import httpx
import pytest

from pgsched import Job
from pgsched._planning import pages
from pgsched._worker.fan_out import FanOut
from pgsched.dashboard import create_app
from support.confirmations import Confirmation, open_confirmation, press

JOB = "billing.send"
PAGE = f"/jobs/{JOB}"
TOKEN = "a-token-for-the-tests"
MONDAY, TUESDAY = (datetime(2025, 3, day, tzinfo=UTC) for day in (3, 4))
FAR_OFF = {"cron": "0 0 29 2 *"}


class Billing:
    """Fails until it is mended."""

    def __init__(self):
        self.mended, self.seen = False, []

    def job(self, name=JOB, **options):
        async def send(execution):
            if not self.mended:
                raise ValueError("no card")
            self.seen.append(execution.args)

        return Job(name, send, **options)


@pytest.fixture
def billing():
    return Billing()


@pytest.fixture
async def site(url):
    """Each is a dashboard of its own, which shares only the database with the others."""
    async with AsyncExitStack() as stack:

        async def site(address="http://localhost", **options):
            app = create_app(url, **options)
            await stack.enter_async_context(app.state.client)
            web = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url=address)
            return await stack.enter_async_context(web)

        yield site


@pytest.fixture
async def web(site):
    return await site()


def lanes(db, where, table="runs"):
    return db.column(
        f"""select concat_ws('/', tenant_id, schedule_key,
            extract(day from scheduled_at at time zone 'UTC'))
        from pgsched.{table} where {where} order by 1"""
    )


async def plan_first_page(stage):
    loop = next(loop for loop in stage.worker.planning if isinstance(loop, FanOut))
    await loop.step()


def paused(db):
    return db.column(
        """select concat_ws('/', tenant_id, key) from pgsched.schedules where paused
        union all
        select tenant_id from pgsched.paused_tenants where resumed_at is null order by 1"""
    )


async def test_a_re_run_leaves_out_other_days_later_failures_and_what_was_mended_since(
    past, billing, client, web, db
):
    stage = await past(billing.job())
    for tenant, day in (("a", MONDAY), ("a", TUESDAY), ("b", MONDAY), ("mended", MONDAY)):
        await client.trigger(JOB, tenant_id=tenant, scheduled_at=day)
        await stage.tick()
    asked = await press(web, PAGE, "Re-run the failed")
    assert "Re-run 3 failures? For 3 tenants, from 2 instants" in asked.words

    await client.trigger(JOB, tenant_id="later", scheduled_at=MONDAY)
    await stage.tick()
    billing.mended = True
    await client.trigger(JOB, tenant_id="mended", scheduled_at=MONDAY)
    await stage.tick()
    await asked.confirm(reason=" card updated ")
    assert "1 failure?" in (await open_confirmation(web, f"{PAGE}/rerun")).words
    await stage.tick()
    assert lanes(db, "origin = 'rerun'") == ["a/4", "b/3"]
    (row,) = db.rows("select * from pgsched.audit where action = 'rerun'")
    assert (row["actor"], row["reason"], row["details"]["count"]) == (
        "dashboard",
        "card updated",
        3,
    )


@pytest.mark.parametrize(("tenant", "key"), [("a", None), ("a", "k"), (None, "k"), (None, None)])
async def test_a_runs_re_run_is_for_its_own_lane(past, billing, client, web, db, tenant, key):
    stage = await past(billing.job())
    for each in (("a", None), ("a", "k"), (None, "k"), (None, None)):
        await client.trigger(JOB, each[1], tenant_id=each[0], scheduled_at=MONDAY)
    await stage.tick()
    run = db.value(
        """select id from pgsched.runs
        where (tenant_id, schedule_key) is not distinct from (%s::text, %s::text)""",
        tenant,
        key,
    )
    await (await press(web, f"/runs/{run}", "Re-run")).confirm()
    await stage.tick()
    assert lanes(db, "origin = 'rerun'") == lanes(db, f"id = {run}")


async def test_what_was_cancelled_runs_again_with_its_arguments(past, billing, client, web, db):
    stage, billing.mended = await past(billing.job()), True
    await client.schedule(JOB, "k", tenant_id="a", args="stored", **FAR_OFF)
    await client.trigger(JOB, "k", tenant_id="a", scheduled_at=MONDAY)
    await client.trigger(JOB, tenant_id="b", args="given", scheduled_at=MONDAY)
    for _ in range(2):  # the second time, it is the re-run that is cancelled
        await stage.plan()
        await client.cancel(JOB)
        asked = await open_confirmation(web, f"{PAGE}/rerun", cancelled=MONDAY.isoformat())
        assert "Re-run 2 cancelled runs?" in asked.words
        await asked.confirm()
    await stage.tick()
    assert sorted(billing.seen) == ["given", "stored"]


async def test_run_now_of_a_job_that_needs_arguments_takes_a_schedules_or_gives_the_command(
    past, billing, client, web
):
    class Order(TypedDict):
        number: int

    stage, billing.mended = await past(billing.job(args_type=Order)), True
    asked = await press(web, PAGE, "Run now")
    assert asked.address is None and f"pgsched trigger {JOB} --args JSON" in asked.words
    assert (await web.post(f"{PAGE}/trigger")).status_code == 400

    await client.schedule(JOB, "k", tenant_id="a", args={"number": 7}, **FAR_OFF)
    await (await open_confirmation(web, f"{PAGE}/trigger", key="k", tenant="a")).confirm()
    await stage.tick()
    assert billing.seen == [{"number": 7}]


async def test_many_clicks_in_two_processes_act_once(past, billing, site, db):
    await past(billing.job())
    one, other = await site(), await site()
    asked = await open_confirmation(one, f"{PAGE}/trigger")
    answers = await asyncio.gather(*(asked.confirm(web) for web in (one, other) * 3))
    answers.append(await other.get(asked.address))
    assert len({(answer.status_code, answer.headers["location"]) for answer in answers}) == 1
    assert db.column("select kind from pgsched._requests") == ["trigger"]
    assert db.column("select action from pgsched.audit") == ["trigger"]


async def test_a_late_second_click_does_not_pause_again(past, billing, client, web, db):
    await past(billing.job())
    asked = await press(web, PAGE, "Pause")
    await asked.confirm()
    await client.resume(JOB)
    await asked.confirm()
    assert db.value("select paused from pgsched.job_status") is False


async def test_a_changed_or_old_confirmation_asks_again(past, billing, tenants, web, db):
    tenants("a", "b")
    await past(billing.job(tenancy="per-tenant"))
    asked = await press(web, PAGE, "Run now")
    assert "Run it now for 2 tenants?" in asked.words
    tenants("c")
    again = Confirmation(web, await asked.confirm(reason="kept"))
    assert again.response.status_code == 409 and "for 3 tenants?" in again.words
    assert 'value="kept"' in again.response.text

    db.execute("update pgsched._confirmations set created_at = now() - interval '61 minutes'")
    anew = Confirmation(web, await again.confirm())
    assert "too old" in anew.words and not db.rows("select id from pgsched._requests")
    assert db.value("select count(*) from pgsched._confirmations") == 1
    assert (await anew.confirm()).status_code == 303


async def test_a_confirmation_serves_only_its_own_action(past, billing, web, db):
    await past(billing.job(), billing.job("billing.other"))
    address = (await open_confirmation(web, f"{PAGE}/trigger")).address
    for other in (address.replace("/trigger", "/hold"), address.replace(JOB, "billing.other")):
        assert (await web.post(other)).status_code == 409
    for bad in ("confirmation=x", "tenant=a"):
        assert (await web.post(f"{PAGE}/pause?{bad}")).status_code == 400
    assert not db.rows("select id from pgsched.audit")


async def test_a_schedule_with_no_tenant_is_paused_and_resumed_alone(
    past, billing, client, web, db
):
    await past(billing.job())
    for tenant in (None, "a", "b"):
        await client.schedule(JOB, "k", tenant_id=tenant, **FAR_OFF)
    asked = await open_confirmation(web, f"{PAGE}/pause", key="k")
    assert "Pause 1 schedule?" in asked.words
    await asked.confirm()
    assert paused(db) == ["k"]

    await client.pause(JOB, "k", tenant_id="a")
    asked = await open_confirmation(web, f"{PAGE}/resume", key="k")
    assert "Resume 1 schedule?" in asked.words
    await asked.confirm()
    assert paused(db) == ["a/k"]
    assert db.column("select action from pgsched.audit where actor = 'dashboard' order by id") == [
        "pause",
        "resume",
    ]


async def test_a_tenants_place_in_the_declared_fan_out_is_resumed_without_its_keys(
    past, billing, client, web, db
):
    await past(billing.job(tenancy="per-tenant", **FAR_OFF))
    await client.schedule(JOB, "k", tenant_id="a", **FAR_OFF)
    asked = await open_confirmation(web, f"{PAGE}/pause", tenant="a")
    assert "Pause 1 schedule of this tenant, and its place in 1 fan-out?" in asked.words
    await asked.confirm()
    assert paused(db) == ["a", "a/k"]
    await (await open_confirmation(web, f"{PAGE}/resume", tenant="a", declared=1)).confirm()
    assert paused(db) == ["a/k"]


@pytest.mark.parametrize(
    ("own", "left"), [("leave", ["fanned", "later/k", "own/k"]), ("lift", ["later/k"])]
)
async def test_resuming_a_job_asks_about_the_pauses_of_customers(
    past, billing, client, web, db, own, left
):
    await past(billing.job(tenancy="per-tenant", **FAR_OFF))
    for tenant in ("own", "later", "plain"):
        await client.schedule(JOB, "k", tenant_id=tenant, **FAR_OFF)
    await client.pause(JOB, "k", tenant_id="own", hold=True)
    await client.pause(JOB, tenant_id="fanned")
    await client.pause(JOB)
    asked = await press(web, PAGE, "Resume")
    assert "This resumes 3 schedules." in asked.words and "also lifts 1 hold" in asked.words
    assert "customers: 1 schedule and 1 place in a fan-out" in asked.words
    await client.pause(JOB, "k", tenant_id="later")
    await asked.confirm(own=own)
    assert paused(db) == left and db.value("select paused from pgsched.job_status") is False
    assert db.value("select count(*) from pgsched.pauses") == (own == "leave")


async def test_resume_does_not_lift_a_hold_that_came_since(past, billing, client, web, db):
    await past(billing.job())
    await client.pause(JOB)
    asked = await press(web, PAGE, "Resume")
    await client.pause(JOB, hold=True)
    page = await web.get((await asked.confirm()).headers["location"])
    assert "The job itself is still paused." in page.text
    assert db.column("select hold from pgsched.pauses") == [True]


async def test_a_job_that_was_paused_before_pauses_had_names_is_resumed(past, billing, web, db):
    await past(billing.job(**FAR_OFF))
    db.execute("select pgsched.pause(%s)", JOB)
    db.execute("update pgsched._jobs set paused_by = null")
    await (await press(web, PAGE, "Resume")).confirm()
    assert paused(db) == []


async def test_a_hold_is_made_after_a_wrong_end_and_lifted(past, billing, web, db):
    await past(billing.job(**FAR_OFF))
    asked = await press(web, PAGE, "Hold")
    again = Confirmation(web, await asked.confirm(until="soon"))
    assert again.response.status_code == 400 and "soon" in again.words
    await again.confirm(until="2h")
    asked = await press(web, PAGE, "Lift")
    assert "it covers 1 schedule" in asked.words
    await asked.confirm(reason="over")
    assert paused(db) == []
    assert db.column("select reason from pgsched.audit where action = 'resume'") == ["over"]


async def test_one_waiting_run_is_cancelled_and_the_rest_of_its_lane_runs(
    past, billing, client, web, db
):
    stage, billing.mended = await past(billing.job(overlap="queue")), True
    for day in (MONDAY, TUESDAY):
        await client.trigger(JOB, tenant_id="a", scheduled_at=day)
        await stage.plan()
    head = db.value("select id from pgsched.occurrences where state = 'pending'")
    asked = await open_confirmation(web, f"{PAGE}/cancel", occurrence=head)
    assert "Cancel 1 run?" in asked.words
    await asked.confirm()
    await stage.worker.maintenance.step()
    await stage.tick()
    assert lanes(db, "outcome = 'cancelled'") == ["a/3"]
    assert lanes(db, "outcome = 'succeeded'") == ["a/4"]
    assert db.column("select tenant_id from pgsched.audit where action = 'cancel'") == ["a"]
    assert not (await open_confirmation(web, f"{PAGE}/cancel", occurrence=head)).address


async def test_a_cancellation_follows_its_work_out_of_pages_and_spares_what_came_since(
    past, billing, client, numbered_tenants, web, db, monkeypatch
):
    monkeypatch.setattr(pages, "PAGE_SIZE", 2)
    numbered_tenants(6)
    stage = await past(billing.job(tenancy="per-tenant", overlap="allow"))
    await client.trigger(JOB, scheduled_at=MONDAY)
    await plan_first_page(stage)
    assert db.value("select count(*) from pgsched._pages") == 2
    await client.trigger(JOB, "asked", tenant_id="t1", scheduled_at=MONDAY)
    asked = await press(web, PAGE, "Cancel runs")
    assert "ends 6 waiting and aborts 0 running" in asked.words and "1 request" in asked.words

    await stage.plan()
    await client.trigger(JOB, tenant_id="t1", scheduled_at=TUESDAY)
    await stage.plan()
    await client.trigger(JOB, tenant_id="t2", scheduled_at=TUESDAY)
    await asked.confirm()
    await stage.plan()
    assert len(lanes(db, "outcome = 'cancelled'")) == 7
    assert lanes(db, "true", "occurrences") == ["t1/4", "t2/4"]


async def test_one_tenant_is_cancelled_while_it_is_still_in_a_page(
    past, billing, client, numbered_tenants, web, db, monkeypatch
):
    monkeypatch.setattr(pages, "PAGE_SIZE", 2)
    numbered_tenants(6)
    stage = await past(billing.job(tenancy="per-tenant"))
    await client.trigger(JOB, scheduled_at=MONDAY)
    await plan_first_page(stage)
    tenant = db.value("select tenants[1] from pgsched._pages limit 1")
    await (await open_confirmation(web, f"{PAGE}/cancel", tenant=tenant)).confirm()
    await stage.plan()
    assert lanes(db, "outcome = 'cancelled'") == [f"{tenant}/3"]
    assert len(lanes(db, "true", "occurrences")) == 5


async def test_dismissing_leaves_a_failure_that_came_since(past, billing, client, web, db):
    stage = await past(billing.job())
    for tenant in ("a", "again"):
        await client.trigger(JOB, tenant_id=tenant, scheduled_at=MONDAY)
    await stage.tick()
    asked = await press(web, PAGE, "Dismiss")
    assert "Dismiss 2 failures?" in asked.words
    for tenant in ("again", "later"):
        await client.trigger(JOB, tenant_id=tenant, scheduled_at=TUESDAY)
    await stage.tick()
    page = await web.get((await asked.confirm()).headers["location"])
    assert "Dismissed 1 problem." in page.text
    assert lanes(db, "true", "failing") == ["again/4", "later/4"]


async def test_a_period_with_no_tenant_is_reopened_without_the_tenants_of_its_key(
    past, billing, client, web, db
):
    stage, billing.mended = await past(billing.job(once_per="month")), True
    for tenant in (None, "a"):
        await client.schedule(JOB, "k", tenant_id=tenant, args=tenant or "none", **FAR_OFF)
    await client.trigger(JOB, "k", scheduled_at=MONDAY)
    await stage.tick()
    first, second = [
        await open_confirmation(web, f"{PAGE}/reopen", key="k", period="2025-03") for _ in range(2)
    ]
    await first.confirm()
    await stage.tick()
    assert (await second.confirm()).status_code == 409
    assert lanes(db, "true") == ["a/k/3", "k/3", "k/3"]
    assert sorted(billing.seen) == ["a", "none", "none"]


async def test_the_audit_names_the_visitor(past, billing, site, db):
    await past(billing.job())

    async def visitor(request):
        return request.headers["user"]

    mounted = await site(authorize=lambda request: True, visitor=visitor)
    mounted.headers["user"] = "x" * 300
    with_token = await site(token=TOKEN)
    await with_token.post("/sign-in", data={"token": TOKEN, "name": " Zoë <on call> "})
    for web in (mounted, with_token):
        await (await open_confirmation(web, f"{PAGE}/trigger")).confirm()
    assert db.column("select actor from pgsched.audit order by id") == ["x" * 200, "Zoë <on call>"]


async def test_an_action_leads_back_to_its_page_and_never_to_another_site(past, billing, web):
    await past(billing.job())
    for came_from, query, expected in (
        ("http://localhost/schedules?page=2", {}, "/schedules?page=2&done="),
        (f"http://localhost{PAGE}/hold", {}, f"{PAGE}?done="),
        ("http://localhost//other.example", {}, f"{PAGE}?done="),
        ("", {"back": "https://other.example"}, f"{PAGE}?done="),
    ):
        web.headers["referer"] = came_from
        answer = await (await open_confirmation(web, f"{PAGE}/trigger", **query)).confirm()
        assert answer.headers["location"].startswith(expected)
    assert (await web.get("//other.example/")).headers.get("location", "/").count("//") == 0


async def test_signing_out_ends_the_cookie_in_every_process_and_no_other_cookie(site):
    one, other, colleague = [await site(token=TOKEN) for _ in range(3)]
    assert "Enter the token" in (await one.get("/sign-in")).text
    for web in (one, colleague):
        await web.post("/sign-in", data={"token": TOKEN})
    assert (await one.get("/sign-in?next=/workers")).headers["location"] == "/workers"
    other.cookies = httpx.Cookies(one.cookies)
    assert (await other.get("/")).status_code == 200
    await one.post("/sign-out")
    assert [(await web.get("/")).status_code for web in (one, other, colleague)] == [401, 401, 200]


async def test_a_cookie_is_for_one_port(site):
    one, other = [await site(f"http://localhost:{port}", token=TOKEN) for port in (8001, 8002)]
    for web in (one, other):
        await web.post("/sign-in", data={"token": TOKEN})
    (own,), (foreign,) = one.cookies.jar, other.cookies.jar
    assert own.name != foreign.name
    one.cookies.clear()
    answer = await one.get("/", headers={"Cookie": f"{own.name}={foreign.value}"})
    assert answer.status_code == 401


async def test_the_buttons_of_a_renamed_job_reach_what_it_did_under_its_old_name(
    past, start, finished, billing, client, web, db
):
    stage = await past(billing.job("billing.old", **FAR_OFF))
    await client.trigger("billing.old", tenant_id="a", scheduled_at=MONDAY)
    await stage.tick()
    await client.pause("billing.old")
    await stage.leave()
    await start(billing.job(previous_names=["billing.old"], **FAR_OFF))
    await (await press(web, PAGE, "Resume")).confirm()
    asked = await open_confirmation(web, f"{PAGE}/rerun", since="2025-03-01")
    assert "Re-run 1 failure?" in asked.words
    await asked.confirm()
    await finished(db.value("select max(id) from pgsched._requests"))
    assert paused(db) == [] and lanes(db, "origin = 'rerun'") == ["a/3"]
