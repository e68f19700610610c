"""One-off fan-outs, stored as fast as the workers finish them, so that faults meet busy workers."""

import math
from contextlib import AbstractContextManager
from typing import Any

import psycopg

from chaos.mix import PAGED
from chaos.rig import Rig

# Each is noted, and the checker wants it run once for every tenant.
FAN_OUTS = """
    with noted as (
        insert into paged select gen_random_uuid() from generate_series(1, %s) returning key)
    select key, pgsched.schedule(%s, key, at => now() + interval '1 s') from noted"""
_AHEAD = """
    select (select count(*) from pgsched._occurrences where job = %(job)s) / %(tenants)s
        + (select count(*) from pgsched._schedules where job = %(job)s and next_due_at is not null)
        + (select count(distinct key) from pgsched._pages where job = %(job)s)"""


def kept_up(rig: Rig) -> AbstractContextManager[None]:
    setup = rig.setup
    wanted = math.ceil(setup.backlog / setup.tenants)

    def top_up(connection: "psycopg.Connection[Any]") -> None:
        ((ahead,),) = connection.execute(_AHEAD, {"job": PAGED, "tenants": setup.tenants})
        connection.execute(FAN_OUTS, (wanted - ahead, PAGED))

    return rig.cluster.repeating(top_up, 0.5)
