"""``pgsched next`` with rules, intervals and calendars."""

import json

import pytest
from click.testing import CliRunner

from pgsched._cli import main

PASTED = "DTSTART;TZID=Asia/Tokyo:20260303T090000\r\nRRULE:FREQ=WEEKLY;COUNT=2\r\n"


def next_of(*arguments, **options):
    done = CliRunner().invoke(main, ["next", "--after", "2026-03-01", *arguments], **options)
    return done.exit_code, done.output


@pytest.mark.parametrize(
    "arguments",
    [
        [PASTED],
        ["-"],
        [
            "--rrule",
            "freq=weekly;count=2",
            "--starts-at",
            "2026-03-03 9:00",
            "--time-zone=asia/tokyo",
        ],
    ],
)
def test_a_rule_is_shown_in_its_zone_up_to_its_end(arguments):
    assert next_of(*arguments, input=PASTED) == (
        0,
        "Every week on Tuesday at 09:00, Asia/Tokyo time, from 2026-03-03 09:00, 2 times\n"
        "  Tue 2026-03-03 09:00:00 JST  (2026-03-03T00:00:00Z)\n"
        "  Tue 2026-03-10 09:00:00 JST  (2026-03-10T00:00:00Z)\n"
        "  It has no more instants.\n",
    )


@pytest.mark.parametrize(
    "arguments", [["90m"], ["PT1H30M"], ["90", "minutes"], ["--every", "1.5h"]]
)
def test_an_interval_is_shown_in_any_zone(arguments):
    status, output = next_of(*arguments, "--time-zone", "Asia/Tokyo")
    assert (status, output.splitlines()[2][:29]) == (0, "  Sun 2026-03-01 03:00:00 JST")


def test_it_says_when_and_why_a_date_was_moved():
    arguments = "0 18 L * *", "--roll", "preceding", "--holidays", "2026-03-31", "-n", "3"
    assert next_of(*arguments)[1].splitlines()[1:] == [
        "  Mon 2026-03-30 18:00:00 UTC  moved from Tue 2026-03-31 (a holiday)",
        "  Thu 2026-04-30 18:00:00 UTC",
        "  Fri 2026-05-29 18:00:00 UTC  moved from Sun 2026-05-31 (a weekend day)",
    ]
    moved = json.loads(next_of(*arguments, "--json")[1])["moved"]
    assert [move["from"] for move in moved] == [["2026-03-31"], ["2026-05-31"]]


def test_it_shows_a_warning():
    assert 'write cron="0 0 9 ? * MON"' in next_of("0 0 9 ? * 2")[1]
    assert len(json.loads(next_of("0 0 9 ? * 2", "--json")[1])["warnings"]) == 1


def test_it_asks_for_a_schedule():
    status, output = next_of()
    assert status == 2 and "Give a schedule" in output
