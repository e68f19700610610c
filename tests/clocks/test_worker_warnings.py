"""A warning about one worker's own set-up."""

from pgsched import Job, Scheduler
from support import eventually


async def test_an_option_that_cannot_be_enforced_is_shown_while_that_worker_runs(url, db):
    scheduler = Scheduler(f"{url}?require_auth=scram-sha-256")
    scheduler.register(Job("t.job", lambda: None))
    warning = "select warning from pgsched.job_status"
    async with scheduler:
        assert "cannot enforce require_auth" in await eventually(lambda: db.value(warning))
        assert db.value("select state from pgsched.job_status") == "healthy"
    assert db.value(warning) is None
