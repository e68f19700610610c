"""Business calendars, wall times, and the options that workers do not take."""

import json
from datetime import UTC, date, datetime, timedelta

import holidays
import pytest

from pgsched import Calendar, DeclarationError, InvalidRequestError, in_words, upcoming
from pgsched._calendar.business_days import calendar_from_json, calendar_to_json
from pgsched._calendar.timing import Timing

BEFORE = datetime(2026, 1, 1, tzinfo=UTC)
UK = Calendar(holidays=holidays.UK(subdiv="ENG"))


def days(count, after=BEFORE, **options):
    return " ".join(f"{instant:%m-%d}" for instant in upcoming(after, count, **options))


def test_the_last_and_the_third_working_day_of_each_month():
    last = days(8, cron="0 18 L * *", calendar=UK, roll="preceding")
    assert last == "01-30 02-27 03-31 04-30 05-29 06-30 07-31 08-28"
    third = days(5, cron="0 9 1 * *", calendar=UK, roll="following", offset_business_days=2)
    assert third == "01-06 02-04 03-04 04-07 05-06"


def test_dates_that_land_together_fire_once_and_are_all_remembered():
    timing = Timing.preview({"cron": "0 9 * * *", "calendar": UK, "roll": "following"})
    monday = timing.next_after(datetime(2026, 1, 30, 12, tzinfo=UTC))
    assert timing.original_dates(monday) == (date(2026, 1, 31), date(2026, 2, 1), monday.date())
    assert timing.next_after(monday) == monday + timedelta(days=1)
    assert timing.original_dates(monday + timedelta(hours=1)) == (monday.date(),)


def test_a_rule_keeps_the_dates_that_are_moved_past_its_ends():
    rule = {"rrule": "FREQ=WEEKLY;UNTIL=20260207", "starts_at": "2026-01-31T09:00Z"}
    assert days(5, **rule, calendar=UK, roll="preceding") == "01-30 02-06"
    assert days(5, **rule, calendar=UK, roll="following") == "02-02 02-09"


def test_a_rule_is_found_across_centuries_in_which_it_does_not_fire():
    rule = {"rrule": "DTSTART:19000303\nRRULE:FREQ=YEARLY;INTERVAL=140", "roll": "following"}
    instants = upcoming(datetime(1500, 1, 1, tzinfo=UTC), calendar=Calendar(), **rule)
    assert [str(at.date()) for at in instants] == ["1900-03-05", "2040-03-05", "2180-03-03"]


def test_an_interval_keeps_its_instants_on_working_days():
    schedule = {"every": "7h", "offset": "5m"}
    plain = [at for at in upcoming(BEFORE, 200, **schedule) if UK.is_working_day(at.date())]
    assert upcoming(BEFORE, len(plain), **schedule, calendar=UK) == plain


class Christmas:
    def __contains__(self, day):
        return (day.month, day.day) == (12, 25)


@pytest.mark.parametrize(
    "given",
    [
        [date(2026, 12, 25)], {"2026-12-25"}, "2026-01-01, 2026-12-25", iter([date(2026, 12, 25)]),
        {date(2026, 12, 25): "Christmas"}, Christmas(), holidays.US(), holidays.US(years=2020),
    ],
    ids=lambda given: type(given).__name__,
)  # fmt: skip
def test_holidays_are_a_collection_or_anything_that_answers_in(given):
    eve = datetime(2026, 12, 23, 12, tzinfo=UTC)
    assert days(2, eve, cron="@daily", calendar=Calendar(given)) == "12-24 12-28"


@pytest.mark.parametrize("weekend", ["fri,sat", " Friday and SATURDAY", "fri - sat", ["sa", "fr"]])
def test_a_weekend_is_read_as_people_write_it(weekend):
    assert {Calendar(weekend=weekend)} == {Calendar([], "fri,sat")} != {Calendar()}


class Always:
    def __contains__(self, day):
        return True


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"weekend": "mon-sun"}, "no working day"),
        ({"holidays": Always()}, "no working day"),
        ({"weekend": [5, 6]}, "takes names"),
        ({"weekend": "sat,snu"}, 'Did you mean "sun"'),
        ({"holidays": "UK"}, "takes dates"),
        ({"holidays": holidays.UK}, "takes dates"),
    ],
)
def test_a_wrong_calendar_is_refused_with_the_field_at_fault(arguments, cause):
    with pytest.raises(DeclarationError, match=cause) as caught:
        Calendar(**arguments)
    assert [caught.value.field] == list(arguments)


def test_a_stored_calendar_is_small_and_gives_the_same_instants():
    text = calendar_to_json(UK, range(2016, 2037))
    stored = calendar_from_json(text)
    assert len(text) < 1_500 and calendar_to_json(stored, range(2016, 2037)) == text
    schedule = {"cron": "@daily", "roll": "following", "offset_business_days": -3}
    assert days(2_000, calendar=stored, **schedule) == days(2_000, calendar=UK, **schedule)


def test_a_new_calendar_sees_a_holiday_that_was_added():
    closed = holidays.UK()
    assert days(1, cron="0 0 3 3 *", calendar=Calendar(closed), roll="following") == "03-03"
    closed.append(date(2026, 3, 3))
    assert days(1, cron="0 0 3 3 *", calendar=Calendar(closed), roll="following") == "03-04"


