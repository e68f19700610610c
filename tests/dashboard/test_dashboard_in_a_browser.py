"""Real Chromium, a real dashboard process, and the shop's worker."""

import re
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from pgsched import SyncClient
from pgsched._db.dsn import Dsn
from pgsched._db.schema import migrate
from pgsched._dev import PrivatePostgres
from support import wait_for

JOB = "billing.send-invoices"
TOKEN = "a-token-for-the-tests"


def click(page, role, name):
    page.get_by_role(role, name=name, exact=True).click()


def test_last_nights_failed_tenants_are_found_mended_and_run_again(shop, serve, visit, db):
    page = visit(serve())
    row = page.get_by_role("row").filter(has_text=JOB)
    expect(row).to_contain_text("2 failing")
    expect(row).to_contain_text(f"At {shop.last_night:%H:%M} every day")
    expect(row.get_by_role("img")).to_have_accessible_name("1 failed")

    click(page, "link", JOB)
    expect(page.locator("#tally")).to_contain_text("34 of 36 succeeded")
    failures = page.locator(".failure")
    expect(failures.filter(has_text="no VAT number").get_by_role("link")).to_have_text(["store-07"])
    expect(failures.filter(has_text="JOB_TIMEOUT").get_by_role("link")).to_have_text(["store-21"])

    page.get_by_label("Find a tenant").fill(" Store-07 ")
    click(page, "button", "Search")
    expect(failures).to_have_count(1)
    failures.get_by_role("link", name="store-07").click()
    expect(page.get_by_label("Traceback")).to_contain_text('raise ValueError("the store has no VAT')

    db.execute("update shop.stores set vat_number = 'VAT', slow_gateway = false")
    click(page, "link", JOB)
    click(page, "link", "Re-run the failed")
    expect(page.get_by_role("heading")).to_have_text("Re-run 2 failures?")
    click(page, "button", "Re-run")

    expect(page.locator("#health")).to_have_text("Healthy")
    expect(page.locator("#tally")).to_contain_text("36 of 36 succeeded")
    expect(page.get_by_role("status")).to_contain_text("2 succeeded, 0 failed")
    expect(page.locator("#instants a")).to_have_attribute("data-word", "recovered")
    red, green, blue = channels(page.locator("#health .badge"), "color")
    assert green > max(red, blue)
    invoiced = db.column("select store_id from shop.invoices where as_of = %s", shop.last_night)
    assert len(invoiced) == len(set(invoiced)) == 36

    page.get_by_label("Find a tenant").fill("store-07")
    click(page, "button", "Search")
    expect(page.locator("#runs .badge")).to_have_text(["Succeeded", "Failed"])
    page.locator("#runs tbody").get_by_role("link").first.click()
    expect(page.get_by_label("Result")).to_contain_text('"invoices": 1')
    expect(page.locator("#attempts .badge")).to_have_text(["Failed", "Succeeded"])
    click(page, "link", "Workers")
    expect(page.get_by_role("row").filter(has_text="Alive")).to_contain_text(str(shop.worker.pid))


def test_the_buttons_pause_resume_run_and_cancel_while_the_page_keeps_up(
    worker, serve, visit, db, tmp_path
):
    (tmp_path / "app.py").write_text(
        "from pgsched import Scheduler\n"
        "scheduler = Scheduler()\n"
        "@scheduler.job('reports.export', cron='0 0 29 2 *')\n"
        "async def export(execution):\n"
        "    await execution.save_progress({'page': 41})\n"
        "    await execution.signal.wait()\n"
        "    execution.signal.raise_if_aborted()\n"
    )
    page = visit(serve())
    expect(page.get_by_text("No worker has declared a job yet")).to_be_visible()
    worker("app.py")
    click(page, "link", "reports.export")

    click(page, "link", "Pause")
    click(page, "button", "Pause")
    expect(page.locator("#health")).to_have_text("Paused")
    assert db.value("select paused from pgsched.job_status") is True
    click(page, "link", "Resume")
    click(page, "button", "Resume")
    expect(page.locator("#health")).to_have_text("Healthy")

    click(page, "link", "Run now")
    click(page, "button", "Run now")
    expect(page.locator("#running")).to_contain_text('"page": 41')
    click(page, "link", "Cancel runs")
    click(page, "button", "Cancel the run")
    page.get_by_label("Find a tenant").fill("half-typed")
    db.execute("select pgsched.pause('reports.export')")
    expect(page.locator("#health")).to_have_text("Paused")
    expect(page.locator("#runs .badge")).to_have_text("Cancelled")
    expect(page.get_by_label("Find a tenant")).to_have_value("half-typed")
    expect(page.get_by_label("Find a tenant")).to_be_focused()


