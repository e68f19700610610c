"""Every call, in both clients."""

import asyncio
from datetime import UTC, date, datetime, timedelta

import pytest

from pgsched import DECLARED, InvalidRequestError, Job, UnknownJobError
from support import eventually

JOB = "reports.send"
NEVER = {"cron": "0 0 29 2 *", "ends_at": "2025-01-01T00:00Z"}
DAILY = {"cron": "0 7 * * *", "ends_at": "2025-01-01T00:00Z"}  # only a backfill runs it
LATER = {"cron": "0 7 * * *", "starts_at": "2100-01-01T00:00Z"}


def day(number, hour=0):
    return datetime(2024, 3, number, hour, tzinfo=UTC)


async def echo(execution):
    return execution.args


async def hold(execution):
    await execution.save_progress({"page": 3})
    await execution.signal.wait()


async def test_schedule_creates_updates_and_ignores_the_same_values(either_client, declare):
    await declare(Job(JOB, echo))
    options = {
        "cron": "0 7 * * MON",
        "time_zone": "Europe/Paris",
        "starts_at": datetime(2100, 1, 1, tzinfo=UTC),
        "exclude": [date(2100, 1, 4)],
    }
    assert (
        await either_client.schedule(JOB, "weekly", tenant_id="a", args={"n": 1}, **options) is True
    )
    (first,) = await either_client.schedules(JOB)
    assert (first.key, first.tenant_id, first.args) == ("weekly", "a", {"n": 1})
    assert first.next_due_at == datetime(2100, 1, 11, 6, tzinfo=UTC)

    assert (
        await either_client.schedule(JOB, "weekly", tenant_id="a", args={"n": 1}, **options)
        is False
    )
    assert await either_client.schedules(JOB) == [first]

    assert (
        await either_client.schedule(JOB, "weekly", tenant_id="a", args={"n": 2}, **options) is True
    )
    (second,) = await either_client.schedules(JOB)
    assert (second.args, second.checkpoint) == ({"n": 2}, first.checkpoint)

    assert await either_client.schedule(JOB, "weekly", tenant_id="a", every="1h") is True
    (third,) = await either_client.schedules(JOB)
    assert (third.cron, third.every) == (None, timedelta(hours=1))


async def test_a_one_off_fires_once_even_when_stored_again(either_client, start):
    await start(Job(JOB, echo))
    at = datetime.now(UTC)
    await either_client.schedule(JOB, "welcome", tenant_id="a", args=[1], at=at)
    (run,) = await eventually(lambda: either_client.runs(JOB))
    assert (run.scheduled_at, run.schedule_key, run.tenant_id) == (at, "welcome", "a")
    assert (run.outcome, run.origin, run.result) == ("succeeded", "schedule", [1])
    assert await either_client.schedule(JOB, "welcome", tenant_id="a", args=[1], at=at) is False
    assert (await either_client.schedules(JOB))[0].next_due_at is None


async def test_schedule_many_stores_in_bulk_and_schedules_are_paged(either_client, declare):
    await declare(Job(JOB, echo))
    many = [{"key": "daily", "tenant_id": f"t{n:04}", **LATER} for n in range(6_000)]
    assert await either_client.schedule_many(JOB, many) == 6_000
    assert await either_client.schedule_many(JOB, iter(many[:10])) == 0
    assert await either_client.schedule_many(JOB, []) == 0
    page = await either_client.schedules(JOB, key="daily", limit=2, offset=5_500)
    assert [schedule.tenant_id for schedule in page] == ["t5500", "t5501"]


async def test_unschedule_cancels_what_has_not_started(either_client, start, db):
    await start(Job(JOB, hold), concurrency=1)
    for tenant in "ab":
        await either_client.schedule(JOB, "once", tenant_id=tenant, at=datetime.now(UTC))
    states = "select state from pgsched.occurrences order by tenant_id"
    await eventually(lambda: db.column(states) == ["running", "pending"])
    with pytest.raises(InvalidRequestError, match="needs a key or a tenant_id"):
        await either_client.unschedule(JOB)

    assert await either_client.unschedule(JOB, tenant_id="b") == 1
    (run,) = await eventually(lambda: either_client.runs(JOB))
    assert (run.tenant_id, run.outcome) == ("b", "cancelled")
    assert await either_client.unschedule(JOB, key="once") == 1
    assert await either_client.schedules(JOB) == []
    assert db.column(states) == ["running"]


