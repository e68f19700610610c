"""A calendar moves Saturday and Sunday to Monday, and each of the three days is its own period."""

from datetime import UTC, datetime

import pytest

from pgsched import Calendar

MONDAY, TUESDAY = datetime(2025, 9, 8, tzinfo=UTC), datetime(2025, 9, 9, tzinfo=UTC)
DAYS = ["2025-09-06", "2025-09-07", "2025-09-08"]


@pytest.mark.parametrize("tenancy", ["global", "per-tenant"])
@pytest.mark.parametrize("repair", ["rerun", "backfill"])
async def test_a_success_does_not_hide_another_periods_failure(
    tenancy, repair, start, billing, tenants, client, finished, db
):
    broken = set(DAYS[:2])

    def charge(execution):
        assert execution.period not in broken

    def state():
        query = "select {} from pgsched.{} where job = 'a.bill'"
        outcome = db.column(query.format("outcome", "outcomes"))
        return outcome, db.value(query.format("failing", "job_status"))

    async def mend():
        billing.seen.clear()
        await finished((await getattr(client, repair)("a.bill", MONDAY, TUESDAY)).id)
        return sorted(execution.period for execution in billing.seen)

    tenants("acme")
    timing = {"cron": "0 9 * * *", "calendar": "plain", "roll": "following", "ends_at": TUESDAY}
    job = billing.job(charge, once_per="day", tenancy=tenancy, **timing)
    await start(job, calendars={"plain": Calendar()})
    await finished((await client.backfill("a.bill", MONDAY, TUESDAY)).id)
    assert billing.list("period") == [(day,) for day in DAYS]
    assert state() == (["failed"], 1)
    broken.remove(DAYS[1])
    assert await mend() == DAYS[:2]
    assert state() == (["failed"], 1)
    broken.clear()
    assert await mend() == DAYS[:1]
    assert state() == (["succeeded"], 0)
    assert await mend() == []
