-- Counts starts of a job, one for each tenant given ('' for none), against its rates. Hold _lock_rate.
-- Keeps true: a start is never counted as earlier than it was. It is counted a few seconds ahead,
-- until its worker calls _confirm_starts.
create or replace function pgsched._count_starts(p_worker text, p_job text, p_tenants text[], p_now timestamptz)
returns void language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
    insert into pgsched._rate_starts as old
    select name, case when per_tenant then 'tenant ' || tenant else '' end, p_now + interval '5 s', p_worker, count(*)
    from (select distinct name, per_tenant from pgsched._rate_rules where job = p_job) rules, unnest(p_tenants) tenant
    group by 1, 2
    on conflict (name, scope, at, worker) do update set starts = old.starts + excluded.starts;
end $$;
