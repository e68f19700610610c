-- Refuses a run_now of schema 1 that would miss a period done under another key, or take a reopened
-- period for done.
create or replace function pgsched._guard_local_run() returns trigger language plpgsql as $$
begin
    if (new.tenant <> '' and (select once_per_tenant from pgsched._jobs where name = new.job))
        or pgsched._is_reopened(new.job, new.key, new.tenant, new.period, new.scheduled_at, new.time_zone)
    then
        raise exception 'This run of "%" needs a newer pgsched, because of once_per_scope or a reopened period. Upgrade this program, or use trigger.',
            new.job using errcode = 'PS003';
    end if;
    return new;
end $$;
