-- A lane's occurrences of one instant. Each branch is one probe of a partial index.
-- "is false" matches the index on that expression, which "= false" would not.
create or replace function pgsched._lane_occurrences(p_job text, p_key text, p_tenant text, p_at timestamptz)
returns table (tid tid) language sql stable as $$
    select ctid from pgsched._occurrences
    where job = p_job and key = p_key and tenant = p_tenant and scheduled_at = p_at
        and state <> 'waiting' and exclusive
    union all
    select ctid from pgsched._occurrences
    where job = p_job and key = p_key and tenant = p_tenant and scheduled_at = p_at and not exclusive
    union all
    select ctid from pgsched._occurrences
    where job = p_job and key = p_key and tenant = p_tenant and scheduled_at = p_at
        and state = 'waiting' and (origin = 'backfill') is false
    union all
    select ctid from pgsched._occurrences
    where job = p_job and key = p_key and tenant = p_tenant and scheduled_at = p_at
        and state = 'waiting' and (origin = 'backfill') is true
$$;
