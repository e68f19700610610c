"""A scheduler's jobs under their first names, by which all that is kept in memory goes."""

from dataclasses import replace

from pgsched._app.registry import Registry
from pgsched._model.job import Job
from pgsched._model.names import Names
from pgsched.testing._memory import SharedState


class StoredJobs:
    """Each method takes any name that a job has had."""

    def __init__(self, registry: Registry, shared: SharedState) -> None:
        self._registry, self._shared = registry, shared
        self._in_code: dict[str, str] = {}  # the name in the code, by first name

    def stored(self, job: Job) -> Job:
        return self._names().stored(job)

    def outline(self, name: str) -> Job:
        first_name = self._names().first_name(name)
        in_code = self._in_code.get(first_name)
        return self.stored(self._registry.outline(in_code or self._registry.require(name)))

    def all_names(self) -> dict[str, list[str]]:
        """Of each job, by its first name."""
        renamed = self._names().first
        found = {job: [job] for job in self._in_code}
        for name, job in renamed.items():
            found.get(job, []).append(name)
        return found

    def _names(self) -> Names:
        if len(self._in_code) != len(self._registry.previous_names):
            declared = dict(self._registry.previous_names)
            names = self._shared.names.with_declared(declared)
            self._in_code = {names.first_name(name): name for name in declared}
            self._shared.names = replace(names, current={**names.current, **self._in_code})
        return self._shared.names
