-- Deletes up to $most of a tenant's rows in a table of pgsched's own. Locks: those rows.
delete from {{table}} where ctid = any (array(select ctid from {{table}} where {{within}} and {{owned}} limit $most::integer))
