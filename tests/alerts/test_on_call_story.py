"""From a failing fan-out to its repair, as the person on call goes through it."""

import re
import sys
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from support import wait_for

JOB = "billing.charge"
APP = """
    import logging

    @scheduler.job("billing.charge", cron="0 {hour} * * *", tenancy="per-tenant", missed="run-once")
    async def charge(execution):
        if not os.path.exists("certificate-renewed"):
            logging.getLogger("shop").warning("The gateway's certificate has expired")
            raise ConnectionError("handshake failed")
"""


@pytest.mark.slow
def test_an_alert_leads_to_the_logs_the_repair_and_the_audit(
    url, db, app, worker, spawn, receiver, shell, numbered_tenants, rewind, tmp_path
):
    numbered_tenants(2_000)
    argv = sys.executable, "-m", "pgsched", "dashboard", "--listen", "127.0.0.1:0"
    dashboard = spawn(*argv, env={"PGSCHED_DATABASE_URL": url})
    site = wait_for(lambda: re.search(r"(http://\S+)/\n", dashboard.output), 60)[1]
    env = {"PGSCHED_ALERT_URL": receiver.url, "PGSCHED_DASHBOARD_URL": site}
    source = APP.format(hour=(datetime.now(UTC).hour + 12) % 24)
    workers = [
        worker(app(source, "poll_interval=0.2, keep_logs='failed'"), env=env) for _ in range(2)
    ]
    wait_for(lambda: db.column("select 1 from pgsched.job_status where workers = 2"), 60)
    rewind(JOB, timedelta(days=1))  # last night's instant is now due

    (alert,) = wait_for(lambda: receiver.taken, 90)
    assert (alert["kind"], alert["lanes"]) == ("failing", 2_000)
    *_, command, link = alert["text"].split("\n")

    with httpx.Client(base_url=site, trust_env=False, timeout=60) as browser:
        page = browser.get(link).text
        assert "2,000" in page and "handshake failed" in page
        run = re.search(r'href="(/runs/\d+)"', page)[1]
        assert "certificate has expired" in browser.get(run).text

        (tmp_path / "certificate-renewed").touch()
        repair = f"{command.removeprefix('Run: ')} --wait --by dana --reason 'New certificate'"
        assert "2,000 succeeded, 0 failed" in shell(repair)
        wait_for(lambda: len(receiver.taken) > 1, 60)
        assert [(each["id"], each["status"]) for each in receiver.taken] == [
            (alert["id"], "open"),
            (alert["id"], "resolved"),
        ]
        activity = browser.get("/activity").text
        assert "dana" in activity and "New certificate" in activity

    audit = db.rows("select actor, reason from pgsched.audit where action = 'rerun'")
    assert audit == [{"actor": "dana", "reason": "New certificate"}]
    assert db.value("select state from pgsched.job_status") == "healthy"
    assert not any(receiver.secret in each.output for each in workers)
