-- How many more runs each limit of a job allows now. A null tenant stands for the whole job. A tenant
-- has a row only while it uses some of its limit. This is for reports: the claim counts under its locks.
create or replace view pgsched._limit_rooms as
select name as job, null::text collate "C" as tenant, 'concurrency' as waits_for,
    concurrency - (select count(*) from pgsched._occurrences where state = 'running' and job = j.name) as room
from pgsched._jobs j where concurrency is not null
union all
select name, tenant, 'tenant_concurrency', tenant_concurrency - runs
from pgsched._jobs j, lateral (
    select tenant, count(*) as runs from pgsched._occurrences
    where state = 'running' and job = j.name and tenant <> '' group by tenant) running
where tenant_concurrency is not null
union all
select job, null, 'rate', starts - (
    select coalesce(sum(starts), 0) from pgsched._rate_starts
    where name = r.name and scope = '' and at >= statement_timestamp() - r.per)
from pgsched._rate_rules r where not per_tenant
union all
select job, tenant, 'rate', r.starts - used.starts
from pgsched._rate_rules r, lateral (
    select substr(scope, length('tenant ') + 1) as tenant, sum(starts) as starts from pgsched._rate_starts
    where name = r.name and scope > '' and at >= statement_timestamp() - r.per group by scope) used
where per_tenant;
