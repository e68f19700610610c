-- The last run of each of a job's lanes that is failing, for the tenants or keys that hold a text.
-- Locks: nothing.
select r.* from (
    select run_id from pgsched._failing
    where job = $job::text
        and ($text::text = '' or strpos(lower((tenant || ' ' || key) collate "default"), lower($text::text)) > 0)
    order by key, tenant limit $most::integer) f,
lateral (
    select id, tenant_id, schedule_key, scheduled_at, error_code, left(error, 500) as error, will_retry
    from pgsched.runs where id = f.run_id limit 1) r
