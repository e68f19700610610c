"""Who asks for an action, and why, as the audit keeps them."""

from pgsched._values.errors import InvalidRequestError
from pgsched._values.text import storable

# In characters. The function _audit has the same limits.
LONGEST_ACTOR = 200
LONGEST_REASON = 2_000


def attribution(by: object, reason: object) -> dict[str, str | None]:
    """The arguments ``by`` and ``reason`` of a SQL call. A blank one counts as not given."""
    return {"by": _read(by, "by", LONGEST_ACTOR), "reason": _read(reason, "reason", LONGEST_REASON)}


def _read(value: object, field: str, longest: int) -> str | None:
    text = "" if value is None else str(value).strip()
    if len(text) > longest:
        raise InvalidRequestError(
            f"{field} has {len(text):,} characters, and the limit is {longest:,}. Shorten it."
        )
    return storable(text, longest) or None
