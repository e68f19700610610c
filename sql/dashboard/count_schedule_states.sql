-- How many stored schedules have each state. The state '' counts all. Locks: nothing.
select state, count(*) as schedules from ({{schedules}}) s, unnest(states || ''::text) state group by state
