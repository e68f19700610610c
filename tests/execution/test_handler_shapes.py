"""A handler of any shape runs to its end, or is refused with the fix."""

import asyncio
import functools
import itertools
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Annotated, Optional

import pytest

from pgsched import DeclarationError, Job, JobExecution, Retry
from support import eventually


def passing_on(function):
    @functools.wraps(function)
    def wrapper(*args, **options):
        return function(*args, **options)

    return wrapper


def supplying(function):
    @functools.wraps(function)
    def wrapper(*args, **options):
        return function("session", *args, **options)

    return wrapper


def supplying_all(function):
    @functools.wraps(function)
    def wrapper():
        return function("session")

    return wrapper


def supplying_first(function):
    @functools.wraps(function)
    def wrapper(execution):
        return function("session", execution)

    return wrapper


def seen(*values):
    return ["execution" if isinstance(value, JobExecution) else value for value in values]


def annotated(force=False, run: JobExecution = None):
    return seen(force, run)


def annotated_as_text(force=False, run: "Annotated[Optional[JobExecution], 1]" = 0):  # noqa: UP045
    return seen(force, run)


def callback(then: Callable[[JobExecution], None] = 0):
    return seen(then)


class Purger:
    @passing_on
    def __call__(self, force=False):
        return seen(force)

    @passing_on
    def method(self, run):
        return seen(run)


# The handler, what it sees, and whether its declaration warns.
SHAPES = {
    "default": (lambda force=False: seen(force), [False], False),
    "default and None": (lambda force=False, limit=None: seen(force, limit), [False, None], False),
    "default and star": (lambda force=False, *more: seen(force, *more), [False], False),
    "decorated default": (passing_on(lambda force=False: seen(force)), [False], False),
    "cached": (functools.cache(lambda days=30: seen(days)), [30], False),
    "partial": (functools.partial(lambda a, force=False: seen(a, force), 1), [1, False], False),
    "partial by name": (functools.partial(lambda execution: [execution], execution=1), [1], False),
    "object": (Purger(), [False], False),
    "method": (Purger().method, ["execution"], False),
    "named": (lambda execution=0: seen(execution), ["execution"], False),
    "named later": (lambda a=1, execution=None: seen(a, execution), [1, "execution"], False),
    "keyword only": (lambda *, execution: seen(execution), ["execution"], False),
    "annotated": (annotated, [False, "execution"], False),
    "annotated as text": (annotated_as_text, [False, "execution"], False),
    "callback": (callback, [0], False),
    "None": (lambda context=None: seen(context), ["execution"], True),
    "star": (lambda *args: seen(*args), ["execution"], True),
    "supplied": (passing_on(supplying_all(lambda s: seen(s))), ["session"], False),
    "supplied first": (supplying_first(lambda s, e: seen(s, e)), ["session", "execution"], False),
    "supplied unseen": (supplying(lambda s, f=False: seen(s, f)), ["session", "execution"], True),
}


async def run_once(either, handler, **options):
    return await either.make(Job("a.b", handler), **options).run_now("a.b")


@pytest.mark.each_python
async def test_only_a_parameter_that_asks_for_the_execution_is_given_it(either):
    jobs = {name: Job(f"a.{n}", shape[0]) for n, (name, shape) in enumerate(SHAPES.items())}
    async with either.make(*jobs.values()) as scheduler:
        found = {
            name: ((await scheduler.run_now(job.name)).result, bool(job._shape.warnings))
            for name, job in jobs.items()
        }
    assert found == {name: shape[1:] for name, shape in SHAPES.items()}


async def test_a_decorator_that_supplies_the_argument_fails_with_the_fix(either):
    handler = supplying(lambda session: session)
    run = await run_once(either, handler)
    assert (run.outcome, "lambda: handler()" in run.error) == ("failed", True)
    assert (await run_once(either, lambda: handler())).result == "session"


async def test_an_unrelated_error_comes_with_no_advice(either):
    run = await run_once(either, passing_on(lambda run: 1 / 0))
    assert run.error == "ZeroDivisionError: division by zero"


@pytest.mark.slow
def test_a_celery_task_is_refused_with_the_fix():
    from celery import Celery

    @Celery(set_as_current=False).task(shared=False)
    def task(days=30):
        pass

    for handler in (
        task.delay,
        task.apply_async,
        task.s(1).delay,
        functools.partial(task.delay, 1),
    ):
        with pytest.raises(DeclarationError, match=r"lambda: task\."):
            Job("a.b", handler)
    assert not Job("a.b", task)._shape.takes_execution


def generator():
    yield


async def async_generator():
    yield


class Yielder:
    def __call__(self):
        yield


@pytest.mark.parametrize("handler", [generator, Yielder(), functools.partial(async_generator)])
def test_a_plain_generator_is_refused(handler):
    with pytest.raises(DeclarationError, match="Remove yield"):
        Job("a.b", handler)


