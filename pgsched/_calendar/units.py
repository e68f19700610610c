"""The units in which the calendar counts, and the limits of its time line."""

from datetime import UTC, date, datetime, timedelta
from functools import cache

# The smallest step between two instants, in Python and in PostgreSQL alike.
TICK = timedelta(microseconds=1)
SECOND = timedelta(seconds=1)

# Requests and questions about the history stay between these two.
EARLIEST_INSTANT = datetime(1970, 1, 1, tzinfo=UTC)
LATEST_INSTANT = datetime(9000, 1, 1, tzinfo=UTC)
# As the end of a search, it means "no end".
END_OF_TIME = datetime.max.replace(tzinfo=UTC)

# Inside the calendar, a moment or a wall time is a whole number of seconds or microseconds since
# the Unix epoch, and a day is its ordinal, as in ``date.toordinal``.
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_WALL_EPOCH = EPOCH.replace(tzinfo=None)
EPOCH_DAY = EPOCH.toordinal()
LAST_DAY = date.max.toordinal()
DAY = 86_400
MICROSECONDS = 1_000_000
ZONE_MARGIN = 2  # days: no wall clock is this far from UTC

# The years 1 to 9999, less a margin so that every wall time fits in a datetime.
FIRST_SECOND = (1 - EPOCH_DAY + 3) * DAY
LAST_SECOND = (LAST_DAY + 1 - EPOCH_DAY - 3) * DAY


def to_microseconds(instant: datetime) -> int:
    return (instant - EPOCH) // TICK


def from_microseconds(microseconds: int) -> datetime:
    return EPOCH + timedelta(0, *divmod(microseconds, MICROSECONDS))


def wall_seconds(wall: datetime) -> int:
    """A naive datetime as whole seconds."""
    return (wall - _WALL_EPOCH) // SECOND


def wall_time(seconds: int) -> datetime:
    """The naive datetime that ``wall_seconds`` turned into seconds."""
    return _WALL_EPOCH + timedelta(0, seconds)


def day_of(wall: int) -> int:
    return EPOCH_DAY + wall // DAY


def midnight_of(day: int) -> int:
    return (day - EPOCH_DAY) * DAY


@cache
def days_of_year(year: int) -> range:
    return range(date(year, 1, 1).toordinal(), date(year, 12, 31).toordinal() + 1)
