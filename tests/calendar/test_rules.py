"""Recurrence rules as people paste them, and what is refused."""

import json
import sys
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pgsched import DeclarationError, Job, in_words, upcoming
from pgsched._calendar.clock_changes import clock_changes
from pgsched._calendar.timing import Timing
from pgsched._model.job import overridden

BEFORE = datetime(2026, 1, 1, tzinfo=UTC)
RULE = "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU"
# Each of these is every other Tuesday at 09:00 in Berlin, from 3 March to 14 April,
# but not 17 March.
GOOGLE = """BEGIN:VCALENDAR
PRODID:-//Google Inc//Google Calendar 70.9054//EN
VERSION:2.0
X-WR-TIMEZONE:Europe/Berlin
BEGIN:VTIMEZONE
TZID:Europe/Berlin
BEGIN:DAYLIGHT
DTSTART:19700329T020000
RRULE:FREQ=YEARLY;BYMONTH=3;BYDAY=-1SU
END:DAYLIGHT
END:VTIMEZONE
BEGIN:VEVENT
DTSTART;TZID=Europe/Berlin:20260303T090000
DTEND;TZID=Europe/Berlin:20260303T100000
RRULE:FREQ=WEEKLY;WKST=SU;UNTIL=20260414T215959Z;INTER
 VAL=2;BYDAY=TU
EXDATE;TZID=Europe/Berlin:20260317T090000
DESCRIPTION:Mind the
  end: it is folded
BEGIN:VALARM
TRIGGER:-P0DT0H10M0S
END:VALARM
END:VEVENT
END:VCALENDAR
"""
OUTLOOK = """BEGIN:VEVENT
DTSTART;TZID="W. Europe Standard Time":20260303T090000
EXDATE;TZID="W. Europe Standard Time":20260317T090000
RRULE:FREQ=WEEKLY;UNTIL=20260414T070000Z;INTERVAL=2;BYDAY=TU;WKST=MO
SUMMARY;LANGUAGE=de-de:Abrechnung
X-MICROSOFT-CDO-BUSYSTATUS:BUSY
END:VEVENT"""
RRULE_JS = f"""DTSTART;TZID=Europe/Berlin:20260303T090000
RRULE:{RULE};UNTIL=20260414T090000
EXDATE:20260317T080000Z"""


def local_times(count=10, after=BEFORE, **options):
    return [f"{instant:%m-%d %H:%M}" for instant in upcoming(after, count, **options)]


@pytest.mark.parametrize("text", [GOOGLE, OUTLOOK, RRULE_JS], ids=["google", "outlook", "rrule.js"])
@pytest.mark.parametrize("case", [str, str.lower, str.upper])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_pasted_text_works_in_any_letter_case_and_line_ending(text, case, ending):
    found = local_times(rrule=case(text).replace("\n", ending))
    assert found == ["03-03 08:00", "03-31 07:00", "04-14 07:00"]


@pytest.mark.parametrize(
    "options",
    [
        {"rrule": RULE, "starts_at": "2026-03-03 09:00"},
        {"rrule": f" rrule: {RULE.replace(';', '; ')}; ", "starts_at": "2026-03-03T08:00:00.5Z"},
        {"rrule": [f"RRULE:{RULE}"], "starts_at": "2026-03-03 09:00"},
        {"rrule": f"DTSTART:20260303T090000 RRULE:{RULE}"},
        {"rrule": f"DTSTART:20260303T090000\\nRRULE:{RULE}"},
        {"rrule": f"\ufeff\n    DTSTART:20260303T080000Z\n    {RULE}\n"},
        {"rrule": f"DTSTART=20260303T080000Z;{RULE}"},
        {"rrule": f"DTSTART;TZID=Customized Time Zone:20260303T090000\nRRULE:{RULE}"},
        {"rrule": f"DTSTART;TZID=Romance Standard Time:20260303T090000\nRRULE:{RULE}"},
        {"rrule": f"DTSTART:20260303T090000\nRRULE:{RULE}", "starts_at": "2026-03-03T08:00Z"},
    ],
)
def test_every_way_to_write_one_rule_is_stored_alike(options):
    assert json.loads(Timing.parse(time_zone="Europe/Berlin", **options).to_json()) == {
        "rrule": f"DTSTART:20260303T090000\nRRULE:{RULE}",
        "time_zone": "Europe/Berlin",
    }