async def test_trigger_runs_with_its_arguments_and_instant(either_client, start, finished):
    await start(Job(JOB, echo))
    id = await either_client.trigger(JOB, tenant_id="a", args={"n": 1}, scheduled_at=day(2))
    await finished(id)
    request = await either_client.get(id)
    (run,) = request.runs
    assert (request.kind, request.planned, request.succeeded) == ("trigger", 1, 1)
    assert (run.origin, run.scheduled_at, run.result) == ("manual", day(2), {"n": 1})


async def test_trigger_fans_out_unless_a_tenant_is_named(either_client, start, finished, tenants):
    tenants("a", "b")
    await start(Job(JOB, echo, tenancy="per-tenant"))
    everyone = await finished(await either_client.trigger(JOB))
    assert sorted(run.tenant_id for run in everyone.runs) == ["a", "b"]
    one = await finished(await either_client.trigger(JOB, tenant_id="b"))
    assert [run.tenant_id for run in one.runs] == ["b"]
    stranger = await finished(await either_client.trigger(JOB, tenant_id="c"))
    assert [run.error_code for run in stranger.runs] == ["INVALID_TENANT"]


async def test_triggering_a_stored_schedule_uses_its_arguments(either_client, start, finished):
    await start(Job(JOB, echo))
    await either_client.schedule(JOB, "weekly", tenant_id="a", args={"n": 1}, **LATER)
    (run,) = (await finished(await either_client.trigger(JOB, key="weekly"))).runs
    assert (run.schedule_key, run.tenant_id, run.result) == ("weekly", "a", {"n": 1})


async def test_get_shows_progress_and_cancel_ends_running_and_waiting(
    either_client, declare, start, finished
):
    await declare(Job(JOB, hold))
    running, waiting = await either_client.trigger(JOB), await either_client.trigger(JOB)
    assert (await either_client.get(running)).state == "pending"
    await start(Job(JOB, hold))

    async def progress():
        return (await either_client.get(running)).progress

    assert await eventually(progress) == {"page": 3}
    assert [(await either_client.get(id)).state for id in (running, waiting)] == [
        "running",
        "waiting",
    ]
    assert (await finished(await either_client.cancel(JOB))).planned == 2
    for id in (running, waiting):
        assert [run.outcome for run in (await finished(id)).runs] == ["cancelled"]


async def test_resuming_does_not_catch_up(either_client, start, db):
    await start(Job(JOB, echo, every="50ms", missed="run-all"), Job("a.clock", echo, every="50ms"))
    await eventually(lambda: either_client.runs(JOB))
    assert await either_client.pause(JOB) == 1
    paused = db.value("select now()")
    assert await either_client.pause(JOB) == 0
    await eventually(lambda: either_client.runs("a.clock", since=paused + timedelta(seconds=0.3)))
    assert [status.paused for status in await either_client.describe()] == [False, True]
    resumed = db.value("select now()")
    assert await either_client.resume(JOB, key=DECLARED) == 1
    await eventually(lambda: either_client.runs(JOB, since=resumed))
    assert await either_client.runs(JOB, since=paused, until=resumed) == []


async def test_a_paused_tenant_is_left_out_of_the_fan_out(either_client, start, tenants, db):
    tenants("a", "b")
    await start(Job(JOB, echo, every="100ms", tenancy="per-tenant"))
    assert await either_client.pause(JOB, tenant_id="a") == 1
    paused = db.value("select now()")
    await eventually(lambda: either_client.runs(JOB, tenant_id="b", since=paused))
    resumed = db.value("select now()")
    assert await either_client.resume(JOB, tenant_id="a") == 1
    await eventually(lambda: either_client.runs(JOB, tenant_id="a", since=resumed))
    assert await either_client.runs(JOB, tenant_id="a", since=paused, until=resumed) == []


