-- Whether an occurrence counts for the period p_period. One that was planned with no period counts for
-- that of its instant. If the server does not know its zone, any period within a day may be its own.
create or replace function pgsched._counts_for(p_period text, p_planned text, p_at timestamptz, p_zone text)
returns boolean language plpgsql stable as $$
declare
    -- Each kind of period has a length of its own.
    pattern text := case length(p_period)
        when 4 then 'YYYY' when 7 then 'YYYY-MM' when 8 then 'IYYY-"W"IW' else 'YYYY-MM-DD' end;
begin
    if p_planned is not null then
        return p_planned = p_period;
    end if;
    begin
        return to_char(p_at at time zone p_zone, pattern) = p_period;
    exception when invalid_parameter_value then
        return p_period collate "C" between to_char(p_at at time zone 'UTC' - interval '1 day', pattern)
            and to_char(p_at at time zone 'UTC' + interval '1 day', pattern);
    end;
end $$;
