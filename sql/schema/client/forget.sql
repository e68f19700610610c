create or replace function pgsched.forget(job text) returns void language plpgsql as $$
#variable_conflict use_variable
begin
    perform pgsched._check(job, null, null, null);
    if exists (select from pgsched._workers w join pgsched._manifests m using (manifest)
               where m.job = job and w.seen_at + w.lease > clock_timestamp()) then
        raise exception 'A live worker still declares "%". Remove it from the code and deploy, then forget it.',
            job using errcode = 'PS003';
    end if;
    perform pgsched._request('cancel', job, null, null);
    delete from pgsched._schedules s where s.job = job;
    delete from pgsched._paused_tenants p where p.job = job;
    delete from pgsched._failing f where f.job = job;
    delete from pgsched._manifests m where m.job = job;
    update pgsched._jobs set forgotten = true, paused = false, digest = '' where name = job;
end $$;
