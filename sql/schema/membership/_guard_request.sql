-- Keeps true: workers of schema 1 never find a request that needs newer code. Whatever is written to
-- its retry_at goes to guarded_retry_at, except 'infinity', which hides it from all workers.
create or replace function pgsched._guard_request() returns trigger language plpgsql as $$
begin
    if new.retry_at = 'infinity' then
        new.guarded_retry_at := null;
    elsif new.retry_at is null or new.retry_at < '9000-01-01Z' then
        new.guarded_retry_at := coalesce(new.retry_at, '-infinity');
        new.retry_at := '9999-01-01Z';
    end if;
    return new;
end $$;
