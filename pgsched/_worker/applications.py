"""Tells two applications that share a job's name from two versions of one application.

Nothing names an application, so it is known by all the jobs that its code declares and by their
handlers. A deploy changes little of that at once, and is soon over.
"""

import hashlib
import inspect
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from pgsched._model.job import Job
from pgsched._values.text import storable

# Workers that differ in a way that a deploy could explain get this long to finish it.
LONGEST_DEPLOY = 3_600.0
_LONGEST_NAME = 200


class HandlerId(NamedTuple):
    module: str
    name: str
    code: str  # a digest

    def __str__(self) -> str:
        return f"{self.module}.{self.name}"


Application = Mapping[str, HandlerId]


class Clash(NamedTuple):
    warning: str
    delay: float  # the seconds for which both must run before it is shown


def identify(declared: Job | type) -> HandlerId:
    """For a job, or for a job's class."""
    handler = declared.handler if isinstance(declared, Job) else declared
    while isinstance(handler, partial):
        handler = handler.func
    handler = inspect.unwrap(handler.__func__ if inspect.ismethod(handler) else handler)
    if not (inspect.isroutine(handler) or inspect.isclass(handler)):
        handler = type(handler)
    functions = vars(handler).values() if inspect.isclass(handler) else [handler]
    code = [(f.__code__.co_code, f.__code__.co_names) for f in functions if inspect.isfunction(f)]
    module, name = (str(getattr(handler, part, "")) for part in ("__module__", "__qualname__"))
    digest = hashlib.sha256(repr(code).encode()).hexdigest()[:12]
    return HandlerId(storable(module, _LONGEST_NAME), storable(name, _LONGEST_NAME), digest)


def find_clashes(one: Application, other: Application) -> dict[str, Clash]:
    """The names that the two share and should not. The order of the two does not matter."""
    shared = one.keys() & other.keys()
    mostly_unlike = 2 * len(shared) <= min(len(one), len(other))
    clashes = {}
    for job in shared:
        a, b = sorted((one[job], other[job]))
        moved, renamed, rewritten = a.module != b.module, a.name != b.name, a.code != b.code
        only_the_name_is_alike = len(shared) == 1 and moved and renamed and rewritten
        handlers = f"{a} and {b}" if moved or renamed else f"two versions of {a}"
        if only_the_name_is_alike or (mostly_unlike and (moved or renamed)):
            clashes[job] = Clash(_warning(handlers, "Rename one of the jobs."), 0)
        elif renamed or (rewritten and (moved or mostly_unlike)):
            fix = "Rename one of the jobs or, if this is a deploy, stop the old workers."
            clashes[job] = Clash(_warning(handlers, fix), LONGEST_DEPLOY)
    return clashes


def _warning(handlers: str, fix: str) -> str:
    return (
        f"Two different applications declare this job, with {handlers}. "
        f"Each run goes to only one of them. {fix}"
    )
