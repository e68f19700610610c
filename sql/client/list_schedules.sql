-- A page of the schedules. A null filter means all. Locks: nothing.
select * from pgsched.schedules
where ($job::text is null or first_name = $job::text)
    and ($key::text is null or key = $key::text or ($key::text = '' and key is null))
    and ($tenant_id::text is null or tenant_id = $tenant_id::text)
order by first_name, tenant_id, key limit $most::integer offset $skip::bigint
