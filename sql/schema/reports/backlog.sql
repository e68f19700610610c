-- A held job's occurrences are not read at all, and nor are those of a job that has no room.
create or replace view pgsched.backlog as
select j.current_name as job,
    (select count(*) from pgsched._occurrences where state = 'running' and job between j.name and j.name) as running,
    case when whole.room <= 0 or whole.held then 0 else least(whole.room, (
        select coalesce(sum(least(due, (
            select greatest(min(room), 0) from pgsched._limit_rooms l
            where l.job = j.name and l.tenant = lanes.tenant having count(*) > 0),
            case when tenant <> '' then j.tenant_concurrency end, whole.tenant_rate)), 0)
        from (
            select case when coalesce(j.tenant_concurrency, whole.tenant_rate) is not null then tenant end as tenant,
                count(*) as due
            from pgsched._occurrences o
            where state = 'pending' and job between j.name and j.name and run_at <= statement_timestamp()
                and not (whole.has_holds and exists (
                    select from pgsched._pauses p
                    where hold and p.job = o.job and coalesce(p.tenant_id, '') = any (array['', o.tenant])
                        and (p.key is null or p.key = o.key)))
            group by 1) lanes)) end::bigint as ready,
    j.name as first_name
from pgsched._jobs j, lateral (
    select (select min(room) from pgsched._limit_rooms where job = j.name and tenant is null) as room,
        (select min(starts) from pgsched._rate_rules where job = j.name and per_tenant) as tenant_rate,
        exists (select from pgsched._pauses where hold and job = j.name) as has_holds,
        exists (select from pgsched._pauses where hold and job = j.name and tenant_id is null and key is null) as held
    offset 0) whole
where not j.forgotten;

comment on view pgsched.backlog is 'How much work of each job more workers could take on.';
comment on column pgsched.backlog.job is 'The job''s name.';
comment on column pgsched.backlog.running is 'Runs under way.';
comment on column pgsched.backlog.ready is 'Occurrences that could start now: due, not held, and within the job''s limits.';
comment on column pgsched.backlog.first_name is 'The job''s first name, which no rename changes.';
