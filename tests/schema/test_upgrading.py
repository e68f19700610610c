"""The way from the last release to this code, and back, while jobs run.

Every migration goes through this test. Workers and clients have only the rights that were
granted before the migration.
"""

import json
import re
import shutil
import signal
from collections import Counter
from pathlib import Path

import httpx
import pytest

import pgsched
from pgsched._db.schema import SCHEMA_VERSION
from support import Database, wait_for, with_parts

pytestmark = pytest.mark.timeout(600)

APP = Path(__file__).with_name("shop_of_the_last_release.py")
TENANTS = 6
STEADY_LANES = TENANTS + 3  # the fan-out, and one lane of each other steady job
PATIENCE = 120
GRANTS_BY_HAND = """
grant usage on schema pgsched to "Shop-app";
grant select, insert, update, delete on all tables in schema pgsched to "Shop-app";
grant usage on all sequences in schema pgsched to "Shop-app"
"""
# Each call of the released client. The test reads what it prints.
CLIENT = """
import json, time
from datetime import UTC, datetime
from pgsched import SyncClient

def finished(request_id):
    while (request := client.get(request_id)).state != "finished":
        time.sleep(0.05)
    return request

january, april = datetime({year}, 1, 1, tzinfo=UTC), datetime({year}, 4, 1, tzinfo=UTC)
with SyncClient() as client:
    backfill = finished(client.backfill("shop.report", january, april).id)
    seen = dict(
        scheduled=client.schedule("shop.import", "{year}", cron="0 0 29 2 *", args=dict(a=1)),
        many=client.schedule_many("shop.import", [dict(key="gone-{year}", cron="0 0 29 2 *")]),
        paused=client.pause("shop.import", key="{year}"),
        resumed=client.resume("shop.import", key="{year}"),
        listed=len(client.schedules("shop.import", key="{year}")),
        removed=client.unschedule("shop.import", key="gone-{year}"),
        imported=[run.result for run in finished(client.trigger("shop.import", key="{year}")).runs
                  if run.outcome == "succeeded"],
        cancelled=finished(client.cancel("shop.import", key="{year}")).failed,
        backfill=[backfill.succeeded, backfill.failed],
        to_rerun=client.rerun("shop.report", january, until=april, dry_run=True).occurrences,
        failed=len(client.runs("shop.report", outcome="failed", since=january, until=april)),
        jobs=len(client.describe()),
    )
print(json.dumps(seen))
"""
CLIENT_SEES = {
    "scheduled": True,
    "many": 1,
    "paused": 1,
    "resumed": 1,
    "listed": 1,
    "removed": 1,
    "imported": [{"page": 7}],
    "cancelled": 0,
    "backfill": [3 * (TENANTS - 1), 3],
    "to_rerun": 3,
    "failed": 3,
    "jobs": 8,
}
STEADY_RUNS = """
select job, schedule_key, tenant_id, scheduled_at, outcome from pgsched.runs
where job like 'steady.%%' and scheduled_at <= %s order by scheduled_at
"""


class Shop:
    """The application's database, used through the role that was granted its rights."""

    def __init__(self, db, url):
        self.db, self.url = db, url

    def command(self, version, *args):
        done = version.cli(self.url, *args)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def start_worker(self, version):
        worker = version.start(self.url, "worker", "app.py")
        wait_for(lambda: " is running " in worker.output or worker.returncode, PATIENCE)
        assert worker.returncode is None, worker.output
        return worker

    def stop_worker(self, worker):
        worker.signal(signal.SIGTERM)
        assert worker.wait(PATIENCE) == 0

    def keep_running(self):
        """Waits until every steady lane has run an instant that is still to come, and gives it."""
        instant = self.db.value("select date_trunc('second', now()) + interval '2 s'")
        lanes = """select count(*) from pgsched.runs
                   where job like 'steady.%%' and scheduled_at = %s and outcome = 'succeeded'"""
        wait_for(lambda: self.db.value(lanes, instant) >= STEADY_LANES, PATIENCE)
        return instant

    def versions_at_work(self, since):
        """The paths of the pgsched packages that have run the fan-out."""
        query = "select result from pgsched.runs where job = 'steady.fan-out' and started_at > %s"
        return set(self.db.column(query, since))

    def bill(self, version):
        """Triggers this month's bill, and counts its outcomes."""
        self.command(version, "trigger", "shop.bill", "--at", "2020-06-15", "--wait")
        query = "select outcome from pgsched.runs where job = 'shop.bill'"
        return Counter(self.db.column(query))

    def use_client(self, version, year):
        assert json.loads(version.script(self.url, CLIENT.format(year=year))) == CLIENT_SEES


