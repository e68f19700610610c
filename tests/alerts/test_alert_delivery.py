"""Alerts reach their receiver once and in order, and outlive one that is slow or down."""

import asyncio
import json
import logging
import time

import pytest
from opentelemetry import context

from pgsched import DeclarationError, Job, Scheduler, Webhook
from pgsched._alerting import http
from support import eventually, free_port

JOB = "billing.charge"
slow = pytest.mark.slow


async def fails_unless_repaired(execution):
    if execution.origin != "rerun":
        raise ConnectionError("declined")


async def nothing():
    pass


@pytest.fixture
def failing(start, client):
    """Starts workers whose job has failed."""

    async def failing(workers=1, **options):
        jobs = Job(JOB, fails_unless_repaired), Job("app.other", nothing)
        started = [await start(*jobs, **options) for _ in range(workers)]
        await client.trigger(JOB)
        return started[0]

    return failing


def statuses(messages):
    return [(message["id"], message["status"]) for message in messages]


@slow
async def test_three_workers_send_one_opening_and_one_resolution(failing, receiver, client, db):
    await failing(3, on_alert=Webhook(receiver.url))
    (opened,) = await receiver.has(1)
    assert db.rows("select id, job, kind, text from pgsched.alerts") == [
        {name: opened[name] for name in ("id", "job", "kind", "text")}
    ]
    await client.dismiss(JOB)
    await eventually(
        lambda: db.value("select delivered and resolved_at is not null from pgsched.alerts")
    )
    assert statuses(receiver.taken) == [(opened["id"], "open"), (opened["id"], "resolved")]
    assert receiver.taken[1]["text"].endswith("as some or all of it was dismissed.")


@slow
@pytest.mark.parametrize("end", ["disabled", "forgotten", "paused"])
async def test_an_alert_that_ends_with_no_repair_does_not_say_resolved(
    declare, start, receiver, client, end
):
    await declare(Job(JOB, nothing))
    await start(late_after="100ms", on_alert=Webhook(receiver.url))
    await receiver.has(1)
    if end == "disabled":
        await declare(Job(JOB, nothing, enabled=False))
    else:
        await (client.forget if end == "forgotten" else client.pause)(JOB)
    _, closed = await receiver.has(2)
    assert closed["text"].startswith(f"Closed: the no-worker alert of {JOB}")
    assert closed["text"].endswith(f"{end}.")


@slow
async def test_a_receiver_that_was_down_hears_the_opening_first(
    failing, receiver, client, db, shell
):
    receiver.usual = 500, {}
    await failing(on_alert=Webhook(receiver.url))
    await eventually(
        lambda: db.column("select 1 from pgsched.alerts where delivery_error is not null")
    )
    await client.dismiss(JOB)
    await eventually(lambda: db.value("select resolved_at from pgsched.alerts"))
    listed = await asyncio.to_thread(shell, "pgsched alerts")
    assert "Not delivered yet. The receiver answered 500." in listed
    receiver.usual = 200, {}
    assert [status for _, status in statuses(await receiver.has(2))] == ["open", "resolved"]
    await eventually(
        lambda: db.value("select delivered and delivery_error is null from pgsched.alerts")
    )


@slow
async def test_every_worker_keeps_to_retry_after(failing, receiver):
    receiver.answers = [(429, {"Retry-After": "3"})]
    await failing(2, on_alert=Webhook(receiver.url))
    await receiver.has(1)
    (refused_at, _), (taken_at, _) = receiver.calls
    assert taken_at - refused_at >= 3


@slow
async def test_a_receiver_that_hangs_holds_up_no_run_and_no_stop(
    failing, start, receiver, client, finished
):
    receiver.answering.clear()
    scheduler = await failing(on_alert=Webhook(receiver.url), pool_size=1)
    await eventually(lambda: receiver.calls)
    assert (await finished(await client.trigger("app.other"))).succeeded == 1
    await scheduler.stop()
    assert time.monotonic() - receiver.calls[0][0] < http.TIMEOUT

    heard = []
    await start(Job(JOB, fails_unless_repaired), on_alert=heard.append)
    assert (await eventually(lambda: heard, 20))[0].kind == "failing"


@slow
async def test_one_receivers_failure_repeats_nothing_to_another(
    failing, receiver, db, monkeypatch, caplog
):
    tries = []

    async def pager(alert):
        tries.append(alert.id)
        if len(tries) < 2:
            raise ConnectionError("no answer from https://pager.example/key-s3cr3t")

    monkeypatch.setenv("PGSCHED_ALERT_URL", receiver.url)
    await failing(on_alert=pager)
    await eventually(lambda: db.column("select 1 from pgsched.alerts where delivered"))
    assert (len(receiver.taken), tries) == (1, [receiver.taken[0]["id"]] * 2)
    assert "on_alert raised ConnectionError" in caplog.text and "s3cr3t" not in caplog.text


@slow
async def test_many_jobs_that_fail_at_once_share_a_message(start, receiver, db):
    jobs = [Job(f"app.job{n}", fails_unless_repaired) for n in range(60)]
    await start(*jobs)
    db.execute("select pgsched.trigger(job) from pgsched.job_status")
    await eventually(lambda: db.value("select count(*) from pgsched.failing") == 60)
    assert db.value("select count(*) from pgsched._alerts") == 0  # there is no receiver yet
    await start(on_alert=Webhook(receiver.url))
    (message,) = await receiver.has(1)
    assert message["text"].startswith("Alerts of many jobs: 60 opened, and 0 resolved.")
    assert {alert["job"] for alert in message["alerts"]} == {job.name for job in jobs}


