-- Whether a lane has succeeded for a period, or with $any_key its tenant has. Locks: nothing.
select exists (
    select from pgsched._periods
    where job = $job::text and tenant = coalesce($tenant_id::text, '') and period = $period::text
        and ($any_key::boolean or key = $key::text) and not is_open) as found
