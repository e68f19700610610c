"""Known answers. The bug-* cases are kinds of fault reported against other schedulers."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from pgsched._calendar.clock_changes import clock_changes
from pgsched._calendar.preview import in_words, upcoming
from pgsched._calendar.timing import Timing
from pgsched._values.errors import DeclarationError, InvalidRequestError

CASES = json.loads(Path(__file__).with_name("cases.json").read_text("utf-8"))
INVALID = json.loads(Path(__file__).with_name("invalid.json").read_text("utf-8"))
YEAR = datetime(2026, 1, 1, tzinfo=UTC), datetime(2027, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_a_cron_fires_at_the_known_instants(case):
    options = {"cron": case["cron"], "time_zone": case["zone"], "dst_gap": case.get("dst_gap")}
    after = datetime.fromisoformat(case["after"])
    expected = [datetime.fromisoformat(text) for text in case["expect"]]
    timing = Timing.parse(**options)

    assert upcoming(after, len(expected), **options) == expected, case["why"]
    assert [timing.next_after(moment) for moment in [after, *expected[:-1]]] == expected
    assert timing.count(after, expected[-1]) == len(expected)
    assert timing.last(after, expected[-1], 100) == expected


@pytest.mark.parametrize("case", INVALID, ids=lambda case: case["why"])
def test_an_invalid_cron_is_refused(case):
    with pytest.raises(DeclarationError) as caught:
        Timing.parse(cron=case["cron"])
    assert (caught.value.code, caught.value.field) == ("INVALID_JOB_SCHEDULE", "cron")


def test_a_time_that_is_always_skipped_needs_shift():
    options = {"cron": "30 2 * 3 0#2", "time_zone": "America/New_York"}
    with pytest.raises(DeclarationError, match=r'never fires.*dst_gap="shift"'):
        Timing.parse(**options)
    assert upcoming(YEAR[0], 1, dst_gap="shift", **options) == [datetime(2026, 3, 8, 7, tzinfo=UTC)]


def test_a_tenant_schedule_keeps_utc_until_given_a_zone_and_may_never_fire_there():
    timing = Timing.parse(cron="30 2 * 3 0#2", time_zone="Tenant")
    assert timing.next_after(YEAR[0]) == datetime(2026, 3, 8, 2, 30, tzinfo=UTC)
    assert timing.in_zone("Asia/Tokyo").next_after(YEAR[0]) == datetime(
        2026, 3, 7, 17, 30, tzinfo=UTC
    )
    assert timing.in_zone("America/New_York").next_after(YEAR[0]) is None


def test_one_instant_fires_once():
    at = datetime(2026, 3, 2, 7, 0, 0, 5, tzinfo=UTC)
    timing = Timing.parse(at=at)
    assert list(timing.between(*YEAR)) == timing.last(*YEAR, 3) == [at]
    assert timing.count(*YEAR) == 1
    assert timing.next_after(at) is None
    assert timing.shortest_gap(YEAR[0]) is None


@pytest.mark.parametrize(
    "options", [{"every": 1}, {"cron": "* * * * * *", "time_zone": "Europe/Paris"}]
)
def test_a_century_of_seconds_is_counted_and_its_end_found(options):
    after, until = YEAR[0], YEAR[0].replace(year=2126)
    timing = Timing.parse(**options)
    assert timing.count(after, until) == (until - after).total_seconds()
    assert timing.last(after, until, 2) == [until - timedelta(seconds=1), until]


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_the_ends_of_the_calendar_do_not_overflow(zone):
    options = {"cron": "@daily", "time_zone": zone}
    assert upcoming(datetime.min.replace(tzinfo=UTC), 1, **options)[0].year == 1
    assert 0 < len(upcoming(datetime(9999, 12, 1, tzinfo=UTC), 99, **options)) < 31
    assert upcoming(datetime.max.replace(tzinfo=UTC), **options) == []


def test_upcoming_gives_five_instants_from_now_by_default():
    before = datetime.now(UTC)
    instants = upcoming(every="1h")
    assert len(instants) == 5
    assert before < instants[0] <= datetime.now(UTC) + timedelta(hours=1)


@pytest.mark.parametrize(
    "arguments", [{"after": YEAR[0].replace(tzinfo=None)}, {"count": -1}, {"count": 1.5}]
)
def test_upcoming_refuses_a_naive_start_and_a_bad_count(arguments):
    with pytest.raises(InvalidRequestError, match=next(iter(arguments))):
        upcoming(cron="@daily", **arguments)


@pytest.mark.parametrize(
    ("cron", "gap"),
    [
        ("0 7 * * *", timedelta(days=1)),
        ("*/7 * * * *", timedelta(minutes=4)),
        ("0 0,23 * * mon", timedelta(hours=23)),
        ("0 0,23 * * mon,tue", timedelta(hours=1)),
        ("@monthly", timedelta(days=28)),
        ("0 0 29 2 *", timedelta(days=1461)),
        ("0 0 13 * fri", timedelta(days=1)),
    ],
)
def test_the_shortest_gap_is_measured_on_the_wall_clock(cron, gap):
    assert Timing.parse(cron=cron, time_zone="Europe/Paris").shortest_gap(YEAR[0]) == gap


@pytest.mark.parametrize(
    ("options", "sentence"),
    [
        (
            {"cron": "0 7 * * *", "time_zone": "europe/paris"},
            "At 07:00 every day, Europe/Paris time",
        ),
        (
            {"cron": "@daily", "time_zone": "tenant"},
            "At 00:00 every day, in each tenant's time zone",
        ),
        (
            {"cron": "*/15 9-17 * * 1-5"},
            "Every 15 minutes from 09:00 to 17:59 on Monday to Friday, UTC",
        ),
        ({"cron": "*/25 * * * *"}, "At minutes 0, 25 and 50 of every hour, UTC"),
        ({"cron": "30 9-17 * * *"}, "Every hour from 09:30 to 17:30, UTC"),
        ({"cron": "*/10 * * * * *"}, "Every 10 seconds, UTC"),
        ({"cron": "0 0 13 * 5"}, "At 00:00 on the 13th of the month and on Friday, UTC"),
        (
            {"cron": "0 0 1 * */6"},
            "At 00:00 on the 1st of the month if it is Saturday or Sunday, UTC",
        ),
        ({"cron": "0 0 * 3 5L"}, "At 00:00 on the last Friday of March, UTC"),
        ({"every": "1h", "offset": 90}, "Every hour, offset by 1 minute and 30 seconds"),
        (
            {"every": "90m", "exclude": "2026-12-25"},
            "Every 1 hour and 30 minutes, except on 2026-12-25",
        ),
        ({"every": 2, "ends_at": YEAR[1]}, "Every 2 seconds, until 2027-01-01 00:00 UTC"),
        ({"at": "2026-03-02T08:00+01:00"}, "Once, at 2026-03-02 07:00 UTC"),
    ],
)
def test_a_schedule_is_put_in_words(options, sentence):
    assert in_words(**options) == sentence


@pytest.mark.parametrize(("dst_gap", "kind"), [("skip", "skipped"), ("shift", "shifted")])
def test_clock_changes_name_the_skipped_and_the_repeated_time(dst_gap, kind):
    timing = Timing.parse(cron="30 2 * * *", time_zone="Europe/Paris", dst_gap=dst_gap)
    spring, autumn = clock_changes(timing, *YEAR)
    assert [(c.kind, c.wall_time.isoformat(), c.at.isoformat()) for c in (spring, autumn)] == [
        (kind, "2026-03-29T02:30:00", "2026-03-29T01:00:00+00:00"),
        ("repeated", "2026-10-25T02:30:00", "2026-10-25T01:00:00+00:00"),
    ]
    assert "02:30 does not exist" in spring.message
    assert "at 03:00" in spring.message
    assert "02:30 happens twice" in autumn.message


@pytest.mark.parametrize(
    "options",
    [
        {"cron": "30 * * * *"},
        {"cron": "0 3 * * *"},
        {"cron": "30 2 * * mon"},
        {"cron": "30 2 * * *", "exclude": "2026-03-29,2026-10-25"},
        {"cron": "30 2 * * *", "starts_at": "2026-04-01T00:00Z", "ends_at": "2026-10-01T00:00Z"},
    ],
)
def test_clock_changes_that_do_not_touch_the_schedule_are_not_reported(options):
    assert clock_changes(Timing.parse(time_zone="Europe/Paris", **options), *YEAR) == []
