create or replace function pgsched.pause(
    job text, key text default null, tenant_id text default null, hold boolean default false,
    until timestamptz default null, "by" text default null, reason text default null
) returns bigint language plpgsql as $$
#variable_conflict use_variable
declare
    this_pause text := pgsched._pause_filter(pgsched._first_name(job), key, tenant_id);
    each_job text;
    paused bigint;
    total bigint := 0;
begin
    if until not between clock_timestamp() and '9000-01-01Z' then
        raise exception 'until must be in the future, and before the year 9000. It is %.', until using errcode = 'PS003';
    end if;
    foreach each_job in array pgsched._jobs_named(job, key, tenant_id) loop
        -- Pausing again sets a new end, or none. It never turns a hold back into a plain pause.
        if hold or until is not null then
            insert into pgsched._pauses as p (job, key, tenant_id, made_with, hold, until)
            values (each_job, key, tenant_id, this_pause, hold is true, until)
            on conflict on constraint _pauses_job_made_with_key
            do update set hold = p.hold or excluded.hold, until = excluded.until;
        else
            update pgsched._pauses p set until = null where p.job = each_job and p.made_with = this_pause;
        end if;
        delete from pgsched._pauses p where p.job = each_job and p.made_with = this_pause and not p.hold and p.until is null;
        paused := pgsched._note_pause(each_job, key, tenant_id, 'paused', case
            when key is null and tenant_id is null then pgsched._pause_job(each_job, this_pause)
            else pgsched._pause_lanes(each_job, key, tenant_id, this_pause, null, false) end, null);
        perform pgsched._audit('pause', each_job, key, tenant_id, "by", reason, jsonb_build_object(
            'count', paused, 'hold', nullif(hold, false), 'until', until, 'pattern', nullif(job, each_job)));
        total := total + paused;
    end loop;
    return total;
end $$;
