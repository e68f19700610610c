-- Adds to the lanes that a request has planned, and closes it once it has no page left.
-- Locks: the request. Keeps true: of two workers with its last pages, the second sees the first's work.
create or replace function pgsched._advance_request(p_id bigint, p_lanes bigint) returns void
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
    update pgsched._requests set counted = counted + p_lanes, retry_at = 'infinity', error = null where id = p_id;
    update pgsched._requests set planned = counted, done_at = clock_timestamp()
    where id = p_id and not exists (select from pgsched._pages where request_id = p_id);
end $$;
