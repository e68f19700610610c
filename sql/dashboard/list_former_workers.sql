-- The latest workers that died, then the latest that left, each with the size of its kind.
-- Locks: nothing.
select * from (
    select *, count(*) over (partition by died) as total,
        row_number() over (partition by died order by seen_at desc) as place
    from pgsched._former_workers) former
where place <= $most::integer order by died desc, place
