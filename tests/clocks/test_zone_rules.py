"""Workers and clients with an older tzdata, and the upgrade."""

import shutil
import signal
from datetime import UTC, datetime
from importlib.resources import files

import pytest
from tzdata import IANA_VERSION

from support import Database, wait_for

pytestmark = pytest.mark.slow

OLD_TIME, NEW_TIME = (datetime(2031, 7, 1, hour, tzinfo=UTC) for hour in (11, 10))
ASUNCION = 'cron="0 7 1 7 *", time_zone="America/Asuncion"'
PLAIN = 'scheduler.job("t.job")(lambda: None)'


@pytest.fixture
def url(moving_url):
    return moving_url


@pytest.fixture(scope="module")
def old_rules(tmp_path_factory):
    """The environment of a process with 2023's rules, as far as these tests look.

    Paraguay was at UTC-4 in July, and America/Coyhaique did not exist. Kazakhstan was at UTC+6.
    """
    folder = tmp_path_factory.mktemp("old_rules")
    package = shutil.copytree(str(files("tzdata")), folder / "tzdata")
    zones = package / "zoneinfo"
    shutil.copy(zones / "Etc/GMT+4", zones / "America/Asuncion")
    shutil.copy(zones / "Etc/GMT-6", zones / "Asia/Almaty")
    (package / "__init__.py").write_text('IANA_VERSION = "2023d"\n')
    names = (package / "zones").read_text()
    (package / "zones").write_text(names.replace("America/Coyhaique\n", ""))
    return {"PYTHONPATH": folder}


@pytest.fixture
def next_time(db):
    return lambda: db.value("select next_run_at from pgsched.job_status")


def stop(process):
    process.signal(signal.SIGTERM)
    assert process.wait() == 0


def store(db, zone, cron="0 7 1 7 *", key="k", tenant_id=None):
    statement = "select pgsched.schedule('t.job', %s, %s, cron => %s, time_zone => %s)"
    db.execute(statement, key, tenant_id, cron, zone)


@pytest.mark.parametrize("kind", ["declared", "stored", "for each tenant", "for one tenant"])
def test_the_next_time_follows_an_upgrade(run_app, old_rules, db, clock, tenants, next_time, kind):
    tenants(acme="America/Asuncion")
    options = {
        "declared": ASUNCION,
        "for each tenant": 'cron="0 7 1 7 *", time_zone="tenant", tenancy="per-tenant"',
    }
    source = f'scheduler.job("t.job", {options.get(kind, "")})(lambda: None)'
    old = run_app("app", source, env=old_rules)
    if kind == "stored":
        store(db, "America/Asuncion")
    elif kind == "for one tenant":
        store(db, "tenant", tenant_id="acme")
    wait_for(lambda: next_time() == OLD_TIME)
    stop(old)

    run_app("app", source)
    wait_for(lambda: next_time() == NEW_TIME)
    clock.set("2031-07-01 10:00:01")
    ran = "select scheduled_at from pgsched.runs where outcome = 'succeeded'"
    assert wait_for(lambda: db.column(ran)) == [NEW_TIME]


def test_a_zone_that_the_old_worker_did_not_know_recovers(run_app, old_rules, db, next_time):
    old = run_app("app", PLAIN, env=old_rules)
    store(db, "America/Coyhaique")
    store(db, "America/Nowhere", key="wrong")
    errors = "select key from pgsched.schedules where error like '%unknown time zone%' order by 1"
    wait_for(lambda: db.column(errors) == ["k", "wrong"])
    stop(old)
    run_app("app", PLAIN)
    wait_for(lambda: next_time() == NEW_TIME)
    assert db.column(errors) == ["wrong"]


@pytest.mark.parametrize("edited", [False, True])
def test_a_client_with_old_rules_is_corrected(run_app, spawn, current, url, old_rules, db, edited):
    run_app("app", PLAIN)
    if edited:
        store(db, "Europe/Paris")
    code = f"""
import psycopg, pgsched
with psycopg.connect({url!r}) as connection:
    pgsched.SyncClient().schedule("t.job", "k", {ASUNCION}, on=connection)
    print(connection.execute("select next_due_at from pgsched.schedules").fetchone()[0].timestamp())
"""
    client = spawn(current.python, "-c", code, env=old_rules | {"PGSCHED_DATABASE_URL": url})
    assert client.wait() == 0
    assert float(client.output) == OLD_TIME.timestamp()
    wait_for(lambda: db.value("select next_due_at from pgsched.schedules") == NEW_TIME)