@pytest.mark.parametrize(
    "rule", ["RSCALE=GREGORIAN;SKIP=BACKWARD", "BYMONTHDAY=28,29,30,31;BYSETPOS=-1"]
)
def test_a_subscription_of_31_january_bills_on_28_february_and_31_march(rule):
    found = local_times(3, rrule=f"FREQ=MONTHLY;{rule}", starts_at="2026-01-31T09:00Z")
    assert found == ["01-31 09:00", "02-28 09:00", "03-31 09:00"]


def test_count_is_spent_before_exclusions_and_clock_changes():
    rule = "DTSTART:20260327T023000\nRRULE:FREQ=DAILY;COUNT=5\nEXDATE;VALUE=DATE:20260328"
    found = local_times(rrule=rule, time_zone="Europe/Paris", exclude="2026-03-30")
    assert found == ["03-27 01:30", "03-31 00:30"]


def test_a_rule_in_tenants_zones_starts_and_counts_on_each_wall_clock():
    timing = Timing.parse(rrule="FREQ=DAILY;COUNT=2", starts_at="2026-03-03", time_zone="tenant")
    tokyo = timing.in_zone("Asia/Tokyo").between(BEFORE, BEFORE + timedelta(days=99))
    assert [f"{instant:%d %H}" for instant in tokyo] == ["02 15", "03 15"]


def test_an_until_in_a_repeated_hour_keeps_the_first_pass():
    rule = "DTSTART;TZID=Europe/Paris:20261024T024500\nRRULE:FREQ=DAILY;UNTIL=20261025T011500Z"
    assert local_times(rrule=rule) == ["10-24 00:45", "10-25 00:45"]


def test_clock_changes_are_reported_for_a_rule():
    timing = Timing.parse(rrule="DTSTART;TZID=Europe/Paris:20260101T023000\nRRULE:FREQ=DAILY")
    changes = clock_changes(timing, BEFORE, BEFORE.replace(year=2027))
    assert [change.kind for change in changes] == ["skipped", "repeated"]


