-- Keeps true: a new occurrence has its turn, whichever worker planned it. One that waits for its
-- jitter takes none, as jitter spreads a tenant's work already.
create or replace function pgsched._take_turn() returns trigger language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan as $$
begin
    if new.run_at <= new.scheduled_at or new.origin not in ('schedule', 'catch-up') then
        new.turn := pgsched._next_turn(new.job, new.tenant);
        new.takes_turns := true;
    end if;
    return new;
end $$;