def test_a_timing_stores_only_the_name_and_has_no_instants_without_the_days():
    timing = Timing.preview({"cron": "@daily", "calendar": " UK", "roll": "Modified Following"})
    assert json.loads(timing.with_calendar(UK).to_json()) == {
        "cron": "@daily",
        "calendar": "uk",
        "roll": "modified-following",
    }
    with pytest.raises(DeclarationError, match='calendar "uk" are not known'):
        timing.next_after(BEFORE)


@pytest.mark.parametrize(
    ("options", "field", "cause"),
    [
        ({"cron": "@daily", "roll": "following"}, "roll", "needs a business calendar"),
        ({"cron": "@daily", "offset_business_days": 1}, "offset_business_days", "Add calendar="),
        ({"cron": "@daily", "calendar": UK, "roll": "folowing"}, "roll", 'mean "following"'),
        (
            {"cron": "@daily", "calendar": UK, "offset_business_days": 367},
            "offset_business_days",
            "366",
        ),
        ({"cron": "@daily", "calendar": holidays.UK()}, "calendar", r"Calendar\(holidays="),
        ({"cron": "0 9 * * sat", "calendar": UK}, "calendar", "never fires"),
        ({"at": BEFORE, "calendar": UK}, "calendar", "not with at"),
        ({"cron": "@daily", "measured_from": "end"}, "measured_from", "goes with every"),
        ({"every": 30, "measured_from": "end", "offset": 1}, "offset", "no fixed instants"),
        ({"at": "2026-03-29 02:30", "time_zone": "Europe/Paris"}, "at", "does not exist"),
        ({"at": "2026-03-02 09:00"}, "at", "Give time_zone="),
    ],
)
def test_a_wrong_option_names_its_field_and_cause(options, field, cause):
    with pytest.raises(DeclarationError, match=cause) as caught:
        in_words(**options)
    assert (caught.value.code, caught.value.field) == ("INVALID_JOB_SCHEDULE", field)


@pytest.mark.parametrize(
    ("options", "sentence"),
    [
        (
            {"cron": "0 18 L * *", "calendar": "uk", "roll": "preceding"},
            "At 18:00 on the last day of the month, UTC, moved to the previous working day if that "
            'is a day off in the calendar "uk"',
        ),
        (
            {"cron": "@daily", "calendar": "tenant", "offset_business_days": "-1"},
            "At 00:00 every day, UTC, only on working days in each tenant's calendar, then 1 "
            "working day earlier",
        ),
        ({"every": "30s", "measured_from": "END"}, "30 seconds after each run ends"),
        (
            {"cron": "@daily", "time_zone": "Asia/Tokyo", "ends_at": date(2026, 3, 31)},
            "At 00:00 every day, Asia/Tokyo time, until the end of 2026-03-31",
        ),
        (
            {"at": "2026-03-02 09:00", "time_zone": "tenant"},
            "Once, at 2026-03-02 09:00 in each tenant's time zone",
        ),
    ],
)
def test_the_options_are_put_in_words(options, sentence):
    assert in_words(**options) == sentence


def test_instants_that_depend_on_the_last_run_are_not_listed():
    with pytest.raises(InvalidRequestError, match="when the last run ended"):
        upcoming(every="30s", measured_from="end")


@pytest.mark.parametrize("zone", ["Europe/Paris", "tenant"])
@pytest.mark.parametrize(
    ("options", "first", "last"),
    [
        ({"at": "2026-10-01 00:30"}, "09-30 22:30", "09-30 22:30"),
        ({"at": date(2026, 3, 2)}, "03-01 23:00", "03-01 23:00"),
        ({"at": "2026-10-25 02:30"}, "10-25 00:30", "10-25 00:30"),
        ({"at": "2026-03-29 02:30", "dst_gap": "shift"}, "03-29 01:00", "03-29 01:00"),
        ({"starts_at": "2026-03-02", "ends_at": "2026-03-02"}, "03-01 23:00", "03-02 22:59"),
        (
            {"starts_at": "2026-03-29 02:30", "ends_at": "2026-03-29 09:00"},
            "03-29 01:00",
            "03-29 07:00",
        ),
        (
            {"starts_at": "2026-03-29 01:00", "ends_at": "2026-03-29 02:30"},
            "03-29 00:00",
            "03-29 00:59",
        ),
    ],
)
def test_wall_times_and_dates_are_read_in_the_zone(zone, options, first, last):
    kind = {} if "at" in options else {"cron": "* * * * *"}
    stored = Timing.parse(time_zone=zone, **kind, **options).to_json()
    timing = Timing.from_json(stored).in_zone("Europe/Paris")
    instants = [f"{at:%m-%d %H:%M}" for at in timing.between(BEFORE, BEFORE.replace(year=2027))]
    assert (instants[0], instants[-1]) == (first, last)
    # An older worker reads these three keys as instants, so a tenant's wall time never uses them.
    uses_old_keys = json.loads(stored).keys() & {"at", "starts_at", "ends_at"}
    assert bool(uses_old_keys) == (zone != "tenant")
