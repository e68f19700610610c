import asyncio
import threading
from contextvars import ContextVar
from datetime import timedelta

import pytest

from pgsched import BackgroundService, DeclarationError, Job, current_execution


async def nothing():
    pass


def in_a_loop_of_its_own(call):
    return asyncio.to_thread(lambda: asyncio.run(call()))


@pytest.mark.parametrize("with_loop", [False, True], ids=["plain thread", "another loop"])
async def test_a_job_registered_from_another_thread_is_scheduled(either, with_loop):
    def register():
        scheduler.register(Job("a.late", nothing, every="100ms"))

    async def register_and_leave():
        register()

    async with either.make() as scheduler:
        await (
            in_a_loop_of_its_own(register_and_leave) if with_loop else asyncio.to_thread(register)
        )
        await either.until(lambda: "succeeded" in either.outcomes("a.late"))


async def test_a_service_that_a_plain_handler_registers_starts_outside_that_run(either):
    request, seen = ContextVar("request", default=None), []

    class Late(BackgroundService):
        schedule = timedelta(hours=1)

        async def start(self):
            seen.append((current_execution(), request.get(), threading.get_ident()))

        async def run(self):
            pass

    def register():
        request.set("secret")
        scheduler.register(Late)

    async with either.make(Job("a.register", register)) as scheduler:
        assert (await scheduler.run_now("a.register")).outcome == "succeeded"
        await either.until(lambda: seen)
    assert seen == [(None, None, threading.get_ident())]


async def test_jobs_that_threads_register_during_the_start_are_each_scheduled_once(either):
    scheduler, refused = either.make(), []

    def register():
        for number in range(15):
            try:
                scheduler.register(Job(f"a.job-{number}", nothing, at_startup=True))
            except DeclarationError as error:
                refused.append(error.code)

    await asyncio.gather(scheduler.start(), *(asyncio.to_thread(register) for _ in range(3)))
    await either.until(lambda: len(either.runs) >= 15)
    assert sorted(run.job for run in either.runs) == sorted(f"a.job-{n}" for n in range(15))
    assert refused == ["DUPLICATE_JOB"] * 30


async def test_run_now_describe_and_stop_work_from_another_threads_loop(either):
    async def calls():
        run = await scheduler.run_now("a.job")
        (status,) = await scheduler.describe()
        await scheduler.stop()
        return run.outcome, status.last_outcome, status.workers

    scheduler = either.make(Job("a.job", nothing))
    await scheduler.start()
    assert await in_a_loop_of_its_own(calls) == ("succeeded", "succeeded", 1)
    assert [status.workers for status in await scheduler.describe()] == [0]


async def test_a_plain_handler_can_call_run_now(either):
    def outer():
        return asyncio.run(scheduler.run_now("a.inner")).outcome

    scheduler = either.make(Job("a.outer", outer), Job("a.inner", nothing))
    assert (await scheduler.run_now("a.outer")).result == "succeeded"
