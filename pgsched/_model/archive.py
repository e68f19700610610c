"""Reading the option archive=."""

import re

from pgsched._values.errors import DeclarationError
from pgsched._values.quoting import quoted
from pgsched._values.readers import is_none
from pgsched._values.text import storable

NO_ARCHIVE = ""
_IDENTIFIER = r'(?:"(?:[^"\0]|"")+"|[^\W\d][\w$]*)'


def read_archive(value: object) -> str | None:
    """A table's name as SQL spells it, or NO_ARCHIVE for "none". None changes nothing."""
    if value is None:
        return None
    if is_none(value):
        return NO_ARCHIVE
    if isinstance(value, str) and re.fullmatch(rf"\s*{_IDENTIFIER}(\.{_IDENTIFIER})?\s*", value):
        return value.strip()
    raise DeclarationError(
        'archive takes a table of this database, such as "analytics.job_runs", not '
        f"{storable(quoted(value), 200)}. Put double quotes round a name with spaces or hyphens.",
        field="archive",
    )
