-- Workers wait from here until the commit, so nothing after this may read or rewrite the history.
-- The locks are taken together, and each is waited for only briefly. A migration therefore gives up
-- its place before a user's transaction could be chosen as the victim of a deadlock with it.
set local lock_timeout = '100ms';
lock table pgsched._workers, pgsched._manifests, pgsched._jobs, pgsched._requests, pgsched._schedules,
    pgsched._occurrences, pgsched.runs, pgsched._periods in access exclusive mode;

do $$ begin
    if (select version from pgsched._schema) <> 1 then
        raise exception 'This upgrade starts from version 1 of the pgsched schema, and the database has version %.',
            (select version from pgsched._schema);
    end if;
end $$;
update pgsched._schema set version = 2;
