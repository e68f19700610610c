-- Some of a job's lanes that were paused after failures. Locks: nothing.
select * from pgsched._auto_paused
where job = $job::text and strpos(lower(coalesce(tenant_id, '')), lower($text::text)) > 0
order by tenant_id, schedule_key limit $most::integer
