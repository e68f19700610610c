create or replace function pgsched.forget(job text, "by" text default null, reason text default null)
returns void language plpgsql as $$
#variable_conflict use_variable
begin
    job := pgsched._first_name(job);
    perform pgsched._check(job, null, null, null);
    if exists (select from pgsched._workers w join pgsched._manifests m using (manifest)
               where m.job = job and w.seen_at + w.lease > clock_timestamp()) then
        raise exception 'A live worker still declares "%". Remove it from the code and deploy, then forget it.',
            pgsched._current_name(job) using errcode = 'PS003';
    end if;
    perform pgsched._audit('forget', job, null, null, "by", reason, '{}', pgsched._request('cancel', job, null, null));
    -- No worker is left to plan its pages. One row accounts for all the lanes of each instant.
    with dropped as (
        delete from pgsched._pages p where p.job = job returning p.key, p.scheduled_at, p.origin, p.request_id
    ), recorded as (
        insert into pgsched.runs (job, schedule_key, scheduled_at, origin, request_id, outcome, error)
        select distinct job, nullif(d.key, ''), d.scheduled_at, d.origin, d.request_id, 'cancelled',
            'The job was forgotten before all its tenants were planned.'
        from dropped d
    )
    update pgsched._requests r set done_at = clock_timestamp(), planned = r.counted
    where r.id in (select d.request_id from dropped d);
    delete from pgsched._pauses p where p.job = job;
    delete from pgsched._unserved u where u.job = job;
    delete from pgsched._schedules s where s.job = job;
    delete from pgsched._paused_tenants p where p.job = job;
    delete from pgsched._failing f where f.job = job;
    delete from pgsched._remembered m where m.job = job;
    delete from pgsched._manifests m where m.job = job;
    update pgsched._jobs set forgotten = true, remembers_since = null, paused = false, paused_by = null, digest = '' where name = job;
end $$;
