-- Some failures, each with its error and the id of its group; those of the group $error, or all.
-- Errors are of one group if they differ only in ids and numbers. A number of three digits is kept,
-- as it is most often a status. A worker of an earlier release may have deleted the run.
-- Locks: nothing.
select * from (
    select *, left(md5(convert_to(concat(error_code, ' ', pattern), getdatabaseencoding())), 12) as error_group
    from (
        select f.*, r.error_code, r.error, regexp_replace(
            case when length(f.tenant_id) > 2 then replace(r.error collate "C", f.tenant_id, '*') else r.error end,
            '[\w-]*([A-Za-z_-][0-9]|[0-9][A-Za-z_-]|[0-9]{4})[\w-]*|\m[0-9]{1,2}\M', '*', 'g') as pattern
        from ({{failures}}) f left join lateral (
            select error_code, pgsched._excerpt(error, 500) collate "C" as error
            from pgsched.runs where id = f.run_id limit 1) r on true
        offset 0) explained) grouped
where $error::text is null or error_group = $error::text