def test_workers_with_different_rules_are_reported_until_one_leaves(
    run_app, old_rules, db, next_time
):
    source = f'scheduler.job("t.job", {ASUNCION})(lambda: None)'
    old, new = run_app("app", source, env=old_rules), run_app("app", source)
    warning = lambda: db.value("select warning from pgsched.job_status")  # noqa: E731
    assert f"different time zone rules (2023d, {IANA_VERSION})" in wait_for(warning)
    wait_for(lambda: all("different time zone rules" in each.output for each in (old, new)))
    stop(old)
    assert warning() is None
    wait_for(lambda: next_time() == NEW_TIME)

    stop(new)  # and a rollback is followed too
    run_app("app", source, env=old_rules)
    wait_for(lambda: next_time() == OLD_TIME)


def test_a_wall_time_that_has_run_is_not_repeated_when_new_rules_move_it_later(
    run_app, old_rules, db, clock, next_time
):
    source = 'scheduler.job("t.job", cron="0 13 * * *", time_zone="Asia/Almaty")(lambda: None)'
    old = run_app("app", source, env=old_rules)
    wait_for(next_time)
    clock.set("2031-03-01 07:00:01")
    wait_for(lambda: db.value("select count(*) from pgsched.runs"))
    stop(old)
    run_app("app", source)
    wait_for(lambda: next_time() != datetime(2031, 3, 2, 7, tzinfo=UTC))
    assert next_time() == datetime(2031, 3, 2, 8, tzinfo=UTC)


def test_many_schedules_are_mended_and_the_right_ones_are_not_written(run_app, old_rules, db):
    old = run_app("app", PLAIN, env=old_rules)
    db.execute(
        """select pgsched.schedule('t.job', 'k' || n, cron => '0 7 1 7 *', time_zone =>
               case when n % 2 = 0 then 'America/Asuncion' else 'Europe/Paris' end)
           from generate_series(1, 2500) n"""
    )
    due_at = "select count(*) from pgsched.schedules where next_due_at = %s"
    wait_for(lambda: db.value("select count(next_due_at) from pgsched.schedules") == 2500)
    stop(old)
    versions = "select xmin::text from pgsched._schedules where timing ->> 'time_zone' ~ 'Paris'"
    before = set(db.column(versions))
    run_app("app", PLAIN)
    wait_for(lambda: db.value(due_at, NEW_TIME) == 1250)
    assert set(db.column(versions)) == before


def test_what_a_released_worker_planned_is_mended_after_the_migration(
    released, current, released_url, old_rules, tmp_path
):
    (tmp_path / "old.py").write_text(
        "from pgsched import *\nscheduler = Scheduler()\n"
        f'scheduler.job("t.job", {ASUNCION})(lambda: None)'
    )
    hour = "select extract(hour from next_run_at at time zone 'UTC') from pgsched.job_status"
    with Database(released_url) as db:
        old = released.start(released_url, "worker", "old", env=old_rules)
        wait_for(lambda: db.value(hour) == 11, 90)
        assert current.cli(released_url, "migrate").returncode == 0
        stop(old)
        current.start(released_url, "worker", "old")
        wait_for(lambda: db.value(hour) == 10, 90)


def test_a_locked_schedule_is_mended_later_and_holds_up_no_other(run_app, old_rules, url, db):
    old = run_app("app", PLAIN, env=old_rules)
    for key in ("free", "locked"):
        store(db, "America/Asuncion", key=key)
    keys_at = "select key from pgsched.schedules where next_due_at = %s order by key"
    wait_for(lambda: db.column(keys_at, OLD_TIME) == ["free", "locked"])
    stop(old)
    with Database(url) as holder:
        holder.execute("begin; select pgsched.pause('t.job', 'locked')")
        run_app("app", PLAIN)
        wait_for(lambda: db.column(keys_at, NEW_TIME) == ["free"])
        holder.execute("rollback")
    wait_for(lambda: db.column(keys_at, NEW_TIME) == ["free", "locked"])
