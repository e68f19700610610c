"""The option ``after``: which job a job follows."""

from collections.abc import Mapping
from dataclasses import dataclass

from pgsched._values.errors import DeclarationError
from pgsched._values.readers import read_flag, refuse_unknown


@dataclass(frozen=True, init=False)
class After:
    """Start only when another job has finished its instant.

    If that job does not succeed, the follower is recorded as ``skipped-upstream``. With
    ``even_if_failed``, it starts however the other job has ended.
    """

    job: str
    even_if_failed: bool

    def __init__(self, job: str, *, even_if_failed: bool = False) -> None:
        name = job if isinstance(job, str) else getattr(job, "name", None)
        if isinstance(job, list | tuple | set) or "," in str(name):
            raise DeclarationError(
                f"after takes one job, not {job!r}. To wait for several, let them follow each "
                "other, and follow the last.",
                field="after",
            )
        if not isinstance(name, str) or not name.strip():
            raise DeclarationError(
                f'after takes the name of a job, such as "usage.import", not {job!r}.',
                field="after",
            )
        object.__setattr__(self, "job", name.strip())
        object.__setattr__(self, "even_if_failed", read_flag(even_if_failed, "even_if_failed"))


def read_after(value: object, field: str) -> After:
    """From an ``After``, a job's name, or a mapping of ``After``'s arguments."""
    if isinstance(value, After):
        return value
    if isinstance(value, Mapping):
        refuse_unknown(list(value), ("job", "even_if_failed"))
        return After(value.get("job", ""), even_if_failed=value.get("even_if_failed", False))
    return After(value)  # type: ignore[arg-type]
