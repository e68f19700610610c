"""Under time_zone="tenant", one wall time in all zones is one round."""

from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from pgsched import Calendar, Upstream
from pgsched._calendar.timing import Timing
from pgsched._model.rounds import instants_at, rounds_after, rounds_closed_by

pytestmark = pytest.mark.slow  # the planner looks at every zone of the world

IMPORT, BILL, SUMMARY, MAIL = "usage.import", "billing.bill", "billing.summary", "billing.mail"
HOUR, DAY = 3_600, 86_400
# 22:00 on the first day.
TOKYO, PARIS, LOS_ANGELES, HONOLULU = 13 * HOUR, 21 * HOUR, 30 * HOUR, 32 * HOUR
NIGHTLY = {"cron": "0 22 * * *", "time_zone": "tenant", "tenancy": "per-tenant"}
SKIPPED = "skipped-upstream"


@pytest.fixture
def world(chain, tenants):
    """Starts jobs for three zones, just before the first of them has 22:00."""
    tenants(tokyo="Asia/Tokyo", paris="Europe/Paris", la="America/Los_Angeles")
    return partial(chain.start, at=12 * HOUR)


async def through(chain, *moments):
    for seconds in moments:
        await chain.tick(seconds)


async def test_a_global_follower_has_the_last_instant_and_the_wall_dates_period(chain, world, db):
    await world(
        chain.job(IMPORT, **NIGHTLY),
        chain.job(BILL, after=IMPORT, tenancy="per-tenant"),
        chain.job(SUMMARY, after=BILL, once_per="day"),
    )
    await through(chain, TOKYO, PARIS)
    assert chain.history(BILL) == [(TOKYO, "tokyo", "succeeded"), (PARIS, "paris", "succeeded")]
    assert chain.history(SUMMARY) == []
    next_run = db.value("select next_run_at from pgsched.job_status where job = %s", SUMMARY)
    assert next_run == chain.at(LOS_ANGELES)
    await through(chain, LOS_ANGELES, HONOLULU, DAY + TOKYO)
    assert chain.history(SUMMARY, "period", "outcome") == [(LOS_ANGELES, "2100-01-01", "succeeded")]
    assert chain.upstreams(SUMMARY) == [Upstream(chain.at(LOS_ANGELES), 3, 0, 0)]


async def test_a_round_waits_for_the_first_zone_and_its_repair(chain, world):
    gate = chain.hold(IMPORT, "tokyo")
    chain.failing.add((IMPORT, "tokyo"))
    await world(chain.job(IMPORT, **NIGHTLY), chain.job(SUMMARY, after=IMPORT))
    await through(chain, TOKYO, PARIS, LOS_ANGELES)
    assert chain.history(SUMMARY) == []
    gate.set()
    await chain.tick(LOS_ANGELES + 1)
    chain.failing.clear()
    chain.repair("rerun", IMPORT, 0, DAY)
    await chain.tick(LOS_ANGELES + 2)
    assert chain.history(SUMMARY, "outcome") == [(LOS_ANGELES, SKIPPED), (LOS_ANGELES, "succeeded")]


async def test_a_round_is_not_lost_when_its_last_zone_leaves(chain, world, db):
    await world(chain.job(IMPORT, **NIGHTLY), chain.job(SUMMARY, after=IMPORT))
    await through(chain, TOKYO, PARIS, PARIS + 2 * HOUR)
    db.execute("delete from pgsched.tenants where id = 'la'")
    await through(chain, PARIS + 4 * HOUR, LOS_ANGELES)
    assert chain.upstreams(SUMMARY) == [Upstream(chain.at(PARIS), 2, 0, 0)]


async def test_a_round_is_not_repeated_when_a_later_zone_joins(chain, world, tenants):
    await world(chain.job(IMPORT, **NIGHTLY), chain.job(SUMMARY, after=IMPORT))
    await through(chain, TOKYO, PARIS, LOS_ANGELES)
    tenants(hawaii="Pacific/Honolulu")
    await chain.tick(HONOLULU)
    chain.repair("backfill", SUMMARY, 12 * HOUR, 2 * DAY)
    await chain.tick(HONOLULU + 1)
    assert len(chain.history(IMPORT)) == 4
    assert chain.history(SUMMARY, "outcome") == [(LOS_ANGELES, "succeeded")]


async def test_a_tenant_that_joins_after_its_zones_instant_is_not_waited_for(chain, world, tenants):
    await world(chain.job(IMPORT, **NIGHTLY), chain.job(SUMMARY, after=IMPORT))
    await through(chain, TOKYO, PARIS)
    tenants(delhi="Asia/Kolkata")
    await chain.tick(LOS_ANGELES)
    assert chain.upstreams(SUMMARY) == [Upstream(chain.at(LOS_ANGELES), 3, 0, 0)]


