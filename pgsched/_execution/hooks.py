"""The application's ``on_run`` and ``on_error``, which cannot lose a run."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pgsched._execution.calling import Around
from pgsched._model.records import JobRun
from pgsched._values.errors import DeclarationError
from pgsched._values.text import storable

HOOK_TIMEOUT = 30.0

logger = logging.getLogger("pgsched")


@dataclass(frozen=True)
class Hooks:
    around_run: Sequence[Around] = ()
    on_run: Sequence[Callable[[JobRun], Any]] = ()
    on_error: Sequence[Callable[[BaseException, JobRun], Any]] = ()

    @staticmethod
    def of(**given: Any) -> "Hooks":
        """Each may be one function, a list of them, or None."""
        lists = {}
        for name, value in given.items():
            lists[name] = tuple(value or ()) if isinstance(value, Sequence | None) else (value,)
            if not all(map(callable, lists[name])):
                raise DeclarationError(
                    f"Scheduler: {name} takes a function or a list of functions, not {value!r}.",
                    field=name,
                )
        return Hooks(**lists)

    async def announce(self, run: JobRun, exception: BaseException | None) -> bool:
        """False if a hook hung."""
        on_error = self.on_error if exception is not None else ()
        answered = [await _call("on_error", hook, exception, run) for hook in on_error]
        return all(answered + [await _call("on_run", hook, run) for hook in self.on_run])


async def _call(name: str, hook: Callable[..., Any], *args: Any) -> bool:
    limit = None
    try:
        answer = hook(*args)
        if inspect.isawaitable(answer):
            async with asyncio.timeout(HOOK_TIMEOUT) as limit:
                await answer
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if (task := asyncio.current_task()) is not None and task.cancelling():
            raise  # the worker's doing, not the hook's
        said = storable(f"{type(error).__name__}: {error}", 500)
        logger.error("%s raised %s. The run of %s is recorded.", name, said, args[-1].job)
    return limit is None or not limit.expired()
