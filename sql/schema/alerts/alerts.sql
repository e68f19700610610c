-- Alert.text in pgsched/_alerting/alert.py puts the same parts together.
create or replace view pgsched.alerts as
select id, pgsched._current_name(job) collate "C" as job, kind,
    concat_ws(E'\n', summary, detail, 'Run: ' || command, url) as text,
    opened_at, resolved_at, lanes, command, url,
    messages_sent = num_nonnulls(opened_at, resolved_at) as delivered, delivery_error,
    coalesce(resolved_at, (select taken_at from pgsched._alert_turns where chore = 'watch')) as checked_at,
    job as first_name
from pgsched._alerts where opened_at is not null;

comment on view pgsched.alerts is 'A row for each alert. Only workers that have a receiver write them.';
comment on column pgsched.alerts.id is 'The same in both of its messages, and in any repeat of them.';
comment on column pgsched.alerts.job is 'The job''s name.';
comment on column pgsched.alerts.kind is 'One of failing, missed, overdue, no-worker, schedule-error and auto-paused.';
comment on column pgsched.alerts.text is 'What happened, the command and the link. It follows the problem while that lasts.';
comment on column pgsched.alerts.opened_at is 'When it opened.';
comment on column pgsched.alerts.resolved_at is 'When it resolved. Null while it is open.';
comment on column pgsched.alerts.lanes is 'How many lanes it sums up. Null if it is about the whole job.';
comment on column pgsched.alerts.command is 'The command that repairs it or, where none can, explains it.';
comment on column pgsched.alerts.url is 'The job''s page in the dashboard, if dashboard_url is set.';
comment on column pgsched.alerts.delivered is 'False while the receiver has yet to take a message of it.';
comment on column pgsched.alerts.delivery_error is 'Why the last try to send it failed.';
comment on column pgsched.alerts.checked_at is 'When a worker last judged it. If that is long ago, no worker has a receiver.';
comment on column pgsched.alerts.first_name is 'The job''s first name, which a rename does not change.';
