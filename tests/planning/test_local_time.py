"""time_zone="tenant", with the planner stepped through days of the past."""

import asyncio
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from pgsched import Job, Tenant
from support import eventually
from support.planning import plan_all

JOB = "reminders.send"
ZONES = """
    Africa/Cairo Africa/Casablanca Africa/Lagos Africa/Nairobi America/Anchorage America/Bogota
    America/Chicago America/Denver America/Los_Angeles America/New_York America/Nuuk
    America/Santiago America/Sao_Paulo America/St_Johns Antarctica/Troll Asia/Beirut Asia/Dhaka
    Asia/Dubai Asia/Jerusalem Asia/Kathmandu Asia/Kolkata Asia/Shanghai Asia/Tehran Asia/Tokyo
    Atlantic/Azores Australia/Adelaide Australia/Eucla Australia/Lord_Howe Europe/Athens
    Europe/Dublin Europe/Lisbon Europe/London Europe/Moscow Europe/Paris Pacific/Auckland
    Pacific/Chatham Pacific/Honolulu Pacific/Kiritimati Pacific/Pago_Pago UTC
"""


def march(day, hour=0):
    return datetime(2024, 3, 1, hour, tzinfo=UTC) + timedelta(days=day - 1)


@pytest.fixture
def begin(start, rewind, db):
    """Starts a 07:00 job at a moment. Gives a function that plans on time up to a later one."""

    async def begin(moment, **options):
        async def remind():
            pass

        timing = {"cron": "0 7 * * *", "time_zone": "tenant", "tenancy": "per-tenant"}
        worker = (await start(Job(JOB, remind, **timing, **options), retention=None))._worker
        await asyncio.gather(*(loop.stop(30) for loop in worker.planning))
        rewind(JOB, moment)

        async def live_until(end):
            while (now := db.value("select wake_at from pgsched._schedules")) <= end:
                await plan_all(worker, now)
                await eventually(lambda: not db.value("select true from pgsched.occurrences"))

        return live_until

    return begin


def history(db):
    return db.column(
        "select concat_ws(' ', tenant_id, to_char(scheduled_at at time zone 'UTC', 'DD HH24:MI'),"
        " outcome) from pgsched.runs order by scheduled_at, tenant_id"
    )


async def test_20_000_tenants_in_40_zones_run_at_seven_across_a_clock_change(begin, db):
    db.execute(
        "insert into pgsched.tenants select n, (%s::text[])[n %% 40 + 1]"
        " from generate_series(1, 20000) n",
        ZONES.split(),
    )
    assert db.value("select count(distinct time_zone) from pgsched.tenants") == 40
    start = march(30, 3) - timedelta(minutes=1)  # Europe's clocks go forward on the 31st
    await (await begin(start))(start + timedelta(hours=48))

    # PostgreSQL's own rules for the zones say what is expected.
    expected = db.column(
        "select t.id || ' ' || at from pgsched.tenants t,"
        " generate_series(timestamp '2024-03-29 07:00', '2024-04-02', '1 day') wall,"
        " timezone(t.time_zone, wall) at where at between %s and %s",
        *(start, start + timedelta(hours=48)),
    )
    ran = "select tenant_id || ' ' || scheduled_at from pgsched.runs"
    assert len(expected) >= 40_000
    assert Counter(db.column(ran)) == Counter(expected)
    assert db.column("select distinct outcome from pgsched.runs") == ["succeeded"]
    paris = "select scheduled_at from pgsched.runs where tenant_id = '33' order by 1"
    assert db.column(paris) == [march(30, 6), march(31, 5)]


@pytest.mark.parametrize("missed", ["skip", "run-all"])
async def test_a_zone_s_first_tenant_has_no_past_to_replay(missed, begin, tenants, db):
    tenants(early="Asia/Tokyo")
    live_until = await begin(march(1), missed=missed)
    db.execute("update pgsched.tenants set time_zone = 'UTC'")
    await live_until(march(2, 23))
    tenants(late="Asia/Tokyo")
    await live_until(march(3, 23))
    assert [row for row in history(db) if not row.startswith("early")] == [
        "late 03 22:00 succeeded"
    ]


