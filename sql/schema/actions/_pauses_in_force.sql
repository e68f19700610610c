-- Everything that keeps a job or a lane paused, a row each. "id" changes whenever its pause does, so
-- that a pause which someone has made since a confirmation is not lifted by it.
--
-- kind        is
-- job         one pause of the whole job, under its name
-- schedule    a paused schedule. It is not "own" if it only follows its job
-- tenant      a tenant that is left out of a fan-out
-- condition   the hold or the end of a pause that is not of the whole job
create or replace view pgsched._pauses_in_force as
select job, kind, key, tenant, own, automatic, hold, name,
    hashtextextended(jsonb_build_array(kind, key, tenant, name, hold, state)::text, 0) as id
from (
    select j.name as job, 'job' as kind, null as key, null as tenant, false as own, false as automatic,
        p.hold is true as hold, pause as name,
        jsonb_build_array(extract(epoch from toggled_at), extract(epoch from until)) as state
    from pgsched._jobs j cross join unnest(coalesce(paused_by, '{unnamed}')) pause
    left join pgsched._pauses p on p.job = j.name and p.made_with = pause
    where j.paused
    union all
    select job, 'schedule', coalesce(key, ''), coalesce(tenant_id, ''), not follows_job, pause_reason is not null,
        false, id::text, to_jsonb(paused_by)
    from pgsched._schedules where paused and removed is null and (timing is not null or not follows_job)
    union all
    select job, 'tenant', key, tenant, true, reason is not null, false, extract(epoch from paused_at)::text,
        to_jsonb(paused_by)
    from pgsched._paused_tenants where resumed_at is null
    union all
    select job, 'condition', key, tenant_id, true, false, hold, id::text, to_jsonb(extract(epoch from until))
    from pgsched._pauses where key is not null or tenant_id is not null) pauses;
