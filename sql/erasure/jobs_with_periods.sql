-- The jobs in _periods, with one index probe for each.
with recursive jobs (name) as (
    select min(job) from pgsched._periods
    union all
    select (select min(job) from pgsched._periods where job > name) from jobs where name is not null
)
select name from jobs