@slow
async def test_the_address_reaches_no_log_error_or_table(failing, receiver, db, caplog):
    caplog.set_level(logging.DEBUG)
    nobody = f"http://127.0.0.1:{free_port()}/{receiver.secret}"
    scheduler = await failing(on_alert=Webhook(nobody), heartbeat_url=nobody)
    (error,) = await eventually(
        lambda: db.column(
            "select delivery_error from pgsched.alerts where delivery_error is not null"
        )
    )
    assert error == "The receiver gave no answer: ConnectionRefusedError."
    assert "Calling heartbeat_url: The receiver gave no answer" in caplog.text
    stored = db.column(
        "select a::text from pgsched._alerts a union select t::text from pgsched._alert_turns t"
    )
    assert receiver.secret not in f"{caplog.text} {stored} {scheduler._settings} {scheduler._hooks}"


def test_a_call_is_kept_out_of_traces_and_sends_its_login_in_a_header(receiver, monkeypatch):
    suppressed, real = [], http._request

    def watched(*args):
        suppressed.append(context.get_value(context._SUPPRESS_INSTRUMENTATION_KEY))
        return real(*args)

    monkeypatch.setattr(http, "_request", watched)
    http.call(receiver.url.replace("//", "//bot:p%40ss@"))
    assert (suppressed, receiver.calls[0][1]["Authorization"]) == ([True], "Basic Ym90OnBAc3M=")


@pytest.mark.parametrize(
    ("status", "headers", "wait"),
    [
        (302, {"Location": "/sign-in"}, 0),
        (429, {"Retry-After": "1.5"}, 1.5),
        (503, {"Retry-After": "Fri, 31 Dec 2100 23:59:59 GMT"}, 3600),
        (429, {"Retry-After": "nan"}, 0),
        (429, {"Retry-After": "at 12:00"}, 0),
    ],
)
def test_only_a_2xx_is_a_delivery(receiver, status, headers, wait):
    receiver.answers = [(status, headers)]
    with pytest.raises(http.NotDelivered, match=str(status)) as caught:
        http.call(receiver.url, b"{}")
    assert (caught.value.retry_after, caught.value.__context__) == (wait, None)
    assert len(receiver.calls) == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda: Webhook("hooks.example.com/s3cr3t"),
        lambda: Webhook('"https://hooks.example.com/s3cr3t"'),
        lambda: Webhook("https://hooks.example.com:s3cr3t/"),
        lambda: Webhook("file:///s3cr3t"),
        lambda: Webhook(None),
        lambda: Scheduler(on_alert="https://hooks.example.com/s3cr3t"),
        lambda: Scheduler(heartbeat_url="s3cr3t"),
        lambda: Scheduler(dashboard_url="https://example.com/?token=s3cr3t"),
    ],
)
def test_a_wrong_address_is_refused_and_not_shown(make):
    with pytest.raises(DeclarationError) as caught:
        make()
    assert "s3cr3t" not in str(caught.value)


@slow
async def test_workers_share_one_heartbeat_which_stops_when_planning_does(
    start, receiver, db, monkeypatch
):
    monkeypatch.setattr("pgsched._worker.alerting._HEARTBEAT_POLL", 0.1)
    monkeypatch.setenv("PGSCHED_HEARTBEAT_URL", f" {receiver.url}\n")
    workers = [await start(Job(JOB, nothing, every="200ms")) for _ in range(2)]

    async def some_instants_pass():
        runs = "select count(*) from pgsched.runs"
        before = db.value(runs)
        await eventually(lambda: db.value(runs) > before + 3)

    await receiver.has(1)
    await some_instants_pass()
    assert len(receiver.calls) == 1

    db.execute("alter function pgsched._peek_v2 rename to gone")
    await eventually(lambda: all("Planning" in str(w.health().problems) for w in workers))
    await asyncio.to_thread(db.execute, "update pgsched._alert_turns set until = now()")
    await eventually(lambda: db.value("select now() > until + '1.5s' from pgsched._alert_turns"))
    assert len(receiver.calls) == 1
    db.execute("alter function pgsched.gone rename to _peek_v2")
    await receiver.has(2)


@slow
async def test_an_old_alert_is_deleted_and_an_erased_tenant_leaves_a_new_one(
    start, client, db, tenants
):
    tenants("acme")
    await start(Job(JOB, fails_unless_repaired, tenancy="per-tenant"), on_alert=lambda alert: None)
    await client.trigger(JOB)
    await eventually(lambda: db.column("select 1 from pgsched.alerts where text ~ 'acme'"))
    db.execute("delete from pgsched.tenants")
    await client.erase_tenant("acme")
    await eventually(lambda: db.value("select resolved_at is not null from pgsched.alerts"))
    await eventually(
        lambda: "acme" not in json.dumps(db.column("select a::text from pgsched._alerts a"))
    )
    # In a thread: the worker, which shares this event loop, may have the row locked.
    age = "update pgsched._alerts set resolved_at = now() - interval '31 days'"
    await asyncio.to_thread(db.execute, age)
    await eventually(lambda: db.value("select count(*) from pgsched.alerts") == 0)
