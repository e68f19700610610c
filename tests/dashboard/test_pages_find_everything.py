"""Failures, tenants, runs, schedules, logs, alerts and the audit can each be reached."""

import csv
import io
import logging
from datetime import UTC, datetime, timedelta

import pytest

from pgsched import Client, Job, Scheduler
from pgsched.dashboard import _failure_pages
from support import eventually
from support.pages import every_page, open_page

JOB = "billing.send"
PAGE = f"/jobs/{JOB}"
NIGHT = datetime(2025, 3, 1, 7, tzinfo=UTC)
ODD_IDS = [
    "a/b",
    "..",
    ".",
    "../runs",
    "a/",
    "50%",
    "%2F",
    "a?b=c#d",
    " a ",
    "a\\b",
    "é 店",
    "a\nb",
]


async def send(execution):
    logging.getLogger("shop").warning("Charging <b>%s</b>", execution.tenant_id)
    if execution.tenant_id.endswith("0"):
        raise RuntimeError("the gateway answered 503")
    if execution.tenant_id.endswith("1"):
        raise RuntimeError("the gateway answered 402")
    raise ValueError(f"{execution.tenant_id} has no card for invoice {id(execution)}")


@pytest.fixture
def fail(past, tenants, run):
    """Runs one instant, at which all those tenants fail."""

    async def fail(*ids, handler=send, **options):
        tenants(*ids)
        stage = await past(Job(JOB, handler, tenancy="per-tenant", **options))
        run(f"trigger {JOB} --at 2025-03-01T07:00")
        await stage.tick()
        while stage.db.value("select count(*) from pgsched.occurrences"):
            await stage.tick()
        return stage

    return fail


def read_csv(response):
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"), newline="")))


def run_ids(pages):
    return [int(row.source.split('"')[1][4:]) for page in pages for row in page.part("runs").rows()]


@pytest.mark.parametrize("query", [{}, {"at": "2025-03-01 07:00"}])
async def test_failures_are_grouped_by_error_and_all_are_listed(fail, web, monkeypatch, query):
    monkeypatch.setattr(_failure_pages, "_ROWS_AT_ONCE", 50)
    ids = [f"shop-{n}" for n in range(130)]
    await fail(*ids)
    card = (await open_page(web, PAGE, **query)).part("failures")
    assert "104 ValueError: * has no card for invoice *" in card.words
    for status in (402, 503):
        assert f"13 RuntimeError: the gateway answered {status}" in card.words

    for link, wanted in (
        ("List the 130 failures", ids),
        ("See all 104", [id for id in ids if id[-1] not in "01"]),
    ):
        pages = await every_page(web, card.links()[link], "Next")
        listed = [row.words.split()[0] for page in pages for row in page.rows()]
        saved = read_csv(await web.get(pages[-1].links()["Download CSV"]))
        assert listed == [row["tenant_id"] for row in saved] and sorted(listed) == sorted(wanted)


async def test_a_spreadsheet_takes_no_cell_for_a_formula(fail, web):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "\r=1", "\uff1d1"]
    await fail(*formulas, 'a",=1', "a\n=1", "é 店")
    response = await web.get(f"{PAGE}/failures.csv")
    assert "attachment" in response.headers["content-disposition"]
    cells = {row["tenant_id"] for row in read_csv(response)}
    assert cells == {*(f"'{each}" for each in formulas), 'a",=1', "a\n=1", "é 店"}


async def test_every_id_has_a_link_to_its_own_page(fail, web, db):
    await fail(*ODD_IDS)
    for row in (await open_page(web, f"{PAGE}/failures")).rows():
        run = int(row.source.split('"')[1][4:])
        page = await open_page(web, next(iter(row.links().values())))
        assert run_ids([page]) == [run]
    assert "a/b" in (await open_page(web, "/tenants/a%2Fb")).part("failing").words


