-- A period of a job's once_per as it is stored, from text such as ' 2026/9'. The clients read more
-- spellings, and send the stored one.
create or replace function pgsched._read_period(p_job text, p_text text) returns text language plpgsql stable as $$
declare
    once_per text := (select definition #>> '{policy,once_per}' from pgsched._jobs where name = p_job);
    typed text := upper(regexp_replace(p_text, '^\s+|\s+$', '', 'g'));
    parts integer[];
    period text;
begin
    if once_per is null then
        raise exception 'The job "%" has no once_per, so it has no periods.', p_job using errcode = 'PS003';
    end if;
    parts := regexp_match(typed, case once_per
        when 'year' then '^([0-9]{4})$'
        when 'month' then '^([0-9]{4})[-/.]([0-9]{1,2})$'
        when 'week' then '^([0-9]{4})-?W([0-9]{1,2})$'
        else '^([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})$' end);
    if parts[1] between 1970 and 8999 then
        begin
            period := case
                when once_per = 'year' then parts[1]::text
                when once_per = 'month' then to_char(make_date(parts[1], parts[2], 1), 'YYYY-MM')
                when once_per = 'day' then to_char(make_date(parts[1], parts[2], parts[3]), 'YYYY-MM-DD')
                -- 28 December is always in a year's last week.
                when parts[2] between 1 and extract(week from make_date(parts[1], 12, 28))
                then parts[1] || '-W' || lpad(parts[2]::text, 2, '0') end;
        exception when datetime_field_overflow then
            period := null;
        end;
    end if;
    if period is null then
        raise exception 'The job "%" runs once per %, and % is no %. Write a period like %.',
            p_job, once_per, quote_nullable(left(p_text, 100)), once_per,
            case once_per when 'year' then '2026' when 'month' then '2026-09' when 'week' then '2026-W38'
                else '2026-09-15' end using errcode = 'PS003';
    end if;
    return period;
end $$;
