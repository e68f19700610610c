-- Whether a lane of a round is running, or still to be planned. Locks: nothing.
select exists (select from pgsched._unfinished where state = 'running' and {{in_round}})
    or exists (select from pgsched._unfinished where state = 'unplanned' and {{in_round}}) as found
