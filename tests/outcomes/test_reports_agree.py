"""Random operations on a real worker, after each of which every report must tell one story."""

import json
import random
from collections import Counter, defaultdict
from datetime import UTC, datetime

import psycopg
import pytest

from pgsched import Job, Retry
from pgsched._worker.directory_loops import Departures

JOB = "billing.send"
TENANTS = ("a", "b", "c")
DAYS = [datetime(2025, 2, day, 7, tzinfo=UTC) for day in (1, 2, 3)]
AFTER_THE_DAYS = datetime(2025, 2, 4, tzinfo=UTC)
STEPS = 30
OUTCOME_OF_VERDICT = {
    **dict.fromkeys(("pending", "waiting", "running", "retrying", "unplanned"), "unfinished"),
    **dict.fromkeys(("skipped-overlap", "skipped-done"), "skipped"),
}


def expected_outcome(runs):
    """The rule, for the runs of one lane and instant in the order of their ids."""
    ended = [run for run in runs if run["outcome"] in ("succeeded", "failed")]
    deciding = (ended or runs)[-1]
    return deciding["outcome"], deciding["id"]


class World:
    """The operations, and what the rule says of the plain runs and occurrences that they leave."""

    def __init__(self, seed, url, db, client):
        self.random, self.url, self.db, self.client = random.Random(seed), url, db, client
        self.broken, self.listed = set(), set(TENANTS)
        self.forgiven = set()  # the failures that were dismissed, or whose tenant left
        self.stage = self.departures = None

    def send(self, execution):
        if execution.tenant_id in self.broken:
            raise ValueError("no card")
        if execution.tenant_id == "c":
            with psycopg.connect(self.url) as connection:
                execution.complete_sync(on=connection)

    async def step(self):
        choose = self.random.choice
        tenant, day = choose(TENANTS), choose(DAYS)
        some = {"tenant_id": choose([None, tenant])}
        weights = {"trigger": 5, "break": 4, "rerun": 3, "backfill": 2, "cancel": 3, "move": 1}
        weights |= {"dismiss": 1, "retry": 2}
        (operation,) = self.random.choices(list(weights), list(weights.values()))
        match operation:
            case "trigger":
                await self.client.trigger(JOB, scheduled_at=day, **some)
            case "break":
                self.broken ^= {tenant}
            case "rerun":
                await self.client.rerun(JOB, day, **some)
            case "backfill":
                force = choose([False, True])
                await self.client.backfill(JOB, day, AFTER_THE_DAYS, force=force, **some)
            case "cancel":
                await self.client.cancel(JOB, **some)
            case "move":  # out of the directory, or back into it
                self.listed ^= {tenant}
                self.db.execute(
                    "update pgsched.tenants set enabled = not enabled where id = %s", tenant
                )
            case "dismiss":
                self.forgiven |= {id for t, id in self.failing().items() if t == tenant}
                await self.client.dismiss(JOB, tenant_id=tenant)
                await self.stage.worker.retention.step()
            case "retry":
                await self.stage.tick("2090-01-01")
        await choose([self.stage.plan, self.stage.tick, self.stage.tick])()
        await self.stage.worker.maintenance.step()
        await self.departures.step()
        self.forgiven |= {id for t, id in self.failing().items() if t not in self.listed}
        return operation

    def outcomes(self):
        runs = defaultdict(list)
        for run in self.db.rows("select * from pgsched.runs order by id"):
            runs[run["tenant_id"], run["scheduled_at"]].append(run)
        found = {lane: expected_outcome(of_lane) for lane, of_lane in runs.items()}
        for live in self.db.rows("select * from pgsched.occurrences"):
            found[live["tenant_id"], live["scheduled_at"]] = ("unfinished", None)
        return found

    def failing(self):
        """By tenant, the failed run. One that is being tried again has decided nothing yet."""
        ended = self.db.rows(
            """select * from pgsched.runs
            where outcome in ('succeeded', 'failed')
                and coalesce(occurrence_id, 0) not in (select id from pgsched.occurrences)
            order by scheduled_at, id"""
        )
        newest = {run["tenant_id"]: run for run in ended}
        return {
            tenant: run["id"]
            for tenant, run in newest.items()
            if run["outcome"] == "failed"
            and run["id"] not in self.forgiven
            and (run["error_code"], run["origin"]) != ("INVALID_TENANT", "manual")
        }


def check_views(world):
    db, outcomes = world.db, world.outcomes()
    assert outcomes == {
        (row["tenant_id"], row["scheduled_at"]): (row["outcome"], row["run_id"])
        for row in db.rows("select * from pgsched.outcomes")
    }
    columns = "succeeded", "failed", "skipped", "unfinished"
    instants = db.rows("select * from pgsched.instants")
    assert +Counter(
        {(row["scheduled_at"], c): row[c] for row in instants for c in columns}
    ) == Counter(
        (at, outcome if outcome in columns else "skipped")
        for (_, at), (outcome, _) in outcomes.items()
    )
    failing = {row["tenant_id"]: row["run_id"] for row in db.rows("select * from pgsched.failing")}
    assert failing == world.failing()


def check_commands(world, run, why):
    failing, day = world.failing(), world.random.choice(DAYS)
    report = json.loads(run("health --strict --json", status=int(bool(failing))).stdout)
    assert {t for t in TENANTS if f'tenant \\"{t}\\"' in json.dumps(report)} == set(failing)
    (answer,) = why(f"{JOB} --at {day.date()}")
    told = Counter()
    for verdict, lanes in answer["counts"].items():
        told[OUTCOME_OF_VERDICT.get(verdict, verdict)] += lanes
    assert told == Counter(
        outcome for (_, at), (outcome, _) in world.outcomes().items() if at == day
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
async def test_outcomes_failing_instants_why_and_health_always_agree(
    seed, past, url, db, client, tenants, run, why
):
    tenants(*TENANTS)
    world = World(seed, url, db, client)
    world.stage = await past(
        Job(
            JOB,
            world.send,
            cron="0 7 * * *",
            ends_at=AFTER_THE_DAYS,
            tenancy="per-tenant",
            retry=Retry(attempts=1 + seed % 2, backoff="1h"),
        )
    )
    loops = world.stage.worker._scheduling
    (world.departures,) = (loop for loop in loops if isinstance(loop, Departures))
    await world.stage.worker.maintenance.stop()  # so that nothing moves between two readings
    seen = set()
    for _ in range(STEPS):
        print(await world.step())
        check_views(world)
        check_commands(world, run, why)
        failed = [lane for lane, (outcome, _) in world.outcomes().items() if outcome == "failed"]
        assert (await client.rerun(JOB, DAYS[0], dry_run=True)).occurrences == len(failed)
        seen |= {outcome for outcome, _ in world.outcomes().values()}
    assert {"succeeded", "failed", "unfinished"} <= seen
