"""What docs/how-to/move-from-another-scheduler.md says of Celery beat and APScheduler."""

import sys
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.interval import IntervalTrigger
from celery import Celery
from celery.schedules import crontab, schedule

from pgsched import upcoming

PARIS = ZoneInfo("Europe/Paris")
HOUR = timedelta(hours=1)


@pytest.fixture
def celery():
    with Celery(set_as_current=False) as app:
        yield app


def by_pgsched(cron, after, **options):
    return upcoming(after=after, count=2, cron=cron, time_zone=PARIS.key, **options)


def by_celery(cron, after):
    """Asks whether the entry is due, as beat does, on every half hour."""
    now, sent = after, [after]
    with Celery(set_as_current=False) as app:
        app.conf.timezone = PARIS.key
        fields = ("minute", "hour", "day_of_month", "month_of_year", "day_of_week")
        given = dict(zip(fields, cron.split(), strict=True))
        entry = crontab(**given, app=app, nowfun=lambda: now.astimezone(PARIS))
        while len(sent) < 3:
            now += HOUR / 2
            if entry.is_due(sent[-1].astimezone(PARIS)).is_due:
                sent.append(now)
    return sent[1:]


def by_apscheduler(cron, after):
    trigger = CronTrigger.from_crontab(cron, PARIS)
    first = trigger.get_next_fire_time(None, after)
    return [first, trigger.get_next_fire_time(first, first)]


def on_the_wall(instants):
    return ", ".join(f"{at.astimezone(UTC).astimezone(PARIS):%a %d %H:%M}" for at in instants)


@pytest.mark.parametrize(
    ("cron", "after", "ours", "different"),
    [
        pytest.param(
            "0 7 * * 1",
            "2026-03-01T00:00Z",
            "Mon 02 07:00, Mon 09 07:00",
            {by_apscheduler: "Tue 03 07:00, Tue 10 07:00"},
            id="numbered weekday",
        ),
        pytest.param(
            "0 7 * * mon", "2026-03-01T00:00Z", "Mon 02 07:00, Mon 09 07:00", {}, id="named weekday"
        ),
        pytest.param(
            "0 7 13 * fri",
            "2026-02-12T00:00Z",
            "Fri 13 07:00, Fri 20 07:00",
            dict.fromkeys([by_celery, by_apscheduler], "Fri 13 07:00, Fri 13 07:00"),
            id="both day fields",
        ),
        pytest.param(
            "30 2 * * *",
            "2026-03-28T12:00Z",
            "Mon 30 02:30, Tue 31 02:30",
            dict.fromkeys([by_celery, by_apscheduler], "Sun 29 03:30, Mon 30 02:30"),
            id="skipped time",
        ),
        pytest.param(
            "30 2 * * *",
            "2026-10-24T12:00Z",
            "Sun 25 02:30, Mon 26 02:30",
            {by_apscheduler: "Sun 25 02:30, Sun 25 02:30"},
            id="repeated time",
        ),
        pytest.param(
            "0 * * * *",
            "2026-10-24T23:30Z",
            "Sun 25 02:00, Sun 25 02:00",
            {by_celery: "Sun 25 02:00, Sun 25 03:00"},
            id="repeated hour",
        ),
    ],
)
@pytest.mark.parametrize("by", [by_pgsched, by_celery, by_apscheduler])
def test_an_expression_means_what_the_page_says(by, cron, after, ours, different):
    first, second = by(cron, datetime.fromisoformat(after))
    assert first.timestamp() < second.timestamp()
    assert on_the_wall([first, second]) == different.get(by, ours)


def test_a_shifted_time_runs_as_the_gap_ends():
    shifted = by_pgsched("30 2 * * *", datetime(2026, 3, 28, 12, tzinfo=UTC), dst_gap="shift")
    assert on_the_wall(shifted) == "Sun 29 03:00, Mon 30 02:30"


def test_an_hour_alone_is_every_minute_only_in_celery(celery):
    assert crontab(hour=7, app=celery).minute == set(range(60))
    trigger, seven = CronTrigger(hour=7, timezone=UTC), datetime(2026, 3, 2, 7, tzinfo=UTC)
    assert trigger.get_next_fire_time(seven, seven) == seven + 24 * HOUR


def test_only_pgsched_counts_an_interval_from_the_epoch(celery):
    now = datetime(2026, 3, 2, 7, 20, tzinfo=UTC)
    assert upcoming(after=now, count=1, every="1h") == [now.replace(hour=8, minute=0)]
    assert schedule(HOUR, app=celery, nowfun=lambda: now).remaining_estimate(now) == HOUR
    before = datetime.now(UTC)
    assert before <= IntervalTrigger(hours=1, timezone=UTC).start_date - HOUR <= datetime.now(UTC)


def test_celery_sends_an_entry_once_after_downtime(celery):
    now = datetime(2026, 3, 5, 12, tzinfo=UTC)
    entry = crontab(minute=0, hour=7, app=celery, nowfun=lambda: now)
    assert [entry.is_due(last).is_due for last in (now - 96 * HOUR, now)] == [True, False]


def test_the_defaults_are_those_that_the_page_names(celery):
    assert not celery.conf.task_acks_late
    scheduler = BackgroundScheduler(timezone=UTC)
    scheduler.start(paused=True)
    job = scheduler.add_job(print, "cron", hour=7)
    scheduler.shutdown()
    assert (job.misfire_grace_time, job.coalesce, job.max_instances) == (1, True, 1)


def test_only_apscheduler_takes_the_machines_zone(spawn):
    program = (
        "import celery, pgsched; from apscheduler.triggers.cron import CronTrigger\n"
        "(ours,) = pgsched.upcoming(count=1, cron='0 7 * * *')\n"
        "print(ours.timetz(), celery.Celery().timezone, CronTrigger(hour=7).timezone)"
    )
    process = spawn(sys.executable, "-c", program, env={"TZ": "Asia/Tokyo"})
    assert (process.wait(), process.output) == (0, "07:00:00+00:00 UTC Asia/Tokyo\n")
