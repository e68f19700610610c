"""What the application does while the faults go on: it bills, erases tenants and mends a job.

Each step is one transaction, and the next is chosen from the database, so any may be cut off.
"""

from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import psycopg

from chaos.mix import BILLING, BROKEN, FIRST_LEAVER, MENDED
from chaos.rig import Rig

# Each day is asked for twice, at different hours.
_BILL_NEXT_DAY = f"""
    with asked as (
        insert into billing_triggers (at)
        select day + hour from unnest('{{1 h, 13 h}}'::interval[]) hour, (
            select date_trunc('day', coalesce(max(at), '2020-01-01Z') + '24 h', 'UTC') as day
            from billing_triggers
            having coalesce(max(asked_at) < now() - interval '15 s', true)) next
        where not exists (select from pgsched._occurrences where job = '{BILLING}')
        returning at)
    select pgsched.trigger('{BILLING}', scheduled_at => at) from asked"""
_NEXT_LEAVER = f"""
    insert into leavers (id) select coalesce(max(id) + 1, {FIRST_LEAVER}) from leavers
    having count(*) = count(request) and not exists (select from pgsched._erasures)
    returning id"""
# The first leaves as soon as it has a run. The others stay to be billed and archived.
_LEAVING = f"""
    select id from leavers l
    where request is null and (id = {FIRST_LEAVER} or joined_at < now() - interval '30 s')
        and exists (select from pgsched.runs where job = 'chaos.fan-out'
                    and scheduled_at > joined_at and tenant_id = l.id::text)"""
_ERASE = "update leavers set request = pgsched.erase_tenant(id::text) where id = %s"
_ALERTED = "select from pgsched.alerts where job = %s and kind = 'failing' and delivered"

HAS_DONE_EACH_THING = f"""
    select exists (select from billing_triggers) and exists (select from archive)
        and exists (select from leavers where request is not null)
        and exists (select from pgsched.alerts where job = '{BROKEN}' and kind = 'failing')
        and exists (select from pgsched.alerts
                    where job = '{MENDED}' and kind = 'failing' and resolved_at is not null)"""
HAS_NOTHING_UNDER_WAY = """
    select not exists (select from pgsched._requests where done_at is null)
        and not exists (select from pgsched.alerts where not delivered)"""


def going_on(rig: Rig) -> AbstractContextManager[None]:
    return rig.cluster.repeating(partial(_take_steps, rig), 0.5)


def _take_steps(rig: Rig, connection: "psycopg.Connection[Any]") -> None:
    connection.execute(_BILL_NEXT_DAY)
    if not rig.mended.exists() and connection.execute(_ALERTED, (MENDED,)).rowcount:
        rig.mended.touch()
    with connection.transaction():
        for (tenant,) in connection.execute(_NEXT_LEAVER).fetchall():
            connection.execute(f"insert into {rig.directory} values ('{tenant}')")
        for (tenant,) in connection.execute(_LEAVING).fetchall():
            connection.execute(f"delete from {rig.directory} where id = '{tenant}'")
            connection.execute(_ERASE, (tenant,))
