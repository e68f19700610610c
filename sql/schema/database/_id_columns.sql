-- Every column that holds the ids of one of the schema's sequences: the column that the sequence
-- fills, and those that refer to it by name. "quick" ones are filled by it, or lead an index.
create or replace function pgsched._id_columns()
returns table (sequence regclass, relation regclass, name name, quick boolean)
language sql stable set enable_seqscan = on as $$
    with filled as (
        select objid, refobjid, refobjsubid from pg_depend  -- identity and serial columns
        where classid = 'pg_class'::regclass and refclassid = 'pg_class'::regclass and deptype in ('a', 'i')
            and objid in (select oid from pg_class where relnamespace = 'pgsched'::regnamespace)
        union
        select d.refobjid, a.adrelid, a.adnum from pg_attrdef a  -- defaults that call nextval
        join pg_depend d on d.classid = 'pg_attrdef'::regclass and d.objid = a.oid
        where d.refclassid = 'pg_class'::regclass
            and a.adrelid in (select oid from pg_class where relnamespace = 'pgsched'::regnamespace)
    ), columns as (
        select attrelid, attname, attnum from pg_attribute join pg_class t on t.oid = attrelid
        where relnamespace = 'pgsched'::regnamespace and relkind = 'r' and not attisdropped
            and atttypid in ('bigint'::regtype, 'integer'::regtype)
    )
    select s.oid, attrelid, attname, true
    from filled join pg_class s on s.oid = objid join columns on (attrelid, attnum) = (refobjid, refobjsubid)
    where s.relkind = 'S' and s.relnamespace = 'pgsched'::regnamespace
    union all
    select source::regclass, attrelid, attname,
        exists (select from pg_index where indrelid = attrelid and indkey[0] = attnum)
    from columns join (values
        ('occurrence_id', 'pgsched._occurrence_ids'), ('request_id', 'pgsched._requests_id_seq'),
        ('run_id', 'pgsched.runs_id_seq')) referring (attname, source) using (attname)
$$;
