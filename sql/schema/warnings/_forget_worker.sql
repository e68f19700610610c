-- When a worker leaves or is declared dead, whichever version of pgsched removes it.
-- Locks: its details, the reviews of its jobs that were made under other rules than its own, and
-- the former workers that it deletes.
-- Keeps true: whatever it planned under other zone rules is reviewed again.
create or replace function pgsched._forget_worker() returns trigger language plpgsql as $$
declare
    remembered_for constant interval := '7 days';
    rules text;
begin
    delete from pgsched._former_workers where ctid = any (array(
        select ctid from pgsched._former_workers where seen_at < statement_timestamp() - remembered_for
        for update skip locked));
    insert into pgsched._former_workers
    values (old.id, old.host, old.pid, old.version, old.started_at, old.seen_at,
        old.seen_at + old.lease <= clock_timestamp())
    on conflict do nothing;

    delete from pgsched._worker_details where worker = old.id returning zone_rules into rules;
    insert into pgsched._zone_reviews as r (job, zone_rules, done)
    select job, rules, rules is not null from pgsched._manifests m
    where manifest = old.manifest and not exists (
        select from pgsched._zone_reviews where job = m.job and zone_rules = rules)
    order by job
    on conflict (job) do update set zone_rules = null, after_id = 0, done = false;
    return null;
end $$;
