"""When a failed occurrence is tried again."""

from dataclasses import dataclass
from datetime import timedelta

from pgsched._values.durations import Duration
from pgsched._values.errors import DeclarationError
from pgsched._values.readers import read_count, read_length

_Errors = tuple[type[BaseException], ...]


@dataclass(frozen=True, init=False)
class Retry:
    """Up to ``attempts`` tries in all. The wait doubles from ``backoff`` up to ``max_backoff``.

    Only exceptions in ``on`` are retried. A timeout counts as a ``TimeoutError``. An
    ``ExceptionGroup``, such as a ``TaskGroup`` raises, is retried if all that it holds would be.
    """

    attempts: int
    backoff: timedelta
    max_backoff: timedelta
    on: _Errors

    def __init__(
        self,
        attempts: int = 5,
        backoff: Duration = "10s",
        max_backoff: Duration = "10m",
        on: type[BaseException] | _Errors = (Exception,),
    ) -> None:
        errors = tuple(on) if isinstance(on, tuple | list | set) else (on,)
        if not all(isinstance(e, type) and issubclass(e, BaseException) for e in errors):
            raise DeclarationError(
                f"Retry(on=) takes exception classes, such as (OSError,), not {on!r}.",
                field="retry",
            )
        first = read_length(backoff, "backoff", least=0)
        object.__setattr__(self, "attempts", read_count(attempts, "attempts", most=10_000))
        object.__setattr__(self, "backoff", first)
        object.__setattr__(self, "max_backoff", read_length(max_backoff, "max_backoff", least=0))
        object.__setattr__(self, "on", errors)


def consists_of(error: BaseException | None, kinds: _Errors) -> bool:
    """Whether the error is of one of these kinds, or is a group of nothing but such errors."""
    if isinstance(error, kinds):
        return True
    return isinstance(error, BaseExceptionGroup) and all(
        consists_of(member, kinds) for member in error.exceptions
    )


def retry_delay(retry: Retry, failures: int) -> float | None:
    """Seconds to wait after that many failures, or None when no attempt is left."""
    if failures >= retry.attempts:
        return None
    doubled = retry.backoff.total_seconds() * 2.0 ** min(failures - 1, 60)
    return min(doubled, retry.max_backoff.total_seconds())