async def test_a_hidden_generator_fails_unless_its_decorator_runs_it(either):
    async def from_a_coroutine():
        return generator()

    lazy = [passing_on(generator), passing_on(async_generator), from_a_coroutine]
    lazy += [contextmanager(generator), lambda: generator(), lambda: map(print, [1])]
    for handler in lazy:
        run = await run_once(either, handler)
        assert (run.outcome, "Remove yield" in run.error) == ("failed", True)
    consumed = functools.wraps(generator)(lambda: list(generator()))
    assert (await run_once(either, consumed)).result == [None]


async def test_work_that_a_handler_gives_back_unstarted_fails_with_the_fix(either):
    coroutine = asyncio.sleep(0)
    for handler, fix in [
        (lambda: itertools.starmap(print, [(1,)]), "loop over it"),
        (lambda: itertools.chain(generator()), "loop over it"),
        (lambda: zip(generator(), strict=True), "loop over it"),
        (lambda: generator, "Call it"),
        (lambda: functools.partial(print), "Call it"),
        (lambda: [1, coroutine], "Await them"),
        (lambda: {"sent": coroutine}, "Await them"),
    ]:
        run = await run_once(either, handler)
        assert (run.outcome, fix in run.error) == ("failed", True)
    coroutine.close()


async def test_a_run_ends_as_the_future_that_its_handler_gives(either):
    async def refuse():
        raise ValueError("no paper")

    async def task():
        return asyncio.create_task(refuse())

    async def gathered():
        return asyncio.gather(refuse())

    with ThreadPoolExecutor(1) as pool:
        for handler in (task, gathered, lambda: pool.submit(int, "no paper")):
            run = await run_once(either, handler)
            assert (run.outcome, "no paper" in run.error) == ("failed", True)
        assert (await run_once(either, lambda: pool.submit(int, "7"))).result == 7


def forgetting_to_await(function):
    async def wrapper():
        return function()

    return wrapper


def running_it(function):
    return functools.wraps(function)(lambda: asyncio.run(function()))


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize(
    "hide", [passing_on, lambda f: lambda: f(), forgetting_to_await, running_it]
)
async def test_a_hidden_coroutine_runs_inside_around_run(either, hide, fails):
    tenant, events = ContextVar("tenant", default=None), []

    @asynccontextmanager
    async def outer(execution):
        try:
            yield
        finally:
            events.append(("outer", tenant.get()))

    @contextmanager
    def inner(execution):
        token, thread = tenant.set("acme"), threading.get_ident()
        try:
            yield
        except ValueError:
            events.append("rolled back")
            raise
        finally:
            tenant.reset(token)
            events.append(("inner", thread == threading.get_ident()))

    async def handler():
        await asyncio.sleep(0)
        events.append(tenant.get())
        if fails:
            raise ValueError

    run = await run_once(either, hide(handler), around_run=[outer, inner])
    assert run.outcome == ("failed" if fails else "succeeded")
    assert events == ["acme", *["rolled back"] * fails, ("inner", True), ("outer", None)]


async def test_a_hidden_coroutine_is_cancelled_at_its_timeout_and_around_run_closes(start):
    closed = []

    @contextmanager
    def around(execution):
        try:
            yield
        finally:
            closed.append(True)

    job = Job("a.b", lambda: asyncio.sleep(600), timeout="100ms")
    scheduler = await start(job, around_run=around, abort_grace="50ms")
    assert (await scheduler.run_now("a.b")).error_code == "JOB_TIMEOUT"
    await eventually(lambda: closed)


@pytest.mark.parametrize("wrapped", [False, True])
async def test_exiting_with_zero_or_nothing_is_a_success(either, wrapped):
    committed = []

    @contextmanager
    def transaction(execution):
        yield
        committed.append(execution.job)

    async def leave(code):
        sys.exit(code)

    codes = {0: "succeeded", None: "succeeded", 1: "failed", "": "failed", "0": "failed"}
    cases = [(how, code) for how in (sys.exit, leave, passing_on(leave)) for code in codes]
    jobs = [Job(f"a.{n}", functools.partial(how, code)) for n, (how, code) in enumerate(cases)]
    async with either.make(*jobs, around_run=transaction if wrapped else None) as scheduler:
        outcomes = [(await scheduler.run_now(job.name)).outcome for job in jobs]
    assert outcomes == [codes[code] for _, code in cases]
    assert len(committed) == wrapped * outcomes.count("succeeded")


async def test_around_run_exiting_with_zero_is_no_success(either):
    run = await run_once(either, lambda: None, around_run=lambda execution: sys.exit(0))
    assert run.outcome == "failed"


async def test_a_group_is_retried_if_all_that_it_holds_would_be(either):
    async def fail(error):
        raise error

    def job(name, *errors):
        async def handler():
            async with asyncio.TaskGroup() as group:
                for error in errors:
                    group.create_task(fail(error))

        return Job(name, handler, every="200ms", retry=Retry(on=(ConnectionError,)))

    nested = ExceptionGroup("inner", [ConnectionResetError()])
    jobs = job("a.all", ConnectionError(), nested), job("a.some", ConnectionError(), KeyError())
    async with either.make(*jobs):
        await either.until(lambda: all("failed" in either.outcomes(each.name) for each in jobs))
    failed = {run.job: run.will_retry for run in either.runs if run.outcome == "failed"}
    assert failed == {"a.all": True, "a.some": False}
