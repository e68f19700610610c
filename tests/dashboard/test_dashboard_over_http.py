"""Who is let in, what bad input gives, and what the pages make of a given history."""

import asyncio
import html
import re
import sys
import time
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from fastapi import FastAPI, HTTPException

from pgsched import Client, ConfigurationError, Scheduler
from pgsched.dashboard import create_app
from support import free_port, wait_for, with_parts
from support.confirmations import open_confirmation

JOB = "billing.export"
PAGE = f"/jobs/{JOB}"
TOKEN = "a-token-for-the-tests"
NIGHT = datetime(2026, 3, 2, 7, tzinfo=UTC)
MARKUP = '"><script>alert(1)</script>{{7*7}}'


@pytest.fixture
async def job(url):
    scheduler = Scheduler(url)
    scheduler.job(JOB, cron="0 0 29 2 *")(lambda execution: None)
    await scheduler.start()
    await scheduler.stop()


@pytest.fixture
async def site(url):
    """A client that calls the application in this process. ``peer`` is only a label on the call."""
    apps = []

    def site(database=url, *, peer="127.0.0.1", prefix=None, **options):
        apps.append(app := create_app(database, **options))
        if prefix:
            app = FastAPI()
            app.mount(prefix, apps[-1])
        transport = httpx.ASGITransport(app, client=(peer, 1))
        return httpx.AsyncClient(transport=transport, base_url="http://localhost")

    yield site
    for app in apps:
        await app.state.client.close()


@pytest.fixture
def record(db, job):
    def record(outcome, day=0, **columns):
        at = NIGHT + timedelta(days=day)
        row = {"job": JOB, "scheduled_at": at, "origin": "schedule", "outcome": outcome, **columns}
        places = ", ".join(["%s"] * len(row))
        statement = f"insert into pgsched.runs ({', '.join(row)}) values ({places}) returning id"
        return db.value(statement, *row.values())

    return record


def paused(db):
    return db.value("select paused from pgsched.job_status")


def links(response, text=""):
    found = re.findall(rf'(?:href|src|action)="([^"#]+)[^>]*>{text}', response.text)
    return [html.unescape(link) for link in found]


async def test_without_a_token_only_this_machine_is_served(site):
    assert (await site().get("/")).status_code == 200
    assert (await site(peer="192.0.2.1").get("/")).status_code == 403
    assert (await site().get("/", headers={"X-Forwarded-For": "192.0.2.1"})).status_code == 403


async def test_a_token_is_needed_for_every_page_and_button(site, job, db):
    web = site(token=TOKEN, peer="192.0.2.1")
    for given in ("", "Bearer", "Bearer wrong", f"Basic {TOKEN}"):
        web.headers["Authorization"] = given
        for path in ("/", PAGE, "/runs/1", "/schedules", "/workers", "/nowhere"):
            assert (await web.get(path)).status_code == 401
        assert (await web.post(f"{PAGE}/pause")).status_code == 401
    assert not paused(db)
    web.headers["Authorization"] = f"bearer  {TOKEN}"
    assert (await web.post(f"{PAGE}/pause")).status_code == 303
    assert paused(db)


async def test_signing_in_gives_a_cookie_that_hides_the_token_and_lapses(site, monkeypatch):
    web = site(token=TOKEN)
    assert (await web.post("/sign-in", data={"token": "wröng"})).status_code == 401
    answer = await web.post("/sign-in", data={"token": f" {TOKEN} ", "next": "/workers"})
    assert answer.headers["location"] == "/workers"
    cookie = answer.headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and TOKEN not in cookie

    kept = {"Cookie": cookie.partition(";")[0]}
    assert (await site(token=TOKEN).get("/", headers=kept)).status_code == 200
    assert (await site(token=TOKEN + "2").get("/", headers=kept)).status_code == 401
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert (await site(token=TOKEN).get("/", headers=kept)).status_code == 401


async def test_signing_in_never_leads_to_another_site(site):
    for page in ("//other.example", "/\\other.example", "https://other.example", "/\t/other"):
        answer = await site(token=TOKEN).post("/sign-in", data={"token": TOKEN, "next": page})
        assert answer.headers["location"] == "/"


