-- Some of a job's lanes that were paused after failures: those of one tenant, or whose tenant holds
-- a text. Locks: nothing.
select * from pgsched._auto_paused
where job = (select pgsched._first_name($job::text)) and ($tenant_id::text is null or tenant_id = $tenant_id::text)
    and ($text::text = '' or strpos(lower(tenant_id collate "default"), lower($text::text)) > 0)
order by tenant_id, schedule_key limit $most::integer
