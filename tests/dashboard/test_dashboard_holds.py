"""The dashboard holds a job, and says what its runs wait for."""

import httpx
import pytest

from pgsched import Job, Retry
from pgsched.dashboard import create_app

JOB = "billing.send"
PAGE = f"/jobs/{JOB}"
MARKUP = "<script>alert(1)</script>"


async def fine():
    pass


async def broken():
    raise ValueError(MARKUP)


@pytest.fixture
async def app(url):
    app = create_app(url)
    async with app.state.client:
        yield app


@pytest.fixture
async def web(app):
    options = {"base_url": "http://localhost", "follow_redirects": True}
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), **options) as web:
        yield web


async def test_a_hold_is_made_and_lifted_and_a_customers_pause_stays(past, web, client, db):
    await past(Job(JOB, fine))
    for key in ("own", "other"):
        await client.schedule(JOB, key, tenant_id="a", every="1h")
    await client.pause(JOB, "own", tenant_id="a")
    assert "Put it on hold?" in (await web.get(f"{PAGE}/hold")).text

    page = (await web.post(f"{PAGE}/hold", data={"until": "2100-01-01 07:00"})).text
    assert ">Held<" in page and "2100-01-01 07:00:00 UTC" in page and 'id="resume"' not in page
    assert f"There is a hold on {JOB}" in (await web.get(f"{PAGE}/trigger")).text
    assert ">Held<" in (await web.get("/?state=held")).text
    assert (await web.get("/schedules")).text.count("2100-01-01 07:00:00 UTC") == 1

    form = {"pause": db.value("select id from pgsched._pauses")}
    for _ in range(2):  # a second press does nothing
        assert ">Held<" not in (await web.post(f"{PAGE}/lift", data=form)).text
    assert db.column("select key from pgsched.schedules where paused") == ["own"]


async def test_a_wrong_end_a_pattern_or_a_read_only_dashboard_holds_nothing(declare, app, web, db):
    await declare(Job(JOB, fine))
    assert (await web.post(f"{PAGE}/hold", data={"until": "soon"})).status_code == 400
    for action in ("hold", "pause", "resume", "cancel"):
        assert (await web.post(f"/jobs/*/{action}")).status_code == 404
    app.state.read_only = True
    for action in ("hold", "lift"):
        assert (await web.post(f"{PAGE}/{action}")).status_code == 403
    assert db.value("select state from pgsched.job_status") == "no worker"


async def test_the_pages_say_what_a_run_waits_for(past, web, client):
    stage = await past(Job(JOB, broken, rate="1/h", retry=Retry(2, backoff=0)))
    await client.trigger(JOB, tenant_id=MARKUP)
    await stage.tick()
    assert "Its rate of 1/h" in (await web.get(PAGE)).text
    assert "waits for its rate of 1/h" in (await web.get("/runs/1")).text
    await client.pause(JOB, tenant_id=MARKUP, hold=True)
    for path in (PAGE, "/runs/1"):
        page = (await web.get(path)).text
        assert "hold to be lifted" in page and MARKUP not in page


async def test_the_reason_for_a_pause_is_shown_as_text(past, web, client, db):
    stage = await past(Job(JOB, broken, pause_after_failures=1))
    await client.schedule(JOB, "k", tenant_id="a", every="1d")
    await client.trigger(JOB, "k", tenant_id="a")
    await stage.tick()
    await stage.worker.maintenance.step()
    for path in ("/", PAGE, "/schedules"):
        page = (await web.get(path)).text
        assert "Paused after 1 failure" in page and MARKUP not in page
    await web.post(f"{PAGE}/resume", data={"key": "k", "tenant": "a"})
    assert "Paused after" not in (await web.get(PAGE)).text
