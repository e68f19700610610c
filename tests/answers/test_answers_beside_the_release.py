"""Released workers and commands go on working beside skipped and deferred runs."""

import pytest

from pgsched import Defer, Job, Skip
from support import eventually

OLD_APP = """
import os, psycopg
from pgsched import Scheduler
scheduler = Scheduler(poll_interval=0.1)

@scheduler.job("vendor.sync")
def sync(execution):
    with psycopg.connect(os.environ["PGSCHED_DATABASE_URL"]) as db:
        execution.complete_sync(on=db)
    return "old"
"""


@pytest.mark.slow
async def test_a_released_worker_finishes_a_deferred_run_and_its_success_is_remembered(
    released, start, client, finished, runs_of, url, db, tmp_path
):
    async def handler(execution):
        if "skip" in execution.args:
            raise Skip("a holiday")
        if "defer" in execution.args:
            raise Defer("1h", "rate limited")
        return execution.last_success.result

    job = Job("vendor.sync", handler, remember=True)
    new = await start(job)
    await runs_of(skip=True)
    request = await client.trigger("vendor.sync", args={"defer": True})
    await eventually(lambda: db.value("select waits_for from pgsched.occurrences") == "deferral")
    await new.stop()
    history = released.cli(url, "runs", "vendor.sync").stdout
    assert "a holiday" in history
    assert "rate limited" in history
    assert "vendor.sync" in released.cli(url, "jobs").stdout

    (tmp_path / "old.py").write_text(OLD_APP)
    old = released.start(url, "worker", "old.py")
    db.execute("update pgsched._occurrences set run_at = now()")
    assert [run.outcome for run in (await finished(request)).runs] == ["deferred", "succeeded"]
    old.kill_group()

    await start(job)
    db.execute("delete from pgsched.runs")
    assert (await runs_of())[0].result == "old"
