-- The _instant_order of a row of _failing. A row from schema 1 has no instant, and its run may be gone.
create or replace function pgsched._failure_order(p_at timestamptz, p_run_id bigint) returns numeric
language plpgsql stable as $$
begin
    if p_at is null then
        p_at := (select scheduled_at from pgsched.runs where id = p_run_id);
    end if;
    return pgsched._instant_order(coalesce(p_at, '-infinity'));
end $$;
