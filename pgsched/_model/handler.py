"""How a handler is to be called, read from its signature when its job is declared."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from pgsched._values.errors import DeclarationError

Handler = Callable[..., Any]


class HandlerShape(NamedTuple):
    is_async: bool
    takes_execution: bool
    warnings: tuple[str, ...] = ()


def read_handler(handler: Handler) -> HandlerShape:
    if not callable(handler) or isinstance(handler, type):
        raise DeclarationError(
            f"the handler must be a function, not {handler!r}. Pass it without calling it; "
            "for a class, use @scheduled."
        )
    if inspect.isgeneratorfunction(handler) or inspect.isasyncgenfunction(handler):
        raise DeclarationError("the handler is a generator, so it would never run. Remove yield.")
    is_async = any(map(inspect.iscoroutinefunction, (handler, type(handler).__call__)))
    signature = inspect.signature(handler)
    takes_execution = _accepts(signature, None)
    if not takes_execution and not _accepts(signature):
        raise DeclarationError(
            f"the handler must take the execution or nothing, but takes {signature}."
        )
    return HandlerShape(is_async, takes_execution)


def _accepts(signature: inspect.Signature, *args: object) -> bool:
    try:
        signature.bind(*args)
    except TypeError:
        return False
    return True
