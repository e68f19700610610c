"""A fan-out's gap counts until all tenants have run; a removed schedule stops failing at once."""

import pytest

from pgsched import Job

JOB = "billing.send"
FIRST, LAST = "2025-03-01T07:00Z", "2025-03-03T07:00Z"  # of the gap


@pytest.fixture
async def after_a_gap(past, handler, numbered_tenants):
    numbered_tenants(2)
    stage = await past(Job(JOB, handler.run, cron="0 7 * * *", tenancy="per-tenant", missed="skip"))
    await stage.tick("2025-03-03 12:00")
    return stage


def counts(db, at):
    query = "select succeeded, skipped from pgsched.instants where scheduled_at = %s"
    return [tuple(row.values()) for row in db.rows(query, at)]


@pytest.mark.parametrize("at", [FIRST, LAST])
@pytest.mark.parametrize("ask", ["backfill {job} {at} {day}T08:00Z", "trigger {job} --at {at}"])
async def test_a_gap_counts_until_it_is_run_for_all_tenants(after_a_gap, run, why, db, at, ask):
    run(f"{ask.format(job=JOB, at=at, day=at[:10])} --tenant t1")
    await after_a_gap.tick("2025-03-03 12:01")
    (partly,) = why(f"{JOB} --at {at}")
    assert (partly["verdict"], partly["counts"]) == ("missed", {"succeeded": 1})
    assert counts(db, at) == [(1, at == LAST)]

    run(partly["repair"] if "backfill" in ask else ask.format(job=JOB, at=at))
    await after_a_gap.tick("2025-03-03 12:02")
    (wholly,) = why(f"{JOB} --at {at}")
    assert (wholly["verdict"], wholly["repair"]) == ("succeeded", None)
    assert "missed" not in wholly["sentence"]
    assert counts(db, at) == [(2, 0)]
    assert why(f"{JOB} --at 2025-03-02T07:00Z")[0]["verdict"] == "missed"


async def test_a_backfill_that_was_cancelled_before_it_started_fills_no_gap(after_a_gap, run, why):
    run(f"trigger {JOB} --at {LAST} --tenant t1")
    await after_a_gap.tick("2025-03-03 12:01")
    run(f"backfill {JOB} 2025-03-01 2025-03-04")
    run(f"cancel {JOB}")
    await after_a_gap.tick("2025-03-03 12:02")
    assert why(f"{JOB} --at {LAST}")[0]["verdict"] == "missed"


async def test_a_failure_in_a_gap_that_is_partly_run_is_the_verdict(after_a_gap, handler, run, why):
    handler.broken = {"t1"}
    run(f"trigger {JOB} --at {LAST} --tenant t1")
    await after_a_gap.tick("2025-03-03 12:01")
    assert why(f"{JOB} --at {LAST}")[0]["verdict"] == "failed"


@pytest.mark.parametrize(
    ("which", "left"),
    [
        ("key => 'daily'", ["weekly a"]),
        ("tenant_id => 'a'", ["daily b"]),
        ("'daily', 'b'", ["daily a", "weekly a"]),
    ],
)
async def test_a_schedule_removed_through_sql_stops_failing_with_no_worker(
    past, handler, client, db, which, left
):
    handler.broken = {"a", "b"}
    stage = await past(Job(JOB, handler.run))
    for key, tenant in (("daily", "a"), ("daily", "b"), ("weekly", "a")):
        await client.schedule(JOB, key, tenant_id=tenant, cron="0 7 * * *")
    stage.backdate("2025-03-01")
    await stage.tick("2025-03-01 07:00")
    await stage.leave()
    db.execute(f"select pgsched.unschedule('{JOB}', {which})")
    failing = "select schedule_key || ' ' || tenant_id from pgsched.failing order by 1"
    assert db.column(failing) == left
    assert db.value("select failing from pgsched.job_status") == len(left)
