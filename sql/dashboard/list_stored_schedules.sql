-- A page of the stored schedules. Going job by job lets a tenant be found through the index.
-- Locks: nothing.
select s.* from (
    select name from pgsched._jobs where strpos(name, $text::text) > 0 order by name) j,
lateral (
    select * from pgsched.schedules
    where job = j.name and key is not null and ($tenant_id::text is null or tenant_id = $tenant_id::text)
    order by tenant_id, key limit $most::integer + $skip::integer) s
order by j.name, s.tenant_id, s.key limit $most::integer offset $skip::integer
