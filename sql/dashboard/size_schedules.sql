-- How many stored schedules some jobs have, for one tenant or all, up to $most. Locks: nothing.
select count(*) as schedules from (
    select from pgsched.schedules
    where first_name = any (array(select pgsched._first_name(unnest($jobs::text[]))))
        and key is not null and ($tenant_id::text is null or tenant_id = $tenant_id::text)
    limit $most::integer) first_schedules
