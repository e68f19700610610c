-- Whether an occurrence is for a period that has been reopened in its lane, and is not done again.
create or replace function pgsched._is_reopened(
    p_job text, p_key text, p_tenant text, p_planned text, p_at timestamptz, p_zone text
) returns boolean language plpgsql stable as $$
begin
    if not exists (select from pgsched._periods where job = p_job and is_open) then
        return false;
    end if;
    return exists (
        select from pgsched._periods
        where job = p_job and tenant = p_tenant and key = p_key and is_open
            and pgsched._counts_for(period, p_planned, p_at, p_zone));
end $$;
