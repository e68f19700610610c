import asyncio
from datetime import UTC, datetime

import pytest

from pgsched import Job, Retry, SyncClient, Tenant, TenantTable

JOB = "billing.send"
SEVEN = {"cron": "0 7 * * *"}
FAN_OUT = {**SEVEN, "tenancy": "per-tenant"}


async def fine():
    pass


async def broken():
    raise ValueError("no card")


def verdicts(answers):
    return [answer["verdict"] for answer in answers]


async def test_a_success_is_told_in_the_jobs_own_zone(past, run, why):
    stage = await past(Job(JOB, fine, **SEVEN, time_zone="Europe/Paris"))
    await stage.tick("2025-03-01 06:00")
    (line,) = run(f"why {JOB} --at '2025-03-01 07:00'").stdout.splitlines()
    assert line.startswith(f"{JOB} at 2025-03-01 07:00 Europe/Paris succeeded: it started at ")
    for typed in ("2025-03-01", "2025-03-01t06:00z", "' 2025-3-1  6:00' --time-zone utc"):
        (answer,) = why(f"{JOB} --at {typed}")
        assert (answer["verdict"], answer["run_id"], answer["repair"]) == ("succeeded", 1, None)


async def test_a_fan_out_is_summarised_and_its_repair_reruns_only_the_failed(past, db, run, why):
    calls = []

    async def send(execution):
        calls.append(execution.tenant_id)
        if execution.tenant_id == "o'neil \x1b[2J" and len(calls) <= 3:
            raise ValueError("no card")

    db.execute(
        "insert into pgsched.tenants select unnest(%s::text[])", ["a", "b", "o'neil \x1b[2J"]
    )
    stage = await past(Job(JOB, send, **FAN_OUT))
    await stage.tick("2025-03-01 07:00")
    (answer,) = why(f"{JOB} --at 2025-03-01")
    assert (answer["verdict"], answer["counts"]) == ("failed", {"failed": 1, "succeeded": 2})
    text = run(f"why {JOB} --at 2025-03-01").stdout
    assert "has 3 tenants: 1 failed, 2 succeeded" in text and "no card" in text
    assert "\x1b" not in text
    assert verdicts(why(f"{JOB} --at 2025-03-01 --tenant a")) == ["succeeded"]

    run(answer["repair"])
    await stage.tick()
    assert calls[3:] == ["o'neil \x1b[2J"]
    assert why(f"{JOB} --at 2025-03-01")[0]["counts"] == {"succeeded": 3}


async def test_a_run_is_followed_from_waiting_to_running_and_names_what_it_blocked(past, run, why):
    gate = asyncio.Event()

    async def slow():
        await gate.wait()

    stage = await past(Job(JOB, slow, cron="0 7-9 * * *", overlap="queue"))
    await stage.plan("2025-03-01 07:00")
    assert "waiting for a free worker" in run(f"why {JOB} --at '2025-03-01 07:00'").stdout
    for hour in "789":
        await stage.start(f"2025-03-01 0{hour}:00")
    running, waiting, skipped = answers = why(f"{JOB} --at 2025-03-01")
    assert verdicts(answers) == ["running", "waiting", "skipped-overlap"]
    assert stage.worker.membership.id in running["sentence"]
    for blocked in (waiting, skipped):
        assert "behind the run for 2025-03-01 07:00 (still under way)" in blocked["sentence"]
    gate.set()
    await stage.finish()
    first, _, skipped = why(f"{JOB} --at 2025-03-01")
    assert f"behind the run for 2025-03-01 07:00 (run {first['run_id']})" in skipped["sentence"]


async def test_a_retry_is_not_yet_a_failure(past, why):
    stage = await past(Job(JOB, broken, **SEVEN, retry=Retry(attempts=2, backoff="5m")))
    await stage.tick("2025-03-01 07:00")
    (answer,) = why(f"{JOB} --at 2025-03-01")
    assert (answer["verdict"], answer["repair"]) == ("retrying", None)
    assert "no card" in answer["sentence"]
    await stage.start("2025-03-01 07:00")
    await stage.worker.claimer.step(datetime(2100, 1, 1, tzinfo=UTC))
    await stage.finish()
    assert "failed on attempt 2" in why(f"{JOB} --at 2025-03-01")[0]["sentence"]