async def test_only_local_and_allowed_host_names_are_answered(site):
    web = site(token=TOKEN, allowed_hosts=[" Jobs.Example.com "])
    web.headers["Authorization"] = f"Bearer {TOKEN}"
    for host in ("localhost:8080", "127.0.0.1", "[::1]:80", "JOBS.example.com:443"):
        assert (await web.get("/", headers={"Host": host})).status_code == 200
    for host in ("other.example", "localhost.other.example", "", "localhost@other.example"):
        answer = await web.get("/", headers={"Host": host})
        assert answer.status_code == 400 and "--allowed-host" in answer.text


async def test_a_change_from_another_site_or_by_a_link_is_refused(site, job, db):
    web = site()
    for headers in (
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
    ):
        assert (await web.post(f"{PAGE}/pause", headers=headers)).status_code == 403
    assert (await web.get(f"{PAGE}/pause")).status_code == 200
    assert (await web.get(f"{PAGE}/trigger")).status_code == 200
    assert not paused(db) and not db.rows("select id from pgsched._requests")
    await web.post(f"{PAGE}/pause", headers={"Origin": "http://localhost"})
    assert paused(db)


async def test_read_only_shows_no_buttons_and_refuses_every_change(site, record, db):
    run = record("failed", error="no")
    web = site(read_only=True)
    for path in (PAGE, f"/runs/{run}"):
        page = await web.get(path)
        assert page.status_code == 200
        assert "data-action" not in page.text
    for action in ("trigger", "pause", "resume", "cancel", "rerun"):
        assert (await web.post(f"{PAGE}/{action}", data={"since": "2026-01-01"})).status_code == 403
    assert not paused(db) and not db.rows("select id from pgsched._requests")


async def test_mounted_it_keeps_to_its_prefix_and_asks_the_host_application(site, record):
    async def is_admin(request):
        if "user" not in request.headers:
            raise HTTPException(302, headers={"Location": "/login"})
        return request.headers["user"] == "admin"

    record("failed", error="no")
    web = site(prefix="/ops/jobs", authorize=is_admin, peer="192.0.2.1")
    assert (await web.get("/ops/jobs/")).headers["location"] == "/login"
    assert (await web.get("/ops/jobs/", headers={"user": "guest"})).status_code == 403
    web.headers["user"] = "admin"
    for link in links(await web.get(f"/ops/jobs{PAGE}")):
        assert (await web.get(link, follow_redirects=True)).status_code == 200, link

    assert (await site(authorize=lambda request: False).get("/")).status_code == 403
    web = site(prefix="/ops", token=TOKEN)
    answer = await web.post("/ops/sign-in", data={"token": TOKEN}, follow_redirects=True)
    assert (answer.status_code, answer.url.path) == (200, "/ops/")


async def test_users_text_stays_text(site, record, url):
    texts = dict.fromkeys(("tenant_id", "error", "error_code", "traceback", "worker"), MARKUP)
    run = record("failed", result='"<script>alert(1)</script>"', **texts)
    async with Client(url) as client:
        await client.schedule(JOB, MARKUP, tenant_id=MARKUP, args=[MARKUP], every="1h")
    for path in ("/", PAGE, f"{PAGE}/trigger", f"/runs/{run}", "/schedules"):
        page = await site().get(path, params={"q": MARKUP, "tenant": MARKUP})
        assert "<script>alert" not in page.text and MARKUP in html.unescape(page.text), path
        policy = page.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy


async def test_bad_input_is_explained(site, job, db):
    web = site()
    for path, status, words in (
        ("/jobs/billing.exprot", 404, f'Did you mean "{JOB}"?'),
        ("/jobs/a%00b", 400, "NUL"),
        ("/runs/7", 404, "No run has the id 7"),
        ("/runs/seven", 400, "whole number"),
        ("/runs/" + "9" * 30, 400, "whole number"),
        ("/?page=0", 400, "whole number"),
        ("/?state=fialing", 400, 'Did you mean "failing"?'),
        ("/schedules?tenant=%00", 400, "NUL"),
        (f"{PAGE}?at=soonish", 400, "soonish"),
        (f"{PAGE}?before=0001-01-01T00:00%2B14:00", 400, "0001"),
        (f"{PAGE}/rerun?run=last", 400, "whole number"),
        (f"{PAGE}/rerun?since=2026-03-02&until=2026-03-01", 400, "is empty"),
        ("/static/missing.css", 404, "Not found"),
    ):
        answer = await web.get(path)
        assert answer.status_code == status and words in html.unescape(answer.text), path
    assert (await web.post(f"{PAGE}/pause", content=b"x" * 20_000)).status_code == 413
    assert (await web.post(f"{PAGE}/pause", data={"tenant": ""})).status_code == 400
    assert not paused(db)
    assert (await web.get("/jobs/ Billing.Export?request=999")).status_code == 200


