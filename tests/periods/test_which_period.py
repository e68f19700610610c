"""The period that a run counts for."""

import hashlib
import json
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import psycopg
import pytest

from pgsched import InvalidRequestError, Job, Retry
from support import eventually

BERLIN = ZoneInfo("Europe/Berlin")
FIRST_OF_OCTOBER = datetime(2025, 10, 1, 0, 30, tzinfo=BERLIN)


def fail(_execution):
    raise RuntimeError("declined")


async def test_a_handler_gets_the_period_of_its_own_zone(start, billing, tenants, run, db):
    tenants(berlin="Europe/Berlin", lima="America/Lima")
    await start(billing.job(tenancy="per-tenant", time_zone="tenant"))
    await run(scheduled_at=FIRST_OF_OCTOBER)
    expected = [("berlin", "2025-10"), ("lima", "2025-09")]
    assert sorted(billing.list("tenant_id", "period")) == expected
    for relation in ("runs", "periods"):
        rows = db.rows(f"select tenant_id, period, scheduled_at from pgsched.{relation} order by 1")
        assert [tuple(row.values()) for row in rows] == [(*e, FIRST_OF_OCTOBER) for e in expected]


async def test_a_job_without_once_per_has_no_period(start, billing, run, client):
    await start(billing.job(once_per=None))
    await run()
    assert billing.list("period") == [(None,)]
    with pytest.raises(InvalidRequestError, match="has no once_per"):
        await client.trigger("a.bill", period="2025-09")


async def test_the_idempotency_key_keeps_its_recipe(start, billing, run):
    await start(billing.job())
    await run("plan", tenant_id="acme", period="2025-09")
    identity = json.dumps(["a.bill", "plan", "acme", "2025-09"]).encode()
    assert billing.seen[0].idempotency_key == hashlib.sha256(identity).hexdigest()[:32]


async def test_retries_and_reruns_keep_the_period(start, billing, run, client, finished):
    await start(billing.job(fail, retry=Retry(2, backoff="10ms")))
    await run(period="2025-12", scheduled_at=FIRST_OF_OCTOBER)
    await finished((await client.rerun("a.bill", FIRST_OF_OCTOBER)).id)
    assert len(billing.seen) == 4
    assert len(set(billing.list("period", "idempotency_key"))) == 1
    assert billing.seen[0].period == "2025-12"


async def test_a_rerun_follows_a_changed_once_per(start, billing, run, client, finished):
    monthly = await start(billing.job(fail))
    await run(scheduled_at=FIRST_OF_OCTOBER)
    await monthly.stop()
    await start(billing.job(once_per="day"))
    await finished((await client.rerun("a.bill", FIRST_OF_OCTOBER)).id)
    assert billing.list("period") == [("2025-09",), ("2025-09-30",)]


async def test_a_trigger_for_a_period_runs_in_each_lanes_own_zone(start, billing, tenants, run):
    tenants(east="Pacific/Kiritimati", west="Pacific/Pago_Pago")
    await start(billing.job(tenancy="per-tenant", time_zone="tenant"))
    assert await run(period="2025-09") == ["succeeded"] * 2
    for execution in billing.seen:
        local = execution.scheduled_at.astimezone(ZoneInfo(execution.time_zone))
        assert (execution.period, f"{local:%F %T}") == ("2025-09", "2025-09-30 23:59:59")
    assert await run(scheduled_at=datetime(2025, 9, 15, tzinfo=UTC)) == ["skipped-done"] * 2
    assert await run() == ["succeeded"] * 2


async def test_a_trigger_for_a_later_period_runs_now_and_leaves_this_one_open(start, billing, run):
    await start(billing.job())
    assert await run(period="2999-01") == ["succeeded"]
    assert billing.seen[0].scheduled_at < datetime.now(UTC) + timedelta(minutes=1)
    assert await run() == ["succeeded"]


async def test_a_one_off_warns_when_its_own_zone_gives_another_period(
    declare, billing, client, caplog
):
    await declare(billing.job())
    at = FIRST_OF_OCTOBER.replace(year=2099)
    await client.schedule("a.bill", "right", at=at, time_zone="Europe/Berlin")
    await client.schedule("a.bill", "noon", at=at.replace(hour=12))
    assert "counts for the period" not in caplog.text
    await client.schedule("a.bill", "wrong", at=at)
    assert "counts for the period 2099-09" in caplog.text
    assert 'for 2099-10, give time_zone="Europe/Berlin"' in caplog.text
    await client.schedule("a.bill", "text", at="2099-11-01T00:30+01:00")
    assert "counts for the period 2099-10" in caplog.text


async def test_a_one_off_in_its_zone_is_not_lost_to_the_month_before(
    start, billing, client, run, rewind
):
    await start(billing.job(missed="run-once"))
    await run("bill", period="2025-09")
    await client.schedule("a.bill", "bill", at=FIRST_OF_OCTOBER, time_zone="Europe/Berlin")
    await eventually(lambda: billing.list("period") == [("2025-09",), ("2025-10",)])


SPELLINGS = {
    "year": ("2025", [" 2025\n"], [2025], ["25", "2025-09", "1969", "9999"]),
    "month": (
        "2025-09",
        [" 2025-9 ", "2025/09", "2025.09"],
        ["Sep 2025", "sept. 2025", "SEPTEMBER, 2025", "9/2025", "202509", "2025\u201309"],
        ["2025-13", "2025-00", "2025", "2025-09-15", "", "25-09", "smarch 2025", "2025-W09"],
    ),
    "week": ("2025-W05", ["2025-w5", "2025W05"], ["week 5 2025"], ["2025-W53", "2025-05"]),
    "day": (
        "2025-09-05",
        ["2025-9-5", "2025/09/05"],
        ["5 Sep 2025", "September 5, 2025", "20250905", date(2025, 9, 5)],
        ["2025-02-30", "05/09/2025", "2025-09"],
    ),
}


@pytest.mark.parametrize("once_per", SPELLINGS)
async def test_periods_are_read_as_people_type_them(once_per, declare, client, db):
    clean, everywhere, in_clients, wrong = SPELLINGS[once_per]
    await declare(Job("a.bill", lambda: None, once_per=once_per))
    in_sql = "select pgsched.trigger('a.bill', period => %s)"
    for text in (clean, *everywhere):
        db.value(in_sql, text)
    for text in (clean, *everywhere, *in_clients):
        await client.trigger("a.bill", period=text)
    for text in wrong:
        with pytest.raises(InvalidRequestError, match=f"is no {once_per}"):
            await client.trigger("a.bill", period=text)
        with pytest.raises(psycopg.Error, match=f"is no {once_per}"):
            db.value(in_sql, text)
    assert db.column("select distinct period from pgsched._requests") == [clean]
