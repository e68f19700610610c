"""Making jobs known to the database before any worker has started."""

from collections.abc import Sequence

from pgsched._db.schema import check_schema
from pgsched._db.statements import Script, sql
from pgsched._model.job import Job
from pgsched._model.names import PreviousNames
from pgsched._model.policy import Definition
from pgsched._model.settings import Settings
from pgsched._planning.calendars import find_version, store
from pgsched._planning.directory import Calendars, Directory, describe_directory
from pgsched._planning.names import read_names, settle_names


def declare(
    jobs: Sequence[Job],
    settings: Settings,
    directory: Directory,
    calendars: Calendars,
    previous_names: PreviousNames,
) -> Script[None]:
    """It leaves alone each job that a worker has defined, and starts no declared schedule."""
    yield from check_schema()
    known = yield from read_names(previous_names)
    names = known.with_declared(previous_names)
    if names != known:  # only then does it hold up workers that are starting
        yield sql("membership/lock_definitions")()
        names = yield from settle_names(previous_names)
    jobs = [names.stored(job) for job in jobs]
    version = None
    if calendars:
        (clock,) = yield sql("connection/read_clock")()
        year = clock["now"].year
        version = (yield from store(calendars, (yield from find_version(calendars, year)), year)).id
    described = describe_directory(directory)
    for job in sorted(jobs, key=lambda job: job.name):  # two callers take their locks in one order
        given = {
            "job": job.name,
            "definition": Definition.of(job, settings, described, version).json,
        }
        yield sql("membership/introduce_job")(**given)
        yield sql("membership/reintroduce_job")(**given)
