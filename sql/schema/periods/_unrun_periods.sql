-- The periods that were reopened, and have neither run again nor been dismissed. One is "late" after
-- its job's alert_after, or a day. Where a tenant's keys share their periods, any key may run it.
create or replace view pgsched._unrun_periods as
select p.job, p.key, p.tenant, p.period,
    p.reopened_at + coalesce(
        make_interval(secs => (j.definition #>> '{policy,alert_after}')::float8), interval '1 day')
        <= statement_timestamp() as late
from pgsched._periods p, lateral (
    select definition, once_per_tenant from pgsched._jobs where name = p.job offset 0) j
where p.is_open and p.reopened_at is not null and j.definition #>> '{policy,once_per}' is not null
    and (not j.once_per_tenant or p.tenant = '' or (
        select true from pgsched._periods
        where (job, tenant, period) = (p.job, p.tenant, p.period) and not is_open limit 1) is null);
