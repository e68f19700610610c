-- What the indexes of a directory's table promise. A view has none. Locks: nothing.
select coalesce(bool_or(attname = $id::text and indisunique and indnkeyatts = 1), false) as unique_ids,
    coalesce(bool_or(attname = $zone::text and atttypid in ('text'::regtype, 'varchar'::regtype)
                     and indcollation[0] = attcollation), false) as zone_is_indexed
from pg_index
join pg_class index on index.oid = indexrelid
join pg_attribute on attrelid = indrelid and attnum = indkey[0]
where indrelid = to_regclass($table::text) and indisvalid and indpred is null
    and index.relam = (select oid from pg_am where amname = 'btree')
