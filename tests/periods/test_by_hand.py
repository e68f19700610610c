"""Periods at a terminal and in the dashboard."""

import asyncio
import os
import pty
import re
import subprocess
import sys
from datetime import UTC, datetime

import httpx
import pytest
from click.testing import CliRunner

from pgsched._cli import main
from pgsched.dashboard import create_app
from support import eventually
from support.confirmations import press

SEPTEMBER_30 = datetime(2025, 9, 30, 18, tzinfo=UTC)
LAST_OF_MONTH = "0 18 L * *"


@pytest.fixture
def command(url):
    async def command(line):
        arguments = [*line.split(), "--database-url", url]
        result = await asyncio.to_thread(CliRunner().invoke, main, arguments)
        return result.exit_code, result.output

    return command


@pytest.fixture
async def web(url):
    app = create_app(url)
    transport = httpx.ASGITransport(app)
    async with app.state.client, httpx.AsyncClient(transport=transport) as web:
        web.base_url = "http://localhost"
        web.headers["origin"] = "http://localhost"
        yield web


async def test_one_command_reopens_a_tenants_september_and_runs_it_again(
    start, billing, client, run, command
):
    await start(billing.job())
    for tenant in ("acme", "globex"):
        await client.schedule(
            "a.bill", "pro", tenant_id=tenant, cron="0 0 1 1 *", args={"seats": 3}
        )
        await run("pro", tenant_id=tenant, scheduled_at=SEPTEMBER_30)
    status, output = await command("reopen a.bill 2025-9 --tenant acme --run --wait")
    assert status == 0
    assert "Reopened 2025-09 in 1 lane" in output and "1 succeeded, 0 failed" in output
    wrong, _, right = billing.list("tenant_id", "schedule_key", "scheduled_at", "period", "args")
    assert wrong == right == ("acme", "pro", SEPTEMBER_30, "2025-09", {"seats": 3})
    assert len(set(billing.list("idempotency_key"))) == 3


async def test_reopen_says_when_it_has_done_nothing(declare, billing, command):
    await declare(billing.job())
    assert (await command("reopen a.bill 2025-09"))[0] == 2
    status, output = await command("reopen a.bill 2025-09-03 --everyone")
    assert status == 2 and "That day is in 2025-09" in output
    status, output = await command("reopen a.bill 2025-09 --tenant acem --run")
    assert status == 1 and "not done in any lane" in output


async def test_a_month_that_a_manual_run_used_up_can_be_given_back(
    start, billing, run, command, db
):
    await start(billing.job(cron=LAST_OF_MONTH))
    await run(scheduled_at=SEPTEMBER_30.replace(day=20))
    real_run = "backfill a.bill 2025-09-30 2025-10-01 --wait"
    assert "1 skipped" in (await command(real_run))[1]
    assert "Nothing runs yet" in (await command("reopen a.bill 2025-09 --everyone"))[1]
    assert "2025-09 has been reopened since" in (await command("why a.bill --at 2025-09-30"))[1]
    assert "1 succeeded" in (await command(real_run))[1]
    assert db.column("select scheduled_at from pgsched.periods") == [SEPTEMBER_30]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "tenant"])
async def test_a_trigger_says_that_it_would_use_up_a_period(
    zone, declare, billing, tenants, command
):
    tenants(acme="Europe/Berlin")
    await declare(billing.job(cron=LAST_OF_MONTH, tenancy="per-tenant", time_zone=zone))
    for whom in ("", "--tenant acme"):
        status, output = await command(f"trigger a.bill --period 2999-09 {whom}")
        assert status == 0
        assert "would use up 2999-09" in output and "2999-09-30 18:00 Europe/Berlin" in output
    for harmless in ("--period 2025-09", "--at 2025-09-20"):
        assert "use up" not in (await command(f"trigger a.bill {harmless}"))[1]


@pytest.mark.parametrize(
    ("scope", "key", "caution"),
    [
        ("lane", "", "another lane"),
        ("lane", "--key por", "another lane"),
        ("lane", "--key pro", "use up"),
        ("tenant", "", "use up"),
    ],
)
async def test_a_trigger_says_that_it_would_open_a_lane_beside_a_keyed_one(
    scope, key, caution, declare, billing, client, command
):
    await declare(billing.job(once_per_scope=scope))
    await client.schedule("a.bill", "pro", tenant_id="acme", cron=LAST_OF_MONTH)
    _, output = await command(f"trigger a.bill --tenant acme --period 2999-09 {key}")
    assert re.findall("another lane|use up", output) == [caution]
    _, output = await command("trigger a.bill --tenant globex --period 2999-09")
    assert re.findall("another lane|use up", output) == []


@pytest.mark.slow
@pytest.mark.parametrize(("typed", "flag", "runs"), [("n", [], 0), ("y", [], 1), ("n", ["-y"], 1)])
async def test_a_terminal_is_asked_first(typed, flag, runs, declare, billing, url, db):
    await declare(billing.job(cron=LAST_OF_MONTH))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{typed}\n".encode())
    words = ["trigger", "a.bill", "--period", "2999-09", "--database-url", url, *flag]
    argv = [sys.executable, "-m", "pgsched", *words]
    done = await asyncio.to_thread(
        subprocess.run, argv, stdin=terminal, capture_output=True, text=True, timeout=120
    )
    os.close(keyboard)
    os.close(terminal)
    assert ("Run it anyway?" in done.stderr) == (not flag)
    assert (done.returncode, db.value("select count(*) from pgsched._requests")) == (1 - runs, runs)


async def test_the_dashboard_warns_before_run_now(declare, billing, client, tenants, web):
    tenants("acme")
    await declare(billing.job(cron="* * * * * *", once_per="year", tenancy="per-tenant"))
    await client.schedule("a.bill", "<pro>", tenant_id="acme", cron=LAST_OF_MONTH)
    page = (await web.get("/jobs/a.bill/trigger")).text
    assert "would use up" in page and "&lt;pro&gt;" in page


async def test_the_dashboard_reopens_the_lane_of_a_run(start, billing, run, web, db):
    await start(billing.job())
    for tenant in ("acme", "globex"):
        await run(tenant_id=tenant, period="2025-09")
    page = f"/runs/{db.value('select min(id) from pgsched.runs')}"
    asked = await press(web, page, "Reopen 2025-09")
    assert (await web.post("/jobs/a.bill/reopen", data={"period": "2025-09"})).status_code == 400
    assert (await asked.confirm()).status_code == 303
    await eventually(lambda: db.value("select count(*) from pgsched.runs") == 3)
    assert billing.list("tenant_id", "period")[2] == ("acme", "2025-09")
    assert db.column("select times_reopened from pgsched.periods order by tenant_id") == [1, 0]


async def test_running_a_reopened_lane_with_no_tenant_bills_no_tenant_of_its_key(
    start, billing, client, run, command
):
    await start(billing.job())
    await client.schedule("a.bill", "pro", cron="0 0 1 1 *")
    await run("pro", scheduled_at=SEPTEMBER_30)
    await client.schedule("a.bill", "pro", tenant_id="joined-in-october", cron="0 0 1 1 *")
    status, _ = await command("reopen a.bill 2025-09 --everyone --run --wait")
    assert (status, billing.list("tenant_id")) == (0, [(None,), (None,)])
