"""The project of docs/how-to/django.md. Its own test runs with the manual's examples."""

import json
import signal
import sys
from textwrap import dedent

import httpx
import pytest

from pgsched._db.schema import SCHEMA_VERSION
from support import Database, free_port, wait_for
from support.manual import write_files_of

DASHBOARD = "/admin/pgsched/dashboard/"
JOB = "mail.send-digest"
USERS = """from django.contrib.auth.models import User
User.objects.create_user('operator', password='pw', is_staff=True)
User.objects.create_user('former', password='pw', is_staff=True)"""


@pytest.fixture
def start(spawn, empty_url, tmp_path):
    """Starts Python in the project."""
    write_files_of("how-to/django.md", tmp_path)
    env = {"SITE_DATABASE": empty_url, "DJANGO_SETTINGS_MODULE": "mysite.settings"}
    return lambda *arguments: spawn(sys.executable, *arguments, env=env)


@pytest.fixture
def manage(start):
    def manage(*arguments, status=0):
        process = start("manage.py", *arguments)
        assert process.wait(150) == status, process.output
        return process.output

    return manage


@pytest.fixture
def site_db(empty_url):
    with Database(empty_url) as db:
        yield db


def add_settings(folder, code):
    with (folder / "mysite/settings.py").open("a") as file:
        file.write(f"\n{dedent(code)}\n")


def sign_in(web, name):
    page = wait_for(lambda: answer(web, DASHBOARD), 90)
    assert (page.url.path, page.url.params["next"]) == ("/admin/login/", DASHBOARD)
    form = {"username": name, "password": "pw", "csrfmiddlewaretoken": web.cookies["csrftoken"]}
    return web.post(page.url, data=form)


def answer(web, path):
    try:
        return web.get(path)
    except httpx.ConnectError:
        return None


def test_one_line_brings_the_schema_the_commands_and_the_dashboard(start, manage, site_db):
    assert "pgsched.W001" in manage("migrate")
    assert site_db.value("select version from pgsched._schema") == SCHEMA_VERSION
    manage("pgsched", "migrate", "--declare", "mysite.jobs")
    manage("shell", "-c", USERS)
    wsgi, asgi = free_port(), free_port()
    start("manage.py", "runserver", "--noreload", f"127.0.0.1:{wsgi}")
    start("-m", "uvicorn", "--factory", "django.core.asgi:get_asgi_application", "--port", asgi)
    for port, action in ((wsgi, "pause"), (asgi, "resume")):
        address = f"http://127.0.0.1:{port}"
        with httpx.Client(
            base_url=address, follow_redirects=True, trust_env=False, timeout=60
        ) as web:
            button = f"{DASHBOARD}jobs/{JOB}/{action}"
            assert JOB in sign_in(web, "operator").text
            assert f'href="{DASHBOARD}"' in web.get("/admin/").text
            assert "text/css" in web.get(f"{DASHBOARD}static/dashboard.css").headers["content-type"]
            assert web.post(button, headers={"origin": "http://localhost"}).status_code == 403
            assert web.get(DASHBOARD, headers={"host": "localhost"}).status_code == 400
            done = web.post(button, headers={"origin": address})
            assert (done.status_code, done.url.path) == (200, f"{DASHBOARD}jobs/{JOB}")
            form = {"cron": "* * * * * *", "csrfmiddlewaretoken": web.cookies["csrftoken"]}
            assert web.post("/subscribe", data=form).status_code == 204
    assert site_db.column("select actor || ' ' || action from pgsched.audit order by id") == [
        "operator pause",
        "operator resume",
    ]
    with httpx.Client(base_url=address, follow_redirects=True, trust_env=False, timeout=60) as web:
        assert JOB in sign_in(web, "former").text
        site_db.execute("update auth_user set is_staff = false where username = 'former'")
        assert web.get(DASHBOARD).url.path == "/admin/login/"
        assert web.post(f"{DASHBOARD}jobs/{JOB}/pause").url.path == "/admin/login/"
    assert site_db.value("select paused from pgsched.job_status") is False

    workers = start("manage.py", "pgsched", "worker", "mysite.jobs", "--processes", 2)
    sent = "select result from pgsched.runs where outcome = 'succeeded'"
    assert wait_for(lambda: site_db.value(sent), 90) == "Sent to operator."
    workers.signal(signal.SIGTERM)
    assert workers.wait() == 0
    listed = manage("pgsched", "jobs", "--json", "--settings=mysite.settings")
    assert [job["job"] for job in json.loads(listed)] == [JOB]


