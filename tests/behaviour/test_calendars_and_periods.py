"""Business calendars, rules and once_per periods. Each job's last instant was 12 hours ago."""

from datetime import timedelta

import pytest

from pgsched import Calendar, DeclarationError, Job, Retry, Tenant

DAY = timedelta(days=1)


def period(execution):
    return execution.period


@pytest.fixture
def last(world):
    return (world.began - DAY / 2).replace(second=0)


@pytest.fixture
def daily(last):
    def daily(handler=period, **options):
        options = {"missed": "run-all"} | options
        return Job("a.bill", handler, cron=f"{last.minute} {last.hour} * * *", **options)

    return daily


def closed_on(*instants):
    return Calendar([instant.date() for instant in instants], weekend=())


def day_of(instant):
    return instant.date().isoformat()


async def test_a_holiday_is_skipped(world, daily, last):
    await world.start(daily(calendar="uk"), calendars={"uk": closed_on(last - DAY)}, owed=3)
    runs = await world.has_runs(2)
    assert [run.scheduled_at for run in runs] == [last - 2 * DAY, last]


async def test_dates_that_land_together_run_once(world, daily, last):
    job = daily(calendar="uk", roll="preceding")
    await world.start(job, calendars={"uk": closed_on(last - DAY)}, owed=3)
    assert [run.scheduled_at for run in await world.has_runs(2)] == [last - 2 * DAY, last]


@pytest.mark.parametrize("missed", ["run-all", "skip"])
async def test_dates_that_land_together_each_run_for_their_own_period(world, daily, last, missed):
    job = daily(calendar="uk", roll="following", once_per="day", missed=missed)
    await world.start(job, calendars={"uk": closed_on(last - DAY)}, owed=1)
    runs = await world.has_runs(2)
    assert [(run.scheduled_at, run.outcome, run.period, run.result) for run in runs] == [
        (last, "succeeded", day, day) for day in (day_of(last - DAY), day_of(last))
    ]


async def test_moved_dates_that_share_an_instant_have_different_idempotency_keys(
    world, daily, last
):
    job = daily(lambda e: e.idempotency_key, calendar="uk", roll="following", once_per="day")
    await world.start(job, calendars={"uk": closed_on(last - DAY)}, owed=1)
    assert len({run.result for run in await world.has_runs(2)}) == 2


async def test_an_offset_instant_keeps_the_period_of_its_date_through_a_retry(world, daily, last):
    def fails_once(execution):
        if execution.attempt == 1:
            raise ValueError(execution.period)
        return execution.period

    retry = Retry(attempts=2, backoff=0.05)
    job = daily(fails_once, calendar="uk", offset_business_days=2, once_per="day", retry=retry)
    await world.start(job, calendars={"uk": closed_on()}, owed=1)
    failed, succeeded = await world.has_runs(2)
    assert (succeeded.scheduled_at, succeeded.result) == (last, day_of(last - 2 * DAY))
    assert failed.period == succeeded.result


async def test_each_tenant_follows_its_own_calendar(world, daily, last):
    world.directory += [Tenant("a", calendar="UK"), Tenant("b", calendar="de")]
    calendars = {"uk": closed_on(last), "de": closed_on(last - DAY)}
    await world.start(daily(calendar="tenant", tenancy="per-tenant"), calendars=calendars, owed=2)
    runs = await world.has_runs(2)
    assert {(run.tenant_id, run.scheduled_at) for run in runs} == {("a", last - DAY), ("b", last)}
    status = await world.status(lambda status: status.next_run_at)
    assert (status.next_run_at, status.state) == (last + DAY, "healthy")


async def test_a_tenant_with_an_unknown_calendar_fails_and_stops_no_other(world, daily):
    world.directory += [Tenant("a", calendar="uk"), Tenant("b", calendar="ukk")]
    job = daily(calendar="tenant", tenancy="per-tenant")
    await world.start(job, calendars={"uk": closed_on()}, owed=3)  # so that one is a weekday
    failed, *_ = await world.has_runs(1, outcome="failed")
    assert (failed.tenant_id, failed.error_code) == ("b", "INVALID_TENANT")
    assert 'Unknown calendar "ukk"' in failed.error
    assert {run.tenant_id for run in await world.has_runs(3, outcome="succeeded")} == {"a"}


async def test_a_job_that_names_no_calendar_ignores_its_tenants(world, daily):
    world.directory.append(Tenant("a", calendar="unknown"))
    await world.start(daily(tenancy="per-tenant"), calendars={"uk": closed_on()}, owed=1)
    assert [run.outcome for run in await world.has_runs(1)] == ["succeeded"]


async def test_an_unknown_calendar_is_refused(world, daily):
    with pytest.raises(DeclarationError) as refusal:
        await world.start(daily(calendar="fr"), calendars={"uk": closed_on()})
    assert refusal.value.field == "calendar"


async def test_a_new_holiday_that_moves_a_date_into_the_past_runs_it_once(world, daily, last):
    job = daily(calendar="uk", roll="preceding", once_per="day")
    scheduler = await world.start(job, calendars={"uk": closed_on()}, owed=1)
    await world.has_runs(1)
    await scheduler.stop()
    await world.start(job, calendars={"uk": closed_on(last + DAY)})
    runs = await world.has_runs(2)
    assert [(run.scheduled_at, run.result) for run in runs] == [
        (last, day_of(last)),
        (last, day_of(last + DAY)),
    ]
    await world.status(lambda status: status.next_run_at == last + 2 * DAY)


async def test_a_holiday_that_is_withdrawn_does_not_repeat_a_date_that_ran_early(
    world, daily, last
):
    job = daily(calendar="uk", roll="preceding", once_per="day")
    scheduler = await world.start(job, calendars={"uk": closed_on(last + DAY)}, owed=1)
    await world.has_runs(2)
    await scheduler.stop()
    await world.start(job, calendars={"uk": closed_on()})
    await world.status(lambda status: status.next_run_at == last + 2 * DAY)


async def test_a_rule_stops_at_its_count(world, last):
    rule = {"rrule": "FREQ=DAILY;INTERVAL=2;COUNT=2", "starts_at": last - 4 * DAY}
    await world.start(Job("a.bill", period, missed="run-all", **rule), owed=6)
    runs = await world.has_runs(2)
    assert [(run.scheduled_at, run.result) for run in runs] == [
        (last - 4 * DAY, None),
        (last - 2 * DAY, None),
    ]
    await world.status(lambda status: status.next_run_at is None)


async def test_the_period_is_that_of_the_lanes_zone(world):
    world.directory += [Tenant("east", "Etc/GMT-14"), Tenant("west", "Etc/GMT+12")]
    options = {"time_zone": "tenant", "tenancy": "per-tenant", "once_per": "day"}
    scheduler = await world.start(Job("a.bill", period, **options))
    at = (await scheduler.run_now("a.bill")).scheduled_at
    assert {run.tenant_id: run.result for run in await world.has_runs(2)} == {
        "east": day_of(at + timedelta(hours=14)),
        "west": day_of(at - timedelta(hours=12)),
    }


@pytest.mark.parametrize("scope", ["lane", "tenant"])
async def test_each_tenant_succeeds_once_in_a_period(world, scope):
    world.directory += ["a", "b"]
    job = Job("a.bill", period, tenancy="per-tenant", once_per="year", once_per_scope=scope)
    scheduler = await world.start(job)
    outcomes = [(await scheduler.run_now("a.bill", tenant_id=id)).outcome for id in "aab"]
    assert outcomes == ["succeeded", "skipped-done", "succeeded"]
