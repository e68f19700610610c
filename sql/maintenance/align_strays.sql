-- See the function, which says what it locks and keeps true.
select pgsched._align_strays() as aligned
