-- For a schedule that was resumed just now, but whose pause had ended at p_since: makes the
-- instants from that moment on owed. p_settled is its checkpoint before the resume.
create or replace function pgsched._resumed_since(p_id bigint, p_settled timestamptz, p_since timestamptz)
returns void language sql as $$
    update pgsched._schedules
    set checkpoint = case when earlier is null then least(checkpoint, greatest(p_settled, p_since)) else checkpoint end,
        -- The last entry is the pause, if the planner has not yet dealt with what came before it.
        earlier = jsonb_set(earlier, '{-1,until}', to_jsonb(least(
            (earlier -> -1 ->> 'until')::timestamptz,
            greatest(p_settled, p_since, (earlier -> -2 ->> 'until')::timestamptz))))
    where id = p_id
$$;
