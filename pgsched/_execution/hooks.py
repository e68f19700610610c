"""The application's ``on_run`` and ``on_error``, which cannot lose a run."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pgsched._execution.calling import Around
from pgsched._execution.pacing import Pacer
from pgsched._model.records import JobRun
from pgsched._values.errors import DeclarationError
from pgsched._values.text import storable

HOOKS = ("around_run", "on_run", "on_error", "on_alert")
HOOK_TIMEOUT = 30.0

logger = logging.getLogger("pgsched")


@dataclass
class Called:
    """How the hooks for one run went."""

    timed_out: bool = False
    blocked_for: float = 0.0  # seconds in which the event loop could do nothing else


@dataclass(frozen=True)
class Hooks:
    around_run: Sequence[Around] = ()
    on_run: Sequence[Callable[[JobRun], Any]] = ()
    on_error: Sequence[Callable[[BaseException, JobRun], Any]] = ()
    on_alert: Sequence[Callable[[Any], Any]] = ()  # called from pgsched._alerting

    @staticmethod
    def of(**given: Any) -> "Hooks":
        """Each may be one function, a list of them, or None."""
        lists = {}
        for name, value in given.items():
            lists[name] = tuple(value or ()) if isinstance(value, Sequence | None) else (value,)
            if not all(map(callable, lists[name])):
                # What is given for on_alert may be a secret address.
                ending = (
                    ". For a URL, give Webhook(url)" if name == "on_alert" else f", not {value!r}"
                )
                raise DeclarationError(
                    f"Scheduler: {name} takes a function or a list of functions{ending}.",
                    field=name,
                )
        return Hooks(**lists)

    async def announce(
        self, run: JobRun, exception: BaseException | None, pacer: Pacer | None = None
    ) -> Called:
        """Call each hook in turn. What one raises is logged."""
        on_error = () if exception is None else self.on_error
        called = Called()
        calls = [partial(_call, "on_error", hook, (exception, run), called) for hook in on_error]
        calls += [partial(_call, "on_run", hook, (run,), called) for hook in self.on_run]
        for call in calls:
            if pacer is None:
                await call()
            else:
                called.blocked_for += await pacer.run(run.job, call)
        return called


async def _call(name: str, hook: Callable[..., Any], args: tuple[Any, ...], called: Called) -> None:
    limit = None
    try:
        answer = hook(*args)
        if inspect.isawaitable(answer):
            async with asyncio.timeout(HOOK_TIMEOUT) as limit:
                await answer
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if (task := asyncio.current_task()) is not None and task.cancelling():
            raise  # the worker cancelled it
        if limit is not None and limit.expired():
            called.timed_out = True
        text = storable(f"{type(error).__name__}: {error}", 500)
        logger.error("%s raised %s. The run of %s is recorded.", name, text, args[-1].job)
