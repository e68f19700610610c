-- The zones of a directory as it spells them, up to $most of them. Locks: the directory, to read it.
select zone, count(*) as tenants from ({{directory}}) directory group by zone limit $most::integer
