-- Keeps true: while there is an archive, a row that leaves the history enters it in the same
-- transaction, or the deletion fails. Only rows deleted under _discard_runs are really gone.
-- The rows travel as a parameter, so no statement joins the archive to a local table, which Citus
-- would refuse.
create or replace function pgsched._archive_runs() returns trigger language plpgsql set jit = off as $$
declare
    rows_at_once constant integer := 1000;  -- the largest rows must fit in one array
    archive text := (select name from pgsched._archive_tables where is_current);
    problem text;
    columns text;
    part record;
    kept bigint;
begin
    if archive is null or current_setting('pgsched.discard_runs', true) = 'true'
        or not exists (select from deleted_runs)
    then
        return null;
    end if;
    problem := pgsched._check_archive();
    if problem is not null then
        raise exception '%', problem using errcode = 'PS003';
    end if;
    select string_agg(quote_ident(attname), ', ' order by attnum) into columns
    from pg_attribute where attrelid = 'pgsched.runs'::regclass and attnum > 0 and not attisdropped;
    for part in
        select array_agg(run) as runs, min((run).scheduled_at) as first_at, max((run).scheduled_at) as last_at
        from (select row(d.*)::pgsched.runs as run, (row_number() over () - 1) / rows_at_once as number
              from deleted_runs d) numbered
        group by number
    loop
        begin
            execute format('insert into %s (%2$s) overriding system value select %2$s from unnest($1)',
                archive, columns) using part.runs;
            get diagnostics kept = row_count;
        exception when others then
            raise exception '%', pgsched._archive_warning(archive, format('refused them: %s. %s', sqlerrm,
                case sqlstate when '23514' then format(
                    'It needs a partition for each of them, or a default one. They were scheduled from %s to %s.',
                    (part.first_at at time zone 'UTC')::date, (part.last_at at time zone 'UTC')::date)
                else 'Change the table so that it takes any row of pgsched.runs.' end)) using errcode = 'PS003';
        end;
        if kept <> cardinality(part.runs) then
            raise exception '%', pgsched._archive_warning(archive,
                'did not keep them all. Remove the trigger or rule that drops rows.') using errcode = 'PS003';
        end if;
    end loop;
    return null;
end $$;
