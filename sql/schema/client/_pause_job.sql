-- Pauses a whole job, and gives how many schedules that pauses. It changes only the first of them
-- here. Planners pause any other that they meet, and _align_with_jobs the rest. Planners of schema 1
-- do not, so beside them all are changed here.
create or replace function pgsched._pause_job(p_job text, p_made_with text) returns bigint
language plpgsql set plan_cache_mode = force_custom_plan as $$
declare
    step constant integer := 5000;
    left_for_later bigint := 0;
    first bigint[];
    schedules bigint;
begin
    update pgsched._jobs
    set paused = true, paused_by = pgsched._with_pause(paused_by, paused, p_made_with),
        toggled_at = case when paused then toggled_at else clock_timestamp() end
    where name = p_job;
    if not exists (select from pgsched._workers w join pgsched._manifests m using (manifest)
                   where m.job = p_job and m.code_version = 1) then
        select count(timing) into left_for_later from (
            select timing from pgsched._schedules
            where job = p_job and follows_job and not paused and key is not null offset step) later;
    end if;
    if left_for_later > 0 then
        first := array(
            (select id from pgsched._schedules
             where job = p_job and follows_job and not paused and key is not null limit step)
            union all
            select id from pgsched._schedules where job = p_job and not paused and (not follows_job or key is null));
    end if;
    with changed as (
        update pgsched._schedules set paused = true, follows_job = true, paused_by = null, pause_reason = null
        where job = p_job and not paused and removed is null and (first is null or id = any (first))
        returning timing
    )
    select count(timing) + left_for_later into schedules from changed;
    return schedules;
end $$;
