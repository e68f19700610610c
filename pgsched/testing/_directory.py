"""The tenants that a test gives, as the targets of a job."""

import re
from collections.abc import Iterable

from pgsched._calendar.zones import TENANT
from pgsched._model.job import Job
from pgsched._model.records import Tenant, TenantDirectory
from pgsched._planning.directory import Calendars, Target, pick, read_tenants_with_calendars, spell
from pgsched._values.mentions import Mentions

Tenants = Iterable[Tenant | str] | TenantDirectory

# sql/directory/list_tenants.sql holds the same rule for the database.
_MAX_ID_BYTES, _BAD_ID_SHOWN = 512, 100
_BAD_ID = (
    f"A tenant id must be text of 1 to {_MAX_ID_BYTES} bytes that the database's encoding can hold."
)


async def targets_of(
    job: Job,
    tenants: Tenants,
    tenant_id: str | None = None,
    calendars: Calendars | None = None,
    timed_by: Job | None = None,
) -> list[Target]:
    """One target for each lane of the job, or only that of one tenant.

    With ``calendars``, a job that follows its tenants' calendars gets each one's. ``timed_by`` is
    the job whose instants a follower takes, and so its zone and calendar.
    """
    timed_by = timed_by or job
    if job.tenancy == "global":
        return [Target(tenant_id, None, timed_by.time_zone)]
    spellings = await _spellings(tenants)
    if timed_by._timing is None or timed_by._timing.calendar != TENANT:
        calendars = None
    ids = [tenant_id] if tenant_id else spellings
    return list(map(_checked, pick(spellings, ids, timed_by.time_zone, calendars)))


async def is_listed(tenants: Tenants, tenant_id: str) -> bool:
    return tenant_id in await _spellings(tenants)


async def longer_ids(tenants: Tenants, tenant_id: str) -> list[str]:
    pattern = re.compile(Mentions(tenant_id).word_pattern)
    return [each for each in await _spellings(tenants) if pattern.search(each)]


async def _spellings(tenants: Tenants) -> dict[str, str]:
    if isinstance(tenants, Iterable):
        given = [each if isinstance(each, Tenant) else Tenant(each) for each in tenants]
        rows = [(tenant.id, tenant.time_zone, tenant.calendar) for tenant in given]
    else:
        rows = await read_tenants_with_calendars(tenants)
    return {"" if id is None else str(id): spell(zone, name) for id, zone, name in rows}


def _checked(target: Target) -> Target:
    id = target.tenant or ""
    if 1 <= len(id.encode(errors="replace")) <= _MAX_ID_BYTES:
        return target
    return target._replace(tenant=id[:_BAD_ID_SHOWN] or None, problem=_BAD_ID)
