"""``password=``: a function of the user's that gives the password for each new connection."""

import asyncio
import inspect
import re
import threading
import time
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import Future

from pgsched._db.failures import UNREACHABLE
from pgsched._values.errors import ConfigurationError, DatabaseError, PgschedError

PasswordFunction = Callable[[], str | Awaitable[str]]

_PATIENCE = 10.0
# Seconds before each look for a newer password. A database and a store of secrets never change
# at quite the same moment.
_PAUSES = (0.0, 0.25, 0.75)


def read_function(given: PasswordFunction | None) -> PasswordFunction | None:
    if given is not None and not callable(given):
        raise ConfigurationError(
            f"password= takes a function that gives the password, not a {type(given).__name__}. "
            "Pass the function without calling it, or put a fixed password in the URL."
        )
    return given


def ask_sync(function: PasswordFunction, refused: str | None = None) -> str:
    """The password. If it is the one just ``refused``, wait a moment for a newer one."""
    try:
        return _on_a_thread(function, refused).result(_PATIENCE)
    except TimeoutError:
        raise _no_answer() from None


async def ask(function: PasswordFunction, refused: str | None = None) -> str:
    """As ``ask_sync``."""
    try:
        async with asyncio.timeout(_PATIENCE):
            return await asyncio.wrap_future(_on_a_thread(function, refused))
    except TimeoutError:
        raise _no_answer() from None


def _on_a_thread(function: PasswordFunction, refused: str | None) -> Future[str]:
    """So that a function which hangs holds up neither an event loop nor the process's exit."""
    answer: Future[str] = Future()
    answer.set_running_or_notify_cancel()

    def work() -> None:
        try:
            for pause in _PAUSES:
                time.sleep(pause)
                if (password := _call(function)) != refused:
                    break
            answer.set_result(password)
        except PgschedError as error:
            answer.set_exception(error)

    threading.Thread(target=work, name="pgsched password", daemon=True).start()
    return answer


def _call(function: PasswordFunction) -> str:
    try:
        password = function()
        if inspect.isawaitable(password):
            password = asyncio.run(_awaited(password))
    except BaseException as error:
        frame = traceback.extract_tb(error.__traceback__, limit=2)[-1]
        failure = f"{type(error).__name__} ({frame.filename}, line {frame.lineno})"
    else:
        return _checked(password)
    # Raised out here, so that it has no link to the function's own error.
    raise DatabaseError(
        f"The password function raised {failure}. Its message is left out, as it may hold a "
        "secret. Call the function yourself to see it.",
        code=UNREACHABLE,  # the store of secrets may be back in a moment
    )


async def _awaited(password: Awaitable[str]) -> str:
    return await password


def _checked(password: object) -> str:
    if not isinstance(password, str):
        raise DatabaseError(
            f"The password function gave a {type(password).__name__}. It must return a str."
        )
    if re.search("[\0\ud800-\udfff]", password):
        raise DatabaseError("The password function gave a NUL, or bytes that are not UTF-8.")
    return password.rstrip("\r\n")  # as it is when read from a file


def _no_answer() -> DatabaseError:
    return DatabaseError(
        f"The password function gave no answer in {_PATIENCE:.0f} s.", code=UNREACHABLE
    )