@pytest.fixture(params=["--grant", "by hand"])
def shop(request, guest, released, released_url, tmp_path):
    shutil.copy(APP, tmp_path / "app.py")
    with Database(released_url) as db:
        if request.param == "--grant":
            assert released.cli(released_url, "migrate", "--grant", guest["user"]).returncode == 0
        else:
            db.execute(GRANTS_BY_HAND)
        db.execute(f"insert into pgsched.tenants (id) select generate_series(1, {TENANTS})")
        db.execute('create table charges (at timestamptz); grant insert on charges to "Shop-app"')
        yield Shop(db, with_parts(released_url, **guest))


@pytest.fixture
def server_errors(postgres):
    """The statements that PostgreSQL has refused in this test, except in a contest for locks."""
    start = postgres.log.stat().st_size

    def server_errors():
        lines = postgres.log.read_bytes()[start:].decode().splitlines()
        contest = re.compile("lock timeout|could not obtain lock|deadlock detected|user request")
        return [line for line in lines if "ERROR:" in line and not contest.search(line)]

    return server_errors


def use_commands(shop, version):
    for listing, expected in {
        "jobs": "steady.fan-out",
        "workers": str(shop.db.value("select max(pid) from pgsched.workers")),
        "schedules steady.stored": "each-second",
        "runs shop.report --outcome failed": "The report has no data.",
        "why shop.report --at 2020-01-01T04:00:00Z": "The report has no data.",
    }.items():
        assert expected in shop.command(version, *listing.split(), "--json")
    # A job that keeps its definition must look unchanged to either version.
    assert "shop." not in shop.command(version, "diff", "app.py")
    # The verdict is left open, because a slow machine makes the steady jobs overdue.
    assert "problems" in json.loads(version.cli(shop.url, "health", "--json").stdout)
    assert "billed" in shop.command(version, "run", "app.py", "shop.bill", "--tenant=2", "--json")


def open_dashboard(shop, version):
    dashboard = version.start(shop.url, "dashboard", "--listen", "127.0.0.1:0")
    return wait_for(lambda: re.search(r"(http://\S+)/\n", dashboard.output), PATIENCE)[1]


def use_dashboard(shop, address):
    failed = shop.db.value(
        "select min(id) from pgsched.runs where job = 'shop.report' and error > ''"
    )
    paused = "select paused from pgsched.job_status where job = 'shop.bill'"
    with httpx.Client(base_url=address, timeout=PATIENCE, trust_env=False) as browser:
        for path, expected in {
            "/": "steady.fan-out",
            "/jobs/shop.report": "The report has no data.",
            "/jobs/steady.fan-out?tenant=1": "succeeded",
            "/jobs/shop.report/rerun?since=2020-01-01": "shop.report",
            f"/runs/{failed}": "Traceback",
            "/schedules": "each-second",
            "/workers": shop.db.value("select max(id) from pgsched.workers"),
        }.items():
            page = browser.get(path)
            assert page.status_code == 200, page.text.partition("<main")[2]
            assert expected in page.text
        for action in ("pause", "resume"):
            page = browser.post(
                f"/jobs/shop.bill/{action}", data={"page": "1"}, headers={"Origin": address}
            )
            assert page.status_code == 303, page.text
            assert shop.db.value(paused) is (action == "pause")


