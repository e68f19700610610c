create or replace view pgsched.occurrences as
select id, named.current_name as job, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, scheduled_at,
    state, attempt, worker, started_at,
    (select value from pgsched._progress p where occurrence_id = o.id order by p.id desc limit 1) as progress,
    origin, case when run_at = pgsched._parked_for_good() then parked_from else run_at end as run_at, args, request_id, period,
    case
        when state <> 'pending' then null
        when exists (select from pgsched._pauses p
                     where hold and p.job = o.job and coalesce(p.tenant_id, '') = any (array['', o.tenant])
                         and (p.key is null or p.key = o.key)) then 'hold'
        when run_at > statement_timestamp() then
            case when parked_from is not null and run_at < pgsched._parked_for_good() then 'rate'
                 when deferred_attempt = attempt then 'deferral' end
        else (select waits_for from pgsched._limit_rooms l
              where l.job = o.job and room <= 0 and (l.tenant is null or l.tenant = o.tenant) order by waits_for limit 1)
    end as waits_for,
    o.job as first_name
from pgsched._occurrences o left join pgsched._jobs named on named.name = o.job;

comment on view pgsched.occurrences is 'What is planned and not finished.';
comment on column pgsched.occurrences.id is 'Becomes runs.occurrence_id.';
comment on column pgsched.occurrences.job is 'The job''s name.';
comment on column pgsched.occurrences.schedule_key is 'The stored schedule''s key. Null for the schedule declared in code.';
comment on column pgsched.occurrences.tenant_id is 'The tenant, if any.';
comment on column pgsched.occurrences.scheduled_at is 'The instant that it stands for.';
comment on column pgsched.occurrences.state is 'pending (for a worker), waiting (for its lane) or running.';
comment on column pgsched.occurrences.attempt is 'How many times it has started.';
comment on column pgsched.occurrences.worker is 'The worker that is running it.';
comment on column pgsched.occurrences.started_at is 'When that worker claimed it.';
comment on column pgsched.occurrences.progress is 'What save_progress last stored.';
comment on column pgsched.occurrences.origin is 'As in runs.';
comment on column pgsched.occurrences.run_at is 'It does not start before this: jitter and retries move it.';
comment on column pgsched.occurrences.args is 'Its arguments.';
comment on column pgsched.occurrences.request_id is 'The trigger, backfill or re-run that asked for it.';
comment on column pgsched.occurrences.period is 'Its once_per period. Null without one, or if the worker that starts it works that out.';
comment on column pgsched.occurrences.waits_for is 'What keeps a pending one from starting: hold, deferral, rate, concurrency or tenant_concurrency.';
comment on column pgsched.occurrences.first_name is 'The job''s first name, which no rename changes.';
