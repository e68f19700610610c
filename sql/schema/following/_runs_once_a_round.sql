-- Whether a job has one instant for each round, when the timing that it takes depends on tenants'
-- zones or calendars. That holds from the first global follower of the chain downwards.
create or replace function pgsched._runs_once_a_round(p_job text) returns boolean language plpgsql stable as $$
begin
    return exists (
        select from (
            select per_tenant, bool_and(takes_instants) over (order by depth) as passes_instants_on
            from pgsched._chain(p_job)) chain
        where passes_instants_on and not per_tenant);
end $$;