async def test_a_period_that_was_done_is_named(past, why):
    stage = await past(Job(JOB, fine, **SEVEN, once_per="month"))
    await stage.tick("2025-03-01 07:00", "2025-03-02 07:00")
    (answer,) = why(f"{JOB} --at 2025-03-02")
    assert answer["verdict"] == "skipped-done"
    assert "already succeeded for 2025-03" in answer["sentence"]


@pytest.mark.parametrize("lane", ["", "--tenant a"])
async def test_an_instant_inside_a_gap_is_missed_until_its_repair_runs_it(past, db, run, why, lane):
    db.execute("insert into pgsched.tenants values ('a'), ('b')")
    stage = await past(Job(JOB, fine, **FAN_OUT))
    await stage.tick("2025-03-04 07:00")
    (answer,) = why(f"{JOB} --at 2025-03-02 {lane}")
    assert answer["verdict"] == "missed"
    assert "one of 3 in a row" in answer["sentence"] and "No worker" in answer["sentence"]
    run(answer["repair"])
    await stage.tick()
    (answer,) = why(f"{JOB} --at 2025-03-02")
    assert answer["counts"] == {"succeeded": 1 if lane else 2}
    assert verdicts(why(f"{JOB} --at 2025-03-02 --tenant b")) == ["missed" if lane else "succeeded"]
    assert verdicts(why(f"{JOB} --at 2025-03-03")) == ["missed"]


async def test_with_no_time_it_tells_of_the_latest_instant_and_of_having_no_worker(past, why):
    stage = await past(Job(JOB, fine, cron="0 0 1 1 *"))
    stage.db.execute("update pgsched._schedules set checkpoint = '2020-06-01'")
    assert verdicts(why(JOB)) == ["due"]
    await stage.leave()
    (answer,) = why(JOB)
    assert (answer["verdict"], answer["repair"]) == ("no-worker", "pgsched worker APP")
    assert answer["scheduled_at"].startswith(f"{datetime.now(UTC).year}-01-01T00:00")


async def test_a_job_with_no_instant_yet_tells_of_its_first(past, why):
    await past(Job(JOB, fine, **SEVEN, starts_at="2090-01-01T00:00Z"))
    (answer,) = why(JOB)
    assert (answer["verdict"], answer["scheduled_at"][:16]) == ("upcoming", "2090-01-01T07:00")


@pytest.mark.parametrize("typed", ["2025-03-30", "'2025-03-30 02:30'"])
@pytest.mark.parametrize(("gap", "then"), [("skip", []), ("shift", ["succeeded"])])
async def test_a_time_that_the_clocks_skip_is_explained(past, why, typed, gap, then):
    stage = await past(Job(JOB, fine, cron="30 2 * * *", time_zone="Europe/Paris", dst_gap=gap))
    await stage.tick("2025-03-30 01:00")
    answers = why(f"{JOB} --at {typed}")
    assert verdicts(answers) == ["clock-change", *then]
    assert "02:30 does not exist" in answers[0]["sentence"]


async def test_a_time_that_happens_twice_is_explained_for_both_passes(past, why):
    paris = {"time_zone": "Europe/Paris"}
    stage = await past(
        Job(JOB, fine, cron="30 2 * * *", **paris),
        Job("a.hourly", fine, cron="30 * * * *", **paris),
    )
    await stage.tick("2025-10-26 00:30", "2025-10-26 01:30")
    assert verdicts(why(f"{JOB} --at '2025-10-26 02:30'")) == ["clock-change", "succeeded"]
    first, second = why("a.hourly --at '2025-10-26 02:30'")
    assert "02:30+02:00" in first["sentence"] and "02:30+01:00" in second["sentence"]


@pytest.mark.parametrize("lane", ["", "--tenant a"])
async def test_a_pause_says_who_made_it_and_why(past, db, run, why, lane):
    db.execute("insert into pgsched.tenants values ('a'), ('b')")
    await past(Job(JOB, fine, **FAN_OUT))
    run(f"pause {JOB} --tenant b --by Bo")
    run(f"pause {JOB} {lane} --by Ann --reason 'No card'")
    run(f"pause {JOB} {lane} --by Cy")
    (answer,) = why(f"{JOB} --at 2090-01-01 --tenant a")
    assert ' by Ann ("No card") and still is' in answer["sentence"]


