-- Gives a new id to each occurrence that has not started and whose id is in use: it was planned
-- while the sequence was behind. _settle does the same for those that have started.
-- Locks: those occurrences; never waits.
update pgsched._occurrences set id = pgsched._unused_occurrence_id() where ctid = any (array(
    select o.ctid from pgsched._occurrences o
    where o.attempt = 0 and (
        exists (select from pgsched.runs where occurrence_id = o.id)
        or exists (select from pgsched._occurrences twin where twin.id = o.id and twin.token <> o.token))
    for update of o skip locked))
