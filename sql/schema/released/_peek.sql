-- The planner's poll as workers of schema 1 call it.
create or replace function pgsched._peek(
    p_manifest text, p_now timestamptz,
    out plain boolean, out fan_out boolean, out requests boolean, out wait float8,
    out coming timestamptz, out crowd integer
) language plpgsql as $$
begin
    select p.plain, p.fan_out, p.triggers or p.repairs, p.wait, p.coming, p.due_then
    into plain, fan_out, requests, wait, coming, crowd
    from pgsched._peek_v2(p_manifest, 1, p_now) p;
end $$;