@pytest.mark.parametrize(("once_per", "second"), [(None, "succeeded"), ("day", "skipped-done")])
async def test_once_per_day_stops_a_move_from_repeating_a_day(once_per, second, begin, tenants, db):
    tenants(mover="Europe/Paris")
    live_until = await begin(march(1), once_per=once_per)
    await live_until(march(1, 8))
    db.execute("update pgsched.tenants set time_zone = 'America/New_York'")
    await live_until(march(2, 13))
    assert history(db) == [
        "mover 01 06:00 succeeded",
        f"mover 01 12:00 {second}",
        "mover 02 12:00 succeeded",
    ]


async def test_a_stored_schedule_follows_its_tenant_s_zone(start, client, tenants, rewind, db):
    tenants(a="Asia/Tokyo")
    await start(Job(JOB, lambda execution: execution.time_zone, missed="run-once"))
    await client.schedule(JOB, "daily", tenant_id="a", cron="0 7 * * *", time_zone="tenant")
    due = await eventually(lambda: db.value("select next_due_at from pgsched.schedules"))
    assert due.astimezone(UTC).hour == 22
    rewind(JOB, timedelta(hours=24))
    (run,) = await eventually(lambda: client.runs(JOB))
    assert (run.tenant_id, run.scheduled_at.hour, run.result) == ("a", 22, "Asia/Tokyo")


async def test_a_directory_in_code_is_caught_up_in_each_zone_once_it_can_be_read(start, rewind, db):
    class Accounts:
        down = True

        async def tenants(self):
            if self.down:
                raise OSError("the accounts service is down")
            return [Tenant("paris", "Europe/Paris"), Tenant("tokyo", "Asia/Tokyo"), Tenant("plain")]

    timing = {"cron": "0 7 * * *", "time_zone": "tenant", "ends_at": march(31, 12)}
    job = Job(JOB, lambda: None, tenancy="per-tenant", missed="run-all", **timing)
    await start(job, tenants=(accounts := Accounts()), retention=None)
    rewind(JOB, march(30))
    error = "select error from pgsched.job_status"
    assert "the accounts service is down" in await eventually(lambda: db.value(error))
    assert (db.value("select checkpoint from pgsched.schedules"), history(db)) == (march(30), [])

    accounts.down = False
    await eventually(lambda: len(history(db)) >= 5)
    assert history(db) == [
        "paris 30 06:00 succeeded",
        "plain 30 07:00 succeeded",
        "tokyo 30 22:00 succeeded",
        "paris 31 05:00 succeeded",
        "plain 31 07:00 succeeded",
    ]
    assert db.value(error) is None


async def test_a_stored_schedule_keeps_to_its_bounds_and_excluded_local_dates(
    start, client, rewind, db
):
    await start(Job(JOB, lambda: None, missed="run-all"), retention=None)
    timing = {"cron": "0 7 * * *", "time_zone": "Asia/Tokyo", "exclude": ["2024-03-04"]}
    bounds = {"starts_at": march(2, 22), "ends_at": march(5, 22)}
    await client.schedule(JOB, "daily", tenant_id="a", **timing, **bounds)
    rewind(JOB, march(1))
    await eventually(lambda: "a 05 22:00 succeeded" in history(db))
    assert history(db) == [f"a {day} 22:00 succeeded" for day in ("02", "04", "05")]
    assert (await client.schedules(JOB))[0].next_due_at is None


async def test_stored_schedules_in_their_tenants_zones_share_one_reading_of_the_directory(
    start, client, rewind, db
):
    zones = {"jp": "Asia/Tokyo", "fr": "Europe/Paris", "odd": "Mars/Olympus"}

    class Counted:
        readings = 0

        async def tenants(self):
            self.readings += 1
            return [Tenant(id, zone) for id, zone in zones.items()]

    job = Job(JOB, lambda: None, tenancy="per-tenant", missed="run-all")
    worker = (await start(job, tenants=(directory := Counted()), retention=None))._worker
    await asyncio.gather(*(loop.stop(30) for loop in worker.planning))
    timing = {"cron": "0 7 * * *", "time_zone": "tenant"}
    await client.schedule_many(
        JOB, [{"key": f"k{n}", "tenant_id": id, **timing} for id in zones for n in range(20)]
    )
    rewind(JOB, march(1))
    db.execute("update pgsched._schedules set wake_at = null where key is null")
    directory.readings = 0
    await plan_all(worker, march(1, 23))
    await eventually(lambda: len(history(db)) >= 60)
    words = ("fr 01 06:00 succeeded", "odd 01 07:00 failed", "jp 01 22:00 succeeded")
    assert history(db) == [word for word in words for _ in range(20)]
    assert directory.readings == 1