async def test_an_exact_id_comes_first_and_a_part_finds_candidates(fail, web, db):
    await fail("shop-50", "shop-500", "Shop-501", "my-shop-50", "100%")
    for typed in ("shop-50", " SHOP-50 "):
        page = await open_page(web, PAGE, tenant=typed)
        assert "List the 1 failure" in page.links() and "Failing now for shop-50 " in page.words
        assert list(page.part("candidates").links()) == ["shop-500", "Shop-501", "my-shop-50"]
    assert "List the 4 failures" in (await open_page(web, PAGE, tenant="op-5")).links()
    assert "for 100%" in (await open_page(web, PAGE, tenant="%")).words

    db.execute("delete from pgsched.tenants; delete from pgsched._failing")
    found = (await open_page(web, "/tenants", q="shop-50")).part("tenants").links()
    assert list(found) == ["shop-50", "shop-500", "Shop-501", "my-shop-50"]
    unknown = await web.get("/tenants/shop-5")
    assert unknown.status_code == 404 and "/tenants/shop-50" in unknown.text


async def test_a_healthy_tenant_is_not_shown_the_failures_of_a_longer_id(fail, web):
    await fail("shop-50", "shop-500", handler=lambda e: e.tenant_id == "shop-50" or 1 / 0)
    page = await open_page(web, PAGE, tenant="shop-50")
    assert "No failure matches" in page.words and page.part("runs").badges() == ["succeeded"]


@pytest.fixture
async def history(past, db):
    """70 days of a fan-out in 24 zones, one large instant a day, and a global job."""
    await past(Job(JOB, send, tenancy="per-tenant"), Job("other.job", send))
    fill = """insert into pgsched.runs (job, tenant_id, scheduled_at, origin, outcome)
        select %s, 't' || n,
            %s + make_interval(days => day, hours => case when n < 24 then n else 0 end),
            'schedule', case when (n + day) %% 9 = 0 then 'cancelled' else 'succeeded' end
        from generate_series(0, 69) day, generate_series(%s::integer, %s::integer) n"""
    db.execute(fill, JOB, NIGHT, 0, 150)
    db.execute(fill, "other.job", NIGHT, 5, 5)


@pytest.mark.parametrize("tenant", ["t5", "t99"])
async def test_a_tenants_history_skips_no_day_and_jumps_to_a_date(history, web, db, tenant):
    newest_first = """select id from pgsched.runs where tenant_id = %s and scheduled_at < %s
        order by scheduled_at desc, id desc"""
    pages = await every_page(web, f"/tenants/{tenant}", "Older")
    assert run_ids(pages) == db.column(newest_first, tenant, "infinity")
    for typed in ("2025-03-10", "10 March 2025"):
        page = await open_page(web, f"/tenants/{tenant}", date=typed)
        assert run_ids([page]) == db.column(newest_first, tenant, "2025-03-11Z")
    on_job = (await open_page(web, PAGE, tenant=tenant, date="2025-04-10")).part("runs").rows()
    days = [row.words[:10] for row in on_job]
    assert days == [f"{datetime(2025, 4, 10, tzinfo=UTC) - timedelta(n):%F}" for n in range(20)]


@pytest.mark.parametrize(
    "query, condition",
    [
        ("date=2025-03-02", "scheduled_at < '2025-03-03Z'"),
        ("at=2025-03-05 07:00", "scheduled_at = '2025-03-05 07:00Z'"),
        (
            "outcome=Cancelled&date=2025-03-09",
            "outcome <> 'succeeded' and scheduled_at < '2025-03-10Z'",
        ),
        ("job=other.job", "job = 'other.job'"),
    ],
)
async def test_the_list_of_runs_gives_each_run_once(history, web, db, query, condition):
    listed = run_ids(await every_page(web, f"/runs?{query}", "Older"))
    assert sorted(listed) == db.column(f"select id from pgsched.runs where {condition} order by id")


async def test_a_wrong_schedule_is_found_from_its_jobs_error(past, web, url, db):
    stage = await past(Job(JOB, send), Job(f"{JOB}-more", send))
    given = [{"key": "k", "tenant_id": f"shop-{n}", "cron": "0 0 29 2 *"} for n in range(600)]
    async with Client(url) as client:
        await client.schedule_many(JOB, given)
    for job in (JOB, f"{JOB}-more"):
        db.execute("select pgsched.schedule(%s, 'x', tenant_id => 'z', cron => '0 99 * * *')", job)
    await stage.plan()
    link = (await open_page(web, PAGE)).part("job-error").links()["See the 1 wrong schedule"]
    (row,) = (await open_page(web, link)).rows()
    assert '"99" in the hour field' in row.words
    for typed, count in (("shop-50", 1), ("OP-50", 11)):
        assert len((await open_page(web, "/schedules", tenant=typed)).rows()) == count