async def test_an_unusable_database_is_named_without_its_password(site, url, empty_url):
    answer = await site(with_parts(url, port=free_port(), password="sesame")).get("/")
    assert answer.status_code == 503
    assert "cannot be reached" in answer.text and "sesame" not in answer.text
    answer = await site(empty_url).get("/")
    assert answer.status_code == 503 and "pgsched migrate" in answer.text


@pytest.mark.parametrize("lane", [{}, {"tenant_id": "a"}, {"schedule_key": "k", "tenant_id": "a"}])
async def test_the_timeline_gives_each_instant_its_outcome(site, record, lane):
    record("succeeded", 0, **lane)
    record("failed", 1, error="stands", **lane)
    record("succeeded", 1, tenant_id="another")
    record("failed", 2, error="mended", **lane)
    record("succeeded", 2, **lane)
    record("skipped-overlap", 3, **lane)
    missed = record("missed", 4, missed_from=NIGHT, missed_count=3)
    record("failed", 5, error="for now", will_retry=True, **lane)
    record("cancelled", 5, **lane)
    page = await site().get(PAGE)
    words = re.findall(r'data-word="(\w+)" data-at', page.text)
    assert words == ["succeeded", "failed", "recovered", "skipped", "missed", "failed"]
    errors = r'class="message">(.*?)<'
    assert re.findall(errors, (await site().get(f"{PAGE}?at=2026-03-03 07:00")).text) == ["stands"]
    assert re.findall(errors, (await site().get(f"{PAGE}?at=2026-03-04 07:00")).text) == []
    assert "3 instants from" in (await site().get(f"/runs/{missed}")).text


async def test_an_instant_too_large_to_sample_is_never_called_recovered(site, job, db):
    fan_out = """insert into pgsched.runs (job, tenant_id, scheduled_at, origin, outcome)
        select %s, n, %s, 'schedule', %s from generate_series(1, %s::integer) n"""
    db.execute(fan_out, JOB, NIGHT, "failed", 600)
    db.execute(fan_out, JOB, NIGHT, "succeeded", 599)
    page = await site().get(PAGE)
    assert re.findall(r'data-word="(\w+)" data-at', page.text) in (["mixed"], ["failed"])
    assert "599 of 600 succeeded" in page.text


async def test_a_search_re_runs_no_tenant_that_it_hides(site, record, db):
    for tenant in ("Élan-1", "Élan-2", "other"):
        record("failed", tenant_id=tenant, error="no")
    web = site()
    (link,) = links(await web.get(PAGE, params={"tenant": "lan"}), "Re-run")
    record("failed", tenant_id="Élan-3", error="since the page was shown")
    assert "Re-run 2 failures?" in (await open_confirmation(web, link)).words
    (link,) = links(await web.get(PAGE, params={"tenant": "LAN-2"}), "Re-run")
    asked = await open_confirmation(web, link)
    assert "Re-run 1 failure?" in asked.words
    await asked.confirm()
    assert db.column("select tenant_id from pgsched._requests") == ["Élan-2"]


async def test_charts_show_the_median_and_the_longest(site, record):
    for tenant, seconds in (("a", 1), ("b", 2), ("c", 9)):
        length = timedelta(seconds=seconds)
        started = NIGHT + 2 * length
        record("succeeded", tenant_id=tenant, attempt=1, duration=length, started_at=started)
    bars = re.findall(r"<title>(Median.*?)<", (await site().get(PAGE)).text)
    assert bars == ["Median 2 s, longest 9 s", "Median 4 s, longest 18 s"]


