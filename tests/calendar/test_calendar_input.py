"""Whatever is typed or stored gives a result or a clear error."""

import json
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pgsched._calendar.instants import parse_instant
from pgsched._calendar.timing import TIMING_OPTIONS, Timing
from pgsched._calendar.words import describe
from pgsched._calendar.zones import all_zones, canonical_zone, zone_info
from pgsched._values.durations import format_duration, parse_duration
from pgsched._values.errors import DeclarationError, InvalidRequestError

START = datetime(2026, 1, 1, tzinfo=UTC)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


def joined(pieces, glue="", most=5):
    return st.lists(st.sampled_from(pieces.split("|")), min_size=1, max_size=most).map(glue.join)


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("250ms", 0.25), ("1h30m", 5_400), (" 1 H  30 M ", 5_400), ("2d", 172_800), ("1w", 604_800),
        ("90", 90), ("5 Minutes", 300), ("1.5h", 5_400), ("1 hour and 1 second", 3_601),
        (0, 0), (2.5, 2.5), (timedelta(minutes=1), 60),
    ],
)  # fmt: skip
def test_a_duration_is_read_as_people_write_it(value, seconds):
    assert parse_duration(value, "timeout") == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        *((value, "zero or more") for value in (-1, "-5m", timedelta(seconds=-1))),
        *((value, "100 years") for value in (float("inf"), 10**400, "9999w", timedelta.max)),
        *((value, "vary in length") for value in ("1 month", "2y")),
        *((value, "such as") for value in (True, None, float("nan"), "", "1h30", "5 parsecs")),
    ],
)
def test_a_bad_duration_is_refused_with_its_cause(value, cause):
    with pytest.raises(DeclarationError, match=f"^timeout .*{cause}") as caught:
        parse_duration(value, "timeout")
    assert (caught.value.code, caught.value.field) == ("INVALID_JOB_SETTINGS", "timeout")


@seeded
@given(st.timedeltas(timedelta(), timedelta(days=3_650)))
def test_a_formatted_duration_reads_back(length):
    assert parse_duration(format_duration(length), "timeout") == length


@seeded
@given(st.text() | joined("0|1|99999999999|.|-| |,|ms|M|h|weeks|e|nan|inf|\u0665"))
def test_any_text_is_a_duration_or_a_clear_error(text):
    try:
        assert timedelta() <= parse_duration(text, "timeout") <= timedelta(days=36_525)
    except DeclarationError as error:
        assert str(error).startswith("timeout must")
        assert str(error).isprintable()


TERMS = joined("*|?|0|1|7|31|60|L|W|#|/|-|,|_|mon|DEC", most=4) | joined("*|1|2-5|*/3|7", ",", 2)


@seeded
@given(
    st.text()
    | st.lists(TERMS, min_size=5, max_size=6).map(" ".join)
    | joined("*|* *|1|L|5L|LW|1#2|*/5", " ", 6)
)
def test_any_text_is_a_cron_that_fires_or_a_clear_error(text):
    try:
        timing = Timing.parse(cron=text)
    except DeclarationError as error:
        assert (error.code, error.field) == ("INVALID_JOB_SCHEDULE", "cron")
        assert str(error).startswith('cron "')
        assert str(error).isprintable()
    else:
        assert timing.next_after(START) > START
        assert describe(timing).startswith(("At ", "Every "))


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text()
    | st.sampled_from([
        "@daily", "1h", "Asia/Tokyo", "tenant", "shift", "2026-03-02", "2026-03-02T07:00:00+01:00",
        "0001-01-01T00:00Z", "9999-12-31T23:59-05:00", "9999-12-31T23:59Z", "infinity",
    ]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=1),
    max_leaves=3,
)  # fmt: skip


@seeded
@given(
    st.sampled_from([{}, {"cron": "@daily"}, {"every": 60}, {"at": "2026-03-02T07:00Z"}]),
    st.dictionaries(st.sampled_from([*TIMING_OPTIONS, "self", ""]), VALUES, max_size=2),
)
def test_any_stored_options_are_a_timing_that_reads_back_or_a_clear_error(base, more):
    try:
        timing = Timing.from_json(json.dumps(base | more))
    except DeclarationError as error:
        assert error.code == "INVALID_JOB_SCHEDULE"
    else:
        assert Timing.from_json(timing.to_json()) == timing
        assert timing.next_after(datetime.min.replace(tzinfo=UTC)) or timing.ends_at


@pytest.mark.parametrize(
    "text", ["", "null", "[]", '"@daily"', "{", "[" * 9_999, "1" * 9_999], ids=lambda text: text[:9]
)
def test_stored_json_that_is_no_object_is_refused(text):
    with pytest.raises(DeclarationError, match="JSON object"):
        Timing.from_json(text)


