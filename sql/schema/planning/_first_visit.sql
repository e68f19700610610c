-- When the planner must first look at a timing that has just been stored or resumed. One with a
-- calendar is visited at once, as the calendar may have changed since the client read it.
create or replace function pgsched._first_visit(timing jsonb, next_due_at timestamptz, moment timestamptz)
returns timestamptz language sql immutable
return case when timing ? 'calendar' or next_due_at is null then moment else next_due_at end;