async def test_a_tenants_page_has_everything_about_it(fail, web, url):
    stage = await fail("a", "ab", cron="0 0 29 2 *", keep_logs="failed")
    async with Client(url) as client:
        await client.schedule(JOB, "weekly", tenant_id="a", cron="0 9 * * 1")
        await client.pause(JOB, tenant_id="a", hold=True, by="on-call", reason="<i>asked</i>")
        await client.trigger(JOB, tenant_id="a", by="support", reason="A second try")
    await stage.plan()
    page = await open_page(web, "/tenants/a")
    assert "a has no card" in page.part("failing").words and "ab has" not in page.words
    assert "waits for hold" in page.part("live-work").words
    assert "held" in page.part("pauses").badges()
    assert page.part("schedules").badges()[0] == "held"
    assert "<i>asked</i>" in page.part("audit").words and "<i>" not in page.source

    run = await open_page(web, page.part("runs").links()["2025-03-01 07:00:00 UTC"])
    assert "WARNING shop Charging <b>a</b>" in run.part("logs").words


@pytest.mark.slow
async def test_an_open_alert_is_shown_where_an_operator_looks(url, web, db):
    def refuse(alert):
        raise ConnectionError("the receiver is down")

    scheduler = Scheduler(url, on_alert=refuse)
    scheduler.register(Job(JOB, lambda execution: 1 / 0))
    await scheduler.start()
    try:
        db.execute("select pgsched.trigger(%s)", JOB)
        await eventually(lambda: db.value("select max(delivery_error) from pgsched.alerts"), 60)
    finally:
        await scheduler.stop()
    summary = db.value("select text from pgsched.alerts").splitlines()[0]
    for address in ("/", PAGE, "/activity"):
        words = (await open_page(web, address)).part("alerts").words
        assert summary in words and "Not delivered yet" in words

    db.execute("update pgsched._alerts set resolved_at = now()")
    assert summary not in (await open_page(web, "/")).words
    assert (await open_page(web, "/activity")).part("alerts").badges() == ["resolved"]


async def test_the_audit_is_filtered_and_paged(past, web, db):
    await past(Job(JOB, send))
    db.execute(
        """select pgsched.pause(%s, tenant_id => 't' || n,
            "by" => 'ops-' || n %% 2, reason => 'no. ' || n)
        from generate_series(1, 120) n""",
        JOB,
    )
    pages = await every_page(web, "/activity?actor=OPS-1&action=pause", "Older")
    reasons = [row.words.split()[-1] for page in pages for row in page.part("audit").rows()]
    assert reasons == [str(n) for n in range(119, 0, -2)]
    assert len((await open_page(web, "/activity", tenant="t7")).part("audit").rows()) == 1


async def test_bad_filters_are_explained(past, web):
    await past(Job(JOB, send))
    for path, status, words in (
        ("/runs?outcome=fialed", 400, "failed"),
        ("/runs?job=billing.sned", 404, JOB),
        ("/runs?date=03/04/2025", 400, "ambiguous"),
        ("/runs?date=9999-12-31", 200, "No run matches"),
        ("/runs?at=9999-12-31T23:59:59.999999Z", 200, "No run matches"),
        ("/runs?skip=-1", 400, "whole number"),
        ("/tenants/%00", 400, "NUL"),
        ("/tenants/" + "x" * 3000, 400, "bytes"),
        ("/schedules?state=idle", 400, "active"),
        ("/activity?action=paus", 400, "pause"),
        (f"{PAGE}/failures?error=none&page=7", 200, "No failure matches"),
        ("/jobs/no.job/failures.csv", 404, "no.job"),
    ):
        answer = await web.get(path)
        assert answer.status_code == status and words in answer.text, path
