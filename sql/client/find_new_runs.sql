-- The ids of up to $most runs after $after, and of those among $gaps that have since committed.
-- With no $after, the newest ids. Locks: nothing.
select array(
    (select id from pgsched.runs where id > $after::bigint order by id limit $most::integer)
    union all
    (select id from pgsched.runs where $after::bigint is null order by id desc limit $most::integer)
    union all
    select id from pgsched.runs where id = any ($gaps::bigint[])) as ids