async def test_stored_schedules_are_paged_and_paused_one_at_a_time(site, job, url, db):
    async with Client(url) as client:
        given = [{"key": "weekly", "tenant_id": f"t{n:02}", "cron": "0 9 * * 1"} for n in range(60)]
        await client.schedule_many(JOB, given)
    web = site()
    first = await web.get("/schedules")
    second = await web.get(links(first, "Next")[0])
    assert [page.text.count("At 09:00") for page in (first, second)] == [50, 10]
    await web.post(f"{PAGE}/pause", data={"key": "weekly", "tenant": "t07"})
    assert db.column("select tenant_id from pgsched.schedules where paused") == ["t07"]
    assert (await web.get("/schedules?tenant=t07")).text.count(">Resume<") == 1


async def rows_read(path, table, url, db):
    """How many rows of a table, and entries of its indexes, the server reads for one page."""
    so_far = """select pg_stat_get_tuples_returned(indrelid)
            + sum(pg_stat_get_tuples_returned(indexrelid))
        from pg_index where indrelid = %s::regclass group by indrelid"""
    connected = """select count(*) from pg_stat_activity
        where datname = current_database() and application_name = 'pgsched client'"""
    db.execute("select pg_stat_force_next_flush()")
    before, app = db.value(so_far, table), create_app(url)
    async with app.state.client, httpx.AsyncClient(transport=httpx.ASGITransport(app)) as web:
        assert (await web.get(f"http://localhost{path}")).status_code == 200
    # A server process has reported what it read by the time that it has gone.
    await asyncio.to_thread(wait_for, lambda: db.value(connected) == 0)
    return db.value(so_far, table) - before


async def test_no_page_reads_more_than_the_instants_that_it_shows(job, url, db):
    db.execute(
        """insert into pgsched.runs (job, tenant_id, scheduled_at, origin, outcome)
        select %s, n %% 20, %s + n / 20 * interval '1 hour', 'schedule',
            case when n %% 97 = 0 then 'failed' else 'succeeded' end
        from generate_series(0, 39999) n""",
        JOB,
        NIGHT,
    )
    db.execute("analyze pgsched.runs")
    for path in (
        "/",
        PAGE,
        f"{PAGE}?tenant=7",
        f"{PAGE}?at=2026-03-02 07:00",
        f"{PAGE}?before=2026-04-01",
        f"{PAGE}/rerun?since=2026-03-02&until=2026-03-03",
        "/runs/1",
    ):
        assert 0 < await rows_read(path, "pgsched.runs", url, db) < 4_000, path


async def test_one_jobs_failures_are_not_read_again_for_every_other_job(job, url, db):
    db.execute(
        """insert into pgsched._jobs (name, digest, definition)
        select 'other.j' || n, digest, definition from pgsched._jobs, generate_series(1, 100) n"""
    )
    db.execute(
        """insert into pgsched.runs (job, tenant_id, scheduled_at, origin, outcome)
        select %s, n, %s, 'schedule', 'failed' from generate_series(1, 1000) n""",
        JOB,
        NIGHT,
    )
    db.execute("analyze pgsched._failing")
    assert 1_000 <= await rows_read("/", "pgsched._failing", url, db) < 5_000


async def test_the_overview_filters_by_health(site, job):
    assert PAGE in links(await site().get("/?state=no worker"))
    assert PAGE not in links(await site().get("/?state=healthy"))


def test_unsafe_settings_are_refused():
    for options, words in (
        ({"token": ""}, "at least 16"),
        ({"allowed_hosts": ["jobs.example.com"]}, "needs a token"),
        ({"token": TOKEN, "allowed_hosts": ["two words"]}, "not a host name"),
    ):
        with pytest.raises(ConfigurationError, match=words):
            create_app(**options)


def test_the_command_needs_a_token_beyond_loopback(cli):
    done = cli("dashboard", "--listen", "0.0.0.0:0")
    assert done.returncode == 2 and "PGSCHED_DASHBOARD_TOKEN" in done.stderr


def test_the_command_explains_a_port_in_use(cli, serve):
    done = cli("dashboard", "--listen", serve().removeprefix("http://"))
    assert done.returncode == 1 and "Give --listen another address" in done.stderr


def test_without_the_extra_the_command_says_how_to_install_it(spawn):
    code = "import sys; sys.modules['starlette'] = None; from pgsched._cli import main; main()"
    process = spawn(sys.executable, "-c", code, "dashboard")
    assert process.wait() == 1 and 'pip install ".[dashboard]"' in process.output
