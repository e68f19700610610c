"""Time zones, read from the tzdata package so that workers on unlike systems agree."""

import re
from datetime import timedelta, tzinfo
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

from pgsched._values.errors import DeclarationError
from pgsched._values.quoting import quoted
from pgsched._values.spelling import correction
from pgsched._values.warnings import warn

TENANT = "tenant"


@cache
def all_zones() -> tuple[str, ...]:
    return tuple(sorted(files("tzdata").joinpath("zones").read_text("utf-8").split()))


@cache
def _by_lower_name() -> dict[str, str]:
    return {name.lower(): name for name in all_zones()}


def _folded(name: str) -> str:
    return "/".join("_".join(part.split()) for part in name.lower().split("/"))


def canonical_zone(name: str) -> str | None:
    """The IANA spelling of a name given in any letter case, or None if there is no such zone."""
    return _by_lower_name().get(_folded(name))


def require_zone(name: object) -> str:
    """The IANA spelling of a name or of a zone object, or TENANT."""
    text = _name_of(name) if isinstance(name, tzinfo) else name if isinstance(name, str) else ""
    if known := TENANT if _folded(text) == TENANT else canonical_zone(text):
        return known
    raise DeclarationError(
        f"unknown time zone {quoted(name)}.{zone_hint(text)}",
        code="INVALID_JOB_SCHEDULE",
        field="time_zone",
    )


def _name_of(zone: tzinfo) -> str:
    """The name of a zone object of zoneinfo, pytz, dateutil or datetime. Empty if it has none."""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    if file := re.fullmatch(r"tzfile\('(?:.*/zoneinfo/)?(.*)'\)", repr(zone)):
        return file[1]
    offset = zone.utcoffset(None)  # only a zone that never changes has an answer
    if offset is None or offset % timedelta(hours=1):
        return ""
    if not offset:
        return "UTC"
    warn(
        "FIXED_OFFSET",
        f"time_zone {quoted(zone)} is a fixed offset, so it does not follow summer time. "
        "To follow the clocks of a place, give its IANA name.",
    )
    return f"Etc/GMT{-offset // timedelta(hours=1):+}"  # these names have the opposite sign


def windows_zone(name: str) -> str | None:
    """The IANA zone for a name of Outlook's, such as "W. Europe Standard Time"."""
    from tzlocal.windows_tz import win_tz  # a long table, which few programs need

    found = (zone for known, zone in win_tz.items() if known.lower() == name.lower())
    return canonical_zone(next(found, ""))


def zone_hint(name: str) -> str:
    """Only places are suggested: the zone spelled most like "CEST" is seven hours from it."""
    places = [zone for zone in all_zones() if "/" in zone and not zone.startswith("Etc/")]
    cities = [zone for zone in places if zone.lower().endswith(f"/{_folded(name)}")]
    if cities:
        return f' Did you mean "{cities[0]}"?'
    hint = correction(name[:100], places) if "/" in name else ""
    return hint or ' Use an IANA name, such as "Europe/Paris".'


@cache
def zone_info(name: str) -> ZoneInfo:
    """A zone's rules. TENANT, with no tenant at hand, is UTC."""
    key = require_zone(name)
    key = "UTC" if key == TENANT else key
    with files("tzdata").joinpath(f"zoneinfo/{key}").open("rb") as source:
        return ZoneInfo.from_file(source, key=key)