def test_json_holds_only_what_is_not_the_default():
    timing = Timing.parse(
        every="1m", offset="250ms", time_zone="utc", dst_gap="skip", ends_at=None,
        starts_at="2026-01-01T01:00+01:00", exclude=[date(2026, 12, 25), "2026-05-01"],
    )  # fmt: skip
    assert json.loads(timing.to_json()) == {
        "every": 60,
        "offset": 0.25,
        "starts_at": "2026-01-01T00:00:00+00:00",
        "exclude": ["2026-05-01", "2026-12-25"],
    }


def test_case_and_spacing_make_no_difference():
    typed = Timing.parse(
        cron=" 0  7\t* * Mon, fri ", time_zone=" america/new york", dst_gap=" SHIFT",
        exclude="2026-12-25 , 2026-5-1", ends_at=" 2027-01-01 00:00 z",
    )  # fmt: skip
    clean = Timing.parse(
        cron="0 7 * * MON,FRI", time_zone=ZoneInfo("America/New_York"), dst_gap="shift",
        exclude={date(2026, 5, 1), date(2026, 12, 25)}, ends_at=START.replace(year=2027),
    )  # fmt: skip
    assert {typed} == {clean}


@pytest.mark.parametrize(
    ("options", "field", "words"),
    [
        ({}, "cron", "needs one of"),
        ({"cron": "@daily", "every": 5}, "every", "Keep one"),
        ({"cron": "@dayly"}, "cron", 'Did you mean "@daily"'),
        ({"cron": "*/90 * * * *"}, "cron", "use every="),
        ({"cron": "0 0 * * fri-mon"}, "cron", '"5-6,0-1"'),
        ({"cron": "@daily", "timezone": "UTC"}, "timezone", 'Did you mean "time_zone"'),
        ({"cron": "@daily", "time_zone": "Europe/Pari"}, "time_zone", 'mean "Europe/Paris"'),
        ({"cron": "@daily", "time_zone": "new york"}, "time_zone", 'mean "America/New_York"'),
        ({"cron": "@daily", "time_zone": "../zones"}, "time_zone", "unknown time zone"),
        ({"cron": "@daily", "offset": 5}, "offset", "goes with every"),
        ({"cron": "@daily", "dst_gap": "shfit"}, "dst_gap", 'Did you mean "shift"'),
        ({"cron": "@daily", "exclude": [START]}, "exclude", "no time"),
        ({"cron": "@daily", "exclude": "03/02/2026"}, "exclude", "such as"),
        ({"cron": "@daily", "starts_at": "2026-01-01"}, "starts_at", "naive"),
        ({"cron": "0 7 * * *", "starts_at": START, "ends_at": START}, "ends_at", "never fires"),
        ({"every": 1, "starts_at": START, "ends_at": "2025-01-01 00:00Z"}, "ends_at", "before"),
        ({"every": 0}, "every", "at least"),
        ({"every": 5, "time_zone": "Europe/Paris"}, "time_zone", "takes no time_zone"),
        ({"every": 5, "dst_gap": "shift"}, "dst_gap", "goes with cron"),
        ({"at": START.replace(tzinfo=None)}, "at", "naive"),
        ({"at": START, "exclude": START.date()}, "at", "never fires"),
    ],
)
def test_a_wrong_schedule_names_its_field_and_cause(options, field, words):
    with pytest.raises(DeclarationError) as caught:
        Timing.parse(**options)
    assert (caught.value.code, caught.value.field) == ("INVALID_JOB_SCHEDULE", field)
    assert words in str(caught.value)


def test_every_zone_loads_and_is_found_in_any_case():
    assert "Europe/Paris" in all_zones()
    for name in all_zones():
        assert canonical_zone(name.swapcase()) == zone_info(name).key == name
    assert canonical_zone("Mars/Olympus") is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2026-03-02", "2026-03-01T23:00:00"),
        (" 2026-3-2  7:00 ", "2026-03-02T06:00:00"),
        ("2026-03-02t07:00:00z", "2026-03-02T07:00:00"),
        ("2026-03-02 07:00 UTC", "2026-03-02T07:00:00"),
        ("2026-03-02 07:00:00.5-05", "2026-03-02T12:00:00.500000"),
        ("2026-10-25 02:30+01:00", "2026-10-25T01:30:00"),
    ],
)
def test_a_typed_instant_is_read_in_the_zone_unless_it_has_an_offset(text, expected):
    assert parse_instant(text, "Europe/Paris").isoformat() == f"{expected}+00:00"


def test_now_is_the_present():
    assert datetime.now(UTC) <= parse_instant(" NOW ", "Asia/Tokyo") <= datetime.now(UTC)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("03/02/2026", "ambiguous"),
        ("2026-03-29 02:30", "does not exist in Europe/Paris"),
        ("2026-10-25 02:30", "happens twice in Europe/Paris"),
        ("2026-02-30", "not a real date"),
        ("0001-01-01", "years 1 to 9999"),
        ("soon", "not a date or an instant"),
    ],
)
def test_an_unclear_instant_is_refused_with_its_cause(text, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        parse_instant(text, "Europe/Paris")
