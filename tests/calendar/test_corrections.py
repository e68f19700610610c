"""A correction that a message suggests means what the user wrote."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pgsched import DeclarationError, Job, upcoming
from pgsched._calendar.cron import parse_cron
from pgsched._calendar.zones import all_zones
from pgsched._values.durations import parse_duration
from pgsched._values.warnings import collecting_warnings

START = datetime(2026, 3, 1, tzinfo=UTC)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def message(**options):
    """The error, or else the warning, that a job with these options gives."""
    try:
        with collecting_warnings():
            return " ".join(
                warning.message for warning in Job("a.b", lambda: 0, **options)._warnings
            )
    except DeclarationError as error:
        return str(error)


def suggested(before, **options):
    found = re.search(f'{before}"([^"]*)"', message(**options))
    return found and found[1]


@seeded
@given(
    st.sampled_from(
        [(0, "minutes", 0, 59), (1, "hours", 0, 23), (3, "months", 1, 12), (4, "weekdays", 0, 6)]
    ),
    st.data(),
)
def test_a_backwards_range_is_rewritten_with_the_same_values(field, data):
    place, name, low, high = field
    last = data.draw(st.integers(low + (name == "weekdays"), high - 1))
    first, step = data.draw(st.integers(last + 1, high)), data.draw(st.integers(1, 5))
    fields = ["*"] * 5
    fields[place] = f"{first}-{last}/{step}"
    fields[place] = suggested("Write ", cron=" ".join(fields))
    meant = [*range(first, high + 1), *range(low, last + 1)][::step]
    assert getattr(parse_cron(" ".join(fields)), name) == tuple(sorted(meant))


@seeded
@given(
    st.sampled_from([
        ("*/{} * * * * *", 1), ("*/{} * * * *", 60), ("0 */{} * * *", 3_600),
        ("0 0 */{} * *", 86_400), ("@every {}m", 60), ("rate({} hours)", 3_600),
    ]),
    st.integers(61, 999),
)  # fmt: skip
def test_an_interval_written_as_a_cron_is_rewritten_with_the_same_length(form, number):
    every = suggested("every=", cron=form[0].format(number))
    assert parse_duration(every, "every").total_seconds() == number * form[1]


@seeded
@given(
    st.sampled_from(["0 0 9 ? * {}", "0 0 9 ? * {} *", "cron(0 9 ? * {} *)", "0 9 ? * {} *"]),
    st.integers(1, 7),
    st.integers(1, 7),
    st.integers(1, 3),
    st.sampled_from(["{0}", "{0},{1}", "{0}-{1}", "{0}/{2}", "{0}L", "{0}#{2}"]),
)
def test_quartz_weekdays_are_rewritten_as_the_same_days(form, one, other, step, term):
    def meant(day):
        number = day.isoweekday() % 7 + 1  # Quartz has Sunday as 1
        return {
            "{0}": number == one,
            "{0},{1}": number in (one, other),
            "{0}-{1}": (number - one) % 7 <= (other - one) % 7,
            "{0}/{2}": number in range(one, 8, step),
            "{0}L": number == one and (day + timedelta(7)).month != day.month,
            "{0}#{2}": number == one and (day.day + 6) // 7 == step,
        }[term]

    cron = form.format(term.format(one, other, step))
    assert "Quartz" in message(cron=cron) or "EventBridge" in message(cron=cron)
    expected = list(filter(meant, (START + timedelta(n, hours=9) for n in range(70))))
    assert upcoming(START, len(expected), cron=suggested("cron=", cron=cron)) == expected


@pytest.mark.parametrize(
    ("cron", "named", "translation"),
    [
        ("Mon..Fri *-*-* 09:00", "systemd", "00 09 * * MON-FRI"),
        ("OnCalendar=*-*-01 04:30:15", "systemd", "15 30 04 01 * *"),
        ("weekly", "systemd", "0 0 * * MON"),
        ("0 7 * * * /usr/bin/backup --all", "crontab", "0 7 * * *"),
        ("CRON_TZ=Asia/Tokyo 0 7 * * *", 'time_zone="Asia/Tokyo"', "0 7 * * *"),
        ("0 0 9 ? * L", "Quartz", "0 0 9 ? * SAT"),
        ("0 0 9 1 * ? 2030", 'Limit it to "2030"', "0 0 9 1 * ?"),
        ("0 0 9 L-2 * ?", "BYMONTHDAY=-3", None),
        ("H H * * *", "Jenkins", None),
        ("crontab(hour=7)", "Celery", None),
        ("FREQ=DAILY", "rrule=", None),
    ],
)
def test_the_form_of_another_scheduler_is_named_and_translated(cron, named, translation):
    assert named in message(cron=cron)
    assert suggested("Write cron=", cron=cron) == translation


@seeded
@given(st.integers(1, 600), st.sampled_from(["{} months", "P{}M", "{}M", " {} M "]))
def test_months_are_rewritten_as_as_many_days(months, form):
    days = suggested("(?:such as|or) ", retention=form.format(months))
    assert 30 * months <= parse_duration(days, "retention").days <= 31 * months


@seeded
@given(st.sampled_from(["1h", "1d", "1w", "7m"]), st.integers(0, 20_000))
def test_the_offset_for_an_interval_makes_it_fire_at_its_start(every, minutes):
    start = START + timedelta(minutes=minutes)
    offset = suggested("offset=", every=every, starts_at=start)
    assert upcoming(START - timedelta(1), 1, every=every, starts_at=start, offset=offset) == [start]


@seeded
@given(st.sampled_from([zone for zone in all_zones() if "/" in zone]), st.data())
def test_a_zone_with_a_letter_missing_is_never_corrected_to_another(zone, data):
    place = data.draw(st.integers(0, len(zone) - 1))
    typed = zone[:place] + zone[place + 1 :]
    assert suggested("mean ", cron="@daily", time_zone=typed) in (zone, None)


@pytest.mark.parametrize(
    ("options", "meant"),
    [
        ({"overlap": "disallow"}, None),
        ({"on_crash": "no-retry"}, None),
        ({"missed": "run"}, None),
        ({"once_per": "biweekly"}, None),
        ({"cron": "@minutely"}, None),
        ({"cron": "0 0 * sun *"}, None),
        ({"cron": "@daily", "time_zone": "Asia/Beijing"}, None),
        ({"disabled": True}, None),
        ({"include": []}, None),
        ({"max_interval": 1}, None),
        ({"once_per": "monthly"}, "month"),
        ({"once_per": "daily"}, "day"),
        ({"overlap": "skipped"}, "skip"),
        ({"retries": 3}, "retry"),
        ({"start_date": START}, "starts_at"),
    ],
)
def test_a_word_that_only_looks_like_another_is_not_corrected_to_it(options, meant):
    assert message(**options)
    assert suggested("mean ", **options) == meant