@pytest.mark.parametrize(
    ("rule", "options", "cause"),
    [
        ("", {}, "no RRULE"),
        ("0 7 * * *", {}, "give it as cron="),
        ("FREQ=WEEKY", {}, 'Did you mean "WEEKLY"'),
        ("FREQ=WEEKLY;BYDAYS=TU", {}, 'Did you mean "BYDAY"'),
        ("FREQ=WEEKLY;BYDAY=TUE", {}, "takes MO, TU"),
        ("FREQ=WEEKLY;BYDAY=2TU", {}, "needs FREQ=MONTHLY"),
        ("FREQ=WEEKLY;BYMONTHDAY=1", {}, "cannot go with FREQ=WEEKLY"),
        ("FREQ=DAILY;INTERVAL=0", {}, "in INTERVAL"),
        ("FREQ=DAILY;COUNT=0", {}, "in COUNT"),
        ("FREQ=DAILY;COUNT=1000001", {}, "to 1,000,000"),
        ("FREQ=DAILY;BYSETPOS=1", {}, "nothing to choose from"),
        ("FREQ=DAILY;COUNT=2;UNTIL=20270101", {}, "both COUNT and UNTIL"),
        ("FREQ=DAILY;UNTIL=20250101", {}, "UNTIL is before"),
        ("FREQ=DAILY;UNTIL=20270230", {}, "not a real date"),
        ("FREQ=DAILY;UNTIL=20270101T000000Z", {"time_zone": "tenant"}, "must be a wall time"),
        ("FREQ=DAILY", {"time_zone": "tenant", "starts_at": BEFORE}, "must be a wall time"),
        ("FREQ=DAILY", {"starts_at": "1601-01-01"}, "years 1900 to 2199"),
        ("FREQ=SECONDLY;BYMONTH=2;BYMONTHDAY=30", {}, "never fires"),
        ("FREQ=DAILY;INTERVAL=7;BYDAY=MO", {}, "never fires"),
        ("FREQ=HOURLY;INTERVAL=2;BYHOUR=1", {}, "never fires"),
        ("FREQ=MINUTELY;BYSECOND=1;BYSETPOS=2", {}, "never fires"),
        ("FREQ=SECONDLY;BYHOUR=1,2,3", {}, "the most is 10,000"),
        ("FREQ=YEARLY;BYMONTH=3;BYDAY=-1SU;BYHOUR=2", {"time_zone": "Europe/Paris"}, "go forward"),
        ("RRULE:FREQ=DAILY\nRRULE:FREQ=WEEKLY", {}, "more than one RRULE"),
        ("RRULE:FREQ=DAILY\nEXRULE:FREQ=WEEKLY", {}, "EXRULE"),
        ("RRULE:FREQ=DAILY\nEXDAT:20260401", {}, 'Did you mean "EXDATE"'),
        ("RRULE:FREQ=DAILY\nDTSTART:20260401", {}, "differs from starts_at"),
        ("RRULE:FREQ=DAILY\nEXDATE:" + "20260401," * 1_001, {}, "the most is 1,000"),
        ("RRULE:FREQ=SECONDLY\nEXDATE:20260401T000000", {}, "over 1,440 times a day"),
        (" " * 100_001, {}, "longer than"),
        (GOOGLE, {"time_zone": "Asia/Tokyo"}, "but time_zone is Asia/Tokyo"),
        (GOOGLE + OUTLOOK, {}, "2 events"),
        (OUTLOOK.replace("W.", "X."), {"time_zone": None}, "unknown TZID"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_wrong_rule_is_refused_with_its_cause(rule, options, cause):
    with pytest.raises(DeclarationError, match=cause) as caught:
        upcoming(rrule=rule, **{"starts_at": "2026-03-03", "time_zone": "UTC", **options})
    assert (caught.value.code, caught.value.field) == ("INVALID_JOB_SCHEDULE", "rrule")


def test_a_rule_needs_a_start():
    with pytest.raises(DeclarationError, match="first date") as caught:
        upcoming(rrule=RULE)
    assert caught.value.field == "starts_at"


PIECES = (
    'FREQ=DAILY|FREQ=YEARLY|RRULE:|;|;|\n|,|:|=| |"|COUNT=3|UNTIL=|INTERVAL=9|BYDAY=-1MO|BYSETPOS=2'
    "|DTSTART:|EXDATE:|RDATE:|;TZID=|Asia/Tokyo|20260303|T090000|Z|99991231|00010101|\x00|é|END:"
)


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(
    st.sampled_from(["", "FREQ=WEEKLY;", "RRULE:FREQ=HOURLY\n"]),
    st.lists(st.sampled_from(PIECES.split("|")), max_size=6).map("".join) | st.text(),
)
def test_any_text_is_a_rule_that_reads_back_or_a_clear_error(opening, text):
    try:
        timing = Timing.parse(rrule=opening + text, starts_at=BEFORE)
    except DeclarationError as error:
        assert error.field == "rrule" and str(error).isprintable()
    else:
        assert Timing.from_json(timing.to_json()) == timing


def calls_made(work):
    """The work that something takes, in a measure that does not depend on the machine."""
    calls = 0

    def count(*_):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        work()
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize("rule", ["DAILY", "WEEKLY;INTERVAL=2;COUNT=900", "MINUTELY;COUNT=999999"])
def test_a_rule_of_ten_years_ago_costs_about_what_a_new_one_does(rule):
    def cost(year, second):
        text = f"DTSTART:{year}0105T0900{second}\nRRULE:FREQ={rule}"
        return calls_made(lambda: upcoming(BEFORE, rrule=text))

    cost(2016, 10), cost(2026, 10)  # rules of one kind share what they find out about each year
    assert cost(2016, 20) < 2 * cost(2026, 20)


@pytest.mark.slow
@pytest.mark.parametrize(
    "rule",
    [
        "FREQ=SECONDLY;INTERVAL=86399;BYHOUR=1;BYMINUTE=1;BYSECOND=1;COUNT=1000000",
        "FREQ=SECONDLY;INTERVAL=99991;COUNT=1000000",
        "FREQ=YEARLY;INTERVAL=29;BYMONTH=2;BYMONTHDAY=29;BYDAY=MO;COUNT=1000000",
        "FREQ=DAILY;INTERVAL=99991;BYDAY=MO,TU,WE,TH,FR,SA,SU;BYSETPOS=1;COUNT=1000000",
        "FREQ=DAILY;BYHOUR=1,2;COUNT=1000000;BYSETPOS=" + ",".join(map(str, range(1, 367))),
    ],
    ids=lambda rule: rule[:30],
)
def test_the_hardest_rules_take_bounded_work_and_only_once(rule):
    def work():
        timing = Timing.parse(rrule=f"DTSTART:19040229T010101\nRRULE:{rule}", time_zone="tenant")
        timing.in_zone("Asia/Tokyo").next_after(BEFORE)

    assert calls_made(work) < 4_000_000
    assert calls_made(work) < 20_000


@pytest.mark.parametrize(
    ("rule", "gap"),
    [
        (RULE, timedelta(weeks=2)),
        ("FREQ=MONTHLY", timedelta(days=28)),
        ("FREQ=MINUTELY;INTERVAL=7", timedelta(minutes=7)),
        ("FREQ=DAILY;BYHOUR=0,23", timedelta(hours=1)),
        ("FREQ=DAILY\nRDATE:20500101T000005", timedelta(seconds=5)),
        ("FREQ=SECONDLY;COUNT=1", None),
    ],
)
def test_the_shortest_gap_of_a_rule_counts_its_single_dates(rule, gap):
    assert Timing.parse(rrule=f"DTSTART:20260303\nRRULE:{rule}").shortest_gap(BEFORE) == gap


@pytest.mark.parametrize(
    ("rule", "words", "ending"),
    [
        (f"{RULE};COUNT=10", "Every 2 weeks on Tuesday at 09:00", ", 10 times"),
        ("FREQ=MONTHLY;UNTIL=20261231", "Every month on the 3rd at 09:00", ", until 2026-12-31"),
        (
            "FREQ=YEARLY;BYMONTH=11;BYDAY=4TH",
            "Every year on the fourth Thursday in November at 09:00",
            "",
        ),
        (
            "FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13",
            "Every month on the 13th if it is Friday at 09:00",
            "",
        ),
        ("FREQ=HOURLY;INTERVAL=5", "Every 5 hours at minute 0", ""),
        (
            "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1\nEXDATE:20260331",
            "Every month on Monday to Friday at 09:00, but only the last of these in each month",
            ", except on 2026-03-31",
        ),
    ],
)
def test_a_rule_is_put_in_words(rule, words, ending):
    sentence = in_words(rrule=f"RRULE:{rule}", starts_at="2026-03-03 09:00", time_zone="Asia/Tokyo")
    assert sentence == f"{words}, Asia/Tokyo time, from 2026-03-03 09:00{ending}"


def test_a_job_takes_the_zone_of_its_rule_and_a_setting_can_replace_the_rule():
    job = Job("billing.charge", lambda: None, rrule=GOOGLE)
    assert job.time_zone == "Europe/Berlin"
    hourly = overridden(job, {"every": "1h"})
    assert (hourly._timing.rrule, hourly._timing.every) == (None, timedelta(hours=1))
    assert overridden(hourly, {"rrule": GOOGLE})._timing == job._timing
    assert job._timing.next_after(BEFORE).date() == date(2026, 3, 3)
