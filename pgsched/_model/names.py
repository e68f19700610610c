"""Renames: which names belong to one job, and which of them it is stored under."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

from pgsched._model.job import Job
from pgsched._values.errors import DeclarationError

# Each job of an application, by its name in the code, with its previous_names.
PreviousNames = Mapping[str, Sequence[str]]

_NEARLY_THE_SAME = 0.9


@dataclass(frozen=True)
class Names:
    """The names that a database knows. A name belongs to one job for ever."""

    first: Mapping[str, str] = field(default_factory=dict)  # for every name of a renamed job
    current: Mapping[str, str] = field(default_factory=dict)  # of each job, by its first name
    vacant: frozenset[str] = frozenset()  # forgotten jobs that left nothing but history

    def first_name(self, name: str) -> str:
        return self.first.get(name, name)

    def stored(self, job: Job) -> Job:
        """The job as an engine runs it: under its first name, and after its upstream's."""
        name = self.first_name(job.name)
        upstream = job._upstream and self.first_name(job._upstream)
        if (name, upstream) != (job.name, job._upstream):
            job = copy.copy(job)  # another scheduler may have the same job, on another database
            job.name, job._upstream = name, upstream
        return job

    def with_declared(self, declared: PreviousNames) -> "Names":
        """With an application's renames. It refuses any that would mix up two jobs."""
        first = dict(self.first)
        for name, previous in declared.items():
            if previous:
                job = self._job_of(name, previous, declared)
                first |= dict.fromkeys([job, *previous, name], job)
        names = replace(self, first=first)
        seen: dict[str, str] = {}
        for name in declared:
            if (other := seen.setdefault(names.first_name(name), name)) != name:
                raise DeclarationError(
                    f'Job "{name}": this name and "{other}" belong to one job, which has been '
                    "renamed. A name cannot be used again: give the new job another.",
                    code="DUPLICATE_JOB",
                )
        return names

    def _job_of(self, name: str, previous: Sequence[str], declared: PreviousNames) -> str:
        """The first name of the job that all these names are to stand for."""
        given = [*previous, name]
        known = {self.first_name(n): n for n in given if n in self.first or n in self.current}
        if known.keys() <= self.vacant:
            unknown = [each for each in previous if self.first_name(each) not in known]
            self._refuse_misspelling(name, unknown, declared)
        if not known:
            return given[0]
        job, *others = [each for each in known if each not in self.vacant] or [next(iter(known))]
        if others:
            raise _merge(name, known[job], known[others[-1]])
        current = self.current.get(job, name)
        if self.first_name(name) != job and current not in given:
            raise _refusal(
                name,
                f'"{known[job]}" has already been renamed to "{current}", or rolled back to it. '
                "If this is the same job, "
                f'add "{current}" to previous_names. If not, remove "{known[job]}" from them.',
            )
        return job

    def _refuse_misspelling(
        self, name: str, previous: Sequence[str], declared: PreviousNames
    ) -> None:
        """The job would start afresh beside the one that was meant, and repeat its periods."""
        own = {self.first_name(n) for job, names in declared.items() for n in (job, *names)}
        others = [n for n in (*self.current, *self.first) if self.first_name(n) not in own]
        for typed in previous:
            for meant in get_close_matches(typed, others, n=1, cutoff=_NEARLY_THE_SAME):
                raise _refusal(
                    name,
                    f'previous_names has "{typed}", and no job has had that name. '
                    f'Did you mean "{meant}"? Correct or remove it.',
                )


def _merge(name: str, earlier: str, later: str) -> DeclarationError:
    return _refusal(
        name,
        f'previous_names would merge "{earlier}" and "{later}", which are two jobs, each with its '
        f'own schedules and periods. Nothing has changed. To keep both, remove "{earlier}" from '
        f'previous_names. To carry "{earlier}" on, declare it under a name that has never been '
        f'used, with previous_names=["{earlier}"], and then run: pgsched forget {later}',
    )


def _refusal(name: str, message: str) -> DeclarationError:
    return DeclarationError(f'Job "{name}": {message}', field="previous_names")
