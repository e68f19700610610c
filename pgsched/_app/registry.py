"""The jobs that a scheduler knows, with its settings and the environment applied."""

import copy
import os
import threading
from collections.abc import Iterator, Mapping
from typing import Any

from pgsched._app.classes import job_name, job_of, outline
from pgsched._app.injection import Injector
from pgsched._model.following import Link
from pgsched._model.job import Job, overridden
from pgsched._model.settings import find_stale, job_overrides, job_variable
from pgsched._planning.calendars import checked
from pgsched._planning.directory import Calendars
from pgsched._values.errors import DeclarationError, UnknownJobError, suggestion
from pgsched._values.warnings import WarningLog


class Registry:
    def __init__(
        self, settings: Mapping[str, Mapping[str, Any]], injector: Injector, calendars: Calendars
    ) -> None:
        if not all(isinstance(options, Mapping) for options in settings.values()):
            raise DeclarationError(
                "Scheduler: settings maps job names to options: "
                '{"billing.export": {"enabled": False}}.',
                field="settings",
            )
        self.settings = settings
        self.injector = injector
        self.calendars = calendars
        # As given, in order. Any thread may add to it, so loop over a copy.
        self.declared: dict[str, Job | type] = {}
        self._adding = threading.Lock()
        self.instances: dict[str, Any] = {}
        self._jobs: dict[str, Job] = {}
        self._by_variable: dict[str, str] = {}
        self._warnings = WarningLog()

    def add(self, declared: Job | type) -> str:
        if not isinstance(declared, Job | type):
            raise DeclarationError(
                f"register takes Job(name, handler, ...) or a job's class, not {declared!r}."
            )
        name = declared.name if isinstance(declared, Job) else job_name(declared)
        variable = job_variable(name, "")
        with self._adding:
            if other := self._by_variable.get(variable):
                raise _duplicate(name, other, variable)
            if isinstance(declared, Job):
                self._jobs[name] = self._overridden(declared)
            self._by_variable[variable] = name
            self.declared[name] = declared
        return name

    def stale(self) -> Iterator[UnknownJobError]:
        return find_stale(self.declared, self.settings, os.environ)

    def refuse_stale(self) -> None:
        for error in self.stale():
            raise error

    def require(self, name: str) -> None:
        if name not in self.declared:
            raise UnknownJobError(
                f'No job is named "{name}".{suggestion(str(name), list(self.declared))}'
            )

    def job(self, name: str, own: Mapping[Any, Any]) -> Job:
        """The job, ready to run. A class is built the first time."""
        self.require(name)
        if name not in self._jobs:
            cls = self.declared[name]
            assert isinstance(cls, type)
            instance = self.injector.build(cls, name, own)
            self._jobs[name] = self._overridden(job_of(instance, bool(self.calendars)))
            self.instances[name] = instance
        self._warnings.report(*self._jobs[name]._warnings)
        return self._jobs[name]

    def outline(self, name: str) -> Job:
        """The job, without building anything. An unbuilt service's schedule is not known."""
        declared = self.declared[name]
        if name in self._jobs or isinstance(declared, Job):
            return self._jobs[name]
        job = outline(declared)
        return self._overridden(job) if "_pgsched_job" in vars(declared) else job

    def links(self) -> dict[str, Link]:
        """For checking chains of followers. A service that is not built may have any schedule."""
        links = {}
        for name, declared in list(self.declared.items()):
            job, is_known = (
                self.outline(name),
                name in self._jobs or "_pgsched_job" in vars(declared),
            )
            links[name] = Link(
                after=job.after.job if job.after else None,
                has_timing=job._timing is not None or not is_known,
                measured_from_end=job._timing is not None and job._timing.measured_from == "end",
                single_instance=job.single_instance,
            )
        return links

    def forget_instances(self) -> None:
        """Drop the built classes, which may hold something that the lifespan has just closed."""
        for name in self.instances:
            del self._jobs[name]
        self.instances.clear()
        self.injector.from_lifespan = {}

    def _overridden(self, job: Job) -> Job:
        job = overridden(job, self.settings.get(job.name, {}))
        overrides = job_overrides(job.name, os.environ)
        try:
            return self._with_calendar(overridden(job, overrides))
        except DeclarationError as error:
            if not overrides or (error.field == "calendar" and "calendar" not in overrides):
                raise
            option = error.field if error.field in overrides else next(iter(overrides))
            raise error.about(job_variable(job.name, option or "")) from None

    def _with_calendar(self, job: Job) -> Job:
        if job._timing is None or job._timing.calendar is None:
            return job
        try:
            timing = checked(job._timing, self.calendars)
        except DeclarationError as error:
            raise error.about(f'Job "{job.name}"') from None
        job = copy.copy(job)  # another scheduler may have the same job, with other calendars
        job._timing = timing
        return job


def _duplicate(name: str, other: str, variable: str) -> DeclarationError:
    clash = "is already declared" if other == name else f'and "{other}" both spell {variable}*'
    return DeclarationError(f'Job "{name}" {clash}. Rename one.', code="DUPLICATE_JOB")
