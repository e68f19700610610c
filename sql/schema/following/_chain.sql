-- A job and the jobs above it, nearest first. It ends at an unknown job, or before a cycle repeats.
create or replace function pgsched._chain(p_job text)
returns table (depth integer, name text, per_tenant boolean, takes_instants boolean, timing jsonb)
language sql stable as $$
    with recursive chain as (
        select 0 as depth, j.name, j.upstream, j.per_tenant, j.takes_instants, j.definition
        from pgsched._jobs j where j.name = p_job and not forgotten
        union all
        select depth + 1, j.* from chain, lateral (
            select j.name, j.upstream, j.per_tenant, j.takes_instants, j.definition
            from pgsched._jobs j where j.name = chain.upstream and not forgotten offset 0) j
    ) cycle name set repeats using path
    select depth, name, per_tenant, takes_instants, nullif(definition -> 'timing', 'null') from chain where not repeats
$$;
