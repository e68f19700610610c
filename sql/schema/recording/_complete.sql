-- What workers of schema 1 call.
create or replace function pgsched._complete(
    p_id bigint, p_token integer, p_start float8, p_correlation_id text, p_trace_id text, p_period text
) returns void language plpgsql as $$
begin
    perform pgsched._complete_v2(p_id, p_token, p_start, p_correlation_id, p_trace_id, p_period, null);
end $$;
