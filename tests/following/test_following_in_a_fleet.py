"""Followers are neither early, doubled nor forgotten when workers die or are older."""

import pytest

from support import wait_for

pytestmark = pytest.mark.slow

IMPORT = """
import time
from pgsched import Scheduler
scheduler = Scheduler(poll_interval=0.1, lease=5)
EACH = {"tenancy": "per-tenant", "overlap": "allow", "missed": "run-all"}
scheduler.job("usage.import", every="1s", **EACH)(lambda: time.sleep(0.05))
"""
FOLLOWERS = """
scheduler.job("billing.bill", after="usage.import", **EACH)(lambda: None)
scheduler.job("billing.summary", after="billing.bill", overlap="allow")(lambda: None)
"""
SUMMARIES = (
    "select scheduled_at from pgsched.runs where job = 'billing.summary' and outcome = 'succeeded'"
)
TENANTS = 10


def after_more_summaries(db, count=2):
    wanted = len(db.column(SUMMARIES)) + count
    wait_for(lambda: len(db.column(SUMMARIES)) >= wanted, 120)


def assert_followed(db):
    """Every instant between the first summary and the pause has its whole chain, in order."""
    db.execute("select pgsched.pause('usage.import')")
    imports = """select distinct scheduled_at from pgsched.outcomes
                 where job = 'usage.import' and outcome in ('succeeded', 'unfinished')
                     and scheduled_at >= %s"""
    first = min(db.column(SUMMARIES))
    wait_for(lambda: sorted(db.column(imports, first)) == sorted(db.column(SUMMARIES)), 120)
    runs = db.rows(
        "select * from pgsched.runs where outcome = 'succeeded' and scheduled_at >= %s", first
    )
    by_lane = {(run["job"], run["scheduled_at"], run["tenant_id"]): run for run in runs}
    assert len(by_lane) == len(runs) == len(db.column(SUMMARIES)) * (2 * TENANTS + 1)
    for (job, at, tenant), run in by_lane.items():
        if job == "billing.bill":  # ids are in the order of recording, whatever workers' clocks say
            imported, summary = (
                by_lane["usage.import", at, tenant],
                by_lane["billing.summary", at, None],
            )
            assert imported["id"] < run["id"] < summary["id"]


def test_the_chain_holds_while_workers_are_killed(current, url, db, tmp_path, numbered_tenants):
    numbered_tenants(TENANTS)
    (tmp_path / "app.py").write_text(IMPORT + FOLLOWERS)
    workers = [current.start(url, "worker", "app.py") for _ in range(2)]
    for _ in range(2):
        after_more_summaries(db)
        workers.pop(0).signal(9)
        workers.append(current.start(url, "worker", "app.py"))
    after_more_summaries(db)
    assert_followed(db)


def test_a_released_worker_can_run_the_job_that_is_followed(
    released, current, url, db, tmp_path, numbered_tenants
):
    numbered_tenants(TENANTS)
    (tmp_path / "old.py").write_text(IMPORT)
    (tmp_path / "new.py").write_text(IMPORT + FOLLOWERS)
    old = released.start(url, "worker", "old.py")
    wait_for(lambda: " is running " in old.output, 90)
    current.start(url, "worker", "new.py", "--only", "billing.*")
    after_more_summaries(db, 3)
    assert_followed(db)
