"""A released worker never doubles a period, loses one, or runs one under an old key."""

import pytest

from pgsched import SyncClient
from support import wait_for

pytestmark = pytest.mark.slow

APP = """
from pgsched import Scheduler
scheduler = Scheduler(poll_interval=0.1, lease=5)
scheduler.job("a.tick", every="200ms")(lambda: None)

@scheduler.job("a.bill", once_per="month", **{options})
def bill(execution):
    assert execution.args.get("fail") != "{name}"
    return ["{name}", execution.idempotency_key]
"""
ERROR = "select error from pgsched.job_status where job = 'a.bill'"
BILLS = """select tenant_id, period, result ->> 0 as by, result ->> 1 as key,
               to_char(scheduled_at at time zone time_zone, 'YYYY-MM') as month
           from pgsched.runs where job = 'a.bill' and outcome = 'succeeded' order by id"""


@pytest.fixture
def deploy(released, current, url, tmp_path):
    def deploy(name, **options):
        (tmp_path / f"{name}.py").write_text(APP.format(name=name, options=options))
        process = (released if name == "old" else current).start(url, "worker", f"{name}.py")
        wait_for(lambda: " is running " in process.output, 90)
        return process

    return deploy


@pytest.fixture
def client(url):
    with SyncClient(url) as client:
        yield client


def finish(client, request):
    wait_for(lambda: client.get(request).state == "finished", 60)
    return [each.outcome for each in client.get(request).runs]


def let_workers_look(db):
    ticks = "select count(*) from pgsched.runs where job = 'a.tick'"
    enough = db.value(ticks) + 4
    wait_for(lambda: db.value(ticks) >= enough)


def test_a_reopened_period_and_a_trigger_for_one_wait_for_a_new_worker(
    deploy, released, client, url, db
):
    deploy("old")
    finish(client, client.trigger("a.bill", tenant_id="acme"))
    (first,) = db.rows(BILLS)
    assert client.reopen("a.bill", first["period"], tenant_id="acme") == 1
    waiting = [
        client.trigger("a.bill", tenant_id="acme"),
        client.trigger("a.bill", tenant_id="globex", period="2025-09"),
    ]
    assert finish(client, client.trigger("a.bill", tenant_id="initech")) == ["succeeded"]
    let_workers_look(db)
    assert [client.get(request).state for request in waiting] == ["pending"] * 2
    assert "needs a newer pgsched" in db.value(ERROR)

    deploy("new")
    assert [finish(client, request) for request in waiting] == [["succeeded"]] * 2
    again, other = sorted(db.rows(BILLS)[2:], key=lambda row: row["tenant_id"])
    assert (again["by"], again["period"]) == ("new", first["period"])
    assert again["key"] != first["key"]
    # The new worker plans it at an instant within its period, so either worker may run it.
    assert (other["period"], other["month"]) == ("2025-09", "2025-09")
    assert db.value(ERROR) is None


def test_a_released_worker_does_not_bill_a_tenant_under_a_second_key(
    deploy, released, client, url, db
):
    deploy("old")
    finish(client, client.trigger("a.bill", "basic", tenant_id="acme"))
    deploy("new", once_per_scope="tenant")
    requests = [client.trigger("a.bill", f"key-{n}", tenant_id="acme") for n in range(10)]
    assert [finish(client, request) for request in requests] == [["skipped-done"]] * 10
    by_hand = released.cli(url, "run", "old.py", "a.bill", "--tenant", "acme")
    assert by_hand.returncode and "needs a newer pgsched" in by_hand.stderr
    assert len(db.rows(BILLS)) == 1


def test_a_rerun_for_another_period_waits_for_a_new_worker(deploy, client, db):
    began, new = db.value("select now()"), deploy("new")
    failing = client.trigger("a.bill", period="2999-01", args={"fail": "new"})
    assert finish(client, failing) == ["failed"]
    new.signal(15)
    new.wait()
    deploy("old")
    request = client.rerun("a.bill", began).id
    let_workers_look(db)
    assert client.get(request).state == "pending"
    assert "needs a newer pgsched" in db.value(ERROR)


def test_a_backfill_of_a_stored_rule_waits_for_a_new_worker(deploy, client, db):
    deploy("old")
    client.schedule("a.bill", "rule", rrule="FREQ=YEARLY", starts_at="2025-01-01T00:00Z")
    request = db.value("select pgsched.backfill('a.bill', '2025-01-01Z', '2025-02-01Z')")
    let_workers_look(db)
    assert client.get(request).state == "pending"
    deploy("new")
    assert finish(client, request) == ["succeeded"]
