"""The jobs that a scheduler knows, with its settings and the environment applied."""

import copy
import os
import threading
from collections.abc import Iterator, Mapping
from typing import Any

from pgsched._app.classes import declared_previous_names, job_name, job_of, outline
from pgsched._app.injection import Injector
from pgsched._model.following import Link
from pgsched._model.job import Job, overridden, read_previous_names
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
        self.previous_names: dict[str, tuple[str, ...]] = {}  # of each; loop over a copy too
        self._owners: dict[str, str] = {}  # for each name and previous name, the job that has it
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
        previous = self._read_previous_names(name, declared)
        variables = {job_variable(each, ""): each for each in (name, *previous)}
        with self._adding:
            for variable, own in variables.items():
                if other := self._by_variable.get(variable):
                    raise _duplicate(name, own, self._owners[other], other)
            if isinstance(declared, Job):
                self._jobs[name] = self._overridden(declared, previous)
            self._by_variable |= variables
            self._owners |= dict.fromkeys((name, *previous), name)
            self.previous_names[name] = previous
            self.declared[name] = declared
        return name

    def stale(self) -> Iterator[UnknownJobError]:
        return find_stale(list(self._owners), self.settings, os.environ)

    def refuse_stale(self) -> None:
        for error in self.stale():
            raise error

    def require(self, name: str) -> str:
        """The name that a job is declared under, given that or a previous one."""
        if name not in self._owners:
            raise UnknownJobError(
                f'No job is named "{name}".{suggestion(str(name), list(self.declared))}'
            )
        return self._owners[name]

    def names_of(self, name: str) -> tuple[str, ...]:
        return (*self.previous_names[name], name)

    def job(self, name: str, own: Mapping[Any, Any]) -> Job:
        """The job, ready to run. A class is built the first time."""
        name = self.require(name)
        if name not in self._jobs:
            cls = self.declared[name]
            assert isinstance(cls, type)
            instance = self.injector.build(cls, name, own)
            job = job_of(instance, bool(self.calendars))
            self._jobs[name] = self._overridden(job, self.previous_names[name])
            self.instances[name] = instance
        self._warnings.report(*self._jobs[name]._warnings)
        return self._jobs[name]

    def outline(self, name: str) -> Job:
        """The job, without building anything. An unbuilt service's schedule is not known."""
        declared = self.declared[name]
        if name in self._jobs or isinstance(declared, Job):
            return self._jobs[name]
        job = outline(declared)
        if "_pgsched_job" in vars(declared):
            return self._overridden(job, self.previous_names[name])
        return job

    def links(self) -> dict[str, Link]:
        """For checking chains of followers. A service that is not built may have any schedule."""
        links = {}
        for name, declared in list(self.declared.items()):
            job, is_known = (
                self.outline(name),
                name in self._jobs or "_pgsched_job" in vars(declared),
            )
            links[name] = Link(
                after=self._owners.get(job.after.job, job.after.job) if job.after else None,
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

    def _read_previous_names(self, name: str, declared: Job | type) -> tuple[str, ...]:
        """Settings and the environment can give them only under the job's own name."""
        given = {**self.settings.get(name, {}), **job_overrides(name, os.environ)}
        try:
            written = given.get("previous_names", declared_previous_names(declared))
            return read_previous_names(written, name)
        except DeclarationError as error:
            raise error.about(f'Job "{name}"') from None

    def _overridden(self, job: Job, previous: tuple[str, ...]) -> Job:
        """The environment wins over settings. Within each, a later name wins over an earlier."""
        names = [*(name for name in previous if name != job.name), job.name]
        for name in names:
            job = overridden(job, self.settings.get(name, {}))
        for name in names:
            job = _with_environment(job, name)
        try:
            return self._with_calendar(job)
        except DeclarationError as error:
            for name in reversed(names):
                if "calendar" in job_overrides(name, os.environ):
                    raise error.about(job_variable(name, "calendar")) from None
            raise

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


def _with_environment(job: Job, name: str) -> Job:
    """The job with the variables of one of its names."""
    overrides = job_overrides(name, os.environ)
    try:
        return overridden(job, overrides)
    except DeclarationError as error:
        option = error.field if error.field in overrides else next(iter(overrides))
        raise error.about(job_variable(name, option or "")) from None


def _duplicate(job: str, name: str, other_job: str, other_name: str) -> DeclarationError:
    """Two jobs have one name, or two that spell alike. Either may be a previous name."""
    if name != other_name:
        subject = "" if name == job else f'had the name "{name}". That '
        clash = f'{subject}and "{other_name}" both spell {job_variable(name, "")}*. Rename one.'
    elif job == other_job:
        clash = "is already declared. Rename one."
    else:
        clash = (
            f'and "{other_job}" both claim the name "{name}". A name belongs to one job for ever, '
            "so give a new job a new name, or correct previous_names."
        )
    return DeclarationError(f'Job "{job}" {clash}', code="DUPLICATE_JOB")
