"""A password that is changed while a worker runs."""

from urllib.parse import urlsplit

import pytest

from pgsched import Scheduler
from support import Database, eventually


@pytest.fixture
def change_password(postgres, worker_url):
    def change_password():
        role = urlsplit(worker_url).username
        with Database(postgres.url) as admin:
            admin.execute(f"alter role {role} password 'second-one'")
            admin.execute(
                "select pg_terminate_backend(pid) from pg_stat_activity where usename = %s", role
            )

    return change_password


@pytest.mark.slow
async def test_a_worker_that_cannot_log_in_asks_to_be_restarted(
    worker_url, change_password, caplog
):
    async with Scheduler(worker_url, lease=3) as scheduler:
        change_password()
        await eventually(lambda: not scheduler.health().alive)
        problems = " ".join(scheduler.health().problems)
    assert "password authentication failed" in problems
    assert "restart the worker" in problems
    assert "first-one" not in problems + caplog.text


@pytest.mark.parametrize("source", ["password file", "service file"])
async def test_a_new_password_is_read_from_its_file(
    worker_url, change_password, source, client, finished, tmp_path, monkeypatch
):
    given, file = urlsplit(worker_url), tmp_path / "secret"
    text = f"host=127.0.0.1 port={given.port} dbname={given.path[1:]} user={given.username}"
    if source == "password file":
        content, text = "*:*:*:*:{}\n", f"{text} passfile={file}"
    else:
        content, text = "[shop]\npassword={}\n", f"{text} service=shop"
        monkeypatch.setenv("PGSERVICEFILE", str(file))
    file.touch(0o600)
    file.write_text(content.format("first-one"))
    scheduler = Scheduler(text, poll_interval=0.1)
    scheduler.job("t.job")(lambda: None)
    async with scheduler:
        change_password()
        await eventually(lambda: "authentication failed" in str(scheduler.health().problems))
        file.write_text(content.format("second-one"))
        await finished(await client.trigger("t.job"))
        await eventually(lambda: scheduler.health().ok)
        assert scheduler.health().alive