@pytest.mark.parametrize("lane", ["", "--tenant a"])
async def test_a_pause_explains_only_its_own_instants(past, db, run, why, lane):
    db.execute("insert into pgsched.tenants values ('a'), ('b')")
    stage = await past(Job(JOB, fine, **FAN_OUT))
    await stage.tick("2025-03-01 07:00")
    run(f"pause {JOB} {lane}")
    stage.backdate("2025-03-01 12:00")
    await stage.tick("2025-03-02 07:00")
    (answer,) = why(f"{JOB} --at 2025-03-02 --tenant a")
    assert "paused at 2025-03-01 12:00 and still is" in answer["sentence"]
    assert "will not run" in why(f"{JOB} --at 2090-01-01 --tenant a")[0]["sentence"]
    run(answer["repair"])
    stage.backdate("2025-03-02 12:00")
    await stage.tick("2025-03-03 07:00")
    days = [why(f"{JOB} --at 2025-03-0{day} --tenant a")[0] for day in "123"]
    assert verdicts(days) == ["succeeded", "paused", "succeeded"]
    assert "resumed at 2025-03-02 12:00" in days[1]["sentence"]
    assert verdicts(why(f"{JOB} --at 2025-03-02 --tenant b")) == ["succeeded" if lane else "paused"]


async def test_each_day_is_judged_by_the_definition_then_in_force(past, why):
    stage = await past(Job(JOB, fine, **SEVEN))
    await stage.deploy("2025-03-02 12:00", Job(JOB, fine, **SEVEN, enabled=False))
    await stage.deploy("2025-03-03 12:00", Job(JOB, fine, cron="0 9 * * *"))
    await stage.tick("2025-03-04 09:00")
    (disabled,), (ran,) = why(f"{JOB} --at 2025-03-03"), why(f"{JOB} --at 2025-03-04")
    assert (disabled["verdict"], disabled["scheduled_at"][11:16]) == ("disabled", "07:00")
    assert disabled["repair"] == f"pgsched trigger {JOB} --at 2025-03-03T07:00:00Z"
    assert (ran["verdict"], ran["scheduled_at"][11:16]) == ("succeeded", "09:00")


@pytest.mark.parametrize(
    ("asked", "verdict", "words"),
    [
        ("--at 2025-03-05", "excluded", "2025-03-05 is an excluded date"),
        ("--at 2024-12-31", "out-of-bounds", "starts at 2025-01-01 00:00"),
        ("--at 2099-01-02", "out-of-bounds", "will not run: its schedule ends at 2099-01-01"),
        ("--at '2025-03-03 08:00'", "no-instant", "are 2025-03-03 07:00 and 2025-03-04 07:00"),
        ("--at 2025-02-01", "before-schedule", "began, at 2025-03-01 00:00"),
        ("--at 2090-01-01", "upcoming", "is still to come"),
        ("--at 2025-03-01 --tenant a", "not-a-tenant", "is not per-tenant"),
        ("--key weekly", "no-schedule", "is not stored"),
        ("--at 2025-03-01", "past-retention", "older than the 30d"),
    ],
)
async def test_an_instant_with_no_run_has_a_reason(past, db, why, asked, verdict, words):
    bounds = {"starts_at": "2025-01-01T00:00Z", "ends_at": "2099-01-01T00:00Z"}
    stage = await past(Job(JOB, fine, **SEVEN, **bounds, exclude=["2025-03-05"]), retention="30d")
    await stage.tick("2025-03-01 07:00")
    await stage.worker.retention.step(datetime(2090, 1, 1, tzinfo=UTC))
    (answer,) = why(f"{JOB} {asked}")
    assert answer["verdict"] == verdict and words in answer["sentence"]


