"""A scheduler's business calendars: as they are declared, stored, and given to timings."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from typing import NamedTuple

from pgsched._calendar.business_days import Calendar, calendar_from_json, calendar_to_json
from pgsched._calendar.timing import Timing
from pgsched._calendar.timing_options import invalid, read_calendar_name
from pgsched._calendar.zones import TENANT
from pgsched._db.statements import Script, sql
from pgsched._planning.directory import Calendars, Target, unknown_calendar
from pgsched._planning.due import localised
from pgsched._values.errors import DeclarationError
from pgsched._values.quoting import quoted

MAX_CALENDARS = 250
YEARS_STORED = 10  # before this year, and after it
MONDAY_TO_FRIDAY = Calendar()  # for a tenant that names no calendar


def read_declared(given: object) -> Calendars:
    """What ``Scheduler(calendars=)`` takes, under the names that they are stored by."""
    calendars: dict[str, Calendar] = {}
    if given is not None and not isinstance(given, Mapping):
        raise _refusal(f'calendars takes {{"name": Calendar(...)}}, not a {type(given).__name__}.')
    for key, calendar in (given or {}).items():
        name = read_calendar_name(key, "calendars")
        if not isinstance(calendar, Calendar):
            raise _refusal(
                f"calendars has a {type(calendar).__name__} under {quoted(key)}. "
                "Put holidays in Calendar(holidays=...)."
            )
        if name == TENANT:
            raise _refusal('no calendar can be named "tenant", which means each tenant\'s own.')
        if name in calendars:
            raise _refusal(f"calendars has {quoted(name)} twice: letter case does not count.")
        calendars[name] = calendar
    if len(calendars) > MAX_CALENDARS:
        raise _refusal(f"calendars takes at most {MAX_CALENDARS}, not {len(calendars):,}.")
    return calendars


def _refusal(message: str) -> DeclarationError:
    return DeclarationError(f"Scheduler: {message}", field="calendars")


def bound(timing: Timing, calendars: Calendars) -> Timing:
    """A timing with the days of the calendar that it names. "tenant" waits for ``for_target``."""
    if timing.calendar is None or (timing.calendar == TENANT and calendars):
        return timing
    if timing.calendar not in calendars:
        raise invalid("calendar", f"unknown {unknown_calendar(timing.calendar, calendars)}")
    return timing.with_calendar(calendars[timing.calendar])


def checked(timing: Timing, calendars: Calendars) -> Timing:
    """As ``bound``, and refuses a timing that its calendar leaves no instant."""
    timing = bound(timing, calendars)
    if timing.working_days is not None:
        timing.check_fires()
    return timing


def for_target(timing: Timing, target: Target, calendars: Calendars) -> Timing:
    """A timing from ``bound``, in a target's zone and calendar."""
    if timing.calendar == TENANT:
        timing = timing.with_calendar(calendars.get(target.calendar, MONDAY_TO_FRIDAY))
    return localised(timing, target.zone)


def possible_calendars(declared: Calendars) -> tuple[Calendar, ...]:
    """Every calendar that a tenant may have."""
    return MONDAY_TO_FRIDAY, *declared.values()


class _Stored(Mapping[str, Calendar]):
    """Reads each calendar when it is first asked for."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts

    def __getitem__(self, name: str) -> Calendar:
        return calendar_from_json(self._texts[name])

    def __contains__(self, name: object) -> bool:
        return name in self._texts

    def __iter__(self) -> Iterator[str]:
        return iter(self._texts)

    def __len__(self) -> int:
        return len(self._texts)


Versions = Mapping[str | None, Calendars]


def read_versions(versions: Iterable[str | None]) -> Script[Versions]:
    """The calendars of each version. None, for a scheduler that declares none, costs no query."""
    wanted = set(versions)
    texts: defaultdict[str | None, dict[str, str]] = defaultdict(dict)
    if stored := list(filter(None, wanted)):
        for row in (yield sql("calendars/read_calendars")(versions=stored)):
            texts[row["version"]][row["name"]] = row["days"]
    return {version: _Stored(texts[version]) for version in wanted}


def read_version(version: str | None) -> Script[Calendars]:
    return (yield from read_versions([version]))[version]


class Version(NamedTuple):
    """The stored form of a scheduler's calendars, for some years."""

    id: str
    years: range


def years_around(year: int) -> range:
    return range(year - YEARS_STORED, year + YEARS_STORED + 1)


def find_version(calendars: Calendars, year: int) -> Script[Version]:
    """The stored version that says what these calendars say, or else a new one.

    So the same code keeps its version from year to year, and a restart is not a deploy.
    """
    texts = cache(partial(_texts, calendars))
    for row in (yield sql("calendars/find_versions")(names=sorted(calendars))):
        years = range(row["first_year"], row["last_year"] + 1)
        if row["days"] == texts(years):
            return Version(row["version"], years)
    years = years_around(year)
    content = repr((sorted(calendars), texts(years)))
    return Version(hashlib.sha256(content.encode()).hexdigest()[:24], years)


def store(calendars: Calendars, version: Version, year: int) -> Script[Version]:
    """Store a version, with at least the years around this one."""
    wanted = years_around(year)
    years = range(min(version.years.start, wanted.start), max(version.years.stop, wanted.stop))
    yield sql("calendars/store_calendars")(
        version=version.id,
        first_year=years[0],
        last_year=years[-1],
        names=sorted(calendars),
        days=_texts(calendars, years),
    )
    return Version(version.id, years)


def _texts(calendars: Calendars, years: range) -> list[str]:
    return [calendar_to_json(calendars[name], years) for name in sorted(calendars)]
