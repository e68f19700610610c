-- Stored schedules by job, tenant and key, at most $most of each job, each with every state that holds
-- for it. A null filter means all. Going job by job lets a tenant be found through the index.
-- Locks: nothing.
select s.* from (
    select first_name as name, enabled, workers,
        (select make_interval(secs => (definition #>> '{policy,late_after}')::float8)
         from pgsched._jobs where name = first_name) as late_after
    from pgsched.job_status where job = any ($jobs::text[]) order by job offset 0) j,
lateral (
    select * from (
        select s.*, case when not j.enabled then array['disabled'] else array_remove(array[
            case when error is not null then 'error' end,
            case when case when s.tenant_id is null
                then (select true from pgsched.failing f where f.first_name = j.name and f.schedule_key = s.key limit 1)
                else (select true from pgsched.failing f
                      where f.first_name = j.name and f.schedule_key = s.key and f.tenant_id = s.tenant_id limit 1) end
                then 'failing' end,
            case when next_due_at + j.late_after < statement_timestamp() then 'late' end,
            case when timing ? 'at' or timing ? 'wall_at' then (
                select 'missed' from pgsched._reported_one_offs u
                where u.job = j.name and u.key = s.key and u.tenant = coalesce(s.tenant_id, '') limit 1) end,
            case when held then 'held' end,
            case when pause_reason is not null then 'auto-paused' end,
            case when paused then 'paused' end,
            case
                when paused or held or error is not null then null
                when next_due_at is not null then case when j.workers = 0 then 'no worker' else 'active' end
                when (j.name, s.key, coalesce(s.tenant_id, '')) in (
                    select job, schedule_key, coalesce(lane.tenant_id, '')
                    from pgsched._unfinished u, unnest(array[u.tenant_id, null]) lane (tenant_id)
                    where schedule_key is not null) then 'unfinished'
                when (select wake_at is not null or timing ? 'measured_from' from pgsched._schedules
                      where id = (select id from pgsched._schedule_of(j.name, s.key, s.tenant_id))) then 'unplanned'
                else 'ended' end], null) end as states
        from pgsched.schedules s
        where first_name = j.name and key is not null
            and ($tenant_id::text is null or tenant_id = $tenant_id::text)
            and ($tenant_part::text = '' or strpos(lower(tenant_id collate "default"), lower($tenant_part::text)) > 0)
            and ($key_part::text = '' or strpos(lower(key collate "default"), lower($key_part::text)) > 0)
            and ($state::text <> 'error' or error is not null)
        order by tenant_id, key offset 0) judged
    where $state::text = '' or $state::text = any (states)
    order by tenant_id, key limit $most::integer) s