async def test_backfill_runs_in_order_and_omits_successes(either_client, start, finished, tenants):
    tenants("a", "b")
    await start(Job(JOB, echo, tenancy="per-tenant", **DAILY))
    dry = await either_client.backfill(JOB, day(1, 7), day(4, 7), dry_run=True)
    assert (dry.id, dry.instants, dry.occurrences) == (None, 3, 6)

    first = await finished(
        (await either_client.backfill(JOB, day(1, 7), day(4, 7), tenant_id="a")).id
    )
    assert [run.scheduled_at for run in first.runs] == [day(n, 7) for n in (1, 2, 3)]
    assert {(run.tenant_id, run.origin) for run in first.runs} == {("a", "backfill")}

    rest = await either_client.backfill(JOB, day(1), day(4))
    assert rest.occurrences == 3
    assert [run.tenant_id for run in (await finished(rest.id)).runs] == ["b"] * 3
    forced = await either_client.backfill(JOB, day(1), day(4), key=DECLARED, force=True)
    assert (await finished(forced.id)).succeeded == 6


async def test_a_backfill_omits_what_is_under_way(either_client, start, finished, db):
    await start(Job(JOB, hold, **DAILY))
    await either_client.backfill(JOB, day(1), day(3))
    await eventually(lambda: db.value("select count(*) = 2 from pgsched.occurrences"))
    again = await either_client.backfill(JOB, day(1), day(3), force=True)
    assert (again.occurrences, (await finished(again.id)).planned) == (0, 0)


async def test_rerun_repeats_only_failures_and_only_once(either_client, start, finished, tenants):
    tenants("a", "b")
    broken, gate, keys = {"b"}, asyncio.Event(), []

    async def send(execution):
        keys.append((execution.tenant_id, execution.idempotency_key))
        if execution.tenant_id in broken:
            raise OSError
        if execution.origin == "rerun":
            await gate.wait()
        return execution.args

    await start(Job(JOB, send, tenancy="per-tenant"))
    await finished(await either_client.trigger(JOB, args=[7], scheduled_at=day(2)))
    broken.clear()
    assert (await either_client.rerun(JOB, day(1), dry_run=True)).occurrences == 1
    assert (await either_client.rerun(JOB, day(1), day(2), dry_run=True)).occurrences == 0
    assert (await either_client.rerun(JOB, day(1), tenant_id="a", dry_run=True)).occurrences == 0
    asked = [await either_client.rerun(JOB, day(1)) for _ in range(2)]
    gate.set()
    (run,) = [run for one in asked for run in (await finished(one.id)).runs]
    assert (run.tenant_id, run.scheduled_at, run.origin, run.result) == ("b", day(2), "rerun", [7])
    assert (len(keys), len(set(keys))) == (3, 2)


async def test_runs_are_filtered_and_paged(either_client, start, finished):
    await start(Job(JOB, echo, **DAILY))
    await finished((await either_client.backfill(JOB, day(1), day(6))).id)
    page = await either_client.runs(JOB, key=DECLARED, outcome=" Succeeded ", limit=2)
    page += await either_client.runs(JOB, before=page[-1].id, since=day(2))
    assert [run.scheduled_at.day for run in page] == [5, 4, 3, 2]
    assert await either_client.runs(outcome="failed") == []


async def test_forget_waits_until_no_worker_declares_the_job(either_client, start):
    scheduler = await start(Job(JOB, echo, **NEVER))
    with pytest.raises(InvalidRequestError, match="still declares"):
        await either_client.forget(JOB)
    await scheduler.stop()
    await either_client.forget(JOB)
    assert await either_client.describe() == []
    await start(Job(JOB, echo, **NEVER))
    assert [schedule.job for schedule in await either_client.schedules()] == [JOB]


async def test_every_call_refuses_a_job_that_no_worker_has_declared(either_client, declare):
    await declare(Job(JOB, echo))
    plain = ("trigger", "pause", "resume", "cancel", "forget", "runs", "schedules")
    calls = dict.fromkeys(plain, ()) | {
        "schedule": ("key",),
        "schedule_many": ([],),
        "unschedule": ("key",),
        "backfill": (day(1), day(2)),
        "rerun": (day(1),),
    }
    for name, args in calls.items():
        with pytest.raises(UnknownJobError, match=f'Did you mean "{JOB}"'):
            await getattr(either_client, name)("reports.sned", *args)
    with pytest.raises(InvalidRequestError, match="No request has the id 99"):
        await either_client.get(99)