IN_DJANGOS_TESTS = """
from datetime import UTC, datetime, timedelta
from io import StringIO

from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.db import connection
from django.test import TestCase

from mysite.jobs import Digest, scheduler
from pgsched import InvalidRequestError, SyncClient

JOB = "mail.send-digest"


class Tests(TestCase):
    def test_the_driver(self):
        self.assertEqual(connection.Database.__name__, DRIVER)

    def test_calls_without_time_zone_support(self):
        scheduler.declare_sync(on=connection)
        jobs, given = SyncClient(), {"args": Digest(1), "on": connection}
        jobs.schedule(JOB, "once", at=datetime(2040, 1, 1, 9), time_zone="Asia/Tokyo", **given)
        jobs.schedule(JOB, "daily", cron="0 7 * * *", starts_at="2024-01-01T00:00Z", **given)
        with self.assertRaises(InvalidRequestError):
            jobs.schedule(JOB, "typo", cron="0 7 * * *", args={"user": 1}, on=connection)
        since = datetime(2024, 3, 1, tzinfo=UTC)
        asked = jobs.backfill(JOB, since, since + timedelta(days=2), key="daily", on=connection)
        self.assertEqual(asked.instants, 2)
        self.assertEqual(jobs.rerun(JOB, since, on=connection).instants, 0)
        jobs.pause(JOB, "daily", until=datetime(2040, 1, 1, tzinfo=UTC), on=connection)
        with connection.cursor() as cursor:
            cursor.execute("select key from pgsched.schedules where next_due_at = '2040-01-01Z'")
            self.assertEqual(cursor.fetchall(), [("once",)])

    def test_the_dashboard_and_the_commands_use_the_test_database(self):
        self.client.force_login(User.objects.create_user("operator", is_staff=True))
        self.assertEqual(self.client.get("/admin/pgsched/dashboard/").status_code, 200)
        call_command("pgsched", "jobs", "--json", stdout=(output := StringIO()))
        self.assertEqual(output.getvalue().strip(), "[]")
        for arguments in (["worker", "mysite.jobs"], ["pause", "no.such"]):
            with self.assertRaises(CommandError):
                call_command("pgsched", *arguments)

    def test_the_app_has_no_model(self):
        call_command("makemigrations", "--check")
        call_command("dumpdata", stdout=StringIO())
"""
WITH_PSYCOPG2 = """
    import sys
    sys.modules["psycopg"] = None
    import django.db.backends.postgresql.base
    del sys.modules["psycopg"]
"""


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_it_works_in_djangos_own_tests_with_naive_times(manage, postgres, tmp_path, driver):
    (tmp_path / "in_django.py").write_text(f"DRIVER = {driver!r}\n{IN_DJANGOS_TESTS}")
    add_settings(
        tmp_path,
        f"""
        USE_TZ, TIME_ZONE = False, "America/Chicago"
        DATABASES["default"].update(USER="postgres", PASSWORD=urlsplit({postgres.url!r}).password)
        """,
    )
    add_settings(tmp_path, WITH_PSYCOPG2 if driver == "psycopg2" else "")
    output = manage("test", "in_django")
    assert "Ran 4 tests" in output
    assert ("pgsched.W001" in output) == (driver == "psycopg")


def test_a_project_on_sqlite_migrates_and_is_told_why_commands_cannot_work(manage, tmp_path):
    sqlite = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
    add_settings(tmp_path, f"DATABASES = {{'default': {sqlite!r}}}")
    assert "pgsched.0001_schema_2... OK" in manage("migrate")
    assert "no PostgreSQL database" in manage("pgsched", "jobs", status=1)


def test_the_url_keeps_service_and_options_and_needs_no_set_up(start, tmp_path, site_db):
    (tmp_path / "services").write_text(
        "[site]\n"
        + "\n".join(f"{k}={v}" for k, v in site_db.connection.info.get_parameters().items())
        + f"\npassword={site_db.connection.info.password}"
    )
    options = {"service": "site", "options": "-c search_path=a,b", "server_side_binding": True}
    add_settings(
        tmp_path,
        f"""
        os.environ["PGSERVICEFILE"] = "services"
        DATABASES["default"] = {{"ENGINE": "django.db.backends.postgresql", "OPTIONS": {options}}}
        """,
    )
    process = start(
        "-c",
        "import psycopg, pgsched.django\n"
        "url = pgsched.django.database_url()\n"
        "print(psycopg.connect(url).execute('show search_path').fetchone()[0])\n"
        "pgsched.SyncClient(url).describe()",
    )
    process.wait()
    assert process.output.startswith("a,b\n")
    assert "has no pgsched schema" in process.output
