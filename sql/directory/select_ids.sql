-- The rows of a directory that have one of some ids, in a form that can use an index on a text id.
select * from ({{source}}) source (id, zone, calendar) where id = any ($ids::text[])
