-- Call it once a worker's claimed runs have begun. It counts their starts from now, rounded up to a
-- 500th of the window so that a rate has few rows. It also deletes starts that no window holds.
-- Locks: rows of _rate_starts, in order.
create or replace function pgsched._confirm_starts(p_worker text, p_now timestamptz) returns void
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    moment timestamptz := coalesce(p_now, clock_timestamp());
begin
    with begun as (
        delete from pgsched._rate_starts where worker = p_worker and worker <> '' returning *
    ), counted as materialized (
        select name, scope, sum(starts) as starts from begun group by name, scope
    ), windows as materialized (
        select name, w.* from (select distinct name from counted) n, lateral (
            select min(per) / 500 as step, max(per) as longest from pgsched._rate_rules r where r.name = n.name) w
    ), too_old as (
        delete from pgsched._rate_starts where ctid = any (array(
            select old.ctid from counted c join windows using (name), lateral (
                select ctid from pgsched._rate_starts
                where name = c.name and scope = c.scope and at < moment - longest and worker = ''
                for update skip locked) old))
    )
    insert into pgsched._rate_starts as old
    select name, scope, date_bin(step, moment, '2000-01-01Z') + step, '', starts
    from counted join windows using (name) where step is not null order by name, scope
    on conflict (name, scope, at, worker) do update set starts = old.starts + excluded.starts;
end $$;
