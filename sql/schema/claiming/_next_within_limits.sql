-- Locks and gives up to p_most due occurrences of a job whose lanes must be judged one by one: it has
-- a tenant_concurrency, a rate for each tenant, or a hold on some lanes. Hold the job's locks.
-- What cannot start is moved out of the way, so that the next claim does not meet it again:
-- * a held occurrence is parked until the hold is lifted;
-- * one past its tenant's rate is parked until its place in that tenant's line;
-- * one past its tenant's concurrency goes to a later turn.
-- Gives also: unfinished, that it moved rows, so the caller should look again; limited, that a tenant is full.
create or replace function pgsched._next_within_limits(
    p_job text, p_most integer, p_now timestamptz, p_last_chance bigint, p_code_version integer,
    p_tenant_concurrency integer, p_has_rate boolean,
    out tids tid[], out unfinished boolean, out limited boolean
) language plpgsql as $$
declare
    most_moved constant integer := 500;
    moved integer := 0;
    running jsonb := '{}';  -- by tenant, with those taken here
    taken jsonb := '{}';  -- by tenant
    candidate record;
    rate record;
    locked tid;
    is_full boolean;
    park_until timestamptz;
begin
    tids := '{}';
    limited := false;
    if p_tenant_concurrency is not null then
        select coalesce(jsonb_object_agg(tenant, runs), '{}') into running from (
            select tenant, count(*) as runs from pgsched._occurrences
            where state = 'running' and job = p_job group by tenant) each_tenant;
    end if;

    -- The rows are fetched as they are needed, so the later branches are seldom read.
    for candidate in
        with recursive tenants (tenant) as (
            select min(tenant) from pgsched._occurrences where takes_turns and job = p_job
            union all
            select (select min(tenant) from pgsched._occurrences
                    where takes_turns and job = p_job and tenant > tenants.tenant)
            from tenants where tenant is not null
        )
        (select id, token, key, tenant, turn from pgsched._occurrences
         where state = 'pending' and job = p_job and turn = 0 and run_at <= p_now order by run_at)
        union all
        (select id, token, key, tenant, turn from pgsched._occurrences
         where state = 'pending' and job = p_job and turn > 0 and run_at <= p_now order by turn, run_at
         limit case when p_tenant_concurrency is not null then p_most + 100 end)
        union all
        -- Full tenants may own all of those. This finds the others, however far back they are.
        select own.* from tenants, lateral (
            select id, token, key, tenant, turn from pgsched._occurrences
            where takes_turns and job = p_job and tenant = tenants.tenant and turn > 0 and run_at <= p_now
            order by turn limit p_tenant_concurrency) own
        where p_tenant_concurrency is not null
    loop
        exit when cardinality(tids) = p_most or moved = most_moved;
        is_full := candidate.tenant <> ''
            and coalesce((running -> candidate.tenant)::integer, 0) >= p_tenant_concurrency;
        limited := limited or is_full is true;
        continue when is_full and candidate.turn > 0;

        select ctid into locked from pgsched._occurrences
        where id = candidate.id and token = candidate.token and state || '' = 'pending' and run_at + interval '0' <= p_now
            and (crashes < 3 or id = p_last_chance) and needs_version <= p_code_version
        for update skip locked;
        continue when locked is null or locked = any (tids);

        park_until := null;
        if exists (select from pgsched._holds(p_job, candidate.key, candidate.tenant)) then
            park_until := pgsched._parked_for_good();
        elsif p_has_rate and is_full is not true then
            select * into rate from pgsched._rate_room(p_job, candidate.tenant, p_now);
            if rate.room <= coalesce((taken -> candidate.tenant)::integer, 0) then
                park_until := greatest(coalesce(rate.frees_at, p_now + rate.spacing), (
                    select run_at + rate.spacing from pgsched._occurrences
                    where takes_turns and job = p_job and tenant = candidate.tenant and turn = 0
                    order by run_at desc limit 1));
            end if;
        end if;

        if park_until is not null then
            update pgsched._occurrences
            set parked_from = coalesce(parked_from, run_at), run_at = park_until, turn = 0,
                takes_turns = park_until < pgsched._parked_for_good()
            where ctid = locked;
            moved := moved + 1;
        elsif is_full then
            update pgsched._occurrences
            set turn = greatest(pgsched._next_turn(job, tenant), 1), takes_turns = true where ctid = locked;
            moved := moved + 1;
        else
            tids := tids || locked;
            taken := taken || jsonb_build_object(candidate.tenant, coalesce((taken -> candidate.tenant)::integer, 0) + 1);
            running := running || jsonb_build_object(candidate.tenant, coalesce((running -> candidate.tenant)::integer, 0) + 1);
        end if;
    end loop;
    unfinished := moved > 0;
end $$;