async def test_a_stranger_is_told_from_a_tenant_that_came_later(past, db, why):
    db.execute("insert into pgsched.tenants values ('a')")
    stage = await past(Job(JOB, fine, **FAN_OUT))
    await stage.tick("2025-03-01 07:00")
    db.execute("insert into pgsched.tenants values ('late')")
    assert "no such tenant" in why(f"{JOB} --at 2025-03-01 --tenant typo")[0]["sentence"]
    assert "at the time" in why(f"{JOB} --at 2025-03-01 --tenant late")[0]["sentence"]


class InCode:
    async def tenants(self):
        return [Tenant("jp", "Asia/Tokyo"), Tenant("us", "America/New_York")]


@pytest.mark.parametrize("directory", [None, InCode()], ids=["table", "code"])
async def test_each_tenant_reads_the_day_in_its_own_zone(past, db, why, directory):
    db.execute(
        "insert into pgsched.tenants values ('jp', 'Asia/Tokyo'), ('us', 'America/New_York')"
    )
    stage = await past(Job(JOB, fine, **FAN_OUT, time_zone="tenant"), tenants=directory)
    await stage.tick("2025-03-01 22:00", "2025-03-02 12:00")
    assert [(a["scheduled_at"][:16], a["counts"]) for a in why(f"{JOB} --at 2025-03-02")] == [
        ("2025-03-02T12:00", {"succeeded": 1}),
        ("2025-03-01T22:00", {"succeeded": 1}),
    ]
    (answer,) = why(f"{JOB} --at '2025-03-02 07:00' --tenant jp")
    assert "07:00 Asia/Tokyo succeeded" in answer["sentence"]
    assert verdicts(why(f"{JOB} --at 2025-03-01 --tenant us")) == ["missed"]


async def test_it_answers_when_the_directory_is_what_is_broken(past, db, why):
    db.execute("create table customers (id text)")
    stage = await past(Job(JOB, fine, **FAN_OUT), tenants=TenantTable("customers"))
    db.execute("drop table customers")
    await stage.tick("2025-03-01 07:00")
    (answer,) = why(f"{JOB} --at 2025-03-01 --tenant a")
    assert answer["verdict"] == "error" and "customers" in answer["sentence"]


async def test_stored_schedules_and_manual_runs_are_kept_apart(past, url, run, why):
    stage = await past(Job(JOB, broken))
    assert verdicts(why(JOB)) == ["no-schedule"]
    with SyncClient(url) as client:
        client.schedule(JOB, "daily", tenant_id="a", **SEVEN)
    stage.backdate("2025-03-01")
    await stage.tick("2025-03-01 07:00")
    assert verdicts(why(f"{JOB} --at 2025-03-01 --key daily --tenant a")) == ["failed"]
    assert verdicts(why(f"{JOB} --at 2025-03-01")) == ["failed"]
    assert verdicts(why(f"{JOB} --at 2025-02-27")) == ["no-schedule"]
    run(f"trigger {JOB}")
    await stage.tick()
    (answer,) = why(JOB)
    assert "as a manual run" in answer["sentence"]
    assert why(f"{JOB} --at {answer['scheduled_at'][:19]}") == [answer]


async def test_a_busy_day_gives_its_newest_instants_and_says_so(past, run, why):
    stage = await past(Job(JOB, fine, every="1s"))
    await stage.tick("2025-03-01 23:59:59")
    assert verdicts(why(f"{JOB} --at 2025-03-01 --limit 3")) == ["missed", "missed", "succeeded"]
    assert "--limit" in run(f"why {JOB} --at 2025-03-01").stderr
    (answer,) = why(f"{JOB} --at '2025-03-01 12:00' --limit 3")
    assert answer["scheduled_at"].startswith("2025-03-01T12:00:00")


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ("billing.snd", f'Did you mean "{JOB}"'),
        (f"{JOB} --at 01/03/2025", "ambiguous"),
        (f"{JOB} --at 2025-02-30", "not a real date"),
        (f"{JOB} --at 9999-12-31", "must lie between"),
        (f"{JOB} --at soon", "not a date or an instant"),
    ],
)
async def test_bad_input_is_refused_with_its_cause(past, run, asked, said):
    await past(Job(JOB, fine, **SEVEN))
    assert said in run(f"why {asked}", status=2).stderr