async def test_a_zone_that_was_missed_skips_the_round_until_it_is_backfilled(chain, world):
    await world(chain.job(IMPORT, **NIGHTLY), chain.job(SUMMARY, after=IMPORT))
    await through(chain, PARIS, LOS_ANGELES)
    ((_, outcome, reason),) = chain.history(SUMMARY, "outcome", "error")
    assert outcome == SKIPPED and 'tenant "tokyo"' in reason
    chain.repair("backfill", IMPORT, 12 * HOUR, DAY)
    await chain.tick(LOS_ANGELES + 1)
    assert chain.upstreams(SUMMARY) == [Upstream(chain.at(LOS_ANGELES), 3, 0, 0)]


async def test_hourly_rounds_do_not_mix_the_lanes_of_one_instant(chain, tenants):
    tenants(paris="Europe/Paris", london="Europe/London")
    upstream = chain.job(IMPORT, **NIGHTLY | {"cron": "0 * * * *"})
    await chain.start(upstream, chain.job(SUMMARY, after=IMPORT))
    await chain.tick(HOUR)
    chain.failing.add((IMPORT, "paris"))  # at its 03:00, while London has 02:00
    await chain.tick(2 * HOUR)
    chain.failing.clear()
    await chain.tick(3 * HOUR)
    assert chain.history(SUMMARY, "outcome")[1:] == [(2 * HOUR, "succeeded"), (3 * HOUR, SKIPPED)]


async def test_the_followers_of_a_round_take_its_one_instant(chain, world):
    gate = chain.hold(SUMMARY)
    await world(
        chain.job(IMPORT, **NIGHTLY),
        chain.job(SUMMARY, after=IMPORT),
        chain.job(MAIL, after=SUMMARY, tenancy="per-tenant"),
    )
    await through(chain, TOKYO, PARIS, LOS_ANGELES)
    assert chain.history(MAIL) == []
    gate.set()
    await chain.tick(LOS_ANGELES + 1)
    assert chain.history(MAIL) == [(LOS_ANGELES, t, "succeeded") for t in ("la", "paris", "tokyo")]


async def test_followers_with_their_own_timing_take_the_newest_instant_or_round(chain, world):
    await world(
        chain.job(IMPORT, **NIGHTLY),
        chain.job(BILL, cron="0 15 * * *", after=IMPORT, tenancy="per-tenant"),
        chain.job(SUMMARY, cron="0 15 * * *", after=IMPORT),
    )
    await through(chain, TOKYO, 15 * HOUR, PARIS, LOS_ANGELES, DAY + TOKYO, DAY + 15 * HOUR)
    waited = [(e.tenant_id, e.upstream.scheduled_at) for e in chain.seen if e.job == BILL]
    assert sorted(waited) == [
        ("la", chain.at(LOS_ANGELES)),
        ("paris", chain.at(PARIS)),
        ("tokyo", chain.at(TOKYO)),
        ("tokyo", chain.at(DAY + TOKYO)),
    ]
    assert chain.upstreams(SUMMARY) == [Upstream(chain.at(LOS_ANGELES), 3, 0, 0)]


async def test_a_round_leaves_out_the_tenants_whose_calendar_has_a_holiday(chain, world, db):
    db.execute("update pgsched.tenants set calendar = 'us' where id = 'la'")
    calendars = {"us": Calendar(holidays=[], weekend="fri,sat")}  # the first day is a Friday
    upstream = chain.job(IMPORT, calendar="tenant", **NIGHTLY)
    await world(upstream, chain.job(SUMMARY, after=IMPORT), calendars=calendars)
    await through(chain, TOKYO, PARIS)
    assert chain.history(SUMMARY) == []
    await chain.tick(LOS_ANGELES)
    assert chain.upstreams(SUMMARY) == [Upstream(chain.at(PARIS), 2, 0, 0)]


@pytest.mark.parametrize("dst_gap", ["skip", "shift"])
@pytest.mark.parametrize("cron", ["30 2 * * *", "30 * * * *"])
@pytest.mark.parametrize("start", ["2026-03-26", "2026-10-22"])
def test_each_instant_is_in_one_round_when_clocks_change(cron, dst_gap, start):
    timing = Timing.parse(cron=cron, time_zone="tenant", dst_gap=dst_gap)
    timings = [timing.in_zone(zone) for zone in ("Asia/Tokyo", "Europe/Paris")]
    since = datetime.fromisoformat(start).replace(tzinfo=UTC)
    until = since + timedelta(days=6)
    rounds = []
    for round in rounds_after(timings, since):
        if round.closes_at > until:
            break
        rounds.append(round)
    in_rounds = [at for round in rounds for at in instants_at(timings[1], round.wall)]
    assert sorted(in_rounds) == list(timings[1].between(since, until))
    backwards = rounds_closed_by(timings, until)
    assert [next(backwards) for _ in rounds] == rounds[::-1]
