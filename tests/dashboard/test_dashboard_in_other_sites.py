"""Real browsers: behind a proxy that ends TLS, in a site with a login, and in an outage."""

import re
import subprocess
import sys
from contextlib import closing, suppress

import httpx
import pytest
from playwright.sync_api import expect

from pgsched import SyncClient
from pgsched._db.dsn import Dsn
from pgsched._db.schema import migrate
from pgsched._dev import PrivatePostgres
from support import Database, free_port, require_program, wait_for
from support.firefox import Firefox

JOB = "reports.export"
TOKEN = "a-token-for-the-tests"
APP = f"""
from pgsched import Scheduler
scheduler = Scheduler()
scheduler.job("{JOB}", cron="0 0 29 2 *")(lambda execution: None)
"""
HOST = """
from fastapi import FastAPI
from fastapi.responses import HTMLResponse, RedirectResponse
from pgsched.dashboard import create_app

app = FastAPI()
app.mount("/ops", create_app(authorize=lambda r: True, visitor=lambda r: r.cookies["user"]))
LOGIN = "<main><h1>Our own login</h1></main>"

@app.get("/login")
def login():
    return HTMLResponse(LOGIN)

@app.middleware("http")
async def require_login(request, call_next):
    if request.url.path == "/login" or "user" in request.cookies:
        return await call_next(request)
    if (answer := request.cookies["answer"]) == "in-place":
        return HTMLResponse(LOGIN)
    host = "localhost" if answer == "elsewhere" else "127.0.0.1"
    return RedirectResponse(f"http://{host}:{request.url.port}/login", 303)
"""
NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
        location /ops/jobs/ {{
            proxy_pass {dashboard}/;
            proxy_set_header Host $http_host;
        }}
    }}
}}
"""


def click(page, role, name):
    page.get_by_role(role, name=name, exact=True).click()


def answers(address):
    with suppress(httpx.TransportError):
        return httpx.get(address, verify=False, trust_env=False).status_code < 500


@pytest.fixture
def declare_job(worker, tmp_path):
    def declare_job(url):
        (tmp_path / "app.py").write_text(APP)
        process = worker("app.py", env={"PGSCHED_DATABASE_URL": url})
        with Database(url) as db:
            wait_for(lambda: db.rows("select job from pgsched.job_status where workers > 0"), 60)
        return process

    return declare_job


@pytest.fixture
def job(declare_job, url):
    declare_job(url)
    with SyncClient(url) as client:
        given = [{"key": "k", "tenant_id": f"t{n:02}", "cron": "0 0 29 2 *"} for n in range(40)]
        client.schedule_many(JOB, given)


@pytest.fixture
def proxied(job, serve, spawn, tmp_path):
    """The dashboard's address behind nginx."""
    dashboard = serve("--root-path", "ops/jobs/", PGSCHED_DASHBOARD_TOKEN=TOKEN)
    port = free_port()
    certificate = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key.pem -out cert.pem"
    )
    command = [require_program("openssl"), *certificate.split()]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "nginx.conf").write_text(NGINX.format(port=port, dashboard=dashboard))
    spawn(require_program("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr")
    address = f"https://127.0.0.1:{port}/ops/jobs"
    wait_for(lambda: answers(f"{address}/sign-in"), 60)
    return address


def test_behind_a_proxy_a_double_click_acts_once_and_the_place_is_kept(proxied, visit, db):
    page = visit(f"{proxied}/schedules/?job={JOB}", ignore_https_errors=True)
    requested = []
    page.on("response", lambda response: requested.append((response.url, response.status)))
    page.get_by_label("Token").fill(TOKEN)
    page.get_by_label("Your name").fill("on call")
    click(page, "button", "Sign in")
    pause = page.get_by_role("row").filter(has_text="t35").get_by_role("link", name="Pause")
    pause.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    pause.click()
    page.get_by_label("Reason").fill("their card expired")
    page.get_by_role("button", name="Pause").dblclick()

    expect(page.locator("#done")).to_have_text("Paused 1 schedule.")
    expect(page).to_have_url(f"{proxied}/schedules?job={JOB}")
    assert page.evaluate("scrollY") == place > 500
    assert db.rows("select actor, tenant_id, reason from pgsched.audit") == [
        {"actor": "on call", "tenant_id": "t35", "reason": "their card expired"}
    ]
    assert all(url.startswith(proxied) and status < 400 for url, status in requested)

    (cookie,) = page.context.cookies()
    assert (cookie["secure"], cookie["path"]) == (True, "/ops/jobs")
    click(page, "button", "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()
    page.context.add_cookies([cookie])
    assert page.reload().status == 401


def test_firefox_signs_in_acts_and_refreshes_behind_a_proxy(proxied, spawn, tmp_path, db):
    with closing(Firefox(spawn, tmp_path / "profile")) as firefox:
        firefox.open(f"{proxied}/schedules")
        firefox.type('//input[@name="token"]', TOKEN)
        firefox.click('//button[.="Sign in"]')
        firefox.click('//tr[contains(., "t35")]//a[.="Pause"]')
        firefox.type('//input[@name="reason"]', "from Firefox")
        firefox.click('//button[.="Pause"]')
        firefox.wait_for_text("done", "Paused 1 schedule.")
        assert wait_for(lambda: firefox.evaluate("scrollY")) > 500
        assert db.column("select reason from pgsched.audit") == ["from Firefox"]

        firefox.open(f"{proxied}/jobs/{JOB}")
        firefox.evaluate("getSelection().selectAllChildren(document.querySelector('h1'))")
        firefox.wait_for_text("stale", "while text is selected")
        db.execute("select pgsched.pause(%s)", JOB)
        firefox.evaluate("getSelection().removeAllRanges()")
        firefox.wait_for_text("health", "Paused")

        firefox.evaluate(
            "void fetch(document.querySelector('header form').action, {method: 'POST'})"
        )
        firefox.wait_for_text("stale", "no longer signed in")
        firefox.click('//button[.="Sign in again"]')
        firefox.wait_for_text("main", "Enter the token")


def test_a_page_that_stands_still_says_so_and_moves_nothing(job, serve, visit, db):
    page = visit(f"{serve()}/jobs/{JOB}")
    heading, warning = page.get_by_role("heading", level=1), page.locator("#stale")
    box = heading.bounding_box()
    heading.select_text()
    expect(warning).to_have_text(re.compile(r"text is selected. What you see is from \d\d:\d\d"))
    assert page.evaluate("String(getSelection())") == JOB and heading.bounding_box() == box
    db.execute("select pgsched.pause(%s)", JOB)
    page.evaluate("getSelection().removeAllRanges()")
    expect(page.locator("#health")).to_have_text("Paused")
    expect(warning).to_be_empty()
    page.get_by_label("Refresh").uncheck()
    expect(warning).to_contain_text("Refresh is off")


def test_two_dashboards_on_one_host_keep_their_own_cookies(serve, visit):
    one, other = (serve(PGSCHED_DASHBOARD_TOKEN=TOKEN) for _ in range(2))
    page = visit(one)
    for address in (one, other):
        assert page.goto(address).status == 401
        page.get_by_label("Token").fill(TOKEN)
        click(page, "button", "Sign in")
        expect(page.get_by_role("heading", level=1)).to_have_text("Jobs")
    click(page, "button", "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.goto(one).status == 200


def test_an_expired_login_of_the_host_is_announced_and_never_pasted_in(
    job, spawn, visit, url, db, tmp_path
):
    (tmp_path / "host.py").write_text(HOST)
    address = f"http://127.0.0.1:{(port := free_port())}"
    spawn(sys.executable, "-m", "uvicorn", "host:app", "--port", port, env={"DATABASE_URL": url})
    wait_for(lambda: answers(f"{address}/login"), 60)
    page = visit(f"{address}/login", allowed_breach="form-action")

    def set_cookie(name, value):
        page.context.clear_cookies()
        page.context.add_cookies([{"name": name, "value": value, "url": address}])

    set_cookie("user", "operator")
    page.goto(f"{address}/ops/jobs/{JOB}")
    for answer in ("here", "elsewhere", "in-place"):
        set_cookie("answer", answer)
        expect(page.locator("#stale")).to_contain_text("no longer signed in")
        expect(page.get_by_role("heading", level=1)).to_have_text(JOB)
        set_cookie("user", "operator")
        expect(page.locator("#stale")).to_be_empty()

    click(page, "link", "Run now")
    expect(page.get_by_role("heading")).to_have_text("Run it now?")
    set_cookie("answer", "elsewhere")
    page.get_by_role("button", name="Run now").click(no_wait_after=True)
    wait_for(lambda: "no longer signed in" in page.evaluate("document.body.innerText"))
    set_cookie("user", "operator")
    page.evaluate("document.querySelector('#stale button').click()")
    expect(page.locator("#stale")).to_be_empty()
    click(page, "button", "Run now")
    expect(page.locator("#done")).to_contain_text("asked for")
    assert db.column("select actor from pgsched.audit") == ["operator"]


def test_a_click_in_an_outage_comes_back_as_a_question(declare_job, serve, visit):
    with PrivatePostgres(settings={"fsync": "off"}) as server:
        migrate(Dsn.parse(server.url))
        declare_job(server.url).kill_group()
        page = visit(serve(PGSCHED_DATABASE_URL=server.url, PGSCHED_DASHBOARD_TOKEN=TOKEN))
        page.get_by_label("Token").fill(TOKEN)
        click(page, "button", "Sign in")
        click(page, "link", JOB)
        click(page, "link", "Pause")
        expect(page.get_by_role("heading")).to_have_text("Pause the whole job?")
        server.stop()
        click(page, "button", "Pause")
        expect(page.get_by_role("heading")).to_have_text("The database cannot be reached")
        server.start()
        expect(page.get_by_role("heading")).to_have_text("Pause the whole job?")
        click(page, "button", "Pause")
        expect(page.locator("#done")).to_have_text("The job is paused.")


def test_a_root_path_needs_a_token_and_must_be_a_path(cli):
    assert "needs a token" in cli("dashboard", "--root-path", "/ops").stderr
    assert "only the path" in cli("dashboard", "--root-path", "https://shop.example/ops").stderr
