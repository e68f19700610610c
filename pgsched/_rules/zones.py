"""Time zones, read from the tzdata package so that workers on unlike systems agree."""

from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

from pgsched._rules.errors import DeclarationError, suggestion
from pgsched._rules.quoting import quoted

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
    """The IANA spelling of a name, or TENANT."""
    hint = ""
    if isinstance(name, ZoneInfo):
        name = name.key
    if isinstance(name, str):
        if known := TENANT if _folded(name) == TENANT else canonical_zone(name):
            return known
        cities = [zone for zone in all_zones() if zone.lower().endswith(f"/{_folded(name)}")]
        hint = f' Did you mean "{cities[0]}"?' if cities else suggestion(name[:100], all_zones())
    hint = hint or ' Use an IANA name, such as "Europe/Paris".'
    raise DeclarationError(
        f"unknown time zone {quoted(name)}.{hint}", code="INVALID_JOB_SCHEDULE", field="time_zone"
    )


@cache
def zone_info(name: str) -> ZoneInfo:
    """A zone's rules. TENANT, with no tenant at hand, is UTC."""
    key = require_zone(name)
    key = "UTC" if key == TENANT else key
    with files("tzdata").joinpath(f"zoneinfo/{key}").open("rb") as source:
        return ZoneInfo.from_file(source, key=key)
