-- The jobs, under all their names, in which a key that names the tenant is in use by others.
-- Locks: nothing.
select unnest(pgsched._all_names(job)) as job from (
    select job from pgsched._schedules
    where removed is null and tenant_id is distinct from $tenant::text
        and strpos(key, $tenant::text) > 0 and key ~ $pattern::text
    union
    select job from pgsched._occurrences
    where tenant <> $tenant::text and strpos(key, $tenant::text) > 0 and key ~ $pattern::text) jobs
