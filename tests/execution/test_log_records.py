import asyncio
import io
import json
import logging
import signal

import pytest

from pgsched import Job, JsonFormatter, current_execution
from support import wait_for

logger = logging.getLogger("shop.billing")


async def test_current_execution_is_found_in_tasks_and_threads(either):
    async def below():
        return current_execution()

    async def coroutine(execution):
        found = await asyncio.create_task(below()), await asyncio.to_thread(current_execution)
        return [each is execution for each in found]

    def plain(execution):
        return [current_execution() is execution, asyncio.run(below()) is execution]

    scheduler = either.make(Job("a.coroutine", coroutine), Job("a.plain", plain))
    for name in ("a.coroutine", "a.plain"):
        assert (await scheduler.run_now(name)).result == [True, True]
    assert current_execution() is None


async def test_the_applications_own_records_carry_the_runs_fields(either, caplog):
    scheduler = either.make(Job("billing.send", lambda: logger.warning("sending")))
    runs = [await scheduler.run_now("billing.send", tenant_id=id) for id in ("acme", "globex")]
    logger.warning("outside")
    *inside, outside = [record for record in caplog.records if record.name == logger.name]
    for name in ("job", "tenant_id", "scheduled_at", "correlation_id"):
        assert [getattr(record, name) for record in inside] == [getattr(r, name) for r in runs]
        assert not hasattr(outside, name)
    assert inside[0].actor == "system:billing.send"
    assert runs[0].correlation_id != runs[1].correlation_id


async def test_extra_may_name_one_of_the_runs_fields(either, caplog):
    job = Job("billing.send", lambda: logger.warning("sending", extra={"tenant_id": "mine"}))
    assert (await either.make(job).run_now("billing.send")).outcome == "succeeded"
    (record,) = [record for record in caplog.records if record.name == logger.name]
    assert (record.tenant_id, record.job) == ("mine", "billing.send")


async def test_a_run_started_by_a_run_leaves_the_outer_execution_alone(either):
    async def outer():
        inner = await scheduler.run_now("a.inner")
        return [inner.result, current_execution().job]

    scheduler = either.make(Job("a.outer", outer), Job("a.inner", lambda: current_execution().job))
    assert (await scheduler.run_now("a.outer")).result == ["a.inner", "a.outer"]


def circular():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize("value", [float("nan"), circular(), object(), {1, 2}], ids=type)
def test_any_extra_still_gives_one_line_of_strict_json(value):
    stream, own = io.StringIO(), logging.Logger("own")
    own.addHandler(handler := logging.StreamHandler(stream))
    handler.setFormatter(JsonFormatter())
    own.error("two\nlines", exc_info=ValueError("why"), extra={"value": value, "count": 3})
    (text,) = stream.getvalue().splitlines()
    line = json.loads(text, parse_constant=pytest.fail)
    assert (line["message"], line["level"], line["count"]) == ("two\nlines", "error", 3)
    assert (line["value"], line["exception"]) == (str(value), "ValueError: why")


def test_a_workers_json_log_has_the_runs_fields_from_threads_and_children(write, worker, db):
    write(
        "app.py",
        """
        import logging
        from pgsched import Job, Scheduler

        def speak():
            logging.getLogger("shop").info("hello", extra={"order": 7})

        scheduler = Scheduler()
        scheduler.register(Job("a.thread", speak, at_startup=True))
        scheduler.register(Job("a.child", speak, at_startup=True, isolation="process"))
        """,
    )
    process = worker("app.py", "--log-format", "json")
    wait_for(lambda: db.value("select count(*) = 2 from pgsched.runs"), 60)
    process.signal(signal.SIGTERM)
    assert process.wait() == 0
    lines = [json.loads(line) for line in process.output.splitlines()]
    own = {line["job"]: line for line in lines if line["logger"] == "shop"}
    for run in db.rows("select * from pgsched.runs"):
        line = own[run["job"]]
        assert (line["order"], line["correlation_id"]) == (7, str(run["correlation_id"]))
        assert line["scheduled_at"] == run["scheduled_at"].isoformat()
