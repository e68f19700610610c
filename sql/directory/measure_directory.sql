-- How many tenants a directory has, counted up to $most. Locks: the directory, to read it.
select count(*) as tenants from (select from ({{source}}) source limit $most::integer) counted
