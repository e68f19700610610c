-- The once_per period is fixed at planning. Null: the job has none, or the claim works it out.
-- for_other_period is true if scheduled_at lies outside it, as when a calendar has moved the date.
alter table pgsched._pages add column period text collate "C", add column for_other_period boolean;
alter table pgsched._occurrences add column period text collate "C", add column for_other_period boolean;
alter table pgsched.runs add column period text collate "C", add column for_other_period boolean;
comment on column pgsched.runs.period is 'The once_per period that it counts for, such as 2026-09.';
comment on column pgsched.runs.for_other_period is 'True if scheduled_at lies outside that period, as when a calendar moved the date. Otherwise null.';