def test_the_keyboard_alone_signs_in_and_asks_for_a_re_run(shop, serve, visit, db):
    page = visit(serve(PGSCHED_DASHBOARD_TOKEN=TOKEN))

    def enter_on(text, then):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == text:
                expect(page.locator(":focus")).to_have_css("outline-style", "solid")
                with page.expect_navigation(url=re.compile(then)):
                    return page.keyboard.press("Enter")
        raise AssertionError(f"Tab never reached {text!r}")

    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type(TOKEN)
    enter_on("Sign in", "/$")
    enter_on(JOB, "/jobs/")
    enter_on("store-07", "/runs/")
    enter_on("Re-run", "/rerun")
    enter_on("Re-run", "request=")
    reruns = "select tenant_id from pgsched.runs where origin = 'rerun'"
    assert wait_for(lambda: db.column(reruns)) == ["store-07"]
    enter_on("Sign out", "/$")
    expect(page.get_by_label("Token")).to_be_visible()


def test_every_page_fits_a_phone_in_the_dark_and_in_the_viewers_zone(shop, serve, visit, db, url):
    with SyncClient(url) as client:
        client.schedule(JOB, "long" * 40, tenant_id="store-01", cron="0 9 1 1 *")
    address = serve()
    page = visit(
        f"{address}/jobs/{JOB}",
        viewport={"width": 360, "height": 740},
        color_scheme="dark",
        timezone_id="Asia/Tokyo",
    )
    in_tokyo = shop.last_night.astimezone(ZoneInfo("Asia/Tokyo"))
    expect(page.locator("#tally time")).to_contain_text(f"{in_tokyo:%H:%M}")
    expect(page.locator("#zone")).to_have_text("Times in Asia/Tokyo")

    run = db.value("select id from pgsched.runs where tenant_id = 'store-07'")
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    lists = ("/", "/runs", "/tenants?q=store", "/schedules", "/workers", "/activity")
    for path in (
        *lists,
        f"/jobs/{JOB}",
        f"/jobs/{JOB}/failures",
        f"/runs/{run}",
        "/tenants/store-01",
    ):
        assert page.goto(address + path).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        body = page.locator("body")
        assert max(channels(body, "backgroundColor")) < 64 < min(channels(body, "color"))
    assert all(target.startswith(address) for target in requested)


def test_a_tenant_is_reached_whatever_its_id_holds(serve, visit, tenants):
    ids = ["x/../..", "x%2Fy", "x?a=1#b", "x é店", "x\\y", ".."]
    tenants(*ids)
    page = visit(serve())
    for id in ids:
        page.get_by_label("Sections").get_by_role("link", name="Tenants").click()
        page.get_by_label("Find a tenant").fill(id)
        click(page, "button", "Search")
        click(page, "link", id)
        expect(page.get_by_role("heading", level=1)).to_have_text(id)


def test_an_outage_is_announced_and_the_pages_come_back_by_themselves(serve, visit):
    with PrivatePostgres(settings={"fsync": "off"}) as server:
        migrate(Dsn.parse(server.url))
        address = serve(PGSCHED_DATABASE_URL=server.url)
        already_open = visit(address)
        server.stop()
        expect(already_open.get_by_role("alert")).to_contain_text("The database cannot be reached")
        opened_since = visit(address)
        expect(opened_since.get_by_role("heading")).to_have_text("The database cannot be reached")

        server.start()
        expect(already_open.locator("#stale")).to_be_empty()
        expect(opened_since.get_by_role("heading")).to_have_text("Jobs")


def channels(element, colour):
    text = element.evaluate("(element, name) => getComputedStyle(element)[name]", colour)
    return [int(number) for number in re.findall(r"\d+", text)[:3]]
