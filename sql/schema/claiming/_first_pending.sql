-- The first pending occurrence of each job whose name is after p_after, up to and with p_last. It
-- steps through the index from one job to the next, as far as the rows are read. That of p_last is
-- looked for from its cursor on. It is inlined into the claim.
create or replace function pgsched._first_pending(p_after text, p_last text, p_cursor pgsched._cursor)
returns table (job text, turn integer, run_at timestamptz, id bigint) language sql stable as $$
    with recursive walk as (
        (select job, turn, run_at, id from pgsched._occurrences
         where state = 'pending' and job > p_after and job < p_last order by job, turn, run_at, id limit 1)
        union all
        select following.* from walk, lateral (
            select job, turn, run_at, id from pgsched._occurrences
            where state = 'pending' and job > walk.job and job < p_last
            order by job, turn, run_at, id limit 1) following
    )
    select * from walk
    union all
    (select job, turn, run_at, id from pgsched._occurrences
     where state = 'pending' and job = p_last and (turn, run_at, id) >= (0, p_cursor.run_at, p_cursor.id)
     order by turn, run_at, id limit 1)
$$;
