-- Holds a transaction that was written ahead: see the function. Locks: nothing more.
-- Keeps true: nobody sees an instant planned or claimed before it has come.
select pgsched._await($moment::timestamptz) as now
