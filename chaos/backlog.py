"""One large fan-out after another, for two workers of its own, so that faults meet a drain."""

from contextlib import AbstractContextManager

from chaos.mix import DRAINED
from chaos.rig import Rig

# The next is asked for when nine tenths of the last have run.
_TRIGGER = f"""
    with asked as (
        insert into drains (at)
        select coalesce(max(at) + '1 min', '2020-01-01Z') from drains
        having not exists (select from pgsched._pages where job = '{DRAINED}')
            and not exists (
                select from pgsched._requests where job = '{DRAINED}' and done_at is null)
            and not exists (select from pgsched._occurrences where job = '{DRAINED}' offset %s)
        returning at)
    select pgsched.trigger('{DRAINED}', scheduled_at => at) from asked"""


def kept_up(rig: Rig) -> AbstractContextManager[None]:
    tenth = rig.setup.backlog // 10
    rig.cluster.value(_TRIGGER, tenth)  # however short the storm is
    return rig.cluster.repeating(lambda connection: connection.execute(_TRIGGER, (tenth,)), 0.5)