def assert_each_instant_ran_once(shop, until, calls):
    lanes = {}
    for run in shop.db.rows(STEADY_RUNS, until):
        assert run["outcome"] == "succeeded", run
        lane = run["job"], run["schedule_key"], run["tenant_id"]
        lanes.setdefault(lane, []).append(int(run["scheduled_at"].timestamp()))
    assert len(lanes) == STEADY_LANES
    for lane, seconds in lanes.items():
        assert seconds == list(range(seconds[0], int(until.timestamp()) + 1)), lane
    assert max(Counter(calls).values()) == 1
    assert len(calls) >= sum(map(len, lanes.values()))
    charges = shop.db.column("select at from charges where at <= %s order by 1", until)
    assert [int(at.timestamp()) for at in charges] == lanes["steady.exactly-once", None, None]


def test_an_upgrade_and_a_rollback_lose_no_instant_and_double_none(
    shop, released, current, server_errors, tmp_path
):
    db = shop.db
    long_run = "select outcome, attempt from pgsched.runs where job = 'shop.long'"

    # The release fills the database. One run stays in flight through the migration.
    old_worker = shop.start_worker(released)
    db.execute("select pgsched.schedule('steady.stored', 'each-second', every => '1 second')")
    db.execute("select pgsched.trigger('shop.long')")
    shop.use_client(released, 2020)
    assert shop.bill(released) == {"succeeded": TENANTS}
    old_dashboard = open_dashboard(shop, released)
    use_dashboard(shop, old_dashboard)
    shop.keep_running()
    assert db.value("select state from pgsched.occurrences where job = 'shop.long'") == "running"
    assert "Run: pgsched migrate" in current.cli(shop.url, "worker", "app.py").stderr

    # Its worker and its dashboard carry on, with the statements that they have prepared.
    migration = current.cli(db.url, "migrate")
    assert migration.returncode == 0, migration.stderr
    assert db.value("select version from pgsched._schema") == SCHEMA_VERSION
    (tmp_path / "finish").touch()
    assert wait_for(lambda: db.rows(long_run), PATIENCE) == [{"outcome": "succeeded", "attempt": 1}]
    shop.use_client(released, 2021)
    # The release may fail one read of a view that has gained a column. It then connects anew.
    httpx.get(old_dashboard, timeout=PATIENCE, trust_env=False)
    use_dashboard(shop, old_dashboard)
    shop.keep_running()

    # Both versions share the work.
    new_worker = shop.start_worker(current)
    since = shop.keep_running()
    wait_for(lambda: len(shop.versions_at_work(since)) == 2, PATIENCE)
    assert pgsched.__file__ in shop.versions_at_work(since)
    use_commands(shop, released)

    # The new worker alone serves the old client, and knows what the release had done.
    shop.stop_worker(old_worker)
    shop.use_client(released, 2022)
    assert shop.bill(current)["skipped-done"] == TENANTS
    failing = "select tenant_id from pgsched.failing where job = 'shop.report'"
    assert db.column(failing) == ["1"]
    use_dashboard(shop, old_dashboard)
    shop.keep_running()

    # The code goes back, with a gap in which no worker runs. The schema stays.
    shop.stop_worker(new_worker)
    assert "already up to date" in shop.command(released, "migrate")
    old_worker = shop.start_worker(released)
    assert shop.bill(released)["skipped-done"] == 2 * TENANTS
    (tmp_path / "repaired").touch()
    shop.command(released, "rerun", "shop.report", "--since", "2020-01-01", "--wait")
    assert db.column(failing) == []
    until = shop.keep_running()
    shop.stop_worker(old_worker)

    assert_each_instant_ran_once(shop, until, (tmp_path / "calls").read_text().splitlines())
    assert server_errors() == []
