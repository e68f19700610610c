"""What any ``JobScheduler`` must do, as tests for pytest to collect. They need no plugin.

class TestMine(JobSchedulerContract):
    def make_scheduler(self, tenants):
        return MyScheduler(tenants)
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from datetime import timedelta
from typing import Any, Unpack

from pgsched import Job, JobExecution, JobScheduler, PgschedError, current_execution
from pgsched._model.handler import Handler
from pgsched._model.job import JobOptions

__all__ = ["JobSchedulerContract"]

_NAME = "contract.job"
_TENANTS = ("a", "b", "c")


def _test(body: Callable[[Any], Awaitable[None]]) -> Callable[["JobSchedulerContract"], None]:
    async def with_cleanup(self: "JobSchedulerContract") -> None:
        async with AsyncExitStack() as self._cleanup:
            await body(self)

    return lambda self: asyncio.run(with_cleanup(self))


@contextmanager
def _refused(code: str) -> Iterator[None]:
    try:
        yield
    except PgschedError as error:
        assert error.code == code, f"expected {code}, got {error.code}"
    else:
        raise AssertionError(f"expected {code}")


class JobSchedulerContract:
    _cleanup: AsyncExitStack

    def make_scheduler(self, tenants: Sequence[str]) -> JobScheduler:
        """A scheduler that has not started, with no jobs or history, and with these tenants."""
        raise NotImplementedError

    async def let_time_pass(self, scheduler: Any, seconds: float) -> None:
        """Override this for a scheduler whose clock must be moved."""
        await asyncio.sleep(seconds)

    def _with(self, handler: Handler, **options: Unpack[JobOptions]) -> JobScheduler:
        scheduler = self.make_scheduler(_TENANTS)
        self._cleanup.push_async_callback(scheduler.stop)
        scheduler.register(Job(_NAME, handler, **options))
        return scheduler

    async def _until(self, scheduler: JobScheduler, condition: Callable[[], object]) -> None:
        for _ in range(600):
            if condition():
                return
            await self.let_time_pass(scheduler, 0.05)
        raise AssertionError("it did not happen within 30 s")

    @_test
    async def test_a_name_is_registered_once(self) -> None:
        scheduler = self._with(lambda: None)
        with _refused("DUPLICATE_JOB"):
            scheduler.register(Job(_NAME, lambda: None))

    @_test
    async def test_run_now_refuses_an_unknown_job(self) -> None:
        with _refused("UNKNOWN_JOB"):
            await self._with(lambda: None).run_now("contract.other")

    @_test
    async def test_run_now_needs_no_start_and_runs_a_disabled_job(self) -> None:
        run = await self._with(lambda: {"sent": 3}, every="1h", enabled=False).run_now(_NAME)
        assert (run.job, run.outcome, run.origin) == (_NAME, "succeeded", "manual"), run
        assert (run.attempt, run.result) == (1, {"sent": 3}), run
        assert run.scheduled_at.utcoffset() == timedelta(0)

    @_test
    async def test_run_now_returns_a_failure_instead_of_raising(self) -> None:
        run = await self._with(lambda: 1 / 0).run_now(_NAME)
        assert (run.outcome, run.error_code) == ("failed", "UNEXPECTED_ERROR"), run
        assert "division by zero" in (run.error or "")

    @_test
    async def test_run_now_is_skipped_while_the_lane_is_busy(self) -> None:
        async def handler() -> str:
            return (await scheduler.run_now(_NAME)).outcome

        scheduler = self._with(handler)
        assert (await scheduler.run_now(_NAME)).result == "skipped-overlap"

    @_test
    async def test_a_timeout_aborts_the_signal_and_fails_the_run(self) -> None:
        async def handler(execution: JobExecution) -> None:
            aborted.append(await execution.signal.wait())

        aborted: list[bool] = []
        run = await self._with(handler, timeout="50ms").run_now(_NAME)
        assert (run.outcome, run.error_code, aborted) == ("failed", "JOB_TIMEOUT", [True]), run

    @_test
    async def test_one_tenants_failure_stops_no_other(self) -> None:
        scheduler = self._with(lambda e: 1 / (e.tenant_id != "b"), tenancy="per-tenant")
        run = await scheduler.run_now(_NAME)
        outcomes = {part.tenant_id: part.outcome for part in run.tenant_runs}
        assert outcomes == {"a": "succeeded", "b": "failed", "c": "succeeded"}, outcomes
        assert run.outcome == "failed"
        assert (await scheduler.run_now(_NAME, tenant_id="c")).tenant_id == "c"
        assert (await scheduler.run_now(_NAME, tenant_id="z")).error_code == "INVALID_TENANT"

    @_test
    async def test_a_plain_handler_runs_in_a_thread_within_its_scope(self) -> None:
        def handler(execution: JobExecution) -> list[Any]:
            return [
                threading.get_ident() != ours,
                current_execution() is execution,
                execution.actor,
            ]

        ours, scheduler = threading.get_ident(), self._with(handler)
        first, second = await scheduler.run_now(_NAME), await scheduler.run_now(_NAME)
        assert first.result == [True, True, f"system:{_NAME}"], first
        assert first.correlation_id != second.correlation_id
        assert current_execution() is None

    @_test
    async def test_each_instant_runs_once_however_often_it_is_started(self) -> None:
        seen: list[JobExecution] = []
        scheduler = self._with(seen.append, every="250ms", tenancy="per-tenant", missed="run-all")
        await scheduler.start()
        await scheduler.start()
        await self._until(scheduler, lambda: sum(e.tenant_id == "a" for e in seen) >= 3)
        await scheduler.stop()
        await scheduler.stop()
        assert len({(e.tenant_id, e.scheduled_at) for e in seen}) == len(seen)
        assert all(e.scheduled_at.microsecond % 250_000 == 0 for e in seen)
        assert all(e.started_at >= e.scheduled_at for e in seen)
        before = len(seen)
        await self.let_time_pass(scheduler, 0.6)
        assert len(seen) == before, "it ran after stop()"

    @_test
    async def test_a_failing_job_stays_scheduled(self) -> None:
        def handler() -> None:
            calls.append(1)
            raise RuntimeError("every time")

        calls: list[int] = []
        scheduler = self._with(handler, every="100ms")
        await scheduler.start()
        await self._until(scheduler, lambda: len(calls) >= 3)

    @_test
    async def test_stop_waits_for_the_run_in_flight(self) -> None:
        async def handler(execution: JobExecution) -> None:
            events.append("began")
            while not execution.draining:
                await asyncio.sleep(0.01)
            events.append("aborted" if execution.signal.aborted else "ended")

        events: list[str] = []
        scheduler = self._with(handler, every="100ms")
        await scheduler.start()
        await self._until(scheduler, lambda: events)
        await scheduler.stop()
        assert events[:2] == ["began", "ended"], events

    @_test
    async def test_describe_shows_the_schedule_and_the_last_outcome(self) -> None:
        scheduler = self._with(lambda: None, cron="0 7 1 1 *", time_zone="Europe/Paris")
        (before,) = await scheduler.describe()
        assert (before.job, before.enabled, before.last_outcome) == (_NAME, True, None), before
        assert "0 7 1 1 *" in (before.schedule or "")
        await scheduler.start()
        run = await scheduler.run_now(_NAME)
        (after,) = await scheduler.describe()
        assert (after.last_outcome, after.last_success_at) == ("succeeded", run.finished_at), after
        assert after.next_run_at is not None and after.next_run_at.hour == 6, after
