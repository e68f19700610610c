-- Closes an erasure's request, and forgets whose it was. The audit learns how it ended.
create or replace function pgsched._end_erasure(p_request bigint, p_outcome text, p_error text) returns void
language sql as $$
    delete from pgsched._erasures where request_id = p_request;
    update pgsched._requests set done_at = clock_timestamp(), planned = counted, error = p_error where id = p_request;
    update pgsched.audit set details = details || jsonb_build_object('outcome', p_outcome)
    where job is null and request_id = p_request;
$$;
