-- Hides a job from the manifests of older workers while a worker holds a definition of it that is in
-- force and too new for them. They then neither plan it nor take its requests. When the last such
-- worker has gone they get it back, and put their own definition in force again.
-- Locks: the guard, so that two workers who leave at once cannot each count on the other.
create or replace function pgsched._guard_manifests() returns trigger language plpgsql set jit = off as $$
begin
    if not exists (select from pgsched._jobs where needs_version > 1)
        and not exists (select from pgsched._guarded_manifests)
    then
        return null;
    end if;
    perform pg_advisory_xact_lock(hashtext('pgsched.guard'), 0);
    with guarded as materialized (
        select name as job, needs_version from pgsched._jobs j
        where needs_version > 1 and (name, digest) in (
            select job, digest from pgsched._manifests
            where manifest = any (array(select distinct manifest from pgsched._workers)))
    ), hidden as (
        delete from pgsched._manifests m using guarded g
        where m.job = g.job and m.code_version < g.needs_version
        returning m.*
    ), kept as (
        insert into pgsched._guarded_manifests select * from hidden on conflict do nothing
    ), shown as (
        delete from pgsched._guarded_manifests m
        where not exists (select from guarded g where m.job = g.job and m.code_version < g.needs_version)
        returning m.*
    )
    insert into pgsched._manifests
    select * from shown where manifest in (select manifest from pgsched._workers) on conflict do nothing;
    return null;
end $$;
