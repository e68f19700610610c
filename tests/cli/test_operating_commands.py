"""trigger, pause, resume, cancel, backfill, rerun and forget, as typed."""

import asyncio
import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from pgsched import Job
from support import eventually
from support.processes import environment

JOB = "reports.send"
PARIS = {"cron": "0 7 * * *", "time_zone": "Europe/Paris", "ends_at": "2025-01-01T00:00Z"}


async def echo(execution):
    return execution.args


@pytest.fixture
def command(cli):
    """Runs a command beside this process's workers, checks its status, and gives its output."""

    async def command(*args, status=0):
        done = await asyncio.to_thread(cli, *args)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return command


async def test_one_command_reruns_only_the_tenants_that_failed(start, command, rewind, db):
    db.execute("insert into pgsched.tenants select generate_series(1, 50)")
    broken, night = {"7", "8", "9"}, datetime.now(UTC) - timedelta(hours=1)

    async def send(execution):
        assert execution.tenant_id not in broken

    nightly = {"every": "1d", "ends_at": night, "missed": "run-once"}
    await start(Job(JOB, send, tenancy="per-tenant", **nightly))
    rewind(JOB, night - timedelta(days=1))
    glance = "select array[succeeded, failed, unfinished] from pgsched.instants"
    await eventually(lambda: db.value(glance) == [47, 3, 0])

    broken -= {"7", "8"}
    assert "2 succeeded, 1 failed" in await command("rerun", JOB, "--since=2d", "--wait", status=1)
    broken.clear()
    assert "1 succeeded, 0 failed" in await command("rerun", JOB, "--since=2d", "--wait")
    again = "select tenant_id from pgsched.runs where origin = 'rerun' order by 1"
    assert db.column(again) == ["7", "8", "9", "9"]
    assert db.value(glance) == [50, 0, 0]


@pytest.mark.usefixtures("no_claiming_ahead")
async def test_a_week_s_backfill_does_not_hold_up_today_s_run(start, command, rewind, db):
    db.execute("insert into pgsched.tenants select generate_series(1, 20)")
    started, release = [], asyncio.Event()

    async def send(execution):
        started.append((execution.tenant_id, execution.scheduled_at.day))
        await release.wait()

    timing = {"cron": "0 7 * * *", "ends_at": "2024-03-09T00:00Z", "late_after": "36500d"}
    await start(Job(JOB, send, tenancy="per-tenant", **timing), concurrency=2, retention=None)
    assert "140 runs" in await command("backfill", JOB, "2024-03-01", "2024-03-08")
    await eventually(lambda: len(started) == 2)
    rewind(JOB, datetime(2024, 3, 8, tzinfo=UTC))
    await eventually(lambda: db.value("select count(*) = 160 from pgsched.occurrences"))
    release.set()
    await eventually(lambda: len(started) == 160)

    head_start = {tenant for tenant, _ in started[:2]}
    for tenant in map(str, range(1, 21)):
        days = [day for who, day in started if who == tenant]
        assert days == ([1, 8, *range(2, 8)] if tenant in head_start else [8, *range(1, 8)])
    assert [day for _, day in started[2:20]] == [8] * 18


async def test_on_a_terminal_a_backfill_waits_with_a_progress_bar(start, url):
    release = asyncio.Event()

    async def send(execution):
        if execution.scheduled_at.day == 4:
            await release.wait()

    await start(Job(JOB, send, **PARIS))
    screen, terminal = os.openpty()
    os.set_blocking(screen, False)
    written = bytearray()

    def shown(text):
        with suppress(BlockingIOError):
            written.extend(os.read(screen, 65_536))
        return text in re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", written.decode(errors="replace"))

    backfill = subprocess.Popen(
        [sys.executable, "-m", "pgsched", "backfill", JOB, "2024-03-01", "2024-03-08"],
        env=environment({"PGSCHED_DATABASE_URL": url, "TERM": "xterm", "COLUMNS": 120}),
        stdin=subprocess.DEVNULL,
        stdout=terminal,
        stderr=terminal,
    )
    try:
        await eventually(lambda: shown("3/7"))
        release.set()
        await eventually(lambda: shown("7 succeeded, 0 failed"))
        assert await asyncio.to_thread(backfill.wait, 30) == 0
    finally:
        backfill.kill()
        backfill.wait()
        os.close(screen)
        os.close(terminal)


async def test_typed_instants_are_read_in_the_zone_that_the_command_states(declare, command):
    await declare(Job(JOB, echo, **PARIS))

    async def backfill(*args, status=0):
        return await command("backfill", JOB, "--dry-run", *args, status=status)

    days, exact, elsewhere, ambiguous, absent = await asyncio.gather(
        backfill("2024-03-02", " 2024-3-4 "),
        backfill("--start", "2024-03-02 07:00", "--end", "2024-03-03t06:00:00z", "--json"),
        backfill("2024-03-02 07:00", "2024-03-03", "--time-zone", "utc"),
        backfill("03/02/2024", "2024-03-04", status=2),
        backfill("2024-03-31 02:30", "2024-04-02", status=2),
    )
    assert "Would ask for 2 runs" in days and "(Europe/Paris)" in days
    assert json.loads(exact) == {"id": None, "instants": 1, "occurrences": 1}
    assert "0 runs" in elsewhere and "(UTC)" in elsewhere
    assert "ambiguous" in ambiguous
    assert "does not exist in Europe/Paris" in absent


async def test_a_job_is_operated_from_trigger_to_forget(start, command, client):
    scheduler = await start(Job(JOB, echo, **PARIS))
    asked = ("--tenant", "é'", "--args", '{"n": 1}', "--at", "2024-03-02 07:00")
    assert "1 succeeded" in await command("trigger", JOB, *asked, "--wait")
    (run,) = await client.runs(JOB)
    assert (run.tenant_id, run.result, run.scheduled_at.hour) == ("é'", {"n": 1}, 6)
    assert "Paused 1 schedule" in await command("pause", JOB)
    assert "Resumed 1 schedule" in await command("resume", JOB, "--declared")
    assert not (await client.describe())[0].paused

    await scheduler.stop()
    assert "No live worker" in await command("trigger", JOB)
    assert "Cancelled" in await command("cancel", JOB)
    assert "Forgot" in await command("forget", JOB)
    assert "No worker has declared" in await command("trigger", JOB, status=2)
