"""Slips that people make, and what they are told."""

from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from pgsched import DeclarationError, InvalidRequestError, Job, SyncClient
from pgsched._calendar.instants import parse_instant
from pgsched._cli import main
from pgsched._model.settings import misspelt_variables

URL = "postgresql://app:s3cret@127.0.0.1:1/shop"


@pytest.mark.parametrize("arguments", [[URL], ["migrate", URL], ["runs", "--limit", URL]])
def test_a_misplaced_connection_string_does_not_show_its_password(arguments):
    done = CliRunner().invoke(main, arguments)
    assert done.exit_code == 2
    assert "app:***@" in done.output and "s3cret" not in done.output


@pytest.mark.parametrize(
    "text", ["2026/03/02 07:00", "2026.3.2 7:00", "2 March 2026 07:00", " MAR 2, 2026  07:00"]
)
def test_a_date_that_can_mean_one_thing_is_read(text):
    assert parse_instant(text, "Europe/Paris") == datetime(2026, 3, 2, 6, tzinfo=UTC)


def test_yesterday_is_the_day_before_today():
    moment = parse_instant("Yesterday 07:00", "UTC")
    assert moment.hour == 7
    assert timedelta(hours=17) <= datetime.now(UTC) - moment < timedelta(hours=42)


@pytest.mark.parametrize("zone", ["CEST", "UTC+2", "PST"])
def test_an_abbreviation_is_not_mistaken_for_a_zone_far_away(zone):
    with pytest.raises(DeclarationError, match="Use an IANA name"):
        Job("a.b", print, cron="@daily", time_zone=zone)


def test_a_misspelt_variable_is_noticed():
    names = ["PGSCHED_CONCURENCY", "PGSCHED_LEASE", "PGSCHED_LISTEN", "PGSCHED_DATABASE_URL"]
    assert list(misspelt_variables(names)) == [("PGSCHED_CONCURENCY", "PGSCHED_CONCURRENCY")]


async def test_a_trigger_for_a_future_instant_is_refused(stepped, url):
    await stepped(Job("a.b", lambda: None, once_per="month"))
    with SyncClient(url) as client, pytest.raises(InvalidRequestError, match="store a schedule"):
        client.trigger("a.b", scheduled_at=datetime.now(UTC) + timedelta(days=40))
