"""Rules in jobs and in stored schedules, on a real database."""

from datetime import UTC, datetime, timedelta

import pytest

from pgsched import DeclarationError, Job
from support import eventually

RULE = "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU;COUNT=3"


async def test_a_declared_rule_has_exactly_its_instants(start, client, finished):
    rule = {"rrule": RULE, "starts_at": "2020-03-03 09:00", "time_zone": "Europe/Berlin"}
    await start(Job("a.b", lambda: None, **rule))
    period = datetime(2020, 1, 1, tzinfo=UTC), datetime(2021, 1, 1, tzinfo=UTC)
    request = await finished((await client.backfill("a.b", *period)).id)
    assert [f"{run.scheduled_at:%d %H}" for run in request.runs] == ["03 08", "17 08", "31 07"]


async def test_a_stored_rule_fires_and_obeys_min_interval(start, client):
    await start(Job("a.b", lambda: None), Job("a.c", lambda: None, min_interval="1h"))
    rule = {"rrule": "FREQ=SECONDLY", "starts_at": datetime.now(UTC) - timedelta(days=3_650)}
    await client.schedule("a.b", "often", **rule)
    await eventually(lambda: client.runs("a.b", outcome="succeeded"))
    with pytest.raises(DeclarationError, match="1s apart"):
        await client.schedule("a.c", "often", **rule)
