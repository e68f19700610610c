"""Jobs written as classes: ``@scheduled`` and ``BackgroundService``."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterator
from datetime import timedelta
from types import ModuleType
from typing import Any, TypeVar, Unpack

from pgsched._model.job import JOB_OPTIONS, Job, JobOptions, check_name, kebab
from pgsched._values.errors import DeclarationError

_Class = TypeVar("_Class", bound=type)
_PLAIN = (str, int, list, tuple, timedelta)


def scheduled(name: str, **options: Unpack[JobOptions]) -> Callable[[_Class], _Class]:
    """Mark a class whose ``run`` method is a job. Its constructor's arguments are injected."""
    checked = Job(name, _not_built, **options)

    def mark(cls: _Class) -> _Class:
        if not isinstance(cls, type) or not callable(getattr(cls, "run", None)):
            raise DeclarationError(
                f'Job "{name}": @scheduled goes on a class with a run method. '
                "For a function, use @scheduler.job."
            )
        cls._pgsched_job = checked  # type: ignore[attr-defined]
        return cls

    return mark


class BackgroundService:
    """A job with a life of its own: ``start()``, then ``run()`` at each instant, then ``stop()``.

    ``schedule`` is a cron expression or a timedelta. With none, the service runs once in each
    process. ``name`` and any job option may be class attributes. Each method may be a plain def.
    """

    @property
    def schedule(self) -> str | timedelta | None:
        return None

    def start(self) -> Any:
        return None

    def stop(self) -> Any:
        return None


def _not_built() -> None:
    raise NotImplementedError


def is_service(cls: type) -> bool:
    return issubclass(cls, BackgroundService) and "_pgsched_job" not in vars(cls)


def job_name(cls: type) -> str:
    if "_pgsched_job" in vars(cls):  # a subclass does not inherit the declaration
        marked: Job = vars(cls)["_pgsched_job"]
        return marked.name
    if not is_service(cls) or not callable(getattr(cls, "run", None)):
        raise DeclarationError(
            f"{cls.__name__} is not a job. Mark it with @scheduled(...), or make it a "
            "BackgroundService with a run method."
        )
    name: str = getattr(cls, "name", None) or f"services.{kebab(cls.__name__)}"
    check_name(name)
    return name


def declared_previous_names(declared: Job | type) -> object:
    """As they were written. They are known before a class is built."""
    job = declared if isinstance(declared, Job) else vars(declared).get("_pgsched_job")
    if job is not None:
        return job.previous_names
    given = getattr(declared, "previous_names", None)
    return given if _is_option("previous_names", given) else None


def outline(cls: type) -> Job:
    """The class's job as far as it can be known without an instance."""
    marked: Job | None = vars(cls).get("_pgsched_job")
    return marked or Job(job_name(cls), _not_built)


def job_of(instance: Any, has_calendars: bool) -> Job:
    cls = type(instance)
    if not is_service(cls):
        return Job(job_name(cls), instance.run, **outline(cls).options)
    schedule = instance.schedule
    options = {
        name: getattr(instance, name) for name in _option_names(cls, schedule, has_calendars)
    }
    if isinstance(schedule, timedelta):
        options["every"] = schedule
    elif schedule is not None:
        options["cron"] = schedule
    return Job(job_name(cls), instance.run, **options)


def _option_names(cls: type, schedule: object, has_calendars: bool) -> list[str]:
    """The attributes of a service that are job options.

    A service written before an option existed may use its name for something else. So such an
    option counts only as a plain value, and only where it could have a meaning.
    """
    added = JOB_OPTIONS[JOB_OPTIONS.index("rrule") :]
    names = {
        name
        for name in JOB_OPTIONS
        if hasattr(cls, name) and (name not in added or _is_option(name, getattr(cls, name)))
    }
    if schedule is not None or names & {"cron", "every"}:
        names.discard("rrule")
    if not (has_calendars and "calendar" in names):
        names -= {"calendar", "roll", "offset_business_days"}
    return [name for name in JOB_OPTIONS if name in names]


def _is_option(name: str, value: object) -> bool:
    return isinstance(value, type) if name == "args_type" else isinstance(value, _PLAIN)


def find_classes(package: str | ModuleType) -> Iterator[type]:
    """The public jobs and concrete services of a package, by module name and then as written."""
    root = importlib.import_module(package) if isinstance(package, str) else package
    for name, value in list(vars(root).items()):
        own = isinstance(value, type) and value.__module__ == root.__name__
        if not own or name.startswith("_") or name != value.__name__ or inspect.isabstract(value):
            continue
        if "_pgsched_job" in vars(value) or (is_service(value) and hasattr(value, "run")):
            yield value
    for module in sorted(info.name for info in pkgutil.iter_modules(getattr(root, "__path__", []))):
        if is_searched(module):
            yield from find_classes(f"{root.__name__}.{module}")


def is_searched(module: str) -> bool:
    """Importing the others would run a program, or need a test runner that production lacks."""
    return module not in ("__main__", "conftest", "tests") and not module.startswith("test_")
