"""The buttons beside a released worker, with long lists, and from scripts."""

import pytest

from pgsched import Job
from support import eventually
from support.confirmations import open_confirmation

JOB = "billing.send"
PAGE = f"/jobs/{JOB}"
APP = f"""
import asyncio
from pgsched import Scheduler
scheduler = Scheduler(poll_interval=0.1)

@scheduler.job("{JOB}")
async def send(execution):
    if execution.tenant_id.startswith("slow"):
        await asyncio.Event().wait()
    assert execution.tenant_id == "sound"
"""


async def nothing():
    pass


@pytest.mark.slow
async def test_a_released_worker_does_no_more_than_a_button_said(
    released, current, url, tmp_path, client, finished, web, db
):
    def tenants(where, table="runs"):
        return db.column(f"select tenant_id from pgsched.{table} where {where} order by 1")

    (tmp_path / "app.py").write_text(APP)
    old = released.start(url, "worker", "app.py")
    await eventually(lambda: " is running " in old.output, 90)
    for tenant in ("a", "b", "slow-shown"):
        await client.trigger(JOB, tenant_id=tenant)
    await eventually(lambda: tenants("outcome = 'failed'") == ["a", "b"], 60)
    await eventually(lambda: tenants("state = 'running'", "occurrences") == ["slow-shown"], 60)

    cancel = await open_confirmation(web, f"{PAGE}/cancel")
    await client.trigger(JOB, tenant_id="slow-since")
    await eventually(lambda: len(tenants("state = 'running'", "occurrences")) == 2, 60)
    await cancel.confirm()
    await eventually(lambda: tenants("true", "occurrences") == ["slow-since"], 60)
    assert tenants("outcome = 'cancelled'") == ["slow-shown"]

    await (await open_confirmation(web, f"{PAGE}/rerun", tenant="a")).confirm()
    rerun = db.value("select id from pgsched._requests where kind = 'rerun'")
    await finished(await client.trigger(JOB, tenant_id="sound"))
    assert (await client.get(rerun)).state == "pending"
    assert "needs a newer pgsched" in db.value("select error from pgsched.job_status")
    current.start(url, "worker", "app.py")
    await finished(rerun)
    assert tenants("origin = 'rerun'") == ["a"]


@pytest.mark.slow
async def test_a_long_list_is_cancelled_in_five_steps(declare, web, db):
    await declare(Job(JOB, nothing))
    db.execute(
        """insert into pgsched._occurrences
            (job, key, tenant, scheduled_at, run_at, exclusive, state, origin, time_zone)
        select %s, '', 't' || n, now(), now(), true, 'pending', 'manual', 'UTC'
        from generate_series(1, 12500) n""",
        JOB,
    )
    await (await open_confirmation(web, f"{PAGE}/cancel")).confirm()
    for _ in range(4):
        db.execute("select pgsched._apply_stops()")
    assert db.column("select planned from pgsched._requests where done_at is not null") == [12500]


async def test_a_script_is_refused_where_its_filter_would_be_ignored(declare, web, db):
    await declare(Job(JOB, nothing, once_per="month"))
    for action, form in (
        ("dismiss?q=shop-5", {}),
        ("dismiss?missed=1", {}),
        ("trigger?period=2025-03", {}),
        ("hold?until=2h", {}),
        ("hold", {"tenant": "acme"}),
    ):
        assert (await web.post(f"{PAGE}/{action}", data=form)).status_code == 400
    assert not db.rows("select id from pgsched.audit where actor = 'dashboard'")
