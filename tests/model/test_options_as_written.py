"""Options as people write them mean what they meant, or give a message that names the cause."""

import json
from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import holidays
import pytest
from dateutil import tz

from pgsched import DeclarationError, Job, Scheduler, in_words, upcoming
from support import wait_for

QUARTZ = "0 0 9 ? * 2"
APP = f"""
from pgsched import Retry, Scheduler
scheduler = Scheduler(late_after="2M")

@scheduler.job("a.b", cron="{QUARTZ}", timeout="5M", retry=Retry(backoff="3M"))
def handler(): ...
"""
EXPECTED = ["in Quartz 1 is Sunday", 'timeout "5M"', 'backoff "3M"', 'late_after "2M"']


def job(**options):
    return Job("a.b", lambda: None, **options)


@pytest.mark.parametrize("text", ["6M", " 6 M", "1.5M", "6M15D"])
def test_a_capital_m_is_refused_for_retention_and_elsewhere_is_minutes(text, monkeypatch):
    for declare in (job, Scheduler):
        with pytest.raises(DeclarationError, match="minutes or months"):
            declare(retention=text)
    monkeypatch.setenv("PGSCHED_RETENTION", text)
    with pytest.raises(DeclarationError, match="minutes or months"):
        Scheduler()
    declared = job(timeout=text)
    assert declared.timeout == job(timeout=text.lower()).timeout
    assert [warning.code for warning in declared._warnings] == ["AMBIGUOUS_DURATION"]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("PT15M", 900), ("pt1h30m", 5_400), ("P1DT0,5S", 86_400.5), ("P2W", 1_209_600),
        ("P0Y0M1D", 86_400), ("6m", 360), ("6MIN", 360), ("1H30M", 5_400), ("6M30S", 390),
    ],
)  # fmt: skip
def test_a_duration_that_can_mean_one_thing_gives_no_warning(text, seconds):
    declared = job(retention=text, every=text)
    assert (declared.retention.total_seconds(), declared._warnings) == (seconds, ())


@pytest.mark.parametrize("text", ["1y6M", "1Y 6M", "1 year, 6m", "P1Y6M"])
def test_an_m_after_years_is_corrected_as_months(text):
    with pytest.raises(DeclarationError, match='such as "548d"'):
        job(retention=text)


@pytest.mark.parametrize("text", ["1mo", "P1M", "3 months"])
def test_an_interval_in_months_is_pointed_to_cron(text):
    with pytest.raises(DeclarationError, match="use a cron"):
        job(every=text)


@pytest.mark.parametrize("number", [30, "30"])
def test_a_retention_that_looks_like_a_number_of_days_gives_a_warning(number):
    declared = job(retention=number)
    (warning,) = declared._warnings
    assert (declared.retention.total_seconds(), '"30d"' in warning.message) == (30, True)
    assert job(retention=86_400, timeout=number)._warnings == ()


@pytest.mark.parametrize("text", ["P", "PT", "P1DT", "P1H", "-PT5M", "P1M"])
def test_a_wrong_iso_duration_is_refused(text):
    with pytest.raises(DeclarationError, match="every must"):
        job(every=text)


@pytest.mark.parametrize(
    ("zone", "name", "warnings"),
    [
        (UTC, "UTC", 0),
        (tz.UTC, "UTC", 0),
        (ZoneInfo("Asia/Tokyo"), "Asia/Tokyo", 0),
        (tz.gettz("Europe/Paris"), "Europe/Paris", 0),
        (timezone(timedelta(hours=2)), "Etc/GMT-2", 1),
        (tz.tzoffset(None, -5 * 3_600), "Etc/GMT+5", 1),
    ],
)
def test_a_zone_object_is_taken(zone, name, warnings):
    declared = job(cron="0 7 * * *", time_zone=zone)
    assert (declared.time_zone, len(declared._warnings)) == (name, warnings)
    assert upcoming(cron="0 7 * * *", time_zone=zone)[0].astimezone(zone).hour == 7


def test_holidays_that_list_no_date_are_refused_as_exclude():
    for declare in (job, upcoming):
        with pytest.raises(
            DeclarationError, match=r"nothing would be excluded.*Calendar"
        ) as caught:
            declare(cron="@daily", exclude=holidays.US())
        assert caught.value.field == "exclude"


def test_holidays_of_some_years_are_excluded_with_a_warning():
    declared = job(cron="@daily", exclude=holidays.US(years=2026))
    assert date(2026, 12, 25) in declared._timing.exclude
    assert "to 2026-12-25" in declared._warnings[0].message


@pytest.mark.parametrize("exclude", [[], {}, set(), "", {}.keys(), iter(())])
def test_an_empty_collection_excludes_nothing(exclude):
    assert job(cron="@daily", exclude=exclude)._timing == job(cron="@daily")._timing


@pytest.mark.parametrize(
    ("cron", "warns"),
    [(QUARTZ, True), ("0 9 ? * 2-6", True), ("0 9 ? * MON#2", False), ("0 9 2 * ?", False)],
)
def test_a_question_mark_with_weekday_numbers_gives_a_warning(cron, warns):
    assert bool(job(cron=cron)._warnings) == warns


def test_a_quartz_expression_keeps_our_meaning():
    assert f"{upcoming(cron=QUARTZ)[0]:%A}" == "Tuesday"


def test_the_sentence_of_an_interval_says_when_it_fires():
    schedule = {"every": "1d", "starts_at": "2026-03-02T09:30Z"}
    assert in_words(**schedule) == "Every day, first at 2026-03-03 00:00 UTC"
    assert upcoming(datetime(2026, 1, 1, tzinfo=UTC), 1, **schedule)[0].hour == 0
    assert job(**schedule, offset="9h30m")._warnings == ()


def test_check_lists_each_warning_once(write, offline):
    write("app.py", APP)
    status, output = offline("check", "app.py", "--json", "--strict")
    messages = [finding["message"] for finding in json.loads(output)["findings"]]
    assert status == 1
    assert [sum(text in message for message in messages) for text in EXPECTED] == [1] * 4


@pytest.mark.slow
def test_a_worker_logs_each_warning_once(write, worker, db):
    write("app.py", APP)
    process = worker("app.py", "--log-format", "json")
    wait_for(lambda: db.value("select count(*) from pgsched.job_status where workers > 0"))
    logged = [json.loads(line) for line in process.output.splitlines()]
    messages = [line["message"] for line in logged if line["logger"] == "pgsched"]
    assert [sum(text in message for message in messages) for text in EXPECTED] == [1] * 4


async def test_a_client_logs_a_warning_once(declare, either_client, caplog):
    await declare(job())
    await either_client.schedule_many("a.b", [{"key": key, "cron": QUARTZ} for key in "ab"])
    await either_client.schedule("a.b", "c", cron=QUARTZ)
    (record,) = (record for record in caplog.records if "Quartz" in record.getMessage())
    assert (record.name, record.levelname) == ("pgsched", "WARNING")
    assert '"a.b"' in record.getMessage()
